"""A point's worth: acquisition + log P(constraints met) + log P(no failure) + penalties."""

from collections.abc import Callable, Sequence

import numpy as np

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.outcomes import Forecast
from bayeszoo.bo.driver.penalties import FailureBarrier, pending_penalty
from bayeszoo.bo.driver.subsets import MOST_RESULTS
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding


class Score:
    """Scores rows of codes. It samples nothing; use it inside `numerics`.

    Args:
        worth: The acquisition, as a function of codes.
        limits: The forecasts of the constraints and of failure.
        evidence: The trials so far.
    """

    def __init__(
        self,
        worth: Callable[[Floats], Floats],
        limits: Sequence[Forecast],
        evidence: Evidence,
    ) -> None:
        self.worth, self.limits = worth, limits
        self.columns = columns = Encoding(evidence.space).columns
        self.pending = columns(evidence.pending)
        self.barrier = FailureBarrier(
            columns(evidence.codes[evidence.is_whole]),
            columns(evidence.failed[-MOST_RESULTS:]),
            at_edge=evidence.recent_failures >= policy.RECENT_FAILURES,
        )
        feasible = [trial.feasible for trial in evidence.results]
        self.seeks_feasibility = bool(feasible) and not any(feasible)

    def __call__(self, codes: Floats) -> Floats:
        score = np.array(self.worth(codes), dtype=float)
        if score.shape != (len(codes),):
            raise ValueError(f"An acquisition must give one score a point, not {score.shape}.")
        if self.seeks_feasibility:  # until some result is feasible, nothing else counts
            score[:] = 0.0
        for limit in self.limits:
            score += limit.log_chance(codes)
        if len(self.barrier.failed):
            score += self.barrier(self.columns(codes))
        if len(self.pending):
            score += pending_penalty(self.columns(codes), self.pending)
        return np.asarray(np.fmax(score, -1e100))  # NaN too
