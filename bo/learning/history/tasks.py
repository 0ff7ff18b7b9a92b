"""One past task, and finding one that is there twice, even if a copy is rounded or sorted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.space import Choice, Floats, Params, Space
from bayeszoo.bo.tables.report import counted

_MIN_ROWS = 3  # fewer may agree by chance
_QUANTILES = 9
_ROWS_COMPARED = 32  # of each task, spread evenly


@dataclass(frozen=True, eq=False, repr=False)
class PastTask:
    """One past run.

    Attributes:
        params: A dictionary for each row. An inactive or missing parameter is absent, and a
            number may lie outside the bounds.
        values: Each row's result, in the user's sign. It may be infinite, but never NaN. With
            several objectives it is `(rows, objectives)`, and NaN where a row lacks one.
    """

    params: list[Params]
    values: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.array(self.values, dtype=float))
        is_missing = np.isnan(self.values).all(axis=tuple(range(1, self.values.ndim)))
        if self.values.shape[:1] != (len(self.params),) or is_missing.any():
            raise ValueError("A task needs one result for each point, and none may be NaN.")

    def column(self, index: int) -> "PastTask":
        """The task with one of its objectives, in the rows that have it."""
        if self.values.ndim == 1:
            return self
        is_known = ~np.isnan(self.values[:, index])
        return PastTask(list(compress(self.params, is_known)), self.values[is_known, index])

    def __len__(self) -> int:
        return len(self.params)

    def __repr__(self) -> str:
        return f"PastTask({counted(len(self), 'row')})"


def find_duplicates(space: Space, tasks: Mapping[str, PastTask]) -> Iterator[tuple[str, str]]:
    """Pairs of an earlier task and its copy."""
    tasks = {name: task.column(0) for name, task in tasks.items()}
    numbers = cache(lambda name: _as_numbers(space, tasks[name]))
    by_size: dict[int, list[str]] = {}
    for name, task in tasks.items():
        # Two flat tasks on one grid agree without being the same run.
        if len(task) >= _MIN_ROWS and task.values.min() < task.values.max():
            by_size.setdefault(len(task), []).append(name)
    for size, names in by_size.items():
        if len(names) == 1:
            continue
        # A few quantiles of the results rule out nearly every pair at once.
        probes = np.linspace(0, size - 1, _QUANTILES).astype(int)
        ordered = [np.sort(tasks[name].values) for name in names]
        quantiles = np.array([values[probes] for values in ordered])
        slack = np.array([_rounding(values)[probes] for values in ordered])
        for i, name in enumerate(names):
            alike = _agree(quantiles[:i], slack[:i], quantiles[i], slack[i]).all(axis=1)
            for earlier in (names[j] for j in np.flatnonzero(alike)):
                a, b = numbers(earlier), numbers(name)
                if _is_within(*a, *b) and _is_within(*b, *a):
                    yield earlier, name
                    break


def duplicate_warning(first: str, second: str) -> str:
    return (
        f"Tasks {first!r} and {second!r} look like the same run: their rows agree up to rounding. "
        "Remove one, or it counts twice."
    )


def _as_numbers(space: Space, task: PastTask) -> tuple[Floats, Floats]:
    """The task's rows as numbers, and how far rounding may have moved each."""
    columns, slack = [task.values], [_rounding(task.values)]
    for name, parameter in space.items():
        codes = np.array([parameter.code(p[name]) if name in p else np.nan for p in task.params])
        columns.append(codes)
        slack.append(np.zeros(len(codes)) if isinstance(parameter, Choice) else _rounding(codes))
    return np.column_stack(columns), np.column_stack(slack)


def _is_within(a: Floats, a_slack: Floats, b: Floats, b_slack: Floats) -> bool:
    """Whether each of a sample of the rows of `a` is also in `b`."""
    sample = np.linspace(0, len(a) - 1, min(len(a), _ROWS_COMPARED)).astype(int)
    return all(_agree(b, b_slack, a[i], a_slack[i]).all(axis=1).any() for i in sample)


def _agree(a: Floats, a_slack: Floats, b: Floats, b_slack: Floats) -> NDArray[np.bool_]:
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
