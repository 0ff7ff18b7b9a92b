"""Joint distributions of "y" from anywhere, against exact formulas and NumPyro's density."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.distributions import transforms
from numpyro.infer.util import log_density
from scipy import stats

from bayeszoo import bo, inference, models
from bayeszoo.inference.runtime.numerics import numerics

pytestmark = pytest.mark.usefixtures("unoptimised")
slow = pytest.mark.slow

X, NEW = np.linspace(0.05, 0.8, 7)[:, None], np.array([[0.3], [0.9], [1.0]])
Z = np.sin(5 * X[:, 0]) + np.array([0.1, -0.1, 0.0, 0.2, -0.2, 0.1, 0.0])
MEAN, NOISE, DF, LENGTH = 0.2, 0.15, 1.5, 0.3
DRAWS = {"length": np.full(16, LENGTH)}
EXP, AFFINE = transforms.ExpTransform(), transforms.AffineTransform(3.0, -2.0)


def features(x, length):
    return jnp.exp(-(((x - jnp.linspace(0, 1, 5)) / length) ** 2)) / 2


def covariance(x, length):
    return features(x, length) @ features(x, length).T + NOISE**2 * jnp.eye(len(x))


def normal(x, length):
    return dist.MultivariateNormal(MEAN, covariance(x, length))


def ours(x, length):
    return models.GaussianProcess(models.Linear(), features(x, length), MEAN, noise=NOISE)


def student(x, length):
    return dist.MultivariateStudentT(DF, MEAN, jnp.linalg.cholesky(covariance(x, length)))


def low_rank(x, length):
    ones = jnp.ones(len(x))
    return dist.LowRankMultivariateNormal(MEAN * ones, features(x, length), NOISE**2 * ones)


def tiny(x, length):
    tinygp = pytest.importorskip("tinygp")
    kernel = tinygp.kernels.DotProduct()
    return tinygp.GaussianProcess(
        kernel, features(x, length), diag=NOISE**2, mean=MEAN
    ).numpyro_dist()


def coloured(x, length):
    cholesky = jnp.linalg.cholesky(covariance(x, length))
    affine = transforms.LowerCholeskyAffine(jnp.full(len(x), MEAN), cholesky)
    return dist.TransformedDistribution(dist.Normal(jnp.zeros(len(x))).to_event(1), affine)


def under(transform, family):
    return lambda x, length: dist.TransformedDistribution(family(x, length), transform)


def model_of(family):
    def model(x, y=None):
        length = numpyro.sample("length", dist.LogNormal(np.log(LENGTH), 0.3))
        numpyro.sample("y", family(x, length), obs=y)

    return model


def conditional(x, z, at, df=np.inf):
    """The distribution of a new z at each point, as SciPy's."""
    features = np.exp(-(((np.vstack([x, at]) - np.linspace(0, 1, 5)) / LENGTH) ** 2)) / 2
    both, n = features @ features.T + NOISE**2 * np.eye(len(features)), len(x)
    weights = np.linalg.solve(both[:n, :n], both[:n, n:])
    mean, variance = MEAN + (z - MEAN) @ weights, np.diag(both[n:, n:] - both[n:, :n] @ weights)
    if df == np.inf:
        return stats.norm(mean, np.sqrt(variance))
    squares = (z - MEAN) @ np.linalg.solve(both[:n, :n], z - MEAN)
    return stats.t(df + n, mean, np.sqrt(variance * (df + squares) / (df + n)))


def heavy(*data):
    return conditional(*data, DF)


def logarithmic(x, y, at):
    z = conditional(x, np.log(y), at)
    return stats.lognorm(z.std(), scale=np.exp(z.mean()))


def stretched(x, y, at):
    z = conditional(x, (3 - y) / 2, at)
    return stats.norm(3 - 2 * z.mean(), 2 * z.std())


def stretched_and_heavy(x, y, at):
    df, centre, scale = heavy(x, (3 - y) / 2, at).args
    return stats.t(df, 3 - 2 * centre, 2 * scale)


# The distribution, its results, and the exact predictive.
CASES = {
    "student": (student, Z, heavy),
    "exp of ours": (under(EXP, ours), np.exp(Z), logarithmic),
    "low rank": (low_rank, Z, conditional),
    "tinygp": (tiny, Z, conditional),
    "only a density": (coloured, Z, conditional),
    "exp of a normal": (under(transforms.ComposeTransform([EXP]), normal), np.exp(Z), logarithmic),
    "affine of ours": (under(AFFINE, ours), 3 - 2 * Z, stretched),
    "affine of a student": (under(AFFINE, student), 3 - 2 * Z, stretched_and_heavy),
}
MODELS = {name: model_of(family) for name, (family, *_) in CASES.items()}


def cases(names, quick):
    return [pytest.param(name, marks=[] if name in quick else slow) for name in names]


