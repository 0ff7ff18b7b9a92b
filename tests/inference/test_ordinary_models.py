"""Models as NumPyro's users write them, against NumPyro's own `MCMC` on the unpadded data.

Each is checked in `fit` and in a study, with 31 rows (which are padded to 32) and with 33 (to 64).
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from jax.experimental.ode import odeint
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs
from numpyro.infer.reparam import LocScaleReparam

from bayeszoo import bo, inference, models

pytestmark = pytest.mark.usefixtures("unoptimised")

# The choice comes first, so that `x[:, 0]` is not the dose.
SPACE = {"kind": bo.Choice(["a", "b", "c"]), "dose": bo.Float(0, 10)}
LIMIT = 9.0


def line(u, level=0.0):
    a, b = numpyro.sample("weights", dist.Normal(0, 2), sample_shape=(2,))
    return level + a + b * u


def observe(fn, y, mean=None):
    """The site "mean" tells the test what the predictions should be."""
    numpyro.deterministic("mean", fn.mean if mean is None else mean)
    numpyro.sample("y", fn, obs=y)


def censored(x, y=None, *, params):
    fn = dist.Normal(line(params["dose"] / 5, 8.0), 0.7)
    with handlers.mask(mask=y < LIMIT):
        observe(fn, y)
    numpyro.factor(
        "beyond", jnp.where(y < LIMIT, 0, jax.scipy.special.log_ndtr((fn.loc - LIMIT) / 0.7))
    )


def masked(x, y=None, *, info):
    fn = dist.Normal(line(x[:, 3]), 0.3)
    with handlers.mask(mask=info["usable"]):
        observe(fn, y)


def weighted(x, y=None, *, info):
    fn = dist.Normal(line(x[:, 3]), 0.5)
    with handlers.scale(scale=info["shown"] / 100):
        observe(fn, y)


def residual(x, y=None, *, params):
    mean = line(params["dose"] / 10)
    numpyro.deterministic("residual", y - mean)
    observe(dist.Normal(mean, 0.3), y)


def ode(x, y=None, *, params):
    rate, order = numpyro.sample("rate", dist.LogNormal(-1.0, 0.3)), jnp.argsort(params["dose"])
    times = jnp.append(0.0, params["dose"][order])
    path = odeint(lambda level, _, rate: -rate * level, 1.0, times, rate, rtol=1e-3, atol=1e-4)
    observe(dist.Normal(path[1:][jnp.argsort(order)], 0.1), y)


def poisson(x, y=None):
    observe(dist.Poisson(jnp.exp(line(x[:, 3]))), y)


def gamma(x, y=None):
    observe(dist.Gamma(4.0, 4 / jnp.exp(line(x[:, 3]))), y)


def log_normal(x, y=None):
    fn = dist.TransformedDistribution(
        dist.Normal(line(x[:, 3]), 0.4), dist.transforms.ExpTransform()
    )
    observe(fn, y, jnp.exp(fn.base_dist.loc + 0.08))


def hill(x, y=None, *, params):
    top, half = numpyro.sample("top", dist.Normal(2, 1)), numpyro.sample("half", dist.Uniform(1, 6))
    with numpyro.plate("rows", len(x)):
        observe(dist.StudentT(4.0, top * params["dose"] / (half + params["dose"]), 0.2), y)


def hierarchy(x, y=None, *, params):
    spread = numpyro.sample("spread", dist.LogNormal(0, 0.3))
    with numpyro.plate("kinds", 3), handlers.reparam(config={"level": LocScaleReparam(0)}):
        level = numpyro.sample("level", dist.Normal(0, spread))
    observe(dist.Normal(level[params["kind"]], 0.5), y)


def scoped(x, y=None, *, params):
    with handlers.scope(prefix="trend"):
        mean = line(params["dose"] / 10)
    observe(dist.Normal(mean, 0.3), y)


def centred(x, y=None, *, params):
    dose = params["dose"]
    observe(dist.Normal(y.mean() + line(jax.nn.standardize(dose)), 0.3), y)


def relative(x, y=None, *, params):
    """Each result sets its own noise, which is no dependence on the other rows."""
    observe(dist.Normal(line(params["dose"] / 10), 0.2 + 0.1 * jnp.abs(y)), y)


def switching(x, y=None, *, params):
    power = numpyro.sample("power", dist.Categorical(jnp.ones(3) / 3))
    top = numpyro.sample("top", dist.Uniform(0.0, 3.0))
    observe(dist.Normal(top * (params["dose"] / 10) ** (1 + power / 2), 0.5), y)


def counts_over_a_gp(x, y=None):
    observe(dist.Poisson(jnp.exp(models.latent_gp("f", models.Matern52(0.5), x[:, 3], 0.5))), y)


def conversion(x, y=None, *, info):
    reach = numpyro.sample("reach", dist.LogNormal(-0.7, 0.3))
    f = models.latent_gp("f", models.Matern52(reach), x[:, 3], mean=-1.0)
    rate = numpyro.deterministic("objective", jax.nn.sigmoid(f))
    observe(dist.Binomial(info["shown"], logits=f), y, rate)


def collinear(x, y=None, *, params):
    observe(dist.Normal(line(3 + params["dose"] / 10), 0.2), y)


class Case(NamedTuple):
    model: Callable
    results: Callable  # of a generator, the dose over 10, and the info
    padded: bool = True
    options: dict | None = None


def straight(rng, u, info):
    return 0.5 + u + 0.3 * rng.standard_normal(len(u))


CASES = [
    Case(censored, lambda rng, u, _: np.minimum(rng.normal(8 + 2 * u, 0.7), LIMIT), padded=False),
    Case(masked, lambda rng, u, info: np.where(info["usable"], straight(rng, u, info), 50)),
    Case(weighted, straight),
    Case(residual, straight),
    Case(ode, lambda rng, u, _: rng.normal(np.exp(-3 * u), 0.1), padded=False),
    Case(poisson, lambda rng, u, _: rng.poisson(np.exp(1 + u))),
    Case(gamma, lambda rng, u, _: rng.gamma(4, np.exp(1 + u) / 4)),
    Case(log_normal, lambda rng, u, _: rng.lognormal(1 + u, 0.4)),
    Case(hill, lambda rng, u, _: rng.normal(2 * u / (0.3 + u), 0.2), options={"dense_mass": True}),
    Case(hierarchy, straight),
    Case(scoped, straight),
    Case(centred, straight, padded=False),
    Case(relative, straight, padded=False),
    Case(switching, lambda rng, u, _: rng.normal(1.5 * u**1.5, 0.5)),
    Case(counts_over_a_gp, lambda rng, u, _: rng.poisson(np.exp(1 + np.sin(4 * u)))),
    Case(conversion, lambda rng, u, info: rng.binomial(info["shown"], 0.1 + 0.3 * u * (1 - u))),
    Case(collinear, straight, options={"dense_mass": True}),
]
DEAREST = (counts_over_a_gp, conversion)


def made_up(case, count):
    rng = np.random.default_rng(count)
    frame = pd.DataFrame(
        {"kind": np.resize(["a", "b", "c"], count), "dose": 10 * rng.random(count)}
    )
    info = {"shown": rng.integers(20, 200, count), "usable": np.arange(count) % 5 > 0}
    return frame, case.results(rng, frame["dose"].to_numpy() / 10, info).astype(float), info


def numpyros_own(model, x, y, named):
    def run(key):
        kernel = NUTS(model, dense_mass=model is collinear)
        kernel = DiscreteHMCGibbs(kernel) if model is switching else kernel
        mcmc = MCMC(kernel, num_warmup=300, num_samples=1500, progress_bar=False)
        mcmc.run(key, jnp.array(x), jnp.array(y), **jax.tree.map(jnp.array, named))
        return mcmc.get_samples()

    with jax.enable_x64(True):
        return jax.device_get(jax.jit(run)(jax.random.key(0)))


def assert_agree(mean, sd, reference, error):
    """`error` is four times the Monte Carlo error, in posterior standard deviations."""
    assert np.all(np.abs(mean - reference.mean(0)) <= error * reference.std(0) + 1e-9)
    np.testing.assert_allclose(sd, reference.std(0), rtol=error, atol=1e-9)


# Each compiles some twenty programs. So by default every fourth model gets one of the counts;
# the rest, and the dearest, which have a latent GP, are left to the slow tests.
@pytest.mark.parametrize(
    ("case", "count"),
    [
        pytest.param(
            case,
            count,
            id=f"{case.model.__name__}-{count}",
            marks=[pytest.mark.slow] if (index + 4 * side) % 8 or case.model in DEAREST else [],
        )
        for index, case in enumerate(CASES)
        for side, count in enumerate([31, 33])
    ],
)
def test_a_model_gives_numpyros_answer(case, count):
    frame, y, info = made_up(case, count)
    kind, dose = np.arange(count) % 3, frame["dose"].to_numpy()
    x = np.column_stack([np.eye(3)[kind], dose / 10])
    offered = {"params": {"kind": kind, "dose": dose}, "info": info}
    named = {name: v for name, v in offered.items() if name in case.model.__code__.co_varnames}
    exact = numpyros_own(case.model, x, y, named)

    given = frame if "params" in named else x
    fit = inference.fit(case.model, given, y, info=info, **case.options or {})
    assert fit.health.rhat < 1.05
    assert set(exact) == set(fit.samples)
    for name, draws in exact.items():
        assert_agree(fit.samples[name].mean(0), fit.samples[name].std(0), draws, 0.3)
    rows = slice(None, 3, -4)
    found = fit.predict(given[rows])
    sd = np.sqrt(found.mean.var(0) + found.variance.mean(0))
    assert_agree(found.mean.mean(0), sd, exact["mean"][:, rows], 0.3)

    study = bo.Study(SPACE, model=case.model, seed=0)
    for row, params in enumerate(frame.to_dict("records")):
        study.add(params, y[row], info={name: column[row] for name, column in info.items()})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert study.ask().note is None
        table = study.predict(frame[rows], noisy=False)
    assert sum("true size" in str(warning.message) for warning in caught) == (not case.padded)
    assert_agree(table["mean"], table["sd"], exact["mean"][:, rows], 0.5)
