"""Lines and planes through one setting, and which of their points the study allows."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Choice, Floats, Number, Parameter, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.logic import Mask
from bayeszoo.bo.space.rules import Rules

# A sum is as good as fixed if the rules leave it less than this share of its widest term's range.
_NARROW = 0.1
# What is less than this share of a range is an error of arithmetic.
_RESIDUE = 1e-13


class Cut(NamedTuple):
    """Some points, and which of them a trial may have."""

    points: list[Params]
    is_allowed: Mask


class Sums(NamedTuple):
    """The sums that the rules fix, as in a mixture: `lows <= weights @ codes <= highs`."""

    weights: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, rules: Rules) -> "Sums":
        """An equality is two opposite rows, and so is "99.8 <= a + b + c <= 100.2"."""
        widths = np.ptp(_ends(rules.space), axis=0)
        seen: dict[tuple[float, ...], float] = {}
        found = []
        for row, high in zip(rules.matrix, rules.bounds, strict=True):
            low = -seen.get(tuple(-row), np.inf)
            if np.count_nonzero(row) > 1 and high - low <= _NARROW * np.max(np.abs(row) * widths):
                found.append([*row, low, high])
            seen[tuple(row)] = high
        table = np.reshape(found, (-1, len(widths) + 2))
        return cls(table[:, :-2], table[:, -2], table[:, -1])


def tied(rules: Rules) -> list[list[str]]:
    """The parameters of each fixed sum. If one of them changes, another must."""
    return [_named(rules.space, row) for row in Sums.of(rules).weights]


def mixtures(rules: Rules) -> list[list[str]]:
    """The shares of each fixed sum that only adds, and has three or more that vary."""
    plain = (row for row in Sums.of(rules).weights if len(set(row[row != 0])) == 1)
    return [shares for row in plain if len(shares := _named(rules.space, row)) > 2]


def along(parameter: Parameter, most: int) -> Floats:
    """The codes of all its values, or of so many that are evenly spread."""
    if isinstance(parameter, Choice) or parameter.count <= most:
        return parameter.every_code()
    return np.unique(parameter.from_unit(np.linspace(0, 1, most)))


def origin(space: Space, through: Mapping[str, Any], names: Iterable[str]) -> Floats:
    """The codes of `through`, with the conditions of those names met. What it lacks is halfway."""
    encoding = Encoding(space)
    codes, waiting = encoding.codes([through])[0], list(names)
    while waiting:
        for parent, allowed in space.conditions[waiting.pop()].items():
            if codes[encoding.position[parent]] not in allowed:
                inside = (c for c in allowed if 0 <= space[parent].to_unit(np.array(c)) <= 1)
                codes[encoding.position[parent]] = min(inside)
            waiting.append(parent)
    unit = np.nan_to_num(encoding.to_unit(codes[None]), nan=0.5).clip(0, 1)
    snapped = encoding.from_unit(unit, switch_off=False)[0]
    is_kept = np.isclose(snapped, codes, rtol=_RESIDUE, atol=0)
    return np.asarray(np.where(is_kept, codes, snapped))


def points_of(space: Space, codes: Floats) -> list[Params]:
    """Without the parameters whose conditions they do not meet."""
    points = map(Encoding(space).params, codes)
    return [{name: point[name] for name in space.active(point)} for point in points]


def cut(
    region: Region,
    through: Mapping[str, Any],
    moved: Mapping[str, Floats],
    fillers: Collection[str] | None = None,
) -> Cut:
    """Copies of a setting, with some parameters moved.

    Args:
        region: It says what is allowed.
        through: The setting.
        moved: Each of those parameters' codes, one for each point.
        fillers: The parameters that may change to keep a fixed sum; by default all the others.
    """
    space, encoding = region.space, region.encoding
    start = origin(space, through, moved)
    codes = np.tile(start, (len(next(iter(moved.values()))) + 1, 1))  # the last is not moved
    for name, column in moved.items():
        codes[:-1, encoding.position[name]] = column
    is_free = np.array([n not in moved and (fillers is None or n in fillers) for n in space])
    *points, centre = points_of(space, _balanced(region.rules, codes, start, is_free))

    codes = encoding.codes(points)
    # Only a setting that was weighed just past a rule gives its neighbours the same leeway.
    is_weighed = not region.rules.keeps(encoding.codes([centre]))[0]
    is_allowed = region.rules.keeps(codes, told=is_weighed) & _is_among_pool(region, codes)
    is_allowed &= [moved.keys() <= point.keys() for point in points]
    if region.feasible is not None:
        for row in np.flatnonzero(is_allowed):
            is_allowed[row] = bool(region.feasible(dict(points[row])))
    return Cut(points, is_allowed)


def _named(space: Space, row: Floats) -> list[str]:
    return [n for n, weight in zip(space, row, strict=True) if weight and space[n].count > 1]


def _ends(space: Space) -> Floats:
    """The lowest and the highest code of each number, and zeros for the others."""
    ends = [(p.low, p.high) if isinstance(p, Number) else (0, 0) for p in space.values()]
    return np.array(ends, float).T


def _balanced(rules: Rules, codes: Floats, start: Floats, is_free: Mask) -> Floats:
    """With the sums that `start` has. Those with steps are rounded in turn, the largest last."""
    sums, parameters = Sums.of(rules), list(rules.space.values())
    totals = np.clip(sums.weights @ start, sums.lows, sums.highs)
    is_free = is_free & sums.weights.any(axis=0)
    for place in np.argsort(start, kind="stable"):
        if is_free[place]:
            codes = _made_up(codes, is_free, sums.weights, totals, _ends(rules.space))
            if (parameter := parameters[place]).count < np.inf:
                codes[:, place] = parameter.from_unit(parameter.to_unit(codes[:, place]))
                is_free[place] = False
    return codes


def _made_up(codes: Floats, is_free: Mask, weights: Floats, totals: Floats, ends: Floats) -> Floats:
    """The free parameters make up the totals, as far as their bounds let them.

    They keep their proportions above their lower bounds, which is Piepel's direction (1982). So an
    absent ingredient stays absent, unless the others cannot make up the total without it.
    """
    low, high = ends
    for parts in (codes - low, high - low):
        can_move = np.tile(is_free, (len(codes), 1))
        for _ in range(is_free.sum() + 1):  # each round but the last brings one to a bound
            missing = totals - codes @ weights.T
            missing[np.abs(missing) <= _RESIDUE * (np.abs(weights) @ (high - low))] = 0
            if not missing.any():
                return codes
            pulls = (parts * can_move)[:, None] * weights
            amounts = np.linalg.pinv(pulls @ weights.T) @ missing[:, :, None]
            wanted = codes + np.sum(amounts * pulls, axis=1)
            reached = np.where(wanted < low + _RESIDUE * (high - low), low, wanted.clip(max=high))
            codes = np.where(is_free, reached, codes)
            can_move &= codes == wanted
    return codes


def _is_among_pool(region: Region, codes: Floats) -> Mask:
    """Whether the pool has rows with a point's options, whose numbers lie on both sides of its."""
    if region.pool is None or region.listing is None:
        return np.ones(len(codes), bool)
    is_choice = np.array([isinstance(p, Choice) for p in region.space.values()])
    is_number = ~is_choice & [name != region.space.fidelity for name in region.space]
    rows = np.nan_to_num(region.encoding.to_unit(region.listing.codes[region.listing.is_kept]))
    units = np.nan_to_num(region.encoding.to_unit(codes))
    _, kinds = np.unique(np.vstack([rows, units]) * is_choice, axis=0, return_inverse=True)
    listed, asked = np.split(kinds.ravel(), [len(rows)])
    lowest = np.full((kinds.max() + 1, len(is_choice)), np.inf)
    highest = -lowest
    np.minimum.at(lowest, listed, rows)
    np.maximum.at(highest, listed, rows)
    is_between = (lowest[asked] - 1e-9 <= units) & (units <= highest[asked] + 1e-9)
    return np.asarray(np.isin(asked, listed) & is_between[:, is_number].all(axis=1))
