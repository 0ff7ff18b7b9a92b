"""Other tools' exports, and studies read directly."""

import math
import sqlite3
from contextlib import closing

import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from bayeszoo import bo
from bayeszoo.bo.learning.history import read_history
from bayeszoo.bo.optuna.distributions import infer_space, parameter_from_distribution
from bayeszoo.bo.space import Space

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SPACE = {
    "rate": bo.Float(1e-4, 1, log=True),
    "kernel": bo.Choice(["rbf", "poly", None]),
    "degree": bo.Int(2, 5, when={"kernel": ["poly"]}),
    "number": bo.Int(1, 3),  # Optuna's export has a column of its own by this name
}


def objective(trial):
    rate = trial.suggest_float("rate", 1e-4, 1, log=True)
    kernel = trial.suggest_categorical("kernel", ["rbf", "poly", None])
    if trial.number == 3:
        raise ArithmeticError
    if kernel == "poly":
        rate += trial.suggest_int("degree", 2, 5)
    trial.report(rate * trial.suggest_int("number", 1, 3), 0)
    if trial.number == 5:
        raise optuna.TrialPruned
    return rate


def searched(function=objective, seed=0, trials=20, **options):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed), **options)
    study.optimize(function, trials, catch=ArithmeticError)
    return study


def assert_same_trials(task, study):
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert task.params == [trial.params for trial in complete]
    assert task.values.tolist() == [trial.value for trial in complete]


def test_optuna_table(tmp_path):
    study = searched()
    study.ask()
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    frames = [study.trials_dataframe(multi_index=multi) for multi in (False, True)]
    for source in (tmp_path / "trials.csv", *frames):
        history = read_history(source, SPACE, objective="value", direction="minimize")
        assert_same_trials(*history.tasks.values(), study)
        assert set(history.report.dropped) == {
            "the trial failed",
            "the trial is pruned",
            "the trial is running",
        }


def test_optuna_database_is_read_and_left_alone(tmp_path):
    path = tmp_path / "optuna.db"
    options = {"storage": f"sqlite:///{path}", "direction": "maximize", "trials": 12}
    studies = [searched(seed=seed, study_name=name, **options) for seed, name in enumerate("ab")]
    optuna.create_study(storage=options["storage"], study_name="empty", direction="maximize")
    before = path.read_bytes()
    for source in (studies, path, options["storage"], tmp_path):
        history = read_history(source)
        assert (dict(history.space), history.direction) == (SPACE, "maximize")
        assert list(history.tasks) == ["a", "b"]
        assert_same_trials(history.tasks["b"], studies[1])
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
    with pytest.raises(ValueError, match="Pass one study"):
        bo.Study(SPACE).add_table(path)
    with pytest.raises(ValueError, match="directions conflict"):
        read_history(path, direction="minimize")


def test_reading_never_sets_up_a_database(tmp_path):
    path = tmp_path / "other.db"
    with pytest.raises(FileNotFoundError):
        read_history(f"sqlite:///{path}")
    assert not path.exists()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE samples (name TEXT)")
    before = path.read_bytes()
    with pytest.raises(ValueError, match="nor an Optuna database"):
        read_history(f"sqlite:///{path}")
    assert path.read_bytes() == before


def test_one_of_several_objectives():
    study = searched(lambda t: (t.suggest_float("x", 0, 1), 2), directions=["minimize", "maximize"])
    assert list(read_history(study).to_frame()) == ["task", "x", "values_0", "values_1"]
    with pytest.raises(ValueError, match="2 objectives"):
        read_history(study, objective="loss")
    history = read_history(study, objective="values_1")
    assert history.direction == "maximize" and set(history.to_frame().value) == {2}


def test_distributions():
    assert parameter_from_distribution(FloatDistribution(0, 1, step=0.25)) == bo.Float(
        0, 1, step=0.25
    )
    assert parameter_from_distribution(IntDistribution(1, 9, log=True)) == bo.Int(1, 9, log=True)
    assert parameter_from_distribution(CategoricalDistribution([1, "1", 1])) == bo.Choice([1, "1"])


