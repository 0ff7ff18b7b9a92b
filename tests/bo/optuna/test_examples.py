"""The two Optuna examples, and the sampler with the model that one of them learns."""

import pickle
import runpy
from functools import partial
from pathlib import Path
from unittest import mock

import optuna
import pytest

from bayeszoo.bo.optuna import Sampler


def run(name):
    verbosity = optuna.logging.get_verbosity()
    try:
        return runpy.run_path(str(Path(__file__).parents[3] / "examples" / name))
    finally:
        optuna.logging.set_verbosity(verbosity)


@pytest.fixture(scope="module")
def example():
    return run("optuna_history.py")


@pytest.fixture
def study(example):
    return optuna.create_study(sampler=Sampler(example["model"], seed=1))


def test_one_changed_line_finds_the_optimum():
    assert run("optuna_sampler.py")["study"].best_value < 5e-3


@pytest.mark.slow
def test_a_database_gives_one_task_for_each_study(example):
    history = example["history"]
    assert history.to_frame().groupby("task").size().tolist() == [25] * 4
    assert history.direction == "minimize"
    assert history.space["rate"].log


def test_trial_zero_already_uses_the_history(example, study):
    study.optimize(partial(example["objective"], shift=0.0), n_trials=1)
    good = example["history"].to_frame()["value"].quantile(0.1)  # of points drawn at random
    assert study.trials[0].value < good
    assert example["study"].trials[0].value < good


def test_a_learned_model_keeps_to_the_objectives_narrower_range(study):
    assert 1e-3 <= study.ask().suggest_float("rate", 1e-3, 1.0, log=True) < 1e-2


def test_a_learned_model_is_pickled_with_its_study(example):
    original = example["study"]
    restored = pickle.loads(pickle.dumps(original))
    for each in (original, restored):
        each.optimize(partial(example["objective"], shift=0.0), n_trials=1)
    assert restored.trials[-1].params == original.trials[-1].params


def test_a_learned_parameter_is_searched_only_until_a_trial_does_without_it(study):
    def planned(name):  # a newcomer comes from the design, so nothing is compiled
        trial = study.ask()
        trial.suggest_float(name, 0, 1)
        return study.sampler._plans[study.study_name, trial.number].space.keys()

    assert planned("momentum") == {"rate", "dropout", "momentum"}
    rate = {"rate": optuna.distributions.FloatDistribution(1e-3, 1.0, log=True)}
    study.add_trial(optuna.create_trial(params={"rate": 0.01}, distributions=rate, value=1.0))
    with mock.patch.object(Sampler, "sample_relative", return_value={}):
        assert "dropout" not in planned("decay")


def test_the_direction_must_be_the_learned_one(example):
    study = optuna.create_study(direction="maximize", sampler=Sampler(example["model"]))
    with pytest.raises(ValueError, match="directions conflict"):
        study.ask().suggest_float("dropout", 0.0, 0.8)
