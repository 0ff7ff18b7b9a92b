"""A study's trials as a table, and a table's rows as trials."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeszoo.bo.space import Space
from bayeszoo.bo.space.frames import params_frame
from bayeszoo.bo.study import recording as results
from bayeszoo.bo.tables import Report, Results, Row, read_results
from bayeszoo.bo.tables.request import STATE_NAMES
from bayeszoo.bo.trial import Trial

if TYPE_CHECKING:
    from bayeszoo.bo.study.study import Study

_CONSTRAINTS = tuple(f"constraint_{index}" for index in range(100))


def trials_frame(space: Space, trials: Sequence[Trial]) -> pd.DataFrame:
    """One row a trial. A parameter with the name of one of our columns gets `params_` before it."""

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
        values = [getattr(trial, name) for trial in trials]
        if any(value is not None for value in values):
            after[name] = column([math.nan if v is None else v for v in values], dtype)

    params = dict(params_frame(space, [trial.params for trial in trials]).items())
    retired = dict.fromkeys(name for t in trials for name in t.params if name not in space)
    params |= {n: column([t.params.get(n, math.nan) for t in trials], object) for n in retired}
    # The reader would take a retired parameter, which it does not know, for a column of ours.
    taken = {*before, *after} | (retired.keys() & {"noise", *STATE_NAMES, *_CONSTRAINTS})
    named = {_header(name, taken, params): values for name, values in params.items()}
    return pd.DataFrame(before | named | after)


def _header(name: str, taken: Collection[str], parameters: Collection[str]) -> str:
    # Beside a parameter `x`, a column `params_x` or `config/x` would be read as that one.
    prefixed = re.fullmatch(r"(?i)(?:params?|parameters?|config|hparams?|hp)[_./:](.*)", name)
    return f"params_{name}" if name in taken or (prefixed and prefixed[1] in parameters) else name


def read_rows(study: "Study", source: Any, *extra: str, **options: Any) -> Results:
    """The reader's results, with whatever noise and constraints the table holds."""
    # Naming the objective makes the reader insist on its column, and say what it found instead.
    options["objective"] = options.get("objective") or "value"
    found = read_results(source, study.space, extra=[*extra, "noise", *_CONSTRAINTS], **options)
    if found.direction not in (None, study.direction):
        raise ValueError(
            f"The directions conflict: this study says {study.direction}, but the one to add "
            f"says {found.direction}."
        )
    return found


def outcome(row: Row) -> tuple[float, float | None, list[float] | None]:
    """A row's value (NaN for a failure), noise and constraints."""
    told = [row.extra[name] for name in _CONSTRAINTS if name in row.extra]
    constraints = [math.nan if value is None else value for value in told]
    return (
        math.nan if row.value is None else row.value,
        row.extra.get("noise"),
        constraints if any(value is not None for value in told) else None,
    )


@contextmanager
def blaming(row: Row) -> Iterator[None]:
    """Put the file and the row before any complaint."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{row.where}: {error}") from error


def add_table(study: "Study", source: Any, **options: Any) -> Report:
    return add_rows(study, read_rows(study, source, **options))


def add_rows(study: "Study", found: Results) -> Report:
    """Every row with a result becomes a new trial, in one transaction."""
    with study._ledger.change() as change:
        for row in found.rows:
            if row.status == "blank":
                found.report.drop("it has no result", row.where)
                found.report.kept -= 1
                continue
            with blaming(row):
                trial = Trial(len(change.trials), row.params)
                study._put(change, results.finished(change.trials, trial, *outcome(row)))
    return found.report
