"""The observed site "y": one protocol, and a class for each kind of distribution.

Everything here is JAX code for one draw of the latents, on data that may be padded.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.scipy.linalg import solve_triangular

from bayeszoo.inference.target.data import Data, Rows, join
from bayeszoo.inference.target.moments import bounds, log_density_where, moments, sample
from bayeszoo.inference.target.truncated import with_exact_tails
from bayeszoo.models.gaussian_process import GaussianProcess, masked, normal_log_density, with_noise

Distribution: TypeAlias = dist.Distribution
Rerun = Callable[[Rows], Distribution]  # the site's distribution at other rows, for the same draw


class Prediction(NamedTuple):
    """The predictive at some points: `(draws, points)` each, or `(points,)` for one draw."""

    mean: Any  # of the noise-free function
    variance: Any
    noise_variance: Any


class Factor(NamedTuple):
    """What conditioning on the data leaves for predictions. A pointwise site leaves nothing."""

    inputs: Any = None  # what a process's kernel saw
    whitener: Any = None  # the inverse Cholesky factor, with zeros for the padding
    white: Any = None  # the whitened residuals

    def update(self, mean: Array, prior: Array, cross: Array) -> tuple[Array, Array]:
        """The mean and the variance given the data; the covariance, if `prior` is a matrix.

        With r the residuals, C their covariance, and c a new point's covariances with them:

            mean + c' C^-1 r,     prior - c' C^-1 c
        """
        seen = cross @ self.whitener.T
        if prior.ndim == 2:
            return mean + seen @ self.white, prior - seen @ seen.T
        return mean + seen @ self.white, jnp.maximum(prior - jnp.sum(seen**2, 1), 0.0)

    def update_process(self, process: GaussianProcess, joint: bool) -> tuple[Array, Array]:
        """`update` for a process at new points."""
        prior = process.function_covariance if joint else process.function_variance
        return self.update(process.mean, prior, process.kernel(process.inputs, self.inputs))


@dataclass(frozen=True)
class Observed(ABC):
    """The distribution `fn` of the results at the data's rows, of which `mask` says which count."""

    fn: Distribution
    mask: Array | bool = True

    joint: ClassVar[bool]  # whether the rows are correlated, given the latents
    gaussian: ClassVar[bool]  # whether known noise can take the place of the model's

    @abstractmethod
    def log_density(self, data: Data) -> Array:
        """log p(y | latents) of the real rows: one term a row, or one in all for a joint site."""

    @abstractmethod
    def condition(self, data: Data) -> tuple[Factor, Array]:
        """What `predict` needs, and the function's mean at the data's own rows."""

    @classmethod
    @abstractmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        """The predictive at new rows. If `joint`, its variance is the covariance matrix."""

    @classmethod
    def simulate(cls, rerun: Rerun, at: Rows, found: Prediction, key: Array) -> Array:
        """One draw of the function and of a result at each new row, given their prediction."""
        white = jax.random.normal(key, (2, len(at.x)))
        function = found.mean + jnp.sqrt(found.variance) * white[0]
        return jnp.stack([function, function + jnp.sqrt(found.noise_variance) * white[1]])

    @abstractmethod
    def leave_one_out(self, data: Data) -> Distribution:
        """p(y_i | the other results, latents), for every row i."""

    @abstractmethod
    def draw(self, data: Data, key: Array) -> Array:
        """Results at the data's rows, given the latents alone."""

    def impossible(self, data: Data) -> Array:
        """Which real, unmasked results lie outside the support, or on an end with no density.

        The density on an end can also be infinite, as a Beta's is. No sampler can start there.
        """
        if self.gaussian:
            return jnp.zeros(data.size, bool)
        fn, y, (low, high) = self.fn, data.rows.y, bounds(self.fn)
        found = ~fn.support(y) | (y < low) | (y > high)
        if not fn.support.is_discrete:
            # If the mean has no density either, the fault lies with the draw and not the result.
            is_sound = jnp.isfinite(fn.log_prob(moments(fn)[0]))
            found |= ((y == low) | (y == high)) & is_sound & ~jnp.isfinite(fn.log_prob(y))
        return jnp.asarray(data.observed & self.mask & found)

    def kernel_blocks(self) -> tuple[Array, Array] | None:
        """One block of the kernel computed in two ways, which must agree; None with no kernel."""
        return None


class Pointwise(Observed):
    """One factor a row: p(y | latents) is the product of the p(y_i | latents)."""

    joint, gaussian = False, False

    def log_density(self, data: Data) -> Array:
        return log_density_where(self.leave_one_out(data), data.rows.y, data.observed & self.mask)

    def condition(self, data: Data) -> tuple[Factor, Array]:
        return Factor(), moments(self.fn)[0] + jnp.zeros(data.size)

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        (mean, variance), zeros = moments(rerun(at)), jnp.zeros(len(at.x))
        return Prediction(mean + zeros, jnp.diag(zeros) if joint else zeros, variance + zeros)

    @classmethod
    def simulate(cls, rerun: Rerun, at: Rows, found: Prediction, key: Array) -> Array:
        return jnp.stack([found.mean, sample(rerun(at), len(at.x), key)])

    def leave_one_out(self, data: Data) -> Distribution:
        return self.fn

    def draw(self, data: Data, key: Array) -> Array:
        return sample(self.leave_one_out(data), data.size, key)


