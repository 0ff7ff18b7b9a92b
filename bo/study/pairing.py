"""Which trial each row of a sheet is. Where that is in doubt, an error asks for its number."""

import math
from collections.abc import Sequence

from bayeszoo.bo.messages import argument, call
from bayeszoo.bo.space.labels import blaming
from bayeszoo.bo.study.matching import by_conditions, edits_of, is_blank, recognised
from bayeszoo.bo.study.provenance import is_foreign
from bayeszoo.bo.study.recording import OPEN, Transaction
from bayeszoo.bo.tables import Row
from bayeszoo.bo.trial import Trial


def pairs(
    writer: Transaction, rows: Sequence[Row], has_column: bool, correct: bool
) -> list[tuple[Row, Trial | None]]:
    """Each row with its trial, or with None if it is an experiment that someone added.

    `has_column` says whether the sheet has one for the numbers.
    """
    numbered = _by_number(writer, [row for row in rows if row.number is not None])
    _check_own(writer, numbered)
    if not (others := [row for row in rows if row.number is None]):
        return [*numbered]
    taken = {trial.number for _, trial in numbered}
    return [*numbered, *_without_numbers(writer, others, taken, has_column, correct)]


def _by_number(writer: Transaction, rows: Sequence[Row]) -> list[tuple[Row, Trial]]:
    owners: dict[int, Row] = {}
    for row in rows:
        with blaming(row.where):
            number = row.number
            if number is None or not float(number).is_integer():
                raise ValueError(f"A trial's number is a whole number, but this one is {number}.")
            number = writer.find(int(number)).number
            if owners.setdefault(number, row) is not row:
                raise ValueError(
                    f"Trial {number} is also in {owners[number].where}. To record a repeat, "
                    "leave its number empty."
                )
    return [(row, writer.trials[number]) for number, row in owners.items()]


def _check_own(writer: Transaction, numbered: Sequence[tuple[Row, Trial]]) -> None:
    edited = [(row, trial) for row, trial in numbered if edits_of(writer.space, trial, row)]
    edits = [v for row, trial in edited for v in edits_of(writer.space, trial, row).values()]
    if edits and is_foreign(writer.space, [(row.params, trial) for row, trial in numbered], edits):
        row, trial = edited[0]
        raise ValueError(
            f"This looks like another study's sheet: its conditions are not those of the trials "
            f"with its numbers. {row.where} has {row.params}, but trial {trial.number} has "
            f"{trial.params}. If these experiments belong here, use "
            + call("add_table")
            + ", or tell each by its number with "
            + argument("params")
            + "."
        )


def _without_numbers(
    writer: Transaction, rows: Sequence[Row], taken: set[int], has_column: bool, correct: bool
) -> list[tuple[Row, Trial | None]]:
    """A row is a trial that it has made before, or else a pending one with its conditions."""
    free = [trial for trial in writer.trials if trial.number not in taken]
    ended = [trial for trial in free if trial.state not in OPEN]
    has_starts = any("started" in row.times for row in rows)
    first = min(taken, default=-1)
    # Beside numbers, such a row can have made only a trial that nobody asked for, and none that is
    # older than the sheet.
    own = [
        trial
        for trial in ended
        if not has_column or (trial.number > first and (trial.started is None or has_starts))
    ]
    waiting = [trial for trial in free if trial.state in OPEN]
    known = recognised(writer, rows, own + waiting)
    seen = {trial.number for trial in known if trial}
    take_pending = by_conditions(writer.space, (t for t in waiting if t.number not in seen))
    found = [(row, trial or take_pending(row)) for row, trial in zip(rows, known, strict=True)]
    new = [row for row, trial in found if trial is None and not is_blank(row, writer.wanted)]

    if not has_column:
        for row, trial in zip(rows, known, strict=True):
            if trial and (pending := take_pending(row)):
                raise ValueError(
                    f"{row.where} may be trial {trial.number}, which has this result, or the "
                    f"pending trial {pending.number}. Add a column 'number' that says which."
                )
        if new:
            raise ValueError(
                f"{new[0].where}: There is no column 'number', and no pending trial has these "
                "conditions. To correct a result, add that column. For results that were not "
                "asked for, use " + call("add_table") + "."
            )
    elif new:
        ended = [t for t in ended if t.number not in seen and t.state != "dropped"]
        own = [t for t in own if t.number not in seen and t.state != "dropped"]
        _check_no_repeat(writer, new, ended)
        if correct:
            _check_no_edit(writer, new, ended, own)
        elif taken or not writer.recorder.region.repeats:
            _check_no_edit(writer, new, own, [])
    return found


def _check_no_repeat(writer: Transaction, rows: Sequence[Row], trials: Sequence[Trial]) -> None:
    for row, trial in zip(rows, recognised(writer, rows, trials), strict=True):
        if trial:
            raise _ask(row, trial, "the conditions and the result")


def _check_no_edit(
    writer: Transaction, rows: Sequence[Row], at: Sequence[Trial], scoring: Sequence[Trial]
) -> None:
    """Raise for a row with the conditions of a trial `at`, or the results of one in `scoring`."""
    take = by_conditions(writer.space, at)
    by_results = {tuple(trial.values.values()): trial for trial in scoring if trial.values}
    for row in rows:
        if trial := take(row):
            raise _ask(row, trial, "the conditions")
        values = tuple(row.outcomes.get(name, math.nan) for name in writer.wanted.objectives)
        if trial := by_results.get(values):
            raise _ask(row, trial, "the result")


def _ask(row: Row, trial: Trial, what: str) -> ValueError:
    return ValueError(
        f"{row.where} has no number, and {what} of trial {trial.number}. If it is that trial, "
        f"write {trial.number} in the column 'number'. If it is another experiment, record it with "
        + call("add")
        + ", and write the number that it gets."
    )
