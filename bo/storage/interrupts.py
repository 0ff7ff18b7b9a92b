"""Ctrl-C waits for the end of a transaction.

An exception between two steps of a `with` leaves the lock held for as long as its traceback lives,
so whatever tidies up after the interruption would wait for itself.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A first Ctrl-C takes effect on leaving, and a second at once."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or not callable(handler := signal.getsignal(signal.SIGINT)):
        yield
        return
    waiting: list[FrameType | None] = []

    def put_off(number: int, frame: FrameType | None) -> None:
        waiting.append(frame)
        signal.signal(signal.SIGINT, handler)

    try:
        signal.signal(signal.SIGINT, put_off)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if waiting:
            handler(signal.SIGINT, waiting[0])
