"""Rules with and, or, not, options and nonzero: what they mean, and where suggestions lie."""

import itertools
import re
from collections import Counter

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bayeszoo import bo
from bayeszoo.bo.driver.design import design_point
from bayeszoo.bo.search.optimiser import highest
from bayeszoo.bo.search.population import Population
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space
from bayeszoo.bo.tables.cells.blends import forced_zeros

LAB = {
    "solvent": bo.Choice(["DMAc", "NMP", "BuCN", "water"]),
    "base": bo.Choice(["KOAc", "CsOAc", "KOPiv"]),
    "temperature": bo.Float(25.3, 200),
}
HOT = "solvent not in ['DMAc', 'NMP'] or temperature <= 100"
PAIR = "not (solvent == 'BuCN' and base in ['KOAc', 'CsOAc'])"


def blend(count, most=3, share=None):
    space = {f"x{k}": share or bo.Float(0, 1) for k in range(count)}
    return space, [" + ".join(space) + " == 1", f"nonzero({', '.join(space)}) <= {most}"]


def region(space, rules):
    return Region(Settings(space=Space(space), rule_texts=rules))


def sample(space, rules, count):
    where = region(space, rules)
    return [where.point(codes).params for codes in where.sample(count)]


def flat(x, y=None):
    """A model that is quick to check. The design never uses it."""
    numpyro.sample("y", dist.Normal(numpyro.sample("mean", dist.Normal()) + 0 * x[:, 0]), obs=y)


def study_of(space, rules, **options):
    return bo.Study(space, rules=rules, model=flat, seed=0, **options)


def asked(space, rules, count, **options):
    return [trial.params for trial in study_of(space, rules).ask_batch(count, **options)]


def is_safe(point):
    is_hot = point["solvent"] in ("DMAc", "NMP") and point["temperature"] > 100
    return not is_hot and (point["solvent"] != "BuCN" or point["base"] == "KOPiv")


