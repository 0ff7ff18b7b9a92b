"""Kernels for inputs of a particular kind: cycles, fingerprints and related tasks."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bayeszoo.models.kernels import RBF, Kernel, Linear, scaled


@dataclass(frozen=True, eq=False)
class Periodic(Kernel):
    """Smooth functions that repeat.

        variance * exp(-2 * sum over columns of (sin(pi (a - b) / period) / lengthscale)^2)

    Args:
        period: In the inputs' units: one, or one a column.
        lengthscale: One, or one a column. About 1 gives one rise and fall in a period.
        variance: The function's variance at any point.
    """

    period: ArrayLike
    lengthscale: ArrayLike = 1.0
    variance: ArrayLike = 1.0

    def __call__(self, a: Array, b: Array) -> Array:
        return RBF(variance=self.variance)(self._on_circles(a), self._on_circles(b))

    def _on_circles(self, x: Array) -> Array:
        angles = 2 * jnp.pi * scaled(x, self.period, "period")
        return jnp.hstack([scaled(part(angles), self.lengthscale) for part in (jnp.cos, jnp.sin)])


@dataclass(frozen=True, eq=False)
class Tanimoto(Kernel):
    """For fingerprints of molecules, or other rows of bits or counts.

        variance * a . b / (a . a + b . b - a . b)

    For bits, that is the share of those set in either row which are set in both. Two rows of
    zeros count as the same.

    Args:
        variance: The function's variance at any point.
    """

    variance: ArrayLike = 1.0

    def __call__(self, a: Array, b: Array) -> Array:
        a, b = scaled(a, 1.0), scaled(b, 1.0)
        both = Linear()(a, b)
        either = jnp.sum(a**2, axis=1)[:, None] + jnp.sum(b**2, axis=1) - both
        is_empty = either <= 0
        return jnp.where(is_empty, 1.0, both / jnp.where(is_empty, 1.0, either)) * self.variance


@dataclass(frozen=True, eq=False)
class Coregion(Kernel):
    """The covariance between the tasks of two rows. Multiply it with a kernel of the other inputs.

    A row gives its task as one column with the task's index, or one-hot, as a `Choice` does.

    Args:
        covariance: Between the tasks, `(tasks, tasks)`. It must be positive semi-definite, as
            `w @ w.T + jnp.diag(kappa)` is.
    """

    covariance: ArrayLike

    def __call__(self, a: Array, b: Array) -> Array:
        covariance = jnp.asarray(self.covariance)
        if covariance.ndim != 2 or covariance.shape[0] != covariance.shape[1]:
            raise ValueError(f"Coregion takes a square matrix, but got shape {covariance.shape}.")
        a, b = (_one_hot(scaled(x, 1.0), len(covariance)) for x in (a, b))
        return Linear()(Linear()(a, covariance), b)


def _one_hot(x: Array, tasks: int) -> Array:
    if x.shape[1] == 1:
        is_task = x == jnp.arange(tasks)
        # Traced code cannot raise, and a wrong index must not pass for a task with no variance.
        return jnp.where(is_task.any(axis=1, keepdims=True), is_task, jnp.nan)
    if x.shape[1] != tasks:
        raise ValueError(
            f"Coregion has {tasks} tasks, so it takes one column of indices or {tasks} one-hot "
            f"ones, but got {x.shape[1]}. Pick them with `.on([...])`."
        )
    return x
