"""The page's opening sentences are true, and its maps show only what the study allows."""

import re
from html import unescape
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bayeszoo import bo
from bayeszoo.bo import plots
from bayeszoo.bo.analysis import wording
from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.plots import canvas, cuts, surfaces
from bayeszoo.bo.plots.opening import Opening
from bayeszoo.bo.trial import Headroom, Recommendation
from bayeszoo.bo.view import StudyView, analysis_of, region_of

LINE = {"x": bo.Float(0, 1, unit="h")}
SPEC = {"objectives": {"yield": bo.Objective("maximize", unit="%")}}
SPEC |= {"constraints": ["impurity <= 2"]}
SHARES = {name: bo.Float(0, 100) for name in "abcd"}
TOO_EARLY = "Go on: it is too early to know what more trials could gain."
SUM = "a + b + c + d == 100"
BLEND = {"a": 50, "b": 30, "c": 20, "d": 0}


def axes():
    return Figure().add_subplot()


def answers(study, has_converged=True):
    opening = Opening(study, {name: study.only(name) for name in study.outcomes}, has_converged)
    parts = (opening.expectation(), opening.spec(), opening.outlook())
    return " ".join([opening.recommendation(), *(text for part in parts for text in part)])


def reaction(*results, **options):
    study = bo.Study(LINE, **SPEC, **options)
    for k, (gain, impurity) in enumerate(results):
        study.add({"x": k / 20}, {"yield": gain, "impurity": impurity})
    return study


@pytest.fixture
def model(monkeypatch):
    """Stands in for the models: it predicts `mean`, and notes each point that it is asked for."""
    found = SimpleNamespace(mean=lambda point: 50.0, asked=[], chance=0.99)
    found.room = Headroom(3.0, 9.0)

    def predict(study, rows, **options):
        found.asked += rows
        means = np.array([found.mean(point) for point in rows], float)
        return pd.DataFrame({"mean": means, "lower": means - 1, "upper": means + 1})

    def recommend(study):
        if study.eligible:
            first = study.eligible[0]
            return Recommendation(first.number, first.params, 50, 1, 49, 51, found.chance)

    monkeypatch.setattr(StudyView, "predict", predict)
    monkeypatch.setattr(StudyView, "recommend", recommend)
    monkeypatch.setattr(StudyView, "headroom", lambda study: found.room)
    monkeypatch.setattr(
        StudyView, "importance", lambda s: pd.DataFrame({"total": 1.0}, list(s.space))
    )
    return found


# The sentences


def test_without_a_result_nothing_is_recommended():
    study = reaction()
    study.enqueue({"x": 0.5})
    study.tell(study.ask(), {"yield": 70})
    text = answers(study)
    assert "No setting can be recommended yet, as no trial has a full result." in text
    assert "Not known yet" in text and "the trial that is still in progress" in text


def test_if_nothing_meets_the_spec_the_nearest_is_named(model):
    text = answers(reaction((90, 5), (10, 2.5), (50, np.nan)))
    assert text.startswith("No setting can be recommended") and "expect" not in text
    assert "Not yet." in text and "Trial 1 came nearest, with impurity of 2.5." in text


def test_one_result_is_the_best_so_far_and_promises_nothing():
    text = answers(reaction((70, 1)))
    assert "best setting so far is that of trial 0" in text and "gave yield of 70%" in text
    assert "cannot say how sure" in text and text.endswith(TOO_EARLY)


@pytest.mark.parametrize(
    ("chance", "verdict"), [(0.97, "Yes."), (0.8, "Probably."), (0.3, "Perhaps not.")]
)
def test_the_verdict_on_the_spec_follows_its_chance(model, chance, verdict):
    model.chance = chance
    text = answers(reaction((70, 1), (75, 1.9), (90, 3)))
    assert f"{verdict} Trial 0 was measured within the spec (impurity at most 2)" in text
    assert f"{chance:.0%} chance" in text and ("Repeat it" in text) == (chance < 0.95)
    assert "yield of about 50% (very likely 49 to 51)" in text
    assert "Trial 1 gave yield of 75%, but" in text and "3 percentage points" in text


