"""A small neural network with a prior on every weight."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import (
    Columns,
    Linear,
    Process,
    observe,
    sample_noise,
)


@register_static
@dataclass(frozen=True, kw_only=True)
class BayesianNet:
    """A tanh network. NUTS samples the hidden layers, and the last one is integrated out.

        h(x) = tanh(gain * (W (2x - 1) / sqrt(inputs) + b)),     and so on for each layer
        y = constant + w . h(x) + noise,     w ~ N(0, variance / width)

    Args:
        width: Units in each hidden layer.
        depth: Number of hidden layers.
    """

    width: int = 24
    depth: int = 1

    def __post_init__(self) -> None:
        if self.width < 1 or self.depth < 1:
            raise ValueError(f"The width and the depth must be at least 1, but got {self}.")

    def __call__(self, x: Array, y: Array | None = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: Their scaled results, `(n,)`; None draws them.
        """
        f = self.process(x)
        noise = 0.01 + sample_noise()  # a few dozen units cannot fit any closer
        observe(f.noisy(noise), x, y)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            columns: Unused, since the network treats all columns alike.
        """
        gain = numpyro.sample("gain", dist.LogNormal(0.5, 0.5))
        hidden = 2 * x - 1
        for layer in range(self.depth):
            fan_in = hidden.shape[1]
            prior = dist.Normal().expand([fan_in, self.width]).to_event(2)
            weights = numpyro.sample(f"weights_{layer}", prior)
            prior = dist.Normal(0.0, 0.5).expand([self.width]).to_event(1)
            bias = numpyro.sample(f"bias_{layer}", prior)
            hidden = jnp.tanh(gain * (hidden @ weights / fan_in**0.5 + bias))
        variance = numpyro.sample("variance", dist.LogNormal(1.0, 1.0))
        return Process(Linear(variance / self.width) + 1.0, hidden)
