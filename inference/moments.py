"""Moments and draws of a distribution of one number, also where NumPyro gives none."""

from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

_CENSORED = (
    dist.LeftCensoredDistribution,
    dist.RightCensoredDistribution,
    dist.IntervalCensoredDistribution,
)


def moments(fn: dist.Distribution) -> tuple[Array, Array]:
    """Each of the distribution's batch shape. Raises `NotImplementedError` if there is no way.

    A censored distribution gives those of the quantity itself, and a StudentT its centre.
    """
    if isinstance(fn, _CENSORED):
        return moments(fn.base_dist)
    if isinstance(fn, dist.StudentT):
        return fn.loc, jnp.where(fn.df > 2, fn.variance, jnp.inf)
    if isinstance(fn, dist.CategoricalProbs | dist.CategoricalLogits):
        return _weighted(jnp.arange(fn.probs.shape[-1]), fn.probs)
    with suppress(NotImplementedError):
        return fn.mean, fn.variance
    nodes, weights = hermegauss(16)  # E g(Y) = E g(icdf(Phi(Z))), by Gauss-Hermite
    levels = ndtr(nodes).reshape(-1, *[1] * len(fn.batch_shape))
    return _weighted(jnp.moveaxis(fn.icdf(levels), 0, -1), weights / np.sum(weights))


def sample(fn: dist.Distribution, rows: int, key: Array) -> Array:
    """One draw a row; from a normal with the same moments, if the distribution has no sampler."""
    with suppress(NotImplementedError):
        return jnp.asarray(fn.expand((rows,)).sample(key))
    mean, variance = moments(fn)
    return mean + jnp.sqrt(variance) * jax.random.normal(key, (rows,))


def _weighted(values: Array, weights: Array | np.ndarray) -> tuple[Array, Array]:
    mean = jnp.sum(weights * values, axis=-1)
    return mean, jnp.sum(weights * (values - mean[..., None]) ** 2, axis=-1)
