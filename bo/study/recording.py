"""The one path that writes trials, with the one set of checks."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from bayeszoo.bo.constraints import MARGIN
from bayeszoo.bo.limits import MAX_CONSTRAINTS, MAX_CURVE_POINTS, MAX_TRIALS, check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.outcome_model import OutcomeModel
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Params
from bayeszoo.bo.space.labels import did_you_mean, identity
from bayeszoo.bo.storage.ledger import Change, Ledger
from bayeszoo.bo.study import stopping
from bayeszoo.bo.study.results import (
    Result,
    checked_constraints,
    checked_info,
    checked_noise,
    checked_outcomes,
    is_failure,
)
from bayeszoo.bo.trial import State, Trial, is_finite, margin_names, marked

OPEN = ("pending", "queued")  # the states of a trial that awaits its result
# A trial is noted here before its commit, so that a caller who is interrupted can still find it.
STARTED: ContextVar[list[Trial]] = ContextVar("started")
_CORRECT = argument("correct", True)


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
        self._known = list(margin_names(change.trials))  # as the transaction began
        self.wanted = replace(recorder.region.settings.wanted, margins=tuple(self._known))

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
        return self._finish(Trial(len(self.trials), point), result, may_wait=may_wait)

    def admit(self, margins: Iterable[str]) -> None:
        """Those names of margins are known from here on, although no trial has them yet."""
        self._known += [
            name for name in map(self.wanted.margin_name, margins) if name not in self._known
        ]

    def keep(
        self, trial: Trial, outcomes: Mapping[str, float], noises: dict[str, float], correct: bool
    ) -> Trial:
        """A trial gets outcomes from a table that the study does not want, and their noises."""
        found = self._measured(self.find(trial.number), outcomes, correct)
        return self._put(replace(found, noises=found.noises | noises))

    def tell(
        self, trial: Trial | int, result: Result, params: Mapping[str, Any] | None, correct: bool
    ) -> Trial:
        """A trial gets its result, or a part of it; with `correct`, in the place of another."""
        found = self.find(trial)
        if is_ended_by_report(found) and not correct:
            if not stopping.is_result(self.recorder.region, self.trials, found, result.value):
                found = _noted(found, stopping.unused(found, result.value))
                found = self._annotated(found, result, correct)
                return self._put(self._measured(found, self._beside_objectives(result), correct))
            found = _noted(replace(found, finished=None), stopping.WENT_ON)
        elif found.state not in OPEN and not params and self._amends(found, result, correct):
            found = self._with_noise(self._annotated(found, result, correct), result)
            found = self._measured(found, checked_outcomes(self.wanted, result.value), correct)
            return self._put(self._checked(found))
        elif found.state not in OPEN:
            was = found.state + (f", with value {told(found)!r}" if found.values else "")
            if not correct:
                raise ValueError(
                    f"Trial {found.number} is already {was}. To replace that, tell with "
                    + _CORRECT
                    + "."
                )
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
        found = self._annotated(self.find(trial), result._replace(is_past=True), correct=False)
        found = self._measured(found, self._beside_objectives(result), correct=False)
        if found.state == "complete":
            found = self._checked(self._with_noise(found, result))
        return self._put(found)

    def withdraw(self, trial: Trial) -> Trial:
        """A trial that was started, and never run, is dropped or goes back to the queue."""
        found = self.find(trial.number)
        if found.state != "pending":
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
            found = _noted(found, stopping.WENT_ON)
        elif found.state != "pending":
            raise ValueError(f"Trial {found.number} is {found.state}, so it takes no report.")
        found = self._put(replace(found, curve=_merged(found.curve, points)))
        for step, value in points.items():
            if not is_finite(value) and found.state != "failed":
                self.note(found.number, f"It reported {value} at step {step}.")
                return self.end(found.number, "failed")
        return found

    def note(self, trial: Trial | int, sentence: str) -> Trial:
        """A trial's note gets one more sentence."""
        return self._put(_noted(self.find(trial), sentence))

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
        used = self.space.clean(kept | dict(params))
        if used == kept:
            return replace(trial, params=used)
        return replace(trial, params=used, candidate=None, planned=trial.planned or kept)

    def _annotated(self, trial: Trial, result: Result, correct: bool) -> Trial:
        """Constraints, info, a curve and times. What a correction leaves out stays as it was."""
        if result.constraints is not None:
            trial = self._constrained(trial, result.constraints, correct)
        if result.info is not None:
            trial = replace(trial, info=checked_info(result.info, trial.info))
        if result.curve:
            trial = replace(trial, curve=_merged(trial.curve, result.curve))
        now = None if result.is_past else datetime.now(UTC)
        finished = result.finished or trial.finished or now
        return replace(trial, started=result.started or trial.started, finished=finished)

    def _finish(
        self, trial: Trial, result: Result, correct: bool = False, may_wait: bool = False
    ) -> Trial:
        """If it `may_wait`, the trial stays pending until it has all of its outcomes."""
        objectives = self.wanted.objectives
        trial = self._with_noise(self._annotated(trial, result, correct), result)
        told = checked_outcomes(self.wanted, result.value)
        if is_failure(result.value):  # a part that was told before is not lost
            told = {name: math.nan for name in told if correct or name not in trial.outcomes}
            may_wait = False
        trial = marked(self._measured(trial, told, correct), self.wanted)
        missing = [name for name in objectives if name not in trial.outcomes]
        if result.is_stopped and trial.curve:
            return self._put(_without(replace(trial, state="stopped"), objectives))
        if not missing and all(map(math.isnan, trial.values.values())):
            return self._put(_without(replace(trial, state="failed"), objectives))
        if may_wait and not set(self.wanted.awaited) <= {*trial.outcomes, *told}:
            return self._put(self._checked(replace(trial, state="pending", finished=None)))
        if missing:
            raise ValueError(
                f"The result lacks {missing}. Tell NaN for one that could not be measured."
            )
        return self._put(self._checked(replace(trial, state="complete")))

    def _measured(self, trial: Trial, told: Mapping[str, float | None], correct: bool) -> Trial:
        """With those outcomes. Only a correction replaces a number, or by None removes one."""
        outcomes = dict(trial.outcomes)
        for name, value in told.items():
            if value is None and not correct:
                continue
            if _replaces(old := outcomes.get(name), value) and not correct:
                raise ValueError(
                    f"Trial {trial.number} already has {name} = {old!r}. To replace that, tell "
                    "with " + _CORRECT + "."
                )
            is_noted = name in self.wanted.objectives and trial.state != "pending"
            if _replaces(old, value) and not is_noted:
                trial = _noted(trial, f"Corrected; {name} was {old!r}.")
            if value is None:
                outcomes.pop(name, None)
            else:
                outcomes[name] = value
        order = dict.fromkeys([*self.wanted.declared, *outcomes])
        outcomes = {name: outcomes[name] for name in order if name in outcomes}
        is_margin = {*trial.margins, *self.wanted.margins}.__contains__
        return replace(trial, outcomes=outcomes, margins=tuple(filter(is_margin, outcomes)))

    def _amends(self, trial: Trial, result: Result, correct: bool) -> bool:
        """Whether a trial that has ended keeps its state, since only some of its outcomes change.

        Without `correct`, it can only be told what it lacked.
        """
        if trial.state == "dropped" or not hasattr(result.value, "keys") or result.is_stopped:
            return False
        told, held = checked_outcomes(self.wanted, result.value), trial.outcomes
        news = [name for name, value in told.items() if value != held.get(name)]
        if correct or trial.state != "complete":
            news = news if set(news).isdisjoint(self.wanted.objectives) else []
        if correct:
            return bool(news)
        is_new = (told[n] is not None and not _replaces(held.get(n), told[n]) for n in news)
        return bool(news) and all(is_new) and result.constraints is None

    def _beside_objectives(self, result: Result) -> dict[str, float | None]:
        """The result's other outcomes. A run that is stopped may return anything for the rest."""
        told = result.value if isinstance(result.value, Mapping) else {}
        others = set(self.wanted.names) - set(self.wanted.objectives)
        told = {name: value for name, value in told.items() if name in others}
        return checked_outcomes(self.wanted, told) if told else {}

    def _with_noise(self, trial: Trial, result: Result) -> Trial:
        if result.noise is None:
            return trial
        return replace(trial, noises=trial.noises | checked_noise(self.wanted, result.noise))

    def _checked(self, trial: Trial) -> Trial:
        for model in self.recorder.models:
            model.check(trial)
        return trial

    def _constrained(self, trial: Trial, given: Any, may_be_new: bool) -> Trial:
        """A new name would make every other trial infeasible, and is most often a misspelling."""
        told = self.wanted.renamed(checked_constraints(given))
        stated = self.wanted.stated
        for name in (name for name in told if stated.get(name, MARGIN) != MARGIN):
            raise ValueError(
                f"The study states a limit on {name!r}, so tell its value among the results, in "
                "its own units, and not as a margin."
            )
        own = {name: told.pop(name) for name in list(told) if name in stated}
        trial = self._measured(trial, own, may_be_new)
        if not may_be_new:  # only a trial that holds a name makes it known to the study
            told |= {n: math.nan for n in told if told[n] is None and n not in self._known}
        new = [n for n, margin in told.items() if margin is not None and n not in self._known]
        if new and (self._known or stated) and not may_be_new:
            raise ValueError(
                f"There is no constraint {new[0]!r}, only {[*stated, *self._known]}."
                f"{did_you_mean(new[0], [*stated, *self._known])} To add one, tell it with "
                + _CORRECT
                + ". A trial that lacks it will then not be feasible."
            )
        # Even in a correction, a name beside a known one that is left out is taken for a slip.
        absent = {n.casefold(): n for n in self._known if n not in told and not n.isdecimal()}
        for name in new:
            if close := get_close_matches(name.casefold(), absent, n=1):
                raise ValueError(
                    f"There is no constraint {name!r}. Did you mean {absent[close[0]]!r}? If it "
                    "is another constraint, give both."
                )
        if taken := [name for name in new if name in trial.outcomes and name not in trial.margins]:
            raise ValueError(
                f"Trial {trial.number} has an outcome {taken[0]!r}, which is no margin."
            )
        merged = trial.outcomes | told
        outcomes = {name: value for name, value in merged.items() if value is not None}
        margins = tuple(name for name in outcomes if name in told or name in trial.margins)
        names = self.wanted.margins
        if set(trial.margins) - set(margins):  # it may have been the last trial with one of them
            names = margin_names(other for other in self.trials if other.number != trial.number)
        if (names := tuple(dict.fromkeys([*names, *margins]))) != self.wanted.margins:
            check_limit(len(names) + len(stated), MAX_CONSTRAINTS, "constraints")
            self.wanted = replace(self.wanted, margins=names)
        return replace(trial, outcomes=outcomes, margins=margins)

    def _put(self, trial: Trial) -> Trial:
        check_limit(trial.number + 1, MAX_TRIALS, "trials")
        self._change.put(trial := marked(trial, self.wanted))
        return trial.copy()