ODD = ["2,2'-bipyridine", "C/C=C\\C", "a <= b", "in", "", 1, -2.5, True, None, (64, 64)]


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        *((f"kind == {option!r}", [option]) for option in ODD),
        (r"kind = 'C/C=C\C'", ["C/C=C\\C"]),
        ("“in” == kind OR kind in {1.0, true}", ["in", 1, True]),
        ("kind in ('in')", ["in"]),
        ("kind", [True]),
        ("not (kind not in ['', None] or kind == '')", [None]),
    ],
)
def test_any_option_can_be_in_a_rule(text, allowed):
    codes = region({"kind": bo.Choice(ODD)}, [text]).listing.codes
    assert [repr(ODD[int(code)]) for code in codes[:, 0]] == [*map(repr, allowed)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("solvent != 'DMAC'", "no option of 'solvent'. Did you mean 'DMAc'"),
        ("base in ['KOAc', 'water']", "'water', which is no option of 'base'"),
        ("solvent != DMAc", "an option of 'solvent'.*in quotes"),
        ("solvent != 'NMP' or impurity <= 2", "the outcome 'impurity'"),
        ("solvent < 'NMP'", "for a number"),
        ("temperature == 'hot'", "the text 'hot' for a number"),
        ("solvent == temperature", "not an option"),
        ("solvent == 'NMP' and temperature", "needs <="),
        ("if solvent == 'NMP' then temperature <= 100", "'not \\(A\\) or B'"),
        ("(solvent == 'NMP') | (temperature <= 100)", "the words and, or"),
        ("solvent == 'NMP", "an option of 'solvent'"),
        ("nonzero(solvent, temperature) <= 1", "the Choice 'solvent' for a number"),
        ("nonzero(temperature) <= temperature", "with a number"),
        ("2 * nonzero(temperature) <= 1", "with a number"),
        ("nonzero() <= 1", "with a number"),
        ("temperature(1) <= 1", "with a number"),
        ("not " * 40 + "temperature <= 100", "limit of 32"),
        ("(" * 3000 + "temperature <= 100" + ")" * 3000, "cannot be read"),
        (f"nonzero({'temperature,' * 200}) in [{'9,' * 2000}]", "limit of 10,000"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_logic_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=f"The rule .*{cause}"):
        bo.Study(LAB, rules=[text], constraints=["impurity <= 2"])


def test_a_parameter_may_still_be_called_like_a_keyword():
    space = dict.fromkeys(["in", "nonzero"], bo.Int(0, 1))
    assert asked(space, ["in + nonzero >= 1", "nonzero(in, nonzero) < 2", "in != 0"], 2) == [
        {"in": 1, "nonzero": 0}
    ]


@pytest.mark.parametrize(
    ("space", "harmless", "culprits"),
    [
        (LAB, [HOT], [PAIR, "solvent == 'BuCN'", "base != 'KOPiv'"]),
        (LAB, [PAIR], [HOT, "solvent == 'NMP' and temperature > 100"]),
        (blend(8, share=bo.Float(0, 0.3))[0], ["x0 != x1"], blend(8)[1]),
        (blend(30)[0], blend(30)[1][:1], [blend(30)[1][1], blend(30)[1][1].replace("<=", ">")]),
        (blend(2)[0], [], ["nonzero(x0, x1) == 3"]),
    ],
)
def test_logic_that_nothing_keeps_is_refused_by_name(space, harmless, culprits):
    with pytest.raises(ValueError, match="No point") as error:
        bo.Study(space, rules=harmless + culprits)
    assert [text for text in harmless + culprits if repr(text) in str(error.value)] == culprits


def test_one_allowed_setting_among_millions_is_found():
    space = {f"c{k}": bo.Choice(list("abcd")) for k in range(12)} | {"x": bo.Float(0, 1)}
    rules = [f"c{k} == c{k + 1}" for k in range(11)] + ["c11 == 'c' or c0 == 'c'"]
    for point in asked(space, rules, 3):
        assert list(point.values())[:12] == ["c"] * 12


def test_the_design_spreads_over_the_branches_and_inside_them():
    points = sample(LAB, [HOT, PAIR], 600)
    assert all(map(is_safe, points))
    assert len({(point["solvent"], point["base"]) for point in points}) == 10
    for solvent, high in [("NMP", 100), ("water", 200)]:
        own = [point["temperature"] for point in points if point["solvent"] == solvent]
        assert np.histogram(own, 3, (25.3, high))[0] / len(own) == pytest.approx(1 / 3, abs=0.1)
    space = {"n": bo.Int(1, 30), "x": bo.Float(0, 1)}
    counts = Counter(point["n"] for point in sample(space, ["n in [1, 2, 3]"], 300))
    assert counts.keys() == {1, 2, 3} and min(counts.values()) > 70


@pytest.mark.parametrize("share", [bo.Float(0, 1), bo.Float(0, 1, step=0.01)])
def test_the_design_spreads_over_the_ingredients(share):
    shares = np.array([[*point.values()] for point in sample(*blend(8, share=share), 600)])
    assert shares.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert np.count_nonzero(shares, axis=1).max() == 3
    assert len(np.unique(shares[np.count_nonzero(shares, axis=1) == 3] > 0, axis=0)) == 56
    assert shares.mean(axis=0) == pytest.approx(1 / 8, abs=0.03)


def test_ingredients_that_are_used_may_have_a_least_share():
    space, rules = blend(8)
    rules = [rules[0], rules[1].replace("<=", "=="), *(f"{n} == 0 or {n} >= 0.2" for n in space)]
    for point in sample(space, rules, 100):
        used = [share for share in point.values() if share]
        assert len(used) == 3 and min(used) >= 0.2 and sum(used) == pytest.approx(1, abs=1e-12)


def test_zeros_and_limits_are_met_exactly():
    space = dict.fromkeys("abc", bo.Float(-0.3, 1.1))
    assert all([*p.values()].count(0) == 2 for p in asked(space, ["nonzero(a, b, c) <= 1"], 6))
    found = bo.acquisition.maximize(lambda x: x[:, -1], LAB, [HOT, "solvent == 'NMP'"])
    assert found["temperature"] == 100


def test_the_search_swaps_an_ingredient():
    """The score is flat until the main ingredient is replaced by the last."""
    space, rules = blend(12)
    start, peak = np.zeros((2, 12))
    start[:3], peak[[-1, 1, 2]] = [0.6, 0.25, 0.15], [0.6, 0.25, 0.15]

    def score(x):
        return -np.minimum(np.sum((x - peak) ** 2, axis=1), 0.001)

    starts = [dict(zip(space, start, strict=True))]
    found = np.array([*bo.acquisition.maximize(score, space, rules, starts).values()])
    assert np.count_nonzero(found) == 3
    assert found == pytest.approx(peak, abs=1e-3)


def test_a_parameter_that_does_not_exist_breaks_no_rule_and_counts_as_zero():
    space = {
        "kind": bo.Choice(["plain", "mixed"]),
        "a": bo.Int(0, 1),
        "b": bo.Int(0, 1, when={"kind": ["mixed"]}),
    }
    for rule, expected in [
        ("b == 1 or a == 1", {(0, None), (1, None), (0, 1), (1, 0), (1, 1)}),
        ("nonzero(a, b) == 1", {(1, None), (0, 1), (1, 0)}),
    ]:
        assert {(p["a"], p.get("b")) for p in asked(space, [rule], 9)} == expected
        endless = sample(space | {"x": bo.Float(0, 1)}, [rule], 100)
        assert {(p["a"], p.get("b")) for p in endless} == expected


def test_fixed_and_shared_values_keep_the_logic():
    hot = asked(LAB, [HOT, PAIR], 4, fixed={"temperature": 150, "base": "KOAc"})
    assert hot == [{"solvent": "water", "base": "KOAc", "temperature": 150}]
    with pytest.raises(ValueError, match=f"No point with .*{re.escape(HOT)}"):
        asked(LAB, [HOT, PAIR], 1, fixed={"temperature": 150, "solvent": "NMP"})
    plate = asked(LAB, [HOT, PAIR], 4, shared=["temperature"])
    assert len(plate) == 4 and all(map(is_safe, plate))
    for point in asked(*blend(8), 4, fixed={"x0": 0.2, "x1": 0.3}):
        assert sorted(point.values()) == pytest.approx([0] * 5 + [0.2, 0.3, 0.5])


@pytest.mark.slow
def test_a_pool_and_a_stored_study_keep_the_logic(tmp_path):
    rows = itertools.product(LAB["solvent"].options, LAB["base"].options, [90, 120])
    pool = [dict(zip(LAB, row, strict=True)) for row in rows]
    bo.Study(LAB, rules=[HOT, PAIR], candidates=pool, path=tmp_path / "study.db", seed=0)
    batch = bo.Study.open(tmp_path / "study.db").ask_batch(24)
    assert {t.candidate for t in batch} == {k for k, row in enumerate(pool) if is_safe(row)}


@pytest.mark.parametrize(
    ("shares", "counts"),
    [([0.333, 0.333, 0.333, 0], True), ([0.333, 0.333, 0.333, 0.001], False)],
)
def test_a_share_may_be_rounded_but_a_trace_is_not_zero(shares, counts):
    space, rules = blend(4)
    study = bo.Study(space, rules=rules)
    study.add(dict(zip(space, shares, strict=True)), 1.0)
    assert (study.best is not None) == counts


@pytest.mark.parametrize(
    ("rule", "cells", "zeros"),
    [
        ("nonzero(a, b, c) <= 1", {"a": 0.5}, {"b", "c"}),
        ("nonzero(a, b, c) <= 2", {"a": 0.5}, set()),
        ("nonzero(a, b, c) <= 1", {"a": 0.5, "b": 0.2}, set()),
        ("a == 0 or b == 0", {"a": 0.5}, {"b"}),
        ("a == 0 or b in [0, 0.37]", {"a": 0.5}, set()),
    ],
)
def test_an_empty_cell_is_zero_only_where_the_logic_shows_it(rule, cells, zeros):
    assert forced_zeros(region(dict.fromkeys("abc", bo.Float(0, 1)), [rule]).rules, cells) == zeros


@pytest.mark.slow
def test_a_campaign_and_its_answers_keep_the_logic(quadratic):
    space = LAB | dict.fromkeys("abc", bo.Float(0, 1))
    rules = [HOT, PAIR, "a + b + c == 1", "nonzero(a, b, c) <= 2"]
    study = bo.Study(space, rules=rules, model=quadratic, seed=0)
    for _ in range(3):
        for trial in study.ask_batch(3, shared=["temperature"]):
            at = trial.params
            assert is_safe(at) and 0 in (at["a"], at["b"], at["c"]) and not trial.note
            study.tell(trial, at["a"] - at["temperature"] / 100 - (at["solvent"] == "NMP"))
    assert is_safe(study.recommend().params)
    assert len(study.importance()) == len(space)
    assert study.headroom() is not None


def test_a_limit_inside_logic_allows_for_rounding():
    study = bo.Study(LAB, rules=[HOT])
    near = study.add({"solvent": "NMP", "base": "KOAc", "temperature": 100.2}, 2.0)
    study.add({"solvent": "NMP", "base": "KOAc", "temperature": 103}, 1.0)
    assert study.best == near


@pytest.mark.parametrize(("space", "rules"), [(LAB, [HOT, PAIR]), blend(5)])
def test_samples_for_importance_keep_the_logic_as_each_parameter_changes(space, rules):
    where = region(space, rules)
    population = Population(where, np.random.default_rng(0))
    first, second = population.pair(128)
    for place in range(len(space)):
        changed = population.changed(first, place, second)[0]
        assert where.rules.keeps(where.encoding.from_unit(changed)).all()
        assert np.mean(changed[:, place] != first[:, place]) > 0.4


SPACE = {
    "kind": bo.Choice(["p", "q", "it's"]),
    "flag": bo.Choice([False, True]),
    "n": bo.Int(0, 3),
    "level": bo.Levels([0, 1, 4]),
    "a": bo.Float(0, 4),
    "b": bo.Float(-2, 4),
    "inner": bo.Choice([1, "p"], when={"n": [1, 2]}),
    "deep": bo.Float(0, 4, step=0.5, when={"kind": ["p"]}),
}
NUMBERS, SIGNS = ["n", "level", "a", "b"], ["<=", ">=", "<", ">", "==", "!="]


def compare(gap, sign):
    gap = 0 if abs(gap) < 1e-9 else gap
    return {"<=": gap <= 0, ">=": gap >= 0, "<": gap < 0, ">": gap > 0, "==": gap == 0}.get(
        sign, gap != 0
    )


@st.composite
def atoms(draw):
    """A text, and what it says of a point: True, False, or None if the parameter is not there."""
    kind, sign = draw(st.integers(0, 3)), draw(st.sampled_from(SIGNS))
    limit = draw(st.integers(0, 4))
    if kind == 0:
        name = draw(st.sampled_from(["kind", "flag", "inner", "n"]))
        every = getattr(SPACE[name], "options", range(4))
        some = draw(st.lists(st.sampled_from(every), min_size=1, max_size=2))
        text = f"{name} in {some}" if len(some) > 1 else f"{name} == {some[0]!r}"
        return text, lambda p: p[name] in some if name in p else None
    if kind == 1:
        names = draw(st.lists(st.sampled_from([*NUMBERS, "deep"]), min_size=2, unique=True))
        return f"nonzero({', '.join(names)}) {sign} {limit}", lambda p: compare(
            sum(p.get(name, 0) != 0 for name in names) - limit, sign
        )
    if kind == 2:
        name = draw(st.sampled_from([*NUMBERS, "deep"]))
        return (
            f"{limit} {sign} {name}",
            lambda p: compare(limit - p[name], sign) if name in p else None,
        )
    weights = draw(st.dictionaries(st.sampled_from(NUMBERS), st.sampled_from([1, -1]), min_size=2))
    text = " + ".join(f"{weight} * {name}" for name, weight in weights.items())
    return f"{text} {sign} {limit}", lambda p: compare(
        sum(weight * p[name] for name, weight in weights.items()) - limit, sign
    )


def negated(rule):
    text, truth = rule
    return f"not ({text})", lambda p: None if truth(p) is None else not truth(p)


def joined(word, parts):
    def truth(point):
        found, deciding = [part(point) for _, part in parts], word == "or"
        return deciding if deciding in found else None if None in found else not deciding

    return f" {word} ".join(f"({text})" for text, _ in parts), truth


RULES = st.recursive(
    atoms(),
    lambda inner: (
        inner.map(negated)
        | st.builds(joined, st.sampled_from(["and", "or"]), st.lists(inner, min_size=2, max_size=3))
    ),
    max_leaves=5,
)
GRID = [
    Space(SPACE).clean(dict(zip(SPACE, values, strict=True)))
    for values in itertools.product(
        *(SPACE[name].options for name in ("kind", "flag")),
        *(range(4), [0, 1, 4], [0, 1, 2.5], [-1, 0, 2], [1, "p"], [0, 3]),
    )
]


@pytest.mark.slow
@settings(max_examples=80, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(RULES, min_size=1, max_size=4),
    st.sampled_from([{}, {"a": 1}, {"kind": "p"}]),
    st.booleans(),
)
def test_suggestions_obey_any_rule_or_the_rules_are_rightly_refused(rules, fixed, local):
    texts = [text for text, _ in rules]

    def obeys(point, among=rules):
        return all(truth(point) is not False for _, truth in among)

    where = region(SPACE, texts)
    assert where.rules.keeps(where.encoding.codes(GRID[::7])).tolist() == [*map(obeys, GRID[::7])]
    try:
        where.check_rules()
        held = where.fixing(fixed)
    except ValueError as error:
        named = [rule for rule in rules if repr(rule[0]) in str(error)]
        # A plain rule that its parameters cannot keep is refused, though they need not exist.
        whole = (p for p in GRID if p.items() >= fixed.items() and "deep" in p)
        assert named and not any(obeys(point, named) for point in whole)
        return
    designed = design_point(held, [], 0).params
    start, rng = held.encoding.codes([designed]), np.random.default_rng(0)
    box = np.nan_to_num(held.encoding.to_unit(start), nan=0.5) + np.array([[-0.2], [0.2]])
    searched = held.within(box.clip(0, 1)) if local else held
    found = highest(lambda codes: np.nansum(np.sin(3 * codes + 1), axis=1), searched, rng, start)
    for point in (designed, found.params):
        assert obeys(point) and point.items() >= fixed.items()
