"""Good runs are not stopped, and a result that was paid for is kept. Nothing here compiles."""

import math
import pickle
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest

from bayeszoo import bo
from bayeszoo.bo.curves.model import Curves
from bayeszoo.bo.driver.evidence import final_values
from bayeszoo.bo.study.reporting import Reporter

LAST = 20
STEPS = range(1, LAST + 1)
LINE = {"x": bo.Float(0, 1)}
EPOCHS = LINE | {"epochs": bo.Fidelity(1, LAST, incremental=True)}


def new_study(space=EPOCHS, sign=1):
    direction = "minimize" if sign > 0 else "maximize"
    return bo.Study(space, direction=direction, seed=0, initial_trials=99, repeats=True)


def start(study, **params):
    study.enqueue(params | study.space.top)
    return study.ask()


def run(study, curve, sign=1, **params):
    """A run that obeys, and returns its last value."""
    trial = start(study, **params)
    for step, value in curve.items():
        if not study.report(trial, step, sign * value):
            break
    return study.tell(trial, sign * value)


def falling(level, steps=STEPS):
    return {step: level + 2 / step for step in steps}


def experienced(space=EPOCHS, sign=1, steps=STEPS):
    """Its best result is 1.1, after 20 steps."""
    study = new_study(space, sign)
    for x in (0.4, 0.2, 0.0, 0.8, 0.6):
        run(study, falling(1 + x, steps), sign, x=x)
    return study


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("noise", "offset", "warm_up"), [(0, 0, 0), (0.02, 0, 0), (0, 0.005, 0), (0, 0, 0.01)]
)
def test_a_tie_before_the_curves_part_stops_nothing(sign, noise, offset, warm_up):
    study, rng = new_study(EPOCHS, sign), np.random.default_rng(0)
    for x in (0, 0, 0, 0.3, 0, 0.1, 0, 0, 0.6, 0, 0.9):
        chance = 2.3 + offset * rng.normal()
        learned = {s: x * (1 - math.exp(-max(s - 5, 0) / 4)) + warm_up * min(s, 5) for s in STEPS}
        run(study, {s: chance - 2 * learned[s] + noise * rng.normal() for s in STEPS}, sign, x=x)
    assert min(len(trial.curve) for trial in study.trials) > 5
    assert study.best.params["x"] == 0.9
    assert study.trials[-2].state == "stopped"  # once they have parted, it is still worth it


@pytest.mark.parametrize(("sign", "size"), [(1, 0.7), (-1, 1e4)])
@pytest.mark.parametrize("steps", [STEPS, [1, 2, 3.5, 4, 7, 11, 12.5, 18, 20]], ids=["all", "some"])
def test_one_bad_reading_does_not_stop_the_leader(sign, size, steps):
    study = experienced(EPOCHS, sign, steps)
    for count, bad in enumerate(steps[1:-1]):
        curve = falling(0.9 - 0.01 * count, steps)
        curve[bad] += size
        assert run(study, curve, sign, x=0.5) == study.best


def test_a_leader_that_goes_wrong_for_good_is_stopped():
    curve = falling(0.9) | dict.fromkeys(range(8, LAST + 1), 5.0)
    assert max(run(experienced(), curve, x=0.5).curve) < 12


def test_a_slow_starter_that_keeps_its_pace_wins():
    study = experienced()
    assert run(study, {s: 3.1 - 0.14 * s for s in STEPS}, x=0.5) == study.best


def annealed(x, length):
    """A long run is behind a short one at every step that they share, and ends far ahead."""
    end = 0.7 + 8 / length + x
    shares = {s: (1 + math.cos(math.pi * s / length)) / 2 for s in range(1, length + 1)}
    return {step: end + (9 - end) * share for step, share in shares.items()}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("parameter", "value_for"),
    [
        (bo.Int(4, 20), int),
        (bo.Float(1, 100, log=True), lambda length: 100 / length),
        (bo.Choice(["4", "5", "12", "20"]), str),
    ],
    ids=["the length", "its inverse", "an option"],
)
def test_a_long_run_is_not_judged_by_the_ends_of_short_ones(sign, parameter, value_for):
    study = new_study(LINE | {"effort": parameter}, sign)
    plan = [(0.3, 4), (0.1, 4), (0.2, 4), (0.15, 5), (0.5, 20), (0.1, 12), (0.25, 20), (0.0, 20)]
    for x, length in plan:
        trial = run(study, annealed(x, length), sign, x=x, effort=value_for(length))
        assert trial == study.best or length < LAST
    assert study.best.value == pytest.approx(sign * 1.1)
    hopeless = {step: value + 9 for step, value in annealed(1, LAST).items()}
    assert len(run(study, hopeless, sign, x=1, effort=value_for(LAST)).curve) <= 5


def test_a_long_run_is_no_twin_of_short_ones():
    study = new_study(LINE | {"n": bo.Int(4, 20)})
    for x, n in [(0, 4), (0, 4), (0.5, 20), (0.4, 20), (0, 20)]:
        trial = run(study, {s: 0.7 + x + 8 / s for s in range(1, n + 1)}, x=x, n=n)
    assert trial == study.best and trial.value == pytest.approx(1.1)


@pytest.mark.parametrize("space", [LINE, EPOCHS])
def test_runs_that_end_by_themselves_may_be_longer_than_any_so_far(space):
    study = new_study(space)
    for x, length in [(0.2, 4), (0.1, 5), (0.3, 6), (0.25, 4)]:
        run(study, {s: x + 8 / s for s in range(1, length + 1)}, x=x)
    assert run(study, {s: 0.7 + 8 / s for s in STEPS}, x=0.22) == study.best


