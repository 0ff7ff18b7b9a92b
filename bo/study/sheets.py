"""A table's rows as trials: earlier results to add, and a batch back from a spreadsheet."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeszoo.bo.space import Float, Levels, Parameter, Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.study.frame import CONSTRAINT_COLUMNS, info_names
from bayeszoo.bo.study.recording import OPEN, Recorder, Result, Transaction
from bayeszoo.bo.tables import Report, Results, Row, read_results
from bayeszoo.bo.trial import Direction, Trial, is_numeric

# A spreadsheet saves the digits that it shows. A smaller share of a range is not an edit.
_ROUNDING = 1e-6


@dataclass
class Told:
    """What a sheet did.

    Attributes:
        report: The reader's report.
        told: The numbers of the trials that got a result.
        added: Of those that were new.
        unchanged: Of those that already held what their row says.
        pending: Of those whose result is still blank.
        edited: The conditions that differ from those suggested, by number.
    """

    report: Report
    told: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    pending: list[int] = field(default_factory=list)
    edited: dict[int, Params] = field(default_factory=dict)


def add_table(
    recorder: Recorder, direction: Direction, source: Any, options: Mapping[str, Any], again: bool
) -> Report:
    """Every row with a result becomes a new trial, in one transaction."""
    found = _read(recorder, direction, source, options)
    rows = [row for row in found.rows if row.status != "blank"]
    for row in found.rows:
        if row.status == "blank":
            found.report.drop("it has no result", row.where)
    found.report.kept = len(rows)
    with recorder.transaction() as writer:
        if not again:
            _check_new(writer, rows)
        for row in rows:
            with blaming(row):
                writer.add(row.params, _result(row), partial=True)
    return found.report


def tell_table(
    recorder: Recorder, direction: Direction, source: Any, options: Mapping[str, Any], correct: bool
) -> Told:
    """Record a filled-in sheet, in one transaction. Whatever it has said before is passed over."""
    found = _read(recorder, direction, source, options, "number")
    if not found.rows:
        raise ValueError(f"The sheet has no trial to tell. {found.report}")
    summary = Told(found.report)
    with recorder.transaction() as writer:
        for row, trial in _pairs(writer, found.rows):
            with blaming(row):
                if trial is not None:
                    _update(writer, trial, row, correct, summary)
                elif row.status == "blank":
                    found.report.drop("it has neither a number nor a result", row.where)
                else:
                    summary.added.append(writer.add(row.params, _result(row)).number)
    return summary


@contextmanager
def blaming(row: Row) -> Iterator[None]:
    """Put the file and the row before any complaint."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{row.where}: {error}") from error


def _read(
    recorder: Recorder, direction: Direction, source: Any, options: Mapping[str, Any], *extra: str
) -> Results:
    """The reader's results, with whatever noise, constraints and info the table holds."""
    # Naming the objective makes the reader insist on its column, and say what it found instead.
    options = {**options, "objective": options.get("objective") or "value"}
    space, needed = recorder.region.space, recorder.demands.info
    numbers = [*extra, "noise", *CONSTRAINT_COLUMNS]
    # What the model needs is found under its own name too.
    taken = {name.casefold() for name in (*space, *numbers, options["objective"])}
    info = {name: name for name in needed if name.casefold() not in taken}
    info |= {f"info_{name}": name for name in info_names(recorder.ledger.trials(), needed)}
    found = read_results(source, space, extra=numbers, info=info, **options)
    if found.direction not in (None, direction):
        raise ValueError(
            f"The directions conflict: this study says {direction}, but the one to add says "
            f"{found.direction}."
        )
    return found


def _result(row: Row) -> Result:
    told = [row.extra[name] for name in CONSTRAINT_COLUMNS if name in row.extra]
    constraints = [math.nan if value is None else value for value in told]
    return Result(
        math.nan if row.value is None else row.value,
        row.extra.get("noise"),
        constraints if any(value is not None for value in told) else None,
        row.info or {},
    )


