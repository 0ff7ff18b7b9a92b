"""Observed sites whose results are correlated: normal, Student-t, or a transformed normal."""

from functools import partial

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln
from numpyro.distributions.transforms import ComposeTransform

from bayeszoo.inference.target.data import Data, Rows, join
from bayeszoo.inference.target.moments import bounds, moments_through
from bayeszoo.inference.target.observed import Distribution, Factor, Observed, Prediction, Rerun
from bayeszoo.models.gaussian_process import GaussianProcess, masked, masked_log_density, with_noise
from bayeszoo.models.latent import stable_cholesky


class JointNormal(Observed):
    """A `MultivariateNormal`, y ~ N(m, C). Its noise cannot be told from the rest of C."""

    joint, gaussian = True, True

    def log_density(self, data: Data) -> Array:
        found = masked_log_density(self.noisy_covariance(data), self.residual(data), data.observed)
        return jnp.where(self.mask, found, 0)

    def condition(self, data: Data) -> Factor:
        """A pending row is believed to return the draw's own mean."""
        keep = data.observed | data.pending
        cholesky = jnp.linalg.cholesky(self.covariance(data, keep))
        whitener = solve_triangular(cholesky, jnp.diag(keep.astype(float)), lower=True)
        white = jnp.where(data.observed, whitener @ self.residual(data), 0.0)
        return Factor(None, whitener, white)

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        old, fn = data.size, rerun(join([data.rows, at]))
        cross, prior = fn.covariance_matrix[old:, :old], fn.covariance_matrix[old:, old:]
        prior = prior if joint else jnp.diagonal(prior)
        return Prediction(*factor.update(_centre(fn)[old:], prior, cross), jnp.zeros(len(at.x)))

    @classmethod
    def prior(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows
    ) -> tuple[Array, Array, Array, Array]:
        """At new rows: the mean, the variance, the noise's, and the covariances with the data."""
        old, fn = data.size, rerun(join([data.rows, at]))
        covariance = fn.covariance_matrix[old:]
        return _centre(fn)[old:], jnp.diagonal(covariance, old), 0 * at.y, covariance[:, :old]

    def leave_one_out(self, data: Data) -> Distribution:
        precision = jnp.linalg.inv(self.covariance(data, data.observed))
        variance = 1 / jnp.diagonal(precision)
        mean = data.rows.y - variance * (precision @ self.residual(data))
        return dist.Normal(mean, jnp.sqrt(variance))

    def draw(self, data: Data, key: Array) -> Array:
        cholesky = jnp.linalg.cholesky(self.covariance(data, data.observed))
        return jnp.asarray(self.fn.loc + cholesky @ jax.random.normal(key, (data.size,)))

    def covariance(self, data: Data, keep: Array) -> Array:
        """C, with the rows outside `keep` made independent and standard."""
        return masked(self.noisy_covariance(data), keep)

    def noisy_covariance(self, data: Data) -> Array:
        return with_noise(self.fn.covariance_matrix, jnp.maximum(data.noise, 0) ** 2)

    def residual(self, data: Data) -> Array:
        return jnp.where(data.observed, data.rows.y - self.fn.loc, 0.0)


class Process(JointNormal):
    """A `GaussianProcess`: C = K + noise^2 I, so predictions can leave the noise out."""

    def condition(self, data: Data) -> Factor:
        return super().condition(data)._replace(inputs=self.fn.inputs)

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        fn = rerun(at)
        return Prediction(*factor.update_process(fn, joint), data.usual_noise(fn.noise) ** 2)

    @classmethod
    def prior(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows
    ) -> tuple[Array, Array, Array, Array]:
        fn = rerun(at)
        return fn.mean, fn.function_variance, fn.noise**2, fn.kernel(fn.inputs, factor.inputs)

    def kernel_blocks(self) -> tuple[Array, Array]:
        return self.fn.kernel(self.fn.inputs[1:], self.fn.inputs), self.fn.function_covariance[1:]

    def noisy_covariance(self, data: Data) -> Array:
        return with_noise(self.fn.function_covariance, self.noise(data) ** 2)

    def noise(self, data: Data) -> Array:
        return jnp.where(data.noise >= 0, data.noise, self.fn.noise)


