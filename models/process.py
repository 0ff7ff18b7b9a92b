"""A prior over functions, which adds to others and goes under any likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.kernels import KernelFunction
from bayeszoo.models.latent import latent_gp


class NoisyProcess(GaussianProcess):
    """What `Process.noisy` gives. A study adds a term to it for results at a lower fidelity."""


@dataclass(frozen=True, eq=False)
class Process:
    """A Gaussian prior over a function's values at some rows: `f ~ GP(mean, kernel)`.

    `f + g` is the sum of two independent functions, each of which keeps its own inputs.
    `f + array` adds to the mean. `number * f` scales the values, and so the mean too. Either
    operand may also hold one number a row.

    Args:
        kernel: A callable `(a, b) -> matrix`, as for `GaussianProcess`.
        inputs: One row for each point: `x`, or any row-wise function of it.
        mean: One number, or one a row.
    """

    kernel: KernelFunction
    inputs: Array
    mean: ArrayLike = 0.0

    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            raise TypeError("A Process takes a kernel, (a, b) -> matrix, not its values.")
        object.__setattr__(self, "inputs", jnp.asarray(self.inputs))
        self._check_by_row(self.mean, "mean")

    def noisy(self, sd: ArrayLike) -> GaussianProcess:
        """The distribution of the values under Gaussian noise, with the function integrated out.

        Args:
            sd: The noise's standard deviation: one, or one a row.
        """
        return NoisyProcess(self.kernel, self.inputs, self.mean, noise=sd)

    def latent(self, name: str) -> Array:
        """Draw the values, for any other likelihood. It is `latent_gp` for this process.

        Args:
            name: The site's name.
        """
        return latent_gp(name, self.kernel, self.inputs, self.mean)

    def __add__(self, other: "Process | ArrayLike") -> "Process":
        if not isinstance(other, Process):
            self._check_by_row(other, "term")
            return replace(self, mean=jnp.add(self.mean, other))
        if len(other.inputs) != len(self.inputs):
            raise ValueError(
                f"Processes add only at the same points, but these have {len(self.inputs)} and "
                f"{len(other.inputs)} rows."
            )
        joined = _side_by_side(self, other, jnp.add)
        return replace(joined, mean=jnp.add(self.mean, other.mean))

    def __mul__(self, factor: ArrayLike) -> "Process":
        self._check_by_row(factor, "factor")
        mean, scale = jnp.multiply(factor, self.mean), jnp.asarray(factor)
        if not scale.ndim:
            return Process(lambda a, b: scale**2 * self.kernel(a, b), self.inputs, mean)
        # A kernel sees nothing but its inputs, so each row carries its own factor.
        factors = Process(jnp.outer, jnp.broadcast_to(scale, len(self.inputs)))
        return replace(_side_by_side(self, factors, jnp.multiply), mean=mean)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Process":
        return replace(self, mean=jnp.negative(self.mean))

    def __sub__(self, other: "Process | ArrayLike") -> "Process":
        return self + (-other if isinstance(other, Process) else jnp.negative(other))

    def __rsub__(self, other: ArrayLike) -> "Process":
        return -self + other

    def _check_by_row(self, value: ArrayLike, what: str) -> None:
        if isinstance(value, Process) or callable(value):
            raise TypeError(
                f"A Process takes numbers as a {what}, not a {type(value).__name__}. To combine "
                "kernels, do so before you make the Process."
            )
        if jnp.shape(value) not in ((), (1,), self.inputs.shape[:1]):
            raise ValueError(
                f"A Process of {len(self.inputs)} rows takes one number as a {what}, or one a "
                f"row, but got shape {jnp.shape(value)}."
            )


def _side_by_side(
    left: Process, right: Process, combine: Callable[[Array, Array], Array]
) -> Process:
    """A process with the inputs of both, in which each kernel sees its own."""
    first, second = (each.inputs.reshape(len(each.inputs), -1) for each in (left, right))

    def matrix(process: Process, columns: slice, a: Array, b: Array) -> Array:
        shape, dtype = process.inputs.shape[1:], process.inputs.dtype
        own_a, own_b = (x[:, columns].reshape(len(x), *shape).astype(dtype) for x in (a, b))
        # Given the same array twice, a kernel knows that its matrix is symmetric.
        return process.kernel(own_a, own_a if b is a else own_b)

    def kernel(a: Array, b: Array) -> Array:
        width = first.shape[1]
        return combine(matrix(left, slice(width), a, b), matrix(right, slice(width, None), a, b))

    return Process(kernel, jnp.hstack([first, second]))
