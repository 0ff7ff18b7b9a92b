"""Reports, the verdicts on them, and what becomes of a run that is stopped."""

import math
import pickle
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.curves.model import Curves, ladder
from bayeszoo.bo.tables import write_csv

LAST = 16
LINE = {"x": bo.Float(0, 1)}
SPACE = LINE | {"epochs": bo.Fidelity(1, LAST, incremental=True)}


def loss(x, step):
    return (x - 0.3) ** 2 + 0.5 / step


def train(params, report):
    for step in range(1, LAST + 1):
        if not report(step, loss(params["x"], step)):
            break
    return loss(params["x"], step)


def start(study, x):
    study.enqueue({"x": x, **study.space.top})
    return study.ask()


def run(study, x, curve=loss, sign=1):
    trial = start(study, x)
    for step in range(1, LAST + 1):
        if not study.report(trial, step, sign * curve(x, step)):
            break
    return study.tell(trial, sign * curve(x, step))


def experienced(space=SPACE, sign=1, **options):
    study = bo.Study(space, seed=0, **options)
    for x in (0.6, 0.5, 0.45, 0.9, 0.0):
        run(study, x, sign=sign)
    return study


@pytest.mark.parametrize("space", [SPACE, LINE])
@pytest.mark.parametrize("sign", [1, -1000])
def test_a_poor_run_is_stopped_and_a_good_one_is_not(space, sign):
    study = experienced(space, sign, direction="minimize" if sign > 0 else "maximize")
    poor, good = run(study, 1.0, sign=sign), run(study, 0.3, sign=sign)
    assert (poor.state, poor.value) == ("stopped", None) and len(poor.curve) <= 4
    assert good == study.best and len(good.curve) == LAST


def test_a_run_that_is_behind_but_falls_fast_goes_on():
    assert run(experienced(), 0.25, lambda x, step: 0.56 / step**2).state == "complete"


def test_the_final_value_is_extrapolated():
    trials = [
        bo.Trial(
            k,
            {"x": x},
            "complete",
            {"value": loss(x, LAST)},
            curve={s: loss(x, s) for s in range(1, 17)},
        )
        for k, x in enumerate(np.linspace(0.3, 1, 12))
    ]
    curves = Curves(trials, bo.Study(LINE).space, "value", bo.Objective(), loss(0.3, LAST))
    starts = [
        {step: loss(x, step) for step in range(1, end + 1)} for x, end in ((0.8, 1), (0.6, 4))
    ]
    np.testing.assert_allclose(curves.expected(starts), [loss(0.8, 16), loss(0.6, 16)], atol=0.02)
    assert ladder(1, 16).tolist() == [1, 2, 4, 8, 16] and ladder(0, 6400)[0] == 100


def test_steps_may_repeat_and_come_in_any_order(tmp_path):
    study = experienced(path=tmp_path / "s.db")
    trial = start(study, 0.3)
    assert all(study.report(trial, step, loss(0.3, step or 1)) for step in (0, 1, 2, 3))
    study = bo.Study.open(tmp_path / "s.db")
    assert all(study.report(trial, step, 0.1 / step) for step in (4, 2, np.float32(3)))
    assert list(study.trials[-1].curve.items())[1:] == [
        (1, 0.5),
        *((s, 0.1 / s) for s in (2, np.float32(3), 4)),
    ]


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e30])
def test_a_run_that_diverges_ends_and_harms_no_other(bad):
    study = experienced()
    ended = run(study, 0.31, lambda x, step: loss(x, step) if step < 2 else bad)
    # A finite value may be one bad reading, so it takes a second.
    assert (ended.state, len(ended.curve)) == (("stopped", 3) if bad == 1e30 else ("failed", 2))
    assert [run(study, x).state for x in (1.0, 0.3)] == ["stopped", "complete"]


def test_a_stopped_run_stays_stopped_unless_it_is_corrected():
    study = experienced()
    trial = run(study, 1.0)
    assert not study.report(trial, 1, -5)
    assert study.tell(trial, None, info={"a": 1}).info == {"a": 1}
    assert (study.trials[-1].state, study.trials[-1].curve) == ("stopped", trial.curve)
    assert study.tell(trial, -5, correct=True) == study.best
    with pytest.raises(ValueError, match="is complete, so it takes no report"):
        study.report(trial, 9, 1)
    with pytest.raises(ValueError, match="A step must be finite"):
        study.report(start(study, 0.1), -1, 1)


def test_a_twin_is_stopped_once_twins_have_ended_alike():
    study = experienced()
    twins = [run(study, x, lambda _, step: loss(0.3, step)) for x in (0.3, 0.31, 0.32)]
    assert [len(trial.curve) for trial in twins] == [LAST, LAST, 2]


