"""How we condition: fitting, checking and comparing models. JAX loads with the first name used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayeszoo.inference import forking  # noqa: F401  (starts watching for forks)

if TYPE_CHECKING:
    from bayeszoo.inference.checks import check_model
    from bayeszoo.inference.comparison import compare
    from bayeszoo.inference.diagnostics.health import ConvergenceWarning
    from bayeszoo.inference.fitting import fit, prior_predictive
    from bayeszoo.inference.posterior import Fit
    from bayeszoo.inference.samplers.partition_kernel import PartitionMH
    from bayeszoo.inference.training_settings import TrainingSettings

__all__ = [
    "ConvergenceWarning",
    "Fit",
    "PartitionMH",
    "TrainingSettings",
    "check_model",
    "compare",
    "fit",
    "prior_predictive",
]

_HOMES = {
    "ConvergenceWarning": "diagnostics.health",
    "Fit": "posterior",
    "PartitionMH": "samplers.partition_kernel",
    "TrainingSettings": "training_settings",
    "check_model": "checks",
    "compare": "comparison",
    "fit": "fitting",
    "prior_predictive": "fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
