"""The log density and its gradient: all that a sampler needs compiled.

The model and the data are arguments, so each is compiled once for a model and a size bucket,
whether it serves an ask or a full fit.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayeszoo.inference.data import Data
from bayeszoo.inference.target import Draw, Target

_value = jax.jit(Target.log_density)


@jax.jit
def _value_and_gradient(
    target: Target, draw: Draw, data: Data, inverse_temperature: float
) -> Array:
    def at(position: Array) -> Array:
        return target.log_density(draw._replace(position=position), data, inverse_temperature)

    value, gradient = jax.value_and_grad(at)(draw.position)
    return jnp.append(gradient, value)  # one array is quicker to fetch than two


class Density:
    """A target and its data, kept on the device. It takes and returns NumPy."""

    def __init__(self, target: Target, data: Data) -> None:
        self.target, self.data = target, data
        self._target, self._data = jax.device_put((target, data))

    def value(self, draw: Draw, inverse_temperature: float) -> float:
        return float(np.asarray(_value(self._target, draw, self._data, inverse_temperature)))

    def with_gradient(self, draw: Draw, inverse_temperature: float) -> tuple[float, Any]:
        both = np.asarray(_value_and_gradient(self._target, draw, self._data, inverse_temperature))
        return float(both[-1]), both[:-1]
