"""Moments, bounds and draws of a distribution of one number, also where NumPyro gives none."""

from collections.abc import Callable
from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpy.polynomial.hermite_e import hermegauss
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, SigmoidTransform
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
    if _is_transformed(fn) and all(isinstance(each, AffineTransform) for each in fn.transforms):
        mean, variance = moments(fn.base_dist)
        for transform in fn.transforms:
            mean, variance = transform(mean), variance * transform.scale**2
        return mean, variance
    with suppress(NotImplementedError):
        return fn.mean, fn.variance
    if _is_transformed(fn) and isinstance(fn.base_dist, dist.Normal):
        return moments_through(ComposeTransform(fn.transforms), *moments(fn.base_dist))
    return moments_from_quantiles(fn)


def moments_through(
    function: Callable[[Array], Array], mean: Array, variance: Array
) -> tuple[Array, Array]:
    """Those of an elementwise function of normals, by Gauss-Hermite quadrature."""
    nodes, weights = hermegauss(32)
    mean, sd = jnp.broadcast_arrays(mean, jnp.sqrt(variance + 1e-300))  # so its slope is finite
    values = function(mean + sd * nodes.reshape(-1, *[1] * mean.ndim))
    return _weighted(jnp.moveaxis(values, 0, -1), weights / np.sum(weights))


def moments_from_quantiles(fn: dist.Distribution) -> tuple[Array, Array]:
    """E g(Y) = E g(icdf(Phi(Z))), by Gauss-Hermite quadrature."""
    nodes, weights = hermegauss(16)
    levels = ndtr(nodes).reshape(-1, *[1] * len(fn.batch_shape))
    return _weighted(jnp.moveaxis(fn.icdf(levels), 0, -1), weights / np.sum(weights))


def bounds(fn: dist.Distribution) -> tuple[Array, Array]:
    """The least and the greatest value, which may be infinite.

    NumPyro gives a transformed distribution the range of its last transform, whatever went into
    that. So the base's ends are taken through them all.
    """
    if isinstance(fn, (*_CENSORED, dist.ExpandedDistribution)):
        return bounds(fn.base_dist)
    if isinstance(fn, dist.MixtureSameFamily):
        low, high = map(jnp.atleast_1d, bounds(fn.component_distribution))
        return low.min(axis=-1), high.max(axis=-1)
    if _is_transformed(fn):
        low, high = bounds(fn.base_dist)
        for transform in fn.transforms:
            # NumPyro's sigmoid stops just short of 0 and of 1.
            step = jax.nn.sigmoid if isinstance(transform, SigmoidTransform) else transform
            low, high = jnp.minimum(step(low), step(high)), jnp.maximum(step(low), step(high))
        return low, high
    least = getattr(fn.support, "lower_bound", -jnp.inf)
    greatest = getattr(fn.support, "upper_bound", jnp.inf)
    return jnp.asarray(least, float), jnp.asarray(greatest, float)


def is_unbounded(fn: dist.Distribution) -> bool:
    """Whether its support is the real line, and is not just taken over from a part of it."""
    has_parts = isinstance(fn, (*_CENSORED, dist.MixtureSameFamily)) or _is_transformed(fn)
    is_real = fn.support is dist.constraints.real or fn.support is dist.constraints.real_vector
    return is_real and not has_parts


def log_density_where(fn: dist.Distribution, y: Array, keep: Array) -> Array:
    """The log density of the kept rows, and 0 with a finite gradient at the others.

    NumPyro's mask takes a stand-in for those from the support, which is too wide after a transform.
    """
    if not _is_transformed(fn):
        return jnp.asarray(fn.mask(keep).log_prob(y))
    inside = ComposeTransform(fn.transforms)(fn.base_dist.support.feasible_like(y))
    return jnp.where(keep, fn.log_prob(jnp.where(keep, y, inside)), 0.0)


def sample(fn: dist.Distribution, rows: int, key: Array) -> Array:
    """One draw a row; from a normal with the same moments, if the distribution has no sampler."""
    with suppress(NotImplementedError):
        return jnp.asarray(fn.expand((rows,)).sample(key))
    mean, variance = moments(fn)
    return mean + jnp.sqrt(variance) * jax.random.normal(key, (rows,))


def _is_transformed(fn: dist.Distribution) -> bool:
    """Whether it is a transformed distribution that states no support of its own."""
    return type(fn).support is dist.TransformedDistribution.support


def _weighted(values: Array, weights: Array | np.ndarray) -> tuple[Array, Array]:
    mean = jnp.sum(weights * values, axis=-1)
    return mean, jnp.sum(weights * (values - mean[..., None]) ** 2, axis=-1)
