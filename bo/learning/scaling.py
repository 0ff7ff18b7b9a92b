"""The scaling that a learned model was trained under."""

from dataclasses import dataclass

import numpy as np

from bayeszoo.bo.driver.policy import Tail
from bayeszoo.bo.driver.scaling import Scaling, affine, increasing, ranks, standard
from bayeszoo.bo.space import Floats

# Part of the model format: a saved model sees results this way, whatever an ask's policy becomes.
TAIL = Tail(early=12, ordinary=4.0, decades=(5.0, 30.0, 100.0))


@dataclass(frozen=True, eq=False)
class LearnedScaling:
    """The scaling that a model was trained under, applied to a new task.

    Attributes:
        kind: "shared" for one map over all tasks; "ranks" or "standard" for one a task.
        pooled: The map for the whole history. A task's own takes over from its first result.
        spread: The typical spread within a past task, lent to a task that has shown little.
    """

    kind: str
    pooled: Scaling
    spread: float

    def __call__(self, losses: Floats) -> Scaling:
        if self.kind == "shared":
            return self._shared(losses)
        if len(losses) == 0:
            return self.pooled
        if np.ptp(losses) == 0:
            return affine(float(losses[0]), self.spread)
        own = ranks(losses) if self.kind == "ranks" else standard(losses, TAIL)
        return self._widened(own, len(losses))

    def _widened(self, own: Scaling, count: int) -> Scaling:
        """Beyond a task's first few results, which may nearly tie, the past spread still counts."""
        slope = np.ptp(own.losses) / np.ptp(own.scores)
        if count > TAIL.early or slope >= self.spread:
            return own
        reach = 4 * slope * (self.spread / slope) ** (4 / count**2)
        return Scaling(
            np.hstack([own.losses[0] - reach, own.losses, own.losses[-1] + reach]),
            np.hstack([own.scores[0] - 4, own.scores, own.scores[-1] + 4]),
        )

    def _shared(self, losses: Floats) -> Scaling:
        """The pooled map, with results far worse than any past one drawn in."""
        top = self.pooled.scores[-1] + 3
        wild = np.unique(losses[self.pooled.forward(losses) > top])
        if len(wild) == 0:
            return self.pooled
        scores = top + np.log1p(self.pooled.forward(wild) - top)
        return increasing(
            np.concatenate([self.pooled.losses, self.pooled.inverse(np.array([top])), wild]),
            np.concatenate([self.pooled.scores, [top], scores]),
        )
