"""Learned models of format 2 keep their site names, their densities and their scalings."""

import json

import numpy as np
import pytest

from bayeszoo import bo, models
from tests.release import recipes as first
from tests.release.b484026 import recipes
from tests.release.b484026.recipes import FIXTURES

SAVED = json.loads((FIXTURES / "models.json").read_text())


def assert_same_model(model, expected, space):
    assert isinstance(model, bo.LearnedModel)
    assert isinstance(model.surrogate, models.Banner)
    assert list(model.space.items()) == list(space.items())
    assert model.direction == expected["direction"]
    settings = {key: getattr(model.settings, key) for key in expected["settings"]}
    assert settings == expected["settings"]
    report = {key: getattr(model.report, key) for key in expected["report"]}
    assert report | {"notes": list(report["notes"])} == expected["report"]
    assert np.asarray(model.embeddings).tolist() == expected["embeddings"]
    found = first.evaluate(model, expected["latents"], np.array(expected["x"]))
    for name, value in expected["gives"].items():
        np.testing.assert_allclose(found[name], value, rtol=1e-8, atol=1e-8, err_msg=name)
    for name, losses in first.LOSSES.items():
        scaled = model.scaling(np.array(losses)).forward(first.PROBES)
        np.testing.assert_allclose(scaled, expected["scaled"][name], 1e-8, 1e-8, err_msg=name)


def assert_same_models(found, name):
    """One model, or in the file "several" one for each objective."""
    space = recipes.LEARNED_SPACES[name]
    if name != "several":
        assert_same_model(found, SAVED[name], space)
        return
    assert list(found) == list(SAVED[name])
    for objective, expected in SAVED[name].items():
        assert_same_model(found[objective], expected, space)


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_model_loads_whole_and_saves_again(name, copy_of, tmp_path):
    path = copy_of(f"{name}.zip")
    model = bo.load_model(path)
    assert_same_models(model, name)
    assert path.read_bytes() == (FIXTURES / path.name).read_bytes()
    model.save(tmp_path / "again.zip")
    assert_same_models(bo.load_model(tmp_path / "again.zip"), name)


def test_a_file_of_several_models_gives_a_study_its_objectives(copy_of, tmp_path):
    bo.load_model(copy_of("several.zip")).save(tmp_path / "again.zip")
    for path in (tmp_path / "several.zip", tmp_path / "again.zip"):
        learned = bo.load_model(path)
        assert dict(learned.objectives) == recipes.LEARNED_OBJECTIVES
        assert dict(learned.space) == recipes.LEARNED_SPACE
        assert all(str(model.report) in str(learned.report) for model in learned.values())
    assert bo.Study(learned.space, model=learned).objectives == recipes.LEARNED_OBJECTIVES


@pytest.mark.parametrize("name", recipes.LEARNED_IN)
def test_a_learned_model_inside_a_study_outlasts_a_write(name, copy_of):
    path = copy_of(f"{name}.db")
    assert_same_models(bo.Study.open(path).model, recipes.LEARNED_IN[name])
    bo.Study.open(path).drop_batch([0], correct=True)
    assert_same_models(bo.Study.open(path).model, recipes.LEARNED_IN[name])
