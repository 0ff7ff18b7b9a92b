"""Faults that users have reported against other optimisers, each with its right result."""

import math
import os
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from bayeszoo import bo, models

LINE = {"x": bo.Float(0, 1)}
SQUARE = {"x": bo.Float(0, 1), "y": bo.Float(0, 1)}


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.6) ** 2


def points(trials):
    return np.array([list(trial.params.values()) for trial in trials])


@pytest.mark.parametrize("gap", [0.0, 1e-12])
@pytest.mark.parametrize(("scatter", "noise"), [(0.0, None), (0.1, None), (0.1, 0.0)])
def test_one_point_told_30_times(gap, scatter, noise):
    study, rng = bo.Study(SQUARE, seed=0), np.random.default_rng(0)
    for index in range(30):
        study.add({"x": 0.5 + index * gap, "y": 0.5}, 1 + scatter * rng.normal(), noise=noise)
    trial = study.ask()
    assert study.space.contains(trial.params)
    assert math.dist(trial.params.values(), (0.5, 0.5)) > 1e-7
    assert trial.note is None  # the model coped, and no design stood in


def test_a_fallback_is_recorded_and_visible(monkeypatch):
    def broken(*args):
        raise FloatingPointError("No finite density.")

    monkeypatch.setattr("bayeszoo.bo.driver.suggest.Scorer", broken)
    study = bo.minimize(bowl, SQUARE, 3, initial_trials=2)
    notes = [trial.note for trial in study.trials]
    assert notes == [None, None, "Fallback to the Sobol design: No finite density."]
    assert study.to_frame()["note"].iloc[2] == notes[2]


