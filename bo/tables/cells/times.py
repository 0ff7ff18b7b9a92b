"""A column of dates and times, as a program wrote it or a spreadsheet saved it."""

import re
from collections.abc import Sequence
from datetime import datetime

import pandas as pd

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.text import NOTHING, bare, folded

_EXAMPLE = "Write it like 2031-01-31 14:30."
# pandas would complete "14:30" or "4 March" with a day or a year of its own.
_WHOLE_DATE = re.compile(r"\d{8}|\d[-./ ,]+\w+[-./ ,]+\d+(?![\d:])|[A-Za-z]{3}\.? \d+,? \d{4}")
# Three numbers whose order a single date need not show, and the orders that are in use.
_IN_ANY_ORDER = re.compile(r"\d\d?([-./])\d\d?\1\d+")
_ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d")


def read_times(cells: Sequence[object]) -> dict[int, datetime]:
    """The cells that are not empty, by row. A time with no zone is in UTC."""
    texts = {row: bare(cell) for row, cell in enumerate(cells) if has_time(cell)}
    spelled = dict(texts)
    if dates := {row: d for row, text in spelled.items() if (d := _IN_ANY_ORDER.match(text))}:
        for (row, date), day in zip(dates.items(), _days(list(dates.values())), strict=True):
            spelled[row] = f"{day:%Y-%m-%d}{date.string[date.end() :]}"
    times = pd.to_datetime(list(spelled.values()), format="mixed", utc=True, errors="coerce")
    for text, time in zip(texts.values(), times, strict=True):
        if pd.isna(time) or not _WHOLE_DATE.search(text):
            raise ValueError(f"{shown(text)} is no date. {_EXAMPLE}")
    return {row: time.to_pydatetime(warn=False) for row, time in zip(spelled, times, strict=True)}


def has_time(cell: object) -> bool:
    """Whether the cell is meant as a time, readable or not."""
    return folded(cell) not in NOTHING


def _days(dates: Sequence[re.Match[str]]) -> tuple[datetime, ...]:
    """The dates, if all the orders that can read the whole column agree on them."""
    texts = [date[0].replace(date[1], "/") for date in dates]
    has_points = all(date[1] == "." for date in dates)  # with these, nobody puts the month first
    orders = [order for order in _ORDERS if not (has_points and order.startswith("%m"))]
    tried = (pd.to_datetime(texts, format=order, errors="coerce") for order in orders)
    found: set[tuple[datetime, ...]] = {tuple(days) for days in tried if not days.hasnans}
    if not found:
        raise ValueError(f"No one order of day, month and year fits all of its dates. {_EXAMPLE}")
    if len(found) > 1:
        raise ValueError(
            f"In {shown(dates[0].string)} the day, the month or the year may come first. {_EXAMPLE}"
        )
    return found.pop()
