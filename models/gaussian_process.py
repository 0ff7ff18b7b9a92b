"""The distribution of a Gaussian process's noisy values at given inputs."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike

from bayeszoo.models.kernels import KernelFunction


class GaussianProcess(dist.Distribution):
    """`y ~ N(mean, kernel(inputs, inputs) + noise^2 I)`, as the distribution of the site "y".

    Unlike a `MultivariateNormal` it keeps its parts, so predictions need one factorisation a
    draw and can tell the function from the noise.

    Args:
        kernel: A callable `(a, b) -> matrix` whose entry `[i, j]` depends on `a[i]` and `b[j]`
            alone, with no noise term.
        inputs: One row for each point: `x`, or any row-wise function of it.
        mean: One number, or one a row.
        noise: A standard deviation: one, or one a row.
    """

    arg_constraints: ClassVar[dict[str, dist.constraints.Constraint]] = {}
    support = dist.constraints.real_vector
    pytree_data_fields = ("inputs", "loc", "noise")
    pytree_aux_fields = ("kernel",)

    def __init__(
        self, kernel: KernelFunction, inputs: Array, mean: ArrayLike = 0.0, *, noise: ArrayLike
    ) -> None:
        if not callable(kernel):
            raise TypeError("GaussianProcess takes a kernel, (a, b) -> matrix, not its values.")
        self.kernel, self.inputs = kernel, jnp.asarray(inputs)
        rows = self.inputs.shape[:1]
        for name, value in {"mean": mean, "noise": noise}.items():
            if jnp.shape(value) not in ((), (1,), rows):
                raise ValueError(
                    f"GaussianProcess expected its {name} to be one number or of shape {rows}, "
                    f"but it has shape {jnp.shape(value)}."
                )
        self.loc, self.noise = jnp.broadcast_to(mean, rows), jnp.broadcast_to(noise, rows)
        super().__init__(event_shape=rows)

    @property
    def mean(self) -> Array:
        """The mean at each row, `(n,)`."""
        return self.loc

    @property
    def variance(self) -> Array:
        """The variance of y at each row, with the noise."""
        return self.function_variance + self.noise**2

    @property
    def function_variance(self) -> Array:
        """The variance at each row without the noise: the kernel's diagonal."""
        return jax.vmap(lambda row: self.kernel(row[None], row[None])[0, 0])(self.inputs)

    @property
    def function_covariance(self) -> Array:
        """`kernel(inputs, inputs)`, `(n, n)`."""
        matrix = self.kernel(self.inputs, self.inputs)
        if jnp.shape(matrix) != 2 * self.loc.shape:
            raise ValueError(
                f"Expected the kernel to give shape {2 * self.loc.shape}, but it gave "
                f"{jnp.shape(matrix)}."
            )
        return matrix

    @property
    def covariance_matrix(self) -> Array:
        """The covariance of y, with the noise, `(n, n)`."""
        return with_noise(self.function_covariance, self.noise**2)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Draw y, with shape `(*sample_shape, n)`.

        Args:
            key: A JAX random key.
            sample_shape: The shape of the batch of draws.
        """
        white = jax.random.normal(key, (*sample_shape, len(self.loc)))
        return self.loc + jnp.matmul(white, jnp.linalg.cholesky(self.covariance_matrix).T)

    def log_prob(self, value: Array) -> Array:
        """log N(value; mean, covariance_matrix).

        Args:
            value: Results, `(..., n)`.
        """
        density = jnp.vectorize(normal_log_density, signature="(n,n),(n)->()")
        return jnp.asarray(density(self.covariance_matrix, value - self.loc))


def with_noise(covariance: Array, noise_variance: ArrayLike) -> Array:
    """`covariance + diag(noise_variance)`, and just enough jitter to outweigh rounding.

    Args:
        covariance: `(n, n)`.
        noise_variance: One, or one a row.
    """
    jitter = 1e-11 if covariance.dtype == jnp.float64 else 1e-4
    diagonal = jnp.eye(len(covariance), dtype=bool)
    return jnp.where(diagonal, covariance * (1 + jitter) + noise_variance, covariance)


def masked(covariance: Array, keep: ArrayLike) -> Array:
    """The covariance with the rows outside `keep` made independent and standard.

    This lets padded data keep one shape. With a residual of zero in those rows, they do not move a
    conditional mean, and each adds -log(2 pi) / 2 to `normal_log_density`.

    Args:
        covariance: `(n, n)`.
        keep: Which rows are real, `(n,)`.
    """
    keep = jnp.asarray(keep)
    return jnp.where(keep[:, None] & keep, covariance, jnp.eye(len(keep)))


def masked_log_density(covariance: Array, residual: ArrayLike, keep: ArrayLike) -> Array:
    """`normal_log_density` of the rows in `keep` alone, with no change of shape.

    Args:
        covariance: `(n, n)`.
        residual: The values minus their mean, `(n,)`.
        keep: Which rows are real, `(n,)`.
    """
    padded = normal_log_density(masked(covariance, keep), jnp.where(keep, residual, 0.0))
    return jnp.asarray(padded + jnp.sum(jnp.logical_not(keep)) * jnp.log(2 * jnp.pi) / 2)


@jax.custom_vjp
def normal_log_density(covariance: Array, residual: Array) -> Array:
    """log N(residual; 0, covariance).

    Its gradient is written out, which is quicker than differentiating the Cholesky factor. With
    `a = covariance^-1 residual`, it is `(a a^T - covariance^-1) / 2` and `-a`.

    Args:
        covariance: Positive definite, `(n, n)`.
        residual: The values minus their mean, `(n,)`.
    """
    return _forward(covariance, residual)[0]


def _forward(covariance: Array, residual: Array) -> tuple[Array, tuple[Array, Array]]:
    # LAPACK stores by columns. Without the transpose, XLA would build the whole kernel that way,
    # which it does not vectorise.
    factor = lax.linalg.cholesky(covariance.T, symmetrize_input=False)
    white = solve_triangular(factor, residual, lower=True)
    terms = white**2 + 2 * jnp.log(jnp.diagonal(factor)) + jnp.log(2 * jnp.pi)
    return -jnp.sum(terms) / 2, (factor, white)


def _backward(saved: tuple[Array, Array], weight: Array) -> tuple[Array, Array]:
    factor, white = saved
    inverse = solve_triangular(factor, jnp.eye(len(white), dtype=factor.dtype), lower=True)
    solved = white @ inverse
    precision = solve_triangular(factor, inverse, lower=True, trans=1).T
    return weight / 2 * (jnp.outer(solved, solved) - precision), -weight * solved


normal_log_density.defvjp(_forward, _backward)
