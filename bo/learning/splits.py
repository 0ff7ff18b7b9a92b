"""Which tasks are held out, and which of their rows are hidden.

Whatever repeats a measurement stays on one side of each split. Otherwise a model that only
remembers would seem to predict.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from bayeszoo.bo.space import Floats

LEAST_TASKS = 3  # with fewer tasks, none is held out
HOLD_OUT_ONE_IN = 4  # otherwise one task in so many is
MOST_HELD_OUT = 24  # but no more than this
LEAST_HELD_OUT_ROWS = 6  # a task with fewer distinct settings is never held out
MOST_HELD_OUT_ROWS = 96  # the rows of a held-out task that are used
HIDE_ONE_IN = 3  # one in so many of their settings is hidden, and predicted from the rest

# Rows are replicates if no setting differs by more than this share of its range. That allows for
# a log of the conditions as they were measured.
_REPLICATE_DISTANCE = 0.01
# Two tasks are one run if they share over this much of the shorter one's results.
_SAME_RUN_SHARE = 0.5


class Split(NamedTuple):
    """Tasks are known by their positions.

    Args:
        held_out: The tasks on which a model is judged.
        hidden: For each of those, which of its first `MOST_HELD_OUT_ROWS` rows are hidden.
        withheld: The tasks on which it is not trained: those, and their copies.
    """

    held_out: list[int]
    hidden: list[NDArray[np.bool_]]
    withheld: set[int]


def split_tasks(
    settings: Sequence[Floats],
    losses: Sequence[Floats],
    originals: Mapping[int, int],
    rng: np.random.Generator,
) -> Split:
    """Hold out some tasks, and hide one in `HIDE_ONE_IN` of each one's distinct settings.

    Args:
        settings: Each task's shuffled points in the unit cube. They lack a fidelity, so that the
            steps of one curve count as replicates.
        losses: Their results.
        originals: For a task that is known to be a copy, perhaps rounded, the task that it copies.
        rng: Picks the tasks.
    """
    count = len(losses)
    wanted = min(max(count // HOLD_OUT_ONE_IN, 1), MOST_HELD_OUT)
    results = list(map(_telling_results, settings, losses))
    split, tried = Split([], [], set()), set[int]()
    for task in rng.permutation(count).tolist():
        if len(split.withheld) >= wanted:
            break
        groups = _replicate_groups(settings[task][:MOST_HELD_OUT_ROWS])
        if task in tried or groups.max() + 1 < LEAST_HELD_OUT_ROWS:
            continue
        copies = {
            other
            for other in range(count)
            if originals.get(other, other) == originals.get(task, task)
            or _is_same_run(results[task], results[other])
        }
        tried |= copies
        if count - len(split.withheld | copies) >= LEAST_TASKS - 1:
            split.held_out.append(task)
            split.hidden.append(groups % HIDE_ONE_IN == 1)
            split.withheld.update(copies)
    return split


def _replicate_groups(settings: Floats) -> NDArray[np.intp]:
    """A number for each row, which its replicates share. They count up from 0."""
    is_near = cdist(settings, settings, "chebyshev") <= _REPLICATE_DISTANCE
    return np.unique(np.argmax(is_near, axis=1), return_inverse=True)[1]


def _telling_results(settings: Floats, losses: Floats) -> set[int]:
    """A hash of each row whose result no other setting gave: many tasks share a yield of 0."""
    rows = {(hash(x.tobytes()), loss) for x, loss in zip(settings, losses.tolist(), strict=True)}
    times = Counter(loss for _, loss in rows)
    return {hash(row) for row in rows if times[row[1]] == 1}


def _is_same_run(first: set[int], second: set[int]) -> bool:
    return len(first & second) > _SAME_RUN_SHARE * min(len(first), len(second))
