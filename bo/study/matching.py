"""A table's row against a trial: whether they agree, and what only the row says."""

import math
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeGuard

from bayeszoo.bo.space import Choice, Float, Levels, Parameter, Params
from bayeszoo.bo.space.digits import bench_decimals
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.study.recording import OPEN, Transaction
from bayeszoo.bo.tables import Row
from bayeszoo.bo.trial import Trial, Wanted, is_numeric

Parameters = Mapping[str, Parameter]

# A spreadsheet saves the digits that it shows. A smaller share of a range is not an edit.
_ROUNDING = 1e-6


class Index:
    """Trials in order of one number from their point and results, which rounding barely moves."""

    def __init__(self, space: Parameters, trials: Iterable[Trial], by_results: bool = True) -> None:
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
        self, point: Params, values: Iterable[float], fits: Callable[[Trial], bool]
    ) -> Trial | None:
        """Remove and return a trial that `fits`, among those with about that point and results."""
        place, entries = self._place(point, values), self._entries
        for at in range(bisect_left(entries, (place - self._reach,)), len(entries)):
            if entries[at][0] > place + self._reach:
                break
            if fits(entries[at][-1]):
                return entries.pop(at)[-1]
        return None

    def _place(self, point: Params, values: Iterable[float]) -> float:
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


def is_blank(row: Row, wanted: Wanted) -> bool:
    """Whether it has no outcome that the study wants."""
    is_empty = row.outcomes.keys().isdisjoint(wanted.declared)
    return row.state == "pending" and is_empty and all(map(math.isnan, row.margins.values()))


def outcomes_of(writer: Transaction, row: Row) -> dict[str, float]:
    """With its margins, as a trial would hold them."""
    return {**row.outcomes, **writer.wanted.renamed(row.margins)}


def contradiction(writer: Transaction, trial: Trial, row: Row) -> str | None:
    """An outcome for which the trial holds a number, and the row has something else."""
    for name, cell in outcomes_of(writer, row).items():
        if not math.isnan(held := trial.outcomes.get(name, math.nan)) and not is_close(held, cell):
            return name
    return None


