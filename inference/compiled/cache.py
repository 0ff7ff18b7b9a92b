"""Compiled code, kept on disk from one process to the next and found by the code that it came from.

JAX's own cache is one setting for the whole process. This one changes no setting. It is only a
cache: whatever goes wrong with it costs time, and no more. Its entries are machine code, so it must
be writable by its owner alone.
"""

import hashlib
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import jax
import jaxlib.version
import numpy as np
import numpyro
from platformdirs import user_cache_path

from bayeszoo.inference.compiled.digests import digest_of_jaxpr

T = TypeVar("T")

# The folder is cut back to this size after each new entry.
_MOST_BYTES = 500_000_000


def compiled(
    trace: Callable[[], jax.stages.Traced],
    options: dict[str, Any],
    examples: list[Any],
    name: Callable[[], object] = lambda: None,
) -> Any:
    """A function as compiled with those options, by this process or by an earlier one.

    Args:
        trace: Traces it.
        options: XLA's.
        examples: Arguments that it can be tried on.
        name: Gives a text that says all that decides the trace, but for our own source and the
            libraries' versions; or None. It leads to the entry with no trace, which would take a
            fifth of a short run. If it has changed after the trace, it is not used.
    """
    device, known = _device(), name()
    full = known and _in_full([known, options])

    def loaded(stored: bytes, trees: Any) -> Any:
        from jax.experimental.serialize_executable import deserialize_and_load

        return deserialize_and_load(stored, trees[0], trees[1], device.client, [device])

    if full:
        with suppress(Exception):
            key, trees = pickle.loads(_read(_path(full, device)))
            _link_lapack()
            return loaded(_read(_path(key, device)), trees)
    lowered = (traced := trace()).lower()
    full = full if name() == known else None
    code, trees = lowered.as_text(), (lowered.in_tree, lowered.out_tree)
    if "callback" in code:  # the Python that it calls cannot be stored
        return lowered.compile(options)
    load = partial(loaded, trees=trees)

    def dump(program: Any) -> bytes:
        from jax.experimental.serialize_executable import serialize

        stored: bytes = serialize(program)[0]
        if jax.config.values["jax_compilation_cache_dir"]:
            # What JAX has loaded from its own cache is written without its machine code.
            jax.block_until_ready(load(stored)(*examples))
        return stored

    # Only the jaxpr has the large constants, and says which arguments are read.
    jaxpr = traced.jaxpr
    parts = [code, digest_of_jaxpr(jaxpr), jaxpr.in_avals, jaxpr.out_avals, options]
    key = hashlib.sha256(repr(parts).encode()).hexdigest()
    found = _remembered(key, device, lambda: lowered.compile(options), dump, load)
    if full and device.platform == "cpu" and not re.search("custom_call @(?!lapack_)", code):
        _write(_path(full, device), lambda: pickle.dumps((key, trees)))
    return found


def remembered(name: Callable[[], object], make: Callable[[], T]) -> T:
    """What `make` returns, or did in an earlier process. `name` is as for `compiled`."""
    path = _path(_in_full(known), _device()) if (known := name()) else None
    with suppress(Exception):
        return cast(T, pickle.loads(_read(path)))
    found = make()
    _write(path if name() == known else None, lambda: pickle.dumps(found))
    return found


def _in_full(name: object) -> object:
    return [name, _SOURCE, numpyro.__version__]


def _device() -> Any:
    return jax.config.values["jax_default_device"] or jax.devices()[0]


@cache
def _link_lapack() -> None:
    """JAX links an outside library when it first lowers a call to it. Sooner, it would crash."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(1))


def _remembered(
    key: object,
    device: Any,
    make: Callable[[], Any],
    dump: Callable[[Any], bytes],
    load: Callable[[bytes], Any],
) -> Any:
    """What `make` returns. The text of `key` must say all that decides it on that device."""
    with suppress(Exception):
        return load(_read(_path(key, device)))
    found = make()
    _write(_path(key, device), lambda: dump(found))
    return found


def _read(path: Path | None) -> bytes:
    """An entry's content. It raises if there is none."""
    content = path.read_bytes() if path else b""
    if not path or hashlib.sha256(content[32:]).digest() != content[:32]:
        raise LookupError  # damaged code would crash
    with suppress(OSError):  # a read-only cache keeps no record of its use
        os.utime(path)
    return content[32:]


def _write(path: Path | None, make: Callable[[], bytes]) -> None:
    if path is None:
        return
    draft = path.with_stem(secrets.token_hex(8))
    with suppress(Exception):
        content = make()
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
    with suppress(OSError):
        draft.unlink(missing_ok=True)  # as on a full disk
        _evict(path.parent)


def _source() -> list[tuple[str, int, int]]:
    """The files that the programs are written in, as Python tells whether they have changed."""
    root = Path(__file__).parents[2]
    paths = sorted(
        path for part in ("inference", "models") for path in root.glob(f"{part}/**/*.py")
    )
    return [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in paths]


_SOURCE = _source()  # now, since a file may be changed after it has been imported


def _path(key: object, device: Any) -> Path | None:
    """The file of an entry, or None if there is to be no cache."""
    with suppress(Exception):
        if jax.config.values["jax_enable_compilation_cache"] and (folder := _private_folder()):
            # A cache may be moved, so the settings that say where it is are left out.
            settings = sorted(pair for pair in jax.config.values.items() if "cache" not in pair[0])
            versions = sys.version, jax.__version__, jaxlib.version.__version__, np.__version__
            text = repr([key, settings, os.environ.get("XLA_FLAGS"), versions, _processor(device)])
            return folder / f"{hashlib.sha256(text.encode()).hexdigest()}.entry"
    return None


def _private_folder() -> Path | None:
    """None if another user could write to it."""
    chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR", "")
    # Python cannot read a folder's permissions on Windows, where only the user's own is trusted.
    is_windows = sys.platform == "win32"
    if chosen and "://" not in chosen and not is_windows:
        folder = Path(chosen, "bayeszoo", "programs").expanduser()
    else:
        folder = user_cache_path("bayeszoo", False) / "programs"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    # What was built into a container's image belongs to root.
    if is_windows or (status.st_uid in (os.getuid(), 0) and not status.st_mode & 0o22):
        return folder
    return None


@cache
def _processor(device: Any) -> int:
    """XLA's digest of the processor and its instructions, by which JAX's own cache goes too."""
    from jaxlib.xla_client import get_topology_for_devices

    return int(get_topology_for_devices([device]).fingerprint())


def _evict(folder: Path) -> None:
    """Remove the entries that were used longest ago."""
    entries = ((path.stat(), path) for path in folder.glob("*.entry"))
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if total + status.st_size > _MOST_BYTES:
            path.unlink(missing_ok=True)
        else:
            total += status.st_size
