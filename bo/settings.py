"""Everything about an optimisation that stays the same from one trial to the next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

from bayeszoo.bo.driver.scaling import SCALERS, Scaler
from bayeszoo.bo.limits import MAX_TRIALS
from bayeszoo.bo.space import Choice, Floats, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.trial import Direction, Trial, sign

ACQUISITIONS = ("log_ei", "confidence_bound", "thompson")


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """The arguments of `Study`, checked. The model comes apart, since loading it needs JAX."""

    space: Space
    direction: Direction = "minimize"
    seed: int = 0
    scaling: str | None = None
    pool: list[Params] | None = None
    acquisition: str | Callable[..., Any] = "log_ei"
    feasible: Callable[[Params], bool] | None = None
    num_draws: int | None = None
    initial_trials: int | None = None
    repeats: bool = False

    def __post_init__(self) -> None:
        if self.scaling is not None:
            _check_name("scaling", self.scaling, tuple(SCALERS))
        if not callable(self.acquisition):
            _check_name("acquisition", self.acquisition, ACQUISITIONS)
        if self.feasible is not None and not callable(self.feasible):
            raise TypeError("`feasible` must be a function from parameters to True or False.")
        for name, least in {"seed": 0, "num_draws": 1, "initial_trials": 0}.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(getattr(self, name), name, least))

    @cached_property
    def encoding(self) -> Encoding:
        """Onto the unit cube."""
        return Encoding(self.space)

    @cached_property
    def listed(self) -> Floats | None:
        """The codes of the pool's rows, or of every point if the space is finite and small."""
        points = self.space.grid(MAX_TRIALS) if self.pool is None else self.pool
        return None if points is None else self.encoding.codes(points)

    @cached_property
    def listed_keys(self) -> list[bytes]:
        return [] if self.listed is None else self.encoding.keys(self.listed)

    def admits(self, trial: Trial) -> bool:
        """Whether a trial may count as the best: complete, feasible, and inside today's space."""
        if trial.state != "complete" or not trial.feasible or not self.space.contains(trial.params):
            return False
        return self.feasible is None or bool(self.feasible(dict(trial.params)))

    def view(self, model: Any) -> "View":
        """How `model` sees points and results. It may carry a `space` and a `scaling`."""
        frame, own = getattr(model, "space", None), getattr(model, "scaling", None)
        if frame is not None:
            frame = Space(frame)
            _check_same_parameters(self.space, frame)
        if own is not None and self.scaling not in (None, own):
            raise ValueError("This model carries its own scaling, so leave `scaling` out.")
        scaling = self.scaling or own or "standard"
        if not callable(scaling):
            _check_name("scaling", scaling, tuple(SCALERS))
        is_raw = scaling == "raw"
        return View(
            model=getattr(model, "surrogate", model),
            encoding=Encoding(self.space, frame, is_raw),
            scaler=scaling if callable(scaling) else SCALERS[scaling],
            orientation=sign(self.direction) if is_raw else 1.0,
            sampler=getattr(model, "sampler_options", {}),
            informed=frame is not None,
        )


@dataclass(frozen=True)
class View:
    """A model, with the way to turn points and losses into its `x` and `y`."""

    model: Callable[..., Any]
    encoding: Encoding
    scaler: Scaler
    orientation: float  # -1 if a higher `y` is better
    sampler: dict[str, Any]
    informed: bool  # whether it knows the space before any result

    def scaled_like(self, other: "View") -> "View":
        return replace(self, scaler=other.scaler, orientation=other.orientation)


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number from {least} up, but it is {value!r}.")
    return int(value)


def _check_name(what: str, name: Any, known: tuple[str, ...]) -> None:
    if name not in known:
        raise ValueError(
            f"Unknown {what} {name!r}; choose from {list(known)}.{did_you_mean(name, known)}"
        )


def _check_same_parameters(space: Space, learned: Space) -> None:
    shared = [name for name in space if name in learned]
    differences = {
        "the model has not seen": [name for name in space if name not in learned],
        "the space lacks": [name for name in learned if name not in space],
        "a Choice in one is a number in the other for": [
            n for n in shared if isinstance(space[n], Choice) != isinstance(learned[n], Choice)
        ],
    }
    found = "; ".join(f"{what} {names}" for what, names in differences.items() if names)
    if found:
        raise ValueError(f"The space does not match the one that the model learned on: {found}.")
