"""Truncated distributions that stay exact far from their centre.

NumPyro's lose every digit once the interval lies some 40 scales out: a mean is NaN, and a draw
falls outside the interval. A line that is extended beyond its results soon gets there.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array, lax
from jax.scipy.special import log_ndtr

from bayeszoo.inference.target.moments import moments_from_quantiles

_TRUNCATED = (
    dist.LeftTruncatedDistribution,
    dist.RightTruncatedDistribution,
    dist.TwoSidedTruncatedDistribution,
)
_LIGHT_TAILED = (dist.Normal, dist.Logistic, dist.Laplace, dist.SoftLaplace)

# Below this log probability, a light tail's `cdf` and `icdf` have lost half of their digits.
_FAR = -18.0
# So many of Newton's steps take a quantile from there to full precision.
_NEWTON_STEPS = 5
# So many scales further out, a light tail has no mass that a float can show.
_NO_MASS = 100.0


def with_exact_tails(fn: dist.Distribution) -> dist.Distribution:
    """`fn`, with a `Truncated` for each of NumPyro's, also inside a mixture or a transformation."""

    def is_fragile(part: Any) -> bool:
        return type(part) in _TRUNCATED and type(part.base_dist) in _LIGHT_TAILED

    parts, structure = jax.tree.flatten(fn, is_leaf=is_fragile)
    if not any(map(is_fragile, parts)):
        return fn
    exact = [Truncated(part) if is_fragile(part) else part for part in parts]
    return jax.tree.unflatten(structure, exact)


class Truncated(dist.Distribution):
    """The same distribution as `original`, computed from the logarithms of its probabilities."""

    pytree_data_fields = ("original",)

    def __init__(self, original: dist.Distribution) -> None:
        self.original = original
        super().__init__(original.batch_shape)

    @property
    def support(self) -> dist.constraints.Constraint:
        return self.original.support

    @property
    def mean(self) -> Array:
        return moments_from_quantiles(self)[0]

    @property
    def variance(self) -> Array:
        return moments_from_quantiles(self)[1]

    def log_prob(self, value: Array) -> Array:
        _, low, high = self._standard_interval()
        below, upto = self._log_cdf(low), self._log_cdf(high)
        log_mass = upto + jnp.log(-jnp.expm1(below - upto))
        density = self.original.base_dist.log_prob(value) - log_mass
        return jnp.where(self.support(value), density, -jnp.inf)

    def cdf(self, value: Array) -> Array:
        base, (sign, low, high) = self.original.base_dist, self._standard_interval()
        z = jnp.clip(sign * (value - base.loc) / base.scale, low, high)
        below, at, upto = map(self._log_cdf, (low, z, high))
        share = jnp.exp(at - upto) * jnp.expm1(below - at) / jnp.expm1(below - upto)
        return jnp.where(sign > 0, share, 1 - share)

    def icdf(self, q: Array) -> Array:
        base, (sign, low, high) = self.original.base_dist, self._standard_interval()
        standard = type(base)(0.0, 1.0)
        under, over = jnp.where(sign > 0, q, 1 - q), jnp.where(sign > 0, 1 - q, q)
        level = jnp.logaddexp(
            self._log_cdf(low) + jnp.log(over), self._log_cdf(high) + jnp.log(under)
        )
        near = standard.icdf(jnp.exp(jnp.clip(level, _FAR, -1e-15)))

        def newton(_: int, z: Array) -> Array:
            reached = self._log_cdf(z)
            return z - (reached - level) * jnp.exp(reached - standard.log_prob(z))

        far = lax.fori_loop(0, _NEWTON_STEPS, newton, jnp.minimum(near, high))
        value = base.loc + sign * base.scale * jnp.where(level < _FAR, far, near)
        return jnp.clip(value, *self._ends())

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.icdf(jax.random.uniform(key, sample_shape + self.batch_shape, minval=1e-15))

    def _ends(self) -> tuple[Any, Any]:
        return getattr(self.original, "low", -jnp.inf), getattr(self.original, "high", jnp.inf)

    def _standard_interval(self) -> tuple[Array, Array, Array]:
        """A sign, and the interval in scales from the centre, times that sign.

        The sign mirrors the interval into the lower tail, where a probability keeps its digits.
        """
        base = self.original.base_dist
        # An open end is put where no mass is left, since an infinite one has no gradient.
        reach = _NO_MASS * base.scale
        low, high = self._ends()
        low = jnp.where(jnp.isinf(low), jnp.minimum(high, base.loc) - reach, low)
        high = jnp.where(jnp.isinf(high), jnp.maximum(low, base.loc) + reach, high)
        low, high = (low - base.loc) / base.scale, (high - base.loc) / base.scale
        sign = jnp.where(low + high > 0, -1.0, 1.0)
        return sign, jnp.minimum(sign * low, sign * high), jnp.maximum(sign * low, sign * high)

    def _log_cdf(self, z: Array) -> Array:
        """Of the standard base. Far out, an exponential tail's probability equals its density."""
        standard = type(self.original.base_dist)(0.0, 1.0)
        if isinstance(standard, dist.Normal):
            return jnp.asarray(log_ndtr(z))
        near = jnp.log(standard.cdf(jnp.clip(z, _FAR, -3 * _FAR)))
        return jnp.where(z < _FAR, standard.log_prob(z), near)
