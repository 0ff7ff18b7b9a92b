"""Linear rules: what is read, what is refused, and where suggestions lie."""

import itertools
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.optimize import minimize

from bayeszoo import bo
from bayeszoo.bo.search.optimiser import Search
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.rules import Rules

SHARES = dict.fromkeys("abc", bo.Float(0, 1))
SUM = ["a + b + c == 1"]


def design(space, rules, count, **options):
    study = bo.Study(space, rules=rules, seed=0)
    return np.array([list(t.params.values()) for t in study.ask_batch(count, **options)])


def region(space, rules):
    return Region(Settings(space=Space(space), rule_texts=rules))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("-a >= -0.5", [[1, 0, 0, 0.5]]),
        ("2 * a<=b", [[2, -1, 0, 0]]),
        ("1e-3*a <= b", [[1e-3, -1, 0, 0]]),
        ("(a + b) / 2 - c * 3 ≤ 1 - a", [[1.5, 0.5, -3, 1]]),
        ("0.2 <= a + `b` <= .8", [[-1, -1, 0, -0.2], [1, 1, 0, 0.8]]),
        ("a = c", [[1, 0, -1, 0], [-1, 0, 1, 0]]),
    ],
)
def test_a_rule_is_read_as_written(text, rows):
    rules = Rules(Space(SHARES), [text])
    assert np.column_stack([rules.matrix, rules.bounds]) == pytest.approx(np.array(rows))


def test_any_name_can_be_in_a_rule():
    space = dict.fromkeys(["lambda", "num.trees", "H2O (%) <= 1", "größe"], bo.Float(0, 1))
    rules = Rules(Space(space), ["lambda + 2*num.trees + 3*`H2O (%) <= 1` + 4*größe <= 5"])
    assert rules.matrix.tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a * b <= 1", "not linear"),
        ("1 / a <= 2", "not linear"),
        ("a ** 2 <= 1", "not linear"),
        ("a / 0 <= 1", "not (finite|linear)"),
        ("a + b", "needs <="),
        ("a + <= 1", "cannot be read"),
        ("a <= 0,5", "needs <="),
        ("a - a <= 1", "no parameter"),
        ("A + b <= 1", "Did you mean 'a'"),
        ("__import__('os').system('false') <= 1", "no parameter"),
        ("kind <= 1", "Levels"),
        ("a <= deep", "same `when`"),
    ],
)
def test_a_bad_rule_is_quoted(text, cause):
    space = SHARES | {"kind": bo.Choice([1, 2]), "deep": bo.Float(0, 1, when={"kind": [1]})}
    with pytest.raises(ValueError, match=f"{re.escape(repr(text))}.*{cause}"):
        bo.Study(space, rules=[text])


def test_rules_that_nothing_keeps_are_refused_by_name(tmp_path):
    rules = ["a + b <= 0.5", "c <= 0.9", "a >= 0.6"]
    with pytest.raises(ValueError, match=re.escape("['a + b <= 0.5', 'a >= 0.6']")):
        bo.Study(SHARES, rules=rules, path=tmp_path / "study.db")
    assert not list(tmp_path.iterdir())
    for parameter in (bo.Float(0, 1, step=0.3), bo.Levels([0.1, 0.2, 0.5])):
        with pytest.raises(ValueError, match=re.escape(SUM[0])):
            bo.Study(dict.fromkeys("abc", parameter), rules=SUM)
    with pytest.raises(ValueError, match="k >= 3"):
        bo.Study(SHARES | {"k": bo.Float(2, 2)}, rules=["k >= 3"])


HUGE = {"tokens": bo.Int(10**8, 10**10), "extra": bo.Levels([0, 10**9, 2 * 10**9])}
POWERS = bo.Levels([2**k for k in range(7)])


