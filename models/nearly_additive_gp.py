"""The default model: an additive GP, with room for what its groups miss."""

import math
from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import (
    RBF,
    Additive,
    BalancedPartition,
    Columns,
    Linear,
    Matern12,
    Matern32,
    Process,
    by_column,
    count_parameters,
    observe,
    sample_noise,
    warp_inputs,
)


@register_static
@dataclass(frozen=True)
class NearlyAdditiveGP:
    """Groups of parameters that act apart, and three terms for what the groups miss.

        y = constant + sum over groups g of f_g(u_g) + joint(u) + rough(u) + trend(x) + noise

    with u = warp_inputs(x). The groups are smooth, as those of `AdditiveGP` are. `joint` (Matern
    3/2) and `rough` (Matern 1/2) depend on all the parameters. `trend` is a parabola in each
    column. The three variances have wide priors, so a term vanishes where the groups suffice.
    """

    scaling: ClassVar[str] = "warped"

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
        partition = jnp.asarray(numpyro.sample("partition", BalancedPartition(d)))
        reach = numpyro.sample("reach", dist.LogNormal(-1.1, 0.7))
        stretch = numpyro.sample("stretch", dist.LogNormal(0.0, 0.6).expand([d]).to_event(1))
        share = numpyro.sample("share", dist.LogNormal(-math.log(d), 1.0).expand([d]).to_event(1))
        joint = numpyro.sample("joint", dist.LogNormal(-1.0, 2.0))
        rough = numpyro.sample("rough", dist.LogNormal(-4.0, 2.0))
        trend = numpyro.sample("trend", dist.LogNormal(-2.0, 2.0))

        # Distances grow with the root of a group's size, and so do its lengthscales.
        size = jnp.sum(partition == partition[:, None], axis=1)
        lengthscale = numpyro.deterministic("lengthscale", jnp.sqrt(size) * reach * stretch)
        whole = by_column(jnp.sqrt(d) * reach * stretch, columns)  # as if all were one group

        groups = Additive(partition, by_column(lengthscale, columns), share, RBF, columns)
        # Adding 1 to a kernel integrates out a constant mean with a N(0, 1) prior.
        kernel = groups + Matern32(whole, joint) + Matern12(whole, rough) + 1.0

        slopes = jnp.clip(2 * x - 1, -3, 3)  # a result may lie far outside the bounds
        parabolas = Process(Linear(3 * trend / d), jnp.hstack([slopes, (3 * slopes**2 - 1) / 2]))
        return Process(kernel, warp_inputs(x, columns)) + parabolas
