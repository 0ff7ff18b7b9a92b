"""The network that BaNNER's tasks share: features of a point and a task vector, and their mean."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

AnyArray = Array | np.ndarray  # NumPy's when it is stored, and JAX's when it is traced

# Part of model format 1: saved weights expect the input `4x - 2`, and then `z / 2`.
X_GAIN, X_SHIFT, Z_GAIN = 4, -2, 0.5

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "silu": jax.nn.silu,
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "rbf": lambda a: jnp.exp(-(a**2)),
}


class Outputs(NamedTuple):
    """What the network gives at n points.

    Args:
        mean: The task's predicted results, `(n,)`.
        features: The last hidden layer, `(n, features)`.
        directions: How the tasks near z differ from it, for N(0, I) weights, `(n, latent_dim)`.
    """

    mean: Array
    features: Array
    directions: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Network:
    """A multilayer perceptron of a point x and a task vector z.

        features = layers(4x - 2, z / 2),     (tilts, constant) = readout(features)
        mean = constant + tilts . z,     directions = blur * tilts

    Args:
        layers: One matrix a layer, `(inputs + 1, outputs)`, with the bias as its last row.
        readout: The same for the last, linear layer, `(features + 1, latent_dim + 1)`.
        blur: How far a task may lie from its vector, along the tilts.
        activation: A key of `ACTIVATIONS`.
    """

    layers: tuple[AnyArray, ...]
    readout: AnyArray
    blur: AnyArray
    activation: str = field(metadata={"static": True})

    @property
    def latent_dim(self) -> int:
        """The length of a task vector."""
        return int(self.readout.shape[1]) - 1

    def __call__(self, x: Array, z: Array) -> Outputs:
        """Evaluate the network.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            z: One task vector, `(latent_dim,)`, or one a point, `(n, latent_dim)`.
        """
        z = jnp.broadcast_to(z, (len(x), self.latent_dim))
        hidden = jnp.hstack([X_GAIN * x + X_SHIFT, Z_GAIN * z])
        for layer in self.layers:
            hidden = ACTIVATIONS[self.activation](_affine(layer, hidden))
        terms = _affine(self.readout, hidden)
        tilts = terms[:, :-1]
        return Outputs(terms[:, -1] + jnp.sum(tilts * z, axis=1), hidden, tilts * self.blur)


def _affine(matrix: AnyArray, rows: Array) -> Array:
    return rows @ matrix[:-1] + matrix[-1]
