"""One evaluation, what is wanted of its outcomes, and the answers that a study gives."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, Literal

from bayeszoo.bo.constraints import MARGIN, Limit
from bayeszoo.bo.space.labels import did_you_mean, fresh

State = Literal["queued", "pending", "complete", "stopped", "failed", "dropped"]
Direction = Literal["minimize", "maximize"]
DIRECTIONS = ("minimize", "maximize", "minimise", "maximise")  # in either spelling
UNNAMED = "value"  # the name of the objective of a study that gives it none
NOTES = "notes"  # the entry of `info` that is the column for notes in a sheet
DURATION = "duration"  # as a cost, the seconds from an ask to its result, unless it is told

Cost = str | Callable[[dict[str, Any]], float]  # an outcome's name, or a function of the parameters


@dataclass(frozen=True)
class Wanted:
    """What a study wants of its outcomes, each by name: optimise it, limit it, or pay it.

    Attributes:
        objectives: Those to optimise.
        stated: The limits that the study states.
        cost: The one to pay, if the cost is an outcome.
        margins: Those that some trial was told in `constraints=`. Each must be at most 0.
    """

    objectives: tuple[str, ...] = (UNNAMED,)
    stated: Mapping[str, Limit] = field(default_factory=dict)
    cost: str | None = None
    margins: tuple[str, ...] = ()

    @cached_property
    def limits(self) -> dict[str, Limit]:
        """Of every limited outcome."""
        return dict.fromkeys(self.margins, MARGIN) | dict(self.stated)

    @cached_property
    def declared(self) -> list[str]:
        """The outcomes that the study's arguments name, the objectives first."""
        return list(dict.fromkeys([*self.objectives, *self.stated, *filter(None, [self.cost])]))

    @property
    def is_timed(self) -> bool:
        """Whether the study itself measures the cost. An objective is always told."""
        return self.cost == DURATION and DURATION not in self.objectives

    @cached_property
    def awaited(self) -> list[str]:
        """Those of the declared outcomes that a trial waits for."""
        return [name for name in self.declared if not (self.is_timed and name == DURATION)]

    @cached_property
    def names(self) -> list[str]:
        """Of all the outcomes, the objectives first."""
        return list(dict.fromkeys([*self.declared, *self.margins]))

    def among(self, trials: Iterable["Trial"]) -> "Wanted":
        """With the margins of those trials."""
        margins = margin_names(trials)
        return self if margins == self.margins else replace(self, margins=margins)

    def margin_name(self, name: str) -> str:
        """The outcome that a margin of that name is. It cannot be an objective, or the cost."""
        while name in self.objectives or name == self.cost:
            name += "_margin"
        return name

    def renamed(self, margins: Mapping[str, Any]) -> dict[str, Any]:
        """Those margins, each under its `margin_name`, unless another one has that already."""
        found = {}
        for name, margin in margins.items():
            new = self.margin_name(name)
            while new != name and new in margins:
                new = self.margin_name(new + "_margin")
            found[new] = margin
        return found


