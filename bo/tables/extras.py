"""Optional dependencies, imported on first need."""

import importlib
import re
from types import ModuleType

_OLDEST = {"optuna": (5, 1), "openpyxl": (3, 1)}  # pip checks these only if the extra is asked for


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that says how to install it.

    Args:
        module: The module to import.
        extra: The extra of bayeszoo that installs it.
        purpose: What needs it, as the start of a sentence.
    """
    advice = f'In the bayeszoo checkout, run: pip install ".[{extra}]"'
    try:
        found = importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {module}. {advice}") from error
    least, version = _OLDEST.get(module, ()), getattr(found, "__version__", "")
    if tuple(map(int, re.findall(r"\d+", version))) < least:
        wanted = f"{module} {'.'.join(map(str, least))} or later"
        raise ImportError(f"{purpose} needs {wanted}, but {version} is installed. {advice}")
    return found
