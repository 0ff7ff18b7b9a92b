"""A short chain that goes on from its last state as results arrive."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeszoo.inference.predict.predictive import Predictive
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.inference.samplers.adaptation import Adaptation, Rates, grow, warm_up
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.hamiltonian import Metric
from bayeszoo.inference.samplers.mixing import has_climbed, is_poor, is_walled_in
from bayeszoo.inference.samplers.population import Population, temper
from bayeszoo.inference.samplers.starts import fixed_size, guided, middle, prior_draws
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target.data import Data, stack, take
from bayeszoo.inference.target.sites import Coupling
from bayeszoo.inference.target.target import Draw, Target

Chain = Mapping[str, np.ndarray]  # a chain's state, as named arrays; empty for a new chain

# A chain that is not mixing takes up to so many times its sweeps, and so many more.
_PATIENCE = 2, 30
# After so many good sweeps, it tunes itself half as fast. So a long chain is nearly exact.
_CALMING = 20


class Subset(NamedTuple):
    """With more results than `beyond`, a warm-up sees only `rows`, and then all for `sweeps`."""

    beyond: int
    rows: int
    sweeps: int


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How much sampling to do.

    Attributes:
        sweep: The sampler.
        adaptation: What tunes it.
        rates: How fast it goes on tuning.
        num_draws: Draws to keep.
        thinning: Sweeps for each of them.
        num_warmup: Sweeps that tune a new chain.
        subset: What those see of many results.
        burn_in: The sweeps to discard, given how many results the chain had seen.
        is_stale: Whether to start a new chain, given the same.
        population: For a posterior with many modes. It gives the draws while it sees every result,
            and after that a new chain's start.
    """

    sweep: Sweep
    adaptation: Adaptation
    rates: Rates
    num_draws: int
    thinning: int = 1
    num_warmup: int
    subset: Subset
    burn_in: Callable[[int], int]
    is_stale: Callable[[int], bool]
    population: Population | None = None


def continue_chain(
    target: Target, data: Data, chain: Chain, effort: Effort, rng: np.random.Generator
) -> tuple[Predictive, Chain]:
    """The predictive for `data`, and the chain's next state.

    The sampler keeps tuning itself, since the posterior keeps changing. So these draws are not
    exact, and one chain can miss a mode: `fit` runs several.
    """
    count = int(np.sum(data.real))
    if count == 0:
        return Predictive.of(target, data, prior_draws(target, data, effort.num_draws, rng)), {}
    if effort.population and count <= effort.population.rows:
        members = temper(target, data, effort.population, rng)
        return Predictive.of(target, data, take(members, slice(effort.num_draws))), {}
    if _fits(chain, target) and not effort.is_stale(int(chain["results"])):
        draw, seen = _last_draw(chain, target), int(chain["results"])
        metric = Metric(float(chain["step_size"]), chain["dense"], chain["scales"])
    else:
        if target.sites.processes:
            data = guided(target, data, middle(prior_draws(target, data, 15, rng)))
        starts = temper(target, data, effort.population, rng) if effort.population else None
        (draw, metric), seen = _new_chain(target, data, effort, rng, starts), count
    if target.sites.processes:
        draw, metric = _resized(target, data, draw, metric, rng)
        data = guided(target, data, draw)
    density = Density(target, data)
    if chain and not np.isfinite(density.value(draw, 1.0)):
        return continue_chain(target, data._replace(guides={}), {}, effort, rng)
    draws, metric, diverges = _run(density, draw, metric, effort, effort.burn_in(seen), rng)
    state = {"results": count, "position": draws[-1].position, **metric._asdict()}
    state |= {f"site {name}": value for name, value in draws[-1].discrete.items()}
    predictive = replace(Predictive.of(target, data, stack(draws)), has_converged=not diverges)
    return predictive, {name: np.asarray(value) for name, value in state.items()}


