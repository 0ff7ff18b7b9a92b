"""The cells of an xlsx workbook."""

import io
import re
import warnings
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from bayeszoo.bo import limits
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.cells import GUARD, UNSAVED, readings
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.tables.table import MAX_TABLE_ROWS

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet.worksheet import Worksheet

Rows = list[list[object]]

_MAX_CELLS = 10 * MAX_TABLE_ROWS
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+\d+)[^>]*>\s*<(?:\w+:)?f[\s>/]""")
_UNCALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_LITERAL = re.compile(r'"[^"]*"|\\.')  # a "%" in quotes is shown, but scales nothing


def read_sheets(content: bytes, path: Path, sheet: str | int | None) -> dict[str, Rows]:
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
    require("openpyxl", "excel", f"Reading {path}")
    from openpyxl.reader.excel import ExcelReader

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not use
        try:
            reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True)
            reader.read()
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise ValueError(f"{path} is a damaged workbook: {error}.") from error
        parts = {page.name: link.target for page, link in reader.parser.find_sheets()}
        # A program that cannot calculate says so, and may put 0 in place of every result.
        sheets, is_draft = {}, bool(_UNCALCULATED.search(reader.archive.read("xl/workbook.xml")))
        for title in _chosen([page.title for page in reader.wb.worksheets], sheet, path):
            try:
                # openpyxl lists merged cells only if it holds the whole sheet as objects, and
                # gives either the formulas or their values.
                xml = reader.archive.read(parts[title])
                merged, formulas = (
                    [*map(bytes.decode, p.findall(xml))] for p in (_MERGED, _FORMULA)
                )
                del xml
                sheets[title] = _rows(reader.wb[title], merged, set(formulas), is_draft)
            except Exception as error:
                raise ValueError(f"Cannot read {path}: {error}") from error
        return sheets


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


def _rows(page: "Worksheet", merged: list[str], formulas: set[str], is_draft: bool) -> Rows:
    from openpyxl.utils import range_boundaries

    page.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    rows, count, what = [], 0, f"or more cells in sheet {page.title!r}"
    for cells in page.iter_rows():
        count += len(cells) + 1
        limits.check_limit(count, _MAX_CELLS, what)
        row = [_value(cell) for cell in cells]
        for place, cell in enumerate(cells if formulas else ()):
            is_unsaved = cell.value in (None, 0) if is_draft else _has_no_value(cell)
            if is_unsaved and getattr(cell, "coordinate", None) in formulas:
                row[place] = UNSAVED
        rows.append(row if any(value != "" for value in row) else [])
    for left, top, right, bottom in map(range_boundaries, merged):
        if top > len(rows) or left > len(rows[top - 1]):
            continue
        value = rows[top - 1][left - 1]
        # Text that spans columns is a title or a remark, so it is only copied downwards.
        width = 1 if isinstance(value, str) else right - left + 1
        for row in filter(None, rows[top - 1 : bottom]):
            count += max(left - 1 + width - len(row), 0)
            limits.check_limit(count, _MAX_CELLS, what)
            row.extend([""] * (left - 1 - len(row)))
            row[left - 1 : left - 1 + width] = [value] * width
    return rows


def _has_no_value(cell: "ReadOnlyCell") -> bool:
    return cell.value is None and cell.data_type == "n"  # a result of "" has the type of text


def _value(cell: "ReadOnlyCell") -> object:
    """The cell as a CSV file would have it, except that a number keeps all its digits."""
    value = cell.value
    if type(value) in (int, float) and "%" in _LITERAL.sub("", cell.number_format or ""):
        return f"{Decimal(repr(value)) * 100:.17e}%"
    if cell.data_type not in ("s", "inlineStr"):
        return "" if value is None else value
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value or "")
    is_kept_as_text = cell.style_array.quotePrefix or (readings(text) and text[0] != GUARD)
    return GUARD + text if is_kept_as_text else text
