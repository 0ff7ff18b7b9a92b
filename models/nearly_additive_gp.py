"""The default model: an additive GP, with room for all that a real surface does besides."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import parts
from bayeszoo.models.additive_gp import sample_additive_kernel
from bayeszoo.models.kernels import Blend, Linear, Roughened
from bayeszoo.models.partitions import BalancedPartition, group_sizes
from bayeszoo.models.process import Process


@register_static
@dataclass(frozen=True)
class NearlyAdditiveGP:
    """Groups of parameters that act apart, and three more terms for what the groups miss.

        y = constant + sum over groups g of f_g(x_g) + joint(x) + rough(x) + trend(x) + noise

    The groups are those of `AdditiveGP`, with a smoothness that is learned. `joint` (Matern 3/2)
    and `rough` (Matern 1/2) depend on all parameters, and see bent inputs, as the groups do.
    `trend` is a parabola in each number. It has no cross terms, which would hide interactions from
    the partition. The three variances have wide priors, so a term vanishes where the groups
    suffice.
    """

    scaling: ClassVar[str] = "warped"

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
        d, owner = parts.count_parameters(x, columns), parts.owners(columns)
        partition = jnp.asarray(numpyro.sample("partition", BalancedPartition(d)))
        smoothness = numpyro.sample("smoothness", dist.LogNormal(-2.0, 4.0))
        groups = sample_additive_kernel(partition, columns, Blend(smoothness))
        joint = numpyro.sample("joint", dist.LogNormal(-1.0, 2.0))
        rough = numpyro.sample("rough", dist.LogNormal(-3.0, 2.0))
        trend = numpyro.sample("trend", dist.LogNormal(-2.0, 2.0))

        # The lengthscales that the parameters would have if all were one group.
        whole = jnp.sqrt(d / group_sizes(partition)[partition][owner]) * groups.lengthscale
        local = groups + Roughened(whole, joint, rough) + 1.0
        bent = parts.warped(x, columns)

        widths = np.bincount(np.arange(d)[owner])
        is_number = widths[owner] == 1  # a choice has no trend
        slopes = jnp.clip(2 * x - 1, -3, 3) * is_number
        curves = (3 * slopes**2 - is_number) / 2
        quadratic = Process(Linear() * (3 * trend / d), jnp.hstack([slopes, curves]))
        return Process(local, bent) + quadratic
