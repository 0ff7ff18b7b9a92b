"""Sentinels: infinity, or a stand-in for it such as 1e9 among values near 1.

No smooth model fits such a cliff, so these results count as failures, and not as numbers.
"""

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.scaling.maps import TAIL
from bayeszoo.bo.space import Floats

# A result of this size means infinity, if it is also `_LEAP_RATIO` times the rest.
_HUGE = 1e30
_LEAP_RATIO = 1e15
# A cliff is a gap of this many times the size of all below it, with so many results there.
_CLIFF_RATIO = 1e4
_RESULTS_BELOW_CLIFF = 3
# Above it lie at most so many penalties, each of which repeats to within this share of its height.
_MOST_PENALTIES = 2
_SAME_PENALTY = 0.05
# Results that differ more need a gap of this ratio. They must also have early results below them,
# or a range of less than so many gaps.
_DIVERGED_RATIO = 1e6
_PENALTY_SPREAD = 10
_LARGEST = 1e307  # beyond this, a difference of two results could overflow


def find_sentinels(losses: Floats) -> NDArray[np.bool_]:
    """Which of the losses, in order of arrival, are sentinels."""
    found = ~(np.abs(losses) < _LARGEST)
    found |= np.abs(losses) >= _leap(np.unique(np.abs(losses[~found])))
    return np.asarray(found | (losses >= _cliff(losses[~found])))


def _leap(sizes: Floats) -> float:
    """The least size that is plainly meant as infinity, of either sign and however early."""
    leaps = (sizes[1:] >= _HUGE) & (sizes[1:] / _LEAP_RATIO > sizes[:-1])
    # Among results that are all huge, a few near 0 make no leap.
    is_ordinary = (sizes[:-1] > 0) & (sizes[:-1] < _HUGE)
    leaps &= is_ordinary | (2 * np.arange(1, len(sizes)) >= len(sizes))
    return float(sizes[1:][leaps].min(initial=np.inf))


def _cliff(losses: Floats) -> float:
    """The least loss above a cliff. It goes by ratios, so units change nothing."""
    knots = np.unique(losses)
    # The size of what lies below a gap is its range or its magnitude, so near ties make no cliff.
    sizes, gaps = np.maximum(knots[:-1] - knots[:1], np.abs(knots[:-1])), np.diff(knots)
    for last in np.flatnonzero(gaps / _CLIFF_RATIO > sizes).tolist():
        below, above = knots[: last + 1], knots[last + 1 :]
        if len(below) < _RESULTS_BELOW_CLIFF:
            continue
        levels = 1 + np.sum(np.diff(above) > _SAME_PENALTY * (above[:-1] - below[-1]))
        is_penalty = levels <= np.clip(np.sum(losses > below[-1]) // 2, 1, _MOST_PENALTIES)
        # A search that leaps to a minimum of 0 leaves a cliff too, with its design on top.
        is_early = np.isin(below, losses[: TAIL.early]).sum() >= _RESULTS_BELOW_CLIFF
        is_narrow = np.ptp(above) / _PENALTY_SPREAD < gaps[last]
        has_diverged = (
            gaps[last] / _DIVERGED_RATIO > sizes[last]
            and (is_early or is_narrow)
            and sizes[last] / _CLIFF_RATIO < np.median(np.abs(below))
        )
        if is_penalty or has_diverged:
            return float(above[0])
    return np.inf
