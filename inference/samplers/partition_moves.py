"""Metropolis-Hastings over partitions: split, merge, relocate and swap.

The proposals take NumPy's arrays, for an ask, or JAX's, for a chain that is compiled whole; `xp` is
that library. Each returns new labels and log g(old | new) - log g(new | old). It makes all of its
choices through `Dice`, so that a test can walk every branch.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from jax import lax

from bayeszoo.models.partitions import canonical, group_sizes

Labels = Any  # `(d,)`, in NumPy or in JAX
Proposal = tuple[Labels, Any]


class Dice:
    """The choices of one proposal, made from `Dice.ROLLS + d` numbers in [0, 1)."""

    ROLLS = 10  # enough for all kinds of move together, since JAX traces them all

    def __init__(self, uniforms: Any) -> None:
        self._rolls, self._coins = iter(uniforms[: self.ROLLS]), uniforms[self.ROLLS :]

    def below(self, count: Any) -> Any:
        """A uniform integer below `count`."""
        return _whole(next(self._rolls) * count)

    def coins(self) -> Any:
        """A fair coin for each parameter."""
        return self._coins < 0.5


def propose(labels: Labels, dice: Dice) -> Proposal:
    """Split, merge or swap (1 time in 5 each), or relocate (2 in 5)."""
    if len(labels) == 1:
        return labels, 0.0
    xp, groups = labels.__array_namespace__(), _whole(labels[labels.argmax()]) + 1
    kind, moves = dice.below(5), (_split, _merge, _swap, _relocate, _relocate)
    # Where a split is impossible a merge takes its turn, and the other way round.
    kind = kind + ((kind == 0) & (groups == len(labels))) - ((kind == 1) & (groups == 1))
    if xp is np:
        new, log_ratio = moves[kind](xp, labels, groups, dice)
    else:  # an index beyond the last branch takes that branch
        new, log_ratio = lax.switch(kind, [partial(m, xp, labels, groups, dice) for m in moves[:4]])
    return canonical(new).astype(labels.dtype), log_ratio


def move(
    labels: np.ndarray,
    log_density: Callable[[np.ndarray], float],
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Make `count` moves in NumPy, scoring no partition twice. Returns the last and its density."""
    density = cache(lambda content: log_density(np.frombuffer(content, labels.dtype)))
    lp = density(labels.tobytes())
    for uniforms in rng.random((count, Dice.ROLLS + len(labels))):
        new, log_ratio = propose(labels, Dice(uniforms))
        new_lp = density(new.tobytes())
        if -rng.exponential() < new_lp - lp + log_ratio:
            labels, lp = new, new_lp
    return labels, lp


def _split(xp: Any, labels: Labels, groups: Any, dice: Dice) -> Proposal:
    """One member of a group stays, one leaves, and each of the others follows either by a coin."""
    sizes = group_sizes(labels)
    splittable = (sizes > 1).cumsum()
    group = (splittable > dice.below(splittable[-1])).argmax()
    members = labels == group
    rank, (stays, leaves) = members.cumsum() - 1, _two_of(sizes[group], dice)
    leaving = members & (rank != stays) & ((rank == leaves) | dice.coins())
    gone = xp.count_nonzero(leaving)
    parts = sizes[group] - gone, gone
    log_ratio = _log_merge_over_split(xp, len(labels), groups, splittable[-1], parts)
    return xp.where(leaving, -1, labels), log_ratio


def _merge(xp: Any, labels: Labels, groups: Any, dice: Dice) -> Proposal:
    """Two groups become one."""
    (kept, gone), sizes = _two_of(groups, dice), group_sizes(labels)
    parts = _whole(sizes[kept]), _whole(sizes[gone])
    splittable = xp.count_nonzero(sizes > 1) - (parts[0] > 1) - (parts[1] > 1) + 1  # afterwards
    log_ratio = -_log_merge_over_split(xp, len(labels), groups - 1, splittable, parts)
    return xp.where(labels == gone, kept, labels).astype(labels.dtype), log_ratio


def _swap(xp: Any, labels: Labels, groups: Any, dice: Dice) -> Proposal:
    """Two parameters change places. That is symmetric."""
    (first, second), slots = _two_of(len(labels), dice), xp.arange(len(labels))
    new = xp.where(slots == first, labels[second], labels)
    return xp.where(slots == second, labels[first], new), 0.0


def _relocate(xp: Any, labels: Labels, groups: Any, dice: Dice) -> Proposal:
    """A parameter goes to another group, or to a new one unless it is alone. That is symmetric."""
    mover = dice.below(len(labels))
    places = groups + (xp.count_nonzero(labels == labels[mover]) > 1)
    place = _other_than(labels[mover], places, dice)
    return xp.where(xp.arange(len(labels)) == mover, place, labels).astype(labels.dtype), 0.0


def _log_merge_over_split(
    xp: Any, size: int, groups: Any, splittable: Any, parts: tuple[Any, Any]
) -> Any:
    """The log chance of the merge that undoes a split, less that of the split.

    Before the split there are `groups` groups, of which `splittable` have several members, and it
    makes two parts of the given sizes. Either move is twice as likely if the other is impossible.
    """
    members = parts[0] + parts[1]
    merge = (1 + (groups + 1 == size)) / _pairs(groups + 1)
    split = (1 + (groups == 1)) / splittable * parts[0] * parts[1] / _pairs(members)
    return xp.log(merge / split) + (members - 2) * math.log(2)  # the last term is for the coins


def _pairs(count: Any) -> Any:
    return count * (count - 1) / 2


def _two_of(count: Any, dice: Dice) -> tuple[Any, Any]:
    first = dice.below(count)
    return first, _other_than(first, count, dice)


def _other_than(first: Any, count: Any, dice: Dice) -> Any:
    return (first + 1 + dice.below(count - 1)) % count


def _whole(number: Any) -> Any:
    """Rounded down. Outside JAX it is a Python `int`, whose arithmetic is quicker than NumPy's."""
    return int(number) if isinstance(number, np.generic) else number.astype(int)