def test_a_doubtful_model_makes_no_promise(model):
    study = reaction((70, 1), (75, 1.9))
    text = answers(study, has_converged=False)
    assert "Do not rely on" in text and "Yes." not in text and "chance" not in text
    model.room = Headroom(np.inf, np.inf, "there are 2 results, and it takes 10")
    text = answers(study)
    assert "provisional" in text and "Probably." in text and TOO_EARLY in text


def test_many_results_that_the_model_cannot_predict_are_not_called_early(model):
    model.room = Headroom(1, np.inf, "the model predicts a result no better than their mean does")
    text = answers(reaction((90, 1), *[(50 + k % 7, 1) for k in range(19)]))
    assert "Do not rely on" in text and "Consider stopping: the 19 results since trial 0" in text
    assert "early" not in text + str(model.room) and "Yes." not in text


def test_only_a_small_gain_or_a_spent_space_is_a_reason_to_stop(model):
    study = reaction((10, 1), (50, 1), (90, 1))
    results = Front(study.objectives, study.eligible)
    assert wording.whether_to_go_on(Headroom(1, 1.9), results, {}).startswith("You can stop")
    assert wording.whether_to_go_on(Headroom(1, 2.1), results, {}).startswith("Go on")
    study = bo.Study({"n": bo.Int(0, 1)}, objectives={"pH": bo.Objective(target=7)})
    study.add({"n": 0}, 6.5)
    assert "Go on" in answers(study)
    study.add({"n": 1}, 9)
    assert "nothing new to try" in (text := answers(study)) and "the target is 7" in text


def test_several_objectives_go_on_while_their_front_grows(model):
    study = bo.Study(LINE, objectives={"a": "minimize", "b": "minimize"})
    for k, (a, b) in enumerate([(0, 1), (1, 0), *[(2, 2)] * 10]):
        study.add({"x": k / 20}, {"a": a, "b": b})
    assert "As a compromise" in (text := answers(study)) and "spec" not in text
    assert "Consider stopping: the 10 results since trial 1" in text
    study.add({"x": 1}, {"a": 0.4, "b": 0.4})
    assert "Go on: one of the best trade-offs came as recently as trial 12" in answers(study)


def test_the_title_is_text_and_the_model_comes_last(tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "why_no_model", lambda *_: "None is needed.")
    study = bo.Study(LINE, cost="price", units={"price": "<i>"})
    study.add({"x": 0.5}, {"value": 1, "price": 3})
    study.drop(study.add({"x": 0.7}, {"value": 2, "price": 4}), correct=True)
    study.to_html(tmp_path / "p.html", title="<b>$body & co")
    page = (tmp_path / "p.html").read_text("utf-8")
    assert "<h1>&lt;b&gt;$body &amp; co</h1>" in page and "<i>" not in page
    assert "<dd>0.5 h</dd>" in page and "<button>x (h)</button>" in page
    assert "1 complete, 1 dropped. Cost so far: price = 3 <i>." in unescape(page)
    assert page.index(study.model_name) > page.rindex("</table>")


# The pictures


@pytest.mark.parametrize("rule", [SUM, "99.9 <= a + b + c + d <= 100.1"])
def test_the_other_shares_keep_their_proportions_and_their_zeros(rule):
    region = region_of(bo.Study(SHARES, rules=[rule]))
    points, is_allowed = cuts.cut(region, BLEND, {"a": np.array([0.0, 75, 100])})
    found = [list(point.values()) for point in points]
    assert np.allclose(found, [[0, 60, 40, 0], [75, 15, 10, 0], [100, 0, 0, 0]])
    assert is_allowed.all() and all(point["d"] == 0 for point in points)


