"""One GP over several past tasks, which tells what they have in common.

    task t's result = shared(x) + own_t(x) + level_t + noise

The two processes have one kernel, and split its variance. This needs no training, so it can judge
every task by the others, and find what a task did not record.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

from bayeszoo.inference.compiled.programs import cached_jit
from bayeszoo.inference.meta.calibration import CAUTIOUS, EVALUATIONS
from bayeszoo.inference.meta.tasks import Floats, HeldOut, ScaledTask
from bayeszoo.models.columns import by_column
from bayeszoo.models.gaussian_process import masked_log_density, with_noise
from bayeszoo.models.kernels import Matern52

POOLED_TASKS = 16  # so many of the largest tasks are used
POOLED_ROWS = 64  # the rows of each
SHARED_VARIANCE = 0.5  # the part of the kernel's variance that the tasks are taken to share
CANDIDATES = 16  # the recorded values of a number that are tried for one that is unknown


class Kernel(NamedTuple):
    """`models.Matern52` in NumPy, since it meets many shapes and each only once.

    Args:
        lengthscale: One a column.
        variance: That of a task's function.
        noise: The variance of the noise.
    """

    lengthscale: Floats
    variance: float
    noise: float

    def correlation(self, a: Floats, b: Floats) -> Floats:
        """Between each row of one and each row of the other.

        Args:
            a: Points, `(n, columns)`.
            b: Points, `(m, columns)`.
        """
        r = np.sqrt(5) * cdist(a / self.lengthscale, b / self.lengthscale)
        return np.asarray((1 + r + r**2 / 3) * np.exp(-r))


def fit_kernel(tasks: Sequence[ScaledTask], columns: tuple[int, ...]) -> Kernel:
    """The most probable kernel, if all tasks have the same one.

    Args:
        tasks: The past tasks. Empty ones take no part.
        columns: The parameter of each column.
    """
    d = max(columns) + 1
    rows = HeldOut.of(_largest(tasks))
    centre = np.append(np.full(d, np.log(CAUTIOUS.lengthscale * d**0.5)), [-1.0, -2.0])

    def loss(logs: Floats) -> tuple[float, Floats]:
        each = zip(rows.x, rows.y, rows.shown, strict=True)
        found = [_log_likelihood(logs, *task, columns=columns) for task in each]
        value, slopes = map(sum, zip(*found, strict=True))
        return (logs - centre) @ (logs - centre) / 2 - value, logs - centre - slopes

    options, bounds = {"maxfun": EVALUATIONS}, centre[:, None] + [-7, 7]
    found = np.exp(minimize(loss, centre, jac=True, bounds=bounds, options=options).x)
    return Kernel(np.asarray(by_column(found[:d], columns)), found[d], found[d + 1])


def predict_from_others(tasks: Sequence[ScaledTask], kernel: Kernel) -> list[tuple[Floats, Floats]]:
    """For each of the largest tasks: what the others predict of its rows, and its results.

    With K the covariance of all rows, task t's errors are `inverse((K^-1)_tt) (K^-1 y)_t`.

    Args:
        tasks: The past tasks.
        kernel: From `fit_kernel`.
    """
    tasks = _largest(tasks)
    precision = np.linalg.inv(_joint_covariance(tasks, kernel))
    weights = precision @ np.concatenate([y for _, y in tasks])
    found, start = [], 0
    for _, y in tasks:
        own = slice(start, start := start + len(y))
        found.append((y - np.linalg.solve(precision[own, own], weights[own]), y))
    return found


def predict_alone(shown: ScaledTask, x: Floats, kernel: Kernel) -> Floats:
    """The mean that a task's own rows give, with no history.

    Args:
        shown: Those rows.
        x: Where to predict.
        kernel: From `fit_kernel`.
    """
    weights = np.linalg.solve(_joint_covariance([shown], kernel), shown.y)
    return (kernel.variance * kernel.correlation(x, shown.x) + 1) @ weights


def infer_unrecorded(
    lacking: Sequence[ScaledTask],
    recorded: Sequence[ScaledTask],
    places: Sequence[int],
    kernel: Kernel,
) -> list[Floats]:
    """The posterior mean of one parameter's columns, for each task that did not record it.

    The task is taken to have held it at one of the values that others recorded. Each of those is
    weighted by how well the shared process there explains the task. So a number stays within the
    recorded range, and a choice is a mixture of the recorded options.

    Args:
        lacking: The rows of those tasks. An empty one gets the mean of the values.
        recorded: The rows that have the parameter, by task. There must be some.
        places: The parameter's columns.
        kernel: From `fit_kernel`.
    """
    recorded = _largest(recorded)
    x, y = map(np.concatenate, zip(*recorded, strict=True))
    weights = np.linalg.solve(_joint_covariance(recorded, kernel), y)
    values = np.unique(x[:, places], axis=0)
    count = min(len(values), max(CANDIDATES, len(places)))
    values = values[np.linspace(0, len(values) - 1, count).round().astype(int)]

    def posterior_mean(task: ScaledTask) -> Floats:
        errors, points = np.empty((len(task.y), count)), task.x.copy()
        for index, value in enumerate(values):
            points[:, places] = value
            shared = SHARED_VARIANCE * kernel.variance * kernel.correlation(points, x) @ weights
            errors[:, index] = task.y - shared
        misfits = np.sum(errors * np.linalg.solve(_own_covariance(points, kernel), errors), axis=0)
        return np.asarray(np.clip(softmax(-misfits / 2) @ values, values.min(0), values.max(0)))

    return [posterior_mean(task.first(POOLED_ROWS)) for task in lacking]


def _largest(tasks: Sequence[ScaledTask]) -> list[ScaledTask]:
    ordered = sorted((task for task in tasks if len(task.y)), key=lambda task: -len(task.y))
    return [task.first(POOLED_ROWS) for task in ordered[:POOLED_TASKS]]


def _own_covariance(x: Floats, kernel: Kernel) -> Floats:
    """Of a task's own process, its noise, and its level, whose variance is 1."""
    own = (1 - SHARED_VARIANCE) * kernel.variance * kernel.correlation(x, x)
    return own + kernel.noise * np.eye(len(x)) + 1


def _joint_covariance(tasks: Sequence[ScaledTask], kernel: Kernel) -> Floats:
    x = np.vstack([task.x for task in tasks])
    own = block_diag(*(_own_covariance(task.x, kernel) for task in tasks))
    return np.asarray(SHARED_VARIANCE * kernel.variance * kernel.correlation(x, x) + own)


@cached_jit
@jax.value_and_grad
def _log_likelihood(
    logs: Array, x: Array, y: Array, real: Array, columns: tuple[int, ...]
) -> Array:
    scales = jnp.exp(logs)
    kernel = Matern52(by_column(scales[:-2], columns), scales[-2])
    return masked_log_density(with_noise(kernel(x, x), scales[-1]), y, real)
