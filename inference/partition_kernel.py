"""The partition moves as a NumPyro kernel, for a user's own `MCMC` and `Gibbs`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import log_density

from bayeszoo.inference.partition_moves import move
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
                value, _ = log_density(
                    self.model, model_args, model_kwargs or {}, z | {name: labels}
                )
                return jnp.where(jnp.isnan(value), -jnp.inf, value)

            rng_key, key = jax.random.split(rng_key)
            moved = move(key, z[name], density, self.num_moves)
            z[name], accepted = moved.labels, accepted + moved.accepted
        return PartitionState(z, accepted, rng_key)

    def refresh(self, state: PartitionState, model_args: Any, model_kwargs: Any) -> PartitionState:
        return state  # it holds nothing that depends on the other blocks

    def wrap_model(self, wrapper: Callable[[Model], Model]) -> "PartitionMH":
        return PartitionMH(wrapper(self.model), self.num_moves)
