"""The points that keep some linear inequalities: moving onto them, and moving among them.

Methods take and give unit positions of the whole space. Inside, a *value* is a row of the
parameters that some rule names, in the user's units, where the rules are linear.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from bayeszoo.bo.space import Floats, Number
from bayeszoo.bo.space.logic import Mask
from bayeszoo.bo.space.rules import Rules

Places = NDArray[np.intp]

# A random walk moves each parameter so many times.
_WALK_SWEEPS = 4
# A rounded point is mended in at most so many steps, for each way to step.
_MENDING_STEPS = 4
# A parameter with more steps than this is moved as if it had none, until the others are rounded.
_FINE_STEPS = 1000
# Points are handled in parts of about so many numbers, which bounds the memory under many rules.
_CELLS_AT_ONCE = 2**20


class Cells(NamedTuple):
    """For each point, the part of the polytope that the rules' logic keeps it to."""

    low: Floats
    high: Floats
    is_binding: Mask  # which of the polytope's rows hold there

    def at(self, points: slice | Places) -> "Cells":
        """For some of the points."""
        return Cells(self.low[points], self.high[points], self.is_binding[points])


class Polytope:
    """The plain rules and the bounds, within a box.

    Args:
        rules: At least one.
        ends: The lowest and the highest unit position of each parameter of the space.

    Attributes:
        rows: The plain rows of the rules, and those of the logic that join several parameters.
            The logic's other rows are only bounds, so they go into `Cells` as such.
    """

    def __init__(self, rules: Rules, ends: Floats) -> None:
        every = rules.rows
        self.rules, self.places = rules, np.flatnonzero(every.matrix.any(axis=0))
        named = (list(rules.space.values())[place] for place in self.places)
        self.parameters = [p for p in named if isinstance(p, Number)]
        is_plain = np.arange(len(every.bounds)) < len(rules.bounds)
        self.rows = np.flatnonzero(is_plain | ~every.is_lone)
        self.matrix, self.bounds = every.matrix[self.rows][:, self.places], every.bounds[self.rows]
        self.is_plain, self.is_equality = is_plain[self.rows], every.is_equality[self.rows]
        self.low, self.high = self._values(ends, np.ones(len(self.places), bool))
        self.is_free = self.low < self.high
        self.has_steps = self.is_free & np.array(
            [p.count < math.inf for p in self.parameters], bool
        )
        self.is_fine = np.array([p.count > _FINE_STEPS for p in self.parameters], bool)
        self.is_log = np.array([p.log for p in self.parameters], bool)
        # A row that does not bind gets a bound which no point comes near.
        self._no_bounds = 2 * np.abs(self.matrix) @ np.maximum(np.abs(self.low), np.abs(self.high))

    def project(self, unit: Floats, rounded: Mask, cells: Cells | None = None) -> Floats:
        """The nearest points of their cells, with the `rounded` parameters on their steps.

        Among steps, or in an empty cell, the result can still break a rule, so check it.
        """
        stepped, found = self.has_steps & rounded[self.places], unit.copy()
        cells = cells or self._whole(len(unit))
        # Coarse steps come first, so that fine ones can make up for them in one long move.
        has_fine = np.any(stepped & self.is_fine)
        stages = [stepped & ~self.is_fine, stepped] if has_fine else [stepped]
        for part in _in_parts(len(unit), self.matrix.size + len(self.places) ** 2 + 1):
            own = cells.at(part)
            values = self._values(unit[part]).clip(own.low, own.high)
            values = self._nearest(values, self.is_free, own)
            for stage in filter(np.any, stages):
                nearest_steps = self._values(self._units(values, unit[part]), stage)
                values = self._on_steps(nearest_steps, values, stage, own)
                if (smooth := self.is_free & ~stage).any():
                    values = self._nearest(values, smooth, own)
            found[part] = self._units(values, unit[part])
        return found

    def walk(
        self,
        unit: Floats,
        rng: np.random.Generator,
        order: Places | None = None,
        cells: Cells | None = None,
    ) -> Floats:
        """From projected points, which lie on faces, towards a uniform sample, by hit-and-run.

        `order` gives the parameters to move, by their positions among `places`.
        """
        if order is None:
            order = np.tile(rng.permutation(np.flatnonzero(self.is_free)), _WALK_SWEEPS)
        cells = cells or self._whole(len(unit))
        values = self._values(unit).clip(cells.low, cells.high)
        for moved in order[self.is_free[order]]:
            points = np.flatnonzero(cells.low[:, moved] < cells.high[:, moved])
            directions = self._directions(moved, cells.at(points), rng)
            can_move = directions.any(axis=1)
            points, directions = points[can_move], directions[can_move]
            values[points] = self._hop(values[points], moved, directions, cells.at(points), rng)
        return self._units(values, unit)

    def may_hold(self, codes: Floats, decided: Sequence[int]) -> Mask:
        """Which partial points no rule on the last of the `decided` parameters excludes yet."""
        is_open = ~np.isin(self.places, decided)
        rows, found = np.flatnonzero(self.rules.matrix[:, decided[-1]]), np.ones(len(codes), bool)
        room = (self.bounds - self._least(is_open, self._whole(1))[0])[rows]
        for part in _in_parts(len(codes), len(rows) + len(self.places) + 1):
            known = np.nan_to_num(codes[part, self.places]) * ~is_open
            excess = known @ self.matrix[rows].T - room
            found[part] = np.all(excess <= self.rules.rows.slack(codes[part], rows), axis=1)
        found |= np.isnan(codes[:, decided[-1]])
        clauses = [clause for clause in self.rules.clauses if decided[-1] in clause.places]
        found[found] = self.rules.keeps_clauses(codes[found], clauses)
        return found

    def _whole(self, count: int) -> Cells:
        """For so many points, under the plain rules alone."""
        each = (self.low, self.high, self.is_plain)
        return Cells(*(np.broadcast_to(row, (count, len(row))) for row in each))

    def _bounds(self, cells: Cells) -> Floats:
        return np.asarray(np.where(cells.is_binding, self.bounds, self._no_bounds))

    def _values(self, unit: Floats, rounded: Mask | None = None) -> Floats:
        flags = np.zeros(len(self.places), bool) if rounded is None else rounded
        values = unit[:, self.places]
        for parameter, column, flag in zip(self.parameters, values.T, flags, strict=True):
            column[:] = parameter.from_unit(column, rounded=bool(flag))
        return values

    def _units(self, values: Floats, others: Floats) -> Floats:
        unit = others.copy()
        for place, parameter, column in zip(self.places, self.parameters, values.T, strict=True):
            unit[:, place] = parameter.to_unit(column)
        return unit

    def _slack(self, values: Floats) -> Floats:
        codes = np.zeros((len(values), len(self.rules.space)))
        codes[:, self.places] = values
        return self.rules.rows.slack(codes, self.rows)

    def _least(self, among: Mask, cells: Cells) -> Floats:
        """The least that those parameters can add to each row, for each cell."""
        matrix = self.matrix * among
        return np.asarray(cells.low @ matrix.clip(min=0).T + cells.high @ matrix.clip(max=0).T)

    def _nearest(self, values: Floats, free: Mask, cells: Cells) -> Floats:
        """The least move of the `free` parameters, in ranges or, on a log scale, in their sizes.

        A second pass recovers the digits that a move over many decades loses.
        """
        values, identity = values.copy(), np.eye(free.sum())
        ranges, bounds = (self.high - self.low)[free], self._bounds(cells)
        for _ in range(2):
            excess = values @ self.matrix.T - bounds
            rows = np.flatnonzero(np.any(excess > self._slack(values) / 100, axis=1))
            start, low, high = (each[rows][:, free] for each in (values, cells.low, cells.high))
            scale = np.where(self.is_log[free], start, ranges) * (low < high)
            sides = np.vstack([self.matrix[:, free], identity, -identity]) * scale[:, None]
            excesses = np.hstack([excess[rows], start - high, low - start])
            moved = start + scale * _least_distance(sides, excesses)
            for edge in (low, high):  # a share of 1e-17 is none
                size = np.where(self.is_log[free], edge, ranges)
                moved = np.where(np.abs(moved - edge) < 1e-13 * size, edge, moved)
            values[rows[:, None], np.flatnonzero(free)] = moved.clip(low, high)
        return values

    def _on_steps(self, values: Floats, wanted: Floats, stepped: Mask, cells: Cells) -> Floats:
        """Mend what rounding has broken, by the single steps that help most and stray least."""
        smooth, movers = self.is_free & ~stepped, np.flatnonzero(stepped).repeat(2)
        ranges, rows = self.high - self.low, np.arange(len(values))
        limits = self._bounds(cells) - self._least(smooth, cells) + self._slack(values) / 2
        sizes = np.abs(self.matrix) @ ranges + 1e-300
        for _ in range(_MENDING_STEPS * len(movers)):
            excess = (values[rows] * ~smooth) @ self.matrix.T - limits[rows]
            rows, excess = rows[np.any(excess > 0, axis=1)], excess[np.any(excess > 0, axis=1)]
            if not len(rows):
                break
            steps = zip(movers, [-1, 1] * len(movers), strict=False)
            goals = np.column_stack(
                [self.parameters[j].shifted(values[rows, j], by) for j, by in steps]
            ).clip(cells.low[rows][:, movers], cells.high[rows][:, movers])
            start, target = values[rows][:, movers], wanted[rows][:, movers]
            after = excess[:, None] + (goals - start)[:, :, None] * self.matrix.T[movers]
            gains = (excess.clip(0)[:, None] - after.clip(0)) @ (1 / sizes)
            strays = (np.abs(goals - target) - np.abs(start - target)) / ranges[movers]
            best = np.argmax(np.where(gains > 1e-13, gains - 1e-9 * strays, -np.inf), axis=1)
            helped = np.flatnonzero(gains.max(axis=1) > 1e-13)
            rows, best = rows[helped], best[helped]
            values[rows, movers[best]] = goals[helped, best]
        return values

    def _hop(
        self, values: Floats, moved: int, directions: Floats, cells: Cells, rng: np.random.Generator
    ) -> Floats:
        """To a random place on each point's line, uniformly on the moved parameter's own scale."""
        along = directions @ self.matrix.T
        along[np.abs(along) < 1e-9 * (np.abs(directions) @ np.abs(self.matrix.T))] = 0
        rates = np.hstack([along, directions, -directions])
        room = [
            self._bounds(cells) - values @ self.matrix.T,
            cells.high - values,
            values - cells.low,
        ]
        reach = np.hstack(room).clip(min=0) / np.where(rates == 0, 1, np.abs(rates))
        back, forth = (reach.min(1, initial=np.inf, where=way) for way in (rates < 0, rates > 0))
        parameter, start = self.parameters[moved], values[:, moved]
        ends = np.clip([start - back, start + forth], self.low[moved], self.high[moved])
        first, last = parameter.to_unit(ends)
        goal = parameter.from_unit(first + rng.random(len(start)) * (last - first), rounded=False)
        return np.clip(values + (goal - start)[:, None] * directions, cells.low, cells.high)

    def _directions(self, moved: int, cells: Cells, rng: np.random.Generator) -> Floats:
        """A unit more of one parameter, which a few others offset to keep the equalities; or 0."""
        is_moved, halves = np.arange(len(self.low)) == moved, np.flatnonzero(self.is_equality)[::2]
        directions = np.tile(is_moved.astype(float), (len(cells.low), 1))
        for is_binding, points in _alike(cells.is_binding[:, halves]):
            equalities = self.matrix[halves[is_binding]]
            if not equalities[:, moved].any():
                continue
            joined = equalities[equalities[:, moved] != 0].any(axis=0)
            count = np.linalg.matrix_rank(equalities[:, joined])
            shuffled = rng.permutation(np.flatnonzero(joined & self.is_free & ~is_moved))
            is_open = (cells.low[points] < cells.high[points])[:, shuffled]
            for is_chosen, some in _alike(is_open & (is_open.cumsum(axis=1) <= count)):
                directions[points[some]] = _offset(equalities, moved, shuffled[is_chosen])
        return directions