@pytest.mark.parametrize(
    ("space", "weights", "sign", "total"),
    [
        (HUGE, [1, 1], ">=", 5 * 10**9),
        (HUGE, [1, 1], "==", 5 * 10**9 + 1),
        (HUGE | {"extra": bo.Int(1, 64)}, [2, 10**9], "==", 25306109312),
        ({"a": bo.Float(0, 1), "n": bo.Int(0, 10**5)}, [1e6, 1e-4], ">=", 10**6 + 5),
        *(
            ({"n": bo.Int(0, 3810), "k": POWERS, "f": f}, [7, -3, -1], "==", 5951.6)
            for f in (bo.Float(0, 1, step=0.05), bo.Float(0.1, 0.9, step=0.05))
        ),
    ],
)
def test_rules_with_huge_and_tiny_terms_are_accepted_and_kept(space, weights, sign, total):
    rule = " + ".join(f"{w} * {name}" for w, name in zip(weights, space, strict=True))
    gaps = design(space, [f"{rule} {sign} {total}"], 2) @ weights - total
    assert len(gaps) == 2 and np.all((-gaps if sign == ">=" else np.abs(gaps)) < 1e-5)


def test_a_rule_that_a_known_point_keeps_is_never_refused():
    kinds = [*KINDS, *HUGE.values(), POWERS, bo.Int(0, 3810), bo.Float(0, 1e-9, step=1e-11)]
    for rng in map(np.random.default_rng, range(150)):
        space = {name: kinds[rng.integers(len(kinds))] for name in "abc"}
        point = [p.value(p.from_unit(np.array(rng.random()))) for p in space.values()]
        weights = rng.choice([1, -1, 7, -3, 1e-9, 1e9], 3)
        rule = "{} * a + {} * b + {} * c == {}".format(*weights, weights @ point)
        region(space, [rule]).check_rules()


def test_of_many_rules_only_those_in_conflict_are_named():
    rules = [f"a + {k} * b <= {k + 1}" for k in range(998)]
    rules[300:300], rules[700:700] = ["a - c >= 0.6"], ["c >= 0.5"]
    with pytest.raises(ValueError, match=re.escape("['a - c >= 0.6', 'c >= 0.5']")):
        bo.Study(SHARES, rules=rules)


def test_a_large_pool_under_many_rules_takes_little_memory():
    rules = Rules(Space(SHARES), [f"a + {k} * b <= {k / 2}" for k in range(1, 1001)])
    codes = np.random.default_rng(0).random((30_000, 3))
    tracemalloc.start()
    kept, peak = rules.keeps(codes), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8  # one number for each row and rule would take 2.4e8
    assert kept.tolist() == (codes[:, 0] + codes[:, 1] <= 0.5).tolist()


@pytest.mark.parametrize(
    ("parameter", "rule", "count"),
    [
        (bo.Int(1, 10), "a + b + c <= 10", 120),
        (bo.Float(0, 1, step=0.1), SUM[0], 66),
        (bo.Int(1, 5), "a < b < c", 10),
        (bo.Levels([1, 2, 4]), "a + b == c", 2),
    ],
)
def test_a_finite_region_is_used_up_exactly(parameter, rule, count):
    study = bo.Study(dict.fromkeys("abc", parameter), rules=[rule], seed=0)
    assert len({tuple(t.params.values()) for t in study.ask_batch(200)}) == count
    with pytest.raises(bo.SpaceExhausted):
        study.ask()


@pytest.mark.parametrize(
    ("rules", "pinned"),
    [
        (["a + b >= 2"], [1, 1]),
        (["a == 1", "b == 0.25"], [1, 0.25]),
        (["a + b == 1", "a == b", "2 * a + 2 * b == 2", "a + b <= 1"], [0.5, 0.5]),
    ],
)
def test_asks_spread_over_what_is_left_free(rules, pinned):
    points = design(SHARES, rules, 8)
    assert points[:, :2] == pytest.approx(np.tile(pinned, (8, 1)), abs=1e-10)
    assert sorted((8 * points[:, 2]).astype(int)) == list(range(8))


