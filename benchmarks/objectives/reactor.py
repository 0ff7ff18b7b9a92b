"""A reaction A -> B -> C, whose product B and impurity C follow from the same two rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from bayeszoo import bo
from benchmarks.loop import Params

LIMIT, NOISE = 5.0, {"yield": 0.5, "impurity": 0.1}
SPACE = {
    "temperature": bo.Float(40, 120),
    "hours": bo.Float(0.2, 8, log=True),
    "catalyst": bo.Float(0.5, 5),
}
WANTED: dict[str, Any] = {
    "objectives": {"yield": "maximize"},
    "constraints": [f"impurity <= {LIMIT}"],
}


def _outcomes(numpy: Any, rates: Any, slopes: Any, params: Any) -> dict[str, Any]:
    """The log rates are those at 80 degrees. The catalyst speeds both steps, but not alike."""
    heat = (1 / 353 - 1 / (params["temperature"] + 273)) * 353**2 / 40
    make = numpy.exp(rates[0] + slopes[0] * heat) * params["catalyst"] / (1 + params["catalyst"])
    decay = numpy.exp(rates[1] + slopes[1] * heat) * params["catalyst"] ** 0.5
    left = numpy.exp(-make * params["hours"])
    product = make * (left - numpy.exp(-decay * params["hours"])) / (decay - make)
    return {"yield": 100 * product, "impurity": 100 * (1 - left - product)}


def kinetics(x: Any, *, params: Any) -> None:
    """The true form, with priors that know each rate only to a factor of twenty either way."""
    rates = numpyro.sample("log_rates", dist.Normal(jnp.array([0.0, -2.0]), 1.5))
    slopes = numpyro.sample("slopes", dist.Normal(jnp.full(2, 2.0), 1.0))
    for name, mean in _outcomes(jnp, rates, slopes, params).items():
        noise = numpyro.sample(f"{name}_noise", dist.LogNormal(-1.0, 1.0))
        numpyro.sample(name, dist.Normal(mean, noise))


@dataclass(frozen=True, eq=False)
class Reactor:
    """One reaction. A call gives its outcomes, without noise."""

    rates: np.ndarray
    slopes: np.ndarray

    @classmethod
    def draw(cls, seed: int) -> "Reactor":
        rng = np.random.default_rng([26, seed])
        return cls(rng.normal([0.3, -2.5], 0.3), rng.normal([1.6, 2.4], 0.2))

    def __call__(self, params: Params) -> dict[str, float]:
        return {n: float(v) for n, v in _outcomes(np, self.rates, self.slopes, params).items()}

    @cached_property
    def best(self) -> float:
        """The highest yield that keeps the limit, on a fine grid."""
        axes = [np.geomspace(p.low, p.high, 160) for p in SPACE.values()]
        grid = dict(zip(SPACE, np.meshgrid(*axes, sparse=True), strict=True))
        found = _outcomes(np, self.rates, self.slopes, grid)
        return float(found["yield"][found["impurity"] <= LIMIT].max())
