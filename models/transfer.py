"""History as one more term: what was learned, plus the default model, by how far it is trusted."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models import (
    Banner,
    Columns,
    Matching,
    Matern52,
    NearlyAdditiveGP,
    Process,
    by_column,
    count_parameters,
    observe,
)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Transfer:
    """A new task on a space of its own. `LearnedModel.for_space` makes one.

        f = (1 - doubt) * (slope * learned(u(x)) + novelty(x)) + unseen(x)
            + (weight + novelty(x)) * default(x)
        weight^2 = ((1 - doubt) * residual)^2 + doubt^2,     trust = (1 - doubt) * min(slope, 1)

    The default, `NearlyAdditiveGP`, takes all that the history misses, which is about as much as it
    missed of past tasks. At a doubt of 1 it is the whole model. `u` gives the history's columns,
    `unseen` is a GP of the parameters that the history did not vary, and `novelty` rises from 0 to
    1 beyond the ranges and the options that it did. There a result is less sure, and is expected
    to be a little worse, or the first trials would all go to the far corners.

    Args:
        banner: What was learned.
        matching: From this space's columns to the history's.
        partition: The groups of the learned residual, if it is additive.
        learned_columns: The parameter of each of the history's columns.
    """

    banner: Banner
    matching: Matching
    partition: np.ndarray | Array | None = None
    learned_columns: Columns = field(default=None, metadata={"static": True})

    def __call__(self, x: Array, y: Array | None = None, *, columns: Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        doubt, typical = self._sample_doubt(), self.banner.typical.noise
        f = self._process(x, columns, doubt)
        centre = jnp.minimum(jnp.log(typical / 2), -3.0)
        noise = jnp.asarray(numpyro.sample("noise", dist.LogNormal(centre, 1.5)))
        # With no cap, noise would explain a misleading history, and keep the trust up.
        cap = 10 * typical + 2 * doubt
        # The floor is the default's at any doubt, or exact results would count for the lower one.
        observe(f.noisy(cap * jnp.tanh(noise / cap) + 1e-4), x, y)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            columns: The parameter of each column; None if each has one.
        """
        return self._process(x, columns, self._sample_doubt())

    def _sample_doubt(self) -> Array:
        """It is usually small beside the error on past tasks, but it has a heavy tail."""
        centre = jnp.log(jnp.clip(self.banner.typical.residual / 4, 1e-5, 0.3))
        return jax.nn.sigmoid(numpyro.sample("doubt_logit", dist.StudentT(3.0, centre, 0.8)))

    def _process(self, x: Array, columns: Columns, doubt: Array) -> Process:
        u, novelty = self.matching(x)
        learned, slope = self.banner.familiar(u, self.learned_columns, self.partition), jnp.ones(())
        if self.banner.own_level:
            slope = jnp.asarray(numpyro.sample("slope", dist.LogNormal(0.0, 0.8)))
        # A slope above 1 only says that the results spread little, as a search's do.
        numpyro.deterministic("trust", (1 - doubt) * jnp.minimum(slope, 1))
        f = (1 - doubt) * (learned * slope + novelty)
        if len(unseen := self.matching.unseen):
            d = count_parameters(x, columns)
            reach = numpyro.sample("unseen_reach", dist.LogNormal(np.log(0.3 * d**0.5), 0.7))
            variance = numpyro.sample("unseen", dist.LogNormal(np.log(len(unseen) / d), 2.0))
            kernel = Matern52(reach * by_column(jnp.ones(d), columns)[unseen], variance)
            f = f + Process(kernel, jnp.asarray(x)[:, unseen])
        usual = jnp.log(jnp.minimum(self.banner.typical.residual, 1.0))
        residual = numpyro.sample("residual", dist.LogNormal(usual, 0.7))
        weight = jnp.hypot((1 - doubt) * residual, doubt) + novelty
        return f + NearlyAdditiveGP().process(x, columns) * weight
