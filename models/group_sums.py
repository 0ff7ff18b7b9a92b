"""An additive kernel in many columns: one group at a time, and no work for an empty one.

Memory does not grow with the columns. JAX cannot differentiate loops of unknown length, so the
gradient is written out, and there is no forward mode.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Profile = Callable[[Any, Array], Array]  # from its own parameters and r^2 to a correlation
Sides = list[tuple[Array, Array]]  # for each part of a matrix: (columns, n) and (columns, m)


class Groups(NamedTuple):
    """The columns of group g are `order[starts[g] : starts[g + 1]]`."""

    order: Array
    starts: Array
    used: Array  # no group from this one on has a column

    @classmethod
    def of(cls, labels: Array, most: int) -> "Groups":
        """From each column's group, of which there are `most` at most."""
        starts = jnp.sum(labels < jnp.arange(most + 1)[:, None], axis=1)
        return cls(jnp.argsort(labels), starts, jnp.max(labels) + 1)


@partial(jax.custom_vjp, nondiff_argnums=[0])
def sum_over_groups(
    profile: Profile, groups: Groups, parts: Array, shape: Any, variances: Array, sides: Sides
) -> Array:
    """sum over g of variances[g] * profile(shape, sum over g's columns c of (a[c, i] - b[c, j])^2)

    Args:
        profile: The kernel within a group.
        groups: Their columns.
        parts: For each entry `[i, j]`, which of the `sides` gives its `a` and `b`.
        shape: The profile's parameters.
        variances: One a group.
        sides: The scaled points.
    """

    def add(group: Array, total: Array) -> Array:
        return total + variances[group] * profile(shape, _squares(groups, parts, sides, group))

    zeros = jnp.zeros(parts.shape, variances.dtype)
    return jnp.asarray(lax.fori_loop(0, groups.used, add, zeros))


def _gaps(parts: Array, sides: Sides, column: Array) -> Array:
    return gaps(parts, [(a[column], b[column]) for a, b in sides])


def gaps(parts: Array | np.ndarray, sides: Sides) -> Array:
    """a[..., i] - b[..., j], each entry from the side that `parts` says.

    Args:
        parts: True where it is the second.
        sides: One or two.
    """
    first, *second = (a[..., None] - b[..., None, :] for a, b in sides)
    return jnp.where(parts, second[0], first) if second else first


def _squares(groups: Groups, parts: Array, sides: Sides, group: Array) -> Array:
    def add(place: Array, total: Array) -> Array:
        return total + _gaps(parts, sides, groups.order[place]) ** 2

    zeros = jnp.zeros(parts.shape, sides[0][0].dtype)
    return jnp.asarray(lax.fori_loop(groups.starts[group], groups.starts[group + 1], add, zeros))


def _forward(profile: Profile, *arguments: Any) -> tuple[Array, Any]:
    return sum_over_groups(profile, *arguments), arguments


def _backward(profile: Profile, saved: Any, weights: Array) -> Any:
    """Sums are written as products with ones, which XLA runs several times as fast."""
    groups, parts, shape, variances, sides = saved
    down, across = (jnp.ones(size, weights.dtype) for size in parts.shape)

    def of_group(group: Array, found: Any) -> Any:
        by_shape, by_variance, by_side = found
        squares = _squares(groups, parts, sides, group)
        each = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, squares.shape), shape)
        correlations, pull_back = jax.vjp(profile, each, squares)
        by_each, slopes = pull_back(variances[group] * weights)

        def of_column(place: Array, by_side: Sides) -> Sides:
            column = groups.order[place]
            terms = 2 * slopes * _gaps(parts, sides, column)
            shares = [jnp.where(parts == part, terms, 0) for part in range(len(sides))]
            return [
                (a.at[column].set(share @ across), b.at[column].set(-down @ share))
                for (a, b), share in zip(by_side, shares, strict=True)
            ]

        return (
            jax.tree.map(lambda old, new: old + down @ new @ across, by_shape, by_each),
            by_variance.at[group].set(jnp.vdot(weights, correlations)),
            lax.fori_loop(groups.starts[group], groups.starts[group + 1], of_column, by_side),
        )

    zeros = jax.tree.map(jnp.zeros_like, (shape, variances, sides))
    return None, None, *lax.fori_loop(0, groups.used, of_group, zeros)


sum_over_groups.defvjp(_forward, _backward)