def _run(
    density: Density,
    draw: Draw,
    metric: Metric,
    effort: Effort,
    burn_in: int,
    rng: np.random.Generator,
) -> tuple[list[Draw], Metric, bool]:
    """The last draws, the metric, and whether too many of their sweeps diverged.

    A poor sweep does not count, and one that is still on its way to the posterior starts the count
    again. The metric learns from them, so the chain works until it mixes, or patience ends.
    """
    wanted = effort.num_draws * effort.thinning
    draws, left, diverged = list[Draw](), burn_in + wanted, list[bool]()
    most = _PATIENCE[0] * left + _PATIENCE[1]
    with progress("Sampling", left, delay=1) as bar:
        while left and len(draws) < most:
            step = effort.sweep.step(density, draw, metric, rng)
            calm = 1 / (1 + (burn_in + wanted - left) / _CALMING)
            rates = Rates(*(calm * rate for rate in effort.rates))
            draw, metric = step.draw, effort.adaptation.update(metric, step.trajectory, rates)
            draws.append(draw)
            diverged.append(bool(step.trajectory and step.trajectory.has_diverged))
            done = min(left - wanted, 0) if has_climbed(step) else not is_poor(step)
            left -= done
            bar.update(done)
    return draws[: -wanted - 1 : -effort.thinning][::-1], metric, is_walled_in(diverged[-wanted:])


def _new_chain(
    target: Target, data: Data, effort: Effort, rng: np.random.Generator, starts: Draw | None
) -> tuple[Draw, Metric]:
    """A GP's cost is cubic, so most of the warm-up on many results sees an even sample."""
    sites, count, subset = target.sites, int(np.sum(data.real)), effort.subset
    is_plain = sites.coupling is Coupling.NONE and not (sites.processes or sites.enumerable)
    grows = count > subset.beyond and sites.observed.joint and bool(sites.continuous) and is_plain
    first = data.only(np.linspace(0, count - 1, subset.rows).astype(int)) if grows else data
    how = effort.sweep, effort.adaptation, rng
    with progress("Warming up", effort.num_warmup + grows * subset.sweeps, delay=1) as bar:

        def last(states: Iterator[tuple[Draw, Metric]]) -> tuple[Draw, Metric]:
            found = next(states)
            for found in states:  # noqa: B007
                bar.update()
            return found

        state = last(warm_up(Density(target, first), *how, effort.num_warmup, starts))
        return last(grow(Density(target, data), *how, subset.sweeps, *state)) if grows else state


def _resized(
    target: Target, data: Data, draw: Draw, metric: Metric, rng: np.random.Generator
) -> tuple[Draw, Metric]:
    """With a value of each latent GP for every row.

    Under a new guide, N(0, I) is nearly their posterior. With no guide, they keep what they had.
    """
    size, count = fixed_size(target), len(target.sites.processes)
    old, new = draw.position[size:].reshape(count, -1), rng.standard_normal((count, data.size))
    if target.sites.observed.joint:
        new[:, : old.shape[1]] = old[:, : data.size]
    scales = np.append(metric.scales[: size - len(metric.dense)], np.ones(new.size))
    position = np.append(draw.position[:size], new)
    return draw._replace(position=position), metric._replace(scales=scales)


class FromChain(NamedTuple):
    """The `init_strategy` of a study's full fit: start where the chain of its asks stands."""

    chain: Chain

    def starts(self, target: Target, count: int) -> list[Draw | None]:
        """One for each of `count` chains, or None for a start from the prior.

        The study's chain has met the results one by one, so it seldom misses the main mode.
        The last of several still starts from the prior, so that R-hat can tell if it has.
        So do all of a latent GP's, whose values mean nothing without their guide.
        """
        can_start = _fits(self.chain, target) and not target.sites.processes
        reached = _last_draw(self.chain, target) if can_start else None
        return [reached] * max(count - 1, 1) + [None] * (count > 1)


def _last_draw(chain: Chain, target: Target) -> Draw:
    return Draw(chain["position"], {name: chain[f"site {name}"] for name in target.sites.discrete})


def _fits(chain: Chain, target: Target) -> bool:
    """Whether the state is that of a model with these sites."""
    sites = {f"site {name}" for name in target.sites.discrete}
    has_others = any(name.startswith("site ") for name in chain.keys() - sites)
    if has_others or not chain.keys() >= {"results", "position", *Metric._fields, *sites}:
        return False
    extra, count = len(chain["position"]) - fixed_size(target), len(target.sites.processes)
    return extra > 0 and extra % count == 0 if count else extra == 0
