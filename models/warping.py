"""A learned bend of each input, for functions that change fastest at one end of a range."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models.columns import ByParameter, Columns, count_parameters, owners


def warp_inputs(x: Array, columns: Columns = None) -> Array:
    """Bend each input by a Kumaraswamy CDF, whose prior is centred on no change.

        1 - (1 - x^low)^high,     log(low), log(high) ~ N(0, 0.5^2)

    It draws the sites "warp_low" and "warp_high". Outside the unit interval the map goes on with
    slope one.

    Args:
        x: The points, `(n, columns)`.
        columns: The parameter of each column; None if each has one.
    """
    prior = dist.LogNormal(0.0, 0.5).expand([count_parameters(x, columns)]).to_event(1)
    with ByParameter():
        low = jnp.asarray(numpyro.sample("warp_low", prior))[owners(columns)]
        high = jnp.asarray(numpyro.sample("warp_high", prior))[owners(columns)]
    inside = jnp.clip(x, 1e-4, 1 - 1e-4)  # the slope can be infinite at the ends
    return 1 - _power(1 - _power(inside, low), high) + (x - inside)


def _power(base: Array, exponent: Array) -> Array:
    return jnp.exp(exponent * jnp.log(base))  # unlike `**`, this is vectorised
