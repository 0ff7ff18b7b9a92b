"""The one path that writes trials, with the one set of checks."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from numbers import Integral
from typing import Any

from bayeszoo.bo.limits import MAX_CONSTRAINTS, MAX_TRIALS, check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.outcome_model import OutcomeModel
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Params
from bayeszoo.bo.space.covering import with_past_options
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.storage.ledger import Change, Ledger
from bayeszoo.bo.study import stopping
from bayeszoo.bo.study.amending import (
    TO_REPLACE,
    is_amendment,
    noted,
    with_noise,
    with_notes,
    with_outcomes,
    with_points,
    with_records,
    without,
)
from bayeszoo.bo.study.results import (
    Result,
    check_has_objectives,
    checked_margins,
    checked_outcomes,
    is_failure,
    split_off_others,
)
from bayeszoo.bo.trial import State, Trial, is_finite, marked, untimed

OPEN = ("pending", "queued")  # the states of a trial that awaits its result
# A trial is noted here before its commit, so that a caller who is interrupted can still find it.
STARTED: ContextVar[list[Trial]] = ContextVar("started")


@dataclass(frozen=True)
class Recorder:
    """Writes to a ledger.

    Attributes:
        ledger: Where the trials are kept.
        region: It knows the space and the pool.
        models: Each outcome's, to check a result against.
        dequeued: The queued trials that it has started, as they were, by number.
    """

    ledger: Ledger
    region: Region
    models: Sequence[OutcomeModel]
    dequeued: dict[int, Trial] = field(default_factory=dict)

    @property
    def needed_info(self) -> list[str]:
        """The names that every result's `info` must have."""
        return list(dict.fromkeys(name for model in self.models for name in model.info))

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """All that is written inside is kept, or none of it."""
        _ = self.needed_info  # if a model must be loaded, then outside the file's lock
        with self.ledger.change() as change:
            yield Transaction(self, change)


