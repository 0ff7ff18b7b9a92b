"""Draws that a user made, as a dictionary of sites, in the coordinates of a fit."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from numpy.typing import ArrayLike
from numpyro.distributions import biject_to, constraints

from bayeszoo.inference.checks.structure import look
from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.samplers.starts import guided
from bayeszoo.inference.target.data import Data, take
from bayeszoo.inference.target.reparam import decentre
from bayeszoo.inference.target.target import Draw, Target
from bayeszoo.models.latent import JITTER, stable_cholesky

Values = dict[str, Array]


def draws_from(
    target: Target, data: Data, samples: Mapping[str, ArrayLike]
) -> tuple[Data, Draw, int]:
    """The data with their guides, the draws, and the number of chains."""
    sites = target.sites
    if not isinstance(samples, Mapping):
        raise TypeError(f"`samples` must be a dictionary of draws by site, not {type(samples)}.")
    if missing := [name for name in sites.latent if name not in samples]:
        raise ValueError(f"`samples` lacks the latent sites {missing}; it has {list(samples)}.")
    shapes = look(
        target, data.rows, data.size, lambda t: {n: np.shape(t[n]["value"]) for n in sites.latent}
    )
    values, leading = {}, {}
    for name, shape in shapes.items():
        given = np.array(samples[name], dtype=int if name in sites.discrete else float)
        leading[name] = given.shape[: given.ndim - len(shape)]
        if given.shape != leading[name] + shape or len(leading[name]) > 2 or not given.size:
            raise ValueError(
                f"Expected draws of {name!r} with shape (draws, *{shape}) or "
                f"(chains, draws, *{shape}), but got {given.shape}."
            )
        values[name] = given.reshape(-1, *shape)
    if len(set(leading.values())) > 1:
        raise ValueError(f"The sites have different numbers of draws: {leading}.")
    if not values:
        return data, Draw(np.zeros((1, 0)), {}), 1
    if any(np.asarray(samples[name]).dtype == np.float32 for name in sites.processes):
        values = jax.device_get(_from_single_precision(target, data, values))
    draws, valid = jax.device_get(_as_draws(target, data, values))
    if wrong := [name for name in sites.latent if not valid[name].all()]:
        raise ValueError(f"Some draws of {wrong} are not finite, or lie outside the support.")
    data = guided(target, data, take(draws, 0))
    if data.guides:
        draws, _ = jax.device_get(_as_draws(target, data, values))
    *chains, _ = leading.popitem()[1] or (1,)
    return data, draws, chains[0] if chains else 1


@Program
def _as_draws(
    target: Target, data: Data, values: dict[str, Array]
) -> tuple[Draw, dict[str, Array]]:
    def one(values: dict[str, Array]) -> tuple[Draw, dict[str, Array]]:
        trace = target.given_trace(values, data.rows)
        valid = {
            name: _is_within(trace[name]["fn"].support, value) for name, value in values.items()
        }
        for name, guide in data.guides.items():
            trace[name]["value"] = decentre(trace[name]["fn"], guide, values[name])
        return target.draw_of(trace), valid

    found: tuple[Draw, dict[str, Array]] = lax.map(one, values)
    return found


def _is_within(support: constraints.Constraint, value: Array) -> Array:
    """Up to the rounding of a float32, which a simplex or a correlation matrix would notice."""
    inside = jnp.all(support(value))
    if not support.is_discrete:
        transform = biject_to(support)
        inside |= jnp.allclose(transform(transform.inv(value)), value, atol=1e-5)
    return jnp.asarray(inside & jnp.isfinite(value).all())


@Program
def _from_single_precision(target: Target, data: Data, values: Values) -> Values:
    """In float32 a latent GP has more jitter, so its white values mean another function.

    Those that are returned give the smooth part of that function, and so the same predictions.
    """

    def one(values: Values) -> Values:
        for name in target.sites.processes:
            prior = target.given_trace(values, data.rows)[name]["fn"]
            covariance = prior.process.function_covariance
            rough = stable_cholesky(covariance, JITTER[4] / JITTER[8] * jnp.diagonal(covariance))
            weights = solve_triangular(rough, values[name], lower=True, trans="T")
            values = values | {name: weights @ prior.cholesky}
        return values

    found: Values = lax.map(one, values)
    return found
