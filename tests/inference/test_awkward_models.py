"""Models with a known answer that a careless probe, cache or comparison would get wrong."""

import warnings
from functools import partial

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import deterministic, handlers, plate, sample
from numpyro.contrib.control_flow import scan
from scipy.stats import multivariate_normal, norm

from bayeszoo import bo, inference, models
from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.inference.diagnostics.axes import name_axes
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows
from bayeszoo.inference.target.target import Target

pytestmark = pytest.mark.usefixtures("unoptimised")

X = np.linspace(0, 1, 20)[:, None]
NOISE = np.random.default_rng(0).standard_normal((3, 20))


def slope():
    return sample("b", dist.Normal(0, 5))


def through(shape):
    """y = b * shape(x, y) + noise."""
    return lambda x, y=None: sample("y", dist.Normal(slope() * shape(x[:, 0], y), 0.1), obs=y)


def given(model, y, b, **options):
    return inference.from_samples(model, X, y, {"b": np.full(4, b)}, **options)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [(lambda u, y: u > jnp.median(u), 1.0), (lambda u, y: jnp.maximum(y.max(), 1) * u, 90.0)],
)
def test_a_summary_that_few_rows_hide_still_comes_from_the_data(shape, expected):
    fit = given(through(shape), 100 * X[:, 0], 1.0)
    assert fit.predict([[0.9]]).mean[0, 0] == pytest.approx(expected)


def test_a_prior_may_need_the_real_results():
    def model(x, y=None):
        sample("y", dist.Normal(sample("b", dist.Uniform(10, 2 * y.max())) * x[:, 0]), obs=y)

    assert given(model, 100 * X[:, 0], 100.0).predict([[1.0]]).mean[0, 0] == pytest.approx(100)


def test_a_switch_point_may_lie_at_any_row():
    def model(x, y=None):
        switch = sample("switch", dist.DiscreteUniform(0, len(x) - 1))
        sample("y", dist.Normal(3.0 * (x[:, 0] >= switch), 0.1), obs=y)

    rows = np.arange(300.0)
    fit = inference.fit(model, rows[:, None], 3.0 * (rows >= 260), num_warmup=5, num_samples=10)
    assert set(fit.samples["switch"]) == {260}


def test_a_latent_inside_a_scan_has_its_density():
    def model(x, y=None):
        _, walk = scan(lambda at, _: 2 * (sample("walk", dist.LogNormal(at)),), 0.0, None, length=2)
        sample("y", dist.Normal(walk[1]), obs=y)

    data = inference.from_samples(model, X, NOISE[0], {"walk": [[2.0, 3.0]]}).to_arviz()
    expected = norm.logpdf(np.log([2, 3]), [0, 2]).sum() + norm.logpdf(NOISE[0], 3).sum()
    assert data.sample_stats["lp"].item() == pytest.approx(expected)


@pytest.mark.parametrize("kind", [float, partial(np.full, 1)])
def test_the_next_fit_sees_a_variable_that_has_changed(kind):
    outside = {}
    model = through(lambda u, y: outside["gain"] * u)
    for gain in (1.0, 10.0):
        outside["gain"] = kind(gain)
        assert given(model, X[:, 0], 1.0).predict([[1.0]]).mean[0, 0] == pytest.approx(gain)


@pytest.mark.slow
def test_a_vague_prior_does_not_strand_a_studys_chain():
    def model(x, y=None, *, params):
        level, rise = sample("level", dist.Normal(0, 10)), sample("rise", dist.Normal())
        sample("y", dist.Poisson(jnp.exp(level + rise * params["t"])), obs=y)

    times = np.linspace(20, 100, 20)
    counts = np.random.default_rng(0).poisson(np.exp(0.03 * times))
    for seed in range(6):
        study = bo.Study({"t": bo.Float(20, 100)}, model=model, seed=seed)
        for time, count in zip(times, counts, strict=True):
            study.add({"t": time}, count)
        assert 15 < study.predict([{"t": 100}])["mean"].item() < 32


