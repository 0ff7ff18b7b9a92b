"""A column of dates and times, as a program wrote it or a spreadsheet saved it."""

import re
import warnings
from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.cells import bare, is_blank

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}")
_HAS_DATE = re.compile(r"\d{4}|\d[./-]\w+[./-]\d")


def read_times(cells: Sequence[object]) -> dict[int, datetime]:
    """The cells that are not empty, by row. A time with no zone is in UTC."""
    texts = {row: bare(cell) for row, cell in enumerate(cells) if not is_blank(cell)}
    day_first, found = _is_day_first(list(texts.values())), {}
    for row, text in texts.items():
        with warnings.catch_warnings(action="ignore"):
            is_day_first = day_first and bool(_DAY_AND_MONTH.match(text))
            time = pd.to_datetime(text, dayfirst=is_day_first, utc=True, errors="coerce")
        if pd.isna(time) or not _HAS_DATE.search(text):
            raise ValueError(f"{shown(text)} is no date. Write it like 2031-01-31 14:30.")
        found[row] = time.to_pydatetime(warn=False)
    return found


def _is_day_first(texts: Sequence[str]) -> bool:
    """Dates with points put the day first. With other marks, some date must show the order."""
    dates = [date for date in map(_DAY_AND_MONTH.match, texts) if date and date[1] != date[3]]
    orders = {
        int(d[1]) > 12 or d[2] == "."
        for d in dates
        if max(int(d[1]), int(d[3])) > 12 or d[2] == "."
    }
    if dates and len(orders) != 1:
        raise ValueError(
            f"In {shown(dates[0].string)} the day or the month may come first. Write it like "
            "2031-01-31 14:30."
        )
    return True in orders
