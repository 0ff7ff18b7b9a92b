"""Progress on a terminal or in a notebook. It keeps to one line, as a notebook cannot redraw more.

This module imports no JAX.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_SHOWN: ContextVar[Any] = ContextVar("shown", default=None)  # the outermost bar of this thread


@contextmanager
def progress(what: str, total: int | None = None, **options: Any) -> Iterator[Any]:
    """A tqdm bar. Inside another, it only lends that one its name for a while."""
    outer = _SHOWN.get()
    is_watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
    options = {"leave": False, "disable": not is_watched or "TQDM_DISABLE" in os.environ} | options
    if outer is not None:
        before = outer.desc
        outer.set_description_str(what, refresh=not options.get("delay"))
        try:
            yield tqdm(disable=True)
        finally:
            outer.set_description_str(before, refresh=False)
        return
    with tqdm(desc=what, total=total, **options) as bar:
        token = _SHOWN.set(None if bar.disable else bar)
        try:
            yield bar
        finally:
            _SHOWN.reset(token)
