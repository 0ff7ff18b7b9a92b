"""A cheap fidelity is used for what it tells of the top one, and never counts as the best."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo, inference, models
from bayeszoo.inference import TrainingSettings
from bayeszoo.models.multi_fidelity import MultiFidelity

SPACE = {"x": bo.Float(0, 1), "mesh": bo.Fidelity(1, 10, levels=[1, 10])}


def wave(x):
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


def simulate(params):
    """The cheap result flatters."""
    return wave(params["x"]) - 8 * (params["mesh"] < 10)


def test_values_and_rungs():
    assert bo.Fidelity(1, 50).rungs == [1, 4, 14, 50] and bo.Fidelity(20, 50).rungs == [20, 50]
    assert bo.Fidelity(0.1, 1).rungs == [0.1, 0.32, 1] and bo.Fidelity(1, 50).value(3.7) == 4
    study = bo.Study(SPACE)
    assert study.add({"x": 0.5}, 2.0).params["mesh"] == 10
    study.add({"x": 0.5, "mesh": 9}, 1.0)
    assert study.best.value == 2 and study.enqueue({"x": 0.1}).params["mesh"] == 10
    for x in np.linspace(0, 1, 20):
        study.add({"x": x, "mesh": 1}, x)
    assert "fewer than 5 trials have an eligible result" in study.headroom().doubt


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bo.Fidelity(0, 1), "0 < low < high"),
        (lambda: bo.Fidelity(1, 9, levels=[1, 3]), "include the top"),
        (lambda: bo.Study(SPACE | {"again": bo.Fidelity(1, 2)}), "one Fidelity"),
        (lambda: bo.Study(SPACE, rules=["x <= mesh"]), "names the Fidelity"),
        (lambda: bo.Study(SPACE).ask(fixed={"mesh": 5}), "is never 5"),
    ],
)
def test_what_makes_no_sense_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_the_design_is_mostly_cheap_and_a_row_may_run_at_each_level(tmp_path):
    pool = pd.DataFrame({"x": [0.1, 0.5, 0.9]})
    bo.Study(SPACE, candidates=pool, initial_trials=99, seed=0, path=tmp_path / "s.db")
    study = bo.Study.open(tmp_path / "s.db")
    first = study.ask_batch(9)
    assert [trial.params["mesh"] for trial in first] == [1, 10, 1, 1, 10, 10]
    assert first[0].candidate == first[1].candidate and study.space == SPACE


def test_the_top_fidelity_has_the_inner_models_distribution(float64):
    x = jnp.column_stack([jnp.linspace(0, 1, 4), jnp.array([1, 1, 1, 0.0])])
    model = MultiFidelity(models.GP())
    outer = numpyro.handlers.trace(numpyro.handlers.seed(model, 0)).get_trace(x)
    latents = {name: site["value"] for name, site in outer.items() if name != "y"}
    inner = numpyro.handlers.substitute(numpyro.handlers.seed(models.GP(), 0), latents)
    exact = numpyro.handlers.trace(inner).get_trace(x[:, :1])["y"]["fn"].covariance_matrix
    found = outer["y"]["fn"].covariance_matrix
    np.testing.assert_allclose(found[:3, :3], exact[:3, :3])
    np.testing.assert_allclose(found[3, :3], latents["agreement"] * exact[3, :3])
    inference.check_model(lambda x, y=None: model(x, y), 2)  # through the probes


@pytest.mark.slow
def test_a_faithful_cheap_fidelity_does_most_of_the_search():
    runs = [bo.minimize(simulate, SPACE, 18, model="GP", seed=seed) for seed in range(20)]
    # One run in ten stays in the lesser of the two basins.
    assert sum(abs(study.best.params["x"] - 0.757) < 0.02 for study in runs) >= 16
    for study in runs:
        assert study.best.params["mesh"] == 10
        assert [trial.params["mesh"] for trial in study.trials].count(1) >= 7
    assert study.ask(fixed={"mesh": 1}).params["mesh"] == 1
    assert list(study.importance().index) == list(study.interactions().index) == ["x"]


@pytest.mark.slow
def test_a_useless_one_is_left_alone():
    def next_level(seed):
        study, rng = bo.Study(SPACE, model="GP", seed=seed), np.random.default_rng(0)
        for x in np.linspace(0, 1, 8):
            study.add({"x": x, "mesh": 10}, wave(x))
        for x in [*np.linspace(0, 1, 8), *rng.random(8)]:
            study.add({"x": x, "mesh": 1}, 5 * rng.normal())
        return study.ask().params["mesh"]

    # One ask in four still tries it, since it costs a tenth.
    assert [next_level(seed) for seed in range(12)].count(10) >= 7


def line(x, y=None, *, params):
    slope = numpyro.sample("slope", dist.Normal(0, 1))
    noise = jnp.where(params["mesh"] == 10, 1e6, 0.5)
    numpyro.sample("y", dist.Normal(slope * params["x"], noise), obs=y)


def line_with_objective(x, y=None, *, params):
    slope = numpyro.sample("slope", dist.Normal(0, 1))
    mean = numpyro.deterministic("objective", slope * params["x"])
    numpyro.sample("y", dist.Normal(mean, jnp.where(params["mesh"] == 10, 1e6, 0.5)), obs=y)


@pytest.mark.parametrize("model", [line, line_with_objective])
def test_what_a_cheap_result_reveals_is_that_of_the_conjugate_model(model):
    study = bo.Study(SPACE, model=model, seed=0)
    study.add({"x": 0.5}, 0.0)  # it says nothing
    belief = study._analysis().belief
    slopes = belief.predictive.draws.position[:, 0]
    _, variance = replace(belief, level=1).moments(np.array([[1.0, 0.0]]))
    assert variance[0, 0] == pytest.approx(slopes.var() ** 2 / (slopes.var() + 0.25))


@pytest.mark.slow
@pytest.mark.parametrize("levels", [[10], [1, 1, 1, 10]])
def test_a_learned_model_takes_a_fidelity_whether_or_not_its_history_had_one(levels):
    rng = np.random.default_rng(0)
    past = pd.DataFrame({"x": rng.random(96), "mesh": np.resize(levels, 96)})
    past = past.assign(value=(past["x"] - 0.7) ** 2 + 1 / past["mesh"], task=np.arange(96) // 24)
    history = bo.read_history(past, SPACE, direction="minimize", task="task")
    model = bo.learn(history, settings=TrainingSettings(steps=300))
    assert ("mesh" in model.space) == (1 in levels)
    study = bo.minimize(lambda p: (p["x"] - 0.7) ** 2 + 1 / p["mesh"], SPACE, 3, model=model)
    assert abs(study.best.params["x"] - 0.7) < 0.15
