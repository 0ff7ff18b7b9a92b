"""The observed site "y": one protocol, and a class for each kind of distribution.

Everything here is JAX code for one draw of the latents, on padded data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular

from bayeszoo.inference.data import Data
from bayeszoo.models.gaussian_process import GaussianProcess, masked, normal_log_density, with_noise

Distribution: TypeAlias = dist.Distribution
Rerun = Callable[[Array], Distribution]  # the site's distribution at other rows, for the same draw


class Prediction(NamedTuple):
    """The predictive at some points: `(draws, points)` each, or `(points,)` for one draw."""

    mean: Any  # of the noise-free function
    variance: Any
    noise_variance: Any


class Factor(NamedTuple):
    """What conditioning on the data leaves for predictions. A pointwise site leaves nothing."""

    inputs: Any = None  # what a GaussianProcess's kernel saw
    whitener: Any = None  # the inverse Cholesky factor, with zeros for the padding
    white: Any = None  # the whitened residuals


@dataclass(frozen=True)
class Observed(ABC):
    """The distribution `fn` of the results, at the rows of the data."""

    fn: Distribution

    joint: ClassVar[bool]  # whether the rows are correlated, given the latents
    gaussian: ClassVar[bool]  # whether known noise can take the place of the model's

    @abstractmethod
    def log_density(self, data: Data) -> Array:
        """log p(y | latents), over the real rows."""

    @abstractmethod
    def condition(self, data: Data) -> tuple[Factor, Array]:
        """What `predict` needs, and the function's mean at the data's own rows."""

    @classmethod
    @abstractmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, x: Array, joint: bool) -> Prediction:
        """The predictive at `x`. If `joint`, its variance is the covariance matrix."""

    @abstractmethod
    def leave_one_out(self, data: Data) -> Distribution:
        """p(y_i | the other results, latents), for every row i."""

    @abstractmethod
    def replicate(self, data: Data, key: Array) -> Array:
        """New results at the same rows."""

    def kernel_blocks(self, rows: int) -> tuple[Array, Array] | None:
        """One block of the kernel computed in two ways, which must agree; None with no kernel."""
        return None


class Pointwise(Observed):
    """One factor a row: p(y | latents) is the product of the p(y_i | latents)."""

    joint, gaussian = False, False

    def log_density(self, data: Data) -> Array:
        return jnp.sum(jnp.where(data.observed, self.leave_one_out(data).log_prob(data.y), 0.0))

    def condition(self, data: Data) -> tuple[Factor, Array]:
        return Factor(), self.fn.mean + jnp.zeros_like(data.y)

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, x: Array, joint: bool) -> Prediction:
        fn, zeros = rerun(x), jnp.zeros(len(x))
        return Prediction(fn.mean + zeros, jnp.diag(zeros) if joint else zeros, fn.variance + zeros)

    def leave_one_out(self, data: Data) -> Distribution:
        return self.fn

    def replicate(self, data: Data, key: Array) -> Array:
        return jnp.asarray(self.leave_one_out(data).expand(data.y.shape).sample(key))


class PointwiseNormal(Pointwise):
    """A `Normal`, whose scale gives way to known noise."""

    gaussian = True

    def leave_one_out(self, data: Data) -> Distribution:
        known = jnp.maximum(data.noise, 1e-6)
        return dist.Normal(self.fn.loc, jnp.where(data.noise >= 0, known, self.fn.scale))


class JointNormal(Observed):
    """A `MultivariateNormal`, y ~ N(m, C). Its noise cannot be told from the rest of C.

    With r = y - m, and c the covariances of a new point with the rows:

        mean = m* + c' C^-1 r        variance = c** - c' C^-1 c
    """

    joint, gaussian = True, True

    def log_density(self, data: Data) -> Array:
        padded = normal_log_density(self.covariance(data, data.observed), self.residual(data))
        return jnp.asarray(padded + jnp.sum(~data.observed) * jnp.log(2 * jnp.pi) / 2)

    def condition(self, data: Data) -> tuple[Factor, Array]:
        """A pending row is believed to return the draw's own mean."""
        keep = data.observed | data.pending
        cholesky = jnp.linalg.cholesky(self.covariance(data, keep))
        whitener = solve_triangular(cholesky, jnp.diag(keep.astype(float)), lower=True)
        white = jnp.where(data.observed, whitener @ self.residual(data), 0.0)
        return Factor(None, whitener, white), self.fn.mean + cholesky @ white

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, x: Array, joint: bool) -> Prediction:
        old, fn = len(data.x), rerun(jnp.vstack([data.x, x]))
        cross, prior = fn.covariance_matrix[old:, :old], fn.covariance_matrix[old:, old:]
        prior = prior if joint else jnp.diagonal(prior)
        return Prediction(*_updated(fn.mean[old:], prior, cross, factor), jnp.zeros(len(x)))

    def leave_one_out(self, data: Data) -> Distribution:
        precision = jnp.linalg.inv(self.covariance(data, data.observed))
        variance = 1 / jnp.diagonal(precision)
        return dist.Normal(data.y - variance * (precision @ self.residual(data)), variance**0.5)

    def replicate(self, data: Data, key: Array) -> Array:
        factor = jnp.linalg.cholesky(self.covariance(data, data.observed))
        return jnp.asarray(self.fn.mean + factor @ jax.random.normal(key, data.y.shape))

    def covariance(self, data: Data, keep: Array) -> Array:
        """C, with the rows outside `keep` made independent and standard."""
        return masked(self.noisy_covariance(data), keep)

    def noisy_covariance(self, data: Data) -> Array:
        return with_noise(self.fn.covariance_matrix, jnp.maximum(data.noise, 0) ** 2)

    def residual(self, data: Data) -> Array:
        return jnp.where(data.observed, data.y - self.fn.mean, 0.0)


