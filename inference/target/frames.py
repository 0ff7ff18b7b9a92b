"""A user's `x`, `y` and `info` as rows. A DataFrame's columns are the model's `params`."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeszoo.inference.target.data import Rows

Points: TypeAlias = ArrayLike | pd.DataFrame | Rows
Outcomes: TypeAlias = ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame  # one, or several by name
Info: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame


@dataclass(frozen=True)
class Layout:
    """The columns of the points that a model was fitted to, by which new ones are read.

    Attributes:
        width: How many there are.
        names: A DataFrame's; empty for an array.
        labels: For a column of text or categories, its options. It is passed as their indices.
        whole: The columns of integers or booleans, which keep their type.
    """

    width: int
    names: tuple[Any, ...]
    labels: Mapping[Hashable, pd.Index]
    whole: Mapping[Hashable, np.dtype[Any]]

    @classmethod
    def of(cls, x: Points) -> "Layout":
        if not isinstance(x, pd.DataFrame):
            shape = np.shape(x.x if isinstance(x, Rows) else x)
            if len(shape) != 2 or shape[1] == 0:
                raise ValueError(f"Expected x of shape (n, d), but got {shape}.")
            return cls(shape[1], (), {}, {})
        if not x.columns.is_unique or x.columns.empty:
            raise ValueError(f"x needs columns with different names, but has {list(x.columns)}.")
        labels, whole = {}, {}
        for name, column in x.infer_objects().items():
            if column.dtype.kind in "iub":
                whole[name] = np.dtype(bool if column.dtype.kind == "b" else int)
            elif column.dtype.kind != "f" and not _is_numbers(column):
                labels[name], whole[name] = pd.Categorical(column).categories, np.dtype(int)
        return cls(x.shape[1], tuple(x.columns), labels, whole)

    def rows(self, x: Points, y: Outcomes | None = None, info: Info | None = None) -> Rows:
        """A checked copy. A DataFrame is matched by name, and an array by position."""
        if isinstance(x, Rows):
            return x
        matrix = _floats(self._in_order(x) if isinstance(x, pd.DataFrame) else x)
        if matrix.ndim != 2 or matrix.shape[1] != self.width:
            raise ValueError(f"Expected x of shape (n, {self.width}), but got {matrix.shape}.")
        _check_finite("x", matrix)
        params = {}
        for name, column in zip(self.names, matrix.T, strict=False):
            kept = column.astype(self.whole.get(name, float))
            params[str(name)] = kept if np.array_equal(kept, column) else column
        results = None if y is None else _column("y", _floats(y), len(matrix))
        return Rows(matrix, results, params, _info(info, len(matrix)))

    def _in_order(self, x: pd.DataFrame) -> pd.DataFrame:
        own = {str(name).strip().casefold(): name for name in self.names if name not in x.columns}
        strange = (name for name in x.columns if name not in self.names)
        x = x.rename(columns={n: own.get(str(n).strip().casefold(), n) for n in strange})
        has_no_names = not any(isinstance(name, str) or name in self.names for name in x.columns)
        if not self.names or (has_no_names and not self.labels):
            return x
        if missing := [name for name in self.names if name not in x.columns]:
            raise ValueError(
                f"x lacks the columns {missing}, which the model was fitted with. Rename its "
                "columns, or pass `x.to_numpy()` to have them read by position."
            )
        x = x[list(self.names)].copy()
        for name, options in self.labels.items():
            codes = options.get_indexer(x[name])
            if np.any(codes < 0):
                unknown = x[name].iloc[np.argmin(codes)]
                raise ValueError(f"Column {name!r} has {unknown!r}, not one of {list(options)}.")
            x[name] = codes
        return x.astype(float)


def outcome_columns(y: Mapping[str, ArrayLike] | pd.DataFrame, count: int) -> dict[str, np.ndarray]:
    """Results by name, checked. NaN was not measured."""
    found = {str(name): _floats(column) for name, column in y.items()}
    if not found:
        raise ValueError("y names no outcome.")
    for name, column in found.items():
        _column(f"y[{name!r}]", np.where(np.isnan(column), 0, column), count)
    return found


def by_outcome(noise: Any, names: Collection[str]) -> dict[str, Any]:
    """Known noise, for each of those outcomes."""
    if noise is None or (len(names) == 1 and not isinstance(noise, Mapping | pd.DataFrame)):
        return dict.fromkeys(names, noise)
    if not isinstance(noise, Mapping | pd.DataFrame) or not set(noise) <= set(names):
        raise ValueError(f"Give the noise by name, for any of {list(names)}.")
    return {name: noise.get(name) for name in names}


def _floats(given: Any) -> np.ndarray:
    """A copy, with NaN for what is masked."""
    is_masked = isinstance(given, np.ma.MaskedArray)
    return np.array(given.astype(float).filled(np.nan) if is_masked else given, float)


def _is_numbers(column: pd.Series) -> bool:
    """Whether a column that is not of categories converts to floats, as decimals do."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return not is_categorical and bool(pd.to_numeric(column, errors="coerce").notna().all())


def _info(info: Info | None, count: int) -> dict[str, np.ndarray]:
    if info is not None and not isinstance(info, Mapping | pd.DataFrame):
        raise TypeError(f"`info` must be a dictionary of columns, but it is {info!r}.")
    found = {}
    for name, given in () if info is None else info.items():
        column = _floats(given) if np.ma.is_masked(given) else np.array(given)
        what = f"info[{name!r}]"
        if column.dtype.kind not in "biuf":
            raise TypeError(f"{what} must hold numbers or booleans, but it has {column.dtype}.")
        column = column.astype({"b": bool, "f": float}.get(column.dtype.kind, int))
        found[name] = _column(what, np.full(count, column) if column.ndim == 0 else column, count)
    return found


def _column(name: str, values: np.ndarray, count: int) -> np.ndarray:
    if values.shape != (count,):
        raise ValueError(
            f"Expected {name} of shape {(count,)}, one a row of x, but got {values.shape}."
        )
    _check_finite(name, values)
    return values


def _check_finite(name: str, values: np.ndarray) -> None:
    if not np.all(np.isfinite(values)):
        row = np.argwhere(~np.isfinite(values))[0][0]
        raise ValueError(f"Row {row} of {name} is not finite: {values[row]}.")
