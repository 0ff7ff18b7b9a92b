"""Sentinels: infinity, or a stand-in for it such as 1e50 among values near 1.

No smooth model fits such a cliff, so these results count as failures, and not as numbers.
"""

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.driver import policy
from bayeszoo.bo.space import Floats


def find_sentinels(losses: Floats) -> NDArray[np.bool_]:
    """Which of the losses, in order of arrival, are sentinels."""
    found = ~np.isfinite(losses)
    if np.any(np.abs(losses) < policy.LARGEST_ORDINARY):
        found |= np.abs(losses) > policy.ALWAYS_SENTINEL
    knots = np.unique(losses[~found])
    early = np.unique(losses[~found][: policy.TAIL.early])
    supported = np.searchsorted(early, knots[:-1], side="right") >= policy.RESULTS_BELOW_CLIFF
    # The size of what lies below a gap is its range or its magnitude, so near ties make no cliff.
    below = np.maximum(knots[:-1] - knots[:1], np.abs(knots[:-1]))
    # Nor do results that are nearly zero: a sentinel is either large, or the single worst value.
    artificial = (knots[1:] >= policy.SMALLEST_SENTINEL) | (knots[1:] == knots[-1:])
    cliffs = supported & (np.diff(knots) > policy.CLIFF_RATIO * below) & artificial
    return found | (losses > knots[np.argmax(cliffs)]) if cliffs.any() else found