def test_inferred_ranges_and_conditions():
    def network(trial):
        trial.suggest_int("seed", 0, 900)
        trial.suggest_float("rate", 0, 1 if trial.number < 5 else 2)
        layers = trial.suggest_int("layers", 1, 4)
        for layer in range(layers):
            trial.suggest_int(f"width_{layer}", 8, 64, step=8)
        if trial.suggest_categorical("solver", ["sgd", "adam"]) == "sgd":
            if trial.suggest_categorical("momentum", [True, False]):
                trial.suggest_float("beta", 0, 1)
            if layers > 2:
                trial.suggest_float("clip", 0, 1)
        if trial.number > 30:
            trial.suggest_float("added_later", 0, 1)
        return 0

    space = infer_space(searched(network, trials=60).trials)
    assert space["rate"] == bo.Float(0, 2)
    assert {name: p.when for name, p in space.items() if p.when} == {
        "width_1": {"layers": [2, 3, 4]},
        "width_2": {"layers": [3, 4]},
        "width_3": {"layers": [4]},
        "momentum": {"solver": ["sgd"]},
        "beta": {"momentum": [True]},
        "clip": {"solver": ["sgd"], "layers": [3, 4]},
    }


def test_scikit_learn(tmp_path):
    grid = {"max_depth": [None, 2], "class_weight": [None, {0: 2}], "min_samples_leaf": [1, 9]}
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=2)
    results = search.fit(*load_iris(return_X_y=True)).cv_results_
    space = {name: bo.Choice(options) for name, options in grid.items()}
    pd.DataFrame(results).to_csv(tmp_path / "cv.csv")
    for source in (results, [results], pd.DataFrame(results), tmp_path / "cv.csv"):
        history = read_history(source, space, objective="mean_test_score", direction="maximize")
        (task,) = history.tasks.values()
        assert task.params == results["params"]
        assert task.values.tolist() == results["mean_test_score"].tolist()


class ReLU:
    pass


@pytest.mark.parametrize("budget", ["n_resources", "training_iteration"])
def test_mixed_budgets(budget):
    frame = pd.DataFrame({"x": [0.1, 0.2], "value": [1, 2], budget: [10, 30], "run": ["a", "b"]})
    with pytest.warns(UserWarning, match=f"'{budget}' varies within task 'table'"):
        read_history(frame, {"x": bo.Float(0, 1)}, direction="minimize")
    read_history(frame, {"x": bo.Float(0, 1)}, direction="minimize", task="run")


def test_our_own_studies(tmp_path):
    space = Space({"value": bo.Float(0, 1), "label": bo.Choice([None, 1, "1", "", (1, 2)])})
    points = [{"value": 0.5, "label": label} for label in space["label"].options]
    live = bo.Study(space, direction="maximize", path=tmp_path / "old.db")
    for value, point in enumerate(points):
        live.add(point, value, noise=0.1, constraints=[-1.0])
    live.add(points[0], math.nan)
    live.enqueue(points[1])
    live.drop(live.enqueue(points[2]))
    for source in (tmp_path / "old.db", live):
        history = read_history(source)
        (task,) = history.tasks.values()
        assert (task.params, task.values.tolist()) == (points, [0, 1, 2, 3, 4])
        assert (history.space, history.direction) == (space, "maximize")
        report = (copy := bo.Study(space, direction="maximize")).add_table(source)
        assert [trial.state for trial in copy.trials[4:]] == ["complete", "failed"]
        assert len(report.dropped["it has no result"]) == 1
        assert (copy.trials[0].noise, copy.trials[0].constraints) == (0.1, {"0": -1})


def test_a_study_is_read_into_another_space():
    def tuned(trial):
        trial.suggest_categorical("layers", ["[32, 32]"])
        trial.suggest_categorical("act", ["relu"])
        trial.suggest_int("seed", 0, 9)
        return trial.suggest_categorical("lr", [0.5]) * trial.suggest_int("model/Depth", 2, 2)

    space = {
        "rate": bo.Float(0, 1),
        "depth": bo.Int(1, 5),
        "layers": bo.Choice([(32, 32), (64,)]),
        "act": bo.Choice([ReLU, None]),
    }
    history = read_history(searched(tuned, trials=1), space, columns={"lr": "rate"})
    (task,) = history.tasks.values()
    assert task.params == [{"rate": 0.5, "depth": 2, "layers": (32, 32), "act": ReLU}]
    assert "not in the space: 'seed'" in str(history.report)


def test_a_studys_constraints_keep_their_meaning():
    def limited(trial):
        for name in sorted(["a", "b"], reverse=trial.number == 1):
            trial.set_constraint(name, {"a": -1, "b": 2}[name])
        return trial.suggest_float("x", 0, 1)

    space = {"x": bo.Float(0, 1)}
    study, other = bo.Study(space), bo.Study(space)
    study.add_table(searched(limited, trials=2))
    assert [trial.constraints for trial in study.trials] == [{"a": -1, "b": 2}] * 2
    unmet = bo.Study(space)
    unmet.add({"x": 0.5}, 0, constraints=[math.nan])
    other.add_table(unmet)
    assert not other.trials[0].feasible
