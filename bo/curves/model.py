"""Where a learning curve will end, given the finished runs. It is NumPy, and takes milliseconds.

A curve is read at rungs whose steps double. With z its loss at a rung and d its last change, the
change up to the next rung is a Bayesian regression on all the runs that got that far:

    change = a + b d + c (z - median z) + e log(length) + sigma * sqrt(d^2 + floor^2) * Student-t

A run's own length counts twice: it says where the forecast ends, and it may set the run's pace.
Heights are losses above the best result, in units of a typical run's first height.

A run is only ever stopped for what it has shown, so the stopped ones bias no regression.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.curves.leader import Leader, without_spikes
from bayeszoo.bo.curves.lengths import Length, Lengths
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.space import Floats, Params, Space
from bayeszoo.bo.trial import Trial

Curve = Mapping[float, float]  # values by step, in order of step

# No run is judged before 1 / 2^this of the longest run's steps.
_MOST_DOUBLINGS = 6
# A rung's value is the mean over the steps from this share of the rung on.
_WINDOW = 0.75
# Heights beyond this are drawn in by a logarithm.
_TAIL = 2.0

# The weights a, b, c and e have normal priors, with these means and standard deviations.
_WEIGHTS = (0.0, 0.7, 0.0, 0.0)
_SPREADS = (1.0, 0.5, 0.9, 0.7)
# The prior guess at sigma, and the number of runs that it counts for.
_SIGMA = 1.2
_PRIOR_RUNS = 3
# A curve that has been flat still scatters by this share of a typical change.
_FLOOR = 0.6
# The Student-t has so many degrees of freedom.
_DEGREES = 4

# A verdict draws so many final values for each run.
_DRAWS = 128
# A gain over the best is worthwhile from this height on.
_WORTHY_GAIN = 0.02
# A run goes on if its chance of such a gain is the first at its start, or the second from halfway.
_GOOD_CHANCE = (0.12, 0.4)
# It stops if its chance of any gain is below this, once it is past the share `_LATE` of its steps.
_NO_CHANCE = 0.08
_LATE = 0.1
# Otherwise it is ranked by this quantile of its final loss, among the latest `_MOST_RIVALS` runs.
_HOPEFUL_QUANTILE = 0.15
_MOST_RIVALS = 128
# Each doubling of the steps keeps 1 / 2^this of the runs that are ranked.
_THINNING = 1.2

# A told value differs from the reports if it is off by this share of the distance at stake.
_NEW_RESULT = 0.05


def curve_of(trial: Trial, space: Space, objective: str) -> Curve:
    """What a run has shown. A result below the top fidelity is one more point."""
    curve = trial.curve_of(objective)
    if trial.state != "complete" or space.is_top(trial.params):
        return curve
    told = {trial.params[str(space.fidelity)]: trial.outcomes[objective]}
    return dict(sorted((curve | told).items()))


class _Run(NamedTuple):
    params: Params
    curve: Curve
    final: float | None  # its result, if it reached the top

    @classmethod
    def of(cls, trial: Trial, space: Space, objective: str) -> "_Run":
        is_whole = trial.state == "complete" and space.is_top(trial.params)
        final = trial.outcomes[objective] if is_whole else None
        return cls(trial.params, curve_of(trial, space, objective), final)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([*self.curve.values(), self.final or 0]).all())


class _Twins:
    """Finds a run that repeats another to the last digit, as when a parameter has no effect.

    That counts only as far as two such twins have stayed alike, and only if none have parted. It
    says nothing unless other runs open otherwise, since all may share a warm-up.
    """

    def __init__(self, runs: Sequence[_Run]) -> None:
        self._by_opening: dict[tuple[float, ...], list[_Run]] = {}
        for run in runs:
            if opening := _opening_of(run.curve):
                self._by_opening.setdefault(opening, []).append(run)
        groups = ([run.curve for run in twins] for twins in self._by_opening.values())
        pairs = [sorted(pair, key=len) for curves in groups for pair in pairwise(curves)]
        stay_alike = all(short.items() <= long.items() for short, long in pairs)
        is_telling = stay_alike and len(self._by_opening) > 2
        self._alike_for = max((len(short) for short, _ in pairs if is_telling), default=0)

    def of(self, curve: Curve) -> list[_Run]:
        """The earlier runs that this one is known to repeat."""
        twins = self._by_opening.get(_opening_of(curve), [])
        if any(len(twin.curve) > self._alike_for for twin in twins):
            return []
        return [twin for twin in twins if curve.items() <= twin.curve.items()]


def _opening_of(curve: Curve) -> tuple[float, ...]:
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
        runs, self._slack = self._as_far_as_reported(runs)
        whole = [run for run in runs if run.final is not None]
        self.rungs, self._shift = _rungs(runs, space)
        self._lengths = None
        if whole:
            ends = [max(run.curve) for run in whole]
            self._lengths = Lengths([run.params for run in whole], ends, space)
        self._steps = list[_Step]()
        if not self._units or len(self.rungs) < 2:
            return
        self._longest = float(self.rungs[-1])
        lengths = [self._length(run.params) for run in runs]
        if any(length.most > length.likely for length in lengths):
            self.rungs = np.append(self.rungs, 2 * self._longest)
        self._likely = np.array([length.likely for length in lengths])
        self._most = np.array([length.most for length in lengths])
        losses = np.array([self._at_rungs(run.curve, run.final) for run in runs])
        self._origin = np.nanmin(losses) if best is None else float(objective.loss(best))
        distances = np.abs(losses - self._origin)
        self._unit = float(np.median(distances[:, 0]) or np.nanmax(distances) or 1.0)
        self._runs = self._squashed(losses)
        brevity = self._brevity(self._likely)
        self._steps = [_Step.fit(self._runs, brevity, k) for k in range(len(self.rungs) - 1)]
        self._leader = None
        if whole:
            misses = [abs(objective.loss(run.final or 0) - self._origin) for run in whole]
            curves = [self._losses(run.curve) for run in whole]
            self._leader = Leader(curves, int(np.argmin(misses)))

    def goes_on(self, curve: Curve, params: Params) -> bool:
        """Whether the run with that curve and those parameters is worth going on with.

        A run is never stopped where it may be about to end, or if no finished run is as long. Nor
        is it until it has fallen behind the best run for good.
        """
        if self._best is None or not self._steps or not self._leader or not self._lengths:
            return True
        step, length = max(curve) + self._shift, self._length(params)
        rung = int(np.searchsorted(self.rungs, step, side="right")) - 1
        may_end = step >= length.least if length.least else max(curve) in self._lengths.ends
        if may_end or not self.rungs[0] <= step < length.most <= self.rungs[-1]:
            return True
        twins = (twin for twin in self._twins.of(curve) if not self._beats_best(twin))
        if any(self._length(twin.params).likely >= length.most for twin in twins):
            return False
        steps, losses = self._losses(curve)
        if not self._leader.is_ahead_of(steps, losses, _WINDOW * step):
            return True
        if self._leader.may_be_caught(steps, losses, length.most):
            return True
        return self._is_promising(curve, rung, length)

    def _beats_best(self, run: _Run) -> bool:
        """It can, where the result to beat is that of one point on a front."""
        if run.final is None:
            return bool(self._losses(run.curve)[1][-1] < self._origin)
        return bool(self._objective.loss(run.final) < self._origin)

    def _is_promising(self, curve: Curve, rung: int, length: Length) -> bool:
        """Whether the forecast from that rung may well beat the best, or leads the other runs'.

        The second is allowed since early values may say more than a few finished runs can show.
        """
        rivals = np.flatnonzero(~np.isnan(self._runs[:, rung]))[-_MOST_RIVALS:]
        runs = np.vstack([self._squashed(self._at_rungs(curve)), self._runs[rivals]])
        runs[:, rung + 1 :] = np.nan
        likely = np.append(length.likely, self._likely[rivals])
        ends = self._ends(runs, likely, np.append(length.most, self._most[rivals]), _DRAWS)
        chance, progress = np.mean(ends[0] < 0), self.rungs[rung] / length.most
        needed = np.interp(progress, [0, 0.5], _GOOD_CHANCE)
        if chance > 0.5 or np.mean(ends[0] < -_WORTHY_GAIN) > needed:
            return True
        if chance < _NO_CHANCE and progress > _LATE:
            return False
        hopes = np.quantile(ends, _HOPEFUL_QUANTILE, axis=1)
        share = (self.rungs[rung] / self.rungs[rung + 1]) ** _THINNING
        return bool(np.sum(hopes[1:] < hopes[0]) < share * len(hopes) - 0.5)

    def is_result(self, curve: Curve, params: Params, value: float, *, went_on: bool) -> bool:
        """Whether a value that is told for a stopped run comes from the end of a whole run.

        A run that obeys returns what it has shown, give or take the slack that finished runs have
        between their last report and their result.

        Args:
            curve: All that it has reported.
            params: Its point.
            value: What is told.
            went_on: Whether it has reported again after it was stopped.
        """
        loss = float(self._objective.loss(value))
        best = loss if self._best is None else float(self._objective.loss(self._best))
        least = self._lengths.of(params).least if self._lengths else 0
        if went_on and (max(curve) >= least or loss < best):
            return True
        losses = self._losses(curve)[1]
        shown = float(np.min(losses[np.isfinite(losses)], initial=math.inf))
        if shown <= best or math.isinf(shown):
            return loss < min(shown, best)
        return loss < max(shown - self._slack - _NEW_RESULT * (shown - best), best)

    def expected(self, curves: Sequence[Curve], points: Sequence[Params] = ()) -> Floats:
        """The final value that each is likeliest to reach, but no better than the best; or NaN.

        Args:
            curves: What the runs have shown.
            points: Their parameters, which may set their lengths.
        """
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
        lengths = np.array([self._length(point).likely for point in points or [{}] * len(curves)])
        lengths = lengths[rows]
        ends = np.maximum(self._ends(runs, lengths, lengths, 0)[:, 0], 0)
        excess = np.clip(ends - _TAIL, 0, 50)
        losses = self._origin + self._unit * (ends - excess + np.expm1(excess))
        last[rows] = self._objective.loss(losses)  # a direction's loss is its own inverse
        return last

    def _as_far_as_reported(self, runs: list[_Run]) -> tuple[list[_Run], float]:
        """The runs, and how far a result may lie from the last report by the longest of them.

        A shorter run whose result is further off went on without reporting. Its curve does not
        show how long a run is, so it counts as a stopped one.
        """
        slope, offset = self._units or (1, 0)
        gaps = {
            index: abs(slope * curve[max(curve)] + offset - final)
            for index, (_, curve, final) in enumerate(runs)
            if final is not None
        }
        longest = max((max(runs[index].curve) for index in gaps), default=0)
        long = [gap for index, gap in gaps.items() if max(runs[index].curve) >= _WINDOW * longest]
        slack, runs = 2 * max(long, default=0.0), list(runs)
        for index, gap in gaps.items():
            span = abs(slope) * np.ptp([*runs[index].curve.values()])
            if gap > slack + _NEW_RESULT * span:
                runs[index] = runs[index]._replace(final=None)
        return runs, slack

    def _length(self, params: Params) -> Length:
        """On the scale of the rungs."""
        if self._lengths is None:
            return Length(0, self._longest, self._longest)
        least, likely, most = self._lengths.of(params)
        return Length(least and least + self._shift, likely + self._shift, most + self._shift)

    def _brevity(self, lengths: Floats) -> Floats:
        """How many doublings short of the longest run those lengths are."""
        return np.log2(self._longest / np.clip(lengths, self.rungs[0], None))

    def _losses(self, curve: Curve) -> tuple[Floats, Floats]:
        """The steps, and the loss at each in the units of the results."""
        slope, offset = self._units or (1, 0)
        steps, values = np.array([*curve], float), np.array([*curve.values()], float)
        return steps + self._shift, self._objective.loss(slope * values + offset)

    def _at_rungs(self, curve: Curve, final: float | None = None) -> Floats:
        """The losses over the last stretch before each rung; NaN beyond the run's end."""
        steps, losses = self._losses(curve)
        losses = without_spikes(losses)
        windows = (steps <= self.rungs[:, None]) & (steps > _WINDOW * self.rungs[:, None])
        found, counts = np.interp(self.rungs, steps, losses), windows.sum(axis=1)
        found = np.where(counts > 0, windows @ losses / np.maximum(counts, 1), found)
        found[1:][self.rungs[1:] > steps[-1]] = np.nan
        if final is not None:
            found[(steps[-1] <= self.rungs) & windows[:, -1]] = self._objective.loss(final)
        return found

    def _squashed(self, losses: Floats) -> Floats:
        """Heights above the best, in typical first heights. A logarithm tames a diverging run."""
        heights = (losses - self._origin) / self._unit
        excess = np.maximum(heights - _TAIL, 0)
        return np.asarray(np.minimum(heights, _TAIL) + np.log1p(excess))

    def _ends(self, runs: Floats, lengths: Floats, until: Floats, draws: int) -> Floats:
        """Draws of each run's height at its step in `until`, `(runs, draws)`.

        With 0 draws it is the central path. A run that ends between two rungs makes only a share
        of the change between them.
        """
        height = np.repeat(runs[:, :1], max(draws, 1), axis=1)
        change, seen = np.zeros_like(height), np.diff(runs, axis=1)
        brevity = self._brevity(lengths)[:, None]
        places = np.interp(np.log(until), np.log(self.rungs), np.arange(len(self.rungs)))
        for rung, step in enumerate(self._steps):
            drawn = step.draw(height, change, brevity, _noise(rung, draws))
            drawn *= np.clip(places - rung, 0, 1)[:, None]
            change = np.where(np.isnan(seen[:, [rung]]), drawn, seen[:, [rung]])
            height = height + change
        return height


