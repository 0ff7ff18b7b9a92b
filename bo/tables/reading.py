"""The two readers: past runs, and this task's own results."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.bo import limits
from bayeszoo.bo.objective import Objective, parse_objectives
from bayeszoo.bo.space import Parameter, Params, Space
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.tables.cells import folded
from bayeszoo.bo.tables.curves import as_results
from bayeszoo.bo.tables.formats import TableFile, read_tables
from bayeszoo.bo.tables.header import Labels, Request
from bayeszoo.bo.tables.history import History, free_name
from bayeszoo.bo.tables.points import Row, RowReader, Unrelated
from bayeszoo.bo.tables.renaming import recorded_space
from bayeszoo.bo.tables.report import Report, first_few
from bayeszoo.bo.tables.rows import TableReader
from bayeszoo.bo.tables.sources import Source, find_sources
from bayeszoo.bo.tables.studies import PastStudy, StudyReader
from bayeszoo.bo.tables.tasks import PastTask, duplicate_warning, find_duplicates
from bayeszoo.bo.trial import UNNAMED


@dataclass(frozen=True)
class Results:
    """This task's own results.

    Attributes:
        rows: The rows kept, in order.
        report: The rows kept and dropped, with reasons.
        objectives: What the source records of each; a table records nothing.
        strangers: Of tables that have none of the parameters, the headers that may be others'.
    """

    rows: list[Row]
    report: Report
    objectives: list[Objective]
    strangers: list[str]


def read_history(
    source: object,
    space: Mapping[str, Parameter] | None = None,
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
) -> History:
    """Read past runs, for `bo.learn`. Print the history's `report` to see what was left out.

    Args:
        source: A DataFrame, a file (CSV, TSV or JSON Lines, gzipped or not; xlsx; a study; an
            Optuna database), a folder of files, a study of ours or of Optuna, an Optuna storage
            URL, or a list of any of these.
        space: The parameters. By default, all those that the studies in `source` record.
        objective: The column of results. By default a study's own, or the column "value".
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
    """
    report = Report()
    sources = find_sources(source, report)
    recorded = [s.space for s in sources if isinstance(s, PastStudy) and s.space is not None]
    if space is None and not recorded:
        raise ValueError("Pass the space: only a study with trials records bounds and scales.")
    space = recorded_space(recorded, columns, values) if space is None else Space(space)
    wanted = _wanted(sources, objective, direction, objectives)
    names = list(wanted) if objective is None else [objective]
    request = Request(
        space,
        names,
        columns,
        values,
        sheet,
        decimal,
        encoding,
        task,
        for_history=True,
        rules=Rules(space, rules),
    )
    settled = dict(zip(wanted, _agreed(wanted.values(), names, sources), strict=True))
    if any(each.direction is None and each.target is None for each in settled.values()):
        raise ValueError("Pass direction='minimize' or 'maximize': a table does not record it.")
    readers, first = _readers(sources, request, report), next(iter(settled.values()))
    if not (tasks := _tasks(readers, space, first, report)):
        raise ValueError(f"No row has both parameters and a result. {report}")
    report.kept = sum(map(len, tasks.values()))
    report.warnings += [duplicate_warning(*pair) for pair in find_duplicates(space, tasks)]
    _raise_warnings(report)
    return History(space, settled, tasks, report)


def read_results(
    source: object,
    space: Mapping[str, Parameter],
    *,
    objectives: Sequence[str] = (),
    takes_value: bool = False,
    columns: Mapping[str, str | None] | None = None,
    values: Labels | None = None,
    sheet: str | int | None = None,
    extra: Sequence[str] = (),
    info: Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    rules: Sequence[str] = (),
) -> Results:
    """Read this task's own results, or a pool of candidates.

    Failed and blank rows are kept, and an unknown option is an error.

    Args:
        source, space, columns, values, sheet, decimal, encoding, rules: As in `read_history`.
        objectives: The columns of results. By default "value", and then it may be missing, as in
            a pool: every row is blank.
        takes_value: Whether a column "value" may stand in for the one objective.
        extra: The names of optional columns of numbers to read as well, such as "noise". If
            there is any, so are the times, and all that start with `constraint_` or `info_`.
        info: For optional columns of any kind of cell, their names in a row's `info`.
    """
    report = Report()
    sources = find_sources(source, report)
    space = Space(space)
    request = Request(
        space,
        objectives,
        columns,
        values,
        sheet,
        decimal,
        encoding,
        extra=extra,
        info=info or {},
        takes_value=takes_value,
        rules=Rules(space, rules),
    )
    readers = _readers(sources, request, report)
    # The sheets of a workbook and the studies of a database are tasks, and we want one.
    firsts: dict[str, RowReader] = {}
    for reader in readers:
        if reader.container and (first := firsts.setdefault(reader.container, reader)) != reader:
            raise ValueError(
                f"{reader.container} holds several tasks, such as {first.name!r} and "
                f"{reader.name!r}. {reader.how_to_pick}"
            )
    origins = ", ".join(reader.origin for reader in readers)
    limits.check_limit(sum(map(len, readers)), limits.MAX_POOL_ROWS, f"rows in {origins}")
    rows = [row for reader in readers for row in reader.rows()]
    report.kept = len(rows)
    _raise_warnings(report)
    recorded = _agreed([Objective() for _ in request.results], request.results, sources)
    return Results(rows, report, recorded, [h for reader in readers for h in reader.strangers])


def _readers(sources: Iterable[Source], request: Request, report: Report) -> list[RowReader]:
    """A reader for each table and study that has the columns it needs."""
    readers: list[RowReader] = []
    skipped = []
    for source in sources:
        parts = read_tables(source, request, report) if isinstance(source, TableFile) else [source]
        for part in parts:
            try:
                if isinstance(part, PastStudy):
                    readers.append(StudyReader(part, request, report))
                else:
                    readers.append(TableReader(part, request, report))
            except Unrelated as problem:
                skipped.append(str(problem))
    if not readers:
        raise ValueError(" ".join(skipped[:3]) or f"There is no table to read. {report}")
    found = {name for reader in readers for name in reader.layout.positions["parameter"]}
    for reader in readers:
        reader.check_columns(found)
    return readers


def _tasks(
    readers: Sequence[RowReader], space: Space, objective: Objective, report: Report
) -> dict[str, PastTask]:
    """The points and results by task. Rows are held only to read curves: there may be millions."""
    named = _named_rows(readers, report)
    results: Iterable[tuple[str, tuple[Params, Sequence[float | None]]]]
    if any(reader.has_curves for reader in readers):
        rows: dict[str, list[Row]] = {}
        for name, row in named:
            rows.setdefault(name, []).append(row)
        results = ((n, r) for n in rows for r in as_results(rows[n], space, objective, report))
    else:
        results = ((name, (row.params, row.values)) for name, row in named)
    points: dict[str, list[Params]] = defaultdict(list)
    values: dict[str, list[float | None]] = defaultdict(list)
    for name, (point, cells) in results:
        points[name].append(point)
        values[name] += cells
    tasks = {}
    for name, own in points.items():
        table = np.array(values[name], dtype=float).reshape(len(own), -1)
        tasks[name] = PastTask(own, table if table.shape[1] > 1 else table[:, 0])
    return tasks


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
            raise ValueError("objectives= takes the place of objective= and direction=.")
        return parse_objectives(objectives)
    first = next((source for source in sources if isinstance(source, PastStudy)), None)
    if first and len(first.objectives) > 1 and objective is None and direction is None:
        return dict(first.objectives)
    return {UNNAMED: Objective(direction)}


def _agreed(
    wanted: Iterable[Objective], names: Sequence[str], sources: Iterable[Source]
) -> list[Objective]:
    """The objectives, with the directions on which the arguments and all the studies agree."""
    agreed = [(objective, "direction=") for objective in wanted]
    for study in (source for source in sources if isinstance(source, PastStudy)):
        for index, name in enumerate(study.own_names(names)):
            (ours, owner), theirs = agreed[index], study.objectives[name]
            if ours.direction is None and ours.target is None:
                agreed[index] = theirs, study.origin
            elif ours.direction and theirs.direction and ours.direction != theirs.direction:
                raise ValueError(
                    f"The directions conflict: {owner} says {ours.direction}, but {study.origin} "
                    f"says {theirs.direction}."
                )
    return [objective for objective, _ in agreed]


def _raise_warnings(report: Report) -> None:
    for message in first_few(report.warnings):
        warnings.warn(message, stacklevel=3)
