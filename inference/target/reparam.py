"""Coordinates in which a latent GP's posterior is nearly N(0, I), however strong the data are.

A *guide* is a Gaussian stand-in for the likelihood, exp(b.f - W.f^2 / 2), as the rows W and b of
one array. With f = m + L white, it gives `white` the posterior N(mu, (R R')^-1), where

    R R' = I + L' W L,     mu = (R R')^-1 L' (b - W m)

The sampler moves v = R' (white - mu). That is a change of variables, so the draws are exact for any
guide. With a good one, v hardly depends on the kernel's latents, and both mix as for a marginal GP.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular

from bayeszoo.models.latent import Whitened

_NEWTON_STEPS, _HALVINGS = 20, 10


def approximation(prior: Whitened, guide: Array) -> tuple[Array, Array]:
    """mu and R."""
    (precision, linear), cholesky = guide, prior.cholesky
    root = jnp.linalg.cholesky(jnp.eye(len(linear)) + (cholesky.T * precision) @ cholesky)
    return cho_solve((root, True), (linear - precision * prior.process.mean) @ cholesky), root


def recentre(prior: Whitened, guide: Array, free: Array) -> tuple[Array, Array]:
    """`white` at v, and the log Jacobian of that map."""
    centre, root = approximation(prior, guide)
    white = centre + solve_triangular(root, free, lower=True, trans="T")
    return white, -jnp.sum(jnp.log(jnp.diagonal(root)))


def decentre(prior: Whitened, guide: Array, white: Array) -> Array:
    """The inverse of `recentre`."""
    centre, root = approximation(prior, guide)
    return jnp.asarray((white - centre) @ root)


def laplace_guide(prior: Whitened, log_likelihood: Callable[[Array], Array]) -> Array:
    """The likelihood's expansion at the posterior's mode, which Newton's method finds.

    W is the size of the second derivative. Where that has the wrong sign, as in the tail of a
    StudentT, this is iteratively reweighted least squares.
    """

    def expand(white: Array) -> Array:
        f = prior.colour(white)
        slope, curvature = jax.jvp(jax.grad(log_likelihood), (f,), (jnp.ones_like(f),))
        guide = jnp.stack([jnp.abs(curvature), jnp.abs(curvature) * f + slope])
        return jnp.where(jnp.isfinite(guide).all(axis=0), guide, 0.0)

    def height(white: Array) -> Array:
        value = log_likelihood(prior.colour(white)) + prior.log_prob(white)
        return jnp.where(jnp.isnan(value), -jnp.inf, value)

    def newton(white: Array, _: None) -> tuple[Array, Array]:
        guide = expand(white)
        step = approximation(prior, guide)[0] - white
        tried = jnp.vstack([white, white + 0.5 ** jnp.arange(_HALVINGS)[:, None] * step])
        return tried[jnp.argmax(jax.vmap(height)(tried))], guide

    guides: Array = lax.scan(newton, jnp.zeros(prior.event_shape), length=_NEWTON_STEPS)[1]
    return guides[-1]
