"""Treat held-out tasks as new: find their vectors, predict their hidden rows, and score that."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray
from scipy.special import logsumexp
from scipy.stats import norm

from bayeszoo.bo.driver.scaling import standard
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.learning import policy
from bayeszoo.bo.learning.corpus import Corpus, ScaledTask
from bayeszoo.bo.learning.scaling import TAIL
from bayeszoo.bo.learning.training import split
from bayeszoo.bo.space import Floats
from bayeszoo.models.network import Network

_ROW_MULTIPLE = 32  # tasks are padded to a multiple of this, so that few shapes are compiled


class HeldOut(NamedTuple):
    """The held-out tasks, padded to one length. A row is shown, or hidden, or else padding.

    Args:
        x: The points, `(tasks, rows, columns)`.
        y: Their scaled losses, `(tasks, rows)`.
        shown: The rows from which a task is inferred, `(tasks, rows)`.
        hidden: The rows on which that is judged, `(tasks, rows)`.
    """

    x: Floats
    y: Floats
    shown: NDArray[np.bool_]
    hidden: NDArray[np.bool_]

    @classmethod
    def of(cls, tasks: Sequence[ScaledTask], masks: Sequence[NDArray[np.bool_]] = ()) -> "HeldOut":
        """Pad each task with copies of its first row.

        Args:
            tasks: At least one, none of them empty.
            masks: The hidden rows of each; by default all rows are shown.
        """
        sizes = np.array([len(task.y) for task in tasks])
        index = np.arange(_ROW_MULTIPLE * -(-sizes.max() // _ROW_MULTIPLE))
        real = index < sizes[:, None]
        rows = np.where(real, index, 0)
        x = np.stack([task.x[own] for task, own in zip(tasks, rows, strict=True)])
        y = np.stack([task.y[own] for task, own in zip(tasks, rows, strict=True)])
        hidden = np.zeros_like(real)
        for row, mask in zip(hidden, masks, strict=False):
            row[: len(mask)] = mask
        return cls(x, y, real & ~hidden, hidden)

    def without_hidden(self) -> "HeldOut":
        """The same tasks, with their hidden rows turned into padding."""
        return self._replace(hidden=np.zeros_like(self.hidden))


@jax.jit
def adapt(network: Network, held: HeldOut, noise: Floats) -> tuple[Array, Array, Array]:
    """Find a likely vector for each task, and predict its rows.

    Damped Gauss-Newton steps lower `|errors(e)|^2 / variance + |e|^2` over the embedding e, with
    the variance estimated from the errors on the shown rows. Ridge regression then fits the head.

    Args:
        network: A trained network.
        held: The tasks.
        noise: N(0, I) draws, `(tasks, latent_dim)`, which blur the vectors as in training.

    Returns:
        The vectors z, and the means at every row before and after the shown rows are seen.
    """
    size = network.latent_dim

    def ridge(basis: Array, errors: Array, variance: Array, offset: Array | float = 0.0) -> Array:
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
            longest = policy.LONGEST_STEP / (jnp.linalg.norm(step) + 1e-12)
            return embedding - step * jnp.minimum(policy.GAUSS_NEWTON_DAMPING, longest)

        origin = jnp.zeros(size)
        before, features, _ = network(x, origin)
        if size:
            embedding = lax.fori_loop(0, policy.GAUSS_NEWTON_STEPS, gauss_newton, origin)
            z, penalty = split(embedding, noise, network.blur)[0], variance(errors(embedding))
            mean, _, basis = network(x, z)
        else:  # ABLR has no vector, so its head is fitted on the features
            z, penalty = origin, jnp.array(policy.FEATURE_RIDGE * features.shape[1])
            mean, basis = before, features
        return z, before, mean + basis @ ridge(basis * shown[:, None], y - mean, penalty)

    return jax.vmap(one)(*map(jnp.asarray, (held.x, held.y, held.shown, noise)))


def unexplained_share(
    corpus: Corpus, kind: str, predictions: Floats, *, comparable: bool = False
) -> float:
    """The share of a held-out task's variance that is left on its hidden rows.

        u = mean over tasks of min(mean of (s(prediction) - s(loss))^2 over hidden rows, 4)

    Here s gives a task's standard scores, or its normal scores under ranks, so that no outlier
    decides. The worst twelfth of the tasks is left out, as the search for a vector can fail.

    Args:
        corpus: Holds the tasks.
        kind: The scaling that the predictions were made under.
        predictions: One row a held-out task, as in `HeldOut`.
        comparable: Whether to use standard scores under ranks too, to compare with other scalings.
    """
    tasks = _scores(corpus, kind, predictions, comparable)
    shares = [np.mean((found - true)[hidden] ** 2) for found, true, hidden in tasks]
    ordered = np.sort(np.fmin(shares, policy.MOST_UNEXPLAINED))  # NaN counts as the cap
    return float(np.mean(ordered[: len(shares) - len(shares) // policy.DROP_WORST_ONE_IN]))


def explained_shares(
    corpus: Corpus, kind: str, before: Floats, after: Floats
) -> tuple[float, float]:
    """The shares of the median task's variance that are explained, before and after its results.

    Each is one minus the squared error over that of guessing the task's mean, on the same rows.

    Args:
        corpus: Holds the tasks.
        kind: The scaling that the predictions were made under.
        before: Those made before any result. All rows judge them, and the level is given.
        after: Those made from the shown rows. The hidden rows judge them.
    """

    def share(errors_and_baselines: Sequence[tuple[float, float]]) -> float:
        errors, baselines = np.transpose(errors_and_baselines)
        with np.errstate(divide="ignore", invalid="ignore"):
            left = np.fmin(errors / baselines, policy.MOST_UNEXPLAINED)  # NaN counts as the cap
        return max(1 - float(np.median(left)), 0.0)

    first = [
        (np.var(found - true), np.var(true)) for found, true, _ in _scores(corpus, kind, before)
    ]
    later = [
        (np.mean((found - true)[hidden] ** 2), np.mean((true.mean() - true)[hidden] ** 2))
        for found, true, hidden in _scores(corpus, kind, after)
    ]
    return share(first), share(later)


def _scores(
    corpus: Corpus, kind: str, predictions: Floats, comparable: bool = False
) -> Iterator[tuple[Floats, Floats, NDArray[np.bool_]]]:
    """For each held-out task: its rows' predicted and true scores, and which are hidden."""
    for index, predicted, hidden in zip(corpus.held_out, predictions, corpus.hidden, strict=True):
        losses, rows = corpus.losses[index], len(hidden)
        own = corpus.scaled(kind).scaling(losses)
        score = (own if kind == "ranks" and not comparable else standard(losses, TAIL)).forward
        yield score(own.inverse(predicted[:rows])), score(losses[:rows]), hidden


