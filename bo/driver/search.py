"""Find the best-scoring point that may be suggested. The search moves in unit positions."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.optimize import minimize

from bayeszoo.bo.space import Choice, Floats
from bayeszoo.bo.space.encoding import Encoding

Allowed = Callable[[Floats], bool]  # of one row of codes

_NUDGE = 1e-5
_STRIDE = 0.03  # L-BFGS-B's first step has length one; this sets what that means


class Scores(Protocol):
    groups: list[list[int]]
    leaders: Floats

    def __call__(self, codes: Floats) -> Floats: ...


class Search:
    """Scatter points, sweep the groups one by one, and polish the best by gradient."""

    def __init__(
        self, encoding: Encoding, scorer: Scores, allowed: Allowed, rng: np.random.Generator
    ) -> None:
        self.encoding, self.scorer, self.allowed, self.rng = encoding, scorer, allowed, rng
        parameters = list(encoding.space.values())
        self.is_choice = np.array([isinstance(p, Choice) for p in parameters])
        self.free = np.array([p.count > 1 for p in parameters])
        self.smooth = np.array([p.count > 8 for p in parameters]) & ~self.is_choice
        # The least distance worth trying is one step.
        self.finest = np.array([0.7 / p.count for p in parameters])

    def run(self) -> Floats | None:
        """The codes of the best point found, or None if none is allowed."""
        known = self.encoding.to_unit(self.scorer.leaders)
        leaders = np.where(known == known, np.clip(known, 0, 1), self.rng.random(known.shape))
        everything = np.flatnonzero(self.free)
        starts = self.best(self.rng.random((128 if len(leaders) else 512, len(self.free))), 1)
        if len(leaders):
            nearby = leaders[self.rng.integers(len(leaders), size=128)]
            starts += self.best(self.jostle(nearby, everything), 2)
        if self.scorer.groups and len(leaders):
            starts += self.sweep(leaders[0], self.scorer.groups)
        elif starts:
            top = max(starts, key=lambda found: found[0])[1]
            starts += self.sweep(top, [[index] for index in self.rng.permutation(everything)[:16]])
        if not starts:
            return None
        starts.sort(key=lambda found: -found[0])
        units = np.array([unit for _, unit in starts[: 4 if self.smooth.sum() < 8 else 2]])
        # Points on the way back to each start stand in where the polished one is not allowed.
        shares = 1 - np.append(0, np.linspace(0.02, 1, 15) ** 2)[:, None, None]
        polished = self.polish(units, starts[0][0])
        between = (units + shares * (polished - units)).reshape(-1, len(self.free))
        return self.encoding.from_unit(self.best(between, 1)[0][1][None]).ravel()

    def best(self, units: Floats, count: int) -> list[tuple[float, Floats]]:
        """The highest scores among the allowed points, with their positions."""
        codes = self.encoding.from_unit(units)
        scores, found = self.scorer(codes), []
        for index in np.argsort(-scores, kind="stable"):
            if self.allowed(codes[index]):
                found.append((float(scores[index]), units[index]))
                if len(found) == count:
                    break
        return found

    def jostle(self, units: Floats, group: np.ndarray) -> Floats:
        """Move some of the group's parameters, each row by a distance of its own."""
        shape = (len(units), len(group))
        reach = np.maximum(10 ** self.rng.uniform(-2.5, -0.5, (len(units), 1)), self.finest[group])
        moved = np.clip(units[:, group] + reach * self.rng.standard_normal(shape), 0, 1)
        moved = np.where(self.is_choice[group], self.rng.random(shape), moved)
        chance = np.where(self.is_choice[group], 0.3, min(1, 12 / len(group)))
        units = units.copy()
        units[:, group] = np.where(self.rng.random(shape) < chance, moved, units[:, group])
        return units

    def sweep(self, unit: Floats, groups: list[list[int]]) -> list[tuple[float, Floats]]:
        """Improve one group at a time, with the others held."""
        found: list[tuple[float, Floats]] = []
        for index in self.rng.permutation(len(groups))[:32]:
            group = np.array(groups[index])
            count = 64 if len(group) == 1 else 128
            units = self.jostle(np.tile(unit, (count, 1)), group)
            spread = count * 3 // 4
            strata = np.argsort(self.rng.random((spread, len(group))), axis=0)
            positions = (strata + self.rng.random(strata.shape)) / spread
            units[:spread, group] = np.clip(1.04 * positions - 0.02, 0, 1)  # the edges count too
            units[-1] = unit
            found = self.best(units, 1) or found
            unit = found[0][1] if found else unit
        return found

    def polish(self, units: Floats, ceiling: float) -> Floats:
        """Climb from all the starts at once, with steps relaxed and choices held.

        `ceiling` is the best of their scores.
        """
        if not self.smooth.any():
            return units

        def placed(flat: Floats) -> Floats:
            moved = units.copy()
            moved[:, self.smooth] = np.clip(flat.reshape(len(units), -1) * _STRIDE, 0, 1)
            return moved

        snapped = self.encoding.from_unit(units)
        # Differences cost about what a gradient would, and save compiling one.
        nudges = _NUDGE * np.vstack(
            [np.zeros(len(self.smooth)), np.eye(len(self.smooth))[self.smooth]]
        )

        def loss(flat: Floats) -> tuple[float, Floats]:
            moved = placed(flat)
            inward = np.where(moved > 0.5, -1.0, 1.0)
            probes = (moved + inward * nudges[:, None]).reshape(-1, len(self.smooth))
            relaxed = self.encoding.from_unit(probes, rounded=False)
            codes = np.where(self.smooth, relaxed, np.tile(snapped, (len(nudges), 1)))
            scores = self.scorer(codes).reshape(len(nudges), len(units))
            # Far down the log tail a score falls quadratically, and would drown the others.
            scores = np.maximum(scores, ceiling) - np.log1p(np.maximum(ceiling - scores, 0))
            slopes = (scores[1:] - scores[0]).T * inward[:, self.smooth] * _STRIDE / _NUDGE
            return -float(scores[0].sum()), -slopes.ravel()

        flat = units[:, self.smooth].ravel() / _STRIDE
        options = {"maxfun": 15, "maxls": 6, "ftol": 1e-10, "gtol": 1e-9}
        bounds = [(0, 1 / _STRIDE)] * len(flat)
        return placed(minimize(loss, flat, jac=True, bounds=bounds, options=options).x)
