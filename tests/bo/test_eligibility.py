"""Which results can be the best: rounding is allowed for, and any other fault is named."""

import math

import numpy as np
import pytest

from bayeszoo import bo
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space
from bayeszoo.bo.trial import Wanted

PERCENT = dict.fromkeys("abc", bo.Float(0, 100))


def counts(space, rules, *values):
    study = bo.Study(space, rules=rules)
    study.add(dict(zip(space, values, strict=True)), 1.0)
    return study.best is not None


def test_our_own_suggestions_count_when_they_are_weighed():
    study = bo.Study(dict.fromkeys("ab", bo.Float(0, 1)), rules=["b <= a / 3"], seed=0)
    for trial in study.ask_batch(20):
        assert trial.params["b"] <= trial.params["a"] / 3 + 1e-10
        study.tell(trial, 1.0, params={n: round(value, 3) for n, value in trial.params.items()})
    assert any(t.params["b"] > t.params["a"] / 3 + 1e-4 for t in study.trials)
    assert len(study.eligible) == 20


@pytest.mark.parametrize(
    "rule",
    [
        "a + b + c <= 100",
        "a + b + c == 100",
        "100 - c >= a + b",
        "(a + b + c) / 1e9 <= 1e-7",
        "50 <= a + b + c <= 100",
    ],
)
def test_a_rounded_sum_counts_and_a_real_breach_does_not(rule):
    assert counts(PERCENT, [rule], 33.4, 33.4, 33.3)
    assert not counts(PERCENT, [rule], 33.5, 33.5, 33.5)


@pytest.mark.parametrize("unit", [1e-9, 1, 1.8, 1e9])
@pytest.mark.parametrize("offset", [0, 280, -1e4, 1e11])
@pytest.mark.parametrize("rule", ["out - into == {}", "into + {} <= out"])
def test_the_leeway_depends_on_neither_offset_nor_unit(rule, offset, unit):
    space = dict.fromkeys(["out", "into"], bo.Float(unit * offset, unit * (offset + 80)))
    rules, gaps = [rule.format(unit)], [0.1, 0.9, 0.97, 1]
    pool = [{"out": unit * (offset + 50), "into": unit * (offset + 50 - gap)} for gap in gaps]
    assert [counts(space, rules, *row.values()) for row in pool] == [False, False, True, True]
    study = bo.Study(space, rules=rules, candidates=pool, seed=0)
    assert {trial.candidate for trial in study.ask_batch(4)} == {2, 3}


@pytest.mark.parametrize(
    ("parameter", "rule", "told", "expected"),
    [
        (bo.Float(0, 1e4), "a - b == 1", (330, 329.9), False),
        (bo.Float(0, 1e6), "a + b <= 10", (6, 5), False),
        (bo.Float(0, 1), "a + 0.1 + 0.2 <= b / 3 + 0.3", (0.167, 0.5), True),
        (bo.Float(1e-6, 1, log=True), "a <= b / 3", (1.67e-5, 5e-5), True),
        (bo.Float(1e-6, 1, log=True), "a <= b / 3", (2e-5, 5e-5), False),
        (bo.Levels([1, 2, 500, 1000]), "a + b <= 1001", (1000, 2), False),
        (bo.Levels([1, 2, 500, 1000]), "a + b <= 1001", (1000.2, 1), True),
        (bo.Int(0, 10**12), "a + b <= 1e12", (10**12, 1), False),
    ],
)
def test_a_wide_range_hides_no_breach(parameter, rule, told, expected):
    assert counts(dict.fromkeys("ab", parameter), [rule], *told) == expected


@pytest.mark.parametrize(
    ("parameter", "rounded", "outside"),
    [
        (bo.Float(0.5, 2.5), [2.501, 0.499], [2.51, 0.49]),
        (bo.Float(1e6, 1e6 + 2), [1e6 + 2.001], [1e6 + 2.1]),
        (bo.Float(1, 1e4), [0.999], [0]),
        (bo.Float(1e-5, 0.1, log=True), [0.1001, 0.999e-5], [0.11, 0.9e-5]),
        (bo.Float(0, 1, step=0.1), [1.001, -0.001], [1.1]),
        (bo.Levels([60, 80, 150]), [150.1, 59.9], [151]),
        (bo.Int(0, 10**6), [], [10**6 + 1]),
    ],
)
def test_a_value_may_be_rounded_past_a_bound_and_is_kept_as_told(parameter, rounded, outside):
    study = bo.Study({"x": parameter})
    for value in rounded + outside:
        study.add({"x": value}, 1.0)
    assert [trial.params["x"] for trial in study.eligible] == rounded


@pytest.mark.parametrize(
    ("params", "told", "fault"),
    [
        ({}, {}, None),
        ({}, {"state": "failed"}, "it is failed"),
        ({"epochs": 3}, {}, "its fidelity 'epochs' is below 9"),
        ({"a": 2.0}, {}, "'a' lies outside the bounds, 0.0 to 1.0"),
        ({"a": "high"}, {}, "'a' lies outside the bounds, 0.0 to 1.0"),
        ({"a": None}, {}, "it has no value of 'a'"),
        ({"metal": "Cu"}, {}, "'metal' is 'Cu', which is not among its options"),
        ({"a": 0.9}, {}, "it breaks the rule 'a <= 0.8'"),
        ({"a": 0.0}, {}, "the `feasible` function rejects it"),
        (
            {},
            {"outcomes": {"y": 50.0, "cost": 1.0}, "margins": ("cost",)},
            "it breaks the constraint 'cost'",
        ),
        (
            {},
            {"outcomes": {"y": 50.0, "cost": math.nan}, "margins": ("cost",)},
            "the constraint 'cost' was not measured",
        ),
        (
            {},
            {"wanted": Wanted(("y",), margins=("cost",))},
            "the constraint 'cost' was not measured",
        ),
        ({}, {"outcomes": {"y": 547.0}}, "the result 'y' lies outside its bounds, 0 to 100"),
        ({}, {"outcomes": {"y": float(np.nextafter(np.float32(100), 101))}}, None),
    ],
)
def test_what_keeps_a_trial_from_being_the_best_is_named(params, told, fault):
    space = {"a": bo.Float(0, 1), "metal": bo.Choice(["Pd", "Ni"]), "epochs": bo.Fidelity(1, 9)}
    settings = Settings(
        space=Space(space),
        objectives={"y": bo.Objective("maximize", bounds=(0, 100))},
        rule_texts=["a <= 0.8"],
        feasible=lambda point: point["a"] > 0,
    )
    params = {"a": 0.5, "metal": "Pd", "epochs": 9} | params
    params = {name: value for name, value in params.items() if value is not None}
    trial = bo.Trial(
        0,
        params,
        **({"state": "complete", "outcomes": {"y": 50.0}, "wanted": settings.wanted} | told),
    )
    assert Region(settings).fault(trial) == fault
    assert Region(settings).admits(trial) == (fault is None)
