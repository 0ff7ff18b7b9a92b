"""Suggestions that need no model: an even design, the user's guess, and new options."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
from scipy.stats import qmc

from bayeszoo.bo.driver.beliefs import OutcomeBelief
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.facts import HEAD_START, Facts
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.search.balance import Balance
from bayeszoo.bo.search.region import Point, Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Floats, SpaceExhausted
from bayeszoo.bo.trial import Trial

# The design has one point for each parameter, within these limits.
_POINTS = (5, 10)
# So many Sobol points are tried before giving up on a feasibility function.
_PATIENCE = 2**16
# One point in so many repeats the one before it, at the top fidelity.
_TOP_IN_DESIGN = 6
# A box around the user's guess widens to the whole space over so many trials.
_GUESS_TRIALS = 12
# An untried option is tried once there are so many trials for each option.
_OPTION_PATIENCE = 3
# Below this trust, a history no longer stands in for the design.
_LEAST_TRUST = 1 / 3
_FIRST_TRIES = 32  # points of the sequence that keep to the region's box


def is_designing(settings: Settings, models: Mapping[str, Surrogate], evidence: Evidence) -> bool:
    """Uninformed models wait until the design is under way, and for two results that differ."""
    wanted, informed = settings.initial_trials, all(m.facts.informed for m in models.values())
    parameters = max(len(model.encoding.modelled) for model in models.values())
    if wanted is None:
        wanted = 0 if informed else int(np.clip(parameters, *_POINTS))
    started = len(evidence.succeeded) + len(evidence.failed) + len(evidence.pending)
    if started < wanted or not parameters:
        return True
    told = (evidence.values[name] for name in settings.objectives)
    kinds = max(len(np.unique(column[~np.isnan(column)])) for column in told)
    kinds += len(evidence.failed) > 0
    varied = kinds > 1 or not all(trial.feasible for trial in evidence.results)
    return not (informed or varied or (wanted == 0 and not evidence.results))


def is_design_due(settings: Settings, beliefs: Sequence[OutcomeBelief], number: int) -> bool:
    """Whether the objectives' results have refuted a history, which had spared them the design.

    They all lie where the history sent them, so the model may be sure of a plateau or a lesser
    optimum. After the head start, every other trial then makes up for the design.
    """
    if settings.initial_trials is not None or number % 2:
        return False
    points = np.clip(max(len(b.outcome.surrogate.encoding.modelled) for b in beliefs), *_POINTS)
    if not all(b.model.informed and 0 < len(b.seen.y) - HEAD_START <= 2 * points for b in beliefs):
        return False
    trusts = (belief.predictive.trust for belief in beliefs)
    return all(trust is not None and trust < _LEAST_TRUST for trust in trusts)


def design_point(region: Region, trials: Sequence[Trial], number: int) -> Point:
    """The Sobol sequence's point for trial `number`, or the next that is allowed.

    Its options and ingredients are those that balance the earlier trials. In a region that is
    listed, it is the nearest such point of the list.
    """
    cheap, start = _at_design_level(region, number)
    earlier = [t.params for t in trials if t.number < start and t.state != "dropped"]
    tried = region.encoding.codes(earlier)
    if cheap is not region:
        with suppress(SpaceExhausted):
            return _first_allowed(cheap, tried, start)
    return _first_allowed(region, tried, start)


def _first_allowed(region: Region, tried: Floats, number: int) -> Point:
    sequence, columns = _sequence(region, tried, number), region.encoding.columns
    if region.listing is not None:
        wanted = columns(next(sequence)[None])

        def score(codes: Floats) -> Floats:
            squares = np.sum((columns(codes) - wanted) ** 2, axis=1)
            return np.asarray(-squares - (1 + squares.max()) * Balance(region, tried).rank(codes))

        return region.best_listed(score)
    for codes in sequence:
        if region.allows(codes):
            return region.point(codes)
    advice = (
        "Check the `feasible` function, or narrow the space to where it holds. State a linear "
        "condition, such as a sum of shares, in `rules=`."
    )
    if region.feasible is None:
        advice = "The rules and the fixed values leave no other."
    raise SpaceExhausted(f"None of {_PATIENCE:,} points was both new and feasible. {advice}")


def _at_design_level(region: Region, number: int) -> tuple[Region, int]:
    """The region at the design's fidelity for that trial, and the place in the sequence to use.

    Most points are cheap. A few repeat a cheap one at the top, which shows how the two agree.
    """
    fidelity = region.space.fidelity_parameter
    if fidelity is None or fidelity.incremental or region.space.fidelity in region.fixed:
        return region, number
    if number % _TOP_IN_DESIGN == 1:
        return region, number - 1
    return region.at(fidelity.rungs[0]), number


def around_guess(
    region: Region, trials: Sequence[Trial], rng: np.random.Generator
) -> Region | None:
    """The region, with a box that starts at the guesses and widens; None once it has faded.

    A box, unlike a weight on the score, means the same under every acquisition and in the design.
    """
    guess = {name: p.guess for name, p in region.space.items() if p.guess is not None}
    reach = sum(trial.state not in ("dropped", "queued") for trial in trials) / _GUESS_TRIALS
    if not guess or reach >= 1:
        return None
    centre = region.encoding.to_unit(region.encoding.codes([guess]))[0]
    is_choice = [isinstance(p, Choice) for p in region.space.values()]
    reaches = np.where(is_choice, rng.random(len(centre)) < reach, reach)  # options have no order
    box = centre + reaches * (region.box - centre)
    return region.within(np.where(np.isnan(box), region.box, box))


def with_new_option(
    region: Region, trials: Sequence[Trial], models: Sequence[Facts], rng: np.random.Generator
) -> Region | None:
    """The region, fixed at an option that is overdue; None if there is none.

    A model that finds two options alike takes a third for the same, and would never try it.

    Args:
        region: Where the next point may lie.
        trials: All of them.
        models: An option that one of them has learned is not new.
        rng: It picks one of several.
    """
    due = []
    for place, (name, choice) in enumerate(region.space.items()):
        is_free = np.isnan(region.held[place]) and not (region.batch and place in region.batch[0])
        if isinstance(choice, Choice) and is_free and not choice.descriptors:
            had = [t.params[name] for t in trials if name in t.params and t.state != "dropped"]
            known = [option for facts in models for option in facts.known.get(name, ())]
            new = sorted(set(range(len(choice.options))) - set(map(choice.code, had + known)))
            if len(had) >= _OPTION_PATIENCE * (len(new) if known else choice.count):
                due += [{name: choice.options[code]} for code in new]
    with suppress(ValueError):  # no point of the region may have it
        return region.fixing(due[rng.integers(len(due))]) if due else None
    return None


def _sequence(region: Region, tried: Floats, start: int) -> Iterator[Floats]:
    seed = region.settings.seed
    sobol, rng = qmc.Sobol(len(region.space), rng=seed), np.random.default_rng([seed, start, 2])
    uniform = sobol.random_base2((start + _FIRST_TRIES).bit_length())[start:]
    yield from Balance(region, tried).versions(uniform[0], rng)
    yield from region.project(region.spread(uniform[:_FIRST_TRIES], rng))
    region, uniform = region.within(np.outer([0, 1], np.ones(sobol.d))), uniform[_FIRST_TRIES:]
    while True:
        yield from region.project(region.spread(uniform, rng))
        if sobol.num_generated >= _PATIENCE:
            return
        uniform = sobol.random(sobol.num_generated)
