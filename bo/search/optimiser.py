"""Find the best-scoring point that the region allows. The search moves in unit positions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize

from bayeszoo.bo.search.region import Point, Region
from bayeszoo.bo.space import Choice, Floats

# A finite space of at most this many points is scored whole.
_SCORE_ALL = 2048
# A number with more values than this is smooth, and is refined by gradient.
_SMOOTH_VALUES = 8
# A neighbourhood reaches this far in each smooth number, if there are at least so many of them.
_LOCAL_REACH = 0.1
_LOCAL_FROM = 4

# The search looks around so many of the good points that it is given.
STARTS = 5
# It scores so many points near those, and as many at random. With none given, all are at random.
_NEARBY_POINTS = 128
_RANDOM_POINTS_ALONE = 512
# The log10 of a perturbation's standard deviation lies in this range.
PERTURBATION_LOG10 = (-2.5, -0.5)
# A perturbation moves about so many numbers, and redraws this share of the choices.
_PERTURBED_NUMBERS = 12
_PERTURBED_CHOICES = 0.3
# Its standard deviation is at least this share of a parameter's step.
_LEAST_STEP = 0.7

# So many points are tried for one parameter, and twice as many for a larger group.
_AXIS_POINTS = 64
# All the groups together get enough for each parameter alone, within these limits.
_POINTS_BY_GROUPS = (1024, 2048)
# This share of them fills the group's box, and the rest stay near.
_STRATIFIED_SHARE = 0.75

# So many points are refined by L-BFGS-B, within this budget.
REFINED_STARTS = 2
_REFINEMENT = {"maxfun": 15, "maxls": 6, "ftol": 1e-10, "gtol": 1e-9}
# Its first step has this length, and its slopes come from differences over `DIFFERENCE_STEP`.
_FIRST_STEP = 0.03
DIFFERENCE_STEP = 1e-5
# If it ends at a point that is not allowed, so many are tried on the way back.
_RETREAT_POINTS = 15


class Scored(NamedTuple):
    """A position and its score."""

    score: float
    unit: Floats


def _score(point: Scored) -> float:
    return point.score


def highest(
    score: Callable[[Floats], Floats],
    region: Region,
    rng: np.random.Generator,
    starts: Floats,
    groups: Sequence[Sequence[str]] = (),
) -> Point | None:
    """The allowed point that scores highest, or None if the search meets none.

    Args:
        score: Of rows of codes. NaN counts as the worst.
        region: Where the point may lie.
        rng: The source of all random numbers.
        starts: The codes of good points, best first.
        groups: Sets of parameters that are believed to act together.
    """

    def finite(codes: Floats) -> Floats:
        return np.asarray(np.fmax(score(codes), -1e100))

    if _is_scored_whole(region):
        return region.best_listed(finite)
    position, space = region.encoding.position, region.space
    places = {tuple(position[name] for name in group if space[name].count > 1) for group in groups}
    codes = Search(region, finite, rng).run(starts, sorted(filter(None, places)))
    return None if codes is None else region.point(codes)


def neighbourhood(region: Region, codes: Floats) -> Region | None:
    """The region with a small box around one point; None if a search needs no such help."""
    centre = np.clip(region.encoding.to_unit(codes[None])[0], 0, 1)
    is_near = _is_smooth(region) & ~np.isnan(centre) & np.isnan(region.held)
    if is_near.sum() < _LOCAL_FROM or _is_scored_whole(region):
        return None
    box = np.clip([centre - _LOCAL_REACH, centre + _LOCAL_REACH], 0, 1)
    return region.within(np.where(is_near, box, region.box))


def checked_scores(scores: ArrayLike, count: int) -> Floats:
    """What a user's function gave for so many points, as a new array."""
    found = np.array(scores, dtype=float)
    if found.shape != (count,):
        raise ValueError(f"An acquisition must give one score a point, not {found.shape}.")
    return found


def _is_scored_whole(region: Region) -> bool:
    """Whether every point is scored. For a batch that shares values, the counts matter too."""
    if region.listing is None:
        return False
    return bool(region.pool or region.batch) or len(region.listing.keys) <= _SCORE_ALL


