"""Which parameters interact in the past tasks, as a prior over a new task's partition."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import logit

from bayeszoo.bo.learning.training import Task
from bayeszoo.inference.data import pad
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.warm_start import follow
from bayeszoo.models import AdditiveGP

_TASKS, _ROWS, _DRAWS = 10, 112, 16


def learn_affinity(
    tasks: Sequence[Task], columns: tuple[int, ...], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Log odds that each two parameters share a group, and the partition that they favour.

    One `AdditiveGP` chain visits the largest tasks in turn. Related tasks have like posteriors,
    so each is a good start for the next.
    """
    chain, together = b"", []
    for x, y in sorted(tasks, key=lambda task: -len(task[1]))[:_TASKS]:
        data = pad(x[:_ROWS], y[:_ROWS])
        found, chain = follow(AdditiveGP(), data, columns, Sweep(), chain, _DRAWS, rng)
        labels = np.asarray(found.draws.discrete["partition"])[_DRAWS // 2 :]
        together.append(np.mean(labels[:, :, None] == labels[:, None], axis=0))
    share = (np.sum(together, axis=0) + 0.1) / (len(together) + 0.2)
    # One task seldom settles a pair, so agreement among several counts for more than its share.
    affinity = np.clip(logit(share) * np.sqrt(len(together)), -8, 8)
    return affinity, connected_components(share > 0.5)[1].astype(int)