@pytest.mark.parametrize("name", cases(CASES, ["exp of ours"]))
def test_predictions_and_left_out_results_are_exact(name):
    _, y, exact = CASES[name]
    fit = inference.from_samples(MODELS[name], X, y, DRAWS)
    found, expected = fit.predict(NEW), exact(X, y, NEW)
    assert found.mean[0] == pytest.approx(expected.mean())
    assert found.variance[0] + found.noise_variance[0] == pytest.approx(expected.var())
    left_out = [exact(np.delete(X, i, 0), np.delete(y, i), X[[i]]) for i in range(len(X))]
    mean, sd = fit.leave_one_out()
    assert mean == pytest.approx(np.ravel([each.mean() for each in left_out]))
    assert sd == pytest.approx(np.ravel([each.std() for each in left_out]))
    densities = [each.logpdf(value) for each, value in zip(left_out, y, strict=True)]
    assert fit._left_out.log_density[0] == pytest.approx(np.ravel(densities))
    with numerics():
        expected, _ = log_density(MODELS[name], (X, y), {}, {"length": LENGTH})
    found = fit._replay.log_likelihood[0] + fit._replay.log_prior["length"][0]
    assert found == pytest.approx(float(expected))


@slow
@pytest.mark.parametrize("name", ["student", "exp of a normal", "exp of ours"])
def test_joint_draws_have_the_exact_tails(name):
    _, y, exact = CASES[name]
    fit = inference.from_samples(MODELS[name], X[:2], y[:2], {"length": np.full(2000, LENGTH)})
    expected = exact(X[:2], y[:2], NEW)
    if name == "exp of ours":  # whose function is the mean over the noise
        sd = np.sqrt(expected.args[0] ** 2 - NOISE**2)
        expected = stats.lognorm(sd, scale=expected.median() * np.exp(NOISE**2 / 2))
        assert fit.predict(NEW).variance[0] == pytest.approx(expected.var())
    draws = fit.sample(NEW)
    assert stats.kstest(expected.cdf(draws)[:, 1], "uniform").pvalue > 0.01
    assert stats.spearmanr(draws[:, 1], draws[:, 2]).statistic > 0.5


@slow
@pytest.mark.parametrize("name", ["student", "exp of ours", "tinygp"])
def test_a_study_asks_predicts_and_fits(name):
    """With a prior that pins the length, so that the exact predictive is known."""
    family, y, exact = CASES[name]

    def model(x, y=None):
        length = numpyro.sample("length", dist.LogNormal(np.log(LENGTH), 1e-4))
        numpyro.sample("y", family(x, length), obs=y)

    study = bo.Study({"x": bo.Float(0, 1)}, model=model, scaling="raw", seed=0, initial_trials=0)
    for x, value in zip(X[:, 0], y, strict=True):
        study.add({"x": x}, value)
    first, second = study.ask_batch(2)
    assert first.note is None and first.params["x"] > 0.8 and second.params != first.params
    table, expected = study.predict([{"x": x} for x in NEW[:, 0]]), exact(X, y, NEW)
    assert table["mean"].to_numpy() == pytest.approx(expected.mean(), abs=1e-3)
    assert table["sd"].to_numpy() == pytest.approx(expected.std(), rel=1e-2)
    assert expected.cdf(table["lower"]) == pytest.approx(0.025, abs=0.012)
    assert expected.sf(table["upper"]) == pytest.approx(0.025, abs=0.012)
    assert np.isfinite(study.leave_one_out()).all(axis=None)
    data = study.posterior(num_chains=2)
    assert float(data.posterior["length"].mean()) == pytest.approx(LENGTH, rel=1e-4)
    if name == "exp of ours":
        with pytest.raises(ValueError, match="cannot give the result 0"):
            study.add({"x": 0.5}, 0.0)


class Peaked(dist.Distribution):
    """It has a mean and a covariance matrix, as a normal has, but another density."""

    support = dist.constraints.real_vector
    arg_constraints: ClassVar = {}

    def __init__(self, x, length):
        self.normal = normal(x, length)
        super().__init__(event_shape=(len(x),))

    mean = property(lambda self: self.normal.mean)
    covariance_matrix = property(lambda self: self.normal.covariance_matrix)

    def log_prob(self, value):
        return self.normal.log_prob(value) - jnp.abs(value).sum()


def mixture(x, length):
    return dist.MixtureGeneral(
        dist.Categorical(jnp.ones(2) / 2), [normal(x, length), normal(x, 2 * length)]
    )


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (Peaked, "is a Peaked, whose predictions"),
        pytest.param(mixture, "is a MixtureGeneral, whose predictions", marks=slow),
        (under(EXP, student), "is a MultivariateStudentT under ExpTransform, whose"),
        (lambda x, length: dist.Dirichlet(length + x[:, 0]), "is a Dirichlet, whose"),
    ],
)
def test_what_cannot_be_predicted_exactly_is_refused_by_name(family, message):
    with pytest.raises(ValueError, match=message):
        bo.Study({"x": bo.Float(0, 1)}, model=model_of(family))
