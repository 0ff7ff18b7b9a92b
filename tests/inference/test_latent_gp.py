"""Latent GPs, against the closed form under a Normal likelihood; and LOO for every kind of site."""

from functools import cache

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.stats import kstest, norm

from bayeszoo import bo, inference, models

pytestmark = pytest.mark.usefixtures("unoptimised")

RNG, NOISE = np.random.default_rng(1), 0.1
X, NEW = RNG.random((30, 2)), np.vstack([RNG.random((4, 2)), [[1.5, 1.5]]])
SPACE = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}


def covariance(a, b):
    s = np.sqrt(5) * np.linalg.norm(a[:, None] - b, axis=-1) / 0.4
    return (1 + s + s**2 / 3) * np.exp(-s)


def closed_form(x, y, new):
    cross = covariance(new, x)
    weights = np.linalg.solve(covariance(x, x) + NOISE**2 * np.eye(len(x)), cross.T).T
    return 0.5 + weights @ (y - 0.5), covariance(new, new) - weights @ cross.T


F = RNG.multivariate_normal(np.full(len(X), 0.5), covariance(X, X))
Y = F + NOISE * RNG.standard_normal(len(X))


def latent(x, y=None):
    f = models.latent_gp("f", models.Matern52(0.4), x, mean=0.5)
    numpyro.sample("y", dist.Normal(f, NOISE), obs=y)


@pytest.fixture(scope="module")
def fit():
    return inference.fit(latent, X, Y)


@pytest.mark.slow
def test_a_fit_gives_the_marginal_gps_predictive(fit):
    (mean, joint), found = closed_form(X, Y, NEW), fit.predict(NEW)
    sd = np.sqrt(np.diag(joint))
    assert not fit.health.problems
    assert np.all(np.abs(found.mean.mean(0) - mean) < 0.1 * sd)
    np.testing.assert_allclose(np.sqrt(found.mean.var(0) + found.variance.mean(0)), sd, rtol=0.07)
    np.testing.assert_allclose(found.noise_variance, NOISE**2)
    functions = fit.sample(NEW)
    np.testing.assert_allclose(np.cov((functions / sd).T), joint / np.outer(sd, sd), atol=0.15)


def test_its_loo_is_the_closed_form_in_every_draw(fit):
    rows = [closed_form(np.delete(X, i, 0), np.delete(Y, i), X[[i]]) for i in range(len(X))]
    mean, sd = np.array([(m[0], np.sqrt(v[0, 0] + NOISE**2)) for m, v in rows]).T
    density = fit.to_arviz().log_likelihood["y"].to_numpy()
    assert np.abs(density - norm(mean, sd).logpdf(Y)).max() < 0.01
    np.testing.assert_allclose(fit.leave_one_out(), (mean, sd), atol=2e-3)


def test_draws_come_back_through_from_samples(fit):
    again = inference.from_samples(latent, X, Y, fit.samples)
    np.testing.assert_allclose(again.samples["f"], fit.samples["f"], atol=1e-8)
    np.testing.assert_allclose(again.predict(NEW), fit.predict(NEW), atol=1e-7)


@pytest.mark.slow
def test_a_study_gives_it_too_and_spreads_a_batch():
    study = bo.Study(SPACE, model=latent, scaling="raw", seed=0)
    for point, value in zip(X[:20], Y, strict=False):
        study.add(dict(zip(SPACE, point, strict=True)), value)
    table = study.predict([dict(zip(SPACE, point, strict=True)) for point in NEW])
    mean, joint = closed_form(X[:20], Y[:20], NEW)
    sd = np.sqrt(np.diag(joint) + NOISE**2)
    assert np.all(np.abs(table["mean"] - mean) < 0.15 * sd)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.1)
    np.testing.assert_allclose(table["upper"] - table["lower"], 3.92 * sd, rtol=0.1)
    batch = np.array([list(trial.params.values()) for trial in study.ask_batch(3)])
    assert np.linalg.norm(batch - np.roll(batch, 1, axis=0), axis=1).min() > 0.04


@pytest.mark.slow
def test_an_additive_kernels_partition_has_its_exact_posterior():
    y = np.sin(4 * X[:12, 0]) + X[:12, 1] + 0.6 * X[:12, 0] * X[:12, 1] - 1

    def additive(x, y=None):
        kernel = models.Additive(numpyro.sample("p", models.UniformPartition(2)), 0.5, 0.5)
        numpyro.sample("y", dist.Normal(models.latent_gp("f", kernel, x), 0.3), obs=y)

    parts = np.exp(-((X[:12, None] - X[:12]) ** 2) / 0.5)
    evidence = [
        -np.linalg.slogdet(c)[1] / 2 - y @ np.linalg.solve(c, y) / 2
        for c in (parts.prod(-1) + 0.09 * np.eye(12), parts.mean(-1) + 0.09 * np.eye(12))
    ]
    apart = inference.fit(additive, X[:12], y, num_moves=3).samples["p"][:, 1].mean()
    assert apart == pytest.approx(1 / (1 + np.exp(evidence[0] - evidence[1])), abs=0.06)


