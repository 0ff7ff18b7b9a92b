"""The three kinds of observed site, on padded data.

A `GaussianProcess` and a `MultivariateNormal` are *joint*: their rows are correlated. Any other
distribution is *pointwise*, with one factor a row.
"""

from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.scipy.linalg import cho_solve

from bayeszoo.inference.data import Data
from bayeszoo.models.gaussian_process import GaussianProcess, normal_log_density, with_noise

Distribution: TypeAlias = dist.Distribution


def unwrap(fn: Distribution) -> Distribution:
    """The distribution inside what plates, `expand` and `to_event` put around it."""
    while isinstance(fn, dist.Independent | dist.ExpandedDistribution):
        fn = fn.base_dist
    return fn


def is_joint(fn: Distribution) -> bool:
    return isinstance(fn, GaussianProcess | dist.MultivariateNormal)


def is_gaussian(fn: Distribution) -> bool:
    return is_joint(fn) or isinstance(fn, dist.Normal)


def noise_of(fn: GaussianProcess, data: Data) -> Array:
    return jnp.where(data.noise >= 0, data.noise, fn.noise)


def covariance(fn: Distribution, data: Data, keep: Array) -> Array:
    """A joint site's covariance, with the rows outside `keep` made independent and standard."""
    if isinstance(fn, GaussianProcess):
        matrix = with_noise(fn.function_covariance, noise_of(fn, data) ** 2)
    else:  # its own noise cannot be told from the rest, so known noise comes on top
        matrix = with_noise(fn.covariance_matrix, jnp.maximum(data.noise, 0) ** 2)
    return jnp.where(keep[:, None] & keep, matrix, jnp.eye(len(keep)))


def residual(fn: Distribution, data: Data) -> Array:
    return jnp.where(data.observed, data.y - fn.mean, 0.0)


def pointwise(fn: Distribution, data: Data) -> Distribution:
    """A pointwise site's distribution, with known noise in place of the model's."""
    if isinstance(fn, dist.Normal):
        known = jnp.maximum(data.noise, 1e-6)
        return dist.Normal(fn.loc, jnp.where(data.noise >= 0, known, fn.scale))
    return fn


def log_likelihood(fn: Distribution, data: Data) -> Array:
    """The density of the real rows."""
    if not is_joint(fn):
        return jnp.sum(jnp.where(data.observed, pointwise(fn, data).log_prob(data.y), 0.0))
    padded = normal_log_density(covariance(fn, data, data.observed), residual(fn, data))
    return jnp.asarray(padded + jnp.sum(~data.observed) * jnp.log(2 * jnp.pi) / 2)


def leave_one_out(fn: Distribution, data: Data) -> tuple[Array, Array, Array]:
    """Each row's mean, variance and log density, given the latents and all the other rows."""
    if is_joint(fn):
        precision = jnp.linalg.inv(covariance(fn, data, data.observed))
        variance = 1 / jnp.diagonal(precision)
        fn = dist.Normal(data.y - variance * (precision @ residual(fn, data)), jnp.sqrt(variance))
    else:
        fn = pointwise(fn, data)
    mean, variance, density = jnp.broadcast_arrays(fn.mean, fn.variance, fn.log_prob(data.y))
    return mean, variance, density


def replicate(fn: Distribution, data: Data, key: Array) -> Array:
    """New results at the same rows: for a GaussianProcess, of the function that the data show."""
    if not is_joint(fn):
        return jnp.asarray(pointwise(fn, data).expand(data.y.shape).sample(key))
    factor = jnp.linalg.cholesky(covariance(fn, data, data.observed))
    white = jax.random.normal(key, (3, len(data.y)))
    if not isinstance(fn, GaussianProcess):
        return jnp.asarray(fn.mean + factor @ white[0])
    # Matheron's rule gives the noise that the results carried; swap it for fresh noise.
    noise = noise_of(fn, data)
    prior = with_noise(fn.function_covariance, 1e-10 * jnp.max(fn.function_variance) + 1e-200)
    function, old = jnp.linalg.cholesky(prior) @ white[0], noise * white[1]
    old += noise**2 * cho_solve((factor, True), residual(fn, data) - function - old)
    return jnp.asarray(data.y - old + noise * white[2])
