"""Laws that hold for any study: it survives its tables, and units and order do not matter."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bayeszoo import bo
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.scaling.warping import warped
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.tables import write_table
from bayeszoo.bo.trial import margin_names

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
OPTIONS = [None, True, 1, 1.0, "1", "", "NA", "=1+1", "a;=b", " x", "a\r\n\x01", "_x0041_", (1, 2)]
SPACE = {
    "rate": bo.Float(1e-6, 1, log=True),
    "seed": bo.Int(-(2**62), 2**62),
    "oven": bo.Levels([60, 80.5, 120]),
    "kind": bo.Choice(OPTIONS),
    "depth": bo.Int(1, 4, when={"kind": [None, "1"]}),
}
POINTS = st.fixed_dictionaries(
    {
        "rate": st.floats(1e-6, 1),
        "seed": st.integers(-(2**62), 2**62),
        "oven": st.sampled_from([60, 80.5, 120]),
        "kind": st.sampled_from(OPTIONS),
        "depth": st.integers(1, 4),
    }
)
FINITE = st.floats(allow_nan=False, allow_infinity=False)
TEXT = st.sampled_from([o for o in OPTIONS if isinstance(o, str)] + ["None", "[1]", "true", "é"])
PLAIN = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | FINITE | TEXT
INFO = PLAIN | st.lists(PLAIN, max_size=2) | st.dictionaries(TEXT, PLAIN, max_size=2)
TOLD = st.fixed_dictionaries(
    {},
    optional={
        "constraints": st.dictionaries(st.sampled_from(["cost", "a b"]), st.floats(), min_size=1),
        "info": st.dictionaries(st.sampled_from(["who", "value"]), INFO),
    },
)


def fill(study, draw):
    names = list(study.objectives)
    for _ in range(draw(st.integers(1, 4))):
        study.enqueue(draw(POINTS))
        trial = study.ask()
        for step in range(1, draw(st.integers(1, 4)) if len(names) == 1 else 0):
            study.report(trial, step, draw(st.integers(-3, 3) | st.floats()))
        noise = draw(st.dictionaries(st.sampled_from(names), st.floats(0, 9)))
        told, known = draw(TOLD), margin_names(study.trials)
        is_new = bool(known) and not told.get("constraints", {}).keys() <= set(known)
        study.tell(
            trial, {n: draw(st.floats()) for n in names}, noise=noise, correct=is_new, **told
        )


def contents(study):
    """With NaN equal to itself, and with the types of options."""
    return [
        (
            repr([t.params, t.state, t.values, t.curve, sorted(dict(t.constraints or {}).items())]),
            (t.noise, t.info, t.feasible, t.started, t.finished),
        )
        for t in study.trials
    ]


@pytest.mark.slow
@settings(SEEDED, max_examples=40, phases=[Phase.generate])
@given(st.sampled_from([["value"], ["yield"], ["yield", "cost"]]), st.data())
def test_a_study_comes_back_from_its_frame_its_tables_and_its_file(names, data):
    objectives = dict.fromkeys(names, "maximize")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("study.db", "a.csv", "a.tsv", "a.xlsx")]
        study = bo.Study(SPACE, objectives=objectives, path=paths[0])
        fill(study, data.draw)
        for path in paths[1:]:
            write_table(study.to_frame(), path)
        assert contents(bo.Study.open(paths[0])) == contents(study)
        for source in (study.to_frame(), *paths):
            (copy := bo.Study(SPACE, objectives=objectives)).add_table(source)
            assert contents(copy) == contents(study), source
            assert not study.tell_table(source).told


LINE = {"x": bo.Float(0, 1), "n": bo.Int(1, 9)}
RESULTS = st.lists(
    st.integers(-99, 99).map(lambda n: n / 7) | st.sampled_from([1e9, math.inf, math.nan]),
    min_size=1,
    max_size=12,
)


def seen(values, space=LINE):
    """The best value; and by each result's point, whether it failed or else what a model sees."""
    study = bo.Study(space)
    for number, value in values:
        study.add({"x": number / 12, "n": 1}, value)
    evidence = gather(Settings(space=study.space), study.trials)
    scores = warped(evidence.values["value"]).forward(evidence.values["value"])
    found = {t.params["x"]: score for t, score in zip(evidence.results, scores, strict=True)}
    return study.best and study.best.value, found


@SEEDED
@given(RESULTS, st.integers(-250, 250), st.randoms())
def test_units_and_order_change_nothing_that_a_model_sees(values, power, random):
    rows, unit = list(enumerate(values)), 10.0**power
    best, scores = seen(rows)
    others = [(number, unit * value) for number, value in random.sample(rows, len(rows))]
    other_best, other_scores = seen(others, dict(reversed(LINE.items())))
    assert other_best == (best and unit * best)
    assert other_scores == pytest.approx(scores, abs=1e-6)


@pytest.mark.slow
def test_units_and_order_leave_predictions_and_suggestions_alike():
    rng = np.random.default_rng(0)
    points = [{"a": a, "b": b} for a, b in rng.random((24, 2))]
    for names, rows, unit, level in (("ab", points, 1, 0), ("ba", points[::-1], 1e-7, 40)):
        study = bo.Study(dict.fromkeys(names, bo.Float(0, 1)), seed=0)
        for at in rows:
            study.add(at, unit * (level + (at["a"] - 0.3) ** 2 + 2 * (at["b"] - 0.6) ** 2))
        assert study.ask().params == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.03)
        mean = study.predict([{"a": 0.5, "b": 0.5}])["mean"][0]
        assert mean / unit - level == pytest.approx(0.06, abs=0.005)
