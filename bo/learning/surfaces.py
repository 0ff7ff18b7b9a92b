"""Fit a GP to each past task, under a mean and a covariance that are learned from them all."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from bayeszoo.bo.learning import policy
from bayeszoo.bo.learning.corpus import ScaledTask
from bayeszoo.bo.learning.validation import HeldOut
from bayeszoo.bo.space import Floats
from bayeszoo.models.columns import by_column
from bayeszoo.models.gaussian_process import masked, normal_log_density, with_noise
from bayeszoo.models.kernels import Matern52
from bayeszoo.models.network import AnyArray
from bayeszoo.models.past_tasks import PastTasks

# The lengthscale of a column that no task has varied, along which the fits must not fade.
_ENDLESS = 1e6


def fit_surfaces(
    tasks: Sequence[ScaledTask], columns: tuple[int, ...], rng: np.random.Generator
) -> PastTasks:
    """The hierarchical GP of Yu, Tresp and Schwaighofer (2005), by a few steps of EM.

    With features phi that give the kernel at some of the points, task t is `phi(x) . w_t`, and
    `w_t ~ N(m, C)`. A step finds each w_t's posterior, and sets m and C to their moments. So a task
    borrows from the others what its own rows are too few to show.

    Args:
        tasks: The past tasks. Empty ones take no part.
        columns: The parameter of each column.
        rng: Picks the points.
    """
    largest = sorted((task for task in tasks if len(task.y)), key=lambda task: -len(task.y))
    used = [task.first(policy.SURFACE_ROWS) for task in largest[: policy.SURFACE_TASKS]]
    lengthscale, variance, noise = _fit_kernel(used, columns)
    points = rng.permutation(np.unique(np.vstack([x for x, _ in used]), axis=0))
    lengthscale = np.where(np.ptp(points, axis=0) > 0, lengthscale, _ENDLESS)
    points = points[: policy.SURFACE_POINTS]

    def kernel(x: Floats) -> Floats:  # `Matern52`, which would compile for each task's size
        s = np.sqrt(5) * cdist(x / lengthscale, points / lengthscale)
        return np.asarray((1 + s + s**2 / 3) * np.exp(-s))

    values, vectors = np.linalg.eigh(kernel(points))
    kept = values > 1e-6 * values[-1]
    whitener = vectors[:, kept] / np.sqrt(values[kept])
    features = [kernel(x) @ whitener for x, _ in used]

    prior, imagined = variance * np.eye(kept.sum()), policy.SURFACE_PRIOR_TASKS
    mean, covariance = np.zeros(kept.sum()), prior
    for _ in range(policy.SURFACE_STEPS):
        fits, doubt = np.zeros((len(used), len(mean))), len(used) * covariance
        for index, (phi, (_, y)) in enumerate(zip(features, used, strict=True)):
            missed = variance * np.maximum(1 - np.sum(phi**2, axis=1), 0)  # between the points
            cross = phi @ covariance
            gain = np.linalg.solve(cross @ phi.T + np.diag(noise + missed), cross)
            fits[index] = mean + (y - phi @ mean) @ gain
            doubt -= cross.T @ gain
        mean = fits.mean(axis=0)
        scatter = (fits - mean).T @ (fits - mean)
        covariance = (scatter + doubt + imagined * prior) / (len(used) + imagined)

    deviations = _principal(fits - mean, np.vstack(features)[:: len(used) // 8 + 1])
    return PastTasks(points, lengthscale, whitener @ np.vstack([mean, deviations]).T)


def _principal(differences: Floats, features: Floats) -> Floats:
    """The few mixtures of the tasks' differences that keep most of their covariance."""
    mixtures = np.linalg.svd(differences @ features.T, full_matrices=False).U
    kept = mixtures[:, : policy.SURFACE_DEVIATIONS]
    return np.asarray(kept.T @ differences / len(differences) ** 0.5)


def _fit_kernel(
    tasks: Sequence[ScaledTask], columns: tuple[int, ...]
) -> tuple[Floats, float, float]:
    """The most probable lengthscales, variance and noise variance, if all tasks share them."""
    d = max(columns) + 1
    rows = HeldOut.of([task.first(policy.KERNEL_ROWS) for task in tasks[: policy.KERNEL_TASKS]])
    centre = np.append(np.full(d, np.log(policy.CAUTIOUS_LENGTHSCALE * d**0.5)), [-1.0, -2.0])

    def loss(logs: Floats) -> tuple[float, Floats]:
        value, slopes = jax.device_get(_log_likelihood(logs, rows, columns))
        return (logs - centre) @ (logs - centre) / 2 - value, logs - centre - slopes

    options, bounds = {"maxfun": policy.CALIBRATION_EVALUATIONS}, centre[:, None] + [-7, 7]
    found = np.exp(minimize(loss, centre, jac=True, bounds=bounds, options=options).x)
    return np.asarray(by_column(found[:d], columns)), found[d], found[d + 1]


@partial(jax.jit, static_argnames="columns")
@jax.value_and_grad
def _log_likelihood(logs: Array, rows: HeldOut, columns: tuple[int, ...]) -> Array:
    scales = jnp.exp(logs)
    kernel = Matern52(by_column(scales[:-2], columns), scales[-2])

    def one(x: AnyArray, y: AnyArray, real: AnyArray) -> Array:
        covariance = with_noise(kernel(jnp.asarray(x), jnp.asarray(x)), scales[-1])
        return normal_log_density(masked(covariance, real), jnp.where(real, y, 0.0))

    return jnp.sum(jax.vmap(one)(rows.x, rows.y, rows.shown))
