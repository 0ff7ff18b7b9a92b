"""The priors and the moves, against enumeration of the 52 partitions of five parameters."""

import itertools
from collections import Counter
from functools import cache

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS, Gibbs
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from bayeszoo import inference, models
from bayeszoo.inference.samplers.partition_moves import Dice, move, propose
from bayeszoo.models.partitions import AffinityPartition, BalancedPartition


def is_canonical(labels):
    return all(label <= max(labels[:i], default=-1) + 1 for i, label in enumerate(labels))


ALL = list(filter(is_canonical, itertools.product(range(5), repeat=5)))
PRIORS = {
    "uniform": lambda: models.UniformPartition(5),
    "restaurant": lambda: models.ChineseRestaurant(5, 0.7),
    "balanced": lambda: BalancedPartition(5),
    "affinity": lambda: AffinityPartition(np.add.outer(np.arange(5), np.arange(5)) / 4 - 1),
}
X = np.random.default_rng(0).random((10, 5))
Y = np.sin(5 * X[:, 0] * X[:, 1]) + 2 * X[:, 2] - 1


@cache
def log_prior(name):
    with jax.enable_x64(True):
        return np.asarray(jax.jit(lambda labels: PRIORS[name]().log_prob(labels))(np.array(ALL)))


def log_likelihood(labels, noise=0.2):
    """Written without the library's kernels."""
    labels, squares = np.array(labels), (X[:, None] - X) ** 2 / 0.5**2
    parts = (
        0.2 * np.sum(labels == g) * np.exp(-squares[..., labels == g].sum(-1) / 2) for g in range(5)
    )
    return multivariate_normal(cov=sum(parts) + noise**2 * np.eye(len(X))).logpdf(Y)


def log_posterior(prior, with_data):
    return log_prior(prior) + with_data * np.array([log_likelihood(labels) for labels in ALL])


def distance(draws, exact):
    counts = Counter(map(tuple, np.asarray(draws).tolist()))
    assert set(counts) <= set(ALL)
    return np.abs(np.array([counts[labels] for labels in ALL]) / len(draws) - exact).sum() / 2


class LoadedDice:
    """Follows a path of choices. At its end, it raises the number of ways to go on."""

    def __init__(self, path):
        self.path = iter(path)

    def below(self, count):
        if (choice := next(self.path, None)) is None:
            raise LookupError(count)
        return choice

    def coins(self):
        return self.below(2**5) >> np.arange(5) & 1 == 1


@cache
def proposals(labels):
    """Every way that a proposal can go, with its probability."""
    found, paths = [], [((), 1.0)]
    while paths:
        path, chance = paths.pop()
        try:
            new, log_ratio = propose(np.array(labels), LoadedDice(path))
            found.append((tuple(new.tolist()), float(log_ratio), chance))
        except LookupError as fork:
            paths += [((*path, k), chance / fork.args[0]) for k in range(fork.args[0])]
    return found


@pytest.mark.parametrize("prior", PRIORS)
def test_a_prior_sums_to_one_and_draws_what_it_says(prior):
    assert len(ALL) == 52
    assert np.exp(log_prior(prior)).sum() == pytest.approx(1)
    draws = jax.jit(lambda key: PRIORS[prior]().sample(key, (40_000,)))(jax.random.key(0))
    assert distance(draws, np.exp(log_prior(prior))) < 0.025


def test_the_priors_are_what_their_names_say():
    groups = np.max(ALL, axis=1)
    np.testing.assert_allclose(np.exp(log_prior("uniform")), 1 / 52)
    np.testing.assert_allclose(np.bincount(groups, np.exp(log_prior("balanced"))), 1 / 5)
    together = np.prod([k / (k + 0.7) for k in range(1, 5)])
    assert np.exp(log_prior("restaurant")[0]) == pytest.approx(together)


CASES = list(itertools.product(["uniform", "restaurant", "balanced"], [False, True]))


@pytest.mark.parametrize(("prior", "with_data"), CASES)
def test_the_exact_transition_matrix_keeps_the_posterior(prior, with_data):
    lp, matrix = log_posterior(prior, with_data), np.zeros((52, 52))
    for old, labels in enumerate(ALL):
        for proposed, log_ratio, chance in proposals(labels):
            new = ALL.index(proposed)
            accept = min(1.0, np.exp(lp[new] - lp[old] + log_ratio))
            matrix[old, new] += chance * accept
            matrix[old, old] += chance * (1 - accept)
    np.testing.assert_allclose(softmax(lp) @ matrix, softmax(lp), atol=1e-13)
    assert np.all(np.linalg.matrix_power(matrix, 5) > 0)


