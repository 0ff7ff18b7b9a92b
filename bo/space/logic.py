"""A rule as a tree. Negations are pushed down to the leaves, so one kind of branch serves."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.space.parameters import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Comparison:
    """A linear inequality.

    Attributes:
        form: A coefficient for each parameter, and then a constant. The sum must be at most 0.
        is_equality: Whether it is one of the two halves of an equality.
        sliver: If the inequality is strict, the sum must be so much less than 0.
    """

    form: Floats
    is_equality: bool = False
    sliver: float = 0.0


@dataclass(frozen=True, eq=False)
class Among:
    """The choice at that place of the space has one of the `allowed` options."""

    place: int
    allowed: Mask

    def holds(self, codes: Floats) -> Mask:
        """For each point. One that lacks the choice breaks nothing."""
        options = np.fmax(codes[:, self.place], -1).astype(int)
        return np.asarray(np.append(self.allowed, True)[options])


@dataclass(frozen=True, eq=False)
class AtLeast:
    """So many of the parts hold: all for `and`, one for `or`, and some for `nonzero`."""

    count: int
    parts: tuple["Node", ...]


Leaf = Comparison | Among
Node = Leaf | AtLeast

ALWAYS, NEVER = AtLeast(0, ()), AtLeast(1, ())


def at_least(count: int, parts: Iterable[Node]) -> Node:
    """That node, without the parts whose truth is known."""
    parts = list(parts)
    count -= sum(part is ALWAYS for part in parts)
    parts = [part for part in parts if part is not ALWAYS and part is not NEVER]
    if count <= 0 or count > len(parts):
        return ALWAYS if count <= 0 else NEVER
    return parts[0] if len(parts) == 1 else AtLeast(count, tuple(parts))


def all_of(parts: Iterable[Node]) -> Node:
    """Every part holds."""
    parts = list(parts)
    return at_least(len(parts), parts)


def any_of(parts: Iterable[Node]) -> Node:
    """Some part holds."""
    return at_least(1, parts)


def conjuncts(node: Node) -> Iterator[Node]:
    """The smallest parts that must all hold."""
    if isinstance(node, AtLeast) and node.count == len(node.parts):
        for part in node.parts:
            yield from conjuncts(part)
    else:
        yield node


def leaves(node: Node) -> Iterator[Leaf]:
    """From left to right."""
    if isinstance(node, AtLeast):
        for part in node.parts:
            yield from leaves(part)
    else:
        yield node


def places(node: Node) -> list[int]:
    """Those of the parameters that it names, in order."""
    found: set[int] = set()
    for leaf in leaves(node):
        found.update([leaf.place] if isinstance(leaf, Among) else leaf.form[:-1].nonzero()[0])
    return sorted(map(int, found))


def holds(node: Node, codes: Floats, compare: Callable[[Comparison], Mask]) -> Mask:
    """At which points the tree is true, if `compare` says so of its comparisons."""
    if isinstance(node, AtLeast):
        count = np.zeros(len(codes), np.int16)
        for part in node.parts:
            count += holds(part, codes, compare)
        return count >= node.count
    return node.holds(codes) if isinstance(node, Among) else compare(node)
