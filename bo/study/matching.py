"""Which trial a table's row is, and what the row says that the trial does not hold yet."""

import math
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeGuard

from bayeszoo.bo.space import Choice, Float, Levels, Parameter, Params, Space
from bayeszoo.bo.space.labels import blaming, identity
from bayeszoo.bo.study.recording import OPEN, Transaction
from bayeszoo.bo.study.results import Result
from bayeszoo.bo.tables import Row, noise_headers
from bayeszoo.bo.trial import Trial, is_numeric

# A spreadsheet saves the digits that it shows. A smaller share of a range is not an edit.
_ROUNDING = 1e-6


class Index:
    """Trials in order of one number from their point and results, which rounding barely moves."""

    def __init__(self, space: Space, trials: Iterable[Trial]) -> None:
        self._space, self._reach = space, 2 * _ROUNDING * (len(space) + 1)
        places = ((self._place(t.params, t.values.values()), t.number, t) for t in trials)
        self._entries = sorted(places)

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
    objectives = writer.recorder.region.settings.objectives
    values = [math.nan if value is None else value for value in row.values]
    cells = ((name, row.extra.get(header)) for header, name in noise_headers(objectives).items())
    noise = {name: cell for name, cell in cells if cell is not None}
    told = dict(zip(objectives, values, strict=True))
    found = Result(told, noise or None, _constraints(row), row.info or {})
    times = row.times or {}
    found = found._replace(started=times.get("started"), finished=times.get("finished"))
    return found._replace(curve=row.curve, is_stopped=row.status == "stopped")


def _constraints(row: Row) -> dict[str, float] | None:
    """An empty cell was not measured."""
    prefix = "constraint_"
    cells = {n.removeprefix(prefix): cell for n, cell in row.extra.items() if n.startswith(prefix)}
    return {name: cell for name, cell in cells.items() if cell is not None} or None


def is_recorded(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the trial already holds all that the row says."""
    told = result_of(writer, row)
    said, held = told.constraints or {}, trial.constraints or {}
    return (
        trial.state == row.status
        and all(_close(trial.values.get(n, math.nan), value) for n, value in told.value.items())
        and (
            trial.state == "failed"
            or all(_close(trial.noises.get(n), sd) for n, sd in (told.noise or {}).items())
        )
        and all(_close(held.get(name), value) for name, value in said.items())
        and all(_same_info(trial.info.get(name), cell) for name, cell in told.info.items())
        and not edits_of(writer.space, trial, row)
    )


def pairs(writer: Transaction, rows: list[Row]) -> list[tuple[Row, Trial | None]]:
    """Each row with its trial, or with None if it is an experiment that someone added."""
    trials = writer.trials
    owners: dict[int, Row] = {}
    added: list[Row] = []

    @cache
    def free(is_open: bool) -> Index:  # made once the rows with numbers have taken their trials
        left = (t for t in trials if t.number not in owners and (t.state in OPEN) == is_open)
        return Index(writer.space, left)

    for row in sorted(rows, key=lambda row: row.extra.get("number") is None):
        with blaming(row.where):
            number = row.extra.get("number")
            if number is None:
                number = _by_conditions(writer, free(False), free(True), row)
            if number is None:
                added.append(row)
                continue
            if not float(number).is_integer():
                raise ValueError(f"A trial's number is a whole number, but this one is {number}.")
            number = writer.find(int(number)).number
            if owners.setdefault(number, row) is not row:
                raise ValueError(
                    f"Trial {number} is also in {owners[number].where}. To record a repeat, "
                    "leave its number empty."
                )
    return [*((row, trials[k]) for k, row in owners.items()), *((row, None) for row in added)]


def _by_conditions(writer: Transaction, ended: Index, waiting: Index, row: Row) -> int | None:
    space = writer.space
    point = space.clean(row.params) if row.status != "blank" else row.params

    def is_there(trial: Trial) -> bool:
        return trial.params.keys() == point.keys() and not edits_of(space, trial, row)

    found = ended.take(point, row.values, lambda t: is_there(t) and is_recorded(writer, t, row))
    found = found or waiting.take(point, (), is_there)
    if not found and "number" not in row.extra and row.status != "blank":
        raise ValueError(
            "There is no column 'number', and no pending trial has these conditions. For results "
            "that were not asked for, use add_table."
        )
    return found.number if found else None


def edits_of(space: Space, trial: Trial, row: Row) -> Params:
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
    return identity(stored) == identity(read) or str(stored) == str(read)


def _close(stored: Any, read: Any) -> bool:
    if stored is None or math.isnan(stored):
        return stored is not None and math.isnan(read)
    return math.isclose(stored, read, rel_tol=1e-14)  # a workbook's 15 digits
