"""Find the best-scoring point that the region allows. The search moves in unit positions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.space import Choice, Floats


class Scored(NamedTuple):
    """A position and its score."""

    score: float
    unit: Floats


def _score(point: Scored) -> float:
    return point.score


class Search:
    """Scatter points, search the groups one by one, and refine the best by gradient.

    Args:
        region: Where a point may lie.
        score: The function to maximise, of rows of codes.
        rng: The source of all random numbers.
        thinning: A small box needs only one in so many of the points that fill the whole space.
    """

    def __init__(
        self,
        region: Region,
        score: Callable[[Floats], Floats],
        rng: np.random.Generator,
        thinning: int = 1,
    ) -> None:
        self.region, self.score, self.rng, self.thinning = region, score, rng, thinning
        counts = np.array([p.count for p in region.space.values()], dtype=float)
        self.is_choice = np.array([isinstance(p, Choice) for p in region.space.values()])
        self.varying = np.flatnonzero(counts > 1)
        self.smooth = (counts > policy.SMOOTH_VALUES) & ~self.is_choice
        self.least_move = policy.LEAST_STEP / counts
        self.low, self.high = region.box

    def near(self, codes: Floats) -> "Search | None":
        """The same search in a small box around one point, if the space has many numbers."""
        centre = np.clip(self.region.encoding.to_unit(codes[None])[0], 0, 1)
        is_near = self.smooth & ~np.isnan(centre) & np.isnan(self.region.held)
        if is_near.sum() < policy.LOCAL_FROM:
            return None
        box = np.clip([centre - policy.LOCAL_REACH, centre + policy.LOCAL_REACH], 0, 1)
        region = self.region.within(np.where(is_near, box, self.region.box))
        return Search(region, self.score, self.rng, policy.LOCAL_THINNING)

    def run(self, incumbents: Floats, groups: Sequence[Sequence[int]]) -> Floats | None:
        """The codes of the best point found, or None if none is allowed.

        Args:
            incumbents: The codes of the best results, best first.
            groups: Sets of parameters that are believed to act together, if any are.
        """
        starts = sorted(self._starts(incumbents, groups), key=_score, reverse=True)
        if not starts:
            return None
        units = np.array([start.unit for start in starts[: policy.REFINED_STARTS]])
        refined = self._refine(units, starts[0].score)
        # Points on the way back to each start stand in where the refined one is not allowed.
        retreats = np.linspace(0, 1, policy.RETREAT_POINTS + 1) ** 2
        between = units + (1 - retreats[:, None, None]) * (refined - units)
        best = max([*self._best(between.reshape(-1, units.shape[1]), 1), starts[0]], key=_score)
        return self.region.encoding.from_unit(best.unit[None]).ravel()

    def _starts(self, incumbents: Floats, groups: Sequence[Sequence[int]]) -> list[Scored]:
        known = self.region.encoding.to_unit(incumbents)
        centres = np.where(np.isnan(known), self.rng.random(known.shape), np.clip(known, 0, 1))
        count = policy.RANDOM_POINTS if len(centres) else policy.RANDOM_POINTS_ALONE
        uniform = self.rng.random((count // self.thinning, len(self.low)))
        scattered = self.region.spread(uniform, self.rng)
        starts = self._best(scattered, policy.RANDOM_STARTS)
        if len(centres):
            nearby = centres[self.rng.integers(len(centres), size=policy.NEARBY_POINTS)]
            starts += self._best(self._perturb(nearby, self.varying), policy.NEARBY_STARTS)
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
        reach = 10 ** self.rng.uniform(*policy.PERTURBATION_LOG10, (len(units), 1))
        reach = np.maximum(reach, self.least_move[group])
        moved = units[:, group] + reach * self.rng.standard_normal(shape)
        moved = np.where(is_choice, self.rng.random(shape), moved)
        share = min(1, policy.PERTURBED_NUMBERS / len(group))
        chance = np.where(is_choice, policy.PERTURBED_CHOICES, share)
        units = units.copy()
        units[:, group] = np.where(self.rng.random(shape) < chance, moved, units[:, group])
        return units

    def _by_groups(self, unit: Floats, groups: Sequence[Sequence[int]]) -> list[Scored]:
        """Block coordinate ascent: improve one group at a time, with the others held."""
        found: list[Scored] = []
        left = np.clip(policy.AXIS_POINTS * len(self.varying), *policy.POINTS_BY_GROUPS)
        for index in self.rng.permutation(len(groups)):
            group = np.array(groups[index])
            count = policy.AXIS_POINTS if len(group) == 1 else policy.GROUP_POINTS
            if (left := left - count) < 0:
                break
            count //= self.thinning
            units = self._perturb(np.tile(unit, (count, 1)), group)
            spread = int(count * policy.STRATIFIED_SHARE)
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
        scale, step = policy.FIRST_STEP, policy.DIFFERENCE_STEP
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

    budget = {"maxfun": policy.REFINE_EVALUATIONS, "maxls": policy.LINE_SEARCH_STEPS}
    options = {**budget, "ftol": 1e-10, "gtol": 1e-9}
    return np.asarray(minimize(scaled, start, jac=True, bounds=bounds, options=options).x)
