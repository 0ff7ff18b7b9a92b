"""Fit the shared network, and one vector for each past task, with Adam."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.scipy.special import ndtr

from bayeszoo.inference.compiled.programs import cached_jit
from bayeszoo.inference.meta.settings import TrainingSettings
from bayeszoo.inference.meta.tasks import Floats, ScaledTask
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.models.gaussian_process import normal_log_density
from bayeszoo.models.network import X_GAIN, X_SHIFT, AnyArray, Network

BLOCK_STEPS = 50  # steps in one compiled call, between which the vectors are ranked again
TASK_SIZE_POWER = 0.5  # a task is drawn in proportion to its rows to this power
WARM_UP_STEPS = 30  # the learning rate rises linearly over this many steps
REGULARISER_RAMP = 0.1  # the regulariser's weight rises over this share of the run
ADAM_B2 = 0.99  # the decay of Adam's second moment
WEIGHT_GAIN = 2  # the initial weights have a variance of this over the layer's inputs
BIAS_SCALE = 0.5  # the standard deviation of the initial biases
READOUT_SCALE = 0.01  # the standard deviation of the initial readout

# ABLR
ROWS_PER_HEAD = 32  # the rows of one task in each marginal likelihood
HEAD_RIDGE = 0.01  # the ridge of the fit whose errors set that likelihood's noise
HEAD_LEAST_VARIANCE = 1e-5  # added to that noise's variance

_ROUNDING_VARIANCE = 1e-12  # points in float32 vary by less than this through rounding alone


class Weights(NamedTuple):
    """All that training fits.

    Args:
        network: The network that the tasks share.
        embeddings: Each task's vector, `(tasks, latent_dim)`.
    """

    network: Network
    embeddings: AnyArray


class _Batch(NamedTuple):
    x: AnyArray
    y: AnyArray
    task: AnyArray  # the task of each row
    embedding_noise: AnyArray  # added to the task vectors
    split_noise: AnyArray  # N(0, I) draws for `split`
    learning_rate: AnyArray
    regulariser_weight: AnyArray


class _State(NamedTuple):
    weights: Weights
    moments: optax.OptState


def train(
    tasks: Sequence[ScaledTask], settings: TrainingSettings, rng: np.random.Generator
) -> Weights:
    """Minimise the squared error on random rows, plus the regulariser on the task vectors.

        (z, w) = split(embedding of the row's task + noise)
        loss = mean of (y - mean(x, z) - w . directions(x, z))^2 + weight * regulariser

    With no task vector, the loss is ABLR's negative log marginal likelihood.

    Args:
        tasks: The past tasks. An empty one takes no part but keeps its row of the embeddings, so
            that runs with and without the held-out tasks share compiled code.
        settings: With no choice left open.
        rng: Draws the initial weights, the rows and the noise.
    """
    steps, size, spread = settings.steps, settings.latent_dim, settings.embedding_noise
    assert steps is not None and size is not None and spread is not None
    if settings.focus:  # best first
        tasks = [ScaledTask(x[np.argsort(y)], np.sort(y)) for x, y in tasks]
    x, y = (np.concatenate(arrays).astype(np.float32) for arrays in zip(*tasks, strict=True))
    sizes = np.array([len(task.y) for task in tasks])
    starts = np.cumsum(sizes) - sizes
    chances = np.where(sizes > 0, sizes**TASK_SIZE_POWER, 0.0)
    chances /= chances.sum()
    together = 1 if size else ROWS_PER_HEAD  # ABLR's head needs several rows of one task
    block = BLOCK_STEPS
    shape = (block, max(settings.batch_size // together, 1))

    weights = _as_float32(_initial_weights(len(tasks), x.shape[1], size, settings, rng))
    state = _State(weights, _initial_moments(weights))
    with progress("Training", steps, unit=" steps") as bar:
        for done in range(0, steps, block):
            task = np.repeat(rng.choice(len(tasks), shape, p=chances), together, axis=1)
            places = rng.random(task.shape) ** (1 + (settings.focus or 0.0))
            rows = starts[task] + (places * sizes[task]).astype(int)
            step = done + np.arange(block)
            elapsed = np.minimum(step / steps, 1.0)
            rate = settings.rate(elapsed) * np.minimum((step + 1) / WARM_UP_STEPS, 1.0)
            noise, split_noise = rng.standard_normal((2, *task.shape, size), np.float32)
            # The regulariser holds the vectors in their order, so let them find one first.
            weight = (settings.regulariser or 0.0) * np.minimum(elapsed / REGULARISER_RAMP, 1.0)
            batches = _Batch(
                x[rows], y[rows], task, spread * noise, split_noise, *_as_float32((rate, weight))
            )
            # Sorting costs more than a step, and the order changes slowly.
            embeddings = np.asarray(state.weights.embeddings)
            ranks = np.zeros_like(embeddings)
            ranks[sizes > 0] = 1 + embeddings[sizes > 0].argsort(0).argsort(0)
            state = _run_block(state, batches, ranks)
            bar.update(min(block, steps - done))
    network, embeddings = jax.tree.map(lambda leaf: np.asarray(leaf, float), state.weights)
    if settings.residual:  # without one, these weights are the head's only way to a new effect
        network = _without_untrained_weights(network, x.astype(float))
    return Weights(network, embeddings)


def _without_untrained_weights(network: Network, x: Floats) -> Network:
    """The same network at the rows `x`, and flat in each direction in which they do not vary.

    No gradient reaches the weights of such a direction, so they are still random. They would invent
    an effect for a parameter that the history held at one value, or for an option that it lacks.
    """
    first, columns = np.array(network.layers[0]), x.shape[1]
    centre = x.mean(axis=0)
    variances, directions = np.linalg.eigh((x - centre).T @ (x - centre) / len(x))
    unvaried = directions[:, variances < _ROUNDING_VARIANCE]
    untrained = unvaried @ unvaried.T @ first[:columns]
    first[:columns] -= untrained
    first[-1] += (X_GAIN * centre + X_SHIFT) @ untrained
    return replace(network, layers=(first, *network.layers[1:]))


def split(embedding: AnyArray, noise: AnyArray, blur: AnyArray) -> tuple[Array, Array]:
    """Rotate a task's embedding into the network's vector z and the head's weights w.

        z = (embedding + blur * noise) / sqrt(1 + blur^2)
        w = (blur * embedding - noise) / sqrt(1 + blur^2)

    If the embedding and the noise are N(0, I), so are z and w, independently. The noise cancels in
    `z + blur * w`, so the head can correct, to first order, what the noise did to z.

    Args:
        embedding: `(..., latent_dim)`.
        noise: N(0, I) draws of the same shape.
        blur: How much noise z gets; with 0 it is the embedding.
    """
    norm = jnp.sqrt(1 + blur**2)
    return jnp.divide(embedding + blur * noise, norm), jnp.divide(blur * embedding - noise, norm)


def regulariser(embeddings: AnyArray, ranks: Array) -> Array:
    """How far the T task vectors' marginals and covariance C are from those of N(0, I).

        R_cdf = mean of (Phi(embeddings) - ranks / T)^2,     R_cov = mean of (C - I)^2
        regulariser = (R_cdf / E[R_cdf] + R_cov / E[R_cov]) / 2

    The expectations are under the prior, so the mean is 1 for a true sample from it.

    Args:
        embeddings: `(tasks, latent_dim)`.
        ranks: Each entry's rank in its column, from 1. A row of 0 takes no part.
    """
    used = ranks > 0
    count, size = jnp.sum(used[:, 0]).astype(embeddings.dtype), embeddings.shape[1]
    cdf = jnp.sum(used * (ndtr(embeddings) - ranks / count) ** 2) / (count * size)
    centred = used * (embeddings - jnp.sum(used * embeddings, axis=0) / count)
    covariance = jnp.mean((centred.T @ centred / count - jnp.eye(size, dtype=centred.dtype)) ** 2)
    expected_cdf = (count + 1) / (6 * count**2)
    expected_covariance = (size * (count - 1) + count) / (size * count**2)
    return (cdf / expected_cdf + covariance / expected_covariance) / 2


def _loss(weights: Weights, batch: _Batch, ranks: Array) -> Array:
    network = replace(weights.network, blur=lax.stop_gradient(weights.network.blur))
    embeddings = weights.embeddings[batch.task] + batch.embedding_noise
    z, w = split(embeddings, batch.split_noise, network.blur)
    mean, features, directions = network(jnp.asarray(batch.x), z)
    errors = jnp.subtract(batch.y, mean) - jnp.sum(directions * w, axis=1)
    if network.latent_dim == 0:
        return _head_loss(errors, features)
    return jnp.mean(errors**2) + regulariser(weights.embeddings, ranks) * batch.regulariser_weight


def _head_loss(errors: Array, features: Array) -> Array:
    """ABLR's loss: each task's marginal likelihood, with its linear head integrated out."""
    rows, ridge = ROWS_PER_HEAD, HEAD_RIDGE
    errors = errors.reshape(-1, rows).astype(float)
    features = features.reshape(*errors.shape, -1).astype(float)
    gram, eye = features @ features.mT / features.shape[-1], jnp.eye(rows)
    # The noise's variance is the mean square of what ridge regression on the features leaves.
    left = ridge * jnp.linalg.solve(gram + ridge * eye, errors[..., None])
    noise = lax.stop_gradient(jnp.mean(left**2)) + HEAD_LEAST_VARIANCE
    return -jnp.mean(jax.vmap(normal_log_density)(gram + noise * eye, errors)) / rows


_initial_moments = cached_jit(optax.adam(learning_rate=0.0).init)  # the same for any rate


@cached_jit
def _run_block(state: _State, batches: _Batch, ranks: Array) -> _State:
    def step(state: _State, batch: _Batch) -> tuple[_State, None]:
        adam = optax.adam(batch.learning_rate, b2=ADAM_B2)
        updates, moments = adam.update(jax.grad(_loss)(state.weights, batch, ranks), state.moments)
        return _State(optax.apply_updates(state.weights, updates), moments), None

    return lax.scan(step, state, batches)[0]


def _initial_weights(
    tasks: int, columns: int, latent_dim: int, settings: TrainingSettings, rng: np.random.Generator
) -> Weights:
    embeddings = rng.standard_normal((tasks, latent_dim))  # either way, for the same network
    if settings.embedding_init == "zeros":
        embeddings = np.zeros_like(embeddings)
    layers = []
    widths = [columns + latent_dim, *[settings.width] * settings.depth, settings.num_features]
    for inputs, outputs in pairwise(widths):
        matrix = rng.normal(0, np.sqrt(WEIGHT_GAIN / inputs), (inputs, outputs))
        layers.append(np.vstack([matrix, rng.normal(0, BIAS_SCALE, (1, outputs))]))
    readout = rng.normal(0, READOUT_SCALE, (settings.num_features + 1, latent_dim + 1))
    network = Network(tuple(layers), readout, np.array(settings.blur), settings.activation)
    return Weights(network, embeddings)


_as_float32 = partial(jax.tree.map, lambda leaf: np.asarray(leaf, np.float32))
