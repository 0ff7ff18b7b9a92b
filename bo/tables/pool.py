"""Tables without results: a pool's points, and descriptors with a row for each option."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.space import Choice, Space
from bayeszoo.bo.space.descriptors import warn_of_spellings
from bayeszoo.bo.space.spelling import first_amount
from bayeszoo.bo.tables.cells.choices import OptionFinder
from bayeszoo.bo.tables.cells.numbers import NumberColumn, number_value
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.row import Row
from bayeszoo.bo.tables.files.formats import TableFile, read_tables
from bayeszoo.bo.tables.files.sources import find_sources
from bayeszoo.bo.tables.files.table import Table
from bayeszoo.bo.tables.options import Options
from bayeszoo.bo.tables.reader import open_readers, rows_of_one_task
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.text import EMPTY, NOTHING, Fault, bare, folded


def read_pool(
    source: object,
    space: Space,
    rules: Sequence[str] = (),
    names_unused: bool = True,
    **options: Any,
) -> tuple[list[Row], Report]:
    """The rows of candidates, and the report. The arguments are as for `read_history`.

    With `names_unused`, the report lists the other columns, as one may be a forgotten parameter.
    """
    report, request = Report(), Request(space, Options(**options), rules)
    request.names_unused = names_unused
    readers = open_readers(find_sources(source, report), request, report)
    return rows_of_one_task(readers, report), report


class _EveryColumn(Request):
    """Descriptors have any names."""

    def may_use(self, header: str) -> bool:
        return True


def read_descriptors(path: Path, name: str, choice: Choice) -> pd.DataFrame:
    """The columns of numbers, indexed by option. Rows for other options are left out.

    Args:
        path: A table in any of the reader's formats. Of a workbook, the first sheet is read.
        name: The parameter's name.
        choice: The parameter. The column that holds most of its options labels the rows.
    """
    request = _EveryColumn(Space({name: Choice(choice.options)}), Options())
    table = read_tables(TableFile(path), request, Report())[0]
    places = range(len(table.header))
    columns = {place: NumberColumn(table.column(place), None) for place in places}
    finder = OptionFinder(name, choice, request.labels[name], table.typed)
    found = {place: finder.read(columns[place].cells) for place in places}
    counts = {place: len(set(map(choice.code, cells)) - {-1}) for place, cells in found.items()}
    if not any(counts.values()):
        raise ValueError(f"No column of {table.origin} names the options of {name!r}.")
    labelled = max(counts, key=counts.__getitem__)
    written = list(map(bare, columns.pop(labelled).cells))
    rows = _rows(choice, written, found[labelled], finder.spellings)
    warn_of_spellings((written[row], found[labelled][row]) for row in rows)
    marks = {mark for column in columns.values() for mark in column.marks}
    read = {p: _numbers(table, p, c, marks) for p, c in columns.items() if bare(table.header[p])}
    kept = {place: cells for place, cells in read.items() if cells is not None}
    labels = pd.Index([found[labelled][row] for row in rows], dtype=object, tupleize_cols=False)
    cells = np.reshape(list(kept.values()), (len(kept), len(table.numbers))).T[rows]
    return pd.DataFrame(cells, labels, [bare(table.header[place]) for place in kept])


def _rows(
    choice: Choice, labels: list[str], options: list[object], inexact: Container[str]
) -> list[int]:
    """The options' rows. If one has a row that spells it exactly, Co is not another row for CO."""
    codes = {row: choice.code(o) for row, o in enumerate(options) if choice.contains(o)}
    exact = {code for row, code in codes.items() if labels[row] not in inexact}
    return [r for r, code in codes.items() if code not in exact or labels[r] not in inexact]


def _numbers(table: Table, place: int, column: NumberColumn, marks: set[str]) -> list[float] | None:
    """None for a column of text, such as formulas."""
    numbers = column.read(None, marks)
    texts = (bare(cell) for cell in column.cells if folded(cell) not in NOTHING)
    if all(number is None for number in numbers) and not first_amount(texts):
        return None
    found = []
    for row, (cell, number) in enumerate(zip(column.cells, numbers, strict=True)):
        if isinstance(value := number_value(cell, number, "", None), Fault):
            way_out = "Write a plain number with no unit, or leave it empty."
            raise ValueError(Fault(value.cause, way_out).at(table.where(row, place)))
        found.append(np.nan if value is EMPTY or not isinstance(value, float) else value)
    return found
