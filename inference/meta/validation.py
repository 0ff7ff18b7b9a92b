"""Meet held-out tasks as new ones: find their vectors, and the scales of what is left over."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.optimize import minimize

from bayeszoo.inference import likelihood
from bayeszoo.inference.data import Data, pad
from bayeszoo.inference.meta.training import Task
from bayeszoo.inference.target import stack
from bayeszoo.models.banner import Banner, Scales
from bayeszoo.models.network import Network

MAX_ROWS = 96


class HeldOut(NamedTuple):
    """Tasks along the first axis. Two thirds of each one's rows are shown, and the rest hidden."""

    data: Data
    shown: Any
    hidden: Any

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> "HeldOut":
        size = 32 * -(-max(len(y) for _, y in tasks) // 32)
        data = stack([pad(x, y, size=size) for x, y in tasks])
        hidden = data.observed & (np.arange(size) % 3 == 1)
        return cls(data, data.observed & ~hidden, hidden)


@jax.jit
def adapt(network: Network, held: HeldOut) -> tuple[Array, Array, Array]:
    """Each task's most probable vector given its shown rows, and the means without and with it."""
    size = network.latent_dim

    def one(x: Array, y: Array, shown: Array) -> tuple[Array, Array, Array]:
        def errors(z: Array) -> Array:
            return jnp.where(shown, network(x, z)[0] - y, 0.0)

        def gauss_newton(index: Array, z: Array) -> Array:
            error, slopes = errors(z), jax.jacfwd(errors)(z)
            variance = error @ error / jnp.maximum(shown.sum() - size, 1) + 1e-10
            curvature = slopes.T @ slopes + variance * jnp.eye(size)
            step = jnp.linalg.solve(curvature, slopes.T @ error + variance * z)
            return z - step * jnp.minimum(0.7, 1 / (jnp.linalg.norm(step) + 1e-12))

        origin = jnp.zeros(size)
        if size:
            z = lax.fori_loop(0, 16, gauss_newton, origin)
            return z, network(x, origin)[0], network(x, z)[0]
        mean, features = network(x, origin)  # with no vector, a ridge head adapts
        seen = features * shown[:, None]
        ridge = seen.T @ seen + 0.01 * seen.shape[1] * jnp.eye(seen.shape[1])
        return origin, mean, mean + features @ jnp.linalg.solve(ridge, seen.T @ (y - mean))

    return jax.vmap(one)(held.data.x, held.data.y, held.shown)


def cautious_scales(count: int) -> Scales:
    """Scales for `count` parameters before any evidence: the network explains little."""
    return Scales(*map(np.array, (0.2, 0.7, np.full(count, 0.3 * np.sqrt(count)), 0.1)))


def calibrate(
    model: Banner, held: HeldOut, z: Any, columns: tuple[int, ...], partition: Any = None
) -> tuple[Banner, np.ndarray]:
    """The model with the scales that fit the held-out tasks best, and its predictions for their
    hidden rows. A prior keeps the scales cautious when there are few rows."""
    cautious = cautious_scales(max(columns) + 1)
    centre = np.log(np.hstack(cautious))
    spread = np.hstack(Scales(1.5, 1.0, np.full(max(columns) + 1, 0.7), 1.5))

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = jax.device_get(_fit(logs, model, held, z, partition, columns))
        # The rows of one task share its quirks, so they count for less than their number.
        weight, offsets = 0.25, (logs - centre) / spread
        if not np.isfinite(value):
            return 1e12, np.zeros_like(logs)
        return offsets @ offsets / 2 - weight * value, offsets / spread - weight * slopes

    bounds = [(middle - 9, middle + 2.5) for middle in centre]
    logs = minimize(loss, centre, jac=True, bounds=bounds, options={"maxfun": 50}).x
    model = replace(model, typical=_scales(np.exp(logs)))
    return model, np.asarray(_predict_hidden(model, held, z, partition, columns))


def _scales(flat: Any) -> Scales:
    return Scales(flat[0], flat[1], flat[2:-1], flat[-1])


@partial(jax.jit, static_argnames="columns")
@jax.value_and_grad
def _fit(logs: Array, model: Banner, held: HeldOut, z: Array, partition: Any, columns: Any) -> Any:
    def one(data: Data, z: Array) -> Array:
        process = model.process(data.x, z, _scales(jnp.exp(logs)), columns, partition)
        return likelihood.log_likelihood(process, data)

    return jnp.sum(jax.vmap(one)(held.data, z))


@partial(jax.jit, static_argnames="columns")
def _predict_hidden(model: Banner, held: HeldOut, z: Array, partition: Any, columns: Any) -> Array:
    def one(data: Data, z: Array) -> Array:
        process = model.process(data.x, z, model.typical, columns, partition)
        covariance = likelihood.covariance(process, data, data.observed)
        weights = jnp.linalg.solve(covariance, likelihood.residual(process, data))
        return process.mean + process.function_covariance @ weights

    return jax.vmap(one)(held.data._replace(observed=held.shown), z)
