"""What real problems bring, each with the default model and with a user's own."""

import math

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import gmean

from bayeszoo import bo

SQUARE = {"x": bo.Float(0, 1), "y": bo.Float(0, 1)}


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.6) ** 2


def dip(params):
    """For tests of the search: the design of seed 0 happens to hit the bottom of `bowl`."""
    return (params["x"] - 0.8) ** 2 + (params["y"] - 0.27) ** 2


def points(trials):
    return np.array([[trial.params["x"], trial.params["y"]] for trial in trials])


def started(model, count=12, **options):
    """A study that holds `count` results of the bowl, from the design."""
    study = bo.Study(SQUARE, model=model, seed=0, initial_trials=count, **options)
    return study.optimize(bowl, count)


def with_and_without_model(run, objective, space, design=7, budget=12, **options):
    """Two lists of studies, one a seed: as given, and with the design alone."""
    return [
        [run(objective, space, budget, seed=s, initial_trials=count, **options) for s in range(3)]
        for count in (design, budget)
    ]


def margin(guided, blind, regret=dip, pick=min):
    """How many times lower the regret is with the model, for a `pick` of the last five trials."""

    def typical(studies):
        return gmean([pick([regret(t.params) for t in s.trials[-5:]]) + 1e-4 for s in studies])

    return typical(blind) / typical(guided)  # the floor keeps one lucky seed from deciding


def test_maximize(either_model):
    guided, blind = with_and_without_model(
        bo.maximize, lambda params: 5 - dip(params), SQUARE, model=either_model
    )
    assert margin(guided, blind) > 5
    study = guided[0]
    assert study.best.value == max(trial.value for trial in study.trials)
    assert study.predict([{"x": 0.8, "y": 0.27}])["mean"][0] == pytest.approx(5, abs=0.05)
    assert dip(study.recommend().params) < 0.02


@pytest.mark.slow
def test_conditional_parameters(either_model):
    def objective(params):
        return dip(params) if params["depth"] == 2 else 0.3

    space = {"depth": bo.Int(1, 2)} | dict.fromkeys("xy", bo.Float(0, 1, when={"depth": [2]}))
    guided, blind = with_and_without_model(
        bo.minimize, objective, space, design=9, budget=14, model=either_model
    )
    assert margin(guided, blind, objective) > 5
    for study in guided:
        assert all(("x" in t.params) == (t.params["depth"] == 2) for t in study.trials)
        assert sum(trial.params == {"depth": 1} for trial in study.trials) == 1


@pytest.mark.slow
def test_steps(either_model):
    space = {"x": bo.Float(0, 1, step=0.1), "y": bo.Float(0, 1, step=0.001)}
    guided, blind = with_and_without_model(bo.minimize, dip, space, model=either_model)
    assert margin(guided, blind) > 5
    for study in guided:
        assert all(t.params["x"] == round(t.params["x"], 1) for t in study.trials)
        assert all(t.params["y"] == round(t.params["y"], 3) for t in study.trials)
        assert len(np.unique(points(study.trials), axis=0)) == 12


def test_a_batch_is_spread_apart_and_still_good(either_model):
    batch = started(either_model).ask_batch(5)
    assert [trial.number for trial in batch] == [12, 13, 14, 15, 16]
    assert pdist(points(batch)).min() > 0.003
    assert min(bowl(trial.params) for trial in batch) < 0.01


def test_queued_points_come_first_and_in_order(either_model):
    study, wanted = started(either_model), [{"x": 0.9, "y": 0.9}, {"x": 0.3, "y": 0.6}]
    assert [study.enqueue(point).state for point in wanted] == ["queued", "queued"]
    *queued, suggested = study.ask_batch(3)
    assert [(t.params, t.state) for t in queued] == [(point, "pending") for point in wanted]
    assert pdist(points([queued[1], suggested])).min() > 0.003


def test_known_noise_says_how_much_a_result_counts(either_model):
    def pull(noise):
        study, point = bo.Study(SQUARE, model=either_model, seed=0), {"x": 0.9, "y": 0.1}
        for x, y in np.random.default_rng(0).random((14, 2)):
            study.add({"x": x, "y": y}, bowl({"x": x, "y": y}), noise=0.05)
        study.add(point, bowl(point) - 0.4, noise=noise)
        assert study.ask().note is None
        return bowl(point) - study.predict([point])["mean"][0]

    assert pull(0.01) > 0.3
    assert abs(pull(3.0)) < 0.15


def test_known_noise_is_refused_at_once_if_the_model_is_not_gaussian():
    def robust(x, y=None):
        numpyro.sample("y", dist.StudentT(4, numpyro.sample("a", dist.Normal()) * x[:, 0]), obs=y)

    study = bo.Study(SQUARE, model=robust, seed=0)
    trial = study.ask()
    with pytest.raises(ValueError, match="Known noise needs a Gaussian"):
        study.tell(trial, 1.0, noise=0.1)
    assert study.tell(trial, 1.0).state == "complete"


