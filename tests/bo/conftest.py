"""What the tests of a study share. One function object means one compilation."""

import subprocess
import sys
import textwrap

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import pytest


def _quadratic(x, y=None):
    features = jnp.hstack([jnp.ones((len(x), 1)), 2 * x - 1, (2 * x - 1) ** 2])
    weights = numpyro.sample("weights", dist.Normal(0, 2).expand([features.shape[1]]).to_event(1))
    noise = 0.05 + numpyro.sample("noise", dist.HalfNormal(0.5))
    numpyro.sample("y", dist.Normal(features @ weights, noise), obs=y)


@pytest.fixture(scope="session")
def quadratic():
    """A user's own model, with one factor a point."""
    return _quadratic


@pytest.fixture(params=["default model", "own model"])
def either_model(request):
    return None if request.param == "default model" else _quadratic


@pytest.fixture
def run_python():
    """Runs code in a new process, and returns what it printed."""

    def run(code, *arguments):
        command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
