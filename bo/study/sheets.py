"""A table's rows as trials: earlier results to add, and a batch back from a spreadsheet."""

import math
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bayeszoo.bo.analysis.wording import count_faults
from bayeszoo.bo.messages import argument, call
from bayeszoo.bo.objective import sole
from bayeszoo.bo.space import Params
from bayeszoo.bo.space.covering import with_past_options
from bayeszoo.bo.space.labels import blaming, listed
from bayeszoo.bo.study.amending import TO_REPLACE
from bayeszoo.bo.study.entering import add_row, fill_in, tell_row
from bayeszoo.bo.study.frame import info_names
from bayeszoo.bo.study.matching import (
    agrees,
    by_conditions,
    contradiction,
    edits_of,
    is_blank,
    recognised,
    says_more,
)
from bayeszoo.bo.study.pairing import pairs
from bayeszoo.bo.study.recording import OPEN, Recorder, Transaction, is_ended_by_report
from bayeszoo.bo.tables import Report, Row
from bayeszoo.bo.tables.options import Options
from bayeszoo.bo.tables.report import counted
from bayeszoo.bo.tables.results import Earlier, Results, Sheet, read_results
from bayeszoo.bo.trial import Trial

_AGAIN, _CORRECT = argument("again", True), argument("correct", True)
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
        pending: Of those that still await a result, or a part of one.
        parts: Of those among them that have just got a part.
        noted: Of those that got new notes.
        edited: The conditions that differ from those suggested, by number.
        ineligible: Why a result that was recorded cannot be the best, by number.
    """

    report: Report
    told: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    pending: list[int] = field(default_factory=list)
    parts: list[int] = field(default_factory=list)
    noted: list[int] = field(default_factory=list)
    edited: dict[int, Params] = field(default_factory=dict)
    ineligible: dict[int, str] = field(default_factory=dict)


def add_table(recorder: Recorder, source: Any, options: Mapping[str, Any], again: bool) -> Report:
    """Every row with a result that the study lacks becomes a new trial, in one transaction."""
    found = _read(recorder, source, Earlier, **options)
    report, rows = found.report, []
    for row in found.rows:
        is_untold = row.state == "pending" and row.said != "pending"  # no objective, and no part
        if is_untold or is_blank(row, recorder.region.settings.wanted):
            report.drop("it has no result", row.where)
        else:
            rows.append(row)
    if not again:
        rows = _without_overlap(rows, report)
    places: dict[int, str] = {}  # of the rows that are recorded, by trial
    with recorder.transaction() as writer:
        limits = writer.wanted.limits
        # A first table that has all the stated limits may bring margins too, as a copy does.
        measured = {name for row in rows for name in row.outcomes}
        if not writer.trials and writer.wanted.stated and measured >= writer.wanted.stated.keys():
            writer.admit(name for row in rows for name in row.margins)
        known = _known(writer, rows, [] if again else writer.trials)
        for row, trial in zip(rows, known, strict=True):
            with blaming(row.where):
                if trial is None:
                    number = add_row(writer, row, is_past=True).number
                    writer.take_notes(number, row.notes, correct=False)
                    places[number] = row.where
                elif _take_more(writer, trial, row):
                    places[trial.number] = row.where
                    report.partial.setdefault(_FILLS_IN, []).append(row.where)
                else:
                    report.drop(_HELD, row.where)
        if rows and not places:
            raise ValueError(
                "The study holds all these results. If they are repeats, pass " + _AGAIN + "."
            )
    report.kept = len(places)
    if held := report.dropped.get(_HELD):
        report.warnings.append(
            f"The study holds {len(held):,} of the rows already, first {held[0]}, so they are not "
            "added. If they are repeats, put them in a table of their own and pass " + _AGAIN + "."
        )
        warnings.warn(report.warnings[-1], stacklevel=3)
    _report_faults(recorder, places, limits, report)
    return report


def tell_table(recorder: Recorder, source: Any, options: Mapping[str, Any], correct: bool) -> Told:
    """Record a filled-in sheet, in one transaction. Whatever it has said before is passed over."""
    found = _read(recorder, source, Sheet, **options)
    if not found.rows:
        raise ValueError("The sheet has no trial to tell. " + repr(found.report))
    _check_no_strangers(found)
    summary, places = Told(found.report), {}
    has_numbers = all(layout.of("number") for layout in found.layouts)
    with recorder.transaction() as writer:
        limits = writer.wanted.limits
        for row, trial in pairs(writer, found.rows, has_numbers, correct):
            with blaming(row.where):
                if row.overrules_state:
                    _check_state(writer, trial, row)
                if trial is None and is_blank(row, writer.wanted):
                    found.report.drop("it has neither a number nor a result", row.where)
                    continue
                if trial is None:
                    trial = add_row(writer, row, is_past=False)
                    summary.added.append(trial.number)
                elif trial.state in OPEN:
                    _continue(writer, trial, row, correct, summary)
                else:
                    _revisit(writer, trial, row, correct, summary)
                if writer.take_notes(trial.number, row.notes, correct):
                    summary.noted.append(trial.number)
                places[trial.number] = row.where
        summary.pending = [number for number in places if writer.trials[number].state in OPEN]
    recorded = {number: places[number] for number in (*summary.told, *summary.added)}
    summary.parts = [number for number in summary.pending if number in recorded]
    summary.told = [number for number in summary.told if number not in summary.parts]
    summary.ineligible = _report_faults(recorder, recorded, limits, found.report)
    return summary


def _read(
    recorder: Recorder,
    source: Any,
    kind: type[Earlier],
    objective: str | None = None,
    **options: Any,
) -> Results:
    """The reader's rows, with whatever outcomes, noise, info and times the table holds."""
    settings, trials = recorder.region.settings, recorder.ledger.trials()
    space, wanted = recorder.region.space, settings.wanted.among(trials)
    if kind is Sheet:  # it may have been printed before the space lost an option
        space = with_past_options(space, [trial.params for trial in trials])
    if objective:
        advice = "Map their headers with " + argument("columns") + ", and leave "
        sole(settings.objectives, advice + argument("objective") + " out.")
    # What the model needs is found under its own name too.
    taken = {
        name.casefold() for name in (*space, *wanted.names, "number", "noise", objective or "")
    }
    info = {name: name for name in recorder.needed_info if name.casefold() not in taken}
    info |= {f"info_{name}": name for name in info_names(trials, recorder.needed_info)}
    request = kind(
        space, Options(**options), settings.rule_texts, wanted, info, objective, settings.units
    )
    found = read_results(source, request, settings.objectives.values())
    # The study must hear of a new constraint even if no row has measured it yet.
    heard = {*wanted.names, *(wanted.margin_name(n) for row in found.rows for n in row.margins)}
    unheard = {name: math.nan for name in found.margins if wanted.margin_name(name) not in heard}
    return found._replace(
        rows=[row._replace(margins={**unheard, **row.margins}) for row in found.rows]
    )


