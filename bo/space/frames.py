"""Points as a DataFrame, and back.

An inactive parameter is a missing cell (NaN, or `pd.NA` in a column of integers). A `Choice` has
a column of Python objects, in which the option `None` stays apart from a missing cell.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.fidelity import Fidelity
from bayeszoo.bo.space.parameters import Choice, Float, Int, Levels, Parameter
from bayeszoo.bo.space.space import Params, Space
from bayeszoo.bo.space.units import label


def encode(space: Mapping[str, Parameter], points: Any) -> np.ndarray:
    """A model's `x`: each number mapped to [0, 1], and a column for each option of a choice.

    Args:
        space: The parameters, by name.
        points: A DataFrame, or a list of dictionaries.
    """
    encoding = Encoding(space)
    return encoding.columns(encoding.codes(as_points(encoding.space, points, "to encode")))


def params_frame(
    space: Mapping[str, Parameter], points: Iterable[Mapping[str, Any]]
) -> pd.DataFrame:
    """One row for each point, and one column for each parameter of the space."""
    points = list(points)
    columns = {
        name: _column(parameter, [point.get(name, math.nan) for point in points])
        for name, parameter in space.items()
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(points)))


def frame_params(space: Mapping[str, Parameter], frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The inverse of `params_frame`. Other columns are ignored, and `Space.clean` checks a row."""
    points: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for name, parameter in space.items():
        header = name if name in frame.columns else label(name, parameter.unit)
        if header not in frame.columns:
            continue
        if list(frame.columns).count(header) > 1:
            raise ValueError(f"The table has more than one column called {header!r}.")
        is_choice = isinstance(parameter, Choice)
        for point, cell in zip(points, frame[header].tolist(), strict=True):
            if not (cell is None or is_missing(cell)) or (is_choice and parameter.contains(cell)):
                point[name] = _plain(parameter, cell)
    return points


def is_missing(cell: Any) -> bool:
    """Whether a cell is one of pandas's marks for no value. `None` is a value."""
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is pd.NA or cell is pd.NaT


def _column(parameter: Parameter, cells: list[Any]) -> pd.Series:
    # Trials from before a change of space may hold other types than today's parameter.
    is_whole = isinstance(parameter, Int | Levels)
    if isinstance(parameter, Levels | Fidelity):
        is_whole = all(type(c) is int or is_missing(c) for c in cells)
    if (
        not is_whole
        and not isinstance(parameter, Choice)
        and all(type(c) is float or (type(c) is int and abs(c) < 2**63) for c in cells)
    ):
        return pd.Series(cells, dtype=float)
    present = [cell for cell in cells if not is_missing(cell)]
    if is_whole and all(type(c) is int and abs(c) < 2**63 for c in present):
        if len(present) == len(cells):
            return pd.Series(cells, dtype="int64")
        return pd.Series([pd.NA if is_missing(cell) else cell for cell in cells], dtype="Int64")
    return pd.Series(cells, dtype=object)


def _plain(parameter: Parameter, cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(parameter, Choice):
        return parameter.value(parameter.code(cell)) if parameter.contains(cell) else cell
    if isinstance(parameter, Int) and isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return float(cell) if isinstance(parameter, Float) and type(cell) is int else cell


def as_points(space: Space, rows: Any, which: str) -> list[Params]:
    """A user's DataFrame or dictionaries as checked points. `which` names them in an error."""
    if isinstance(rows, pd.DataFrame):
        rows = frame_params(space, rows)
    points = []
    for index, row in enumerate([rows] if isinstance(rows, Mapping) else rows):
        try:
            points.append(space.clean(row))
        except (TypeError, ValueError) as error:
            raise type(error)(f"Row {index} {which}: {error}") from None
    return points