@pytest.mark.parametrize(
    ("prior", "with_data"),
    [*(pytest.param(*case, marks=pytest.mark.slow) for case in CASES[:-1]), CASES[-1]],
)
def test_frequencies_match_the_enumerated_posterior(prior, with_data):
    lp, rng = log_posterior(prior, with_data), np.random.default_rng(0)
    density, draws = dict(zip(ALL, lp.tolist(), strict=True)), [np.array(ALL[0])]
    while len(draws) < 200_000:
        draws.append(move(draws[-1], lambda labels: density[tuple(labels)], 1, rng)[0])
    assert distance(draws, softmax(lp)) < 0.02


@pytest.mark.usefixtures("float64")
def test_the_compiled_proposals_have_the_chances_of_the_exact_matrix():
    uniforms = np.random.default_rng(0).random((40_000, Dice.ROLLS + 5))
    compiled = jax.jit(jax.vmap(lambda labels, each: propose(labels, Dice(each)), (None, 0)))
    for labels in ALL:
        new, log_ratios = jax.device_get(compiled(np.array(labels), uniforms))
        exact = Counter()
        for proposed, log_ratio, chance in proposals(labels):
            exact[proposed, round(log_ratio, 9)] += chance
        found = Counter(zip(map(tuple, new.tolist()), log_ratios.round(9).tolist(), strict=True))
        assert found.keys() == exact.keys()
        for key, chance in exact.items():
            assert abs(found[key] - chance * len(new)) < 4.5 * np.sqrt(chance * len(new))


@pytest.mark.parametrize("size", [1, 100])
def test_moves_work_at_the_extremes(size):
    start, rng = np.zeros(size, int), np.random.default_rng(0)
    labels, _ = move(start, lambda labels: 200.0 * max(labels), 50, rng)
    assert is_canonical(labels)
    assert (max(labels) > 0) == (size > 1)


def model(x, y=None):
    partition = numpyro.sample("partition", models.ChineseRestaurant(5, 0.7))
    noise = numpyro.sample("noise", dist.LogNormal(-1.5, 0.7))
    kernel = models.Additive(partition, 0.5, 0.2)
    numpyro.sample("y", models.GaussianProcess(kernel, x, noise=noise), obs=y)


@cache
def exact_joint():
    """Each partition's probability, and the mean and deviation of the log noise, by quadrature."""
    grid = np.linspace(-5, 1.5, 27)
    table = np.array([[log_likelihood(labels, np.exp(v)) for v in grid] for labels in ALL])
    joint = softmax(table + log_prior("restaurant")[:, None] + norm(-1.5, 0.7).logpdf(grid))
    mean = joint.sum(0) @ grid
    return joint.sum(1), mean, np.sqrt(joint.sum(0) @ (grid - mean) ** 2)


def assert_exact(samples):
    chances, mean, deviation = exact_joint()
    assert distance(samples["partition"], chances) < 0.06  # independent draws would give 0.04
    assert np.log(samples["noise"]).mean() == pytest.approx(mean, abs=0.05)
    assert np.log(samples["noise"]).std() == pytest.approx(deviation, rel=0.07)


@pytest.mark.slow
def test_nuts_and_moves_together_match_quadrature():
    assert_exact(inference.fit(model, X, Y, num_warmup=100, num_samples=1200, num_moves=8).samples)


@pytest.mark.usefixtures("float64")
@pytest.mark.slow
def test_the_moves_are_a_block_in_numpyros_own_gibbs():
    kernel = Gibbs([(inference.PartitionMH(model, 8), ["partition"]), (NUTS(model), None)])
    mcmc = MCMC(kernel, num_warmup=200, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.key(0), X, Y)
    assert_exact(mcmc.get_samples())


def test_the_moves_alone_serve_a_users_own_prior():
    class FewGroups(models.PartitionPrior):
        def log_prob(self, value):
            return -1.5 * value.max(-1)

    kernel = inference.PartitionMH(lambda: numpyro.sample("p", FewGroups(5)), 4)
    mcmc = MCMC(kernel, num_warmup=10, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    assert distance(mcmc.get_samples()["p"], softmax(-1.5 * np.max(ALL, axis=1))) < 0.07
