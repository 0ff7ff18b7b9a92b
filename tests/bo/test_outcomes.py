"""One dictionary of outcomes a trial: limits in the user's units, parts, weights and a cost."""

import json
import math
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.analysis.recommendation import compromise
from bayeszoo.bo.constraints import Limit, parse_constraints
from bayeszoo.bo.scaling.maps import around, logarithmic, plain
from bayeszoo.bo.storage import schema

LINE = {"x": bo.Float(0, 1)}
WANTED = {
    "objectives": {"yield": "maximize", "hours": bo.Objective("minimize", weight=0.5)},
    "constraints": ["impurity <= 2", "230 <= viscosity <= 270"],
    "cost": "price",
}
WHOLE = {"yield": 71, "hours": 3, "impurity": 1.25, "viscosity": 250, "price": 12}
DESIGN = {"seed": 0, "initial_trials": 1000}  # so that no model is needed


@pytest.fixture(params=["memory", "file"])
def study(request, tmp_path):
    path = tmp_path / "study.db" if request.param == "file" else None
    return bo.Study(LINE, **WANTED, **DESIGN, path=path)


@pytest.mark.parametrize(
    ("texts", "limits"),
    [
        (["a <= 2"], {"a": Limit(high=2)}),
        (["2≥a"], {"a": Limit(high=2)}),
        (["-1e3 <= peak area"], {"peak area": Limit(low=-1000)}),
        (["270 >= `cost ($) > 0` >= 230"], {"cost ($) > 0": Limit(230, 270)}),
        (["a >= 1", "a <= 5", "a <= 3"], {"a": Limit(1, 3)}),
        (["defects < 3"], {"defects": Limit(high=math.nextafter(3, 0))}),
    ],
)
def test_limits_are_read(texts, limits):
    assert parse_constraints(texts) == limits


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "Cannot read") for text in ("a", "a <= b", "1 <= 2", "a <= 2%", "a <= 2,5")),
        *((text, "Cannot read") for text in ("a + b <= 1", "1 <= a >= 0", "a <= 1 <= b", "<= 1")),
        *((text, "Cannot read") for text in ("a <= inf", "a <= 1e999", "a =< 1", "`a <= 1")),
        ("pH == 7", "exact value.*range"),
        ("3 <= a <= 2", "no range"),
        ("x <= 0.5", "'x' is a parameter.*rules="),
        ("Yield >= 5", "letter case"),
        ("noise <= 40", "cannot be called"),
    ],
)
def test_a_limit_that_cannot_be_kept_or_read_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        bo.Study(LINE, objectives={"yield": "maximize"}, constraints=[text])


def test_results_come_in_parts(study):
    trial = study.ask()
    part = study.tell(trial, {"yield": 71})
    assert (part.state, part.outcomes, part.finished) == ("pending", {"yield": 71}, None)
    assert part.awaited == tuple(WHOLE)[1:]
    assert not part.feasible and not study.pareto and study.trials[0] == part
    whole = study.tell(trial, {name: WHOLE[name] for name in list(WHOLE)[1:]})
    assert (whole.state, whole.outcomes, whole.value) == ("complete", WHOLE, None)
    assert whole.values == {"yield": 71, "hours": 3}
    assert whole.constraints == {"impurity": -0.75, "viscosity": -20}
    assert study.pareto == [whole] and study.outcomes == list(WHOLE)
    assert study.to_frame().loc[0, list(WHOLE)].to_dict() == WHOLE


def test_a_part_is_not_lost(study):
    trial = study.ask()
    study.tell(trial, {"yield": 71})
    assert study.tell(trial, {"yield": 71, "price": 12}).state == "pending"
    with pytest.raises(ValueError, match=r"already has yield = 71.*correct=True"):
        study.tell(trial, {"yield": 17})
    with pytest.raises(ValueError, match="correct=True"):
        study.drop(trial)
    assert "yield was 71" in study.tell(trial, {"yield": 17}, correct=True).note
    with pytest.warns(UserWarning, match="not measured"):
        ended = study.tell(trial, math.nan)
    assert ended.state == "complete" and ended.outcomes["yield"] == 17 and not study.eligible