def first_pick(corpus: Corpus, predictions: Floats) -> float:
    """The mean share of a held-out task's rows that beat the one predicted to be best.

    Args:
        corpus: Holds the tasks.
        predictions: One row a held-out task, as in `HeldOut`.
    """
    shares = []
    for index, predicted in zip(corpus.held_out, predictions, strict=True):
        losses = corpus.losses[index][: policy.MOST_HELD_OUT_ROWS]
        shares.append(np.mean(losses < losses[np.argmin(predicted[: len(losses)])]))
    return float(np.mean(shares))


def hidden_log_likelihood(
    surrogate: Surrogate, held: HeldOut, rng: np.random.Generator
) -> tuple[float, float]:
    """How likely the hidden rows are, after sampling on a few shown ones as an ask would.

        mean over tasks and hidden rows of log(mean over draws of N(y; mean, variance))

    Args:
        surrogate: A calibrated model, with its sampler's options.
        held: The tasks. `policy.SHOWN_ROWS` says how many are used, and how much of each.
        rng: Drives the sampler.

    Returns:
        That figure, and the median seconds of sampling one task.
    """
    scores, times, draws = [], [], policy.SCORING_DRAWS
    for index, count in enumerate(policy.SHOWN_ROWS[: len(held.y)]):
        x, y, hidden = held.x[index], held.y[index], held.hidden[index]
        rows = np.flatnonzero(held.shown[index])[:count]
        sample = partial(surrogate.condition, x[rows], y[rows], {}, rng, num_draws=draws)
        if index == 0:  # compile first, so that only sampling is timed
            sample()
        start = time.perf_counter()
        predictive, _ = sample()
        times.append(time.perf_counter() - start)
        mean, variance, noise = predictive.moments(surrogate.rows(x[hidden]))
        densities = norm.logpdf(y[hidden], mean, np.sqrt(variance + noise))
        scores.append(np.mean(logsumexp(densities, axis=0, b=1 / len(mean))))
    return float(np.mean(scores)), float(np.median(times))
