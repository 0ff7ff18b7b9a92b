"""The zoo as it was imported. Compiled code is cached by a model's name only while that holds."""

import hashlib
import sys
from pathlib import Path

_PACKAGE = __name__.rpartition(".")[0]
_as_imported: dict[tuple[str, ...], object] = {}


def digest(folder: Path) -> str:
    """Of the source under a folder. Take it on import, since an upgrade may come at any time."""
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


DIGEST = digest(Path(__file__).parent)


def record() -> None:
    """Note what every name of the package means now."""
    _as_imported.update(_definitions())


def is_unchanged() -> bool:
    """False if someone has replaced a constant, a function or a method since."""
    now = _definitions()
    return now.keys() == _as_imported.keys() and all(now[n] is _as_imported[n] for n in now)


def _definitions() -> dict[tuple[str, ...], object]:
    found: dict[tuple[str, ...], object] = {}
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{_PACKAGE}.") and name != __name__:
            for key, value in vars(module).items():
                if not key.startswith("__"):
                    found[name, key] = value
                    is_own = isinstance(value, type) and value.__module__ == name
                    inner = vars(value) if is_own else value if isinstance(value, dict) else {}
                    # Python adds plain data to a class when it first copies or inspects one.
                    found |= {
                        (name, key, k): v
                        for k, v in inner.items()
                        if callable(v) or not str(k).startswith("__")
                    }
    return found
