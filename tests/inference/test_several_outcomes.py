"""One model with a site for each outcome, against exact answers."""

from contextlib import nullcontext

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import bo, inference, models
from bayeszoo.bo.acquisition.tradeoff import Tradeoff
from bayeszoo.models.latent import WHITE

X = np.linspace(0.1, 1, 8)[:, None]
Y = {
    "up": np.array([0.3, np.nan, 0.6, 1.1, np.nan, 1.4, 1.9, 2.0]),
    "down": np.array([np.nan, -0.9, -1.5, np.nan, np.nan, -3.1, -3.3, -4.2]),
}
SD, FACTOR = {"up": 0.5, "down": 0.8}, {"up": 1, "down": -2}


def lines(x, y=None):
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    for name in SD:
        numpyro.sample(name, dist.Normal(FACTOR[name] * slope * x[:, 0], SD[name]))


def exact(y, sd=SD):
    """The slope's mean and deviation."""
    precision, pull = 1 / 4, 0
    for name, column in y.items():
        inputs = FACTOR[name] * X[~np.isnan(column), 0]
        precision += inputs @ inputs / sd[name] ** 2
        pull += inputs @ column[~np.isnan(column)] / sd[name] ** 2
    return pull / precision, precision**-0.5


@pytest.mark.slow
def test_a_fit_is_exact_and_arviz_gets_every_site():
    fit, (mean, sd) = inference.fit(lines, X, Y, num_samples=1000), exact(Y)
    assert fit.samples["slope"].mean() == pytest.approx(mean, abs=0.1 * sd)
    assert fit.samples["slope"].std() == pytest.approx(sd, rel=0.1)
    np.testing.assert_allclose(fit["down"].predict([[1.0]]).mean[:, 0], -2 * fit.samples["slope"])
    data = fit.to_arviz()
    for group in ("observed_data", "log_likelihood", "posterior_predictive", "prior_predictive"):
        assert {name: data[group][name].shape[-1] for name in Y} == {"up": 6, "down": 5}
    assert data["observed_data"]["down"]["down_point"].values.tolist() == [1, 2, 5, 6, 7]
    slopes = {"prior": data["prior"]["slope"].values.ravel(), "posterior": fit.samples["slope"]}
    for kind, slope in slopes.items():
        up, down = (
            data[f"{kind}_predictive"][n].values[..., 0].ravel() - FACTOR[n] * X[row, 0] * slope
            for row, n in enumerate(Y)
        )
        assert abs(np.corrcoef(up, down)[0, 1]) < 0.1  # each has its own noise
    without = Y | {"down": np.where(np.arange(8) == 7, np.nan, Y["down"])}
    assert fit["down"].leave_one_out()[0][-1] == pytest.approx(-2 * exact(without)[0], abs=0.05)
    with pytest.raises(ValueError, match=r"Pick one: fit\['up'\]"):
        fit.predict(X)


def test_a_belief_has_every_outcome_under_the_same_draws():
    belief, _ = inference.condition(lines, X, Y, noise={"up": 0.1}, num_draws=400)
    up, down = (belief[name].moments(X[-1:])[0] for name in Y)
    mean, sd = exact(Y, SD | {"up": 0.1})
    np.testing.assert_allclose(down, -2 * up)
    assert (up.mean(), up.std()) == (pytest.approx(mean, abs=0.3 * sd), pytest.approx(sd, rel=0.25))
    both = Tradeoff.of({name: belief[name] for name in Y})
    assert len(np.unique(both.sample(X[-1:], 4000))) <= 400  # one value for each draw
    told = belief["down"].given(np.ones((20, 1)), np.zeros(20))["up"].moments(X[-1:])[0]
    assert told.mean() == pytest.approx(mean / (1 + 125 * sd**2), abs=0.3 * sd)


@pytest.mark.slow
def test_processes_are_conditioned_on_the_rows_that_each_outcome_has():
    kernel = models.RBF(0.5)

    def processes(x):
        f = models.latent_gp("f", kernel, x)
        numpyro.sample("up", dist.Normal(f, 0.5))
        numpyro.sample("down", dist.Normal(-2 * f, 0.8))
        numpyro.sample("apart", models.GaussianProcess(kernel, x, noise=0.3))

    def posterior(x, y, noise):
        seen = np.linalg.solve(kernel(x, x) + np.diag(noise**2), y)
        return np.asarray(kernel(np.array([[0.6]]), x) @ seen)[0]

    belief, _ = inference.condition(processes, X, {"apart": Y["down"]} | Y, num_draws=300)
    assert belief.predictive.data.guides  # though a GP comes first
    up, down = ~np.isnan(Y["up"]), ~np.isnan(Y["down"])
    both = np.vstack([X[up], X[down]]), np.append(Y["up"][up], Y["down"][down] / -2)
    expected = {
        "up": posterior(*both, np.repeat([0.5, 0.4], [6, 5])),
        "apart": posterior(X[down], Y["down"][down], np.full(5, 0.3)),
    }
    for name, tolerance in {"up": 0.05, "apart": 1e-4}.items():
        found = belief[name].moments(np.array([[0.6]]))[0].mean()
        assert found == pytest.approx(expected[name], abs=tolerance)


@pytest.mark.slow
def test_processes_with_one_mean_share_that_and_nothing_more():
    def processes(x):
        level = numpyro.sample("level", dist.Normal(0, 1))
        for name in Y:
            numpyro.sample(name, (models.Process(models.RBF(0.05), x) + level).noisy(0.3))

    belief, _ = inference.condition(processes, X, Y, num_draws=200)
    far = np.array([[3.0]])
    levels = belief.moments(far)[0]
    up, down = (belief[name].sample(far, 4000)[:, 0] for name in Y)
    assert np.cov(up, down)[0, 1] == pytest.approx(levels.var(), abs=0.05)
    assert abs(belief["up"].path(X + 0.06) - belief["down"].path(X + 0.06)).std() > 0.1
    told = belief.given(far, [5.0])
    np.testing.assert_allclose(told.moments(far)[0], levels + (5 - levels) / 1.09, rtol=1e-6)
    np.testing.assert_allclose(told["down"].moments(far)[0], levels)


