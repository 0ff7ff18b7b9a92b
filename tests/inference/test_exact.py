"""Fits against closed forms."""

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from bayeszoo import inference, models
from bayeszoo.inference.samplers.hamiltonian import Metric, Trajectory

pytestmark = pytest.mark.usefixtures("unoptimised")

RNG = np.random.default_rng(0)
X, NEW, NOISE = RNG.random((12, 2)), 2 * RNG.random((5, 2)), 0.3
Y = X @ [1.5, -1.0] + NOISE * RNG.standard_normal(12)


def pointwise(x, y=None):
    w = numpyro.sample("w", dist.Normal().expand([2]).to_event(1))
    with numpyro.plate("points", len(x)):
        numpyro.sample("y", dist.Normal(x @ w, NOISE), obs=y)


def process(x, y=None):
    """One weight is sampled, and the other integrated out."""
    w = numpyro.sample("w", dist.Normal())
    fn = models.GaussianProcess(models.Linear(), x[:, 1:], w * x[:, 0], noise=NOISE)
    numpyro.sample("y", fn, obs=y)


def multivariate(x, y=None):
    w = numpyro.sample("w", dist.Normal())
    covariance = jnp.outer(x[:, 1], x[:, 1]) + NOISE**2 * jnp.eye(len(x))
    numpyro.sample("y", dist.MultivariateNormal(w * x[:, 0], covariance), obs=y)


def closed_form(x, y, new, noise=NOISE):
    covariance = np.linalg.inv(x.T / noise**2 @ x + np.eye(2))
    return new @ covariance @ (x.T / noise**2) @ y, new @ covariance @ new.T


@pytest.fixture(scope="module", params=[pointwise, process, multivariate])
def fit(request):
    return inference.fit(request.param, X, Y, num_warmup=150, num_samples=600)


def test_a_conjugate_regression_gives_the_closed_form_predictive(fit):
    mean, covariance = closed_form(X, Y, NEW)
    found, spread = fit.predict(NEW), np.sqrt(np.diag(covariance))
    variance = found.mean.var(0) + found.variance.mean(0) + found.noise_variance.mean(0)
    assert np.all(np.abs(found.mean.mean(0) - mean) < 0.15 * spread)  # 4 Monte Carlo errors
    np.testing.assert_allclose(variance, spread**2 + NOISE**2, rtol=0.12)


def test_loo_gives_each_points_density_given_the_others(fit):
    exact = 0.0
    for row in range(len(X)):
        mean, variance = closed_form(np.delete(X, row, 0), np.delete(Y, row), X[[row]])
        exact += norm(mean[0], np.sqrt(variance[0, 0] + NOISE**2)).logpdf(Y[row])
        assert fit.leave_one_out()[0][row] == pytest.approx(mean[0], abs=0.05)
    assert inference.compare({"only": fit}).elpd["only"] == pytest.approx(exact, abs=0.3)


def test_arviz_takes_a_fit_as_it_is(fit, tmp_path):
    data = fit.to_arviz()
    assert {"diverging", "lp", "energy"} <= set(data.sample_stats.data_vars)
    assert data.log_likelihood["y"].shape == data.posterior_predictive["y"].shape == (4, 600, 12)
    assert float(az.summary(data).r_hat.astype(float).max()) < 1.05
    data.to_netcdf(tmp_path / "fit.nc")
    np.testing.assert_array_equal(az.from_netcdf(tmp_path / "fit.nc").observed_data["y"], Y)


def test_known_noise_replaces_the_models():
    noise = np.linspace(0.05, 1, 12)
    mean, covariance = closed_form(X, Y, NEW, noise)
    for model in (pointwise, process):
        found = inference.fit(model, X, Y, noise=noise, num_warmup=150).predict(NEW)
        assert np.all(np.abs(found.mean.mean(0) - mean) < 0.2 * np.sqrt(np.diag(covariance)))


def fixed(x, y=None):
    numpyro.sample("y", models.GaussianProcess(models.Matern52(0.6, 2.0), x, noise=NOISE), obs=y)


def test_a_gp_with_no_latent_matches_scikit_learn():
    kernel = 2.0 * kernels.Matern(0.6, nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=NOISE**2, optimizer=None).fit(X, Y)
    mean, covariance = theirs.predict(NEW, return_cov=True)
    fit = inference.fit(fixed, X, Y, num_chains=1, num_warmup=0, num_samples=1500)
    found = fit.predict(NEW)
    np.testing.assert_allclose(found.mean[0], mean, rtol=1e-7)
    np.testing.assert_allclose(found.variance[0], np.diag(covariance), rtol=1e-7)
    np.testing.assert_allclose(found.noise_variance, NOISE**2)
    np.testing.assert_allclose(np.cov(fit.sample(NEW).T), covariance, atol=0.25)
    lp = fit.to_arviz().sample_stats["lp"]
    assert float(lp[0, 0]) == pytest.approx(theirs.log_marginal_likelihood_value_)
    prior = inference.prior_predictive(fixed, NEW, num_samples=1500)
    np.testing.assert_allclose(np.cov(prior.T), kernel(NEW), atol=0.25)


def test_another_discrete_site_gets_gibbs():
    def model(x, y=None):
        slope = numpyro.sample("slope", dist.DiscreteUniform(-1, 2))
        numpyro.sample("y", dist.Normal(slope * x[:, 0], 1.5), obs=y)

    exact = softmax([norm(slope * X[:, 0], 1.5).logpdf(Y).sum() for slope in range(-1, 3)])
    slopes = inference.fit(model, X, Y, num_warmup=0, num_samples=800).samples["slope"]
    np.testing.assert_allclose(np.bincount(slopes + 1) / len(slopes), exact, atol=0.03)


@pytest.mark.parametrize(("kind", "length"), [("nuts", 6), ("nuts", 2), ("hmc", 5)])
def test_a_transition_keeps_a_skewed_density(kind, length):
    """Exact draws of the logarithms of gamma variables go in, and so must come out."""
    rng, shape = np.random.default_rng(0), np.array([0.8, 5.0])

    def density(position):
        return np.sum(shape * position - np.exp(position)), shape - np.exp(position)

    before = np.log(rng.gamma(shape, size=(12_000, 2)))
    metric = Metric(0.7, np.array([[1.3, 0.5], [-0.2, 0.6]]), np.zeros(0))
    steps = (Trajectory(density, start, metric, rng) for start in before)
    with np.errstate(all="ignore"):
        after = np.array([getattr(step, kind)(length).position for step in steps])
    assert np.mean(np.any(after != before, axis=1)) > 0.5
    for power in (1, 2, 3):
        change = after**power - before**power
        assert np.all(np.abs(change.mean(0)) < 4 * change.std(0) / np.sqrt(len(change)))


def test_a_fit_leaves_jax_and_its_arguments_alone():
    x = X.astype(np.float32)
    fit = inference.fit(process, x, Y, num_warmup=150)
    expected = fit.predict(NEW).mean
    x[:] = 0
    assert not jax.config.jax_enable_x64
    assert expected.dtype == np.float64
    np.testing.assert_array_equal(fit.predict(NEW).mean, expected)
