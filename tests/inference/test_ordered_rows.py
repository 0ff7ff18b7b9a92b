"""A prediction at a point is the same whatever else is asked for, or it is refused."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax import lax
from jax.experimental.ode import odeint
from numpyro import deterministic, sample

from bayeszoo import bo, inference, models
from bayeszoo.inference.checks import checks
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows
from bayeszoo.inference.target.sites import Coupling

pytestmark = pytest.mark.usefixtures("unoptimised")

TIMES = np.linspace(0.5, 8, 8)[:, None]
LEVELS = 10 * np.exp(-TIMES[:, 0] / 2)
REFUSAL = "depends on which other rows.*vmap.*argsort"


def rate():
    return sample("rate", dist.Uniform(0.1, 1.0))


def solved(times, rate):
    return odeint(lambda level, _, rate: -rate * level, 10.0, jnp.append(0.0, times), rate)[1:]


def one_solve(x, y=None):
    sample("y", dist.Normal(solved(x[:, 0], rate()), 0.1), obs=y)


def running_sum(x, y=None):
    sample("y", dist.Normal(rate() * jnp.cumsum(x[:, 0]), 0.1), obs=y)


def slight_drift(x, y=None):
    sample("y", dist.Normal(rate() * (x[:, 0] + 1e-4 * jnp.arange(len(x))), 0.1), obs=y)


def summed_function(x, y=None):
    f = models.latent_gp("f", models.RBF(rate()), x, mean=1.0)
    sample("y", dist.Normal(jnp.cumsum(f), 0.1), obs=y)


def behind_an_objective(x, y=None):
    speed = rate()
    deterministic("objective", speed * x[:, 0])
    sample("y", dist.Normal(speed * jnp.cumsum(x[:, 0]), 0.1), obs=y)


def latest_so_far(x, y=None):
    """Like a solver that cannot go back, it gives all rows after the data the data's last value."""
    sample("y", dist.MultivariateNormal(rate() * lax.cummax(x[:, 0]), jnp.eye(len(x))), obs=y)


def fitted(model, order=slice(None)):
    draws = {"rate": [0.5], "f_white": np.zeros((1, len(TIMES)))}
    return inference.from_samples(model, TIMES[order], LEVELS[order], draws)


@pytest.mark.slow
def test_one_solve_over_sorted_times_predicts_at_times_in_any_order():
    fit = fitted(one_solve)
    assert fit.predict([[7.0], [1.0]]).mean[0] == pytest.approx(10 * np.exp([-3.5, -0.5]), 1e-5)
    assert fit.sample(TIMES)[0] == pytest.approx(LEVELS, 1e-5)
    with pytest.raises(ValueError, match=REFUSAL):
        fit.sample(TIMES[::-1])
    with pytest.raises(ValueError, match=REFUSAL):
        fitted(one_solve, slice(None, None, -1)).predict([[1.0]])


@pytest.mark.parametrize(
    "model", [running_sum, summed_function, behind_an_objective, latest_so_far]
)
@pytest.mark.slow
def test_a_model_of_a_sequence_is_fitted_but_predicts_nothing(model):
    fit = fitted(model)
    assert fit.samples["rate"] == 0.5
    with pytest.raises(ValueError, match=REFUSAL):
        fit.predict([[1.0]])


@pytest.mark.parametrize("model", [one_solve, slight_drift])
def test_a_study_refuses_it_before_any_evaluation(model):
    with pytest.raises(ValueError, match=REFUSAL):
        bo.Study({"hours": bo.Float(0, 8)}, model=model, scaling="raw")


def test_a_solver_that_sorts_its_times_may_err_a_little():
    def model(x, y=None):
        order = jnp.argsort(x[:, 0])
        steps = rate() * jnp.diff(x[order, 0], prepend=0.0) / 2000
        levels = 10 * jnp.cumprod((1 - steps) ** 2000)  # Euler's method
        sample("y", dist.Normal(levels[jnp.argsort(order)], 0.1), obs=y)

    with numerics():
        target = checks.prepare(model, Rows(TIMES, None, {}, {}), None)
    assert target.sites.coupling is not Coupling.ORDER