@pytest.mark.parametrize("told", [{"impurty": 1}, {"Yield": 1}, {"value": 1}])
def test_an_unknown_name_is_refused(study, told):
    trial = study.ask()
    with pytest.raises(ValueError, match=f"no outcome '{next(iter(told))}'"):
        study.tell(trial, {"hours": 1} | told)
    assert study.trials[0].outcomes == {}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"impurity": 2}, None),
        ({"impurity": 2.5}, "'impurity' is above its limit of 2"),
        ({"viscosity": 229}, "'viscosity' is below its limit of 230"),
        ({"viscosity": math.inf}, "'viscosity' is above its limit of 270"),
        ({"impurity": math.nan}, "the constraint 'impurity' was not measured"),
        ({"price": math.nan}, None),
    ],
)
def test_only_a_trial_within_the_limits_is_eligible(study, change, fault):
    assert study.tell(study.ask(), WHOLE | change).state == "complete"
    assert study.ineligible.get(0) == fault and len(study.eligible) == (fault is None)


def test_only_tell_waits(study):
    lacking = {name: value for name, value in WHOLE.items() if name != "impurity"}
    with pytest.warns(UserWarning, match="'impurity' was not measured"):
        study.add({"x": 0.5}, lacking)
    with pytest.warns(UserWarning, match="'impurity' was not measured"):
        study.optimize(lambda params: lacking | {"info": {"lot": 7}}, 1)
    assert [(t.state, t.unmeasured) for t in study.trials] == [("complete", ("impurity",))] * 2
    assert study.tell(1, {"impurity": 1.0}) == study.eligible[0]
    with pytest.raises(ValueError, match=r"lacks \['hours'\]"):
        study.add({"x": 0.5}, {"yield": 71})
    with pytest.raises(ValueError, match=r"already has impurity = 1\.0"):
        study.tell(1, {"impurity": 1.5})


def test_a_failed_trial_is_billed_later_and_a_correction_is_noted_once(study):
    failed = study.tell(study.ask(), math.nan)
    assert (study.tell(failed, {"price": 3}).state, study.trials[0].outcomes) == (
        "failed",
        {"price": 3},
    )
    whole = study.tell(study.ask(), WHOLE)
    assert study.tell(whole, {"impurity": 3}, correct=True).note == "Corrected; impurity was 1.25."


def test_a_bill_never_reopens_a_trial(study):
    failed = study.tell(study.ask(), {"yield": math.nan, "hours": math.nan, "price": 3})
    assert study.tell(failed, {"price": 3}, correct=True) == failed
    moved = study.tell(failed, {"price": 4}, params={"x": 0.5}, correct=True)
    assert (moved.state, moved.params, moved.outcomes) == ("failed", {"x": 0.5}, {"price": 4})


def test_a_later_part_replaces_no_margin():
    study = bo.Study(LINE, cost="price", **DESIGN)
    trial = study.tell(study.ask(), 1, constraints={"size": 5})
    with pytest.raises(ValueError, match="already has size = 5"):
        study.tell(trial, {"price": 3}, constraints={"size": -1})
    assert study.tell(trial, {"price": 3}, constraints={"size": None}).constraints == {"size": 5}
    assert "size was 5" in study.tell(0, 1, constraints={"size": -1}, correct=True).note


def test_a_part_is_not_withdrawn_and_is_whole_once_nothing_else_is_wanted(tmp_path):
    study = bo.Study(LINE, cost="price", **DESIGN, path=tmp_path / "study.db")
    part = study.tell(study.ask(), 1)
    study.withdraw([part])
    assert study.trials == [part] and study.best is None
    assert bo.Study.open(tmp_path / "study.db", cost=False).best.value == 1


def test_a_failed_run_with_a_part_reads_back(study):
    trial = study.tell(study.ask(), {"hours": 1})
    assert not study.report(trial, 1, {"yield": math.nan})
    assert study.tell_table(study.to_frame()).unchanged == [0]


def test_a_late_outcome_leaves_an_unknown_time_unknown():
    study = bo.Study(LINE, constraints=["heat <= 1"])
    with pytest.warns(UserWarning, match="not measured"):
        study.add_table(pd.DataFrame({"x": [0.5], "value": [1.0]}))
    late = study.tell(0, {"heat": 0}, noise={"heat": 0.1})
    assert late == study.best and late.finished is None
    with pytest.warns(UserWarning, match="not measured"):
        assert study.tell(0, {"heat": None}, correct=True).noises == {}


