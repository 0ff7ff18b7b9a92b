"""The conditions under which our numerical code runs, none of which outlasts a call."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import jax
import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that it can be found)
from threadpoolctl import ThreadpoolController

from bayeszoo.inference.runtime.background import is_background
from bayeszoo.inference.runtime.forking import refuse_if_forked
from bayeszoo.inference.runtime.handler_stack import no_outer_handlers

# A user may have set any of these for their own code. Ours is written for these values: it
# broadcasts, mixes types, passes NumPy arrays, and takes a density of NaN for a rejection.
_JAX_SETTINGS: dict[Any, Any] = {
    jax.enable_x64: True,
    jax.numpy_rank_promotion: "allow",
    jax.numpy_dtype_promotion: "standard",
    jax.default_matmul_precision: None,
    jax.default_prng_impl: "threefry2x32",
    jax.threefry_partitionable: True,
    jax.legacy_prng_key: "allow",
    jax.debug_key_reuse: False,
    jax.debug_nans: False,
    jax.debug_infs: False,
    jax.check_tracer_leaks: False,
    jax.no_tracing: False,
    jax.transfer_guard: "allow",
}

# XLA takes a few MB of scratch for each call. glibc returns them to the system each time, unless it
# has seen a larger block freed, and those page faults would take a third of an ask.
np.empty(31_000_000, np.uint8)


_notes: ContextVar[set[Any] | None] = ContextVar("notes", default=None)


def notes() -> set[Any]:
    """A set that lasts as long as the outermost `numerics`, for work that is done once a call."""
    found = _notes.get()
    return set() if found is None else found


@contextmanager
def numerics() -> Iterator[None]:
    """Float64, the CPU, one BLAS thread, and none of the user's handlers or settings.

    It also works as a decorator.
    """
    refuse_if_forked()
    with ExitStack() as stack, no_outer_handlers():
        is_inner = _notes.get() is not None
        if not (is_inner or is_background()):  # the objective is running, and keeps its threads
            stack.enter_context(_one_blas_thread)
        for setting, value in {**_JAX_SETTINGS, jax.default_device: _device()}.items():
            if not is_inner or getattr(setting, "value", value) != value:
                stack.enter_context(setting(value))
        if not jax.sharding.get_abstract_mesh().empty:  # it would spread our arrays over devices
            stack.enter_context(jax.set_mesh(None))
        stack.callback(_notes.reset, _notes.set(notes()))
        yield


def _device() -> Any:
    """Our matrices are small, and JAX would take most of a GPU's memory from the objective."""
    wanted = os.environ.get("BAYESZOO_DEVICE", "").strip().lower()
    try:
        return jax.local_devices(backend=wanted or "cpu")[0]
    except RuntimeError as error:
        if wanted:
            raise ValueError(f"BAYESZOO_DEVICE is {wanted!r}, which JAX lacks: {error}") from None
        return None  # JAX_PLATFORMS leaves the CPU out


class _OneBlasThread:
    """Limits BLAS from when the first thread enters until the last one leaves.

    The user's objective keeps the cores busy, and BLAS threads that wait for each other there make
    a sweep twenty times slower. The limit is the whole process's, so a thread that sets its own
    meanwhile will later "restore" ours. The true number is therefore kept until it can be put back.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._owed = threading.Lock(), 0, dict[Any, int]()

    def __enter__(self) -> None:
        with self._lock:
            for library in () if self._users else _blas():
                if library.num_threads != 1:
                    self._owed[library] = library.num_threads
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            for library in () if self._users else list(self._owed):
                if library.num_threads == 1:
                    library.set_num_threads(self._owed.pop(library))


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


_one_blas_thread = _OneBlasThread()
