"""A faulty model, faulty arguments or faulty chains are explained in words."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import inference, models
from bayeszoo.inference.diagnostics.health import diagnose

pytestmark = pytest.mark.usefixtures("unoptimised")


def observe(fn, y):
    numpyro.sample("y", fn, obs=y)


def level():
    return numpyro.sample("level", dist.Normal())


def wrong_name(x, y=None):
    numpyro.sample("obs", dist.Normal(level()), obs=y)


def negative_scale(x, y=None):
    spread = numpyro.sample("spread", dist.Normal(0.0, jnp.log(level() ** 2 / 100)))
    observe(dist.Normal(spread), y)


def latent_function(x, y=None):
    observe(dist.Normal(numpyro.sample("f", dist.Normal(x[:, 0]))), y)


def masked_process(x, y=None):
    with numpyro.handlers.mask(mask=y > 0):
        observe(models.GaussianProcess(models.RBF(), x, noise=0.1), y)


def noisy_kernel(x, y=None):
    kernel = models.RBF() + (lambda a, b: 0.1 * jnp.eye(len(a), len(b)))
    observe(models.GaussianProcess(kernel, x, noise=0.1), y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (wrong_name, 'no sample site named "y"'),
        (negative_scale, "site 'spread' is NaN"),
        (lambda x, y=None: observe(dist.Normal(level() * x[:, :1]), y), r"shape \(5,\).*\(5, 1\)"),
        (latent_function, "'f' has one latent for each data point.*latent_gp"),
        (lambda x, y=None: observe(dist.Normal(level()), y[y > 0]), "handlers.mask"),
        (lambda x, y=None, *, params: None, "DataFrame"),
        (lambda x, y=None, *, info: info["shown"], r"info\['shown'\]"),
        (lambda x, y=None, params=None: params["a"], "DataFrame"),
        (masked_process, "cannot be masked.*latent_gp"),
        (lambda x, y=None: observe(dist.StudentT(2.0, level()), y), "more than 2 degrees"),
        (lambda x, y=None: observe(dist.Normal(level()), None), "obs=y"),
        (lambda x, y=None: observe(dist.Normal(level()), 2 * y), "y unchanged"),
        (lambda x, y=None: observe(dist.Normal(1.0 if level() > 0 else 0.0), y), "jnp.where"),
        (lambda x, y=None: observe(dist.Normal(numpyro.sample("k", dist.Poisson(1))), y), "'k'"),
        (noisy_kernel, "not to the kernel"),
    ],
)
def test_check_model_names_the_fault(model, message):
    with pytest.raises(ValueError, match=message):
        inference.check_model(model, dim=3)


def test_a_model_that_is_tied_to_its_rows_is_told_the_way_out():
    def model(x, y=None):
        observe(dist.Normal(level() * np.arange(3.0) * x[:, 0]), y)

    with pytest.raises(ValueError, match=r"these 3 rows.*through `info`"):
        inference.fit(model, np.eye(3), np.ones(3))


def test_a_prior_that_often_overflows_is_no_fault():
    def model(x, y=None):
        observe(dist.Poisson(jnp.exp(1e4 * level() * x[:, 0])), y)

    fit = inference.from_samples(model, np.eye(3), [1, 2, 3], {"level": [1e-4]})
    assert fit.predict(np.eye(3)).mean[0] == pytest.approx([np.e, 1, 1])


def test_a_class_is_not_a_model():
    with pytest.raises(TypeError, match=r"write GP\(\)"):
        inference.check_model(models.GP)


def robust(x, y=None):
    observe(dist.StudentT(4.0, level() * x[:, 0]), y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones(3)}, r"shape \(n, d\)"),
        ({"y": np.ones((3, 1))}, r"y of shape \(3,\)"),
        ({"y": [0, np.nan, 1]}, "Row 1 of y"),
        ({"num_chains": 0}, "num_chains"),
        ({"noise": 0.1}, "Known noise needs a Gaussian"),
    ],
)
def test_wrong_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        inference.fit(robust, **{"x": np.eye(3), "y": np.ones(3)} | change)


def test_compare_refuses_fits_to_different_results():
    fits = {name: inference.fit(robust, np.eye(3), [0, 1, k]) for k, name in enumerate("ab")}
    with pytest.raises(ValueError, match="different values of y"):
        inference.compare(fits)


def test_compare_says_when_pareto_k_is_high():
    def model(x, y=None):
        observe(dist.Normal(100 * level() * x[:, 0]), y)

    fit = inference.fit(model, [[1e-3], [1e-3], [1.0]], [0, 0, 50])  # the last point decides alone
    with pytest.warns(UserWarning, match="Pareto k.*1 of 'line'"):
        assert not inference.compare({"line": fit}).reliable["line"]


def test_compare_says_when_a_model_has_memorised_the_results():
    def model(x, y=None):
        weights = numpyro.sample("weights", dist.Normal(0, 5).expand([8]))
        observe(dist.Normal(x @ weights, 0.1), y)

    with pytest.warns(UserWarning, match="'table' fits about .* memorised"):
        inference.compare({"table": inference.fit(model, np.eye(8), np.arange(8), num_chains=2)})


def test_counts_are_results_too():
    def model(x, y=None):
        observe(dist.Poisson(numpyro.sample("rate", dist.Gamma(2, 1)) + 0 * x[:, 0]), y)

    data = inference.fit(model, np.eye(3), [4, 6, 8]).to_arviz()
    assert float(data.posterior_predictive["y"].mean()) == pytest.approx(20 / 4, rel=0.06)


def test_chains_in_two_modes_get_one_warning():
    def model(x, y=None):
        observe(dist.Normal(level() ** 2, 0.02), y)

    with pytest.warns(inference.ConvergenceWarning, match="disagree about .*level") as caught:
        inference.fit(model, np.eye(3), [4, 4, 4], num_chains=8, num_warmup=60, num_samples=60)
    assert len(caught) == 1


DRAWS = np.random.default_rng(0).standard_normal((4, 400))
WANDERING = np.cumsum(DRAWS, axis=1)


@pytest.mark.parametrize(
    ("draws", "stats", "message"),
    [
        (DRAWS, {"diverging": DRAWS > 9}, "look healthy"),
        (DRAWS, {"diverging": DRAWS > 1}, "diverged, so"),
        (0 * DRAWS, {}, "never moved in a"),
        (DRAWS, {"reached_max_tree_depth": DRAWS > -1}, "greatest depth"),
        (np.tile(np.sin(np.arange(400) * np.pi / 25), (4, 1))[:2], {}, "sample size of a is below"),
        (WANDERING[:1], {}, "parts of the chain disagree about a"),
        (DRAWS[:1], {}, "One chain cannot show"),
        (DRAWS[:, :3], {}, "Mixing was not checked"),
        (DRAWS, None, "made elsewhere"),
    ],
)
def test_health_says_what_is_amiss_and_what_it_could_not_check(draws, stats, message):
    health = diagnose({"a": draws}, {}, {}, stats)
    assert message in str(health)
    assert ("healthy" in str(health)) == (message == "look healthy") == (not health.problems)
