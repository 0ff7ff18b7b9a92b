"""One Markov chain: its start, its sweeps and its tuning.

The loop is plain Python around a compiled density. So a chain can be of any length, can be
interrupted, and is carried from one ask to the next as NumPy arrays.
"""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.hamiltonian import Trajectory
from bayeszoo.inference.samplers.partition_moves import move
from bayeszoo.inference.target import Draw, prior_draws, take


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """What one sweep does: `num_moves` on each partition, then NUTS, or HMC if `num_leapfrog`."""

    num_moves: int = 40
    max_tree_depth: int = 6
    target_accept_prob: float = 0.85
    num_leapfrog: int | None = None
    step_size: float = 0.1  # at the start


class Chain(NamedTuple):
    """A draw, and the running estimates that tune the sampler."""

    draw: Draw
    log_step_size: Any
    means: Any  # (2, size): of the position, and of the gradient
    variances: Any

    @property
    def inverse_mass(self) -> Any:
        """Exact for a Gaussian from any few draws, however little the chain has moved
        (Seyboldt, Carlson and Carpenter's diagonal estimate)."""
        return np.sqrt(self.variances[0] / self.variances[1])


Stats = dict[str, Any]


def start(density: Density, sweep: Sweep, rng: np.random.Generator) -> Chain:
    """A chain at the median of three prior draws: dispersed, but not far out in a tail."""
    for _ in range(20):
        draws = prior_draws(density.target, density.data.x, 24, rng)
        draw = Draw(np.median(draws.position[:3], axis=0), take(draws.discrete, 0))
        if np.isfinite(np.append(*density.with_gradient(draw, 1.0))).all():
            spread = np.subtract(*np.percentile(draws.position, [75, 25], axis=0)) / 1.35
            variance = np.clip(np.nan_to_num(spread, nan=1.0) ** 2, 1e-100, 1e100)
            means = np.stack([draw.position, np.zeros_like(spread)])
            return Chain(draw, np.log(sweep.step_size), means, np.stack([variance, 1 / variance]))
    raise FloatingPointError(
        "The model gives these results no finite density under any of 20 draws from its prior. "
        'Check that they lie in the support of site "y", and that the noise is not zero.'
    )


@np.errstate(all="ignore")  # a trajectory that overflows is a divergence, and is counted as one
def advance(
    density: Density,
    chain: Chain,
    sweep: Sweep,
    rng: np.random.Generator,
    *,
    heat: float = 1.0,
    gain: float = 0.0,
    forget: float = 0.0,
) -> tuple[Chain, Stats]:
    """One sweep. `gain` tunes the step size, and `forget` is the weight of this draw in the
    mass matrix; with both at zero the posterior is exactly invariant."""
    draw, lp = _update_discrete(density, chain.draw, heat, sweep.num_moves, rng)
    if not density.target.sites.continuous:
        lp = lp if draw.discrete else density.value(draw, heat)
        return chain._replace(draw=draw), {"lp": lp, "energy": -lp, "diverging": False}

    trajectory = Trajectory(
        lambda position: density.with_gradient(Draw(position, draw.discrete), heat),
        draw.position,
        math.exp(chain.log_step_size),
        chain.inverse_mass,
        rng,
    )
    if sweep.num_leapfrog:
        end = trajectory.hmc(sweep.num_leapfrog)
    else:
        end = trajectory.nuts(sweep.max_tree_depth)
    stats = trajectory.stats(end)

    means, variances = chain.means, chain.variances
    if forget and np.all(np.abs(end.gradient) < 1e100):
        offsets = np.stack([end.position, end.gradient]) - means
        means = means + forget * offsets
        variances = np.maximum((1 - forget) * (variances + forget * offsets**2), 1e-200)
    error = stats["acceptance_rate"] - sweep.target_accept_prob
    log_step_size = np.clip(chain.log_step_size + gain * error, -40.0, 2.0)
    return Chain(Draw(end.position, draw.discrete), log_step_size, means, variances), stats


def warm_up(
    density: Density, chain: Chain, sweep: Sweep, rng: np.random.Generator, count: int
) -> Iterator[Chain]:
    """Tune over `count` sweeps, yielding after each.

    The first third brings the likelihood in gradually, as if the results arrived a few at a
    time. That lets a chain leave a poor start before the posterior walls it in.
    """
    coolest = 1 / max(int(np.sum(density.data.observed)), 1)
    cooled = count // 3
    for index in range(count):
        heat = coolest ** max(1 - index / cooled, 0.0) if cooled else 1.0
        age = max(index - cooled, 0)
        forget = 1 / (8 + age / 3) if index < 0.9 * count else 0.0
        gain = 2 / math.sqrt(4 + age)
        chain, _ = advance(density, chain, sweep, rng, heat=heat, gain=gain, forget=forget)
        yield chain


def _update_discrete(
    density: Density, draw: Draw, heat: float, num_moves: int, rng: np.random.Generator
) -> tuple[Draw, float]:
    values, lp, sites = dict(draw.discrete), 0.0, density.target.sites

    def log_density(name: str, value: Any) -> float:
        trial = values | {name: np.asarray(value, values[name].dtype)}
        return density.value(Draw(draw.position, trial), heat)

    for name in sites.partitions:
        mover = random.Random(int(rng.integers(2**63)))  # its integers have no upper limit
        labels, lp = move(
            tuple(values[name].tolist()), partial(log_density, name), num_moves, mover
        )
        values[name] = np.array(labels, values[name].dtype)
    for name, support in sites.enumerable:
        values[name], lp = _gibbs(values[name], support, partial(log_density, name), rng)
    return Draw(draw.position, values), lp


def _gibbs(
    value: Any, support: tuple[int, ...], log_density: Callable[[Any], float], rng: Any
) -> tuple[Any, float]:
    """Draw each element in turn from its exact conditional."""
    value, lp = np.array(value), 0.0
    for index in range(value.size):
        options = np.repeat(value[None], len(support), axis=0)
        options.reshape(len(support), -1)[:, index] = support
        logits = np.array([log_density(option) for option in options])
        chosen = np.argmax(logits + rng.gumbel(size=len(support)))
        value, lp = np.array(options[chosen]), logits[chosen]
    return value, lp
