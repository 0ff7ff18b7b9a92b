"""A sum of kernels, each of which sees inputs of its own."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from bayeszoo.models.kernels import KernelFunction


class Term(NamedTuple):
    """One summand of a covariance: `kernel(inputs, inputs)`, with inputs of shape `(n, any)`."""

    kernel: KernelFunction
    inputs: Array


def add_terms(terms: list[Term]) -> Term:
    """The sum of the terms. Their inputs stand side by side, and each kernel sees its own.

    Args:
        terms: At least one, all at the same points.
    """

    def kernel(a: Array, b: Array) -> Array:
        total, start = jnp.zeros((), a.dtype), 0
        for term in terms:
            stop = start + term.inputs.shape[1]
            own = a[:, start:stop]  # given twice, it tells a kernel that its matrix is symmetric
            total, start = total + term.kernel(own, own if b is a else b[:, start:stop]), stop
        return total

    return Term(kernel, jnp.hstack([term.inputs for term in terms]))
