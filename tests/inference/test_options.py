"""A fit's kernels and starts, draws made elsewhere, and names that ArviZ could not hold."""

import gc
import warnings
from collections import namedtuple
from functools import partial

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer import AIES, NUTS, BarkerMH, init_to_value
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import potential_energy

from bayeszoo import bo, inference, models

pytestmark = pytest.mark.usefixtures("unoptimised")

RNG = np.random.default_rng(0)
X = RNG.standard_normal((40, 1)) + 0.01 * RNG.standard_normal((40, 2))
Y = X @ [1.0, 2.0] + 0.1 * RNG.standard_normal(40)
COVARIANCE = np.linalg.inv(X.T @ X / 0.1**2 + np.eye(2) / 25)
MEAN = COVARIANCE @ X.T @ Y / 0.1**2


def collinear(x, y=None):
    w = numpyro.sample("w", dist.Normal(0, 5).expand([2]))
    numpyro.sample("y", dist.Normal(x @ w, 0.1), obs=y)


@pytest.mark.slow
def test_a_dense_mass_matrix_gives_twenty_times_the_draws_a_gradient():
    def efficiency(**options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", inference.ConvergenceWarning)
            fit = inference.fit(collinear, X, Y, **options)
        return fit.health.ess / float(fit.to_arviz().sample_stats["n_steps"].sum())

    assert efficiency(dense_mass=True) > 20 * efficiency()


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": BarkerMH, "dense_mass": True, "num_warmup": 2000, "num_samples": 1000},
        {"kernel": partial(NUTS, dense_mass=True)},
    ],
)
def test_a_kernel_of_numpyros_gives_the_closed_form(options):
    w = inference.fit(collinear, X, Y, **options).samples["w"]
    white = np.linalg.solve(np.linalg.cholesky(COVARIANCE), (w - MEAN).T)
    assert np.abs(white.mean(axis=1)).max() < 0.2
    np.testing.assert_allclose(np.cov(white), np.eye(2), atol=0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": AIES}, "from_samples"),
        ({"kernel": lambda model: model}, "must make a NumPyro kernel"),
        ({"kernel": lambda model: NUTS(model), "dense_mass": True}, "cannot be passed on"),
        ({"kernel": "NUTS"}, "class or a function"),
    ],
)
def test_a_kernel_that_cannot_serve_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        inference.fit(collinear, X, Y, **options)


class RandomWalk(MCMCKernel):
    """As in NumPyro's manual: it knows a potential, and is given its start."""

    sample_field = "u"
    State = namedtuple("State", "u rng_key")

    def __init__(self, model):
        self.model, self.potential = model, partial(potential_energy, model, (), {})

    def init(self, rng_key, num_warmup, init_params, model_args, model_kwargs):
        return self.State(init_params, rng_key)

    def sample(self, state, model_args, model_kwargs):
        key, step, choice = jax.random.split(state.rng_key, 3)
        new = jax.tree.map(lambda u: u + 0.5 * jax.random.normal(step), state.u)
        takes = -jax.random.exponential(choice) < self.potential(state.u) - self.potential(new)
        return self.State(jax.tree.map(partial(jax.numpy.where, takes), new, state.u), key)


class ExactDraws(RandomWalk):
    """It holds a bare number, in the site's own units."""

    def init(self, rng_key, *_, **__):
        return self.State(jax.numpy.ones(()), rng_key)

    def sample(self, state, model_args, model_kwargs):
        key, draw = jax.random.split(state.rng_key)
        return self.State(jax.random.gamma(draw, 14.0) / 4, key)

    def postprocess_fn(self, model_args, model_kwargs):
        return lambda u: {"rate": u}


@pytest.mark.parametrize("kernel", [lambda model: RandomWalk(model), ExactDraws])
def test_a_users_kernel_may_hold_its_sample_in_any_field_and_form(kernel):
    def model(x, y=None):
        numpyro.sample("y", dist.Poisson(numpyro.sample("rate", dist.Gamma(2, 1))), obs=y)

    rate = inference.fit(model, np.eye(3), [3, 4, 5], kernel=kernel, num_samples=1000).samples[
        "rate"
    ]
    assert (rate.mean(), rate.std()) == pytest.approx((14 / 4, 14**0.5 / 4), abs=0.12)


def two_modes(x, y=None):
    with numpyro.handlers.scope(prefix="inner"):
        root = numpyro.sample("root", dist.Normal())
    numpyro.deterministic("draw", root**2)
    numpyro.sample("y", dist.Normal(root**2, 0.02), obs=y)


@pytest.mark.parametrize("start", [-2.0, 2.0])
def test_a_chain_starts_where_it_is_told_and_alone_is_not_called_healthy(start):
    strategy = init_to_value(values={"inner/root": start})
    fit = inference.fit(two_modes, np.eye(3), [4, 4, 4], num_chains=1, init_strategy=strategy)
    posterior = fit.to_arviz().posterior
    assert float(posterior["inner.root"].mean()) == pytest.approx(start, abs=0.01)
    assert float(posterior["draw_"].mean()) == pytest.approx(4, abs=0.01)
    assert "One chain" in posterior.attrs["health"] and "healthy" not in str(fit.health)


