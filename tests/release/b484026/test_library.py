"""What the names that this release added give back, and what their options mean."""

import math

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import handlers

from bayeszoo import bo, inference, models
from tests.release.b484026.recipes import constraints_of
from tests.release.recipes import POOL, SQUARE, bowl, quadratic

GOALS = {"yield": "maximize", "pH": bo.Objective(target=7)}


def test_a_trials_new_fields():
    study = bo.Study(SQUARE, seed=0)
    asked = study.ask(fixed={"y": 0.5})
    assert (asked.params["y"], asked.fixed, asked.planned) == (0.5, ("y",), None)
    assert (asked.values, asked.info, asked.curve, asked.finished) == ({}, {}, {}, None)
    assert study.report(asked, 1, 4.0) is True
    told = study.tell(asked, 3, constraints={"cost": -1}, info={"lot": "A"}, params={"x": 0.2})
    assert (told.value, told.values, told.curve) == (3, {"value": 3}, {1: 4.0})
    assert (told.constraints, told.feasible, told.info) == ({"cost": -1}, True, {"lot": "A"})
    assert told.planned == asked.params
    assert asked.started == told.started <= told.finished
    assert told.started.utcoffset().total_seconds() == 0

    study.add(POOL[0], 1, constraints={"cost": 1})
    assert study.eligible == study.pareto == [study.best] == [told]
    with pytest.raises(ValueError, match="correct"):
        study.drop_batch([0, 1])
    assert [trial.state for trial in study.drop_batch([0, 1], correct=True)] == ["dropped"] * 2


def test_what_a_study_says_of_itself():
    study = bo.Study(SQUARE, rules=["x + y <= 1"], seed=4)
    assert (study.rules, study.seed, study.model_name) == (["x + y <= 1"], 4, "NearlyAdditiveGP")
    assert study.objectives == {"value": bo.Objective("minimize")}
    assert type(bo.Study(SQUARE, model="GP").model) is models.GP
    assert bo.Study(SQUARE, model="RateGP").has_objective_site
    assert not study.has_objective_site


def test_several_objectives():
    study = bo.Study(SQUARE, objectives=GOALS, seed=0)
    for point, (gain, ph) in zip(POOL, [(3, 9), (1, 6), (1, 4), (5, math.nan)], strict=False):
        study.add(point, {"yield": gain, "pH": ph}, noise={"pH": 0.1})
    first = study.trials[0]
    assert (first.value, first.values, first.noise) == (None, {"yield": 3, "pH": 9}, {"pH": 0.1})
    assert sorted(trial.number for trial in study.pareto) == [0, 1]
    assert study.hypervolume({"yield": 0, "pH": 10}) == pytest.approx(3 * 1 + 1 * 1)
    assert (study.only("pH").best.value, study.only("pH").best.noise) == (6, 0.1)
    with pytest.raises(ValueError, match="several"):
        _ = study.best

    history = bo.read_history(study.to_frame()[:3], SQUARE, objectives=GOALS)
    assert history.objectives == study.objectives
    assert list(history.only("pH").to_frame()["pH"]) == [9, 6, 4]


def test_an_objective_may_report_and_return_more():
    def train(params, report):
        assert report(1, 2.0) is True
        return {"value": 1.0, "constraints": [-1, 0], "info": {"epochs": params["epochs"]}}

    space = {"x": bo.Float(0, 1), "epochs": bo.Fidelity(1, 9, incremental=True)}
    (trial,) = bo.minimize(train, space, 1).trials
    assert (trial.curve[1], trial.value, trial.info) == (2.0, 1.0, {"epochs": 9})
    assert constraints_of(trial) == {"0": -1, "1": 0}


def test_only_a_result_at_the_top_fidelity_is_the_best():
    study = bo.Study({"x": bo.Float(0, 1), "mesh": bo.Fidelity(1, 20, levels=[1, 20])})
    study.add({"x": 0.1, "mesh": 1}, 0.0)
    assert study.best is None
    study.add({"x": 0.2}, 1.0)
    assert study.best.params == {"x": 0.2, "mesh": 20}


