"""The driver's core: from the trials so far to the next point."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeszoo.bo import acquisition
from bayeszoo.bo.driver import policy, subsets
from bayeszoo.bo.driver.aim import Aim, aim_of
from bayeszoo.bo.driver.curves import opening_of
from bayeszoo.bo.driver.design import around_guess, design_point, with_new_option
from bayeszoo.bo.driver.evidence import Evidence, gather, thin
from bayeszoo.bo.driver.fidelity import per_run_cost, revealed
from bayeszoo.bo.driver.learned_space import check_tells_apart
from bayeszoo.bo.driver.outcomes import Forecast, limits_of, objective_of
from bayeszoo.bo.driver.region import Point, Region
from bayeszoo.bo.driver.scoring import Score
from bayeszoo.bo.driver.search import Search
from bayeszoo.bo.driver.surrogate import Chain, Surrogate, numerics
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Fidelity, Floats, Params, SpaceExhausted
from bayeszoo.bo.space.covering import covering
from bayeszoo.bo.trial import Trial

Chains = Mapping[str, Chain]  # by the outcome's name

_ENDED = ("complete", "stopped")
_LEFT_OUT = (
    "The model does not see {} of the results. They have an option or a value that the space has "
    "lost, or lack a parameter that the model reads from `params`."
)


class Suggestion(NamedTuple):
    """The next point, and the state to pass to the next ask."""

    params: Params
    candidate: int | None  # the pool's row
    note: str | None  # says so if the model could not be used
    chains: Chains
    remarks: Mapping[str, str]  # warnings, to give once for each key


def suggest(
    models: Mapping[str, Model],
    region: Region,
    trials: Sequence[Trial],
    chains: Chains,
    number: int,
) -> Suggestion:
    """The point for trial `number`. The same arguments always give the same point."""
    region, settings = region.without(trials), region.settings
    surrogates, everything = modelled([models[n] for n in settings.objectives], region, trials)
    evidence = subsets.for_asks(everything, region)
    rng = np.random.default_rng([settings.seed, number])
    guessed = around_guess(region, sum(t.state not in ("dropped", "queued") for t in trials), rng)
    remarks = {"left out": _LEFT_OUT.format(evidence.left_out)} if evidence.left_out else {}
    if not _models_are_ready(settings, surrogates, everything) or _explores(evidence, rng):
        designed = design_point(guessed or region, settings.seed, number)
        return Suggestion(*designed, None, chains, remarks)

    try:
        with numerics():
            objectives = [
                objective_of(name, settings, each, evidence if each.is_cubic else everything)
                for name, each in zip(settings.objectives, surrogates, strict=True)
            ]
            forecasts = [
                outcome.condition(chains.get(outcome.name, {}), rng)
                for outcome in [*objectives, *limits_of(everything)]
            ]
            best_in = partial(
                _best_point, forecasts, evidence, guessed.box if guessed else None, rng
            )
            point = None
            if overdue := with_new_option(region, trials, [s.facts for s in surrogates], rng):
                with suppress(SpaceExhausted):
                    point = best_in(overdue)
            point = point or best_in(region)
        remarks |= {k: v for f in forecasts[: len(objectives)] for k, v in f.remarks.items()}
        chains = {forecast.outcome.name: forecast.chain for forecast in forecasts}
        cause = "the search met no new feasible point."
    except FloatingPointError as error:
        point, chains, cause = None, {}, str(error)
        remarks["failed"] = f"The model failed, so points come from the Sobol design. {cause}"
    if point is not None:
        return Suggestion(*point, None, chains, remarks)
    note = f"Fallback to the Sobol design: {cause}"
    return Suggestion(*design_point(region, settings.seed, number), note, chains, remarks)


def modelled(
    models: Sequence[Model], region: Region, trials: Sequence[Trial]
) -> tuple[list[Surrogate], Evidence]:
    """The models on a space that covers the results, and the trials that all of them can see."""
    settings = region.settings
    results = [trial.params for trial in trials if trial.state in _ENDED]
    space = covering(region.space, results)
    surrogates = [Surrogate.of(model, region.space, settings.scaling, space) for model in models]
    for surrogate in surrogates:
        check_tells_apart(surrogate.facts, region.space)
        trials = [t for t in trials if surrogate.can_see(t.params, partial=region.partial)]
    left_out = len(results) - sum(trial.state in _ENDED for trial in trials)
    return surrogates, gather(settings, trials, space)._replace(left_out=left_out)


def warn_once(remarks: Mapping[str, str], said: set[str], stacklevel: int = 3) -> None:
    """Warn of those whose key is not yet in `said`."""
    for key in remarks.keys() - said:
        said.add(key)
        warnings.warn(remarks[key], stacklevel=stacklevel)


def _best_point(
    forecasts: Sequence[Forecast],
    evidence: Evidence,
    box: Floats | None,
    rng: np.random.Generator,
    region: Region,
) -> Point | None:
    """With a fidelity to choose, it is the level whose best point is worth most for its cost."""
    settings = region.settings
    count, chosen = len(settings.objectives), settings.acquisition
    objectives, limits = forecasts[:count], forecasts[count:]
    acquire = chosen if callable(chosen) else acquisition.BUILT_IN[chosen]
    offer = partial(_offer, limits, evidence, box, int(rng.integers(2**32)), rng)
    fidelity = settings.space.fidelity_parameter
    if fidelity is None or not all(f.outcome.surrogate.sees_fidelity for f in objectives):
        return offer(acquire, objectives, region)[0]
    offers = []
    for level in _levels(fidelity, region, evidence):
        seen, is_top = [revealed(each, level) for each in objectives], level == fidelity.high
        try:
            point, worth = offer(acquire if is_top else acquisition.log_ei, seen, region.at(level))
        except SpaceExhausted:
            if is_top or region.space.fidelity in region.fixed:
                raise
        else:
            offers += [(worth - np.log(level), point)] if point else []
    return max(offers, key=lambda pair: pair[0])[1] if offers else None


def _levels(fidelity: Fidelity, region: Region, evidence: Evidence) -> list[float]:
    """The fidelities to weigh. Until a trial has reached the top, none can be improved on."""
    tried = [*evidence.codes, *evidence.pending]
    place = list(region.space).index(str(region.space.fidelity))
    is_given = fidelity.incremental or region.space.fidelity in region.fixed
    if is_given or all(codes[place] < fidelity.high for codes in tried):
        return list(region.level.values())
    return [fidelity.rungs[k] for k in thin(np.arange(len(fidelity.rungs)), policy.MOST_LEVELS)]


def _offer(
    limits: Sequence[Forecast],
    evidence: Evidence,
    box: Floats | None,
    seed: int,
    rng: np.random.Generator,
    acquire: acquisition.Acquisition,
    objectives: Sequence[Forecast],
    region: Region,
) -> tuple[Point | None, float]:
    """The acquisition's best point. Under a fidelity, also its log expected improvement."""
    aim = aim_of(acquire, objectives, evidence, region, seed)
    # Where poor runs are stopped, exploring is cheap, and polishing the best is dear.
    stops = acquire is acquisition.log_ei and any(t.state == "stopped" for t in evidence.results)
    worth = per_run_cost(aim.worth, objectives[0]) if stops else aim.worth
    score = Score(worth, limits, evidence)
    # A GP is unsure wherever it has no data, so left to itself, log-EI seldom polishes the best.
    roams = all(
        f.predictive.is_joint and not f.outcome.surrogate.facts.informed for f in objectives
    )
    is_drawn = np.random.default_rng(seed).random() < policy.LOCAL_SHARE
    polishes = is_drawn and roams and acquire is acquisition.log_ei and aim.has_best and not stops
    point = _highest(score, aim, region, box, polishes, rng)
    if point is None or not region.level:
        return point, 0.0
    if acquire is not acquisition.log_ei:
        score.worth = aim_of(acquisition.log_ei, objectives, evidence, region, seed).worth
    return point, float(score(region.encoding.codes([point.params]))[0])