@pytest.mark.slow
def test_leave_one_out_scores_y_alone_and_takes_masked_rows():
    def plain(x, y=None, *, info):
        sample("y", dist.Normal(slope() * x[:, 0]), obs=y)  # the first row is at zero

    def with_another(x, y=None, *, info):
        plain(x, y, info=info)
        sample("z", dist.Normal(), obs=info["z"])

    def masked(x, y=None, *, info):
        with handlers.mask(mask=info["z"] > -1):
            sample("y", dist.Normal(x[:, 0]), obs=y)

    draws = {"b": np.random.default_rng(0).normal(0, 0.3, (2, 200))}
    fit = partial(inference.from_samples, x=X, y=NOISE[0], samples=draws, info={"z": NOISE[1]})
    assert (
        inference.compare({"a": fit(plain), "b": fit(with_another)})["elpd_diff"].abs().max() == 0
    )
    with pytest.warns(UserWarning, match="mask different rows"):
        table = inference.compare({"plain": fit(plain), "masked": fit(masked)})
    kept = norm.logpdf(NOISE[0], X[:, 0])[NOISE[1] > -1]
    assert table.loc["masked", "elpd"] == pytest.approx(kept.sum())
    same_rows = norm.logpdf(NOISE[0])[NOISE[1] > -1].sum()  # the slope is near zero
    assert table.loc["plain", "elpd"] == pytest.approx(same_rows, abs=1)


def test_a_study_compares_models_of_different_units_in_the_users():
    y = 500 + 100 * NOISE[0]

    def in_units(x, y=None, *, params):
        sample("y", dist.Normal(np.mean(500 + 100 * NOISE[0]), 100 * NOISE[0].std()), obs=y)

    study = bo.Study({"t": bo.Float(0, 1)}, direction="maximize")
    for point, value in zip(X[:, 0], y, strict=True):
        study.add({"t": point}, value)
    table = study.compare({"a": in_units, "b": lambda x, y=None: sample("y", dist.Normal(), obs=y)})
    np.testing.assert_allclose(table["elpd"], norm.logpdf(y, y.mean(), y.std()).sum())


def test_a_gps_joint_likelihood_is_given_too():
    def model(x, y=None):
        kernel = models.RBF(0.3, sample("b", dist.LogNormal()))
        sample("y", models.GaussianProcess(kernel, x, noise=0.5), obs=y)

    stats = given(model, NOISE[0], 2.0).to_arviz().sample_stats
    covariance = 2 * np.exp(-((X - X.T) ** 2) / 0.18) + 0.25 * np.eye(20)
    expected = multivariate_normal.logpdf(NOISE[0], cov=covariance)
    np.testing.assert_allclose(stats["joint_log_likelihood"], expected)


def test_a_wrapped_model_keeps_its_scaling():
    model = through(lambda u, y: u)
    model.scaling = "raw"
    assert facts_of(handlers.scope(partial(model), "outer")).scaling == "raw"


def test_new_points_are_matched_whatever_the_case_of_their_names():
    frame = pd.DataFrame({"hours": X[:, 0], "heat": X[::-1, 0]})
    fit = inference.from_samples(through(lambda u, y: u), frame, X[:, 0], {"b": [1.0]})
    assert fit.predict(pd.DataFrame({"Heat ": [300.0], "Hours": [2.0]})).mean.item() == 2
    strange = pd.DataFrame({"a": [300.0], "b": [2.0]})
    with pytest.raises(ValueError, match=r"lacks the columns.*to_numpy"):
        fit.predict(strange)
    assert fit.predict(strange.to_numpy()).mean.item() == 300


def two_powers(x, y=None):
    heat, hours = x.T
    with plate("powers", 2):
        c = sample("c", dist.Normal())
    sample("y", dist.Normal(c[0] + c[1] * heat**2 + hours), obs=y)


def a_slope_each(x, y=None):
    with plate("slopes", x.shape[1]):
        c = sample("c", dist.Normal())
    sample("y", dist.Normal(x @ c), obs=y)


