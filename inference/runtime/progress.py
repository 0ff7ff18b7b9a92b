"""Progress on a terminal or in a notebook. It keeps to one line, as a notebook cannot redraw more.

This module imports no JAX.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from bayeszoo.inference.runtime.background import is_background

_SHOWN: ContextVar[Any] = ContextVar("shown", default=None)  # the outermost bar of this thread


@contextmanager
def progress(what: str, total: int | None = None, **options: Any) -> Iterator[Any]:
    """A tqdm bar. Inside another, it shows its name and its count in the place of that one's."""
    if (outer := _SHOWN.get()) is not None:
        with closing(_Inner(outer, what, total, options.get("delay", 0))) as inner:
            yield inner
        return
    is_watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
    is_off = not is_watched or "TQDM_DISABLE" in os.environ or is_background()
    options = {"leave": False, "disable": is_off} | options
    with tqdm(desc=what, total=total, **options) as bar:
        token = _SHOWN.set(None if bar.disable else bar)
        try:
            yield bar
        finally:
            _SHOWN.reset(token)
            if options.get("delay"):  # an inner one may have drawn it before its time
                bar.clear()


class _Inner:
    """It has as much of a bar's interface as we use."""

    disable = True

    def __init__(self, outer: Any, what: str, total: int | None, delay: float) -> None:
        self._outer, self._what, self._total = outer, what, total
        self._before, self._done, self._due = outer.desc, 0, time.monotonic() + delay
        self.update(0)

    def update(self, steps: int = 1) -> None:
        self._done += steps
        if (now := time.monotonic()) >= self._due:
            count = f" {self._done}/{self._total}" if self._total else ""
            self._outer.set_description_str(self._what + count)
            self._due = now + self._outer.mininterval

    def close(self) -> None:
        if self._outer.desc != self._before:
            self._outer.set_description_str(self._before)