class PointwiseNormal(Pointwise):
    """A `Normal`, whose scale gives way to known noise."""

    gaussian = True

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        mean, variance, noise = super().predict(rerun, data, factor, at, joint)
        return Prediction(mean, variance, data.usual_noise(jnp.sqrt(noise)) ** 2)

    def leave_one_out(self, data: Data) -> Distribution:
        known = jnp.maximum(data.noise, 1e-6)
        return dist.Normal(self.fn.loc, jnp.where(data.noise >= 0, known, self.fn.scale))


class JointNormal(Observed):
    """A `MultivariateNormal`, y ~ N(m, C). Its noise cannot be told from the rest of C."""

    joint, gaussian = True, True

    def log_density(self, data: Data) -> Array:
        padded = normal_log_density(self.covariance(data, data.observed), self.residual(data))
        return jnp.where(self.mask, padded + jnp.sum(~data.observed) * jnp.log(2 * jnp.pi) / 2, 0)

    def condition(self, data: Data) -> tuple[Factor, Array]:
        """A pending row is believed to return the draw's own mean."""
        keep = data.observed | data.pending
        cholesky = jnp.linalg.cholesky(self.covariance(data, keep))
        whitener = solve_triangular(cholesky, jnp.diag(keep.astype(float)), lower=True)
        white = jnp.where(data.observed, whitener @ self.residual(data), 0.0)
        return Factor(None, whitener, white), self.fn.mean + cholesky @ white

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        old, fn = data.size, rerun(join([data.rows, at]))
        cross, prior = fn.covariance_matrix[old:, :old], fn.covariance_matrix[old:, old:]
        prior = prior if joint else jnp.diagonal(prior)
        return Prediction(*factor.update(fn.mean[old:], prior, cross), jnp.zeros(len(at.x)))

    def leave_one_out(self, data: Data) -> Distribution:
        precision = jnp.linalg.inv(self.covariance(data, data.observed))
        variance = 1 / jnp.diagonal(precision)
        mean = data.rows.y - variance * (precision @ self.residual(data))
        return dist.Normal(mean, jnp.sqrt(variance))

    def draw(self, data: Data, key: Array) -> Array:
        cholesky = jnp.linalg.cholesky(self.covariance(data, data.observed))
        return jnp.asarray(self.fn.mean + cholesky @ jax.random.normal(key, (data.size,)))

    def covariance(self, data: Data, keep: Array) -> Array:
        """C, with the rows outside `keep` made independent and standard."""
        return masked(self.noisy_covariance(data), keep)

    def noisy_covariance(self, data: Data) -> Array:
        return with_noise(self.fn.covariance_matrix, jnp.maximum(data.noise, 0) ** 2)

    def residual(self, data: Data) -> Array:
        return jnp.where(data.observed, data.rows.y - self.fn.mean, 0.0)


class Process(JointNormal):
    """A `GaussianProcess`: C = K + noise^2 I, so predictions can leave the noise out."""

    def condition(self, data: Data) -> tuple[Factor, Array]:
        factor, fitted = super().condition(data)
        noise = self.noise(data) ** 2 * (factor.white @ factor.whitener)
        return factor._replace(inputs=self.fn.inputs), fitted - noise

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        fn = rerun(at)
        return Prediction(*factor.update_process(fn, joint), data.usual_noise(fn.noise) ** 2)

    def kernel_blocks(self) -> tuple[Array, Array]:
        return self.fn.kernel(self.fn.inputs[1:], self.fn.inputs), self.fn.function_covariance[1:]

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
    fn, mask = _unwrapped(fn)
    kind = next((kind for base, kind in _KINDS.items() if isinstance(fn, base)), Pointwise)
    return kind(with_exact_tails(fn) if kind is Pointwise else fn, mask)


def unwrap(fn: Distribution) -> Distribution:
    """The distribution inside what plates, masks, `expand` and `to_event` put around it."""
    return _unwrapped(fn)[0]


def _unwrapped(fn: Distribution) -> tuple[Distribution, Any]:
    mask: Any = True
    while isinstance(fn, dist.Independent | dist.ExpandedDistribution | dist.MaskedDistribution):
        if isinstance(fn, dist.MaskedDistribution):
            mask = mask & fn._mask  # noqa: SLF001  (NumPyro has no public name for it)
        fn = fn.base_dist
    return fn, mask
