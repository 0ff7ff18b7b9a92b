"""A study's trials as a table, which the reader reads back."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space.frames import params_frame
from bayeszoo.bo.space.units import label
from bayeszoo.bo.tables.cells.curves import curve_text
from bayeszoo.bo.tables.headers.names import (
    OWN_PREFIXES,
    STATE_NAMES,
    TIMES,
    name_key,
    noise_header,
    own_header,
    parameter_header,
)
from bayeszoo.bo.trial import NOTES, Trial, Wanted


def trials_frame(
    settings: Settings, trials: Sequence[Trial], info: Sequence[str] = ()
) -> pd.DataFrame:
    """One row a trial. A parameter with the name of one of our columns gets `params_` before it.

    The names in `info` get a column even if no trial has them.
    """
    space, wanted = settings.space, settings.wanted

    def column(values: list[Any], dtype: Any) -> pd.Series:
        return pd.Series(values, dtype=dtype)

    before = {
        "number": column([trial.number for trial in trials], "int64"),
        "state": column([trial.state for trial in trials], object),
    }
    after = {}
    for header, name in _outcome_headers(wanted, trials).items():
        cells: list[Any] = [_outcome_cell(trial, name) for trial in trials]
        after[header] = column(cells, object if "failed" in cells else float)
    for name in info_names(trials, info):
        cells = [trial.info.get(name, math.nan) for trial in trials]
        is_text = all(isinstance(trial.info.get(name, ""), str) for trial in trials)
        is_notes = name == NOTES and is_text
        header = own_header(NOTES, [*space, *wanted.names]) if is_notes else f"info_{name}"
        after[header] = column(cells, _common_type(cells))
    optional: dict[str, tuple[list[Any], Any]] = {
        noise_header(name, wanted.objectives): ([t.noises.get(name) for t in trials], float)
        for name in dict.fromkeys([*wanted.declared, *(n for t in trials for n in t.noises)])
    }
    for name, kind in {"candidate": "Int64", "note": object}.items():
        optional[name] = [getattr(trial, name) for trial in trials], kind
    optional["curve"] = (
        [curve_text(trial.curve) if trial.curve else None for trial in trials],
        object,
    )
    for name in TIMES:  # in UTC, but with no zone, which a workbook could not hold
        times = [getattr(trial, name) for trial in trials]
        optional[name] = [time and time.replace(tzinfo=None) for time in times], "datetime64[us]"
    for name, (values, dtype) in optional.items():
        if any(value is not None for value in values):
            after[name] = column([math.nan if v is None else v for v in values], dtype)

    params = dict(params_frame(space, [trial.params for trial in trials]).items())
    retired = dict.fromkeys(name for t in trials for name in t.params if name not in space)
    params |= {n: column([t.params.get(n, math.nan) for t in trials], object) for n in retired}
    # The reader would take a retired parameter, which it does not know, for a column of ours.
    taken = {*before, *after} | {
        n
        for n in retired
        if n in ("noise", "curve", NOTES, *STATE_NAMES, *TIMES) or n.startswith(OWN_PREFIXES)
    }
    named = {parameter_header(name, taken, params): values for name, values in params.items()}
    return pd.DataFrame(before | named | after)


def with_units(
    frame: pd.DataFrame, space: Collection[str], units: Mapping[str, str]
) -> pd.DataFrame:
    """With the units in its headers, unless that would give one the name of another."""
    taken, headers = set(map(name_key, frame.columns)), {}
    for name, unit in units.items():
        is_prefixed = name in space and f"params_{name}" in frame and f"params_{name}" not in space
        header = f"params_{name}" if is_prefixed else name
        if name_key(label(header, unit)) not in taken:
            headers[header] = label(header, unit)
    return frame.rename(columns=headers)


def _outcome_headers(wanted: Wanted, trials: Sequence[Trial]) -> dict[str, str]:
    """For each column of outcomes, the name of its own. One that is not declared has a prefix."""
    margins = {name for trial in trials for name in trial.margins}
    held = dict.fromkeys([*wanted.awaited, *(name for trial in trials for name in trial.outcomes)])
    others = [name for name in held if name not in wanted.declared]
    return (
        {name: name for name in held if name in wanted.declared}
        | {f"outcome_{name}": name for name in others if name not in margins}
        | {f"constraint_{name}": name for name in others if name in margins}
    )


def _outcome_cell(trial: Trial, name: str) -> float | str:
    """An empty cell was not told, so one that could not be measured needs a word.

    An objective does not, once its trial has ended: the state shows that it is not awaited.
    """
    value = trial.outcomes.get(name)
    if value is None or (name in trial.wanted.objectives and trial.state != "pending"):
        return math.nan if value is None else float(value)
    return "failed" if math.isnan(value) else float(value)


def _common_type(cells: Sequence[Any]) -> Any:
    """One that loses nothing. pandas would make None a NaN, and round a long integer beside one."""
    if all(type(cell) is int and abs(cell) < 2**63 for cell in cells):
        return "int64"
    if all(type(cell) is float or (type(cell) is int and abs(cell) < 2**53) for cell in cells):
        return float
    return bool if all(type(cell) is bool for cell in cells) else object


def info_names(trials: Sequence[Trial], needed: Sequence[str]) -> list[str]:
    """Those that are needed, and then any other that has been told."""
    return list(dict.fromkeys([*needed, *(name for trial in trials for name in trial.info)]))


def blank_sheet(
    settings: Settings, trials: Sequence[Trial], numbers: Sequence[int], info: Sequence[str]
) -> pd.DataFrame:
    """The trials with those numbers, and an empty cell for each thing that any has been told."""
    plain = [_without_records(trial) for trial in trials]
    return trials_frame(settings, plain, info).drop(columns="state").iloc[list(numbers)]


def _without_records(trial: Trial) -> Trial:
    """With only what someone would fill in."""
    names = {*trial.wanted.declared, *trial.margins}
    outcomes = {name: value for name, value in trial.outcomes.items() if name in names}
    noises = {name: sd for name, sd in trial.noises.items() if name in names}
    trial = replace(trial, note=None, candidate=None, started=None, finished=None, curve={})
    return replace(trial, outcomes=outcomes, noises=noises)
