"""Fit a GP to each past task, under a mean and a covariance that are learned from them all."""

from collections.abc import Sequence

import numpy as np

from bayeszoo.inference.meta.pooling import fit_kernel
from bayeszoo.inference.meta.tasks import Floats, ScaledTask
from bayeszoo.models.past_tasks import PastTasks

SURFACE_TASKS = 128  # so many of the largest tasks are fitted
SURFACE_ROWS = 256  # the rows of each that are used
SURFACE_POINTS = 512  # the most bumps in a surface
SURFACE_DEVIATIONS = 24  # the most ways in which the tasks differ
SURFACE_STEPS = 4  # steps of EM
SURFACE_PRIOR_TASKS = 2  # the plain kernel counts as this many tasks

# The lengthscale of a column that no task has varied, along which the fits must not fade.
_ENDLESS = 1e6
# The variance of a level that each task has for itself.
_LEVEL_VARIANCE = 2.0


def fit_surfaces(
    tasks: Sequence[ScaledTask],
    columns: tuple[int, ...],
    rng: np.random.Generator,
    *,
    own_level: bool = False,
) -> PastTasks:
    """The hierarchical GP of Yu, Tresp and Schwaighofer (2005), by a few steps of EM.

    With features phi that give the kernel at some of the points, task t is `phi(x) . w_t`, and
    `w_t ~ N(m, C)`. A step finds each w_t's posterior, and sets m and C to their moments. So a task
    borrows from the others what its own rows are too few to show.

    Args:
        tasks: The past tasks. Empty ones take no part.
        columns: The parameter of each column.
        rng: Picks the points.
        own_level: Whether each task's level means nothing, as when it is scaled by itself. A run
            that searched only good points then does not make their region look ordinary.
    """
    largest = sorted((task for task in tasks if len(task.y)), key=lambda task: -len(task.y))
    used = [task.first(SURFACE_ROWS) for task in largest[:SURFACE_TASKS]]
    lengthscale, variance, noise = kernel = fit_kernel(used, columns)
    points = rng.permutation(np.unique(np.vstack([x for x, _ in used]), axis=0))
    lengthscale = np.where(np.ptp(points, axis=0) > 0, lengthscale, _ENDLESS)
    kernel, points = kernel._replace(lengthscale=lengthscale), points[:SURFACE_POINTS]

    values, vectors = np.linalg.eigh(kernel.correlation(points, points))
    kept = values > 1e-6 * values[-1]
    whitener = vectors[:, kept] / np.sqrt(values[kept])
    features = [kernel.correlation(task.x, points) @ whitener for task in used]

    prior, imagined = variance * np.eye(kept.sum()), SURFACE_PRIOR_TASKS
    mean, covariance, level = np.zeros(kept.sum()), prior, _LEVEL_VARIANCE * own_level
    for _ in range(SURFACE_STEPS):
        fits, doubt = np.zeros((len(used), len(mean))), len(used) * covariance
        for index, (phi, (_, y)) in enumerate(zip(features, used, strict=True)):
            missed = variance * np.maximum(1 - np.sum(phi**2, axis=1), 0)  # between the points
            cross = phi @ covariance
            gain = np.linalg.solve(cross @ phi.T + np.diag(noise + missed) + level, cross)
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
    kept = mixtures[:, :SURFACE_DEVIATIONS]
    return np.asarray(kept.T @ differences / len(differences) ** 0.5)
