"""Each result's predictive given the other results, for one draw of the remaining latents.

Importance sampling over the draws then leaves the result out of those too. Whatever is integrated
out here, such as a GP's own value at the row, spares it the weights that would fail.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve
from jax.scipy.special import logsumexp
from numpyro.distributions import Unit

from bayeszoo.inference.target.coupling import reads
from bayeszoo.inference.target.data import Data
from bayeszoo.inference.target.moments import moments, sample
from bayeszoo.inference.target.recognition import unwrap
from bayeszoo.inference.target.reparam import approximation
from bayeszoo.inference.target.sites import Trace
from bayeszoo.inference.target.target import Draw, Target
from bayeszoo.models.latent import WHITE, Whitened

_NODES, _REACH = 49, 6  # along a line, and how many standard deviations they cover


class LeftOut(NamedTuple):
    """One entry a row, along the last axis."""

    mean: Array
    variance: Array
    log_density: Array
    replicates: Array  # draws from that predictive, one for each key


def leave_one_out(target: Target, data: Data, draw: Draw, keys: Array) -> LeftOut:
    """With a latent GP, its value at the row is integrated out too."""
    trace = target.trace(draw, data)
    if data.guides:
        return _along_lines(target, data, draw, trace, keys)
    replicates = jax.vmap(partial(_replicate, target, data, trace))(keys)
    return LeftOut(*_given_latents(target, data, trace), replicates)


def summed_terms(target: Target, data: Data, draw: Draw) -> list[str]:
    """The factors that read the results, but cannot be shared out among them."""
    draw, rows = jax.device_put((draw, data.rows))

    def term(name: str, y: Array) -> Array:
        site = target.trace_at(draw, rows._replace(y=y), None)[name]
        return jnp.asarray(site["fn"].log_prob(site["value"]))

    return [name for name in target.sites.other_terms if reads(partial(term, name), rows.y)]


def _given_latents(target: Target, data: Data, trace: Trace) -> tuple[Array, Array, Array]:
    """A factor with one term a row counts as that row's, as for a censored result. So does another
    observed site where it takes the place of a masked "y"."""
    site, terms = target.observed(trace), target.log_terms(trace, data)
    fn = site.leave_one_out(data)
    density = fn.mask(data.observed & site.mask).log_prob(trace[target.sites.y]["value"])
    for name in target.sites.row_terms:
        is_factor = isinstance(unwrap(trace[name]["fn"]), Unit)
        density += terms[name] if is_factor else jnp.where(site.mask, 0.0, terms[name])
    mean, variance, density = jnp.broadcast_arrays(*moments(fn), density)
    return mean, variance, density


def _replicate(target: Target, data: Data, trace: Trace, key: Array) -> Array:
    return sample(target.observed(trace).leave_one_out(data), data.size, key)


def _first_read(target: Target, data: Data, draw: Draw, trace: Trace) -> str:
    """The first latent GP that "y" depends on. The others may be those of other outcomes."""
    held = {name: trace[name.removesuffix(WHITE)]["value"] for name in target.sites.processes}

    def density(name: str, f: Array) -> Array:
        there = target.trace(draw, data, lambda site, _: f if site == name else held[site])
        return target.observed(there).log_density(data)

    first = target.sites.processes[0]
    return next((name for name, f in held.items() if reads(partial(density, name), f)), first)


def _along_lines(target: Target, data: Data, draw: Draw, trace: Trace, keys: Array) -> LeftOut:
    """For row i, integrate over t in f + t * S e_i / S_ii, with S the guide's covariance of f.

    That is exact along any line. This one is how f moves when y_i is left out, so under a Normal
    likelihood nothing is left for importance sampling.
    """
    name = _first_read(target, data, draw, trace)
    drawn = trace[name.removesuffix(WHITE)]["value"]
    prior, white, (precision, linear) = trace[name]["fn"], trace[name]["value"], data.guides[name]

    def trace_with(f: Array) -> Trace:
        def function(site: str, its_prior: Whitened) -> Array:
            return f if site == name else its_prior.colour(trace[site]["value"])

        return target.trace(draw, data, function)

    centre, root = approximation(prior, data.guides[name])
    directions = cho_solve((root, True), prior.cholesky.T).T  # of `white`, one a row
    narrow = jnp.sum(directions * prior.cholesky, axis=1)  # f_i's variance with y_i,
    wide = 1 / jnp.maximum(1 / narrow - precision, 1 / jnp.sum(prior.cholesky**2, axis=1))
    mode = prior.colour(centre)  # and `wide` without it, where its mean is this far off:
    shift = jnp.abs(mode - wide * (linear - precision * mode) - drawn)
    # The nodes are dense near the draw, for the likelihood's peak, and spread out like sinh.
    ends = jnp.arcsinh((_REACH * jnp.sqrt(wide) + shift) / jnp.sqrt(narrow))
    choice_keys, result_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
    uniforms = jax.vmap(lambda key: jax.random.uniform(key, (data.size, 2)), out_axes=2)(
        choice_keys
    )

    def row(i: Array) -> tuple[Array, ...]:
        def at(angle: Array) -> tuple[Array, ...]:
            moved = white + jnp.sinh(angle) / jnp.sqrt(narrow[i]) * directions[i]
            there = trace_with(prior.colour(moved))
            mean, variance, densities = _given_latents(target, data, there)
            others = target.log_likelihood(there, data) - densities[i]
            weight = others + prior.log_prob(moved) + jnp.log(jnp.cosh(angle))
            return jnp.nan_to_num(weight, nan=-jnp.inf), mean[i], variance[i], densities[i]

        angles = jnp.linspace(-1, 1, _NODES) * ends[i]
        logits, *found = jax.vmap(at)(angles)
        weights = jax.nn.softmax(logits)
        mean, variance, density = (jnp.where(weights > 0, values, 0.0) for values in found)
        centre = weights @ mean
        chosen = angles[jnp.sum(jnp.cumsum(weights)[:-1, None] <= uniforms[i, 0], axis=0)]
        angle = chosen + (uniforms[i, 1] - 0.5) * (angles[1] - angles[0])
        spread = weights @ (variance + (mean - centre) ** 2)
        return centre, spread, logsumexp(density, b=weights), jnp.sqrt(narrow[i]) * jnp.sinh(angle)

    def replicate(move: Array, key: Array) -> Array:
        return _replicate(target, data, trace_with(drawn + move), key)

    mean, variance, density, moves = lax.map(row, jnp.arange(data.size))
    return LeftOut(mean, variance, density, jax.vmap(replicate)(moves.T, result_keys))
