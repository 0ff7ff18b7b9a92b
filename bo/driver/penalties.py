"""What a point loses by lying near a failure, or near a trial that is still running.

Points are rows of columns on the unit cube, and penalties are added to a logarithmic score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from bayeszoo.bo.driver import policy
from bayeszoo.bo.space import Floats


def pending_penalty(x: Floats, pending: Floats) -> Floats:
    """The sum over pending points of log(r^2 / (1 + r^2)), at r times the policy's radius."""
    squares = cdist(x, pending, "sqeuclidean") / policy.PENDING_RADIUS**2
    return np.asarray(np.sum(np.log((squares + 1e-12) / (1 + squares)), axis=1))


@dataclass(frozen=True, eq=False)
class FailureBarrier:
    """Rules out a ball around each failure.

    The objective's model learns nothing from a failure, so it stays keen on going back, and may
    be sure that nothing else is worth a try. No discount outweighs that, so this is a barrier.
    The balls mark an edge more sharply than a GP can, and shrink as successes come closer.

    Attributes:
        succeeded: The points that gave a result.
        failed: Those that did not.
        at_edge: Whether trials fail so often that it looks like an edge, and not like bad luck.
    """

    succeeded: Floats
    failed: Floats
    at_edge: bool

    def __call__(self, x: Floats) -> Floats:
        """The penalty at the rows of `x`."""
        radii = policy.FAILURE_RADIUS * self._gaps
        if self.at_edge:
            # Near the edge, keep closer to a success than to a failure. Far from it distances
            # mean little, least of all in many dimensions, and that would end all exploring.
            safety = cdist(x, self.succeeded).min(axis=1, initial=1.0, keepdims=True)
            wanted = safety * policy.FAILURE_RADIUS / (1 - policy.FAILURE_RADIUS)
            widest = np.minimum(policy.EDGE_GAPS * self._gaps, policy.EDGE_RADIUS)
            radii = np.maximum(radii, np.minimum(wanted, widest))
        depth = np.maximum(np.max(1 - cdist(x, self.failed) / radii, axis=1), 0)
        return np.asarray(-policy.BARRIER * depth)

    @cached_property
    def _gaps(self) -> Floats:
        """From each failure to the nearest success."""
        return np.asarray(cdist(self.failed, self.succeeded).min(axis=1, initial=1.0) + 1e-12)
