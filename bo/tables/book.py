"""A table as a workbook for people, with widths, drop-downs and few digits. Needs openpyxl."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from bayeszoo.bo.space import Choice, Fidelity, Levels, Number, Parameter
from bayeszoo.bo.space.digits import bench_decimals, number_format
from bayeszoo.bo.space.units import label
from bayeszoo.bo.tables.files.workbook import LISTS
from bayeszoo.bo.tables.guarding import cell_text, rows_of
from bayeszoo.bo.tables.headers.names import explanations
from bayeszoo.bo.tables.text import GUARD
from bayeszoo.bo.trial import NOTES

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_LONGEST_CELL = 32_767  # characters, in Excel
# Excel rounds a number to its column's width, and in the format "General" to 11 characters.
_LONGEST_GENERAL = 11
# Widths are in characters. Longer text takes several lines.
_NARROWEST, _TO_FILL, _FOR_NOTES, _WIDEST = 7, 11, 28, 40
_LINE_HEIGHT = 16  # in points
_MOST_LINES = 6  # of a header
_TEXT = "@"  # the format of a cell that keeps what is typed or picked, even "=1+1" or "1-2"

_BOLD, _GREY = Font("Calibri", 11, bold=True), Font("Calibri", 11, color="595959")
_HEADER, _YELLOW = PatternFill("solid", fgColor="E7E6E6"), PatternFill("solid", fgColor="FFF8DC")
_BOX = Border(*[Side("thin", color="BFBFBF")] * 4)
_WRAPPED = Alignment(wrap_text=True)
_CENTRED = Alignment(horizontal="center", vertical="center", wrap_text=True)


def workbook(frame: pd.DataFrame, space: Mapping[str, Parameter]) -> bytes:
    """A cell holds what it would in CSV. In a sheet of suggestions, those to fill in are yellow."""
    book, content = Workbook(), io.BytesIO()
    page, (headers, *rows) = book.active, rows_of(frame)
    parameters, explained = _parameters(headers, space), explanations(list(map(str, headers)))
    lines = 1
    for place, header in enumerate(map(str, headers), start=1):
        values, parameter = [row[place - 1] for row in rows], parameters.get(header)
        is_notes = parameter is None and header.rstrip("*") == NOTES
        is_open = bool(explained) and parameter is None and header not in ("number", *explained)
        cells, width = _column(page, place, header, values, parameter)
        if is_notes or is_open:
            width = max(width, _FOR_NOTES if is_notes else _TO_FILL)
        options = _options(parameter)
        if options and cells:
            _drop_down(book, cells, header, options)
            width = max(width, *(len(str(option)) for option in options))
        has_words = is_notes or any(isinstance(option, str) for option in options)
        for cell in cells:
            if has_words:
                cell.number_format = _TEXT
            if explained:
                cell.border, cell.alignment = _BOX, _WRAPPED if is_notes else _CENTRED
            elif is_notes or width > _WIDEST:
                cell.alignment = _WRAPPED
            if is_open:
                cell.fill = _YELLOW
            elif header in explained:
                cell.font = _GREY
        width = min(width, _WIDEST)
        page.column_dimensions[get_column_letter(place)].width = width + 3
        lines = max(lines, len(textwrap.wrap(header, width, max_lines=_MOST_LINES)))
    page.row_dimensions[1].height = lines * _LINE_HEIGHT  # not every program works it out
    page.title, page.freeze_panes, page.print_title_rows = "trials", "B2", "1:1"
    page.page_setup.orientation, page.page_setup.fitToHeight = "landscape", 0
    page.sheet_properties.pageSetUpPr.fitToPage = bool(explained)
    book.save(content)
    return content.getvalue()


def _parameters(headers: Sequence[object], space: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """By header."""
    found, present = {}, set(headers)
    for name, parameter in space.items():
        spellings = [
            text for n in (f"params_{name}", name) for text in (n, label(n, parameter.unit))
        ]
        if header := next((text for text in spellings if text in present), None):
            found[header] = parameter
    return found


def _column(
    page: Worksheet, place: int, header: str, values: Sequence[object], parameter: Parameter | None
) -> tuple[list[Cell], int]:
    """Write one. It gives the cells below its header, and the width that they need."""
    top = _put(page.cell(1, place), header, header)
    top.font, top.fill, top.border, top.alignment = _BOLD, _HEADER, _BOX, _CENTRED
    # A header takes about three lines, which break between its words.
    width = max(_NARROWEST, len(header) // 3 + 2, *map(len, header.split()))
    cells, write = [], _digits_of(values, parameter)
    for number, value in enumerate(values, start=2):
        cells.append(cell := _put(page.cell(number, place), value, header))
        text = str(cell.value or "")
        if type(value) is float and math.isfinite(value):
            text = write(value)
            cell.number_format = _format_of(text, is_rounded=float(text) != value)
        width = max(width, len(text))
    return cells, width


def _put(cell: Cell, value: object, header: str) -> Cell:
    """The guard is the workbook's own, which does not show."""
    if not (text := cell_text(value)):
        return cell
    plain = _NOT_IN_XML.sub(lambda c: f"_x{ord(c[0]):04X}_", text.removeprefix(GUARD))
    if len(plain) > _LONGEST_CELL:
        raise ValueError(
            f"Row {cell.row} of {header[:80]!r} has {len(plain):,} characters, and a workbook's "
            f"cell holds {_LONGEST_CELL:,}. Write CSV instead."
        )
    cell.value = plain  # as text, since openpyxl would round a number to 16 digits
    is_whole = type(value) is int and abs(value) < 10**15  # Excel would round a longer one
    is_number = is_whole or (type(value) is float and math.isfinite(value))
    cell.data_type = "n" if is_number else "s"
    if text.startswith(GUARD):
        cell.quotePrefix = True
    return cell