def _check_new(writer: Transaction, rows: Sequence[Row]) -> None:
    by_value: dict[float | None, list[Trial]] = {}
    for trial in writer.trials:
        by_value.setdefault(trial.value, []).append(trial)
    known = [
        row
        for row in rows
        if any(_is_recorded(writer.space, trial, row) for trial in by_value.get(row.value, ()))
    ]
    if known and len(known) == len(rows):
        raise ValueError("The study holds all these results. If they are repeats, pass again=True.")
    if known:
        remark = f"{len(known)} of the rows, first {known[0].where}, repeat an earlier trial."
        warnings.warn(remark, stacklevel=4)


def _is_recorded(space: Space, trial: Trial, row: Row) -> bool:
    """Whether the trial already holds all that the row says."""
    value, noise, constraints, info = _result(row)
    return (
        trial.state == row.status
        and _close(math.nan if trial.value is None else trial.value, value)
        and (noise is None or trial.state == "failed" or _close(trial.noise, noise))
        and (constraints is None or _close(trial.constraints, constraints))
        and all(_same_info(trial.info.get(name), cell) for name, cell in info.items())
        and not _edits(space, trial, row)
    )


def _update(writer: Transaction, trial: Trial, row: Row, correct: bool, summary: Told) -> None:
    is_blank = row.status == "blank"
    if (is_blank and trial.state not in OPEN) or _is_recorded(writer.space, trial, row):
        summary.unchanged.append(trial.number)
        return
    if edits := _edits(writer.space, trial, row):
        summary.edited[trial.number] = edits
    if not is_blank:
        summary.told.append(writer.tell(trial.number, _result(row), edits or None, correct).number)
        return
    summary.pending.append(trial.number)
    if edits:  # the next ask should know where the experiment really runs
        writer.move(trial.number, edits)


def _pairs(writer: Transaction, rows: list[Row]) -> list[tuple[Row, Trial | None]]:
    """Each row with its trial, or with None if it is an experiment that someone added."""
    space, trials = writer.space, writer.trials
    owners: dict[int, Row] = {}
    added: list[Row] = []
    for row in sorted(rows, key=lambda row: row.extra.get("number") is None):
        with blaming(row):
            number = row.extra.get("number")
            if number is None:
                free = (trial for trial in trials if trial.number not in owners)
                number = _by_conditions(space, list(free), row)
            if number is None:
                added.append(row)
                continue
            if not float(number).is_integer():
                raise ValueError(f"A trial's number is a whole number, but this one is {number}.")
            number = writer.find(int(number)).number
            if owners.setdefault(number, row) is not row:
                raise ValueError(
                    f"Trial {number} is also in {owners[number].where}. To record a repeat, "
                    "leave its number empty."
                )
    return [*((row, trials[k]) for k, row in owners.items()), *((row, None) for row in added)]


def _by_conditions(space: Space, trials: list[Trial], row: Row) -> int | None:
    point = space.clean(row.params) if row.status != "blank" else row.params
    same = [t for t in trials if t.params.keys() == point.keys() and not _edits(space, t, row)]
    matches = [t for t in same if _is_recorded(space, t, row)]
    matches += [t for t in same if t.state in OPEN]
    if not matches and "number" not in row.extra and row.status != "blank":
        raise ValueError(
            "There is no column 'number', and no pending trial has these conditions. For results "
            "that were not asked for, use add_table."
        )
    return matches[0].number if matches else None


def _edits(space: Space, trial: Trial, row: Row) -> Params:
    return {
        name: value
        for name, value in row.params.items()
        if name not in trial.params or not _same(space[name], trial.params[name], value)
    }


def _same(parameter: Parameter, stored: Any, read: Any) -> bool:
    if isinstance(parameter, Float | Levels) and isinstance(stored, float | int):
        scale = abs(stored) if parameter.log else parameter.high - parameter.low
        return bool(abs(stored - read) <= _ROUNDING * scale)
    return identity(stored) == identity(read)


def _same_info(stored: Any, read: Any) -> bool:
    if is_numeric(stored) and is_numeric(read):
        return _close(float(stored), float(read))
    return str(stored) == str(read)


def _close(stored: Any, read: Any) -> bool:
    if stored is None or np.shape(stored) != np.shape(read):
        return False
    return np.allclose(stored, read, rtol=1e-14, atol=0, equal_nan=True)  # a workbook's 15 digits
