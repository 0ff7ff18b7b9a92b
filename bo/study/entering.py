"""One row of a table, written to its trial or as a new one."""

import math
from collections.abc import Mapping
from typing import Any

from bayeszoo.bo.space import Params
from bayeszoo.bo.study.matching import is_close
from bayeszoo.bo.study.recording import Transaction
from bayeszoo.bo.study.results import Result
from bayeszoo.bo.tables import Row
from bayeszoo.bo.trial import Trial


def add_row(writer: Transaction, row: Row, *, is_past: bool) -> Trial:
    """An earlier result is whole unless it says that it is pending, and may lack parameters."""
    is_whole = row.said != "pending" if is_past else row.said == "complete"
    result = _result(writer, row, {}, is_whole)
    result = result._replace(is_past=is_past or result.is_past)
    trial = writer.add(row.params, result, partial=is_past, may_wait=not is_whole)
    return _with_unwanted(writer, trial, row, correct=False)


def tell_row(
    writer: Transaction, trial: Trial, row: Row, edits: Params, *, correct: bool, is_whole: bool
) -> Trial:
    """A trial gets the row's result, or a part of it. After one that `is_whole`, it awaits none."""
    result = _result(writer, row, trial.outcomes, is_whole)
    told = writer.tell(trial.number, result, edits or None, correct)
    return _with_unwanted(writer, told, row, correct)


def fill_in(writer: Transaction, trial: Trial, row: Row) -> Trial:
    """A trial that has ended gets what only the row has."""
    filled = writer.annotate(trial.number, _result(writer, row, trial.outcomes, is_whole=False))
    return _with_unwanted(writer, filled, row, correct=False)


def _result(writer: Transaction, row: Row, held: dict[str, float], is_whole: bool) -> Result:
    """All that the row says but its conditions. An empty cell leaves what is `held` as it is."""
    wanted = writer.wanted
    margins, cells = _as_held(wanted.renamed(row.margins), held), _as_held(row.outcomes, held)
    told: dict[str, Any] = {name: cell for name, cell in cells.items() if name in wanted.declared}
    if is_whole or row.state in ("failed", "stopped"):
        lacking = (name for name in wanted.awaited if name not in told and name not in held)
        told |= {name: math.nan if name in wanted.objectives else None for name in lacking}
    noises = {n: sd for n, sd in row.noises.items() if n in wanted.names or n in margins}
    return Result(
        told or margins,  # a margin alone is a part too
        noises or None,
        margins or None,
        row.info,
        started=row.times.get("started"),
        finished=row.times.get("finished"),
        curve=row.curve,
        is_stopped=row.state == "stopped",
        is_past="finished" in row.times,  # if the cell cannot be read, the time is unknown
    )


def _with_unwanted(writer: Transaction, trial: Trial, row: Row, correct: bool) -> Trial:
    told = _as_held(row.outcomes, trial.outcomes)
    if not (others := {name: told[name] for name in told if name not in writer.wanted.declared}):
        return trial
    noises = {name: sd for name, sd in row.noises.items() if name in others}
    return writer.keep(trial, others, noises, correct)


def _as_held(cells: Mapping[str, float], held: dict[str, float]) -> dict[str, float]:
    """An outcome that a file has only rounded gets its digits back."""
    return {
        name: held[name] if name in held and is_close(held[name], cell) else cell
        for name, cell in cells.items()
    }
