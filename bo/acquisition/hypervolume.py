"""Log expected hypervolume improvement (Ament et al. 2023), in the user's units.

The space that the front does not dominate is split into boxes. The objectives have independent
chains, so with the front held at the posterior means, the mean over draws factorises:

    EHVI = sum over boxes of the product over objectives of (gain(upper) - gain(lower))
    gain(c) = E max(c - loss, 0) = the integral of P(loss < t) up to c

With one objective this is expected improvement, which is how a target is approached.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeszoo.bo import pareto
from bayeszoo.bo.acquisition.belief import Belief, narrowed
from bayeszoo.bo.acquisition.logarithms import log_difference, log_mean_exp, log_unit_improvement
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.scaling.maps import Scaling
from bayeszoo.bo.space import Floats
from bayeszoo.bo.thinning import thin

# A pool is scored so many rows at a time, since each row takes a number for every box.
_POINTS_AT_ONCE = 1024
# With more objectives or boxes than these, the hypervolume gives way to so many scalarisations.
_EXACT_OBJECTIVES = 4
_MOST_BOXES = 2000
_SCALARISATIONS = 32
# The improvement follows so many of a scaling's bends, beside those at the front.
_SCALING_KNOTS = 6


class Goal(NamedTuple):
    """What is wanted of an outcome, and how a belief's values stand for it.

    Attributes:
        objective: In the user's units.
        sign: A result times this is a loss.
        scaling: From losses to the belief's values.
    """

    objective: Objective
    sign: float
    scaling: Scaling

    @property
    def target(self) -> float | None:
        """The loss to come close to, if that is what is wanted."""
        return None if self.objective.target is None else self.sign * self.objective.target

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest loss that the objective's bounds allow."""
        low, high = sorted(self.sign * end for end in self.objective.limits)
        return low, high

    def loss(self, scores: Floats) -> Floats:
        """The objective's loss at a belief's values. With a target, it is the distance."""
        return self.objective.loss(self.sign * np.clip(self.scaling.inverse(scores), *self.bounds))

    def offsets(self, scores: Floats) -> Floats:
        """A belief's values, less that of the target if there is one."""
        return (
            scores if self.target is None else scores - self.scaling.forward(np.array(self.target))
        )

    def folded(self, scores: Floats) -> Floats:
        """A belief's values; or with a target, their distances from it."""
        return scores if self.target is None else np.abs(self.offsets(scores))


class Improvement:
    """Scores rows of `x`.

    Args:
        beliefs: One for each objective.
        goals: Likewise.
        front: The losses to improve on.
        reference: Losses beyond which nothing counts.
        rng: Draws the scalarisations, if there are too many objectives or boxes.
    """

    def __init__(
        self,
        beliefs: Sequence[Belief],
        goals: Sequence[Goal],
        front: Floats,
        reference: Floats,
        rng: np.random.Generator,
    ) -> None:
        is_exact = len(beliefs) <= _EXACT_OBJECTIVES
        boxes = pareto.split(front, reference, _MOST_BOXES) if is_exact else None
        if boxes is None:
            boxes = scalarised_boxes(front, reference, rng)
        self.parts = []
        for belief, goal, ends in zip(beliefs, goals, np.transpose(boxes, (2, 0, 1)), strict=True):
            gain = Gain(belief, goal, ends[np.isfinite(ends)])
            self.parts.append((gain, np.searchsorted(gain.knots, ends)))

    def __call__(self, x: Floats) -> Floats:
        starts = range(0, len(x), _POINTS_AT_ONCE)
        return np.concatenate([self._score(x[k : k + _POINTS_AT_ONCE]) for k in starts])

    def _score(self, x: Floats) -> Floats:
        total = np.zeros(())
        for gain, (lower, upper) in self.parts:
            logs = gain(x)
            total = total + log_difference(logs[upper], logs[lower])
        with np.errstate(divide="ignore"):
            return np.asarray(log_mean_exp(total) + np.log(len(total)))


class Gain:
    """log gain(c) of one objective, `(knots, points)`. Its scaling is linear between the knots.

    Attributes:
        knots: The losses c, in order. The first is the least possible, where the gain is 0.
    """

    def __init__(self, belief: Belief, goal: Goal, wanted: Floats) -> None:
        self.belief, self.scaling, self.target = belief, goal.scaling, goal.target
        bends = thin(self.scaling.losses, _SCALING_KNOTS)
        least = goal.bounds[0]
        if self.target is not None:
            bends, least = np.abs(bends - self.target), 0.0
        knots = np.concatenate([[least], wanted, bends[bends < wanted.max()]])
        self.knots = np.unique(np.maximum(knots, least))

    def __call__(self, x: Floats) -> Floats:
        mean, sd = narrowed(self.belief, x)
        if self.target is None:
            pieces = self._integrals(self.knots, mean, sd, np.ones(()))
        else:
            # P(|f - target| < t) is a difference of two tails. Take those that are small.
            side = np.where(mean > self.scaling.forward(np.array(self.target)), 1.0, -1.0)
            tails = (self._integrals(self.target + s * self.knots, mean, sd, side) for s in (1, -1))
            pieces = log_difference(*tails)
        with np.errstate(divide="ignore"):
            sums = np.logaddexp.accumulate(log_mean_exp(np.moveaxis(pieces, 1, 0)))
        return np.vstack([np.full(len(x), -np.inf), sums])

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
    weights = np.abs(rng.standard_normal((_SCALARISATIONS, len(reference))))
    weights *= gains.max(axis=0) if len(gains) else 1.0
    reached = np.min(gains[:, None] / weights, axis=2).max(axis=0, initial=0.0)
    upper = reference - reached[:, None] * weights
    return pareto.Boxes(np.full_like(upper, -np.inf), upper)
