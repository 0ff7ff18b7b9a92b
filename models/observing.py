"""The last lines of a model whose priors are for scaled data: its noise, and its site "y"."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

# Below this, in standardised units, a factorisation loses more digits than the fit gains.
NOISE_FLOOR = 1e-4

# The key under which `observe` notes its inputs.
UNIT_CUBE = "unit_cube"


def sample_noise() -> Array:
    """Draw the noise's standard deviation: `0.0001 + noise`, with log(noise) ~ N(-4, 2^2)."""
    return jnp.asarray(NOISE_FLOOR + numpyro.sample("noise", dist.LogNormal(-4.0, 2.0)))


def observe(fn: dist.Distribution, x: Array, y: Array | None) -> None:
    """`numpyro.sample("y", fn, obs=y)`, for a model whose priors are for scaled data.

    `inference.fit` then refuses data in other units.

    Args:
        fn: The distribution of the results.
        x: The points, which should lie in the unit cube.
        y: The results, which should be standardised unless they are counts.
    """
    numpyro.sample("y", fn, obs=y, infer={UNIT_CUBE: x})
