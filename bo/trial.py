"""One evaluation of the objective, and the direction in which results get better."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain
from typing import Any, Literal

from bayeszoo.bo.space.labels import fresh

State = Literal["queued", "pending", "complete", "stopped", "failed", "dropped"]
Direction = Literal["minimize", "maximize"]
UNNAMED = "value"  # the name of the objective of a study that gives it none


@dataclass(frozen=True)
class Trial:
    """A snapshot of one trial. `study.trials[number]` is always its present state.

    Attributes:
        number: Its position in the study.
        params: The active parameters, by name.
        state: "queued", "pending", "complete", "stopped" (by `report`), "failed" or "dropped".
        values: The results, by objective. One that could not be measured is NaN.
        noises: The results' known standard deviations, by objective.
        constraints: The margins that were told, by name; or None. Each is at most 0 if met.
        candidate: The row's position in the study's pool, or None.
        note: Why the trial failed, or which fallback suggested it.
        info: What else was told with the result, by name.
        started: When an ask returned it, in UTC; or None. Times take no part in `==`.
        finished: When it was told or dropped; or None.
        curve: The values that were reported, by step and in order of step.
        fixed: The names of the parameters that its ask was given.
        planned: Its first point, if it was told with other `params`. It takes no part in `==`.
        unmeasured: The study's constraints that it lacks, if it is complete. It takes no part
            in `==`.
    """

    number: int
    params: dict[str, Any]
    state: State = "pending"
    values: dict[str, float] = field(default_factory=dict)
    noises: dict[str, float] = field(default_factory=dict)
    constraints: dict[str, float] | None = None
    candidate: int | None = None
    note: str | None = None
    info: dict[str, Any] = field(default_factory=dict)
    started: datetime | None = field(default=None, compare=False)
    finished: datetime | None = field(default=None, compare=False)
    curve: dict[float, float] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    planned: dict[str, Any] | None = field(default=None, compare=False)
    unmeasured: tuple[str, ...] = field(default=(), compare=False)

    @property
    def value(self) -> float | None:
        """The result as it was told; None if there is none, or if there are several."""
        return next(iter(self.values.values())) if len(self.values) == 1 else None

    @property
    def noise(self) -> float | dict[str, float] | None:
        """The result's known standard deviation, or None. With several objectives, by name."""
        if len(self.values) > 1:
            return dict(self.noises) or None
        return next(iter(self.noises.values()), None)

    @property
    def feasible(self) -> bool:
        """Whether every outcome constraint was measured, and is met."""
        margins = (self.constraints or {}).values()
        return not self.unmeasured and all(margin <= 0 for margin in margins)

    def copy(self) -> "Trial":
        """A snapshot whose dictionaries can be changed without harm."""
        nested = {n: fresh(v) for n, v in vars(self).items() if type(v) is dict and n != "curve"}
        return replace(self, curve=self.curve.copy(), **nested)  # a curve is flat, and may be long


def with_only(trial: Trial, objective: str) -> Trial:
    """The trial as a study of that one objective would hold it."""
    if len(trial.values) < 2:
        return trial
    value = trial.values[objective]
    if math.isnan(value) and trial.state == "complete":
        return replace(trial, state="failed", values={}, noises={})
    noises = {name: sd for name, sd in trial.noises.items() if name == objective}
    return replace(trial, values={objective: value}, noises=noises)


def is_numeric(value: object) -> bool:
    """Whether an entry of `info` is one that a model can take: a finite number, or a boolean."""
    return isinstance(value, int | float) and abs(value) < 2**63


def by_position(margins: Iterable[Any]) -> dict[str, Any]:
    """A list of constraints by name. Each one's name is its position."""
    return {str(position): margin for position, margin in enumerate(margins)}


def constraint_names(trials: Iterable[Trial]) -> list[str]:
    """A study's outcome constraints: those that any trial holds which has not been dropped."""
    told = (t.constraints for t in trials if t.constraints and t.state != "dropped")
    return list(dict.fromkeys(chain.from_iterable(told)))


def marked(trial: Trial, constraints: Sequence[str]) -> Trial:
    """The trial, knowing which of those constraints it lacks."""
    told = trial.constraints or {}
    lacking = tuple(n for n in constraints if n not in told) if trial.state == "complete" else ()
    return trial if lacking == trial.unmeasured else replace(trial, unmeasured=lacking)


def all_marked(trials: Sequence[Trial]) -> list[Trial]:
    """The trials, each knowing which of the others' constraints it lacks."""
    names = constraint_names(trials)
    return [marked(t, names) if names or t.unmeasured else t for t in trials]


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
            return f"It is too early to know what more trials could gain: {self.doubt}."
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
