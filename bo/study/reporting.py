"""Reports from a run: recording each, and stopping the run that is not worth finishing."""

import math
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeszoo.bo.driver.curves import Curves
from bayeszoo.bo.objective import sole
from bayeszoo.bo.study.recording import Recorder
from bayeszoo.bo.study.results import checked_point
from bayeszoo.bo.trial import Trial


class Reporter:
    """Keeps the model of the curves, which is fitted again only when a run has finished."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._fitted: tuple[list[Trial], Curves] | None = None

    def report(self, trial: Trial | int, step: float, value: float) -> bool:
        """As `Study.report`."""
        sole(self.recorder.region.settings.objectives, "A learning curve is for one.")
        points = dict([checked_point(step, value)])
        with self.recorder.transaction() as writer:
            found = writer.extend(trial, points)
            if found.state != "pending":
                return False
            curves = self._curves(found, writer.trials)
            if not (goes_on := curves is None or curves.goes_on(found.curve)):
                writer.end(found.number, "stopped")
            return goes_on

    def judge(self, trial: Trial) -> Curves | None:
        """What decides on that trial's run; None if it is never stopped."""
        sole(self.recorder.region.settings.objectives, "A learning curve is for one.")
        return self._curves(trial, self.recorder.ledger.trials())

    def record(self, trial: Trial, reported: "Reported") -> None:
        """Store what a run has reported in another process."""
        with self.recorder.transaction() as writer:
            if writer.extend(trial, reported.curve).state == "pending" and reported.is_ended:
                writer.end(trial, "stopped")

    def _curves(self, trial: Trial, trials: Sequence[Trial]) -> Curves | None:
        region = self.recorder.region
        if not region.space.is_top(trial.params):  # it was meant to be cheap
            return None
        given = [name for name in trial.fixed if name != region.space.fidelity]
        finished = [
            each
            for each in trials
            if each.state in ("complete", "stopped")
            and all(each.params.get(name) == trial.params.get(name) for name in given)
        ]
        if self._fitted is None or self._fitted[0] != finished:
            ((name, objective),) = region.settings.objectives.items()
            results = (each.values[name] for each in filter(region.admits, finished))
            best = min(filter(np.isfinite, results), key=objective.loss, default=None)
            self._fitted = finished, Curves(finished, region.space, name, objective, best)
        return self._fitted[1]


@dataclass
class Reported:
    """A run in another process. It is judged there, by the curves known when it started."""

    judge: Curves | None
    curve: dict[float, float] = field(default_factory=dict)
    is_ended: bool = False
    result: Any = None
    error: Exception | None = None

    @classmethod
    def of(cls, evaluate: Callable[..., Any], judge: Curves | None) -> "Reported":
        run = cls(judge)
        try:
            run.result = evaluate(report=run.report)
        except Exception as error:  # it travels back with the curve
            error.add_note(traceback.format_exc())
            run.error = error
        return run

    def report(self, step: float, value: float) -> bool:
        if not self.is_ended:
            step, value = checked_point(step, value)
            self.curve = dict(sorted((self.curve | {step: value}).items()))
            goes_on = math.isfinite(value) and (not self.judge or self.judge.goes_on(self.curve))
            self.is_ended = not goes_on
        return not self.is_ended
