"""`compare` ranks any fits, and calls a score reliable only if ArviZ can vouch for it."""

import arviz
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.stats import norm

from bayeszoo import inference

pytestmark = [
    pytest.mark.usefixtures("unoptimised"),
    pytest.mark.filterwarnings("ignore:LOO is unreliable"),
]

X = np.linspace(0, 1, 12)[:, None]
Y = np.random.default_rng(0).normal(0.25, 1, 12)


def switch(x, y=None):
    numpyro.sample("y", dist.Normal(0.5 * numpyro.sample("on", dist.Bernoulli(0.5))), obs=y)


def level(x, y=None):
    numpyro.sample("y", dist.Normal(numpyro.sample("level", dist.Normal(0, 10))), obs=y)


def level_at(draws):
    return inference.from_samples(level, X, Y, {"level": draws})


def posterior_draws(count):
    return np.random.default_rng(1).normal(Y.mean(), 12**-0.5, count)


def test_a_model_whose_only_latent_is_discrete_gets_its_exact_score():
    each = norm.pdf(Y, [[0], [0.5]])
    joint = each.prod(axis=1)
    exact = np.log(joint.sum() / (joint[:, None] / each).sum(axis=0)).sum()
    on = np.arange(400) < 400 * joint[1] / joint.sum()
    fit = inference.from_samples(switch, X, Y, {"on": on.astype(int)})
    table = inference.compare({"switch": fit, "far": level_at(5 + posterior_draws(400))})
    assert list(table.index) == ["switch", "far"]
    assert table.elpd["switch"] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(
    "draws",
    [posterior_draws(20), np.repeat(posterior_draws(4), 100), np.zeros(20)],
    ids=["few", "repeated", "stuck"],
)
def test_draws_that_cannot_show_a_tail_are_not_reliable(draws):
    with pytest.warns(UserWarning, match="Pareto k is unknown"):
        table = inference.compare({"level": level_at(draws)})
    assert np.isfinite(table.elpd["level"]) and not table.reliable["level"]


@pytest.mark.parametrize(("k", "reliable"), [(0.55, True), (0.65, False), (np.nan, False)])
def test_the_limit_on_pareto_k_is_arvizs_own(k, reliable, monkeypatch):
    def loo(*arguments, real=arviz.loo, **options):
        result = real(*arguments, **options)
        result.pareto_k[:] = k
        return result

    monkeypatch.setattr(arviz, "loo", loo)  # its limit for 400 draws is 0.62
    table = inference.compare({"level": level_at(posterior_draws(400))})
    assert table.reliable["level"] == reliable


@pytest.mark.skipif("stats.ic_scale" not in arviz.rcParams, reason="Only ArviZ 0.x has it.")
def test_the_users_scale_for_arviz_changes_nothing():
    fits = {"near": level_at(posterior_draws(400)), "far": level_at(5 + posterior_draws(400))}
    with arviz.rc_context({"stats.ic_scale": "deviance"}):
        table = inference.compare(fits)
    assert table.equals(inference.compare(fits))
