"""What a model declares about itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

from bayeszoo.bo.scaling.maps import Scaler
from bayeszoo.bo.settings import Model
from bayeszoo.bo.space import Parameter, Space
from bayeszoo.bo.trial import Direction, parse_direction

# For so many results an informed model keeps its history's scaling, explores less, and makes no
# local asks.
HEAD_START = 15


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All that the driver knows of a model, beside calling it.

    Attributes:
        function: The NumPyro function to compile.
        scaling: How results must reach it, if it says: a name, or a function of the losses.
        space: The space whose bounds, options and order define its columns, if it has its own.
        adapts: Whether it is matched by name to any other space.
        default: If it expects no space in particular: a parameter's usual value, or None, from
            its name and range.
        known: For a choice, the options that it knows before any result.
        direction: Which way results get better, if it knows.
        bounds: Those that its history stated for the results, as in an `Objective`.
        informed: Whether it knows the space before any result, and so needs no design.
        has_units: Whether its predictions are in the user's units even then.
        has_modes: Whether its posterior has many modes. Answers for a user then come from a
            population, unless its `sampler` asks for plain HMC.
        sampler: Its own `num_leapfrog`, `step_size` and `target_accept_prob`.
        remarks: What the user should hear once.
    """

    function: Model
    scaling: str | Scaler | None = None
    space: Mapping[str, Parameter] | None = None
    adapts: bool = False
    default: Callable[[str, Parameter], Any] | None = None
    known: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    direction: Direction | None = None
    bounds: tuple[float | None, float | None] | None = None
    informed: bool = False
    has_units: bool = False
    has_modes: bool = False
    sampler: Mapping[str, Any] = field(default_factory=dict)
    remarks: Sequence[str] = ()

    @property
    def needs_scaling(self) -> bool:
        """Whether only its own will do. The standardising ones can stand in for each other."""
        return callable(self.scaling) or self.scaling == "raw"

    def check_direction(self, direction: Direction, source: str) -> None:
        """Raise if the model has learned the other direction than `source` says."""
        if self.direction not in (None, direction):
            raise ValueError(
                f"The directions conflict: {source} says {direction}, but the model learned to "
                f"{self.direction}."
            )


@runtime_checkable
class Declares(Protocol):
    """A model that states its facts itself."""

    def declared_facts(self, space: Space | None = None) -> Facts: ...


def facts_of(model: Model, searched: Space | None = None) -> Facts:
    """The model's facts. A plain function declares them as attributes: `model.scaling = "raw"`."""
    if isinstance(model, Declares):
        return model.declared_facts(searched)
    scaling, space, direction = (_declared(model, n) for n in ("scaling", "space", "direction"))
    wrapped = _declared(model, "declared_facts")  # those of a learned model inside it
    return replace(
        wrapped() if wrapped else Facts(function=model),
        function=model,
        scaling=scaling,
        space=space,
        adapts=False,
        default=None,
        direction=direction and parse_direction(direction),
        informed=space is not None,
        has_units=space is not None and direction is not None,
    )


def _declared(model: Any, name: str) -> Any:
    """The attribute of the model, or of the one inside a `partial`, a handler or a decorator."""
    inner = model.func if isinstance(model, partial) else getattr(model, "__wrapped__", None)
    return getattr(model, name, None if inner is None else _declared(inner, name))
