"""Acquisitions: NumPy functions `(belief, x) -> scores`, where higher is better.

The driver adds to each score the log probability that the point is feasible. Pass your own as
`Study(acquisition=...)`; keep it smooth, since the best points are refined by their slopes.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import erfcx, ndtr

from bayeszoo.bo.space import Floats

__all__ = ["Belief", "confidence_bound", "log_ei", "thompson"]


class Belief(Protocol):
    """The predictive of the noise-free objective, in the model's units, with lower better.

    Attributes:
        best: `(draws, 1)`: the lowest mean at a feasible result or a pending point.
        exploration: The share of the predictive's spread that is worth exploring, up to 1.
    """

    best: Floats
    exploration: float

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance at the rows of `x`, each `(draws, points)`."""

    def path(self, x: Floats) -> Floats:
        """One smooth function drawn from the posterior, the same throughout an ask."""


def log_ei(belief: Belief, x: Floats) -> Floats:
    """The logarithm of the expected improvement, averaged over the draws (Ament et al. 2023).

        log mean of  sd * (pdf(z) + z cdf(z)),  with z = (best - mean) / sd

    The predictive is first narrowed around its mean, to `belief.exploration` of its spread.

    Args:
        belief: The objective's predictive.
        x: The points, as the model's columns.
    """
    mean, sd = narrowed(belief, x)
    gain = belief.best + (1 - belief.exploration) * (belief.best.mean() - belief.best) - mean
    return log_mean_exp(np.log(sd) + log_unit_improvement(gain / sd))


def confidence_bound(belief: Belief, x: Floats, width: float = 2.0) -> Floats:
    """How low the objective may plausibly be: `width * sd - mean`, over all the draws.

    Args:
        belief: The objective's predictive.
        x: The points, as the model's columns.
        width: In standard deviations; more explores more.
    """
    mean, variance = belief.moments(x)
    return np.asarray(width * np.sqrt(variance.mean(0) + mean.var(0)) - mean.mean(0))


def thompson(belief: Belief, x: Floats) -> Floats:
    """Thompson sampling: go to the minimum of one function drawn from the posterior.

    Args:
        belief: The objective's predictive.
        x: The points, as the model's columns.
    """
    return -belief.path(x)


Acquisition = Callable[[Belief, Floats], Floats]
BUILT_IN: dict[str, Acquisition] = {f.__name__: f for f in (log_ei, confidence_bound, thompson)}


def narrowed(belief: Belief, x: Floats) -> tuple[Floats, Floats]:
    """Each draw's mean and standard deviation, with `belief.exploration` of their spread."""
    mean, variance = belief.moments(x)
    # A pointwise model's draws have no variance. A sliver of their spread keeps this smooth.
    sd = np.sqrt(variance + 1e-3 * np.var(mean, axis=0) + 1e-16 * belief.best**2 + 1e-60)
    return mean + (1 - belief.exploration) * (mean.mean(axis=0) - mean), belief.exploration * sd


def log_mean_exp(logs: Floats) -> Floats:
    """The logarithm of the mean over draws, of numbers given as logarithms."""
    return np.asarray(np.logaddexp.reduce(logs, axis=0) - np.log(len(logs)))


def log_unit_improvement(z: Floats) -> Floats:
    """log(pdf(z) + z cdf(z)), with a tail that never underflows (Ament et al. 2023)."""
    near, far = np.maximum(z, -1.0), np.maximum(-z, 1.0)
    direct = np.log(np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi) + near * ndtr(near))
    ratio = np.where(far < 1e4, 1 - far * np.sqrt(np.pi / 2) * erfcx(far / 2**0.5), far**-2)
    tail = np.log(ratio) - (far**2 + np.log(2 * np.pi)) / 2
    return np.asarray(np.where(z > -1, direct, tail))
