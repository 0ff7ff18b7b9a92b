"""Compiled code, kept in memory for the models and sizes that were used last, and on disk.

A model at one size takes about 30 MB, which is freed with the last reference to its programs.
"""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from bayeszoo.inference.cache import is_ours, remembered
from bayeszoo.inference.data import Data
from bayeszoo.inference.progress import progress

R = TypeVar("R")

_MOST_SHAPES = 16
_UNOPTIMISED = "jax_disable_most_optimizations"
_lock = threading.Lock()
_shapes: OrderedDict[tuple[Hashable, tuple[int, ...]], dict[Hashable, Any]] = OrderedDict()


class Program(Generic[R]):
    """Decorates `function(target, data, ...)` as `jax.jit` would. Use it inside `numerics`.

    The model and the data are arguments, never closures, so equal models share their code.
    """

    def __init__(self, function: Callable[..., R], optimisation: int = 1) -> None:
        self.function, self.optimisation = function, optimisation

    def __call__(self, target: Any, data: Data, *arguments: Any) -> R:
        return self.bound(target, data)(*arguments)

    def bound(self, target: Any, data: Data, *more: Any) -> Callable[..., R]:
        """The function of the remaining arguments. These first ones are put on the device once."""
        if jax.config.values["jax_disable_jit"]:  # someone is debugging a model
            return lambda *rest: self.function(*jax.device_put((target, data, *more, *rest)))
        key = jax.tree.structure(target), data.rows.x.shape
        with _lock:
            programs = _shapes[key] = _shapes.pop(key, {})
            if len(_shapes) > _MOST_SHAPES:
                _shapes.popitem(last=False)
        placed, head = jax.tree.flatten(jax.device_put((target, data, *more)))
        variants = programs.setdefault((self, head, *map(_kind, placed)), {})

        def call(*arguments: Any) -> R:
            leaves, tail = jax.tree.flatten(arguments)
            if (run := variants.get(signature := (tail, *map(_kind, leaves)))) is None:
                with progress("Compiling the model", bar_format="{desc}"):
                    run = variants[signature] = _Build(self, head, tail, [*placed, *leaves]).load()
            found: R = run(*placed, *leaves)
            return found

        return call


def rare_program(function: Callable[..., R]) -> Program[R]:
    """For code that runs a few times on tiny arrays, and is not worth optimising."""
    return Program(function, optimisation=0)


def _kind(leaf: Any) -> object:
    return (leaf.shape, leaf.dtype) if hasattr(leaf, "dtype") else type(leaf)


class _Build:
    """One program, for arguments of those structures and of the kinds of those leaves."""

    def __init__(self, program: Program[Any], head: Any, tail: Any, leaves: list[Any]) -> None:
        self.program, self.head, self.tail, self.leaves = program, head, tail, leaves

    def load(self) -> Any:
        """A model of the zoo is known by its name. Any other is traced, and known by its code."""
        function, device = self.program.function, jax.config.values["jax_default_device"]
        name = f"{function.__module__}.{function.__qualname__}"
        if is_ours(self.head) and is_ours(self.tail):
            code: str | None = f"{self.head} {self.tail} {[*map(jax.typeof, self.leaves)]}"
        elif (code := self._whole_code()) is None:
            return self._compile()

        def unpack(stored: Any) -> Any:
            _load_lapack()
            binary, takes, gives = stored
            return deserialize_and_load(binary, takes, gives, device.client, [device])

        def pack(compiled: Any) -> Any:
            stored = serialize(compiled)
            if jax.config.values["jax_compilation_cache_dir"]:
                # What JAX has loaded from its own cache is written without its machine code.
                jax.block_until_ready(unpack(stored)(*self.leaves))
            return stored

        return remembered(
            (name, code, getattr(device, "device_kind", None)), self._compile, pack, unpack
        )

    @cached_property
    def _traced(self) -> Any:
        function, head, tail = self.program.function, self.head, self.tail

        def flat(*leaves: Any) -> Any:
            first, rest = leaves[: head.num_leaves], leaves[head.num_leaves :]
            return function(*head.unflatten(first), *tail.unflatten(rest))

        flat.__name__ = function.__name__
        return jax.jit(flat).trace(*self.leaves)

    @cached_property
    def _lowered(self) -> Any:
        return self._traced.lower()

    def _whole_code(self) -> str | None:
        """None if it calls back into Python, or if JAX passes some of its constants apart.

        The lowered text has the constants, but only the jaxpr says which arguments it reads.
        """
        text: str = self._lowered.as_text()
        if "callback" in text or "jax.const" in text:
            return None
        return f"{self._lowered.out_tree} {steps_of(self._traced.jaxpr)} {text}"

    def _compile(self) -> Any:
        # Beyond level 1, LLVM takes a third longer, and the code runs no faster.
        level = 0 if jax.config.values.get(_UNOPTIMISED) else self.program.optimisation
        return self._lowered.compile({"xla_backend_optimization_level": level})


def steps_of(jaxpr: Any) -> str:
    """Its text, without the addresses that differ from one process to the next."""
    return re.sub("0x[0-9a-f]+", "", str(jaxpr))


@cache
def _load_lapack() -> None:
    """JAX finds LAPACK's routines when it first lowers one, and stored code would crash before."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2))


def release_other_sizes(target: Any, data: Data) -> None:
    """Let go of the model's programs for any other number of rows."""
    model, shape = jax.tree.structure(target), data.rows.x.shape
    with _lock:
        for key in [key for key in _shapes if key[0] == model and key[1] != shape]:
            del _shapes[key]


def release_all() -> None:
    """Let go of every program."""
    with _lock:
        _shapes.clear()
