"""What past tasks' own surfaces say of a new one: their mean, and the ways in which they differ."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from bayeszoo.models.kernels import Matern52
from bayeszoo.models.network import AnyArray, Outputs


class PastTasks(NamedTuple):
    """Smooth fits to the past tasks, as sums of bumps at some of their points.

        (mean, deviation_1, ..., deviation_k)(x) = Matern52(x, points) @ weights

    The sum of the deviations, with N(0, 1) weights, has the covariance that the fits have.

    Attributes:
        points: `(points, columns)`.
        lengthscale: One a column.
        weights: `(points, 1 + k)`.
    """

    points: AnyArray
    lengthscale: AnyArray
    weights: AnyArray

    def join(self, x: Array, network: Outputs) -> Outputs:
        """The network's outputs, as an ensemble with these fits. Part of model format 2.

        The two means are averaged, since they err in different places, and the deviations become
        more directions for the head.

        Args:
            x: The points, `(n, columns)`.
            network: What the network gives there.
        """
        fits = Matern52(self.lengthscale)(x, jnp.asarray(self.points)) @ self.weights
        directions = jnp.hstack([network.directions / 2, fits[:, 1:]])
        return Outputs((network.mean + fits[:, 0]) / 2, network.features, directions)
