"""Whether a short chain is mixing, from its own trajectories and from what its draws predict."""

import math
from collections.abc import Sequence

import numpy as np
from numpyro.diagnostics import effective_sample_size

from bayeszoo.inference.samplers.sweep import Transition

# In the metric's units, a Gaussian's curvature is 1, and its trajectories turn back after pi.
_STIFF, _WHOLE_TURN = 10, 2 * math.pi
# The Monte Carlo error of a prediction may be this share of its standard deviation.
_TOLERANCE = 0.3
_LONG = 100  # leapfrog steps, which move far under any metric


def has_climbed(transition: Transition) -> bool:
    """Whether it began far from the posterior's bulk.

    Around a Gaussian peak in k dimensions, two log densities differ by about sqrt(k).
    """
    if (path := transition.trajectory) is None:
        return False
    return transition.lp - path.start.lp > 3 + 3 * math.sqrt(len(path.start.position))


@np.errstate(all="ignore")
def is_poor(transition: Transition) -> bool:
    """Whether it diverged, or found the posterior far narrower or wider than its metric is."""
    if (path := transition.trajectory) is None:
        return False
    moves, falls = np.linalg.norm(path.secants, axis=2).T
    is_slow = path.is_cut_off and _WHOLE_TURN / path.metric.step_size < len(moves) < _LONG
    return bool(path.has_diverged or is_slow or np.mean(falls / moves) > _STIFF)


def is_walled_in(diverged: Sequence[bool]) -> bool:
    """Whether so many of these sweeps diverged that part of the posterior may be out of reach.

    A metric suits one stretch of a curved ridge. A chain stays on that stretch, and looks settled.
    """
    return sum(diverged) > 1 + len(diverged) // 1000


@np.errstate(all="ignore")
def is_precise(mean: np.ndarray, variance: np.ndarray) -> bool:
    """Whether another chain would predict nearly the same, at nine in ten of the points.

    Args:
        mean: `(draws, points)`, in the chain's order.
        variance: The same, given each draw.
    """
    half, between = len(mean) // 2, mean.var(axis=0)
    if half < 2:
        return True
    count = effective_sample_size(np.stack([mean[:half], mean[-half:]]))
    count = np.where(count > 0, count, len(mean))  # draws that alternate can make it negative
    errors = np.sqrt(between / (between + variance.mean(axis=0)) / count)
    return bool(np.mean(errors > _TOLERANCE) <= 0.1)
