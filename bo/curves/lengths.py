"""At which step a run will end, given where the finished runs ended.

All runs may be equally long. Or a parameter of any name sets the length, as `epochs` does. Or each
run decides for itself, as when it ends once it has converged.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import identity

# A run is longer than `Length.most` with at most this chance.
_RISK = 0.15
# A parameter is trusted to set the length once so tidy an order is this unlikely by luck.
_LUCK = 0.02


class Length(NamedTuple):
    """The last step of a run that is not stopped."""

    least: float  # 0 if nothing rules out an early end
    likely: float
    most: float  # infinite if no finished run is like this one


class Lengths:
    """Learns what sets the length of a run.

    Args:
        points: The parameters of the finished runs. There must be at least one.
        ends: Their last steps.
        space: A run is no longer than its fidelity, if it has one.
    """

    def __init__(self, points: Sequence[Params], ends: Sequence[float], space: Space) -> None:
        self.ends = set(ends)
        self._longest = self._bound = max(ends)
        top = space.fidelity_parameter.high if space.fidelity_parameter else math.inf
        names = [name for name in space if name != space.fidelity]
        tables = {name: _ends_by_value([p.get(name) for p in points], ends) for name in names}
        self._causes = {name: table for name, table in tables.items() if table}
        self._is_trusted = True
        if len(self.ends) == 1:
            # Only a parameter that has not varied can still turn out to set the length.
            is_declared = self._longest >= top / 2
            unvaried = {name: table for name, table in self._causes.items() if len(table) == 1}
            if len(ends) == 1:  # nothing has varied yet, and a real number is seldom a count
                unvaried = {n: t for n, t in unvaried.items() if _may_count(min(t), ends[0])}
            self._causes = {} if is_declared else unvaried
            return
        # The posterior of the upper end of a uniform distribution has a Pareto tail.
        self._bound = self._longest * _RISK ** (-1 / len(ends))
        if self._longest <= top:
            self._bound = min(self._bound, top)
        ties = sum(math.lgamma(count + 1) for count in Counter(ends).values())
        luck = 2 * len(names) * math.exp(ties - math.lgamma(len(ends) + 1))
        self._is_trusted = luck < _LUCK

    def of(self, params: Params) -> Length:
        """The length of a run with those parameters, under every cause that is still possible."""
        if not self._causes:
            return Length(self._longest if len(self.ends) == 1 else 0, self._longest, self._bound)
        found = [self._under(table, params.get(name)) for name, table in self._causes.items()]
        least, likely, most = zip(*found, strict=True)
        if not self._is_trusted:
            most = (*most, self._longest)
        return Length(min(least), max(likely), max(most))

    def _under(self, table: dict[Any, float], value: Any) -> Length:
        if (key := _key(value)) in table:
            return Length(table[key], table[key], table[key])
        if _are_numbers([key, *table]) and min(table) < key < max(table):
            values, ends = list(table), list(table.values())
            above = int(np.searchsorted(values, key))
            between = float(np.interp(value, values, ends))
            return Length(min(ends[above - 1], ends[above]), between, between)
        return Length(0, self._longest, math.inf)


def _ends_by_value(values: Sequence[Any], ends: Sequence[float]) -> dict[Any, float]:
    """The length for each value of a parameter; nothing, if the parameter cannot be its cause."""
    table: dict[Any, float] = {}
    for key, end in zip(map(_key, values), ends, strict=True):
        if table.setdefault(key, end) != end:
            return {}
    if _are_numbers(list(table)):
        table = dict(sorted(table.items()))
        changes = [after - before for before, after in pairwise(table.values())]
        is_monotone = min(changes, default=0) >= 0 or max(changes) <= 0
        return table if is_monotone else {}
    is_vacuous = len(table) == len(ends) > 2  # options that never repeat would explain anything
    return {} if is_vacuous else table


def _may_count(key: float | str, end: float) -> bool:
    return not isinstance(key, float) or abs(key - end) <= 1


def _key(value: Any) -> float | str:
    return value if type(value) in (int, float) else identity(value)


def _are_numbers(keys: Sequence[Any]) -> bool:
    return not any(isinstance(key, str) for key in keys)
