"""A model is padded only if that leaves its density as it is, with a gradient."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import models
from bayeszoo.inference.checks import checks
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows

pytestmark = [pytest.mark.usefixtures("unoptimised"), pytest.mark.slow]


def length(spread=0.5):
    return numpyro.sample("length", dist.LogNormal(-1.0, spread))


def plain(x):
    return models.GaussianProcess(models.RBF(length()), x, noise=0.1)


def prior_by_count(x):
    return models.GaussianProcess(models.RBF(length(len(x) ** -0.5)), x, noise=0.1)


def inputs_by_count(x):
    return models.GaussianProcess(models.RBF(length()), x / len(x), noise=0.1)


def shifted_inputs(x):
    return models.GaussianProcess(models.RBF(length()), x - x[:1], noise=0.1)


def steep_at_repeats(x):
    """The root's slope is infinite at 0, which is guarded against only on the diagonal."""
    eye = jnp.eye(len(x))
    distance = jnp.sqrt(((x - x.T) / length()) ** 2 + eye) - eye
    return dist.MultivariateNormal(0.0, jnp.exp(-distance) + 0.1 * eye)


def student(x):
    return dist.MultivariateStudentT(3.0, 0.0, jnp.linalg.cholesky(plain(x).covariance_matrix))


def positive(x):
    return dist.TransformedDistribution(plain(x), dist.transforms.ExpTransform())


PADDED = [plain, student, positive]


@pytest.mark.parametrize(
    "site", [*PADDED, prior_by_count, inputs_by_count, shifted_inputs, steep_at_repeats]
)
def test_padding_follows_from_what_a_model_does(site):
    def model(x, y=None):
        numpyro.sample("y", site(x), obs=y)

    rows = Rows(np.linspace(0, 1, 8)[:, None], None, {}, {})
    with numerics():
        assert checks.may_pad(checks.prepare(model, rows, None), rows, 32) == (site in PADDED)
