"""An ask's chain on NumPyro's NUTS, to measure whether our own loop earns its place.

It gets every advantage that ours has: padded data, the same budget, a warm start, and one
long-lived program for each size, with the data as arguments and any number of sweeps.
"""

from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bayeszoo import bo
from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.predict.predictive import Predictive
from bayeszoo.inference.samplers.numpyro_chain import NumPyroSampler
from bayeszoo.inference.samplers.plain_model import PlainModel
from bayeszoo.inference.samplers.starts import middle, prior_draws
from bayeszoo.inference.target.data import stack
from bayeszoo.inference.target.target import Draw
from benchmarks.loop import Optimiser, Parameters


@Program
def _sweeps(target: Any, data: Any, sampler: Any, seed: Any, draw: Draw, tuning: Any, count: Any):
    """`count` sweeps from `draw`; the last draw, and the adaptation's state."""
    model = PlainModel(target, data)
    kernel = sampler.build(model)
    state = kernel.init(
        jax.random.wrap_key_data(seed), sampler.num_warmup, model.values_of(draw), (), {}
    )
    *others, nuts = state.block_states
    leaves, structure = jax.tree.flatten((nuts.i, nuts.adapt_state._replace(rng_key=None)))
    ends = np.cumsum([jnp.size(leaf) for leaf in leaves])
    kept = [
        jnp.where(tuning[0] > 0, tuning[end - jnp.size(leaf) : end].reshape(jnp.shape(leaf)), leaf)
        for leaf, end in zip(leaves, ends, strict=True)
    ]
    kept = [new.astype(jnp.result_type(old)) for new, old in zip(kept, leaves, strict=True)]
    steps, adaptation = jax.tree.unflatten(structure, kept)
    nuts = nuts._replace(i=steps, adapt_state=adaptation._replace(rng_key=nuts.adapt_state.rng_key))
    state = state._replace(block_states=(*others, nuts))
    state = lax.fori_loop(0, count, lambda _, state: kernel.sample(state, (), {}), state)
    nuts = state.block_states[-1]
    leaves = jax.tree.leaves((nuts.i, nuts.adapt_state._replace(rng_key=None)))
    flat = jnp.concatenate([jnp.ravel(leaf).astype(float) for leaf in leaves])
    return model.draw_of(state.z), jnp.zeros_like(tuning).at[: len(flat)].set(flat)


def _continue_chain(target: Any, data: Any, chain: Any, effort: Any, rng: np.random.Generator):
    sampler = NumPyroSampler(
        num_warmup=10**6,  # it never stops tuning, as the posterior keeps changing
        target_accept_prob=effort.adaptation.target_accept_prob,
        max_tree_depth=effort.sweep.max_tree_depth,
        num_moves=effort.sweep.num_moves,
        num_leapfrog=None,
        step_size=effort.adaptation.step_size,
        kernel=None,
        dense_mass=False,
    )
    if chain:
        draw, tuning = Draw(chain["position"], {"partition": chain["partition"]}), chain["tuning"]
        first = 1 + effort.burn_in(int(chain["results"]))
    else:
        draw = middle(prior_draws(target, data, 3, rng))
        tuning, first = np.zeros(20 + 8 * len(draw.position)), effort.num_warmup
    run, draws = _sweeps.bound(target, data), []
    for count in [first] + [1] * (effort.num_draws - 1):
        seed = rng.integers(2**32, size=2, dtype=np.uint32)
        draw, tuning = jax.device_get(run(sampler, seed, draw, tuning, count))
        draws.append(draw)
    state = {"position": draw.position, "tuning": tuning, "results": np.sum(data.observed)}
    return Predictive.of(target, data, stack(draws)), state | draw.discrete


class _OnNumPyro(bo.Study):
    def ask(self) -> bo.Trial:
        with patch("bayeszoo.bo.driver.surrogate.continue_chain", _continue_chain):
            return super().ask()


def study(space: Parameters, seed: int) -> Optimiser:
    """The default model, whose asks sample with NumPyro's kernels."""
    return _OnNumPyro(space, seed=seed)
