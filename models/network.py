"""The network that BaNNER's tasks share: features of a point and a task vector, and their mean."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "silu": jax.nn.silu,
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "rbf": lambda a: jnp.exp(-(a**2)),
}


class Outputs(NamedTuple):
    mean: Array  # (n,)
    features: Array  # (n, k)
    directions: Array  # (n, latent_dim): how the tasks near z differ, for N(0, I) weights


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Network:
    """An MLP. Each matrix holds its bias as its last row."""

    layers: tuple[Any, ...]
    readout: Any  # (features + 1, latent_dim + 1): the task vector tilts the mean's weights
    blur: Any  # how far a task may lie from its vector, along the directions
    activation: str = field(metadata={"static": True})

    @property
    def latent_dim(self) -> int:
        return int(self.readout.shape[1]) - 1

    def __call__(self, x: Array, z: Array) -> Outputs:
        """For one task vector, or for one a row."""
        z = jnp.broadcast_to(z, (len(x), self.latent_dim))
        hidden = jnp.hstack([4 * x - 2, z / 2])
        for layer in self.layers:
            hidden = ACTIVATIONS[self.activation](_affine(layer, hidden))
        terms = _affine(self.readout, hidden)
        tilts = terms[:, :-1]
        return Outputs(terms[:, -1] + jnp.sum(tilts * z, axis=1), hidden, self.blur * tilts)


def _affine(matrix: Array, rows: Array) -> Array:
    return rows @ matrix[:-1] + matrix[-1]
