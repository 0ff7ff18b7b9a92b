"""Every built-in model with Gaussian noise goes through the same tests, on one shape of data."""

import warnings
from functools import cache

import arviz as az
import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import pytest
from numpyro.infer import Predictive

from bayeszoo import bo, inference, models
from bayeszoo.inference.checks import checks
from bayeszoo.inference.predict.predictive import Predictive as Conditioned
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.starts import prior_draws
from bayeszoo.inference.target.data import Rows, as_data, take
from bayeszoo.models.banner import Scales
from bayeszoo.models.network import Network
from bayeszoo.models.past_tasks import PastTasks

RNG = np.random.default_rng(0)
SPACE = {"size": bo.Float(0, 1), "kind": bo.Choice(["a", "b"]), "rate": bo.Float(0, 1)}
COLUMNS = (0, 1, 1, 2)


def points(count):
    unit = RNG.random((count, 3))
    return np.column_stack([unit[:, 0], unit[:, 1] < 0.5, unit[:, 1] >= 0.5, unit[:, 2]])


def function(x):
    return 3 * (x[:, 0] - 0.4) ** 2 + 0.5 * x[:, 1] - x[:, 3]


def banner(latent_dim, **options):
    """With weights that know nothing, as after a misleading history."""
    layers = (RNG.normal(0, 0.4, (5 + latent_dim, 8)),)
    network = Network(layers, RNG.normal(0, 0.1, (9, latent_dim + 1)), np.array(1.0), "tanh")
    return models.Banner(network, Scales(1.0, 0.3, np.ones(3), 0.05), **options)


X, NEW = points(24), points(20)
ZOO = {
    "gp": models.GP(),
    "nearly additive": models.NearlyAdditiveGP(),
    "additive": models.AdditiveGP(),
    "additive with options": models.AdditiveGP(
        kernel="matern32", prior="chinese_restaurant", concentration=2.0, warp=True
    ),
    "saas": models.SaasGP(),
    "net": models.BayesianNet(),
    "banner": banner(2, affinity=np.zeros((3, 3)), own_level=True),
    "ablr": banner(0, residual=False),
    "banner with past tasks": banner(
        2, drifts=True, past=PastTasks(points(6), np.ones(4), RNG.normal(0, 0.1, (6, 3)))
    ),
}
SLOW = ("additive", "additive with options", "ablr", "banner")
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in ZOO]
pytestmark = [pytest.mark.parametrize("name", NAMES), pytest.mark.usefixtures("unoptimised")]


@cache
def fitted(name):
    options = {"num_chains": 2, "num_warmup": 50, "num_samples": 32, "max_tree_depth": 5}
    options |= {"columns": COLUMNS, "coords": {"parameter": list(SPACE)}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", inference.ConvergenceWarning)
        return inference.fit(ZOO[name], X, function(X), **options)


def test_it_is_a_plain_numpyro_model(name):
    options = {} if name == "net" else {"columns": COLUMNS}
    draw = jax.jit(lambda key: Predictive(ZOO[name], num_samples=2)(key, X, **options)["y"])
    assert np.isfinite(draw(jax.random.key(0))).sum() == 2 * len(X)
    graph = numpyro.render_model(ZOO[name], (X, function(X)), options)
    assert "noise -> y" in graph.source


@pytest.mark.slow
def test_it_predicts_new_points_with_honest_spread(name):
    found = fitted(name).predict(NEW)
    errors = found.mean.mean(0) - function(NEW)
    spread = np.sqrt(found.mean.var(0) + (found.variance + found.noise_variance).mean(0))
    assert found.mean.shape == (64, 20)
    assert errors.std() < 0.5 * function(NEW).std()
    assert np.mean(np.abs(errors) < 3 * spread) >= 0.9


@pytest.mark.slow
def test_it_is_padded(name):
    rows = Rows(X, None, {}, {})
    with numerics():
        target = checks.prepare(ZOO[name], rows, COLUMNS)
        assert checks.may_pad(target, rows, 32)


@pytest.mark.slow
def test_padding_changes_no_density_or_prediction(name):
    found, rows = [], Rows(X, function(X), {}, {})
    with numerics():
        target = checks.prepare(ZOO[name], rows, COLUMNS)
        draws = prior_draws(target, as_data(rows), 16, np.random.default_rng(0))
        for data in (as_data(rows), as_data(rows, size=32)):
            moments = Conditioned.of(target, data, draws).moments(Rows(NEW, None, {}, {}))
            found.append((Density(target, data).value(take(draws, 0), 1.0), *moments))
    for plain, padded in zip(*found, strict=True):
        np.testing.assert_allclose(plain, padded, rtol=1e-5, atol=1e-6)


def test_only_a_learned_prior_favours_a_sign(name):
    """So to maximise y in its own units is the mirror image of minimising -y."""
    both = [as_data(Rows(X, sign * function(X), {}, {})) for sign in (1, -1)]
    with numerics():
        target = checks.prepare(ZOO[name], both[0].rows, COLUMNS)
        draw = take(prior_draws(target, both[0], 1, np.random.default_rng(0)), 0)
        plain, mirrored = (Density(target, data).value(draw, 1.0) for data in both)
    assert (plain == pytest.approx(mirrored, rel=1e-12)) != isinstance(ZOO[name], models.Banner)


@pytest.mark.slow
def test_arviz_reads_it_under_the_users_names(name):
    data = fitted(name).to_arviz()
    assert "noise" in az.summary(data).index
    if name not in ("net", "ablr"):
        assert list(data.posterior.coords["parameter"]) == list(SPACE)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert np.isfinite(az.loo(data, pointwise=True).pareto_k).any()
        az.plot_trace(data, var_names=["noise"])
    plt.close("all")


@pytest.mark.slow
def test_it_predicts_and_asks_from_no_result_on(name):
    study = bo.Study(SPACE, model=ZOO[name], seed=0, initial_trials=0, num_draws=16)
    for value in (1.0, 2.0, 0.5):
        trial = study.ask()
        if value != 0.5:
            row = study.predict([trial.params]).iloc[0]
            assert row.lower < row["mean"] < row.upper
        assert study.tell(trial, value).note is None