def test_a_feasibility_function(either_model):
    def feasible(params):
        return params["x"] + params["y"] >= 1.1

    study = bo.minimize(bowl, SQUARE, 16, model=either_model, feasible=feasible)
    assert all(feasible(trial.params) for trial in study.trials)
    assert study.best.value < 0.02 + 0.01
    study.add({"x": 0.3, "y": 0.6}, 0.0)
    assert feasible(study.best.params)


def test_nothing_is_feasible():
    with pytest.raises(bo.SpaceExhausted, match="`feasible`"):
        bo.Study(SQUARE, feasible=lambda params: False).ask()


@pytest.mark.slow
@pytest.mark.parametrize("told", [float, lambda excess: max(excess, 0.0)], ids=["signed", "excess"])
def test_outcome_constraints(either_model, told):
    def objective(params):
        return {"value": bowl(params), "constraints": [told(0.5 - params["x"])]}

    studies = [bo.minimize(objective, SQUARE, 20, model=either_model, seed=s) for s in range(3)]
    assert all(study.best.feasible for study in studies)
    assert np.median([study.best.value for study in studies]) < 0.04 + 0.02
    assert studies[0].recommend().params["x"] >= 0.5


def test_with_nothing_feasible_yet_the_search_looks_for_feasibility(either_model):
    def objective(params):
        return {"value": bowl(params), "constraints": [0.95 - params["x"], 0.9 - params["y"]]}

    study = bo.Study(SQUARE, model=either_model, seed=0)
    for x, y in 0.8 * np.random.default_rng(0).random((8, 2)):
        study.add({"x": x, "y": y}, **objective({"x": x, "y": y}))
    assert study.best is None
    assert study.optimize(objective, 3).best.feasible


@pytest.mark.slow
def test_failures_steer_the_search_away(either_model):
    def objective(params):
        if params["x"] + params["y"] < 1.3:  # three quarters of the square, the bottom included
            raise MemoryError
        return (params["x"] - 0.6) ** 2 + (params["y"] - 0.65) ** 2

    def failures(studies):
        return sum(trial.state == "failed" for study in studies for trial in study.trials[12:])

    guided, blind = with_and_without_model(
        bo.minimize, objective, SQUARE, design=12, budget=22, model=either_model, catch=MemoryError
    )
    assert {t.note for t in guided[0].trials if t.state == "failed"} == {"MemoryError()"}
    assert failures(guided) < 0.8 * failures(blind)
    assert np.median([study.best.value for study in guided]) < 0.05  # and yet to the edge


@pytest.mark.slow
def test_failures_by_chance_do_not_wall_off_the_optimum():
    outcomes = iter([1, 1, 1, math.nan] * 7)
    assert bo.minimize(lambda params: next(outcomes) * bowl(params), SQUARE, 28).best.value < 1e-3


@pytest.mark.slow
def test_a_heavy_tail_does_not_flatten_the_good_region():
    guided, blind = with_and_without_model(
        bo.minimize, lambda params: math.exp(30 * dip(params)), SQUARE, design=10, budget=20
    )
    assert margin(guided, blind, pick=np.median) > 3


def test_a_dropped_trial_does_not_blame_its_region(either_model):
    study = started(either_model)
    for _ in range(3):
        trial = study.ask()
        assert bowl(trial.params) < 0.02
        study.drop(trial)
    wrong = study.add({"x": 0.9, "y": 0.1}, -100.0)
    study.drop(wrong, correct=True)
    assert study.best.value >= 0
    assert bowl(study.ask().params) < 0.02


def test_repeats_only_when_asked_for(either_model):
    grid = {"x": bo.Float(0, 0.6, step=0.3), "y": bo.Float(0.3, 0.9, step=0.3)}
    assert len(bo.minimize(bowl, grid, 14, model=either_model, initial_trials=9).trials) == 9
    study = bo.minimize(bowl, grid, 14, model=either_model, repeats=True)
    assert len(study.trials) == 14
    assert study.best.params == {"x": 0.3, "y": 0.6}


def test_a_pool(either_model):
    pool = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["x", "y"])
    pool = pool.assign(label="ignored").set_index(pool.index[::-1])
    study = bo.minimize(bowl, SQUARE, 15, model=either_model, candidates=pool)
    assert all(t.params == pool[["x", "y"]].iloc[t.candidate].to_dict() for t in study.trials)
    assert len({trial.candidate for trial in study.trials}) == 15
    assert study.best.value == pytest.approx(bowl(pool).min())