def is_ended_by_report(trial: Trial) -> bool:
    diverged = trial.state == "failed" and not all(map(is_finite, trial.curve.values()))
    return diverged or trial.state == "stopped"


def _replaces(old: float | None, new: float | None) -> bool:
    return old is not None and not math.isnan(old) and old != new


def _without(trial: Trial, names: Sequence[str]) -> Trial:
    outcomes = {name: value for name, value in trial.outcomes.items() if name not in names}
    noises = {name: sd for name, sd in trial.noises.items() if name in outcomes}
    return replace(trial, outcomes=outcomes, noises=noises)


def _noted(trial: Trial, sentence: str) -> Trial:
    note = trial.note or ""
    return trial if sentence in note else replace(trial, note=f"{note} {sentence}".strip())


def _merged(curve: dict[float, Any], points: Mapping[float, Any]) -> dict[float, Any]:
    merged = curve | dict(sorted(points.items()))
    if min(points, default=math.inf) < next(reversed(curve), 0):  # steps nearly always rise
        merged = {step: merged[step] for step in sorted(merged)}
    check_limit(len(merged), MAX_CURVE_POINTS, "points on the curve")
    return merged


def told(trial: Trial) -> float | dict[str, float]:
    """The result, or the results by name."""
    return (trial.values or trial.outcomes) if trial.value is None else trial.value


def _overlaps(given: Trial, stored: Trial) -> bool:
    """A user may have taken parameters out of their copy, or added some, but changed none."""
    shared = given.params.keys() & stored.params.keys()
    return all(identity(given.params[name]) == identity(stored.params[name]) for name in shared)
