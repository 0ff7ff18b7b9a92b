"""The log density and its gradient: all that an ask's sampler needs compiled."""

from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.target.data import Data
from bayeszoo.inference.target.target import Draw, Target

_MOST_KNOWN = 256


@Program
def _density(
    target: Target, data: Data, draw: Draw, inverse_temperature: float, wants_gradient: bool
) -> Array:
    """The gradient or zeros, and then the value. As one program, the model is compiled once."""

    def at(position: Array) -> Array:
        return target.log_density(data, draw._replace(position=position), inverse_temperature)

    value, pull_back = jax.vjp(at, draw.position)
    gradient = lax.cond(wants_gradient, lambda: pull_back(1.0)[0], lambda: 0 * draw.position)
    return jnp.append(gradient, value)  # one array is quicker to fetch than two


class Density:
    """A target and its data, kept on the device. It takes and returns NumPy."""

    def __init__(self, target: Target, data: Data) -> None:
        self.target, self.data, self._run = target, data, _density.bound(target, data)
        # A sweep starts where the last one has been, and seldom changes its discrete sites.
        self._known: dict[Hashable, tuple[float, np.ndarray]] = {}

    def value(self, draw: Draw, inverse_temperature: float) -> float:
        if known := self._known.get(_key(draw, inverse_temperature)):
            return known[0]
        return float(np.asarray(self._run(draw, inverse_temperature, False))[-1])

    def with_gradient(self, draw: Draw, inverse_temperature: float) -> tuple[float, np.ndarray]:
        if (key := _key(draw, inverse_temperature)) not in self._known:
            if len(self._known) > _MOST_KNOWN:
                self._known.clear()
            both = np.asarray(self._run(draw, inverse_temperature, True))
            self._known[key] = float(both[-1]), both[:-1]
        return self._known[key]


def _key(draw: Draw, inverse_temperature: float) -> Hashable:
    return inverse_temperature, *(a.tobytes() for a in (draw.position, *draw.discrete.values()))