def _is_smooth(region: Region) -> NDArray[np.bool_]:
    parameters = region.space.values()
    return np.array([p.count > _SMOOTH_VALUES and not isinstance(p, Choice) for p in parameters])


class Search:
    """Scatter points, search the groups one by one, and refine the best by gradient.

    Args:
        region: Where a point may lie.
        score: The function to maximise, of rows of codes.
        rng: The source of all random numbers.
    """

    def __init__(
        self, region: Region, score: Callable[[Floats], Floats], rng: np.random.Generator
    ) -> None:
        self.region, self.score, self.rng = region, score, rng
        self.thinning = 2 if region.is_narrowed else 1  # a small box needs fewer points
        counts = np.array([p.count for p in region.space.values()], dtype=float)
        self.is_choice = np.array([isinstance(p, Choice) for p in region.space.values()])
        self.varying = np.flatnonzero(counts > 1)
        self.smooth = _is_smooth(region)
        self.least_move = _LEAST_STEP / counts
        self.low, self.high = region.box

    def run(self, incumbents: Floats, groups: Sequence[Sequence[int]]) -> Floats | None:
        """The codes of the best point found, or None if none is allowed.

        Args:
            incumbents: The codes of the best results, best first.
            groups: Sets of parameters that are believed to act together, if any are.
        """
        starts = sorted(self._starts(incumbents, groups), key=_score, reverse=True)
        if not starts:
            return None
        units = np.array([start.unit for start in starts[:REFINED_STARTS]])
        refined = self._refine(units, starts[0].score)
        # Points on the way back to each start stand in where the refined one is not allowed.
        retreats = np.linspace(0, 1, _RETREAT_POINTS + 1) ** 2
        between = units + (1 - retreats[:, None, None]) * (refined - units)
        best = max([*self._best(between.reshape(-1, units.shape[1]), 1), starts[0]], key=_score)
        return self.region.encoding.from_unit(best.unit[None]).ravel()

    def _starts(self, incumbents: Floats, groups: Sequence[Sequence[int]]) -> list[Scored]:
        known = self.region.encoding.to_unit(incumbents[:STARTS])
        centres = np.where(np.isnan(known), self.rng.random(known.shape), np.clip(known, 0, 1))
        count = _NEARBY_POINTS if len(centres) else _RANDOM_POINTS_ALONE
        uniform = self.rng.random((count // self.thinning, len(self.low)))
        scattered = self.region.spread(uniform, self.rng)
        starts = self._best(scattered, 1)
        if len(centres):
            nearby = centres[self.rng.integers(len(centres), size=_NEARBY_POINTS)]
            starts += self._best(self._perturb(nearby, self.varying), REFINED_STARTS)
            if self.region.rules.clauses:
                starts += self._best(self._exchange(nearby), 1)
        if groups and len(centres):
            starts += self._by_groups(centres[0], groups)
        elif starts:
            top = max(starts, key=_score)
            starts += self._by_groups(top.unit, [[axis] for axis in self.varying.tolist()])
        return starts

    def _best(self, units: Floats, count: int) -> list[Scored]:
        """The highest scores among the allowed points, once moved into the box and the rules."""
        units = self.region.settle(np.clip(units, self.low, self.high))
        codes = self.region.encoding.from_unit(units)
        scores, found = self.score(codes), []
        for index in np.argsort(-scores, kind="stable"):
            if self.region.allows(codes[index]):
                found.append(Scored(float(scores[index]), units[index]))
                if len(found) == count:
                    break
        return found

    def _perturb(self, units: Floats, group: np.ndarray) -> Floats:
        """Move some of the group's parameters, each row by a distance of its own."""
        shape, is_choice = (len(units), len(group)), self.is_choice[group]
        reach = 10 ** self.rng.uniform(*PERTURBATION_LOG10, (len(units), 1))
        reach = np.maximum(reach, self.least_move[group])
        moved = units[:, group] + reach * self.rng.standard_normal(shape)
        moved = np.where(is_choice, self.rng.random(shape), moved)
        share = min(1, _PERTURBED_NUMBERS / len(group))
        chance = np.where(is_choice, _PERTURBED_CHOICES, share)
        units = units.copy()
        units[:, group] = np.where(self.rng.random(shape) < chance, moved, units[:, group])
        return units

    def _exchange(self, units: Floats) -> Floats:
        """Let two numbers of one clause trade places, as when an ingredient replaces another.

        Under logic, the points between the two may all be forbidden.
        """
        units, clauses = units.copy(), self.region.rules.clauses
        chosen = self.rng.integers(len(clauses), size=len(units))
        for unit, index in zip(units, chosen, strict=True):
            named = self.rng.permutation(clauses[index].places)
            numbers = named[~self.is_choice[named]]
            if len(others := numbers[unit[numbers] != unit[numbers[:1]]]):
                unit[[numbers[0], others[0]]] = unit[[others[0], numbers[0]]]
        return units

    def _by_groups(self, unit: Floats, groups: Sequence[Sequence[int]]) -> list[Scored]:
        """Block coordinate ascent: improve one group at a time, with the others held."""
        found: list[Scored] = []
        left = np.clip(_AXIS_POINTS * len(self.varying), *_POINTS_BY_GROUPS)
        for index in self.rng.permutation(len(groups)):
            group = np.array(groups[index])
            count = _AXIS_POINTS if len(group) == 1 else 2 * _AXIS_POINTS
            if (left := left - count) < 0:
                break
            count //= self.thinning
            units = self._perturb(np.tile(unit, (count, 1)), group)
            spread = int(count * _STRATIFIED_SHARE)
            strata = np.argsort(self.rng.random((spread, len(group))), axis=0)  # a Latin hypercube
            shares = (strata + self.rng.random(strata.shape)) / spread
            units[:spread, group] = self.low[group] + (self.high - self.low)[group] * shares
            units[-1] = unit
            found = self._best(units, 1) or found
            unit = found[0].unit if found else unit
        return found

    def _refine(self, units: Floats, ceiling: float) -> Floats:
        """L-BFGS-B from all the starts at once, with steps relaxed and choices held.

        `ceiling` is the best of their scores. Slopes come from finite differences, which need no
        compiling and serve an acquisition that is written in NumPy. If they take many probes, the
        predictive answers those from its own gradient.
        """
        smooth, width = self.smooth, len(self.smooth)
        if not smooth.any():
            return units
        scale, step = _FIRST_STEP, DIFFERENCE_STEP
        nudges = step * np.vstack([np.zeros(width), np.eye(width)[smooth]])

        def placed(flat: Floats) -> Floats:
            moved = units.copy()
            moved[:, smooth] = np.clip(flat.reshape(len(units), -1) * scale, 0, 1)
            return moved

        def loss(flat: Floats) -> tuple[float, Floats]:
            moved = placed(flat)
            inward = np.where(moved > 0.5, -1.0, 1.0)
            probes = (moved + inward * nudges[:, None]).reshape(-1, width)
            codes = self.region.project(probes, relaxed=smooth)
            scores = self.score(codes).reshape(len(nudges), len(units))
            # Far down the log tail a score falls quadratically, and would drown the others.
            scores = np.maximum(scores, ceiling) - np.log1p(np.maximum(ceiling - scores, 0))
            slopes = (scores[1:] - scores[0]).T * inward[:, smooth] * scale / step
            return -float(scores[0].sum()), -slopes.ravel()

        bounds = np.tile(np.column_stack([self.low, self.high])[smooth] / scale, (len(units), 1))
        return placed(_descend(loss, units[:, smooth].ravel() / scale, bounds))


def _descend(
    loss: Callable[[Floats], tuple[float, Floats]], start: Floats, bounds: Floats
) -> Floats:
    """L-BFGS-B, whose first step in a box is the gradient itself, here scaled to length one."""
    start = np.clip(start, *bounds.T)
    first = loss(start)
    is_free = np.where(first[1] > 0, start > bounds[:, 0], start < bounds[:, 1])
    steepness = float(np.linalg.norm(first[1][is_free])) or 1.0

    def scaled(at: Floats) -> tuple[float, Floats]:
        value, slopes = first if np.array_equal(at, start) else loss(at)
        return (value - first[0]) / steepness, slopes / steepness

    return np.asarray(minimize(scaled, start, jac=True, bounds=bounds, options=_REFINEMENT).x)
