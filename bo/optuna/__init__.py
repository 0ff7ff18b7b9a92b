"""Any model as an Optuna sampler; Optuna's studies as ours, and ours as Optuna's.

`trials` translates from Optuna, and `exporting` back. Only `storages`, which finds the studies in
a file, can be imported without Optuna.
"""

from typing import TYPE_CHECKING, Any

from bayeszoo.bo.extras import require

if TYPE_CHECKING:
    from bayeszoo.bo.optuna.sampler import Sampler

__all__ = ["Sampler"]


def __getattr__(name: str) -> Any:
    if name != "Sampler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("optuna", "optuna", "The Optuna sampler")
    from bayeszoo.bo.optuna.sampler import Sampler

    return Sampler
