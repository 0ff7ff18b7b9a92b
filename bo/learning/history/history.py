"""Past runs, as tasks over one space."""

import warnings
from collections.abc import Container, Mapping

import numpy as np
import pandas as pd

from bayeszoo.bo.learning.history.tasks import PastTask, duplicate_warning, find_duplicates
from bayeszoo.bo.objective import Objective, in_words, parse_objectives, pick, sole
from bayeszoo.bo.space import Parameter, Space
from bayeszoo.bo.space.frames import params_frame
from bayeszoo.bo.space.union import union
from bayeszoo.bo.tables.report import Report, counted
from bayeszoo.bo.trial import UNNAMED, Direction, parse_direction


class History:
    """Past runs to learn from. `bo.read_history` makes one, and histories add with `+`.

    Args:
        space: The parameters.
        direction: "minimize" or "maximize"; or the objectives, as for `Study`.
        tasks: The runs, by name.
        report: The rows kept and dropped, with reasons.

    Attributes:
        outcome: What the sources call an objective that has no name here, if that is known.
    """

    def __init__(
        self,
        space: Mapping[str, Parameter],
        direction: str | Mapping[str, str | Objective],
        tasks: Mapping[str, PastTask],
        report: Report | None = None,
    ) -> None:
        self.space = space if isinstance(space, Space) else Space(space)
        is_named = isinstance(direction, Mapping)
        self.objectives = parse_objectives(
            direction if is_named else {UNNAMED: parse_direction(direction)}
        )
        self.tasks = dict(tasks)
        self.outcome: str | None = None
        self.report = report or Report(kept=sum(map(len, self.tasks.values())))

    @property
    def direction(self) -> Direction:
        """Which way results get better."""
        return sole(self.objectives, "See `objectives`.").sense

    def only(self, objective: str) -> "History":
        """The history of that one objective."""
        index = list(self.objectives).index(pick(self.objectives, objective))
        tasks = {name: task.column(index) for name, task in self.tasks.items()}
        kept = {name: task for name, task in tasks.items() if len(task)}
        return History(self.space, {objective: self.objectives[objective]}, kept)

    def to_frame(self) -> pd.DataFrame:
        """One row an evaluation: `task`, the parameters, and `value` or the objectives."""
        tasks = self.tasks.values()
        frame = params_frame(self.space, (point for task in tasks for point in task.params))
        names = [name for name, task in self.tasks.items() for _ in range(len(task))]
        # A parameter may itself be called "task" or "value"; the prefix is one that we read.
        frame = frame.rename(columns={"task": "params_task", "value": "params_value"})
        frame.insert(0, "task", names)
        values = np.concatenate([task.values for task in tasks] or [np.empty(0)])
        frame[list(self.objectives)] = values.reshape(len(frame), len(self.objectives))
        return frame

    def __add__(self, other: "History") -> "History":
        """The tasks of both, in a space that covers both. A name that is taken gets a number."""
        if not isinstance(other, History):
            return NotImplemented
        if (ours := in_words(self.objectives)) != (theirs := in_words(other.objectives)):
            raise ValueError(f"A history to {ours} and one to {theirs} cannot be added.")
        space, tasks = union([self.space, other.space]), dict(self.tasks)
        report = self.report + other.report
        for name, task in other.tasks.items():
            tasks[free_name(name, tasks)] = task
        for part in (self, other):
            if lacking := [name for name in space if name not in part.space]:
                report.notes.append(f"Tasks {list(part.tasks)} are used without {lacking}.")
        for first, second in find_duplicates(space, tasks):
            if first in self.tasks and second not in self.tasks:
                report.warnings.append(duplicate_warning(first, second))
                warnings.warn(report.warnings[-1], stacklevel=2)
        both = History(space, self.objectives, tasks, report)
        both.outcome = self.outcome if self.outcome == other.outcome else None
        return both

    def __repr__(self) -> str:
        sizes = [len(task) for task in self.tasks.values()]
        dropped = self.report.num_dropped
        return (
            f"History({counted(len(sizes), 'task')}, {counted(sum(sizes), 'row')}"
            f"{f' and {dropped:,} dropped' if dropped else ''}, {in_words(self.objectives)}, "
            f"parameters {list(self.space)})"
        )


def free_name(name: str, taken: Container[str]) -> str:
    """`name`, with a number after it if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name} ({number})"
    return candidate
