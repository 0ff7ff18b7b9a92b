"""From losses (results with lower better) to the numbers that a model sees, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayeszoo.bo.parameters import Floats

# The first results come from a design, so they show the ordinary spread of the objective.
# Later ones crowd near the best, and would make every ordinary result look like an outlier.
_EARLY = 12


class Scaling(NamedTuple):
    """An increasing map through knots: linear between them, and linear beyond."""

    losses: Floats
    scores: Floats

    def forward(self, losses: Floats) -> Floats:
        return _through(self.losses, self.scores, losses)

    def inverse(self, scores: Floats) -> Floats:
        return _through(self.scores, self.losses, scores)


Scaler = Callable[[Floats], Scaling]


def _through(knots: Floats, images: Floats, at: Floats) -> Floats:
    # A tail's slope comes from half of the knots, as the outermost two may nearly tie.
    above, below = len(knots) // 2, (len(knots) - 1) // 2
    low = (images[above] - images[0]) / (knots[above] - knots[0])
    high = (images[-1] - images[below]) / (knots[-1] - knots[below])
    tails = low * np.minimum(at - knots[0], 0) + high * np.maximum(at - knots[-1], 0)
    return np.asarray(np.interp(at, knots, images) + tails)


def affine(level: float, spread: float) -> Scaling:
    spread = max(spread, 1e-12 * abs(level))  # wide enough for the two knots to differ
    return Scaling(np.array([level - spread, level + spread]), np.array([-1.0, 1.0]))


def raw(losses: Floats) -> Scaling:
    """No change, not even in the last digit of a tiny loss."""
    return Scaling(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def standard(losses: Floats, ordinary: float = 4.0) -> Scaling:
    """Zero mean and unit variance, after a bad tail has been drawn in by a logarithm.

    Ordinary results are only shifted and stretched, so a sum stays a sum. They reach
    `ordinary` times as far above the best result as the median does. If the results span
    decades, the tail's start follows the search down.
    """
    knots = np.unique(losses)
    if len(knots) < 2:
        level = float(knots[0]) if len(knots) else 0.0
        return affine(level, abs(level) or 1.0)
    level = max(np.median(losses), np.median(losses[:_EARLY]))
    if _spans_decades(losses[:_EARLY] - knots[0]):  # then there is no ordinary spread to keep
        level = np.median(knots)
    height = level - knots[0] or np.median(knots) - knots[0]
    heights = (knots - knots[0]) / height
    damped = np.minimum(heights, ordinary) + np.log1p(np.maximum(heights - ordinary, 0))
    each = damped[np.searchsorted(knots, losses)]
    return _increasing(knots, (damped - each.mean()) / each.std())


def _spans_decades(heights: Floats) -> bool:
    """Whether the five worst are large factors apart, and not only an outlier or two."""
    worst = np.unique(heights[heights > 0])[-5:]
    return len(worst) == 5 and bool(np.all(worst[2:] / [5, 30, 100] > worst[0]))


def ranks(losses: Floats) -> Scaling:
    """Normal scores of the ranks; ties share their middle rank."""
    knots, counts = np.unique(losses, return_counts=True)
    if len(knots) < 2:
        return standard(losses)
    return Scaling(knots, ndtri((np.cumsum(counts) - counts / 2) / len(losses)))


def _increasing(losses: Floats, scores: Floats) -> Scaling:
    """Without the knots that rounding has made level."""
    scores, first = np.unique(scores, return_index=True)
    return Scaling(losses[first], scores)


SCALERS: dict[str, Scaler] = {"standard": standard, "ranks": ranks, "raw": raw}


def absurd(losses: Floats) -> NDArray[np.bool_]:
    """Which losses are infinite, or a stand-in for infinity such as 1e50 among values near 1.

    No smooth model fits such a cliff, so they count as places to avoid, and not as numbers.
    """
    found = ~np.isfinite(losses)
    if np.any(np.abs(losses) < 1e20):
        found |= np.abs(losses) > 1e30
    knots = np.unique(losses[~found])
    early_below = np.searchsorted(np.unique(losses[~found][:_EARLY]), knots[:-1], side="right")
    below = np.maximum(knots[:-1] - knots[:1], np.abs(knots[:-1]))  # near ties make no cliff
    # Nor do results that are nearly zero: a stand-in is large, or else always the same.
    artificial = (knots[1:] >= 1e3) | (knots[1:] == knots[-1:])
    cliffs = (early_below >= 3) & (np.diff(knots) > 1e4 * below) & artificial
    return found | (losses > knots[np.argmax(cliffs)]) if cliffs.any() else found


@dataclass(frozen=True, eq=False)
class LearnedScaling:
    """The scaling that a model was trained under, applied to a new task.

    Attributes:
        kind: "shared" for one map over all tasks; "ranks" or "standard" for one a task.
        pooled: The map for the whole history. A task's own takes over from its first result.
        spread: The typical spread within a past task, lent to a task that has shown little.
    """

    kind: str
    pooled: Scaling
    spread: float

    def __call__(self, losses: Floats) -> Scaling:
        if self.kind == "shared":
            return self._shared(losses)
        if len(losses) == 0:
            return self.pooled
        if np.ptp(losses) == 0:
            return affine(float(losses[0]), self.spread)
        return self._widened(SCALERS[self.kind](losses), len(losses))

    def _widened(self, own: Scaling, count: int) -> Scaling:
        """Beyond a task's first few results, which may nearly tie, the past spread still counts."""
        slope = np.ptp(own.losses) / np.ptp(own.scores)
        if count > _EARLY or slope >= self.spread:
            return own
        reach = 4 * slope * (self.spread / slope) ** (4 / count**2)
        return Scaling(
            np.hstack([own.losses[0] - reach, own.losses, own.losses[-1] + reach]),
            np.hstack([own.scores[0] - 4, own.scores, own.scores[-1] + 4]),
        )

    def _shared(self, losses: Floats) -> Scaling:
        """The pooled map, with results far worse than any past one drawn in."""
        top = self.pooled.scores[-1] + 3
        wild = np.unique(losses[self.pooled.forward(losses) > top])
        if len(wild) == 0:
            return self.pooled
        scores = top + np.log1p(self.pooled.forward(wild) - top)
        return _increasing(
            np.concatenate([self.pooled.losses, self.pooled.inverse(np.array([top])), wild]),
            np.concatenate([self.pooled.scores, [top], scores]),
        )
