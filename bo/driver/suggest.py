"""The driver's core: from the trials so far to the next point."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bayeszoo.bo import acquisition
from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.aim import aim_of
from bayeszoo.bo.driver.design import around_guess, design_point
from bayeszoo.bo.driver.evidence import Evidence, gather
from bayeszoo.bo.driver.outcomes import Forecast, limits_of, objective_of
from bayeszoo.bo.driver.region import Point, Region
from bayeszoo.bo.driver.scoring import Score
from bayeszoo.bo.driver.search import Search
from bayeszoo.bo.driver.surrogate import Chain, Surrogate, numerics
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Floats, Params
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
    models: Mapping[str, Model],
    region: Region,
    trials: Sequence[Trial],
    chains: Chains,
    number: int,
) -> Suggestion:
    """The point for trial `number`. The same arguments always give the same point."""
    evidence, region = gather(settings, trials), region.without(trials)
    surrogates = [
        Surrogate.of(models[n], settings.space, settings.scaling) for n in settings.objectives
    ]
    rng = np.random.default_rng([settings.seed, number])
    guessed = around_guess(region, sum(t.state not in ("dropped", "queued") for t in trials), rng)
    if not _models_are_ready(settings, surrogates, evidence):
        return Suggestion(*design_point(guessed or region, settings.seed, number), None, chains, {})

    try:
        with numerics():
            pairs = zip(settings.objectives, surrogates, strict=True)
            objectives = [objective_of(name, settings, each, evidence) for name, each in pairs]
            forecasts = [
                outcome.condition(chains.get(outcome.name, {}), rng)
                for outcome in [*objectives, *limits_of(settings, evidence)]
            ]
            point = _best_point(settings, forecasts, evidence, region, guessed, rng)
        remarks = {k: v for f in forecasts[: len(objectives)] for k, v in f.remarks.items()}
        chains = {forecast.outcome.name: forecast.chain for forecast in forecasts}
        cause = "the search met no new feasible point."
    except FloatingPointError as error:
        point, chains, cause = None, {}, str(error)
        remarks = {"failed": f"The model failed, so points come from the Sobol design. {cause}"}
    if point is not None:
        return Suggestion(*point, None, chains, remarks)
    note = f"Fallback to the Sobol design: {cause}"
    return Suggestion(*design_point(region, settings.seed, number), note, chains, remarks)


def warn_once(remarks: Mapping[str, str], said: set[str], stacklevel: int = 3) -> None:
    """Warn of those whose key is not yet in `said`."""
    for key in remarks.keys() - said:
        said.add(key)
        warnings.warn(remarks[key], stacklevel=stacklevel)


def _best_point(
    settings: Settings,
    forecasts: Sequence[Forecast],
    evidence: Evidence,
    region: Region,
    guessed: Region | None,
    rng: np.random.Generator,
) -> Point | None:
    count = len(settings.objectives)
    objectives, limits = forecasts[:count], forecasts[count:]
    chosen, seed = settings.acquisition, int(rng.integers(2**32))
    acquire = chosen if callable(chosen) else acquisition.BUILT_IN[chosen]
    aim = aim_of(acquire, objectives, evidence, region, seed)
    score = Score(aim.worth, limits, evidence, region.encoding)
    if _is_scored_whole(region):
        return (guessed or region).best_listed(score)
    # A GP is unsure wherever it has no data, so left to itself, log-EI seldom polishes the best.
    roams = all(
        f.predictive.is_joint and not f.outcome.surrogate.facts.informed for f in objectives
    )
    is_drawn = np.random.default_rng(seed).random() < policy.LOCAL_SHARE
    search, narrow = Search(region, score, rng), Search(guessed, score, rng) if guessed else None
    may_polish = roams and acquire is acquisition.log_ei and len(aim.incumbents)
    if not narrow and is_drawn and may_polish and aim.has_best:
        narrow = search.near(aim.incumbents[0])
    for each in filter(None, [narrow, search]):
        if (codes := each.run(aim.incumbents, aim.groups)) is not None:
            return region.point(codes)
    return None


def expected_best(
    objective: Forecast, limits: Sequence[Forecast], region: Region, rng: np.random.Generator
) -> Point | None:
    """The point with the best mean, among those that more likely than not meet each limit."""
    outcome = objective.outcome

    def score(codes: Floats) -> Floats:
        mean = objective.moments(outcome.surrogate.encoding.columns(codes))[0].mean(axis=0)
        if outcome.target is not None:
            mean = np.abs(outcome.scaling.inverse(mean) - outcome.target)
        doubts = [np.minimum(limit.log_chance(codes) + np.log(2), 0) for limit in limits]
        return np.asarray(policy.BARRIER * sum(doubts) - mean)

    if _is_scored_whole(region):
        return region.best_listed(score)
    leading = outcome.codes[
        np.argsort(outcome.objective.loss(outcome.sign * outcome.losses))[: policy.INCUMBENTS]
    ]
    codes = Search(region, score, rng).run(leading, [])
    return None if codes is None else region.point(codes)


def _is_scored_whole(region: Region) -> bool:
    """Whether every point is scored. For a batch that shares values, the counts matter too."""
    if region.listing is None:
        return False
    return bool(region.pool or region.batch) or len(region.listing.keys) <= policy.SCORE_ALL


def _models_are_ready(
    settings: Settings, surrogates: Sequence[Surrogate], evidence: Evidence
) -> bool:
    """Uninformed models wait for the design, and for two results that differ."""
    wanted, informed = settings.initial_trials, all(s.facts.informed for s in surrogates)
    parameters = max(len(s.encoding.modelled) for s in surrogates)
    if wanted is None:
        size = policy.DESIGN_BASE + parameters
        wanted = 0 if informed else min(policy.MOST_DESIGN_POINTS, size)
    if evidence.is_whole.sum() + len(evidence.failed) < wanted or not parameters:
        return False
    kinds = max(len(np.unique(told[~np.isnan(told)])) for told in evidence.values.T)
    kinds += len(evidence.failed) > 0
    varied = kinds > 1 or not all(trial.feasible for trial in evidence.results)
    return informed or varied or (wanted == 0 and not evidence.results)