def test_the_design_fills_a_simplex_and_reaches_its_faces():
    points = design(SHARES | {"speed": bo.Float(100, 5000)}, SUM, 64)
    assert points[:, :3].sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert points[:, :3].mean(axis=0) == pytest.approx(1 / 3, abs=0.07)
    assert np.ptp(points[:, 3]) > 4700
    assert 3 <= np.any(points[:, :3] == 0, axis=1).sum() <= 32


def test_the_design_covers_the_decades_under_a_relative_tolerance():
    p, q = design(dict.fromkeys("pq", bo.Float(1e-18, 1e-12, log=True)), ["p <= 3 * q"], 64).T
    assert np.all(p <= 3 * q * (1 + 1e-10))
    assert set(np.floor(np.log10(p))) == set(range(-18, -12))


def test_the_design_goes_inside_a_small_corner():
    names = [f"x{k}" for k in range(9)]
    sums = design(dict.fromkeys(names, bo.Float(0, 1)), [" + ".join(names) + " <= 1"], 32).sum(1)
    assert sums.max() == pytest.approx(1, abs=1e-10)
    assert np.sum(sums < 0.99) >= 8


def test_a_projection_is_the_nearest_point():
    where = region(dict.fromkeys("abcd", bo.Float(0, 1)), [*SUM, "a <= 2 * d", "b - c >= 0.1"])
    keeps = {"type": "ineq", "fun": lambda x: where.rules.bounds[2:] - where.rules.matrix[2:] @ x}
    sums = {"type": "eq", "fun": lambda x: x[:3].sum() - 1}
    starts = np.random.default_rng(0).random((20, 4))
    for start, found in zip(starts, where.project(starts), strict=True):
        options = {"bounds": [(0, 1)] * 4, "constraints": [keeps, sums], "tol": 1e-14}
        exact = minimize(lambda x, at=start: np.sum((x - at) ** 2), start, **options).x
        assert found == pytest.approx(exact, abs=1e-6)


def test_the_search_finds_a_peak_on_a_face():
    names = [f"x{k}" for k in range(12)]
    where = region(dict.fromkeys(names, bo.Float(0, 1)), [" + ".join(names) + " == 1"])
    peak = np.array([0.5, 0.3, 0.2, *[0] * 9])
    tilt = 0.1 * (peak == 0)

    def score(codes):
        return -np.sum((codes - peak) ** 2 + tilt * codes, axis=1)

    found = Search(where, score, np.random.default_rng(0)).run(np.empty((0, 12)), [])
    assert found == pytest.approx(peak, abs=0.01)
    assert found.sum() == pytest.approx(1, abs=1e-12)


def test_a_result_that_breaks_a_rule_informs_but_is_never_best(quadratic):
    study = bo.Study(SHARES, rules=SUM, model=quadratic, seed=0)
    rounded = study.add(dict.fromkeys("abc", 0.333), 2.0)
    study.add(dict.fromkeys("abc", 0.9), 1.0)
    assert study.best == rounded
    assert study.recommend().number == rounded.number
    assert list(study.leave_one_out().index) == [0, 1]
    with pytest.raises(ValueError, match=re.escape(SUM[0])):
        study.enqueue(dict.fromkeys("abc", 0.9))


def test_a_slice_of_a_mixture_runs_through_possible_blends(quadratic, monkeypatch):
    study, asked = bo.Study(SHARES, rules=SUM, model=quadratic, seed=0), []
    study.add({"a": 0.2, "b": 0.3, "c": 0.5}, 1.0)
    study.add({"a": 0.6, "b": 0.3, "c": 0.1}, 2.0)
    predict = study.predict
    monkeypatch.setattr(study, "predict", lambda at, **k: asked.extend(at) or predict(at, **k))
    (ax,) = bo.plots.slices(study, ["a"], ax=Figure().add_subplot())
    assert [point["a"] for point in asked] == pytest.approx(np.linspace(0, 1, 64))
    assert [sum(point.values()) for point in asked] == pytest.approx([1] * 64)
    assert ax.get_title("left") == "the others make up for it"


