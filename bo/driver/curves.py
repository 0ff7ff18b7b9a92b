"""Where a learning curve will end, given the finished runs. It is NumPy, and takes milliseconds.

A curve is read at rungs whose steps double. With z its loss at a rung and d its last change, the
change up to the next rung is a Bayesian regression on all the runs that got that far:

    change = a + b d + c (z - median z) + sigma * sqrt(d^2 + floor^2) * Student-t

A run is only ever stopped for what it has shown, so the stopped ones bias no regression.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.driver import policy
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.trial import Trial

Curve = Mapping[float, float]  # values by step, in order of step
_DEGREES = 4  # of the Student-t


def curve_of(trial: Trial, space: Space, objective: str) -> Curve:
    """What a run has shown. A result below the top fidelity is one more point."""
    if trial.state != "complete" or space.is_top(trial.params):
        return trial.curve
    told = {trial.params[str(space.fidelity)]: trial.values[objective]}
    return dict(sorted((trial.curve | told).items()))


class _Run(NamedTuple):
    curve: Curve
    final: float | None  # its result, if it reached the top

    @classmethod
    def of(cls, trial: Trial, space: Space, objective: str) -> "_Run":
        is_whole = trial.state == "complete" and space.is_top(trial.params)
        return cls(curve_of(trial, space, objective), trial.values[objective] if is_whole else None)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([*self.curve.values(), self.final or 0]).all())


class _Twins:
    """Finds a run that repeats another to the last digit, as when a parameter has no effect.

    That counts only as far as two such twins have stayed alike, and only if none have parted.
    """

    def __init__(self, runs: Sequence[_Run]) -> None:
        self._by_opening: dict[tuple[float, ...], list[Curve]] = {}
        for curve, _ in runs:
            if opening := opening_of(curve):
                self._by_opening.setdefault(opening, []).append(curve)
        pairs = [sorted(p, key=len) for twins in self._by_opening.values() for p in pairwise(twins)]
        stay_alike = all(short.items() <= long.items() for short, long in pairs)
        self._alike_for = max((len(short) for short, _ in pairs if stay_alike), default=0)

    def __contains__(self, curve: Curve) -> bool:
        twins = self._by_opening.get(opening_of(curve), [])
        is_twin = any(curve.items() <= twin.items() for twin in twins)
        return is_twin and max(map(len, twins)) <= self._alike_for


def opening_of(curve: Curve) -> tuple[float, ...]:
    """The first two values, by which a twin is known; none if they are equal, as by chance."""
    first = tuple(islice(curve.values(), 2))
    return first if len(set(first)) == 2 else ()


class Curves:
    """The model of one objective's curves.

    Args:
        trials: The complete and the stopped ones count.
        space: Its fidelity gives the first step to judge, and the last; or else the reports do.
        name: The objective's.
        objective: What is wanted of it.
        best: The result to beat, if there is one.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        space: Space,
        name: str,
        objective: Objective,
        best: float | None,
    ) -> None:
        self._objective, self._best = objective, best
        runs = [_Run.of(t, space, name) for t in trials if t.state in ("complete", "stopped")]
        runs = [run for run in runs if run.curve and run.is_finite]
        self._units, self._twins = _result_units(runs), _Twins(runs)
        self._ends_seen = {max(run.curve) for run in runs if run.final is not None}
        self.rungs, self._shift = _rungs(runs, space)
        self._runs, self._steps = np.empty((0, len(self.rungs))), list[_Step]()
        self._origin, self._unit = 0.0, 1.0
        if self._units and len(self.rungs) > 1:
            losses = np.array([self._at_rungs(*run) for run in runs])
            self._origin = np.nanmin(losses) if best is None else float(objective.loss(best))
            distances = np.abs(losses - self._origin)
            self._unit = float(np.median(distances[:, 0]) or np.nanmax(distances) or 1.0)
            self._runs = self._squashed(losses)
            self._steps = [_Step.fit(self._runs, rung) for rung in range(len(self.rungs) - 1)]

    def goes_on(self, curve: Curve) -> bool:
        """Whether a run is worth taking beyond the highest rung that it has reached.

        It is if it may well beat the best. Otherwise its prospects must lead among the runs that
        have stood at that rung, since early values may say more than a few finished runs can show.
        """
        rung = int(np.searchsorted(self.rungs, max(curve) + self._shift, side="right")) - 1
        if self._best is None or not 0 <= rung < len(self._steps):
            return True
        if max(curve) in self._ends_seen:  # its length may be a parameter, and then it is done
            return True
        if curve in self._twins:
            return False
        rivals = self._runs[~np.isnan(self._runs[:, rung])][-policy.MOST_RIVALS :]
        runs = np.vstack([self._squashed(self._at_rungs(curve)), rivals])
        runs[:, rung + 1 :] = np.nan
        ends = self._ends(runs, policy.CURVE_DRAWS)
        chance = np.mean(ends[0] < 0)
        needed = np.interp(self.rungs[rung] / self.rungs[-1], [0, 0.5], policy.GOOD_CHANCE)
        if chance > 0.5 or np.mean(ends[0] < -policy.WORTHY_GAIN) > needed:
            return True
        if chance < policy.NO_CHANCE and self.rungs[rung] > policy.LATE * self.rungs[-1]:
            return False
        hopes = np.quantile(ends, policy.HOPEFUL_QUANTILE, axis=1)
        share = (self.rungs[rung] / self.rungs[rung + 1]) ** policy.THINNING
        return bool(np.sum(hopes[1:] < hopes[0]) < share * len(hopes) - 0.5)

    def expected(self, curves: Sequence[Curve]) -> Floats:
        """The final value that each is likeliest to reach, but no better than the best; or NaN."""
        slope, offset = self._units or (math.nan, 0)
        last: Floats = (
            slope * np.array([curve[max(curve)] for curve in curves], dtype=float) + offset
        )
        rows = np.flatnonzero([np.isfinite([*curve.values()]).all() for curve in curves])
        if self._best is not None:
            is_better = self._objective.loss(last) < self._objective.loss(self._best)
            last = np.where(is_better, self._best, last)
        if not self._steps or self._objective.target is not None or not len(rows):
            return last
        runs = self._squashed(np.array([self._at_rungs(curves[row]) for row in rows.tolist()]))
        ends = np.maximum(self._ends(runs, 0)[:, 0], 0)
        excess = np.clip(ends - policy.CURVE_TAIL, 0, 50)
        losses = self._origin + self._unit * (ends - excess + np.expm1(excess))
        last[rows] = self._objective.loss(losses)  # a direction's loss is its own inverse
        return last

    def _at_rungs(self, curve: Curve, final: float | None = None) -> Floats:
        """The losses over the last stretch before each rung; NaN beyond the run's end."""
        slope, offset = self._units or (1, 0)
        steps = np.array([*curve]) + self._shift
        losses = self._objective.loss(slope * np.array([*curve.values()]) + offset)
        windows = (steps <= self.rungs[:, None]) & (steps > policy.WINDOW * self.rungs[:, None])
        found, counts = np.interp(self.rungs, steps, losses), windows.sum(axis=1)
        found = np.where(counts > 0, windows @ losses / np.maximum(counts, 1), found)
        if final is None:
            found[1:][self.rungs[1:] > steps[-1]] = np.nan
        else:
            found[-1] = self._objective.loss(final)
        return found

    def _squashed(self, losses: Floats) -> Floats:
        """Heights above the best, in typical first heights. A logarithm tames a diverging run."""
        heights = (losses - self._origin) / self._unit
        excess = np.maximum(heights - policy.CURVE_TAIL, 0)
        return np.asarray(np.minimum(heights, policy.CURVE_TAIL) + np.log1p(excess))

    def _ends(self, runs: Floats, draws: int) -> Floats:
        """Draws of each run's final height, `(runs, draws)`; with 0 draws, its central path."""
        height = np.repeat(runs[:, :1], max(draws, 1), axis=1)
        change, seen = np.zeros_like(height), np.diff(runs, axis=1)
        for rung, step in enumerate(self._steps):
            drawn = step.draw(height, change, _noise(rung, draws))
            change = np.where(np.isnan(seen[:, [rung]]), drawn, seen[:, [rung]])
            height = height + change
        return height


