"""How past tasks differ from the space: what they held, did not record, or had other ranges of."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayeszoo.bo.learning.history.tasks import PastTask
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Number, Params, Space
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.report import counted, listed

Held = Mapping[Any, Mapping[str, Any]]  # by task and then by parameter


def parse_held(held: Held | None, space: Space) -> dict[str, Params]:
    """By the task's name, which is text, with plain values."""
    held = {} if held is None else held
    if not isinstance(held, Mapping) or not all(isinstance(v, Mapping) for v in held.values()):
        raise TypeError(
            argument("held")
            + f" gives values by task, as in {{'run_3': {{'depth': 6}}}}, but it is {held!r}."
        )
    found = {}
    for task, values in held.items():
        name = " / ".join(map(str, task)) if isinstance(task, tuple) else str(task)
        try:
            cleaned = space.clean(values, partial=True)
        except (TypeError, ValueError) as error:
            raise ValueError(argument("held") + f", for task {name!r}: {error}") from None
        found[name] = {key: value for key, value in cleaned.items() if key in values}
    return found


def with_held(
    tasks: Mapping[str, PastTask], held: Mapping[str, Params], space: Space
) -> dict[str, PastTask]:
    """The tasks, with those values in every row in which their parameters are active."""
    found = dict(tasks)
    for name, values in held.items():
        if name not in tasks:
            raise ValueError(
                argument("held")
                + f" names the task {name!r}, but the tasks are {listed(tasks)}."
                + did_you_mean(name, tasks)
            )
        for parameter, value in values.items():
            _check_not_recorded(name, tasks[name], parameter, value, space)
        points = [space.clean(point | values, partial=True) for point in tasks[name].params]
        found[name] = PastTask(points, tasks[name].values)
    return found


def _check_not_recorded(task: str, past: PastTask, name: str, value: Any, space: Space) -> None:
    code = space[name].code
    recorded = {code(point[name]): point[name] for point in past.params if name in point}
    # The reader gives the top fidelity to a task that names none.
    if list(recorded) in ([], [code(value)], [code(space.top.get(name, value))]):
        return
    did = "varied" if len(recorded) > 1 else f"recorded {next(iter(recorded.values()))!r} for"
    raise ValueError(
        f"Task {task!r} {did} {name!r}, so it was not held at {value!r}. Take it out of "
        + argument("held")
        + "."
    )


def differences(
    tasks: Mapping[str, PastTask], space: Space, objectives: Objectives
) -> Iterator[str]:
    """A sentence for each parameter or objective that some tasks lack, and each wider range."""
    lacking, wider = defaultdict(list), defaultdict(list)
    for task, past in tasks.items():
        partial = (point for point in past.params if len(point) < len(space))
        for name in {n for point in partial for n in space.active(point) if n not in point}:
            if not any(name in point for point in past.params):
                lacking[name].append(task)
        for name, p in space.items():
            if isinstance(p, Number):
                numbers = (point[name] for point in past.params if name in point)
                if not all(p.low <= number <= p.high for number in numbers):
                    wider[name].append(task)

    def some(names: list[str]) -> str:
        return f"{len(names)} of {counted(len(tasks), 'task')} ({listed(names)})"

    for name in space:
        if name in lacking:
            is_inferred = any(name in point for past in tasks.values() for point in past.params)
            fate = "Learning infers its value there" if is_inferred else "Nothing is learned of it"
            yield (
                f"{name!r} was not recorded by {some(lacking[name])}. {fate}, unless you give it "
                "with " + argument("held") + "."
            )
        if name in wider:
            yield f"{name!r} goes beyond its bounds in {some(wider[name])}. Those rows are used."
    for index, name in enumerate(objectives):
        if without := [task for task, past in tasks.items() if _lacks(past, index)]:
            yield f"There is no {name!r} in {some(without)}, so only the others teach it."


def _lacks(task: PastTask, objective: int) -> bool:
    return task.values.ndim > 1 and bool(np.isnan(task.values[:, objective]).all())