def test_an_outcome_never_passes_for_a_margin(tmp_path):
    path = tmp_path / "study.db"
    bo.Study(LINE, constraints=["heat <= 2"], path=path).add({"x": 0}, {"value": 0, "heat": 9})
    study = bo.Study(LINE, constraints=[], path=path)
    with pytest.raises(ValueError, match="Trial 0 has an outcome 'heat', which is no margin"):
        study.add({"x": 1}, 1, constraints={"heat": -1})
    study.drop(0, correct=True)
    study.add({"x": 1}, 1, constraints={"heat": -1})
    with pytest.warns(UserWarning, match="'heat' was not measured"):
        study.tell(0, 0, correct=True)
    assert study.best.number == 1


def _with_good_runs(**options):
    study = bo.Study(LINE, **options, **DESIGN)
    for trial in study.ask_batch(4):
        for step in range(1, 9):
            study.report(trial, step, value := 1 + trial.number / 100 + 1 / step)
        study.tell(trial, {"value": value, study.cost: 1})
    return study


@pytest.mark.parametrize("cost", ["price", "duration"])
def test_a_run_that_goes_on_after_a_stop_waits_for_nothing_and_pays_for_all(cost):
    study, times = _with_good_runs(cost=cost), []

    def stubborn(params, report):
        times.extend(datetime.now(UTC) for step in range(1, 8) if not report(step, 9.5 + 1 / step))
        report(8, 0.1)
        return 0.1

    best = study.optimize(stubborn, 1).best
    assert (best.number, best.value) == (4, 0.1) and len(times) > 1
    if cost == "duration":
        assert best.outcomes["duration"] >= (times[-1] - best.started).total_seconds()


def test_a_stopped_run_may_tell_its_own_duration():
    def obedient(params, report):
        assert not all(report(step, 9.5 + 1 / step) for step in range(1, 9))
        return {"value": None, "duration": 60}

    last = _with_good_runs(cost="duration").optimize(obedient, 1).trials[-1]
    assert (last.state, last.outcomes, last.note) == ("stopped", {"duration": 60}, None)


def test_an_unnamed_objective_is_told_as_value():
    study = bo.minimize(
        lambda p: {"value": p["x"], "heat": 1 - p["x"]},
        LINE,
        4,
        constraints=["heat <= 0.5"],
        **DESIGN,
    )
    assert study.best.value == min(t.params["x"] for t in study.trials if t.params["x"] >= 0.5)
    assert study.tell(study.ask(), 0.0).state == "pending"
    assert study.tell(4, {"heat": 0.0}) == study.best


def test_all_is_stored_and_a_limit_may_come_later(tmp_path):
    path = tmp_path / "study.db"
    first = bo.Study(LINE, **WANTED, **DESIGN, path=path)
    first.tell(first.ask(), WHOLE, noise={"impurity": 0.1})
    first.tell(first.ask(), {"hours": 2})
    again = bo.Study.open(path)
    assert (again.trials, again.objectives) == (first.trials, first.objectives)
    assert (again.constraints, again.cost) == (WANTED["constraints"], "price")
    later = bo.Study(LINE, constraints=["colour <= 1"], cost=False, path=path)
    assert later.ineligible == {0: "the constraint 'colour' was not measured"}
    assert later.trials[0].outcomes == WHOLE and bo.Study.open(path).cost is None
    with pytest.raises(ValueError, match="constraints have changed"):
        first.ask()


def test_a_margin_never_passes_for_the_outcome(tmp_path):
    old = bo.Study(LINE, path=tmp_path / "study.db")
    assert old.add({"x": 0}, 1, constraints={"impurity": -0.7}).outcomes["impurity"] == -0.7
    with pytest.raises(ValueError, match="holds 'impurity' as a margin"):
        bo.Study(LINE, constraints=["impurity <= 2"], path=tmp_path / "study.db")
    with pytest.raises(ValueError, match="in its own units"):
        bo.Study(LINE, constraints=["impurity <= 2"]).add({"x": 0}, 1, constraints={"impurity": 1})


