"""A table's rows as trials: earlier results to add, and a batch back from a spreadsheet."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeszoo.bo.objective import sole
from bayeszoo.bo.space import Float, Levels, Parameter, Params, Space
from bayeszoo.bo.space.labels import blaming, identity
from bayeszoo.bo.study.frame import info_names
from bayeszoo.bo.study.recording import OPEN, Recorder, Transaction, is_ended_by_report
from bayeszoo.bo.study.results import Result
from bayeszoo.bo.tables import Report, Results, Row, noise_headers, read_results
from bayeszoo.bo.trial import Trial, is_numeric, named_constraints, noise_of

# A spreadsheet saves the digits that it shows. A smaller share of a range is not an edit.
_ROUNDING = 1e-6
_UNTIL = "until it has all of its results. Write 'failed' for one that cannot be measured."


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


def add_table(recorder: Recorder, source: Any, options: Mapping[str, Any], again: bool) -> Report:
    """Every row with a result becomes a new trial, in one transaction."""
    found = _read(recorder, source, options)
    rows = [row for row in found.rows if row.status != "blank"]
    for row in found.rows:
        if row.status == "blank":
            found.report.drop("it has no result", row.where)
    found.report.kept = len(rows)
    with recorder.transaction() as writer:
        if not again:
            _check_new(writer, rows)
        for row in rows:
            with blaming(row.where):
                writer.add(row.params, _result(writer, row), partial=True)
    return found.report


def tell_table(recorder: Recorder, source: Any, options: Mapping[str, Any], correct: bool) -> Told:
    """Record a filled-in sheet, in one transaction. Whatever it has said before is passed over."""
    found = _read(recorder, source, options, "number")
    if not found.rows:
        raise ValueError(f"The sheet has no trial to tell. {found.report}")
    summary = Told(found.report)
    with recorder.transaction() as writer:
        for row, trial in _pairs(writer, found.rows):
            with blaming(row.where):
                if trial is not None:
                    _update(writer, trial, row, correct, summary)
                elif row.status == "blank":
                    found.report.drop("it has neither a number nor a result", row.where)
                elif _is_half_filled(row):
                    _remark(summary, f"{row.where} is left out {_UNTIL}")
                else:
                    summary.added.append(writer.add(row.params, _result(writer, row)).number)
    return summary


def _read(recorder: Recorder, source: Any, options: Mapping[str, Any], *extra: str) -> Results:
    """The reader's results, with whatever noise, constraints, info and times the table holds."""
    space, objectives = recorder.region.space, recorder.region.settings.objectives
    options, trials = dict(options), recorder.ledger.trials()
    if header := options.pop("objective", None):
        sole(objectives, "Map their headers with columns=, and leave objective= out.")
    names = [header] if header else list(objectives)
    known = dict.fromkeys(f"constraint_{name}" for t in trials for name in named_constraints(t))
    numbers = [*extra, *noise_headers(objectives), *known]
    # What the model needs is found under its own name too.
    taken = {str(name).casefold() for name in (*space, *numbers, *names)}
    info = {name: name for name in recorder.needed_info if name.casefold() not in taken}
    info |= {f"info_{name}": name for name in info_names(trials, recorder.needed_info)}
    found = read_results(
        source, space, objectives=names, takes_value=not header, extra=numbers, info=info, **options
    )
    for ours, theirs in zip(objectives.values(), found.objectives, strict=True):
        if ours.direction and theirs.direction and ours.direction != theirs.direction:
            raise ValueError(
                f"The directions conflict: this study says {ours.direction}, but the one to add "
                f"says {theirs.direction}."
            )
    return found


def _result(writer: Transaction, row: Row) -> Result:
    objectives = writer.recorder.region.settings.objectives
    values = [math.nan if value is None else value for value in row.values]
    cells = ((name, row.extra.get(header)) for header, name in noise_headers(objectives).items())
    noise = {name: cell for name, cell in cells if cell is not None}
    told = dict(zip(objectives, values, strict=True))
    found = Result(told, noise or None, _constraints(row), row.info or {})
    return found._replace(curve=row.curve, is_stopped=row.status == "stopped", **(row.times or {}))


def _constraints(row: Row) -> list[float] | dict[str, float] | None:
    """Columns that are numbered from 0 make a list, in which an empty cell is not met."""
    prefix = "constraint_"
    cells = {n.removeprefix(prefix): cell for n, cell in row.extra.items() if n.startswith(prefix)}
    told = {name: cell for name, cell in cells.items() if cell is not None}
    if told and all(name.isdecimal() for name in cells):
        return [told.get(name, math.nan) for name in sorted(cells, key=int)]
    return told or None


