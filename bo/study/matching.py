"""A table's row against a trial: whether they agree, and what only the row says."""

import math
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeGuard

from bayeszoo.bo.space import Choice, Float, Levels, Parameter, Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.study.recording import Transaction
from bayeszoo.bo.study.results import Result
from bayeszoo.bo.tables import Row, noise_headers
from bayeszoo.bo.trial import Trial, is_numeric

# A spreadsheet saves the digits that it shows. A smaller share of a range is not an edit.
_ROUNDING = 1e-6


class Index:
    """Trials in order of one number from their point and results, which rounding barely moves."""

    def __init__(self, space: Space, trials: Iterable[Trial], by_results: bool = True) -> None:
        self._space, self._reach = space, 2 * _ROUNDING * (len(space) + 1)
        self._entries = sorted(
            (
                self._place(trial.params, trial.values.values() if by_results else ()),
                trial.number,
                trial,
            )
            for trial in trials
        )

    def take(
        self, point: Params, values: Iterable[float | None], fits: Callable[[Trial], bool]
    ) -> Trial | None:
        """Remove and return a trial that `fits`, among those with about that point and results."""
        place, entries = self._place(point, values), self._entries
        for at in range(bisect_left(entries, (place - self._reach,)), len(entries)):
            if entries[at][0] > place + self._reach:
                break
            if fits(entries[at][-1]):
                return entries.pop(at)[-1]
        return None

    def _place(self, point: Params, values: Iterable[float | None]) -> float:
        total = sum(1e3 * math.log(abs(v)) + (v < 0) for v in values if v and math.isfinite(v))
        for name in point.keys() & self._space.keys():
            parameter, value = self._space[name], point[name]
            if _is_rounded(parameter, value) and parameter.count > 1:
                total += _scattered(name) * _position(parameter, value)
            elif parameter.count > 1:
                total += _scattered(name + identity(value))
        return total


def _scattered(text: str) -> float:
    return 0.5 + zlib.crc32(text.encode(errors="replace")) / 2**33


def _position(parameter: Float | Levels, value: float) -> float:
    if parameter.log:
        return math.log(value) if value > 0 else 0.0
    return math.asinh((value - parameter.low) / (parameter.high - parameter.low))


def _is_rounded(parameter: Parameter, value: Any) -> TypeGuard[Float | Levels]:
    return isinstance(parameter, Float | Levels) and isinstance(value, float | int)


def result_of(writer: Transaction, row: Row) -> Result:
    """All that the row says but its conditions. An empty cell says nothing."""
    objectives = writer.recorder.region.settings.objectives
    values = [math.nan if value is None else value for value in row.values]
    filled = {header: cell for header, cell in row.extra.items() if cell is not None}
    noise = {
        n: filled[header] for header, n in noise_headers(objectives).items() if header in filled
    }
    constraints = {
        header.removeprefix("constraint_"): cell
        for header, cell in filled.items()
        if header.startswith("constraint_")
    }
    times = row.times or {}
    return Result(
        dict(zip(objectives, values, strict=True)),
        noise or None,
        constraints or None,
        row.info or {},
        started=times.get("started"),
        finished=times.get("finished"),
        curve=row.curve,
        is_stopped=row.status == "stopped",
        is_past="finished" in times,  # if the cell cannot be read, the time is unknown
    )


def agrees(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the row differs in nothing that the trial holds. It may say more."""
    told, margins = result_of(writer, row), _measured(trial)
    return (
        all(_close(trial.values.get(name, math.nan), value) for name, value in told.value.items())
        and (trial.state == row.status or _was_dropped_since(trial, row))
        and all(_close(trial.noises.get(name, sd), sd) for name, sd in (told.noise or {}).items())
        and all(_close(margins.get(n, cell), cell) for n, cell in (told.constraints or {}).items())
        and all(_same_info(trial.info.get(name, cell), cell) for name, cell in told.info.items())
        and not edits_of(writer.space, trial, row)
    )


def says_more(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the row has a constraint, a noise or an entry of `info` that the trial lacks."""
    told, held = result_of(writer, row), trial.constraints or {}
    return (
        any(
            n not in held or not _close(held[n], cell)
            for n, cell in (told.constraints or {}).items()
        )
        or (
            trial.state == "complete" and any(name not in trial.noises for name in told.noise or ())
        )
        or any(name not in trial.info for name in told.info)
    )


def _measured(trial: Trial) -> dict[str, float]:
    return {n: margin for n, margin in (trial.constraints or {}).items() if not math.isnan(margin)}


def _was_dropped_since(trial: Trial, row: Row) -> bool:
    """Reading its row again does not bring a dropped result back, unless the row names it."""
    was_told = bool(trial.values) or trial.started is None
    is_named = row.extra.get("number") is not None and not row.overruled
    return trial.state == "dropped" and was_told and not is_named


def recognised(
    writer: Transaction, rows: Sequence[Row], trials: Iterable[Trial]
) -> list[Trial | None]:
    """For each row, the one of those trials that has its conditions and results, if any is left."""
    index = Index(writer.space, trials)
    found: list[Trial | None] = [None] * len(rows)

    def fits(trial: Trial, row: Row, is_exact: bool) -> bool:
        if not (_has_same_parameters(writer.space, trial, row) and agrees(writer, trial, row)):
            return False
        return not (is_exact and says_more(writer, trial, row))

    # Among replicates, the row that says most chooses first, so that none takes another's trial.
    order = sorted(range(len(rows)), key=lambda k: _filled_cells(rows[k]), reverse=True)
    for is_exact in (True, False):
        for k in order:
            if found[k] is None and (row := rows[k]).status != "blank":
                test = partial(fits, row=row, is_exact=is_exact)
                found[k] = index.take(row.params, row.values, test)
    return found


def _filled_cells(row: Row) -> int:
    return sum(cell is not None for cell in row.extra.values()) + len(row.info or ())


def by_conditions(space: Space, trials: Iterable[Trial]) -> Callable[[Row], Trial | None]:
    """A function that gives a row one of the trials with its conditions, and no trial twice."""
    index = Index(space, trials, by_results=False)

    def take(row: Row) -> Trial | None:
        return index.take(
            row.params,
            (),
            lambda trial: (
                _has_same_parameters(space, trial, row) and not edits_of(space, trial, row)
            ),
        )

    return take


def _has_same_parameters(space: Space, trial: Trial, row: Row) -> bool:
    return trial.params.keys() & space.keys() == row.params.keys()


def edits_of(space: Space, trial: Trial, row: Row) -> Params:
    """The row's conditions that differ from the trial's."""
    return {
        name: value
        for name, value in row.params.items()
        if name not in trial.params or not _same(space[name], trial.params[name], value)
    }


def _same(parameter: Parameter, stored: Any, read: Any) -> bool:
    if isinstance(parameter, Choice):
        return parameter.code(stored) == parameter.code(read)
    if _is_rounded(parameter, stored):
        scale = abs(stored) if parameter.log else parameter.high - parameter.low
        return bool(abs(stored - read) <= _ROUNDING * scale)
    return identity(stored) == identity(read)


def _same_info(stored: Any, read: Any) -> bool:
    if is_numeric(stored) and is_numeric(read):
        return _close(float(stored), float(read))
    if is_numeric(stored) and isinstance(read, str):  # its column has gained text since
        with suppress(ValueError):
            return _close(float(stored), float(read))
    return identity(stored) == identity(read) or str(stored) == str(read)


def _close(stored: float, read: float) -> bool:
    if math.isnan(stored):
        return math.isnan(read)
    return math.isclose(stored, read, rel_tol=1e-14)  # a workbook's 15 digits
