"""A run compiles little."""

import threading

import numpy as np
import pytest

from bayeszoo import bo, models
from bayeszoo.inference.compiled import programs, variables
from bayeszoo.inference.runtime import background


def test_a_run_compiles_once_for_each_size(compilations, monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    space = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}

    def run(study, budget):
        with compilations() as seen:
            study.optimize(lambda p: np.sin(9 * p["a"]) + np.cos(7 * p["b"]), budget)
        return sorted(seen)

    def new_study(seed):  # a model that no other test has compiled
        return bo.Study(space, model=models.AdditiveGP(prior="uniform"), seed=seed)

    study = new_study(0)
    assert 0 < len(run(study, 8)) <= 8
    assert run(study, 57) == []
    at_65_rows = run(study, 1)  # the density, conditioning and prediction
    assert len(at_65_rows) == 3, at_65_rows
    assert run(study, 3) == []
    assert run(new_study(1), 10) == []  # equal models share their code


def test_the_defaults_design_waits_for_no_check(monkeypatch):
    monkeypatch.setattr(programs.Program, "bound", None)
    space = {f"x{place}": bo.Float(0, 1) for place in range(17)}
    assert len(bo.minimize(lambda p: p["x0"], space, 10).trials) == 10


@pytest.mark.parametrize("name", ["NearlyAdditiveGP", "AdditiveGP", "GP", "SaasGP", "RateGP"])
def test_a_built_in_model_needs_no_trace_to_be_known_again(name):
    assert variables.Variables.of(getattr(models, name)()).is_complete


@pytest.mark.slow
def test_a_slow_objective_leaves_the_asks_nothing_to_compile(monkeypatch):
    builders, build = [], programs.Program._build

    def noted(*arguments):
        builders.append(background.is_background())
        return build(*arguments)

    def slow(params):
        for thread in threading.enumerate():
            if isinstance(thread, background._Worker):
                thread.join()
        return np.sin(9 * params["a"]) + params["b"] * params["c"]

    def points(is_ahead):
        monkeypatch.setenv(background.SWITCH, str(is_ahead))
        study = bo.Study(dict.fromkeys("abc", bo.Float(0, 1)), model=models.GP(), seed=0)
        study.optimize(slow, 1)  # the first ask checks the model
        builders.clear()
        return [trial.params for trial in study.optimize(slow, 35).trials]  # past 32 rows

    monkeypatch.setattr(programs, "_shapes", type(programs._shapes)())
    monkeypatch.setattr(programs.Program, "_build", noted)
    monkeypatch.setattr(background, "_IDLE", 0.0)
    ahead = points(True)
    assert len(builders) >= 3 and all(builders)
    assert points(False) == ahead