class Process(JointNormal):
    """A `GaussianProcess`: C = K + noise^2 I, so predictions can leave the noise out."""

    def condition(self, data: Data) -> tuple[Factor, Array]:
        factor, fitted = super().condition(data)
        noise = self.noise(data) ** 2 * (factor.white @ factor.whitener)
        return factor._replace(inputs=self.fn.inputs), fitted - noise

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, x: Array, joint: bool) -> Prediction:
        fn = rerun(x)
        prior = fn.function_covariance if joint else fn.function_variance
        cross = fn.kernel(fn.inputs, factor.inputs)
        return Prediction(*_updated(fn.mean, prior, cross, factor), fn.noise**2)

    def replicate(self, data: Data, key: Array) -> Array:
        """Matheron's rule gives the noise that the results carried; swap it for fresh noise."""
        fn, noise, white = self.fn, self.noise(data), jax.random.normal(key, (3, len(data.y)))
        factor = jnp.linalg.cholesky(self.covariance(data, data.observed))
        prior = with_noise(fn.function_covariance, 1e-10 * jnp.max(fn.function_variance) + 1e-200)
        function, old = jnp.linalg.cholesky(prior) @ white[0], noise * white[1]
        old += noise**2 * cho_solve((factor, True), self.residual(data) - function - old)
        return jnp.asarray(data.y - old + noise * white[2])

    def kernel_blocks(self, rows: int) -> tuple[Array, Array]:
        inputs = self.fn.inputs[:rows]
        return self.fn.kernel(inputs[1:], inputs), self.fn.function_covariance[1:rows, :rows]

    def noisy_covariance(self, data: Data) -> Array:
        return with_noise(self.fn.function_covariance, self.noise(data) ** 2)

    def noise(self, data: Data) -> Array:
        return jnp.where(data.noise >= 0, data.noise, self.fn.noise)


_KINDS: dict[type, type[Observed]] = {
    GaussianProcess: Process,
    dist.MultivariateNormal: JointNormal,
    dist.Normal: PointwiseNormal,
}


def observe(fn: Distribution) -> Observed:
    """The site with that distribution, as an object of its kind."""
    fn = unwrap(fn)
    return next((kind for base, kind in _KINDS.items() if isinstance(fn, base)), Pointwise)(fn)


def unwrap(fn: Distribution) -> Distribution:
    """The distribution inside what plates, `expand` and `to_event` put around it."""
    while isinstance(fn, dist.Independent | dist.ExpandedDistribution):
        fn = fn.base_dist
    return fn


def _updated(mean: Array, prior: Array, cross: Array, factor: Factor) -> tuple[Array, Array]:
    """The mean and the variance given the data; the covariance, if `prior` is a matrix."""
    seen = cross @ factor.whitener.T
    if prior.ndim == 2:
        return mean + seen @ factor.white, prior - seen @ seen.T
    return mean + seen @ factor.white, jnp.maximum(prior - jnp.sum(seen**2, 1), 0.0)