@dataclass(frozen=True)
class Trial:
    """A snapshot of one trial. `study.trials[number]` is always its present state.

    Attributes:
        number: Its position in the study.
        params: The active parameters, by name.
        state: "queued", "pending", "complete", "stopped" (by `report`), "failed" or "dropped".
        outcomes: All that was measured, by name and in your units. NaN could not be measured.
        noises: The outcomes' known standard deviations, by name.
        margins: The names of the outcomes that were told in `constraints=`.
        candidate: The row's position in the study's pool, or None.
        note: Why the trial failed, or which fallback suggested it.
        info: What else was told with the result, by name.
        started: When an ask returned it, in UTC; or None. Times take no part in `==`.
        finished: When it was told or dropped; or None.
        curve: What was reported, by step and in order of step: a number, or with several
            objectives a dictionary by name.
        fixed: The names of the parameters that its ask was given.
        designed: Whether its point came from the design, and not from a model.
        enqueued: Whether its point, or a part of it, came from the queue.
        planned: Its first point, if it was told with other `params`. It takes no part in `==`.
        wanted: What its study wants of each outcome. It takes no part in `==`.
    """

    number: int
    params: dict[str, Any]
    state: State = "pending"
    outcomes: dict[str, float] = field(default_factory=dict)
    noises: dict[str, float] = field(default_factory=dict)
    margins: tuple[str, ...] = ()
    candidate: int | None = None
    note: str | None = None
    info: dict[str, Any] = field(default_factory=dict)
    started: datetime | None = field(default=None, compare=False)
    finished: datetime | None = field(default=None, compare=False)
    curve: dict[float, Any] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    designed: bool = field(default=False, compare=False, repr=False)
    enqueued: bool = field(default=False, compare=False, repr=False)
    planned: dict[str, Any] | None = field(default=None, compare=False)
    wanted: Wanted = field(default=Wanted(), compare=False, repr=False, hash=False)

    @property
    def values(self) -> dict[str, float]:
        """The outcomes that are objectives."""
        return {
            name: self.outcomes[name] for name in self.wanted.objectives if name in self.outcomes
        }

    @property
    def value(self) -> float | None:
        """The objective as it was told; None if it has not been, or if there are several."""
        first, *others = self.wanted.objectives
        return None if others else self.outcomes.get(first)

    @property
    def noise(self) -> float | dict[str, float] | None:
        """The result's known standard deviation, or None. With several objectives, by name."""
        first, *others = self.wanted.objectives
        told = {name: self.noises[name] for name in (first, *others) if name in self.noises}
        return (told or None) if others else told.get(first)

    @property
    def constraints(self) -> dict[str, float] | None:
        """How far each limited outcome lies beyond its limit, which is at most 0 if it is met."""
        limits = dict.fromkeys(self.margins, MARGIN) | dict(self.wanted.stated)
        told = (name for name in limits if name in self.outcomes)
        return {name: limits[name].margin(self.outcomes[name]) for name in told} or None

    @property
    def unmeasured(self) -> tuple[str, ...]:
        """The limited outcomes that it lacks, if it has a result."""
        if not self.has_result or self.state == "stopped":
            return ()
        told = (*self.margins, *self.outcomes.keys() & self.wanted.stated.keys())
        return tuple(name for name in self.wanted.limits if name not in told)

    @property
    def awaited(self) -> tuple[str, ...]:
        """The outcomes that it still waits for, if it is pending."""
        names = self.wanted.awaited if self.state == "pending" else []
        return tuple(name for name in names if name not in self.outcomes)

    @property
    def feasible(self) -> bool:
        """Whether every limited outcome was measured, and keeps its limit."""
        margins = (self.constraints or {}).values()
        return not self.unmeasured and all(margin <= 0 for margin in margins)

    @property
    def has_result(self) -> bool:
        """Whether it has something for a model: it has ended well, or a part of it is told."""
        is_partial = self.state == "pending" and bool(self.outcomes)
        return is_partial or self.state in ("complete", "stopped")

    def curve_of(self, objective: str) -> dict[float, float]:
        """What was reported of that objective, by step."""
        if not isinstance(next(iter(self.curve.values()), None), dict):
            return self.curve
        return {step: told[objective] for step, told in self.curve.items() if objective in told}

    def copy(self) -> "Trial":
        """A snapshot whose dictionaries can be changed without harm."""
        nested = {n: fresh(v) for n, v in vars(self).items() if type(v) is dict and n != "curve"}
        is_flat = len(self.wanted.objectives) == 1  # then a long curve is copied quickly
        return replace(self, curve=self.curve.copy() if is_flat else fresh(self.curve), **nested)


def with_only(trial: Trial, name: str) -> Trial:
    """The trial as a study would hold it whose one objective is that outcome."""
    if trial.wanted.objectives == (name,):
        return trial
    curve = trial.curve_of(name) if name in trial.wanted.objectives else {}
    trial = replace(trial, curve=curve, margins=tuple(n for n in trial.margins if n != name))
    if trial.state == "complete" and math.isnan(trial.outcomes.get(name, 0.0)):
        outcomes = {other: value for other, value in trial.outcomes.items() if other != name}
        return replace(trial, state="failed", outcomes=outcomes)
    has_nothing = name not in trial.outcomes and not trial.curve
    if trial.state == "stopped" and name in trial.outcomes:
        return replace(trial, state="complete")
    is_over = trial.state in ("complete", "stopped")
    return replace(trial, state="dropped") if is_over and has_nothing else trial


def is_finite(reported: float | Mapping[str, float]) -> bool:
    """Whether a point of a curve is finite, in every objective that it has."""
    values = reported.values() if isinstance(reported, Mapping) else [reported]
    return all(map(math.isfinite, values))


def is_numeric(value: object) -> bool:
    """Whether an entry of `info` is one that a model can take: a finite number, or a boolean."""
    return isinstance(value, int | float) and abs(value) < 2**63


