"""One evaluation of the objective, and the direction in which results get better."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime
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
        value: The result as it was told; None if there is none, or if there are several.
        noise: The result's known standard deviation, or None. With several objectives, by name.
        constraints: As a tuple or by name, as told. The trial is feasible if all are at most 0.
        candidate: The row's position in the study's pool, or None.
        note: Why the trial failed, or which fallback suggested it.
        info: What else was told with the result, by name.
        values: The results, by objective. One that could not be measured is NaN.
        started: When an ask returned it, in UTC; or None. Times take no part in `==`.
        finished: When it was told or dropped; or None.
        curve: The values that were reported, by step and in order of step.
        fixed: The names of the parameters that its ask was given.
        planned: Its first point, if it was told with other `params`. It takes no part in `==`.
    """

    number: int
    params: dict[str, Any]
    state: State = "pending"
    value: float | None = None
    noise: float | dict[str, float] | None = None
    constraints: tuple[float, ...] | dict[str, float] | None = None
    candidate: int | None = None
    note: str | None = None
    info: dict[str, Any] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    started: datetime | None = field(default=None, compare=False)
    finished: datetime | None = field(default=None, compare=False)
    curve: dict[float, float] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    planned: dict[str, Any] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.value is not None and not self.values:
            object.__setattr__(self, "values", {UNNAMED: self.value})

    @property
    def feasible(self) -> bool:
        """Whether no outcome constraint is broken."""
        return all(value <= 0 for value in named_constraints(self).values())

    def copy(self) -> "Trial":
        """A snapshot whose dictionaries can be changed without harm."""
        return replace(self, **{n: fresh(v) for n, v in vars(self).items() if type(v) is dict})


def with_only(trial: Trial, objective: str) -> Trial:
    """The trial as a study of that one objective would hold it."""
    if len(trial.values) < 2:
        return trial
    value, noise = trial.values[objective], noise_of(trial, objective)
    if math.isnan(value) and trial.state == "complete":
        return replace(trial, state="failed", values={}, noise=None)
    return replace(trial, value=value, values={objective: value}, noise=noise)


def noise_of(trial: Trial, objective: str) -> float | None:
    """The known standard deviation of that result."""
    return trial.noise.get(objective) if isinstance(trial.noise, dict) else trial.noise


def is_numeric(value: object) -> bool:
    """Whether an entry of `info` is one that a model can take: a finite number, or a boolean."""
    return isinstance(value, int | float) and abs(value) < 2**63


def named_constraints(trial: Trial) -> dict[str, float]:
    """The constraints that were told, by name. In a list, a constraint's name is its position."""
    if isinstance(trial.constraints, dict):
        return trial.constraints
    return {str(index): value for index, value in enumerate(trial.constraints or ())}


@dataclass(frozen=True)
class Recommendation:
    """A trial, with the model's mean, sd and 95% interval for the noise-free objective there."""

    number: int | None  # None for a point that has not been tried
    params: dict[str, Any]
    mean: float
    sd: float
    lower: float
    upper: float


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