def test_shares_with_steps_and_bounds_still_make_up_the_sum():
    space = {
        name: bo.Int(0, high, step=5)
        for name, high in {"a": 100, "b": 35, "c": 40, "d": 10}.items()
    }
    region = region_of(bo.Study(space, rules=[SUM]))
    points, is_allowed = cuts.cut(region, BLEND, {"a": space["a"].every_code()})
    assert is_allowed.tolist() == [point["a"] >= 15 for point in points]
    assert {sum(point.values()) for point in points[3:]} == {100}


def test_no_picture_predicts_an_impossible_blend(model):
    space = SHARES | {"a": bo.Float(10, 70), "heat": bo.Float(0, 1)}
    study = bo.Study(space, rules=[SUM, "b <= a + 20", "nonzero(a, b, c, d) <= 3"])
    study.add(BLEND | {"heat": 0.5}, 1)
    study.add({"a": 60, "b": 0, "c": 20, "d": 20, "heat": 0.1}, 2)
    model.mean = lambda point: point["b"]
    plots.slices(study, ax=axes())
    plots.contours(study, [("a", "heat"), ("a", "b")], ax=axes())
    ax = plots.triangle(study, ax=axes())
    a, b, c, d = pd.DataFrame(model.asked)[[*"abcd"]].to_numpy().T
    assert len(a) > 1000 and np.allclose(a + b + c + d, 100) and np.all(b <= a + 20 + 1e-6)
    assert a.min() >= 10 and a.max() <= 70 and not np.any(a * b * c * d)
    assert {"← a", "← b", "c →"} < {text.get_text() for text in ax.texts}
    star = next(line for line in ax.lines if line.get_marker() == "*").get_xydata()[0]
    assert star == pytest.approx([(40 / 2 + 20) / 90, 40 / 90 * 0.75**0.5])


def test_a_triangle_of_whole_shares_has_no_holes(model):
    study = bo.Study({name: bo.Int(0, 100) for name in "abc"}, rules=["a + b + c == 100"])
    study.add({"a": 50, "b": 30, "c": 20}, 1)
    study.add({"a": 10, "b": 30, "c": 60}, 2)
    plots.triangle(study, ax=axes())
    assert len(model.asked) == 31 * 32 / 2 and {sum(p.values()) for p in model.asked} == {100}


def test_a_heat_map_leaves_out_what_a_rule_a_condition_or_feasible_forbids(model):
    space = {"base": bo.Choice([*"pqr"]), "solvent": bo.Choice([*"uv"])}
    space["n"] = bo.Int(1, 2, when={"solvent": ["u"]})
    rules = ["not (solvent == 'v' and base == 'p')"]
    study = bo.Study(space, rules=rules, feasible=lambda point: point["base"] != "r")
    study.add({"base": "q", "solvent": "u", "n": 1}, 1)
    study.add({"base": "q", "solvent": "v"}, 2)
    model.mean = lambda point: 100 / 3 * (1 + (point["solvent"] == "v"))
    (ax,) = plots.contours(study, [("base", "solvent")], ax=axes())
    assert [text.get_text() for text in ax.texts] == ["33", "33", "67"]
    assert {point["base"] + point["solvent"] for point in model.asked} == {"pu", "qu", "qv"}
    assert [text.get_position() for text in ax.texts] == [(0, 0), (1, 0), (1, 1)]
    assert len(plots.contours(study, [("n", "solvent")], ax=axes())[0].texts) == 2
    (ax,) = plots.slices(study, ["base"], through=study.trials[1], ax=axes())
    assert np.isnan(ax.lines[0].get_ydata()).tolist() == [True, False, True]
    assert len(ax.patches) == 2 and "not allowed" in ax.get_title("left")


def test_a_slice_stays_among_the_rows_of_a_pool(model):
    space = {"ligand": bo.Choice([*"pqr"]), "heat": bo.Float(0, 100)}
    rows = [{"ligand": n, "heat": t} for n, t in (("p", 20), ("p", 60), ("q", 20), ("r", 90))]
    study = bo.Study(space, candidates=rows)
    study.add(rows[0], 1)
    study.add(rows[1], 2)
    plots.slices(study, ax=axes())
    asked = pd.DataFrame(model.asked)
    assert set(asked["ligand"]) == {"p", "q"} and asked["heat"].between(20, 60).all()


