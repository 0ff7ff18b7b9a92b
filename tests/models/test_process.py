"""Processes, kernels on some columns, and other priors, against exact answers."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer.util import log_density
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as theirs

from bayeszoo import models

pytestmark = pytest.mark.usefixtures("float64")
RNG = np.random.default_rng(0)
X, OTHER, BY_ROW = RNG.random((6, 3)), RNG.random((4, 3)), RNG.normal(size=6)
SMOOTH, ROUGH = models.RBF(0.5), models.Matern32(0.3, 2.0)


def moments(f):
    fn = f.noisy(0.0)
    return np.asarray(fn.mean), np.asarray(fn.function_covariance)


def sites(model, *args, **kwargs):
    return handlers.trace(handlers.seed(model, 0)).get_trace(*args, **kwargs)


@pytest.mark.parametrize(
    ("ours", "reference", "columns"),
    [
        (models.Matern12([1, 2, 3.0] * np.ones(3), 2.0), 2 * theirs.Matern([1, 2, 3], nu=0.5), 3),
        (models.RationalQuadratic(0.4, 2.0, 0.7), 2 * theirs.RationalQuadratic(0.4, 0.7), 3),
        (models.Periodic(0.3, 0.8, 2.0), 2 * theirs.ExpSineSquared(0.8, 0.3), 1),
    ],
)
@pytest.mark.slow
def test_kernels_agree_with_scikit_learn(ours, reference, columns):
    a, b = X[:, :columns], np.vstack([OTHER, X])[:, :columns]
    np.testing.assert_allclose(ours(a, b), reference(a, b), atol=1e-6)
    assert np.isfinite(jax.grad(lambda x: ours(x, x).sum())(a)).all()


def test_a_periodic_kernel_is_a_product_over_columns():
    each = [models.Periodic(period).on([k])(X, OTHER) for k, period in enumerate([0.3, 0.5, 2])]
    np.testing.assert_allclose(models.Periodic(np.array([0.3, 0.5, 2]))(X, OTHER), np.prod(each, 0))


def test_tanimoto_is_one_less_the_jaccard_distance():
    bits = np.vstack([RNG.random((5, 9)) < 0.4, np.zeros((2, 9), bool)])
    np.testing.assert_allclose(
        models.Tanimoto(2.0)(bits, bits), 2 - 2 * cdist(bits, bits, "jaccard")
    )


def test_coregion_takes_indices_or_one_hot_rows():
    between, tasks = np.array([[1, 0.5, 0], [0.5, 2, -1], [0, -1, 3]]), np.array([2, 0, 1, 2])
    for x in (tasks, tasks[:, None] * 1.0, np.eye(3)[tasks]):
        np.testing.assert_allclose(models.Coregion(between)(x, x), between[tasks][:, tasks])
    assert np.isnan(models.Coregion(between)(tasks + 1, tasks)[0]).all()
    with pytest.raises(ValueError, match="3 tasks"):
        models.Coregion(between)(X[:, :2], X[:, :2])


def test_a_kernel_on_some_columns():
    found = (SMOOTH.on([0, 2]) * ROUGH.on([1]) + 1.0)(X, OTHER)
    expected = SMOOTH(X[:, ::2], OTHER[:, ::2]) * ROUGH(X[:, 1], OTHER[:, 1]) + 1
    np.testing.assert_allclose(found, expected)
    with pytest.raises(ValueError, match=r"columns \[3\], but its inputs have 3"):
        SMOOTH.on([3])(X, X)
    with pytest.raises(ValueError, match="by position"):
        SMOOTH.on(["heat"])


def test_processes_add_and_each_keeps_its_inputs():
    tasks, between = np.array([0, 1, 1, 0, 1, 0]), jnp.array([[1.0, 0.3], [0.3, 2.0]])
    by_task = models.Process(lambda a, b: between[a][:, b], tasks)
    f = models.Process(SMOOTH, X, 1.0) + models.Process(ROUGH, X[:, 0] ** 2, BY_ROW) + by_task
    mean, covariance = moments(BY_ROW + f - 3)
    np.testing.assert_allclose(mean, 2 * BY_ROW - 2)
    expected = SMOOTH(X, X) + ROUGH(X[:, 0] ** 2, X[:, 0] ** 2) + between[tasks][:, tasks]
    np.testing.assert_allclose(covariance, expected)


@pytest.mark.parametrize("factor", [-2, np.float64(0.5), BY_ROW, "jax"])
def test_a_factor_scales_the_values(factor):
    factor = jnp.array(3.0) if isinstance(factor, str) else factor
    mean, covariance = moments(factor * models.Process(SMOOTH, X, 2.0))
    each = np.asarray(factor) * np.ones(6)
    np.testing.assert_allclose(mean, 2 * each)
    np.testing.assert_allclose(covariance, np.outer(each, each) * SMOOTH(X, X))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda f: f * f, "combine kernels"),
        (lambda f: f + SMOOTH, "combine kernels"),
        (lambda f: f + X, r"shape \(6, 3\)"),
        (lambda f: f + models.Process(SMOOTH, OTHER), "6 and 4 rows"),
        (lambda f: models.Process(SMOOTH(X, X), X), "not its values"),
    ],
)
def test_a_wrong_operand_is_named(wrong, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wrong(models.Process(SMOOTH, X))


def test_latent_values_have_the_moments_of_the_noisy_ones():
    f = BY_ROW * (models.Process(SMOOTH, X, 1.0) + models.Process(ROUGH, X[:, 1]))

    def values(white):
        return handlers.substitute(lambda: f.latent("f"), {"f_white": white})()

    mean, covariance = moments(f)
    factor = jax.jacobian(values)(jnp.zeros(6))
    np.testing.assert_allclose(values(jnp.zeros(6)), mean)
    np.testing.assert_allclose(factor @ factor.T, covariance, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", ["GP", "AdditiveGP", "NearlyAdditiveGP", "SaasGP", "BayesianNet"])
@pytest.mark.slow
def test_a_model_is_its_process_and_a_noise(name):
    model = getattr(models, name)()
    whole = sites(model, X)
    latents = {name: site["value"] for name, site in whole.items() if site["type"] == "sample"}
    with handlers.trace() as own, handlers.substitute(data=latents):
        f = model.process(X)
    assert whole.keys() - own.keys() == {"noise", "y"}
    np.testing.assert_allclose(moments(f)[1], whole["y"]["fn"].function_covariance)


def test_two_parts_are_told_apart_by_a_scope():
    def model(x):
        with handlers.scope(prefix="other"):
            g = models.GP().process(x)
        return models.GP().process(x) + g

    assert set(sites(model, X)) == {
        "lengthscale",
        "variance",
        "other/lengthscale",
        "other/variance",
    }


def test_another_prior_changes_the_density_by_just_that_term():
    latents = {"lengthscale": jnp.array([0.5, 1.0, 2.0]), "variance": 1.0, "noise": 0.1}
    priors = {"noise": dist.HalfNormal(0.01), "lengthscale": dist.Gamma(3.0, 6.0)}
    (old, trace), (new, _) = (
        log_density(model, (X, BY_ROW), {}, latents)
        for model in (models.GP(), models.with_priors(models.GP(), **priors))
    )
    change = sum(
        np.sum(prior.log_prob(latents[name])) - trace[name]["fn"].log_prob(latents[name])
        for name, prior in priors.items()
    )
    assert new - old == pytest.approx(change)


def test_another_prior_inside_a_plate_and_over_partitions():
    def model(x, y=None):
        with numpyro.plate("options", 4):
            numpyro.sample("level", dist.Normal())

    found = sites(models.with_priors(model, level=dist.Uniform(5, 6)), X)["level"]["value"]
    assert found.shape == (4,) and found.min() >= 5
    prior = models.UniformPartition(3)
    assert (
        sites(models.with_priors(models.AdditiveGP(), partition=prior), X)["partition"]["fn"]
        is prior
    )


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"nosie": dist.HalfNormal()}, r"'nosie', but the sampled sites are \['lengthscale'"),
        ({"y": dist.Normal()}, "got 'y'"),
        (
            {"lengthscale": dist.Gamma(np.ones(2), 1.0)},
            r"shape \(3,\), but its new prior has \(2,\)",
        ),
        ({"noise": 0.1}, "must be a NumPyro distribution"),
    ],
)
def test_a_wrong_prior_is_an_error(priors, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sites(models.with_priors(models.GP(), **priors), X)


def test_the_scaling_is_inherited_where_results_can_be_scaled():
    default = models.NearlyAdditiveGP()
    changed = models.with_priors(default, joint=dist.HalfNormal())
    assert changed.scaling == models.RobustGP(base=changed).scaling == default.scaling
    assert models.CountGP(base=default).scaling is None
    assert isinstance(sites(models.RobustGP(base=changed), X)["joint"]["fn"], dist.HalfNormal)


def test_a_factor_of_one_entry_gives_the_same_kernel_at_one_row_as_at_many():
    x = jnp.linspace(0, 1, 3)[:, None]
    many, one = (jnp.array([2.0]) * models.Process(models.RBF(), rows) for rows in (x, x[:1]))
    assert np.allclose(one.kernel(one.inputs, many.inputs), 4 * models.RBF()(x[:1], x))