def _check_no_strangers(found: Results) -> None:
    """A sheet may leave the conditions out. But then nothing else stands where they would."""
    for layout in (layout for layout in found.layouts if not layout.of("parameter")):
        first = min(layout.of("objective", "outcome"), default=0)
        if strangers := [header for position, header in layout.unused.items() if position < first]:
            raise ValueError(
                f"This looks like another study's sheet: it has none of the parameters, but has "
                f"{listed(strangers)}. If it is this study's, map each such column, or ignore it "
                "with " + argument("columns", {strangers[0]: None}) + "."
            )


def _without_overlap(rows: Sequence[Row], report: Report) -> list[Row]:
    """Tables read together give what they would one by one. Within one, rows may repeat."""
    kept, places, origin = [], set[str](), ""
    earlier, own = Counter[str](), Counter[str]()
    for row in rows:
        table = row.where.rpartition(", ")[0]
        if table != origin or row.where in places:  # the same file may be named twice
            origin, places, own = table, set(), Counter()
        places.add(row.where)
        content = repr((row.params, row.state, row.outcomes, row.margins, row.noises, row.info))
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
        told = (t for t in nearby if t.state == "failed" or (t.has_result and t.state != "stopped"))
        take = by_conditions(writer.space, (trial for trial in told if trial.number not in seen))
        for row, trial in zip(rows, known, strict=True):
            if trial is None and (earlier := take(row)):
                raise ValueError(
                    f"The study holds a part of this table, but {row.where} differs from trial "
                    f"{earlier.number}, which has its conditions. If it is a correction, tell "
                    "that trial with "
                    + _CORRECT
                    + " first. If it is a repeat, record it with "
                    + call("add")
                    + " first. If all rows are new experiments, pass "
                    + _AGAIN
                    + "."
                )
    return known


def _take_more(writer: Transaction, trial: Trial, row: Row) -> bool:
    """A trial that was added before takes what only its row has. Whether there is any such."""
    is_more = says_more(writer, trial, row)
    if is_more and trial.state in OPEN:
        tell_row(writer, trial, row, {}, correct=False, is_whole=row.said != "pending")
    elif is_more:
        fill_in(writer, trial, row)
    return writer.take_notes(trial.number, row.notes, correct=False) or is_more


