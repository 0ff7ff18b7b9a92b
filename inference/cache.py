"""Compiled code, and what is known of the zoo's models, kept on disk from one process to the next.

JAX's own cache is one setting for the whole process, and traces a function before it looks it up.
This one changes no setting. It is only a cache: whatever goes wrong with it costs time, and no
more. Its entries are machine code, so it must be writable by its owner alone.
"""

import hashlib
import os
import pickle
import platform
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jax
import jaxlib
import numpy as np
import numpyro
from platformdirs import user_cache_path

from bayeszoo.models import edition

T = TypeVar("T")

_MOST_BYTES = 500_000_000
_SOURCE = edition.DIGEST, edition.digest(Path(__file__).parent)


def remembered(
    key: object,
    make: Callable[[], T],
    pack: Callable[[T], Any] = lambda found: found,
    unpack: Callable[[Any], T] = lambda stored: stored,
) -> T:
    """What `make` returns. The text of `key` must say all that decides it, beside our own code."""
    if (folder := _folder()) is None:
        return make()
    setting = sorted((name, repr(value)) for name, value in jax.config.values.items())
    text = repr([key, setting, os.environ.get("XLA_FLAGS"), _installation()])
    path = folder / f"{hashlib.sha256(text.encode()).hexdigest()}.entry"
    with suppress(Exception):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:  # damaged code would crash
            found = unpack(pickle.loads(content[32:]))
            os.utime(path)
            return found
    found = make()
    draft = folder / f"{secrets.token_hex(8)}.entry"
    with suppress(Exception):
        content = pickle.dumps(pack(found))
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
    with suppress(OSError):
        draft.unlink(missing_ok=True)  # as on a full disk
        _evict(folder)
    return found


def is_ours(structure: Any) -> bool:
    """Whether a pytree's structure, which holds a model, holds no code but the zoo's."""
    return _is_ours(structure) and edition.is_unchanged()


def _is_ours(thing: object) -> bool:
    if isinstance(thing, jax.tree_util.PyTreeDef):
        return _is_ours([thing.node_data(), thing.children()])
    if isinstance(thing, type):
        is_library = thing.__module__.partition(".")[0] in ("bayeszoo", "numpyro")
        return is_library or thing in (tuple, list, dict, type(None))
    if isinstance(thing, tuple | list):
        return all(map(_is_ours, thing))
    if isinstance(thing, str | int | float | Enum | None):
        return True
    return is_dataclass(thing) and _is_ours([type(thing), *vars(thing).values()])


def _folder() -> Path | None:
    """None if there is to be no cache, or if others could write to it."""
    if not jax.config.values["jax_enable_compilation_cache"]:
        return None
    with suppress(OSError, RuntimeError):
        chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR", "")
        is_local = chosen and "://" not in chosen
        folder = Path(chosen, "bayeszoo") if is_local else user_cache_path("bayeszoo", False)
        folder = folder.expanduser() / "programs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o22):
            return folder
    return None


@cache
def _installation() -> list[object]:
    """Our code, the libraries and the processor."""
    versions = [library.__version__ for library in (jax, jaxlib, np, numpyro)]
    processor = [platform.machine(), platform.processor()]
    with suppress(OSError):  # on Linux, those two do not tell one processor from another
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor += sorted({line for line in lines if line.startswith(("flags", "Features"))})
    return [_SOURCE, sys.version, versions, processor]


def _evict(folder: Path) -> None:
    """Remove the entries that were used longest ago."""
    entries = ((path.stat(), path) for path in folder.glob("*.entry"))
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if (total := total + status.st_size) > _MOST_BYTES:
            path.unlink(missing_ok=True)
