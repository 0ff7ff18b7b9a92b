"""What is wanted of each result: more, less, or a certain value."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.limits import MAX_OBJECTIVES, check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Floats, as_number
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.units import checked_unit
from bayeszoo.bo.trial import UNNAMED, Direction, parse_direction, sign

# The other columns of a study's and a history's tables.
_RESERVED = (
    "number",
    "state",
    "noise",
    "note",
    "candidate",
    "started",
    "finished",
    "task",
    "curve",
)


@dataclass(frozen=True)
class Objective:
    """One of a study's objectives.

    Args:
        direction: "minimize" or "maximize"; by default its learned model's, else to minimise.
        target: Come close to this value. The result is still told and modelled as measured.
        threshold: The worst value of any interest. With a target, the values of interest are
            those that are nearer than this one, on either side.
        bounds: What the result can be at all, such as (0, 100) for a yield. None leaves an end
            open. Predictions stay inside. A result outside is kept, and is never the best.
        weight: How much it counts beside the other objectives, when a study recommends one trial.
        model: Its own model, as for `Study`.
        unit: Such as "%". It labels sheets and plots, and a sheet in another unit is refused.
    """

    direction: str | None = None
    _: KW_ONLY
    target: float | None = None
    threshold: float | None = None
    bounds: tuple[float | None, float | None] | None = None
    weight: float = 1.0
    model: Callable[..., Any] | str | None = field(default=None, compare=False)
    unit: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", checked_unit(self.unit))
        if self.direction is not None:
            object.__setattr__(self, "direction", parse_direction(self.direction))
        if self.direction is not None and self.target is not None:
            raise ValueError("An objective has a direction or a target, not both.")
        if self.bounds is not None:
            if not isinstance(self.bounds, list | tuple) or len(self.bounds) != 2:
                raise TypeError(f"`bounds` must look like (0, 100), but is {self.bounds!r}.")
            ends = tuple(end if end is None else as_number(end, "A bound") for end in self.bounds)
            object.__setattr__(self, "bounds", ends)
        object.__setattr__(self, "weight", as_number(self.weight, "The weight"))
        if not 0 < self.weight < math.inf:
            raise ValueError(f"The weight must be finite and above 0, but it is {self.weight}.")
        low, high = self.limits
        if not low < high:
            raise ValueError(f"The lower of the bounds must come first, but got {self.bounds}.")
        for name in ("target", "threshold"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, value := as_number(value, f"The {name}"))
                if not (math.isfinite(value) and low <= value <= high):
                    raise ValueError(f"The {name} must be finite and within the bounds: {value}.")
        if self.target is not None and self.target == self.threshold:
            raise ValueError("The threshold must differ from the target.")
        if self.direction and self.threshold == (low if self.direction == "minimize" else high):
            raise ValueError(
                f"Nothing can beat the threshold {self.threshold}, which is the bound. Give the "
                "worst value of interest, or tell this result as a constraint."
            )

    @property
    def sense(self) -> Direction:
        """The direction; with a target, that of the distance from it."""
        return parse_direction(self.direction or "minimize")

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds, with infinity for an open end."""
        low, high = self.bounds or (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high

    def loss(self, values: Floats | float) -> Floats:
        """Results as numbers for which lower is better."""
        if self.target is not None:
            return np.asarray(np.abs(np.subtract(values, self.target)), float)
        return np.asarray(np.multiply(values, sign(self.sense)), float)


Objectives = Mapping[str, Objective]


def to_keep(limit: Limit) -> Objective:
    """The way to keep a limit, which says on which side the bad results lie."""
    if math.isfinite(limit.low) and math.isfinite(limit.high):
        return Objective(target=limit.low / 2 + limit.high / 2)
    return Objective("maximize" if math.isfinite(limit.low) else "minimize")


def check_not_reserved(name: str, what: str) -> None:
    """Raise if a study's tables have another use for that name. `what` is "An objective", say."""
    if name.casefold() in _RESERVED:
        raise ValueError(f"{what} cannot be called {name!r}: a study uses that name.")


def parse_objectives(given: object) -> dict[str, Objective]:
    """The user's dictionary, in which a direction stands for an `Objective`."""
    if not isinstance(given, Mapping) or not given:
        raise TypeError(
            "`objectives` must look like {'yield': 'maximize', 'cost': 'minimize'}, but it is "
            f"{given!r}."
        )
    check_limit(len(given), MAX_OBJECTIVES, "objectives")
    found = {}
    for name, wanted in given.items():
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"An objective's name must be text, but one is {name!r}.")
        check_not_reserved(name, "An objective")
        if name.casefold() == UNNAMED and len(given) > 1:
            raise ValueError(f"An objective cannot be called {name!r}: a study uses that name.")
        try:
            is_whole = isinstance(wanted, Objective)
            found[name] = wanted if is_whole else Objective(parse_direction(wanted))
        except ValueError as error:
            raise ValueError(f"Objective {name!r}: {error}") from None
    return found


def directed(objective: Objective, direction: str | None) -> Objective:
    """With that direction, if it has neither one nor a target."""
    is_open = objective.direction is None and objective.target is None
    return replace(objective, direction=direction) if is_open else objective


def with_thresholds(objectives: Iterable[Objective], reference: Floats) -> Floats:
    """Those losses, one for each objective, with that of its threshold wherever it has one."""
    pairs = zip(objectives, reference, strict=True)
    return np.array([loss if o.threshold is None else o.loss(o.threshold) for o, loss in pairs])


def in_words(objectives: Objectives) -> str:
    """In words, such as "maximize yield and bring pH to 7"."""
    return " and ".join(
        f"{each.sense} {name}".removesuffix(f" {UNNAMED}")
        if each.target is None
        else f"bring {name} to {each.target:.15g}"
        for name, each in objectives.items()
    )


def sole(objectives: Objectives, advice: str) -> Objective:
    """The one objective. If there are several, the error gives that advice."""
    if len(objectives) > 1:
        raise ValueError(f"There are several objectives, {list(objectives)}. " + advice)
    return next(iter(objectives.values()))


def pick(objectives: Objectives, name: str | None) -> str:
    """That objective's name, checked; by default the only one's."""
    if name is None:
        sole(objectives, "Name one with " + argument("objective") + ".")
        return next(iter(objectives))
    if name not in objectives:
        raise ValueError(
            f"There is no objective {name!r}, only {list(objectives)}."
            + did_you_mean(name, objectives)
        )
    return name
