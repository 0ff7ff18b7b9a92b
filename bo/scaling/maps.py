"""From losses (results with lower better) to the numbers that a model sees, and back."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayeszoo.bo.space import Floats


class Tail(NamedTuple):
    """Where the standard scaling starts to draw in bad results."""

    early: int  # this many first results are still scattered, and show the ordinary spread
    ordinary: float  # the tail starts this many typical heights above the best
    decades: tuple[float, float, float]  # the three worst over the fifth worst, if decades apart
    scattered: int | None = None  # fewer than `early`, where a search may have crowded those


TAIL = Tail(early=12, ordinary=4.0, decades=(5.0, 30.0, 100.0))
# The logarithm of a cost has so many knots, which reach this factor beyond the costs so far.
_COST_KNOTS = 64
_COST_REACH = 100


class Scaling(NamedTuple):
    """An increasing map through knots: linear between them, and linear beyond."""

    losses: Floats
    scores: Floats

    def forward(self, losses: Floats) -> Floats:
        """What the model sees of those losses."""
        return _through(self.losses, self.scores, losses)

    def inverse(self, scores: Floats) -> Floats:
        """The losses that the model's numbers stand for."""
        return _through(self.scores, self.losses, scores)

    def slope(self, losses: Floats) -> Floats:
        """Of `forward`, smoothed over the neighbouring knots."""
        apart = np.diff(self.scores, prepend=-np.inf) > 1e-9 * np.ptp(self.scores)  # no near ties
        knots, scores = self.losses[apart], self.scores[apart]
        return np.asarray(np.interp(losses, knots, np.gradient(scores, knots)))


Scaler = Callable[[Floats], Scaling]  # fits a scaling to the losses so far, in order of arrival


def _through(knots: Floats, images: Floats, at: Floats) -> Floats:
    # A tail's slope comes from half of the knots, as the outermost two may nearly tie.
    above, below = len(knots) // 2, (len(knots) - 1) // 2
    own, their = magnitude(knots), magnitude(images)  # or a slope might overflow
    knots, images, at = knots / own, images / their, at / own
    low = (images[above] - images[0]) / (knots[above] - knots[0])
    high = (images[-1] - images[below]) / (knots[-1] - knots[below])
    tails = low * np.minimum(at - knots[0], 0) + high * np.maximum(at - knots[-1], 0)
    return np.asarray(their * (np.interp(at, knots, images) + tails))


def magnitude(numbers: Floats) -> float:
    """A power of two near the largest. To divide by it is exact, and makes squares safe."""
    return math.ldexp(1.0, math.frexp(np.abs(numbers).max(initial=0.0))[1] - 1)


def affine(level: float, spread: float) -> Scaling:
    """`(loss - level) / spread`."""
    spread = max(spread, 1e-12 * abs(level))  # wide enough for the two knots to differ
    return Scaling(np.array([level - spread, level + spread]), np.array([-1.0, 1.0]))


