"""Whether a model could give a result at all, whatever its latents may be."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayeszoo.inference.compiled.programs import rare_program
from bayeszoo.inference.compiled.versions import renewed
from bayeszoo.inference.samplers.starts import prior_draws
from bayeszoo.inference.target.coupling import reads
from bayeszoo.inference.target.data import Data, Rows, as_data, take
from bayeszoo.inference.target.moments import bounds
from bayeszoo.inference.target.target import Draw, Target

# A result is tried under at most so many draws from the prior.
_TRIES = 8


def can_yield(target: Target, row: Rows) -> bool:
    """False if the row's result has no finite density, and no latent can move the support."""
    if target.sites.observed.gaussian or target.sites.unbounded:
        return True
    target = renewed(target)  # a study keeps this one for as long as it is open
    data, rng, is_ruled_out = as_data(row), np.random.default_rng(0), False
    for _ in range(_TRIES):
        draw = take(prior_draws(target, data, 1, rng), 0)
        is_impossible, is_possible = _judge(target, data, draw)
        if is_possible.item():
            return True
        is_ruled_out |= is_impossible.item()
    placed = jax.device_put(data)

    def support(draw: Draw) -> Any:
        site = target.observed(target.trace(draw, placed))
        is_fraction = target.sites.counts and row.y[0] % 1 != 0  # which no bound would let in
        return site.mask, None if is_fraction else bounds(site.fn)

    return not is_ruled_out or reads(support, draw)


@rare_program
def _judge(target: Target, data: Data, draw: Draw) -> tuple[Array, Array]:
    """Whether the result is impossible under the draw, and whether it has a finite density.

    Under a draw that overflows, it is neither.
    """
    site = target.observed(target.trace(draw, data))
    is_impossible = site.impossible(data)
    return is_impossible, ~is_impossible & jnp.isfinite(site.log_density(data))
