"""Running a model again on its data under every draw, for what a fit reports."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bayeszoo.inference.compiled.programs import Program, rare_program
from bayeszoo.inference.predict.leave_one_out import LeftOut, leave_one_out
from bayeszoo.inference.target.data import Data
from bayeszoo.inference.target.sites import Trace, is_latent
from bayeszoo.inference.target.target import Draw, Target

# A left-out result is drawn at least so often, which leaves 50 beyond each end of its interval.
_LEAST_REPLICATES = 2000


class Replay(NamedTuple):
    """One entry a draw."""

    values: dict[str, Any]  # of the latent and deterministic sites, in the model's own units
    log_prior: dict[str, Any]  # of each latent site
    log_likelihood: Any  # of all the results together


@rare_program
def replay(target: Target, data: Data, draws: Draw) -> Replay:
    """The sites of each draw."""

    def one(draw: Draw) -> Replay:
        trace = target.trace(draw, data)
        latent = {name: trace[name] for name in target.sites.latent}
        log_prior = {n: jnp.sum(s["fn"].log_prob(s["value"])) for n, s in latent.items()}
        return Replay(_values(trace), log_prior, target.log_likelihood(trace, data))

    found: Replay = lax.map(one, draws)
    return found


@Program
def log_densities(target: Target, data: Data, draws: Draw) -> Array:
    """What the samplers see, for a kernel that does not report it."""
    return jnp.asarray(lax.map(lambda draw: target.log_density(data, draw), draws))


@Program
def left_out(target: Target, data: Data, draws: Draw) -> LeftOut:
    """`leave_one_out` for each draw."""
    count = len(draws.position)
    each = -(-_LEAST_REPLICATES // count)
    keys = jax.random.split(jax.random.key(2 * target.place), (count, each))
    found: LeftOut = lax.map(lambda pair: leave_one_out(target, data, *pair), (draws, keys))
    return found


@Program
def simulate_prior(target: Target, data: Data, draws: Draw) -> tuple[dict[str, Array], Array]:
    """For draws from the prior: their sites, and results that they might give at the rows."""
    data = data._replace(guides={})

    def one(pair: tuple[Draw, Array]) -> tuple[dict[str, Array], Array]:
        trace = target.trace(pair[0], data)
        return _values(trace), target.observed(trace).draw(data, pair[1])

    keys = jax.random.split(jax.random.key(2 * target.place + 1), len(draws.position))
    found: tuple[dict[str, Array], Array] = lax.map(one, (draws, keys))
    return found


def _values(trace: Trace) -> dict[str, Array]:
    return {n: s["value"] for n, s in trace.items() if is_latent(s) or s["type"] == "deterministic"}
