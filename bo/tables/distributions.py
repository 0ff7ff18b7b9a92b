"""Optuna's distributions as parameters, and the space that its trials were drawn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

from bayeszoo.bo.space import Choice, Float, Int, Parameter, Params, Space
from bayeszoo.bo.space.labels import distinct
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.tables.union import widest

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution
    from optuna.trial import FrozenTrial

_FEW_VALUES = 10  # an integer with no more values than this is taken for a choice
_MAX_PARENT_VALUES = 1_000
_MAX_PAIRED_PARENTS = 20


def parameter_from_distribution(distribution: "BaseDistribution") -> Parameter:
    """The parameter with the same values as Optuna's `distribution`."""
    kinds = require("optuna", "optuna", "Reading an Optuna study").distributions
    if isinstance(distribution, kinds.CategoricalDistribution):
        return Choice(distinct(distribution.choices))
    for theirs, ours in ((kinds.IntDistribution, Int), (kinds.FloatDistribution, Float)):
        if isinstance(distribution, theirs):
            low, high = distribution.low, distribution.high
            return ours(low, high, log=distribution.log, step=distribution.step)
    raise TypeError(f"There is no parameter for the Optuna distribution {distribution!r}.")


def infer_space(frozen_trials: Iterable["FrozenTrial"]) -> Space:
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
