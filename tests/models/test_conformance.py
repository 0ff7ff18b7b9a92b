"""Every part goes under every likelihood, through the same steps and on one shape of data.

Each pair compiles a dozen programs. So `make test` takes a diagonal, `-m slow` takes each part
twice, and `-m exhaustive` takes the rest.
"""

import shutil
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers

from bayeszoo import bo, inference, models
from bayeszoo.inference.beliefs import checked, effort

pytestmark = pytest.mark.usefixtures("unoptimised")

LEARNED = bo.load_model(Path(__file__).parents[1] / "fixtures" / "release" / "shared.zip")
SPACE, COLUMNS = LEARNED.space, (0, 1, 2, 2, 3)
NOISE, SHOWN = 0.1, 400


def own(x, columns=None):
    """A user's part, with a mean."""
    reach = numpyro.sample("own_reach", dist.LogNormal(-1.0, 0.3))
    return models.Process(models.RationalQuadratic(reach).on([0]), x) + 0.2 * x[:, 1]


def both(x, columns=None):
    return 0.5 * models.GP().process(x, columns) + own(x)


PARTS = {
    "GP": models.GP(),
    "NearlyAdditiveGP": models.NearlyAdditiveGP(),
    "AdditiveGP": models.AdditiveGP(),
    "SaasGP": models.SaasGP(),
    "BayesianNet": models.BayesianNet(width=6),
    "learned": LEARNED,
    "own": own,
    "sum": both,
}


def noisy(base):
    def model(x, y=None, *, columns=None):
        numpyro.sample("y", getattr(base, "process", base)(x, columns).noisy(NOISE), obs=y)

    return model


def normal(base):
    def model(x, y=None, *, columns=None):
        f = getattr(base, "process", base)(x, columns).latent("f")
        numpyro.sample("y", dist.Normal(f, NOISE), obs=y)

    return model


def hill(heat):
    return 1 - ((heat - 85) / 65) ** 2


def like_the_history(height):
    return 35 + 40 * height  # a learned model keeps the units of its history


# For each: the model on a base, and the result at a height of the hill.
LIKELIHOODS = {
    "noisy": (noisy, like_the_history),
    "normal": (normal, like_the_history),
    "robust": (models.RobustGP, like_the_history),
    "rate": (models.RateGP, lambda height: round(SHOWN * (0.1 + 0.4 * height))),
    "count": (models.CountGP, lambda height: round(100 + 400 * height)),
}

RNG = np.random.default_rng(0)
POINTS = [
    {"heat": heat, "rate": 10 ** -RNG.uniform(0, 3), "solvent": solvent} | rest
    for heat, (solvent, rest) in zip(
        np.linspace(20, 120, 12), 6 * [("water", {"salt": 4}), (("DMSO", 2), {})], strict=True
    )
]


def pairs(quick, slow):
    """All of them, of which those that are not named as "part-likelihood" are exhaustive."""
    marks = dict.fromkeys(quick.split(), ()) | dict.fromkeys(slow.split(), pytest.mark.slow)
    cases = [
        pytest.param(part, kind, marks=marks.pop(f"{part}-{kind}", pytest.mark.exhaustive))
        for part in PARTS
        for kind in LIKELIHOODS
    ]
    assert not marks
    return pytest.mark.parametrize(("part", "likelihood"), cases)


def result(likelihood, point):
    return LIKELIHOODS[likelihood][1](hill(point["heat"]))


def on_the_hill(model, likelihood, **options):
    study = bo.Study(SPACE, model=model, direction="maximize", **options)
    for point in POINTS:
        study.add(point, result(likelihood, point), info={"shown": SHOWN})
    return study


@pytest.fixture
def study(part, likelihood, tmp_path, monkeypatch):
    monkeypatch.setattr(checked, "LEAST_ROWS", 0)
    if (part, likelihood) != ("BayesianNet", "robust"):  # that one needs all of its draws
        monkeypatch.setattr(effort, "THOROUGH_DRAWS", 16)
        monkeypatch.setattr(effort, "POINTWISE", effort.POINTWISE._replace(draws=48))
    model = LIKELIHOODS[likelihood][0](base=PARTS[part])
    return on_the_hill(model, likelihood, seed=0, path=tmp_path / "study.db")


