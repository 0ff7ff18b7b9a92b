"""The log density and its gradient: all that an ask's sampler needs compiled."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayeszoo.inference.data import Data
from bayeszoo.inference.programs import Program
from bayeszoo.inference.target import Draw, Target

_value = Program(Target.log_density)


@Program
def _value_and_gradient(
    target: Target, data: Data, draw: Draw, inverse_temperature: float
) -> Array:
    def at(position: Array) -> Array:
        return target.log_density(data, draw._replace(position=position), inverse_temperature)

    value, gradient = jax.value_and_grad(at)(draw.position)
    return jnp.append(gradient, value)  # one array is quicker to fetch than two


class Density:
    """A target and its data, kept on the device. It takes and returns NumPy."""

    def __init__(self, target: Target, data: Data) -> None:
        self.target, self.data, self._placed = target, data, jax.device_put((target, data))
        self._value = _value.compiled(target, data)
        self._both = _value_and_gradient.compiled(target, data)

    def value(self, draw: Draw, inverse_temperature: float) -> float:
        return float(np.asarray(self._value(*self._placed, draw, inverse_temperature)))

    def with_gradient(self, draw: Draw, inverse_temperature: float) -> tuple[float, np.ndarray]:
        both = np.asarray(self._both(*self._placed, draw, inverse_temperature))
        return float(both[-1]), both[:-1]