def named(x, y=None, *, params):
    slope = numpyro.sample("slope", dist.HalfNormal(1.0).expand([2]))
    numpyro.sample("y", dist.Normal(slope[params["kind"]] * params["dose"], 1.0), obs=y)


FRAME = pd.DataFrame({"dose": [1.0, 2.0, 3.0], "kind": ["b", "a", "b"]})


def test_draws_made_elsewhere_predict_by_name():
    slope = RNG.random((2, 10, 2))
    fit = inference.from_samples(named, FRAME, [1, 2, 3], {"slope": slope, "other": 0})
    found = fit.predict(pd.DataFrame({"kind": ["b"], "unused": 0, "dose": 5}))
    np.testing.assert_allclose(found.mean[:, 0], 5 * slope[..., 1].ravel())
    assert fit.to_arviz().posterior["slope"].shape == (2, 10, 2)
    assert "healthy" not in str(fit.health)
    with pytest.raises(ValueError, match="'kind' has 'c'"):
        fit.predict(FRAME.assign(kind="c"))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"slopes": np.ones((5, 2))}, r"lacks the latent sites \['slope'\]"),
        ({"slope": np.ones((5, 3))}, r"'slope' with shape"),
        ({"slope": -np.ones((5, 2))}, "outside the support"),
    ],
)
def test_wrong_draws_are_named(samples, message):
    with pytest.raises(ValueError, match=message):
        inference.from_samples(named, FRAME, [1, 2, 3], samples)


@pytest.mark.slow
def test_a_model_at_its_true_size_says_so_once_and_lets_go_of_old_programs():
    def penalised(x, y=None):
        level = numpyro.sample("level", dist.Normal())
        numpyro.factor("penalty", -((level * x) ** 2).sum())
        numpyro.sample("y", dist.Normal(level * x[:, 0], 1.0), obs=y)

    study, counts = bo.Study({"a": bo.Float(0, 1)}, model=penalised, initial_trials=3), []
    with pytest.warns(UserWarning, match="true size") as caught:
        for budget in (4, 2):
            study.optimize(lambda params: params["a"], budget)
            gc.collect()
            counts.append(len(jax.devices()[0].client.live_executables()))
    assert len(caught) == 1
    assert counts[1] <= counts[0]


def test_no_result_is_left_out_of_a_summed_factor():
    def model(x, y=None):
        level = numpyro.sample("level", dist.Normal())
        numpyro.factor("summed", -((level - y) ** 2).sum())
        numpyro.sample("y", dist.Normal(level), obs=y)

    fit = inference.from_samples(model, np.eye(3), [1, 2, 3], {"level": [1.0, 2.0]})
    for score in (fit.leave_one_out, lambda: inference.compare({"summed": fit})):
        with pytest.raises(ValueError, match=r"'summed'.*unsummed"):
            score()
    assert "log_likelihood" not in fit.to_arviz()


@pytest.mark.slow
def test_a_centred_latent_gp_drawn_in_float32_keeps_its_function():
    def model(x, y=None):
        f = models.latent_gp("f", models.RBF(2.0), x - x.mean(0))
        numpyro.sample("y", dist.Normal(f, 0.1), obs=y)

    x = np.linspace(0, 1, 12)[:, None]
    draws = jax.jit(lambda key: numpyro.infer.Predictive(model, num_samples=4)(key, x))(
        jax.random.key(0)
    )
    fit = inference.from_samples(model, x, np.zeros(12), draws)
    np.testing.assert_allclose(fit.samples["f"], draws["f"], atol=0.04)  # less its jitter of 0.01
    many = fit.sample(np.vstack([x[:1], np.ones((20, 1))]))
    np.testing.assert_allclose(many[:, :2], fit.samples["f"][:, [0, -1]], atol=0.01)


def test_the_default_trees_are_deep_enough_for_a_badly_conditioned_posterior():
    """A line far from the origin. With trees of depth 7, R-hat is above 3."""

    def line(x, y=None):
        level, slope = numpyro.sample("w", dist.Normal(0, 100).expand([2]))
        numpyro.sample("y", dist.Normal(level + slope * x[:, 0], 0.1), obs=y)

    rng = np.random.default_rng(0)
    x = 100 + rng.random((30, 1))
    y, design = 2 * x[:, 0] + 0.1 * rng.standard_normal(30), np.column_stack([np.ones(30), x])
    covariance = np.linalg.inv(design.T @ design / 0.1**2 + np.eye(2) / 100**2)
    with warnings.catch_warnings(action="ignore", category=inference.ConvergenceWarning):
        fit = inference.fit(line, x, y)
    errors = (fit.samples["w"] - covariance @ design.T @ y / 0.1**2) / np.sqrt(np.diag(covariance))
    assert fit.health.rhat < 1.1 and np.mean(fit._stats["tree_depth"] > 7) > 0.5
    assert errors.mean(axis=0) == pytest.approx(0, abs=0.35)
    assert errors.std(axis=0) == pytest.approx(1, abs=0.25)
