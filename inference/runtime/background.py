"""Work that is done ahead of its need, on a thread, while the user's objective runs.

It must change no answer, so whatever goes wrong with it is left for the real call to meet. This
module imports no JAX.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

SWITCH = "BAYESZOO_COMPILE_AHEAD"
_IDLE = 0.25  # seconds; an objective that is quicker leaves no time to use

_waiting: list["_Worker"] = []
_one_at_a_time = threading.Lock()


class _Worker(threading.Timer):
    """It is no daemon, since a process that ends inside the compiler would crash."""


def when_idle(job: Callable[[], None]) -> None:
    """Run `job` after a short while, unless it is called off first. It replaces one that waits."""

    def run() -> None:
        with _one_at_a_time, suppress(Exception):
            if worker in _waiting:
                check_wanted()
                job()

    call_off()
    if os.environ.get(SWITCH, "").strip().lower() not in ("0", "false", "no", "off"):
        _waiting.append(worker := _Worker(_IDLE, run))
        with suppress(RuntimeError):  # no thread can be started
            worker.start()


def call_off() -> None:
    """Drop the job that waits, if one does."""
    with suppress(IndexError):
        _waiting.pop().cancel()


def is_background() -> bool:
    return isinstance(threading.current_thread(), _Worker)


def check_wanted() -> None:
    """End a job between its steps, once the process is ending."""
    if is_background() and not threading.main_thread().is_alive():
        raise SystemExit
