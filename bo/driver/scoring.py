"""A point's worth: the acquisition, less the cost of failures, constraints and pending trials."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr

from bayeszoo.bo import acquisition
from bayeszoo.bo.driver import scaling
from bayeszoo.bo.driver.outcomes import MAX_ROWS, Evidence, thin
from bayeszoo.bo.settings import Setup, View
from bayeszoo.bo.space import Floats
from bayeszoo.inference.data import Data, chunks, pad
from bayeszoo.inference.predictive import POINTS_AT_ONCE, Predictive, joint, predict
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.warm_start import follow
from bayeszoo.models import GP

Chains = dict[str, bytes]

_ANCHORS = 192
_PENDING_RADIUS = 0.05  # in the unit cube
_REACH = 0.7  # a failure rules out this much of the way to the nearest success
_FORBIDDEN = 1e15  # outweighs any acquisition, even far down the tail of log-EI


class _Belief:
    """The `acquisition.Belief` that a predictive gives."""

    def __init__(
        self, predictive: Predictive, view: View, best: Floats, leader: Floats, seed: int
    ) -> None:
        self.best, self.exploration = best[:, None], _exploration(view, predictive.data)
        self._predictive, self._view, self._leader, self._seed = predictive, view, leader, seed

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance, _ = predict(self._predictive, x)
        return self._view.orientation * mean, variance

    def path(self, x: Floats) -> Floats:
        anchors, weights = self._anchored
        parts = [self._joint(anchors, part) for part in chunks(x, POINTS_AT_ONCE)]
        values = [mean[_ANCHORS:] + weights @ both[:_ANCHORS, _ANCHORS:] for mean, both in parts]
        return self._view.orientation * np.concatenate(values)[: len(x)]

    @cached_property
    def _anchored(self) -> tuple[Floats, Floats]:
        """An exact draw at points at every distance from the best, as weights between them."""
        rng, encoding = np.random.default_rng(self._seed), self._view.encoding
        unit = rng.random((_ANCHORS, len(encoding.space)))
        if len(self._leader):
            centre = np.clip(np.nan_to_num(encoding.to_unit(self._leader), nan=0.5), 0, 1)
            unit = centre + np.minimum(np.geomspace(0.01, 30, _ANCHORS), 1)[:, None] * (
                unit - centre
            )
        anchors = encoding.columns(encoding.from_unit(unit))
        among = self._joint(anchors, anchors[:POINTS_AT_ONCE])[1][:_ANCHORS, :_ANCHORS]
        values, vectors = np.linalg.eigh(among)
        kept = values > max(1e-8 * values[-1], 0)
        return anchors, vectors[:, kept] @ rng.normal(scale=values[kept] ** -0.5)

    def _joint(self, anchors: Floats, x: Floats) -> tuple[Floats, Floats]:
        mean, covariance = joint(self._predictive, np.vstack([anchors, x]), -1)
        return np.asarray(mean), np.asarray(covariance)


def _exploration(view: View, data: Data) -> float:
    """Plain expected improvement would explore for longer than a budget lasts in two cases."""
    count = np.count_nonzero(np.logical_or(data.observed, data.pending))
    if view.informed:  # a history is there to give a good result soon
        return min(0.4 + count / 25, 1.0)
    # With many parameters, somewhere is always unknown enough to beat refining the best point.
    # So every other ask refines.
    return float(np.clip(3 / len(view.encoding.modelled), 0.35, 1.0)) if count % 2 else 1.0


class _Limit(NamedTuple):
    """A function that should stay below `threshold`."""

    predictive: Predictive
    threshold: float
    doubt: float  # the share of the predictive's spread that counts

    def log_chance(self, x: Floats) -> Floats:
        mean, variance, _ = predict(self.predictive, x)
        z = (self.threshold - mean) / (self.doubt * np.sqrt(variance + 1e-10))
        return acquisition.log_mean_exp(log_ndtr(z))


class _Wall(NamedTuple):
    """Where trials fail: a GP for the lie of the land, and a ball around each failure.

    The objective's model learns nothing there, so it stays keen on going back, and may be sure
    that nothing else is worth a try. No discount outweighs that, so these are walls. The balls
    mark an edge more sharply than a GP can, and shrink as successes come closer.
    """

    limit: _Limit
    worked: Floats
    failed: Floats
    gaps: Floats  # from each failure to the nearest success
    wary: bool  # whether trials fail so often that it looks like an edge, and not like bad luck

    def log_chance(self, x: Floats) -> Floats:
        chance = self.limit.log_chance(x)
        radii = _REACH * self.gaps
        if self.wary:
            # Near the edge, keep closer to a success than to a failure. Far from it distances
            # mean little, least of all in many dimensions, and that would end all exploring.
            safety = cdist(x, self.worked).min(axis=1, initial=1.0, keepdims=True)
            near = np.minimum(3 * self.gaps, 0.5)
            radii = np.maximum(radii, np.minimum(safety * _REACH / (1 - _REACH), near))
        depth = np.maximum(np.max(1 - cdist(x, self.failed) / radii, axis=1), 0)
        depth += np.log1p(np.maximum(-chance - 50, 0))
        return np.asarray(chance - _FORBIDDEN * depth)


class Scorer:
    """Conditions the models on the evidence, and then scores codes. Use it inside `numerics`.

    Attributes:
        chains: The chains' states, advanced.
        groups: Sets of parameters that the model believes to act together, if it says.
        leaders: The codes of the most promising results, best first.
    """

    def __init__(
        self, setup: Setup, view: View, evidence: Evidence, chains: Chains, rng: np.random.Generator
    ) -> None:
        self._unit, self._view, self._rng, self.chains = setup.encoding, view, rng, dict(chains)
        chosen = setup.acquisition
        self._acquire = chosen if callable(chosen) else getattr(acquisition, chosen)

        x, y, noise, _ = evidence.scaled(view)
        data = pad(
            x, y, noise, view.encoding.columns(evidence.pending), fill=view.encoding.centre()
        )
        predictive, self.chains["objective"] = follow(
            view.model,
            data,
            view.encoding.owners,
            Sweep(**view.sampler),
            chains.get("objective", b""),
            setup.num_draws,
            rng,
        )
        fitted = view.orientation * np.asarray(predictive.fitted)
        if not np.all(np.isfinite(fitted)):
            raise FloatingPointError("The model's covariance could not be factorised.")
        order = np.lexsort([fitted[:, : len(y)].mean(axis=0), ~evidence.eligible])
        self.leaders = evidence.codes[order[:5]]
        self.groups = _groups(predictive, view)

        counted = data.pending.copy()
        counted[: len(y)] = evidence.eligible if evidence.eligible.any() else True
        # With nothing to improve on, a distant `best` makes the lowest mean the best point.
        best = fitted[:, counted].min(axis=1) if counted.any() else fitted.max(axis=1) + 20
        seed = int(rng.integers(2**32))
        self._belief = _Belief(predictive, view, best, self.leaders[:1], seed)
        self._pending = self._unit.columns(evidence.pending)
        self._none_feasible = len(y) > 0 and np.all(np.any(evidence.constraints > 0, axis=1))
        self._limits: list[_Limit | _Wall] = [
            self._constraint(f"constraint {index}", evidence.codes, values)
            for index, values in enumerate(evidence.constraints.T)
        ]
        if len(evidence.failed):
            self._limits.append(self._wall(evidence))

    def __call__(self, codes: Floats) -> Floats:
        x = self._view.encoding.columns(codes)
        score = np.array(self._acquire(self._belief, x), dtype=float)
        if score.shape != (len(x),):
            raise ValueError(f"An acquisition must give one score a point, not {score.shape}.")
        if self._none_feasible:  # then feasibility is all that counts
            score[:] = 0.0
        if self._limits or len(self._pending):
            unit = self._unit.columns(codes)
            score += sum(limit.log_chance(unit) for limit in self._limits)
            squares = cdist(unit, self._pending, "sqeuclidean") / _PENDING_RADIUS**2
            score += np.sum(np.log((squares + 1e-12) / (1 + squares)), axis=1)
        return np.asarray(np.fmax(score, -1e100))  # NaN too

    def _constraint(self, name: str, codes: Floats, values: Floats) -> _Limit:
        codes, values = codes[~np.isnan(values)], values[~np.isnan(values)]
        largest = 2 * np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
        values = np.clip(values, -largest, largest)
        scale = scaling.SCALERS["standard"](values).forward
        return self._limit(name, codes, scale(values), float(scale(np.array(0.0))), 1.0)

    def _wall(self, evidence: Evidence) -> _Wall:
        worked, failed = evidence.codes, evidence.failed
        good, bad = self._unit.columns(worked), self._unit.columns(failed[-MAX_ROWS:])
        gaps = cdist(bad, good).min(axis=1, initial=1.0) + 1e-12
        worked, failed = thin(worked, MAX_ROWS // 2), thin(failed, MAX_ROWS // 2)
        labels = np.repeat([-1.0, 1.0], [len(worked), len(failed)])
        threshold = max(0.0, labels.mean() + 0.2)
        limit = self._limit("failure", np.vstack([worked, failed]), labels, threshold, 0.1)
        return _Wall(limit, good, bad, gaps, wary=evidence.setbacks > 1)

    def _limit(self, name: str, codes: Floats, y: Floats, threshold: float, doubt: float) -> _Limit:
        data, saved = pad(self._unit.columns(codes), y), self.chains.get(name, b"")
        predictive, self.chains[name] = follow(
            GP(), data, self._unit.owners, Sweep(), saved, 4, self._rng
        )
        return _Limit(predictive, threshold, doubt)


def _groups(predictive: Predictive, view: View) -> list[list[int]]:
    places = np.array([view.encoding.position[name] for name in view.encoding.modelled])
    draws = predictive.target.partitions(predictive.draws, len(places))
    found = {
        tuple(places[labels == label].tolist())
        for labels in (() if draws is None else draws)
        for label in np.unique(labels)
    }
    return [list(group) for group in sorted(found)]
