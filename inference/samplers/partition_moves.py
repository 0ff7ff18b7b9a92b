"""Metropolis-Hastings over partitions: split, merge, relocate and swap.

A proposal makes all its choices through `choose(n)`, a uniform integer below n, so that a test
can walk every branch. It returns the new labels and log g(old | new) - log g(new | old).
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache

Labels = tuple[int, ...]
Choose = Callable[[int], int]


def canonical(labels: Iterable[int]) -> Labels:
    """The same partition, numbered in order of first appearance."""
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)


def propose(labels: Labels, choose: Choose) -> tuple[Labels, float]:
    """Split or merge (2 times in 5), relocate (2 in 5), or swap."""
    if len(labels) == 1:
        return labels, 0.0
    kind = choose(5)
    if kind < 2:
        groups = max(labels) + 1
        splitting = groups == 1 or (groups < len(labels) and choose(2) == 0)
        return _split(labels, choose) if splitting else _merge(labels, choose)
    return (_relocate if kind < 4 else _swap)(labels, choose), 0.0  # both are symmetric


def move(
    labels: Labels, log_density: Callable[[Labels], float], count: int, rng: random.Random
) -> tuple[Labels, float]:
    """Make `count` moves. Returns where they end, and the log density there."""
    density = cache(log_density)
    for _ in range(count):
        new, log_ratio = propose(labels, rng.randrange)
        if -rng.expovariate(1.0) < density(new) - density(labels) + log_ratio:
            labels = new
    return labels, density(labels)


def _split(labels: Labels, choose: Choose) -> tuple[Labels, float]:
    splittable = [group for group, size in Counter(labels).items() if size > 1]
    group = splittable[choose(len(splittable))]
    _, *others = (index for index, label in enumerate(labels) if label == group)
    bits = 1 + choose(2 ** len(others) - 1)  # which of the others leave the first member
    leaving = {index for place, index in enumerate(others) if bits >> place & 1}
    new = canonical(-1 if index in leaving else label for index, label in enumerate(labels))
    return new, _log_merge(new) - _log_split(labels, len(others) + 1)


def _merge(labels: Labels, choose: Choose) -> tuple[Labels, float]:
    first, second = _two_of(max(labels) + 1, choose)
    merged = [first if label == second else label for label in labels]
    new = canonical(merged)
    return new, _log_split(new, merged.count(first)) - _log_merge(labels)


def _log_split(labels: Labels, size: int) -> float:
    """The log probability of splitting a given group of that size in one given way."""
    splittable = sum(count > 1 for count in Counter(labels).values())
    chance = 0.5 if max(labels) > 0 else 1.0
    return math.log(chance / splittable) - math.log(2 ** (size - 1) - 1)


def _log_merge(labels: Labels) -> float:
    """The log probability of merging one given pair of groups."""
    groups = max(labels) + 1
    return math.log((0.5 if groups < len(labels) else 1.0) / math.comb(groups, 2))


def _relocate(labels: Labels, choose: Choose) -> Labels:
    """Move one parameter to another group, or to a new one unless it is alone already."""
    mover = choose(len(labels))
    places = [group for group in range(max(labels) + 1) if group != labels[mover]]
    places += [-1] if labels.count(labels[mover]) > 1 else []
    return canonical([*labels[:mover], places[choose(len(places))], *labels[mover + 1 :]])


def _swap(labels: Labels, choose: Choose) -> Labels:
    first, second = _two_of(len(labels), choose)
    new = list(labels)
    new[first], new[second] = labels[second], labels[first]
    return canonical(new)


def _two_of(count: int, choose: Choose) -> tuple[int, int]:
    first = choose(count)
    return first, (first + 1 + choose(count - 1)) % count
