"""A "y" with bounds gets the user's units, predicts within them, and refuses other results."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import sample
from numpyro.distributions.transforms import AffineTransform, ExpTransform, SigmoidTransform
from scipy import stats

from bayeszoo import bo, inference
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.space import Space
from bayeszoo.inference.target.moments import moments
from bayeszoo.inference.target.truncated import with_exact_tails

pytestmark = pytest.mark.usefixtures("unoptimised")

LINE = {"x": bo.Float(0, 1)}


def about_a_line(likelihood, scale=3.0):
    def model(x, y=None):
        a, b = (sample(name, dist.Normal(0.0, scale)) for name in "ab")
        sample("y", likelihood(a + b * x[:, 0]), obs=y)

    return model


def between(low, high):
    steps = [SigmoidTransform(), AffineTransform(low, high - low)]
    return about_a_line(lambda mean: dist.TransformedDistribution(dist.Normal(mean, 0.1), steps))


def beta(mean):
    return dist.Beta(10 * jax.nn.sigmoid(mean), 10 * jax.nn.sigmoid(-mean))


PERCENT = between(0.0, 100.0)
TRUNCATED = about_a_line(lambda mean: dist.TruncatedNormal(mean, 1.0, low=0.0, high=100.0), 100.0)


def study_of(model, x, y, **options):
    study = bo.Study(LINE, model=model, **options)
    for point, value in zip(x, y, strict=True):
        study.add({"x": point}, value)
    return study


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(("low", "high"), [(0.0, 100.0), (0.0, None), (None, 100.0)])
@pytest.mark.slow
def test_a_truncated_normal_is_scipys_however_far_out_it_lies(low, high):
    def found(centres):
        fn = with_exact_tails(dist.TruncatedNormal(centres, 2.0, low=low, high=high))
        return *moments(fn), fn.log_prob(1.0), fn.icdf(0.3), fn.cdf(1.0)

    centres = np.array([-140.0, -12.0, 0.0, 3.0, 50.0, 99.0, 190.0])
    ends = np.array([[-np.inf if low is None else low], [high or np.inf]])
    exact = stats.truncnorm(*(ends - centres) / 2, centres, 2)
    with np.errstate(invalid="ignore"):
        expected = exact.mean(), exact.var(), exact.logpdf(1), exact.ppf(0.3), exact.cdf(1)
    np.testing.assert_allclose(jax.jit(found)(centres), expected, rtol=1e-4, atol=1e-12)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("base", [dist.Logistic, dist.Laplace])
def test_a_far_exponential_tail_is_exact_inside_a_transformation_too(base):
    def found():
        fn = dist.TruncatedDistribution(base(-1000.0, 0.1), low=0.0)
        return moments(with_exact_tails(dist.TransformedDistribution(fn, ExpTransform())))

    np.testing.assert_allclose(jax.jit(found)(), stats.pareto(10).stats(), rtol=1e-6)


@pytest.mark.slow
def test_a_line_that_leaves_the_support_predicts_just_inside_it():
    x = np.linspace(0, 0.4, 20)
    study = study_of(TRUNCATED, x, 80 - 150 * x, objectives={"y": bo.Objective(bounds=(0, 100))})
    for noisy in (True, False):
        row = study.predict([{"x": 1.0}], noisy=noisy).iloc[0]
        assert row["mean"] == pytest.approx(1 / 70, rel=0.02)
        assert 0 < row["lower"] < row["mean"] < row["upper"] < 0.06


@pytest.mark.slow
def test_a_percentage_gets_the_users_units():
    x = np.linspace(0, 1, 12)
    study = study_of(PERCENT, x, 100 / (1 + np.exp(2 - 3 * x)), direction="maximize")
    assert study.predict([{"x": 2 / 3}])["mean"].item() == pytest.approx(50, abs=1)
    trial = study.ask()
    assert trial.note is None


@pytest.mark.parametrize(
    ("model", "wants_raw"),
    [
        (between(10.0, 90.0), True),
        (between(-1.0, 1.0), True),
        (about_a_line(lambda mean: dist.TruncatedNormal(mean, high=100.0)), True),
        (about_a_line(lambda mean: dist.Uniform(mean - 9, mean + 9)), False),
    ],
)
@pytest.mark.slow
def test_a_bound_that_no_latent_moves_is_in_the_users_units(model, wants_raw):
    assert Surrogate.of(model, Space(LINE)).wants_raw == wants_raw


def zeros_masked(x, y=None):
    about_a_line(lambda mean: dist.LogNormal(mean).mask(y > 0))(x, y)


def in_percent(mean):
    return dist.TransformedDistribution(beta(mean), AffineTransform(0.0, 100.0))


@pytest.mark.parametrize(
    ("model", "refused", "taken"),
    [
        (about_a_line(beta), [0, 1, 1.5], [0.999]),
        (about_a_line(in_percent), [100], [99.9]),
        (about_a_line(dist.LogNormal), [0, -1], [1e-9]),
        (PERCENT, [0, 100, 101], [50]),
        (TRUNCATED, [-0.1, 100.1], [0, 100]),
        (zeros_masked, [], [0]),
        (about_a_line(lambda mean: dist.Pareto(jnp.exp(mean), 3.0)), [], [1e-9]),
    ],
)
@pytest.mark.slow
def test_a_result_with_no_finite_density_is_refused_when_it_is_told(model, refused, taken):
    study = bo.Study(LINE, model=model, objectives={"purity": "maximize"})
    for value in refused:
        with pytest.raises(ValueError, match=f"cannot give the result {value} for 'purity'"):
            study.add({"x": 0.5}, {"purity": value})
    for value in taken:
        study.add({"x": 0.5}, {"purity": value})
    assert [trial.value for trial in study.trials] == taken


def test_a_likelihood_with_no_bound_is_not_run_for_each_result(monkeypatch):
    study = bo.Study(LINE, model=about_a_line(lambda mean: dist.StudentT(4, mean)), scaling="raw")
    monkeypatch.delattr("bayeszoo.inference.checks.possible.prior_draws")
    assert study.add({"x": 0.5}, -1e6).state == "complete"


def test_left_out_intervals_are_the_quantiles_of_the_likelihood():
    x, y = np.linspace(0, 1, 3)[:, None], [0, 1, 9]
    model = about_a_line(lambda mean: dist.Poisson(jnp.exp(mean)))
    fit = inference.from_samples(model, x, y, {"a": [-1.0], "b": [3.0]})
    expected = stats.poisson(np.exp(3 * x[:, 0] - 1)).ppf([[0.025], [0.975]])
    np.testing.assert_allclose(fit.leave_one_out_interval(), expected, atol=1)
    assert np.min(fit.leave_one_out_interval()) == 0
