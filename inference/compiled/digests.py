"""A digest of a function's traced code, which changes when the function does."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def digest_of_jaxpr(jaxpr: Any) -> bytes:
    """Of its steps and all of its constants. It is the same in every process."""
    # Less the addresses, and the colours that a terminal gets, which also move the line breaks.
    text = " ".join(re.sub(r"0x[0-9a-f]+|\x1b\[[0-9;]*m", "", str(jaxpr)).split())
    digest = hashlib.sha256(text.encode())
    for constant in _constants(jaxpr):
        digest.update(as_bytes(constant))
    return digest.digest()


def _constants(jaxpr: Any) -> Iterator[Any]:
    """Those of a jaxpr and of all that are nested in it. Its text shows only the scalars."""
    yield from getattr(jaxpr, "consts", ())
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    atoms = [*jaxpr.outvars, *(atom for equation in jaxpr.eqns for atom in equation.invars)]
    yield from (atom.val for atom in atoms if hasattr(atom, "val"))
    for parameter in jax.tree.leaves([equation.params for equation in jaxpr.eqns]):
        if hasattr(parameter, "eqns"):
            yield from _constants(parameter)


def as_bytes(thing: Any) -> bytes:
    """The content of a number, a text or an array, and nothing for any other object."""
    if isinstance(thing, int | float | complex | str):
        return repr(thing).encode()
    with suppress(Exception):  # a tracer has no content
        if isinstance(thing, jax.Array) and jnp.issubdtype(thing.dtype, jax.dtypes.prng_key):
            thing = jax.random.key_data(thing)
        if hasattr(type(thing), "__array__"):
            array = np.asarray(thing)  # a table with a column of text gives objects
            return repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return b""
