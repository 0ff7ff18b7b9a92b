"""Fit the shared network, and one vector for each past task, with Adam."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.scipy.special import ndtr

from bayeszoo.inference.training_settings import TrainingSettings
from bayeszoo.models.gaussian_process import normal_log_density
from bayeszoo.models.network import Network

Task = tuple[np.ndarray, np.ndarray]  # x and y, both scaled

_BLOCK = 50  # steps in one compiled call
_ROWS_PER_HEAD = 32
_ADAM = optax.scale_by_adam(b2=0.99)


class Trained(NamedTuple):
    network: Network
    embeddings: Any  # (tasks, latent_dim)


class _Batch(NamedTuple):
    x: Any
    y: Any
    task: Any
    jitter: Any  # added to the task vectors
    blur: Any  # N(0, I) draws that split each vector between the network and the head
    rate: Any
    weight: Any  # of the regulariser


def train(
    tasks: Sequence[Task],
    settings: TrainingSettings,
    rng: np.random.Generator,
    report: Callable[[int], Any],
) -> Trained:
    """`settings` must leave nothing open. An empty task takes no part, but keeps its row in the
    table, so that runs with and without held-out tasks share compiled code."""
    steps, size, spread = settings.steps, settings.latent_dim, settings.embedding_noise
    assert steps is not None and size is not None and spread is not None
    if settings.focus:  # best first
        tasks = [(x[np.argsort(y)], np.sort(y)) for x, y in tasks]
    x, y = (np.concatenate(arrays).astype(np.float32) for arrays in zip(*tasks, strict=True))
    sizes = np.array([len(values) for _, values in tasks])
    starts, chances = np.cumsum(sizes) - sizes, np.sqrt(sizes) / np.sqrt(sizes).sum()
    together = 1 if size else _ROWS_PER_HEAD  # with no task vector, a head needs rows of one task
    shape = (_BLOCK, max(settings.batch_size // together, 1))

    embeddings = rng.standard_normal((len(tasks), size)) * (settings.embedding_init == "prior")
    weights = _as_float32(Trained(_initial_network(x.shape[1], size, settings, rng), embeddings))
    state = weights, _initial_moments(weights)
    for done in range(0, steps, _BLOCK):
        task = np.repeat(rng.choice(len(tasks), shape, p=chances), together, axis=1)
        places = rng.random(task.shape) ** (1 + (settings.focus or 0.0))
        rows = starts[task] + (places * sizes[task]).astype(int)
        progress = np.minimum((done + np.arange(_BLOCK)) / steps, 1.0)
        rate = settings.rate(progress) * np.minimum((done + 1 + np.arange(_BLOCK)) / 30, 1.0)
        jitter, blur = rng.standard_normal((2, *task.shape, size), np.float32)
        # The regulariser comes in once the vectors have found an order that is worth keeping.
        weight = (settings.regulariser or 0.0) * np.minimum(10 * progress, 1.0)
        batches = _Batch(
            x[rows], y[rows], task, spread * jitter, blur, *_as_float32((rate, weight))
        )
        # Sorting costs more than a step, and the order changes slowly.
        ranks = np.zeros(embeddings.shape, np.float32)
        ranks[sizes > 0] = 1 + np.asarray(state[0].embeddings)[sizes > 0].argsort(0).argsort(0)
        state = _run_block(state, batches, ranks)
        report(_BLOCK)
    return Trained(*jax.tree.map(lambda leaf: np.asarray(leaf, float), state[0]))


def split(embedding: Array, noise: Array, blur: Array) -> tuple[Array, Array]:
    """A rotation into the network's vector z and the head's weights w.

    If the embedding and the noise are N(0, I), so are z and w, independently; and z + blur w
    depends on the embedding alone. So the head learns to finish what z only roughly says.
    """
    norm = jnp.sqrt(1 + blur**2)
    return (embedding + blur * noise) / norm, (blur * embedding - noise) / norm


def regulariser(embeddings: Array, ranks: Array) -> Array:
    """How far the vectors' marginals and covariance are from N(0, I). For a true sample from
    the prior, its mean is 1. `ranks` count from 1 down each column; a row of 0 takes no part."""
    used = ranks > 0
    count, size = jnp.sum(used[:, 0]).astype(embeddings.dtype), embeddings.shape[1]
    cdf = jnp.sum(used * (ndtr(embeddings) - ranks / count) ** 2) / (count * size)
    centred = used * (embeddings - jnp.sum(used * embeddings, axis=0) / count)
    covariance = jnp.mean((centred.T @ centred / count - jnp.eye(size, dtype=centred.dtype)) ** 2)
    expected_cdf = (count + 1) / (6 * count**2)
    expected_covariance = (size * (count - 1) + count) / (size * count**2)
    return (cdf / expected_cdf + covariance / expected_covariance) / 2


def _loss(weights: Trained, batch: _Batch, ranks: Array) -> Array:
    network = replace(weights.network, blur=lax.stop_gradient(weights.network.blur))
    z, w = split(weights.embeddings[batch.task] + batch.jitter, batch.blur, network.blur)
    mean, features, directions = network(batch.x, z)
    errors = batch.y - mean - jnp.sum(directions * w, axis=1)
    if network.latent_dim == 0:
        return _head_loss(errors, features)
    penalty: Array = batch.weight * regulariser(weights.embeddings, ranks)
    return jnp.mean(errors**2) + penalty


def _head_loss(errors: Array, features: Array) -> Array:
    """ABLR's loss: each task's marginal likelihood, with its linear head integrated out."""
    errors = errors.reshape(-1, _ROWS_PER_HEAD).astype(float)
    features = features.reshape(*errors.shape, -1).astype(float)
    gram = features @ features.mT / features.shape[-1]
    eye = jnp.eye(_ROWS_PER_HEAD)
    smoothed = jnp.linalg.solve(gram + 0.01 * eye, errors[..., None])
    noise = lax.stop_gradient(jnp.mean((0.01 * smoothed) ** 2)) + 1e-5  # what a head leaves
    return -jnp.mean(jax.vmap(normal_log_density)(gram + noise * eye, errors)) / _ROWS_PER_HEAD


_initial_moments = jax.jit(_ADAM.init)


@jax.jit
def _run_block(state: tuple[Trained, Any], batches: _Batch, ranks: Array) -> Any:
    def step(state: tuple[Trained, Any], batch: _Batch) -> tuple[tuple[Trained, Any], None]:
        weights, moments = state
        direction, moments = _ADAM.update(jax.grad(_loss)(weights, batch, ranks), moments)
        return (jax.tree.map(lambda w, d: w - batch.rate * d, weights, direction), moments), None

    return lax.scan(step, state, batches)[0]


def _initial_network(
    columns: int, latent_dim: int, settings: TrainingSettings, rng: np.random.Generator
) -> Network:
    widths = [columns + latent_dim, *[settings.width] * settings.depth, settings.num_features]
    layers = tuple(
        np.vstack([rng.normal(0, np.sqrt(2 / a), (a, b)), rng.normal(0, 0.5, (1, b))])
        for a, b in pairwise(widths)
    )
    readout = rng.normal(0, 0.01, (settings.num_features + 1, latent_dim + 1))
    return Network(layers, readout, settings.blur, settings.activation)


_as_float32 = partial(jax.tree.map, lambda leaf: np.asarray(leaf, np.float32))