@pytest.mark.slow
@pairs(
    quick="GP-rate SaasGP-robust sum-noisy",
    slow="""GP-normal NearlyAdditiveGP-noisy NearlyAdditiveGP-count AdditiveGP-noisy AdditiveGP-rate
    SaasGP-noisy BayesianNet-noisy BayesianNet-count learned-noisy learned-rate own-noisy own-robust
    sum-normal""",
)
@pytest.mark.filterwarnings("ignore:The short chain behind this answer")
def test_it_asks_leaves_one_out_and_goes_on_from_its_file(
    study, part, likelihood, tmp_path, request
):
    if (part, likelihood) == ("learned", "count"):
        reason = "As a log rate, this history predicts left-out counts with a correlation of 0.79."
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    trial = study.ask()
    assert trial.note is None  # it did not fall back to the design
    # A few asks in a hundred try a corner, where a network knows little.
    others = [on_the_hill(study.model, likelihood, seed=seed).ask() for seed in (1, 2)]
    assert np.median([hill(each.params["heat"]) for each in (trial, *others)]) > 0.6
    study.tell(trial, result(likelihood, trial.params), info={"shown": SHOWN})

    table = study.leave_one_out()
    assert np.isfinite(table).all(axis=None)
    assert table["mean"].corr(table["value"]) > 0.8
    assert table["value"].between(table["lower"], table["upper"]).mean() > 0.75

    path = shutil.copy(tmp_path / "study.db", tmp_path / "copy.db")
    is_stored = hasattr(models, part) and isinstance(study.model, models.LatentModel)
    reopened = bo.Study.open(path, **({} if is_stored else {"model": study.model}))
    assert reopened.model == study.model
    assert reopened.ask().params == study.ask().params


@pairs(quick="", slow="sum-noisy SaasGP-normal own-robust AdditiveGP-rate GP-count")
@pytest.mark.filterwarnings("ignore::bayeszoo.inference.ConvergenceWarning")
def test_it_has_a_full_fit(study):
    data = study.posterior(num_chains=1, num_warmup=20, num_samples=16, max_tree_depth=4)
    assert data.log_likelihood["y"].shape == (1, 16, len(POINTS))
    assert np.isfinite(data.log_likelihood["y"]).all()


@pytest.mark.slow
@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("kind", [models.RobustGP, models.RateGP, models.CountGP])
def test_a_learned_base_has_the_sign_of_the_results(kind):
    """It predicts a loss, and its history was maximised. Only RobustGP sees losses."""
    x = np.random.default_rng(0).random((3, 5))
    found, loss = (
        jax.jit(lambda key, m=model: handlers.seed(m.process, key)(x).mean)(jax.random.key(0))
        for model in (kind(base=LEARNED), LEARNED)
    )
    np.testing.assert_allclose(found, loss if kind is models.RobustGP else -loss)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    "part", [pytest.param(p, marks=[pytest.mark.slow] * (p != "own")) for p in PARTS]
)
def test_a_normal_on_the_latent_values_predicts_as_the_noisy_process_does(part):
    """Given the other sites, `f_white` has a normal posterior, so no chain is needed."""
    rng = np.random.default_rng(1)
    x, new, y = rng.random((6, 5)), rng.random((4, 5)), rng.normal(size=6)
    exact, latent = noisy(PARTS[part]), normal(PARTS[part])

    @jax.jit
    def from_the_prior(key):
        trace = handlers.trace(handlers.seed(latent, key)).get_trace(x, y, columns=COLUMNS)
        drawn = {name: site["value"] for name, site in trace.items() if site["type"] == "sample"}
        white = trace["f_white"]["fn"]
        return drawn, white.process.mean, white.cholesky

    drawn, mean, factor = jax.device_get(from_the_prior(jax.random.key(0)))
    covariance = np.linalg.inv(np.eye(6) + factor.T @ factor / NOISE**2)
    centre = covariance @ factor.T @ (y - mean) / NOISE**2
    steps = np.linalg.cholesky(6 * covariance).T  # 12 points with just that mean and covariance
    samples = {n: np.stack(12 * [v]) for n, v in drawn.items() if n not in ("y", "f_white")}
    whites = {"f_white": centre + np.vstack([steps, -steps])}

    expected = inference.from_samples(exact, x, y, samples, columns=COLUMNS).predict(new)
    found = inference.from_samples(latent, x, y, samples | whites, columns=COLUMNS).predict(new)
    np.testing.assert_allclose(found.mean.mean(0), expected.mean[0], rtol=1e-3, atol=1e-3)
    variance = found.mean.var(0) + found.variance.mean(0)
    np.testing.assert_allclose(variance, expected.variance[0], rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(found.noise_variance, expected.noise_variance)