class JointStudent(JointNormal):
    """A `MultivariateStudentT` with scale matrix C: y ~ N(m, C df / w), with w ~ chi^2(df).

    Its conditionals are the normal's, widened by how surprising the n results were (Shah, Wilson
    and Ghahramani 2014). With b = (y - m)' C^-1 (y - m), they have df + n degrees of freedom, and
    the normal's covariance times (df + b) / (df + n) as their scale matrix.
    """

    gaussian = False

    def log_density(self, data: Data) -> Array:
        df, count = self.fn.df, jnp.sum(data.observed)
        cholesky = jnp.linalg.cholesky(self.covariance(data, data.observed))
        white = solve_triangular(cholesky, self.residual(data), lower=True)
        constant = gammaln((df + count) / 2) - gammaln(df / 2) - count / 2 * jnp.log(df * jnp.pi)
        density = constant - (df + count) / 2 * jnp.log1p(white @ white / df)
        return jnp.where(self.mask, density - jnp.sum(jnp.log(jnp.diagonal(cholesky))), 0)

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        found, df = cls._given_results(rerun, data, factor, at, joint)
        return found._replace(variance=jnp.where(df > 2, found.variance * df / (df - 2), jnp.inf))

    @classmethod
    def together(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, normals: Array
    ) -> Prediction:
        """The hidden variable is w. JAX has no quantiles for it, so a number's bits seed it."""
        found, df = cls._given_results(rerun, data, factor, at, True)
        key = jax.random.key(lax.bitcast_convert_type(normals[0], jnp.int64))
        return found._replace(variance=found.variance * df / jax.random.chisquare(key, df))

    @classmethod
    def simulate(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, key: Array) -> Array:
        found, df = cls._given_results(rerun, data, factor, at, False)
        result = found.mean + jnp.sqrt(found.variance) * jax.random.t(key, df, found.mean.shape)
        return jnp.stack([result, result])

    def leave_one_out(self, data: Data) -> Distribution:
        normal, residual = super().leave_one_out(data), self.residual(data)
        surprises = jnp.where(data.observed, (data.rows.y - normal.loc) / normal.scale, 0.0)
        others = residual @ (surprises / normal.scale) - surprises**2  # b, without each result
        df = self.fn.df + jnp.sum(data.observed) - 1
        return dist.StudentT(df, normal.loc, normal.scale * jnp.sqrt((self.fn.df + others) / df))

    def draw(self, data: Data, key: Array) -> Array:
        return jnp.asarray(self.fn.sample(key))

    def moments(self) -> tuple[Array, Array]:
        """The centre and the squared scale. Results make the variance finite, whatever df is."""
        return _centre(self.fn), jnp.diagonal(self.fn.covariance_matrix)

    def impossible(self, data: Data) -> Array:
        return jnp.zeros(data.size, bool)

    @classmethod
    def _given_results(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool
    ) -> tuple[Prediction, Array]:
        """The conditional's centre and squared scale, and its degrees of freedom."""
        normal, prior_df = JointNormal.predict(rerun, data, factor, at, joint), rerun(at).df
        df = prior_df + jnp.sum(data.observed)
        widening = (prior_df + factor.white @ factor.white) / df
        return normal._replace(variance=widening * normal.variance), df


class Transformed(Observed):
    """y = T(z) row by row, where z is a `GaussianProcess` or a `MultivariateNormal`.

    Conditioning is z's, on T^-1(y) (Snelson, Rasmussen and Ghahramani 2004). With z = f + noise,
    the function that is predicted is the mean of y given f, as under any other likelihood.
    """

    joint, gaussian = True, False

    def log_density(self, data: Data) -> Array:
        y, inner = self._untransformed(data)
        slopes = self.transform.log_abs_det_jacobian(inner.rows.y, y)
        density = self.base.log_density(inner) - jnp.sum(jnp.where(data.observed, slopes, 0.0))
        return jnp.where(self.mask, density, 0)

    def condition(self, data: Data) -> Factor:
        return self.base.condition(self._untransformed(data)[1])

    @classmethod
    def predict(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool) -> Prediction:
        assert not joint, "the function is not normal, so `together` draws it"
        transform, z = cls._given_results(rerun, data, factor, at, False)
        given_f = partial(moments_through, transform, variance=z.noise_variance)
        mean, variance = moments_through(lambda f: given_f(f)[0], z.mean, z.variance)
        noise, _ = moments_through(lambda f: given_f(f)[1], z.mean, z.variance)
        return Prediction(mean, variance, noise)

    @classmethod
    def together(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, normals: Array
    ) -> Prediction:
        """The hidden variable is f itself, so nothing is left uncertain."""
        transform, z = cls._given_results(rerun, data, factor, at, True)
        prior_variance = cls(rerun(at)).base.moments()[1]
        f = z.mean + stable_cholesky(z.variance, prior_variance) @ normals
        mean, noise = moments_through(transform, f, z.noise_variance)
        return Prediction(mean, jnp.zeros_like(z.variance), noise)

    @classmethod
    def simulate(cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, key: Array) -> Array:
        transform, z = cls._given_results(rerun, data, factor, at, False)
        white = jax.random.normal(key, (2, len(at.x)))
        f = z.mean + jnp.sqrt(z.variance) * white[0]
        result = transform(f + jnp.sqrt(z.noise_variance) * white[1])
        return jnp.stack([moments_through(transform, f, z.noise_variance)[0], result])

    def leave_one_out(self, data: Data) -> Distribution:
        normal = self.base.leave_one_out(self._untransformed(data)[1])
        return dist.TransformedDistribution(normal, self.fn.transforms)

    def draw(self, data: Data, key: Array) -> Array:
        return jnp.asarray(self.transform(self.base.draw(data, key)))

    def moments(self) -> tuple[Array, Array]:
        return moments_through(self.transform, *self.base.moments())

    def impossible(self, data: Data) -> Array:
        (low, high), y = bounds(self.fn), data.rows.y
        return jnp.asarray(data.observed & self.mask & ((y <= low) | (y >= high)))

    def kernel_blocks(self) -> tuple[Array, Array] | None:
        return self.base.kernel_blocks()

    @property
    def base(self) -> JointNormal:
        base = self.fn.base_dist
        return Process(base) if isinstance(base, GaussianProcess) else JointNormal(base)

    @property
    def transform(self) -> ComposeTransform:
        return ComposeTransform(self.fn.transforms)

    def _untransformed(self, data: Data) -> tuple[Array, Data]:
        """The results, with a possible one in each row that is not real; and the data of z."""
        y = jnp.where(data.observed, data.rows.y, self.transform(jnp.zeros(data.size)))
        return y, data._replace(rows=data.rows._replace(y=self.transform.inv(y)))

    @classmethod
    def _given_results(
        cls, rerun: Rerun, data: Data, factor: Factor, at: Rows, joint: bool
    ) -> tuple[ComposeTransform, Prediction]:
        """T at the new rows, and z's predictive there."""
        site = cls(rerun(at))
        found = site.base.predict(lambda rows: rerun(rows).base_dist, data, factor, at, joint)
        return site.transform, found


def _centre(fn: Distribution) -> Array:
    """NumPyro may keep one number for all rows."""
    return jnp.broadcast_to(fn.loc, fn.event_shape)
