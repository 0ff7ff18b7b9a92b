"""From a model's predictive to a mean, a deviation and an interval in the user's units."""

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri

from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.scaling.maps import magnitude
from bayeszoo.bo.space import Floats

_LEVELS = (0.025, 0.975)
_NODES = ndtri((np.arange(32) + 0.5) / 32)  # evenly weighted, so that no far tail decides a mean


def summarise(
    outcome: Outcome,
    means: Floats,
    sds: Floats,
    samples: Floats | None = None,
    interval: tuple[Floats, ...] | None = None,
) -> pd.DataFrame:
    """The draws' predictives for `y`, taken back through the scaling.

    Beyond the worst result a warp may or may not hold, and its inverse grows very fast. So the
    interval allows for both, and the mean takes it to be straight there.

    Args:
        outcome: It has the scaling, and the bounds.
        means: `(draws, points)`.
        sds: Likewise.
        samples: `(draws, many, points)`. If given, the interval is theirs, and not that of normals.
        interval: Its two ends, if they are known already.
    """
    if samples is not None:  # they also stand in for the variance that a heavy tail lacks
        sds = np.where(np.isfinite(sds), sds, samples.std(axis=1))
        interval = tuple(np.quantile(samples, _LEVELS, axis=(0, 1)))
    means, sds = outcome.orientation * means, np.maximum(sds, 1e-300)

    if interval is None:
        scores = [_quantile(means, sds, level) for level in _LEVELS]
    else:
        scores = [outcome.orientation * end for end in interval]
    scalings = outcome.scaling, outcome.linear_beyond
    ends = np.sort([each.inverse(score) for score in scores for each in scalings], axis=0)[[0, -1]]
    low, high = outcome.goal.bounds
    # Normals stand in for the predictive below. If it keeps the bounds itself, to clip them would
    # only move its mean.
    keeps_bounds = (interval is not None) & (low <= ends[0]) & (ends[1] <= high)

    def inverse(scores: Floats) -> Floats:
        losses = outcome.linear_beyond.inverse(scores)
        return np.where(keeps_bounds, losses, np.clip(losses, low, high))

    first, second = np.zeros((2, means.shape[1]))
    centre = inverse(means.mean(axis=0))  # keeps the variance's digits
    unit = magnitude(outcome.scaling.losses)
    for node in _NODES / _NODES.std():
        offsets = (inverse(means + node * sds) - centre) / unit
        first += offsets.mean(axis=0) / len(_NODES)
        second += np.mean(offsets**2, axis=0) / len(_NODES)
    ends = outcome.sign * np.clip(ends, low, high) + 0.0  # no -0.0
    return pd.DataFrame(
        {
            "mean": outcome.sign * np.clip(centre + unit * first, low, high),
            "sd": unit * np.sqrt(np.maximum(second - first**2, 0)),
            "lower": np.minimum(*ends),
            "upper": np.maximum(*ends),
        }
    )


def _quantile(means: Floats, sds: Floats, level: float) -> Floats:
    """That of the mixture of the draws' normals, which lies among the draws' own quantiles."""
    each = means + ndtri(level) * sds
    low, width = each.min(axis=0), np.ptp(each, axis=0)

    def excess(share: Floats, point: np.ndarray) -> Floats:
        at = low[point] + share * width[point]
        with np.errstate(over="ignore"):
            below = ndtr((at - means[:, point]) / sds[:, point])
        return np.asarray(below.mean(axis=0) - level)

    # The bracket is wider than the draws' range, so that rounding cannot hide a root at its end.
    found = find_root(excess, (-1.0, 2.0), args=(np.arange(len(low)),), tolerances={"xatol": 1e-9})
    return np.asarray(low + np.where(found.success, found.x, 0.5) * width)