def _digits_of(values: Sequence[object], parameter: Parameter | None) -> Callable[[float], str]:
    """Enough for the parameter's range, or else the column's spread, which for one number is 1."""
    numbers = {value for value in values if type(value) is float and math.isfinite(value)}
    write = number_format(numbers if len(numbers) != 1 else [*numbers, max(numbers) + 1])

    def for_the_bench(value: float) -> str:
        decimals = bench_decimals(parameter, value) if isinstance(parameter, Number) else None
        return write(value) if decimals is None else f"{value:.{decimals}f}"

    return for_the_bench


def _format_of(text: str, is_rounded: bool) -> str:
    """The format under which a spreadsheet shows the digits of that text."""
    if "e" in text or (len(text) <= _LONGEST_GENERAL and not is_rounded):
        return "General"
    return f"0.{'0' * len(text.partition('.')[2])}".rstrip(".")


def _options(parameter: Parameter | None) -> Sequence[object]:
    if isinstance(parameter, Choice):
        return parameter.options
    if isinstance(parameter, Fidelity):
        return parameter.levels or ()
    return parameter.values if isinstance(parameter, Levels) else ()


def _drop_down(
    book: Workbook, cells: Sequence[Cell], header: str, options: Sequence[object]
) -> None:
    """Its options are on a hidden sheet. Inline, they could hold no comma, nor 256 characters."""
    if LISTS not in book:
        book.create_sheet(LISTS).sheet_state = "hidden"
    letter = cells[0].column_letter
    for number, option in enumerate(options, start=1):
        _put(book[LISTS][f"{letter}{number}"], option, header)
    rule = DataValidation(
        type="list",
        formula1=f"'{LISTS}'!${letter}$1:${letter}${len(options)}",
        sqref=f"{cells[0].coordinate}:{cells[-1].coordinate}",
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",  # someone may really have used another
        error="That is not in the study's list.",
    )
    book.active.add_data_validation(rule)
