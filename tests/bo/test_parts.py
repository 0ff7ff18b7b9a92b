"""Models that are made of parts, in a study."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import bo, models
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.space import Space

LINE = {"x": bo.Float(0, 1)}
MESH = Space(LINE | {"mesh": bo.Fidelity(1, 10, levels=[1, 10])})
X = np.linspace(0, 1, 12)


def smooth(x, columns=None):
    lengthscale = numpyro.sample("lengthscale", dist.LogNormal(-1.0, 0.5))
    return models.Process(models.RBF(lengthscale), x)


def own(x, y=None):
    numpyro.sample("y", smooth(x).noisy(0.05), obs=y)


def by_hand(x, y=None):
    numpyro.sample("y", models.GaussianProcess(smooth(x).kernel, x, noise=0.05), obs=y)


def physical(x, y=None, *, params):
    own(x, y)


def reads_the_mesh(x, y=None):
    numpyro.sample("y", (smooth(x) + x @ np.ones(2)).noisy(0.05), obs=y)


class Subclass(models.GP):
    pass


@pytest.mark.parametrize(
    ("model", "has_term"),
    [
        (Subclass(), True),
        (models.with_priors(models.GP(), noise=dist.HalfNormal(0.1)), True),
        (own, True),
        (by_hand, False),
        (physical, False),
        (reads_the_mesh, False),
    ],
)
def test_a_noisy_process_gets_the_term_for_cheap_results(model, has_term):
    surrogate = Surrogate.of(model, MESH)
    assert surrogate.sees_fidelity
    assert surrogate.own_encoding.modelled == (["x"] if has_term else ["x", "mesh"])


def test_a_users_process_learns_from_cheap_results_and_compiles_once(compilations):
    study = bo.Study(MESH, model=own, seed=0)
    for x in X:
        study.add({"x": x, "mesh": 1}, np.sin(5 * x) + 1)
    for x in (0.0, 0.3, 0.6):
        study.add({"x": x}, np.sin(5 * x))
    assert study.predict([{"x": 0.9}])["mean"][0] == pytest.approx(np.sin(4.5), abs=0.3)
    assert study.drop(study.ask()).note is None
    with compilations() as seen:
        study.ask()
    assert not seen


def test_a_users_part_is_checked_inside_a_built_in_model():
    def running_total(x, columns=None):
        return smooth(x) + jnp.cumsum(x[:, 0])

    with pytest.raises(ValueError, match="depends on which other rows"):
        bo.Study(LINE, model=models.CountGP(base=running_total))


def test_a_built_in_base_is_stored_and_a_part_is_passed_again(tmp_path):
    model = models.RateGP(total="wells", base=models.AdditiveGP(partition=(0,)))
    bo.Study(LINE, model=model, path=tmp_path / "ours.db")
    assert bo.Study.open(tmp_path / "ours.db").model == model
    bo.Study(LINE, model=models.CountGP(base=smooth), path=tmp_path / "own.db")
    with pytest.raises(ValueError, match="code is never stored"):
        bo.Study.open(tmp_path / "own.db")


RISE = np.exp(-20 * (X - 0.7) ** 2)
LIKELIHOODS = {
    "robust": (models.RobustGP, RISE, 1.0),
    "rate": (models.RateGP, np.round(200 * (0.01 + 0.1 * RISE)), 0.11),
    "count": (models.CountGP, np.round(500 + 1500 * RISE), 2000),
}
BASES = {
    "part": smooth,
    "gp": models.GP(),
    "default": models.NearlyAdditiveGP(),
    "additive": models.AdditiveGP(),
    "saas": models.SaasGP(),
    "net": models.BayesianNet(),
}
# Each likelihood and each base once.
PAIRS = [("rate", "gp"), ("count", "part"), ("robust", "default")]
PAIRS += [("count", "additive"), ("rate", "saas"), ("robust", "net")]


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.parametrize(
    ("likelihood", "base"),
    [PAIRS[0], *(pytest.param(*p, marks=pytest.mark.slow) for p in PAIRS[1:])],
)
def test_a_base_under_a_likelihood_finds_the_peak(likelihood, base):
    kind, results, peak = LIKELIHOODS[likelihood]
    study = bo.Study(LINE, model=kind(base=BASES[base]), direction="maximize", seed=0)
    for x, result in zip(X, results, strict=True):
        study.add({"x": x}, result, info={"shown": 200})
    assert study.predict([{"x": 0.7}], noisy=False)["mean"][0] == pytest.approx(peak, rel=0.25)
    assert study.ask().params["x"] == pytest.approx(0.7, abs=0.15)
    assert np.isfinite(study.leave_one_out()).all(axis=None)
