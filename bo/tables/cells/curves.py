"""A learning curve in one cell."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.text import GUARD, bare


def curve_text(curve: Mapping[float, Any]) -> str:
    """A JSON object by step, of values or of objects by objective."""
    return json.dumps(curve, separators=(",", ":"))


def read_curve(cell: object, objectives: Sequence[str]) -> dict[float, Any]:
    """The inverse of `curve_text`. A DataFrame may also hold the dictionary itself."""
    try:
        points = cell if isinstance(cell, dict) else json.loads(bare(cell).removeprefix(GUARD))
        curve = {float(step): _point(value) for step, value in points.items()}
        if not all(0 <= step < math.inf for step in curve):
            raise ValueError
    except (AttributeError, TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError(f'{shown(cell)} is no curve. Write it like {{"1": 0.9}}.') from None
    curve = {int(step) if step.is_integer() else step: curve[step] for step in sorted(curve)}
    return curve_for(curve, {name: name for name in objectives})


def curve_for(curve: Mapping[float, Any], names: Mapping[str, str]) -> dict[float, Any]:
    """The curve as a trial of our objectives holds it. `names` has the source's name for each."""
    found = {}
    for step, point in curve.items():
        if not isinstance(point, dict):
            if len(names) == 1:  # a plain number does not say which of several it is
                found[step] = point
        elif told := {ours: point[theirs] for ours, theirs in names.items() if theirs in point}:
            found[step] = told if len(names) > 1 else next(iter(told.values()))
    return found


def _point(value: Any) -> float | dict[str, float]:
    return {name: float(value[name]) for name in value} if isinstance(value, dict) else float(value)
