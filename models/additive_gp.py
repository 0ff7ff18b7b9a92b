"""A Gaussian process that discovers which parameters interact."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import (
    Additive,
    BalancedPartition,
    ByParameter,
    ChineseRestaurant,
    Columns,
    PartitionPrior,
    Process,
    UniformPartition,
    by_column,
    count_parameters,
    kernel_named,
    observe,
    sample_noise,
    warp_inputs,
)

_PRIORS = ["balanced", "uniform", "chinese_restaurant"]


@register_static
@dataclass(frozen=True, kw_only=True)
class AdditiveGP:
    """f(x) is a sum of GPs, one for each group of a latent partition (Gardner et al. 2017).

        y = constant + sum over groups g of f_g(x_g) + noise
        f_g ~ GP(0, (sum of share_i over g) * kernel)
        lengthscale_i = reach * stretch_i * sqrt(size of i's group)

    Args:
        kernel: Within a group: "rbf", "matern52" or "matern32".
        prior: Over partitions. "balanced" makes every number of groups equally likely, "uniform"
            every partition (as in the paper), and "chinese_restaurant" favours a few large groups.
        concentration: For the Chinese restaurant: larger means more groups.
        partition: Fix the groups, with one label for each parameter.
        warp: Whether to learn a monotone bend of each input.
    """

    kernel: str = "rbf"
    prior: str = "balanced"
    concentration: float = 1.0
    partition: tuple[int, ...] | None = None
    warp: bool = False

    def __post_init__(self) -> None:
        kernel_named(self.kernel)  # a wrong name is an error now, and not at the first ask
        if self.prior not in _PRIORS:
            raise ValueError(f"The prior must be one of {_PRIORS}, but it is {self.prior!r}.")
        if self.concentration != 1 and self.prior != "chinese_restaurant":
            raise ValueError('A concentration needs prior="chinese_restaurant".')
        if self.partition is not None:
            seen = list(dict.fromkeys(self.partition))
            object.__setattr__(self, "partition", tuple(map(seen.index, self.partition)))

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
        with ByParameter():
            partition = self._sample_partition(d)
            reach = numpyro.sample("reach", dist.LogNormal(math.log(0.2), 0.9))
            stretch = numpyro.sample("stretch", dist.LogNormal(0.0, 0.6).expand([d]).to_event(1))
            prior = dist.LogNormal(-math.log(d), 1.0)
            share = numpyro.sample("share", prior.expand([d]).to_event(1))

            # Distances grow with the root of a group's size, and so do its lengthscales.
            size = jnp.sum(partition == partition[:, None], axis=1)
            lengthscale = numpyro.deterministic("lengthscale", jnp.sqrt(size) * reach * stretch)

        base = kernel_named(self.kernel)
        groups = Additive(partition, by_column(lengthscale, columns), share, base, columns)
        inputs = warp_inputs(x, columns) if self.warp else x
        # Adding 1 to a kernel integrates out a constant mean with a N(0, 1) prior.
        return Process(groups + 1.0, inputs)

    def _sample_partition(self, d: int) -> Array:
        if self.partition is not None:
            if (labels := len(self.partition)) != d:
                raise ValueError(f"The partition has {labels} labels for {d} parameters.")
            return jnp.asarray(numpyro.deterministic("partition", jnp.array(self.partition)))
        if self.prior == "chinese_restaurant":
            prior: PartitionPrior = ChineseRestaurant(d, self.concentration)
        else:
            prior = BalancedPartition(d) if self.prior == "balanced" else UniformPartition(d)
        return jnp.asarray(numpyro.sample("partition", prior))
