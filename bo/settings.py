"""A study's arguments, checked: all that stays the same from one trial to the next."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

from bayeszoo.bo.constraints import parse_constraints
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective, Objectives, check_not_reserved, to_keep
from bayeszoo.bo.space import Params, Space, as_number
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.space.units import checked_unit
from bayeszoo.bo.trial import UNNAMED, Cost, Wanted

ACQUISITIONS = ("log_ei", "confidence_bound", "thompson", "explore")
SCALINGS = ("standard", "warped", "ranks", "raw")
DEFAULT_MODEL = "NearlyAdditiveGP"
# Beside "value", these keys of what an objective returns are the arguments of `tell`.
TELL_KEYS = ("noise", "constraints", "info", "params", "correct")

Model = Callable[..., Any]  # a NumPyro function (x, y=None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The arguments of `Study`. The models come apart, since loading one needs JAX."""

    space: Space
    objectives: Objectives = field(default_factory=lambda: {UNNAMED: Objective("minimize")})
    constraints: Sequence[str] = ()
    cost: Cost | None = None
    outcome_units: Mapping[str, str] = field(default_factory=dict)  # the argument `units`
    seed: int = 0
    scaling: str | None = None
    rule_texts: Sequence[str] = ()
    pool: list[Params] | None = None
    acquisition: str | Callable[..., Any] = "log_ei"
    feasible: Callable[[Params], bool] | None = None
    num_draws: int | None = None
    initial_trials: int | None = None
    repeats: bool = False

    def __post_init__(self) -> None:
        if self.scaling is not None:
            check_name("scaling", self.scaling, SCALINGS)
        if not callable(self.acquisition):
            check_name("acquisition", self.acquisition, ACQUISITIONS)
        if self.feasible is not None and not callable(self.feasible):
            raise TypeError("`feasible` must be a function from parameters to True or False.")
        for name, least in {"seed": 0, "num_draws": 1, "initial_trials": 0}.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(getattr(self, name), name, least))
        check_cost(self.cost)
        if isinstance(self.constraints, str):
            object.__setattr__(self, "constraints", [self.constraints])
        for name in self.wanted.declared[len(self.objectives) :]:
            self._check_outcome(name)
        object.__setattr__(self, "constraints", tuple(self.constraints))
        object.__setattr__(self, "rule_texts", self.rules.texts)

    @cached_property
    def units(self) -> dict[str, str]:
        """Of the parameters and the outcomes that have one, by name."""
        found = {name: each.unit for name, each in self.objectives.items() if each.unit}
        found = {**self.outcome_units, **found, **{n: p.unit or "" for n, p in self.space.items()}}
        return {name: unit for name, unit in found.items() if unit}

    @cached_property
    def wanted(self) -> Wanted:
        cost = self.cost if isinstance(self.cost, str) else None
        return Wanted(tuple(self.objectives), parse_constraints(self.constraints), cost)

    def stated_cost(self, params: Params) -> float:
        """What the user's function says that the point costs."""
        assert callable(self.cost)
        cost = as_number(self.cost(dict(params)), "What the `cost` function returns")
        if not 0 <= cost < math.inf:
            raise ValueError(f"A cost must be finite, and 0 or more, but it is {cost} at {params}.")
        return cost

    def only(self, name: str, wanted: Wanted) -> "Settings":
        """With that outcome for its one objective. The limits and the cost stay."""
        objectives = {name: self.preference(name, wanted)}
        return replace(self, objectives=objectives, outcome_units=self.units)

    def preference(self, name: str, wanted: Wanted) -> Objective:
        """Which of that outcome's values are better, whatever is wanted of it."""
        if name in self.objectives:
            return self.objectives[name]
        found = to_keep(wanted.limits[name]) if name in wanted.limits else Objective("minimize")
        return replace(found, bounds=(0, None)) if name == wanted.cost else found

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.space, self.rule_texts, self.wanted.declared)

    def _check_outcome(self, name: str) -> None:
        """Raise unless an outcome that is only limited or paid may have that name."""
        check_not_reserved(name, "An outcome")
        if not name.strip() or name.casefold() in (*TELL_KEYS, UNNAMED):
            raise ValueError(f"An outcome cannot be called {name!r}: a study uses that name.")
        if name in self.space and name == self.cost:
            raise ValueError(
                f"The cost {name!r} is a parameter, and not an outcome. To pay its value, give the "
                f"Python function `lambda params: params[{name!r}]`."
            )
        if name in self.space:
            raise ValueError(
                f"{name!r} is a parameter, and constraints are on outcomes, which an evaluation "
                "measures. State a condition on parameters in " + argument("rules") + "."
            )
        others = (other for other in (*self.wanted.declared, *self.space) if other != name)
        if twin := next((other for other in others if other.casefold() == name.casefold()), None):
            raise ValueError(f"{name!r} and {twin!r} differ only in their letter case. Use one.")


def whole_number(value: object, name: str, least: int) -> int:
    """The argument `name` as an int, if it is one from `least` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number from {least} up, but it is {value!r}.")
    return int(value)


def parse_units(given: object, settings: Settings) -> dict[str, str]:
    """The argument `units`, for a study with those settings."""
    if not isinstance(given, Mapping):
        raise TypeError(f"`units` must look like {{'impurity': '%'}}, but it is {given!r}.")
    found = {name: checked_unit(unit) for name, unit in given.items()}
    for name, unit in found.items():
        if name not in settings.wanted.declared and name in settings.space:
            raise ValueError(
                f"`units` is for outcomes. Give the parameter {name!r} its own `unit`."
            )
        if name not in settings.outcome_units:  # it may stay after its limit has gone
            check_name("outcome in `units`:", name, tuple(settings.wanted.declared))
        if name in settings.objectives and settings.objectives[name].unit not in (None, unit):
            own = settings.objectives[name].unit
            raise ValueError(f"{name!r} has the unit {own!r}, but `units` says {unit!r}.")
    return {name: unit for name, unit in found.items() if unit}


def check_cost(cost: object) -> None:
    """Raise unless it can be the argument `cost`."""
    if not (cost is None or callable(cost) or (isinstance(cost, str) and cost)):
        raise TypeError(
            "`cost` must be an outcome's name, 'duration', or a function of the parameters, "
            f"but it is {cost!r}."
        )


def check_name(what: str, name: object, known: tuple[str, ...]) -> None:
    """Raise unless `name` is among the known ones."""
    if name not in known:
        raise ValueError(
            f"Unknown {what} {name!r}; choose from {list(known)}.{did_you_mean(name, known)}"
        )
