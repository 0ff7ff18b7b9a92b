"""BaNNER: a network trained on past tasks, a latent vector for this one, and a GP for the rest."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bayeszoo.models.banner_parts import (
    LEAST_NOISE,
    Head,
    Level,
    Residual,
    sample_noise,
    sample_task_vector,
)
from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.network import Network
from bayeszoo.models.parts import AnyArray, Columns, Scalar, observe
from bayeszoo.models.past_tasks import PastTasks
from bayeszoo.models.process import Process


class Scales(NamedTuple):
    """How far a task departs from the network.

    Args:
        head: The scale of the linear head.
        residual: The residual GP's standard deviation.
        lengthscale: The residual GP's lengthscales, one a parameter.
        noise: The standard deviation of the noise.
    """

    head: Scalar
    residual: Scalar
    lengthscale: AnyArray
    noise: Scalar


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Banner:
    """A new task, seen through a network that was trained on past ones. `bo.learn` makes one.

        z ~ N(0, I)
        y = slope * (trust * mean(x, z) + offset + head(x, z) + residual(x) + noise)

    With `past`, the mean and the head also draw on fits to the past tasks. The manual's gallery
    and `banner_parts.py` give each part's equation and priors.

    Args:
        network: Gives the mean and the head's features. With no task vector, this is ABLR.
        typical: The scales found on held-out past tasks, on which the priors are centred.
        affinity: Log odds that two parameters interact. With it, the residual is additive.
        head: Whether there is a Bayesian linear head.
        residual: Whether there is a residual GP. Without it, the trust is 1.
        own_level: Whether y is scaled task by task, which leaves its offset and slope open.
            Otherwise the slope is 1, and the offset's standard deviation is 1 - trust.
        drifts: Without `own_level`, whether the results may show another level and scale.
        past: The past tasks' own surfaces, if the network alone leaves much unexplained.
    """

    network: Network
    typical: Scales
    affinity: AnyArray | None = None
    head: bool = field(default=True, metadata={"static": True})
    residual: bool = field(default=True, metadata={"static": True})
    own_level: bool = field(default=False, metadata={"static": True})
    drifts: bool = field(default=False, metadata={"static": True})
    past: PastTasks | None = None

    def __call__(self, x: Array, y: Array | None = None, *, columns: Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points, `(n, columns)`. The unit cube is the history's bounds.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        z, head, residual, level = self._sample()
        noise = sample_noise(self.typical.noise)
        if residual is not None:
            noise = residual.cap_noise(noise, self.typical.noise)
        observe(_noisy(self._process(x, columns, z, head, residual, level), level, noise), x, y)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points, `(n, columns)`. The unit cube is the history's bounds.
            columns: The parameter of each column; None if each has one.
        """
        return self._process(x, columns, *self._sample())

    def _sample(self) -> tuple[Array, Head | None, Residual | None, Level | None]:
        """The task's vector, and the parts that the model has."""
        typical = self.typical
        z = sample_task_vector(self.network.latent_dim)
        head = Head.sample(typical.head) if self.head else None
        residual = None
        if self.residual:
            residual = Residual.sample(typical.residual, typical.lengthscale, self.affinity)
        level = Level.sample() if self.own_level else None
        if self.drifts and residual is not None:
            level = Level.sample_drifted(residual.doubt)
        return z, head, residual, level

    def like_past_tasks(
        self,
        x: Array,
        z: Array,
        scales: Scales,
        columns: Columns,
        partition: AnyArray | None = None,
    ) -> GaussianProcess:
        """The distribution of y for a task like the past ones: its trust and its slope are 1.

        Args:
            x: The points, `(n, columns)`.
            z: The task's vector.
            scales: The task's scales.
            columns: The parameter of each column.
            partition: The residual's groups, if it is additive.
        """
        head = Head(scales.head) if self.head else None
        residual = (
            Residual(scales.residual, scales.lengthscale, partition) if self.residual else None
        )
        level = Level() if self.own_level else None
        return _noisy(self._process(x, columns, z, head, residual, level), level, scales.noise)

    def _process(
        self,
        x: Array,
        columns: Columns,
        z: Array,
        head: Head | None,
        residual: Residual | None,
        level: Level | None,
    ) -> Process:
        """The equation for y without its noise, from the parts that the model has."""
        inside = jnp.clip(x, 0, 1)  # nothing was learned beyond the history's bounds
        outputs = self.network(inside, z)
        if self.past is not None:
            outputs = self.past.join(inside, outputs)
        doubt = 0.0 if residual is None else residual.doubt
        level = level or Level(offset_variance=doubt**2)
        f = level.term(x) + (1 - doubt) * outputs.mean
        if head is not None:
            f = f + head.term(outputs)
        if residual is not None:
            f = f + residual.term(x, columns)
        return f * level.slope


def _noisy(f: Process, level: Level | None, noise: Scalar) -> GaussianProcess:
    return f.noisy((level or Level()).slope * (noise + LEAST_NOISE))
