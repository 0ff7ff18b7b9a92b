"""When a run must end: after so many evaluations, so much cost, or so much time."""

import math
import time
from collections.abc import Callable, Sequence
from statistics import fmean

from bayeszoo.bo.messages import argument
from bayeszoo.bo.settings import Settings, whole_number
from bayeszoo.bo.space import as_number
from bayeszoo.bo.trial import Trial

# A run that only `max_cost` can end is given up when so many evaluations in a row add no cost.
_MOST_FREE = 20


class Budget:
    """The arguments of `Study.optimize` that limit it. The first to be reached ends the run.

    Attributes:
        left: How many evaluations may still start; None if they are not counted.
    """

    def __init__(
        self, settings: Settings, budget: int | None, max_cost: float | None, timeout: float | None
    ) -> None:
        if budget is None and max_cost is None and timeout is None:
            raise ValueError("Say when to end: give `budget`, `max_cost` or `timeout`.")
        if timeout is not None and not as_number(timeout, "`timeout`") >= 0:
            raise ValueError(f"`timeout` must be seconds from 0 up, but it is {timeout!r}.")
        if max_cost is not None and not as_number(max_cost, "`max_cost`") >= 0:
            raise ValueError(f"`max_cost` must be 0 or more, but it is {max_cost!r}.")
        if max_cost is not None and settings.cost is None and not settings.space.fidelity:
            raise ValueError(
                "`max_cost` needs a cost. Create the study with " + argument("cost") + "."
            )
        self.left = None if budget is None else whole_number(budget, "budget", 0)
        self._settings, self._max_cost = settings, max_cost
        self._deadline = math.inf if timeout is None else time.monotonic() + float(timeout)
        self._seen: dict[int, tuple[Trial, float]] = {}  # by number: as it was, and its cost then

    def allows_more(self, trials: Callable[[], Sequence[Trial]]) -> bool:
        """Whether another evaluation may start, after those `trials` of the run."""
        if self.left == 0 or time.monotonic() >= self._deadline:
            return False
        if self._max_cost is None:
            return True
        started = [trial for trial in trials() if trial.state not in ("dropped", "queued")]
        costs = self._costs_of(started)
        if math.fsum(costs) >= self._max_cost:
            return False
        ended = [cost for t, cost in zip(started, costs, strict=True) if t.state != "pending"]
        is_free = len(ended) >= _MOST_FREE and not any(ended[-_MOST_FREE:])
        if is_free and self.left is None and self._deadline == math.inf:
            raise ValueError(
                f"The last {_MOST_FREE} evaluations had no cost, or a cost of 0, so `max_cost` may "
                "never be reached. Give `budget` or `timeout` too."
            )
        return True

    def count(self) -> None:
        """An evaluation has started."""
        self.left = self.left and self.left - 1

    def end(self) -> None:
        """No other will."""
        self.left = 0

    def _costs_of(self, trials: Sequence[Trial]) -> list[float]:
        """A trial whose cost is not known, as while it runs, counts as an average one."""
        for trial in trials:
            if trial.number not in self._seen or self._seen[trial.number][0] is not trial:
                self._seen[trial.number] = trial, self._paid(trial)
        costs = [self._seen[trial.number][1] for trial in trials]
        known = [cost for cost in costs if not math.isnan(cost)]
        if not known and any(trial.state == "complete" for trial in trials):
            raise ValueError(
                f"`max_cost` cannot be kept, as the objective returns no {self._settings.cost!r}."
            )
        average = fmean(known or [0])
        return [average if math.isnan(cost) else cost for cost in costs]

    def _paid(self, trial: Trial) -> float:
        """Without a cost it is the fidelity, of which a run that was cut short pays its share."""
        cost, space = self._settings.cost, self._settings.space
        if isinstance(cost, str):
            return trial.outcomes.get(cost, math.nan)
        params = trial.params
        if space.fidelity and trial.curve and trial.state in ("stopped", "failed"):
            params = params | {space.fidelity: min(max(trial.curve), params[space.fidelity])}
        return self._settings.stated_cost(params) if cost else params[str(space.fidelity)]
