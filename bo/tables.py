"""A study's trials as a table, and a table's rows as trials."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeszoo.bo import results
from bayeszoo.bo.frames import params_frame
from bayeszoo.bo.history import read_results
from bayeszoo.bo.space import Space
from bayeszoo.bo.trial import Trial

if TYPE_CHECKING:
    from bayeszoo.bo.study import Study

_CONSTRAINTS = tuple(f"constraint_{index}" for index in range(32))


def own_column(space: Space, name: str) -> str:
    """The header of one of our columns, which gives way if a parameter has its name."""
    while name in space:
        name = f"trial_{name}"
    return name


def trials_frame(space: Space, trials: Sequence[Trial]) -> pd.DataFrame:
    def column(values: list[Any], dtype: Any) -> pd.Series:
        return pd.Series(values, dtype=dtype)

    before = {
        "number": column([trial.number for trial in trials], "int64"),
        "state": column([trial.state for trial in trials], object),
    }
    after = {"value": column([trial.value for trial in trials], float)}
    for index in range(max((len(trial.constraints or ()) for trial in trials), default=0)):
        told = [dict(enumerate(trial.constraints or ())).get(index) for trial in trials]
        after[f"constraint_{index}"] = column(told, float)
    for name, dtype in {"noise": float, "candidate": "Int64", "note": object}.items():
        if any(getattr(trial, name) is not None for trial in trials):
            after[name] = column([getattr(trial, name) for trial in trials], dtype)

    frame = params_frame(space, [trial.params for trial in trials])
    for name in dict.fromkeys(name for t in trials for name in t.params if name not in space):
        frame[name] = column([t.params.get(name, math.nan) for t in trials], object)  # retired
    for place, (name, values) in enumerate(before.items()):
        frame.insert(place, own_column(space, name), values)
    return frame.assign(**{own_column(space, name): values for name, values in after.items()})


def read_rows(study: "Study", source: Any, *extra: str, **options: Any) -> Any:
    """The reader's results, with whatever noise and constraints the table holds."""
    names = [own_column(study.space, name) for name in (*extra, "noise", *_CONSTRAINTS)]
    return read_results(source, study.space, extra=names, **options)


def outcome(space: Space, row: Any) -> tuple[float, float | None, list[float] | None]:
    """A row's value (NaN for a failure), noise and constraints."""
    told = [row.extra[name] for name in _CONSTRAINTS if name in row.extra]
    constraints = [math.nan if value is None else value for value in told]
    return (
        row.value if row.status == "complete" else math.nan,
        row.extra.get(own_column(space, "noise")),
        constraints if any(value is not None for value in told) else None,
    )


def add_table(study: "Study", source: Any, **options: Any) -> Any:
    found = read_rows(study, source, **options)
    with study._ledger.change() as change:
        for row in found.rows:
            if row.status != "blank":
                try:
                    trial = Trial(len(change.trials), row.params)
                    trial = results.finished(change.trials, trial, *outcome(study.space, row))
                except (TypeError, ValueError) as error:
                    raise ValueError(f"{row.where}: {error}") from error
                study._put(change, trial)
    return found.report
