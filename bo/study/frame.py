"""A study's trials as a table, which the reader reads back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space.frames import params_frame
from bayeszoo.bo.tables import STATE_NAMES, TIMES, noise_headers, parameter_header
from bayeszoo.bo.tables.curves import curve_text
from bayeszoo.bo.trial import Trial


def trials_frame(
    settings: Settings, trials: Sequence[Trial], info: Sequence[str] = ()
) -> pd.DataFrame:
    """One row a trial. A parameter with the name of one of our columns gets `params_` before it.

    The names in `info` get a column even if no trial has them.
    """

    space = settings.space

    def column(values: list[Any], dtype: Any) -> pd.Series:
        return pd.Series(values, dtype=dtype)

    before = {
        "number": column([trial.number for trial in trials], "int64"),
        "state": column([trial.state for trial in trials], object),
    }
    own = (name for trial in trials for name in trial.outcomes if name not in trial.margins)
    outcomes = list(dict.fromkeys([*settings.wanted.awaited, *own]))
    after = {name: column([t.outcomes.get(name) for t in trials], float) for name in outcomes}
    told = [{name: trial.outcomes[name] for name in trial.margins} for trial in trials]
    for name in dict.fromkeys(name for margins in told for name in margins):
        cells: list[Any] = [_constraint_cell(margins, name) for margins in told]
        after[f"constraint_{name}"] = column(cells, _common_type(cells))
    for name in info_names(trials, info):
        cells = [trial.info.get(name, math.nan) for trial in trials]
        after[f"info_{name}"] = column(cells, _common_type(cells))
    optional: dict[str, tuple[list[Any], Any]] = {
        header: ([trial.noises.get(name) for trial in trials], float)
        for header, name in noise_headers(settings.objectives).items()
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
        if n in ("noise", "curve", *STATE_NAMES, *TIMES) or n.startswith(("constraint_", "info_"))
    }
    named = {parameter_header(name, taken, params): values for name, values in params.items()}
    return pd.DataFrame(before | named | after)


def _constraint_cell(told: Mapping[str, float], name: str) -> float | str:
    """An empty cell was not told, so one that could not be measured needs a word."""
    if name in told:
        return "failed" if math.isnan(told[name]) else float(told[name])
    return math.nan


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
    plain = [
        replace(trial, note=None, candidate=None, started=None, finished=None, curve={})
        for trial in trials
    ]
    return trials_frame(settings, plain, info).drop(columns="state").iloc[list(numbers)]
