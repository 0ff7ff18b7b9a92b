"""Which parameters interact in the past tasks, as a prior over a new task's partition."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import logit

from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.space import Floats, Space
from bayeszoo.inference.beliefs.checked import Chain
from bayeszoo.inference.beliefs.observations import Observations
from bayeszoo.inference.meta.tasks import Partition, ScaledTask
from bayeszoo.models import AdditiveGP

AFFINITY_TASKS = 10  # the chain visits so many of the largest tasks
AFFINITY_ROWS = 112  # the rows of each that it sees
AFFINITY_DRAWS = 16  # draws on each task
AFFINITY_BURN_IN = 8  # how many of those are discarded
AFFINITY_PSEUDOCOUNT = 0.1  # tasks imagined for, and as many against, each pair's sharing a group
AFFINITY_POWER = 0.5  # the log odds are multiplied by the number of tasks to this power
MOST_AFFINITY = 8  # they are then clipped at this size


def learn_affinity(
    tasks: Sequence[ScaledTask], space: Space, rng: np.random.Generator
) -> tuple[Floats, Partition]:
    """Log odds that each two parameters share a group, and the partition that they favour.

    One `AdditiveGP` chain visits the T largest tasks in turn. Related tasks have like posteriors,
    so each is a good start for the next. With f_t the share of task t's draws that join a pair:

        p = (sum of f_t + 0.1) / (T + 0.2),     affinity = clip(sqrt(T) * logit(p), -8, 8)

    The factor sqrt(T) lets tasks that agree add up their evidence. The partition joins the pairs
    with p > 1/2.

    Args:
        tasks: The past tasks, none of them empty.
        space: Their parameters.
        rng: Drives the chain.
    """
    surrogate, together = Surrogate.of(AdditiveGP(), space), []
    chain: Chain = {}
    for task in sorted(tasks, key=lambda task: -len(task.y))[:AFFINITY_TASKS]:
        seen = Observations(*task.first(AFFINITY_ROWS))
        found, chain = surrogate.checked.sample(seen, chain, rng, num_draws=AFFINITY_DRAWS)
        labels = np.asarray(found.draws.discrete["partition"])[AFFINITY_BURN_IN:]
        together.append(np.mean(labels[:, :, None] == labels[:, None], axis=0))
    count, imagined = len(together), AFFINITY_PSEUDOCOUNT
    share = (np.sum(together, axis=0) + imagined) / (count + 2 * imagined)
    log_odds = logit(share) * count**AFFINITY_POWER
    affinity = np.clip(log_odds, -MOST_AFFINITY, MOST_AFFINITY)
    return affinity, connected_components(share > 0.5)[1].astype(int)
