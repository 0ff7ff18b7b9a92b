"""The cells of an xlsx workbook."""

import io
import re
import warnings
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Any

from bayeszoo.bo import limits
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.cells import GUARD
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.tables.grid import MAX_TABLE_ROWS
from bayeszoo.bo.tables.numerals import readings

_LITERAL = re.compile(r'"[^"]*"|\\.')  # a "%" in quotes is shown, but scales nothing


def read_sheets(content: bytes, path: Path, sheet: str | int | None) -> dict[str, list[list[Any]]]:
    """The rows of the named sheet, or of every sheet. A formula gives its last saved result."""
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is a damaged workbook: {error}.") from error
    if not any(member.filename == "xl/workbook.xml" for member in members):
        raise ValueError(f"{path} is an archive, but no xlsx workbook. Save it as xlsx or CSV.")
    # The sizes can be trusted, since zipfile stops reading a member at its stated size.
    size = sum(member.file_size for member in members)
    limits.check_limit(size, limits.MAX_FILE_BYTES, f"bytes in {path} once it is expanded")
    openpyxl = require("openpyxl", "excel", f"Reading {path}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not use
        try:
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise ValueError(f"{path} is a damaged workbook: {error}.") from error
        titles = _chosen([page.title for page in book.worksheets], sheet, path)
        try:
            return {title: _rows(book[title]) for title in titles}
        except Exception as error:
            raise ValueError(f"Cannot read {path}: {error}") from error


def _chosen(titles: list[str], sheet: str | int | None, path: Path) -> list[str]:
    if sheet is None:
        return titles
    if isinstance(sheet, int) and 0 <= sheet < len(titles):
        return [titles[sheet]]
    for title in titles:
        if title.strip().casefold() == str(sheet).strip().casefold():
            return [title]
    raise ValueError(
        f"{path} has no sheet {sheet!r}.{did_you_mean(sheet, titles)} Its sheets are {titles}."
    )


def _rows(page: Any) -> list[list[Any]]:
    page.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    rows, cells = [], 0
    for row in page.iter_rows():
        cells += len(row) + 1
        limits.check_limit(cells, 10 * MAX_TABLE_ROWS, f"or more cells in sheet {page.title!r}")
        rows.append([_value(cell) for cell in row])
    return rows


def _value(cell: Any) -> Any:
    """The cell as a CSV file would have it, except that a number keeps all its digits."""
    value = cell.value
    if value is None:
        return ""
    if type(value) in (int, float) and "%" in _LITERAL.sub("", cell.number_format or ""):
        return f"{Decimal(repr(value)) * 100:.17e}%"
    if isinstance(value, str) and not value.startswith(GUARD) and readings(value):
        return GUARD + value  # a number kept as text
    return value
