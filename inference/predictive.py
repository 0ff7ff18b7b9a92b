"""The posterior predictive that a set of draws gives: a pytree to jit and differentiate."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from bayeszoo.inference import observed as likelihood
from bayeszoo.inference.data import Data, chunks
from bayeszoo.inference.target import Draw, Target
from bayeszoo.models import GaussianProcess

POINTS_AT_ONCE = 32


class Prediction(NamedTuple):
    """One row a draw and one column a point."""

    mean: Any  # of the noise-free function
    variance: Any
    noise_variance: Any


class _Factor(NamedTuple):
    """What conditioning a joint site leaves behind, for one draw."""

    inputs: Array | None  # what a GaussianProcess's kernel saw
    whitener: Array  # the inverse Cholesky factor, with zeros for the padding
    white: Array  # the whitened residuals


class Predictive(NamedTuple):
    """Draws, each conditioned on the data. Call its methods inside `jit`."""

    target: Target
    data: Data
    draws: Draw
    factors: _Factor | None  # None for a pointwise site
    fitted: Array  # (draws, rows): the function's mean at the data's own rows

    def moments(self, x: Array) -> Prediction:
        def one(state: tuple[Draw, _Factor | None]) -> Prediction:
            return self._conditional(*state, x, joint=False)

        found: Prediction = lax.map(one, (self.draws, self.factors))
        return found

    def joint(self, x: Array, index: Array | int) -> tuple[Array, Array]:
        """The function's mean and covariance matrix at `x`, under one draw."""
        draw, factor = jax.tree.map(lambda leaf: leaf[index], (self.draws, self.factors))
        return self._conditional(draw, factor, x, joint=True)[:2]

    def _conditional(self, draw: Draw, factor: _Factor | None, x: Array, joint: bool) -> Prediction:
        zeros = jnp.zeros(len(x))
        if factor is None:
            fn = self.target.observed(draw, x)
            certain = jnp.diag(zeros) if joint else zeros
            return Prediction(fn.mean + zeros, certain, fn.variance + zeros)
        if factor.inputs is not None:
            fn = self.target.observed(draw, x)
            mean, noise, cross = fn.mean, fn.noise**2, fn.kernel(fn.inputs, factor.inputs)
            prior = fn.function_covariance if joint else fn.function_variance
        else:
            old = len(self.data.x)
            fn = self.target.observed(draw, jnp.vstack([self.data.x, x]))
            mean, noise, cross = fn.mean[old:], zeros, fn.covariance_matrix[old:, :old]
            prior = fn.covariance_matrix[old:, old:]
            prior = prior if joint else jnp.diagonal(prior)
        seen = cross @ factor.whitener.T
        spread = prior - seen @ seen.T if joint else jnp.maximum(prior - jnp.sum(seen**2, 1), 0.0)
        return Prediction(mean + seen @ factor.white, spread, noise)


@jax.jit
def condition(target: Target, data: Data, draws: Draw) -> Predictive:
    """Factorise once for each draw. A pending row is believed to return the draw's own mean."""

    def one(draw: Draw) -> tuple[_Factor | None, Array]:
        fn = target.observed(draw, data.x)
        if not likelihood.is_joint(fn):
            return None, fn.mean + jnp.zeros_like(data.y)
        keep = data.observed | data.pending
        cholesky = jnp.linalg.cholesky(likelihood.covariance(fn, data, keep))
        whitener = solve_triangular(cholesky, jnp.diag(keep.astype(float)), lower=True)
        white = jnp.where(data.observed, whitener @ likelihood.residual(fn, data), 0.0)
        fitted = fn.mean + cholesky @ white
        if not isinstance(fn, GaussianProcess):
            return _Factor(None, whitener, white), fitted
        noise = likelihood.noise_of(fn, data)
        return _Factor(fn.inputs, whitener, white), fitted - noise**2 * (white @ whitener)

    return Predictive(target, data, draws, *lax.map(one, draws))


joint = jax.jit(Predictive.joint)


@jax.jit
def _moments(predictive: Predictive, x: Array) -> Array:
    return jnp.stack(predictive.moments(x))


def predict(predictive: Predictive, x: np.ndarray) -> Prediction:
    """NumPy moments at any number of points, in batches of one compiled shape."""
    parts = [np.asarray(_moments(predictive, part)) for part in chunks(x, POINTS_AT_ONCE)]
    return Prediction(*np.concatenate(parts, axis=-1)[..., : len(x)])
