"""Fit a GP to each past task, under a mean and a covariance that are learned from them all."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize

from bayeszoo.inference.meta.calibration import CAUTIOUS, EVALUATIONS
from bayeszoo.inference.meta.tasks import Floats, HeldOut, ScaledTask
from bayeszoo.models.columns import by_column
from bayeszoo.models.gaussian_process import masked_log_density, with_noise
from bayeszoo.models.kernels import Matern52
from bayeszoo.models.network import AnyArray
from bayeszoo.models.past_tasks import PastTasks

SURFACE_TASKS = 128  # so many of the largest tasks are fitted
SURFACE_ROWS = 256  # the rows of each that are used
SURFACE_POINTS = 512  # the most bumps in a surface
SURFACE_DEVIATIONS = 24  # the most ways in which the tasks differ
SURFACE_STEPS = 4  # steps of EM
SURFACE_PRIOR_TASKS = 2  # the plain kernel counts as this many tasks
KERNEL_TASKS = 16  # that kernel is fitted to so many tasks
KERNEL_ROWS = 64  # the rows of each that it sees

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
    used = [task.first(SURFACE_ROWS) for task in largest[:SURFACE_TASKS]]
    lengthscale, variance, noise = _fit_kernel(used, columns)
    points = rng.permutation(np.unique(np.vstack([x for x, _ in used]), axis=0))
    lengthscale = np.where(np.ptp(points, axis=0) > 0, lengthscale, _ENDLESS)
    points = points[:SURFACE_POINTS]

    values, vectors = np.linalg.eigh(_kernel(points, points, lengthscale))
    kept = values > 1e-6 * values[-1]
    whitener = vectors[:, kept] / np.sqrt(values[kept])
    features = [  # the tasks are padded, so that the kernel is compiled once for them all
        np.asarray(_kernel(padded, points, lengthscale))[: len(task.y)] @ whitener
        for task, padded in zip(used, HeldOut.of(used).x, strict=True)
    ]

    prior, imagined = variance * np.eye(kept.sum()), SURFACE_PRIOR_TASKS
    mean, covariance = np.zeros(kept.sum()), prior
    for _ in range(SURFACE_STEPS):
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


@jax.jit
def _kernel(x: Array, points: Array, lengthscale: Array) -> Array:
    return Matern52(lengthscale)(x, points)


def _principal(differences: Floats, features: Floats) -> Floats:
    """The few mixtures of the tasks' differences that keep most of their covariance."""
    mixtures = np.linalg.svd(differences @ features.T, full_matrices=False).U
    kept = mixtures[:, :SURFACE_DEVIATIONS]
    return np.asarray(kept.T @ differences / len(differences) ** 0.5)


def _fit_kernel(
    tasks: Sequence[ScaledTask], columns: tuple[int, ...]
) -> tuple[Floats, float, float]:
    """The most probable lengthscales, variance and noise variance, if all tasks share them."""
    d = max(columns) + 1
    rows = HeldOut.of([task.first(KERNEL_ROWS) for task in tasks[:KERNEL_TASKS]])
    centre = np.append(np.full(d, np.log(CAUTIOUS.lengthscale * d**0.5)), [-1.0, -2.0])

    def loss(logs: Floats) -> tuple[float, Floats]:
        value, slopes = jax.device_get(_log_likelihood(logs, rows, columns))
        return (logs - centre) @ (logs - centre) / 2 - value, logs - centre - slopes

    options, bounds = {"maxfun": EVALUATIONS}, centre[:, None] + [-7, 7]
    found = np.exp(minimize(loss, centre, jac=True, bounds=bounds, options=options).x)
    return np.asarray(by_column(found[:d], columns)), found[d], found[d + 1]


@partial(jax.jit, static_argnames="columns")
@jax.value_and_grad
def _log_likelihood(logs: Array, rows: HeldOut, columns: tuple[int, ...]) -> Array:
    scales = jnp.exp(logs)
    kernel = Matern52(by_column(scales[:-2], columns), scales[-2])

    def one(x: AnyArray, y: AnyArray, real: AnyArray) -> Array:
        covariance = with_noise(kernel(jnp.asarray(x), jnp.asarray(x)), scales[-1])
        return masked_log_density(covariance, y, real)

    return jnp.sum(jax.vmap(one)(rows.x, rows.y, rows.shown))
