"""A study goes on under another space than its results came from."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import bo, models
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.covering import covering

LINE = {"x": bo.Float(0, 1)}


@pytest.mark.parametrize(
    "pinned", [lambda h: bo.Float(h, h), lambda h: bo.Int(h, h), lambda h: bo.Levels([h])]
)
@pytest.mark.slow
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


@pytest.mark.slow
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


def plane(x, y=None, *, params):
    slopes = numpyro.sample("slopes", dist.Normal(0, 5).expand([2]).to_event(1))
    mean = slopes[0] * params["temp"] + slopes[1] * params["hours"]
    numpyro.sample("y", dist.Normal(mean, 0.5), obs=y)


def test_a_physical_model_sees_each_result_at_its_own_value_of_a_constant(tmp_path):
    path, space = tmp_path / "study.db", {"temp": bo.Float(20, 80), "hours": bo.Float(1, 9)}
    study = bo.Study(space, model=plane, path=path, seed=0)
    for temp, hours in np.random.default_rng(0).uniform([20, 1], [80, 9], (20, 2)):
        study.add({"temp": temp, "hours": hours}, temp + 2 * hours)
    study = bo.Study(space | {"temp": bo.Float(80, 80)}, model=plane, path=path)
    assert study.predict([{"hours": 5}])["mean"][0] == pytest.approx(90, abs=0.5)
    assert study.ask().params == {"temp": 80, "hours": pytest.approx(1, abs=0.1)}


def test_a_constant_that_has_drifted_comes_after_a_models_own_columns(quadratic):
    space = Space({"humidity": bo.Float(30, 30)} | LINE)
    wider = covering(space, [{"humidity": 31, "x": 0.5}])
    surrogate = Surrogate.of(quadratic, space, covering=wider)
    assert surrogate.encoding.column_names == ["x", "humidity"]


def test_a_model_of_fixed_width_gets_no_column_for_a_constant_that_has_drifted():
    def model(x, y=None):
        slopes = numpyro.sample("slopes", dist.Normal(0, 1).expand([1]).to_event(1))
        numpyro.sample("y", dist.Normal(x @ slopes, 0.3), obs=y)

    def reads_it(x, y=None, *, params):
        model(x * params["humidity"][:, None], y)

    space = Space({"humidity": bo.Float(30, 30)} | LINE)
    study = bo.Study(space, model=model, seed=0)
    for x in np.linspace(0, 1, 6):
        study.add({"x": x, "humidity": 30 + x}, x)
    assert study.ask().note is None
    points = [trial.params for trial in study.trials[:2]]
    surrogate = Surrogate.of(reads_it, space, covering=covering(space, points))
    assert list(map(surrogate.can_see, points)) == [True, False]


def test_a_prediction_at_another_value_of_a_constant_is_refused(quadratic):
    study = bo.Study(LINE | {"humidity": bo.Float(30, 30)}, model=quadratic)
    with pytest.raises(ValueError, match="cannot predict at humidity = 60"):
        study.predict([{"x": 0.5, "humidity": 60}])


def levels(x, y=None, *, params):
    level = numpyro.sample("level", dist.Normal(50, 50).expand([3]).to_event(1))
    numpyro.sample("y", dist.Normal(level[params["catalyst"]], 1.0), obs=y)


def test_no_result_is_credited_to_an_option_that_it_did_not_have(tmp_path):
    options = {"model": levels, "direction": "maximize", "path": tmp_path / "s.db", "seed": 0}
    study = bo.Study({"catalyst": bo.Choice(["Pd", "Ni", "Fe", "Cu"])} | LINE, **options)
    for x in np.linspace(0, 1, 4):
        for catalyst, result in {"Pd": 60, "Ni": 20, "Fe": 50, "Cu": 95}.items():
            study.add({"catalyst": catalyst, "x": x}, result)
    study = bo.Study({"catalyst": bo.Choice(["Pd", "Ni", "Fe"])} | LINE, **options)
    found = study.recommend()
    assert (found.params["catalyst"], found.mean) == ("Pd", pytest.approx(60, abs=1))
    with pytest.warns(UserWarning, match="does not see 4 of the results"):
        assert study.ask().params["catalyst"] == "Pd"


def test_options_that_are_gone_stay_apart_for_a_model_that_takes_columns():
    space = Space({"catalyst": bo.Choice(["Pd", "Ni"])})
    points = [{"catalyst": name} for name in ("Cu", "Ni", "Fe", "Pd")]
    encoding = Surrogate.of(models.GP(), space, covering=covering(space, points)).encoding
    assert encoding.columns(encoding.codes(points)).argmax(axis=1).tolist() == [2, 1, 3, 0]


def test_a_physical_model_is_shown_no_guess_at_a_value_that_is_missing():
    space = Space({"temp": bo.Float(20, 80), "hours": bo.Float(1, 9)})
    assert not Surrogate.of(plane, space).can_see({"temp": 50})
    assert Surrogate.of(models.GP(), space).can_see({"temp": 50})


@pytest.mark.parametrize(
    "change",
    [{"space": {"x": bo.Float(0, 0.1)}}, {"rules": ["x <= 0.1"]}, {"candidates": [{"x": 0.1}]}],
)
def test_an_open_study_does_not_ask_in_a_region_that_has_since_changed(change, tmp_path):
    study = bo.Study(LINE, path=tmp_path / "study.db", seed=0)
    bo.Study(LINE, path=tmp_path / "study.db", num_draws=3)
    trial = study.ask()
    bo.Study(**{"space": LINE} | change, path=tmp_path / "study.db")
    with pytest.raises(ValueError, match=r"changed in .* since this study was opened"):
        study.ask()
    assert study.tell(trial, 1.0).state == "complete"


@pytest.mark.slow
def test_a_new_option_is_tried_early(either_model):
    study = bo.Study(LINE | {"kind": bo.Choice(["a", "b", "c"])}, model=either_model, seed=0)
    for x in np.linspace(0, 1, 20):
        study.add({"x": x, "kind": "ab"[len(study.trials) % 2]}, (x - 0.3) ** 2)
    assert study.ask().params["kind"] == "c"


@pytest.mark.slow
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


def test_a_best_that_a_missing_function_might_reject_is_not_given_in_silence(tmp_path):
    study = bo.Study(LINE, path=tmp_path / "study.db", feasible=lambda params: params["x"] < 0.5)
    study.tell(study.ask(), 2.0)
    study.add({"x": 0.9}, 1.0)
    with pytest.warns(UserWarning, match=r"trial 1 .* `feasible`"):
        assert bo.Study.open(tmp_path / "study.db", strict=False).best
