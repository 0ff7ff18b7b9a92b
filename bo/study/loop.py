"""The ask, evaluate, tell loop, in this process or on an executor."""

import contextvars
import inspect
import math
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.objective import sole
from bayeszoo.bo.settings import whole_number
from bayeszoo.bo.space import SpaceExhausted, as_number
from bayeszoo.bo.study.budget import Budget
from bayeszoo.bo.study.recording import OPEN, STARTED, is_ended_by_report
from bayeszoo.bo.study.reporting import LocalRun, RemoteRun, Reporter
from bayeszoo.bo.study.results import tell_arguments
from bayeszoo.bo.trial import Headroom, State, Trial
from bayeszoo.inference.runtime import background
from bayeszoo.inference.runtime.progress import progress

Evaluation = Callable[..., Any]  # of the parameters, and perhaps of the keyword `report`


class Optimiser(Protocol):
    """What a run uses of a study."""

    def headroom(self) -> Headroom: ...

    def ask(self) -> Trial: ...

    def tell(self, trial: Trial, value: Any) -> Trial: ...


class Run:
    """One call of `Study.optimize`."""

    def __init__(
        self,
        study: Optimiser,
        reporter: Reporter,
        objective: Evaluation,
        budget: Budget,
        callback: Callable[[Any, Trial], Any] | None,
        catch: type[Exception] | tuple[type[Exception], ...],
        tolerance: float | None,
    ) -> None:
        if not callable(objective):
            raise TypeError(f"The objective must be a function, but it is {objective!r}.")
        if callback is not None and not callable(callback):
            raise TypeError(
                f"`callback` must be a function (study, trial), but it is {callback!r}."
            )
        if tolerance is not None and not 0 < as_number(tolerance, "`tolerance`") < math.inf:
            raise ValueError(f"`tolerance` must be finite and above 0, but it is {tolerance!r}.")
        self.catch = tuple(catch) if isinstance(catch, tuple | list) else (catch,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in self.catch):
            raise TypeError(f"`catch` takes exception types, but got {catch!r}.")
        self.study, self.objective, self.callback = study, objective, callback
        self.reporter, self.recorder = reporter, reporter.recorder
        self.tolerance, self.unchecked = tolerance, 0
        self.reports = _takes_report(objective)
        if tolerance is not None:
            sole(self.recorder.region.settings.objectives, "`tolerance` is for one.")
        self.started = list[Trial]()
        self.returned = dict[int, Any]()  # by trial number, until it is told
        self.is_remote = False  # whether evaluations run in other processes
        self.is_wrapped = False  # whether each comes back as a `RemoteRun`
        self.shortfall = ""
        self.budget, self.wanted = budget, self.recorder.region.settings.wanted

    def on(self, executor: Executor | None, workers: int | None) -> None:
        try:
            with progress("", self.budget.left, unit="trial", leave=True) as self.bar:
                self._work(executor, workers)
        except (KeyboardInterrupt, SystemExit) as error:
            try:
                self._settle()
            finally:
                for number, result in self.returned.items():
                    error.add_note(_untold(number, result))
            raise
        finally:
            background.call_off()
        if self.shortfall:
            warnings.warn(self.shortfall, stacklevel=3)

    def _work(self, executor: Executor | None, workers: int | None) -> None:
        if executor is not None:
            # The standard pools know their size; another executor must be told.
            workers = getattr(executor, "_max_workers", None) if workers is None else workers
            if workers is None:
                raise ValueError(
                    f"A {type(executor).__name__} does not tell its size. Pass `workers`, the "
                    "number of evaluations to keep running."
                )
            self.is_remote = not isinstance(executor, ThreadPoolExecutor)
            is_process_pool = isinstance(executor, ProcessPoolExecutor)
            self.is_wrapped = is_process_pool or (self.is_remote and self.reports)
            import scipy.linalg  # noqa: F401  (it has a BLAS of its own)

            # Threads that set limits on BLAS at the same time would leave it with the lowest.
            with threadpool_limits(limits=None):
                _Pool(self, executor, whole_number(workers, "workers", 1)).work()
        elif workers in (None, 1):
            while trial := self.next():
                self.finish(trial, self.job(trial))
        else:
            raise ValueError("`workers` needs an `executor` to run them on.")

    def _settle(self) -> None:
        """Ctrl-C may come between any two steps: tell what has returned, and drop the rest."""
        trials = self.recorder.ledger.trials()
        for trial in self.started:
            found = trials[trial.number] if trial.number < len(trials) else None
            if not found or found.started != trial.started:
                continue
            if not _may_be_told(found):
                self.returned.pop(trial.number, None)
            elif trial.number in self.returned:
                with suppress(Exception):  # it stays in `returned`, and so is shown
                    self._tell(trial, self.returned[trial.number])
            elif found.state == "pending":
                self.end(trial, "dropped", "Interrupted")

    def next(self) -> Trial | None:
        if not self.budget.allows_more(self._own_trials):
            return None
        context = contextvars.copy_context()
        context.run(STARTED.set, self.started)
        try:
            trial = context.run(self.study.ask)
        except SpaceExhausted as error:
            self.shortfall = (
                f"The run ends with {self.budget.left or 'some'} of its budget left. {error}"
            )
            self.budget.end()
            return None
        self.budget.count()
        return trial

    def job(self, trial: Trial) -> "partial[Any]":
        """What a worker runs.

        A process pool shares our installation. Any other worker may lack it, and so gets only the
        objective and a plain dictionary, unless it needs the curves so far to judge its run by.
        """
        call = partial(self.objective, trial.copy().params)
        judge = None
        if self.reports and self.is_remote:
            judge = self.reporter.judge(trial, self.recorder.ledger.trials())
        elif self.reports:
            call = partial(LocalRun(self.reporter, trial).of, call)
        return partial(RemoteRun.of, call, judge, self.wanted) if self.is_wrapped else call

    def finish(self, trial: Trial, evaluate: Callable[[], Any]) -> None:
        try:
            result = self.returned[trial.number] = evaluate()
        except (KeyboardInterrupt, SystemExit, BrokenExecutor, CancelledError) as error:
            if trial.number not in self.returned:
                self.end(trial, "dropped", f"Interrupted: {error!r}")  # not the point's fault
            raise
        except Exception as error:
            if self.is_wrapped:  # the objective's own errors come back inside its `RemoteRun`
                self.end(trial, "dropped", f"Could not be sent: {error!r}")
                error.add_note(
                    "The objective, its point and its result travel between processes, so they "
                    "must pickle. Define the objective with `def`, at the top level of a module."
                )
                raise
            trial = self._fail(trial, error)
        else:
            trial = self._tell(trial, result)
        self.bar.update()
        if not self.bar.disable and (front := self._front()):
            best = front[0].value
            self.bar.set_postfix({"front": len(front)} if best is None else {"best": best})
        answer = self.callback(self.study, trial) if self.callback else None
        if answer is True or answer is np.True_ or self._is_within_tolerance():
            self.budget.end()

    def end(self, trial: Trial, state: State, note: str) -> Trial:
        with self.recorder.transaction() as writer:
            found = writer.find(trial)
            return writer.end(trial, state, note) if found.state in OPEN else found.copy()

    def _own_trials(self) -> list[Trial]:
        trials = self.recorder.ledger.trials()
        return [trials[trial.number] for trial in self.started if trial.number < len(trials)]

    def _front(self) -> list[Trial]:
        """As told, since a model would take too long for a progress bar."""
        region = self.recorder.region
        eligible = filter(region.admits, self.recorder.ledger.trials())
        return Front(region.settings.objectives, list(eligible)).members

    def _is_within_tolerance(self) -> bool:
        """A check takes as long as several asks, so a few are skipped while the end is far off."""
        self.unchecked -= 1
        if self.tolerance is None or self.budget.left == 0 or self.unchecked > 0:
            return False
        ratio = self.study.headroom().upper / self.tolerance
        self.unchecked = round(min(2 * math.log2(max(ratio, 1)), 4))
        return ratio < 1

    def _fail(self, trial: Trial, error: Exception) -> Trial:
        trial = self.end(trial, "failed", repr(error))
        if not isinstance(error, self.catch):
            raise error
        return trial

    def _tell(self, trial: Trial, returned: Any) -> Trial:
        run = returned if isinstance(returned, RemoteRun) else RemoteRun(result=returned)
        if run.error is not None:
            self.reporter.record(trial, run)
            del self.returned[trial.number]
            return self._fail(trial, run.error)
        try:
            self.reporter.record(trial, run)
            found = self.recorder.ledger.trials()[trial.number]
            arguments = tell_arguments(found, run.result)
            told = self.study.tell(trial, arguments.pop("value"), **arguments)
        except Exception as error:
            # The evaluation has been paid for, so its result must not vanish with the error.
            error.add_note(_untold(trial.number, run))
            with suppress(OSError, ValueError), self.recorder.transaction() as writer:
                writer.note(trial.number, f"It returned {run.result!r}, which was refused: {error}")
            raise
        del self.returned[trial.number]
        return told


