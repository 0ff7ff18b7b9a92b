"""The sum over an additive kernel's groups: one at a time, and no work for an empty one.

JAX cannot differentiate loops of unknown length. A small sum is differentiated in one piece. A
large one would outgrow the processor's cache that way, so its gradient is written out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Profile = Callable[[Array], Array]  # from r^2 to a correlation
Sides = list[tuple[Array, Array]]  # for each part of a matrix: (columns, n) and (columns, m)

_FEW_COLUMNS, _FEW_TERMS = 16, 2**13
_dot = partial(jnp.matmul, precision="highest")


def sum_groups(
    profile: Profile, labels: Array, mask: np.ndarray, variances: Array, sides: Sides
) -> Array:
    """sum over g of variances[g] * profile(sum over c in g of (a[c, i] - b[c, j])^2)

    Args:
        profile: The kernel within a group.
        labels: Each column's group.
        mask: For each entry `[i, j]`, whether the second of the `sides` gives its `a` and `b`.
        variances: One a group.
        sides: The scaled points.
    """
    if _reads_a_latent(profile, variances.dtype):  # which the gradients below would miss
        return _in_one_piece(profile, labels, mask, variances, sides)
    is_small = len(labels) <= _FEW_COLUMNS and len(labels) * mask.size <= _FEW_TERMS
    function = _in_few if is_small else _in_many
    return jnp.asarray(function(profile, labels, jnp.asarray(mask), variances, sides))


def _reads_a_latent(profile: Profile, dtype: np.dtype) -> bool:
    # The lambda is new each time, so JAX cannot answer from an earlier trace.
    program = jax.make_jaxpr(lambda squares: profile(squares))(np.ones((1, 1), dtype))
    return any(isinstance(value, jax.core.Tracer) for value in program.consts)


class _Groups(NamedTuple):
    """The columns of group g are `order[starts[g] : starts[g + 1]]`."""

    order: Array
    starts: Array
    used: Array  # no group from this one on has a column

    @classmethod
    def of(cls, labels: Array, most: int) -> "_Groups":
        starts = jnp.sum(labels < jnp.arange(most + 1)[:, None], axis=1)
        return cls(jnp.argsort(labels), starts, jnp.max(labels) + 1)


def _by_loops(
    profile: Profile, labels: Array, mask: Array, variances: Array, sides: Sides
) -> Array:
    groups = _Groups.of(labels, len(variances))

    def add(group: Array, total: Array) -> Array:
        return total + variances[group] * profile(_squares(groups, mask, sides, group))

    return jnp.asarray(lax.fori_loop(0, groups.used, add, jnp.zeros(mask.shape, variances.dtype)))


_in_few: Any = jax.custom_jvp(_by_loops, nondiff_argnums=[0])
_in_many: Any = jax.custom_vjp(_by_loops, nondiff_argnums=[0])


def _in_one_piece(
    profile: Profile, labels: Array, mask: Any, variances: Array, sides: Sides
) -> Array:
    """As `sum_groups`, in plain array code."""
    members = (labels == jnp.arange(len(variances))[:, None]).astype(variances.dtype)
    squares = _gaps(mask, sides, slice(None)).reshape(len(labels), -1) ** 2
    return _dot(variances, profile(_dot(members, squares))).reshape(mask.shape)


def _tangent(profile: Profile, primals: Any, tangents: Any) -> Any:
    return jax.jvp(partial(_in_one_piece, profile, *primals[:2]), primals[2:], tangents[2:])


def _gaps(mask: Array, sides: Sides, columns: Array | slice) -> Array:
    first, *second = (a[columns][..., None] - b[columns][..., None, :] for a, b in sides)
    return jnp.where(mask, second[0], first) if second else first


def _squares(groups: _Groups, mask: Array, sides: Sides, group: Array) -> Array:
    def add(place: Array, total: Array) -> Array:
        return total + _gaps(mask, sides, groups.order[place]) ** 2

    zeros = jnp.zeros(mask.shape, sides[0][0].dtype)
    return jnp.asarray(lax.fori_loop(groups.starts[group], groups.starts[group + 1], add, zeros))


def _forward(profile: Profile, *arguments: Any) -> tuple[Array, Any]:
    return _by_loops(profile, *arguments), arguments


def _backward(profile: Profile, saved: Any, weights: Array) -> Any:
    """Sums are written as products with ones, which XLA runs several times as fast."""
    labels, mask, variances, sides = saved
    groups = _Groups.of(labels, len(variances))
    down, across = (jnp.ones(size, weights.dtype) for size in mask.shape)

    def of_group(group: Array, found: Any) -> Any:
        by_variance, by_side = found
        squares = _squares(groups, mask, sides, group)
        correlations, pull_back = jax.vjp(profile, squares)
        (slopes,) = pull_back(variances[group] * weights)

        def of_column(place: Array, by_side: Sides) -> Sides:
            column = groups.order[place]
            terms = 2 * slopes * _gaps(mask, sides, column)
            shares = [jnp.where(mask == part, terms, 0) for part in range(len(sides))]
            return [
                (a.at[column].set(share @ across), b.at[column].set(-down @ share))
                for (a, b), share in zip(by_side, shares, strict=True)
            ]

        return (
            by_variance.at[group].set(jnp.vdot(weights, correlations)),
            lax.fori_loop(groups.starts[group], groups.starts[group + 1], of_column, by_side),
        )

    zeros = jax.tree.map(jnp.zeros_like, (variances, sides))
    return None, None, *lax.fori_loop(0, groups.used, of_group, zeros)


_in_few.defjvp(_tangent)
_in_many.defvjp(_forward, _backward)
