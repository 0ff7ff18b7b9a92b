"""CSV and workbooks that are safe to open in a spreadsheet, and that read back unchanged."""

import csv
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

import pandas as pd

from bayeszoo.bo.extras import require
from bayeszoo.bo.space import Parameter
from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.storage.files import write_atomically
from bayeszoo.bo.tables.guarding import cell_text, rows_of
from bayeszoo.bo.tables.text import BREAK, FORMULA, GUARD

_OTHER_SEPARATORS = re.compile(r"[;|\t\r]")  # where other locales and programs split
_INNER_FORMULA = re.compile(BREAK + FORMULA)
_OTHER_FORMATS = (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".jsonl", ".parquet", ".gz")


def write_table(
    frame: pd.DataFrame, target: Path | TextIO, space: Mapping[str, Parameter] = {}
) -> None:
    """Write a workbook or tab-separated text if the file's name says so, and else CSV.

    In a workbook, the parameters of `space` get drop-downs, and digits that suit their ranges.
    """
    suffix = check_format(target) if isinstance(target, Path) else ""
    if isinstance(target, Path) and suffix == ".xlsx":
        from bayeszoo.bo.tables.book import workbook  # it needs openpyxl

        _save(target.expanduser(), workbook(frame, space))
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
    for number, row in enumerate(rows_of(frame)):
        texts = (
            cell_text(cell, number > 0 and is_mixed)
            for cell, is_mixed in zip(row, mixed, strict=True)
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
