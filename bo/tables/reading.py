"""The two readers: past runs, and this task's own results."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.bo import limits
from bayeszoo.bo.space import Parameter, Params, Space
from bayeszoo.bo.tables.cells import bare, folded, is_blank
from bayeszoo.bo.tables.duplicates import duplicate_warning, find_duplicates
from bayeszoo.bo.tables.grid import Grid
from bayeszoo.bo.tables.layouts import find_layouts
from bayeszoo.bo.tables.report import Report, first_few
from bayeszoo.bo.tables.request import make_request
from bayeszoo.bo.tables.rows import Row, RowReader
from bayeszoo.bo.tables.sources import Sources
from bayeszoo.bo.tables.spaces import union
from bayeszoo.bo.tables.tasks import History, Task, free_name
from bayeszoo.bo.trial import Direction, parse_direction


@dataclass(frozen=True)
class Results:
    """This task's own results.

    Attributes:
        rows: The rows kept, in order.
        report: The rows kept and dropped, with reasons.
        has_objective: Whether there was a result column. If not, as in a pool, all rows are blank.
        direction: The direction that the source records, or None.
    """

    rows: list[Row]
    report: Report
    has_objective: bool
    direction: Direction | None


def read_history(
    source: Any,
    space: Mapping[str, Parameter] | None = None,
    *,
    objective: str | None = None,
    direction: str | None = None,
    task: str | Sequence[str] | None = None,
    columns: Mapping[str, str | None] | None = None,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
) -> History:
    """Read past runs, for `bo.learn`. Print the history's `report` to see what was left out.

    Args:
        source: A DataFrame, a file (CSV, TSV or JSON Lines, gzipped or not; xlsx; a study; an
            Optuna database), a folder of files, a study of ours or of Optuna, an Optuna storage
            URL, or a list of any of these.
        space: The parameters. By default, all those that the studies in `source` record.
        objective: The column of results. By default a study's own, or the column "value".
        direction: "minimize" or "maximize". By default, the one that the studies record.
        task: The column or columns that tell tasks apart. By default each file, sheet, DataFrame
            or study is one task.
        columns: Our name for a header, as in `{"Temp /°C": "temp"}`, or None to ignore it.
        values: For a parameter, the value of a label, as in `{"solvent": {"DMSO (4)": "DMSO"}}`.
        sheet: The one sheet to read from a workbook.
        decimal: "." or ",", for a file that does not itself show what 1,234 means.
    """
    report = Report()
    sources = Sources(objective, sheet, report)
    sources.add(source)
    studies = sources.studies()
    recorded = [grid.space for grid in studies if grid.space is not None]
    if space is None and not recorded:
        raise ValueError("Pass the space: only a study with trials records bounds and scales.")
    space = union(recorded) if space is None else Space(space)
    request = make_request(
        space, objective, task=task, columns=columns, values=values, decimal=decimal
    )
    settled = _direction(direction, studies)
    if settled is None:
        raise ValueError("Pass direction='minimize' or 'maximize': a table does not record it.")
    gathered = _Gathered()
    for grid, layout in find_layouts(sources, request, report, need_objective=True):
        gathered.add(RowReader(grid, layout, request, report, lenient=True))
    tasks = gathered.tasks()
    if not tasks:
        raise ValueError(f"No row has both parameters and a result. {report}")
    report.kept = sum(map(len, tasks.values()))
    _check_task_names(tasks, report)
    report.warnings += [duplicate_warning(*pair) for pair in find_duplicates(space, tasks)]
    _raise_warnings(report)
    return History(space, settled, tasks, report)


def read_results(
    source: Any,
    space: Mapping[str, Parameter],
    *,
    objective: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    sheet: str | int | None = None,
    extra: Sequence[str] = (),
    decimal: str | None = None,
) -> Results:
    """Read this task's own results, or a pool of candidates. The arguments are `read_history`'s.

    Failed and blank rows are kept, and an unknown option is an error. `extra` names optional
    columns of numbers to read as well.
    """
    report = Report()
    sources = Sources(objective, sheet, report)
    sources.add(source)
    request = make_request(
        Space(space), objective, extra=extra, columns=columns, values=values, decimal=decimal
    )
    tables = find_layouts(sources, request, report, need_objective=objective is not None)
    _refuse_several_tasks([grid for grid, _ in tables])
    origins = ", ".join(grid.origin for grid, _ in tables)
    count = sum(len(grid.rows) for grid, _ in tables)
    limits.check_limit(count, limits.MAX_POOL_ROWS, f"rows in {origins}")
    rows = []
    for grid, layout in tables:
        reader = RowReader(grid, layout, request, report, lenient=False)
        complete = []
        for index, status, value in reader.outcomes():
            rows.append(
                Row(reader.point(index), value, status, reader.extra(index), grid.where(index))
            )
            complete += [index] if status == "complete" else []
        _check_budgets(reader, complete, grid.origin)
    report.kept = len(rows)
    _raise_warnings(report)
    has_objective = any(layout.objective is not None for _, layout in tables)
    return Results(rows, report, has_objective, _direction(None, sources.studies()))


class _Gathered:
    """Rows by task. A label in the task column means the same task in every file."""

    def __init__(self) -> None:
        self._rows: dict[str, tuple[list[Params], list[float | None]]] = {}
        self._names: dict[tuple[str, ...], str] = {}

    def add(self, reader: RowReader) -> None:
        grid, report = reader.grid, reader.report
        kept: dict[tuple[str, ...], list[int]] = {}
        self._names.pop((), None)  # without a task column, each table is a new task
        unnamed = 0
        for index, status, value in reader.outcomes():
            label = reader.labels[index]
            if status != "complete":
                reader.drop(index, "the trial failed" if status == "failed" else "it has no result")
            elif label and not any(label):
                reader.drop(index, "it names no task")
                unnamed += 1
            else:
                if label not in self._names:
                    self._names[label] = free_name(" / ".join(label) or grid.name, self._rows)
                    self._rows[self._names[label]] = [], []
                points, results = self._rows[self._names[label]]
                points.append(reader.point(index))
                results.append(value)
                kept.setdefault(label, []).append(index)
        if not kept:
            report.notes.append(f"{grid.origin} has no row with a result.")
        if unnamed:
            report.warnings.append(
                f"{grid.origin}: {unnamed:,} of the rows name no task, and are left out. Fill the "
                "task column in every row."
            )
        for label, indices in kept.items():
            _check_budgets(reader, indices, f"task {self._names[label]!r}")
        report.warnings += [f"{m} Such rows are used without it." for m in reader.foreign.values()]
        _check_unused_task_column(reader)

    def tasks(self) -> dict[str, Task]:
        return {name: Task(p, np.array(v, dtype=float)) for name, (p, v) in self._rows.items()}


def _direction(given: str | None, studies: list[Grid]) -> Direction | None:
    direction, owner = None if given is None else parse_direction(given), "direction="
    for grid in studies:
        if direction is None:
            direction, owner = grid.direction, grid.origin
        elif grid.direction != direction:
            raise ValueError(
                f"The directions conflict: {owner} says {direction}, but {grid.origin} says "
                f"{grid.direction}."
            )
    return direction


def _check_budgets(reader: RowReader, indices: list[int], what: str) -> None:
    grid = reader.grid
    for position in reader.layout.budgets:
        cells = (grid.rows[index][position] for index in indices)
        if len({bare(cell) for cell in cells if not is_blank(cell)}) > 1:
            reader.report.warnings.append(
                f"{grid.header[position]!r} varies within {what}, so its results come from "
                "different budgets and are not comparable. Keep the rows of one budget."
            )


def _check_task_names(names: Iterable[str], report: Report) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(folded(name), name)) != name:
            report.warnings.append(
                f"{other!r} and {name!r} are read as two tasks. If they are one, spell them alike."
            )


def _check_unused_task_column(reader: RowReader) -> None:
    grid = reader.grid
    for position in [] if reader.layout.task else reader.layout.unused:
        header = grid.header[position]
        if folded(header) == "task" and len(set(map(str, grid.column(position)))) > 1:
            reader.report.warnings.append(
                f"{grid.origin} is read as one task, although its column {header!r} names several. "
                f"Pass task={header!r} to tell them apart."
            )


def _refuse_several_tasks(grids: list[Grid]) -> None:
    """The sheets of a workbook and the studies of a database are tasks, and we want one."""
    seen: dict[str, str] = {}
    for grid in grids:
        if grid.container in seen:
            raise ValueError(
                f"{grid.container} holds several tasks, such as {seen[grid.container]!r} and "
                f"{grid.name!r}. "
                + ("Pass one study." if grid.is_study else "Name one with sheet=.")
            )
        if grid.container:
            seen[grid.container] = grid.name


def _raise_warnings(report: Report) -> None:
    for message in first_few(report.warnings):
        warnings.warn(message, stacklevel=3)
