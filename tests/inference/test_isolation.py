"""The user's NumPyro handlers and JAX settings do not reach our code, nor do ours reach theirs."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.contrib.control_flow import scan

from bayeszoo import bo, inference, models

LINE = {"x": bo.Float(0, 1)}
X = np.linspace(0, 1, 6)[:, None]

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.inference.ConvergenceWarning")


def counts(x, y=None):
    slope = numpyro.sample("slope", dist.Normal(0, 1).expand([1]))
    numpyro.sample("y", dist.Poisson(jax.numpy.exp((slope * x).sum(1))), obs=y)


def answers(model):
    """The model is wrapped anew, so that nothing is found in memory."""
    study = bo.Study(LINE, seed=0, model=lambda x, y=None: model(x, y))
    for x, y in zip(X[:, 0], [0, 1, 1, 2, 2, 4], strict=True):
        study.add({"x": x}, y)
    return [study.ask().params["x"], *study.predict([{"x": 0.5}]).iloc[0]]


def replicates():
    draws = {"slope": np.ones((8, 1))}
    fit = inference.from_samples(lambda x, y=None: counts(x, y), X, np.ones(6), draws)
    return np.asarray(fit.to_arviz().posterior_predictive["y"]).tolist()


@pytest.mark.slow
def test_outer_handlers_see_nothing_and_change_nothing():
    def everything():
        inference.check_model(lambda x, y=None: counts(x, y), 1)
        prior = inference.prior_predictive(lambda x, y=None: counts(x, y), X, num_samples=2)
        return answers(counts), replicates(), prior.tolist()

    with handlers.trace() as seen, handlers.seed(rng_seed=0), handlers.scale(scale=0.1):
        with handlers.condition(data={"slope": np.full(1, -3.0)}), numpyro.plate("outer", 2):
            inside = everything()
        numpyro.sample("mine", dist.Normal())
    assert list(seen) == ["outer", "mine"] and seen["mine"]["scale"] == 0.1
    assert inside == everything()


@pytest.mark.slow
def test_the_users_jax_settings_change_nothing():
    settings = {
        jax.numpy_rank_promotion: "raise",
        jax.numpy_dtype_promotion: "strict",
        jax.default_prng_impl: "rbg",
        jax.threefry_partitionable: False,
        jax.transfer_guard: "disallow",
        jax.debug_nans: True,
        jax.debug_key_reuse: True,
        jax.check_tracer_leaks: True,
        jax.set_mesh: jax.make_mesh((1,), ("rows",)),
    }
    with ExitStack() as stack:
        for setting, value in settings.items():
            stack.enter_context(setting(value))
        before = dict(jax.config.values)
        inside = answers(models.GP()), replicates()
        assert jax.config.values == before
    assert inside == (answers(models.GP()), replicates())


def test_objectives_on_threads_may_use_handlers_while_a_model_is_traced():
    both_inside = threading.Barrier(2, timeout=600)

    def objective(params):
        def step(total, _):
            return total + numpyro.sample("step", dist.Delta(params["x"])), None

        with handlers.trace() as seen, handlers.seed(rng_seed=0):
            both_inside.wait()
            inference.check_model(lambda x, y=None: counts(x, y), 1)
            total, _ = scan(step, 0.0, None, length=2)
            both_inside.wait()
        assert list(seen) == ["step"]
        return float(total)

    with ThreadPoolExecutor(2) as pool:
        study = bo.minimize(objective, LINE, 2, executor=pool)
    assert [t.value for t in study.trials] == pytest.approx(
        [2 * t.params["x"] for t in study.trials]
    )


def test_handlers_that_are_open_when_our_code_loads_still_close():
    code = """if True:
        import threading, numpyro
        from concurrent.futures import ThreadPoolExecutor
        opened, loaded = threading.Event(), threading.Event()

        def theirs():
            with numpyro.handlers.trace() as seen:
                opened.set(), loaded.wait()
                numpyro.deterministic("late", 1)
            return list(seen)

        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(theirs)
            opened.wait()
            import bayeszoo.inference.runtime.numerics
            loaded.set()
        assert future.result() == ["late"]
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=900)
