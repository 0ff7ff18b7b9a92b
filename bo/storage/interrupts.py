"""Ctrl-C waits for the end of a transaction, but never for another process.

An exception between two steps of a `with` leaves the lock held for as long as its traceback lives,
so whatever tidies up after the interruption would wait for itself.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class _Delay:
    """A signal handler that holds a first Ctrl-C back from the real one."""

    def __init__(self, handler: Callable[[int, FrameType | None], object]) -> None:
        self._handler = handler
        self._held: list[FrameType | None] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._held.append(frame)
        if len(self._held) > 1:
            self.deliver()

    def deliver(self) -> None:
        held, self._held = self._held, []
        if held:
            self._handler(signal.SIGINT, held[-1])


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A first Ctrl-C takes effect on leaving or at `allow_interrupt`, and a second at once."""
    handler = _handler()
    if not callable(handler) or isinstance(handler, _Delay):
        yield
        return
    delay = _Delay(handler)
    try:
        signal.signal(signal.SIGINT, delay)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        delay.deliver()


def allow_interrupt() -> None:
    """Let a Ctrl-C that has been held back take effect here."""
    if isinstance(handler := _handler(), _Delay):
        handler.deliver()


def _handler() -> Callable[[int, FrameType | None], object] | int | None:
    """None outside the main thread, which alone receives signals."""
    is_main = threading.current_thread() is threading.main_thread()
    return signal.getsignal(signal.SIGINT) if is_main else None
