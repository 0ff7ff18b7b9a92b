"""Optuna's distributions as parameters and back, and the space that its trials were drawn from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

from bayeszoo.bo.space import Choice, Fidelity, Float, Int, Parameter, Params, Space
from bayeszoo.bo.space.labels import distinct
from bayeszoo.bo.space.union import widest

_STEP_SLACK = 1e-8  # Optuna refuses a value that is further than this share of a step from one
_FEW_VALUES = 10  # an integer with no more values than this is taken for a choice
_MAX_PARENT_VALUES = 1_000
_MAX_PAIRED_PARENTS = 20


def parameter_from_distribution(distribution: BaseDistribution) -> Parameter:
    """The parameter with the same values as Optuna's `distribution`."""
    if isinstance(distribution, CategoricalDistribution):
        return Choice(distinct(distribution.choices))
    if isinstance(distribution, IntDistribution):
        first, last = distribution.low, distribution.high
        return Int(first, last, log=distribution.log, step=distribution.step)
    if isinstance(distribution, FloatDistribution):
        low, high = distribution.low, distribution.high
        return Float(low, high, log=distribution.log, step=distribution.step)
    raise TypeError(f"There is no parameter for the Optuna distribution {distribution!r}.")


def distribution_from_parameter(parameter: Parameter, used: list[Any]) -> BaseDistribution:
    """Wide enough, and fine enough, for every value that a trial has."""
    if isinstance(parameter, Choice):
        options = map(plain, [*parameter.options, *used])
        return CategoricalDistribution(list({repr(o): o for o in options}.values()))
    numbers = [code for code in map(parameter.code, used) if math.isfinite(code)]
    low, high = min([parameter.low, *numbers]), max([parameter.high, *numbers])
    step = None
    if parameter.step and all(parameter.value(x) == x for x in numbers):
        last = parameter.value(parameter.low + (parameter.count - 1) * parameter.step)
        if _suits_optuna(parameter.step, low, last, numbers):
            step, high = parameter.step, last
    is_whole = isinstance(parameter, Int) or (
        isinstance(parameter, Fidelity) and parameter.is_whole
    )
    if is_whole and all(x.is_integer() for x in numbers):
        return IntDistribution(int(low), int(high), parameter.log and low > 0, int(step or 1))
    return FloatDistribution(low, high, parameter.log and low > 0, step)


def _suits_optuna(step: float, low: float, high: float, numbers: list[float]) -> bool:
    """Optuna counts steps in decimals, in which 11 steps of 1/11 pass 1, and cuts the range."""
    divides = (Fraction(str(high)) - Fraction(str(low))) % Fraction(str(step)) == 0
    return divides and all(abs(math.remainder((x - low) / step, 1)) < _STEP_SLACK for x in numbers)


def plain(option: Any) -> Any:
    """Optuna stores only these kinds of option, and of key."""
    return option if isinstance(option, str | int | float | None) else str(option)


def widened(space: Space, trials: Sequence[FrozenTrial]) -> Space:
    """With the parameters and the values that those trials have, and it lacks."""
    parameters = dict(space)
    for trial in trials:
        for name, value in trial.params.items():
            known = parameters.get(name)
            if known is None or not (known.contains(value) or _is_text_of(value, known)):
                asked = parameter_from_distribution(trial.distributions[name])
                parameters[name] = widest(name, known or asked, asked)
    return Space(parameters)


def _is_text_of(value: object, parameter: Parameter) -> bool:
    """Optuna has an option such as a tuple as text."""
    return isinstance(parameter, Choice) and any(value == str(o) for o in parameter.options)


def infer_space(frozen_trials: Iterable[FrozenTrial]) -> Space:
    """Every parameter of any trial, with its widest range and all its options.

    A parameter gets `when=` if the values of one or two others separate the trials that have it
    from the complete trials that lack it. An unfinished trial may simply not have reached it.

    Args:
        frozen_trials: An Optuna study's trials, in any state.
    """
    trials = list(frozen_trials)
    parameters: dict[str, Parameter] = {}
    latest: dict[str, BaseDistribution] = {}
    for trial in trials:
        for name, distribution in trial.distributions.items():
            if latest.get(name) != distribution:
                latest[name] = distribution
                parameter = parameter_from_distribution(distribution)
                parameters[name] = widest(name, parameters.get(name, parameter), parameter)
    if not parameters:
        raise ValueError("The Optuna trials have no parameters, so their space is unknown.")
    points = [trial.params for trial in trials]
    complete = [trial.params for trial in trials if trial.state.name == "COMPLETE"]
    space = {}
    for name, parameter in parameters.items():
        present = [point for point in points if name in point]
        absent = [point for point in complete if name not in point]
        when = _conditions(name, parameters, present, absent) if present and absent else None
        space[name] = replace(parameter, when=when)
    return Space(space)


def _conditions(
    name: str,
    parameters: Mapping[str, Parameter],
    present: Sequence[Params],
    absent: Sequence[Params],
) -> dict[str, list[object]] | None:
    """The `when` that holds in the points that have `name`, and in none of those that lack it."""
    codes: dict[str, set[float]] = {}
    explained: dict[str, set[int]] = {}  # for each parent, the absences that it accounts for
    for parent, parameter in parameters.items():
        if isinstance(parameter, Float) or not all(parent in point for point in present):
            continue
        here = {parameter.code(point[parent]) for point in present}
        there = {parameter.code(point[parent]) for point in absent if parent in point}
        if not all(parameter.contains(point[parent]) for point in present) or there <= here:
            continue  # so a parent is in more trials than its child, and no circle can form
        if isinstance(parameter, Int):
            here = _active_integers(parameter, here, there)
        if here:
            codes[parent] = here
            explained[parent] = {
                index
                for index, point in enumerate(absent)
                if parent not in point or parameter.code(point[parent]) not in here
            }
    # With few trials several parents fit. The likeliest was suggested earlier and has few values.
    order = list(present[0])
    ranked = sorted(codes, key=lambda p: (order.index(p) > order.index(name), parameters[p].count))
    for parents in [*combinations(ranked, 1), *combinations(ranked[:_MAX_PAIRED_PARENTS], 2)]:
        if len(set().union(*(explained[parent] for parent in parents))) == len(absent):
            return {p: [parameters[p].value(code) for code in sorted(codes[p])] for p in parents}
    return None


def _active_integers(parent: Int, here: set[float], there: set[float]) -> set[float]:
    """The parent's values at which the child exists, with the unseen ones beyond a threshold."""
    if parent.count > _MAX_PARENT_VALUES:
        return set()
    every = range(int(parent.low), int(parent.high) + 1, parent.step)
    if min(here) > max(there):
        return {value for value in every if value >= min(here)}
    if max(here) < min(there):
        return {value for value in every if value <= max(here)}
    # Among many values, any two sets of trials differ by chance.
    return here if parent.count <= _FEW_VALUES else set()
