"""A table's rows as points and results, with a report on those that are not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from bayeszoo.bo.space import Choice, Params
from bayeszoo.bo.tables.cells import Fault, bare, folded, is_blank
from bayeszoo.bo.tables.columns import read_columns, task_labels
from bayeszoo.bo.tables.grid import EMPTY, Grid
from bayeszoo.bo.tables.header import Layout
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.request import Request

Status = Literal["complete", "failed", "blank"]
_NO_POINT = "it sets no parameter"
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})


@dataclass(frozen=True)
class Row:
    """One row of this task's own results.

    Attributes:
        params: Plain values. An inactive or missing parameter is absent.
        value: The result of a complete row, or None.
        status: "complete", "failed", or "blank" for an empty result.
        extra: Those of the optional columns that the table has.
        where: The file and the row, for messages.
    """

    params: Params
    value: float | None
    status: Status
    extra: dict[str, float | None]
    where: str


class RowReader:
    """Reads one table. With `lenient`, a cell that is foreign to the space costs only itself."""

    def __init__(
        self, grid: Grid, layout: Layout, request: Request, report: Report, *, lenient: bool
    ) -> None:
        self.grid, self.layout, self.report = grid, layout, report
        self.labels = task_labels(grid, layout)
        self._space, self._lenient = request.space, lenient
        self._columns = read_columns(grid, layout, request, report)
        self._plan = [
            (name, self._columns.params.get(name), self._space.conditions[name])
            for name in self._space.parents_first
        ]
        self._reorder = list(self._space) != list(self._space.parents_first)
        self._empty_is_none = self._tasks_where_empty_is_none()
        self.foreign: dict[str, str] = {}  # for each parameter, a message on its first such cell

    def outcomes(self) -> Iterator[tuple[int, Status, float | None]]:
        """The position, status and result of each row that is a trial, and is not unfinished."""
        columns = self._columns
        for index, (result, state) in enumerate(zip(columns.results, columns.states, strict=True)):
            if state not in (None, "failed", "pending"):
                self.drop(index, f"the trial is {str(state).replace('_', ' ')}")
            elif reason := self._not_a_trial(index):
                self.drop(index, reason)
            elif state == "failed":
                yield index, "failed", None
            elif isinstance(result, Fault):
                raise self._error(index, self.layout.objective, result)
            elif result is EMPTY or (state == "pending" and math.isnan(result)):
                yield index, "blank", None
            elif math.isnan(result):
                yield index, "failed", None
            else:
                yield index, "complete", result

    def point(self, index: int) -> Params:
        point: Params = {}
        inactive: set[str] = set()
        for name, cells, conditions in self._plan:
            if conditions and any(
                parent in inactive
                or (parent in point and self._space[parent].code(point[parent]) not in codes)
                for parent, codes in conditions.items()
            ):
                inactive.add(name)
                continue
            cell = EMPTY if cells is None else cells[index]
            if cell is EMPTY or type(cell) is Fault:
                if any(parent not in point for parent in conditions):
                    continue  # it may well be inactive
                cell = self._repaired(index, name, cell)
            if cell is not EMPTY:
                point[name] = cell
        return {n: point[n] for n in self._space if n in point} if self._reorder else point

    def extra(self, index: int) -> dict[str, float | None]:
        found = {}
        for name, cells in self._columns.extra.items():
            if isinstance(cells[index], Fault):
                raise self._error(index, self.layout.extra[name], cells[index])
            found[name] = None if cells[index] is EMPTY else cells[index]
        return found

    def drop(self, index: int, reason: str) -> None:
        self.report.drop(reason, self.grid.where(index))

    def _repaired(self, index: int, name: str, cell: Any) -> Any:
        """What stands in for an active parameter's empty or faulty cell."""
        parameter = self._space[name]
        if isinstance(cell, Fault):
            error = self._error(index, self.layout.params[name], cell)
            if cell.fatal or not self._lenient:
                raise error
            self.foreign.setdefault(name, str(error))
            how = f"{cell.cause}, so the row is used without it"
        elif self.labels[index] in self._empty_is_none.get(name, ()) and self._sets_point(index):
            self._note(index, f"{name!r} is empty, which is read as its option None")
            return None
        elif parameter.count == 1:
            return parameter.value(0 if isinstance(parameter, Choice) else parameter.low)
        elif name in self.layout.params:
            how = f"{name!r} is empty, so the row is used without it"
        else:
            how = f"there is no column for {name!r}, so the row is used without it"
        self._note(index, how)
        return EMPTY

    def _sets_point(self, index: int) -> bool:
        """A row of empty parameters is a point only if they can all be None."""
        columns = self._columns.params
        if any(cells[index] is not EMPTY for cells in columns.values()):
            return True
        roots = [name for name in columns if not self._space.conditions[name]]
        label = self.labels[index]
        return bool(roots) and all(label in self._empty_is_none.get(name, ()) for name in roots)

    def _note(self, index: int, how: str) -> None:
        self.report.partial.setdefault(how, []).append(self.grid.where(index))

    def _tasks_where_empty_is_none(self) -> dict[str, set[tuple[str, ...]]]:
        """pandas and Optuna write None as an empty cell. A table that spells it out does not,
        and a past task that has nothing in the column lacks the parameter.
        """
        found = {}
        for name, cells in self._columns.params.items():
            parameter = self._space[name]
            if not isinstance(parameter, Choice) or not parameter.contains(None):
                continue
            if not self.grid.is_study and not any(cell is None for cell in cells):
                pairs = zip(self.labels, cells, strict=True)
                found[name] = {t for t, cell in pairs if cell is not EMPTY or not self._lenient}
        return found

    def _not_a_trial(self, index: int) -> str | None:
        """Why the row is furniture: units, a header again, a remark or a total."""
        columns, row = self._columns, self.grid.rows[index]
        cells = [column[index] for column in columns.params.values()]
        usable = [cell is not EMPTY and type(cell) is not Fault for cell in cells]
        is_last = index == len(self.grid.rows) - 1
        if self.grid.is_study or (any(usable) and all(usable) and not is_last):
            return None
        first = next((position for position, c in enumerate(row) if not is_blank(c)), 0)
        is_option = any(
            p == first and u for p, u in zip(self.layout.params.values(), usable, strict=True)
        )
        if is_last and first == 0 and not is_option and folded(row[0]).rstrip(":") in _SUMMARIES:
            is_alone = sum(bare(other[0]) == bare(row[0]) for other in self.grid.rows) == 1
            if is_alone and index > 1:
                return "it is a summary of other rows"
        if any(usable) or any(isinstance(c[index], float) for c in columns.extra.values()):
            return None
        used = [*self.layout.params.values(), *self.layout.extra.values()]
        if all(folded(row[p]) == folded(self.grid.header[p]) for p in used):
            return "it repeats the header"
        result = columns.results[index]
        has_result = isinstance(result, float) and not math.isnan(result)
        if all(cell is EMPTY for cell in cells):
            return None if isinstance(result, float) and self._sets_point(index) else _NO_POINT
        if has_result:
            return None
        faults = [cell for cell in [*cells, result] if isinstance(cell, Fault)]
        in_brackets = all(bare(row[p])[:1] in "([" for p in used)
        if index == 0 and faults and (in_brackets or any(fault.fatal for fault in faults)):
            return "it holds units, not numbers"
        alone = sum(not is_blank(cell) for cell in row) == 1 and len(cells) > 1
        if faults and (alone or bare(row[0]).startswith("#")):
            return "it is a remark"
        return None

    def _error(self, index: int, column: int | None, fault: Fault) -> ValueError:
        return ValueError(
            f"{self.grid.where(index, column)}: {fault.cause}. {fault.way_out}".strip()
        )
