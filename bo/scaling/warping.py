"""The scaling "warped": standard scores z, made less skewed by a Yeo-Johnson warp.

    w = sign(z) ((1 + |z|)^p - 1) / p,     p = power if z > 0, and else 2 - power

A power of 1 changes nothing, and a lower one draws in the bad results. w is standardised again.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import yeojohnson

from bayeszoo.bo.scaling.maps import TAIL, Scaling, Tail, increasing, standard
from bayeszoo.bo.space import Floats

# Beyond 0 and 2 the warp has a ceiling or a floor, under which results can no longer be told apart.
POWERS = np.linspace(0, 2, 9)
# A search avoids bad points, so worse results than any so far are common. The warp holds for them
# too, up to these multiples of the results' range above the best. Further out it is linear.
_BEYOND = (2, 4, 8)


def warped(
    losses: Floats, power: float | None = None, tail: Tail = TAIL, *, extended: bool = True
) -> Scaling:
    """By default with the power under which the scores are most likely to be a normal sample.

    Unless it is `extended`, it is linear beyond the worst loss.
    """
    if len(np.unique(losses)) < 3:
        return standard(losses, tail)
    count, best, span = len(losses), float(losses.min()), float(np.ptp(losses))
    beyond = [loss for times in _BEYOND if extended and (loss := best + times * span) < np.inf]
    knots = np.append(losses, beyond)
    z = standard(losses, tail, beyond).forward(knots)
    if power is None:
        power = POWERS[np.argmax(warps(z[:count], POWERS)[1])]
    w = yeojohnson(z, power)
    return increasing(knots, (w - w[:count].mean()) / w[:count].std())


def likeliest_power(losses: Floats, misfit: Callable[[Floats], Floats], tail: Tail = TAIL) -> float:
    """The power under which a fitted model best explains the losses, whatever their amplitude.

        maximise     sum of log slopes - n / 2 * log(misfit)

    The results alone would mislead. A search crowds them near the best, which looks like skew, and
    a warp would spoil a sum that the model has found.

    Args:
        losses: At least three different ones.
        misfit: The squared Mahalanobis distance of each row of scores from the model's prior.
        tail: As for the standard scaling.
    """
    scores, log_slopes = warps(standard(losses, tail).forward(losses), POWERS)
    return float(POWERS[np.argmax(log_slopes - len(losses) / 2 * np.log(misfit(scores)))])


def warps(z: Floats, powers: Floats) -> tuple[Floats, Floats]:
    """For each power: the standardised w, and the sum of the logarithms of its slopes at z."""
    w = np.array([yeojohnson(z, power) for power in powers])
    log_slopes = (powers - 1) * np.sum(np.sign(z) * np.log1p(np.abs(z)))
    mean, spread = w.mean(axis=1, keepdims=True), w.std(axis=1, keepdims=True)
    return (w - mean) / spread, log_slopes - len(z) * np.log(spread[:, 0])
