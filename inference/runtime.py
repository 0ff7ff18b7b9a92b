"""The conditions under which our numerical code runs, none of which outlasts a call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import jax
import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that it can be found)
from threadpoolctl import ThreadpoolController

from bayeszoo.inference.forking import refuse_if_forked

# NumPyro's handler stack is global, so only one thread may trace a model at a time.
_LOCK = threading.RLock()
_blas = cache(ThreadpoolController)


@contextmanager
def numerics() -> Iterator[None]:
    """Float64, one BLAS thread and the tracing lock. Also works as a decorator.

    Our matrices are small, and the user's objective keeps the cores busy: BLAS threads that
    wait for each other there make a sweep twenty times slower.
    """
    refuse_if_forked()
    with _LOCK, jax.enable_x64(True), _blas().limit(limits=1, user_api="blas"):
        yield
