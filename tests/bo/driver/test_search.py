"""The search and its region, on scores whose best point is known. No model takes part."""

import numpy as np
import pytest

from bayeszoo import bo
from bayeszoo.bo.driver.design import design_point
from bayeszoo.bo.search.optimiser import Search, neighbourhood
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space

pytestmark = pytest.mark.parametrize("seed", range(3))


def region(space, held=None, **settings):
    return Region(Settings(space=Space(space), **settings), held)


def cube(size):
    return {f"x{index}": bo.Float(0, 1) for index in range(size)}


def search(where, score, seed, incumbents=(), groups=()):
    known = np.array(incumbents, float).reshape(-1, len(where.space))
    return Search(where, score, np.random.default_rng(seed)).run(known, groups)


def bowl(centre):
    return lambda codes: -np.sum((codes - centre) ** 2, axis=1)


@pytest.mark.parametrize("units", [1e-4, 1e-2, 1])
def test_a_smooth_peak_is_found_to_many_digits_however_flat(seed, units):
    centre = np.array([0.137, 0.62, 0.905, 1.4, -0.2])  # two lie beyond the bounds
    found = search(region(cube(5)), lambda codes: units * bowl(centre)(codes), seed)
    np.testing.assert_allclose(found, np.clip(centre, 0, 1), atol=1e-4)


@pytest.mark.parametrize(("numbers", "reached"), [(4, 0.3), (3, 0.9)])
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_search_near_a_point_holds_many_numbers_and_no_choice(seed, numbers, reached, is_apart):
    where = region(cube(numbers) | {"kind": bo.Choice(["a", "b", "c"])})
    known, peak = np.array([[0.2] * numbers + [0]]), [0.15, *[0.9] * (numbers - 1), 2]
    near = Search(neighbourhood(where, known[0]) or where, bowl(peak), np.random.default_rng(seed))
    groups = [[index] for index in range(numbers + 1)] if is_apart else [[0, 1], [numbers]]
    found = near.run(known, groups)
    np.testing.assert_allclose(found, [0.15, *[reached] * (numbers - 1), 2], atol=1e-4)


def test_groups_find_narrow_peaks_that_scattered_points_miss(seed):
    peaks = np.linspace(0.05, 0.95, 24)

    def score(codes):
        return np.sum(np.exp(-(((codes - peaks) / 0.02) ** 2)), axis=1)

    where, start = region(cube(24)), [np.full(24, 0.5)]
    apart = search(where, score, seed, start, [[index] for index in range(24)])
    together = search(where, score, seed, start, [list(range(24))])
    assert np.abs(apart - peaks).max() < 0.01
    assert np.sum(np.abs(together - peaks) < 0.01) < 18


def test_a_needle_beside_the_incumbent_is_found(seed):
    needle = np.full(6, 0.31)

    def score(codes):
        return np.maximum(1 + 400 * bowl(needle)(codes), 0)

    np.testing.assert_allclose(search(region(cube(6)), score, seed, [needle + 0.01]), needle, 1e-3)


def test_steps_choices_and_conditions_are_kept(seed):
    space = {
        "n": bo.Int(0, 100, step=5),
        "kind": bo.Choice(["a", "b", "c"]),
        "only_a": bo.Float(0, 1, when={"kind": ["a"]}),
    }
    where = region(space)
    found = search(where, lambda c: -(((c[:, 0] - 62) / 100) ** 2) + (c[:, 1] == 2), seed)
    assert where.point(found).params == {"n": 60, "kind": "c"}


def test_the_best_feasible_point_lies_on_the_edge(seed):
    where = region(cube(2), feasible=lambda p: p["x0"] + p["x1"] <= 1)
    assert 0.97 < search(where, bowl([0.9, 0.9]), seed).sum() <= 1
    assert search(region(cube(2), feasible=lambda p: False), bowl(0.5), seed) is None


def test_a_held_value_stays_and_the_rest_is_chosen_for_it(seed):
    where = region(cube(2), {"x0": 0.25})
    found = search(where, lambda codes: codes[:, 0] - (codes[:, 1] - codes[:, 0]) ** 2, seed)
    np.testing.assert_allclose(found, [0.25, 0.25], atol=1e-4)
    assert design_point(where, [], 3).params["x0"] == 0.25


def test_the_first_of_a_batch_stops_short_of_a_corner_where_no_other_fits(seed):
    where = region(cube(3), rule_texts=["x0 + x1 + x2 == 1"])
    assert search(where, bowl([2, 0, 0]), seed)[0] == 1
    assert 0.95 < search(where.sharing(["x0"], 4), bowl([2, 0, 0]), seed)[0] < 1 - 1e-7


def test_a_taken_point_gives_way_to_the_next_best(seed):
    grid, score = {"a": bo.Int(0, 9), "b": bo.Int(0, 9)}, bowl([3.0, 6.4])
    tried = [bo.Trial(0, {"a": 3, "b": 6}), bo.Trial(1, {"a": 3, "b": 7}, "dropped")]
    where = region(grid).without(tried)
    assert where.best_listed(score).params == {"a": 3, "b": 7}
    assert search(where, score, seed).tolist() == [3, 7]
    assert region(grid, repeats=True).without(tried).best_listed(score).params == tried[0].params
