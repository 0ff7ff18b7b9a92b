"""Reports from a run: recording each, and stopping the run that is not worth finishing."""

import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bayeszoo.bo.limits import MAX_CURVE_POINTS, check_limit
from bayeszoo.bo.study import stopping
from bayeszoo.bo.study.recording import Recorder
from bayeszoo.bo.study.results import checked_point
from bayeszoo.bo.trial import Trial, Wanted, is_finite

Judge = Callable[[dict[float, Any]], bool]  # from a run's curve to whether the run goes on

# A verdict reads the whole curve, so a long one gets only about so many each time that it doubles.
_VERDICTS = 32
# Under `optimize`, the reports between two verdicts share a commit if they come within this time.
_BATCH_SECONDS = 1.0


class Reporter:
    """Keeps the model of the curves, which is fitted again only when a run has finished."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._fitted: tuple[list[Trial], stopping.Rivals] | None = None

    def report(self, trial: Trial | int, step: float, value: Any) -> bool:
        """As `Study.report`."""
        points = _points(self.recorder.region.settings.wanted, step, value)
        return not points or self.extend(trial, points).state == "pending"

    def extend(self, trial: Trial | int, points: dict[float, Any]) -> Trial:
        """Record those points, and stop the run if it is not worth finishing."""
        with self.recorder.transaction() as writer:
            found = writer.extend(trial, points)
            is_judged = found.state == "pending" and _is_due(len(found.curve))
            if is_judged and not self.judge(found, writer.trials)(found.curve):
                return writer.end(found.number, "stopped")
            return found

    def judge(self, trial: Trial, trials: Sequence[Trial]) -> Judge:
        """What decides on that trial's run. It can be sent to another process."""
        region = self.recorder.region
        if not region.space.is_top(trial.params):  # it was meant to be cheap
            return go_on
        peers = stopping.peers(region, trials, trial)
        if self._fitted is None or self._fitted[0] != peers:
            self._fitted = peers, stopping.Rivals.among(region, peers)
        return partial(self._fitted[1].goes_on, trial=replace(trial, curve={}, info={}))

    def record(self, trial: Trial, run: "RemoteRun") -> None:
        """Store what a run has reported in another process."""
        if not run.curve:
            return
        with self.recorder.transaction() as writer:
            if writer.extend(trial, run.curve).state == "pending" and run.is_stopped:
                writer.end(trial.number, "stopped")
            if run.later:
                writer.extend(trial.number, run.later)


def go_on(*_: Any, **__: Any) -> bool:
    """A judge, or a `report`, that stops no run."""
    return True


def _points(wanted: Wanted, step: Any, value: Any) -> dict[float, Any]:
    """The one that is reported; or none, with a warning, if it does not name its objective."""
    step, value = checked_point(wanted, step, value)
    if len(wanted.objectives) == 1 or isinstance(value, dict):
        return {step: value}
    warnings.warn(
        f"This study has several objectives, so `report` takes a dictionary of "
        f"{list(wanted.objectives)}. One number is not recorded, and stops no run.",
        stacklevel=4,
    )
    return {}


def _is_due(points: int) -> bool:
    """Whether a curve of so many points is judged. A short one always is."""
    doublings = (points // (2 * _VERDICTS)).bit_length()
    return points % (1 << doublings) == 0


class LocalRun:
    """A run in this process. A commit rewrites its whole curve, so quick reports share one."""

    def __init__(self, reporter: Reporter, trial: Trial) -> None:
        self._reporter, self._stored = reporter, trial
        self._held: dict[float, Any] = {}
        self._deadline = 0.0

    def of(self, evaluate: Callable[..., Any]) -> Any:
        """Run the objective, with `report`."""
        try:
            return evaluate(report=self._report)
        finally:
            if self._held:
                with suppress(OSError, ValueError):  # the result matters more, and is told next
                    self._commit()

    def _report(self, step: float, value: Any) -> bool:
        if not (points := _points(self._stored.wanted, step, value)):
            return self._stored.state == "pending"
        ((step, value),) = points.items()
        is_next = step > next(reversed(self._held or self._stored.curve), -1)
        self._held[step] = value
        count = len(self._stored.curve) + len(self._held)
        may_wait = is_next and is_finite(value) and count < MAX_CURVE_POINTS
        if not may_wait or _is_due(count) or time.monotonic() > self._deadline:
            self._commit()
        return self._stored.state == "pending"

    def _commit(self) -> None:
        points, self._held = self._held, {}
        self._stored = self._reporter.extend(self._stored.number, points)
        self._deadline = time.monotonic() + _BATCH_SECONDS


@dataclass
class RemoteRun:
    """A run in another process. It is judged there, by the curves known when it started.

    Attributes:
        curve: What it reported until it was stopped.
        later: What it reported after that.
        is_stopped: Whether a report has returned False.
        result: What the objective returned.
        error: What the objective raised.
    """

    curve: dict[float, Any] = field(default_factory=dict)
    later: dict[float, Any] = field(default_factory=dict)
    is_stopped: bool = False
    result: Any = None
    error: Exception | None = None

    @classmethod
    def of(cls, evaluate: Callable[..., Any], judge: Judge | None, wanted: Wanted) -> "RemoteRun":
        """Run the objective. With a judge, it gets `report`."""
        run = cls()
        try:
            run.result = (
                evaluate(report=partial(run._report, judge, wanted)) if judge else evaluate()
            )
        except Exception as error:  # it travels back with the curve
            error.add_note(traceback.format_exc())
            run.error = error
        return run

    def _report(self, judge: Judge, wanted: Wanted, step: float, value: Any) -> bool:
        if not (points := _points(wanted, step, value)):
            return not self.is_stopped
        ((step, value),) = points.items()
        points = self.later if self.is_stopped else self.curve
        count = len(self.curve) + len(self.later) + (step not in points)
        check_limit(count, MAX_CURVE_POINTS, "points on the curve")
        points[step] = value
        if not is_finite(value):
            self.is_stopped = True
        if not self.is_stopped and _is_due(len(self.curve)):
            self.is_stopped = not judge(dict(sorted(self.curve.items())))
        return not self.is_stopped
