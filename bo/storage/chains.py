"""The warm chains between asks: a disposable cache, so anything unreadable is simply dropped."""

import base64
import json
from functools import cache
from importlib.metadata import PackageNotFoundError, version


@cache
def _versions() -> list[str]:
    try:
        return [version(package) for package in ("bayeszoo", "numpyro")]
    except PackageNotFoundError:
        return []


def pack(chains: dict[str, bytes]) -> bytes:
    states = {name: base64.b64encode(state).decode() for name, state in chains.items()}
    return json.dumps({"versions": _versions(), "states": states}).encode()


def unpack(packed: bytes | None) -> dict[str, bytes]:
    try:
        stored = json.loads(packed or b"")
        states = stored["states"] if stored["versions"] == _versions() else {}
        return {name: base64.b64decode(state) for name, state in states.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
