"""The partition moves as a NumPyro kernel, for a user's own `MCMC` and `Gibbs`."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import log_density

from bayeszoo.inference.samplers.partition_moves import propose
from bayeszoo.inference.target import Model, Target, is_latent
from bayeszoo.models import PartitionPrior


class PartitionState(NamedTuple):
    z: dict[str, Array]
    accepted: Array
    rng_key: Array


class PartitionMH(MCMCKernel):
    """Split, merge, relocate and swap moves on every partition site of `model`.

    Alone it serves a model whose only latents are partitions. Otherwise make it a block:

        kernel = Gibbs([(PartitionMH(model), ["partition"]), (NUTS(model), None)])

    Args:
        model: A NumPyro model, with any arguments.
        num_moves: Proposals for each site in one step.
    """

    sample_field = "z"

    def __init__(self, model: Model, num_moves: int = 20) -> None:
        self.model, self.num_moves = model, num_moves

    def init(
        self,
        rng_key: Array,
        num_warmup: int,
        init_params: dict[str, Array] | None,
        model_args: tuple[Any, ...],
        model_kwargs: dict[str, Any] | None,
    ) -> PartitionState:
        rng_key, prior_key = jax.random.split(rng_key)
        bound = Target(lambda x, y: self.model(*model_args, **(model_kwargs or {})), None)
        start = {}
        for name, site in bound.prior_trace(prior_key, jnp.zeros(1)).items():
            if is_latent(site):
                if not isinstance(site["fn"], PartitionPrior):
                    raise ValueError(
                        f"Site {name!r} is no partition. Give it to another block of "
                        "`numpyro.infer.Gibbs`."
                    )
                start[name] = jnp.asarray((init_params or {}).get(name, site["value"]))
        return PartitionState(start, jnp.zeros((), int), rng_key)

    def sample(
        self,
        state: PartitionState,
        model_args: tuple[Any, ...],
        model_kwargs: dict[str, Any] | None,
    ) -> PartitionState:
        z, accepted, rng_key = dict(state.z), jnp.zeros((), int), state.rng_key
        for name in z:

            def density(labels: Array, name: str = name) -> Array:
                values = z | {name: labels}
                value, _ = log_density(self.model, model_args, model_kwargs or {}, values)
                return jnp.where(jnp.isnan(value), -jnp.inf, value)

            rng_key, key = jax.random.split(rng_key)
            start = (z[name], density(z[name]))
            keys = jax.random.split(key, self.num_moves)
            (z[name], _), changes = jax.lax.scan(partial(_move, density), start, keys)
            accepted += jnp.sum(changes)
        return PartitionState(z, accepted, rng_key)

    def refresh(self, state: PartitionState, model_args: Any, model_kwargs: Any) -> PartitionState:
        return state  # it holds nothing that depends on the other blocks

    def wrap_model(self, wrapper: Callable[[Model], Model]) -> "PartitionMH":
        return PartitionMH(wrapper(self.model), self.num_moves)


def _move(
    density: Callable[[Array], Array], state: tuple[Array, Array], key: Array
) -> tuple[tuple[Array, Array], Array]:
    labels, lp = state
    proposal_key, accept_key = jax.random.split(key)
    shapes = (jax.ShapeDtypeStruct(labels.shape, np.int32), jax.ShapeDtypeStruct((), np.float32))
    seed = jax.random.bits(proposal_key, (2,), np.uint32)
    new, log_ratio = jax.pure_callback(
        _propose, shapes, labels.astype(np.int32), seed, vmap_method="sequential"
    )
    new = new.astype(labels.dtype)
    new_lp = density(new)
    accept = -jax.random.exponential(accept_key) < new_lp - lp + log_ratio
    kept = (jnp.where(accept, new, labels), jnp.where(accept, new_lp, lp))
    return kept, accept & jnp.any(new != labels)


def _propose(labels: Array, seed: Array) -> tuple[np.ndarray, np.float32]:
    """The proposal that `fit` uses. It runs in Python, on 32-bit values whatever JAX's mode."""
    choose = random.Random(np.asarray(seed).tobytes()).randrange
    new, log_ratio = propose(tuple(np.asarray(labels).tolist()), choose)
    return np.array(new, np.int32), np.float32(log_ratio)
