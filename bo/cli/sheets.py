"""A batch's round trip through a spreadsheet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.space import Float, Parameter, Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.study import recording as results
from bayeszoo.bo.study import sheets as tables
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.tables import Results, Row
from bayeszoo.bo.trial import Trial

# A spreadsheet saves the digits that it shows. A smaller share of a range is not an edit.
_ROUNDING = 1e-6
_OPEN = ("pending", "queued")


@dataclass
class Told:
    """What a sheet did, as trial numbers; `edited` has the new conditions by number."""

    told: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    pending: list[int] = field(default_factory=list)
    edited: dict[int, Params] = field(default_factory=dict)


def blank_sheet(study: Study, trials: Sequence[Trial]) -> pd.DataFrame:
    """Those trials, with an empty cell for each thing that the study has been told before."""
    plain = [replace(trial, note=None, candidate=None) for trial in study.trials]
    frame = tables.trials_frame(study.space, plain).drop(columns="state")
    return frame.iloc[[trial.number for trial in trials]]


def tell_rows(study: Study, found: Results, *, correct: bool) -> Told:
    """Record a filled-in sheet, all or nothing. Whatever it has said before is passed over."""
    summary = Told()
    with study._ledger.change() as change:
        for row, trial in _pairs(study.space, change.trials, found.rows):
            with tables.blaming(row):
                if trial is None and row.status == "blank":
                    found.report.drop("it has neither a number nor a result", row.where)
                elif trial is None:
                    new = Trial(len(change.trials), study.space.clean(row.params))
                    study._put(change, results.finished(change.trials, new, *tables.outcome(row)))
                    summary.added.append(new.number)
                elif after := _update(study.space, change.trials, trial, row, correct, summary):
                    study._put(change, after)
    return summary


def is_recorded(space: Space, trial: Trial, row: Row) -> bool:
    """Whether the trial already holds all that the row says."""
    value, noise, constraints = tables.outcome(row)
    return (
        trial.state == row.status
        and _close(math.nan if trial.value is None else trial.value, value)
        and (noise is None or trial.state == "failed" or _close(trial.noise, noise))
        and (constraints is None or _close(trial.constraints, constraints))
        and not _edits(space, trial, row)
    )


def _update(
    space: Space, trials: list[Trial], trial: Trial, row: Row, correct: bool, summary: Told
) -> Trial | None:
    is_blank = row.status == "blank"
    if (is_blank and trial.state not in _OPEN) or is_recorded(space, trial, row):
        summary.unchanged.append(trial.number)
        return None
    if edits := _edits(space, trial, row):
        summary.edited[trial.number] = edits
    (summary.pending if is_blank else summary.told).append(trial.number)
    after = results.told(space, trials, trial.number, *tables.outcome(row), edits or None, correct)
    if is_blank:  # the next ask should know where the experiment really runs
        return replace(trial, params=after.params, candidate=after.candidate) if edits else None
    return after


def _pairs(space: Space, trials: list[Trial], rows: list[Row]) -> list[tuple[Row, Trial | None]]:
    """Each row with its trial, or with None if it is an experiment that someone added."""
    owners: dict[int, Row] = {}
    added: list[Row] = []
    for row in sorted(rows, key=lambda row: row.extra.get("number") is None):
        with tables.blaming(row):
            number = row.extra.get("number")
            if number is None:
                free = (trial for trial in trials if trial.number not in owners)
                number = _by_conditions(space, list(free), row)
            if number is None:
                added.append(row)
                continue
            if not float(number).is_integer():
                raise ValueError(f"A trial's number is a whole number, but this one is {number}.")
            number = results.find(trials, int(number)).number
            if owners.setdefault(number, row) is not row:
                raise ValueError(
                    f"Trial {number} is also in {owners[number].where}. To record a repeat, "
                    "leave its number empty."
                )
    return [*((row, trials[k]) for k, row in owners.items()), *((row, None) for row in added)]


def _by_conditions(space: Space, trials: list[Trial], row: Row) -> int | None:
    point = space.clean(row.params) if row.status != "blank" else row.params
    same = [t for t in trials if t.params.keys() == point.keys() and not _edits(space, t, row)]
    matches = [t for t in same if is_recorded(space, t, row)]
    matches += [t for t in same if t.state in _OPEN]
    if not matches and "number" not in row.extra and row.status != "blank":
        raise ValueError(
            "There is no column 'number', and no pending trial has these conditions. For results "
            "that were not asked for, use 'bayeszoo add'."
        )
    return matches[0].number if matches else None


def _edits(space: Space, trial: Trial, row: Row) -> Params:
    return {
        name: value
        for name, value in row.params.items()
        if name not in trial.params or not _same(space[name], trial.params[name], value)
    }


def _same(parameter: Parameter, stored: Any, read: Any) -> bool:
    if isinstance(parameter, Float) and isinstance(stored, float | int):
        scale = abs(stored) if parameter.log else parameter.high - parameter.low
        return bool(abs(stored - read) <= _ROUNDING * scale)
    return identity(stored) == identity(read)


def _close(stored: Any, read: Any) -> bool:
    if stored is None or np.shape(stored) != np.shape(read):
        return False
    return np.allclose(stored, read, rtol=1e-14, atol=0, equal_nan=True)  # a workbook's 15 digits
