"""The past tasks' own surfaces, and the bounds and the level of a new task."""

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.driver.facts import Facts
from bayeszoo.inference.meta.surfaces import fit_surfaces
from bayeszoo.inference.meta.tasks import ScaledTask
from bayeszoo.models import Banner, Matern52
from bayeszoo.models.banner import Scales
from bayeszoo.models.network import Network

GRID = np.linspace(0, 1, 41)


@pytest.mark.usefixtures("float64")
@pytest.mark.slow
def test_tasks_with_few_rows_give_their_mean_and_their_covariance():
    rng = np.random.default_rng(0)
    x, weights = rng.random((60, 12, 1)), rng.standard_normal(60)
    y = np.sin(9 * x[..., 0]) + weights[:, None] * x[..., 0] + rng.normal(0, 0.05, (60, 12))
    past = fit_surfaces(list(map(ScaledTask, x, y)), (0,), rng)
    mean, *deviations = np.asarray(Matern52(past.lengthscale)(GRID, past.points) @ past.weights).T
    assert np.std(mean - np.sin(9 * GRID) - weights.mean() * GRID) < 0.04
    expected = weights.var() * np.outer(GRID, GRID)
    error = np.transpose(deviations) @ deviations - expected
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(expected)


@pytest.fixture(scope="module")
def yields(learn):
    """Noisy yields, each task with a level of its own, that reach both 0 and 100."""
    rng = np.random.default_rng(0)
    x, level = rng.random((30, 16)), rng.uniform(20, 130, (30, 1))
    value = np.clip(level * np.exp(-8 * (x - 0.7) ** 2) + rng.normal(0, 8, x.shape), 0, 100)
    frame = pd.DataFrame(
        {"task": np.repeat(range(30), 16), "x0": x.ravel(), "value": value.ravel()}
    )
    return learn(frame, "maximize", steps=400, scaling="ranks")


@pytest.mark.slow
def test_no_bounds_are_guessed_from_the_past_results(yields):
    study, points = bo.Study(yields.space, model=yields, seed=0), [{"x0": x} for x in GRID]
    for x, value in {0.1: 5, 0.4: 60, 0.55: 97}.items():
        study.add({"x0": x}, value)
    table = study.predict(points)
    assert table["lower"].min() < 0
    assert table["upper"].max() > 100


def test_the_surfaces_are_saved_with_the_model(yields, tmp_path):
    yields.save(tmp_path / "model")
    loaded = bo.load_model(tmp_path / "model")
    for found, expected in zip(loaded.surrogate.past, yields.surrogate.past, strict=True):
        np.testing.assert_array_equal(found, expected)
    assert bo.Study(loaded.space, model=loaded, seed=0).ask().params["x0"] == pytest.approx(
        0.7, abs=0.1
    )


class Declared:
    def __init__(self, facts):
        self.declared_facts = lambda space=None: facts

    def __call__(self, x, y=None):
        self.declared_facts().function(x, y)


@pytest.mark.slow
def test_a_task_at_another_level_and_scale_keeps_its_trust_in_the_history():
    network = Network((np.array([[3.0], [0.0]]),), np.array([[1.0], [0.0]]), np.zeros(()), "tanh")

    def trust(drifts, seed=0):
        model = Banner(network, Scales(0.0, 0.01, np.ones(1), 0.01), None, False, drifts=drifts)
        facts = Facts(function=model, scaling="raw", has_modes=True)
        study = bo.Study({"x": bo.Float(0, 1)}, model=Declared(facts), seed=seed)
        for x in np.linspace(0.2, 0.8, 12):
            study.add({"x": x}, 1 + 2 * np.tanh(12 * x - 6))
        return study.trust()

    assert trust(drifts=False) < 0.9 < 0.97 < min(trust(True, seed) for seed in range(4))
