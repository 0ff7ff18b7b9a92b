"""Optional dependencies, imported on first need."""

import importlib
from types import ModuleType


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that says how to install it.

    Args:
        module: The module to import.
        extra: The extra of bayeszoo that installs it.
        purpose: What needs it, as the start of a sentence.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{purpose} needs {module}. In the bayeszoo checkout, run: pip install ".[{extra}]"'
        ) from error
