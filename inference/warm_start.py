"""A short chain that goes on from its last state as results arrive."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from bayeszoo.inference.data import Data
from bayeszoo.inference.predictive import Predictive, condition
from bayeszoo.inference.samplers.adaptation import Adaptation, Estimates, Rates, warm_up
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target import Draw, Target, prior_draws, stack

Chain = Mapping[str, np.ndarray]  # a chain's state, as named arrays; empty for a new chain


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How much sampling to do.

    Attributes:
        sweep: The sampler.
        adaptation: What tunes it.
        rates: How fast it goes on tuning.
        num_draws: Draws to keep.
        num_warmup: Sweeps that tune a new chain.
        burn_in: The sweeps to discard, given how many results the chain had seen.
        is_stale: Whether to start a new chain, given the same.
    """

    sweep: Sweep
    adaptation: Adaptation
    rates: Rates
    num_draws: int
    num_warmup: int
    burn_in: Callable[[int], int]
    is_stale: Callable[[int], bool]


def continue_chain(
    target: Target, data: Data, chain: Chain, effort: Effort, rng: np.random.Generator
) -> tuple[Predictive, Chain]:
    """The predictive for `data`, and the chain's next state.

    The sampler keeps tuning itself, since the posterior keeps changing. So these draws suit a
    decision, but they are no converged sample: `fit` gives that.
    """
    count = int(np.sum(data.observed))
    if count == 0:
        return condition(target, data, prior_draws(target, data.x, effort.num_draws, rng)), {}
    density, sweep, adaptation = Density(target, data), effort.sweep, effort.adaptation
    if _fits(chain, target) and not effort.is_stale(int(chain["results"])):
        draw = Draw(chain["position"], {n: chain[f"site {n}"] for n in target.sites.discrete})
        estimates = Estimates(float(chain["log_step_size"]), chain["means"], chain["variances"])
        seen = int(chain["results"])
    else:
        *_, (draw, estimates) = warm_up(density, sweep, adaptation, rng, effort.num_warmup)
        seen = count
    draws = []
    for _ in range(effort.burn_in(seen) + effort.num_draws):
        transition = sweep.step(density, draw, estimates.metric, rng)
        if chain and not np.isfinite(transition.stats["lp"]):
            return continue_chain(target, data, {}, effort, rng)
        draw, estimates = transition.draw, adaptation.update(estimates, transition, effort.rates)
        draws.append(draw)
    state = {"results": count, "position": draw.position, **estimates._asdict()}
    state |= {f"site {name}": value for name, value in draw.discrete.items()}
    predictive = condition(target, data, stack(draws[-effort.num_draws :]))
    return predictive, {name: np.asarray(value) for name, value in state.items()}


def _fits(chain: Chain, target: Target) -> bool:
    """Whether the state is that of a model with these sites."""
    sites = [f"site {name}" for name in target.sites.discrete]
    size = sum(math.prod(shape) for _, shape in target.sites.continuous)
    names = {"results", "position", *Estimates._fields, *sites}
    return chain.keys() == names and chain["position"].shape == (size,)
