"""Acquisitions: functions `(belief, x) -> score`, written in JAX, where higher is better.

The driver differentiates the score, and adds to it the log probability that a point is
feasible. Pass your own as `Study(acquisition=...)`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import erfc, logsumexp

from bayeszoo.inference.predictive import Predictive

__all__ = ["confidence_bound", "log_ei", "thompson"]


class Belief(NamedTuple):
    """The predictive of the noise-free objective, in the model's units, with lower better.

    An acquisition uses `best`, `moments` and `path`.
    """

    best: Array  # (draws, 1): the lowest mean at a feasible result or a pending point
    predictive: Predictive
    orientation: Array
    anchors: Array  # where `path` is drawn
    normals: Array  # and the random numbers that draw it

    def moments(self, x: Array) -> tuple[Array, Array]:
        """The mean and the variance at the rows of `x`, each `(draws, points)`."""
        mean, variance, _ = self.predictive.moments(x)
        return self.orientation * mean, variance

    def path(self, x: Array) -> Array:
        """One smooth function from the posterior, the same throughout an ask.

        It is an exact draw at the anchors, and the conditional mean between them.
        """
        count = len(self.anchors)
        mean, covariance = self.predictive.joint(jnp.vstack([self.anchors, x]), -1)
        among = covariance[:count, :count]
        factor = jnp.linalg.cholesky(among + (1e-6 * jnp.max(among) + 1e-12) * jnp.eye(count))
        weights = solve_triangular(factor.T, self.normals, lower=False)
        return self.orientation * (mean[count:] + covariance[count:, :count] @ weights)


def log_ei(belief: Belief, x: Array) -> Array:
    """The logarithm of the expected improvement, averaged over the draws."""
    mean, variance = belief.moments(x)
    # A pointwise model's draws have no variance. A sliver of their spread keeps this smooth.
    sd = jnp.sqrt(variance + 1e-3 * jnp.var(mean, axis=0) + 1e-12 * belief.best**2 + 1e-30)
    return log_mean_exp(jnp.log(sd) + _log_unit_improvement((belief.best - mean) / sd))


def confidence_bound(belief: Belief, x: Array, width: float = 2.0) -> Array:
    """How low the objective may plausibly be: `width` standard deviations below its mean."""
    mean, variance = belief.moments(x)
    sd = jnp.sqrt(jnp.mean(variance, axis=0) + jnp.var(mean, axis=0) + 1e-30)
    return width * sd - jnp.mean(mean, axis=0)


def thompson(belief: Belief, x: Array) -> Array:
    """Thompson sampling: go to the minimum of one function drawn from the posterior."""
    return -belief.path(x)


def log_mean_exp(logs: Array) -> Array:
    return logsumexp(logs, axis=0) - jnp.log(len(logs))


def _log_unit_improvement(z: Array) -> Array:
    """log(pdf(z) + z cdf(z)), by its asymptotic series where that underflows (Ament et al. 2023)."""
    near, far = jnp.maximum(z, -20.0), jnp.minimum(z, -20.0) ** 2
    direct = jnp.exp(-(near**2) / 2) / jnp.sqrt(2 * jnp.pi) + near * erfc(-near / 2**0.5) / 2
    series = (1 - 3 / far + 15 / far**2 - 105 / far**3) / (far * jnp.sqrt(2 * jnp.pi))
    return jnp.where(z > -20, jnp.log(direct), jnp.log(series) - far / 2)
