"""A full fit: several chains, started apart, tuned and then left alone."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from bayeszoo.inference.checks import prepare
from bayeszoo.inference.data import as_inputs, pad
from bayeszoo.inference.diagnostics.health import ConvergenceWarning
from bayeszoo.inference.posterior import Fit
from bayeszoo.inference.runtime import numerics
from bayeszoo.inference.samplers.adaptation import Adaptation, warm_up
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target import Model, prior_draws, stack


def fit(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    *,
    seed: int = 0,
    num_chains: int = 4,
    num_warmup: int = 200,
    num_samples: int = 250,
    target_accept_prob: float = 0.85,
    max_tree_depth: int = 7,
    num_moves: int = 20,
    num_leapfrog: int | None = None,
    step_size: float = 0.1,
    noise: ArrayLike | None = None,
    columns: Sequence[int] | None = None,
    coords: Mapping[str, Sequence[Any]] | None = None,
    dims: Mapping[str, Sequence[str]] | None = None,
) -> Fit:
    """Sample the posterior of `model(x, y)`. The arrays are used as given.

    Partition sites get Metropolis-Hastings moves, other discrete sites Gibbs, and the rest
    NUTS. A `ConvergenceWarning` says if the chains disagree, diverge or never move.

    Args:
        model: A NumPyro function `(x, y=None)`.
        x: The inputs, `(n, d)`.
        y: The results, `(n,)`.
        seed: Of all random numbers.
        num_chains: Chains, each from a start of its own.
        num_warmup: Sweeps that tune each chain, and are discarded.
        num_samples: Draws to keep from each chain.
        target_accept_prob: The acceptance rate that the step size is tuned to.
        max_tree_depth: A NUTS trajectory has fewer than 2^depth steps.
        num_moves: Proposals for each partition site between two NUTS steps.
        num_leapfrog: Use plain HMC with this many steps, in place of NUTS.
        step_size: Where the step size starts; the warm-up tunes it.
        noise: Known standard deviations, which replace the model's. NaN where not known.
        columns: The parameter of each column, for a model that asks for `columns`.
        coords: Labels for ArviZ. "parameter" and "column" find their axes by themselves.
        dims: Names for the axes of any site, for ArviZ.
    """
    counts = {"num_chains": num_chains, "num_samples": num_samples, "num_moves": num_moves}
    for name, count in (counts | {"max_tree_depth": max_tree_depth}).items():
        if count < 1:
            raise ValueError(f"`{name}` must be at least 1, but it is {count}.")
    if not 0 < target_accept_prob < 1:
        raise ValueError(f"`target_accept_prob` must be between 0 and 1, not {target_accept_prob}.")
    sweep = Sweep(num_moves=num_moves, max_tree_depth=max_tree_depth, num_leapfrog=num_leapfrog)
    adaptation = Adaptation(target_accept_prob=target_accept_prob, step_size=step_size)
    data, owners = pad(x, y, noise), None if columns is None else tuple(columns)
    draws, stats = [], []
    total = num_chains * (1 + num_warmup + num_samples)
    with numerics(), tqdm(total=total, desc="Sampling", disable=None, leave=False) as bar:
        target = prepare(model, data, owners)
        density = Density(target, data)
        for rng in np.random.default_rng(seed).spawn(num_chains):
            for state in warm_up(density, sweep, adaptation, rng, num_warmup):
                draw, estimates = state
                bar.update()
            for _ in range(num_samples):
                draw, _, happened = sweep.step(density, draw, estimates.metric, rng)
                draws.append(draw)
                stats.append(happened)
                bar.update()
    result = Fit(
        target, data, stack(draws), num_chains, stack(stats), owners, coords or {}, dims or {}
    )
    if result.health.problems:
        warnings.warn(str(result.health), ConvergenceWarning, stacklevel=2)
    return result


@numerics()
def prior_predictive(
    model: Model,
    x: ArrayLike,
    *,
    num_samples: int = 100,
    seed: int = 0,
    columns: Sequence[int] | None = None,
) -> np.ndarray:
    """Noise-free functions that `model` finds plausible before any data: `(num_samples, m)`.

    Args:
        model: A NumPyro function `(x, y=None)`.
        x: The points, `(m, d)`.
        num_samples: How many functions.
        seed: Of all random numbers.
        columns: The parameter of each column, for a model that asks for `columns`.
    """
    x = as_inputs(x)
    data = pad(x[:0], [], fill=x[:1])
    target = prepare(model, data, None if columns is None else tuple(columns))
    draws = prior_draws(target, data.x, num_samples, np.random.default_rng([seed, 1]))
    return Fit(target, data, draws).sample(x, seed)
