"""Digests that change when a function does: of its traced code, and of the variables it reads."""

import hashlib
import re
import sysconfig
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
# These hold the function inside a callable object, a decorator, a NumPyro handler or a target.
_WRAPPED = ("__call__", "__wrapped__", "fn", "model")


def digest_of_jaxpr(jaxpr: Any) -> bytes:
    """Of its steps and all of its constants. It is the same in every process."""
    digest = hashlib.sha256(re.sub("0x[0-9a-f]+", "", str(jaxpr)).encode())  # less the addresses
    for constant in _constants(jaxpr):
        digest.update(_as_bytes(constant))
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


def digest_of_variables(function: Any) -> bytes:
    """Of the numbers, texts and arrays that it can reach by name, with nothing run.

    The search errs on the side of finding too much, but does not look inside installed libraries.
    """
    names, count = set(_WRAPPED), 0
    while count < len(names):  # a method that is found late may read an object that was found early
        count, digest = len(names), hashlib.sha256()
        for thing in _reached(function, names):
            digest.update(_as_bytes(thing))
    return digest.digest()


def _as_bytes(thing: Any) -> bytes:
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


def _reached(start: Any, names: set[str]) -> Iterator[Any]:
    """Each object that those names lead to. The names in each function on the way are added."""
    queue, seen = deque([start]), {}
    while queue:
        yield (thing := queue.popleft())
        if id(thing) not in seen:
            seen[id(thing)] = thing
            queue.extend(_held_by(thing, names))


def _held_by(thing: Any, names: set[str]) -> Iterator[Any]:
    if isinstance(thing, dict):
        yield from list(thing.values())
    elif isinstance(thing, list | tuple):
        yield from thing
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, type):
        yield from thing.__bases__
    elif isinstance(thing, FunctionType):
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # it is not filled yet
                yield cell.cell_contents
        if not thing.__code__.co_filename.startswith(_LIBRARIES):
            own = list(_names_in(thing.__code__))
            names.update(own)
            yield from (thing.__defaults__, thing.__kwdefaults__, *map(thing.__globals__.get, own))
    elif isinstance(thing, ModuleType) and str(vars(thing).get("__file__")).startswith(_LIBRARIES):
        return
    yield type(thing)
    attributes = getattr(thing, "__dict__", {})
    yield from [attributes[name] for name in sorted(names.intersection(attributes))]
    for kind in type(thing).__mro__:
        slots = names.intersection(vars(kind).get("__slots__", ()))
        yield from [getattr(thing, name, None) for name in sorted(slots)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
