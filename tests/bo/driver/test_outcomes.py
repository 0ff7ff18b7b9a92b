"""The models of constraints and of failure, and the penalties, on fixed points."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bayeszoo import bo, models
from bayeszoo.bo.driver.beliefs import OutcomeBelief, log_chance_feasible
from bayeszoo.bo.driver.costs import least_stated, log_measured
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.driver.failures import FailureBarrier, Failures
from bayeszoo.bo.driver.modelling import in_use
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.driver.scoring import pending_penalty
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space
from bayeszoo.bo.trial import by_position

SETTINGS = Settings(space=Space({"x": bo.Float(0, 1), "y": bo.Float(0, 1)}))
POINTS = np.random.default_rng(0).random((30, 2))


def trial(number, value, constraints=None):
    params = dict(zip("xy", POINTS[number].tolist(), strict=True))
    state = "failed" if value is None else "complete"
    values = {} if value is None else {"value": value}
    constraints = by_position(constraints) if isinstance(constraints, tuple) else constraints
    return bo.Trial(
        number, params, state, values | (constraints or {}), margins=tuple(constraints or ())
    )


def chances(evidence, xs):
    """That points keep every limit and do not fail."""
    rng, codes = np.random.default_rng(0), np.column_stack([xs, np.full(len(xs), 0.5)])
    model = Surrogate.of(models.NearlyAdditiveGP(), SETTINGS.space)
    limited = in_use(dict.fromkeys(evidence.limits, model), evidence)
    outcomes = [Outcome.of(name, model, evidence) for name in limited]
    logs = log_chance_feasible([OutcomeBelief.of(each, {}, rng) for each in outcomes], codes)
    failures = Failures.of(evidence, {}, rng)
    return np.exp(logs + (failures.log_chance(codes) if failures else 0))


@pytest.mark.parametrize("failure", [None, math.inf, 1e50])
@pytest.mark.slow
def test_the_failure_model_finds_the_side_that_fails(failure):
    found = gather(
        SETTINGS, [trial(k, failure if x > 0.6 else y) for k, (x, y) in enumerate(POINTS)]
    )
    assert len(found.results) == np.sum(POINTS[:, 0] <= 0.6)
    assert chances(found, [0.1, 0.3, 0.85, 0.95]) == pytest.approx([1, 1, 0, 0], abs=0.25)


@pytest.mark.parametrize(
    ("met", "broken"), [(-1, 1), (0, 1), (-1, 1e6), (-math.inf, math.inf), (-5, math.nan)]
)
@pytest.mark.slow
def test_a_constraint_may_say_only_yes_or_no(met, broken):
    trials = [trial(k, 1.0, (broken if x > 0.6 else met,)) for k, (x, _) in enumerate(POINTS)]
    assert chances(gather(SETTINGS, trials), [0.1, 0.95]) == pytest.approx([1, 0], abs=0.25)


def test_a_count_that_ties_with_its_limit_is_surely_within_it():
    trials = [trial(k, 1.0, (math.floor(4 * x) - 1,)) for k, (x, _) in enumerate(POINTS)]
    assert chances(gather(SETTINGS, trials), [0.37, 0.63]) == pytest.approx([1, 0], abs=0.1)


def outcome_of(values, scaling="standard", **wanted):
    """The outcome "k" of a study with those arguments."""
    settings = Settings(space=SETTINGS.space, **wanted)
    trials = [
        replace(trial(k, 1.0), outcomes={"value": 1.0, "k": float(v)}) for k, v in enumerate(values)
    ]
    model = Surrogate.of(models.GP(), SETTINGS.space, scaling)
    return Outcome.of("k", model, gather(settings, trials).about("k"))


@pytest.mark.parametrize(
    ("limit", "values", "ends"),
    [
        ("k < 3", [0, 1, 2, 3, 4], (-math.inf, 2.5)),
        ("k <= 2", [0, 1, 2, 3, 4], (-math.inf, 2.5)),
        ("k > 1", [0, 1, 2, 3, 4], (1.5, math.inf)),
        ("0 < k < 3", [0, 1, 2, 3, 4], (0.5, 2.5)),
        ("230 <= k <= 270", [100, 100, 400, 500], (230, 270)),
    ],
)
def test_the_line_lies_between_the_results_that_keep_a_limit_and_the_others(limit, values, ends):
    outcome = outcome_of(values, constraints=[limit])
    scores = np.clip(outcome.allowed, -1e9, 1e9)
    found = np.sort(outcome.sign * outcome.scaling.inverse(scores))
    assert np.clip(found, -1e3, 1e3) == pytest.approx(np.clip(ends, -1e3, 1e3))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "end", "line"), [([0.001, 0.002], 0.002, 0.002), ([0, 7], 0, 0.5)]
)
def test_in_the_users_units_the_line_moves_only_for_whole_numbers(values, end, line):
    assert outcome_of(values, "raw", constraints=[f"k <= {end}"]).allowed == (-math.inf, line)


def test_a_cost_is_a_logarithm_in_answers_too():
    assert np.diff(outcome_of([1, 10, 100], cost="k").observations().y, 2) == pytest.approx(0)


def test_a_free_point_is_cheap_but_not_infinitely_so():
    settings = replace(SETTINGS, cost=lambda params: params["x"])
    least = least_stated(settings, [trial(k, 1.0) for k in range(30)])
    assert least == pytest.approx(POINTS[:, 0].max() / 1000)
    belief = SimpleNamespace(outcome=outcome_of([0, 10, 10], cost="k"), median=lambda codes: codes)
    assert np.exp(log_measured(belief, np.array([-1.0, 0, 10]))) == pytest.approx([5, 5, 10])


def test_a_constraint_is_modelled_where_it_was_told():
    told = [(1000 * (x - 0.4),) if k else None for k, (x, _) in enumerate(POINTS)]
    found = gather(SETTINGS, [trial(k, 1.0, constraints) for k, constraints in enumerate(told)])
    assert np.isfinite(found.values["0"]).sum() == 29
    assert chances(found, [0.37, 0.43]) == pytest.approx([1, 0], abs=0.01)


def test_constraints_are_matched_by_name_and_nan_is_a_failure():
    told = [{"a": -1, "b": 3}, {"b": math.nan, "a": -2}]
    found = gather(SETTINGS, [trial(k, 1, each) for k, each in enumerate(told)])
    np.testing.assert_array_equal([found.values["a"], found.values["b"]], [[-1, -2], [3, math.nan]])
    np.testing.assert_array_equal(found.failed, POINTS[[1]])


@pytest.mark.parametrize(("at_edge", "beyond"), [(False, False), (True, True)])
def test_a_failure_rules_out_most_of_the_way_to_a_success(at_edge, beyond):
    barrier = FailureBarrier(np.array([[0.4]]), np.array([[0.5]]), at_edge)
    x = np.array([[0.425], [0.435], [0.5], [0.7], [0.85]])
    assert (barrier(x) < -1e12).tolist() == [False, True, True, beyond, False]


def test_a_pending_point_halves_the_worth_at_its_radius():
    penalty = pending_penalty(np.array([[0.5], [0.55], [1.0]]), np.array([[0.5]]))
    assert np.exp(penalty) == pytest.approx([0, 0.5, 100 / 101], abs=1e-9)