def test_guesses_levels_and_shared_values():
    space = {"heat": bo.Levels([60, 80, 150], guess=80), "n": bo.Int(1, 99, guess=7)}
    study = bo.Study(space | {"kind": bo.Choice(["a", "b"], guess="b")}, seed=0)
    assert study.ask().params == {"heat": 80, "n": 7, "kind": "b"}
    (heat,) = {trial.params["heat"] for trial in study.ask_batch(3, shared=["heat"])}
    assert heat in (60, 80, 150)


def test_a_sheet_and_a_table():
    study = bo.Study(SQUARE, seed=0)
    sheet = study.to_sheet(study.ask_batch(2))
    assert list(sheet["number"]) == [0, 1]
    study.tell_table(sheet.assign(value=[1.0, None]))
    with pytest.raises(ValueError, match="correct"):
        study.tell_table(sheet.assign(value=[2.0, None]))
    study.tell_table(sheet.assign(Yield=[2.0, None]), objective="Yield", correct=True)
    assert [(t.state, t.value) for t in study.trials] == [("complete", 2), ("pending", None)]

    table = pd.DataFrame(POOL[:2]).assign(value=[3, 4])
    study.add_table(table, again=False)
    with pytest.raises(ValueError, match="again"):
        study.add_table(table, again=False)
    assert study.add_table(table, again=True).kept == 2


def test_a_copy_for_optuna():
    study = bo.Study(SQUARE, direction="maximize")
    study.add(POOL[0], 1.0)
    study.add(POOL[1], 2.0)
    copy = study.to_optuna(name="mine")
    assert (copy.study_name, copy.best_params, copy.best_value) == ("mine", POOL[1], 2.0)


def test_the_new_questions_to_the_model():
    """The model and the rows are those of the first release's test, so they share compiled code."""
    study = bo.Study(SQUARE, model=quadratic, scaling="raw", seed=0)
    study.add_table(pd.DataFrame(POOL).assign(value=list(map(bowl, POOL))))
    assert np.all(study.predict(POOL, noisy=False)["sd"] < 0.2)

    left_out = study.leave_one_out()
    assert list(left_out.index) == list(range(len(POOL)))
    assert list(left_out["mean"]) == pytest.approx(list(left_out["value"]), abs=0.3)
    shares = study.importance()
    assert set(shares) >= {"main", "total", "lower", "upper"}
    assert shares.loc[["x", "y"], "main"].sum() == pytest.approx(1, abs=0.15)
    assert study.interactions().loc["x", "y"] < 0.1

    assert study.recommend(fixed={"x": 0.1}).params["x"] == 0.1
    untried = study.recommend(fixed={"x": 0.25})
    assert (untried.number, untried.params["x"]) == (None, 0.25)
    assert untried.params["y"] == pytest.approx(-0.3, abs=0.2)
    room = study.headroom()
    assert 0 <= room.mean <= room.upper
    assert (room.doubt is None) == math.isfinite(room.upper)


def test_a_fit_from_draws_with_params_info_and_an_objective():
    def doses(x, y=None, *, params, info):
        slope = numpyro.sample("slope", dist.Normal(0, 10))
        effect = numpyro.deterministic("objective", slope * params["dose"])
        numpyro.sample("y", dist.Normal(effect + info["baseline"], 1), obs=y)

    x, info = pd.DataFrame({"dose": [1.0, 2.0, 3.0]}), {"baseline": np.array([0.0, 1.0, 0.0])}
    fit = inference.from_samples(doses, x, [2, 5, 6], {"slope": np.array([1.0, 3.0])}, info=info)
    assert isinstance(fit, inference.Fit)
    assert fit.samples["objective"].tolist() == [[1, 2, 3], [3, 6, 9]]
    assert fit.sample(x, 0, info=info).shape == (2, 3)


def test_a_latent_gp_has_its_two_sites():
    def model():
        return models.latent_gp("f", models.RBF(1.0, 4.0), np.zeros((1, 1)), mean=1.0)

    with jax.enable_x64(True):
        sites = handlers.trace(handlers.substitute(model, {"f_white": np.ones(1)})).get_trace()
    assert (sites["f_white"]["type"], sites["f"]["type"]) == ("sample", "deterministic")
    assert np.asarray(sites["f"]["value"]) == pytest.approx([1 + 2], 1e-3)