def test_stopped_runs_inform_the_model_and_are_no_failures(quadratic):
    study = bo.minimize(train, SPACE, 14, model=quadratic)
    stopped = [trial for trial in study.trials if trial.state == "stopped"]
    assert stopped and all(trial.params["epochs"] == LAST for trial in study.trials)
    assert abs(study.best.params["x"] - 0.3) < 0.1
    blind = bo.Study(SPACE, model=quadratic, seed=0)
    for x in (0.3, 0.25, 0.35, 0.9, 0.95, 1.0, 0.8):
        run(blind, x)
    assert [trial.state for trial in blind.trials[3:]] == ["stopped"] * 4
    assert blind.predict([{"x": 0.9}])["mean"][0] == pytest.approx(loss(0.9, LAST), abs=0.1)


class Elsewhere(Executor):
    """Runs a job on a copy, as another process would."""

    def submit(self, function, *arguments, **keywords):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        (future := Future()).set_result(
            pickle.loads(pickle.dumps(function(*arguments, **keywords)))
        )
        return future


@pytest.mark.parametrize("executor", [Elsewhere, ThreadPoolExecutor])
def test_workers_report(executor, monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, SimpleNamespace(train=train))
    study = experienced(initial_trials=99).optimize(train, 8, executor=executor(), workers=2)
    assert {trial.state for trial in study.trials[5:]} == {"complete", "stopped"}
    assert all(trial.curve for trial in study.trials)


@pytest.mark.parametrize("route", ["frame", "csv", "file"])
def test_curves_come_back(route, tmp_path):
    study = experienced(path=tmp_path / "s.db")
    run(study, 0.2, lambda x, step: math.nan)
    write_csv(study.to_frame(), tmp_path / "all.csv")
    source = {"frame": study.to_frame(), "csv": tmp_path / "all.csv", "file": tmp_path / "s.db"}
    (copy := bo.Study(SPACE)).add_table(source[route])
    facts = [repr([(t.params, t.state, t.value, t.curve) for t in s.trials]) for s in (copy, study)]
    assert facts[0] == facts[1] and "stopped" in facts[0]
    assert len(study.tell_table(tmp_path / "all.csv").unchanged) == 6


def test_a_history_gets_rows_from_curves():
    rows = bo.read_history(experienced()).to_frame()
    assert rows[rows["x"] == 0.6]["epochs"].tolist() == [1, 2, 4, 8, 15, 16]
    np.testing.assert_allclose(rows["value"], loss(rows["x"], rows["epochs"]))
    finals = bo.read_history(experienced(LINE)).to_frame()
    np.testing.assert_allclose(finals["value"], loss(finals["x"], LAST), atol=0.1)
    assert len(finals) == 5
    table = pd.DataFrame({"x": [0.1, 0.2], "epochs": [4, 16], "value": [1, 2]})
    table["state"] = ["stopped", "complete"]
    assert bo.read_history(table, SPACE, direction="minimize").report.kept == 2


@pytest.mark.parametrize("space", [SPACE, LINE])
@pytest.mark.parametrize(
    ("step_of", "factor"), [(lambda s: s - 1, 1), (lambda s: 100 * s, 1), (lambda s: s / 16, -100)]
)
def test_steps_and_reports_may_be_in_other_units(space, step_of, factor):
    def lengths(step_of, factor):
        study = bo.Study(space, seed=0)
        for number, x in enumerate((0.6, 0.5, 0.45, 0.9, 0.0, 1.0, 0.7, 0.3)):
            trial = start(study, x)
            for step in range(1, LAST + 1):
                if number < 3 and step < LAST:  # so that three finish
                    with study._recorder.transaction() as writer:
                        writer.extend(trial, {step_of(step): factor * loss(x, step)})
                elif not study.report(trial, step_of(step), factor * loss(x, step)):
                    break
            study.tell(trial, loss(x, step))
        return [len(trial.curve) for trial in study.trials]

    assert lengths(step_of, factor) == lengths(lambda step: step, 1) != [LAST] * 8


def test_a_run_is_judged_under_the_values_that_were_given():
    study = bo.Study(SPACE | {"load": bo.Choice([0, 9])}, seed=0, initial_trials=99)
    for load in (0, 0, 0, 9):
        trial = study.ask(fixed={"load": load})
        for step in range(1, LAST + 1):
            study.report(trial, step, loss(0.5, step) + load)
        study.tell(trial, loss(0.5, LAST) + load)
    assert study.trials[-1].state == "complete"


def give_up(params, report=lambda step, value: True):
    for step in range(1, LAST + 1):
        if not report(step, loss(params["x"], step)):
            raise LookupError
    return loss(params["x"], LAST)


def test_a_worker_that_raises_after_a_stop_keeps_its_curve(monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, SimpleNamespace(give_up=give_up))
    study = experienced(initial_trials=99)
    study.optimize(give_up, 8, executor=Elsewhere(), workers=1, catch=LookupError)
    assert {trial.state for trial in study.trials[5:]} == {"complete", "stopped"}


def test_a_result_filled_in_for_a_stopped_run_is_a_correction():
    run(study := experienced(), 1.0)
    sheet = study.to_frame().tail(1).assign(value=0.75)
    with pytest.raises(ValueError, match="has stopped on a report"):
        study.tell_table(sheet)
    study.tell_table(sheet, correct=True)
    assert study.trials[-1].value == 0.75
