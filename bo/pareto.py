"""Fronts and their volumes. A row holds one finite loss for each objective, with lower better."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.space import Floats

_MARGIN = 0.1  # a default reference lies this share of the range beyond the worst


class Split(NamedTuple):
    """What lies below a reference: disjoint boxes that nothing dominates, and the other volume."""

    lower: Floats  # (boxes, objectives); -inf where a box is open
    upper: Floats
    volume: float


def non_dominated(losses: Floats) -> NDArray[np.bool_]:
    """The rows that no other matches in every objective and beats in one. Twins both count."""
    found, left = np.zeros(len(losses), bool), np.lexsort(losses.T)
    while len(left):
        first, rest = losses[left[0]], losses[left[1:]]
        found[left[0]] = True
        left = left[1:][np.any(rest < first, axis=1) | np.all(rest == first, axis=1)]
    return found


def split(losses: Floats, reference: Floats) -> Split:
    """Each point cuts its corner out of the boxes that it reaches into, in one slab an objective.

    Points come in order of their first loss, so a slab below that is never cut again.
    """
    points = np.unique(losses[np.all(losses < reference, axis=1)], axis=0)
    boxes = np.array([[np.full(len(reference), -np.inf), reference]])
    finished, volume = [], 0.0
    for point in points[non_dominated(points)]:
        is_cut = np.all(point < boxes[:, 1], axis=1)
        corners, slabs = boxes[is_cut], []
        for axis, loss in enumerate(point):
            slab = corners[corners[:, 0, axis] < loss]
            slab[:, 1, axis] = loss
            slabs.append(slab)
            corners[:, 0, axis] = np.maximum(corners[:, 0, axis], loss)
        volume += float(np.prod(corners[:, 1] - corners[:, 0], axis=1).sum())
        finished.append(slabs[0])
        boxes = np.concatenate([boxes[~is_cut], *slabs[1:]])
    boxes = np.concatenate([boxes, *finished])
    return Split(boxes[:, 0], boxes[:, 1], volume)


def beyond_worst(losses: Floats) -> Floats:
    """A reference that gives every row a volume, even a single one."""
    worst, ranges = losses.max(axis=0), np.ptp(losses, axis=0)
    return np.asarray(worst + _MARGIN * np.where(ranges > 0, ranges, np.abs(worst) + (worst == 0)))
