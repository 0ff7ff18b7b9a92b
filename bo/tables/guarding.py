"""A cell as text that a spreadsheet neither runs nor converts, and that reads back unchanged."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.tables.text import GUARD, NOTHING, bare, folded, readings

_SIGNS = tuple("=+-@")
_STRUCTURE = tuple("'[({#")  # our guard, the text of a list or dictionary, a spreadsheet's error
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE_OR_AMOUNT = re.compile(rf"(?=.*\d)(?:[\d\s.,:/%$€£-]|{_MONTH}|[ap]m)+")


def rows_of(frame: pd.DataFrame) -> Iterator[Sequence[object]]:
    """The header and then the rows, as plain values."""
    yield list(map(str, frame.columns))
    for row in zip(*(column.tolist() for _, column in frame.items()), strict=True):
        yield [cell.item() if isinstance(cell, np.generic) else cell for cell in row]


def cell_text(cell: object, guards_text: bool = False) -> str:
    """With the guard before it where that is needed, or before any text if it `guards_text`."""
    if is_missing(cell):
        return ""
    if isinstance(cell, str):
        return GUARD + cell if guards_text or _needs_guard(cell) else cell
    if isinstance(cell, datetime):  # in this form, a spreadsheet leaves it alone
        return cell.isoformat() + ("" if cell.tzinfo else "Z")
    text = str(cell)
    is_number = isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell))
    return GUARD + text if not is_number and text.startswith(_SIGNS) else text


def _needs_guard(text: str) -> bool:
    word = folded(text)
    return (
        text != bare(text)
        or word.startswith(_SIGNS + _STRUCTURE)
        or word in NOTHING
        or word in ("true", "false")
        or bool(readings(text))
        or (len(word) < 40 and _DATE_OR_AMOUNT.fullmatch(word) is not None)
    )
