"""A Gaussian process that discovers which parameters interact."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import parts
from bayeszoo.models.kernels import Additive, Blend, Stationary
from bayeszoo.models.partitions import (
    BalancedPartition,
    ChineseRestaurant,
    PartitionPrior,
    UniformPartition,
    group_sizes,
)
from bayeszoo.models.process import Process

_PRIORS: dict[str, Callable[[int, float], PartitionPrior]] = {
    "balanced": lambda size, _: BalancedPartition(size),
    "uniform": lambda size, _: UniformPartition(size),
    "chinese_restaurant": ChineseRestaurant,
}


@register_static
@dataclass(frozen=True, kw_only=True)
class AdditiveGP:
    """f(x) is a sum of GPs, one for each group of a latent partition (Gardner et al. 2017).

        y = constant + sum over groups g of f_g(x_g) + noise
        f_g ~ GP(0, (sum of share_i over g) * kernel)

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
        parts.check_option("kernel", self.kernel, tuple(parts.KERNELS))
        parts.check_option("prior", self.prior, tuple(_PRIORS))
        if self.concentration != 1 and self.prior != "chinese_restaurant":
            raise ValueError('A concentration needs prior="chinese_restaurant".')
        if self.partition is not None:
            seen = list(dict.fromkeys(self.partition))
            object.__setattr__(self, "partition", tuple(map(seen.index, self.partition)))

    def __call__(self, x: Array, y: Array | None = None, *, columns: parts.Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        parts.observe(self.process(x, columns).noisy(parts.sample_noise()), x, y)

    def process(self, x: Array, columns: parts.Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            columns: The parameter of each column; None if each has one.
        """
        with parts.ByParameter():
            partition = self._sample_partition(parts.count_parameters(x, columns))
            kernel = sample_additive_kernel(partition, columns, parts.KERNELS[self.kernel])

        # Adding 1 to a kernel integrates out a constant mean with a N(0, 1) prior.
        inputs = parts.warped(x, columns) if self.warp else x
        return Process(kernel + 1.0, inputs)

    def _sample_partition(self, d: int) -> Array:
        if self.partition is None:
            prior = _PRIORS[self.prior](d, self.concentration)
            return jnp.asarray(numpyro.sample("partition", prior))
        if len(self.partition) != d:
            raise ValueError(f"The partition has {len(self.partition)} labels for {d} parameters.")
        return jnp.asarray(numpyro.deterministic("partition", jnp.array(self.partition)))


def sample_additive_kernel(
    partition: Array, columns: parts.Columns, base: type[Stationary] | Blend
) -> Additive:
    """Draw a lengthscale and a share of variance for each parameter, whichever group it is in.

        reach ~ LN(0.2, 0.9),     stretch_i ~ LN(1, 0.6),     share_i ~ LN(1 / d, 1)
        lengthscale_i = reach * stretch_i * sqrt(size of i's group)

    LN(m, s) is log-normal with median m and log deviation s.

    Args:
        partition: One group label for each parameter.
        columns: The parameter of each column; None if each has one.
        base: The kernel within a group.
    """
    d = len(partition)
    reach = numpyro.sample("reach", dist.LogNormal(math.log(0.2), 0.9))
    stretch = parts.sample_each("stretch", dist.LogNormal(0.0, 0.6), d)
    share = parts.sample_each("share", dist.LogNormal(-math.log(d), 1.0), d)

    # Distances grow with the root of a group's size, and so do its lengthscales.
    size = group_sizes(partition)[partition]
    lengthscale = numpyro.deterministic("lengthscale", reach * stretch * jnp.sqrt(size))
    lengthscale = parts.by_column(lengthscale, columns)
    return Additive(partition, lengthscale, share, base, columns)
