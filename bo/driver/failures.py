"""What the failed trials say: the chance of another failure, and balls to keep out of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from bayeszoo.bo.driver.beliefs import Chains
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.subsets import MOST_RESULTS
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.thinning import thin
from bayeszoo.inference.beliefs.belief import Belief
from bayeszoo.inference.beliefs.checked import CheckedModel
from bayeszoo.inference.beliefs.conditioning import believe
from bayeszoo.inference.beliefs.observations import Observations
from bayeszoo.models import RateGP

# The classifier's chain is kept under this name, which no outcome can have.
_CHAIN = ""
# It keeps so many draws. Of each kind of trial it sees so many of the latest, and as many others.
_DRAWS = 4
_LATEST = 28

# A failure rules out this much of the way to the nearest success.
_RADIUS = 0.7
# So many failures among the recent trials suggest an edge.
_AT_EDGE = 2
# A ball may then grow to so many of those ways, and to this radius in the unit cube.
_EDGE_GAPS = 3
_EDGE_RADIUS = 0.5
# The cost of entering a ball. It outweighs even the far tail of log-EI.
BARRIER = 1e15


@dataclass(frozen=True, eq=False)
class Failures:
    """A trial fails if it gives no usable result, or lacks one that must keep a limit."""

    encoding: Encoding
    belief: Belief
    balls: "FailureBarrier"

    @classmethod
    def of(cls, evidence: Evidence, chains: Chains, rng: np.random.Generator) -> "Failures | None":
        """With a latent GP for the chance of a failure; None if there has been none."""
        if not len(evidence.failed):
            return None
        encoding = Encoding(evidence.space)
        good, bad = map(encoding.columns, (evidence.succeeded, evidence.failed))
        balls = FailureBarrier(good, bad[-MOST_RESULTS:], evidence.recent_failures >= _AT_EDGE)
        good, bad = (np.vstack([thin(x[:-_LATEST], _LATEST), x[-_LATEST:]]) for x in (good, bad))
        seen = Observations(np.vstack([good, bad]), np.repeat([0.0, 1.0], [len(good), len(bad)]))
        model = CheckedModel(RateGP(total=None), encoding)
        belief = believe(model, seen, chains.get(_CHAIN, {}), rng, num_draws=_DRAWS)
        return cls(encoding, belief, balls)

    @property
    def chains(self) -> Chains:
        """The classifier's, for the next ask."""
        return {_CHAIN: self.belief.state}

    def log_chance(self, codes: Floats) -> Floats:
        """That the points do not fail."""
        rate = self.belief.moments(self.encoding.columns(codes))[0].mean(axis=0)
        return np.asarray(np.log(np.maximum(1 - rate, 1e-300)))

    def barrier(self, codes: Floats) -> Floats:
        """What the points lose by lying near a failure."""
        return self.balls(self.encoding.columns(codes))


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
        radii = _RADIUS * self._gaps
        if self.at_edge:
            # Near the edge, keep closer to a success than to a failure. Far from it distances
            # mean little, least of all in many dimensions, and that would end all exploring.
            safety = cdist(x, self.succeeded).min(axis=1, initial=1.0, keepdims=True)
            wanted = safety * _RADIUS / (1 - _RADIUS)
            widest = np.minimum(_EDGE_GAPS * self._gaps, _EDGE_RADIUS)
            radii = np.maximum(radii, np.minimum(wanted, widest))
        depth = np.maximum(np.max(1 - cdist(x, self.failed) / radii, axis=1), 0)
        return np.asarray(-BARRIER * depth)

    @cached_property
    def _gaps(self) -> Floats:
        """From each failure to the nearest success."""
        return np.asarray(cdist(self.failed, self.succeeded).min(axis=1, initial=1.0) + 1e-12)
