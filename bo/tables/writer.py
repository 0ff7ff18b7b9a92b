"""CSV that is safe to open in a spreadsheet, and that reads back unchanged."""

import csv
import io
import math
import os
import re
from datetime import datetime
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.storage.files import write_atomically
from bayeszoo.bo.tables.cells import GUARD, NOTHING, bare, folded, readings

_FORMULA = tuple("=+-@")
_STRUCTURE = tuple("'[({#")  # our guard, the text of a list or dictionary, a spreadsheet's error
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE_OR_AMOUNT = re.compile(rf"(?=.*\d)(?:[\d\s.,:/%$€£-]|{_MONTH}|[ap]m)+")
_OTHER_SEPARATORS = re.compile(r"[;|\t\r]")  # where other locales and programs split


def write_csv(frame: pd.DataFrame, target: str | os.PathLike[str] | TextIO) -> None:
    """Write a table, without its index. A path gets all of it or stays as it was.

    Text that a spreadsheet would run or convert, or that would read back as something else, gets
    a leading apostrophe. A missing cell is empty, and `None` is written out.

    Args:
        frame: The table.
        target: A path, or a stream that is open for text.
    """
    buffer = io.StringIO()
    plain = csv.writer(buffer, lineterminator="\n")
    quoted = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_ALL)
    columns = [column.tolist() for _, column in frame.items()]
    for row in [map(str, frame.columns), *zip(*columns, strict=True)]:
        cells = [_text(cell) for cell in row]
        (quoted if _OTHER_SEPARATORS.search("".join(cells)) else plain).writerow(cells)
    text = buffer.getvalue()
    if isinstance(target, str | os.PathLike):
        # Without a byte-order mark, Excel takes UTF-8 for the local code page.
        _save(Path(target).expanduser(), text.encode("ascii" if text.isascii() else "utf-8-sig"))
    else:
        target.write(text)


def _text(cell: object) -> str:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if is_missing(cell):
        return ""
    if isinstance(cell, str):
        return GUARD + cell if _needs_guard(cell) else cell
    if isinstance(cell, datetime):  # in this form, a spreadsheet leaves it alone
        return cell.isoformat() + ("" if cell.tzinfo else "Z")
    text = str(cell)
    is_number = isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell))
    return GUARD + text if not is_number and text.startswith(_FORMULA) else text


def _needs_guard(text: str) -> bool:
    word = folded(text)
    return (
        text != bare(text)
        or word.startswith(_FORMULA + _STRUCTURE)
        or word in NOTHING
        or word in ("true", "false")
        or bool(readings(text))
        or (len(word) < 40 and _DATE_OR_AMOUNT.fullmatch(word) is not None)
    )


def _save(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(content)
        else:
            write_atomically(path, content)
    except OSError as error:  # it would name the draft, or no file at all
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from error
