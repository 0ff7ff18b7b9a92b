"""The space that holds a study's results, which may have come from an earlier space."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bayeszoo.bo.limits import MAX_COLUMNS
from bayeszoo.bo.space import labels
from bayeszoo.bo.space.parameters import Choice, Levels, Parameter
from bayeszoo.bo.space.space import Params, Space

_MOST_PAST_OPTIONS = 50  # Each option that a choice has lost costs the model a column.


def covering(space: Space, points: Sequence[Params]) -> Space:
    """The space with the options, and the values of its constants, that only those points have.

    Old options come after today's, so a point of `space` has the same codes in both. A choice with
    descriptors stays as it is, since it has none for an old option.
    """
    room = MAX_COLUMNS - sum(p.count if isinstance(p, Choice) else 1 for p in space.values())
    wider: dict[str, Parameter] = {}
    for name, p in space.items():
        told = (point[name] for point in points if name in point)
        if isinstance(p, Choice):
            past = [] if p.descriptors else labels.distinct([v for v in told if not p.contains(v)])
            if past := past[: int(min(room, _MOST_PAST_OPTIONS))]:
                wider[name], room = replace(p, options=[*p.options, *past]), room - len(past)
        elif p.count == 1 and (others := [v for v in told if _is_finite(v) and not p.admits(v)]):
            ends = min(p.low, *others), max(p.low, *others)
            wider[name] = Levels(sorted({p.low, *ends}), log=p.log and ends[0] > 0, when=p.when)
    return Space({**space, **wider}) if wider else space


def with_past_options(space: Space, points: Sequence[Params]) -> Space:
    """The space with the options that only those points have, to read and to edit them by."""
    wider: dict[str, Parameter] = {}
    with suppress(ValueError):  # there may be more of them than a space can hold
        for name, p in space.items():
            told = (point[name] for point in points if name in point)
            if isinstance(p, Choice) and (past := [v for v in told if not p.contains(v)]):
                wider[name] = replace(p, options=[*p.options, *labels.distinct(past)])
        return Space({**space, **wider}) if wider else space
    return space


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
