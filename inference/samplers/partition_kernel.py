"""The partition moves as a NumPyro kernel, for full fits and for a user's own `MCMC`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro import handlers
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import log_density

from bayeszoo.inference.samplers.partition_moves import Dice, propose
from bayeszoo.inference.target.sites import is_latent
from bayeszoo.inference.target.target import Model, start_of
from bayeszoo.models.partitions import PartitionPrior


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
        model = handlers.substitute(handlers.seed(self.model, prior_key), substitute_fn=start_of)
        start = {}
        for name, site in (
            handlers.trace(model).get_trace(*model_args, **model_kwargs or {}).items()
        ):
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
            uniforms = jax.random.uniform(key, (1 + self.num_moves, 1 + Dice.ROLLS + len(z[name])))
            # The first move stays where it is, and finds the density: so that is compiled once.
            start = (z[name], jnp.full((), -jnp.inf))
            steps = (uniforms, jnp.arange(len(uniforms)) == 0)
            (z[name], _), changes = lax.scan(partial(_move, density), start, steps)
            accepted += jnp.sum(changes)
        return PartitionState(z, accepted, rng_key)

    def refresh(self, state: PartitionState, model_args: Any, model_kwargs: Any) -> PartitionState:
        return state  # it holds nothing that depends on the other blocks

    def wrap_model(self, wrapper: Callable[[Model], Model]) -> "PartitionMH":
        return PartitionMH(wrapper(self.model), self.num_moves)


def _move(
    density: Callable[[Array], Array], state: tuple[Array, Any], step: tuple[Array, Array]
) -> tuple[tuple[Array, Array], Array]:
    (labels, lp), (uniforms, is_first) = state, step
    new, log_ratio = propose(labels, Dice(uniforms[1:]))
    new = jnp.where(is_first, labels, new)
    differs = jnp.any(new != labels)
    new_lp = lax.cond(is_first | differs, density, lambda _: lp, new)
    accept = is_first | (jnp.log(uniforms[0]) < new_lp - lp + log_ratio)
    return (jnp.where(accept, new, labels), jnp.where(accept, new_lp, lp)), accept & differs
