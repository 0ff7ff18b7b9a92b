"""A short chain that follows the posterior as results arrive, warm-started each time."""

import io
from dataclasses import replace

import jax
import numpy as np

from bayeszoo.inference.chain import Chain, Sweep, advance, start, warm_up
from bayeszoo.inference.data import Data
from bayeszoo.inference.target import Draw, Target, prior_draws, stack


def default_draws(target: Target, data: Data) -> int:
    """Few draws where each is dear: with many rows, or with a kernel for every group."""
    return 4 if target.sites.partitions or len(data.y) > 64 else 16 if len(data.y) <= 32 else 8


def _affordable(target: Target, data: Data, sweep: Sweep) -> Sweep:
    rows = len(data.y)
    if target.sites.partitions:
        depth, moves = (4, 30) if rows <= 32 else (3, 20) if rows <= 224 else (3, 10)
    else:
        depth, moves = 5 if rows <= 32 else 4, 0
    return replace(sweep, max_tree_depth=depth, num_moves=moves)


def track(
    target: Target,
    data: Data,
    saved: bytes | None,
    num_draws: int,
    rng: np.random.Generator,
    sweep: Sweep,
) -> tuple[Draw, bytes | None]:
    """Draws for `data`, and the chain's state to pass back as `saved` next time.

    The sampler keeps tuning itself, since the posterior keeps changing. So these draws suit a
    decision, but they are no converged sample: `fit` gives that.
    """
    count = int(np.sum(data.observed))
    if count == 0:
        return prior_draws(target, data.x, num_draws, rng), None
    sweep = _affordable(target, data, sweep)
    chain, seen = _load(target, saved or b"")
    draws = []
    if chain is None or count > 2 * seen + 8:  # too much is new for the old state to be a guide
        *_, chain = warm_up(target, data, start(target, data, sweep, rng), sweep, rng, 60)
        seen = count
    for _ in range(num_draws + min(1 + abs(count - seen), 12)):
        chain, stats = advance(target, data, chain, sweep, rng, gain=0.4, forget=0.04)
        if not np.isfinite(stats["lp"]):
            if saved is None:
                raise FloatingPointError("The chain reached a point with no finite density.")
            return track(target, data, None, num_draws, rng, sweep)
        draws.append(chain.draw)
    return stack(draws[-num_draws:]), _dump(chain, count)


def _dump(chain: Chain, count: int) -> bytes:
    buffer = io.BytesIO()
    for leaf in [count, *jax.tree.leaves(chain)]:
        np.save(buffer, leaf, allow_pickle=False)
    return buffer.getvalue()


def _load(target: Target, saved: bytes) -> tuple[Chain | None, int]:
    """The saved chain and how many results it had seen; no chain if it does not fit the model."""
    names = target.sites.partitions + target.sites.enumerable
    structure = jax.tree.structure(Chain(Draw(0, dict.fromkeys(names, 0)), 0, 0, 0))
    buffer = io.BytesIO(saved)
    try:
        count, *leaves = (np.load(buffer) for _ in range(structure.num_leaves + 1))
    except (ValueError, EOFError):
        return None, 0
    chain = jax.tree.unflatten(structure, leaves)
    size = sum(int(np.prod(shape)) for _, shape in target.sites.continuous)
    return (chain, int(count)) if chain.draw.position.shape == (size,) else (None, 0)
