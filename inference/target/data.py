"""Observations as arrays, padded on request to a few sizes so that compiled code is reused."""

from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")

# Small steps waste little arithmetic, but each costs a compilation.
_BUCKETS = (32, 64, 112, 160, 224, 320, 416, 512)


class Rows(NamedTuple):
    """All that a model is called with, one entry a row. New points have no `y`, nor all `info`."""

    x: Any  # (rows, columns)
    y: Any
    params: dict[str, Any]
    info: dict[str, Any]


class Results(NamedTuple):
    """Another outcome at the same rows, with the meanings of `Data`."""

    y: Any
    noise: Any
    observed: Any


class Data(NamedTuple):
    """Real rows, then pending ones, then padding, which repeats the first row."""

    rows: Rows
    noise: Any  # (rows,) known standard deviations; negative where the model decides
    real: Any  # (rows,) which rows are real
    observed: Any  # (rows,) which of those have this outcome
    pending: Any  # (rows,) which rows are being evaluated
    typical: Rows  # one row, whose `y` and `info` stand in at new points
    guides: dict[str, Any]  # for each latent GP; see `reparam.py`
    others: dict[str, Results]  # by name, if the model serves several outcomes

    @property
    def size(self) -> int:
        return len(self.observed)

    def only(self, index: slice | np.ndarray) -> "Data":
        """Those rows alone."""
        rows, noise, real, observed, pending = take(self[:5], index)
        others = take(self.others, index)
        return Data(rows, noise, real, observed, pending, self.typical, self.guides, others)

    @property
    def results(self) -> Results:
        return Results(self.rows.y, self.noise, self.observed)

    def of(self, name: str) -> "Data":
        """With the results of that other outcome."""
        y, noise, observed = self.others[name]
        return self._replace(rows=self.rows._replace(y=y), noise=noise, observed=observed)

    def usual_noise(self, own: Any) -> Any:
        """At a new point: the model's `own`, unless known noise has kept most results from it."""
        is_known = self.noise >= 0
        precisions = jnp.where(is_known, jnp.maximum(self.noise, 1e-12) ** -2, 0.0)
        typical = jnp.sqrt(jnp.sum(is_known) / (jnp.sum(precisions) + 1e-300))
        return jnp.where(2 * jnp.sum(is_known) > jnp.sum(self.observed), typical, own)

    def complete(self, points: Rows) -> Rows:
        """New points, with typical values for what they lack."""
        return _complete(points, self.typical, jnp)


def bucket(rows: int) -> int:
    """The padded size for that many rows."""
    return next((size for size in _BUCKETS if size >= rows), -(-rows // 128) * 128)


def as_data(
    rows: Rows,
    noise: ArrayLike | None = None,
    pending: Rows | None = None,
    size: int | None = None,
    observed: bool = True,
    measured: np.ndarray | None = None,
) -> Data:
    """Data from at least one row.

    Args:
        rows: The results.
        noise: Their known standard deviations; NaN where not known.
        pending: Points that are being evaluated.
        size: To pad to; by default there is no padding.
        observed: If False, the rows only give the shapes, and there is no result.
        measured: Which rows have this outcome; by default all.
    """
    known = np.array(np.nan if noise is None else noise, dtype=float)
    if known.shape not in ((), rows.y.shape) or np.any(known < 0) or np.any(np.isinf(known)):
        raise ValueError("The noise must be one standard deviation, or one for each row.")
    known = np.broadcast_to(np.nan_to_num(known, nan=-1.0), rows.y.shape)
    # The lower median is a value that occurred, so it is whole if they all are.
    typical = jax.tree.map(lambda leaf: np.sort(leaf, axis=0)[[(len(leaf) - 1) // 2]], rows)
    parts, real = [rows], len(rows.y) * observed
    if pending is not None and len(pending.x):
        parts = parts[:observed] + [_complete(pending, typical, np)]  # noqa: RUF005
    filled, waiting = join(parts, np), 0 if pending is None else len(pending.x)
    index = np.arange(size or len(filled.y))
    is_told = np.ones(len(rows.y), bool) if measured is None else measured
    return Data(
        rows=take(filled, np.where(index < len(filled.y), index, 0)),
        noise=np.append(np.where(is_told, known, -1.0)[:real], np.full(len(index) - real, -1.0)),
        real=index < real,
        observed=np.append(is_told[:real], np.zeros(len(index) - real, bool)),
        pending=(index >= real) & (index < real + waiting),
        typical=typical,
        guides={},
        others={},
    )


def filled_in(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The results with a possible value in the place of each NaN, and which were measured."""
    measured = ~np.isnan(y)
    known = np.sort(y[measured])
    return np.where(measured, y, known[(len(known) - 1) // 2] if len(known) else 1.0), measured


def chunks(count: int, size: int) -> list[np.ndarray]:
    """The indices below `count` in pieces of one shape. The last one repeats to fill it."""
    return list(np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size))


def join(parts: list[Rows], numpy: Any = jnp) -> Rows:
    """Rows, one after another."""
    joined: Rows = jax.tree.map(lambda *leaves: numpy.concatenate(leaves), *parts)
    return joined


def stack(items: list[Any]) -> Any:
    """Like pytrees, joined along a new first axis, as NumPy."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *items)


def take(stacked: T, index: Any) -> T:
    """That index of every leaf's first axis."""
    taken: T = jax.tree.map(lambda leaf: leaf[index], stacked)
    return taken


def _complete(points: Rows, typical: Rows, numpy: Any) -> Rows:
    usual = jax.tree.map(lambda leaf: numpy.repeat(leaf, len(points.x), axis=0), typical)
    y = usual.y if points.y is None else points.y
    return Rows(points.x, y, points.params, usual.info | points.info)
