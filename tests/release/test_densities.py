"""Built-in and saved models keep their site names and their densities."""

import json
from pathlib import Path

import numpy as np
import pytest

from bayeszoo import bo, models
from tests.release import recipes

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release"
BUILT_IN, SAVED, STUDIES = (
    json.loads((FIXTURES / f"{part}.json").read_text())
    for part in ("built-in", "models", "studies")
)


def assert_same_density(model, expected, x, **keywords):
    """A latent site that is renamed has no value here, and a derived one is missed."""
    found = recipes.evaluate(model, expected["latents"], x, **keywords)
    for name, value in expected["gives"].items():
        np.testing.assert_allclose(found[name], value, rtol=1e-8, atol=1e-8, err_msg=name)


def assert_same_model(model, expected):
    assert isinstance(model, bo.LearnedModel)
    assert isinstance(model.surrogate, models.Banner)
    assert list(model.space.items()) == list(recipes.LEARNED_SPACE.items())
    assert model.direction == "maximize"
    assert {key: getattr(model.settings, key) for key in expected["settings"]} == (
        expected["settings"]
    )
    report = {key: getattr(model.report, key) for key in expected["report"]}
    assert report | {"notes": list(report["notes"])} == expected["report"]
    assert np.asarray(model.embeddings).tolist() == expected["embeddings"]
    assert_same_density(model, expected, recipes.X)
    for name, losses in recipes.LOSSES.items():
        scaled = model.scaling(np.array(losses)).forward(recipes.PROBES)
        np.testing.assert_allclose(scaled, expected["scaled"][name], 1e-8, 1e-8, err_msg=name)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_model(name):
    keywords = {} if name == "BayesianNet" else {"columns": recipes.COLUMNS}
    assert_same_density(recipes.BUILT_IN[name], BUILT_IN[name], recipes.X, **keywords)


@pytest.mark.parametrize("name", ["additive", "fixed-groups", "gp", "saas", "net"])
def test_a_built_in_model_with_settings_and_its_copy_in_a_study(name, copy_of):
    built, stored = recipes.OPTIONS[name]["model"], bo.Study.open(copy_of(f"{name}.db")).model
    assert type(stored) is type(built)
    assert_same_density(built, STUDIES[name], recipes.X[:, :2])
    assert_same_density(stored, STUDIES[name], recipes.X[:, :2])


def test_a_study_keeps_the_model_that_was_the_default(copy_of):
    model = bo.Study.open(copy_of("everything.db")).model
    assert type(model) is models.AdditiveGP
    assert_same_density(model, BUILT_IN["AdditiveGP"], recipes.X, columns=recipes.COLUMNS)


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_model_loads_whole_and_saves_again(name, copy_of, tmp_path):
    path = copy_of(f"{name}.zip")
    model = bo.load_model(path)
    assert_same_model(model, SAVED[name])
    assert path.read_bytes() == (FIXTURES / path.name).read_bytes()
    model.save(tmp_path / "again.zip")
    assert_same_model(bo.load_model(tmp_path / "again.zip"), SAVED[name])


def test_a_learned_model_inside_a_study_outlasts_a_write(copy_of):
    path = copy_of("learned.db")
    assert_same_model(bo.Study.open(path).model, SAVED["shared"])
    bo.Study.open(path).drop(0, correct=True)
    assert_same_model(bo.Study.open(path).model, SAVED["shared"])


A, B = np.array([[0.1, 0.2]]), np.array([[0.4, 0.6]])  # 0.3 and 0.4 apart, and so 0.5 in all


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (lambda: models.RBF(0.5, 2.0), 2 * np.exp(-1 / 2)),
        (lambda: models.Matern32(0.5, 2.0), 2 * (1 + 3**0.5) * np.exp(-(3**0.5))),
        (lambda: models.Matern52(0.5, 2.0), 2 * (1 + 5**0.5 + 5 / 3) * np.exp(-(5**0.5))),
        (lambda: models.Linear(2.0), 2 * 0.16),
        (lambda: models.Additive(np.array([0, 1]), 0.5), np.exp(-0.18) + np.exp(-0.32)),
        (lambda: models.RBF(0.5) * models.Linear() + 1.0, 0.16 * np.exp(-1 / 2) + 1),
    ],
)
def test_a_kernel(kernel, value):
    assert float(kernel()(A, B)[0, 0]) == pytest.approx(value, 1e-6)


@pytest.mark.usefixtures("float64")
def test_the_partition_priors():
    labels = np.array([0, 1, 0])  # one of the five partitions of three
    assert float(models.UniformPartition(3).log_prob(labels)) == pytest.approx(np.log(1 / 5))
    seated = 1 * (2 / 3) * (1 / 4)
    assert float(models.ChineseRestaurant(3, 2.0).log_prob(labels)) == pytest.approx(np.log(seated))
