"""Pieces that several surrogates share: the layout of columns, common priors, and warping."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models.kernels import RBF, Matern32, Matern52, Stationary

Columns = tuple[int, ...] | None

KERNELS: dict[str, type[Stationary]] = {"rbf": RBF, "matern32": Matern32, "matern52": Matern52}

# Below this, in standardised units, a factorisation loses more digits than the fit gains.
NOISE_FLOOR = 1e-4


def check_option(what: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise ValueError(f"The {what} must be one of {list(known)}, but it is {value!r}.")


def count_parameters(x: Array, columns: Columns) -> int:
    return x.shape[1] if columns is None else max(columns) + 1


def sample_each(name: str, prior: dist.Distribution, count: int) -> Array:
    """One independent latent for each of `count` parameters."""
    return jnp.asarray(numpyro.sample(name, prior.expand([count]).to_event(1)))


def by_column(lengthscale: Array, columns: Columns) -> Array:
    """Spread one lengthscale a parameter over its columns.

    Two options of a choice are sqrt(2) apart, and two random numbers 0.4, so a choice's
    lengthscale is stretched to let one prior suit both.
    """
    if columns is None:
        return lengthscale
    owner = np.array(columns)
    return lengthscale[owner] * np.where(np.bincount(owner)[owner] > 1, 3.5, 1.0)


def sample_noise() -> Array:
    """A standard deviation that may be anything from negligible to all of the spread."""
    return jnp.asarray(NOISE_FLOOR + numpyro.sample("noise", dist.LogNormal(-4.0, 2.0)))


def warped(x: Array, columns: Columns) -> Array:
    """Bend each input by a Kumaraswamy CDF whose prior is centred on no change.

    Outside the unit interval the map goes on with slope one.
    """
    count = count_parameters(x, columns)
    owner = np.arange(count) if columns is None else np.array(columns)
    low = sample_each("warp_low", dist.LogNormal(0.0, 0.5), count)[owner]
    high = sample_each("warp_high", dist.LogNormal(0.0, 0.5), count)[owner]
    inside = jnp.clip(x, 1e-4, 1 - 1e-4)  # the slope can be infinite at the ends
    return 1 - (1 - inside**low) ** high + (x - inside)
