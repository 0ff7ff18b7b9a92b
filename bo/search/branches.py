"""Choosing, for each point, the branches of the rules' logic that it is to keep.

What is chosen is an option for each choice, and a polytope for the numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.search.polytope import Places
from bayeszoo.bo.space import Floats, Number
from bayeszoo.bo.space.logic import Among, AtLeast, Mask, Node
from bayeszoo.bo.space.rules import Rules

# Moving a number across its whole range costs 1. Another option is the last resort, and costs more.
_OPTION_COST = 1e4
# Of two branches that hold, one on options is taken, since it leaves the numbers free.
# A comparison that holds costs up to this, at random, so that no ingredient is favoured.
_HELD_COST = 1e-20
# One that is broken costs at least this, which is more than any number of those.
_BROKEN_COST = 1e-14


class Bound(NamedTuple):
    """What a comparison of one parameter leaves of it. The ends lie on its steps."""

    place: int
    low: float
    high: float
    slack: float


def bounds_of(rules: Rules) -> dict[int, Bound]:
    """For each row that names one parameter."""
    rows, parameters, found = rules.rows, list(rules.space.values()), {}
    for row in np.flatnonzero(rows.is_lone).tolist():
        place = int(np.flatnonzero(rows.matrix[row])[0])
        weight, parameter = rows.matrix[row, place], parameters[place]
        assert isinstance(parameter, Number)
        end, outward = rows.bounds[row] / weight, int(np.sign(weight))
        slack = rows.slack(np.full((1, len(parameters)), end), slice(row, row + 1)).item()
        slack /= 2 * abs(weight)
        if parameter.count < math.inf and parameter.low < end < parameter.high:
            step = parameter.from_unit(parameter.to_unit(np.array(end)))
            end = parameter.shifted(step, -outward) if outward * (step - end) > slack else step
        ends = (-math.inf, float(end)) if weight > 0 else (float(end), math.inf)
        found[row] = Bound(place, *ends, slack)
    return found


class Branches:
    """Some points, each with what the branches that it has taken so far leave of the space.

    It is greedy, so a point's branches may exclude each other. Check what comes of them.

    Args:
        rules: The study's.
        bounds: What `bounds_of` gives.
        codes: The points, with a value even for a parameter that does not exist.
        ends: The lowest and the highest code of each parameter.
        rng: It breaks ties, and picks new options.

    Attributes:
        codes: The points, moved into `low` and `high`, and with their new options.
        is_binding: Which rows each point must keep, besides those bounds.
    """

    def __init__(
        self,
        rules: Rules,
        bounds: dict[int, Bound],
        codes: Floats,
        ends: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.rules, self.bounds, self.rng = rules, bounds, rng
        self.codes, self.ranges = codes.clip(*ends), np.maximum(ends[1] - ends[0], 1e-300)
        self.low, self.high = (np.tile(end, (len(codes), 1)) for end in ends)
        self.is_binding = np.zeros((len(codes), len(rules.rows.bounds)), bool)
        self.is_binding[:, rules.plain] = True
        self._options: dict[int, Mask] = {}
        for row in bounds.keys() & range(len(rules.bounds)):
            self._narrow(bounds[row], np.arange(len(codes)))

    def mend(self, *, evenly: bool) -> Mask:
        """Take a branch of each clause that a point breaks, and say which points broke any.

        It is the nearest branch, or a random one if they are to be taken `evenly`.
        """
        points, found = np.arange(len(self.codes)), np.zeros(len(self.codes), bool)
        for index in self.rng.permutation(len(self.rules.clauses)):
            tree = self.rules.clauses[index].tree
            is_broken = self._cost(tree, points, False) >= _BROKEN_COST
            self._take(tree, points[is_broken], evenly)
            found |= is_broken
        return found

    def complete(self, points: Places) -> None:
        """Take the nearest branch of every clause, so that those points keep all as they move."""
        for clause in self.rules.clauses:
            self._take(clause.tree, points, False)

    def _cost(self, node: Node, points: Places, evenly: bool) -> Floats:
        """The squared distance to where the node holds, in ranges; infinite if that is shut off."""
        if isinstance(node, AtLeast):
            if not node.parts:
                return np.full(len(points), np.inf)
            costs = np.array([self._cost(part, points, evenly) for part in node.parts])
            return np.asarray(np.sort(costs, axis=0)[: node.count].sum(axis=0))
        chance = self.rng.random(len(points))
        if isinstance(node, Among):
            is_open = self._open(node.place)[points][:, node.allowed].any(axis=1)
            is_broken = ~node.allowed[self.codes[points, node.place].astype(int)]
            return np.where(is_open, is_broken * _OPTION_COST * (1 + chance), np.inf)
        gap, is_open = self._gap(self.rules.row_of[node], points)
        cost = np.maximum(chance if evenly else gap**2, _BROKEN_COST)
        return np.where(is_open, np.where(gap > 0, cost, _HELD_COST * chance), np.inf)

    def _gap(self, row: int, points: Places) -> tuple[Floats, Mask]:
        """How far each point is from keeping the row, in ranges, and whether it still can."""
        if row in self.bounds:
            place, low, high, slack = self.bounds[row]
            own, least, most = (each[points, place] for each in (self.codes, self.low, self.high))
            is_open = (least <= high + slack) & (most >= low - slack)
            gap = np.maximum(low - own, own - high) - slack
            return np.where(is_open, gap.clip(min=0), 0) / self.ranges[place], is_open
        rows, codes = self.rules.rows, self.codes[points]
        weights = rows.matrix[row]
        limit = rows.bounds[row] + rows.slack(codes, slice(row, row + 1))[:, 0] / 2
        least = np.where(weights > 0, self.low[points], self.high[points]) @ weights
        gap = np.where(least <= limit, (codes @ weights - limit).clip(min=0), 0)
        return gap / max(np.abs(weights * self.ranges).max(), 1e-300), least <= limit

    def _take(self, node: Node, points: Places, evenly: bool) -> None:
        if not len(points):
            return
        if isinstance(node, AtLeast):
            is_taken = np.ones((len(node.parts), len(points)), bool)
            if node.count < len(node.parts):
                costs = [self._cost(part, points, evenly) for part in node.parts]
                is_taken = np.argsort(np.argsort(costs, axis=0), axis=0) < node.count
            for part, own in zip(node.parts, is_taken, strict=True):
                self._take(part, points[own], evenly)
        elif isinstance(node, Among):
            self._choose(node, points)
        elif (row := self.rules.row_of[node]) in self.bounds:
            self._narrow(self.bounds[row], points)
        else:
            self.is_binding[points, row] = True

    def _narrow(self, bound: Bound, points: Places) -> None:
        where = points, bound.place
        low, high = self.low[where], self.high[where]
        self.low[where], self.high[where] = (np.clip(end, low, high) for end in bound[1:3])
        self.codes[where] = self.codes[where].clip(self.low[where], self.high[where])

    def _choose(self, leaf: Among, points: Places) -> None:
        is_open = self._open(leaf.place)
        points = points[is_open[points][:, leaf.allowed].any(axis=1)]
        is_open[points] &= leaf.allowed
        points = points[~leaf.allowed[self.codes[points, leaf.place].astype(int)]]
        chances = self.rng.random(is_open[points].shape) + is_open[points]
        self.codes[points, leaf.place] = chances.argmax(axis=1)

    def _open(self, place: int) -> Mask:
        """The options of that choice which each point may still have."""
        if place not in self._options:
            every = list(self.rules.space.values())[place].every_code()
            low, high = self.low[:, [place]], self.high[:, [place]]
            self._options[place] = (low <= every) & (every <= high)
        return self._options[place]
