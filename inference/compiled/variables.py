"""All that a function can reach by name, found with nothing run.

The search errs on the side of finding too much, but does not look inside installed libraries.
"""

import hashlib
import marshal
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dis import opmap
from functools import cache, cached_property, lru_cache, partial
from inspect import Signature
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpyro.distributions.constraints import Constraint

from bayeszoo.inference.compiled.digests import as_bytes

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_OURS = str(Path(__file__).parents[2])  # searched like a user's code, wherever it is installed
# These hold the function inside a callable object, a decorator, a NumPyro handler or a target.
_WRAPPED = ("__call__", "__wrapped__", "pyfunc", "fn", "model")
# These hold its own rules of differentiation, which no trace of its value shows.
_RULES = ("jvp", "jvps", "fwd", "bwd")

_MOST_KEPT = 2048  # classes, and pieces of code

# The packages whose functions depend on their arguments alone, and the built-in kinds of object
# whose whole state the search sees.
_PURE = {"abc", "collections", "dataclasses", "functools", "inspect", "math", "operator", "typing"}
_PURE |= {"contextlib", "types", "jax", "jaxlib", "numpy", "numpyro"}
_ATOMS = (int, float, str, bool, types.NoneType)
_VALUES = (int, float, complex, str, dict, list, tuple, range, slice, types.NoneType)
_HOLDERS = (types.ModuleType, property, cached_property, classmethod, partial, Signature)
# With one of these names, code can read what the search does not see.
_ESCAPES = {"getattr", "globals", "vars", "__dict__", "attrgetter", "eval", "exec", "__import__"}
_ESCAPES |= {"open", "input", "load", "loadtxt", "genfromtxt", "fromfile", "memmap", "asdict"}


class Variables(NamedTuple):
    """A digest of the code, numbers, texts and arrays that a function can reach."""

    digest: bytes
    is_complete: bool  # whether nothing else, such as a file or a clock, can change its answer

    @classmethod
    def of(cls, function: Any) -> "Variables":
        reached = list(_reached(function, names := {*_WRAPPED, *_RULES}))
        distinct = {id(thing): thing for thing in reached}
        contents = {key: _content(thing) for key, thing in distinct.items()}
        # An object's parts follow it only once, so a repeat must say which object it is.
        holders = (key for key, thing in distinct.items() if type(thing) not in _ATOMS)
        contents |= {key: b"%d " % place + contents[key] for place, key in enumerate(holders)}
        digest = hashlib.sha256(b"\0".join(contents[id(thing)] for thing in reached))
        is_complete = not names & _ESCAPES and all(map(_is_seen_whole, distinct.values()))
        return cls(digest.digest(), is_complete)


def _content(thing: Any) -> bytes:
    if isinstance(thing, types.CodeType):
        return _read(thing).content
    if isinstance(thing, range | slice):
        return repr(thing).encode()
    if isinstance(thing, dict | list | tuple | deque):
        return b"%d" % len(thing)
    if isinstance(thing, types.FunctionType | type):
        return f"{_home(thing)}.{thing.__name__}".encode()
    if type(thing) in _ATOMS:
        return repr(thing).encode()
    labels = [_label(thing, name) for name in ("__name__", "shape", "dtype")]
    return f"{_home(thing)}{labels}".encode() + as_bytes(thing)


def _label(thing: Any, name: str) -> str:
    """That attribute. A user's `__getattr__` is not asked, since it may raise or add an entry."""
    kind: Any = type(thing)
    try:
        found = kind.__getattribute__(thing, name)
    except AttributeError:
        return ""
    return str(found) if isinstance(found, str | tuple | np.dtype) else ""


def _home(thing: Any) -> str:
    """The name of the module that defines it, or its class."""
    if isinstance(thing, types.ModuleType):
        return thing.__name__
    is_definition = isinstance(thing, type | types.FunctionType | types.BuiltinFunctionType)
    return str((thing if is_definition else type(thing)).__module__ or "builtins")


@cache
def _is_installed(path: str | None) -> bool:
    return str(path).startswith(_LIBRARIES) and not str(path).startswith(_OURS)


@cache
def _is_library(home: str) -> bool:
    path = getattr(sys.modules.get(home), "__file__", None)
    return home.partition(".")[0] in sys.stdlib_module_names or _is_installed(path)


