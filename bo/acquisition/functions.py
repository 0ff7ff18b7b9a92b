"""The built-in acquisitions, and the chance of keeping a limit."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import log_ndtr

from bayeszoo.bo.acquisition.belief import (
    Acquisition,
    Belief,
    narrowed,
    pooled_covariance,
    pooled_moments,
    smoothed_moments,
)
from bayeszoo.bo.acquisition.logarithms import log_difference, log_mean_exp, log_unit_improvement
from bayeszoo.bo.acquisition.tradeoff import Tradeoff
from bayeszoo.bo.space import Floats

# `explore` takes so many points at a time into one covariance matrix with the domain.
_POINTS_AT_ONCE = 64


def log_ei(belief: Belief | Mapping[str, Belief], x: Floats) -> Floats:
    """The logarithm of the expected improvement, averaged over the draws (Ament et al. 2023).

        log mean of  sd * (pdf(z) + z cdf(z)),  with z = (best - mean) / sd

    The posterior is first narrowed around its mean, to `belief.exploration` of its spread. With
    several objectives, this is the expected improvement of their hypervolume. With one, and with
    points pending, it is what a point adds to the expected improvement of them all together.

    Args:
        belief: The objective's, or those of several objectives by name.
        x: The points, as the model's columns.
    """
    if isinstance(belief, Mapping):
        belief = Tradeoff.of(belief)
    if isinstance(belief, Tradeoff):
        return belief.improvement(x)
    belief = getattr(belief, "fantasized", belief)
    mean, sd = narrowed(belief, x)
    gain = belief.best + (1 - belief.exploration) * (belief.best.mean() - belief.best) - mean
    return log_mean_exp(np.log(sd) + log_unit_improvement(gain / sd))


def confidence_bound(belief: Belief, x: Floats, width: float = 2.0) -> Floats:
    """How low the objective may plausibly be: `width * sd - mean`, over all the draws.

    Args:
        belief: The objective's.
        x: The points, as the model's columns.
        width: In standard deviations; more explores more.
    """
    mean, variance = pooled_moments(belief, x)
    return _unitless(belief, width * np.sqrt(variance) - mean)


def thompson(belief: Belief, x: Floats) -> Floats:
    """Thompson sampling: go to the minimum of one function drawn from the posterior.

    Args:
        belief: The objective's.
        x: The points, as the model's columns.
    """
    return _unitless(belief, -belief.path(x))


def explore(belief: Belief, x: Floats) -> Floats:
    """The log share of the variance over the whole domain that a result would remove (Cohn 1996).

        log of  sum over the domain's points r of Cov(f(r), f(x))^2 / Var(y(x)) / sum of Var f(r)

    It is for learning the function, and takes no notice of which results are good. The shares of
    several objectives are added.

    Args:
        belief: The objective's.
        x: The points, as the model's columns.
    """
    each = belief.objectives.values() if isinstance(belief, Tradeoff) else [belief]
    pieces = np.array_split(x, math.ceil(len(x) / _POINTS_AT_ONCE))
    shares = [np.concatenate([_share_removed(one, piece) for piece in pieces]) for one in each]
    return np.asarray(np.log(np.sum(shares, axis=0) + 1e-300))


def log_chance(belief: Belief, x: Floats, low: float = -math.inf, high: float = math.inf) -> Floats:
    """The log chance that the noise-free outcome lies between two values, over all the draws.

    Args:
        belief: The outcome's.
        x: The points, as the model's columns.
        low: In the belief's units.
        high: Likewise.
    """
    if not low < high:
        raise ValueError(f"`low` must be below `high`, but they are {low} and {high}.")
    mean, sd = smoothed_moments(belief, x)
    lower, upper = (low - mean) / sd, (high - mean) / sd
    side = np.where(lower > 0, -1.0, 1.0)  # the difference of the two tails that are small
    return log_mean_exp(log_difference(log_ndtr(side * upper), log_ndtr(side * lower)))


BUILT_IN: dict[str, Acquisition] = {
    function.__name__: function for function in (log_ei, confidence_bound, thompson, explore)
}


def _unitless(belief: Belief, values: Floats) -> Floats:
    """A score is added to logarithms, so it must not change with the user's units."""
    return np.asarray(values / getattr(belief, "unit", 1.0))


def _share_removed(belief: Belief, x: Floats) -> Floats:
    count = len(belief.domain)
    covariance = pooled_covariance(belief, np.vstack([belief.domain, x]))
    of_domain, of_x = np.split(np.diag(covariance), [count])
    of_results = np.maximum(of_x, 0) + belief.noise(x).mean(axis=0)
    removed = np.sum(covariance[:count, count:] ** 2, axis=0) / np.maximum(of_results, 1e-300)
    return np.asarray(removed / max(of_domain.sum(), 1e-300))