class _Step(NamedTuple):
    """The posterior of the regression from one rung to the next."""

    typical: float  # the size of a change here
    floor: float
    centre: float
    weights: Floats = np.array(_WEIGHTS)
    factor: Floats = np.diag(_SPREADS)  # of their covariance
    sigma: float = _SIGMA

    @classmethod
    def fit(cls, runs: Floats, brevity: Floats, rung: int) -> "_Step":
        """A few rounds of EM, which weigh down the outliers."""
        got_on = ~np.isnan(runs[:, rung + 1])
        runs, brevity, share = runs[got_on], brevity[got_on], 1 / runs.shape[1]
        height, change = runs[:, rung], runs[:, rung] - runs[:, max(rung - 1, 0)]
        following = runs[:, rung + 1] - height
        typical = math.hypot(np.median(np.append(np.abs(following), share)), share / 5)
        floor = typical * (_FLOOR if rung else 1)
        prior = cls(typical, floor, float(np.median(height)) if len(runs) else 0.0)
        features, scale = prior.features(height, change, brevity)
        features, following, trust = features / scale, following / scale, np.ones(len(runs))
        precision, variance = np.linalg.inv(prior.factor**2), prior.sigma**2
        for _ in range(3):
            covariance = np.linalg.inv(precision + (features * trust) @ features.T / variance)
            pull = precision @ prior.weights + (features * trust) @ following / variance
            squares = (following - covariance @ pull @ features) ** 2
            imagined = _PRIOR_RUNS
            variance = float(imagined * prior.sigma**2 + trust @ squares) / (imagined + len(runs))
            trust = (_DEGREES + 1) / (_DEGREES + squares / variance)
        factor = np.linalg.cholesky(covariance)
        return prior._replace(weights=covariance @ pull, factor=factor, sigma=variance**0.5)

    def features(self, height: Floats, change: Floats, brevity: Floats) -> tuple[Floats, Floats]:
        """What a, b, c and e multiply, and what sigma does."""
        lead = self.typical * np.clip(height - self.centre, -3, 3)
        constant = np.full_like(height, self.typical)
        found = np.array([constant, change, lead, constant * brevity])
        return found, np.hypot(change, self.floor)

    def draw(self, height: Floats, change: Floats, brevity: Floats, noise: Floats) -> Floats:
        features, scale = self.features(height, change, brevity)
        weights = self.weights[:, None] + self.factor @ noise[:-1]
        return np.asarray(np.sum(features * weights[:, None], 0) + self.sigma * scale * noise[-1])


@cache
def _noise(rung: int, draws: int) -> Floats:
    """A row of normals for each weight, and one of Student-t: fixed, so that a verdict is too."""
    if not draws:
        return np.zeros((len(_WEIGHTS) + 1, 1))
    rng = np.random.default_rng(rung)
    normals = rng.standard_normal((len(_WEIGHTS), draws // 2))
    half = np.vstack([normals, rng.standard_t(_DEGREES, draws // 2)])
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
    start = max(first, last / 2**_MOST_DOUBLINGS)
    rungs = np.geomspace(start, last, 1 + math.ceil(math.log2(last / start)))
    return np.unique(rungs.round() if float(first).is_integer() and last % 1 == 0 else rungs)
