"""Models that are made of parts, in a study."""

from dataclasses import replace
from functools import partial, wraps
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers

from bayeszoo import bo, models
from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.space import Space
from bayeszoo.bo.stored_model import as_record

LINE = {"x": bo.Float(0, 1)}
MESH = Space(LINE | {"mesh": bo.Fidelity(1, 10, levels=[1, 10])})
X = np.linspace(0, 1, 12)


def smooth(x, columns=None):
    lengthscale = numpyro.sample("lengthscale", dist.LogNormal(-1.0, 0.5))
    return models.Process(models.RBF(lengthscale), x)


def own(x, y=None):
    numpyro.sample("y", smooth(x).noisy(0.05), obs=y)


def by_hand(x, y=None):
    numpyro.sample("y", models.GaussianProcess(smooth(x).kernel, x, noise=0.05), obs=y)


def physical(x, y=None, *, params):
    own(x, y)


def reads_the_mesh(x, y=None):
    numpyro.sample("y", (smooth(x) + x @ np.ones(2)).noisy(0.05), obs=y)


def by_operator(x, y=None, *, info):
    numpyro.sample("y", (smooth(x) + 0.1 * info["shift"]).noisy(0.05), obs=y)


def scaled_by_operator(x, y=None, *, info):
    by_operator(x, y, info=info)


scaled_by_operator.scaling = "standard"


class Subclass(models.GP):
    pass


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "has_term"),
    [
        (Subclass(), True),
        (models.with_priors(models.GP(), noise=dist.HalfNormal(0.1)), True),
        (own, True),
        (models.MultiFidelity(own), True),
        (scaled_by_operator, True),
        (models.MultiFidelity(scaled_by_operator), True),
        (partial(by_operator, info={"shift": 1.0}), True),
        (by_operator, False),  # its results are in the user's units
        (by_hand, False),
        (physical, False),
        (reads_the_mesh, False),
    ],
)
def test_a_noisy_process_gets_the_term_for_cheap_results(model, has_term):
    surrogate = Surrogate.of(model, MESH)
    assert surrogate.sees_fidelity
    assert surrogate.own_encoding.modelled == (["x"] if has_term else ["x", "mesh"])


@pytest.mark.slow
def test_a_users_own_term_for_cheap_results_gets_the_fidelity_last_and_no_second_one():
    model = models.MultiFidelity(models.NearlyAdditiveGP())
    model = models.with_priors(model, agreement=dist.Normal(1.0, 0.1))
    surrogate = Surrogate.of(model, Space({"mesh": MESH["mesh"], **LINE, "z": LINE["x"]}))
    assert surrogate.facts.function is model and surrogate.facts.scaling == "warped"
    assert surrogate.encoding.modelled == ["x", "z", "mesh"]
    assert surrogate.own_encoding.modelled == ["x", "z"]


def test_the_term_for_cheap_results_keeps_what_the_model_observes_and_its_weight():
    def shifted(x, y=None):
        with handlers.scale(scale=0.5):
            own(x, y + 1)

    model = handlers.seed(models.MultiFidelity(shifted), 0)
    site = handlers.trace(model).get_trace(np.column_stack([X, X]), X)["y"]
    assert site["scale"] == 0.5 and np.array_equal(site["value"], X + 1)


def test_a_wrapper_or_a_subclass_of_a_learned_model_keeps_its_facts_and_is_what_runs():
    class Mine(bo.LearnedModel):
        pass

    learned = bo.load_model(Path(__file__).parents[1] / "fixtures" / "release" / "shared.zip")
    wrappers = [
        Mine(**vars(learned)),
        wraps(learned)(lambda x, y=None: learned(x, y)),
        partial(learned),
        handlers.condition(learned, {}),
        models.with_priors(learned),
        models.MultiFidelity(partial(learned)),
    ]
    for model in wrappers:
        assert facts_of(model) == replace(facts_of(learned), function=model, adapts=False)
        assert as_record(model) is model


def test_a_learned_model_with_a_users_banner_is_never_stored_as_ours(tmp_path):
    class Mine(models.Banner):
        pass

    learned = bo.load_model(Path(__file__).parents[1] / "fixtures" / "release" / "shared.zip")
    mine = replace(learned, surrogate=Mine(**vars(learned.surrogate)))
    with pytest.raises(TypeError, match="Mine"):
        mine.save(tmp_path / "mine.zip")
    bo.Study(learned.space, model=mine, path=tmp_path / "mine.db")
    with pytest.raises(ValueError, match="code is never stored"):
        bo.Study.open(tmp_path / "mine.db")


@pytest.mark.slow
def test_a_users_process_learns_from_cheap_results_and_compiles_once(compilations):
    study = bo.Study(MESH, model=own, seed=0)
    for x in X:
        study.add({"x": x, "mesh": 1}, np.sin(5 * x) + 1)
    for x in (0.0, 0.3, 0.6):
        study.add({"x": x}, np.sin(5 * x))
    assert study.predict([{"x": 0.9}])["mean"][0] == pytest.approx(np.sin(4.5), abs=0.3)
    assert study.drop(study.ask()).note is None
    with compilations() as seen:
        study.ask()
    assert not seen


def test_a_users_part_is_checked_inside_a_built_in_model():
    def running_total(x, columns=None):
        return smooth(x) + jnp.cumsum(x[:, 0])

    with pytest.raises(ValueError, match="depends on which other rows"):
        bo.Study(LINE, model=models.CountGP(base=running_total))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (smooth, "is a part"),
        (models.MultiFidelity(own), "needs a parameter's column"),
    ],
)
def test_what_is_not_yet_a_model_is_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bo.Study(LINE, model=model)


def test_a_built_in_base_is_stored_and_a_part_is_passed_again(tmp_path):
    model = models.RateGP(total="wells", base=models.AdditiveGP(partition=(0,)))
    bo.Study(LINE, model=model, path=tmp_path / "ours.db")
    assert bo.Study.open(tmp_path / "ours.db").model == model
    bo.Study(LINE, model=models.CountGP(base=smooth), path=tmp_path / "own.db")
    with pytest.raises(ValueError, match="code is never stored"):
        bo.Study.open(tmp_path / "own.db")
