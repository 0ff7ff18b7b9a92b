"""One Markov chain: its start, its sweeps and its tuning.

The loop is plain Python around two compiled steps. That costs microseconds a sweep, and lets a
chain be of any length, be interrupted, and be carried from one ask to the next as NumPy arrays.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from bayeszoo.inference.data import Data
from bayeszoo.inference.runtime import draw_seed
from bayeszoo.inference.steps import continuous_step, discrete_step
from bayeszoo.inference.target import Draw, Target, prior_draws, take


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


def start(target: Target, data: Data, sweep: Sweep, rng: np.random.Generator) -> Chain:
    """A chain at the median of three prior draws: dispersed, but not far out in a tail."""
    for _ in range(20):
        draws = prior_draws(target, data.x, 24, rng)
        position = np.median(draws.position[:3], axis=0)
        spread = np.subtract(*np.percentile(draws.position, [75, 25], axis=0)) / 1.35
        variance = np.clip(np.nan_to_num(spread, nan=1.0) ** 2, 1e-100, 1e100)
        chain = Chain(
            Draw(position, take(draws.discrete, 0)),
            np.log(sweep.step_size),
            np.stack([position, np.zeros_like(position)]),
            np.stack([variance, 1 / variance]),
        )
        if np.isfinite(advance(target, data, chain, sweep, rng)[1]["lp"]):
            return chain
    raise FloatingPointError(
        "The model gives these results no finite density under any of 20 draws from its prior. "
        'Check that they lie in the support of site "y", and that the noise is not zero.'
    )


def advance(
    target: Target,
    data: Data,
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
    draw, sites = chain.draw, target.sites
    stats: Stats = {"diverging": False, "lp": 0.0}
    if sites.partitions or sites.enumerable:
        moved = discrete_step(target, data, draw, draw_seed(rng), heat, sweep.num_moves)
        discrete, stats["lp"] = jax.device_get(moved)
        draw = Draw(draw.position, discrete)
    if not sites.continuous:
        return chain._replace(draw=draw), stats | {"energy": -stats["lp"]}

    step_size, seed = math.exp(chain.log_step_size), draw_seed(rng)
    length, nuts = sweep.num_leapfrog or sweep.max_tree_depth, sweep.num_leapfrog is None
    step = continuous_step(
        target, data, draw, seed, heat, step_size, chain.inverse_mass, length, nuts=nuts
    )
    stats = {name: np.asarray(value) for name, value in step._asdict().items()}
    position, gradient = stats.pop("position"), stats.pop("gradient")
    error = np.nan_to_num(stats["acceptance_rate"]) - sweep.target_accept_prob
    means, variances = chain.means, chain.variances
    if forget and np.all(np.abs(gradient) < 1e100):
        offsets = np.stack([position, gradient]) - means
        means = means + forget * offsets
        variances = np.maximum((1 - forget) * (variances + forget * offsets**2), 1e-200)
    log_step_size = np.clip(chain.log_step_size + gain * error, -40.0, 2.0)
    chain = Chain(Draw(position, draw.discrete), log_step_size, means, variances)
    return chain, stats | {"step_size": step_size}


def warm_up(
    target: Target, data: Data, chain: Chain, sweep: Sweep, rng: np.random.Generator, count: int
) -> Iterator[Chain]:
    """Tune over `count` sweeps, yielding after each.

    The first third brings the likelihood in gradually, as if the results arrived a few at a
    time. That lets a chain leave a poor start before the posterior walls it in.
    """
    coolest = 1 / max(np.sum(data.observed), 1)
    cooled = count // 3
    for index in range(count):
        heat = coolest ** max(1 - index / max(cooled, 1), 0.0) if cooled else 1.0
        age = max(index - cooled, 0)
        forget = 1 / (8 + age / 3) if index < 0.9 * count else 0.0
        gain = 2 / math.sqrt(4 + age)
        chain, _ = advance(target, data, chain, sweep, rng, heat=heat, gain=gain, forget=forget)
        yield chain
