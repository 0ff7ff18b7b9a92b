"""A Gaussian process as a latent function, under any likelihood."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike

from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.kernels import KernelFunction

WHITE = "_white"  # ends the name of a latent GP's sample site
JITTER = {8: 1e-7, 4: 1e-4}  # as a share of the variance, by the bytes in a number


def latent_gp(name: str, kernel: KernelFunction, inputs: Array, mean: ArrayLike = 0.0) -> Array:
    """Draw a function's values at the rows of `inputs`, `(n,)`.

        white ~ N(0, I),     f = mean + cholesky(kernel(inputs, inputs)) @ white

    The site `name` is deterministic, and the sample site is `name + "_white"`. At new points,
    a fit or a study conditions the function on its values at the data. Call it outside any plate.

    Args:
        name: The site's name.
        kernel: As for `GaussianProcess`.
        inputs: One row for each point: `x`, or any row-wise function of it.
        mean: One number, or one a row.
    """
    prior = Whitened(GaussianProcess(kernel, inputs, mean, noise=0.0))
    white = numpyro.sample(name + WHITE, prior)
    return jnp.asarray(numpyro.deterministic(name, prior.colour(white)))


class Whitened(dist.Distribution):
    """N(0, I) with one entry a row, which knows the process that it stands for.

    Args:
        process: The function's prior at the rows.
    """

    arg_constraints: ClassVar[dict[str, dist.constraints.Constraint]] = {}
    support = dist.constraints.real_vector
    pytree_data_fields = ("process", "cholesky")

    def __init__(self, process: GaussianProcess) -> None:
        self.process, self.cholesky = process, stable_cholesky(process.function_covariance)
        super().__init__(event_shape=process.event_shape)

    def colour(self, white: Array) -> Array:
        """The function's values that `white` stands for."""
        return self.process.mean + jnp.matmul(white, self.cholesky.T)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return jax.random.normal(key, sample_shape + self.event_shape)

    def log_prob(self, value: Array) -> Array:
        return -jnp.sum(value**2 + jnp.log(2 * jnp.pi), axis=-1) / 2


def stable_cholesky(covariance: Array, prior_variance: Array | None = None) -> Array:
    """The factor of a noise-free covariance, which a repeated point makes singular.

    Args:
        covariance: `(n, n)`.
        prior_variance: The jitter is a small share of this; by default, of the diagonal.
    """
    variance = jnp.diagonal(covariance) if prior_variance is None else prior_variance
    share = JITTER[covariance.dtype.itemsize]
    return jnp.asarray(jnp.linalg.cholesky(covariance + jnp.diag(share * variance + 1e-30)))