@pytest.mark.parametrize("name", ["AdditiveGP", "GP", "SaasGP", "BayesianNet", "own"])
@pytest.mark.slow
def test_no_result_yet_or_one(name, quadratic):
    study = bo.Study(SQUARE, model=quadratic if name == "own" else getattr(models, name)(), seed=0)
    for _ in range(2):
        table = study.predict([{"x": 0.1, "y": 0.9}])
        assert np.isfinite(table.to_numpy()).all()
        assert table["lower"][0] < table["mean"][0] < table["upper"][0]
        trial = study.ask()
        assert study.space.contains(trial.params)
        study.tell(trial, 3.0)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_objective_is_always_2():
    study = bo.minimize(lambda params: 2, SQUARE, 25)
    assert pdist(points(study.trials)).min() > 0.02
    assert np.all(np.ptp(points(study.trials), axis=0) > 0.8)
    assert study.predict([{"x": 0.5, "y": 0.5}])["mean"][0] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(("factor", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.slow
def test_the_scale_of_the_values_does_not_matter(factor, shift):
    study = bo.minimize(lambda params: factor * bowl(params) + shift, SQUARE, 25)
    assert bowl(study.best.params) < 1e-3


@pytest.mark.parametrize("huge", [1e50, math.inf])
@pytest.mark.slow
def test_a_huge_value_in_part_of_the_space(huge):
    study = bo.minimize(lambda params: huge if params["x"] > 0.6 else 1 + bowl(params), SQUARE, 25)
    assert {trial.value for trial in study.trials if trial.params["x"] > 0.6} == {huge}
    assert bowl(study.best.params) < 1e-3


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_nan_beyond_the_optimum(seed):
    study = bo.minimize(lambda p: -p["x"] if p["x"] <= 0.8 else math.nan, LINE, 25, seed=seed)
    assert all((t.state == "failed") == (t.params["x"] > 0.8) for t in study.trials)
    assert study.best.value == pytest.approx(-0.8, abs=0.03)
    assert sum(trial.state == "failed" for trial in study.trials[-15:]) <= 8


@pytest.mark.parametrize("initial_trials", [None, 0])
@pytest.mark.slow
def test_every_trial_has_failed(initial_trials):
    study = bo.minimize(lambda params: math.nan, SQUARE, 15, initial_trials=initial_trials)
    assert study.best is None
    assert study.recommend() is None
    assert pdist(points(study.trials)).min() > 0.02


def test_a_5_by_5_grid():
    grid = {"x": bo.Int(1, 5), "y": bo.Int(1, 5)}
    study = bo.minimize(lambda params: (params["x"] - 2) ** 2 + params["y"], grid, 40)
    assert len(study.trials) == len(np.unique(points(study.trials), axis=0)) == 25
    with pytest.raises(bo.SpaceExhausted):
        study.ask()

    untold = bo.Study(grid, seed=0)
    assert len({tuple(untold.ask().params.values()) for _ in range(25)}) == 25
    with pytest.raises(bo.SpaceExhausted):
        untold.ask()


@pytest.mark.parametrize(("side", "edge"), [(1, 1e-4), (-1, 0.2)])
def test_a_log_range_with_the_optimum_on_the_edge(side, edge):
    space = {"rate": bo.Float(1e-4, 0.2, log=True), "depth": bo.Int(1, 4)}
    study = bo.minimize(lambda p: side * math.log(p["rate"]) + p["depth"], space, 14)
    for trial in study.trials:
        assert 1e-4 <= trial.params["rate"] <= 0.2
        assert [type(value) for value in trial.params.values()] == [float, int]
    assert study.best.params == {"rate": edge, "depth": 1}


def test_end_integers_get_their_fair_share():
    batch = bo.Study({"n": bo.Int(1, 4), **LINE}, seed=0).ask_batch(64)
    assert Counter(trial.params["n"] for trial in batch) == dict.fromkeys([1, 2, 3, 4], 16)


def test_constants():
    constants = {"a": bo.Float(2.5, 2.5), "b": bo.Int(3, 3), "c": bo.Choice(["only"])}
    study = bo.minimize(bowl, constants | SQUARE, 9)
    assert {tuple(t.params[name] for name in "abc") for t in study.trials} == {(2.5, 3, "only")}
    only = bo.minimize(lambda params: 1.0, constants, 5)
    assert [trial.params for trial in only.trials] == [{"a": 2.5, "b": 3, "c": "only"}]


def test_lookalike_choices_stay_distinct(tmp_path):
    options = [None, True, 1, "1", "NA", "None"]
    space = {"c": bo.Choice(options)}
    study = bo.Study(space, path=tmp_path / "study.db", seed=0, initial_trials=9)
    study.optimize(lambda params: len(repr(params)), 9)
    told = [repr(trial.params["c"]) for trial in study.trials]
    assert sorted(told) == sorted(map(repr, options))

    reopened = bo.Study.open(tmp_path / "study.db")
    assert [repr(trial.params["c"]) for trial in reopened.trials] == told
    assert list(map(repr, reopened.to_frame()["c"])) == told
    assert list(map(repr, bo.read_history(tmp_path / "study.db").to_frame()["c"])) == told


def test_lookalike_choices_survive_an_exported_table(tmp_path, run_python):
    space = {"c": bo.Choice([None, True, 1, "1", "NA", "None"])}
    study = bo.minimize(lambda params: 1.0, space, 6, path=tmp_path / "study.db")
    code = "from bayeszoo.bo.cli import main; main()"
    run_python(code, "export", tmp_path / "study.db", "-o", tmp_path / "trials.csv")
    again = bo.Study(space)
    again.add_table(tmp_path / "trials.csv")
    assert [repr(t.params) for t in again.trials] == [repr(t.params) for t in study.trials]


def test_8_asks_before_any_tell_told_in_reverse():
    study = bo.Study(SQUARE, seed=0)
    batch = [study.ask() for _ in range(8)]
    assert pdist(points(batch)).min() > 0.1
    for trial in reversed(batch):
        study.tell(trial, bowl(trial.params))
    assert [trial.value for trial in study.trials] == [bowl(trial.params) for trial in batch]


def test_30_earlier_results_mean_no_random_start():
    study = bo.Study(SQUARE, seed=0)
    for x, y in np.random.default_rng(0).random((30, 2)):
        study.add({"x": x, "y": y}, bowl({"x": x, "y": y}))
    assert bowl(study.ask().params) < 1e-3


def test_earlier_results_outside_the_bounds():
    study = bo.Study(LINE, seed=0)
    for x in np.linspace(1.05, 1.6, 8):
        study.add({"x": x}, (x - 1.3) ** 2)
    assert study.best is None
    assert study.trials[-1].params == {"x": 1.6}
    # Clipped to the bound, they would all be one point.
    means = study.predict([{"x": 1.3}, {"x": 1.6}])["mean"]
    assert list(means) == pytest.approx([0, 0.09], abs=0.01)
    study.optimize(lambda params: (params["x"] - 1.3) ** 2, 5)
    assert all(0 <= trial.params["x"] <= 1 for trial in study.trials[8:])
    assert study.best.number >= 8
    assert study.recommend().number >= 8


@pytest.mark.slow
def test_choices_reordered_or_added_on_reopening(tmp_path):
    path, cost = tmp_path / "study.db", {"a": 1.0, "b": 5.0, "c": 9.0}
    old = bo.Study({"c": bo.Choice(["a", "b"])}, path=path, seed=0)
    for option in "abababab":
        old.add({"c": option}, cost[option])

    swapped = bo.Study({"c": bo.Choice(["b", "a"])}, path=path)
    means = swapped.predict([{"c": "a"}, {"c": "b"}])["mean"]
    assert list(means) == pytest.approx([1, 5], abs=0.2)
    grown = bo.Study({"c": bo.Choice(["c", "b", "a"])}, path=path, initial_trials=99)
    assert grown.trials == old.trials
    assert grown.best.params == {"c": "a"}
    assert grown.ask().params == {"c": "c"}


def test_killed_between_ask_and_tell(tmp_path, run_python):
    code = """
        import os, sys
        from bayeszoo import bo
        bo.Study({"x": bo.Float(0, 1)}, path=sys.argv[1]).ask_batch(2)
        os._exit(0)
    """
    run_python(code, tmp_path / "study.db")
    study = bo.Study.open(tmp_path / "study.db")
    assert [trial.state for trial in study.trials] == ["pending", "pending"]
    study.tell(0, 1.0)
    study.drop(1)
    assert [trial.state for trial in study.trials] == ["complete", "dropped"]


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_parabola_with_one_lucky_value(seed):
    study, rng = bo.Study(LINE, seed=seed), np.random.default_rng(seed)
    for x in np.linspace(0, 1, 30):
        study.add({"x": x}, 4 * (x - 0.3) ** 2 + 0.1 * rng.normal())
    lucky = study.add({"x": 0.62}, study.best.value - 0.05)
    assert study.best == lucky
    found = study.recommend()
    assert found.params["x"] == pytest.approx(0.3, abs=0.12)
    assert found.lower < 4 * (found.params["x"] - 0.3) ** 2 < found.upper < found.lower + 0.5


@pytest.mark.parametrize("scalar", [np.float32, np.array, jnp.asarray])
def test_an_objective_that_uses_float32_jax(scalar):
    before = dict(jax.config.values)

    def objective(params):
        x = jnp.asarray(params["x"])
        assert x.dtype == jnp.float32
        return scalar((x - 0.3) ** 2)

    study = bo.minimize(objective, LINE, 7)
    assert [type(trial.value) for trial in study.trials] == [float] * 7
    assert dict(jax.config.values) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_jax_in_use_and_then_a_forked_worker(run_python):
    code = """
        import os, signal
        import jax.numpy as jnp
        from bayeszoo import bo

        jnp.ones(3).sum().block_until_ready()
        if os.fork() == 0:
            signal.alarm(600)
            try:
                bo.minimize(lambda params: params["x"], {"x": bo.Float(0, 1)}, 7)
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "get_context('spawn')" in run_python(code)
