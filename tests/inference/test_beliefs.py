"""`inference.condition`, against the closed forms of a GP whose hyperparameters are known."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.stats import norm

from bayeszoo import bo, inference, models
from bayeszoo.bo import acquisition

pytestmark = pytest.mark.usefixtures("unoptimised")

RNG = np.random.default_rng(0)
X, NEW, NOISE = RNG.random((7, 2)), RNG.random((5, 2)), 0.1
Y = np.sin(5 * X[:, 0]) + X[:, 1]


def known(x, y=None):
    numpyro.sample("unused", dist.Normal())
    numpyro.sample("y", models.Process(models.RBF(0.4), x).noisy(NOISE), obs=y)


def exact(x, y, new):
    def kernel(a, b):
        return np.exp(-np.sum((a[:, None] - b) ** 2, axis=2) / (2 * 0.4**2))

    weights = np.linalg.solve(kernel(x, x) + NOISE**2 * np.eye(len(x)), kernel(x, new)).T
    return weights @ y, kernel(new, new) - weights @ kernel(x, new)


@pytest.fixture(scope="module")
def belief(unoptimised):
    return inference.condition(known, X, Y, num_draws=2)[0]


def test_its_moments_covariance_and_samples_are_exact(belief):
    mean, covariance = exact(X, Y, NEW)
    np.testing.assert_allclose(belief.moments(NEW)[0], [mean] * 2, atol=1e-5)
    np.testing.assert_allclose(belief.moments(NEW)[1], [np.diag(covariance)] * 2, atol=1e-5)
    np.testing.assert_allclose(belief.covariance(NEW), [covariance] * 2, atol=1e-5)
    np.testing.assert_allclose(belief.noise(NEW), NOISE**2, rtol=1e-3)
    np.testing.assert_allclose(belief.best, exact(X, Y, X)[0].min(), atol=1e-5)
    samples = belief.sample(NEW, 20_001)
    assert samples.shape == (20_001, 5)
    np.testing.assert_allclose(samples.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(np.cov(samples.T), covariance, atol=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_given_is_conditioning_on_both(belief, sign):
    found = (belief if sign > 0 else -belief).given(NEW[:2], sign * np.array([-3.0, 3.0]))
    both = np.vstack([X, NEW[:2]]), sign * np.append(Y, [-3, 3])
    mean, covariance = exact(*both, NEW)
    np.testing.assert_allclose(found.moments(NEW)[0], [mean] * 2, atol=1e-4)
    np.testing.assert_allclose(found.covariance(NEW), [covariance] * 2, atol=1e-5)
    np.testing.assert_allclose(found.best, exact(*both, both[0])[0].min(), atol=1e-4)


def test_explore_is_the_share_of_the_variance_that_a_result_removes(belief):
    def doubt(x):
        return np.trace(exact(x, np.zeros(len(x)), belief.domain)[1])

    shares = [1 - doubt(np.vstack([X, point])) / doubt(X) for point in NEW]
    np.testing.assert_allclose(np.exp(acquisition.explore(belief, NEW)), shares, rtol=1e-3)


@pytest.mark.parametrize(("low", "high"), [(-np.inf, 0.5), (0.5, np.inf), (0.2, 0.9)])
def test_the_chance_of_a_limit_is_a_normals(belief, low, high):
    mean, covariance = exact(X, Y, NEW)
    each = norm(mean, np.sqrt(np.diag(covariance)))
    found = np.exp(acquisition.log_chance(belief, NEW, low, high))
    np.testing.assert_allclose(found, each.cdf(high) - each.cdf(low), atol=1e-4)


def test_far_from_a_limit_a_nearer_one_is_still_likelier(belief):
    near, far = (acquisition.log_chance(belief, NEW, low, low + 1) for low in (50, 60))
    assert np.all((-np.inf < far) & (far < near))


def test_the_hypervolume_of_one_belief_is_its_expected_improvement(belief):
    found, expected = acquisition.log_ei({"a": belief}, NEW), acquisition.log_ei(belief, NEW)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_a_new_row_needs_no_compilation(belief, compilations):
    belief.moments(NEW)
    with compilations() as seen:
        x, y = np.vstack([X, NEW[:1]]), np.append(Y, 0)
        inference.condition(known, x, y, belief.state, num_draws=2)[0].moments(NEW[:3])
    assert not seen


def line(x, y=None, *, params):
    slope = numpyro.sample("slope", dist.Normal(0, 1))
    numpyro.sample("y", dist.Normal(slope * params["dose"], 1.0), obs=y)


def test_a_space_gives_a_model_its_params_and_new_results_move_its_draws():
    space = {"dose": bo.Float(0, 10)}
    x, encoding = bo.encode(space, [{"dose": 1.0}, {"dose": 10.0}]), bo.Encoding(space)
    with pytest.raises(ValueError, match=r"encoding=bo\.Encoding"):
        inference.condition(line, x[:1], [1.0])
    belief, _ = inference.condition(line, x[:1], [1.0], encoding=encoding, num_draws=400)
    assert belief.moments(x)[0][:, 0].mean() == pytest.approx(1 / 2, abs=0.15)
    assert belief.given(x[1:], [-20.0]).moments(x)[0][:, 0].mean() == pytest.approx(
        -199 / 102, 0.02
    )


def latent(x, y=None):
    numpyro.sample("y", dist.Normal(models.Process(models.RBF(0.4), x).latent("f"), NOISE), obs=y)


@pytest.mark.slow
def test_a_latent_gp_has_the_covariance_of_the_noisy_one():
    belief, _ = inference.condition(latent, X, Y, num_draws=300)
    found = acquisition.belief.pooled_covariance(belief, NEW)
    np.testing.assert_allclose(found, exact(X, Y, NEW)[1], atol=0.01)


def test_bad_input_is_named(belief):
    with pytest.raises(ValueError, match=r"shape \(points, 2\)"):
        belief.moments(NEW[:, :1])
    with pytest.raises(ValueError, match="Row 1 of y is not finite"):
        inference.condition(known, X[:2], [0, np.nan])
    with pytest.raises(ValueError, match="standardised results"):
        inference.condition(models.GP(), X, 500 * Y)
