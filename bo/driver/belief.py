"""What an acquisition sees of the objective: its predictive, and the value to improve on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.outcomes import Forecast
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.space import Floats


def moved_inside(codes: Floats, region: Region) -> Floats:
    """The region's nearest points. They are what to improve on while no result is eligible."""
    return region.project(np.nan_to_num(region.encoding.to_unit(codes), nan=0.5).clip(0, 1))


class ObjectiveBelief:
    """The `acquisition.Belief` that a forecast gives.

    Args:
        forecast: The objective's.
        seed: Seeds the function that `path` draws.
        region: If it fixes values, the best is the best with those values.

    Attributes:
        incumbents: The codes of the most promising results, best first.
    """

    def __init__(self, forecast: Forecast, seed: int, region: Region) -> None:
        self.forecast, self.seed, self.moments = forecast, seed, forecast.moments
        self.columns = forecast.outcome.surrogate.encoding.columns
        eligible = np.array([region.admits(trial) for trial in forecast.outcome.trials], bool)
        fitted, results = forecast.fitted, len(eligible)
        order = np.lexsort([fitted[:, :results].mean(axis=0), ~eligible])
        self.incumbents = forecast.outcome.codes[order[: policy.INCUMBENTS]]

        codes, pending = forecast.outcome.codes, forecast.outcome.pending
        counted = np.append(eligible, np.ones(fitted.shape[1] - results, bool))  # pending ones too
        if results and not eligible.any():
            codes = region.under_fixed(moved_inside(self.incumbents, region), pending)
            self.best = self.moments(self.columns(codes))[0].min(axis=1, keepdims=True)
        elif counted.any() and region.fixed:
            codes = region.under_fixed(codes[eligible], pending)
            self.best = self.moments(self.columns(codes))[0].min(axis=1, keepdims=True)
        elif counted.any():
            self.best = fitted[:, counted].min(axis=1, keepdims=True)
        else:  # with nothing to improve on, a distant value makes the lowest mean the best point
            centre = forecast.moments(forecast.outcome.surrogate.encoding.centre())[0]
            self.best = centre + policy.NO_INCUMBENT_MARGIN
        self.exploration = 1.0
        # A history is to give one good result soon. A front needs breadth.
        if forecast.outcome.surrogate.facts.informed and len(region.settings.objectives) == 1:
            gained = fitted.shape[1] / policy.LEARNED_EXPLORATION_TRIALS
            self.exploration = min(policy.LEARNED_EXPLORATION + gained, 1.0)

    @property
    def unit(self) -> float:
        """The spread of the scores, which is 1 unless they are in the user's units."""
        outcome, fitted = self.forecast.outcome, self.forecast.fitted
        if not outcome.surrogate.units.keeps_sign or not fitted.size:
            return 1.0
        return float(np.std(fitted) or 1.0)

    def path(self, x: Floats) -> Floats:
        outcome = self.forecast.outcome
        return np.asarray(outcome.orientation * self._path(outcome.surrogate.rows(x)))

    def folded(self, scores: Floats) -> Floats:
        """With a target, the scores' distances from it."""
        outcome = self.forecast.outcome
        if outcome.target is None:
            return scores
        return np.abs(scores - outcome.scaling.forward(np.array(outcome.target)))

    def score_of(self, loss: float) -> Floats:
        """The folded score of the objective's loss, which with a target is a distance."""
        outcome = self.forecast.outcome
        return self.folded(outcome.scaling.forward(np.array(loss + (outcome.target or 0))))

    def groups(self) -> list[list[int]]:
        """Sets of parameters that some draw has acting together, by their places in the space."""
        encoding = self.forecast.outcome.surrogate.own_encoding
        places = np.array([encoding.position[name] for name in encoding.sources])
        draws = self.forecast.predictive.partitions(len(places))
        found = {
            tuple(dict.fromkeys(places[labels == label].tolist()))
            for labels in (() if draws is None else draws)
            for label in np.unique(labels)
        }
        return [list(group) for group in sorted(found)]

    @cached_property
    def _path(self) -> Callable[[Any], Floats]:
        """An exact draw at points at every distance from the best, and smooth between them."""
        rng, encoding = np.random.default_rng(self.seed), self.forecast.outcome.surrogate.encoding
        unit = rng.random((policy.PATH_ANCHORS, len(encoding.space)))
        if len(self.incumbents):
            centre = np.clip(np.nan_to_num(encoding.to_unit(self.incumbents[:1]), nan=0.5), 0, 1)
            reach = np.minimum(np.geomspace(*policy.PATH_REACH, len(unit)), 1)
            unit = centre + reach[:, None] * (unit - centre)
        anchors = encoding.columns(encoding.from_unit(unit))
        return self.forecast.predictive.path(self.forecast.outcome.surrogate.rows(anchors), rng)
