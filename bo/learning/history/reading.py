"""`read_history`: the reader's client for past runs."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from bayeszoo.bo.learning.history.differences import Held, differences, parse_held, with_held
from bayeszoo.bo.learning.history.history import History, free_name
from bayeszoo.bo.learning.history.renaming import recorded_space
from bayeszoo.bo.learning.history.tasks import PastTask, duplicate_warning, find_duplicates
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective, Objectives, parse_objectives
from bayeszoo.bo.optuna.storages import PastStudy
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space_file import SpaceLike, read_problem
from bayeszoo.bo.tables import Report, Row
from bayeszoo.bo.tables.cells.points import RowReader
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.studies import agreed_objectives
from bayeszoo.bo.tables.files.sources import Source, find_sources
from bayeszoo.bo.tables.headers.layout import Layout
from bayeszoo.bo.tables.headers.names import TASK, Role
from bayeszoo.bo.tables.options import Labels, Options
from bayeszoo.bo.tables.reader import open_readers, raise_warnings
from bayeszoo.bo.tables.text import MARKS, folded
from bayeszoo.bo.trial import UNNAMED


class _PastRuns(Request):
    """Only results count, and an odd cell or table costs no more than it must."""

    has_tasks = True
    needs_every_objective = False

    def review(self, layout: Layout, report: Report) -> None:
        """A column "task" that names several tells them apart, as in a history's own table."""
        for position, header in list(layout.unused.items()):
            is_task = folded(header) == TASK and layout.of("parameter") and not self.wanted["task"]
            if is_task and len(set(map(str, layout.column(position)))) > 1:
                layout.take("task", TASK, position)
                report.notes.append(f"{layout.origin}: column {header!r} tells tasks apart.")

    def result_cell(self, cell: object) -> object:
        """A dash may be a failure or an empty cell, but either row is left out."""
        return math.nan if folded(cell) in MARKS else cell

    def refusal(self, state: str) -> str | None:
        return {"failed": "the trial failed", "pending": "it has no result"}.get(state)

    def doubt(self, problem: str, report: Report, consequence: str = "") -> None:
        report.warnings.append(problem + consequence)


def read_history(
    source: object,
    space: SpaceLike | None = None,
    *,
    objective: str | None = None,
    direction: str | None = None,
    objectives: Mapping[str, str | Objective] | None = None,
    task: str | Sequence[str] | None = None,
    columns: Mapping[str, str | None] | None = None,
    values: Labels | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    rules: Sequence[str] = (),
    held: Held | None = None,
) -> History:
    """Read past runs, for `bo.learn`. Print the history's `report` to see what was left out.

    Args:
        source: A DataFrame, a file (CSV, TSV or JSON Lines, gzipped or not; xlsx; a study; an
            Optuna database), a folder of files, a study of ours or of Optuna, an Optuna storage
            URL, or a list of any of these.
        space: The parameters, or a TOML file, whose objectives and rules are then the default. By
            default, all the parameters that the studies in `source` record.
        objective: The column of results, or any of a study's outcomes. By default a study's
            objective, or the column "value".
        direction: "minimize" or "maximize". By default, the one that the studies record.
        objectives: In place of those two: several columns, as for `Study`. By default, all those
            of a study that has several.
        task: The column or columns that tell tasks apart. By default the column "task", and
            without it each file, sheet, DataFrame or study is one task.
        columns: Our name for a header, as in `{"Temp /°C": "temp"}`, or None to ignore it.
        values: For a parameter, the value of a label, as in `{"solvent": {"DMSO (4)": "DMSO"}}`.
        sheet: The one sheet to read from a workbook.
        decimal: "." or ",", for a file that does not itself show what 1,234 means.
        encoding: The encoding of text files, such as "cp1250". By default UTF-8, or a guess.
        rules: As for `Study`. An empty cell is read as 0 where a rule leaves no other value.
        held: What a task did not vary or record, as in `{"run_3": {"depth": 6}}`. `learn` infers
            any such value that is not given.
    """
    if isinstance(space, str | os.PathLike):
        problem = read_problem(space)
        space, rules = problem.space, rules or problem.rules or ()
        if objectives is None and objective is None:
            objectives = problem.objectives or None
        elif objectives is None and objective and objective in problem.objectives:
            objectives = {objective: problem.objectives[objective]}
            objective = None
    report, options = Report(), Options(columns, values, sheet, decimal, encoding)
    sources = find_sources(source, report)
    recorded = [s.space for s in sources if isinstance(s, PastStudy) and s.space is not None]
    if space is None and not recorded:
        raise ValueError(
            "Pass the space with "
            + argument("space")
            + ", since only a study with trials records bounds and scales."
        )
    space = recorded_space(recorded, options) if space is None else Space(space)
    wanted = _wanted(sources, objective, direction, objectives)
    headers = {name if objective is None else objective: name for name in wanted}
    labels = [task] if isinstance(task, str) else list(map(str, task or ()))
    names: dict[Role, dict[str, str]] = {"objective": headers, "curve": {"curve": "curve"}}
    names["task"] = {name: name for name in labels}
    units = {name: each.unit for name, each in wanted.items()}
    request = _PastRuns(space, options, rules, names, units)
    fixed = parse_held(held, space)
    request.supplied = frozenset(name for each in fixed.values() for name in each)
    asked = {header: wanted[name] for header, name in headers.items()}
    agreed = agreed_objectives(asked, sources, argument("direction"), partly=True)
    settled = dict(zip(wanted, agreed, strict=True))
    if any(each.direction is None and each.target is None for each in agreed):
        raise ValueError(
            "Pass "
            + argument("direction", "minimize")
            + " or 'maximize': a table does not record it, nor a study that of another outcome."
        )
    if not (tasks := _tasks(open_readers(sources, request, report), space, settled, report)):
        raise ValueError("No row has both parameters and a result. " + repr(report))
    for index, name in enumerate(settled):
        if not any(len(each.column(index)) for each in tasks.values()):
            raise ValueError(
                f"No source has a result for the objective {name!r}. Leave it out, or map its "
                "column with " + argument("columns", {"its header": name}) + "."
            )
    tasks = with_held(tasks, fixed, space)
    report.notes += differences(tasks, space, settled)
    report.kept = sum(map(len, tasks.values()))
    report.warnings += [duplicate_warning(*pair) for pair in find_duplicates(space, tasks)]
    raise_warnings(report, stacklevel=3)
    history = History(space, settled, tasks, report)
    history.outcome = objective or _outcome(sources)
    return history


