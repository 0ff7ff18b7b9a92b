"""Fit the scales of the head, the residual and the noise to what held-out tasks need."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize

from bayeszoo.inference.compiled.programs import cached_jit
from bayeszoo.inference.meta.settings import TrainingSettings
from bayeszoo.inference.meta.tasks import Floats, HeldOut, Partition
from bayeszoo.models.banner import Banner, Scales
from bayeszoo.models.gaussian_process import masked, masked_log_density
from bayeszoo.models.network import AnyArray, Network

# The scales before any evidence, of which the lengthscale is multiplied by sqrt(d).
CAUTIOUS = Scales(head=0.2, residual=0.7, lengthscale=np.array(0.3), noise=0.1)
# The standard deviations of the prior around their logarithms.
LOG_SPREAD = Scales(head=1.5, residual=1.0, lengthscale=np.array(0.7), noise=1.5)
LOG_SCALE_RANGE = (-9, 2.5)  # how far a scale's logarithm may move from the cautious one's
LIKELIHOOD_WEIGHT = 0.25  # a task's rows are not independent evidence, so each counts this much
RESIDUAL_PER_ERROR = 2  # the residual is at most this many times the error on the hidden rows
EVALUATIONS = 50  # L-BFGS-B's budget
MOST_NOISE = 0.1  # see `with_little_noise`


class Calibrated(NamedTuple):
    """A model with fitted scales.

    Args:
        model: That model.
        predictions: Its means at the held-out tasks' rows, given the shown ones, `(tasks, rows)`.
    """

    model: Banner
    predictions: Floats


def cautious_model(network: Network, settings: TrainingSettings, num_parameters: int) -> Banner:
    """The model before calibration, whose scales assume that the network explains little.

    Args:
        network: A trained network.
        settings: What it was trained with.
        num_parameters: The number of parameters, d.
    """
    lengthscale = np.full(num_parameters, CAUTIOUS.lengthscale * np.sqrt(num_parameters))
    scales = Scales(*map(np.array, CAUTIOUS._replace(lengthscale=lengthscale)))
    head, residual, shared = settings.head, settings.residual, settings.scaling == "shared"
    return Banner(
        network, scales, None, head, residual, own_level=not shared, drifts=shared and residual
    )


def calibrate(
    model: Banner,
    held: HeldOut,
    z: Floats,
    error: float,
    columns: tuple[int, ...],
    partition: Partition | None = None,
) -> Calibrated:
    """Find the most probable scales, under a prior that keeps them cautious if rows are few.

        minimise |(log scales - log cautious) / spread|^2 / 2 - weight * log p(rows | z, scales)

    Args:
        model: From `cautious_model`.
        held: The held-out tasks. Both shown and hidden rows are fitted.
        z: Their vectors, from `adapt`.
        error: The root mean square error that `adapt` left. It caps the residual: a huge and
            very smooth one fits dense rows as well, but would drown a new task's first results.
        columns: The parameter of each column.
        partition: The residual's groups, if it is additive.
    """
    centre = np.log(np.hstack(model.typical))
    lengthscales = np.full(len(model.typical.lengthscale), LOG_SPREAD.lengthscale)
    spread = np.hstack(LOG_SPREAD._replace(lengthscale=lengthscales))

    def loss(logs: Floats) -> tuple[float, Floats]:
        found = _log_likelihood(logs, model, held, z, partition, columns=columns)
        value, slopes = jax.device_get(found)
        if not np.isfinite(value):
            return 1e12, np.zeros_like(logs)
        weight, offsets = LIKELIHOOD_WEIGHT, (logs - centre) / spread
        return offsets @ offsets / 2 - weight * value, offsets / spread - weight * slopes

    bounds = centre[:, None] + LOG_SCALE_RANGE
    residual = Scales._fields.index("residual")
    cap = np.log(RESIDUAL_PER_ERROR * error + 1e-12)
    bounds[residual, 1] = np.clip(cap, *bounds[residual])
    options = {"maxfun": EVALUATIONS}
    logs = minimize(loss, centre, jac=True, bounds=bounds, options=options).x
    model = replace(model, typical=_unflatten(np.exp(logs)))
    return Calibrated(model, np.asarray(_predict(model, held, z, partition, columns=columns)))


def with_little_noise(model: Banner) -> Banner:
    """The same total variance, with most of the noise's moved to the residual.

    Among a task's scattered rows, fine structure passes for noise. A search gathers its results
    near the best, where that structure is all that tells them apart.

    Args:
        model: A calibrated model.
    """
    _, residual, _, noise = model.typical
    less = np.minimum(noise, MOST_NOISE)
    more = np.sqrt(residual**2 + noise**2 - less**2)
    return replace(model, typical=model.typical._replace(residual=more, noise=less))


def _unflatten(flat: AnyArray) -> Scales:
    return Scales(flat[0], flat[1], flat[2:-1], flat[-1])


@cached_jit
@jax.value_and_grad
def _log_likelihood(
    logs: Array,
    model: Banner,
    held: HeldOut,
    z: Array,
    partition: Array | None,
    columns: tuple[int, ...],
) -> Array:
    """The log density of all real rows under the scales `exp(logs)`, with its gradient."""

    def one(x: AnyArray, y: AnyArray, real: AnyArray, z: Array) -> Array:
        process = model.like_past_tasks(
            jnp.asarray(x), z, _unflatten(jnp.exp(logs)), columns, partition
        )
        return masked_log_density(process.covariance_matrix, y - process.mean, real)

    return jnp.sum(jax.vmap(one)(held.x, held.y, held.shown | held.hidden, z))


@cached_jit
def _predict(
    model: Banner, held: HeldOut, z: Array, partition: Array | None, columns: tuple[int, ...]
) -> Array:
    """The posterior mean at every row, given the shown ones."""

    def one(x: AnyArray, y: AnyArray, shown: AnyArray, z: Array) -> Array:
        process = model.like_past_tasks(jnp.asarray(x), z, model.typical, columns, partition)
        errors = jnp.where(shown, y - process.mean, 0.0)
        weights = jnp.linalg.solve(masked(process.covariance_matrix, shown), errors)
        return process.mean + jnp.matmul(process.function_covariance, weights)

    return jax.vmap(one)(held.x, held.y, held.shown, z)
