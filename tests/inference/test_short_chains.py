"""The chain of the asks, and the sparse predictive, against closed forms."""

import warnings

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo, inference, models

SPACE = dict.fromkeys("abcde", bo.Float(0, 1))
FIRST, SECOND = np.triu_indices(6)


def terms(x, numpy=np):
    ones_and_x = numpy.column_stack([numpy.ones(len(x)), x])
    return ones_and_x[:, FIRST] * ones_and_x[:, SECOND]


def surface(x, y=None):
    weights = numpyro.sample("weights", dist.Normal(0, 3).expand([21]).to_event(1))
    numpyro.sample("y", dist.Normal(terms(x, jnp) @ weights, 0.01), obs=y)


surface.scaling = "raw"


def filled(model, x, y):
    space = dict(list(SPACE.items())[: x.shape[1]])
    study = bo.Study(space, model=model, seed=0)
    study.add_table(pd.DataFrame(x, columns=list(space)).assign(value=y))
    return study, lambda new: study.predict(pd.DataFrame(new, columns=list(space)), noisy=False)


@pytest.mark.parametrize("count", [15, 30])
def test_strongly_correlated_weights_get_their_exact_posterior(count):
    rng = np.random.default_rng(0)
    x, new = rng.random((count, 5)), rng.random((40, 5))
    y = np.sum((x - 0.4) ** 2, axis=1) + 0.01 * rng.standard_normal(count)
    covariance = np.linalg.inv(terms(x).T @ terms(x) / 0.01**2 + np.eye(21) / 9)
    mean = terms(new) @ covariance @ terms(x).T @ y / 0.01**2
    sd = np.sqrt(np.sum(terms(new) @ covariance * terms(new), axis=1))
    with warnings.catch_warnings(action="error", category=inference.ConvergenceWarning):
        found = filled(surface, x, y)[1](new)
    assert np.max(np.abs(found["mean"] - mean) / sd) < 0.3
    np.testing.assert_allclose(found["sd"], sd, rtol=0.2)


@pytest.mark.slow
def test_a_chain_follows_a_curved_ridge():
    def product(x, y=None):
        a, b = (numpyro.sample(name, dist.Normal(1, 1)) for name in "ab")
        mean = jnp.where(x[:, 0] < 0.6, a * b * x[:, 0], a)
        numpyro.sample("y", dist.Normal(mean, 0.1), obs=y)

    product.scaling, x = "raw", np.linspace(0, 0.5, 8)[:, None]
    a, b = np.meshgrid(*[np.linspace(-5, 7, 1201)] * 2)
    weights = np.exp(-((a - 1) ** 2 + (b - 1) ** 2 + (a * b - 1) ** 2 * np.sum(x**2) / 0.1**2) / 2)
    a, weights = a[a > 0], weights[a > 0]  # the other mode has a fiftieth of the mass
    mean = np.average(a, weights=weights)
    found = filled(product, x, x[:, 0])[1](np.ones((1, 1)))
    assert found["mean"][0] == pytest.approx(mean, abs=0.15)
    assert found["sd"][0] == pytest.approx(np.average((a - mean) ** 2, weights=weights) ** 0.5, 0.3)


@pytest.mark.slow
def test_an_answer_from_a_chain_that_cannot_mix_says_so():
    def rings(x, y=None):
        point = numpyro.sample("point", dist.Normal().expand([2]).to_event(1))
        numpyro.factor("ring", -0.5 * ((jnp.sum(point**2) - 1) / 1e-5) ** 2)
        numpyro.sample("y", dist.Normal(point[0] * x[:, 0], 30.0), obs=y)

    x = np.linspace(0, 1, 8)[:, None]
    with pytest.warns(inference.ConvergenceWarning, match="has not converged"):
        filled(rings, x, x[:, 0])[1](x)


@pytest.mark.slow
def test_thousands_of_results_give_the_exact_gps_prediction():
    def process(x, y=None):
        numpyro.sample("y", models.GaussianProcess(models.RBF(0.3), x, 0.5, noise=0.4), obs=y)

    def kernel(a, b):
        return np.exp(-np.sum((a[:, None] - b) ** 2, axis=2) / 2 / 0.3**2)

    process.scaling, rng = "raw", np.random.default_rng(0)
    x, new = rng.random((2000, 2)), rng.random((30, 2))
    y = np.sin(5 * x[:, 0]) * x[:, 1] + 0.4 * rng.standard_normal(2000)
    weights = np.linalg.solve(kernel(x, x) + 0.4**2 * np.eye(2000), kernel(x, new))
    found = filled(process, x, y)[1](new)
    np.testing.assert_allclose(found["mean"], 0.5 + (y - 0.5) @ weights, atol=1e-3)
    exact = np.sqrt(1 - np.sum(weights * kernel(x, new), axis=0))
    np.testing.assert_allclose(found["sd"], exact, rtol=0.02)


@pytest.mark.slow
def test_thousands_of_results_without_noise_lie_on_their_line():
    x = np.random.default_rng(0).random((3000, 1))
    found = filled(models.GP(), x, -x[:, 0])[1](x[:9])
    np.testing.assert_allclose(found["mean"], -x[:9, 0], atol=1e-3)
