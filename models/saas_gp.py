"""A Gaussian process for many inputs of which few matter."""

from dataclasses import dataclass

import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import (
    Columns,
    Process,
    by_column,
    count_parameters,
    kernel_named,
    observe,
    sample_noise,
    warp_inputs,
)


@register_static
@dataclass(frozen=True, kw_only=True)
class SaasGP:
    """Sparse axis-aligned subspaces (Eriksson and Jankowiak 2021).

        shrinkage ~ HalfCauchy(0.1),     local_i ~ HalfCauchy(1)
        relevance_i = shrinkage * local_i = 1 / lengthscale_i^2
        y = constant + f(x) + noise,     f ~ GP(0, variance * kernel)

    The prior keeps an input's relevance near zero unless the data show that it matters.

    Args:
        kernel: "matern52", "matern32" or "rbf".
        warp: Whether to learn a monotone bend of each input.
    """

    kernel: str = "matern52"
    warp: bool = False

    def __post_init__(self) -> None:
        kernel_named(self.kernel)  # a wrong name is an error now, and not at the first ask

    def __call__(self, x: Array, y: Array | None = None, *, columns: Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        observe(self.process(x, columns).noisy(sample_noise()), x, y)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            columns: The parameter of each column; None if each has one.
        """
        d = count_parameters(x, columns)
        shrinkage = numpyro.sample("shrinkage", dist.HalfCauchy(0.1))
        local = numpyro.sample("local", dist.HalfCauchy(1.0).expand([d]).to_event(1))
        relevance = numpyro.deterministic("relevance", shrinkage * local)
        lengthscale = numpyro.deterministic("lengthscale", relevance**-0.5)
        variance = numpyro.sample("variance", dist.LogNormal(0.0, 1.0))

        kernel = kernel_named(self.kernel)(by_column(lengthscale, columns), variance) + 1.0
        inputs = warp_inputs(x, columns) if self.warp else x
        return Process(kernel, inputs)
