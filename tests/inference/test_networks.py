"""Networks from Flax and Equinox. Each is a linear layer, whose posterior is known exactly."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.contrib import module

from bayeszoo import bo, inference

pytestmark = pytest.mark.usefixtures("unoptimised")

X, NEW = np.random.default_rng(0).random((8, 2)), np.array([[0.0, 1.0], [1.0, 0.2]])
Y, NOISE = X @ [1.0, -2.0] + 0.5, 0.3


def linen(prior):
    layer = pytest.importorskip("flax.linen").Dense(1)
    return lambda x: module.random_flax_module("net", layer, prior, input_shape=(1, 2))(x)


def nnx(prior):
    library = pytest.importorskip("flax.nnx")
    layer = library.Linear(2, 1, rngs=library.Rngs(0))
    return lambda x: module.random_nnx_module("net", layer, prior)(x)


def equinox(prior):
    layer = pytest.importorskip("equinox").nn.Linear(2, 1, key=jax.random.key(0))
    return lambda x: jax.vmap(module.random_eqx_module("net", layer, prior))(x)


def model_of(network):
    def model(x, y=None):
        numpyro.sample("y", dist.Normal(network(x)[:, 0], NOISE), obs=y)

    return model


def exact(x, y, at):
    """The mean and the standard deviation of the line."""
    x, at = (np.column_stack([each, np.ones(len(each))]) for each in (x, at))
    covariance = np.linalg.inv(np.eye(3) + x.T @ x / NOISE**2)
    return at @ covariance @ x.T @ y / NOISE**2, np.sqrt(np.diag(at @ covariance @ at.T))


@pytest.mark.slow
@pytest.mark.parametrize("library", [linen, nnx, equinox])
def test_a_network_with_priors_has_the_exact_posterior(library):
    model, (mean, sd) = model_of(library(dist.Normal())), exact(X, Y, NEW)
    fit = inference.fit(model, X, Y)
    assert fit.predict(NEW).mean.mean(0) == pytest.approx(mean, abs=0.05)
    assert fit.predict(NEW).mean.std(0) == pytest.approx(sd, rel=0.15)
    assert fit.leave_one_out()[0][0] == pytest.approx(exact(X[1:], Y[1:], X[:1])[0][0], abs=0.06)
    assert len(fit.to_arviz().posterior.data_vars) == 2

    space = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}
    study = bo.Study(space, model=model, scaling="raw", seed=0)
    for (a, b), value in zip(X, Y, strict=True):
        study.add({"a": a, "b": b}, value)
    first, second = study.ask_batch(2)
    assert first.params == pytest.approx({"a": 0, "b": 1}, abs=0.01)
    assert second.params != first.params
    table = study.predict([{"a": a, "b": b} for a, b in NEW], noisy=False)
    assert table["mean"].to_numpy() == pytest.approx(mean, abs=0.08)


@pytest.mark.parametrize(
    "library", [equinox, *(pytest.param(each, marks=pytest.mark.slow) for each in (linen, nnx))]
)
def test_a_weight_with_no_prior_is_named(library):
    model = model_of(library({"kernel": dist.Normal(), "weight": dist.Normal()}))
    with pytest.raises(ValueError, match=r"'net\$params' is a `numpyro.param`.*'bias' has no"):
        inference.check_model(model, dim=2)


def test_a_param_is_refused_only_if_the_model_reads_it():
    def model(x, y=None):
        numpyro.param("unused", 1.0)
        numpyro.sample("y", dist.Normal(numpyro.param("level", 0.0)), obs=y)

    with pytest.raises(ValueError, match=r"'level' is a `numpyro.param`, which nothing here"):
        inference.check_model(model)
