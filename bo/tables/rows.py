"""A table's cells as rows: parameters, results, states and tasks, and the rows that are none."""

import math
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import datetime

from bayeszoo.bo.space import Choice, Number
from bayeszoo.bo.tables.cells import (
    EMPTY,
    FAILED,
    GUARD,
    Fault,
    NumberColumn,
    Numeral,
    bare,
    folded,
    is_blank,
    number_value,
    plain_value,
)
from bayeszoo.bo.tables.curves import read_curve
from bayeszoo.bo.tables.header import Header, Layout, Request
from bayeszoo.bo.tables.layouts import adapted, may_be_relative
from bayeszoo.bo.tables.options import OptionFinder
from bayeszoo.bo.tables.points import Columns, Row, RowReader, Status, Unrelated
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.results import (
    PENDING,
    STOPPED,
    UNFINISHED,
    precedence,
    read_constraint,
    read_result,
    read_state,
    split_numbers,
)
from bayeszoo.bo.tables.table import Table
from bayeszoo.bo.tables.times import read_times
from bayeszoo.bo.trial import UNNAMED

_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})

TaskLabels = tuple[str, ...]  # a row's labels in the task columns


class TableReader(RowReader):
    """Reads one table. It raises at once if the table lacks a column that the request needs."""

    how_to_pick = "Name one with sheet=."

    def __init__(self, table: Table, request: Request, report: Report) -> None:
        table = adapted(table, request)
        layout = Layout(table.origin, list(map(Header.parse, table.header)), table.column, request)
        super().__init__(table.origin, table.name, table.container, layout, request, report)
        self._table, self._positions = table, layout.positions["parameter"]
        self._extra: Columns = {}
        self._objectives = layout.positions["objective"]
        if (problem := self._missing_column()) is None:
            return
        # A sheet with parameters and results is data, so any other fault in it is an error.
        if not table.optional or (self._positions and self._objectives):
            raise ValueError(problem)
        if self._positions:
            report.warnings.append(f"Skipped: {problem}")
        else:
            report.notes.append(f"Skipped {table.origin}: it has none of the parameters.")
        raise Unrelated(problem)

    def __len__(self) -> int:
        return len(self._table.rows)

    def where(self, index: int, position: int | None = None) -> str:
        place = f"{self.origin}, row {self._table.numbers[index]}"
        return place if position is None else f"{place}, column {self._table.header[position]!r}"

    def check_columns(self, found_anywhere: Container[str]) -> None:
        """A run may lack a parameter. But if a column looks like it, the name is likely wrong."""
        for name, parameter in self.request.space.items():
            if name in self._positions or parameter.count == 1:
                continue
            if name == self.request.space.fidelity and not self.layout.lookalike(name):
                continue
            message = self.layout.no_column("the parameter", name)
            if near := self.layout.lookalike(name):
                message += f" If it is something else, pass columns={{{near!r}: None}}."
            is_nowhere = name not in found_anywhere
            if is_nowhere and (near or name in self.request.aliases):
                raise ValueError(message)
            if near or (is_nowhere and not parameter.when and not self.layout.positions["extra"]):
                self.report.warnings.append(message)
        if self.request.for_history and not self.request.wanted["task"]:
            for position, header in self.layout.unused.items():
                if folded(header) == "task" and len({*map(str, self._table.column(position))}) > 1:
                    self.report.warnings.append(
                        f"{self.origin} is read as one task, although its column {header!r} names "
                        f"several. Pass task={header!r} to tell them apart."
                    )
        for header in self.layout.doubtful:
            name = "constraint_" + header.split(maxsplit=1)[1]
            self.report.warnings.append(
                f"{self.origin}: column {header!r} is not read as a constraint. If it is one, pass "
                f"columns={{{header!r}: {name!r}}}, and if not, columns={{{header!r}: None}}."
            )
        for name, position in self.layout.positions["extra"].items():
            if name.startswith("constraint_") and name not in self.request.wanted["extra"]:
                self.report.notes.append(
                    f"{self.origin}: column {self._table.header[position]!r} is read as a "
                    "constraint, so a row above 0 is infeasible."
                )
        super().check_columns(found_anywhere)

    def rows(self) -> Iterator[Row]:
        results = self._read_columns()
        tasks = self._tasks()
        nones = self._empty_means_none(tasks)
        complete: dict[TaskLabels, list[int]] = {}
        unnamed = 0
        times, curves = self._times(), self._curves()
        limits = {n: c for n, c in self._extra.items() if n.startswith("constraint_")}
        told = ([n for n, c in limits.items() if c[k] is not EMPTY] for k in range(len(self)))
        by_name = self._table.omits_constraints and self._are_uneven(told)
        for index, (cells, state, task) in enumerate(
            zip(results, self._states(), tasks, strict=True)
        ):
            result = cells[0] if len(cells) == 1 else min(cells, key=precedence)
            status = self._status_of_stopped(index, state, result, curves.get(index))
            if state in UNFINISHED and not status:
                self.report.drop(f"the trial is {state.replace('_', ' ')}", self.where(index))
            elif reason := self._why_no_trial(index, result, nones[task]):
                self.report.drop(reason, self.where(index))
            elif not self._keeps(
                index, status := status or self._status(index, cells, result, state)
            ):
                continue
            elif task and not any(task):
                self.report.drop("it names no task", self.where(index))
                unnamed += 1
            else:
                values = [cell if isinstance(cell, float) else None for cell in cells]
                if status == "failed":
                    values = [math.nan] * len(cells)
                elif status == "complete":
                    complete.setdefault(task, []).append(index)
                may_be_none = nones[task] and self._sets_point(index, nones[task])
                point = self._point(index, nones[task] if may_be_none else ())
                extra, info = self._extra_cells(index), self._info_cells(index)
                records = info, times.get(index), curves.get(index, {}), by_name
                yield Row(point, values, status, extra, self.where(index), task, *records)
        if unnamed:
            self.report.warnings.append(
                f"{self.origin}: {unnamed:,} of the rows name no task, and are left out. Fill the "
                "task column in every row."
            )
        self._check_budgets(complete)

    def _missing_column(self) -> str | None:
        layout, request = self.layout, self.request
        if not any(map(bare, self._table.header)):
            return f"{self.origin} is empty."
        if not self._positions and not layout.positions["extra"]:
            return layout.no_parameter(request.space)
        for name in request.results if request.for_history else request.objectives:
            if name not in self._objectives and name in self._positions and name != UNNAMED:
                return f"{name!r} is both a parameter and the objective. Rename one."
            if name not in self._objectives:
                other_way = " Or name one with objective=." if len(request.results) == 1 else ""
                return layout.no_column("the objective", name) + other_way
        for name in request.wanted["task"]:
            if name not in layout.positions["task"]:
                return layout.no_column("the task", name)
        return None

    def _read_columns(self) -> list[tuple[Numeral, ...]]:
        """Read the parameters and the optional columns, and return the results (NaN if failed)."""
        table, request, positions = self._table, self.request, self.layout.positions
        numeric: dict[int, tuple[str, Number | None]] = {}
        values: dict[int, list[object]] = {}
        for name, position in self._positions.items():
            if isinstance(parameter := request.space[name], Choice):
                finder = OptionFinder(name, parameter, request.labels[name], table.typed)
                values[position] = finder.read(table.column(position))
            else:
                numeric[position] = name, parameter
        for name, position in (*positions["extra"].items(), *positions["objective"].items()):
            numeric[position] = name, None
        columns = {
            position: NumberColumn(
                request.labels[name].apply_all(table.column(position)), parameter
            )
            for position, (name, parameter) in numeric.items()
        }
        marks = {mark for column in columns.values() for mark in column.marks}
        if not marks and table.delimiter == ";" and not any(c.has_points for c in columns.values()):
            marks = {","}  # semicolons are there because the comma is taken
        results: dict[str, list[Numeral]] = {name: [None] * len(self) for name in request.results}
        for position, (name, kind) in numeric.items():
            column = columns.pop(position)
            pairs = zip(column.cells, column.read(request.decimal, marks), strict=True)
            if position == self._objectives.get(name):
                results[name] = [read_result(cell, n, name, request) for cell, n in pairs]
                self._check_results(position)
            elif kind is None and (entry := self._info_name(name)):
                keeps_text = table.typed and entry not in request.info  # unless a model reads it
                values[position] = [plain_value(cell, n, keeps_text) for cell, n in pairs]
            elif kind is None and name.startswith("constraint_"):
                values[position] = [
                    read_constraint(cell, n, name, table.has_gaps) for cell, n in pairs
                ]
            else:
                values[position] = [number_value(cell, n, name, kind) for cell, n in pairs]
            if column.note:
                header = table.header[position]
                self.report.notes.append(f"{self.origin}, column {header!r}: {column.note}.")
        self._params = {name: values[position] for name, position in self._positions.items()}
        self._extra = {name: values[position] for name, position in positions["extra"].items()}
        return list(zip(*results.values(), strict=True))

    def _check_results(self, position: int) -> None:
        table = self._table
        if may_be_relative(table, position):
            self.report.warnings.append(
                f"{self.origin}: the percentages in {table.header[position]!r} may be relative to "
                "a baseline, as Ax reports them once it has one. Export the results themselves."
            )
        if table.delimiter == "," and self.request.decimal != ".":
            is_optional = position + 1 in self.layout.positions["extra"].values()
            for index, text in split_numbers(table, position, is_optional):
                way_out = "Write it with a point. If they are two cells, pass decimal='.'."
                raise self._error(index, position, Fault(f"{text!r} may be one number", way_out))

    def _times(self) -> dict[int, dict[str, datetime]]:
        """By row. A time is only a record, so a column that cannot be read costs no result."""
        found: dict[int, dict[str, datetime]] = {}
        for name, position in self.layout.positions["time"].items():
            try:
                for index, time in read_times(self._table.column(position)).items():
                    found.setdefault(index, {})[name] = time
            except ValueError as error:
                header = self._table.header[position]
                self.report.warnings.append(
                    f"{self.origin}: column {header!r} is left out. {error}"
                )
        return found

    def _curves(self) -> dict[int, dict[float, float]]:
        """By row. A column of that name which holds something else is passed over."""
        found = {}
        for position in self.layout.positions["curve"].values():
            for index, cell in enumerate(self._table.column(position)):
                if bare(cell).lstrip(GUARD).startswith("{"):
                    try:
                        found[index] = read_curve(cell)
                    except ValueError as error:
                        self.report.warnings.append(f"{self.where(index, position)}: {error}")
        return found

    def _status_of_stopped(
        self, index: int, state: str, result: Numeral, curve: Mapping[float, float] | None
    ) -> Status | None:
        """A run that was stopped counts if the table says how far it came."""
        if state not in STOPPED:
            return None
        has_result = isinstance(result, float) and not math.isnan(result)
        if curve and has_result:  # someone has filled it in
            return "complete"
        if curve:
            return "stopped" if all(map(math.isfinite, curve.values())) else "failed"
        name = self.request.space.fidelity or ""
        budget = self._params[name][index] if name in self._params else None
        is_lower = isinstance(budget, int | float) and not self.request.space.is_top({name: budget})
        return "complete" if is_lower and has_result else None

    def _tasks(self) -> list[TaskLabels]:
        columns = []
        for position in self.layout.positions["task"].values():
            cells = list(map(_task_text, self._table.column(position)))
            labels = {text: _task_label(text, self._table.typed) for text in set(cells)}
            columns.append([labels[text] for text in cells])
        return list(zip(*columns, strict=True)) if columns else [()] * len(self)

    def _states(self) -> list[str]:
        """Each row's state, or "". Other words are ignored: a column `state` may hold "solid"."""
        states = [""] * len(self)
        for position in self.layout.positions["state"].values():
            cells = list(map(str, self._table.column(position)))
            known = {cell: read_state(cell) for cell in set(cells)}
            states = [known[cell] or state for cell, state in zip(cells, states, strict=True)]
        return states

    def _status(self, index: int, cells: Sequence[Numeral], result: Numeral, state: str) -> Status:
        if state in FAILED:
            return "failed"
        if isinstance(result, Fault):
            raise self._error(
                index, self._objectives[self.request.results[cells.index(result)]], result
            )
        if result is None or (state in PENDING and math.isnan(result)):
            return "blank"
        return "failed" if math.isnan(result) else "complete"

    def _extra_cells(self, index: int) -> dict[str, float | None]:
        found = {}
        for name, cells in self._extra.items():
            if isinstance(cell := cells[index], Fault):
                raise self._error(index, self.layout.positions["extra"][name], cell)
            found[name] = cell if isinstance(cell, float) else None
        return found

    def _info_cells(self, index: int) -> dict[str, object] | None:
        cells = ((self._info_name(name), column[index]) for name, column in self._extra.items())
        return {name: cell for name, cell in cells if name and cell is not EMPTY} or None

    def _info_name(self, column: str) -> str | None:
        is_new = column.startswith("info_")
        return self.request.info.get(column, column.removeprefix("info_") if is_new else None)

    def _empty_means_none(self, tasks: list[TaskLabels]) -> dict[TaskLabels, set[str]]:
        """For each task, the parameters whose empty cells mean the option None, or NaN.

        pandas and Optuna write None as an empty cell. A column that spells it out does not, and
        a past task that has nothing at all in the column lacks the parameter.
        """
        found: dict[TaskLabels, set[str]] = {task: set() for task in set(tasks)}
        for name, cells in self._params.items():
            parameter = self.request.space[name]
            if isinstance(parameter, Choice) and parameter.contains(math.nan):
                found = {task: names | {name} for task, names in found.items()}
            elif parameter.contains(None) and not any(c is None for c in cells):
                for task, cell in zip(tasks, cells, strict=True):
                    if cell is not EMPTY or not self.request.for_history:
                        found[task].add(name)
        return found

    def _sets_point(self, index: int, nones: set[str]) -> bool:
        """A row of empty parameters is a point only if they can all be None."""
        if any(cells[index] is not EMPTY for cells in self._params.values()):
            return True
        unconditional = {name for name in self._params if not self.request.space.conditions[name]}
        return bool(unconditional) and unconditional <= nones

    def _why_no_trial(self, index: int, result: Numeral, nones: set[str]) -> str | None:
        """Why the row is no trial, but a total, a repeated header, units or a remark; or None."""
        if index == len(self._table.rows) - 1 and self._ends_in_summary():
            return "it is a summary of other rows"
        if self._params and index not in self._gaps:
            return None
        cells = [column[index] for column in self._params.values()]
        extras = (column[index] for column in self._extra.values())
        if any(map(_is_value, cells)) or any(_is_value(c) and c is not math.nan for c in extras):
            return None
        row, header = self._table.rows[index], self._table.header
        used = [*self._positions.values(), *self.layout.positions["extra"].values()]
        texts = {p: folded(row[p]) if p < len(row) else "" for p in used}
        if all(text == folded(header[position]) for position, text in texts.items()):
            return "it repeats the header"
        if all(cell is EMPTY for cell in cells):
            is_trial = isinstance(result, float) and self._sets_point(index, nones)
            return None if is_trial else "it sets no parameter"
        if isinstance(result, float) and not math.isnan(result):
            return None
        # What is left has no result, and nothing but text where the parameters should be.
        is_unreadable = any(isinstance(cell, Fault) and cell.fatal for cell in (*cells, result))
        if index == 0 and (is_unreadable or all(text[:1] in "([" for text in texts.values())):
            return "it holds units, not numbers"
        is_alone = len(cells) > 1 and sum(not is_blank(cell) for cell in row) == 1
        return "it is a remark" if is_alone or bare(row[0]).startswith("#") else None

    def _ends_in_summary(self) -> bool:
        """Whether the last row starts with a word such as "Total", which no other row does."""
        *others, last = (row[0] for row in self._table.rows)
        is_option = any(
            p == 0 and _is_value(self._params[n][-1]) for n, p in self._positions.items()
        )
        return (
            len(others) > 1
            and not is_option
            and folded(last).rstrip(":") in _SUMMARIES
            and bare(last) not in map(bare, others)
        )

    def _check_budgets(self, complete: dict[TaskLabels, list[int]]) -> None:
        for position in self.layout.positions["budget"].values():
            cells = self._table.column(position)
            for task, indices in complete.items():
                if len({bare(cells[i]) for i in indices if not is_blank(cells[i])}) > 1:
                    name = " / ".join(task) or self.name
                    self.report.warnings.append(
                        f"{self._table.header[position]!r} varies within "
                        f"{f'task {name!r}' if self.request.for_history else self.origin}, so its "
                        "results come from different budgets and are not comparable. Keep the "
                        "rows of one budget."
                    )


def _is_value(cell: object) -> bool:
    return cell is not EMPTY and not isinstance(cell, Fault)


def _task_text(cell: object) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else bare(cell)


def _task_label(text: str, typed: bool) -> str:
    is_guarded = text.startswith(GUARD) and not typed
    return unicodedata.normalize("NFC", text[1:] if is_guarded else text.strip())
