"""A Gaussian process for counts with no upper limit."""

import math
from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import (
    Columns,
    LatentModel,
    observe,
)


@register_static
@dataclass(frozen=True, kw_only=True)
class CountGP(LatentModel):
    """Counts with no upper limit, such as defects or arrivals. Their mean is what is optimised.

        y ~ NegativeBinomial with mean m = exp(f(x)) and variance m + (dispersion * m)^2
        log(dispersion) ~ N(log(0.1), 1)

    With little dispersion it is a Poisson distribution.

    Args:
        kernel: "matern52", "matern32" or "rbf".
        base: In its place, the prior over f: a model with `.process`, or a part.
    """

    level: ClassVar[float] = 4.0
    scales_results: ClassVar[bool] = False

    def __call__(self, x: Array, y: Array | None = None, *, columns: Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: The counts, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        f = self.process(x, columns).latent("f")
        dispersion = 1e-3 + numpyro.sample("dispersion", dist.LogNormal(math.log(0.1), 1.0))
        observe(dist.NegativeBinomial2(jnp.exp(f), dispersion**-2), x, y)
