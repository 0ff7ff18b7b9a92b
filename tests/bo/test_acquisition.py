"""The acquisitions against closed forms, and the scalings that feed them."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from bayeszoo.bo import acquisition
from bayeszoo.bo.learning.scaling import LearnedScaling
from bayeszoo.bo.scaling import maps as scaling
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.scaling.warping import warped


def belief(mean, variance, best=0.0, exploration=1.0):
    mean, variance = np.broadcast_arrays(np.atleast_2d(mean), variance)
    best = np.full((len(mean), 1), best)
    return SimpleNamespace(best=best, exploration=exploration, moments=lambda x: (mean, variance))


def expected_improvement(mean, sd, best):
    return (best - mean) * norm.cdf(best, mean, sd) + sd**2 * norm.pdf(best, mean, sd)


def test_log_ei_is_the_closed_form():
    mean = np.linspace(-6, 12, 91)
    found = acquisition.log_ei(belief(mean, 0.49, best=0.3), None)
    assert found == pytest.approx(np.log(expected_improvement(mean, 0.7, 0.3)), rel=1e-9)


def test_log_ei_averages_the_improvement_over_draws():
    mean = np.array([[0.0, 1.0, 2.0], [0.5, 0.0, 1.0]])
    exact = np.log(expected_improvement(mean, 1.0, 0.0).mean(axis=0))
    assert acquisition.log_ei(belief(mean, 1.0), None) == pytest.approx(exact, abs=1e-3)


def test_less_exploration_narrows_the_whole_mixture():
    narrowed = acquisition.log_ei(belief([[-1.0], [3.0]], 4.0, exploration=0.5), None)
    assert narrowed == pytest.approx(acquisition.log_ei(belief([[0.0], [2.0]], 1.0), None))


def test_log_ei_never_underflows():
    z = np.geomspace(50, 1e12, 200)
    tail = norm.logpdf(z) - 2 * np.log(z) + np.log1p(-3 / z**2 + 15 / z**4)
    assert acquisition.log_ei(belief(z, 1.0), None) == pytest.approx(tail, rel=1e-9)


def test_log_ei_keeps_its_slope_where_draws_have_no_variance():
    mean = np.linspace(-1, 5, 300) + np.array([[0.0], [0.1]])
    found = acquisition.log_ei(belief(mean, 0.0), None)
    assert np.isfinite(found).all()
    assert np.all(np.diff(found) < 0)
    assert found[0] == pytest.approx(math.log(0.95))


def test_the_confidence_bound_counts_the_spread_between_draws():
    found = acquisition.confidence_bound(belief([[0.0], [6.0]], 16.0), None)
    assert found == pytest.approx([2 * 5 - 3])


def test_thompson_prefers_the_low_end_of_the_path():
    drawn = SimpleNamespace(path=lambda x: x[:, 0])
    assert np.argmax(acquisition.thompson(drawn, np.array([[2.0], [-1.0], [0.0]]))) == 1


ORDINARY = np.random.default_rng(0).normal(size=20)
LOSSES = {
    "ordinary": ORDINARY,
    "none": np.zeros(0),
    "level": np.full(5, 2.0),
    "ties": np.array([0.0] * 12 + [1.0, 2.0]),
    "outlier": np.append(ORDINARY, 1e4),
    "decades": np.exp(8 * ORDINARY),
    "tiny": 1e-30 * ORDINARY,
}


@pytest.mark.parametrize("kind", [scaling.standard, warped, scaling.ranks, scaling.raw])
@pytest.mark.parametrize("name", LOSSES)
def test_a_scaling_is_increasing_and_invertible(kind, name):
    losses = LOSSES[name]
    found, size = kind(losses), np.abs(losses).max(initial=0.0) or 1.0
    at = np.unique([*losses, -3 * size, 3 * size])
    assert np.all(np.diff(found.forward(at)) > 0)
    assert found.inverse(found.forward(at)) == pytest.approx(at, rel=1e-6, abs=1e-12 * size)


def test_ordinary_results_are_only_shifted_and_stretched():
    standardised = (ORDINARY - ORDINARY.mean()) / ORDINARY.std()
    assert scaling.standard(ORDINARY).forward(ORDINARY) == pytest.approx(standardised)


@pytest.mark.parametrize("name", ["outlier", "decades"])
def test_the_better_half_keeps_a_share_of_the_range(name):
    scores = scaling.standard(LOSSES[name]).forward(LOSSES[name])
    assert np.median(scores) - scores.min() > 0.05 * np.ptp(scores)


def test_a_stand_in_for_infinity_is_told_from_a_merely_bad_result():
    assert list(find_sentinels(np.append(ORDINARY, [50, 1e9, 1e50]))[-3:]) == [False, True, True]
    assert not find_sentinels(1e50 * ORDINARY).any()


@pytest.mark.parametrize("best", [0.2, 0.0])
def test_near_ties_at_the_best_leave_the_other_results_ordinary(best):
    losses = np.append(best + np.array([0, 1e-5, 5e-6]), np.linspace(0.4, 0.85, 10))
    assert not find_sentinels(losses).any()


def test_two_close_results_borrow_the_spread_of_past_tasks():
    learned, losses = LearnedScaling("ranks", scaling.raw([]), 30.0), np.array([50, 50.001])
    assert learned(losses).forward(losses) == pytest.approx(scaling.ranks(losses).scores)
    assert np.ptp(learned(losses).inverse(np.array([-2.0, 2.0]))) > 60