def known(wanted: Wanted, name: str) -> str:
    """That outcome's name, checked."""
    if name not in wanted.names:
        what = "objective" if len(wanted.names) == len(wanted.objectives) else "outcome"
        hint = did_you_mean(name, wanted.names)
        raise ValueError(f"There is no {what} {name!r}, only {wanted.names}.{hint}")
    return name


def by_position(margins: Iterable[Any]) -> dict[str, Any]:
    """A list of constraints by name. Each one's name is its position."""
    return {str(position): margin for position, margin in enumerate(margins)}


def margin_names(trials: Iterable[Trial]) -> tuple[str, ...]:
    """A study's margins: those that any trial holds which has not been dropped."""
    told = {trial.margins: None for trial in trials if trial.margins and trial.state != "dropped"}
    return tuple(dict.fromkeys(chain.from_iterable(told)))


def marked(trial: Trial, wanted: Wanted) -> Trial:
    """The trial, knowing what is wanted of it, and with its duration if that is the cost."""
    if wanted.is_timed and DURATION not in trial.outcomes and (took := _seconds(trial)) is not None:
        trial = replace(trial, outcomes=trial.outcomes | {DURATION: took})
    return trial if trial.wanted is wanted else replace(trial, wanted=wanted)


def untimed(trial: Trial) -> Trial:
    """Without its duration, if that is only what `marked` has measured."""
    if not trial.wanted.is_timed or trial.outcomes.get(DURATION, math.nan) != _seconds(trial):
        return trial
    return replace(trial, outcomes={n: v for n, v in trial.outcomes.items() if n != DURATION})


def _seconds(trial: Trial) -> float | None:
    if trial.state in ("complete", "stopped", "failed") and trial.started and trial.finished:
        return max((trial.finished - trial.started).total_seconds(), 0.0)
    return None


def all_marked(trials: Sequence[Trial], wanted: Wanted) -> list[Trial]:
    """The same for all of a study's trials, each of which must keep the others' margins too.

    It is quick for those that have this very object for their `wanted` already.
    """
    trials = [t if t.wanted is wanted else _without_clash(t, wanted) for t in trials]
    wanted = wanted.among(trials)
    return [trial if trial.wanted is wanted else marked(trial, wanted) for trial in trials]


def _without_clash(trial: Trial, wanted: Wanted) -> Trial:
    """In an older file, a trial with no result may hold a margin under an objective's name."""
    if set(trial.margins).isdisjoint(wanted.objectives):
        return trial
    others = {name: value for name, value in trial.outcomes.items() if name not in trial.margins}
    margins = wanted.renamed({name: trial.outcomes[name] for name in trial.margins})
    return replace(trial, outcomes=others | margins, margins=tuple(margins))


@dataclass(frozen=True)
class Recommendation:
    """A trial, with the model's mean, sd and 95% interval for the noise-free objective there.

    With several objectives, each of those four is a dictionary by name.
    """

    number: int | None  # None for a point that has not been tried
    params: dict[str, Any]
    mean: Any
    sd: Any
    lower: Any
    upper: Any
    chance_feasible: float = 1.0  # that it truly keeps every constraint, by their models


@dataclass(frozen=True)
class Headroom:
    """How much better than the recommended trial the best point may be, in the user's units.

    Attributes:
        mean: The posterior mean of that gain; infinite if there is nothing to go by.
        upper: The gain is below this with a chance of 95%. It is infinite if there is a `doubt`.
        doubt: Why the model is too poor to know, or None.
    """

    mean: float
    upper: float
    doubt: str | None = None

    def __str__(self) -> str:
        if self.doubt:
            opening = "It is too early to know" if math.isinf(self.mean) else "It is not known"
            return f"{opening} what more trials could gain: {self.doubt}."
        return f"More trials could gain about {self.mean:.2g}, and at most {self.upper:.2g} (95%)."


def parse_direction(direction: object) -> Direction:
    """Either spelling of a direction, in the one that we store."""
    if direction in ("minimize", "minimise"):
        return "minimize"
    if direction in ("maximize", "maximise"):
        return "maximize"
    raise ValueError(f"The direction must be 'minimize' or 'maximize', but it is {direction!r}.")


def sign(direction: Direction) -> float:
    """The factor that turns a result into a loss, for which lower is better."""
    return 1.0 if direction == "minimize" else -1.0