def test_a_pool_runs_out():
    pool = [{"x": x, "y": 0.5} for x in (0.1, 0.4, 0.4, 0.7, 0.9, 1.5)]
    with pytest.warns(UserWarning, match="first row 5, lie outside"):
        study = bo.Study(SQUARE, candidates=pool, seed=0, initial_trials=2)
    study.add(pool[0], 1.0)
    study.enqueue(pool[3])
    study.optimize(bowl, 9)
    assert [trial.candidate for trial in study.trials[:2]] == [None, 3]
    assert sorted(trial.params["x"] for trial in study.trials) == [0.1, 0.4, 0.7, 0.9]
    with pytest.raises(bo.SpaceExhausted, match="row of the pool"):
        study.ask()


def test_a_study_overrules_neither_a_models_scaling_nor_its_own_noise():
    def physical(x, y=None):
        raise AssertionError("Nothing here needs the model to run.")

    physical.scaling, space = "raw", {"x": bo.Float(0, 1)}
    with pytest.raises(ValueError, match="its own scaling"):
        bo.Study(space, model=physical, scaling="standard")
    with pytest.raises(TypeError, match="supplies `noise` itself"):
        bo.Study(space).posterior(noise=0.1)


def test_raw_scaling_hands_the_model_the_users_units_and_sign():
    def reactor(x, y=None):
        peak = numpyro.sample("peak", dist.Normal(350, 30))
        height = numpyro.sample("height", dist.Normal(80, 20))
        numpyro.sample("y", dist.Normal(height - ((x[:, 0] - peak) / 10) ** 2, 0.5), obs=y)

    def crop(params):
        return 90 - ((params["kelvin"] - 365) / 10) ** 2

    study = bo.maximize(crop, {"kelvin": bo.Float(300, 400)}, 9, model=reactor, scaling="raw")
    assert study.trials[-1].params["kelvin"] == pytest.approx(365, abs=8)
    assert study.predict([{"kelvin": 365}])["mean"][0] == pytest.approx(90, abs=1)
    data = study.posterior(num_chains=2, num_warmup=150, num_samples=300)
    assert float(data.posterior["peak"].mean()) == pytest.approx(365, abs=1)
    assert list(data.observed_data["y"].values) == pytest.approx([t.value for t in study.trials])


@pytest.mark.parametrize("scaling", ["raw", "ranks"])
@pytest.mark.slow
def test_the_other_scalings(either_model, scaling):
    guided, blind = with_and_without_model(
        bo.maximize, lambda params: -4 * dip(params), SQUARE, model=either_model, scaling=scaling
    )
    # Ranks bend the bowl, so a quadratic stays near its bottom without ever hitting it.
    assert margin(guided, blind, pick=np.median) > 2


@pytest.mark.slow
@pytest.mark.parametrize("acquisition", ["log_ei", "confidence_bound", "thompson"])
def test_each_acquisition_finds_the_bottom(either_model, acquisition):
    guided, blind = with_and_without_model(
        bo.minimize, dip, SQUARE, budget=16, model=either_model, acquisition=acquisition
    )
    assert margin(guided, blind) > 10
    assert {trial.note for study in guided for trial in study.trials} == {None}
    assert pdist(points(guided[0].ask_batch(3))).min() > 0.003


def test_a_users_own_acquisition(either_model):
    def pessimist(belief, x):
        return belief.moments(x)[0].mean(axis=0)

    assert bowl(started(either_model, acquisition=pessimist).ask().params) > 0.4


def test_an_acquisition_of_the_wrong_shape():
    study = started(None, acquisition=lambda belief, x: belief.moments(x)[0])
    with pytest.raises(ValueError, match="one score a point"):
        study.ask()
    assert len(study.trials) == 12


@pytest.mark.parametrize("best", [0.1, 0.9])
def test_a_second_batch_uses_the_results_of_the_first(quadratic, best):
    study = bo.Study(SQUARE, model=quadratic, seed=0)
    for trial in study.ask_batch(4):  # one fewer than the design has
        study.tell(trial, -trial.params["x"] if best > 0.5 else trial.params["x"])
    second = [trial.params["x"] for trial in study.ask_batch(4)]
    assert abs(np.median(second[1:]) - best) < 0.3


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_a_batch_that_is_cut_short_leaves_nothing_pending(error):
    def feasible(params):
        if len(study.trials) == 3:
            raise error
        return True

    study = bo.Study(SQUARE, feasible=feasible, seed=0)
    queued = study.enqueue({"x": 0.5})
    with pytest.raises(error):
        study.ask_batch(5)
    assert [trial.state for trial in study.trials] == ["queued", "dropped", "dropped"]
    assert study.trials[0] == queued
