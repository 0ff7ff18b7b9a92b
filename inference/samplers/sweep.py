"""An ask's sampler, as `init` and `step`. It tunes nothing: `adaptation` does that.

The loop is plain Python around a compiled density. So a chain can be of any length, can be
interrupted, and is carried from one ask to the next as NumPy arrays.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.hamiltonian import Metric, Trajectory
from bayeszoo.inference.samplers.partition_moves import move
from bayeszoo.inference.samplers.starts import TRIES, middle, no_start, prior_draws
from bayeszoo.inference.target.data import take
from bayeszoo.inference.target.target import Draw

# If its steps are short, a tree may be so much deeper, to cover this length in the metric's units.
_MORE_DEPTH, _LEAST_LENGTH = 2, 1.5


class Transition(NamedTuple):
    """Where a step ended, and what happened on the way."""

    draw: Draw
    lp: float
    trajectory: Trajectory | None  # None if no site is continuous


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """`num_moves` on each partition, Gibbs on the other discrete sites, and then NUTS.

    With `num_leapfrog`, plain HMC takes the place of NUTS. The metric's step size is divided by
    `shortening`.
    """

    num_moves: int
    max_tree_depth: int
    num_leapfrog: int | None = None
    shortening: float = 1.0

    def init(self, density: Density, rng: np.random.Generator) -> tuple[Draw, np.ndarray]:
        """A start, and the prior's variance of each coordinate, from its quartiles.

        The start is the most probable of some prior draws, each also drawn in towards their median.
        A lone chain that starts far out under a vague prior may never come back.
        """
        for _ in range(TRIES):
            draws = prior_draws(density.target, density.data, 24, rng)
            centre = middle(draws).position
            starts = [
                Draw(centre + share * (position - centre), take(draws.discrete, index))
                for index, position in enumerate(draws.position)
                for share in (0.5, 0.02)
            ]
            draw = max(starts, key=lambda start: density.value(start, 1.0))
            if np.isfinite(np.append(*density.with_gradient(draw, 1.0))).all():
                spread = np.subtract(*np.percentile(draws.position, [75, 25], axis=0)) / 1.35
                return draw, np.clip(np.nan_to_num(spread, nan=1.0) ** 2, 1e-100, 1e100)
        raise no_start(density.target, density.data, draw)

    @np.errstate(all="ignore")  # a trajectory that overflows is a divergence, and counted as one
    def step(
        self,
        density: Density,
        draw: Draw,
        metric: Metric,
        rng: np.random.Generator,
        inverse_temperature: float = 1.0,
    ) -> Transition:
        """One sweep. It leaves prior * likelihood^inverse_temperature exactly invariant."""
        value = partial(density.value, inverse_temperature=inverse_temperature)
        draw, lp = self._update_discrete(density, value, draw, rng)
        if not density.target.sites.smooth:
            return Transition(draw, lp if draw.discrete else value(draw), None)

        def gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
            return density.with_gradient(Draw(position, draw.discrete), inverse_temperature)

        metric = metric._replace(step_size=metric.step_size / self.shortening)
        trajectory = Trajectory(gradient, draw.position, metric, rng)
        if self.num_leapfrog:
            end = trajectory.hmc(self.num_leapfrog)
        else:
            more = math.ceil(math.log2(_LEAST_LENGTH / metric.step_size)) - self.max_tree_depth
            end = trajectory.nuts(self.max_tree_depth + min(max(more, 0), _MORE_DEPTH))
        return Transition(Draw(end.position, draw.discrete), end.lp, trajectory)

    def _update_discrete(
        self, density: Density, value: Callable[[Draw], float], draw: Draw, rng: np.random.Generator
    ) -> tuple[Draw, float]:
        values, lp, sites = dict(draw.discrete), 0.0, density.target.sites

        def log_density(name: str, trial: Any) -> float:
            changed = {name: np.asarray(trial, values[name].dtype)}
            return value(Draw(draw.position, values | changed))

        for name in sites.partitions:
            values[name], lp = move(values[name], partial(log_density, name), self.num_moves, rng)
        for name, support in sites.enumerable:
            values[name], lp = _gibbs(values[name], support, partial(log_density, name), rng)
        return Draw(draw.position, values), lp


def _gibbs(
    value: np.ndarray,
    support: tuple[int, ...],
    log_density: Callable[[np.ndarray], float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Draw each element in turn from its exact conditional."""
    value, lp = np.array(value), 0.0
    for index in range(value.size):
        options = np.repeat(value[None], len(support), axis=0)
        options.reshape(len(support), -1)[:, index] = support
        logits = np.array([log_density(option) for option in options])
        chosen = np.argmax(logits + rng.gumbel(size=len(support)))
        value, lp = np.array(options[chosen]), logits[chosen]
    return value, lp
