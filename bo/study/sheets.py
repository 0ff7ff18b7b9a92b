"""A table's rows as trials: earlier results to add, and a batch back from a spreadsheet."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bayeszoo.bo.objective import sole
from bayeszoo.bo.space import Params
from bayeszoo.bo.space.labels import blaming
from bayeszoo.bo.study.frame import info_names
from bayeszoo.bo.study.matching import Index, edits_of, is_recorded, pairs, result_of
from bayeszoo.bo.study.recording import OPEN, Recorder, Transaction, is_ended_by_report
from bayeszoo.bo.tables import Report, Results, Row, noise_headers, read_results
from bayeszoo.bo.trial import Trial, constraint_names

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
                writer.add(row.params, result_of(writer, row), partial=True)
    return found.report


def tell_table(recorder: Recorder, source: Any, options: Mapping[str, Any], correct: bool) -> Told:
    """Record a filled-in sheet, in one transaction. Whatever it has said before is passed over."""
    found = _read(recorder, source, options, "number")
    if not found.rows:
        raise ValueError(f"The sheet has no trial to tell. {found.report}")
    summary = Told(found.report)
    with recorder.transaction() as writer:
        for row, trial in pairs(writer, found.rows):
            with blaming(row.where):
                if trial is not None:
                    _update(writer, trial, row, correct, summary)
                elif row.status == "blank":
                    found.report.drop("it has neither a number nor a result", row.where)
                elif _is_half_filled(row):
                    _remark(summary, f"{row.where} is left out {_UNTIL}")
                else:
                    summary.added.append(writer.add(row.params, result_of(writer, row)).number)
    return summary


def _read(recorder: Recorder, source: Any, options: Mapping[str, Any], *extra: str) -> Results:
    """The reader's results, with whatever noise, constraints, info and times the table holds."""
    space, objectives = recorder.region.space, recorder.region.settings.objectives
    options, trials = dict(options), recorder.ledger.trials()
    if header := options.pop("objective", None):
        sole(objectives, "Map their headers with columns=, and leave objective= out.")
    names = [header] if header else list(objectives)
    known = [f"constraint_{name}" for name in constraint_names(trials)]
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


def _check_new(writer: Transaction, rows: Sequence[Row]) -> None:
    held = Index(writer.space, writer.trials)
    known = [r for r in rows if held.take(r.params, r.values, partial(is_recorded, writer, row=r))]
    if known and len(known) == len(rows):
        raise ValueError("The study holds all these results. If they are repeats, pass again=True.")
    if known:
        remark = f"{len(known)} of the rows, first {known[0].where}, repeat an earlier trial."
        warnings.warn(remark, stacklevel=4)


def _update(writer: Transaction, trial: Trial, row: Row, correct: bool, summary: Told) -> None:
    is_blank = row.status == "blank"
    if _is_half_filled(row) and trial.state in OPEN:
        is_blank = True
        _remark(summary, f"{row.where}: trial {trial.number} stays pending {_UNTIL}")
    elif _is_half_filled(row):  # a blank says nothing
        stored = map(trial.values.get, writer.recorder.region.settings.objectives)
        both = zip(row.values, stored, strict=True)
        row = replace(row, values=[old if new is None else new for new, old in both])
    if (is_blank and trial.state not in OPEN) or is_recorded(writer, trial, row):
        summary.unchanged.append(trial.number)
        return
    if edits := edits_of(writer.space, trial, row):
        summary.edited[trial.number] = edits
    if is_ended_by_report(trial) and row.status == "complete" and not correct:
        raise ValueError(
            f"Trial {trial.number} has {trial.state} on a report. To give it this result, tell "
            "with correct=True."
        )
    if not is_blank:
        trial = writer.tell(trial.number, result_of(writer, row), edits or None, correct)
        summary.told.append(trial.number)
        if trial.unmeasured:
            lacking = f"constraint_{trial.unmeasured[0]}"
            _remark(summary, f"{row.where}: {lacking!r} is empty, so it is not met.")
        return
    summary.pending.append(trial.number)
    if edits:  # the next ask should know where the experiment really runs
        writer.move(trial.number, edits)


def _is_half_filled(row: Row) -> bool:
    return row.status == "complete" and None in row.values


def _remark(summary: Told, text: str) -> None:
    summary.report.notes.append(text)
    warnings.warn(text, stacklevel=5)