def _may_be_told(trial: Trial) -> bool:
    """A run that a report has ended may have gone on to a result."""
    return trial.state == "pending" or is_ended_by_report(trial)


def _untold(number: int, returned: Any) -> str:
    result = returned.result if isinstance(returned, RemoteRun) else returned
    return f"Trial {number} stays pending. It returned {result!r}."


def _takes_report(objective: Evaluation) -> bool:
    """Whether it takes the keyword `report`, after the parameters."""
    try:
        later = list(inspect.signature(objective).parameters.values())[1:]
    except ValueError:  # some built-in functions have no signature
        return False
    return any(
        p.name == "report" and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in later
    )


class _Pool:
    """Keeps an executor's workers busy: each result is told as it comes, and frees a place."""

    def __init__(self, run: Run, executor: Executor, workers: int) -> None:
        self.run, self.executor, self.workers = run, executor, workers
        self.running: dict[Future[Any], Trial] = {}
        self.errors: list[Exception] = []
        # `futures.wait` never wakes for a future that the executor's shutdown has cancelled.
        self.news = threading.Event()

    def work(self) -> None:
        """After an error nothing new starts, but what is running is waited for and recorded."""
        try:
            while True:
                self.news.clear()
                self._collect()
                if len(self.running) < self.workers and not self.errors and self._submit():
                    continue
                if not self.running:
                    break
                self.news.wait()
        finally:
            self._abandon()
        if self.errors:
            first, *others = self.errors
            for other in others:  # a note may hold the only copy of a result
                for note in getattr(other, "__notes__", ()):
                    first.add_note(note)
            raise first

    def _submit(self) -> bool:
        trial = None
        try:
            if trial := self.run.next():
                job = self.run.job(trial)
                future = self.executor.submit(job.func, *job.args, **job.keywords)
                self.running[future] = trial
                future.add_done_callback(lambda _: self.news.set())
        except BaseException as error:
            if trial:
                self.run.end(trial, "dropped", f"Never started: {error!r}")
            if not isinstance(error, Exception):
                raise
            self.errors.append(error)
        return trial is not None

    def _collect(self) -> None:
        for future in [future for future in self.running if future.done()]:
            try:
                self.run.finish(self.running[future], future.result)
            except Exception as error:
                self.errors.append(error)
            del self.running[future]  # only now, so that Ctrl-C in between loses no result

    def _abandon(self) -> None:
        """On Ctrl-C, which may have hit the workers too: keep what is finished, drop the rest."""
        self.run.callback = None
        for future in self.running:
            future.cancel()
        for future, trial in self.running.items():
            if not _may_be_told(self.run.recorder.ledger.trials()[trial.number]):
                continue
            if future.done():
                with suppress(Exception, KeyboardInterrupt, SystemExit):  # noted on the trial
                    self.run.finish(trial, future.result)
            else:
                self.run.end(trial, "dropped", "Interrupted")
