"""A table's columns, read into numbers, options, results and states."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bayeszoo.bo.space import Choice, Float, Int
from bayeszoo.bo.tables.cells import GUARD, NOTHING, Fault, bare, folded, is_blank, shown
from bayeszoo.bo.tables.grid import EMPTY, Grid
from bayeszoo.bo.tables.header import Layout
from bayeszoo.bo.tables.numerals import Numerals, hundredth, is_percentage
from bayeszoo.bo.tables.options import Options, Renamed
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.request import Request

_FAILED = frozenset({"fail", "failed", "failure", "error", "errored", "crash", "crashed"})
_NO_RESULT = _FAILED | NOTHING | {"-nan", "nd", "n.d.", "n/d", "nr", "n.r.", "timeout"}
_SPREADSHEET_ERROR = re.compile(r"#[\w/]+[!?]|err:\d+")
_UNFINISHED = frozenset(
    {"pruned", "running", "waiting", "scheduled", "paused", "staged", "candidate", "stale"}
    | {"stopped", "early_stopped", "killed", "preempted", "cancelled", "canceled", "aborted"}
    | {"abandoned", "dropped"}
)
# A sheet of suggestions keeps these states while someone fills in its results.
_AWAITED = frozenset({"pending", "queued"})


@dataclass
class Columns:
    """One list a column. A cell is a plain value, `EMPTY` or a `Fault`; a failed result is NaN."""

    params: dict[str, list[Any]]
    results: list[Any]
    extra: dict[str, list[Any]]
    states: list[str | None]  # "failed", "pending", the word for an unfinished trial, or None


def read_columns(grid: Grid, layout: Layout, request: Request, report: Report) -> Columns:
    numeric = {p: n for n, p in layout.params.items() if not isinstance(request.space[n], Choice)}
    numeric |= {position: name for name, position in layout.extra.items()}
    if layout.objective is not None:
        numeric[layout.objective] = request.objective
    numerals = {
        position: Numerals(_renamed(grid.column(position), request.values.get(name)))
        for position, name in numeric.items()
    }
    marks = {mark for column in numerals.values() for mark in column.marks}
    if not marks and grid.delimiter == ";" and not _has_points(numerals.values()):
        marks = {","}  # semicolons are there because the comma is taken

    def numbers(position: int, parameter: Float | Int | None = None) -> list[Any]:
        column = numerals[position]
        found = column.read(request.decimal, marks, whole=isinstance(parameter, Int))
        if column.has_percentages:
            place = f"{grid.origin}, column {grid.header[position]!r}"
            found = _percentages(column.cells, found, parameter, place, report)
        return found

    params = {}
    for name, position in layout.params.items():
        parameter = request.space[name]
        if isinstance(parameter, Choice):
            options = Options(name, parameter, request.values.get(name, {}), grid.typed)
            params[name] = options.read(grid.column(position))
        else:
            cells = numerals[position].cells
            params[name] = _settings(cells, numbers(position, parameter), name, parameter)
    extra = {
        name: _settings(numerals[position].cells, numbers(position), name, None)
        for name, position in layout.extra.items()
    }
    results = [EMPTY] * len(grid.rows)
    if layout.objective is not None:
        pairs = zip(numerals[layout.objective].cells, numbers(layout.objective), strict=True)
        results = [_no_number(c, request.objective) if n is None else n for c, n in pairs]
    return Columns(params, results, extra, _states(grid, layout))


def task_labels(grid: Grid, layout: Layout) -> list[tuple[str, ...]]:
    """For each row, its cells in the task columns."""
    columns = []
    for position in layout.task.values():
        cells = [c if isinstance(c, str) else bare(c) for c in grid.column(position)]
        labels = {
            text: unicodedata.normalize(
                "NFC", text[1:] if text.startswith(GUARD) and not grid.typed else text.strip()
            )
            for text in set(cells)
        }
        columns.append([labels[text] for text in cells])
    return list(zip(*columns, strict=True)) if columns else [()] * len(grid.rows)


def _has_points(columns: Iterable[Numerals]) -> bool:
    return any(isinstance(c, str) and re.search(r"\d\.\d", c) for n in columns for c in n.cells)


def _renamed(cells: list[Any], mapped: dict[Any, Any] | None) -> list[Any]:
    if not mapped:
        return cells
    renamed = Renamed(mapped)
    return [renamed.apply(cell) for cell in cells]


def _percentages(
    cells: Sequence[Any],
    numbers: list[Any],
    parameter: Float | Int | None,
    place: str,
    report: Report,
) -> list[Any]:
    """85% is 85, unless the parameter's bounds say that it is 0.85."""
    rows = [i for i, n in enumerate(numbers) if isinstance(n, float) and is_percentage(cells[i])]
    numbers = list(numbers)
    as_fraction = False
    if parameter is not None:
        whole = sum(parameter.contains(numbers[i]) for i in rows)
        fractions = sum(parameter.contains(hundredth(numbers[i])) for i in rows)
        as_fraction = fractions > whole and parameter.high < 10
    else:
        pairs = zip(cells, numbers, strict=True)
        plain = [abs(n) for c, n in pairs if isinstance(n, float) and not is_percentage(c)]
        if any(0 < number < 1 for number in plain) and max(plain) <= 1:
            for i in rows:
                numbers[i] = Fault(
                    f"{shown(cells[i])} stands among fractions, so it may mean {numbers[i]:g} or "
                    f"{hundredth(numbers[i]):g}",
                    "Write the whole column in one way.",
                )
            return numbers
    if as_fraction:
        for i in rows:
            numbers[i] = hundredth(numbers[i])
    report.notes.append(
        f"{place}: a percentage such as 85% is read as {0.85 if as_fraction else 85}."
    )
    return numbers


