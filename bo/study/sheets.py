"""A table's rows as trials: earlier results to add, and a batch back from a spreadsheet."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bayeszoo.bo.analysis.wording import count_faults
from bayeszoo.bo.objective import sole
from bayeszoo.bo.space import Params
from bayeszoo.bo.space.labels import blaming, listed
from bayeszoo.bo.study.frame import info_names
from bayeszoo.bo.study.matching import (
    agrees,
    by_conditions,
    edits_of,
    recognised,
    result_of,
    says_more,
)
from bayeszoo.bo.study.pairing import pairs
from bayeszoo.bo.study.recording import OPEN, Recorder, Transaction, is_ended_by_report
from bayeszoo.bo.tables import Report, Results, Row, noise_headers, read_results
from bayeszoo.bo.tables.report import first_few
from bayeszoo.bo.trial import Trial, margin_names

_UNTIL = "until it has all of its results. Write 'failed' for one that cannot be measured."
_HELD = "the study holds it already"
_FILLS_IN = "the study holds its result already, and takes only what it lacked"


@dataclass
class Told:
    """What a sheet did.

    Attributes:
        report: The reader's report.
        told: The numbers of the trials that got a result, or something that they lacked.
        added: Of those that were new.
        unchanged: Of those that already held what their row says.
        pending: Of those whose result is still blank.
        edited: The conditions that differ from those suggested, by number.
        ineligible: Why a result that was recorded cannot be the best, by number.
    """

    report: Report
    told: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    pending: list[int] = field(default_factory=list)
    edited: dict[int, Params] = field(default_factory=dict)
    ineligible: dict[int, str] = field(default_factory=dict)


def add_table(recorder: Recorder, source: Any, options: Mapping[str, Any], again: bool) -> Report:
    """Every row with a result that the study lacks becomes a new trial, in one transaction."""
    found = _read(recorder, source, options)
    report, rows = found.report, [row for row in found.rows if row.status != "blank"]
    for row in found.rows:
        if row.status == "blank":
            report.drop("it has no result", row.where)
    if not again:
        rows = _without_overlap(rows, report)
    places: dict[int, str] = {}  # of the rows that are recorded, by trial
    with recorder.transaction() as writer:
        limits = margin_names(writer.trials)
        known = _known(writer, rows, [] if again else writer.trials)
        for row, trial in zip(rows, known, strict=True):
            with blaming(row.where):
                result = result_of(writer, row)._replace(is_past=True)
                if trial is None:
                    places[writer.add(row.params, result, partial=True).number] = row.where
                elif says_more(writer, trial, row):
                    places[writer.annotate(trial.number, result).number] = row.where
                    report.partial.setdefault(_FILLS_IN, []).append(row.where)
                else:
                    report.drop(_HELD, row.where)
        if rows and not places:
            raise ValueError(
                "The study holds all these results. If they are repeats, pass again=True."
            )
    report.kept = len(places)
    if held := report.dropped.get(_HELD):
        report.warnings.append(
            f"The study holds {len(held):,} of the rows already, first {held[0]}, so they are not "
            "added. If they are repeats, put them in a table of their own and pass again=True."
        )
        warnings.warn(report.warnings[-1], stacklevel=3)
    _report_faults(recorder, places, limits, report)
    return report


def tell_table(recorder: Recorder, source: Any, options: Mapping[str, Any], correct: bool) -> Told:
    """Record a filled-in sheet, in one transaction. Whatever it has said before is passed over."""
    found = _read(recorder, source, options, "number")
    if not found.rows:
        raise ValueError(f"The sheet has no trial to tell. {found.report}")
    if found.strangers:
        raise ValueError(
            f"This looks like another study's sheet: it has none of the parameters, but has "
            f"{listed(found.strangers)}. If it is this study's, map each such column, or ignore it "
            f"with columns={{{found.strangers[0]!r}: None}}."
        )
    summary, places, said = Told(found.report), {}, len(found.report.warnings)
    with recorder.transaction() as writer:
        limits = margin_names(writer.trials)
        for row, trial in pairs(writer, found.rows, correct):
            with blaming(row.where):
                if row.overruled:
                    _check_state(writer, trial, row)
                if trial is not None:
                    _update(writer, trial, row, correct, summary)
                    places[trial.number] = row.where
                elif row.status == "blank":
                    found.report.drop("it has neither a number nor a result", row.where)
                elif _is_half_filled(row):
                    found.report.warnings.append(f"{row.where} is left out {_UNTIL}")
                else:
                    summary.added.append(writer.add(row.params, result_of(writer, row)).number)
                    places[summary.added[-1]] = row.where
    for remark in first_few(found.report.warnings[said:]):
        warnings.warn(remark, stacklevel=3)
    recorded = {number: places[number] for number in (*summary.told, *summary.added)}
    summary.ineligible = _report_faults(recorder, recorded, limits, found.report)
    return summary


def _read(recorder: Recorder, source: Any, options: Mapping[str, Any], *extra: str) -> Results:
    """The reader's results, with whatever noise, constraints, info and times the table holds."""
    space, objectives = recorder.region.space, recorder.region.settings.objectives
    options, trials = dict(options), recorder.ledger.trials()
    if header := options.pop("objective", None):
        sole(objectives, "Map their headers with columns=, and leave objective= out.")
    names = [header] if header else list(objectives)
    known = [f"constraint_{name}" for name in margin_names(trials)]
    numbers = [*extra, *noise_headers(objectives), *known]
    # What the model needs is found under its own name too.
    taken = {str(name).casefold() for name in (*space, *numbers, *names)}
    info = {name: name for name in recorder.needed_info if name.casefold() not in taken}
    info |= {f"info_{name}": name for name in info_names(trials, recorder.needed_info)}
    options["rules"] = recorder.region.settings.rule_texts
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


