"""The warm chains between asks: a disposable cache, so anything unreadable is simply dropped."""

import io
import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import numpy as np

Chains = Mapping[str, Mapping[str, np.ndarray]]  # named arrays, for each outcome


@cache
def _versions() -> list[str]:
    try:
        return [version(package) for package in ("bayeszoo", "numpyro")]
    except PackageNotFoundError:
        return []


def pack(chains: Chains) -> bytes:
    """One `.npz` archive: an index of the names, and then the arrays."""
    names = [(outcome, name) for outcome, arrays in chains.items() for name in arrays]
    index, buffer = json.dumps([_versions(), names]), io.BytesIO()
    np.savez(buffer, index, *(chains[outcome][name] for outcome, name in names))
    return buffer.getvalue()


def unpack(packed: bytes | None) -> Chains:
    """The inverse of `pack`; no chain if the bytes are spoilt, or from other versions."""
    chains: dict[str, dict[str, np.ndarray]] = {}
    try:
        index, *arrays = np.load(io.BytesIO(packed or b"")).values()
        versions, names = json.loads(index.item())
        for (outcome, name), array in zip(names, arrays, strict=True):
            chains.setdefault(outcome, {})[name] = array
    except Exception:  # a spoilt archive fails in a dozen ways
        return {}
    return chains if versions == _versions() else {}