def _highest(
    score: Score,
    aim: Aim,
    region: Region,
    box: Floats | None,
    polishes: bool,
    rng: np.random.Generator,
) -> Point | None:
    """It looks first in the guess's box or, if it `polishes`, near the incumbent."""
    if _is_scored_whole(region):
        return (region if box is None else region.within(box)).best_listed(score)
    search, narrow = Search(region, score, rng), None
    if box is not None:
        narrow = Search(region.within(box), score, rng)
    elif polishes and len(aim.incumbents):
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


def _explores(evidence: Evidence, rng: np.random.Generator) -> bool:
    """Whether to go on with the design, since the model's runs only repeat earlier ones."""
    if not any(trial.state == "stopped" for trial in evidence.results):
        return False
    openings = [opening_of(trial.curve) for trial in evidence.results]
    recent = range(len(openings))[-policy.RECENT_RUNS :]
    repeats = np.mean([bool(openings[k]) and openings[k] in openings[:k] for k in recent])
    return bool(rng.random() < min(policy.PER_REPEAT * repeats, policy.MOST_DESIGN_SHARE))


def _models_are_ready(
    settings: Settings, surrogates: Sequence[Surrogate], evidence: Evidence
) -> bool:
    """Uninformed models wait until the design is under way, and for two results that differ."""
    wanted, informed = settings.initial_trials, all(s.facts.informed for s in surrogates)
    parameters = max(len(s.encoding.modelled) for s in surrogates)
    if wanted is None:
        size = np.clip(parameters, policy.LEAST_DESIGN_POINTS, policy.MOST_DESIGN_POINTS)
        wanted = 0 if informed else int(size)
    started = evidence.is_whole.sum() + len(evidence.failed) + len(evidence.pending)
    if started < wanted or not parameters:
        return False
    kinds = max(len(np.unique(told[~np.isnan(told)])) for told in evidence.values.T)
    kinds += len(evidence.failed) > 0
    varied = kinds > 1 or not all(trial.feasible for trial in evidence.results)
    return informed or varied or (wanted == 0 and not evidence.results)
