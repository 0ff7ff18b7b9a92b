"""A model whose sample sites bear the names of several outcomes, seen as a model of one of them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.primitives import Messenger

OUTCOME = "outcome"  # in a trace, the type of each outcome's site but the one in focus


def takes_y(model: Callable[..., Any]) -> bool:
    """False if it can only be called on `x`, so that its sites must bear the outcomes' names."""
    try:
        _, *later = inspect.signature(model).parameters.values()
    except (TypeError, ValueError):  # the checks will say what is wrong with it
        return True
    if inspect.isclass(model) or any(p.name == "y" for p in later):
        return True
    is_by_position = (p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD) for p in later[:1])
    return any(is_by_position) and later[0].name not in ("params", "info")


def site_of(name: str) -> str:
    """In a trace, the name of an outcome that is not in focus."""
    return f"{OUTCOME} {name}"


def is_called(site: str, name: str) -> bool:
    """Whether the site has that name, but for a prefix from `handlers.scope`."""
    return site == name or site.endswith(tuple(mark + name for mark in "/.:"))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Focus:
    """An ordinary model `(x, y=None)`, whose site "y" is one of the outcomes.

    The others stay in its trace as sites of another type, which only `Target.log_terms` reads. So
    the views of all the outcomes have the same latents, and one set of draws serves each.

    Attributes:
        model: The user's.
        names: Of all of its outcomes. A site "objective" stands for the first.
        name: The one in focus.
    """

    model: Callable[..., Any]
    names: tuple[str, ...] = field(metadata={"static": True})
    name: str = field(metadata={"static": True})

    @property
    def place(self) -> int:
        """That of the outcome in focus among the names; 0 if none is."""
        return self.names.index(self.name) if self.name in self.names else 0

    def on(self, name: str) -> "Focus":
        """The view of another outcome."""
        return replace(self, name=name)

    def __getattr__(self, name: str) -> Any:
        """Like a decorator, it declares what its model does, and takes what that takes."""
        if name == "__wrapped__":
            return self.model
        if name == "__signature__":
            kind = inspect.Parameter
            first = [kind(each, kind.POSITIONAL_OR_KEYWORD, default=None) for each in "xy"]
            later = [p.replace(kind=kind.KEYWORD_ONLY) for p in self._later().values()]
            return inspect.Signature(first + later)
        raise AttributeError(name)

    def __call__(self, x: Array, y: Array | None = None, **keywords: Any) -> None:
        with _Focusing(self, y, jnp.zeros(len(x)) if y is None else y):
            unused = {"y": None} if "y" in inspect.signature(self.model).parameters else {}
            self.model(x, **unused, **keywords)

    def _later(self) -> Mapping[str, inspect.Parameter]:
        """Its arguments after `x`, less `y` and those that `functools.partial` has bound."""
        bound = ("y", *getattr(self.model, "keywords", {}))
        _, *later = inspect.signature(self.model).parameters.values()
        return {p.name: p for p in later if p.name not in bound and p.kind != p.VAR_KEYWORD}


class _Focusing(Messenger):
    """Nothing may read an outcome's value, as the checks make sure, so any stands in for it."""

    def __init__(self, focus: Focus, y: Array | None, stand_in: Array) -> None:
        super().__init__()
        self._focus, self._y, self._stand_in = focus, y, stand_in

    def process_message(self, msg: dict[str, Any]) -> None:
        name, focus = msg.get("name"), self._focus
        if msg["type"] == "sample" and name == focus.name:
            msg.update(name="y", value=self._y, is_observed=self._y is not None)
        elif msg["type"] == "sample" and name in focus.names:
            msg.update(type=OUTCOME, name=site_of(name), value=self._stand_in, is_observed=True)
        elif is_called(str(name), "objective") and focus.place:
            msg.update(name=f"{name} of {focus.names[0]}")
