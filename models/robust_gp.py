"""A Gaussian process for results with outliers."""

import math
from dataclasses import dataclass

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
class RobustGP(LatentModel):
    """Results of which a few are simply wrong, such as a misread instrument's.

        y ~ StudentT(3, f(x), 0.01 + noise),     log(noise) ~ N(log(0.05), 1)

    Args:
        kernel: "matern52", "matern32" or "rbf".
        base: In its place, the prior over f: a model with `.process`, or a part.
    """

    def __call__(self, x: Array, y: Array | None = None, *, columns: Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        f = self.process(x, columns).latent("f")
        noise = 0.01 + numpyro.sample("noise", dist.LogNormal(math.log(0.05), 1.0))
        observe(dist.StudentT(3.0, f, noise), x, y)
