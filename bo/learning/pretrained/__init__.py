"""The learned models that ship with the package. `benchmarks/pretrain.py` makes their files."""

from importlib.resources import files
from typing import TYPE_CHECKING, overload

from bayeszoo.bo.settings import check_name

if TYPE_CHECKING:
    from bayeszoo.bo.learning.model import LearnedModel

_NAMES = ("xgboost", "lightgbm", "hist_gradient_boosting", "random_forest", "mlp")


@overload
def pretrained(name: None = None) -> list[str]: ...
@overload
def pretrained(name: str) -> "LearnedModel": ...
def pretrained(name: str | None = None) -> "LearnedModel | list[str]":
    """A model that has learned how to tune that library; with no name, the list of their names.

    It takes any of the library's usual parameters, by the library's names, with any ranges and any
    others beside them. What a space leaves out is taken to be at the library's default. Any metric
    and direction will do.

    Args:
        name: "xgboost", "lightgbm", or scikit-learn's "hist_gradient_boosting", "random_forest"
            or "mlp".
    """
    if name is None:
        return list(_NAMES)
    check_name("pretrained model", name, _NAMES)
    from bayeszoo.bo.learning.model import from_bytes  # this loads JAX

    return from_bytes((files(__name__) / f"{name}.model").read_bytes(), f"The model {name!r}")
