"""The shortcuts of an ask give the answers of the long way, and long work shows its progress."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import inference, models
from bayeszoo.bo.search import optimiser
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.runtime.progress import progress


def conditioned(count, **options):
    rng = np.random.default_rng(0)
    x = rng.random((count, 2))
    y = np.sin(6 * x[:, 0]) + 0.1 * rng.standard_normal(count)
    belief, _ = inference.condition(models.GP(), x, y, seed=rng, **options)
    return belief.model, belief.predictive


def test_probes_from_slopes_are_the_models_own_predictions():
    surrogate, predictive = conditioned(12)
    rng = np.random.default_rng(1)
    x = np.resize(rng.random((optimiser.REFINED_STARTS, 2)), (80, 2))  # as the search lays them out
    x += optimiser.DIFFERENCE_STEP * rng.standard_normal((80, 2))
    with numerics():
        exact, quick = predictive.moments(surrogate.rows(x)), predictive._to_first_order
        np.testing.assert_allclose(quick(surrogate.rows(x)), exact, atol=2e-7)
        assert np.ptp(exact.mean[:, ::2], axis=1).max() > 1e-5
        assert quick(surrogate.rows(x + np.linspace(0, 0.01, 80)[:, None])) is None


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.parametrize(
    ("curve", "has_slopes"),
    [
        pytest.param(jnp.sin, True, marks=pytest.mark.slow),
        (jax.lax.stop_gradient, False),
        pytest.param(
            lambda u: jax.lax.while_loop(
                lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] / 2), (0, u)
            )[1],
            False,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_any_model_has_slopes_if_differences_bear_them_out(curve, has_slopes):
    def model(x, y=None):
        numpyro.sample("y", dist.Normal(numpyro.sample("a", dist.Normal()) * curve(x[:, 0])), obs=y)

    rng = np.random.default_rng(0)
    predictive = inference.condition(model, rng.random((4, 2)), np.ones(4), seed=rng)[0].predictive
    with numerics():
        assert predictive._has_slopes == has_slopes


def test_a_chain_that_warms_up_on_a_sample_reaches_the_posterior_of_all():
    surrogate, predictive = conditioned(220, num_draws=8)
    x = np.random.default_rng(1).random((32, 2))
    with numerics():
        mean, _, noise = predictive.moments(surrogate.rows(x))
        assert predictive.has_converged
    assert np.sqrt(noise.mean()) == pytest.approx(0.1, rel=0.15)
    assert mean.mean(axis=0) == pytest.approx(np.sin(6 * x[:, 0]), abs=0.08)


def test_progress_shows_in_a_notebook_on_one_line_and_never_in_a_pipe(monkeypatch, capsys):
    def work():
        with progress("Outer", 2), progress("Compiling"):
            pass
        return capsys.readouterr().err

    assert work() == ""
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    assert "Compiling" in (shown := work()) and "0/2" in shown and "\n" not in shown


@pytest.mark.parametrize("delay", [0, 99])
def test_an_inner_step_shows_its_count_and_leaves_no_trace(delay, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    with progress("Outer", 2, delay=delay, mininterval=0):
        with progress("Warming up", 60) as bar:
            bar.update(7)
        *_, inner, restored = capsys.readouterr().err.split("\r")
        assert inner.startswith("Warming up 7/60") and restored.startswith("Outer")
    assert capsys.readouterr().err.split("\r")[-2].isspace()
