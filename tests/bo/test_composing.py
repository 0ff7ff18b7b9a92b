"""A study treats any acquisition alike, and its parts serve a loop of one's own."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bayeszoo import bo
from bayeszoo.bo.acquisition import explore, log_ei, maximize
from bayeszoo.bo.analysis.recommendation import compromise

PLANE = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}
CUBE = dict.fromkeys("abcd", bo.Float(0, 1))
EXAMPLES = Path(__file__).parents[2] / "examples"


def bowl(params):
    return sum((value - 0.3) ** 2 for value in params.values())


def scattered(space, count, high=1.0):
    rows = high * np.random.default_rng(0).random((count, len(space)))
    return [dict(zip(space, row.tolist(), strict=True)) for row in rows]


def started(space=PLANE, objective=bowl, points=None, **options):
    study = bo.Study(space, seed=0, **options)
    for point in points or scattered(space, 7):
        study.add(point, objective(point))
    return study


@pytest.fixture(scope="module")
def loop():
    return runpy.run_path(str(EXAMPLES / "own_loop.py"))


def test_the_loop_finds_the_bottom(loop):
    assert min(loop["results"]) < 0.01 < min(loop["results"][:5])


@pytest.mark.parametrize("space", [PLANE, pytest.param(CUBE, marks=pytest.mark.slow)])
def test_the_loop_makes_the_suggestions_of_a_study(loop, space):
    points, _ = loop["optimise"](bowl, space, scattered(space, 7), budget=11)
    study = started(space, scaling="ranks").optimize(bowl, 4)
    np.testing.assert_allclose(study.to_frame()[list(space)], bo.encode(space, points), atol=1e-6)


@pytest.mark.slow
def test_the_knowledge_gradient_finds_the_bottom_under_noise():
    found = runpy.run_path(str(EXAMPLES / "knowledge_gradient.py"))["study"].recommend().params
    assert found == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.12)


def two(params):
    return {"near": bowl(params), "far": bowl({n: 1 - value for n, value in params.items()})}


TWO = {"objectives": {"near": "minimize", "far": "minimize"}, "objective": two}


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        TWO,
        {"objectives": {"size": bo.Objective(target=0.2)}},
        pytest.param({"space": CUBE}, marks=pytest.mark.slow),  # the first ask is a local one
        pytest.param(
            {"space": {"a": PLANE["a"], "b": bo.Fidelity(0.01, 1)}}, marks=pytest.mark.slow
        ),
    ],
)
def test_a_wrapped_acquisition_suggests_the_same(options):
    asked = [started(acquisition=each, **options).ask() for each in (log_ei, partial(log_ei))]
    assert asked[0].params == asked[1].params


@pytest.mark.slow
def test_an_acquisition_that_is_not_after_the_best_is_never_held_near_it():
    study = started(CUBE, acquisition=lambda belief, x: -np.sum((x - 0.95) ** 2, axis=1))
    assert study.ask().params == pytest.approx(dict.fromkeys(CUBE, 0.95), abs=0.01)


def test_explore_goes_where_nothing_is_known_for_that_ask_only():
    def greedy(belief, x):  # log-EI explores too, on most seeds
        return -belief.moments(x)[0].mean(axis=0)

    options = {"points": scattered(PLANE, 12, high=0.5), "acquisition": greedy}
    study, plain = started(**options), started(**options).ask().params
    assert max(plain.values()) < 0.5 < max(study.ask(acquisition=explore).params.values())
    assert study.drop(12) and max(study.ask().params.values()) < 0.5
    with pytest.raises(ValueError, match="Unknown acquisition 'explor'"):
        study.ask(acquisition="explor")


def test_an_acquisition_sees_each_outcome_in_its_own_models_columns():
    def farthest(belief, x):
        with pytest.raises(KeyError, match="only"):
            belief["fra"]
        assert belief.covariance(x[:3]).shape == (1, 3, 3)
        return -belief["far"].moments(x)[0].mean(axis=0)

    found = started(points=scattered(PLANE, 20), acquisition=farthest, **TWO).ask()
    assert found.params == pytest.approx({"a": 0.7, "b": 0.7}, abs=0.05)


def test_columns_go_back_to_the_same_point():
    space = {
        "kind": bo.Choice(["x", "y", "z"]),
        "rate": bo.Float(1e-3, 1, log=True, when={"kind": ["y"]}),
        "n": bo.Int(1, 9),
        "only": bo.Choice(["one"]),
    }
    for encoding in (bo.Encoding(space), bo.Encoding(space, raw=True)):
        codes = encoding.from_unit(np.random.default_rng(0).random((20, 4)))
        np.testing.assert_allclose(encoding.decode(encoding.columns(codes)), codes)


def test_maximize_keeps_rules_steps_and_options():
    space = {"a": bo.Float(0, 10), "n": bo.Int(0, 10), "kind": bo.Choice(["x", "y"])}
    found = maximize(lambda x: x @ [1, 2, 0, 1], space, rules=["a + n <= 12.5"], groups=[["a", 1]])
    assert found == {"a": pytest.approx(2.5, abs=1e-3), "n": 10, "kind": "y"}
    with pytest.raises(ValueError, match="one score a point"):
        maximize(lambda x: x, space)
    with pytest.raises(ValueError, match="Unknown parameter 'b'"):
        maximize(lambda x: x[:, 0], space, groups=[["b"]])


def test_several_objectives_are_recommended_a_compromise():
    points = [*scattered(PLANE, 12), *({"a": t, "b": t} for t in (0.3, 0.4, 0.5, 0.6, 0.7))]
    found = started(points=points, **TWO).recommend()
    assert found.params == {"a": 0.5, "b": 0.5} and found.chance_feasible == 1
    assert found.mean == pytest.approx({"near": 0.08, "far": 0.08}, abs=0.01)


def test_a_compromise_prefers_what_is_likely_to_be_feasible():
    one, losses = {"value": bo.Objective()}, np.array([[0.0], [1.0], [1.1], [5.0], [9.0]])
    assert compromise(one, losses, np.ones(5)) == 0
    assert compromise(one, losses, np.array([0.4, 0.6, 1, 1, 1])) == 2
    assert compromise(one, losses, np.array([0.1, 0.1, 0.1, 0.3, 0.1])) == 3
