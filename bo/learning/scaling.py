"""The scaling that a learned model was trained under."""

from dataclasses import dataclass

import numpy as np

from bayeszoo.bo.scaling.maps import Scaling, Tail, affine, increasing, ranks, standard
from bayeszoo.bo.space import Floats

# Part of model format 1. These numbers were tuned, but a model's file does not hold them, so a
# change would alter how every saved model sees results. Other values need a new format version.

TAIL = Tail(early=12, ordinary=4.0, decades=(5.0, 30.0, 100.0))  # of the standard scaling
WIDENING_SCORES = 4  # a young task's own scaling gets a knot this many scores beyond each end
WIDENING_DECAY = 4  # out there, the past spread has a weight of this over the count squared
OUTLIER_MARGIN = 3  # a shared scaling is logarithmic from this many scores above the past's worst


@dataclass(frozen=True, eq=False)
class LearnedScaling:
    """The scaling that a model was trained under, applied to a new task.

    Args:
        kind: "shared" for one map over all tasks; "ranks" or "standard" for one a task.
        pooled: The map for the whole history. A task's own takes over from its first result.
        spread: The typical spread within a past task, lent to a task that has shown little.
    """

    kind: str
    pooled: Scaling
    spread: float

    @property
    def is_relative(self) -> bool:
        """Whether each task has its own level and scale, so that the default's scaling will do."""
        return self.kind != "shared"

    def __call__(self, losses: Floats) -> Scaling:
        """The scaling for one task.

        Args:
            losses: The task's losses so far, in order of arrival.
        """
        if self.kind == "shared":
            return self._shared(losses)
        if len(losses) == 0:
            return self.pooled
        if np.ptp(losses) == 0:
            return affine(float(losses[0]), self.spread or abs(float(losses[0])) or 1.0)
        own = ranks(losses) if self.kind == "ranks" else standard(losses, TAIL)
        return self._widened(own, len(losses))

    def _widened(self, own: Scaling, count: int) -> Scaling:
        """Extend a task's own scaling beyond its first few results, which may nearly tie.

        With n results, the losses per score out there are `slope^(1 - w) * spread^w`, where
        `w = 4 / n^2` and the slope is that of the task's own scaling.
        """
        slope = np.ptp(own.losses) / np.ptp(own.scores)
        if count > TAIL.early or slope >= self.spread:
            return own
        reach = WIDENING_SCORES * slope * (self.spread / slope) ** (WIDENING_DECAY / count**2)
        return Scaling(
            np.hstack([own.losses[0] - reach, own.losses, own.losses[-1] + reach]),
            np.hstack(
                [own.scores[0] - WIDENING_SCORES, own.scores, own.scores[-1] + WIDENING_SCORES]
            ),
        )

    def _shared(self, losses: Floats) -> Scaling:
        """The pooled map, with a score s far above any past one cut to `top + log(1 + s - top)`."""
        top = self.pooled.scores[-1] + OUTLIER_MARGIN
        outliers = np.unique(losses[self.pooled.forward(losses) > top])
        if len(outliers) == 0:
            return self.pooled
        scores = top + np.log1p(self.pooled.forward(outliers) - top)
        return increasing(
            np.concatenate([self.pooled.losses, self.pooled.inverse(np.array([top])), outliers]),
            np.concatenate([self.pooled.scores, [top], scores]),
        )
