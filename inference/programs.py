"""Compiled code, kept for the models and sizes that were used last.

JAX holds a program for as long as its function lives: about 24 MB for a model at one size. So
each model and size gets function objects of its own, and dropping those frees the programs.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

import jax

from bayeszoo.inference.data import Data

R = TypeVar("R")

_MOST_SHAPES = 16
_lock = threading.Lock()
_shapes: OrderedDict[tuple[Hashable, tuple[int, ...]], dict[Hashable, Any]] = OrderedDict()


class Program(Generic[R]):
    """Decorates `function(target, data, ...)` as `jax.jit` would. Use it inside `numerics`.

    The model and the data are arguments, never closures, so equal models share their code.
    """

    def __init__(self, function: Callable[..., R], **options: Any) -> None:
        self.function, self.options = function, options

    def __call__(self, target: Any, data: Data, *arguments: Any) -> R:
        return self.compiled(target, data)(target, data, *arguments)

    def compiled(self, target: Any, data: Data) -> Callable[..., R]:
        """The jitted function for that model and size."""
        key = jax.tree.structure(target), data.rows.x.shape
        with _lock:
            programs = _shapes[key] = _shapes.pop(key, {})
            if len(_shapes) > _MOST_SHAPES:
                _shapes.popitem(last=False)
            if self not in programs:
                programs[self] = jax.jit(partial(self.function), **self.options)
        found: Callable[..., R] = programs[self]
        return found


def rare_program(function: Callable[..., R]) -> Program[R]:
    """For code that runs a few times on tiny arrays, and is not worth optimising."""
    return Program(function, compiler_options={"xla_backend_optimization_level": 0})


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
