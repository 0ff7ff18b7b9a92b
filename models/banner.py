"""BaNNER: a network trained on past tasks, a latent vector for this one, and a GP for the rest.

The numbers in this file are part of the format of a saved model, which does not hold them. To
change one would alter every saved model, so it takes a new version of the format.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models import (
    RBF,
    Additive,
    AffinityPartition,
    ByParameter,
    Columns,
    GaussianProcess,
    Kernel,
    Linear,
    Matern52,
    Network,
    PastTasks,
    Process,
    by_column,
    observe,
)

AnyArray = Array | np.ndarray
Scalar = AnyArray | float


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


class _Task(NamedTuple):
    """One task's latents. The defaults are those of a task like the past ones."""

    z: Array
    scales: Scales
    partition: AnyArray | None = None
    doubt: Scalar = 0.0  # one minus the trust
    drift: Scalar = 0.0
    slope: Scalar = 1.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Banner:
    """A new task, seen through a network that was trained on past ones. `bo.learn` makes one.

        z ~ N(0, I)
        y = slope * (trust * mean(x, z) + offset + head(x, z) + residual(x) + noise)

    With `past`, the mean and the head also draw on fits to the past tasks.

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
        task = self._sample_task()
        noise = _sample_log_normal("noise", self.typical.noise / 2, 1.0)
        if self.residual:  # uncapped, it would explain a misleading history, and keep the trust up
            cap = 10 * self.typical.noise + 2 * task.doubt
            noise = cap * jnp.tanh(noise / cap)
        observe(self._noisy(x, columns, task, noise), x, y)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points, `(n, columns)`. The unit cube is the history's bounds.
            columns: The parameter of each column; None if each has one.
        """
        return self._process(x, columns, self._sample_task())

    def familiar(self, x: Array, columns: Columns, partition: AnyArray | None = None) -> Process:
        """What the history says of a task like the past ones, for a sum with another GP.

        That GP is to take the place of the residual, which is kept only to hand on its groups.

        Args:
            x: The points, `(n, columns)`.
            columns: The parameter of each column.
            partition: The residual's groups, if it is additive.
        """
        task = self._sample_drift(self._sample_vector()._replace(partition=partition))
        return replace(self, residual=partition is not None)._process(x, columns, task)  # noqa: SLF001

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
        return self._noisy(x, columns, _Task(z, scales, partition), scales.noise)

    def _sample_task(self) -> _Task:
        task = self._sample_vector()
        if self.residual:
            task = self._sample_residual(task)
        if self.own_level:  # a search's results crowd near the best, so their spread is too small
            return task._replace(slope=_sample_log_normal("slope", 2.2, 0.8))
        return self._sample_drift(task)

    def _sample_vector(self) -> _Task:
        task = _Task(jnp.zeros(0), self.typical)
        if self.network.latent_dim:
            prior = dist.Normal().expand([self.network.latent_dim]).to_event(1)
            z = numpyro.sample("z", prior, infer={"event_dims": ["latent"]})
            task = task._replace(z=jnp.asarray(z))
        if self.head:
            head = _sample_log_normal("head", self.typical.head, 0.5)
            task = task._replace(scales=task.scales._replace(head=head))
        return task

    def _sample_drift(self, task: _Task) -> _Task:
        if self.drifts and self.residual and not self.own_level:
            logit = numpyro.sample("drift_logit", dist.StudentT(3.0, jnp.log(1e-4), 1.5))
            drift = jax.nn.sigmoid(logit)
            slope = jnp.exp(drift * numpyro.sample("tilt", dist.Normal()))
            task = task._replace(drift=drift, slope=numpyro.deterministic("slope", slope))
        return task

    def _sample_residual(self, task: _Task) -> _Task:
        """The doubt is usually as small as the error on past tasks, but its prior has a heavy tail.

        So a few surprising results can raise it, and the residual then becomes a plain GP.
        """
        error, typical = self.typical.residual, self.typical.lengthscale
        centre = jnp.log(jnp.clip(error / 4, 1e-5, 0.1))
        doubt = jax.nn.sigmoid(numpyro.sample("doubt_logit", dist.StudentT(3.0, centre, 0.8)))
        numpyro.deterministic("trust", 1 - doubt)

        amplitude = jnp.hypot(error, 1.5 * doubt)
        known = (error / amplitude) ** 2  # the share of the residual that past tasks had too
        reach = typical**known * (0.2 * len(typical) ** 0.5) ** (1 - known)
        amplitude *= _sample_log_normal("residual", 1.0, 0.5)
        with ByParameter():
            stretch = _sample_log_normal("stretch", jnp.ones_like(reach), 0.6)
            if self.affinity is not None:
                partition = numpyro.sample("partition", AffinityPartition(self.affinity))
                task = task._replace(partition=jnp.asarray(partition))
        scales = task.scales._replace(residual=amplitude, lengthscale=reach * stretch)
        return task._replace(scales=scales, doubt=doubt)

    def _process(self, x: Array, columns: Columns, task: _Task) -> Process:
        inside = jnp.clip(x, 0, 1)  # nothing was learned beyond the history's bounds
        outputs = self.network(inside, task.z)
        if self.past is not None:
            outputs = self.past.join(inside, outputs)

        offset_variance = 2.0 if self.own_level else task.doubt**2 + (3 * task.drift) ** 2
        f = Process(Linear(offset_variance), jnp.ones((len(x), 1)), (1 - task.doubt) * outputs.mean)
        if self.head:
            features = task.scales.head * outputs.features / outputs.features.shape[1] ** 0.5
            f = f + Process(Linear(), jnp.hstack([outputs.directions, features]))
        if self.residual:
            lengthscale = by_column(task.scales.lengthscale, columns)
            shape: Kernel = Matern52(lengthscale)
            if task.partition is not None:
                shape = Additive(task.partition, lengthscale, 1 / len(task.partition), RBF, columns)
            # The residual grows with the distance beyond the history's bounds, a last column.
            beyond = jnp.tanh(4 * jnp.sum(jnp.abs(x - inside), axis=1))
            kernel = (Linear().on([-1]) + task.scales.residual**2) * shape.on(range(x.shape[1]))
            f = f + Process(kernel, jnp.column_stack([x, beyond]))
        return f * task.slope

    def _noisy(self, x: Array, columns: Columns, task: _Task, noise: Scalar) -> GaussianProcess:
        return self._process(x, columns, task).noisy(task.slope * (noise + 1e-5))


def _sample_log_normal(name: str, median: Scalar, spread: float) -> Array:
    prior = dist.LogNormal(jnp.log(median), spread)
    return jnp.asarray(numpyro.sample(name, prior.to_event(jnp.ndim(median))))
