"""`Study.optimize`, here and on an executor. The design gives the points, so nothing compiles."""

import itertools
import multiprocessing
import os
import signal
import sys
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
from types import SimpleNamespace

import pytest

from bayeszoo import bo
from bayeszoo.bo.study.loop import Run

PATIENCE = 60  # seconds; only a failing test waits this long


@pytest.fixture
def study():
    return bo.Study({"x": bo.Float(0, 1)}, seed=0, initial_trials=1000)


@pytest.fixture(params=["here", "on an executor"])
def optimize(request, study):
    """One evaluation at a time, by either of the two loops."""
    with ThreadPoolExecutor(1) as executor:
        yield partial(study.optimize, executor=None if request.param == "here" else executor)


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


def test_after_an_error_the_running_trials_are_kept_and_none_starts(study, monkeypatch):
    def script(futures):
        if len(futures) == 3:
            futures[0].set_exception(ZeroDivisionError())

    def finish_the_rest(*_):
        for future in executor.futures[1:]:
            future.set_result(1.0)

    executor = Scripted(script)
    end = Run.end
    monkeypatch.setattr(Run, "end", lambda *arguments: (finish_the_rest(), end(*arguments))[1])
    with pytest.raises(ZeroDivisionError):
        study.optimize(identity, 10, executor=executor, workers=3)
    assert states(study) == ["failed", "complete", "complete"]


def test_caught_errors_are_failed_trials(study, optimize):
    optimize(lambda p: 1 / (p["x"] > 0.5), 8, catch=ArithmeticError)
    assert states(study) == ["complete" if t.params["x"] > 0.5 else "failed" for t in study.trials]
    assert states(study).count("failed") == 4


def test_any_other_error_is_recorded_and_raised(study, optimize):
    with pytest.raises(ZeroDivisionError):
        optimize(lambda params: 1 / 0, 8, catch=(KeyError, OSError))
    assert states(study) == ["failed"]
    assert "ZeroDivisionError" in study.trials[0].note


def test_a_result_may_bring_its_noise_and_constraints(study, optimize):
    optimize(lambda params: {"value": 1, "noise": 0.5, "constraints": [-2]}, 1)
    assert [(t.value, t.noise, t.constraints) for t in study.trials] == [(1, 0.5, {"0": -2})]


def test_a_result_that_is_no_number_is_shown_and_can_still_be_told(study, optimize):
    with pytest.raises(TypeError, match=r"Trial 0 stays pending. It returned \(1, 2\)"):
        optimize(lambda params: (1, 2), 3)
    assert study.tell(0, 1).state == "complete"


def test_a_refused_result_is_kept_in_the_note(tmp_path):
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "s.db")
    study.add({"x": 0.5}, 1, constraints={"cost": -1})
    with pytest.raises(ValueError, match="no constraint 'cots'"):
        study.optimize(lambda params: {"value": 7.25, "constraints": {"cots": -3.5}}, 3)
    _, refused = bo.Study.open(tmp_path / "s.db").trials
    assert refused.state == "pending" and "7.25" in refused.note and "-3.5" in refused.note
    assert study.tell(1, 7.25, constraints={"cost": -3.5}).feasible


def test_a_refused_result_costs_no_result_that_is_on_its_way(study):
    def script(futures):
        if len(futures) == 3:
            futures[0].set_result("seven")
            threading.Timer(0.05, futures[1].set_result, [2.0]).start()
            threading.Timer(0.1, futures[2].set_result, ["eight"]).start()

    with pytest.raises((TypeError, ValueError), match="seven"):
        study.optimize(identity, 10, executor=Scripted(script), workers=3)
    assert states(study) == ["pending", "complete", "pending"]
    assert "'seven'" in study.trials[0].note and "'eight'" in study.trials[2].note


def test_nothing_starts_after_the_timeout(study, optimize, monkeypatch):
    spent = []
    monkeypatch.setattr(
        "bayeszoo.bo.study.budget.time", SimpleNamespace(monotonic=lambda: sum(spent))
    )
    optimize(lambda params: spent.append(10) or 1, 100, timeout=25)
    assert states(study) == ["complete"] * 3