def agrees(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the row has an ended trial's result, and differs in nothing. It may say more."""
    return (
        all(
            is_close(trial.outcomes.get(name, math.nan), row.outcomes.get(name, math.nan))
            for name in writer.wanted.objectives
        )
        and (trial.state in (row.state, row.said) or _was_dropped_since(trial, row))
        and not contradiction(writer, trial, row)
        and all(is_close(trial.noises.get(name, sd), sd) for name, sd in row.noises.items())
        and all(_same_info(trial.info.get(name, cell), cell) for name, cell in row.info.items())
        and not edits_of(writer.space, trial, row)
    )


def says_more(writer: Transaction, trial: Trial, row: Row) -> bool:
    """Whether the row has an outcome, a noise or an entry of `info` that the trial lacks."""
    settled = () if trial.state in OPEN else writer.wanted.objectives
    told = {name: cell for name, cell in outcomes_of(writer, row).items() if name not in settled}
    takes_noise = trial.state in ("complete", "pending")
    return (
        any(n not in trial.outcomes or not is_close(trial.outcomes[n], told[n]) for n in told)
        or any(n not in trial.noises and n in trial.outcomes and takes_noise for n in row.noises)
        or any(name not in trial.info for name in row.info)
    )


def _was_dropped_since(trial: Trial, row: Row) -> bool:
    """Reading its row again does not bring a dropped result back, unless the row names it."""
    was_told = bool(trial.values) or trial.started is None
    is_named = row.number is not None and not row.overrules_state
    return trial.state == "dropped" and was_told and not is_named


def recognised(
    writer: Transaction, rows: Sequence[Row], trials: Sequence[Trial]
) -> list[Trial | None]:
    """For each row, the one of those trials that has its conditions and results, if any is left.

    Where one of the two is only a part of a result, it is enough that they share an outcome.
    """
    space, objectives = _stated_in(rows, writer.space), writer.wanted.objectives
    index = Index(space, (trial for trial in trials if trial.state not in OPEN))
    found: list[Trial | None] = [None] * len(rows)

    def fits(trial: Trial, row: Row, is_exact: bool) -> bool:
        if not (_has_same_parameters(space, trial, row) and agrees(writer, trial, row)):
            return False
        return not (is_exact and says_more(writer, trial, row))

    def shares_a_part(trial: Trial, row: Row) -> bool:
        is_part = trial.state == "pending" or (trial.state == "complete" and row.said == "pending")
        shared = trial.outcomes.keys() & outcomes_of(writer, row).keys()
        return is_part and bool(shared) and not contradiction(writer, trial, row)

    # Among replicates, the row that says most chooses first, so that none takes another's trial.
    order = sorted(range(len(rows)), key=lambda k: _filled_cells(rows[k]), reverse=True)
    for is_exact in (True, False):
        for k in order:
            if found[k] is None and (row := rows[k]).state != "pending":
                values = [row.outcomes[name] for name in objectives if name in row.outcomes]
                found[k] = index.take(row.params, values, partial(fits, row=row, is_exact=is_exact))
    taken = {trial.number for trial in found if trial}
    left = (trial for trial in trials if trial.outcomes and trial.number not in taken)
    take = by_conditions(space, left, shares_a_part)
    for k in order:
        found[k] = found[k] or take(rows[k])
    return found


def _stated_in(rows: Sequence[Row], space: Parameters) -> Parameters:
    """The parameters that those rows have. Their table may be older than the others."""
    names = {name for row in rows for name in row.params}
    return {name: parameter for name, parameter in space.items() if name in names} or space


def _filled_cells(row: Row) -> int:
    return sum(map(len, (row.outcomes, row.margins, row.noises, row.info)))


def by_conditions(
    space: Parameters,
    trials: Iterable[Trial],
    suits: Callable[[Trial, Row], bool] = lambda trial, row: True,
) -> Callable[[Row], Trial | None]:
    """A function that gives a row a trial with its conditions that `suits` it, and none twice."""
    index = Index(space, trials, by_results=False)

    def fits(trial: Trial, row: Row) -> bool:
        is_there = _has_same_parameters(space, trial, row) and not edits_of(space, trial, row)
        return is_there and suits(trial, row)

    return lambda row: index.take(row.params, (), partial(fits, row=row))


def _has_same_parameters(space: Parameters, trial: Trial, row: Row) -> bool:
    return trial.params.keys() & space.keys() == row.params.keys()


def edits_of(space: Parameters, trial: Trial, row: Row) -> Params:
    """The row's conditions that differ from the trial's.

    A workbook that is saved as CSV keeps only the digits that it shows. Those are what was run, but
    they change neither a result that is known nor a row of the pool.
    """
    is_settled = trial.state not in OPEN or bool(trial.outcomes) or trial.candidate is not None
    return {
        name: value
        for name, value in row.params.items()
        if name not in trial.params
        or not (
            _same(space[name], trial.params[name], value)
            or (is_settled and _is_as_shown(space[name], trial.params[name], value))
        )
    }


def _same(parameter: Parameter, stored: Any, read: Any) -> bool:
    if isinstance(parameter, Choice) and parameter.contains(stored):
        return parameter.code(stored) == parameter.code(read)
    if _is_rounded(parameter, stored):
        scale = abs(stored) if parameter.log else parameter.high - parameter.low
        return bool(abs(stored - read) <= _ROUNDING * scale)
    return identity(stored) == identity(read)


def _is_as_shown(parameter: Parameter, stored: Any, read: Any) -> bool:
    decimals = bench_decimals(parameter, stored) if _is_rounded(parameter, stored) else None
    return decimals is not None and round(stored, decimals) == read


def _same_info(stored: Any, read: Any) -> bool:
    if is_numeric(stored) and is_numeric(read):
        return is_close(float(stored), float(read))
    if is_numeric(stored) and isinstance(read, str):  # its column has gained text since
        with suppress(ValueError):
            return is_close(float(stored), float(read))
    return identity(stored) == identity(read) or str(stored) == str(read)


def is_close(stored: float, read: float) -> bool:
    """Whether a file could have made the second of the first."""
    if math.isnan(stored):
        return math.isnan(read)
    return math.isclose(stored, read, rel_tol=1e-14)  # a workbook's 15 digits
