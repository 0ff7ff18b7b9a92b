"""From a model's predictive to a mean, a deviation and an interval in the user's units."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.driver.scaling import magnitude
from bayeszoo.bo.space import Floats

_LEVELS = (0.025, 0.975)
_NODES = ndtri((np.arange(32) + 0.5) / 32)  # evenly weighted, so that no far tail decides a mean


def summarise(
    outcome: Outcome, means: Floats, sds: Floats, samples: Floats | None = None
) -> pd.DataFrame:
    """The draws' predictives for `y`, taken back through the scaling.

    Args:
        outcome: It has the scaling, and the bounds.
        means: `(draws, points)`.
        sds: Likewise.
        samples: `(draws, many, points)`. If given, the interval is theirs, and not that of normals.
    """
    if samples is not None:  # they also stand in for the variance that a heavy tail lacks
        sds = np.where(np.isfinite(sds), sds, samples.std(axis=1))
    means, sds = outcome.orientation * means, np.maximum(sds, 1e-300)

    def inverse(scores: Floats) -> Floats:
        return np.clip(outcome.scaling.inverse(scores), *outcome.bounds)

    first, second = np.zeros((2, means.shape[1]))
    centre = inverse(means.mean(axis=0))  # keeps the variance's digits
    unit = magnitude(outcome.scaling.losses)
    for node in _NODES / _NODES.std():
        offsets = (inverse(means + node * sds) - centre) / unit
        first += offsets.mean(axis=0) / len(_NODES)
        second += np.mean(offsets**2, axis=0) / len(_NODES)
    if samples is None:
        scores = [_quantile(means, sds, level) for level in _LEVELS]
    else:
        scores = list(outcome.orientation * np.quantile(samples, _LEVELS, axis=(0, 1)))
    ends = [outcome.sign * inverse(score) + 0.0 for score in scores]  # no -0.0
    return pd.DataFrame(
        {
            "mean": outcome.sign * (centre + unit * first),
            "sd": unit * np.sqrt(np.maximum(second - first**2, 0)),
            "lower": np.minimum(*ends),
            "upper": np.maximum(*ends),
        }
    )


def _quantile(means: Floats, sds: Floats, level: float) -> Floats:
    """By bisection, between the lowest and the highest of the draws' own quantiles."""
    each = means + ndtri(level) * sds
    low, high = each.min(axis=0), each.max(axis=0)
    for _ in range(30):
        middle = (low + high) / 2
        with np.errstate(over="ignore"):
            below = np.mean(ndtr((middle - means) / sds), axis=0) < level
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.asarray((low + high) / 2)