def _check_state(writer: Transaction, trial: Trial | None, row: Row) -> None:
    """Only a dropped trial keeps its result beside such a state."""
    if not (trial and trial.state == row.said and agrees(writer, trial, row)):
        raise ValueError(
            f"The state {row.said!r} and the value conflict. To record the value, empty the "
            "state's cell. To keep the state, empty the value's."
        )


def _continue(writer: Transaction, trial: Trial, row: Row, correct: bool, summary: Told) -> None:
    """An open trial takes its result, a part of that, or only other conditions."""
    if (name := contradiction(writer, trial, row)) and not correct:
        raise ValueError(
            f"Trial {trial.number} already has {name} = {trial.outcomes[name]!r}. " + TO_REPLACE
        )
    is_stale = trial.outcomes and not correct and _is_as_handed_out(writer, trial, row)
    if edits := {} if is_stale else edits_of(writer.space, trial, row):
        summary.edited[trial.number] = edits
    is_whole = row.said == "complete" and row.state != "pending"
    if not is_blank(row, writer.wanted) and (is_whole or says_more(writer, trial, row)):
        tell_row(writer, trial, row, edits, correct=correct, is_whole=is_whole)
        summary.told.append(trial.number)
    elif edits:
        writer.move(trial.number, edits)  # the next ask should know where the experiment runs


def _revisit(writer: Transaction, trial: Trial, row: Row, correct: bool, summary: Told) -> None:
    """A trial that has ended takes what it lacks; and only with `correct`, anything else."""
    row = _completed(writer, trial, row)
    is_same = row.state != "pending" and agrees(writer, trial, row)
    if row.state == "pending" or (is_same and not says_more(writer, trial, row)):
        summary.unchanged.append(trial.number)
        return
    summary.told.append(trial.number)
    if is_same and not correct:  # filling in an empty cell replaces nothing
        fill_in(writer, trial, row)
        return
    if is_ended_by_report(trial) and not correct:
        raise ValueError(
            f"Trial {trial.number} has {trial.state} on a report. To replace that by this row, "
            "tell with " + _CORRECT + "."
        )
    if edits := edits_of(writer.space, trial, row):
        summary.edited[trial.number] = edits
    tell_row(writer, trial, row, edits, correct=correct, is_whole=row.said == "complete")


def _completed(writer: Transaction, trial: Trial, row: Row) -> Row:
    """The row, with an ended trial's results in its empty cells. A dropped one's stays as it is."""
    if row.state == "pending" and trial.state == "dropped":
        return row
    is_part = row.state == "pending" or (
        trial.state == "complete" and not trial.values.keys() <= row.outcomes.keys()
    )
    if is_part and _is_as_handed_out(writer, trial, row):
        row = row._replace(params={})
    state = trial.state if is_part else row.state
    return row._replace(state=state, outcomes={**trial.values, **row.outcomes})


def _is_as_handed_out(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the row has the conditions that were suggested, which another copy has edited."""
    planned = trial.planned
    return planned is not None and not edits_of(writer.space, replace(trial, params=planned), row)


def _report_faults(
    recorder: Recorder, places: Mapping[int, str], limits: Collection[str], report: Report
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
    waiting: dict[str, list[int]] = {}
    for trial in (trials[number] for number in places if trials[number].state == "pending"):
        waiting.setdefault(listed(trial.awaited), []).append(trial.number)
    for awaited, (lowest, *rest) in waiting.items():
        verb = "does" if len(rest) == 1 else "do"
        report.notes.append(
            f"{places[lowest]}: trial {lowest} stays pending until it has {awaited}"
            + f", and so {verb} {counted(len(rest), 'other row')}" * bool(rest)
            + ". What it has is stored. Write 'failed' for one that cannot be measured."
        )
    cost = recorder.region.settings.wanted.cost
    if unpaid := [trial.number for trial in complete if cost and cost not in trial.outcomes]:
        report.notes.append(
            f"The cost {cost!r} is unknown in {counted(len(unpaid), 'row')}, first "
            f"{places[unpaid[0]]}."
        )
    if lacking := [trial for trial in complete if trial.unmeasured]:
        first, name = lacking[0], lacking[0].unmeasured[0]
        header = name if name in first.wanted.stated else f"constraint_{name}"
        others = f" {len(lacking):,} results lack a constraint." if len(lacking) > 1 else ""
        report.warnings.append(
            f"{places[first.number]}: {header!r} is empty. It was not measured, so it is not met "
            f"until a sheet fills it in.{others}"
        )
        warnings.warn(report.warnings[-1], stacklevel=4)
    return faults