def test_a_stored_constraint_with_an_objectives_name_is_renamed(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures/b484026/several.db", tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        name, rows = (
            next(iter(bo.Study.open(path, strict=False).objectives)),
            dict(schema.read_rows(db)),
        )
        for number, row in rows.items():
            record = json.loads(row.record) | {"constraints": {name: number - 0.5}}
            schema.write(db, {number: row._replace(record=json.dumps(record))}, {})
    with pytest.warns(UserWarning, match=f"'{name}' has the name of an objective.*'{name}_margin'"):
        study = bo.Study.open(path, strict=False)
    for trial, row in zip(study.trials, rows.values(), strict=True):
        assert trial.constraints == {f"{name}_margin": trial.number - 0.5}
        assert repr(trial.values) == repr(json.loads(row.record).get("values", {}))
    first = study.trials[0]
    assert study.add(first.params, first.values, constraints={name: -1}).feasible
    assert bo.Study.open(path, strict=False).trials[0] == first


def test_a_run_ends_at_its_cost():
    def price(params):
        return 1 + params["x"]

    for cost in ("price", price):
        study = bo.Study(LINE, cost=cost, **DESIGN)
        study.optimize(
            lambda p, c=cost: {"value": 0, "price": price(p)} if c == "price" else 0, max_cost=9
        )
        paid = np.cumsum([price(trial.params) for trial in study.trials])
        assert paid[-2] < 9 <= paid[-1]
    meshes = bo.minimize(lambda p: 0, LINE | {"mesh": bo.Fidelity(1, 8)}, max_cost=12, **DESIGN)
    paid = np.cumsum([trial.params["mesh"] for trial in meshes.trials])
    assert paid[-2] < 12 <= paid[-1]


@pytest.mark.parametrize("returned", [math.nan, {"value": 1, "price": 0}])
def test_a_run_whose_cost_never_grows_is_given_up(returned):
    study = bo.Study(LINE, cost="price", **DESIGN)
    with pytest.raises(ValueError, match="may never be reached"):
        study.optimize(lambda params: returned, max_cost=1, callback=lambda _, t: t.number > 30)
    assert len(study.trials) == 20


def test_a_cost_function_is_not_asked_again_about_the_past():
    calls = []
    bo.minimize(lambda p: 0, LINE, max_cost=12, cost=lambda p: calls.append(p) or 1, **DESIGN)
    assert len(calls) == 12


def test_a_run_needs_an_end():
    with pytest.raises(ValueError, match="`budget`, `max_cost` or `timeout`"):
        bo.Study(LINE).optimize(lambda params: 0)
    with pytest.raises(ValueError, match="needs a cost"):
        bo.Study(LINE).optimize(lambda params: 0, max_cost=1)
    study = bo.Study(LINE, cost="price")
    with pytest.raises(ValueError, match="returns no 'price'"):
        study.optimize(lambda params: 0, max_cost=1)
    assert study.best.value == 0 and not bo.Study(LINE).optimize(lambda p: 0, timeout=0).trials
    with pytest.raises(ValueError, match="0 or more"):
        study.add({"x": 0}, {"value": 1, "price": -1})


def test_a_duration_is_measured_unless_it_is_told():
    study = bo.Study(LINE, cost="duration", **DESIGN)
    trial = study.tell(study.ask(), 1.0)
    assert trial.outcomes["duration"] == (trial.finished - trial.started).total_seconds()
    assert study.tell(study.ask(), {"value": 1, "duration": 60}).outcomes["duration"] == 60
    assert study.tell(trial, {"duration": 7}).outcomes["duration"] == 7
    both = bo.Study(LINE, objectives=dict.fromkeys(["a", "duration"], "minimize"), cost="duration")
    assert both.tell(both.ask(), {"a": 1}).state == "pending"  # an objective is always told


@pytest.mark.parametrize(("weight", "share"), [(1, 0.5), (3, 0.2), (1 / 3, 0.8)])
def test_the_compromise_goes_by_weight(weight, share):
    """It maximises (r - t)^w (r - 1 + t), where r = 1.1."""
    objectives = {"a": bo.Objective(weight=weight), "b": bo.Objective()}
    t = np.linspace(0, 1, 21)
    assert t[compromise(objectives, np.column_stack([t, 1 - t]), np.ones(21))] == pytest.approx(
        share
    )


