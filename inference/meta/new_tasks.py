"""Treat held-out tasks as new: find their vectors, and predict their rows from the shown ones."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayeszoo.inference.compiled.programs import cached_jit
from bayeszoo.inference.meta.tasks import Floats, HeldOut
from bayeszoo.inference.meta.training import split
from bayeszoo.models.network import Network

GAUSS_NEWTON_STEPS = 16  # they start from the prior's mean
GAUSS_NEWTON_DAMPING = 0.7  # the share of each step that is taken
LONGEST_STEP = 1.0
FEATURE_RIDGE = 0.01  # with no vector, the ridge of the head that is fitted instead, per feature


@cached_jit
def adapt(network: Network, held: HeldOut, noise: Floats) -> tuple[Array, Array, Array]:
    """Find a likely vector for each task, and predict its rows.

    Damped Gauss-Newton steps lower `|errors(e)|^2 / variance + |e|^2` over the embedding e, with
    the variance estimated from the errors on the shown rows. Ridge regression then fits the head.

    Args:
        network: A trained network.
        held: The tasks.
        noise: N(0, I) draws, `(tasks, latent_dim)`, which blur the vectors as in training.

    Returns:
        The vectors z, and the means at every row before and after the shown rows are seen.
    """
    size = network.latent_dim

    def ridge(basis: Array, errors: Array, variance: Array, offset: Array | float = 0.0) -> Array:
        curvature = basis.T @ basis + variance * jnp.eye(basis.shape[1])
        return jnp.asarray(jnp.linalg.solve(curvature, basis.T @ errors + variance * offset))

    def one(x: Array, y: Array, shown: Array, noise: Array) -> tuple[Array, Array, Array]:
        def errors(embedding: Array) -> Array:
            z, w = split(embedding, jnp.zeros(size), network.blur)
            mean, _, directions = network(x, z)
            return jnp.where(shown, y - mean - directions @ w, 0.0)

        def variance(error: Array) -> Array:
            return error @ error / jnp.maximum(shown.sum() - size, 1) + 1e-10

        def gauss_newton(index: Array, embedding: Array) -> Array:
            error = errors(embedding)
            step = ridge(jax.jacfwd(errors)(embedding), error, variance(error), embedding)
            longest = LONGEST_STEP / (jnp.linalg.norm(step) + 1e-12)
            return embedding - step * jnp.minimum(GAUSS_NEWTON_DAMPING, longest)

        origin = jnp.zeros(size)
        before, features, _ = network(x, origin)
        if size:
            embedding = lax.fori_loop(0, GAUSS_NEWTON_STEPS, gauss_newton, origin)
            z, penalty = split(embedding, noise, network.blur)[0], variance(errors(embedding))
            mean, _, basis = network(x, z)
        else:  # ABLR has no vector, so its head is fitted on the features
            z, penalty = origin, jnp.array(FEATURE_RIDGE * features.shape[1])
            mean, basis = before, features
        return z, before, mean + basis @ ridge(basis * shown[:, None], y - mean, penalty)

    return jax.vmap(one)(*map(jnp.asarray, (held.x, held.y, held.shown, noise)))