def _check_new(writer: Transaction, rows: Sequence[Row]) -> None:
    by_value: dict[tuple[float, ...], list[Trial]] = {}
    for trial in writer.trials:
        by_value.setdefault(_measured(trial.values.values()), []).append(trial)
    known = [
        row
        for row in rows
        if any(
            _is_recorded(writer, trial, row) for trial in by_value.get(_measured(row.values), ())
        )
    ]
    if known and len(known) == len(rows):
        raise ValueError("The study holds all these results. If they are repeats, pass again=True.")
    if known:
        remark = f"{len(known)} of the rows, first {known[0].where}, repeat an earlier trial."
        warnings.warn(remark, stacklevel=4)


def _measured(values: Iterable[float | None]) -> tuple[float, ...]:
    return tuple(value for value in values if value is not None and not math.isnan(value))


def _is_recorded(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the trial already holds all that the row says."""
    told = _result(writer, row)
    said = named_constraints(replace(trial, constraints=told.constraints))
    return (
        trial.state == row.status
        and all(_close(trial.values.get(n, math.nan), value) for n, value in told.value.items())
        and (
            trial.state == "failed"
            or all(_close(noise_of(trial, n), sd) for n, sd in (told.noise or {}).items())
        )
        and all(_close(named_constraints(trial).get(name), value) for name, value in said.items())
        and all(_same_info(trial.info.get(name), cell) for name, cell in told.info.items())
        and not _edits(writer.space, trial, row)
    )


def _update(writer: Transaction, trial: Trial, row: Row, correct: bool, summary: Told) -> None:
    is_blank = row.status == "blank"
    if _is_half_filled(row) and trial.state in OPEN:
        is_blank = True
        _remark(summary, f"{row.where}: trial {trial.number} stays pending {_UNTIL}")
    elif _is_half_filled(row):  # a blank says nothing
        stored = map(trial.values.get, writer.recorder.region.settings.objectives)
        pairs = zip(row.values, stored, strict=True)
        row = replace(row, values=[old if new is None else new for new, old in pairs])
    if (is_blank and trial.state not in OPEN) or _is_recorded(writer, trial, row):
        summary.unchanged.append(trial.number)
        return
    if edits := _edits(writer.space, trial, row):
        summary.edited[trial.number] = edits
    if is_ended_by_report(trial) and row.status == "complete" and not correct:
        raise ValueError(
            f"Trial {trial.number} has {trial.state} on a report. To give it this result, tell "
            "with correct=True."
        )
    if not is_blank:
        trial = writer.tell(trial.number, _result(writer, row), edits or None, correct)
        summary.told.append(trial.number)
        known = {f"constraint_{name}" for name in named_constraints(trial)}
        lacking = [n for n in row.extra if n.startswith("constraint_") and n not in known]
        if lacking and trial.state == "complete":
            _remark(summary, f"{row.where}: {lacking[0]!r} is empty, so it counts as met.")
        return
    summary.pending.append(trial.number)
    if edits:  # the next ask should know where the experiment really runs
        writer.move(trial.number, edits)


def _is_half_filled(row: Row) -> bool:
    return row.status == "complete" and None in row.values


def _remark(summary: Told, text: str) -> None:
    summary.report.notes.append(text)
    warnings.warn(text, stacklevel=5)


def _pairs(writer: Transaction, rows: list[Row]) -> list[tuple[Row, Trial | None]]:
    """Each row with its trial, or with None if it is an experiment that someone added."""
    trials = writer.trials
    owners: dict[int, Row] = {}
    added: list[Row] = []
    for row in sorted(rows, key=lambda row: row.extra.get("number") is None):
        with blaming(row.where):
            number = row.extra.get("number")
            if number is None:
                free = (trial for trial in trials if trial.number not in owners)
                number = _by_conditions(writer, list(free), row)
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


def _by_conditions(writer: Transaction, trials: list[Trial], row: Row) -> int | None:
    space = writer.space
    point = space.clean(row.params) if row.status != "blank" else row.params
    same = [t for t in trials if t.params.keys() == point.keys() and not _edits(space, t, row)]
    matches = [t for t in same if _is_recorded(writer, t, row)]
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
