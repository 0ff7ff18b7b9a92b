"""The observed site "y": one protocol, and its classes for results that are independent.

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

from bayeszoo.inference.target.data import Data, Rows
from bayeszoo.inference.target.moments import bounds, log_density_where, moments, sample
from bayeszoo.models.gaussian_process import GaussianProcess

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
    gaussian: ClassVar[bool]  # whether it is normal, so that known noise can replace the model's

    @abstractmethod
    def log_density(self, data: Data) -> Array:
        """log p(y | latents) of the real rows: one term a row, or one in all for a joint site."""

    @abstractmethod
    def condition(self, data: Data) -> Factor:
        """What `predict` needs."""

    @classmethod
    @abstractmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        """The predictive at new rows. If `joint`, its variance is the covariance matrix."""

    @classmethod
    def together(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, normals: Array
    ) -> Prediction:
        """The function at new rows as one normal distribution, with a covariance matrix.

        Where it is not normal, it is so given a hidden variable, which `normals` draws: they are
        N(0, 1) numbers, one a row.
        """
        return cls.predict(rerun, data, factor, at, True)

    @classmethod
    def simulate(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, key: Array) -> Array:
        """One draw of the function and of a result at each new row."""
        found = cls.predict(rerun, data, factor, at, False)
        white = jax.random.normal(key, (2, len(at.x)))
        function = found.mean + jnp.sqrt(found.variance) * white[0]
        return jnp.stack([function, function + jnp.sqrt(found.noise_variance) * white[1]])

    @abstractmethod
    def leave_one_out(self, data: Data) -> Distribution:
        """p(y_i | the other results, latents), for every row i."""

    @abstractmethod
    def draw(self, data: Data, key: Array) -> Array:
        """Results at the data's rows, given the latents alone."""

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance given the latents alone."""
        return moments(self.fn)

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

    def condition(self, data: Data) -> Factor:
        return Factor()

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        (mean, variance), zeros = moments(rerun(at)), jnp.zeros(len(at.x))
        return Prediction(mean + zeros, jnp.diag(zeros) if joint else zeros, variance + zeros)

    @classmethod
    def simulate(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, key: Array) -> Array:
        fn = rerun(at)
        return jnp.stack([moments(fn)[0] + jnp.zeros(len(at.x)), sample(fn, len(at.x), key)])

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