def _outcome(sources: Iterable[Source]) -> str | None:
    """The name that the studies give their only objective, if they agree on one."""
    names = {n for source in sources if isinstance(source, PastStudy) for n in source.objectives}
    return names.pop() if len(names) == 1 and UNNAMED not in names else None


def _tasks(
    readers: Sequence[RowReader], space: Space, objectives: Objectives, report: Report
) -> dict[str, PastTask]:
    """The points and results by task. Rows are held only to read curves: there may be millions."""
    named = _named_rows(readers, report)
    if any(reader.has_curves for reader in readers):
        from bayeszoo.bo.learning.history.curves import as_results  # it loads the driver

        rows: dict[str, list[Row]] = defaultdict(list)
        for name, row in named:
            rows[name].append(row)
        named = ((n, row) for n in rows for row in as_results(rows[n], space, objectives, report))
    points: dict[str, list[Params]] = defaultdict(list)
    values: dict[str, list[float]] = defaultdict(list)
    for name, row in named:
        points[name].append(row.params)
        values[name] += [row.outcomes.get(objective, math.nan) for objective in objectives]
    shape = (-1, len(objectives)) if len(objectives) > 1 else (-1,)
    return {name: PastTask(points[name], np.reshape(values[name], shape)) for name in points}


def _named_rows(readers: Iterable[RowReader], report: Report) -> Iterator[tuple[str, Row]]:
    """Each row with its task's name. A label in the task column means one task in every file."""
    names: dict[tuple[str, ...], str] = {}
    taken: set[str] = set()
    spellings: dict[str, str] = {}
    for reader in readers:
        names.pop((), None)  # without a task column, each table or study is a new task
        row = None
        for row in reader.rows():
            if row.task not in names:
                name = names[row.task] = free_name(" / ".join(row.task) or reader.name, taken)
                taken.add(name)
                if (other := spellings.setdefault(folded(name), name)) != name:
                    report.warnings.append(
                        f"{other!r} and {name!r} are read as two tasks. If they are one, spell "
                        "them alike."
                    )
            yield names[row.task], row
        if row is None:
            report.notes.append(f"{reader.origin} has no row with a result.")


def _wanted(
    sources: Iterable[Source], objective: str | None, direction: str | None, objectives: object
) -> dict[str, Objective]:
    """The objectives to read, as the arguments give them; by default all of the first study's."""
    if objectives is not None:
        if objective is not None or direction is not None:
            both = argument("objective") + " and " + argument("direction")
            raise ValueError(argument("objectives") + " takes the place of " + both + ".")
        return parse_objectives(objectives)
    if not isinstance(objective, str | None):
        raise ValueError(
            argument("objective")
            + f" must name one column, but it is {objective!r}. For several, pass "
            + argument("objectives")
            + "."
        )
    first = next((source for source in sources if isinstance(source, PastStudy)), None)
    if first and len(first.objectives) > 1 and objective is None and direction is None:
        return dict(first.objectives)
    return {UNNAMED: Objective(direction)}