def test_a_band_draws_in_both_tails_and_a_cost_is_a_logarithm():
    ordinary = np.linspace(200, 300, 11)
    assert np.array_equal(around(250, ordinary), plain(ordinary))
    scores = around(250, np.append(ordinary, [-1e5, 1e6])).forward(ordinary)
    assert np.ptp(scores) > 0.5 and np.allclose(np.diff(scores, 2), 0)
    costs = np.array([1.0, 10, 100])
    assert logarithmic(costs).forward(costs) == pytest.approx([-(1.5**0.5), 0, 1.5**0.5])


def test_a_run_stops_when_it_is_beaten_in_every_objective():
    study = bo.Study(LINE, objectives={"error": "minimize", "speed": "maximize"}, **DESIGN)

    def run(error, speed):
        trial = study.ask()
        for step in range(1, 17):
            told = {"error": error + 1 / step, "speed": speed}
            if not study.report(trial, step, told):
                break
        return study.tell(trial, told)

    assert all(run(k / 10, k).state == "complete" for k in range(1, 5))
    assert run(3.0, 9).state == run(0.0, 0.1).state == "complete"
    poor = run(3.0, 0.1)
    assert poor.state == "stopped" and len(poor.curve) <= 4 and poor.curve[1]["speed"] == 0.1
    assert study.only("error").trials[-1].curve[1] == 4.0


def test_a_run_goes_on_if_it_repeats_a_good_curve_in_one_objective():
    study = bo.Study(LINE, objectives=dict.fromkeys(["error", "work"], "minimize"), **DESIGN)

    def run(error, size):
        trial = study.ask()
        for step in range(1, 17):
            told = {"error": error + 1 / step, "work": size * step}
            if not study.report(trial, step, told):
                break
        return study.tell(trial, told).state

    for error, size in [(3.0, 1), (2.9, 1), (0.5, 2), (0.1, 3)]:
        assert run(error, size) == "complete"
    assert (run(2.0, 1), run(2.0, 3)) == ("complete", "stopped")


@pytest.mark.slow
def test_a_part_informs_its_model_and_any_outcome_is_predicted():
    study = bo.Study(LINE, constraints=["heat <= 60"], cost="price", **DESIGN)
    for trial in study.ask_batch(10):
        x = trial.params["x"]
        study.tell(trial, {"heat": 100 * x, "price": 10 ** (2 * x)})
    assert study.predict([{"x": 0.5}], objective="heat")["mean"][0] == pytest.approx(50, abs=1)
    assert study.predict([{"x": 0.5}], objective="price")["mean"][0] == pytest.approx(10, rel=0.1)
    for trial in study.trials:
        study.tell(trial, -trial.params["x"])
    advice = study.recommend()
    assert advice.params == study.best.params and 0.45 < advice.params["x"] <= 0.6
    assert advice.chance_feasible > 0.5
    assert len(study.leave_one_out(objective="heat")) == 10
    assert study.only("heat").best.params["x"] < 0.1


@pytest.mark.slow
def test_under_noise_the_front_goes_by_the_model_and_has_each_point_once():
    study, rng = (
        bo.Study(LINE, objectives=dict.fromkeys("ab", "minimize"), seed=0),
        np.random.default_rng(0),
    )
    for x in np.repeat([0, 0.2, 0.4, 0.6, 0.8, 1], 4):
        study.add({"x": x}, rng.normal([x, abs(x - 0.6)], 0.02))
    study.add({"x": 1}, [1.0, -0.1])  # one lucky reading
    assert [trial.params["x"] for trial in study.pareto] == [0, 0.2, 0.4, 0.6]


@pytest.mark.slow
@pytest.mark.parametrize("is_measured", [False, True])
def test_of_two_equal_valleys_the_cheap_one_is_searched(is_measured):
    def price(params):
        return 10 ** (3 * params["x"])

    def objective(params):
        value = math.cos(4 * math.pi * params["x"])
        return {"value": value, "price": price(params)} if is_measured else value

    study = bo.Study(LINE, cost="price" if is_measured else price, seed=0, num_draws=50)
    for x in (0, 0.1, 0.4, 0.5, 0.6, 0.9, 1):
        study.add({"x": x}, objective({"x": x}))
    # On the cheap side of the valley at 0.25.
    assert study.ask().params["x"] == pytest.approx(0.17, abs=0.05)
    assert study.ask(acquisition="confidence_bound").params["x"] < 0.5
