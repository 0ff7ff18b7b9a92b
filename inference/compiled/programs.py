"""Compiled code, kept in memory for the models and sizes that were used last, and on disk.

A model at one size takes about 30 MB, which is freed with the last reference to its programs.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, wraps
from typing import Any, Generic, TypeVar

import jax

from bayeszoo.inference.compiled.cache import compiled
from bayeszoo.inference.compiled.versions import identity, renewed, tracing
from bayeszoo.inference.runtime.background import check_wanted
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.inference.target.data import Data

R = TypeVar("R")

_MOST_SHAPES = 16
_UNOPTIMISED = "jax_disable_most_optimizations"
_CONTAINERS = tuple, list, dict, type(None)
_BUILDING = "lock"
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
                check_wanted()
                lock = variants.setdefault(_BUILDING, threading.RLock())  # another thread may be
                with progress("Compiling the model", bar_format="{desc}"), lock:
                    if (run := variants.get(signature)) is None:
                        run = variants[signature] = self._build(head, tail, [*placed, *leaves])
            found: R = run(*placed, *leaves)
            return found

        return call

    def _build(self, head: Any, tail: Any, examples: list[Any]) -> Any:
        """The code for arguments of those two structures, whose leaves are like the examples."""

        def flat(*leaves: Any) -> R:
            first, rest = leaves[: head.num_leaves], leaves[head.num_leaves :]
            return self.function(*head.unflatten(first), *tail.unflatten(rest))

        flat.__name__ = self.function.__name__
        target, *others = head.unflatten(examples[: head.num_leaves])
        others += tail.unflatten(examples[head.num_leaves :])

        def trace() -> jax.stages.Traced:
            with tracing(target):
                traced = jax.jit(flat).trace(*examples)
            if renewed(target).version != target.version:
                raise ValueError("A variable that the model reads changed while it was compiled.")
            return traced

        def name() -> object:
            own, model = self._name(others), identity(target)
            return own and model and [own, model, *map(_kind, examples)]

        return compiled(trace, _options(self.optimisation), examples, name)

    def _name(self, arguments: list[Any]) -> str | None:
        """With the arguments' structure; None if it or they hold code that may not be ours."""
        place = f"{self.function.__module__}.{self.function.__qualname__}"
        leaves = jax.tree.leaves(arguments, lambda node: not isinstance(node, _CONTAINERS))
        is_plain = all(hasattr(leaf, "dtype") or isinstance(leaf, int | float) for leaf in leaves)
        is_ours = place.startswith("bayeszoo.inference.") and "<" not in place
        return f"{place} {jax.tree.structure(arguments)}" if is_ours and is_plain else None


def rare_program(function: Callable[..., R]) -> Program[R]:
    """For code that runs a few times on tiny arrays, and is not worth optimising."""
    return Program(function, optimisation=0)


def cached_jit(function: Callable[..., R]) -> Callable[..., R]:
    """As `jax.jit`, with the cache on disk, for code of ours that calls no model of a user's.

    Arguments that are passed by keyword are static. It returns NumPy arrays, since JAX gives those
    of a loaded program another type than its own, and would not trace them together.
    """

    @lru_cache(_MOST_SHAPES)
    def programs(*signature: Hashable) -> list[Any]:
        return []

    @wraps(function)
    def call(*arguments: Any, **static: Hashable) -> R:
        if jax.config.values["jax_disable_jit"]:
            return function(*jax.device_put(arguments), **static)
        leaves, tree = jax.tree.flatten(arguments)
        kept = programs(jax.enable_x64.value, tree, *static.items(), *map(_kind, leaves))
        if not kept:
            with progress("Compiling the model", bar_format="{desc}"):
                flat = jax.jit(lambda *each: function(*jax.tree.unflatten(tree, each), **static))
                kept.append(compiled(partial(flat.trace, *leaves), _options(1), leaves))
        found: R = jax.device_get(kept[0](*leaves))
        return found

    return call


def _options(optimisation: int) -> dict[str, int]:
    """Beyond level 1, LLVM takes a third longer, and the code runs no faster."""
    level = 0 if jax.config.values.get(_UNOPTIMISED) else optimisation
    return {"xla_backend_optimization_level": level}


def _kind(leaf: Any) -> object:
    return (leaf.shape, leaf.dtype) if hasattr(leaf, "dtype") else type(leaf)


def release_other_sizes(target: Any, data: Data) -> None:
    """Let go of the model's programs for any other number of rows."""
    model, shape = jax.tree.structure(target), data.rows.x.shape
    with _lock:
        for key in [key for key in _shapes if key[0] == model and key[1] != shape]:
            del _shapes[key]
