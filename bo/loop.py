"""The ask, evaluate, tell loop, in this process or on an executor."""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from functools import partial
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from bayeszoo.bo.setup import whole_number
from bayeszoo.bo.space import Params, SpaceExhausted
from bayeszoo.bo.trial import Trial

if TYPE_CHECKING:
    from bayeszoo.bo.study import Study

Objective = Callable[[Params], Any]


class Run:
    """One call of `Study.optimize`."""

    def __init__(
        self,
        study: "Study",
        objective: Objective,
        budget: int,
        timeout: float | None,
        callback: Callable[["Study", Trial], Any] | None,
        catch: Any,
    ) -> None:
        if not callable(objective):
            raise TypeError(f"The objective must be a function, but it is {objective!r}.")
        self.catch = tuple(catch) if isinstance(catch, tuple | list) else (catch,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in self.catch):
            raise TypeError(f"`catch` takes exception types, but got {catch!r}.")
        self.study, self.objective, self.callback = study, objective, callback
        self.left = whole_number(budget, "budget", 0)
        self.deadline = math.inf if timeout is None else time.monotonic() + timeout
        self.bar = tqdm(total=budget, unit="trial", disable=None)  # shown on a terminal only

    def on(self, executor: Executor | None, workers: int | None) -> None:
        with self.bar:
            if executor is not None:
                # The standard pools know their size; another executor must be told.
                workers = getattr(executor, "_max_workers", None) if workers is None else workers
                self._in_parallel(executor, whole_number(workers, "workers", 1))
            elif workers in (None, 1):
                while trial := self._next():
                    self._finish(trial, partial(self.objective, dict(trial.params)))
            else:
                raise ValueError("`workers` needs an `executor` to run them on.")

    def _next(self) -> Trial | None:
        if self.left <= 0 or time.monotonic() >= self.deadline:
            return None
        self.left -= 1
        try:
            return self.study.ask()
        except SpaceExhausted:
            self.left = 0
            return None

    def _finish(self, trial: Trial, outcome: Callable[[], Any]) -> None:
        try:
            result = outcome()
        except (KeyboardInterrupt, SystemExit, BrokenExecutor, CancelledError) as error:
            self.study._end(trial, "dropped", f"Interrupted: {error!r}")  # not the point's fault
            raise
        except Exception as error:
            trial = self.study._end(trial, "failed", repr(error))
            if not isinstance(error, self.catch):
                raise
        else:
            trial = self._tell(trial, result)
        self.bar.update()
        if not self.bar.disable and (best := self.study.best):
            self.bar.set_postfix(best=best.value)
        if self.callback and self.callback(self.study, trial) is True:
            self.left = 0

    def _tell(self, trial: Trial, result: Any) -> Trial:
        try:
            if isinstance(result, Mapping) and "value" in result:
                return self.study.tell(trial, **result)
            return self.study.tell(trial, result)
        except (TypeError, ValueError, OSError) as error:
            # The evaluation has been paid for, so its result must not vanish with the error.
            error.add_note(f"Trial {trial.number} stays pending. It returned {result!r}.")
            raise

    def _in_parallel(self, executor: Executor, workers: int) -> None:
        """After an error nothing new starts, but what is running is waited for and recorded."""
        running: dict[Future[Any], Trial] = {}
        errors: list[Exception] = []

        def collect() -> None:
            for future in [future for future in running if future.done()]:
                try:
                    self._finish(running.pop(future), future.result)
                except Exception as error:
                    errors.append(error)

        try:
            while True:
                collect()
                if (
                    len(running) < workers
                    and not errors
                    and self._submit(executor, running, errors)
                ):
                    continue
                if not running:
                    break
                wait(running, return_when=FIRST_COMPLETED)
        finally:  # on Ctrl-C
            collect()
            for future, trial in running.items():
                future.cancel()
                self.study._end(trial, "dropped", "Interrupted")
        if errors:
            raise errors[0]

    def _submit(
        self, executor: Executor, running: dict[Future[Any], Trial], errors: list[Exception]
    ) -> bool:
        """The worker gets the objective and a plain dictionary, so it needs none of our code."""
        trial = None
        try:
            if trial := self._next():
                running[executor.submit(self.objective, dict(trial.params))] = trial
        except Exception as error:
            errors.append(error)
            if trial:
                self.study._end(trial, "dropped", f"Never started: {error!r}")
        return trial is not None