def test_a_stopped_run_is_extrapolated_to_its_own_length():
    study, trials = new_study(LINE | {"n": bo.Int(4, 16)}), []
    for x in np.linspace(0, 1, 8).tolist():
        for n in (4, 16):
            curve = falling(x, range(1, n + 1))
            trials.append(bo.Trial(0, {"x": x, "n": n}, "complete", {"y": curve[n]}, curve=curve))
    opening = falling(0.5, [1, 2])
    trials += [bo.Trial(0, {"x": 0.5, "n": n}, "stopped", curve=opening) for n in (4, 16)]
    found = final_values(study.space, "y", bo.Objective(), trials)[-2:]
    np.testing.assert_allclose(found, [0.5 + 2 / 4, 0.5 + 2 / 16], atol=0.06)


class Elsewhere(Executor):
    """Runs a job here, but sends back a copy, as another process would."""

    def submit(self, function, *arguments):
        (future := Future()).set_result(pickle.loads(pickle.dumps(function(*arguments))))
        return future


def stubborn(params, report):
    for step in STEPS:
        report(step, 50.0 if step < LAST else 0.1)
    return 0.1


def stubborn_and_silent(params, report):
    assert not report(1, 50.0)
    return 0.1


def stubborn_and_poor(params, report):
    for step in STEPS:
        report(step, 50.0)
    return 50.0


def recovers(params, report):
    for step in STEPS:
        report(step, math.nan if step == 1 else 0.1)
    return 0.1


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor, Elsewhere])
@pytest.mark.parametrize(
    ("objective", "result"),
    [(stubborn, 0.1), (stubborn_and_silent, 0.1), (stubborn_and_poor, 50), (recovers, 0.1)],
)
def test_a_run_that_goes_on_after_a_stop_keeps_its_result(executor, objective, result):
    study = experienced().optimize(objective, 1, executor=executor and executor(), workers=1)
    assert (study.trials[-1].state, study.trials[-1].value) == ("complete", result)
    assert study.best.value == min(result, 1.1)
    assert run(study, falling(90), x=1).state == "stopped"  # it has not misled the model


@pytest.mark.parametrize("space", [LINE, EPOCHS])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_stop_is_undone_by_a_result_and_not_by_what_the_run_had_shown(space, sign):
    study = experienced(space, sign)
    trial = start(study, x=1)
    assert not study.report(trial, 1, sign * 50.04)
    for shown in (50.04, 50.0, 0, -1.0, 1e9, math.inf, math.nan):
        assert study.tell(trial, sign * shown).state == "stopped"
    assert "1000000000" in study.trials[-1].note
    assert not study.report(trial, 2, sign * 40)  # it is slow to obey
    assert study.tell(trial, sign * 40).state == "stopped"
    assert study.tell(trial, sign * 0.1) == study.best


def test_a_run_that_diverges_at_once_gets_no_result_from_a_placeholder():
    study = experienced()
    trial = start(study, x=1)
    assert not study.report(trial, 1, math.nan) and study.tell(trial, 99).state == "failed"


@pytest.mark.parametrize("default", [None, False, "no", print])
def test_report_is_passed_whatever_its_default(default):
    def objective(params, report=default):
        report(1, 0.5)
        return 0.5

    assert new_study().optimize(objective, 1).trials[0].curve == {1: 0.5}


def test_a_long_curve_is_judged_seldom_and_still_stopped(monkeypatch):
    steps, verdicts, goes_on = range(1, 2049), [], Curves.goes_on
    study = new_study(LINE)
    for x in (0.1, 0.0):
        run(study, falling(x, steps), x=x)
    monkeypatch.setattr(Curves, "goes_on", lambda *a, **k: verdicts.append(1) or goes_on(*a, **k))
    trial = run(study, falling(-0.1, steps) | dict.fromkeys(steps[800:], 9.0), x=1)
    assert trial.state == "stopped" and 800 < len(trial.curve) <= 1100 and len(verdicts) < 250


def test_quick_reports_share_commits_and_none_is_lost(monkeypatch):
    commits, extend = [], Reporter.extend
    monkeypatch.setattr(Reporter, "extend", lambda *a: commits.append(1) or extend(*a))
    monkeypatch.setattr("bayeszoo.bo.study.reporting._BATCH_SECONDS", math.inf)
    curve = falling(0, range(1, 3000))

    def objective(params, report):
        assert all(report(step, value) for step, value in curve.items())
        raise LookupError

    (trial,) = new_study(LINE).optimize(objective, 1, catch=LookupError).trials
    assert trial.curve == curve and len(commits) < 300


def two_objectives(params, report):
    for step in STEPS:
        values = {"loss": params["x"] + 2 / step, "size": params["x"] + 1}
        if not report(step, values):
            break
    return values


def trade_off():
    study = bo.Study(EPOCHS, objectives={"loss": "minimize", "size": "minimize"})
    for x in (0.2, 0.1, 0.0, 1.0):
        study.enqueue({"x": x})
    return study


@pytest.mark.parametrize("executor", [None, Elsewhere])
def test_a_run_that_is_behind_in_both_objectives_is_stopped(executor):
    study = trade_off().optimize(two_objectives, 4, executor=executor and executor(), workers=1)
    assert [trial.state for trial in study.trials[2:]] == ["complete", "stopped"]
    assert len(study.trials[2].curve) == LAST


def test_one_number_for_two_objectives_costs_no_evaluation():
    def objective(params, report):
        return two_objectives(params, lambda step, values: report(step, values["loss"]))

    with pytest.warns(UserWarning, match="takes a dictionary"):
        study = trade_off().optimize(objective, 4)
    assert [trial.state for trial in study.trials] == ["complete"] * 4
