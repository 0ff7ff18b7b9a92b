"""A copy of a built-in model's file, outside the package, is treated as the original is."""

import functools
import importlib.util
import inspect
import shutil
import sys

import jax
import numpy as np
import pytest
from numpyro import handlers

from bayeszoo import bo, models
from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.bo.stored_model import as_record, built_in

pytestmark = pytest.mark.usefixtures("unoptimised")

PLAIN = {"x": bo.Float(0, 1), "kind": bo.Choice(["a", "b"])}
SPACES = {"plain": PLAIN, "fidelity": PLAIN | {"mesh": bo.Fidelity(1, 4, levels=[1, 4])}}


@pytest.fixture
def copy_of(tmp_path, monkeypatch):
    def load(name):
        path = shutil.copy(inspect.getfile(getattr(models, name)), tmp_path / "my_model.py")
        spec = importlib.util.spec_from_file_location("my_model", path)
        monkeypatch.setitem(
            sys.modules, "my_model", module := importlib.util.module_from_spec(spec)
        )
        spec.loader.exec_module(module)
        return getattr(module, name)

    return load


def suggestions(model, space):
    study = bo.Study(SPACES[space], model=model, seed=0, initial_trials=0, num_draws=4)
    for k, x in enumerate(np.linspace(0, 1, 8)):
        mesh = {"mesh": 4 if k % 3 else 1} if space == "fidelity" else {}
        study.add(
            {"x": x, "kind": "ab"[k % 2], **mesh}, round(30 * x * x) + k % 2, info={"shown": 40}
        )
    trials = study.ask_batch(2)
    assert [trial.note for trial in trials] == [None, None]
    return [trial.params for trial in trials]


def banner(kind):
    rng = np.random.default_rng(0)
    layers, head = (rng.normal(0, 0.4, (6, 8)),), rng.normal(0, 0.1, (9, 3))
    scales = sys.modules[kind.__module__].Scales(1.0, 0.3, np.ones(2), 0.05)
    return kind(models.Network(layers, head, np.array(1.0), "tanh"), scales)


MAKERS = {"Banner": banner, "MultiFidelity": lambda kind: kind(models.GP())}
CASES = [(name, "fidelity") for name in (*built_in(), *MAKERS)]
CASES += [("GP", "plain"), ("NearlyAdditiveGP", "plain")]


@pytest.mark.parametrize(
    ("name", "space"),
    [
        pytest.param(*case, marks=[] if case == ("GP", "plain") else pytest.mark.slow)
        for case in CASES
    ],
)
def test_a_copy_gives_the_same_suggestions(name, space, copy_of):
    make = MAKERS.get(name, lambda kind: kind())
    original, copy = make(getattr(models, name)), make(copy_of(name))
    assert type(copy) is not type(original)
    assert suggestions(copy, space) == suggestions(original, space)


def test_only_our_own_classes_are_stored_by_name(copy_of):
    class GP(models.GP):
        pass

    assert {"GP", "RateGP"} <= built_in().keys()
    assert not {"Banner", "LatentModel", "Linear"} & built_in().keys()
    assert as_record(models.GP()).name == "GP"
    for model in (GP(), copy_of("GP")(), models.RobustGP(base=GP())):
        assert as_record(model) is model


def test_a_wrapper_keeps_the_scaling():
    model = models.NearlyAdditiveGP()

    @functools.wraps(model)
    def decorated(*args, **kwargs):
        model(*args, **kwargs)

    wrappers = decorated, handlers.condition(model, {}), jax.tree_util.Partial(model)
    assert {facts_of(each).scaling for each in wrappers} == {model.scaling}
