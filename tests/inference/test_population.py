"""The tempered population against exact posteriors."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.special import softmax

from bayeszoo.inference.checks import checks
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.samplers.population import Population, temper
from bayeszoo.inference.target.data import Rows, as_data

ROWS = Rows(np.linspace(0.5, 1, 5)[:, None], np.linspace(0.5, 1, 5), {}, {})


def two_roots(x, y=None):
    root = numpyro.sample("root", dist.Normal(0.5, 1.0))
    numpyro.sample("free", dist.Normal(2.0, 3.0))
    numpyro.sample("y", dist.Normal(root**2 * x[:, 0], 0.01), obs=y)


@numerics()
def test_narrow_modes_keep_their_weights_and_a_free_latent_its_prior():
    target, data = checks.prepare(two_roots, ROWS, None), as_data(ROWS, size=32)
    runs = [
        temper(target, data, Population(512, 3, 16), np.random.default_rng(s)) for s in range(20)
    ]
    root, free = np.vstack([run.position for run in runs]).T

    grid = np.linspace(-2, 2, 400_001)
    weights = softmax(-((grid - 0.5) ** 2 + np.sum(ROWS.y**2) * ((grid**2 - 1) / 0.01) ** 2) / 2)
    assert np.mean(root > 0) == pytest.approx(weights @ (grid > 0), abs=0.05)
    assert np.std(root**2) == pytest.approx(np.sqrt(weights @ (grid**2 - 1) ** 2), rel=0.1)
    assert (free.mean(), free.std()) == pytest.approx((2, 3), abs=0.3)
    assert all(0 < np.mean(run.position[:, 0] > 0) < 1 for run in runs)


@numerics()
def test_results_that_are_absurdly_unlikely_still_give_draws():
    target, data = checks.prepare(two_roots, ROWS, None), as_data(ROWS, size=32)
    data = data._replace(rows=data.rows._replace(x=data.rows.x * 1e25))
    draws = temper(target, data, Population(512, 3, 16), np.random.default_rng(0))
    assert np.abs(draws.position[:, 0]).max() < 0.05