def _offset(equalities: Floats, moved: int, others: Places) -> Floats:
    """The direction in which those others make up for a unit more of one parameter; or 0."""
    direction = (np.arange(equalities.shape[1]) == moved).astype(float)
    direction[others] = np.linalg.lstsq(equalities[:, others], -equalities[:, moved])[0]
    is_kept = np.abs(equalities @ direction) <= 1e-9 * (np.abs(equalities) @ np.abs(direction))
    return np.asarray(direction * is_kept.all())


def _alike(flags: Mask) -> Iterator[tuple[Mask, Places]]:
    """Each distinct row, and where it stands."""
    left = np.arange(len(flags))
    while len(left):
        is_same = np.all(flags[left] == flags[left[0]], axis=1)
        yield flags[left[0]], left[is_same]
        left = left[~is_same]


def _in_parts(points: int, cells: int) -> Iterator[slice]:
    """Slices of so many points, each of which takes so many numbers."""
    size = max(_CELLS_AT_ONCE // cells, 1)
    return (slice(start, start + size) for start in range(0, points, size))


def _least_distance(sides: Floats, excess: Floats) -> Floats:
    """For each point, the shortest x with `sides @ x + excess <= 0`; or 0 if there is none.

    It is the residual of a non-negative least-squares problem (Lawson and Hanson 1974, ch. 23).
    """
    lengths = np.linalg.norm(sides, axis=2)
    lengths = np.where(lengths > 0, lengths, np.inf)
    distances = excess / lengths
    scale = np.maximum(distances.max(axis=1, keepdims=True, initial=0), 1e-300)
    # A side that is far beyond any move cannot bind. The slight shift keeps equalities solvable.
    distances = np.maximum(distances, -1e6 * scale) / scale - 1e-14
    systems = np.concatenate([-sides / lengths[:, :, None], distances[:, :, None]], axis=2)
    goal, moves = np.eye(systems.shape[2])[-1], np.zeros((len(sides), sides.shape[2]))
    for row, system in enumerate(systems):
        with suppress(RuntimeError):  # it gave up, and the point stays outside
            residual = nnls(system.T, goal)[0] @ system - goal
            if residual[-1] < -1e-12:
                moves[row] = -residual[:-1] / residual[-1]
    return np.asarray(moves * scale)