def test_a_pool_offers_only_the_rows_that_keep_the_rules():
    pool = [dict(zip("abc", row, strict=True)) for row in itertools.product([0, 0.5], repeat=3)]
    study = bo.Study(SHARES, rules=SUM, candidates=pool, seed=0)
    assert {trial.candidate for trial in study.ask_batch(8)} == {3, 5, 6}
    with pytest.raises(ValueError, match="No row of the pool"):
        bo.Study(SHARES, rules=SUM, candidates=pool[:3])


def test_rules_are_stored_and_can_be_removed(tmp_path):
    path = tmp_path / "study.db"
    bo.Study(SHARES, rules=SUM, path=path, seed=0)
    assert sum(bo.Study.open(path).ask().params.values()) == pytest.approx(1, abs=1e-12)
    with pytest.raises(ValueError, match="names 'c'"):
        bo.Study({name: SHARES[name] for name in "ab"}, path=path)
    assert bo.Study(SHARES, path=path).rules == SUM
    assert bo.Study(SHARES, path=path, rules=[]).rules == bo.Study.open(path).rules == []


KINDS = [
    bo.Float(0, 1),
    bo.Float(-50, 200),
    bo.Float(1e-3, 10, log=True),
    bo.Float(0, 1, step=0.05),
    bo.Int(0, 300),
    bo.Int(1, 64, log=True),
    bo.Int(-6, 30, step=3),
    bo.Levels([0.5, 1, 2, 8]),
]


@st.composite
def problems(draw):
    """A space, rules that one of its points keeps, and some of that point's values."""
    space = {
        f"x{k}": p
        for k, p in enumerate(draw(st.lists(st.sampled_from(KINDS), min_size=2, max_size=6)))
    }
    point = {
        n: p.value(p.from_unit(np.array(draw(st.integers(0, 8)) / 8))) for n, p in space.items()
    }
    rules = []
    for sign in draw(st.lists(st.sampled_from(["<=", ">=", "=="]), min_size=1, max_size=3)):
        weights = draw(
            st.dictionaries(
                st.sampled_from(list(space)), st.sampled_from([1, -1, 2, 0.5]), min_size=1
            )
        )
        rules.append((weights, sign, sum(weight * point[n] for n, weight in weights.items())))
    return (
        space,
        rules,
        {n: point[n] for n in draw(st.sets(st.sampled_from(list(space)), max_size=2))},
    )


@pytest.mark.slow
@settings(
    max_examples=120, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(problems())
def test_every_suggestion_keeps_its_rules_steps_levels_and_fixed_values(problem):
    space, rules, fixed = problem
    texts = [" + ".join(f"{w} * {n}" for n, w in ws.items()) + f" {s} {b!r}" for ws, s, b in rules]
    points = [bo.Study(space, rules=texts, seed=0).ask(fixed=fixed).params]
    where = region(space, texts).fixing(fixed)
    found = Search(where, lambda codes: np.sin(codes).sum(axis=1), np.random.default_rng(0)).run(
        where.encoding.codes(points), []
    )
    for point in [*points, where.point(found).params]:
        assert point.items() >= fixed.items()
        assert all(value == space[name].value(value) for name, value in point.items())
        for weights, sign, bound in rules:
            gap = sum(weight * point[name] for name, weight in weights.items()) - bound
            assert {"<=": gap, ">=": -gap, "==": abs(gap)}[sign] <= 1e-8


@pytest.mark.parametrize(
    ("parameter", "rule", "told", "counts"),
    [
        (bo.Float(0, 100, step=0.1), "a + b == 66.7", 33.3, True),
        (bo.Int(0, 1000), "a + b == 999", 500, False),
        (bo.Float(1e-6, 1, log=True), "a < b", 0.5, False),
    ],
)
def test_only_floats_may_be_rounded_and_never_onto_a_strict_edge(parameter, rule, told, counts):
    study = bo.Study(dict.fromkeys("ab", parameter), rules=[rule])
    study.add(dict.fromkeys("ab", told), 1.0)
    assert (study.best is not None) == counts
