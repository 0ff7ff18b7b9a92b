"""A stack of NumPyro handlers for each thread, and a new one for each call of ours.

NumPyro keeps its handlers in one list for the whole process, and has no public way to set that
list aside. So a user's `with handlers.scale(...)` would reach the models that we trace, and threads
that run models at the same time would corrupt each other's traces. Importing this module puts a
stand-in in the list's place. Within one thread, the user's own handlers work as they always do.
"""

import sys
import threading
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager
from typing import Any

import numpyro.primitives


class _PerThread(threading.local):
    """Python calls `__init__` again in each thread that uses the object."""

    def __init__(self, original: list[Any], owners: list[threading.Thread]) -> None:
        self.handlers = original if threading.current_thread() in owners else []


class _Stack(MutableSequence[Any]):
    """Acts as the list of the thread that uses it."""

    def __init__(self, original: list[Any]) -> None:
        # A handler that is open already may be any thread's, and must be found when it closes.
        owners = threading.enumerate() if original else [threading.main_thread()]
        self.thread = _PerThread(original, owners)

    def __len__(self) -> int:
        return len(self.thread.handlers)

    def __getitem__(self, index: Any) -> Any:
        return self.thread.handlers[index]

    def __setitem__(self, index: Any, handler: Any) -> None:
        self.thread.handlers[index] = handler

    def __delitem__(self, index: Any) -> None:
        del self.thread.handlers[index]

    def insert(self, index: int, handler: Any) -> None:
        self.thread.handlers.insert(index, handler)


def _install() -> _Stack:
    original = numpyro.primitives._PYRO_STACK  # noqa: SLF001
    stack = _Stack(original)
    for name, module in list(sys.modules.items()):  # several have imported the list by name
        if name.startswith("numpyro.") and getattr(module, "_PYRO_STACK", None) is original:
            vars(module)["_PYRO_STACK"] = stack
    return stack


_STACK = _install()


@contextmanager
def no_outer_handlers() -> Iterator[None]:
    """The handlers that this thread has open see nothing that is sampled inside."""
    outer, _STACK.thread.handlers = _STACK.thread.handlers, []
    try:
        yield
    finally:
        _STACK.thread.handlers = outer