def _without_overlap(rows: Sequence[Row], report: Report) -> list[Row]:
    """Tables read together give what they would one by one. Within one, rows may repeat."""
    kept, places, origin = [], set[str](), ""
    earlier, own = Counter[str](), Counter[str]()
    for row in rows:
        table = row.where.rpartition(", ")[0]
        if table != origin or row.where in places:  # the same file may be named twice
            origin, places, own = table, set(), Counter()
        places.add(row.where)
        cells = {name: cell for name, cell in row.extra.items() if cell is not None}
        content = repr((row.params, row.values, row.status, cells, row.info))
        own[content] += 1
        if own[content] > earlier[content]:
            earlier[content] += 1
            kept.append(row)
        else:
            report.drop(_HELD, row.where)
    return kept


def _known(writer: Transaction, rows: Sequence[Row], trials: Sequence[Trial]) -> list[Trial | None]:
    """The trial that each row is already. A table that was added before must not have changed."""
    known = recognised(writer, rows, trials)
    if seen := {trial.number for trial in known if trial}:
        # A table's trials are neighbours, so one beside those found may be a row of it too.
        nearby = trials[max(min(seen) - 1, 0) : max(seen) + 2]
        missed = [t for t in nearby if t.number not in seen and t.state in ("complete", "failed")]
        take = by_conditions(writer.space, missed)
        for row, trial in zip(rows, known, strict=True):
            if trial is None and (earlier := take(row)):
                raise ValueError(
                    f"The study holds a part of this table, but {row.where} differs from trial "
                    f"{earlier.number}, which has its conditions. If it is a correction, tell "
                    "that trial with correct=True first. If it is a repeat, record it with `add` "
                    "first. If all rows are new experiments, pass again=True."
                )
    return known


def _check_state(writer: Transaction, trial: Trial | None, row: Row) -> None:
    """Only a dropped trial keeps its result beside such a state."""
    if not (trial and trial.state == row.overruled and agrees(writer, trial, row)):
        raise ValueError(
            f"The state {row.overruled!r} and the value conflict. To record the value, empty the "
            "state's cell. To keep the state, empty the value's."
        )


def _update(writer: Transaction, trial: Trial, row: Row, correct: bool, summary: Told) -> None:
    if trial.state in OPEN:
        if row.status == "blank" or _is_half_filled(row):
            _keep_pending(writer, trial, row, summary)
            return
    else:
        row = _completed(writer, trial, row)
        is_same = row.status != "blank" and agrees(writer, trial, row)
        if row.status == "blank" or (is_same and not says_more(writer, trial, row)):
            summary.unchanged.append(trial.number)
            return
        if is_same and not correct:  # filling in an empty cell replaces nothing
            summary.told.append(writer.annotate(trial.number, result_of(writer, row)).number)
            return
    if is_ended_by_report(trial) and not correct:
        raise ValueError(
            f"Trial {trial.number} has {trial.state} on a report. To replace that by this row, "
            "tell with correct=True."
        )
    if edits := edits_of(writer.space, trial, row):
        summary.edited[trial.number] = edits
    writer.tell(trial.number, result_of(writer, row), edits or None, correct)
    summary.told.append(trial.number)


def _keep_pending(writer: Transaction, trial: Trial, row: Row, summary: Told) -> None:
    if _is_half_filled(row):
        summary.report.warnings.append(f"{row.where}: trial {trial.number} stays pending {_UNTIL}")
    summary.pending.append(trial.number)
    if edits := edits_of(writer.space, trial, row):
        summary.edited[trial.number] = edits
        writer.move(trial.number, edits)  # the next ask should know where the experiment runs


def _completed(writer: Transaction, trial: Trial, row: Row) -> Row:
    """The row, with an ended trial's results in its empty cells. A dropped one's stays blank."""
    if row.status == "blank":
        if trial.state not in ("complete", "failed", "stopped"):
            return row
        row = replace(row, status=trial.state)
        if trial.planned and not edits_of(writer.space, replace(trial, params=trial.planned), row):
            row = replace(row, params={})  # the sheet as it was handed out
    stored = map(trial.values.get, writer.recorder.region.settings.objectives)
    both = zip(row.values, stored, strict=True)
    return replace(row, values=[old if new is None else new for new, old in both])


def _is_half_filled(row: Row) -> bool:
    return row.status == "complete" and None in row.values


def _report_faults(
    recorder: Recorder, places: Mapping[int, str], limits: Sequence[str], report: Report
) -> dict[int, str]:
    """Count the rows that cannot be the best, and return the cause of each by trial number.

    Args:
        recorder: Has recorded the table.
        places: The rows that it took, by trial number.
        limits: The constraints that the study knew before. A new one rules out earlier trials too.
        report: Receives the counts.
    """
    trials = recorder.ledger.trials()
    ruled_out = (trial for trial in trials if not set(trial.unmeasured) <= set(limits))
    places = {trial.number: f"trial {trial.number}" for trial in ruled_out} | dict(places)
    complete = [trials[number] for number in places if trials[number].state == "complete"]
    faults = {trial.number: fault for trial in complete if (fault := recorder.region.fault(trial))}
    # They come first, since a long report is cut short.
    report.notes[:0] = count_faults({places[number]: fault for number, fault in faults.items()})
    if lacking := [trial for trial in complete if trial.unmeasured]:
        first = lacking[0]
        others = f" {len(lacking):,} results lack a constraint." if len(lacking) > 1 else ""
        report.warnings.append(
            f"{places[first.number]}: 'constraint_{first.unmeasured[0]}' is empty. It was not "
            f"measured, so it is not met until a sheet fills it in.{others}"
        )
        warnings.warn(report.warnings[-1], stacklevel=4)
    return faults
