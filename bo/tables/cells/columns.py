"""A table's columns, each read as a whole: only then does its decimal mark or date order show."""

import unicodedata
from collections.abc import Iterator, Sequence

from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Choice, Number
from bayeszoo.bo.tables.cells.amounts import without_unit
from bayeszoo.bo.tables.cells.choices import read_options
from bayeszoo.bo.tables.cells.curves import read_curve
from bayeszoo.bo.tables.cells.numbers import (
    NumberColumn,
    Numeral,
    are_labels,
    number_value,
    plain_value,
)
from bayeszoo.bo.tables.cells.outcomes import read_margin, read_outcome, read_state, split_numbers
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.times import has_time, read_times
from bayeszoo.bo.tables.files.exports import are_relative
from bayeszoo.bo.tables.files.table import Table
from bayeszoo.bo.tables.headers.layout import Layout, or_ignore
from bayeszoo.bo.tables.headers.names import Role
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.text import EMPTY, GUARD, Fault, bare, is_blank

# The roles of the columns that may stay empty in a row that has a result.
OPTIONAL: tuple[Role, ...] = ("outcome", "number", "noise", "margin", "info")


class ColumnReader:
    """Reads the columns that a layout has found. A cell becomes a value, `EMPTY` or a `Fault`."""

    def __init__(self, table: Table, layout: Layout, request: Request, report: Report) -> None:
        self._table, self._layout, self._request, self._report = table, layout, request, report

    def read(self) -> dict[Role, dict[str, list[object]]]:
        """The columns by role and name, but for the budgets."""
        table, request = self._table, self._request
        found: dict[tuple[Role, str], list[object]] = {}
        numeric: dict[tuple[Role, str], NumberColumn] = {}
        faults: dict[tuple[Role, str], dict[int, Fault]] = {}
        for role, name, position in self._places():
            cells = table.column(position)
            if (values := self._without_numbers(role, name, position, cells)) is not None:
                found[role, name] = values
            else:
                cells = request.labels[name].apply_all(cells)
                if unit := request.units.get(name):
                    cells, faults[role, name] = without_unit(cells, unit)
                numeric[role, name] = NumberColumn(cells, self._parameter(role, name))
        marks = {mark for column in numeric.values() for mark in column.marks}
        if not marks and table.delimiter == ";" and not any(c.has_points for c in numeric.values()):
            marks = {","}  # semicolons are there because the comma is taken
        for role, name in list(numeric):
            column, position = numeric.pop((role, name)), self._layout.positions[role][name]
            numbers = column.read(request.options.decimal, marks)
            found[role, name] = self._with_numbers(role, name, column.cells, numbers)
            for index, fault in faults.get((role, name), {}).items():
                found[role, name][index] = fault
            if role in ("objective", "outcome"):
                self._check_results(position)
            if column.note:
                header = table.header[position]
                self._report.notes.append(f"{table.origin}, column {header!r}: {column.note}.")
        return {
            role: {name: found[role, name] for name in names if role != "budget"}
            for role, names in self._layout.positions.items()
        }

    def _places(self) -> Iterator[tuple[Role, str, int]]:
        for role, positions in self._layout.positions.items():
            if role != "budget":
                yield from ((role, name, position) for name, position in positions.items())

    def _parameter(self, role: Role, name: str) -> Number | None:
        parameter = self._request.space[name] if role == "parameter" else None
        return parameter if isinstance(parameter, Number) else None

    def _is_free(self, name: str) -> bool:
        """Whether that column of info may hold anything. A model needs numbers."""
        return self._request.meanings["info", name] not in self._request.wanted["info"]

    def _without_numbers(
        self, role: Role, name: str, position: int, cells: list[object]
    ) -> list[object] | None:
        """The column's values, or None if they depend on the decimal mark."""
        table, request = self._table, self._request
        if role == "parameter" and isinstance(choice := request.space[name], Choice):
            if choice.unit and not any(isinstance(option, str) for option in choice.options):
                cells = without_unit(cells, choice.unit)[0]
            return read_options(name, cells, table.typed, table.origin, request, self._report)
        if role == "notes":  # W&B writes a dash where there is none
            return [EMPTY if is_blank(c) or bare(c) in ("", "-") else bare(c) for c in cells]
        if role == "info" and table.delimiter and self._is_free(name) and are_labels(cells):
            return [plain_value(cell, None, False) for cell in cells]
        if role == "time":
            return self._times(position, cells)
        if role == "curve":
            return [self._curve(index, position, cell) for index, cell in enumerate(cells)]
        if role in ("task", "state"):  # few of these cells differ
            texts = [c if isinstance(c, str) else "" if c is None else bare(c) for c in cells]
            read = read_state if role == "state" else self._task_label
            known = {text: read(text) for text in set(texts)}
            return [known[text] for text in texts]
        return None

    def _with_numbers(
        self, role: Role, name: str, cells: Sequence[object], numbers: Sequence[Numeral]
    ) -> list[object]:
        request, pairs = self._request, zip(cells, numbers, strict=True)
        if role == "objective":
            return [
                read_outcome(request.result_cell(cell) if n is None else cell, n, name)
                for cell, n in pairs
            ]
        if role == "outcome":  # to a DataFrame, NaN is an empty cell
            return [read_outcome("" if isinstance(c, float) else c, n, name) for c, n in pairs]
        if role == "info":
            keeps_text = self._table.typed and self._is_free(name)
            return [plain_value(cell, number, keeps_text) for cell, number in pairs]
        if role == "margin":
            return [read_margin(cell, number, name) for cell, number in pairs]
        parameter = self._parameter(role, name)
        return [number_value(cell, number, name, parameter) for cell, number in pairs]

    def _check_results(self, position: int) -> None:
        table = self._table
        if are_relative(table, position):
            self._request.doubt(
                f"{table.origin}: the percentages in {table.header[position]!r} are relative to a "
                "baseline, as Ax reports them once it has one. Export the results themselves.",
                self._report,
            )
        if table.delimiter == "," and self._request.options.decimal != ".":
            is_optional = position + 1 in self._layout.of(*OPTIONAL, "notes")
            for index, text in split_numbers(table, position, is_optional):
                way_out = "Write it with a point. If they are two cells, pass "
                fault = Fault(
                    f"{text!r} may be one number", way_out + argument("decimal", ".") + "."
                )
                raise ValueError(fault.at(table.where(index, position)))

    def _times(self, position: int, cells: list[object]) -> list[object]:
        """A time is only a record, so a column that cannot be read costs no result."""
        try:
            times = read_times(cells)
        except ValueError as error:
            self._report.warnings.append(
                f"{self._table.origin}: column {self._table.header[position]!r} is left out, so "
                f"those times are unknown. {error}"
            )
            return [None if has_time(cell) else EMPTY for cell in cells]
        return [times.get(index, EMPTY) for index in range(len(cells))]

    def _curve(self, index: int, position: int, cell: object) -> object:
        """A column of that name which holds something else is passed over."""
        if not bare(cell).lstrip(GUARD).startswith("{"):
            return EMPTY
        try:
            return read_curve(cell, self._request.wanted["objective"])
        except ValueError as error:
            place, header = self._table.where(index, position), self._table.header[position]
            raise ValueError(f"{place}: {error}" + or_ignore(header)) from None

    def _task_label(self, text: str) -> str:
        is_guarded = text.startswith(GUARD) and not self._table.typed
        return unicodedata.normalize("NFC", text[1:] if is_guarded else text.strip())
