"""Optional dependencies, imported on first need."""

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs {module}. In the bayeszoo checkout, run: pip install ".[{extra}]"'
        ) from error
