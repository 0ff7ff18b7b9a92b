"""Observations, padded to a few sizes so that compiled code is reused as they grow."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Small steps waste little arithmetic, but each costs a compilation.
_BUCKETS = (32, 64, 112, 160, 224, 320, 416, 512)


class Data(NamedTuple):
    """Real rows, then pending ones, then padding, which repeats the first row."""

    x: Any  # (rows, columns)
    y: Any  # (rows,)
    noise: Any  # (rows,) known standard deviations; negative where the model decides
    observed: Any  # (rows,) which rows are real
    pending: Any  # (rows,) which rows are being evaluated


def bucket(rows: int) -> int:
    """The padded size for that many rows."""
    return next((size for size in _BUCKETS if size >= rows), -(-rows // 128) * 128)


def as_inputs(x: ArrayLike, columns: int | None = None) -> np.ndarray:
    """A float copy of `x`, which must be a finite matrix."""
    matrix = np.array(x, dtype=float)
    if matrix.ndim != 2 or matrix.shape[1] != (columns or max(matrix.shape[1], 1)):
        raise ValueError(f"Expected x of shape (n, {columns or 'd'}), but got {matrix.shape}.")
    _check_finite("x", matrix)
    return matrix


def pad(
    x: ArrayLike,
    y: ArrayLike,
    noise: ArrayLike | None = None,
    pending: np.ndarray | None = None,
    size: int | None = None,
    fill: np.ndarray | None = None,
) -> Data:
    """Check and pad observations. NaN in `noise` means that a row's noise is not known.

    `fill` is the row to pad with if there is no other; by default the unit cube's centre.
    """
    x, y = as_inputs(x), np.array(y, dtype=float)
    if y.shape != x.shape[:1]:
        raise ValueError(f"Expected y of shape {x.shape[:1]}, one a row of x, but got {y.shape}.")
    _check_finite("y", y)
    known = np.array(np.nan if noise is None else noise, dtype=float)
    if known.shape not in ((), y.shape) or np.any(known < 0) or np.any(np.isinf(known)):
        raise ValueError("The noise must be one standard deviation, or one for each row.")
    rows = x if pending is None else np.vstack([x, pending])
    size = size or bucket(len(rows))
    index = np.arange(size)
    first_x = rows[:1] if len(rows) else np.full((1, x.shape[1]), 0.5 if fill is None else fill)
    known = np.broadcast_to(np.nan_to_num(known, nan=-1.0), y.shape)
    return Data(
        x=np.vstack([rows, np.repeat(first_x, size - len(rows), axis=0)]),
        y=np.append(y, np.full(size - len(y), y[0] if len(y) else 0.5)),
        noise=np.append(known, np.full(size - len(y), -1.0)),
        observed=index < len(y),
        pending=(index >= len(y)) & (index < len(rows)),
    )


def chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """`rows` in pieces of one shape; the last is filled up with the final row."""
    index = np.minimum(np.arange(-(-len(rows) // size) * size), len(rows) - 1)
    return list(rows[index].reshape(-1, size, *rows.shape[1:]))


def _check_finite(name: str, values: np.ndarray) -> None:
    if not np.all(np.isfinite(values)):
        row = np.argwhere(~np.isfinite(values))[0][0]
        raise ValueError(f"Row {row} of {name} is not finite: {values[row]}.")
