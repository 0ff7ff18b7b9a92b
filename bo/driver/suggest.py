"""The driver's core: condition, score, maximise."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.acquisition.belief import Acquisition
from bayeszoo.bo.acquisition.functions import BUILT_IN
from bayeszoo.bo.driver import subsets
from bayeszoo.bo.driver.beliefs import Chains, beliefs_of
from bayeszoo.bo.driver.design import (
    around_guess,
    design_point,
    is_design_due,
    is_designing,
    with_new_option,
)
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.failures import Failures
from bayeszoo.bo.driver.modelling import in_use, modelled, remarks_on
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.driver.rehearsal import rehearse
from bayeszoo.bo.driver.scoring import Scorer
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Model
from bayeszoo.bo.space import Params, SpaceExhausted
from bayeszoo.bo.trial import Trial
from bayeszoo.inference.runtime import background
from bayeszoo.inference.runtime.numerics import numerics


class Suggestion(NamedTuple):
    """The next point, and the state to pass to the next ask."""

    params: Params
    candidate: int | None  # the pool's row
    note: str | None  # says so if the model could not be used
    chains: Chains
    remarks: Mapping[str, str]  # warnings, to give once for each key
    designed: bool = False


def suggest(
    models: Mapping[str, Model],
    region: Region,
    trials: Sequence[Trial],
    chains: Chains,
    number: int,
    acquisition: str | Acquisition | None = None,
) -> Suggestion:
    """The point for trial `number`. The same arguments always give the same point."""
    background.call_off()
    region = region.without(trials)
    surrogates, everything = modelled(models, region, trials)
    found = _next(surrogates, everything, region, trials, chains, number, acquisition)
    given = surrogates, everything, region.settings.num_draws, found.designed
    background.when_idle(partial(rehearse, *given))
    return found


def _next(
    surrogates: Mapping[str, Surrogate],
    everything: Evidence,
    region: Region,
    trials: Sequence[Trial],
    chains: Chains,
    number: int,
    acquisition: str | Acquisition | None,
) -> Suggestion:
    settings = region.settings
    rng = np.random.default_rng([settings.seed, number])
    objectives = {name: surrogates[name] for name in settings.objectives}
    guessed, remarks = around_guess(region, trials, rng), remarks_on(everything, surrogates)
    if is_designing(settings, objectives, everything):
        designed = design_point(guessed or region, trials, number)
        return Suggestion(*designed, None, chains, remarks, True)

    chosen = acquisition or settings.acquisition
    evidence, point = subsets.for_asks(everything, region), None
    try:
        with numerics():
            outcomes = [
                Outcome.of(name, surrogate, evidence if surrogate.is_cubic else everything)
                for name, surrogate in in_use(surrogates, everything).items()
            ]
            beliefs = beliefs_of(outcomes, chains, rng, num_draws=settings.num_draws)
            states = {name: belief.state for name, belief in beliefs.items()}
            if not acquisition and is_design_due(
                settings, [beliefs[n] for n in objectives], number
            ):
                designed = design_point(region, trials, number)
                return Suggestion(*designed, None, {**chains, **states}, remarks, True)
            failures = Failures.of(everything, chains, rng)
            acquire = chosen if callable(chosen) else BUILT_IN[chosen]
            scorer = Scorer(acquire, beliefs, failures, evidence, settings, rng)
            overdue = with_new_option(region, trials, [s.facts for s in objectives.values()], rng)
            for narrower in filter(None, [overdue, guessed]):
                with suppress(SpaceExhausted):
                    point = point or scorer.best_point(narrower)
            point = point or scorer.best_point(region, local=number % 2 == 1)
        remarks = remarks_on(everything, surrogates, beliefs.values())
        chains = {**states, **(failures.chains if failures else {})}
        cause = "the search met no new feasible point."
    except FloatingPointError as error:
        chains, cause = {}, str(error)
        remarks["failed"] = f"The model failed, so points come from the Sobol design. {cause}"
    if point is not None:
        return Suggestion(*point, None, chains, remarks)
    note = f"Fallback to the Sobol design: {cause}"
    return Suggestion(*design_point(region, trials, number), note, chains, remarks, True)


def warn_once(remarks: Mapping[str, str], said: set[str], stacklevel: int = 3) -> None:
    """Warn of those whose key is not yet in `said`."""
    for key in remarks.keys() - said:
        said.add(key)
        warnings.warn(remarks[key], stacklevel=stacklevel)
