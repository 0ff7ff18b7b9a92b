"""Where the chains of a study's full fit start, seen through a model whose modes trap them."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import init_to_sample

from bayeszoo import bo, inference
from bayeszoo.bo.storage import chains

SHORT = {"num_warmup": 25, "num_samples": 25}


def many_modes(x, y=None):
    """Each of 16 signs is free, and no chain can flip one."""
    wells = dist.Normal(jnp.array([-50.0, 50.0]), 0.5)
    with numpyro.plate("well", 16):
        numpyro.sample("side", dist.MixtureSameFamily(dist.Categorical(jnp.ones(2) / 2), wells))
    numpyro.sample("y", dist.Normal(numpyro.sample("slope", dist.Normal()) * x[:, 0], 1.0), obs=y)


def modes(study, **options):
    with pytest.warns(inference.ConvergenceWarning, match="chains disagree"):
        sides = study.posterior(**SHORT, **options).posterior["side"].to_numpy()
    return [tuple(row) for row in np.sign(sides[:, -1])]


@pytest.fixture
def study():
    return bo.minimize(lambda p: p["a"], {"a": bo.Float(0, 1)}, 6, model=many_modes, seed=0)


@pytest.mark.slow
def test_all_chains_but_the_last_start_where_the_asks_have_come_to(study):
    position = chains.unpack(study._ledger.attachment("chains"))["value"]["position"]
    reached = tuple(np.sign(position[np.abs(position) > 25]))
    assert [mode == reached for mode in modes(study)] == [True, True, True, False]


def test_a_strategy_starts_every_chain(study):
    assert len(set(modes(study, init_strategy=init_to_sample))) == 4


def test_a_chain_that_has_seen_few_of_the_results_starts_none(study):
    for a in np.linspace(0.01, 0.99, 26):
        study.add({"a": a}, a)
    assert len(set(modes(study))) == 4