def _is_seen_whole(thing: Any) -> bool:
    home = _home(thing)
    if isinstance(thing, types.FunctionType) and not _is_installed(thing.__code__.co_filename):
        own = _read(thing.__code__).names
        return not ("random" in own and any(thing.__globals__.get(name) is np for name in own))
    if isinstance(thing, types.CodeType):
        return not _read(thing).imports
    if not _is_library(home):  # NumPyro's registry holds the transform of a user's constraint
        return not isinstance(thing, Constraint) or home.startswith("bayeszoo.")
    if getattr(thing, "__name__", None) in _ESCAPES or home.startswith("numpy.random"):
        return False
    if home == "builtins":
        return callable(thing) or isinstance(thing, _VALUES + _HOLDERS)
    kind: type = type(thing)
    is_transparent = _is_read_whole(kind) or isinstance(thing, _HOLDERS)
    is_known = is_transparent or hasattr(thing, "__name__") or hasattr(type(thing), "__array__")
    return is_known and home.partition(".")[0].lstrip("_") in _PURE


@lru_cache(_MOST_KEPT)
def _is_read_whole(kind: type) -> bool:
    """Whether a library reads its attributes, as NumPyro does a handler's methods and data."""
    readers = ("numpyro", "numpy.ma", "collections", "_collections")
    return any(str(base.__module__).startswith(readers) for base in kind.__mro__)


def _reached(start: Any, names: set[str]) -> Iterator[Any]:
    """Each object that those names lead to. The names in each function on the way are added."""
    queue, seen, unread = deque([start]), {}, list[dict[str, Any]]()
    while queue:
        while queue:
            yield (thing := queue.popleft())
            if id(thing) not in seen:
                seen[id(thing)] = thing
                queue.extend(_held_by(thing, names))
                unread += filter(None, [_attributes(thing)])
        for attributes in unread:  # a method found late may read an object that was found early
            for name in sorted(names.intersection(attributes)):
                queue += name, attributes.pop(name)


def _attributes(thing: Any) -> dict[str, Any]:
    """Those that code may read by name, in a new dictionary."""
    if isinstance(thing, type | types.ModuleType) and _is_library(_home(thing)):
        return {}
    found = dict(getattr(thing, "__dict__", ())) if type(thing).__dictoffset__ else {}
    for kind in type(thing).__mro__ if hasattr(type(thing), "__slots__") else ():
        slots = (slot for slot in vars(kind).values() if type(slot) is types.MemberDescriptorType)
        for slot in slots:
            with suppress(AttributeError):  # it is not set
                found[slot.__name__] = slot.__get__(thing)
    return found


def _held_by(thing: Any, names: set[str]) -> Iterator[Any]:
    if isinstance(thing, dict):
        yield from [*thing, *thing.values()]
    elif isinstance(thing, list | tuple | deque):
        yield from thing
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, types.MethodType | types.BuiltinMethodType | types.MethodWrapperType):
        yield from (getattr(thing, "__func__", None), thing.__self__)
    elif isinstance(thing, staticmethod | classmethod):
        yield thing.__func__
    elif isinstance(thing, property | cached_property):
        yield thing.fget if isinstance(thing, property) else thing.func
    elif isinstance(thing, types.FunctionType):
        yield from _read_by(thing, names)
    elif isinstance(thing, type | types.ModuleType) and _is_library(_home(thing)):
        return
    elif isinstance(thing, type):  # operators and constructors are called by no name
        special = {name for name in vars(thing) if name.startswith("__")} - {"__repr__"}
        yield from (*thing.__bases__, *filter(callable, map(vars(thing).get, sorted(special))))
    yield type(thing)
    if _is_read_whole(thing if isinstance(thing, type) else type(thing)):
        yield from [each for pair in sorted(_attributes(thing).items()) for each in pair]


def _read_by(function: types.FunctionType, names: set[str]) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is not filled yet
            yield cell.cell_contents
    if not _is_installed(function.__code__.co_filename):
        names.update(own := _read(function.__code__).names)
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from [function.__globals__[name] for name in own if name in function.__globals__]


class _Code(NamedTuple):
    names: list[str]
    content: bytes
    imports: bool


@lru_cache(_MOST_KEPT)
def _read(code: types.CodeType) -> _Code:
    return _Code(
        names=[name for each in _codes(code) for name in _names(each)],
        content=marshal.dumps(code, 2),  # later formats depend on reference counts
        imports=any(opmap["IMPORT_NAME"] in each.co_code[::2] for each in _codes(code)),
    )


def _names(code: types.CodeType) -> list[str]:
    texts = [each for each in code.co_consts if isinstance(each, str)]
    return [*code.co_names, *(texts if "hasattr" in code.co_names else ())]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    """That code, and that of the functions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)
