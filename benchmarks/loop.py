"""The ask, evaluate and tell loop that every method goes through, and its clocks."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from bayeszoo.bo.space import Parameter
from benchmarks.runner import Record

Params = dict[str, Any]
Parameters = Mapping[str, Parameter]
Objective = Callable[[Params], float]


class Optimiser(Protocol):
    """The part of `bo.Study` that a peer's adapter copies. All minimise; NaN is a failure."""

    def ask(self) -> Any:
        """A trial, with `.params`."""

    def tell(self, trial: Any, value: float) -> Any: ...

    def add(self, params: Params, value: float) -> Any: ...


@dataclass
class Stopwatch:
    """The CPU and wall seconds of each lap."""

    cpu: list[float] = field(default_factory=list)
    wall: list[float] = field(default_factory=list)

    @contextmanager
    def lap(self) -> Iterator[None]:
        cpu, wall = time.process_time(), time.perf_counter()
        yield
        self.cpu.append(round(time.process_time() - cpu, 6))
        self.wall.append(round(time.perf_counter() - wall, 6))


def optimise(
    optimiser: Optimiser, evaluate: Callable[[Any], float], budget: int, pending: int = 1
) -> Record:
    """Evaluate `budget` trials, oldest first, with `pending` of them out at a time."""
    watch = Stopwatch()
    waiting: deque[Any] = deque()
    values: list[float | None] = []
    while len(values) < budget:
        while len(waiting) < min(pending, budget - len(values)):
            with watch.lap():
                waiting.append(optimiser.ask())
        trial = waiting.popleft()
        value = float(evaluate(trial))
        optimiser.tell(trial, value)
        values.append(value if math.isfinite(value) else None)
    return {"values": values, "ask_cpu": watch.cpu, "ask_wall": watch.wall}


def minimise(optimiser: Optimiser, objective: Objective, budget: int, pending: int = 1) -> Record:
    """`optimise` for an objective of the parameters."""
    return optimise(optimiser, lambda trial: objective(trial.params), budget, pending)