def _settings(
    cells: Sequence[Any], numbers: list[Any], name: str, parameter: Float | Int | None
) -> list[Any]:
    settings: list[Any] = []
    whole, log = isinstance(parameter, Int), parameter is not None and parameter.log
    for cell, number in zip(cells, numbers, strict=True):
        if number is None and (is_blank(cell) or folded(cell) in NOTHING):
            number = EMPTY
        elif number is None:
            way_out = f"Correct it, or map it with values={{{name!r}: {{{shown(cell)}: ...}}}}."
            number = Fault(f"{shown(cell)} is not a number", way_out if parameter else "")
        elif parameter is None or type(number) is Fault:
            pass
        elif math.isinf(number):
            number = Fault(f"{name!r} is infinite", fatal=False)
        elif log and number <= 0:
            number = Fault(f"{name!r} has a log scale, but is not above zero", fatal=False)
        elif whole and abs(number - round(number)) > 1e-9:
            number = Fault(f"{shown(cell)} is not a whole number", f"{name!r} is an Int.")
        elif whole:
            number = cell if type(cell) is int else round(number)
        settings.append(number)
    return settings


def _no_number(cell: Any, objective: str) -> Any:
    if isinstance(cell, float):
        return math.nan
    if is_blank(cell) or folded(cell) in ("none", "null", *_AWAITED):
        return EMPTY
    if folded(cell) in _NO_RESULT or _SPREADSHEET_ERROR.fullmatch(folded(cell)):
        return math.nan
    return Fault(
        f"{shown(cell)} is not a number",
        f"Write a number or 'failed', or map it with values={{{objective!r}: "
        f"{{{shown(cell)}: ...}}}}.",
    )


def _states(grid: Grid, layout: Layout) -> list[str | None]:
    """Any other word is no concern of ours: a column called `state` may hold "solid"."""
    states: list[str | None] = [None] * len(grid.rows)
    for position in layout.states:
        cells = [str(cell) for cell in grid.column(position)]
        known = {cell: _state(cell) for cell in set(cells)}
        states = [known[cell] or state for cell, state in zip(cells, states, strict=True)]
    return states


def _state(cell: str) -> str | None:
    word = re.sub(r"[ -]", "_", folded(cell).rpartition(".")[2])  # as in TrialState.PRUNED
    if word in _FAILED:
        return "failed"
    if word in _AWAITED:
        return "pending"
    return word if word in _UNFINISHED else None
