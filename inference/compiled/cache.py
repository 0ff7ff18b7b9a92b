"""Compiled code, kept on disk from one process to the next and found by the code that it came from.

JAX's own cache is one setting for the whole process. This one changes no setting. It is only a
cache: whatever goes wrong with it costs time, and no more. Its entries are machine code, so it must
be writable by its owner alone.
"""

import hashlib
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
import numpy as np
from platformdirs import user_cache_path

from bayeszoo.inference.compiled.digests import digest_of_jaxpr

# The folder is cut back to this size after each new entry.
_MOST_BYTES = 500_000_000


def compiled(traced: jax.stages.Traced, options: dict[str, Any], examples: list[Any]) -> Any:
    """The traced function as compiled with those options, by this process or by an earlier one.

    `examples` are arguments that it can be tried on.
    """
    lowered, device = traced.lower(), jax.config.values["jax_default_device"] or jax.devices()[0]
    code = lowered.as_text()
    if "callback" in code:  # the Python that it calls cannot be stored
        return lowered.compile(options)

    def load(stored: bytes) -> Any:
        from jax.experimental.serialize_executable import deserialize_and_load

        trees = lowered.in_tree, lowered.out_tree
        return deserialize_and_load(stored, *trees, device.client, [device])

    def dump(program: Any) -> bytes:
        from jax.experimental.serialize_executable import serialize

        stored: bytes = serialize(program)[0]
        if jax.config.values["jax_compilation_cache_dir"]:
            # What JAX has loaded from its own cache is written without its machine code.
            jax.block_until_ready(load(stored)(*examples))
        return stored

    # Only the jaxpr has the large constants, and says which arguments are read.
    jaxpr = traced.jaxpr
    key = [code, digest_of_jaxpr(jaxpr), jaxpr.in_avals, jaxpr.out_avals, options]
    return _remembered(key, device, lambda: lowered.compile(options), dump, load)


def _remembered(
    key: object,
    device: Any,
    make: Callable[[], Any],
    dump: Callable[[Any], bytes],
    load: Callable[[bytes], Any],
) -> Any:
    """What `make` returns. The text of `key` must say all that decides it on that device."""
    if (path := _path(key, device)) is None:
        return make()
    with suppress(OSError):  # a read-only cache keeps no record of its use
        os.utime(path)
    with suppress(Exception):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:  # damaged code would crash
            return load(content[32:])
    found = make()
    draft = path.with_stem(secrets.token_hex(8))
    with suppress(Exception):
        content = dump(found)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
    with suppress(OSError):
        draft.unlink(missing_ok=True)  # as on a full disk
        _evict(path.parent)
    return found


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
