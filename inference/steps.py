"""The two compiled halves of a sweep. Data and settings are arguments, so each compiles once
for a model and a size bucket, whether it serves an ask or a full fit."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer import hmc_util

from bayeszoo.inference import likelihood
from bayeszoo.inference.data import Data
from bayeszoo.inference.partition_moves import move
from bayeszoo.inference.runtime import as_key
from bayeszoo.inference.target import Draw, Target

_DEEPEST_TREE = 12
_DIVERGENCE = 1000.0  # an energy error beyond this is a divergence


class Transition(NamedTuple):
    """Where a Hamiltonian step ended, and what happened on the way."""

    position: Array
    gradient: Array
    lp: Array
    energy: Array
    acceptance_rate: Array
    diverging: Array
    n_steps: Array


@partial(jax.jit, static_argnames="nuts")
def continuous_step(
    target: Target,
    data: Data,
    draw: Draw,
    seed: Array,
    heat: float,
    step_size: float,
    inverse_mass: Array,
    length: int,
    nuts: bool,
) -> Transition:
    """One NUTS step of depth at most `length`, or an HMC step of `length` leapfrogs."""

    @jax.jit  # traced once, though it is used twice
    def potential(position: Array) -> Array:
        return -target.log_density(draw._replace(position=position), data, heat)

    kinetic = hmc_util.euclidean_kinetic_energy
    begin, leapfrog = hmc_util.velocity_verlet(potential, kinetic)
    momentum_key, key = jax.random.split(as_key(seed))
    momentum = jax.random.normal(momentum_key, inverse_mass.shape) / jnp.sqrt(inverse_mass)
    start = begin(draw.position, momentum)
    if nuts:
        depths = (jnp.minimum(length, _DEEPEST_TREE), _DEEPEST_TREE)
        tree = hmc_util.build_tree(
            leapfrog, kinetic, start, inverse_mass, step_size, key, _DIVERGENCE, depths
        )
        return Transition(
            tree.z_proposal,
            tree.z_proposal_grad,
            -tree.z_proposal_pe,
            tree.z_proposal_energy,
            tree.sum_accept_probs / tree.num_proposals,
            tree.diverging,
            tree.num_proposals,
        )

    end = lax.fori_loop(0, length, lambda _, s: leapfrog(step_size, inverse_mass, s), start)
    before, after = (s.potential_energy + kinetic(inverse_mass, s.r) for s in (start, end))
    error = jnp.nan_to_num(after - before, nan=jnp.inf)
    accept = jnp.log(jax.random.uniform(key)) < -error
    kept, energy = lax.cond(accept, lambda: (end, after), lambda: (start, before))
    rate, steps = jnp.minimum(jnp.exp(-error), 1.0), jnp.asarray(length)
    return Transition(
        kept.z, kept.z_grad, -kept.potential_energy, energy, rate, error > _DIVERGENCE, steps
    )


@jax.jit
def discrete_step(
    target: Target, data: Data, draw: Draw, seed: Array, heat: float, num_moves: int
) -> tuple[dict[str, Array], Array]:
    """Update every discrete site. Returns their values and the log density."""
    values, lp = dict(draw.discrete), jnp.zeros(())

    def density(name: str, value: Array) -> Array:
        return target.log_density(Draw(draw.position, values | {name: value}), data, heat)

    for index, name in enumerate(target.sites.partitions + target.sites.enumerable):
        key = jax.random.fold_in(as_key(seed), index)
        if name in target.sites.partitions:
            values[name], lp, _ = move(key, values[name], partial(density, name), num_moves)
        else:
            with jax.ensure_compile_time_eval():  # the support's size must be known now
                prior = likelihood.unwrap(target.trace(draw, data.x)[name]["fn"])
                support = prior.enumerate_support(expand=False).ravel()
            values[name], lp = _gibbs(key, values[name], support, partial(density, name))
    return values, lp


def _gibbs(
    key: Array, value: Array, support: Array, density: partial[Array]
) -> tuple[Array, Array]:
    """Draw each element in turn from its exact conditional."""

    def update(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        def trying(option: Array) -> Array:
            return state[0].ravel().at[index].set(option.astype(value.dtype)).reshape(value.shape)

        logits = lax.map(lambda option: density(trying(option)), support)
        chosen = jax.random.categorical(jax.random.fold_in(key, index), logits)
        return trying(support[chosen]), logits[chosen]

    state: tuple[Array, Array] = lax.fori_loop(0, value.size, update, (value, jnp.zeros(())))
    return state
