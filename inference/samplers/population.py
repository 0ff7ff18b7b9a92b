"""Sequential Monte Carlo: a population of prior draws, led to the posterior by tempering.

A short chain stays in the mode where it starts, but a population keeps each mode in proportion
to its mass (Del Moral, Doucet and Jasra 2006). Its moves use no gradient, so it suits continuous
latents of which only a few are pinned down, as with few results.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import brentq
from scipy.special import softmax

from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.samplers.starts import no_start, prior_draws
from bayeszoo.inference.target.data import Data, take
from bayeszoo.inference.target.target import Draw, Target

_EFFECTIVE_SHARE = 0.3  # of the population, which each step of the temperature leaves
_MOST_STAGES = 12


class Population(NamedTuple):
    """How much work a population does.

    Attributes:
        size: Its members.
        moves: Metropolis proposals for each, at each temperature.
        rows: It sees at most this many results.
    """

    size: int
    moves: int
    rows: int


@Program
def _log_densities(target: Target, data: Data, members: Draw) -> Array:
    """`(members, 2)`: without the likelihood, and with it."""
    both = jax.vmap(target.log_density, (None, None, 0))
    return jax.vmap(lambda draw: both(data, draw, jnp.arange(2.0)))(members)


@np.errstate(invalid="ignore")
def temper(target: Target, data: Data, work: Population, rng: np.random.Generator) -> Draw:
    """Equally weighted draws from the posterior. Discrete latents are resampled, and not moved."""
    positions, discrete = prior_draws(target, data, work.size, rng)
    seen = data.only(slice(work.rows))
    run = _log_densities.bound(target, seen)

    def evaluate(positions: np.ndarray) -> np.ndarray:
        prior, joint = np.asarray(run(Draw(positions, discrete))).T
        return np.stack([prior, np.where(np.isfinite(joint), joint - prior, -np.inf)], axis=1)

    logs, power = evaluate(positions), 0.0  # the log prior and the log likelihood
    if not np.isfinite(logs[:, 1]).any():
        raise no_start(target, data, take(Draw(positions, discrete), 0))
    for stage in range(1, _MOST_STAGES + 1):
        left = 1 - power
        step = left if stage == _MOST_STAGES else _longest_step(logs[:, 1], left)
        kept = _resample(softmax(step * logs[:, 1]), rng)
        (positions, discrete, logs), power = take((positions, discrete, logs), kept), power + step
        for _ in range(work.moves):
            proposed = _propose(positions, rng)
            found = evaluate(proposed)
            accept = (found - logs) @ [1, power] > -rng.exponential(size=(work.size,))
            positions[accept], logs[accept] = proposed[accept], found[accept]
        if step == left:
            break
    return Draw(positions, discrete)


def _longest_step(log_likelihoods: np.ndarray, most: float) -> float:
    """The rise in the likelihood's power that leaves the wanted effective sample size."""
    finite = log_likelihoods[np.isfinite(log_likelihoods)]

    def surplus(step: float) -> float:
        return float(1 / np.sum(softmax(step * finite) ** 2) - _EFFECTIVE_SHARE * len(finite))

    if surplus(most) >= 0:
        return most
    return float(brentq(surplus, 0, most, xtol=1e-300, rtol=0.01, maxiter=5000))  # it may be tiny


def _resample(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling, in a random order."""
    marks = (np.arange(len(weights)) + rng.random()) / len(weights)
    return rng.permutation(np.searchsorted(np.cumsum(weights)[:-1], marks, side="right"))


def _propose(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Differential evolution (ter Braak 2006): add some of the difference of two other members.

    The whole difference leaps between modes, and a small share of it moves within one. Each
    proposal changes a random share of the coordinates, so that free ones are not held back.
    """
    size = len(positions)
    differences = positions[rng.permutation(size)] - positions[rng.permutation(size)]
    length, share = np.minimum(2 ** rng.uniform(-4, 1, (size, 1)), 1), rng.random((size, 1))
    return np.asarray(positions + length * differences * (rng.random(positions.shape) < share))
