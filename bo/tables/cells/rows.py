"""A table's rows: the state of each, and the cells that it needs."""

import math
from collections.abc import Container, Iterator, Mapping
from typing import Any

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Choice
from bayeszoo.bo.tables.cells.amounts import names_other_unit, other_unit
from bayeszoo.bo.tables.cells.columns import OPTIONAL, ColumnReader
from bayeszoo.bo.tables.cells.outcomes import FAILURE, STOPPED, UNFINISHED, is_number
from bayeszoo.bo.tables.cells.points import RowReader, Unrelated
from bayeszoo.bo.tables.cells.remarks import Remarks
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.row import Row, state_of
from bayeszoo.bo.tables.files.exports import adapted
from bayeszoo.bo.tables.files.table import MAX_HELD_CELLS, Table
from bayeszoo.bo.tables.headers.layout import Layout
from bayeszoo.bo.tables.headers.names import Header, Role
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.text import EMPTY, Fault, bare, is_blank, readings
from bayeszoo.bo.trial import NOTES, State, is_finite

_NO_TASK = Fault("the row has a result, but names no task", "Fill the task column in every row.")

TaskLabels = tuple[Any, ...]  # a row's labels in the task columns


class TableReader(RowReader):
    """Reads one table. It raises at once if the table lacks a column that the request needs."""

    how_to_pick = "Name one with " + argument("sheet") + "."

    def __init__(self, table: Table, request: Request, report: Report) -> None:
        self._table = table = adapted(table, request)
        layout = Layout(table.origin, list(map(Header.parse, table.header)), table.column, request)
        request.review(layout, report)
        super().__init__(table.name, table.container, layout, request, report)
        self.has_curves = bool(layout.positions["curve"])
        used = sum(map(len, layout.positions.values()))
        check_limit(used * len(self), MAX_HELD_CELLS, f"cells to use in {self.origin}")
        # An objective is never left for later beside ignored numbers, which could be its own.
        ignored = (cell for position in layout.spare for cell in table.sample(position)[:100])
        is_doubtful = not request.has_tasks and any(map(readings, ignored))
        needs_all = request.needs_every_objective or is_doubtful
        if (problem := layout.missing_column(needs_all)) is None:
            return
        # A sheet with parameters and results is data, so any other fault in it is an error.
        asked = request.wanted["objective"]
        has_results = layout.of("objective") or any(map(layout.lookalike, asked))
        if not table.optional or (layout.of("parameter") and has_results):
            raise ValueError(problem)
        if layout.of("parameter"):
            report.warnings.append("Skipped: " + problem)
        else:
            report.notes.append(f"Skipped {table.origin}: it has none of the parameters.")
        raise Unrelated(problem)

    def __len__(self) -> int:
        return len(self._table.numbers)

    def where(self, index: int, position: int | None = None) -> str:
        return self._table.where(index, position)

    def check_columns(self, found_anywhere: Container[str]) -> None:
        self.layout.check_parameters(found_anywhere, self.report)
        self.layout.check_outcomes("objective", "outcome")
        super().check_columns(found_anywhere)

    def rows(self) -> Iterator[Row]:
        columns = ColumnReader(self._table, self.layout, self.request, self.report).read()
        self._columns, self._params = columns, columns["parameter"]
        self._remarks = Remarks(self._table, self.layout, columns)
        self._has_records = bool(self.layout.of(*OPTIONAL, "notes", "time", "curve"))
        summary = len(self) - 1 if self._remarks.ends_in_summary() else None
        tasks = list(zip(*columns["task"].values(), strict=True)) or [()] * len(self)
        nones = self._empty_means_none(tasks)
        complete: dict[TaskLabels, list[int]] = {}
        for index, (said, task) in enumerate(zip(self._states(), tasks, strict=True)):
            if index == summary:
                self.report.drop("it is a summary of other rows", self.where(index))
            elif isinstance(row := self._row(index, said, task, nones[task]), str):
                self.report.drop(row, self.where(index))
            else:
                if row.state == "complete" and self.layout.positions["budget"]:
                    complete.setdefault(task, []).append(index)
                yield row
        self._check_budgets(complete)

    def _row(self, index: int, said: str, task: TaskLabels, nones: Container[str]) -> Row | str:
        """The row, or why it is left out. An empty cell of one of the `nones` is an option."""
        state = self._imposed(index, said) if said else None
        if state == "dropped":
            return f"the trial is {said.replace('_', ' ')}"
        if not self._params or index in self._gaps:
            nones = nones if self._sets_point(index, nones) else ()
            if reason := self._remarks.why_no_trial(index, may_be_empty=bool(nones)):
                if index == 0:
                    self._check_row_of_units()
                return reason
        if state in ("failed", "stopped"):
            outcomes = dict.fromkeys(self.request.objectives if state == "failed" else (), math.nan)
        else:
            outcomes = self._outcomes("objective", index, said)
        said = "" if state == "complete" else said
        state = state or state_of(outcomes, self.request.objectives, said)
        if reason := self.request.refusal(state):
            return reason
        if task and not any(task):
            raise ValueError(_NO_TASK.at(self.where(index, min(self.layout.of("task")))))
        records = self._records(index) if self._has_records else {}
        if records:
            outcomes |= self._outcomes("outcome", index, said)
        if state == "complete" and self.request.space.fidelity and records.get("number") is None:
            self._check_fidelity(index)
        point = self._point(index, nones)
        return Row(self.where(index), point, state, outcomes, task, said, **records)

    def _check_row_of_units(self) -> None:
        """The row below the header is no trial, so it may say in which units the others are."""
        for role in ("parameter", "objective", "outcome"):
            for name, position in self.layout.positions[role].items():
                cell, unit = self._table.column(position)[0], self.request.units.get(name)
                is_header = bare(cell) == bare(self._table.header[position])
                if unit and not is_header and names_other_unit(cell, unit):
                    raise ValueError(other_unit(cell, unit).at(self.where(0, position)))

    def _imposed(self, index: int, said: str) -> State | None:
        """The state that the row has whatever its results are, by the word in its state column."""
        results = [cells[index] for cells in self._columns["objective"].values()]
        has_fault = any(isinstance(cell, Fault) for cell in results)
        has_result = not has_fault and any(map(is_number, results))
        if said in STOPPED:  # such a run counts if the table says how far it came
            curve = self._cells("curve", index).get("curve")
            if has_result and (curve or self._is_below_top(index)):
                return "complete"
            if curve:
                return "stopped" if all(map(is_finite, curve.values())) else "failed"
        if (has_fault or has_result) and self.request.results_overrule_states:
            return None
        return "failed" if said == "failed" else "dropped" if said in UNFINISHED else None

    def _cells(self, role: Role, index: int) -> dict[str, Any]:
        """The row's cells of that role which are not empty, by what they mean."""
        found = {}
        for name, cells in self._columns[role].items():
            if type(cell := cells[index]) is Fault:
                raise ValueError(cell.at(self.where(index, self.layout.positions[role][name])))
            if cell is not EMPTY:
                found[self.request.meanings.get((role, name), name)] = cell
        return found

    def _outcomes(self, role: Role, index: int, said: str) -> dict[str, float]:
        """In a pending row, a NaN is only how some program has written an empty cell."""
        found = self._cells(role, index)
        if said != "pending":
            return found
        return {name: cell for name, cell in found.items() if is_number(cell) or cell is FAILURE}

    def _records(self, index: int) -> dict[str, Any]:
        """What only a study's tables hold, as the fields of a `Row`."""
        return {
            "number": self._cells("number", index).get("number"),
            "margins": self._cells("margin", index),
            "noises": self._cells("noise", index),
            "info": self._cells("info", index),
            "notes": self._cells("notes", index).get(NOTES, ""),
            "times": self._cells("time", index),
            "curve": self._cells("curve", index).get("curve", {}),
        }

    def _states(self) -> list[Any]:
        """Each row's state, or "". Other words are ignored: a column `state` may hold "solid"."""
        rows = zip(*self._columns["state"].values(), strict=True)
        # Of several such columns, any other word counts before "complete".
        states = [
            max(words, key=lambda word: (word not in ("", "complete"), word)) for words in rows
        ]
        return states or [""] * len(self)

    def _sample(self, position: int) -> list[object]:
        return self._table.sample(position)

    def _is_below_top(self, index: int) -> bool:
        name = self.request.space.fidelity or ""
        budget = self._params[name][index] if name in self._params else None
        return isinstance(budget, int | float) and not self.request.space.is_top({name: budget})

    def _check_fidelity(self, index: int) -> None:
        name = self.request.space.fidelity or ""
        if name in self._params and self._params[name][index] is EMPTY and self._has_fidelities:
            way_out = (
                f"Write the {name!r} at which it was run: only a result at the top can be best."
            )
            fault = Fault("the fidelity is empty, although other rows have one", way_out)
            raise ValueError(fault.at(self.where(index, self.layout.positions["parameter"][name])))
        super()._check_fidelity(index)

    def _empty_means_none(self, tasks: list[TaskLabels]) -> dict[TaskLabels, set[str]]:
        """For each task, the parameters whose empty cells mean the option None, or NaN.

        pandas and Optuna write None as an empty cell. A column that spells it out does not, and
        one of several tasks that has nothing at all in the column lacks the parameter.
        """
        found: dict[TaskLabels, set[str]] = {task: set() for task in set(tasks)}
        for name, cells in self._params.items():
            parameter = self.request.space[name]
            if isinstance(parameter, Choice) and parameter.contains(math.nan):
                found = {task: names | {name} for task, names in found.items()}
            elif parameter.contains(None) and not any(c is None for c in cells):
                for task, cell in zip(tasks, cells, strict=True):
                    if cell is not EMPTY or not self.request.has_tasks:
                        found[task].add(name)
        return found

    def _sets_point(self, index: int, nones: Container[str]) -> bool:
        """A row of empty parameters is a point only if they can all be None."""
        if any(cells[index] is not EMPTY for cells in self._params.values()):
            return True
        unconditional = [name for name in self._params if not self.request.space.conditions[name]]
        return bool(unconditional) and all(name in nones for name in unconditional)

    def _check_budgets(self, complete: Mapping[TaskLabels, list[int]]) -> None:
        """A result that was cut short could be the best."""
        for position in self.layout.of("budget"):
            cells, header = self._table.column(position), self._table.header[position]
            for task, indices in complete.items():
                if len({bare(cells[i]) for i in indices if not is_blank(cells[i])}) > 1:
                    name = f"task {' / '.join(task) or self.name!r}"
                    name = name if self.request.has_tasks else self.origin
                    self.request.doubt(
                        f"{header!r} varies within {name}, so its results come from different "
                        "budgets and are not comparable. Keep the rows of one budget, or map the "
                        "column to a Fidelity. If the budget does not matter, pass "
                        + argument("columns", {header: None})
                        + ".",
                        self.report,
                    )
