"""Meet held-out tasks as new ones: find their vectors, and the scales of what is left over."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import norm

from bayeszoo.bo.learning.training import Task, split
from bayeszoo.inference import observed as likelihood
from bayeszoo.inference.data import Data, pad
from bayeszoo.inference.predictive import predict
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target import stack
from bayeszoo.inference.training_settings import TrainingSettings
from bayeszoo.inference.warm_start import follow
from bayeszoo.models.banner import Banner, Scales
from bayeszoo.models.network import Network

MAX_ROWS = 96
_DRAWS = 16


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

    def without_hidden(self) -> "HeldOut":
        return self._replace(data=self.data._replace(observed=self.shown))


@jax.jit
def adapt(network: Network, held: HeldOut, noise: Array) -> tuple[Array, Array, Array]:
    """A likely vector for each task given its shown rows, and the means before and after them.

    `noise` is one N(0, I) draw a task, to blur its vector as in training.
    """
    size = network.latent_dim

    def ridge(basis: Array, errors: Array, variance: Any, offset: Any = 0.0) -> Array:
        curvature = basis.T @ basis + variance * jnp.eye(basis.shape[1])
        return jnp.asarray(jnp.linalg.solve(curvature, basis.T @ errors + variance * offset))

    def one(x: Array, y: Array, shown: Array, noise: Array) -> tuple[Array, Array, Array]:
        def errors(embedding: Array) -> Array:
            z, w = split(embedding, jnp.zeros(size), network.blur)
            mean, _, directions = network(x, z)
            return jnp.where(shown, y - mean - directions @ w, 0.0)

        def variance(error: Array) -> Array:
            return error @ error / jnp.maximum(shown.sum() - size, 1) + 1e-10

        def gauss_newton(index: Array, embedding: Array) -> Array:
            error = errors(embedding)
            step = ridge(jax.jacfwd(errors)(embedding), error, variance(error), embedding)
            return embedding - step * jnp.minimum(0.7, 1 / (jnp.linalg.norm(step) + 1e-12))

        origin = jnp.zeros(size)
        before, basis, _ = network(x, origin)
        # With no vector, the features adapt instead.
        z, mean, left = origin, before, jnp.array(0.01 * basis.shape[1])
        if size:
            embedding = lax.fori_loop(0, 16, gauss_newton, origin)
            z, left = split(embedding, noise, network.blur)[0], variance(errors(embedding))
            mean, _, basis = network(x, z)
        return z, before, mean + basis @ ridge(basis * shown[:, None], y - mean, left)

    return jax.vmap(one)(held.data.x, held.data.y, held.shown, noise)


def cautious_scales(count: int) -> Scales:
    """Scales for `count` parameters before any evidence: the network explains little."""
    return Scales(*map(np.array, (0.2, 0.7, np.full(count, 0.3 * np.sqrt(count)), 0.1)))


def calibrate(
    model: Banner,
    held: HeldOut,
    z: Any,
    error: float,
    columns: tuple[int, ...],
    partition: Any = None,
) -> tuple[Banner, np.ndarray]:
    """The model with the scales that fit the held-out tasks best, and its predictions for their
    hidden rows. A prior keeps the scales cautious when there are few rows.

    `error` is the size of what `adapt` left unexplained. It caps the residual, since a huge and
    very smooth one fits dense rows as well, but would drown the first few results of a new task.
    """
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
    bounds[1] = (bounds[1][0], np.clip(np.log(2 * error + 1e-12), *bounds[1]))
    logs = minimize(loss, centre, jac=True, bounds=bounds, options={"maxfun": 50}).x
    model = replace(model, typical=_scales(np.exp(logs)))
    return model, np.asarray(_predict_hidden(model, held, z, partition, columns))


def unseen_log_likelihood(
    model: Banner,
    held: HeldOut,
    columns: tuple[int, ...],
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The mean log density of hidden rows, after sampling as an ask would on 1 to 16 shown ones;
    and the median seconds of that sampling."""
    scores, seconds, sweep = [], [], Sweep(**settings.sampler_options)
    for index, count in zip(range(len(held.shown)), 2 * (1, 2, 4, 8, 16), strict=False):
        x, y, hidden = held.data.x[index], held.data.y[index], held.hidden[index]
        shown = np.flatnonzero(held.shown[index])[:count]
        data = pad(x[shown], y[shown])
        if index == 0:  # compiling is not sampling
            follow(model, data, columns, sweep, b"", _DRAWS, rng)
        start = time.perf_counter()
        predictive, _ = follow(model, data, columns, sweep, b"", _DRAWS, rng)
        seconds.append(time.perf_counter() - start)
        mean, variance, noise = predict(predictive, x[hidden])
        densities = norm.logpdf(y[hidden], mean, np.sqrt(variance + noise))
        scores.append(np.mean(logsumexp(densities, axis=0, b=1 / len(mean))))
    return float(np.mean(scores)), float(np.median(seconds))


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
        return process.mean + jnp.matmul(process.function_covariance, weights)

    return jax.vmap(one)(held.without_hidden().data, z)
