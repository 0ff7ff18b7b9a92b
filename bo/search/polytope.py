"""The points that keep a study's rules: moving onto them, and moving among them.

Methods take and give unit positions of the whole space. Inside, a *value* is a row of the
parameters that some rule names, in the user's units, where the rules are linear.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp, nnls

from bayeszoo.bo.space import Floats, Levels, Number
from bayeszoo.bo.space.rules import Rules

Mask = NDArray[np.bool_]
Places = NDArray[np.intp]

# A random walk moves each parameter so many times.
_WALK_SWEEPS = 4
# A rounded point is mended in at most so many steps, for each way to step.
_MENDING_STEPS = 4
# Rules are accepted if it takes longer than this to prove them impossible.
_PROOF_SECONDS = 5
# HiGHS tells numbers apart to about this share of the largest in a row.
_RESOLUTION = 1e-6
# A parameter with more steps than this is moved as if it had none, until the others are rounded.
_FINE_STEPS = 1000
# Points are handled in parts of about so many numbers, which bounds the memory under many rules.
_CELLS_AT_ONCE = 2**20


class Polytope:
    """The rules and the bounds, within a box.

    Args:
        rules: At least one.
        ends: The lowest and the highest unit position of each parameter of the space.
    """

    def __init__(self, rules: Rules, ends: Floats) -> None:
        self.rules, self.places = rules, np.flatnonzero(rules.matrix.any(axis=0))
        named = (list(rules.space.values())[place] for place in self.places)
        self.parameters = [p for p in named if isinstance(p, Number)]
        self.matrix, self.bounds = rules.matrix[:, self.places], rules.bounds
        self.low, self.high = self._values(ends, np.ones(len(self.places), bool))
        self.is_free = self.low < self.high
        self.has_steps = self.is_free & [p.count < math.inf for p in self.parameters]
        self.is_fine = np.array([p.count > _FINE_STEPS for p in self.parameters])
        self.is_log = np.array([p.log for p in self.parameters])

    def project(self, unit: Floats, rounded: Mask) -> Floats:
        """The nearest points that keep the rules, with the `rounded` parameters on their steps.

        Among steps the result can still break a rule, so check it.
        """
        stepped, found = self.has_steps & rounded[self.places], unit.copy()
        # Coarse steps come first, so that fine ones can make up for them in one long move.
        has_fine = np.any(stepped & self.is_fine)
        stages = [stepped & ~self.is_fine, stepped] if has_fine else [stepped]
        for part in _in_parts(len(unit), self.matrix.size + len(self.places) ** 2):
            values = self._nearest(self._values(unit[part]).clip(self.low, self.high), self.is_free)
            for stage in filter(np.any, stages):
                nearest_steps = self._values(self._units(values, unit[part]), stage)
                values = self._on_steps(nearest_steps, values, stage)
                if (smooth := self.is_free & ~stage).any():
                    values = self._nearest(values, smooth)
            found[part] = self._units(values, unit[part])
        return found

    def walk(self, unit: Floats, rng: np.random.Generator, order: Places | None = None) -> Floats:
        """From projected points, which lie on faces, towards a uniform sample, by hit-and-run.

        `order` gives the parameters to move, by their positions among `places`.
        """
        if order is None:
            order = np.tile(rng.permutation(np.flatnonzero(self.is_free)), _WALK_SWEEPS)
        values = self._values(unit).clip(self.low, self.high)
        sides = np.vstack([self.matrix, np.eye(len(self.low)), -np.eye(len(self.low))])
        limits = np.concatenate([self.bounds, self.high, -self.low])
        for moved in order[self.is_free[order]]:
            direction = self._direction(moved, rng)
            rates, room = sides @ direction, np.maximum(limits - values @ sides.T, 0)
            rates[np.abs(rates) < 1e-9 * (np.abs(sides) @ np.abs(direction))] = 0
            if not rates.any():
                continue
            back = np.min(room[:, rates < 0] / -rates[rates < 0], axis=1)
            forth = np.min(room[:, rates > 0] / rates[rates > 0], axis=1)
            # Uniform on the moved parameter's own scale, which may be logarithmic.
            parameter, start = self.parameters[moved], values[:, moved]
            ends = np.clip([start - back, start + forth], self.low[moved], self.high[moved])
            first, last = parameter.to_unit(ends)
            goal = parameter.from_unit(
                first + rng.random(len(start)) * (last - first), rounded=False
            )
            values = (values + np.outer(goal - start, direction)).clip(self.low, self.high)
        return self._units(values, unit)

    def may_hold(self, codes: Floats, decided: Sequence[int]) -> Mask:
        """Which partial points no rule on the last of the `decided` parameters excludes yet."""
        is_open = ~np.isin(self.places, decided)
        rows, found = np.flatnonzero(self.rules.matrix[:, decided[-1]]), np.ones(len(codes), bool)
        room = (self.bounds - self._least(is_open))[rows]
        for part in _in_parts(len(codes), len(rows) + len(self.places)):
            known = np.nan_to_num(codes[part, self.places]) * ~is_open
            excess = known @ self.matrix[rows].T - room
            found[part] = np.all(excess <= self.rules.slack(codes[part], rows), axis=1)
        return np.asarray(found | np.isnan(codes[:, decided[-1]]))

    def conflict(self) -> list[str]:
        """Rules that no point keeps together, none of them needlessly named; or an empty list."""
        culprits = list(range(len(self.rules.texts)))
        if self._is_possible(culprits):
            return []
        size = len(culprits)
        while size > 1:  # clear them by halves, then by quarters, and at last one by one
            size, suspects = math.ceil(size / 2), culprits
            for start in range(0, len(suspects), size):
                others = sorted({*culprits} - {*suspects[start : start + size]})
                if not self._is_possible(others):
                    culprits = others
        return [self.rules.texts[rule] for rule in culprits]

    def _values(self, unit: Floats, rounded: Mask | None = None) -> Floats:
        flags = np.zeros(len(self.places), bool) if rounded is None else rounded
        columns = zip(self.parameters, unit[:, self.places].T, flags, strict=True)
        return np.column_stack([p.from_unit(u, rounded=bool(flag)) for p, u, flag in columns])

    def _units(self, values: Floats, others: Floats) -> Floats:
        unit = others.copy()
        for place, parameter, column in zip(self.places, self.parameters, values.T, strict=True):
            unit[:, place] = parameter.to_unit(column)
        return unit

    def _slack(self, values: Floats) -> Floats:
        codes = np.zeros((len(values), len(self.rules.space)))
        codes[:, self.places] = values
        return self.rules.slack(codes)

    def _least(self, among: Mask) -> Floats:
        """The least that those parameters can add to each row."""
        return np.asarray(np.minimum(self.matrix * self.low, self.matrix * self.high) @ among)

    def _nearest(self, values: Floats, free: Mask) -> Floats:
        """The least move of the `free` parameters, in ranges or, on a log scale, in their sizes.

        A second pass recovers the digits that a move over many decades loses.
        """
        values, identity = values.copy(), np.eye(free.sum())
        low, high = self.low[free], self.high[free]
        for _ in range(2):
            excess = values @ self.matrix.T - self.bounds
            rows = np.flatnonzero(np.any(excess > self._slack(values) / 100, axis=1))
            start = values[rows][:, free]
            scale = np.where(self.is_log[free], start, high - low)
            sides = np.vstack([self.matrix[:, free], identity, -identity]) * scale[:, None]
            excesses = np.hstack([excess[rows], start - high, low - start])
            moved = start + scale * _least_distance(sides, excesses)
            for edge in (low, high):  # a share of 1e-17 is none
                size = np.where(self.is_log[free], edge, high - low)
                moved = np.where(np.abs(moved - edge) < 1e-13 * size, edge, moved)
            values[rows[:, None], np.flatnonzero(free)] = moved.clip(low, high)
        return values

    def _on_steps(self, values: Floats, wanted: Floats, stepped: Mask) -> Floats:
        """Mend what rounding has broken, by the single steps that help most and stray least."""
        smooth, movers = self.is_free & ~stepped, np.flatnonzero(stepped).repeat(2)
        ranges, rows = self.high - self.low, np.arange(len(values))
        limits = self.bounds - self._least(smooth) + self._slack(values) / 2
        sizes = np.abs(self.matrix) @ ranges + 1e-300
        for _ in range(_MENDING_STEPS * len(movers)):
            excess = (values[rows] * ~smooth) @ self.matrix.T - limits[rows]
            rows, excess = rows[np.any(excess > 0, axis=1)], excess[np.any(excess > 0, axis=1)]
            if not len(rows):
                break
            steps = zip(movers, [-1, 1] * len(movers), strict=False)
            goals = np.column_stack(
                [self.parameters[j].shifted(values[rows, j], by) for j, by in steps]
            )
            start, target = values[rows][:, movers], wanted[rows][:, movers]
            after = excess[:, None] + (goals - start)[:, :, None] * self.matrix.T[movers]
            gains = (excess.clip(0)[:, None] - after.clip(0)) @ (1 / sizes)
            strays = (np.abs(goals - target) - np.abs(start - target)) / ranges[movers]
            best = np.argmax(np.where(gains > 1e-13, gains - 1e-9 * strays, -np.inf), axis=1)
            helped = np.flatnonzero(gains.max(axis=1) > 1e-13)
            rows, best = rows[helped], best[helped]
            values[rows, movers[best]] = goals[helped, best]
        return values

    def _direction(self, moved: int, rng: np.random.Generator) -> Floats:
        """A unit more of one parameter, which a few others offset to keep the equalities; or 0."""
        direction = np.eye(len(self.low))[moved]
        equalities = self.matrix[self.rules.is_equality][::2]
        if not equalities[:, moved].any():
            return np.asarray(direction)
        joined = equalities[equalities[:, moved] != 0].any(axis=0)
        count = np.linalg.matrix_rank(equalities[:, joined])
        others = rng.permutation(np.flatnonzero(joined & self.is_free & (direction == 0)))[:count]
        direction[others] = np.linalg.lstsq(equalities[:, others], -equalities[:, moved])[0]
        is_kept = np.abs(equalities @ direction) <= 1e-9 * (np.abs(equalities) @ np.abs(direction))
        return np.asarray(direction * is_kept.all())

    def _is_possible(self, rules: Sequence[int]) -> bool:
        """By a mixed-integer program, in which a value is its `low` plus weighted unknowns.

        Where the solver would lose digits the program is loosened, so a refusal is never wrong.
        """
        rows = np.isin(self.rules.owners, rules)
        each = map(_unknowns, self.parameters, self.high - self.low)
        weights, tops, are_whole = zip(*each, strict=True)
        counts = [len(own) for own in weights]
        matrix, most = self.matrix[rows] @ block_diag(*weights), np.repeat(tops, counts)
        room = (self.bounds - self.matrix @ self.low + self._slack(self.low[None])[0])[rows]
        sizes = np.abs(matrix).max(axis=1, initial=0) + np.abs(room) * ~matrix.any(axis=1) + 1e-300
        matrix, room = matrix / sizes[:, None], room / sizes
        # HiGHS would drop a tiny term. It goes to the other side, at its most helpful value.
        tiny = np.where(np.abs(matrix) < _RESOLUTION, matrix, 0)
        matrix, room = matrix - tiny, room - tiny.clip(max=0) @ most + _RESOLUTION
        one_each = block_diag(*map(np.ones, counts))
        found = milp(
            np.zeros(len(most)),
            integrality=np.repeat(are_whole, counts),
            bounds=Bounds(0, most),
            constraints=LinearConstraint(np.vstack([matrix, one_each]), ub=np.append(room, tops)),
            # The presolve calls some equalities on steps impossible that are not.
            options={"time_limit": _PROOF_SECONDS, "presolve": False},
        )
        return bool(found.status != 2)  # only a proof refuses


def _in_parts(points: int, cells: int) -> Iterator[slice]:
    """Slices of so many points, each of which takes so many numbers."""
    size = max(_CELLS_AT_ONCE // cells, 1)
    return (slice(start, start + size) for start in range(0, points, size))


def _unknowns(parameter: Number, span: float) -> tuple[list[float], float, bool]:
    """The weights of a parameter's unknowns, their greatest sum, and whether they are whole."""
    if not span or parameter.count > 1 / _RESOLUTION:
        return [span], 1, False
    if isinstance(parameter, Levels):
        return [value - parameter.low for value in parameter.values], 1, True
    return [parameter.step or 0], parameter.count - 1, True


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
