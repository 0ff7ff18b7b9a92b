"""Where a chain starts: draws from the prior, and the guides of its latent GPs."""

import math
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array
from numpyro.infer import init_to_sample

from bayeszoo.inference.compiled.programs import Program, rare_program
from bayeszoo.inference.target.data import Data, stack, take
from bayeszoo.inference.target.outcomes import site_of
from bayeszoo.inference.target.recognition import observe
from bayeszoo.inference.target.reparam import approximation, laplace_guide
from bayeszoo.inference.target.target import Draw, Strategy, Target
from bayeszoo.models.latent import WHITE

TRIES = 20  # starting points, before a model is given up


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Start:
    strategy: Strategy


@rare_program
def _prior_draw(target: Target, data: Data, start: _Start | None, seed: Array) -> Draw:
    key = jax.random.wrap_key_data(seed)
    strategy = start.strategy if start else init_to_sample
    return target.draw_of(target.prior_trace(key, data.rows, strategy))


def prior_draws(
    target: Target,
    data: Data,
    count: int,
    rng: np.random.Generator,
    strategy: Strategy | None = None,
) -> Draw:
    """Independent draws from the prior, or starts from one of NumPyro's strategies; stacked."""
    draw = _prior_draw.bound(target, data, _Start(strategy) if strategy else None)
    return Draw(*stack(list(map(draw, rng.integers(2**32, size=(count, 2), dtype=np.uint32)))))


def middle(draws: Draw) -> Draw:
    """The median of stacked draws. That of three prior ones is dispersed, but in no far tail."""
    return Draw(np.median(draws.position, axis=0), take(draws.discrete, 0))


def guided(target: Target, data: Data, draw: Draw) -> Data:
    """The data with a guide for each latent GP, found with the other latents held at `draw`."""
    if not target.sites.processes or target.sites.observed.joint:
        return data
    # An empty guide changes nothing, and lets the first search share its program with later ones.
    empty = {name: np.zeros((2, data.size)) for name in target.sites.processes}
    data = data._replace(guides=data.guides or empty)
    return data._replace(guides=jax.device_get(_find_guides(target, data, draw)))


@Program
def _find_guides(target: Target, data: Data, draw: Draw) -> dict[str, Array]:
    trace = target.trace(draw, data)
    held = {name: trace[name.removesuffix(WHITE)]["value"] for name in target.sites.processes}

    def guide(name: str) -> Array:
        def log_likelihood(f: Array) -> Array:
            moved = target.trace(draw, data, lambda other, _: f if other == name else held[other])
            return target.log_likelihood(moved, data)

        return laplace_guide(trace[name]["fn"], log_likelihood)

    guides = {}
    for name in list(held) * min(len(held), 2):  # several take turns, each at the others' modes
        guides[name], prior = guide(name), trace[name]["fn"]
        held[name] = prior.colour(approximation(prior, guides[name])[0])
    return guides


def fixed_size(target: Target) -> int:
    """How much of a position does not grow with the rows."""
    return sum(math.prod(shape) for _, shape in target.sites.continuous)


def no_start(target: Target, data: Data, draw: Draw) -> FloatingPointError:
    """The error for a model that gives the data no density, with the cause if it is a result."""
    for name, is_outside in outside_support(target, data, draw).items():
        told, outside = data.of(name) if name in data.others else data, np.flatnonzero(is_outside)
        if len(outside):
            return FloatingPointError(
                f'Site "{name}" cannot take the value {told.rows.y[outside[0]]:g} of row '
                f"{outside[0]}, at which it has no finite density ({len(outside)} of "
                f"{np.sum(told.observed)} results are like that)."
            )
    return FloatingPointError(
        f"The model gives these results no finite density or gradient at any of {TRIES} starting "
        "points. Look for a scale of zero, or a log or root of a negative number."
    )


@rare_program
def outside_support(target: Target, data: Data, draw: Draw) -> dict[str, Array]:
    """For each outcome, which of the real, unmasked rows have a result that it cannot take."""
    trace, own = target.trace(draw, data), target.focus.name if target.focus else "y"
    others = {n: observe(trace[site_of(n)]["fn"]).impossible(data.of(n)) for n in data.others}
    return {own: target.observed(trace).impossible(data), **others}