def raw(losses: Floats) -> Scaling:
    """No change, not even in the last digit of a tiny loss."""
    return Scaling(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


def plain(losses: Floats) -> Scaling:
    """Zero mean and unit variance."""
    knots, unit = np.unique(losses), magnitude(losses)
    if len(knots) < 2:
        return _constant(knots)
    return affine(unit * np.mean(losses / unit), unit * np.std(losses / unit))


def standard(losses: Floats, tail: Tail = TAIL, beyond: Sequence[float] = ()) -> Scaling:
    """Zero mean and unit variance, after a bad tail has been drawn in by a logarithm.

    With h a loss's height above the best, in units of the typical height, and c = `tail.ordinary`:

        min(h, c) + log(1 + max(h - c, 0))

    Ordinary results are only shifted and stretched, so a sum stays a sum. If the results span
    decades there is no ordinary spread to keep, and the tail's start follows the search down.
    The map also has knots at the worse losses `beyond`, which do not shape it.
    """
    knots = np.unique(losses)
    if len(knots) < 2:
        return _constant(knots)
    level = typical_loss(losses, tail)
    if _spans_decades(losses[: tail.early] - knots[0], tail.decades):
        level = float(np.median(knots))
    height = level - knots[0] or np.median(knots) - knots[0]
    knots = np.append(knots, beyond)
    damped = _damped((knots - knots[0]) / height, tail)
    each = damped[np.searchsorted(knots, losses)]
    return increasing(knots, (damped - each.mean()) / each.std())


def around(centre: float, losses: Floats) -> Scaling:
    """The same where the bad results lie on both sides, as they do of a target."""
    knots, distances = np.unique(losses), np.abs(losses - centre)
    height = typical_loss(distances, TAIL) if len(knots) > 1 else 0.0
    if not 0 < TAIL.ordinary * height < distances.max(initial=0.0):
        return plain(losses)
    knots = np.union1d(knots, centre + TAIL.ordinary * height * np.array([-1, 1]))
    damped = np.sign(knots - centre) * _damped(np.abs(knots - centre) / height, TAIL)
    each = damped[np.searchsorted(knots, losses)]
    return increasing(knots, (damped - each.mean()) / each.std())


def logarithmic(losses: Floats) -> Scaling:
    """Standardised logarithms, for costs. A cost of 0 lies just below the least other one."""
    paid = losses[losses > 0]
    if not len(paid) or not np.ptp(losses):
        return plain(losses)
    shift = paid.min() if len(paid) < len(losses) else 0.0
    beyond = np.geomspace(paid.min() / _COST_REACH, paid.max() * _COST_REACH, _COST_KNOTS)
    knots, each = np.union1d(losses, beyond), np.log(losses + shift)
    return increasing(knots, (np.log(knots + shift) - each.mean()) / each.std())


def _damped(heights: Floats, tail: Tail) -> Floats:
    excess = np.maximum(heights - tail.ordinary, 0)
    return np.asarray(np.minimum(heights, tail.ordinary) + np.log1p(excess))


def typical_loss(losses: Floats, tail: Tail) -> float:
    """The median, or that of the first results if it is worse: later ones crowd near the best."""
    return float(max(np.median(losses), np.median(losses[: tail.scattered or tail.early])))


def _spans_decades(heights: Floats, factors: tuple[float, float, float]) -> bool:
    """Whether the five worst are large factors apart, and not only an outlier or two."""
    worst = np.unique(heights[heights > 0])[-5:]
    return len(worst) == 5 and bool(np.all(worst[2:] / factors > worst[0]))


def discounted(losses: Floats, noise: Floats) -> Floats:
    """The losses to fit a scaling to: a reading that is noisier than others is drawn to the middle.

    With weights w = 1 / (tau^2 + noise^2), each distance from the weighted mean is multiplied by
    sqrt(w / max w). The signal's variance tau^2 makes the weighted squares add up to n - 1 (Paule
    and Mandel's estimate). Noise is NaN where it is not known.
    """
    noise, unit = np.nan_to_num(noise), np.ptp(losses) if len(losses) else 0
    if not unit or not np.ptp(noise):
        return losses
    heights, squares = (losses - losses.min()) / unit, np.minimum(noise / unit, 1e100) ** 2
    weights = 1 / (np.geomspace(1e-24, 1, 200)[:, None] + squares)
    middles = weights @ heights / weights.sum(axis=1)
    misfits = np.sum(weights * (heights - middles[:, None]) ** 2, axis=1)
    row = int(np.argmax(misfits <= len(losses) - 1))
    shares = np.sqrt(weights[row] / weights[row].max())
    return np.asarray(losses - (1 - shares) * unit * (heights - middles[row]))


def ranks(losses: Floats) -> Scaling:
    """Normal scores, `Phi^-1((rank - 1/2) / n)`; ties share their middle rank."""
    knots, counts = np.unique(losses, return_counts=True)
    if len(knots) < 2:
        return _constant(knots)
    return Scaling(knots, ndtri((np.cumsum(counts) - counts / 2) / len(losses)))


def _constant(knots: Floats) -> Scaling:
    level = float(knots[0]) if len(knots) else 0.0
    return affine(level, abs(level) or 1.0)


def increasing(losses: Floats, scores: Floats) -> Scaling:
    """The map through those knots, without the ones that rounding has made level."""
    scores, first = np.unique(scores, return_index=True)
    return Scaling(losses[first], scores)