class _Step(NamedTuple):
    """The posterior of the regression from one rung to the next."""

    typical: float  # the size of a change here
    floor: float
    centre: float
    weights: Floats = np.array(policy.CURVE_WEIGHTS)
    factor: Floats = np.diag(policy.CURVE_SPREADS)  # of their covariance
    sigma: float = policy.CURVE_SIGMA

    @classmethod
    def fit(cls, runs: Floats, rung: int) -> "_Step":
        """A few rounds of EM, which weigh down the outliers."""
        runs, share = runs[~np.isnan(runs[:, rung + 1])], 1 / runs.shape[1]
        height, change = runs[:, rung], runs[:, rung] - runs[:, max(rung - 1, 0)]
        following = runs[:, rung + 1] - height
        typical = math.hypot(np.median(np.append(np.abs(following), share)), share / 5)
        floor = typical * (policy.CURVE_FLOOR if rung else 1)
        prior = cls(typical, floor, float(np.median(height)) if len(runs) else 0.0)
        features, scale = prior.features(height, change)
        features, following, trust = features / scale, following / scale, np.ones(len(runs))
        precision, variance = np.linalg.inv(prior.factor**2), prior.sigma**2
        for _ in range(3):
            covariance = np.linalg.inv(precision + (features * trust) @ features.T / variance)
            pull = precision @ prior.weights + (features * trust) @ following / variance
            squares = (following - covariance @ pull @ features) ** 2
            imagined = policy.CURVE_PRIOR_RUNS
            variance = float(imagined * prior.sigma**2 + trust @ squares) / (imagined + len(runs))
            trust = (_DEGREES + 1) / (_DEGREES + squares / variance)
        factor = np.linalg.cholesky(covariance)
        return prior._replace(weights=covariance @ pull, factor=factor, sigma=variance**0.5)

    def features(self, height: Floats, change: Floats) -> tuple[Floats, Floats]:
        """What a, b and c multiply, and what sigma does."""
        lead = self.typical * np.clip(height - self.centre, -3, 3)
        found = np.array([np.full_like(height, self.typical), change, lead])
        return found, np.hypot(change, self.floor)

    def draw(self, height: Floats, change: Floats, noise: Floats) -> Floats:
        features, scale = self.features(height, change)
        weights = self.weights[:, None] + self.factor @ noise[:3]
        return np.asarray(np.sum(features * weights[:, None], 0) + self.sigma * scale * noise[3])