def test_a_latent_gp_can_set_a_processs_noise():
    def model(x, y=None):
        noise = 0.2 * jnp.exp(models.latent_gp("g", models.RBF(0.5, 2.0), x[:, :1]))
        numpyro.sample("y", models.GaussianProcess(models.Linear(), x, noise=noise), obs=y)

    study, white = bo.Study(SPACE, model=model, scaling="raw", seed=0), (-1) ** np.arange(len(X))
    for point, value in zip(X, 0.03 * np.exp(4 * X[:, 0]) * white, strict=True):
        study.add(dict(zip(SPACE, point, strict=True)), value)
    sd = study.predict([{"a": 0.2, "b": 0.5}, {"a": 0.8, "b": 0.5}])["sd"]
    np.testing.assert_allclose(sd, 0.03 * np.exp([0.8, 3.2]), rtol=0.5)


def level():
    return numpyro.sample("level", dist.Normal(0.5, 0.5))


def process(x, y=None):
    numpyro.sample("y", models.GaussianProcess(models.Matern52(0.4), x, level(), noise=0.3), obs=y)


def multivariate(x, y=None):
    matrix = models.Matern52(0.4)(x, x) + 0.09 * jnp.eye(len(x))
    numpyro.sample("y", dist.MultivariateNormal(jnp.full(len(x), level()), matrix), obs=y)


def normal(x, y=None):
    numpyro.sample("y", dist.Normal(level() * x[:, 0], 0.3), obs=y)


def heavy(x, y=None):
    numpyro.sample("y", dist.StudentT(4.0, level() * x[:, 0], 0.3), obs=y)


def gamma_over_a_gp(x, y=None):
    f = models.latent_gp("f", models.Matern52(0.4), x)
    numpyro.sample("y", dist.Gamma(20.0, 20 / jnp.exp(f)), obs=y)


@cache
def replicated(model, seed):
    """A fit to data that the model itself has drawn."""
    draw = jax.jit(lambda key: numpyro.infer.Predictive(model, num_samples=1)(key, X)["y"][0])
    return inference.fit(model, X, draw(jax.random.key(seed)), num_chains=2, seed=seed).to_arviz()


def loo_pit(data):
    """By plain importance sampling, which is what ArviZ smooths."""
    weights, y = np.exp(-data.log_likelihood["y"]), data.observed_data["y"]
    return ((data.posterior_predictive["y"] <= y) * weights).sum(("chain", "draw")) / weights.sum(
        ("chain", "draw")
    )


@pytest.mark.parametrize(
    "model",
    [process, multivariate, normal, heavy, pytest.param(gamma_over_a_gp, marks=pytest.mark.slow)],
)
@pytest.mark.slow
def test_loo_pit_is_uniform(model):
    pits = np.concatenate([loo_pit(replicated(model, seed)) for seed in range(5)])
    assert kstest(pits, "uniform").pvalue > 0.01
    assert pits.std() == pytest.approx(12**-0.5, abs=0.035)  # 0.22 if a result predicted itself


@pytest.mark.skipif(not hasattr(az, "loo_r2"), reason="ArviZ 0.x lacks these functions.")
def test_arvizs_predictive_checks_and_prior_sensitivity_work_on_a_gp():
    data = replicated(process, 0)
    y = data.observed_data["y"].to_numpy()
    precision = np.linalg.inv(covariance(X, X) + 0.25 + 0.09 * np.eye(len(X)))
    errors = precision @ (y - 0.5) / np.diag(precision)
    assert az.loo_r2(data, "y", summary=False).mean() == pytest.approx(
        1 - errors.var() / y.var(), abs=0.06
    )
    np.testing.assert_allclose(az.loo_pit(data)["y"], loo_pit(data), atol=0.05)
    assert float(data.prior["level"].std()) == pytest.approx(0.5, rel=0.1)
    assert float(data.prior_predictive["y"].var()) == pytest.approx(1.34, rel=0.15)
    np.testing.assert_allclose(
        data.log_prior["level"], norm(0.5, 0.5).logpdf(data.posterior["level"])
    )
    assert az.psense_summary(data).loc["level", "prior"] > 0.02
    assert az.plot_prior_posterior(data).viz["figure"].item().axes
    assert {"energy", "tree_depth"} <= set(data.sample_stats.data_vars)
