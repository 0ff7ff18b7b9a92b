"""The cells of one sheet of a workbook, as a spreadsheet program shows them. Needs openpyxl."""

import operator
import re
from decimal import Decimal
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.worksheet.worksheet import Worksheet

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.tables.files.table import MAX_HELD_CELLS
from bayeszoo.bo.tables.text import GUARD, UNSAVED, readings

# The parts of a number format in which "%" scales nothing: text in quotes, a currency, an escaped
# character, and one that only lends its width to a space or fills the cell.
_LITERAL = re.compile(r'"[^"]*"|\[\$[^\]]*\]|[\\_*].')
_CONDITION = re.compile(r"\[(<?)(>?)(=?)(-?[\d.]+)\]")
_COMPARISONS = {"<": operator.lt, ">": operator.gt, "=": operator.eq}


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's streaming parser, which also says whether a saved value comes from a formula.

    The public readers give either formulas or values. And they list merged cells only if they hold
    the whole sheet as objects.
    """

    def parse_cell(self, element: Element) -> tuple[dict[str, Any], bool]:
        return super().parse_cell(element), element.find(FORMULA_TAG) is not None


def sheet_rows(reader: ExcelReader, page: Worksheet) -> list[list[object]]:
    """The sheet's rows, which are not padded. A formula gives its last saved result."""
    book, is_draft = reader.wb, _is_draft(reader)
    part = next(link.target for s, link in reader.parser.find_sheets() if s.name == page.title)
    dates = book.epoch, book._date_formats, book._timedelta_formats  # noqa: SLF001
    parser = _Parser(reader.archive.open(part), reader.shared_strings, True, *dates)
    grid = _Grid(f"or more cells in sheet {page.title!r}")
    for _, cells in parser.parse():
        for fields, is_formula in cells:
            cell = ReadOnlyCell(page, **fields)
            # A formula's result of "" has the type of text.
            is_empty = cell.value is None and cell.data_type == "n"
            is_unsaved = is_formula and (cell.value in (None, 0) if is_draft else is_empty)
            if (value := UNSAVED if is_unsaved else _value(cell)) != "":
                grid.put(cell.row, cell.column, [value])
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        grid.spread(*merged.bounds)
    return grid.rows


class _Grid:
    """Rows that grow as cells are put into them, up to the limit. Both axes count from 1."""

    def __init__(self, what: str) -> None:
        self.rows: list[list[object]] = []
        self._count, self._what = 0, what

    def put(self, row: int, column: int, values: list[object]) -> None:
        if row > len(self.rows):
            check_limit(row, MAX_HELD_CELLS, self._what)
            self.rows.extend([] for _ in range(row - len(self.rows)))
        cells, end = self.rows[row - 1], column - 1 + len(values)
        if end > len(cells):
            self._count += end - len(cells)
            check_limit(self._count, MAX_HELD_CELLS, self._what)
            cells.extend([""] * (end - len(cells)))
        cells[column - 1 : end] = values

    def spread(self, left: int, top: int, right: int, bottom: int) -> None:
        """Copy a merged cell's value into those of its rows that are not empty."""
        if top > len(self.rows) or left > len(self.rows[top - 1]):
            return
        value = self.rows[top - 1][left - 1]
        # Text that spans columns is a title or a remark, so it is only copied downwards.
        values = [value] * (1 if isinstance(value, str) else right - left + 1)
        for row, cells in enumerate(self.rows[top - 1 : bottom], start=top):
            if cells:
                self.put(row, left, values)


def _is_draft(reader: ExcelReader) -> bool:
    """A program that cannot calculate says so, and may put 0 in place of every result."""
    # openpyxl's own `calculation` reports this flag as set wherever it is absent.
    settings = fromstring(reader.archive.read("xl/workbook.xml")).find("{*}calcPr")
    return settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")


def _value(cell: ReadOnlyCell) -> object:
    """The cell as a CSV file would have it, except that a number keeps all its digits."""
    value = cell.value
    if type(value) in (int, float) and _is_percentage(value, cell.number_format or ""):
        return f"{Decimal(repr(value)) * 100:.17e}%"
    if cell.data_type not in ("s", "inlineStr"):
        return "" if value is None else value
    text = unescape(value or "")
    is_kept_as_text = cell.style_array.quotePrefix or (readings(text) and text[0] != GUARD)
    return GUARD + text if is_kept_as_text else text


def _is_percentage(number: float, number_format: str) -> bool:
    """Whether the section of the format that applies to this number has a percent sign."""
    if "%" not in number_format:
        return False
    sections = _LITERAL.sub("", number_format).split(";")[:3]
    if not _CONDITION.search(sections[0]):  # then a second section is for negative numbers
        return "%" in sections[1 if number < 0 and len(sections) > 1 else 0]
    for section in sections:
        found = _CONDITION.search(section)
        signs = filter(None, found.groups()[:3]) if found else ()
        if not found or any(_COMPARISONS[sign](number, float(found[4])) for sign in signs):
            return "%" in section
    return False
