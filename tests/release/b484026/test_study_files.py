"""Study files of format 2 open whole, and go on."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo, models
from tests.release.b484026 import recipes
from tests.release.b484026.recipes import FIXTURES

STUDIES = json.loads((FIXTURES / "studies.json").read_text())


@pytest.fixture
def reopen(copy_of):
    """Opens the test's one copy of a study, as often as it is called."""
    paths = {}

    def open_copy(name):
        if name not in paths:
            paths[name] = copy_of(f"{name}.db")
        return bo.Study.open(paths[name], **recipes.functions_of(name))

    return open_copy


def assert_holds_the_release(study, name):
    expected, given = STUDIES[name], recipes.STUDIES[name]
    trials = [recipes.describe(trial) for trial in study.trials]
    assert trials[: len(expected["trials"])] == expected["trials"]
    assert list(study.space.items()) == list(given["space"].items())
    assert (study.rules, study.seed) == (given.get("rules", []), given["seed"])
    if "direction" in expected:
        assert study.direction == expected["direction"]
        assert list(study.objectives) == list(given.get("objectives", ["value"]))
    else:
        wanted = given.get("objectives", recipes.LEARNED_OBJECTIVES)
        assert list(study.objectives.items()) == list(wanted.items())


@pytest.mark.parametrize("name", STUDIES)
def test_it_opens_whole_and_reading_changes_no_byte(name, reopen, tmp_path):
    study, expected = reopen(name), STUDIES[name]
    assert_holds_the_release(study, name)
    assert len(study.trials) == len(study.to_frame()) == len(expected["trials"])
    if "best" in expected:
        assert study.best.number == expected["best"]
    else:
        assert sorted(trial.number for trial in study.pareto) == expected["front"]
    (path,) = tmp_path.iterdir()
    assert path.read_bytes() == (FIXTURES / path.name).read_bytes()


@pytest.mark.parametrize("name", STUDIES)
def test_the_first_write_loses_nothing(name, reopen):
    study = reopen(name)
    like = study.pareto[0]
    told = {"constraints": like.constraints, "info": like.info}
    added = study.add(like.params, like.values, **told)
    assert_holds_the_release(reopen(name), name)
    assert reopen(name).trials[len(STUDIES[name]["trials"]) :] == [added]
    assert (added.state, added.values) == ("complete", like.values)


@pytest.mark.parametrize("name", [name for name in STUDIES if name != "migrated"])
def test_the_program_that_made_it_opens_it_again(name, copy_of):
    given = recipes.STUDIES[name]
    if name in recipes.LEARNED_IN:
        given = given | {"model": bo.load_model(FIXTURES / f"{recipes.LEARNED_IN[name]}.zip")}
    assert_holds_the_release(bo.Study(**given, path=copy_of(f"{name}.db")), name)


@pytest.mark.parametrize("name", ["listed", "curves", "cheap", "migrated"])
def test_a_built_in_model_keeps_its_settings(name, reopen):
    assert reopen(name).model == recipes.STUDIES[name]["model"]


def test_each_objective_keeps_its_model(reopen):
    assert reopen("several").model == recipes.STUDIES["several"]["model"]
    assert type(reopen("everything").model) is models.NearlyAdditiveGP


@pytest.mark.parametrize("name", ["several", "own-functions"])
def test_it_is_read_without_a_users_functions_but_not_asked(name, copy_of):
    path = copy_of(f"{name}.db")
    with pytest.raises(ValueError, match="quadratic"):
        bo.Study.open(path)
    study = bo.Study.open(path, strict=False)
    assert_holds_the_release(study, name)
    assert "quadratic" in study.model_name
    with pytest.raises(ValueError, match="quadratic"):
        study.ask()


def test_the_frames_keep_every_column(reopen):
    everything = {"number", "state", "value", "noise", "note", "started", "finished"}
    everything |= {"constraint_cost", "constraint_impurity /%"}
    everything |= {f"info_{name}" for name in recipes.INFO if name != "none"}
    expected = {
        "everything": everything,
        "listed": {"defects", "constraint_0", "constraint_1"},
        "several": {"yield", "cost", "pH", "noise_yield", "noise_pH", "candidate"},
        "curves": {"curve"},
    }
    for name, columns in expected.items():
        study = reopen(name)
        assert set(study.to_frame()) >= columns | set(study.space)
        assert list(study.to_frame()["state"]) == [trial.state for trial in study.trials]


def test_queued_points_come_first_and_new_ones_keep_the_rules(reopen):
    study = reopen("everything")
    whole, partial = (trial for trial in study.trials if trial.state == "queued")
    first, second, new = study.ask(), study.ask(), study.ask()
    assert (first.number, first.params) == (whole.number, whole.params)
    assert (second.number, second.params["heat"]) == (partial.number, 60)
    for point in (second.params, new.params):
        assert point["resin"] + point["filler /g"] == pytest.approx(1)
    study.tell(new, 99.0, constraints={"cost": -1, "impurity /%": -1})
    assert reopen("everything").best.number == new.number == len(STUDIES["everything"]["trials"])


def test_a_pending_trial_takes_a_list_of_constraints(reopen):
    told = reopen("listed").tell(len(STUDIES["listed"]["trials"]) - 1, 2, constraints=[-1, -2])
    assert recipes.constraints_of(told) == {"0": -1, "1": -2}
    assert reopen("listed").best.number == told.number


def test_a_pool_goes_on_with_its_untried_rows(reopen):
    study, pool = reopen("several"), recipes.STUDIES["several"]["candidates"]
    study.tell(study.trials[-1], {"yield": 90, "cost": 1, "pH": 7})
    assert [trial.number for trial in reopen("several").pareto] == [study.trials[-1].number]
    study.ask_batch(len(pool) - len(study.trials))
    assert sorted(trial.candidate for trial in study.trials) == list(range(len(pool)))
    assert all(trial.params == pool[trial.candidate] for trial in study.trials)


def test_a_pool_that_may_repeat_does_not_run_out(reopen):
    trials = reopen("cheap").ask_batch(6, fixed={"mesh": 16})
    assert [trial.params["mesh"] for trial in trials] == [16] * 6


def test_a_running_curve_goes_on(reopen):
    running = reopen("curves").trials[-1]
    assert reopen("curves").report(running.number, 3, 1 / 3) is True
    assert reopen("curves").trials[-1].curve == running.curve | {3: 1 / 3}
    assert reopen("curves").report(running.number, 4, math.nan) is False


def test_a_learned_model_predicts_as_it_did(reopen):
    """Two short chains differ by chance, and the allowance is that of the first release's test."""
    then = pd.DataFrame(STUDIES["learned"]["predicted"])
    now = reopen("learned").predict(STUDIES["learned"]["rows"])
    assert np.max(np.abs(now["mean"] - then["mean"]) / then["sd"]) < 1.0
    assert np.max(np.abs(np.log(now["sd"] / then["sd"]))) < np.log(3.5)
    assert np.all((now["lower"] < then["mean"]) & (then["mean"] < now["upper"]))
