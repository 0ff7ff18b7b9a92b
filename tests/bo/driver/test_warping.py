"""The warp against SciPy's, and the model's say in its power."""

import numpy as np
import pytest
from scipy import stats

from bayeszoo import bo
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.scaling.warping import likeliest_power, warped, warps
from bayeszoo.bo.space import Space
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import take
from bayeszoo.models import GP

RNG = np.random.default_rng(0)
SKEWED = stats.zscore(RNG.gamma(4.0, size=60))


def test_the_warp_and_its_likelihood_are_scipys():
    powers = np.array([-2, -0.5, 0, 1, 2, 3.25])
    scores, log_slopes = warps(SKEWED, powers)
    for power, found, log_slope in zip(powers, scores, log_slopes, strict=True):
        assert found == pytest.approx(stats.zscore(stats.yeojohnson(SKEWED, power)))
        assert log_slope == pytest.approx(stats.yeojohnson_llf(power, SKEWED))


def test_alone_the_results_choose_the_most_normal_power():
    best = stats.zscore(stats.yeojohnson(SKEWED)[0])
    assert warped(SKEWED).forward(SKEWED) == pytest.approx(best, abs=0.15)
    assert warped(SKEWED, 1.0).forward(SKEWED) == pytest.approx(SKEWED)


def test_a_model_that_explains_skewed_results_leaves_them_unwarped():
    precision = np.linalg.inv(np.outer(SKEWED, SKEWED) + 1e-6 * np.eye(len(SKEWED)))
    assert likeliest_power(SKEWED, lambda y: np.sum(y @ precision * y, axis=1)) == 1
    assert likeliest_power(SKEWED, lambda y: np.sum(y**2, axis=1)) < 0.6


def test_a_power_is_dropped_with_the_chain_that_chose_it():
    space = Space({"a": bo.Float(0, 1)})
    surrogate, codes = Surrogate.of(GP(), space, "warped"), np.zeros((len(SKEWED), 1))
    outcome = Outcome(name="", surrogate=surrogate, codes=codes, losses=SKEWED)
    assert outcome.as_in({"power": 3.0, "results": 59}).power == 3
    assert outcome.as_in({"power": 3.0, "results": 5}).power is None


def test_results_that_tie_but_for_rounding_have_the_slopes_of_true_ties():
    tied, nudged = np.tile(SKEWED, 2), np.append(SKEWED, SKEWED * (1 + 4e-16))
    assert warped(nudged).slope(nudged) == pytest.approx(warped(tied).slope(tied), rel=1e-6)


def test_the_misfit_is_the_mahalanobis_distance_under_each_draw():
    beliefs, space = [], {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}

    def watched(belief, x):
        beliefs.append(belief)
        return bo.acquisition.log_ei(belief, x)

    study = bo.Study(space, model="GP", scaling="warped", acquisition=watched, num_draws=1, seed=0)
    for a, b in np.random.default_rng(1).random((9, 2)):
        study.add({"a": a, "b": b}, np.exp(3 * a) + b)
    study.ask_batch(2)  # the second has a pending row, which must not count
    predictive, others = beliefs[-1].predictive, RNG.standard_normal((3, 9))
    with numerics():
        site = predictive.target.trace(take(predictive.draws, 0), predictive.data)["y"]["fn"]
        covariance = np.asarray(site.covariance_matrix)[:9, :9]
    expected = np.sum(others * np.linalg.solve(covariance, others.T).T, axis=1)
    assert predictive.misfit(others) == pytest.approx(expected, rel=1e-5)


def test_the_warp_holds_beyond_the_worst_result():
    losses, worse = np.linspace(0, 1, 11), np.array([2.0])
    z = (np.append(losses, worse) - losses.mean()) / losses.std()
    w = stats.yeojohnson(z, 0.25)
    expected = (w[-1] - w[:-1].mean()) / w[:-1].std()
    np.testing.assert_allclose(warped(losses, 0.25).forward(worse), expected)
