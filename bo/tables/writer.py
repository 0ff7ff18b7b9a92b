"""CSV and workbooks that are safe to open in a spreadsheet, and that read back unchanged."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from bayeszoo.bo.extras import require
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.storage.files import write_atomically
from bayeszoo.bo.tables.text import BREAK, FORMULA, GUARD, NOTHING, bare, folded, readings

_SIGNS = tuple("=+-@")
_STRUCTURE = tuple("'[({#")  # our guard, the text of a list or dictionary, a spreadsheet's error
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE_OR_AMOUNT = re.compile(rf"(?=.*\d)(?:[\d\s.,:/%$€£-]|{_MONTH}|[ap]m)+")
_OTHER_SEPARATORS = re.compile(r"[;|\t\r]")  # where other locales and programs split
_INNER_FORMULA = re.compile(BREAK + FORMULA)
_OTHER_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".jsonl", ".parquet", ".gz")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_LONGEST_CELL = 32_767  # characters, in Excel
# Excel rounds a number to its column's width, and in the format "General" to 11 characters.
_COLUMN_WIDTH = 18
_LONGEST_GENERAL = 11


def write_table(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Write a workbook or tab-separated text if the file's name says so, and else CSV."""
    suffix = check_format(target) if isinstance(target, Path) else ""
    if isinstance(target, Path) and suffix == ".xlsx":
        _save(target.expanduser(), _workbook(frame))
    else:
        write_csv(frame, target, "\t" if suffix == ".tsv" else ",")


def check_format(path: Path) -> str:
    """The file's suffix, unless it promises a format that cannot be written."""
    if (suffix := path.suffix.lower()) in _OTHER_FORMATS:
        raise ValueError(f"Cannot write {path} as {suffix}. End the name in .csv, .tsv or .xlsx.")
    if suffix == ".xlsx":
        require("openpyxl", "excel", f"Writing {path}")
    return suffix


def write_csv(
    frame: pd.DataFrame, target: str | os.PathLike[str] | TextIO, delimiter: str = ","
) -> None:
    """Write a table, without its index. A path gets all of it or stays as it was.

    Text that a spreadsheet would run or convert, or that would read back as something else, gets
    a leading apostrophe. A missing cell is empty, and `None` is written out.

    Args:
        frame: The table.
        target: A path, or a stream that is open for text.
        delimiter: What separates the cells.
    """
    buffer = io.StringIO()
    plain = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
    quoted = csv.writer(buffer, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    mixed = [_mixes_text_and_numbers(column) for _, column in frame.items()]
    for number, row in enumerate(_rows(frame)):
        texts = (
            _text(cell, number > 0 and is_mixed) for cell, is_mixed in zip(row, mixed, strict=True)
        )
        cells = [_INNER_FORMULA.sub(GUARD, text) for text in texts]
        (quoted if _OTHER_SEPARATORS.search("".join(cells)) else plain).writerow(cells)
    text = buffer.getvalue()
    # Without a byte-order mark, Excel takes UTF-8 for the local code page, and our reader takes a
    # short file with a control character for binary data.
    content = text.encode("utf-8-sig" if re.search(r"[^ -~\t\r\n]", text) else "ascii")
    if isinstance(target, str | os.PathLike):
        _save(Path(target).expanduser(), content)
    elif _can_hold(target, text):
        target.write(text)
    else:
        target.flush()
        target.buffer.write(content)


def _mixes_text_and_numbers(column: pd.Series) -> bool:
    """Beside bare text, the reader takes the numbers of an `info_` column for labels."""
    if not str(column.name).startswith("info_"):
        return False
    return {isinstance(cell, str) for cell in column if not is_missing(cell)} == {True, False}


def _can_hold(stream: TextIO, text: str) -> bool:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "replace").decode(encoding) == text


def _rows(frame: pd.DataFrame) -> Iterator[Sequence[object]]:
    yield list(map(str, frame.columns))
    for row in zip(*(column.tolist() for _, column in frame.items()), strict=True):
        yield [cell.item() if isinstance(cell, np.generic) else cell for cell in row]


def _workbook(frame: pd.DataFrame) -> bytes:
    """A cell holds what it would in CSV. The guard is the workbook's own, which does not show."""
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    book, content = Workbook(), io.BytesIO()
    writers = [_digits_of(column) for _, column in frame.items()]
    for number, row in enumerate(_rows(frame), start=1):
        for place, value in enumerate(row, start=1):
            if not (text := _text(value)):
                continue
            plain = _NOT_IN_XML.sub(lambda c: f"_x{ord(c[0]):04X}_", text.removeprefix(GUARD))
            if len(plain) > _LONGEST_CELL:
                raise ValueError(
                    f"Row {number} of {frame.columns[place - 1]!r} has {len(plain):,} characters, "
                    f"and a workbook's cell holds {_LONGEST_CELL:,}. Write CSV instead."
                )
            # As text, since openpyxl would round a number to 16 digits.
            cell = book.active.cell(number, place, plain)
            is_whole = type(value) is int and abs(value) < 10**15  # Excel would round a longer one
            is_number = is_whole or (type(value) is float and math.isfinite(value))
            cell.data_type = "n" if is_number else "s"
            if text.startswith(GUARD):
                cell.quotePrefix = True
            if type(value) is float:
                cell.number_format = _number_format(writers[place - 1](value))
    for place, header in enumerate(frame.columns, start=1):
        width = max(len(str(header)) + 2, _COLUMN_WIDTH)
        book.active.column_dimensions[get_column_letter(place)].width = width
    book.active.title, book.active.freeze_panes = "trials", "A2"
    book.save(content)
    return content.getvalue()


def _digits_of(column: pd.Series) -> Callable[[float], str]:
    """Enough for the column's spread. A lone number is taken to have a spread of 1."""
    numbers = {cell for cell in column.tolist() if type(cell) is float and math.isfinite(cell)}
    return number_format(numbers if len(numbers) != 1 else [*numbers, max(numbers) + 1])


def _number_format(text: str) -> str:
    """The format under which a spreadsheet shows at least the digits of that text."""
    if len(text) <= _LONGEST_GENERAL or "e" in text:
        return "General"
    return f"0.{'0' * len(text.partition('.')[2])}".rstrip(".")


def _text(cell: object, guards_text: bool = False) -> str:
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
