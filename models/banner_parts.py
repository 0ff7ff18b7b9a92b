"""The parts of `Banner`: each has its priors, and gives one term of the covariance.

LN(m, s) is log-normal with median m and log deviation s. A "typical" scale is the one that was
found on held-out past tasks.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models.kernels import RBF, Additive, KernelFunction, Linear, Matern52
from bayeszoo.models.network import Outputs
from bayeszoo.models.partitions import AffinityPartition
from bayeszoo.models.parts import AnyArray, ByParameter, Columns, Scalar, by_column
from bayeszoo.models.process import Process

# Part of model format 1. These numbers were tuned, but a model's file does not hold them, so a
# change would alter every saved model. Other values need a new format version.

NOISE_MEDIAN, NOISE_SPREAD = 0.5, 1.0  # the noise is LN(median * typical noise, spread),
NOISE_CAP, NOISE_CAP_PER_DOUBT = 10, 2  # capped at so many typical noises plus so many doubts,
LEAST_NOISE = 1e-5  # and this is added to it
HEAD_SPREAD = 0.5  # the log deviation of the head's scale around the typical one
DOUBT_PER_RESIDUAL = 0.25  # the median odds of doubt are this share of the typical residual,
DOUBT_RANGE = (1e-5, 0.1)  # kept within this range;
DOUBT_DEGREES, DOUBT_SPREAD = 3.0, 0.8  # their logarithm is Student's t with these parameters
RESIDUAL_PER_DOUBT = 1.5  # the residual's amplitude when the history is of no use
RESIDUAL_SPREAD = 0.5  # the log deviation of that amplitude
COLD_LENGTHSCALE = 0.2  # times sqrt(d): its lengthscales when the history is of no use
STRETCH_SPREAD = 0.6  # the log deviation of each lengthscale
EXTRAPOLATION_RATE = 4  # how fast the residual grows beyond the history's bounds
SLOPE_MEDIAN, SLOPE_SPREAD = 2.2, 0.8  # under a task's own scaling, the slope is LN(these),
OFFSET_VARIANCE = 2.0  # and the offset has this variance

# Part of model format 2.
DRIFT_MEDIAN, DRIFT_SPREAD = 1e-4, 1.5  # under a shared scaling, log(drift) is Student's t


class Head(NamedTuple):
    """A Bayesian linear head on the network's k features, with its weights integrated out.

        head(x) = u . directions(x, z) + scale * v . features(x, z) / sqrt(k),     u, v ~ N(0, I)

    Args:
        scale: The size of the part that the features give.
    """

    scale: Scalar

    @classmethod
    def sample(cls, typical: Scalar) -> "Head":
        """Draw the site "head", the scale, from LN(typical, 0.5).

        Args:
            typical: The typical scale.
        """
        return cls(_sample_log_normal("head", typical, HEAD_SPREAD))

    def term(self, outputs: Outputs) -> Process:
        """The head's covariance.

        Args:
            outputs: What the network gives at the points.
        """
        features = self.scale * outputs.features / outputs.features.shape[1] ** 0.5
        return Process(Linear(), jnp.hstack([outputs.directions, features]))


class Residual(NamedTuple):
    """A GP for what the network misses, and the doubt that makes it take over.

        cov(r(x), r(x')) = (amplitude^2 + b(x) b(x')) * correlation(x, x')
        b(x) = tanh(4 * the L1 distance from x to the unit cube)

    Args:
        amplitude: Its standard deviation within the history's bounds.
        lengthscale: One a parameter.
        partition: The groups of an additive RBF correlation; with None it is Matern 5/2.
        doubt: One minus the trust in the network's mean.
    """

    amplitude: Scalar
    lengthscale: AnyArray
    partition: AnyArray | None = None
    doubt: Scalar = 0.0

    @classmethod
    def sample(cls, error: Scalar, lengthscale: AnyArray, affinity: AnyArray | None) -> "Residual":
        """Draw the sites "doubt_logit", "trust", "residual", "stretch" and "partition".

            logit(doubt) ~ StudentT(3, log(clip(error / 4, 1e-5, 0.1)), 0.8)
            a = sqrt(error^2 + (1.5 doubt)^2),     p = error^2 / a^2
            amplitude ~ LN(a, 0.5)
            lengthscale_i ~ LN(typical_i^p * (0.2 sqrt(d))^(1 - p), 0.6)

        The doubt is usually as small as the error on past tasks. Its prior has a heavy tail, so
        a few surprising results can raise it, and the residual then becomes a plain GP.

        Args:
            error: The typical amplitude.
            lengthscale: The typical lengthscales.
            affinity: Log odds that two parameters share a group; with None, no partition is drawn.
        """
        centre = jnp.log(jnp.clip(DOUBT_PER_RESIDUAL * error, *DOUBT_RANGE))
        logit = numpyro.sample("doubt_logit", dist.StudentT(DOUBT_DEGREES, centre, DOUBT_SPREAD))
        doubt = jax.nn.sigmoid(logit)
        numpyro.deterministic("trust", 1 - doubt)

        amplitude = jnp.hypot(error, RESIDUAL_PER_DOUBT * doubt)
        past = (error / amplitude) ** 2
        reach = lengthscale**past * (COLD_LENGTHSCALE * len(lengthscale) ** 0.5) ** (1 - past)
        amplitude *= _sample_log_normal("residual", 1.0, RESIDUAL_SPREAD)
        with ByParameter():
            stretch = _sample_log_normal("stretch", jnp.ones_like(reach), STRETCH_SPREAD)
            partition = None
            if affinity is not None:
                partition = numpyro.sample("partition", AffinityPartition(affinity))
        return cls(amplitude, reach * stretch, partition, doubt)

    def cap_noise(self, noise: Array, typical: Scalar) -> Array:
        """`cap * tanh(noise / cap)`, where `cap = 10 typical + 2 doubt`.

        Without the cap, the chain explains a misleading history as noise, and the trust never
        falls.

        Args:
            noise: The standard deviation that was drawn.
            typical: The typical noise.
        """
        cap = NOISE_CAP * typical + NOISE_CAP_PER_DOUBT * self.doubt
        return jnp.asarray(cap * jnp.tanh(noise / cap))

    def term(self, x: Array, columns: Columns) -> Process:
        """The residual's covariance.

        Args:
            x: The points, `(n, columns)`.
            columns: The parameter of each column.
        """
        lengthscale = by_column(self.lengthscale, columns)
        correlation: KernelFunction = Matern52(lengthscale)
        if self.partition is not None:
            share = 1 / len(self.partition)
            correlation = Additive(self.partition, lengthscale, share, RBF, columns)

        def kernel(a: Array, b: Array) -> Array:
            variance = self.amplitude**2 + jnp.outer(a[:, -1], b[:, -1])
            return jnp.asarray(variance * correlation(a[:, :-1], b[:, :-1]))

        distance = jnp.sum(jnp.abs(x - jnp.clip(x, 0, 1)), axis=1, keepdims=True)
        return Process(kernel, jnp.hstack([x, jnp.tanh(EXTRAPOLATION_RATE * distance)]))


class Level(NamedTuple):
    """How a task's scaled results relate to the network's units: `y = slope * (offset + ...)`.

    Args:
        offset_variance: Of the normal offset, which is integrated out. The default is that of a
            task with its own scaling.
        slope: Multiplies the function and the noise.
    """

    offset_variance: Scalar = OFFSET_VARIANCE
    slope: Scalar = 1.0

    @classmethod
    def sample(cls) -> "Level":
        """The level of a task with its own scaling: offset ~ N(0, 2), "slope" ~ LN(2.2, 0.8).

        A search's results crowd near the best, so scaling by their spread gives a slope above 1.
        """
        return cls(slope=_sample_log_normal("slope", SLOPE_MEDIAN, SLOPE_SPREAD))

    @classmethod
    def sample_drifted(cls, doubt: Scalar) -> "Level":
        """The level of a task in the history's units: nearly always theirs, but it may stray.

            logit(drift) ~ StudentT(3, log(0.0001), 1.5),     tilt ~ N(0, 1)
            slope = exp(drift * tilt),     offset ~ N(0, doubt^2 + (3 drift)^2)

        Args:
            doubt: One minus the trust.
        """
        prior = dist.StudentT(DOUBT_DEGREES, jnp.log(DRIFT_MEDIAN), DRIFT_SPREAD)
        drift = jax.nn.sigmoid(numpyro.sample("drift_logit", prior))
        slope = jnp.exp(drift * numpyro.sample("tilt", dist.Normal()))
        return cls(doubt**2 + (3 * drift) ** 2, numpyro.deterministic("slope", slope))

    def term(self, x: Array) -> Process:
        """The offset's covariance, which is constant.

        Args:
            x: The points, `(n, columns)`.
        """
        return Process(Linear(self.offset_variance), jnp.ones((len(x), 1)))


def sample_task_vector(size: int) -> Array:
    """Draw the site "z" from N(0, I).

    Args:
        size: The vector's length. With 0 there is no site.
    """
    if size == 0:
        return jnp.zeros(0)
    prior = dist.Normal().expand([size]).to_event(1)
    return jnp.asarray(numpyro.sample("z", prior, infer={"event_dims": ["latent"]}))


def sample_noise(typical: Scalar) -> Array:
    """Draw the site "noise" from LN(typical / 2, 1).

    Args:
        typical: The typical standard deviation of the noise.
    """
    return _sample_log_normal("noise", NOISE_MEDIAN * typical, NOISE_SPREAD)


def _sample_log_normal(name: str, median: Scalar, spread: float) -> Array:
    prior = dist.LogNormal(jnp.log(median), spread)
    return jnp.asarray(numpyro.sample(name, prior.to_event(jnp.ndim(median))))
