"""Fronts and their volumes. A row holds one finite loss for each objective, with lower better."""

import math
from typing import NamedTuple

import moocore
import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.space import Floats

_MARGIN = 0.1  # a default reference lies this share of the range beyond the worst
# For each number of objectives, the largest front whose exact volume takes well under a second.
# The cost grows as the front's size to the power of the objectives less two.
_MOST_EXACT = {5: 4000, 6: 500, 7: 150, 8: 80, 9: 55, 10: 40, 11: 32, 12: 26}
# An estimate compares each point with each of some directions, so many times in all.
_COMPARISONS = 2**27
# It takes no more directions than this, however small the front.
_MOST_DIRECTIONS = 2**20


class Volume(NamedTuple):
    """What a front dominates, up to a reference."""

    value: float
    is_estimate: bool


class Boxes(NamedTuple):
    """Boxes below a reference that nothing dominates."""

    lower: Floats  # (boxes, objectives); -inf where a box is open
    upper: Floats


def non_dominated(losses: Floats) -> NDArray[np.bool_]:
    """The rows that no other matches in every objective and beats in one. Twins both count.

    Here a loss may be infinite. That would crash moocore, which is therefore given ranks.
    """
    ranks = [np.unique(column, return_inverse=True)[1] for column in losses.T]
    return np.asarray(moocore.is_nondominated(np.transpose(ranks), keep_weakly=True))


def front_below(losses: Floats, reference: Floats) -> Floats:
    """The distinct rows that add to the volume, in order of their first loss."""
    inside = losses[np.all(losses < reference, axis=1)]
    return np.unique(inside[non_dominated(inside)], axis=0)


def is_too_large(front: Floats) -> bool:
    """Whether the exact volume of that front would take too long."""
    return len(front) > _MOST_EXACT.get(front.shape[1], math.inf)


def volume(losses: Floats, reference: Floats) -> Volume:
    """The hypervolume. An estimate draws no random numbers, so it is the same each time."""
    if not len(front := front_below(losses, reference)):
        return Volume(0.0, is_estimate=False)
    if not is_too_large(front):
        return Volume(float(moocore.hypervolume(front, reference)), is_estimate=False)
    # The directions are spread evenly, so they only suit objectives of one scale.
    spans = reference - front.min(axis=0)
    directions = min(_COMPARISONS // len(front), _MOST_DIRECTIONS)
    share = moocore.hv_approx((front - reference) / spans, 0, nsamples=directions)
    return Volume(float(share * spans.prod()), is_estimate=True)


def split(losses: Floats, reference: Floats, most: float = math.inf) -> Boxes | None:
    """All that is not dominated, as disjoint boxes; or None as soon as there are over `most`.

    Each point cuts its corner out of the boxes that it reaches into, in one slab an objective.
    Points come in order of their first loss, so a slab below that is never cut again.
    """
    boxes = np.array([[np.full(len(reference), -np.inf), reference]])
    finished, count = [], 0
    for point in front_below(losses, reference):
        is_cut = np.all(point < boxes[:, 1], axis=1)
        corners, slabs = boxes[is_cut], []
        for axis, loss in enumerate(point):
            slab = corners[corners[:, 0, axis] < loss]
            slab[:, 1, axis] = loss
            slabs.append(slab)
            corners[:, 0, axis] = np.maximum(corners[:, 0, axis], loss)
        finished.append(slabs[0])
        count += len(slabs[0])
        boxes = np.concatenate([boxes[~is_cut], *slabs[1:]])
        if count + len(boxes) > most:
            return None
    boxes = np.concatenate([boxes, *finished])
    return Boxes(boxes[:, 0], boxes[:, 1])


def beyond_worst(losses: Floats) -> Floats:
    """A reference that gives every row a volume, even a single one."""
    worst, ranges = losses.max(axis=0), np.ptp(losses, axis=0)
    return np.asarray(worst + _MARGIN * np.where(ranges > 0, ranges, np.abs(worst) + (worst == 0)))


def beyond_ordinary(losses: Floats) -> Floats:
    """A reference beyond the front and the upper quartile, which the worst rows do not move."""
    ordinary = np.quantile(losses, 0.75, axis=0)
    return beyond_worst(np.vstack([losses[non_dominated(losses)], ordinary]))
