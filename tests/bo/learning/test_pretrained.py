"""The models that ship with the package, and the ways in which users write a library's space."""

import sys
from importlib.resources import files

import numpy as np
import optuna
import pytest

from bayeszoo import bo
from bayeszoo.bo.optuna import Sampler
from bayeszoo.bo.space.encoding import Encoding

SPACE = {"eta": bo.Float(1e-3, 1, log=True), "max_depth": bo.Int(1, 10), "dropout": bo.Float(0, 1)}


def seen(name, space, point, held=None):
    """The point as the pretrained model sees it, and how new it is to that model."""
    model, encoding = bo.pretrained(name), Encoding(space)
    matching = model.for_space(space, held)._function.matching
    columns, novelty = matching(encoding.columns(encoding.codes([point])))
    return np.asarray(columns[0]), float(novelty[0])


def test_each_has_a_default_for_every_parameter_and_all_are_small():
    for name in bo.pretrained():
        model = bo.pretrained(name)
        assert model.direction is None and model.held.keys() == model.space.keys()
        assert {*model.aliases.values(), *model.synonyms, *model.saturating} <= model.space.keys()
    folder = files("bayeszoo.bo.learning.pretrained")
    assert sum(len(f.read_bytes()) for f in folder.iterdir() if f.is_file()) < 3e6
    assert not {"xgboost", "lightgbm"} & sys.modules.keys()


def test_a_misspelt_name_is_corrected():
    for use in (bo.pretrained, Sampler, lambda name: bo.Study(SPACE, model=name)):
        with pytest.raises((ValueError, TypeError), match="Did you mean 'xgboost'"):
            use("xgbost")


@pytest.mark.parametrize(
    ("library", "name", "parameter", "value", "plain_name", "plain_value"),
    [
        ("xgboost", "model__eta", bo.Float(0.01, 0.3), 0.1, "learning_rate", 0.1),
        ("xgboost", "alpha", bo.Float(1e-8, 1, log=True), 1e-8, "reg_alpha", 1e-3),
        ("xgboost", "gamma", bo.Float(0, 5), 0.0, "gamma", 1e-3),
        ("xgboost", "n_estimators", bo.Choice([50, 200]), 200, "n_estimators", 200),
        ("lightgbm", "max_depth", bo.Int(-1, 12), -1, "max_depth", 24),
        ("lightgbm", "max_depth", bo.Int(-1, 12), 3, "max_depth", 3),
        ("random_forest", "max_features", bo.Choice(["sqrt", None]), None, "max_features", 1.0),
        ("mlp", "mlpclassifier__lr", bo.Choice([0.01, 0.1]), 0.01, "learning_rate_init", 0.01),
        ("mlp", "hidden_layer_sizes", bo.Choice([(9,), (40, 20)]), (40, 20), None, 60),
    ],
)
def test_other_ways_to_write_a_value(library, name, parameter, value, plain_name, plain_value):
    plain_name = plain_name or name
    plain = {plain_name: bo.pretrained(library).space[plain_name]}
    columns, novelty = seen(library, {name: parameter}, {name: value})
    assert columns == pytest.approx(seen(library, plain, {plain_name: plain_value})[0], abs=1e-5)
    assert novelty == pytest.approx(0, abs=1e-5)


def test_what_is_left_out_is_at_the_default_unless_it_is_held():
    space, depth = {"eta": SPACE["eta"]}, {"max_depth": bo.Int(1, 24)}
    for held, value in [(None, 24), ({"max_depth": 3}, 3), ({"max_depth": -1}, 24)]:
        both, _ = seen("lightgbm", space | depth, {"eta": 0.1, "max_depth": value})
        assert seen("lightgbm", space, {"eta": 0.1}, held)[0] == pytest.approx(both, abs=1e-5)


def boosting(trial):
    trial.suggest_float("dropout", 0, 1)  # which is not XGBoost's
    trial.suggest_float("eta", 1e-4, 1, log=True)
    trial.suggest_int("max_depth", 1, 5)
    trial.suggest_float("alpha", 0, 50)


def test_optunas_first_trial_is_the_librarys_default():
    study = optuna.create_study(sampler=Sampler("xgboost", seed=0))
    first, second = study.ask(), study.ask()  # as two workers start
    for trial in (first, second):
        boosting(trial)
    wanted = {"eta": pytest.approx(0.3), "max_depth": 5, "alpha": 0}
    assert {name: first.params[name] for name in wanted} == wanted
    assert second.params["eta"] != first.params["eta"]


def carried(name, space):
    return bo.pretrained(name).for_space(space).report.carried


@pytest.mark.parametrize("name", ["n_estimators", "num_boost_round", "xgb__n_estimators"])
def test_a_fidelity_is_held_at_its_top_under_any_name(name):
    assert "n_estimators = 1000" in carried("xgboost", SPACE | {name: bo.Fidelity(10, 1000)})


def test_of_two_steps_with_one_parameter_the_estimators_is_carried_over():
    rate = bo.Float(0.01, 1)
    text = carried("xgboost", {"scaler__gamma": rate, "xgb__gamma": rate})
    assert "history: xgb__gamma (as gamma)." in text and "results: scaler__gamma." in text
    with pytest.raises(ValueError, match=r"both stand for 'gamma'\. Rename"):
        carried("xgboost", {"a__gamma": rate, "b__gamma": rate})


@pytest.mark.parametrize(
    ("library", "name", "parameter"),
    [
        ("mlp", "hidden_layer_sizes", bo.Choice(["32", "64,32"])),
        ("mlp", "activation", bo.Choice(["identity", "gelu"])),
        ("random_forest", "min_samples_leaf", bo.Float(0.001, 0.5)),
        ("random_forest", "max_features", bo.Int(1, 30)),
        ("random_forest", "tfidf__max_features", bo.Int(1000, 50_000)),
    ],
)
def test_values_that_the_history_cannot_tell_apart_are_learned_anew(library, name, parameter):
    model = bo.pretrained(library).for_space({name: parameter})
    assert "Carried" not in model.report.carried
    assert f"learned anew: {name}." in model.report.carried
    assert len(model._function.matching.unseen) == len(Encoding({name: parameter}).owners)


def test_only_a_near_miss_is_taken_for_a_slip():
    others = dict.fromkeys(["max_bin", "max_leaves", "colsample_bynode"], bo.Float(0.1, 1))
    assert "Did you mean" not in carried("xgboost", {"eta": SPACE["eta"]} | others)
    assert "mean 'max_depth'" in carried("xgboost", {"eta": SPACE["eta"], "max_dept": bo.Int(1, 9)})


def test_among_several_objectives_it_must_be_told_its_own():
    with pytest.raises(ValueError, match=r"model=\{'auc': model\}"):
        bo.Study(SPACE, objectives={"auc": "maximize", "seconds": "minimize"}, model="xgboost")


def test_optuna_goes_on_while_no_trial_has_taken_the_librarys_branch():
    study = optuna.create_study(sampler=Sampler("xgboost", seed=0))
    with pytest.warns(UserWarning, match=r"knows none of the parameters \['svc_c'\]"):
        study.optimize(lambda trial: trial.suggest_float("svc_c", 0, 1), n_trials=3)
    assert len({trial.value for trial in study.trials}) == 3
