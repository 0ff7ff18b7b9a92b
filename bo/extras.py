"""Optional dependencies, imported on first need."""

import importlib
from types import ModuleType

import lazy_loader

_OLDEST = {"optuna": "5.1", "openpyxl": "3.1"}  # pip checks these only if the extra is asked for


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that says how to install it.

    Args:
        module: The module to import.
        extra: The extra of bayeszoo that installs it.
        purpose: What needs it, as the start of a sentence.
    """
    try:
        found = importlib.import_module(module)  # in full, since threads cannot share a lazy module
        lazy_loader.load(module, require=f"{module}>={_OLDEST[module]}", error_on_import=True)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module} {_OLDEST[module]} or later. In the bayeszoo checkout, run: "
            f'pip install ".[{extra}]"'
        ) from error
    return found
