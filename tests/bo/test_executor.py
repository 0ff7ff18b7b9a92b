"""`Study.optimize` on an executor. No model is needed for that, so the points come from the design."""

import multiprocessing
import threading
from concurrent.futures import (
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from concurrent.futures.process import BrokenProcessPool
from functools import partial

import pytest

from bayeszoo import bo

PATIENCE = 60  # seconds; only a failing test waits this long


@pytest.fixture
def study():
    return bo.Study({"x": bo.Float(0, 1)}, seed=0, initial_trials=1000)


def states(study):
    return [trial.state for trial in study.trials]


def identity(params):
    return params["x"]


def in_a_worker(expression):
    """An objective that a spawned worker can load without importing this file."""
    return partial(eval, expression, {})


def spawned(workers):
    return ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))


class Scripted(Executor):
    """Calls `script` with all its futures after each submission, and runs nothing."""

    def __init__(self, script):
        self.script, self.futures = script, []

    def submit(self, function, *arguments):
        self.futures.append(Future())
        self.script(self.futures)
        return self.futures[-1]


def test_a_slow_trial_holds_up_no_other(study):
    study.enqueue({"x": 0.0})
    others_done, busy = threading.Event(), []

    def objective(params):
        assert params["x"] > 0 or others_done.wait(PATIENCE)
        return params["x"]

    def callback(study, trial):
        busy.append(states(study).count("pending"))
        if states(study).count("complete") == 11:
            others_done.set()

    with ThreadPoolExecutor(8) as executor:
        study.optimize(objective, 12, executor=executor, workers=3, callback=callback)
    assert [trial.value for trial in study.trials] == [t.params["x"] for t in study.trials]
    assert len(busy) == 12 and max(busy) <= 2


def test_every_worker_of_a_standard_pool_is_used(study):
    together = threading.Barrier(4, timeout=PATIENCE)
    with ThreadPoolExecutor(4) as executor:
        study.optimize(lambda params: together.wait(), 12, executor=executor)
    assert states(study) == ["complete"] * 12


def test_after_an_error_the_running_trials_are_kept_and_none_starts(study):
    def script(futures):
        if len(futures) == 3:
            futures[0].set_exception(ZeroDivisionError())

    def finish_the_rest(*_):
        for future in executor.futures[1:]:
            future.set_result(1.0)

    executor = Scripted(script)
    end = study._end
    study._end = lambda *arguments: (finish_the_rest(), end(*arguments))[1]
    with pytest.raises(ZeroDivisionError):
        study.optimize(identity, 10, executor=executor, workers=3)
    assert states(study) == ["failed", "complete", "complete"]


def test_caught_errors_are_failed_trials(study):
    with ThreadPoolExecutor(2) as executor:
        study.optimize(lambda p: 1 / (p["x"] > 0.5), 8, executor=executor, catch=ArithmeticError)
    assert states(study) == ["complete" if t.params["x"] > 0.5 else "failed" for t in study.trials]
    assert len(study.trials) == 8


def test_workers_import_no_jax(study):
    objective = in_a_worker("__import__('bayeszoo.bo') and int('jax' in __import__('sys').modules)")
    with spawned(1) as executor:
        study.optimize(objective, 2, executor=executor)
    assert [trial.value for trial in study.trials] == [0, 0]


def test_a_dead_process_loses_no_finished_result(study):
    for x in (0.1, 0.2, 0.3, 1.0):
        study.enqueue({"x": x})
    objective = in_a_worker("x if x < 1 else __import__('os')._exit(1)")
    with spawned(1) as executor, pytest.raises(BrokenProcessPool):
        study.optimize(objective, 10, executor=executor, workers=2, catch=Exception)
    assert [trial.value for trial in study.trials[:3]] == [0.1, 0.2, 0.3]
    assert set(states(study)[3:]) == {"dropped"}
    study.optimize(identity, 2)
    assert states(study).count("complete") == 5


def test_ctrl_c_keeps_what_is_finished_and_drops_the_rest(study):
    def script(futures):
        if len(futures) == 4:
            futures[0].set_exception(KeyboardInterrupt())  # a terminal sends it to the workers too
            futures[1].set_result(2.0)
            raise KeyboardInterrupt

    executor = Scripted(script)
    with pytest.raises(KeyboardInterrupt):
        study.optimize(identity, 10, executor=executor, workers=4)
    assert states(study) == ["dropped", "complete", "dropped", "dropped"]
    assert study.best.value == 2.0 and executor.futures[2].cancelled()


def test_ctrl_c_while_a_result_is_being_told_does_not_lose_it(study):
    def interrupted(*_):
        del study.tell
        raise KeyboardInterrupt

    study.tell = interrupted
    executor = Scripted(lambda futures: futures[-1].set_result(3.0))
    with pytest.raises(KeyboardInterrupt):
        study.optimize(identity, 10, executor=executor, workers=2)
    assert [trial.value for trial in study.trials] == [3.0]


def test_futures_cancelled_from_outside_end_the_run(study):
    executor = Scripted(lambda futures: threading.Timer(0.05, futures[-1].cancel).start())
    with pytest.raises(CancelledError):
        study.optimize(identity, 10, executor=executor, workers=1)
    assert states(study) == ["dropped"]


def test_a_used_up_space_ends_the_run_cleanly():
    study = bo.Study({"x": bo.Int(1, 5)}, seed=0, initial_trials=1000)
    with ThreadPoolExecutor(3) as executor:
        study.optimize(identity, 50, executor=executor)
    assert sorted(trial.value for trial in study.trials) == [1, 2, 3, 4, 5]


def test_the_number_of_workers_must_be_known_and_needs_an_executor(study):
    with pytest.raises(ValueError, match="Pass `workers`"):
        study.optimize(identity, 1, executor=Scripted(None))
    with pytest.raises(ValueError, match="needs an `executor`"):
        study.optimize(identity, 1, workers=2)
    assert not study.trials
