"""What a result at some fidelity would tell of the objective at the top one.

A cheap result y moves the mean of f, the objective at the top, by a normal amount with variance

    Cov(f, y)^2 / Var(y)

So its worth is the expected improvement with that variance, over the best mean among the points
already tried at that fidelity or above: the knowledge gradient, at the point itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.outcomes import Forecast
from bayeszoo.bo.space import Floats


@dataclass(frozen=True, eq=False)
class Revealed(Forecast):
    """The forecast of the top fidelity, with as much variance as a result at `level` can remove.

    It ignores the fidelity of the points that it is given.
    """

    level: float

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        surrogate = self.outcome.surrogate
        top = surrogate.encoding.at_fidelity(x)
        if surrogate.encoding.space.is_top({str(surrogate.encoding.space.fidelity): self.level}):
            return super().moments(top)
        cheap = surrogate.encoding.at_fidelity(x, self.level)
        mean, cheap_mean, shared, variance = self.predictive.pairs(
            surrogate.rows(top), surrogate.rows(cheap)
        )
        offsets, cheap_offsets = mean - mean.mean(axis=0), cheap_mean - cheap_mean.mean(axis=0)
        shared = np.mean(shared + offsets * cheap_offsets, axis=0, keepdims=True)
        variance = np.mean(variance + cheap_offsets**2, axis=0, keepdims=True)
        mean = self.outcome.orientation * mean.mean(axis=0, keepdims=True)
        return mean, shared**2 / np.maximum(variance, 1e-300)

    def _own_means(self) -> Floats:
        outcome = self.outcome
        codes = [outcome.codes] if outcome.pending is None else [outcome.codes, outcome.pending]
        x = outcome.surrogate.encoding.columns(np.vstack(codes))
        return self.moments(x)[0] if len(x) else np.zeros((1, 0))


def per_run_cost(
    worth: Callable[[Floats], Floats], forecast: Forecast
) -> Callable[[Floats], Floats]:
    """A logarithmic worth, over what a run is expected to cost if only good ones are finished."""
    if forecast.outcome.target is not None or forecast.outcome.surrogate.units.keeps_sign:
        return worth
    good = forecast.fitted.mean(axis=0).min() + policy.FINISHED_WITHIN

    def score(codes: Floats) -> Floats:
        mean, variance = forecast.moments(forecast.outcome.surrogate.encoding.columns(codes))
        finishes = ndtr((good - mean) / np.sqrt(variance + 1e-4)).mean(axis=0)
        return np.asarray(worth(codes) - np.log(policy.STOPPED_COST + finishes))

    return score


def revealed(forecast: Forecast, level: float) -> Revealed:
    return Revealed(forecast.outcome, forecast.predictive, forecast.chain, level)