@cache
def _noise(rung: int, draws: int) -> Floats:
    """Three rows of normals and one of Student-t: always the same, as is then a verdict."""
    if not draws:
        return np.zeros((4, 1))
    rng = np.random.default_rng(rung)
    half = np.vstack([rng.standard_normal((3, draws // 2)), rng.standard_t(_DEGREES, draws // 2)])
    return np.hstack([half, -half])


def _result_units(runs: Sequence[_Run]) -> tuple[float, float] | None:
    """The slope and the offset that turn reports into results, such as a share into a percentage.

    None if they are plainly in other units, and the finished runs do not show which.
    """
    if not (whole := [run for run in runs if run.final is not None]):
        return 1.0, 0.0
    ends, finals = np.transpose([(run.curve[max(run.curve)], run.final) for run in whole])
    gap = np.median(np.abs(finals - ends))
    if gap <= np.ptp(finals) / 2:
        return 1.0, 0.0
    if min(len(set(ends)), len(set(finals))) > 2 and abs(np.corrcoef(ends, finals)[0, 1]) > 0.9:
        slope, offset = np.polyfit(ends, finals, 1)
        return float(slope), float(offset)
    span = np.median([np.ptp([*run.curve.values()]) for run in whole])
    return (1.0, 0.0) if gap <= min(span, np.median(np.abs(finals))) else None


def _rungs(runs: Sequence[_Run], space: Space) -> tuple[Floats, float]:
    """The rungs, and what is added to every step so that a count from 0 is like one from 1."""
    steps = sorted({step for run in runs for step in run.curve})
    if len(steps) < 2 and not (steps and space.fidelity):
        return np.zeros(0), 0
    fidelity, ends = space.fidelity_parameter, [max(r.curve) for r in runs if r.final is not None]
    last = max(ends, default=fidelity.high if fidelity else steps[-1])
    shift = steps[1] if len(steps) > 1 and steps[0] == 0 else 0
    if fidelity is None:
        return ladder(steps[0] + shift, last + shift), shift
    shift = 0 if last == fidelity.high else shift
    least = fidelity.low * (last + shift) / fidelity.high  # the steps may be on another scale
    return ladder(max(steps[0] + shift, least), last + shift), shift


def ladder(first: float, last: float) -> Floats:
    """Steps that about double from the first to the last. They are whole if both of those are."""
    if last <= first:
        return np.array([last], dtype=float)
    start = max(first, last / 2**policy.MOST_DOUBLINGS)
    rungs = np.geomspace(start, last, 1 + math.ceil(math.log2(last / start)))
    return np.unique(rungs.round() if float(first).is_integer() and last % 1 == 0 else rungs)
