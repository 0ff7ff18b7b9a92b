"""Finding a run that is in a history twice, even if one copy is rounded or sorted."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.bo.space import Choice, Floats, Space

if TYPE_CHECKING:
    from bayeszoo.bo.tables.tasks import Task

_MIN_ROWS = 3
_PROBES = 9
_ROWS_COMPARED = 32


def find_duplicates(space: Space, tasks: Mapping[str, "Task"]) -> Iterator[tuple[str, str]]:
    """Pairs of an earlier task and its copy."""
    by_size: dict[int, list[_Run]] = {}
    for name, task in tasks.items():
        # Two flat tasks on one grid agree without being the same run.
        if len(task) >= _MIN_ROWS and task.values.min() < task.values.max():
            by_size.setdefault(len(task), []).append(_Run(name, task, space))
    for size, runs in by_size.items():
        # A few quantiles of the results rule out nearly every pair at once.
        probes = np.linspace(0, size - 1, _PROBES).astype(int)
        ordered = [np.sort(run.task.values) for run in runs]
        marks = np.array([values[probes] for values in ordered])
        slack = np.array([_rounding(values)[probes] for values in ordered])
        for i, run in enumerate(runs):
            alike = _agree(marks[:i], slack[:i], marks[i], slack[i]).all(axis=1)
            for j in np.flatnonzero(alike):
                if run.is_within(runs[j]) and runs[j].is_within(run):
                    yield runs[j].name, run.name
                    break


def duplicate_warning(first: str, second: str) -> str:
    return (
        f"Tasks {first!r} and {second!r} look like the same run: their rows agree up to rounding. "
        "Remove one, or it counts twice."
    )


class _Run:
    def __init__(self, name: str, task: "Task", space: Space) -> None:
        self.name, self.task, self._space = name, task, space

    @cached_property
    def table(self) -> tuple[Floats, Floats]:
        """The rows as numbers, and how far rounding may have moved each."""
        columns, slack = [self.task.values], [_rounding(self.task.values)]
        for name, parameter in self._space.items():
            codes = np.array(
                [parameter.code(p[name]) if name in p else np.nan for p in self.task.params]
            )
            columns.append(codes)
            slack.append(
                np.zeros(len(codes)) if isinstance(parameter, Choice) else _rounding(codes)
            )
        return np.column_stack(columns), np.column_stack(slack)

    def is_within(self, other: "_Run") -> bool:
        rows, slack = self.table
        sample = np.linspace(0, len(rows) - 1, min(len(rows), _ROWS_COMPARED)).astype(int)
        return all(_agree(*other.table, rows[i], slack[i]).all(axis=1).any() for i in sample)


def _agree(a: Floats, a_slack: Floats, b: Floats, b_slack: Floats) -> np.ndarray:
    """A missing number agrees with any."""
    with np.errstate(invalid="ignore", over="ignore"):
        return ~(np.abs(a - b) > np.maximum(a_slack, b_slack))


def _rounding(numbers: Floats) -> Floats:
    """Half a unit in the last place, be the column rounded to decimals or to digits."""
    usable = np.isfinite(numbers) & (np.abs(numbers) > 1e-200) & (np.abs(numbers) < 1e200)
    size = np.where(usable, np.abs(numbers), 0.0)
    leading = np.where(usable, 10.0 ** np.floor(np.log10(np.where(usable, size, 1.0))), 0.0)
    slack = 1e-6 * size  # float32 rounds to no round number of digits
    for unit in (np.ones(len(size)), leading):
        scaled = size[usable] / unit[usable]
        for places in range(9):
            shifted = scaled * 10.0**places
            if np.all(np.abs(shifted - np.round(shifted)) <= 1e-13 * shifted):
                slack = np.maximum(slack, 0.5000001 * unit / 10.0**places)
                break
    return slack
