"""A table's cells as rows: parameters, results, states and tasks, and the rows that are none."""

import math
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.space import Choice, Number
from bayeszoo.bo.tables.cells import (
    EMPTY,
    FAILED,
    GUARD,
    Fault,
    NumberColumn,
    Numeral,
    are_labels,
    bare,
    folded,
    is_blank,
    is_value,
    number_value,
    plain_value,
)
from bayeszoo.bo.tables.curves import read_curve
from bayeszoo.bo.tables.header import TASK, Header, Layout, Request
from bayeszoo.bo.tables.layouts import adapted, are_relative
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
from bayeszoo.bo.tables.table import MAX_HELD_CELLS, Table
from bayeszoo.bo.tables.times import has_time, read_times
from bayeszoo.bo.trial import UNNAMED

_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})
_NO_TASK = Fault("the row has a result, but names no task", "Fill the task column in every row.")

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
        self.has_curves = bool(layout.positions["curve"])
        used = sum(map(len, layout.positions.values()))
        check_limit(used * len(self), MAX_HELD_CELLS, f"cells to use in {self.origin}")
        if (problem := self._missing_column()) is None:
            return
        # A sheet with parameters and results is data, so any other fault in it is an error.
        has_results = self._objectives or any(map(layout.lookalike, request.results))
        if not table.optional or (self._positions and has_results):
            raise ValueError(problem)
        if self._positions:
            report.warnings.append(f"Skipped: {problem}")
        else:
            report.notes.append(f"Skipped {table.origin}: it has none of the parameters.")
        raise Unrelated(problem)

    def __len__(self) -> int:
        return len(self._table.numbers)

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
            if near or (is_nowhere and name in self.request.aliases):
                raise ValueError(message)
            if is_nowhere and not parameter.when and not self.layout.positions["extra"]:
                self.report.warnings.append(message)
        if self.request.for_history and not self.request.wanted["task"]:
            self._find_task_column()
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
        times, curves = self._times(), self._curves()
        has_budgets, has_fidelity = self.layout.positions["budget"], self.request.space.fidelity
        # Of a table of millions, nearly every row is a whole point with a result, and nothing more.
        has_more = self._extra or times or curves or has_budgets or len(self._objectives) > 1
        is_plain = self._is_flat and not has_more
        summary = len(self) - 1 if self._ends_in_summary() else None
        lines = zip(results, self._states(), tasks, strict=True)
        for index, (cells, state, task) in enumerate(lines):
            if index == summary:
                self.report.drop("it is a summary of other rows", self.where(index))
                continue
            result = cells[0] if len(cells) == 1 else min(cells, key=precedence)
            is_whole = is_plain and not state and index not in self._gaps and all(task)
            if is_whole and isinstance(result, float) and not math.isnan(result):
                yield Row(self._point(index), [result], "complete", {}, self.where(index), task)
                continue
            curve, overruled = curves.get(index, {}), ""
            status = self._status_of_stopped(index, state, result, curve) if state else None
            if state and not status and self._denies(state, result):
                state, overruled = "", state
            if state in UNFINISHED and not status:
                self.report.drop(f"the trial is {state.replace('_', ' ')}", self.where(index))
                continue
            if reason := self._why_no_trial(index, result, nones[task]):
                self.report.drop(reason, self.where(index))
                continue
            status = status or self._status(index, cells, result, state)
            if not self._keeps(index, status):
                continue
            if task and not any(task):
                raise self._error(index, min(self.layout.positions["task"].values()), _NO_TASK)
            values = [cell if isinstance(cell, float) else None for cell in cells]
            if status == "failed":
                values = [math.nan] * len(cells)
            if status == "complete" and has_budgets:
                complete.setdefault(task, []).append(index)
            extra = self._extra_cells(index) if self._extra else {}
            if status == "complete" and has_fidelity and extra.get("number") is None:
                self._check_fidelity(index)
            may_be_none = nones[task] and self._sets_point(index, nones[task])
            point = self._point(index, nones[task] if may_be_none else ())
            info = self._info_cells(index) if self._extra else None
            records = info, times.get(index), curve, overruled
            yield Row(point, values, status, extra, self.where(index), task, *records)
        self._check_budgets(complete)

    def _denies(self, state: str, result: Numeral) -> bool:
        """Whether someone has written a result into a sheet, beside a state that has none."""
        is_written = isinstance(result, Fault) or (result is not None and not math.isnan(result))
        return self.request.is_sheet and is_written and (state in FAILED or state in UNFINISHED)

    def _find_task_column(self) -> None:
        """A column "task" that names several tells them apart, as in a history's own table."""
        for position, header in list(self.layout.unused.items()):
            if folded(header) == TASK and len({*map(str, self._table.column(position))}) > 1:
                self.layout.positions["task"] = {TASK: position}
                del self.layout.unused[position], self.layout.spare[position]
                self.report.notes.append(f"{self.origin}: column {header!r} tells tasks apart.")

    def _sample(self, position: int) -> list[object]:
        return self._table.sample(position)

    def _check_fidelity(self, index: int) -> None:
        name = self.request.space.fidelity or ""
        if name in self._params and self._params[name][index] is EMPTY and self._has_fidelities:
            way_out = (
                f"Write the {name!r} at which it was run: only a result at the top can be best."
            )
            fault = Fault("the fidelity is empty, although other rows have one", way_out)
            raise self._error(index, self._positions[name], fault)
        super()._check_fidelity(index)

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

    def _read_columns(self) -> Iterator[tuple[Numeral, ...]]:
        """Read the parameters and the optional columns, and return the results (NaN if failed)."""
        table, request, positions = self._table, self.request, self.layout.positions
        numeric: dict[int, tuple[str, Number | None]] = {}
        values: dict[int, list[object]] = {}
        for name, position in self._positions.items():
            if isinstance(parameter := request.space[name], Choice):
                values[position] = self._options(
                    name, parameter, table.column(position), table.typed
                )
            else:
                numeric[position] = name, parameter
        for name, position in (*positions["extra"].items(), *positions["objective"].items()):
            entry = self._info_name(name) if name in positions["extra"] else None
            is_free = entry and entry not in request.info  # a model needs numbers
            if is_free and table.delimiter and are_labels(cells := table.column(position)):
                values[position] = [plain_value(cell, None, False) for cell in cells]
            else:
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
                margins = [read_constraint(cell, n, name) for cell, n in pairs]
                # The study must hear of a new constraint even if no row has measured it yet.
                is_unheard = name not in request.extra and all(m is EMPTY for m in margins)
                values[position] = [math.nan] * len(margins) if is_unheard else margins
            else:
                values[position] = [number_value(cell, n, name, kind) for cell, n in pairs]
            if column.note:
                header = table.header[position]
                self.report.notes.append(f"{self.origin}, column {header!r}: {column.note}.")
        self._params = {name: values[position] for name, position in self._positions.items()}
        self._extra = {name: values[position] for name, position in positions["extra"].items()}
        return zip(*results.values(), strict=True)

    def _check_results(self, position: int) -> None:
        table = self._table
        if are_relative(table, position):
            problem = (
                f"{self.origin}: the percentages in {table.header[position]!r} are relative to a "
                "baseline, as Ax reports them once it has one. Export the results themselves."
            )
            if not self.request.for_history:  # a past task may be in any units
                raise ValueError(problem)
            self.report.warnings.append(problem)
        if table.delimiter == "," and self.request.decimal != ".":
            is_optional = position + 1 in self.layout.positions["extra"].values()
            for index, text in split_numbers(table, position, is_optional):
                way_out = "Write it with a point. If they are two cells, pass decimal='.'."
                raise self._error(index, position, Fault(f"{text!r} may be one number", way_out))

    def _times(self) -> dict[int, dict[str, datetime | None]]:
        """By row. A time is only a record, so a column that cannot be read costs no result."""
        found: dict[int, dict[str, datetime | None]] = {}
        for name, position in self.layout.positions["time"].items():
            cells = self._table.column(position)
            times: Mapping[int, datetime | None]
            try:
                times = read_times(cells)
            except ValueError as error:
                times = {index: None for index, cell in enumerate(cells) if has_time(cell)}
                header = self._table.header[position]
                self.report.warnings.append(
                    f"{self.origin}: column {header!r} is left out, so those times are unknown. "
                    f"{error}"
                )
            for index, time in times.items():
                found.setdefault(index, {})[name] = time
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
                        header = self._table.header[position]
                        raise ValueError(
                            f"{self.where(index, position)}: {error} If the column is something "
                            f"else, pass columns={{{header!r}: None}}."
                        ) from None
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
        """Why the row is no trial, but a repeated header, units or a remark; or None."""
        if self._params and index not in self._gaps:
            return None
        cells = [column[index] for column in self._params.values()]
        extras = (column[index] for column in self._extra.values())
        if any(map(is_value, cells)) or any(is_value(c) and c is not math.nan for c in extras):
            return None
        row = {position: column[index] for position, column in self._as_written.items()}
        header = self._table.header
        used = [*self._positions.values(), *self.layout.positions["extra"].values()]
        texts = {position: folded(row[position]) for position in used}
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
        is_alone = len(cells) > 1 and sum(not is_blank(cell) for cell in row.values()) == 1
        return "it is a remark" if is_alone or bare(row[0]).startswith("#") else None

    @cached_property
    def _as_written(self) -> dict[int, list[object]]:
        """The first column, and those of the parameters, the results and the optional numbers."""
        roles = self._positions, self._objectives, self.layout.positions["extra"]
        used = {position: self._table.column(position) for r in roles for position in r.values()}
        return {0: self._table.cells(0)} | used

    def _ends_in_summary(self) -> bool:
        """Whether the last row starts with a word such as "Total", which no other row does."""
        firsts = (self._params[name] for name, position in self._positions.items() if position == 0)
        if len(self) < 3 or any(is_value(cells[-1]) for cells in firsts):
            return False
        *others, last = self._table.cells(0)
        return folded(last).rstrip(":") in _SUMMARIES and bare(last) not in map(bare, others)

    def _check_budgets(self, complete: dict[TaskLabels, list[int]]) -> None:
        for position in self.layout.positions["budget"].values():
            cells = self._table.column(position)
            for task, indices in complete.items():
                if len({bare(cells[i]) for i in indices if not is_blank(cells[i])}) > 1:
                    header, name = self._table.header[position], " / ".join(task) or self.name
                    problem = (
                        f"{header!r} varies within "
                        f"{f'task {name!r}' if self.request.for_history else self.origin}, so its "
                        "results come from different budgets and are not comparable. Keep the "
                        "rows of one budget, or map the column to a Fidelity. If the budget does "
                        f"not matter, pass columns={{{header!r}: None}}."
                    )
                    if not self.request.for_history:  # a result that was cut short could be best
                        raise ValueError(problem)
                    self.report.warnings.append(problem)


def _task_text(cell: object) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else bare(cell)


def _task_label(text: str, typed: bool) -> str:
    is_guarded = text.startswith(GUARD) and not typed
    return unicodedata.normalize("NFC", text[1:] if is_guarded else text.strip())
