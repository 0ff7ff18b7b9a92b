"""A short chain that follows the posterior as results arrive, warm-started each time."""

import io
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from bayeszoo.inference.checks import prepare
from bayeszoo.inference.data import Data
from bayeszoo.inference.predictive import Predictive, condition
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.sweep import Chain, Sweep, advance, start, warm_up
from bayeszoo.inference.target import Draw, Model, Target, prior_draws, stack


def follow(
    model: Model,
    data: Data,
    columns: tuple[int, ...] | None,
    sweep: Sweep,
    saved: bytes,
    num_draws: int | None,
    rng: np.random.Generator,
) -> tuple[Predictive, bytes]:
    """The predictive for `data`, and the chain's state to pass back as `saved` next time.

    The sampler keeps tuning itself, since the posterior keeps changing. So these draws suit a
    decision, but they are no converged sample: `fit` gives that.
    """
    target = prepare(model, data, columns)
    count = int(np.sum(data.observed))
    sweep, affordable = _effort(target, len(data.y), count, sweep)
    # A posterior is widest at the start, where a few draws would misplace the best point.
    wide = count < (1 if target.sites.partitions else 3)
    num_draws = num_draws or (96 if wide else affordable)
    if count == 0:
        return condition(target, data, prior_draws(target, data.x, num_draws, rng)), b""
    density = Density(target, data)
    chain, seen = _load(target, saved)
    # If too much is new, the old state is no guide.
    if chain is None or count > 2 * seen + 8:
        *_, chain = warm_up(density, start(density, sweep, rng), sweep, rng, 60)
        seen = count
    draws = []
    # A result moves the posterior less, the more there are already.
    settling = min(abs(count - seen), 12) + (2 if count <= 32 else -1)
    for _ in range(num_draws + max(settling, 0)):
        chain, stats = advance(density, chain, sweep, rng, gain=0.4, forget=0.04)
        if not np.isfinite(stats["lp"]) and saved:
            return follow(model, data, columns, sweep, b"", num_draws, rng)
        draws.append(chain.draw)
    return condition(target, data, stack(draws[-num_draws:])), _dump(chain, count)


def _effort(target: Target, rows: int, count: int, sweep: Sweep) -> tuple[Sweep, int]:
    """A sweep's length and the number of draws. Both shrink as a density gets dearer."""
    if target.sites.partitions:
        depth, draws = 4 if rows <= 32 else 3, 4 if rows <= 160 else 3
        moves = 30 if rows <= 32 else 20 if rows <= 64 else 14
    else:
        depth, moves = 5 if count < 16 else 4, 0
        draws = 16 if rows <= 32 else 8 if rows <= 112 else 4
    return replace(sweep, max_tree_depth=depth, num_moves=moves), draws


def _dump(chain: Chain, count: int) -> bytes:
    buffer = io.BytesIO()
    for leaf in [count, *jax.tree.leaves(chain)]:
        np.save(buffer, leaf, allow_pickle=False)
    return buffer.getvalue()


def _load(target: Target, saved: bytes) -> tuple[Chain | None, int]:
    """The saved chain and how many results it had seen; no chain if it does not fit the model."""
    names = target.sites.discrete
    structure: Any = jax.tree.structure(Chain(Draw(0, dict.fromkeys(names, 0)), 0, 0, 0))
    buffer = io.BytesIO(saved)
    try:
        count, *leaves = (np.load(buffer) for _ in range(structure.num_leaves + 1))
    except (ValueError, EOFError):
        return None, 0
    chain = jax.tree.unflatten(structure, leaves)
    size = sum(int(np.prod(shape)) for _, shape in target.sites.continuous)
    return (chain, int(count)) if chain.draw.position.shape == (size,) else (None, 0)