@pytest.mark.slow
def test_a_result_is_left_out_of_its_own_latent_gp():
    kernel = models.RBF(0.2)

    def latent(x):
        for name in Y:
            numpyro.sample(name, dist.Normal(models.latent_gp(f"f {name}", kernel, x), 0.1))

    white = {f"f {name}{WHITE}": np.zeros((1, len(X))) for name in Y}
    has_it = ~np.isnan(Y["down"])
    x = X[has_it]
    precision = np.linalg.inv(np.asarray(kernel(x, x), float) + 0.01 * np.eye(len(x)))
    zeros = {name: 0 * column for name, column in Y.items()}
    _, sd = inference.from_samples(latent, X, zeros, white)["down"].leave_one_out()
    np.testing.assert_allclose(sd, np.diag(precision) ** -0.5, rtol=0.02)


@pytest.mark.slow
def test_an_impossible_result_is_named_in_any_outcome():
    def positive(x):
        level = numpyro.sample("level", dist.Normal())
        numpyro.sample("up", dist.Normal(level))
        numpyro.sample("down", dist.LogNormal(level))

    with pytest.raises(FloatingPointError, match=r'"down" cannot take the value -0.9 of row 1'):
        inference.condition(positive, X, Y)


def chained(x):
    up = numpyro.sample("up", dist.Normal(x[:, 0]))
    numpyro.sample("down", dist.Normal(-up))


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (chained, Y, "reads the sampled value"),
        (lines, {"Up": Y["up"]}, "no site for the outcome 'Up', but it has 'up'"),
        (lines, Y | {"other": Y["up"]}, "no site 'other'"),
        (lines, {"up": Y["up"][:3]}, r"y\['up'\] of shape \(8,\)"),
        (chained, Y["up"], "by the names of its sites"),
        (lines, X[:, 0], 'no sample site named "y"'),
        (models.GP(), Y, "pass one column"),
    ],
)
def test_what_cannot_be_conditioned_is_refused(model, y, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        inference.fit(model, X, y)


def parabola(x, y=None, *, params):
    peak = numpyro.sample("peak", dist.Uniform(0, 10))
    numpyro.sample("yield", dist.Normal(100 - (params["heat"] - peak) ** 2, 0.1))
    numpyro.sample("impurity", dist.Normal(params["heat"] / peak, 0.01))
    numpyro.sample("defects", dist.Poisson(jnp.exp(params["heat"] - peak)))


@pytest.mark.slow
def test_a_study_learns_one_outcome_from_another(tmp_path):
    wanted = {"objectives": {"yield": "maximize"}, "constraints": ["impurity <= 0.5"]}
    options = {"model": parabola, "path": tmp_path / "s.db", "seed": 0, "initial_trials": 3}
    study = bo.Study({"heat": bo.Float(0, 10)}, **wanted, **options)
    for trial in study.ask_batch(3):
        study.tell(trial, {"impurity": trial.params["heat"] / 8})
    assert study.predict([{"heat": 6}])["mean"][0] == pytest.approx(96, abs=1)
    for trial in study.trials:
        study.tell(trial, 100 - (trial.params["heat"] - 8) ** 2)

    def same_draws(belief, x):
        peak = 1 / belief["impurity"].moments(np.array([[0.1]]))[0]
        np.testing.assert_allclose(-belief.moments(np.array([[0.0]]))[0], 100 - peak**2)
        return bo.acquisition.log_ei(belief, x)

    study = bo.Study.open(tmp_path / "s.db", model=parabola)
    assert study.ask(acquisition=same_draws).params["heat"] == pytest.approx(4, abs=0.1)
    assert set(study.posterior()["observed_data"].data_vars) == {"yield", "impurity"}
    assert study.only("impurity").predict([{"heat": 10}])["mean"][0] == pytest.approx(
        1.25, abs=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["yield", "hours"])
def test_a_model_may_serve_the_limits_alone(objective):
    """The objective has another model, or no site. No defect has been counted yet."""
    limits = ["impurity <= 0.5", "defects < 1", f"{objective} >= 70"]
    model = {"impurity": parabola} if objective == "yield" else parabola
    wanted = {"objectives": {objective: "maximize"}, "constraints": limits}
    study = bo.Study({"heat": bo.Float(0, 10)}, **wanted, model=model, seed=0)
    for heat in (1, 2, 3, 4.5, 6, 9):
        told = {objective: 100 - (heat - 8) ** 2, "impurity": heat / 8}
        study.enqueue({"heat": heat})
        study.tell(study.ask(), told)
    with pytest.raises(ValueError, match=r"cannot give the result 0\.5 for 'defects'"):
        study.tell(0, {"defects": 0.5})

    def check(belief, x):
        assert belief["defects"].outcome.allowed == (-np.inf, 0.5)
        assert belief["impurity"].outcome.allowed == (-np.inf, 0.5)
        assert belief["defects"].moments(np.array([[0.8]]))[0].mean() == pytest.approx(1, abs=0.3)
        return bo.acquisition.log_ei(belief, x)

    said = pytest.warns(UserWarning, match="no site for the objective 'hours'.*'yield'")
    with said if objective == "hours" else nullcontext():
        assert 2.4 < study.ask(acquisition=check).params["heat"] < 4.1
    study.tell(2, {"defects": 0})
    assert study.recommend().number == 2
