"""A result can be the best only if its constraints were measured, and if it is possible."""

import math

import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.settings import Settings

LINE = {"x": bo.Float(0, 1)}


@pytest.fixture(params=["memory", "file"])
def study(request, tmp_path):
    study = bo.Study(LINE, path=tmp_path / "study.db" if request.param == "file" else None)
    study.add({"x": 0.1}, 5.0, constraints={"cost": -1})
    return study


@pytest.mark.parametrize("nothing", [None, {}, [], {"cost": None}])
def test_a_constraint_that_was_not_measured_is_not_met(study, nothing):
    with pytest.warns(UserWarning, match="cannot be the best.*'cost' was not measured"):
        trial = study.add({"x": 0.2}, 1.0, constraints=nothing)
    assert not trial.feasible and not study.trials[1].feasible
    assert study.best.number == 0 and list(study.ineligible) == [1]
    assert study.tell(1, 1.0, constraints={"cost": 0}, correct=True) == study.best


def test_the_first_trial_may_be_the_one_that_lacks_a_constraint():
    study = bo.Study(LINE)
    assert not study.add({"x": 0.1}, 1.0, constraints={"cost": -1, "purity": None}).feasible
    assert study.add({"x": 0.2}, 2.0, constraints={"cost": -1, "purity": -1}) == study.best


def test_it_holds_for_a_table_and_for_a_run(study):
    study.add_table(pd.DataFrame({"x": [0.2], "value": [1.0], "constraint_cost": [math.nan]}))
    study.add_table(pd.DataFrame({"x": [0.3], "value": [1.0]}))
    with pytest.warns(UserWarning, match="not measured"):
        study.optimize(lambda params: 1.0, 1)
    assert [trial.feasible for trial in study.trials] == [True, False, False, False]


def test_a_constraint_that_comes_later_was_not_measured_before(tmp_path):
    study = bo.Study(LINE, path=tmp_path / "study.db")
    assert study.add({"x": 0.1}, 1.0).feasible
    study.add({"x": 0.2}, 2.0, constraints=[-1])
    for each in (study, bo.Study.open(tmp_path / "study.db"), study.only("value")):
        assert (each.best.constraints, each.trials[0].unmeasured) == ({"0": -1}, ("0",))
    study.drop(1, correct=True)
    assert study.best.number == 0


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize("name", ["cots", "Cost"])
def test_a_misspelt_constraint_is_refused(study, name, correct):
    trial = study.ask()
    with pytest.raises(ValueError, match=f"no constraint '{name}'.*Did you mean 'cost'"):
        study.tell(trial, 1.0, constraints={name: 5}, correct=correct)
    assert study.trials[1].state == "pending"


def test_a_correction_adds_or_renames_a_constraint(study):
    with pytest.raises(ValueError, match=r"no constraint 'purity'.*correct=True"):
        study.add({"x": 0.2}, 1.0, constraints={"cost": -1, "purity": -1})
    told = study.tell(0, 5.0, constraints={"cost": None, "costs": -1, "purity": -2}, correct=True)
    assert told.feasible
    assert study.best.constraints == {"costs": -1, "purity": -2}


def test_the_search_learns_where_a_constraint_is_never_measured(study):
    with pytest.warns(UserWarning, match="not measured"):
        study.add({"x": 0.9}, 1.0)
    assert gather(Settings(space=study.space), study.trials).failed.tolist() == [[0.9]]


def test_an_impossible_result_is_kept_and_misleads_nobody():
    objectives = {"yield": bo.Objective("maximize", bounds=(0, 100))}
    study = bo.Study(LINE, objectives=objectives)
    for x, value in ((0.1, 20), (0.2, 90)):
        study.add({"x": x}, value)
    for x, value in ((0.3, 547), (0.4, 100.8)):
        with pytest.warns(UserWarning, match="kept, but cannot be the best.*outside its bounds"):
            assert study.add({"x": x}, value).value == value
    assert study.best.value == 90 and list(study.ineligible) == [2, 3]
    evidence = gather(Settings(space=study.space, objectives=objectives), study.trials)
    assert evidence.values["yield"].tolist() == [20, 90, 100.8] and not len(evidence.failed)


def test_a_result_is_not_dropped_or_doubled_by_default(study):
    with pytest.raises(ValueError, match="correct=True"):
        study.drop(0)
    with pytest.raises(ValueError, match="again=True"):
        study.add_table(study.to_frame().drop(columns="number"))
    assert [trial.state for trial in study.trials] == ["complete"]
