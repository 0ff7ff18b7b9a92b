"""Pieces that several surrogates share: the layout of columns, common priors, and warping."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.primitives import Messenger

from bayeszoo.models.kernels import RBF, Matern32, Matern52, Stationary

Columns = tuple[int, ...] | None  # the parameter of each column; None if each has one
AnyArray = Array | np.ndarray  # NumPy's when it is stored, and JAX's when it is traced
Scalar = AnyArray | float

KERNELS: dict[str, type[Stationary]] = {"rbf": RBF, "matern32": Matern32, "matern52": Matern52}

# Below this, in standardised units, a factorisation loses more digits than the fit gains.
NOISE_FLOOR = 1e-4

# A choice's lengthscale over a number's. Part of model format 1: a saved `Banner` depends on it.
CHOICE_STRETCH = 3.5

# The key under which `observe` notes its inputs.
UNIT_CUBE = "unit_cube"


def check_option(what: str, value: object, known: tuple[str, ...]) -> None:
    """Raise a ValueError that lists the known values, unless the value is one of them.

    Args:
        what: The option's name, for the message.
        value: What was given.
        known: What is allowed.
    """
    if value not in known:
        raise ValueError(f"The {what} must be one of {list(known)}, but it is {value!r}.")


def count_parameters(x: Array, columns: Columns) -> int:
    """The number of parameters, d. A choice is one parameter with a column for each option.

    Args:
        x: The points, `(n, columns)`.
        columns: The parameter of each column; None if each has one.
    """
    return x.shape[1] if columns is None else max(columns) + 1


def sample_each(name: str, prior: dist.Distribution, count: int) -> Array:
    """Draw one site that holds a vector of independent latents.

    Args:
        name: The site's name.
        prior: The distribution of each entry.
        count: The vector's length.
    """
    return jnp.asarray(numpyro.sample(name, prior.expand([count]).to_event(1)))


def observe(fn: dist.Distribution, x: Array, y: Array | None) -> None:
    """The site "y" of a model whose priors are for scaled data, so that a fit can refuse others.

    Args:
        fn: The distribution of the results.
        x: The points, which should lie in the unit cube.
        y: The results, which should be standardised unless they are counts.
    """
    numpyro.sample("y", fn, obs=y, infer={UNIT_CUBE: x})


class ByParameter(Messenger):
    """Inside it, the one axis of any vector site runs over the parameters, and ArviZ is told so."""

    def process_message(self, msg: dict[str, Any]) -> None:
        msg["infer"] = {"event_dims": ["parameter"], **(msg.get("infer") or {})}


def owners(columns: Columns) -> np.ndarray | slice:
    """The index that takes one number a parameter to one a column. A slice compiles to nothing.

    Args:
        columns: The parameter of each column; None if each has one.
    """
    is_plain = columns is None or tuple(columns) == tuple(range(len(columns)))
    return slice(None) if is_plain else np.array(columns)


def by_column(lengthscale: AnyArray, columns: Columns) -> AnyArray:
    """Spread one lengthscale a parameter over its columns.

    Two options of a choice are sqrt(2) apart, and two random numbers 0.4, so a choice's
    lengthscale is stretched to let one prior suit both.

    Args:
        lengthscale: One a parameter.
        columns: The parameter of each column; None if each has one.
    """
    if isinstance(owner := owners(columns), slice):
        return lengthscale
    return lengthscale[owner] * np.where(np.bincount(owner)[owner] > 1, CHOICE_STRETCH, 1.0)


def sample_noise() -> Array:
    """Draw the noise's standard deviation: `NOISE_FLOOR + noise`, with log(noise) ~ N(-4, 2^2)."""
    return jnp.asarray(NOISE_FLOOR + numpyro.sample("noise", dist.LogNormal(-4.0, 2.0)))


def _power(base: Array, exponent: Array) -> Array:
    return jnp.exp(exponent * jnp.log(base))  # unlike `**`, this is vectorised


def warped(x: Array, columns: Columns) -> Array:
    """Bend each input by a Kumaraswamy CDF whose prior is centred on no change.

        warped(x) = 1 - (1 - x^low)^high,     log(low), log(high) ~ N(0, 0.5^2)

    Outside the unit interval the map goes on with slope one.

    Args:
        x: The points, `(n, columns)`.
        columns: The parameter of each column; None if each has one.
    """
    count, owner = count_parameters(x, columns), owners(columns)
    with ByParameter():
        low = sample_each("warp_low", dist.LogNormal(0.0, 0.5), count)[owner]
        high = sample_each("warp_high", dist.LogNormal(0.0, 0.5), count)[owner]
    inside = jnp.clip(x, 1e-4, 1 - 1e-4)  # the slope can be infinite at the ends
    return 1 - _power(1 - _power(inside, low), high) + (x - inside)