@pytest.mark.parametrize(
    ("model", "site", "axis"),
    [
        (two_powers, "c", "c_dim_0"),
        (a_slope_each, "c", "parameter"),
        (models.AdditiveGP(partition=(0, 1)), "lengthscale", "parameter"),
    ],
)
def test_an_axis_is_not_labelled_for_its_length_alone(model, site, axis):
    rows = Rows(np.hstack([X, X]), X[:, 0], {}, {})
    with numerics():
        assert name_axes(Target.wrap(model, None), rows, (0, 1))[site] == [axis]


def test_a_site_with_the_name_of_an_axis_is_kept():
    def model(x, y=None):
        terms = [sample(n, dist.Normal(0, 1)) for n in ("chain", "draw", "parameter")]
        sample("y", dist.Normal(sum(terms) * x[:, 0], 1), obs=y)

    study = bo.Study({"x": bo.Float(0, 1)}, model=model)
    for x in (0.2, 0.9):
        study.add({"x": x}, x)
    with warnings.catch_warnings(action="ignore"):
        kept = study.posterior(num_warmup=25, num_samples=25, num_chains=1).posterior.data_vars
    assert sorted(name[:4] for name in kept) == ["chai", "draw", "para"]


@pytest.mark.parametrize(
    "model",
    [
        lambda x, y=None, params=None: through(lambda u, y: params["t"])(x, y),
        lambda x, y=None, info=None: through(lambda u, y: info["t"])(x, y),
        lambda x, y=None, *, info=(): through(lambda u, y: info["t"])(x, y),
        partial(lambda x, y, params: through(lambda u, y: params * u)(x, y), params=1.0),
    ],
)
def test_params_and_info_are_given_however_they_are_declared_unless_they_are_bound(model):
    frame = pd.DataFrame({"t": X[:, 0]})
    fit = inference.from_samples(model, frame, X[:, 0], {"b": [2.0]}, info=frame)
    assert fit.samples["b"].item() == 2
    assert fit.leave_one_out()[0] == pytest.approx(2 * X[:, 0])


def net_of_cost(x, y=None):
    """The response y saturates with the dose, which has a cost. The net is best at 3.4."""
    dose = x[:, 0]
    response = sample("top", dist.Normal(10, 3)) * dose / (2 + dose)
    deterministic("objective", response - 0.686 * dose)
    sample("y", dist.Normal(response, 0.1), obs=y)


def test_the_objective_of_a_plain_model_is_what_is_predicted_and_optimised():
    study = bo.Study(
        {"dose": bo.Float(0, 15)}, model=net_of_cost, scaling="raw", direction="maximize"
    )
    for dose in (0, 1, 2, 3.4, 5, 8, 11, 15):
        study.add({"dose": dose}, 10 * dose / (2 + dose))
    advice = study.recommend()
    assert study.has_objective_site
    assert advice.params == {"dose": 3.4}
    assert advice.mean == pytest.approx(34 / 5.4 - 0.686 * 3.4, abs=0.02)
    assert study.ask().params["dose"] == pytest.approx(3.4, abs=0.3)


def one_deviation_worse(x, y=None):
    line = sample("a", dist.Normal(0, 5)) + slope() * x[:, 0]
    deterministic("objective", line + 1)
    sample("y", dist.Normal(line, 0.02), obs=y)


@pytest.mark.parametrize(("direction", "worse"), [("minimize", 1), ("maximize", -1)])
def test_under_a_scaling_the_objective_has_the_units_and_the_sign_of_y(direction, worse):
    y = 50 + 20 * X[:, 0]
    study = bo.Study({"t": bo.Float(0, 1)}, model=one_deviation_worse, direction=direction)
    for point, value in zip(X[:, 0], y, strict=True):
        study.add({"t": point}, value)
    found = study.predict([{"t": 0.5}], noisy=False)["mean"].item()
    assert found == pytest.approx(60 + worse * y.std(), abs=0.05)