def test_contours_choose_the_pair_whose_effects_do_not_add(model):
    study = bo.Study({name: bo.Float(-1, 1) for name in "abc"})
    for value in (0, 1):
        study.add(dict.fromkeys("abc", value), value)
    model.mean = lambda point: point["a"] ** 2 + point["b"] * point["c"]
    assert [ax.get_title("left") for ax in plots.contours(study, ax=axes())] == ["b and c"]
    model.mean = lambda point: sum(point.values())
    assert surfaces.chosen_pairs(study, None) == ([("a", "b")], False)


def test_contours_skip_a_pair_that_the_rules_leave_only_lines(model):
    study = bo.Study(dict.fromkeys("abc", bo.Float(0, 1)), rules=["nonzero(a, b) <= 1"])
    for value in (0.5, 1):
        study.add({"a": 0, "b": value, "c": value}, value)
    model.mean = lambda point: sum(point.values())
    assert surfaces.chosen_pairs(study, None) == ([("b", "c")], False)


def test_progress_counts_every_trial_since_the_best():
    study = bo.Study(LINE)
    for k in range(12):
        study.add({"x": k / 12}, abs(k - 2))
    assert "last 9 trials did not" in plots.progress(study, ax=axes()).get_title("left")


def test_a_picture_that_cannot_be_drawn_says_why():
    study = bo.Study(SHARES)
    with pytest.raises(ValueError, match="needs a mixture"):
        plots.triangle(study)
    with pytest.raises(ValueError, match="three of"):
        plots.triangle(bo.Study(SHARES, rules=[SUM]), ["a", "b"])
    with pytest.raises(ValueError, match="must look like"):
        plots.contours(study, ("a", "b"))
    with pytest.raises(ValueError, match="no constraints"):
        plots.limits(study)


def test_the_results_are_set_against_their_limit(model):
    (ax,) = plots.limits(reaction((70, 1), (75, 1.9), (90, 3)), ax=axes())
    drawn = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert drawn["meets the spec"] == [[1, 70], [1.9, 75]] and drawn["ruled out"] == [[3, 90]]
    assert drawn["trial 1"] == [[1.9, 75]] and drawn["limit"][0][0] == 2
    assert "2 of 3 results keep it" in ax.get_title("left")


def test_the_front_shows_or_counts_every_result(model):
    space = LINE | {"size": bo.Fidelity(1, 4)}
    study = bo.Study(space, objectives={"a": "minimize", "b": "minimize"}, constraints=["c <= 0"])
    for k, size in enumerate([4, 4, 1]):
        study.add({"x": k / 4, "size": size}, {"a": k, "b": -k, "c": 1})
    (ax,) = plots.front(study, ax=axes())
    assert ax.lines[0].get_label() == "infeasible" and len(ax.lines[0].get_xdata()) == 2
    assert re.search("0 of 3 results.*\n1 not shown", ax.get_title("left"))


@pytest.mark.slow
def test_the_page_agrees_with_the_study_and_fits_each_outcome_once(tmp_path):
    study = reaction(*((60 + 2 * k + k % 2, 0.2 * k + 0.1) for k in range(14)), seed=0)
    study.to_html(tmp_path / "p.html")
    page = unescape((tmp_path / "p.html").read_text("utf-8"))
    top, advice = page[page.index("<h1>") : page.index("<h2>")], study.recommend()
    mean, lower, upper = wording.estimate(advice.mean, advice.lower, advice.upper)
    assert f"trial {advice.number}:" in top and f"{mean}% (very likely {lower} to {upper})" in top
    assert wording.chance(advice.chance_feasible) in top
    assert not re.search("model|chain|GP|feasible|eligible|interval", top)
    assert analysis_of(study, "yield").limits[0] is analysis_of(study, "impurity").belief
    (ax,) = plots.slices(study.only("yield"), ax=axes())
    assert ax.patches[0].get_x() == pytest.approx(0.475, abs=0.03)  # where impurity passes 2
