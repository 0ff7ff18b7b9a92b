"""A study's trials as a table, and a table's rows as trials."""

import math

import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.tables import write_csv

SPACE = {
    "x": bo.Float(0, 1),
    "kind": bo.Choice([None, 1, "1", "poly"]),
    "degree": bo.Int(2, 5, when={"kind": ["poly"]}),
}


@pytest.fixture
def study():
    study = bo.Study(SPACE)
    study.add({"x": 0.1, "kind": None}, 1 / 3, noise=0.5, constraints=[-1, 2])
    study.add({"x": 0.2, "kind": 1}, math.nan)
    study.add({"x": 7.0, "kind": "1"}, math.inf)
    study.add({"x": 0.4, "kind": "poly", "degree": 3}, -2, constraints=[0, 0])
    return study


def test_a_frame_has_one_row_a_trial(study):
    frame = study.to_frame()
    told = ["value", "constraint_0", "constraint_1", "noise"]
    assert list(frame) == ["number", "state", *SPACE, *told, "finished"]
    assert frame["state"].tolist() == ["complete", "failed", "complete", "complete"]
    assert repr(frame["kind"].tolist()) == "[None, 1, '1', 'poly']"
    assert frame["degree"].isna().tolist() == [True, True, True, False]
    assert list(bo.Study(SPACE).to_frame()) == ["number", "state", *SPACE, "value"]


@pytest.mark.parametrize("through", ["frame", "file", "study"])
def test_trials_come_back_unchanged(study, through, tmp_path):
    write_csv(study.to_frame(), tmp_path / "trials.csv")
    source = {"frame": study.to_frame(), "file": tmp_path / "trials.csv", "study": study}[through]
    other = bo.Study(SPACE)
    assert other.add_table(source).kept == 4
    assert repr(other.trials) == repr(study.trials)


@pytest.mark.parametrize("name", ["value", "state", "number", "noise", "constraint_0", "params_x"])
def test_a_parameter_may_have_the_name_of_one_of_our_columns(name):
    space = {"x": bo.Float(0, 1), name: bo.Float(0, 1)}
    study, other = bo.Study(space), bo.Study(space)
    study.add({"x": 0.1, name: 0.2}, 0.3, noise=0.4, constraints=[0.5])
    assert study.to_frame().columns.is_unique
    other.add_table(study.to_frame())
    assert other.trials == study.trials


def test_a_retired_parameter_keeps_its_column(tmp_path):
    old = bo.Study({"x": bo.Float(0, 1), "y": bo.Int(0, 9)}, path=tmp_path / "s.db")
    old.add({"x": 0.5, "y": 4}, 1)
    assert bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "s.db").to_frame()["y"].tolist() == [4]


def test_rows_without_a_result_are_reported():
    study = bo.Study({"x": bo.Float(0, 1)})
    table = pd.DataFrame({"X": [0.1, 0.2, 0.3], "loss": [1, "", 3], "state": ["", "", "PRUNED"]})
    report = study.add_table(table, objective="loss")
    assert (report.kept, report.num_dropped) == (1, 2)
    assert [(t.params, t.value) for t in study.trials] == [({"x": 0.1}, 1)]


def test_one_bad_row_adds_nothing(tmp_path):
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "s.db")
    (tmp_path / "old.csv").write_text("x,value,noise\n0.1,1,0.1\n0.2,2,-1\n")
    with pytest.raises(ValueError, match=r"old\.csv, row 3: The noise"):
        study.add_table(tmp_path / "old.csv")
    assert study.trials == []


def test_a_table_without_results_names_its_columns():
    with pytest.raises(ValueError, match=r"no column for the objective.*'loss'"):
        bo.Study({"x": bo.Float(0, 1)}).add_table(pd.DataFrame({"x": [0.1], "loss": [1]}))


def test_a_study_of_the_other_direction_is_refused(study):
    with pytest.raises(ValueError, match="directions conflict"):
        bo.Study(SPACE, direction="maximize").add_table(study)
