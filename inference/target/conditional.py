"""JAX code for one draw: conditioning it on the data, and predicting at new rows.

A latent GP's value at a new point is Gaussian, and the model may bend it in any way. Its effect
is integrated by Gauss-Hermite quadrature.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import ndtri
from numpy.polynomial.hermite_e import hermegauss

from bayeszoo.inference.target.coupling import with_summaries_of
from bayeszoo.inference.target.data import Data, Rows
from bayeszoo.inference.target.joint import JointNormal
from bayeszoo.inference.target.observed import Distribution, Factor, Observed, Pointwise, Prediction
from bayeszoo.inference.target.sites import Coupling, Trace
from bayeszoo.inference.target.target import Draw, Target
from bayeszoo.models.latent import Whitened, stable_cholesky

R = TypeVar("R")

_SIMULATIONS = 64  # for each draw


class Conditioned(NamedTuple):
    """A draw, and what conditioning it on the data has left."""

    draw: Draw
    factor: Factor  # of the observed site
    processes: dict[str, Factor]  # of the latent GPs
    trust: Array | None  # the mean of the site of that name, which a study reads at every ask


def condition(target: Target, data: Data, draw: Draw) -> Conditioned:
    """A pending row is believed to be at its mean, in a latent GP as in the observed site."""
    trace, keep = target.trace(draw, data), jnp.diag((data.real | data.pending).astype(float))
    processes = {
        name: Factor(
            trace[name]["fn"].process.inputs,
            solve_triangular(trace[name]["fn"].cholesky, keep, lower=True)
            * jnp.diag(keep)[:, None],
            jnp.where(data.real, trace[name]["value"], 0.0),
        )
        for name in target.sites.processes
    }
    trust = jnp.mean(trace["trust"]["value"]) if "trust" in trace else None
    return Conditioned(draw, target.observed(trace).condition(data), processes, trust)


@dataclass(frozen=True)
class DrawPredictive:
    """Predicts from one conditioned draw. New rows must be complete."""

    target: Target
    data: Data
    state: Conditioned

    def moments(self, at: Rows) -> Prediction:
        """Each row's predictive, by the law of total variance over the latent GPs."""
        if not self.target.sites.processes:
            return self._stably(partial(self._given, None), at)
        nodes, weights = _quadrature(len(self.target.sites.processes))

        def mixed(at: Rows) -> Prediction:
            mean, variance, noise = jax.vmap(lambda node: self._given(node, at))(nodes)
            centre = weights @ mean
            return Prediction(centre, weights @ (variance + (mean - centre) ** 2), weights @ noise)

        return self._stably(mixed, at)

    def joint(self, at: Rows, normals: Array) -> Prediction:
        """With a covariance matrix for the variance, and `Sites.hidden` drawn by `normals`."""

        def together(at: Rows) -> Prediction:
            own = _padded(normals[-1], len(at.x)) if len(normals) else normals
            rerun = partial(self._site, normals)
            return self._kind.together(rerun, self.data, self.state.factor, at, own)

        return self._stably(together, at)

    def prior(self, at: Rows) -> tuple[Array, Array, Array, Array]:
        """`JointNormal.prior` at those rows. The site "y" must be of that kind."""
        kind, rerun = self._kind, partial(self._site, None)
        assert issubclass(kind, JointNormal)
        return self._stably(partial(kind.prior, rerun, self.data, self.state.factor), at)

    def simulate(self, at: Rows, key: Array) -> Array:
        """Draws of the function and of a result at each row alone: `(2, simulations, rows)`."""
        keys, count = jax.random.split(key, 1 + _SIMULATIONS), len(self.target.sites.processes)
        jitter, order = jax.random.uniform(keys[0], (2, _SIMULATIONS, count))
        nodes = ndtri((jnp.argsort(order, axis=0) + jitter) / _SIMULATIONS)  # a Latin hypercube

        def one(node: Array, key: Array) -> Array:
            def both(at: Rows) -> tuple[Array, ...]:
                rerun = partial(self._site, node)
                return tuple(self._kind.simulate(rerun, self.data, self.state.factor, at, key))

            return jnp.stack(self._stably(both, at))

        return jnp.asarray(jax.vmap(one, out_axes=1)(nodes, keys[1:]))

    def both_moments(self, at: Rows) -> Array:
        """A mean and a variance, twice: `(2, 2, rows)`. The other rows must change neither.

        The first is of the prediction. The second is of "y" itself, when the model is run on just
        those rows: a wrong value there spoils the fit, even if "objective" is what is predicted.
        """

        def of_y(at: Rows) -> list[Array]:
            trace = self._trace(jnp.zeros(len(self.target.sites.processes)), at)
            return [part + jnp.zeros(len(at.x)) for part in self.target.observed(trace).moments()]

        mean, variance, noise = self.moments(at)
        return jnp.array([[mean, variance + noise], self._stably(of_y, at)])

    @property
    def _kind(self) -> type[Observed]:
        return Pointwise if self.target.sites.objective else self.target.sites.observed

    def _stably(self, function: Callable[[Rows], R], at: Rows) -> R:
        if self.target.sites.coupling is Coupling.SUMMARIES:
            return with_summaries_of(function, self.data.rows, at)
        return function(at)

    def _given(self, normals: Array | None, at: Rows) -> Prediction:
        """The predictive if the latent GPs lie so many deviations from their conditional means."""
        rerun = partial(self._site, normals)
        return self._kind.predict(rerun, self.data, self.state.factor, at, False)

    def _site(self, normals: Array | None, at: Rows) -> Distribution:
        trace, sites = self._trace(normals, at), self.target.sites
        if sites.objective:
            return dist.Delta(trace[sites.objective]["value"])
        return self.target.observed(trace).fn

    def _trace(self, normals: Array | None, at: Rows) -> Trace:
        """`normals` has one number for each latent GP, or one a row to draw it jointly."""

        def function(name: str, prior: Whitened) -> Array:
            assert normals is not None
            normal = normals[self.target.sites.processes.index(name)]
            joint = normal.ndim > 0
            mean, spread = self.state.processes[name].update_process(prior.process, joint)
            if not joint:
                return mean + jnp.sqrt(spread) * normal
            cholesky = stable_cholesky(spread, prior.process.function_variance)
            return mean + cholesky @ _padded(normal, len(mean))

        return self.target.trace_at(self.state.draw, at, function)


def _padded(normals: Array, count: int) -> Array:
    """The rows may be more than were asked for; the others keep their conditional mean."""
    return jnp.take(normals, jnp.arange(count), mode="fill", fill_value=0.0)


def _quadrature(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes `(k, count)` and weights for N(0, I), with fewer to an axis as the axes multiply."""
    nodes, weights = hermegauss({1: 16, 2: 7, 3: 4}.get(count, 2))
    grid = np.array(list(product(range(len(nodes)), repeat=count)))
    return nodes[grid], np.prod(weights[grid] / weights.sum(), axis=1)
