"""A study's arguments, checked: all that stays the same from one trial to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

from bayeszoo.bo.objective import Objective, Objectives
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.trial import UNNAMED

ACQUISITIONS = ("log_ei", "confidence_bound", "thompson", "explore")
SCALINGS = ("standard", "warped", "ranks", "raw")
DEFAULT_MODEL = "NearlyAdditiveGP"

Model = Callable[..., Any]  # a NumPyro function (x, y=None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The arguments of `Study`. The models come apart, since loading one needs JAX."""

    space: Space
    objectives: Objectives = field(default_factory=lambda: {UNNAMED: Objective("minimize")})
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
        object.__setattr__(self, "rule_texts", self.rules.texts)

    def only(self, objective: str) -> "Settings":
        return replace(self, objectives={objective: self.objectives[objective]})

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.space, self.rule_texts)


def whole_number(value: object, name: str, least: int) -> int:
    """The argument `name` as an int, if it is one from `least` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number from {least} up, but it is {value!r}.")
    return int(value)


def check_name(what: str, name: object, known: tuple[str, ...]) -> None:
    """Raise unless `name` is among the known ones."""
    if name not in known:
        raise ValueError(
            f"Unknown {what} {name!r}; choose from {list(known)}.{did_you_mean(name, known)}"
        )
