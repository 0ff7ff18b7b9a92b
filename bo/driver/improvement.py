"""Log expected hypervolume improvement (Ament et al. 2023), in the user's units.

The space that the front does not dominate is split into boxes. The objectives have independent
chains, so with the front held at the posterior means, the mean over draws factorises:

    EHVI = sum over boxes of the product over objectives of (gain(upper) - gain(lower))
    gain(c) = E max(c - loss, 0) = the integral of P(loss < t) up to c

With one objective this is expected improvement, which is how a target is approached.
"""

from collections.abc import Sequence

import numpy as np

from bayeszoo.bo import pareto
from bayeszoo.bo.acquisition import log_mean_exp, log_unit_improvement, narrowed
from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.belief import ObjectiveBelief
from bayeszoo.bo.driver.evidence import thin
from bayeszoo.bo.space import Floats

# A pool is scored so many rows at a time, since each row takes a number for every box.
_POINTS_AT_ONCE = 1024


class Improvement:
    """Scores rows of codes.

    Args:
        beliefs: One for each objective.
        front: The losses to improve on.
        reference: Losses beyond which nothing counts.
        rng: Draws the scalarisations, if there are too many objectives or boxes.
    """

    def __init__(
        self,
        beliefs: Sequence[ObjectiveBelief],
        front: Floats,
        reference: Floats,
        rng: np.random.Generator,
    ) -> None:
        is_exact = len(beliefs) <= policy.EXACT_OBJECTIVES
        boxes = pareto.split(front, reference, policy.MOST_BOXES) if is_exact else None
        if boxes is None:
            boxes = scalarised_boxes(front, reference, rng)
        self.parts = []
        for belief, ends in zip(beliefs, np.transpose(boxes, (2, 0, 1)), strict=True):
            gain = Gain(belief, ends[np.isfinite(ends)])
            self.parts.append((gain, np.searchsorted(gain.knots, ends)))

    def __call__(self, codes: Floats) -> Floats:
        starts = range(0, len(codes), _POINTS_AT_ONCE)
        return np.concatenate([self._score(codes[k : k + _POINTS_AT_ONCE]) for k in starts])

    def _score(self, codes: Floats) -> Floats:
        total = np.zeros(())
        for gain, (lower, upper) in self.parts:
            logs = gain(codes)
            total = total + log_difference(logs[upper], logs[lower])
        with np.errstate(divide="ignore"):
            return np.asarray(log_mean_exp(total) + np.log(len(total)))


class Gain:
    """log gain(c) of one objective, `(knots, points)`. Its scaling is linear between the knots.

    Attributes:
        knots: The losses c, in order. The first is the least possible, where the gain is 0.
    """

    def __init__(self, belief: ObjectiveBelief, wanted: Floats) -> None:
        self.belief, outcome = belief, belief.forecast.outcome
        self.scaling, self.target = outcome.scaling, outcome.target
        bends = thin(self.scaling.losses, policy.SCALING_KNOTS)
        least = outcome.bounds[0]
        if self.target is not None:
            bends, least = np.abs(bends - self.target), 0.0
        knots = np.concatenate([[least], wanted, bends[bends < wanted.max()]])
        self.knots = np.unique(np.maximum(knots, least))

    def __call__(self, codes: Floats) -> Floats:
        mean, sd = narrowed(self.belief, self.belief.columns(codes))
        if self.target is None:
            pieces = self._integrals(self.knots, mean, sd, np.ones(()))
        else:
            # P(|f - target| < t) is a difference of two tails. Take those that are small.
            side = np.where(mean > self.scaling.forward(np.array(self.target)), 1.0, -1.0)
            tails = (self._integrals(self.target + s * self.knots, mean, sd, side) for s in (1, -1))
            pieces = log_difference(*tails)
        with np.errstate(divide="ignore"):
            sums = np.logaddexp.accumulate(log_mean_exp(np.moveaxis(pieces, 1, 0)))
        return np.vstack([np.full(len(codes), -np.inf), sums])

    def _integrals(self, knots: Floats, mean: Floats, sd: Floats, side: Floats) -> Floats:
        """Log integrals of P(side * f < side * t) between the knots, `(pieces, draws, points)`."""
        is_open = np.isinf(knots[0])
        if is_open:  # a stand-in knot gives the slope of the scaling's tail
            knots = np.append(self.scaling.inverse(self.scaling.forward(knots[1]) - 1), knots[1:])
        scores = self.scaling.forward(knots)
        logs = np.log(sd) + log_unit_improvement(side * (scores[:, None, None] - mean) / sd)
        logs[0] = -np.inf if is_open else logs[0]
        slopes = np.abs(np.diff(knots)) / np.maximum(np.abs(np.diff(scores)), 1e-300)
        return np.asarray(
            log_difference(logs[1:], logs[:-1]) + np.log(slopes + 1e-300)[:, None, None]
        )


def scalarised_boxes(front: Floats, reference: Floats, rng: np.random.Generator) -> pareto.Boxes:
    """For each of some random weights w, the box of losses that raise a Chebyshev scalarisation:

        min over objectives of (reference - loss) / w          (Golovin and Zhang 2020)

    The boxes overlap, and lie along the front.
    """
    gains = reference - front[np.all(front < reference, axis=1)]
    weights = np.abs(rng.standard_normal((policy.SCALARISATIONS, len(reference))))
    weights *= gains.max(axis=0) if len(gains) else 1.0
    reached = np.min(gains[:, None] / weights, axis=2).max(axis=0, initial=0.0)
    upper = reference - reached[:, None] * weights
    return pareto.Boxes(np.full_like(upper, -np.inf), upper)


def log_difference(a: Floats, b: Floats) -> Floats:
    """log |exp(a) - exp(b)|."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.maximum(a, b) + np.log(-np.expm1(np.fmin(-np.abs(a - b), 0))))
