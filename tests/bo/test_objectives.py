"""Several objectives, targets and bounds."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from bayeszoo import bo
from bayeszoo.inference import TrainingSettings

LINE = {"x": bo.Float(0, 1)}
SQUARE = {"x": bo.Float(0, 1), "z": bo.Float(0, 1)}
TRADE = {"yield": "maximize", "cost": "minimize"}


def told(objectives, *results, **options):
    study = bo.Study(LINE, objectives=objectives, seed=0, **options)
    for index, result in enumerate(results):
        study.add({"x": index / 10}, dict(zip(objectives, result, strict=True)))
    return study


def trade(params):
    """The front is z = 0.8, at every x."""
    waste = 4 * (params["z"] - 0.8) ** 2
    return {"yield": 100 * (params["x"] - waste), "cost": params["x"] ** 2 + waste}


def test_a_volume_is_in_the_users_units_and_directions():
    study = told(TRADE, (60, 2), (80, 4), (50, 4.5))
    assert study.hypervolume({"yield": 50, "cost": 5}) == 50
    assert [trial.number for trial in study.pareto] == [0, 1]
    assert (study.trials[0].value, study.trials[0].values) == (None, {"yield": 60, "cost": 2})
    assert told(TRADE, (60, 0)).hypervolume() > 0
    assert told(TRADE).hypervolume() == 0
    for name in ("best", "direction"):
        with pytest.raises(ValueError, match="pareto"):
            getattr(study, name)
    assert study.only("cost").best.number == 0


def test_twins_are_both_on_the_front():
    study = told(dict.fromkeys("abc", "minimize"), (1, 2, 3), (2, 3, 1), (3, 1, 2), (1, 2, 3))
    assert study.hypervolume(dict.fromkeys("abc", 4.5)) == 25.875
    assert len(study.pareto) == 4


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_result_that_is_not_finite_stays_off_the_front_and_informs_the_others(bad):
    study = told(TRADE, (60, 2), (80, 4), (70, 3.5), (99, bad))
    assert [trial.number for trial in study.pareto] == [0, 1, 2]
    assert 0 < study.hypervolume() < math.inf
    assert list(study.leave_one_out(objective="yield").index) == [0, 1, 2, 3]
    assert study.ask().note is None


def test_an_infeasible_trial_neither_joins_the_front_nor_removes_another():
    study = told(TRADE)
    study.add({"x": 0}, {"yield": 60, "cost": 2}, constraints={"memory": -0.5})
    study.add({"x": 1}, {"yield": 99, "cost": 1}, constraints={"memory": 0.5})
    assert [trial.number for trial in study.pareto] == [0]


@pytest.mark.slow
@pytest.mark.parametrize("acquisition", ["log_ei", "confidence_bound", "thompson"])
def test_the_search_finds_the_front(acquisition):
    study = bo.Study(SQUARE, objectives=TRADE, acquisition=acquisition, seed=0).optimize(trade, 22)
    late = pd.DataFrame(trial.params for trial in study.trials[12:])
    assert np.median(np.abs(late["z"] - 0.8)) < 0.06
    assert np.ptp(late["x"]) > 0.5
    assert {trial.note for trial in study.trials} == {None}


def test_a_batch_spreads_along_the_front():
    study = bo.Study(SQUARE, objectives=TRADE, seed=0, initial_trials=16).optimize(trade, 16)
    assert np.diff(sorted(trial.params["x"] for trial in study.ask_batch(4))).min() > 0.05


@pytest.mark.slow
def test_six_objectives_are_served_by_scalarisations():
    def six(params):
        return {f"f{k}": (params["x"] - k / 5) ** 2 + (params["z"] - 0.8) ** 2 for k in range(6)}

    study = bo.minimize(six, SQUARE, 18, objectives={f"f{k}": bo.Objective() for k in range(6)})
    assert np.median([abs(trial.params["z"] - 0.8) for trial in study.trials[10:]]) < 0.08


def test_asks_move_towards_a_threshold_that_nothing_has_reached():
    objectives = {"yield": bo.Objective("maximize", threshold=90), "cost": "minimize"}
    study = told(objectives, *[(10 * k, 3) for k in range(6)])
    assert (study.hypervolume(), [trial.number for trial in study.pareto]) == (0, [5])
    assert study.ask().params["x"] > 0.8


def test_a_target_is_approached_and_predicted_as_measured():
    study = bo.Study(LINE, objectives={"pH": bo.Objective(target=7)}, seed=0)
    for x in (0, 0.04, 0.1, 0.92, 0.96, 1):
        study.add({"x": x}, 14 * x)
    assert study.best.params == {"x": 0.1}
    assert study.predict([{"x": 0.98}])["mean"].item() == pytest.approx(13.7, abs=0.3)
    assert study.ask().params["x"] == pytest.approx(0.5, abs=0.1)


def test_predictions_keep_to_the_bounds():
    bounded = {"yield": bo.Objective("maximize", bounds=(0, 100))}
    study = told(bounded, (20,), (50,), (80,), (97,))
    table = study.predict([{"x": 0.35}, {"x": 0.9}])
    assert (table["upper"].max(), table["lower"].min() >= 0) == (100, True)
    assert (study.best.value, study.best.values, study.direction) == (97, {"yield": 97}, "maximize")


def test_each_objective_has_its_own_model_and_all_is_stored(tmp_path, quadratic):
    path = tmp_path / "study.db"
    objectives = {"yield": "maximize", "cost": bo.Objective(target=2, threshold=5, model=quadratic)}
    study = bo.Study(SQUARE, objectives=objectives, path=path, seed=0)
    study.optimize(lambda p: {"value": trade(p), "noise": {"yield": 0.5}, "info": {"by": "A"}}, 6)
    with pytest.raises(ValueError, match="_quadratic"):
        bo.Study.open(path)
    again = bo.Study.open(path, model={"cost": quadratic})
    assert (again.trials, again.objectives) == (study.trials, study.objectives)
    assert again.model["cost"] is quadratic
    assert again.model_name == "NearlyAdditiveGP, _quadratic"
    with pytest.raises(ValueError, match="directions conflict"):
        bo.Study(SQUARE, objectives=objectives | {"yield": "minimize"}, path=path)
    with pytest.raises(ValueError, match="add_table"):
        bo.Study(SQUARE, objectives={"yield": "maximize"}, path=path)
    with pytest.raises(ValueError, match="objective="):
        again.predict([{"x": 0, "z": 0}])


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (3.0, "a number for each"),
        ({"yield": 1, "cots": 2}, "Did you mean 'cost'"),
        ({"yield": 1, "cost": "2"}, "'cost' must be one number"),
    ],
)
def test_a_bad_result_leaves_the_trial_pending(result, cause):
    study = told(TRADE)
    with pytest.raises((TypeError, ValueError), match=cause):
        study.tell(study.ask(), result)
    assert study.tell(0, math.nan).state == "failed"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bo.Objective("maximize", target=1), "not both"),
        (lambda: bo.Objective(bounds=(1, 0)), "lower"),
        (lambda: bo.Objective(target=5, bounds=(0, 1)), "within the bounds"),
        (lambda: bo.Study(LINE, objectives={"x": "minimize"}), "both a parameter and"),
        (lambda: bo.Study(LINE, objectives={"a": "up"}), "Objective 'a'"),
        (lambda: bo.Study(LINE, objectives=["a", "b"]), "must look like"),
        (lambda: bo.Study(LINE, objectives=TRADE, direction="minimize"), "conflict"),
    ],
)
def test_bad_objectives_are_refused(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_the_front_plot_marks_a_result_beyond_its_edge():
    study = told(TRADE, *[(60 + k, 1 + k) for k in range(9)], (62, 1e9))
    (ax,) = bo.plots.front(study)
    (line,) = (line for line in ax.lines if line.get_label() == "off the scale")
    assert line.get_xydata().tolist() == [[62, ax.get_ylim()[1]]]
    pyplot.close("all")


@pytest.mark.slow
def test_the_plots_show_the_front_and_one_reference():
    study = bo.Study(SQUARE, objectives=TRADE, seed=0).optimize(trade, 10)
    (ax,) = bo.plots.front(study)
    (line,) = (line for line in ax.lines if line.get_label() == "front")
    assert line.get_xydata().tolist() == [list(trial.values.values()) for trial in study.pareto]
    volumes = bo.plots.progress(study).lines[0].get_ydata()
    assert volumes[-1] == study.hypervolume()
    assert np.all(np.diff(volumes) >= 0)
    assert len(bo.plots.overview(study).axes) == 2 + 2 * 3
    with pytest.raises(ValueError, match="only"):
        bo.plots.slices(study)
    pyplot.close("all")


@pytest.mark.slow
def test_a_history_of_several_objectives_gives_a_model_for_each(tmp_path):
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.random((96, 2)), columns=["x", "z"])
    table = points.assign(**trade(points), task=np.arange(96) % 4)
    table.loc[3, "cost"] = np.nan
    history = bo.read_history(table, SQUARE, objectives=TRADE, task="task")
    assert [len(history.only(name).to_frame()) for name in TRADE] == [96, 95]
    bo.learn(history, settings=TrainingSettings(steps=300)).save(tmp_path / "model.zip")
    bo.Study(SQUARE, model=bo.load_model(tmp_path / "model.zip"), path=tmp_path / "s.db", seed=0)
    study = bo.Study.open(tmp_path / "s.db").optimize(trade, 4)
    assert study.objectives == history.objectives
    assert np.median([abs(trial.params["z"] - 0.8) for trial in study.trials]) < 0.15
    assert bo.read_history(tmp_path / "s.db").objectives == history.objectives
    assert bo.read_history(study, objective="yield").direction == "maximize"
    models, near = bo.load_model(tmp_path / "model.zip"), {"cost": bo.Objective(target=0.5)}
    assert bo.Study(SQUARE, model=models, objectives={"cost": "minimize"}).model is models["cost"]
    history = bo.read_history(table, SQUARE, objectives=near, task="task")
    aimed = bo.Study(SQUARE, model=bo.learn(history, settings=TrainingSettings(steps=300)))
    assert aimed.objectives["cost"].target == 0.5


def test_a_stored_target_stays_when_only_the_bounds_are_given(tmp_path):
    for objective in (bo.Objective(target=7), bo.Objective(bounds=(0, 14))):
        study = bo.Study(SQUARE, objectives={"pH": objective}, path=tmp_path / "s.db")
    assert study.objectives["pH"] == bo.Objective(target=7, bounds=(0, 14))
    with pytest.raises(ValueError, match="Nothing can beat the threshold"):
        bo.Objective("minimize", bounds=(0, None), threshold=0)