class Transaction:
    """Each method checks its arguments, writes one trial, and returns a copy of it."""

    def __init__(self, recorder: Recorder, change: Change) -> None:
        self.recorder, self.space, self._change = recorder, recorder.region.space, change
        self.trials: Sequence[Trial] = change.trials
        self.attachments = change.attachments
        self.wanted = self.trials[0].wanted if self.trials else recorder.region.settings.wanted
        self._known = list(self.wanted.margins)  # as the transaction began

    def find(self, trial: Trial | int) -> Trial:
        """The present state of a trial that is given by itself or by its number."""
        number = trial.number if isinstance(trial, Trial) else trial
        if isinstance(number, bool) or not isinstance(number, Integral):
            raise TypeError(f"Expected a trial or its number, but got {trial!r}.")
        if not 0 <= number < len(self.trials):
            raise ValueError(f"There is no trial {number}; the study has {len(self.trials)}.")
        found = self.trials[int(number)]
        if isinstance(trial, Trial) and found.state == "pending" and not _overlaps(trial, found):
            raise ValueError(
                f"This is not the study's trial {number}: its parameters are others. If you "
                f"changed them on purpose, use tell({number}, value, params=...)."
            )
        return found

    def start(self, trial: Trial) -> Trial:
        """A suggestion, or a queued trial, becomes pending."""
        if trial.number < len(self.trials):
            self.recorder.dequeued[trial.number] = self.trials[trial.number]
            trial = replace(trial, enqueued=True)
        trial = replace(trial, state="pending", started=datetime.now(UTC))
        STARTED.get([]).append(trial)
        return self._put(trial)

    def enqueue(self, params: Mapping[str, Any]) -> Trial:
        """A point, whole or in part, waits for its turn."""
        point = self.space.clean(params, partial=True)
        if not params and not self.space.contains(point):
            raise ValueError("A queued point needs at least one parameter.")
        if self.space.contains(self.space.top | point):  # it lacks no more than the fidelity
            point = self.space.clean(point)
        self.check_queued(point)
        return self._put(Trial(len(self.trials), point, "queued"))

    def check_queued(self, point: Params) -> None:
        """Raise a ValueError unless an ask could return the point, or make it whole."""
        region, space = self.recorder.region, self.space
        if outside := [n for n, v in point.items() if n in space and not space[n].contains(v)]:
            raise ValueError(f"A queued point must lie inside the space, but {outside} do not.")
        if not space.contains(point):
            region.fixing(point)
        elif broken := region.broken_rules(point):
            raise ValueError(f"A queued point must keep the rules, but it breaks {broken}.")

    def add(
        self,
        params: Mapping[str, Any],
        result: Result,
        *,
        partial: bool = False,
        may_wait: bool = False,
    ) -> Trial:
        """A result that was not asked for. A `partial` point, from the reader, may lack values."""
        point = dict(params) if partial else self.space.clean(params)
        trial = Trial(len(self.trials), point, wanted=self.wanted)
        return self._finish(trial, result, may_wait=may_wait)

    def admit(self, margins: Iterable[str]) -> None:
        """Those names of margins are known from here on, although no trial has them yet."""
        self._known += [
            name for name in map(self.wanted.margin_name, margins) if name not in self._known
        ]

    def keep(
        self, trial: Trial, outcomes: Mapping[str, float], noises: dict[str, float], correct: bool
    ) -> Trial:
        """A trial gets outcomes from a table that the study does not want, and their noises."""
        found = with_outcomes(self._as_told(trial.number), outcomes, correct)
        return self._put(replace(found, noises=found.noises | noises))

    def tell(
        self, trial: Trial | int, result: Result, params: Mapping[str, Any] | None, correct: bool
    ) -> Trial:
        """A trial gets its result, or a part of it; with `correct`, in the place of another."""
        found = self._as_told(trial)
        if is_ended_by_report(found) and not correct:
            if not stopping.is_result(self.recorder.region, self.trials, found, result.value):
                rest, others = split_off_others(self.wanted, result.value)
                found = self._annotated(noted(found, stopping.unused(found, rest)), result, correct)
                return self._put(with_outcomes(found, others, correct))
            found = noted(replace(found, finished=None), stopping.WENT_ON)
        elif found.state not in OPEN and is_amendment(found, result, bool(params), correct):
            found = self._moved(found, params) if params else found
            found = self._annotated(found, result._replace(is_past=True), correct)
            found = with_noise(found, result.noise)
            told = checked_outcomes(self.wanted, result.value)
            return self._put(self._checked(with_outcomes(found, told, correct)))
        elif found.state not in OPEN:
            was = found.state + (f", with value {result_of(found)!r}" if found.values else "")
            if not correct:
                raise ValueError(f"Trial {found.number} is already {was}. " + TO_REPLACE)
            found = replace(found, note=f"{found.note or ''} Corrected; it was {was}.".strip())
        if params is not None:
            found = self._moved(found, params)
        elif found.state == "queued" and not self.space.contains(found.params):
            raise ValueError(
                f"Trial {found.number} is queued with only {list(found.params)}. Ask for it "
                "first, or give the other values with " + argument("params") + "."
            )
        return self._finish(found, result, correct, may_wait=found.state != "complete")

    def annotate(self, trial: Trial | int, result: Result) -> Trial:
        """A trial that has ended gets what it lacks of the result, but for the objectives."""
        found = self._annotated(self._as_told(trial), result._replace(is_past=True), correct=False)
        found = with_outcomes(found, split_off_others(self.wanted, result.value)[1], correct=False)
        if found.state == "complete":
            found = self._checked(with_noise(found, result.noise))
        return self._put(found)

    def withdraw(self, trial: Trial) -> Trial:
        """A trial that was started, and never run, is dropped or goes back to the queue."""
        found = self.find(trial.number)
        if found.state != "pending" or found.has_result:
            return found.copy()
        queued = self.recorder.dequeued.pop(found.number, None)
        return self._put(queued) if queued else self.end(found.number, "dropped")

    def extend(self, trial: Trial | int, points: Mapping[float, Any]) -> Trial:
        """A trial's curve gets those points. One that is not finite fails the trial.

        A run that a report has ended may go on regardless. Its later steps are then kept.
        """
        found = self.find(trial)
        if is_ended_by_report(found):
            last = next(reversed(found.curve), -1)
            if not (points := {step: value for step, value in points.items() if step > last}):
                return found.copy()
            found = noted(found, stopping.WENT_ON)
            if self.wanted.is_timed:  # those steps are paid for too
                found = replace(untimed(found), finished=datetime.now(UTC))
        elif found.state != "pending":
            raise ValueError(f"Trial {found.number} is {found.state}, so it takes no report.")
        found = self._put(with_points(found, points))
        for step, value in points.items():
            if not is_finite(value) and found.state != "failed":
                self.note(found.number, f"It reported {value} at step {step}.")
                return self.end(found.number, "failed")
        return found

    def note(self, trial: Trial | int, sentence: str) -> Trial:
        """A trial's note gets one more sentence."""
        return self._put(noted(self.find(trial), sentence))

    def take_notes(self, trial: Trial | int, notes: str, correct: bool) -> bool:
        """A trial in any state gets the user's notes. Whether they have changed it."""
        found = self.find(trial)
        if (changed := with_notes(found, notes, correct)) is not found:
            self._put(changed)
        return changed is not found

    def move(self, trial: Trial | int, params: Mapping[str, Any]) -> Trial:
        """A trial runs under other conditions than those suggested."""
        return self._put(self._moved(self.find(trial), params))

    def end(self, trial: Trial | int, state: State, note: str | None = None) -> Trial:
        """A trial is dropped or stopped, or fails, with no result."""
        found = self.find(trial)
        finished = found.finished or datetime.now(UTC)
        return self._put(replace(found, state=state, note=note or found.note, finished=finished))

    def _moved(self, trial: Trial, params: Mapping[str, Any]) -> Trial:
        kept = {name: old for name, old in trial.params.items() if name in self.space}
        # It may be older than a parameter, or have an option that the space has lost.
        is_older = trial.state != "queued" and not kept.keys() >= set(self.space.active(kept))
        space = with_past_options(self.space, [kept])
        used = space.clean(kept | dict(params), partial=is_older)
        if used == kept:
            return replace(trial, params=used)
        return replace(trial, params=used, candidate=None, planned=trial.planned or kept)

    def _as_told(self, trial: Trial | int) -> Trial:
        """Ready to be told more. A duration that is not told is measured again when it is put."""
        return untimed(marked(self.find(trial), self.wanted))

    def _annotated(self, trial: Trial, result: Result, correct: bool) -> Trial:
        """With all that the result has, but for its value and its noise."""
        if result.constraints is not None:
            told = checked_margins(self.wanted, result.constraints, self._known, correct)
            trial = self._with_margins(trial, told, correct)
        return with_records(trial, result)

    def _finish(
        self, trial: Trial, result: Result, correct: bool = False, may_wait: bool = False
    ) -> Trial:
        """If it `may_wait`, the trial stays pending until it has all of its outcomes."""
        objectives = self.wanted.objectives
        trial = with_noise(self._annotated(trial, result, correct), result.noise)
        told = checked_outcomes(self.wanted, result.value)
        if is_failure(result.value):  # a part that was told before is not lost
            told = {name: math.nan for name in told if correct or name not in trial.outcomes}
            may_wait = False
        trial = with_outcomes(trial, told, correct)
        if result.is_stopped and trial.curve:
            return self._put(without(replace(trial, state="stopped"), objectives))
        if all(math.isnan(trial.outcomes.get(name, 0.0)) for name in objectives):
            return self._put(without(replace(trial, state="failed"), objectives))
        if may_wait and not set(self.wanted.awaited) <= {*trial.outcomes, *told}:
            return self._put(self._checked(replace(trial, state="pending", finished=None)))
        check_has_objectives(self.wanted, trial.outcomes)
        return self._put(self._checked(replace(trial, state="complete")))

    def _checked(self, trial: Trial) -> Trial:
        for model in self.recorder.models:
            model.check(trial)
        return trial

    def _with_margins(self, trial: Trial, told: dict[str, float | None], correct: bool) -> Trial:
        """The study's margins follow, as they are those that its trials hold."""
        wanted = self.wanted
        if new := [
            n for n, margin in told.items() if margin is not None and n not in wanted.limits
        ]:
            check_limit(len(wanted.limits) + len(new), MAX_CONSTRAINTS, "constraints")
            _check_no_outcome(new, self.trials)
            wanted = replace(wanted, margins=(*wanted.margins, *new))
        found = with_outcomes(replace(trial, wanted=wanted), told, correct)
        if set(trial.margins) - set(found.margins):  # it may have been the last with one of them
            wanted = wanted.among([*(t for t in self.trials if t.number != found.number), found])
        self.wanted = wanted
        return replace(found, wanted=wanted)

    def _put(self, trial: Trial) -> Trial:
        check_limit(trial.number + 1, MAX_TRIALS, "trials")
        self._change.put(trial := marked(trial, self.wanted))
        return trial.copy()


def is_ended_by_report(trial: Trial) -> bool:
    diverged = trial.state == "failed" and not all(map(is_finite, trial.curve.values()))
    return diverged or trial.state == "stopped"


def _check_no_outcome(margins: Sequence[str], trials: Sequence[Trial]) -> None:
    """An amount in its own units, whose limit is no longer stated, must not pass for a margin."""
    for trial in trials:
        for name in margins:
            if name in trial.outcomes and name not in trial.margins and trial.state != "dropped":
                raise ValueError(
                    f"Trial {trial.number} has an outcome {name!r}, which is no margin. Give the "
                    "margin another name, or open the study with a limit on that outcome."
                )


def result_of(trial: Trial) -> float | dict[str, float]:
    """The result, or the results by name."""
    return (trial.values or trial.outcomes) if trial.value is None else trial.value


def _overlaps(given: Trial, stored: Trial) -> bool:
    """A user may have taken parameters out of their copy, or added some, but changed none."""
    shared = given.params.keys() & stored.params.keys()
    return all(identity(given.params[name]) == identity(stored.params[name]) for name in shared)
