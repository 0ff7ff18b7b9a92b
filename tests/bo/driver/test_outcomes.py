"""The models of constraints and of failure, and the penalties, on fixed points."""

import math

import numpy as np
import pytest

from bayeszoo import bo, models
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.driver.outcomes import limits_of, objective_of
from bayeszoo.bo.driver.penalties import FailureBarrier, pending_penalty
from bayeszoo.bo.driver.surrogate import Surrogate, numerics
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space
from bayeszoo.bo.trial import by_position

SETTINGS = Settings(space=Space({"x": bo.Float(0, 1), "y": bo.Float(0, 1)}))
POINTS = np.random.default_rng(0).random((30, 2))


def outcomes(trials):
    surrogate = Surrogate.of(models.GP(), SETTINGS.space)
    evidence = gather(SETTINGS, trials)
    found = [objective_of("value", SETTINGS, surrogate, evidence), *limits_of(evidence)]
    return {outcome.name: outcome for outcome in found}


def trial(number, value, constraints=None):
    params = dict(zip("xy", POINTS[number].tolist(), strict=True))
    state = "failed" if value is None else "complete"
    values = {} if value is None else {"value": value}
    constraints = by_position(constraints) if isinstance(constraints, tuple) else constraints
    return bo.Trial(number, params, state, values, constraints=constraints)


def chances(outcome, xs):
    with numerics():
        forecast = outcome.condition({}, np.random.default_rng(0))
        return np.exp(forecast.log_chance(np.column_stack([xs, np.full(len(xs), 0.5)])))


@pytest.mark.parametrize("failure", [None, math.inf, 1e50])
def test_the_failure_model_finds_the_side_that_fails(failure):
    found = outcomes([trial(k, failure if x > 0.6 else y) for k, (x, y) in enumerate(POINTS)])
    assert list(found) == ["objective", "failure, yes or no"]
    assert len(found["objective"].losses) == np.sum(POINTS[:, 0] <= 0.6)
    chance = chances(found["failure, yes or no"], [0.1, 0.3, 0.85, 0.95])
    assert chance == pytest.approx([1, 1, 0, 0], abs=0.25)


@pytest.mark.parametrize(("met", "broken"), [(-1, 1), (0, 1), (-5, math.nan)])
def test_a_yes_or_no_constraint_gets_the_classifier(met, broken):
    told = [(broken if x > 0.6 else met,) for x, _ in POINTS]
    _, limit = outcomes([trial(k, 1.0, pair) for k, pair in enumerate(told)]).values()
    assert limit.is_binary
    assert chances(limit, [0.1, 0.95]) == pytest.approx([1, 0], abs=0.25)


def test_a_constraint_is_modelled_where_it_was_told():
    told = [(1000 * (x - 0.4),) if k else None for k, (x, _) in enumerate(POINTS)]
    found = outcomes([trial(k, 1.0, constraints) for k, constraints in enumerate(told)])
    assert len(found["constraint 0"].losses) == 29
    assert chances(found["constraint 0"], [0.37, 0.43]) == pytest.approx([1, 0], abs=0.01)


def test_constraints_are_matched_by_name_and_nan_is_broken():
    found = outcomes([trial(0, 1, {"a": -1, "b": 3}), trial(1, 1, {"b": math.nan, "a": -2})])
    assert found["constraint a"].losses.tolist() == [-1, -2]
    assert found["constraint b"].losses.tolist() == [3, 6]


@pytest.mark.parametrize(("at_edge", "beyond"), [(False, False), (True, True)])
def test_a_failure_rules_out_most_of_the_way_to_a_success(at_edge, beyond):
    barrier = FailureBarrier(np.array([[0.4]]), np.array([[0.5]]), at_edge)
    x = np.array([[0.425], [0.435], [0.5], [0.7], [0.85]])
    assert (barrier(x) < -1e12).tolist() == [False, True, True, beyond, False]


def test_a_pending_point_halves_the_worth_at_its_radius():
    penalty = pending_penalty(np.array([[0.5], [0.55], [1.0]]), np.array([[0.5]]))
    assert np.exp(penalty) == pytest.approx([0, 0.5, 100 / 101], abs=1e-9)
