"""The driver's core: from the trials so far to the next point."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayeszoo.bo import acquisition
from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.belief import ObjectiveBelief
from bayeszoo.bo.driver.design import design_point
from bayeszoo.bo.driver.evidence import Evidence, gather
from bayeszoo.bo.driver.outcomes import Forecast, outcomes_of
from bayeszoo.bo.driver.region import Point, Region
from bayeszoo.bo.driver.scoring import Score
from bayeszoo.bo.driver.search import Search
from bayeszoo.bo.driver.surrogate import Chain, Surrogate, numerics
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Params
from bayeszoo.bo.trial import Trial

Chains = Mapping[str, Chain]  # by the outcome's name


class Suggestion(NamedTuple):
    """The next point, and the state to pass to the next ask."""

    params: Params
    candidate: int | None  # the pool's row
    note: str | None  # says so if the model could not be used
    chains: Chains
    remarks: Mapping[str, str]  # warnings, to give once for each key


def suggest(
    settings: Settings,
    model: Model,
    region: Region,
    trials: Sequence[Trial],
    chains: Chains,
    number: int,
) -> Suggestion:
    """The point for trial `number`. The same arguments always give the same point."""
    surrogate = Surrogate.of(model, settings.space, settings.scaling)
    evidence, region = gather(settings, trials), region.without(trials)
    if not _model_is_ready(settings, surrogate, evidence):
        return Suggestion(*design_point(region, settings.seed, number), None, chains, {})

    rng = np.random.default_rng([settings.seed, number])
    try:
        with numerics():
            forecasts = [
                outcome.condition(chains.get(outcome.name, {}), rng)
                for outcome in outcomes_of(settings, surrogate, evidence)
            ]
            point = _best_point(settings, forecasts, evidence, region, rng)
        remarks = forecasts[0].remarks
        chains = {forecast.outcome.name: forecast.chain for forecast in forecasts}
        cause = "the search met no new feasible point."
    except FloatingPointError as error:
        point, chains, cause = None, {}, str(error)
        remarks = {"failed": f"The model failed, so points come from the Sobol design. {cause}"}
    if point is not None:
        return Suggestion(*point, None, chains, remarks)
    note = f"Fallback to the Sobol design: {cause}"
    return Suggestion(*design_point(region, settings.seed, number), note, chains, remarks)


def warn_once(remarks: Mapping[str, str], said: set[str]) -> None:
    """Warn of those whose key is not yet in `said`, at the line that called our caller."""
    for key in remarks.keys() - said:
        said.add(key)
        warnings.warn(remarks[key], stacklevel=3)


def _best_point(
    settings: Settings,
    forecasts: Sequence[Forecast],
    evidence: Evidence,
    region: Region,
    rng: np.random.Generator,
) -> Point | None:
    objective, *limits = forecasts
    eligible = np.array([region.admits(trial) for trial in evidence.results], bool)
    belief = ObjectiveBelief(objective, eligible, int(rng.integers(2**32)))
    chosen = settings.acquisition
    acquire = chosen if callable(chosen) else acquisition.BUILT_IN[chosen]
    score = Score(acquire, belief, limits, evidence, region.encoding)
    if region.listing and (region.pool is not None or len(region.listing.keys) <= policy.SCORE_ALL):
        return region.best_listed(score)
    # A GP is unsure wherever it has no data, so left to itself, log-EI seldom polishes the best.
    roams = objective.predictive.is_joint and not objective.outcome.surrogate.facts.informed
    search, codes = Search(region, score, rng), None
    is_drawn = np.random.default_rng(belief.seed).random() < policy.LOCAL_SHARE
    if roams and is_drawn and acquire is acquisition.log_ei and eligible.any():
        codes = search.near(belief.incumbents[0]).run(belief.incumbents, belief.groups())
    if codes is None:
        codes = search.run(belief.incumbents, belief.groups())
    return None if codes is None else region.point(codes)


def _model_is_ready(settings: Settings, surrogate: Surrogate, evidence: Evidence) -> bool:
    """An uninformed model waits for the design, and for two results that differ."""
    wanted, informed = settings.initial_trials, surrogate.facts.informed
    parameters = len(surrogate.encoding.modelled)
    if wanted is None:
        size = policy.DESIGN_BASE + parameters
        wanted = 0 if informed else min(policy.MOST_DESIGN_POINTS, size)
    if len(evidence.losses) + len(evidence.failed) < wanted or not parameters:
        return False
    kinds = len(np.unique(evidence.losses)) + (len(evidence.failed) > 0)
    varied = kinds > 1 or not all(trial.feasible for trial in evidence.results)
    return informed or varied or (wanted == 0 and not evidence.results)
