"""The driver's core: from the trials so far to the next point."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.bo.driver.outcomes import Evidence, gather
from bayeszoo.bo.driver.region import Openings
from bayeszoo.bo.driver.scoring import Chains, Scorer
from bayeszoo.bo.driver.search import Search
from bayeszoo.bo.settings import Setup, View
from bayeszoo.bo.space import Params
from bayeszoo.bo.trial import Trial
from bayeszoo.inference.runtime import numerics

_SCORE_ALL = 2048  # a finite space of at most this many points is scored whole


class Suggestion(NamedTuple):
    params: Params
    candidate: int | None  # the pool's row
    note: str | None  # says so if the model could not be used
    chains: Chains


def suggest(
    setup: Setup, trials: Sequence[Trial], model: Any, chains: Chains, number: int
) -> Suggestion:
    """The point for trial `number`. The same arguments always give the same point."""
    view, evidence, openings = setup.view(model), gather(setup, trials), Openings(setup, trials)
    rng = np.random.default_rng([setup.seed, number])
    listed = setup.listed
    row, codes, note = None, None, None
    if _model_is_ready(setup, view, evidence):
        try:
            with numerics():
                scorer = Scorer(setup, view, evidence, chains, rng)
                if listed is not None and (setup.pool is not None or len(listed) <= _SCORE_ALL):
                    rows = openings.rows()
                    scores = scorer(listed[rows]) if len(rows) else np.zeros(0)
                    row = openings.first(rows[np.argsort(-scores, kind="stable")])
                else:
                    codes = Search(setup.encoding, scorer, openings, rng).run()
            chains = scorer.chains
            if row is None and codes is None:
                note = "Fallback to the Sobol design: the search met no new feasible point."
        except FloatingPointError as error:
            note, chains = f"Fallback to the Sobol design: {error}", {}

    if row is None and codes is None:
        if listed is None:
            codes = openings.design_point(number)
        else:
            row = openings.design_row(number)
    if setup.pool is not None and row is not None:
        return Suggestion(dict(setup.pool[row]), row, note, chains)
    if listed is not None and row is not None:
        codes = listed[row]
    assert codes is not None
    return Suggestion(setup.encoding.params(codes), None, note, chains)


def _model_is_ready(setup: Setup, view: View, evidence: Evidence) -> bool:
    """An uninformed model waits for the design, and for two results that differ."""
    wanted = setup.initial_trials
    if wanted is None:
        wanted = 0 if view.informed else min(10, 3 + 2 * len(view.encoding.modelled))
    if len(evidence.losses) + len(evidence.failed) < wanted or not view.encoding.modelled:
        return False
    kinds = len(np.unique(evidence.losses)) + (len(evidence.failed) > 0)
    varied = kinds > 1 or np.any(evidence.constraints > 0)
    return bool(view.informed or wanted == 0 == len(evidence.losses) or varied)