def test_the_callback_sees_each_finished_trial_and_may_stop_the_run(study, optimize):
    seen = []
    optimize(identity, 100, callback=lambda _, trial: seen.append(trial) or len(seen) == 3)
    assert seen == study.trials
    assert states(study) == ["complete"] * 3


def test_a_stopped_run_still_records_the_running_trials(study):
    together = threading.Barrier(3, timeout=PATIENCE)
    with ThreadPoolExecutor(3) as executor:
        study.optimize(lambda _: together.wait(), 100, executor=executor, callback=lambda *_: True)
    assert states(study) == ["complete"] * 3


def test_an_error_in_the_callback_costs_no_result(study, optimize):
    with pytest.raises(ZeroDivisionError):
        optimize(identity, 5, callback=lambda *_: 1 / 0)
    assert states(study) == ["complete"]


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


def test_a_real_ctrl_c_ends_the_wait_for_an_evaluation(study, optimize):
    released = threading.Event()

    def objective(params):
        if len(study.trials) == 3:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            released.wait(PATIENCE)
        return 1

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            optimize(objective, 10)
    finally:
        released.set()
        signal.signal(signal.SIGINT, before)
    optimize(identity, 1)
    assert states(study) == ["complete", "complete", "dropped", "complete"]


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


@pytest.mark.parametrize(
    "options",
    [{"timeout": -1}, {"timeout": "1h"}, {"callback": [print]}, {"catch": True}, {"budget": 2.5}],
    ids=str,
)
def test_bad_arguments_are_named_before_any_evaluation(study, options):
    with pytest.raises((TypeError, ValueError), match=f"`{next(iter(options))}`"):
        study.optimize(identity, **{"budget": 1} | options)
    assert not study.trials


@pytest.mark.slow
def test_ctrl_c_at_any_step_tells_what_has_returned_and_drops_the_rest(tmp_path):
    """It strikes at each line of the run's own code in turn, and of the path that writes."""
    for moment in itertools.count():
        study, returned, steps = bo.Study({"x": bo.Float(0, 1)}), [], itertools.count()

        def objective(params, returned=returned):
            returned.append(params["x"])
            return params["x"]

        def strike(frame, event, _, steps=steps, moment=moment):
            if not frame.f_code.co_filename.endswith(("loop.py", "asking.py", "recording.py")):
                return None
            if event == "line" and next(steps) == moment:
                raise KeyboardInterrupt
            return strike

        before = sys.gettrace()
        sys.settrace(strike)
        try:
            study.optimize(objective, 1)
            break
        except KeyboardInterrupt:
            assert [t.value for t in study.trials if t.state != "dropped"] == returned
        finally:
            sys.settrace(before)
    assert moment > 50


def test_what_cannot_be_sent_to_a_process_blames_no_point():
    study = bo.Study({"x": bo.Float(0, 1)})
    with (
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
        pytest.raises(Exception, match="Define the objective with `def`"),
    ):
        study.optimize(lambda params: 0.0, 9, executor=pool, catch=Exception)
    assert {trial.state for trial in study.trials} == {"dropped"}


def test_a_process_tells_a_bad_point_from_a_result_that_cannot_be_sent(study):
    for x in (0.0, 1.0):
        study.enqueue({"x": x})
    with spawned(1) as pool, pytest.raises(Exception, match="must pickle"):
        study.optimize(in_a_worker("(1 / x, lambda: 0)"), 2, executor=pool, catch=Exception)
    assert states(study) == ["failed", "dropped"]


@pytest.mark.slow
def test_a_run_that_ends_before_its_budget_says_why():
    space = {f"share_{k}": bo.Float(0, 1) for k in range(12)}
    with pytest.warns(UserWarning, match=r"ends with 5 of its budget left.* in `rules=`"):
        bo.minimize(sum, space, 5, feasible=lambda params: sum(params.values()) <= 1)


def test_an_unknown_key_in_a_result_is_named():
    with pytest.raises(ValueError, match="has the key 'seconds'"):
        bo.minimize(lambda params: {"value": 1, "seconds": 2}, {"x": bo.Float(0, 1)}, 1)
