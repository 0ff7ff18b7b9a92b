"""BaNNER: a network trained on past tasks, a latent vector for this one, and a GP for the rest."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models import parts
from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.kernels import RBF, Additive, KernelFunction, Linear, Matern52
from bayeszoo.models.network import Network
from bayeszoo.models.partitions import AffinityPartition


class Scales(NamedTuple):
    """How a task departs from the network, as standard deviations and lengthscales."""

    head: Any
    residual: Any
    lengthscale: Any  # of the residual, one a parameter
    noise: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Banner:
    """y = trust * m(x, z) + w . phi(x, z) + residual(x) + noise. `bo.learn` makes one.

    Attributes:
        network: Gives the mean m and the features phi. With no task vector, this is ABLR.
        typical: The scales found on held-out past tasks, on which the priors are centred.
        affinity: Log odds that two parameters interact. With it, the residual is additive.
        head: Whether there is a Bayesian linear head w, which is integrated out.
        residual: Whether there is a residual GP. Without it, the history is always trusted.
        own_level: Whether y is scaled task by task, which leaves its offset and slope open.
    """

    network: Network
    typical: Scales
    affinity: Any = None
    head: bool = field(default=True, metadata={"static": True})
    residual: bool = field(default=True, metadata={"static": True})
    own_level: bool = field(default=False, metadata={"static": True})

    dims: ClassVar[dict[str, list[str]]] = {"z": ["latent"]}

    def __call__(self, x: Array, y: Array | None = None, *, columns: parts.Columns = None) -> None:
        size, typical = self.network.latent_dim, self.typical
        z = parts.sample_each("z", dist.Normal(), size) if size else jnp.zeros(0)
        scales = typical._replace(noise=_around("noise", typical.noise / 2, 1.0))
        if self.head:
            scales = scales._replace(head=_around("head", typical.head, 0.5))
        doubt, partition = jnp.zeros(()), None
        if self.residual:
            # Usually as small as the error on past tasks. But the tail is heavy, so a few
            # surprises are enough to fade the network out and let the residual take over.
            usual = jnp.log(jnp.clip(typical.residual / 4, 1e-5, 0.1))
            doubt = jax.nn.sigmoid(numpyro.sample("doubt_logit", dist.StudentT(3.0, usual, 0.8)))
            numpyro.deterministic("trust", 1 - doubt)
            amplitude = jnp.hypot(typical.residual, 1.5 * doubt)
            kept = (typical.residual / amplitude) ** 2  # the past's lengthscales fade out too
            reach = typical.lengthscale**kept * (0.2 * len(typical.lengthscale) ** 0.5) ** (
                1 - kept
            )
            # A chain that could call every surprise noise would never come to doubt.
            loudest = 10 * typical.noise + 2 * doubt
            scales = scales._replace(
                residual=amplitude * _around("residual", 1.0, 0.5),
                lengthscale=reach * _around("stretch", jnp.ones_like(reach), 0.6),
                noise=loudest * jnp.tanh(scales.noise / loudest),
            )
            if self.affinity is not None:
                partition = numpyro.sample("partition", AffinityPartition(self.affinity))
        # A search's results crowd near the best, so their own scaling stretches them.
        slope = _around("slope", 2.2, 0.8) if self.own_level else 1.0
        numpyro.sample("y", self.process(x, z, scales, columns, partition, doubt, slope), obs=y)

    def process(
        self,
        x: Array,
        z: Array,
        scales: Scales,
        columns: parts.Columns,
        partition: Any = None,
        doubt: Any = 0.0,
        slope: Any = 1.0,
    ) -> GaussianProcess:
        """The distribution of y, given the latents."""
        inside = jnp.clip(x, 0, 1)  # the network knows nothing beyond the bounds it learned on
        mean, features, directions = self.network(inside, z)
        basis = jnp.hstack([directions, scales.head * features / features.shape[1] ** 0.5])
        beyond = jnp.tanh(4 * jnp.sum(jnp.abs(x - inside), axis=1, keepdims=True))
        width, lengthscale = x.shape[1], parts.by_column(scales.lengthscale, columns)
        residual: KernelFunction = Matern52(lengthscale)
        if partition is not None:
            residual = Additive(partition, lengthscale, 1 / len(partition), RBF, columns)

        def kernel(a: Array, b: Array) -> Array:
            total = jnp.full((len(a), len(b)), 2.0 if self.own_level else doubt**2)  # an offset
            if self.head:
                total += Linear()(a[:, width + 1 :], b[:, width + 1 :])
            if self.residual:
                amplitude = scales.residual**2 + jnp.outer(a[:, width], b[:, width])
                total += amplitude * residual(a[:, :width], b[:, :width])
            return jnp.asarray(slope**2 * total)

        inputs, noise = jnp.hstack([x, beyond, basis]), slope * (scales.noise + 1e-5)
        return GaussianProcess(kernel, inputs, slope * (1 - doubt) * mean, noise=noise)


def _around(name: str, typical: Any, spread: float) -> Array:
    prior = dist.LogNormal(jnp.log(typical), spread)
    return jnp.asarray(numpyro.sample(name, prior.to_event(jnp.ndim(typical))))
