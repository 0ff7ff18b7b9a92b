"""What to try next: spaces, studies and histories. Importing this package loads no JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeszoo.bo.space import Choice, Float, Int, SpaceExhausted
from bayeszoo.bo.study.shortcuts import maximize, minimize
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial

if TYPE_CHECKING:
    from bayeszoo.bo.learning.files import load_model
    from bayeszoo.bo.learning.learn import learn
    from bayeszoo.bo.learning.model import LearnedModel
    from bayeszoo.bo.learning.tuning import tune_learner
    from bayeszoo.bo.tables import History, read_history

__all__ = [
    "Choice",
    "Float",
    "History",
    "Int",
    "LearnedModel",
    "SpaceExhausted",
    "Study",
    "Trial",
    "learn",
    "load_model",
    "maximize",
    "minimize",
    "read_history",
    "tune_learner",
]

_HOMES = {
    "History": "tables",
    "read_history": "tables",
    "LearnedModel": "learning.model",
    "learn": "learning.learn",
    "load_model": "learning.files",
    "tune_learner": "learning.tuning",
}


def __getattr__(name: str) -> Any:
    if name in ("acquisition", "plots", "problems"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
