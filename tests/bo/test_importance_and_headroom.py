"""What matters, against exact Sobol indices; and what more trials could gain."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bayeszoo import bo
from bayeszoo.bo.analysis.importance import sobol_indices
from bayeszoo.bo.search.population import Population
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space

SQUARE = {"x": bo.Float(0, 1), "z": bo.Float(0, 1)}


def indices(space, function, rules=(), **limits):
    region = Region(Settings(space=Space(space), rule_texts=rules, **limits))
    population = Population(region, np.random.default_rng(0))
    found = [sobol_indices(population, lambda c: function(*c.T)[None]) for _ in range(16)]
    return np.mean(found, axis=0)[:, 0]


def test_the_indices_of_ishigami():
    space = dict.fromkeys("abcd", bo.Float(-math.pi, math.pi))
    found = indices(space, lambda a, b, c, d: np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2)
    exact = [[0.3139, 0.4424, 0, 0], [0.5576, 0.4424, 0.2437, 0]]
    np.testing.assert_allclose(found, exact, atol=0.01)


def test_a_conditional_parameter_counts_where_it_exists():
    space = {"on": bo.Choice([0, 1]), "x": bo.Float(-1, 1, when={"on": [1]}), "k": bo.Int(3, 3)}
    found = indices(space, lambda on, x, k: np.nan_to_num(x))
    np.testing.assert_allclose(found, [[0, 0.5, 0], [0.5, 1, 0]], atol=0.01)


def test_a_rule_makes_no_inert_parameter_matter():
    main, total = indices(SQUARE, lambda x, z: x, ["x + z <= 1"])
    assert main[0] == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(total, [0.75, 0], atol=0.04)  # E Var(x | z) / Var x on a triangle
    shares = dict.fromkeys("abc", bo.Float(0, 1))
    assert indices(shares, lambda a, b, c: a, ["a + b + c == 1"])[1].argmax() == 0


def bowl(params):
    return 10 * (params["x"] - 0.3) ** 2


@pytest.mark.slow
def test_a_study_knows_what_matters(either_model):
    study = bo.minimize(bowl, SQUARE, 24, model=either_model, initial_trials=99)
    table = study.importance()
    assert list(table) == ["main", "total", "lower", "upper"]
    assert table.loc["x", "main"] > 0.9 and table.loc["z", "total"] < 0.02
    assert (table["lower"] <= table["total"]).all() and (table["total"] <= table["upper"]).all()
    assert table.equals(study.only("value").importance())


def test_a_constant_objective_gives_zeros_and_never_stops_a_run():
    study = bo.minimize(lambda _: 3.0, SQUARE, 14, tolerance=1e9)
    assert len(study.trials) == 14 and not study.importance().to_numpy().any()
    assert study.headroom().upper == math.inf and "all the results are equal" in str(
        study.headroom()
    )


def test_the_headroom_covers_the_true_gain():
    study = bo.Study(SQUARE, seed=0)
    for x, z in np.random.default_rng(0).random((16, 2)):
        point = {"x": 0.4 + 0.6 * x, "z": z}
        study.add(point, bowl(point))
    room = study.headroom()
    assert room.doubt is None and room.mean <= room.upper
    assert study.best.value < room.upper < 10 * study.best.value


def test_noise_alone_is_too_poor_a_model():
    rng = np.random.default_rng(1)
    study = bo.minimize(lambda _: rng.normal(), SQUARE, 24, initial_trials=99)
    assert study.headroom().upper == math.inf and "no better than" in study.headroom().doubt


@pytest.mark.slow
def test_a_run_stops_within_its_tolerance_whatever_the_units():
    study = bo.minimize(bowl, SQUARE, 30, tolerance=0.05)
    other = bo.maximize(lambda p: -1024 * bowl(p), SQUARE, 30, tolerance=0.05 * 1024)
    assert len(study.trials) == len(other.trials) < 30 and study.best.value < 0.05


def test_workers_finish_what_they_have_started():
    with ThreadPoolExecutor(4) as executor:
        study = bo.minimize(bowl, SQUARE, 28, tolerance=5, executor=executor)
    assert len(study.trials) < 28 and {trial.state for trial in study.trials} == {"complete"}


NARROW = [{"x": x, "z": z / 100} for x in np.linspace(0, 1, 20) for z in np.linspace(0, 1, 20)]


@pytest.mark.parametrize(
    "limits",
    [
        {"feasible": lambda params: params["z"] < 0.01},
        {"pool": NARROW},
        {"pool": NARROW, "rules": ["x + z <= 2"]},
    ],
    ids=["feasible", "pool", "pool and rule"],
)
def test_importance_is_over_what_may_be_suggested(limits):
    for weight, share in ((10, 1 / 1.01), (100, 1 / 2)):
        found = indices(SQUARE, lambda x, z, weight=weight: x + weight * z, **limits)
        assert found == pytest.approx(np.array([[share, 1 - share]] * 2), abs=0.06)


def test_a_study_weighs_its_parameters_where_they_are_feasible(quadratic):
    study = bo.Study(SQUARE, model=quadratic, feasible=lambda params: params["z"] < 0.01, seed=0)
    for x, z in np.random.default_rng(0).random((20, 2)):
        study.add({"x": x, "z": z}, x + 10 * z)
    assert study.importance()["total"]["x"] > 0.9
