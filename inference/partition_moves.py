"""Metropolis-Hastings over partitions: split, merge, relocate and swap.

A proposal is a pure function of uniform numbers, so that a test can enumerate it. It returns
the new labels and log g(old | new) - log g(new | old).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayeszoo.models.partitions import canonical, group_sizes


class MoveState(NamedTuple):
    labels: Array
    log_density: Array
    accepted: Array  # how many moves have changed the partition


def _pick(allowed: Array, uniform: Array) -> Array:
    """The index of one of the true entries, each equally likely."""
    return jnp.argmax(jnp.cumsum(allowed) > uniform * jnp.sum(allowed))


def _log_split(labels: Array, size: Array) -> Array:
    """Log probability of splitting a given group of that size in one given way."""
    sizes = group_sizes(labels)
    chosen = jnp.where(jnp.sum(sizes > 0) > 1, 0.5, 1.0)
    return jnp.log(chosen / jnp.sum(sizes > 1)) - (size - 1) * jnp.log(2.0)


def _log_merge(labels: Array) -> Array:
    """Log probability of merging one given pair of groups."""
    groups = jnp.max(labels) + 1
    return jnp.log(jnp.where(groups < len(labels), 0.5, 1.0) * 2 / (groups * (groups - 1)))


def split_or_merge(labels: Array, uniforms: Array, coins: Array) -> tuple[Array, Array]:
    """Split with one coin a member, or merge a pair. Coins that all agree change nothing."""
    sizes, groups = group_sizes(labels), jnp.max(labels) + 1
    splitting = (groups == 1) | ((groups < len(labels)) & (uniforms[0] < 0.5))

    first = _pick(sizes > jnp.where(splitting, 1, 0), uniforms[1])
    second = _pick((sizes > 0) & (jnp.arange(len(labels)) != first), uniforms[2])
    moving = (labels == first) & (coins | ~splitting)
    new = canonical(jnp.where(moving, jnp.where(splitting, groups, second), labels))
    return new, jnp.where(
        splitting,
        _log_merge(new) - _log_split(labels, sizes[first]),
        _log_split(new, sizes[first] + sizes[second]) - _log_merge(labels),
    )


def relocate(labels: Array, uniforms: Array) -> Array:
    """Move one parameter to another group, or to a new one. This is symmetric."""
    slots = jnp.arange(len(labels))
    mover = _pick(slots >= 0, uniforms[1])
    sizes, home = group_sizes(labels), labels[mover]
    places = (sizes > 0) | ((slots == jnp.max(labels) + 1) & (sizes[home] > 1))
    return jnp.where(slots == mover, _pick(places & (slots != home), uniforms[2]), labels)


def swap(labels: Array, uniforms: Array) -> Array:
    """Let two parameters trade groups. This is symmetric."""
    slots = jnp.arange(len(labels))
    first = _pick(slots >= 0, uniforms[1])
    second = _pick(slots != first, uniforms[2])
    return labels[jnp.where(slots == first, second, jnp.where(slots == second, first, slots))]


def propose(labels: Array, uniforms: Array, coins: Array) -> tuple[Array, Array]:
    """Split or merge (2 times in 5), relocate (2 in 5), or swap. Takes four uniforms."""
    regrouped, log_ratio = split_or_merge(labels, uniforms, coins)
    moved = jnp.where(uniforms[3] < 0.8, relocate(labels, uniforms), swap(labels, uniforms))
    regroup = uniforms[3] < 0.4
    new = jnp.where(regroup, regrouped, canonical(moved.astype(labels.dtype)))
    return new, jnp.where(regroup, log_ratio, 0.0)


def move(
    key: Array, labels: Array, log_density: Callable[[Array], Array], count: Array | int
) -> MoveState:
    """Make `count` moves from `labels`."""
    if len(labels) == 1:
        return MoveState(labels, log_density(labels), jnp.zeros((), int))

    def step(index: Array, state: MoveState) -> MoveState:
        uniforms = jax.random.uniform(jax.random.fold_in(key, index), (len(labels) + 5,))
        new, log_ratio = propose(state.labels, uniforms[:4], uniforms[5:] < 0.5)
        # Step 0 only evaluates the start; that way the density is compiled once, not twice.
        starting = index == 0
        new = jnp.where(starting, state.labels, new)
        changed = jnp.any(new != state.labels)
        density = lax.cond(changed | starting, log_density, lambda _: state.log_density, new)
        accept = changed & (jnp.log(uniforms[4]) < density - state.log_density + log_ratio)
        return MoveState(
            jnp.where(accept, new, state.labels),
            jnp.where(accept | starting, density, state.log_density),
            state.accepted + accept,
        )

    state: MoveState = lax.fori_loop(
        0, count + 1, step, MoveState(labels, jnp.zeros(()), jnp.zeros((), int))
    )
    return state
