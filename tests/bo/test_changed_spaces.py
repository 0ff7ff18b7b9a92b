"""A study goes on under another space than its results came from."""

import numpy as np
import pytest

from bayeszoo import bo

LINE = {"x": bo.Float(0, 1)}


@pytest.mark.parametrize(
    "pinned", [lambda h: bo.Float(h, h), lambda h: bo.Int(h, h), lambda h: bo.Levels([h])]
)
def test_a_parameter_that_becomes_a_constant_keeps_what_it_has_taught(pinned, tmp_path):
    path, rng = tmp_path / "study.db", np.random.default_rng(0)
    study = bo.Study(LINE | {"humidity": bo.Int(20, 80)}, path=path, seed=0)
    for x, humidity in zip(rng.random(25), rng.integers(20, 81, 25), strict=True):
        study.add({"x": x, "humidity": humidity}, (x - humidity / 100) ** 2)
    for humidity in (30, 70):
        study = bo.Study(LINE | {"humidity": pinned(humidity)}, path=path)
        assert study.drop(study.ask()).params == {
            "x": pytest.approx(humidity / 100, abs=0.1),
            "humidity": humidity,
        }
        assert study.predict([{"x": humidity / 100}])["mean"][0] == pytest.approx(0, abs=0.02)
        assert all(trial.params["humidity"] == humidity for trial in study.eligible)


def test_a_choice_that_becomes_a_constant_does_too(tmp_path):
    path = tmp_path / "study.db"
    study = bo.Study(LINE | {"kind": bo.Choice(["a", "b"])}, path=path, seed=0)
    for x in np.linspace(0, 1, 8):
        study.add({"x": x, "kind": "a"}, (x - 0.2) ** 2)
        study.add({"x": x, "kind": "b"}, (x - 0.8) ** 2)
    study = bo.Study(LINE | {"kind": bo.Choice(["b"])}, path=path)
    assert study.ask().params == {"x": pytest.approx(0.8, abs=0.1), "kind": "b"}


def test_a_stored_pool_follows_the_space_or_says_why_not(tmp_path):
    path, space = tmp_path / "study.db", LINE | {"z": bo.Float(0, 1)}
    bo.Study(space, candidates=[{"x": 0.5, "z": 0.5}], path=path)
    with pytest.raises(ValueError, match=r"pool of candidates has no values for \['new'\]"):
        bo.Study(space | {"new": bo.Float(0, 1)}, path=path)
    later = bo.Study(LINE | {"mesh": bo.Fidelity(1, 9, incremental=True)}, path=path)
    assert later.ask().params == {"x": 0.5, "mesh": 9}


def test_a_users_model_keeps_its_columns_when_a_constant_has_drifted(quadratic):
    widths = set()

    def model(x, y=None):
        widths.add(x.shape[1])
        quadratic(x, y)

    study = bo.Study({"humidity": bo.Float(30, 30)} | LINE, model=model)
    for x in np.linspace(0, 1, 6):
        study.add({"x": x, "humidity": 30 + x}, x)
    assert study.ask().note is None and widths == {1}


def test_a_new_option_is_tried_early(either_model):
    study = bo.Study(LINE | {"kind": bo.Choice(["a", "b", "c"])}, model=either_model, seed=0)
    for x in np.linspace(0, 1, 20):
        study.add({"x": x, "kind": "ab"[len(study.trials) % 2]}, (x - 0.3) ** 2)
    assert study.ask().params["kind"] == "c"


def test_a_new_option_that_cannot_be_had_stands_in_no_way():
    space = LINE | {"kind": bo.Choice(["a", "b"])}
    study = bo.Study(space, feasible=lambda params: params["kind"] == "a", seed=0)
    for x in np.linspace(0, 1, 8):
        study.add({"x": x, "kind": "a"}, (x - 0.3) ** 2)
    trial = study.ask()
    assert trial.params["kind"] == "a" and trial.note is None


def test_true_removes_a_stored_feasibility_function(tmp_path):
    bo.Study(LINE, path=tmp_path / "study.db", feasible=lambda params: False)
    bo.Study.open(tmp_path / "study.db", feasible=True)
    assert bo.Study.open(tmp_path / "study.db").ask().state == "pending"
