"""The pictures show the study's own numbers, in the user's names and units."""

import io
import math
import pickle
import re

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from bayeszoo import bo, inference, models
from bayeszoo.bo import plots
from bayeszoo.bo.problems import FAMILIES
from bayeszoo.inference.predict.predictive import Predictive

# A name that mathtext cannot parse, a log scale, and a parameter that the best trial lacks.
SPACE = {
    "$a_^$": bo.Int(0, 9),
    "rate": bo.Float(1e-3, 1, log=True),
    "extra": bo.Float(0, 1, when={"$a_^$": [0, 1]}),
}
SINGLE = [plots.progress, plots.interactions, plots.leave_one_out, plots.history_help]


def score(params):
    return 1000 + params["$a_^$"] * (4 - (math.log10(params["rate"]) + 1.5) ** 2)


def axes():
    return Figure().add_subplot()


def heading(ax):
    return ax.get_title("left")


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()


def told(values, **options):
    study = bo.Study({"x": bo.Float(0, 1)}, **options)
    for index, value in enumerate(values):
        study.add({"x": index / 100}, value)
    return study


@pytest.fixture(scope="module")
def study():
    return bo.maximize(score, SPACE, budget=24, initial_trials=99)


@pytest.fixture(scope="module")
def learned():
    family = FAMILIES["forrester"]
    history = bo.read_history(family.history(24), family.space, direction="minimize", task="task")
    return bo.learn(history, settings=inference.TrainingSettings(steps=400, scaling="shared"))


def test_progress_follows_the_direction_and_marks_what_cannot_be_best():
    study = told([], direction="maximize")
    for value, margin in ((1, 0), (3, 0), (math.nan, 0), (2, 0), (4, 1)):
        study.add({"x": 0.5}, value, constraints=[margin])
    ax = plots.progress(study, ax=axes())
    assert drawn(ax, "best so far")[:, 1].tolist() == [1, 3, 3, 3, 3]
    assert drawn(ax, "failed")[:, 0].tolist() == [2]
    assert drawn(ax, "infeasible").tolist() == [[4, 4]]
    assert "3, in trial 1" in heading(ax) and "did not improve" in heading(ax)


@pytest.mark.parametrize("wild", [1e3, 1e50, math.inf])
def test_a_wild_result_does_not_flatten_the_rest(wild):
    ax = plots.progress(told([1, 2, wild, 1.5, 0.5, 0.7]), ax=axes())
    assert 0 < ax.get_ylim()[0] < 0.5 and 2 < ax.get_ylim()[1] < 3
    assert drawn(ax, "off the scale")[:, 0].tolist() == [2]


@pytest.mark.parametrize("values", [[], [1], [2, 2, 2], [math.nan] * 2, [math.inf]])
def test_with_nothing_to_model_the_page_says_so(values):
    page = plots.overview(told(values), figure=Figure())
    page.draw_without_rendering()
    assert sum("results" in text.get_text() for ax in page.axes for text in ax.texts) >= 3


@pytest.mark.parametrize("picture", SINGLE)
def test_each_picture_returns_its_axes_or_opens_a_figure(picture):
    pyplot.switch_backend("agg")
    ax = axes()
    assert picture(told([]), ax=ax) is ax and not pyplot.get_fignums()
    assert picture(told([])).figure is pyplot.gcf()
    pyplot.close("all")


def test_interactions_find_the_pair(study):
    ax = plots.interactions(study, ax=axes())
    assert [label.get_text() for label in ax.get_yticklabels()] == list(SPACE)
    assert ax.images[0].get_array()[0, 1] > 0.9


def test_interactions_of_a_model_without_a_partition_come_from_its_predictions(study, monkeypatch):
    monkeypatch.setattr(Predictive, "partitions", lambda *_: None)  # spares a second model
    shares = plots.interactions(study, ax=axes()).images[0].get_array()
    assert shares[0, 1] > 3 * max(shares[0, 2], shares[1, 2])


def test_slices_pass_through_the_best_trial_in_the_users_units(study):
    _, rate, extra = plots.slices(study, ax=axes())
    x, mean = rate.lines[0].get_data()
    assert rate.get_xscale() == "log" and (x[0], x[-1]) == (1e-3, 1)
    points = [study.best.params | {"rate": r} for r in x]
    assert mean == pytest.approx(study.predict(points)["mean"].tolist(), abs=0.01)
    assert np.mean(np.abs(mean - list(map(score, points)))) < 1.5
    assert rate.lines[-1].get_xydata().tolist() == [[study.best.params["rate"], study.best.value]]
    assert extra.get_xlabel() == "extra\n(if $a_^$ = 0)"


def test_slices_use_the_callers_axes_and_name_a_fault(study):
    given = Figure().subplots(1, 2)
    assert list(plots.slices(study, ["extra", "rate"], ax=given)) == list(given)
    with pytest.raises(ValueError, match="3 panels, but `ax` holds 2"):
        plots.slices(study, ax=given)
    with pytest.raises(ValueError, match="Did you mean 'rate'"):
        plots.slices(study, ["rat"])


def test_leave_one_out_sets_each_result_against_a_close_prediction(study):
    value, mean = drawn(plots.leave_one_out(study, ax=axes()), "within the interval").T
    assert len(value) >= 20 and set(value) <= {trial.value for trial in study.trials}
    assert np.corrcoef(value, mean)[0, 1] > 0.9


def test_the_page_renders_and_leaves_the_study_alone(study):
    before = study.trials
    page = plots.overview(study, figure=Figure())
    page.savefig(io.BytesIO())
    assert len(page.axes) == 3 + len(SPACE) and study.trials == before


def limited(**options):
    """Trial 2 is the best, as 3 and 4 are too impure. Trial 5 has been told only its impurity."""
    wanted = {"objectives": {"yield": "maximize"}, "constraints": ["`$i_^$` <= 2"]}
    study = bo.Study({"x": bo.Float(0, 1)}, **wanted, cost="price", seed=0, **options)
    for k in range(5):
        study.add({"x": k / 5}, {"yield": 10 + k, "$i_^$": 0.8 * k, "price": 3 + k})
    study.enqueue({"x": 1})
    study.tell(study.ask(), {"$i_^$": 4})
    return study


def test_progress_of_a_limited_outcome_and_of_the_cost():
    study = limited()
    ax = plots.progress(study.only("$i_^$"), ax=axes())
    assert drawn(ax, "limit")[:, 1].tolist() == [2, 2] and ax.get_ylabel() == "$i_^$ (at most 2)"
    assert drawn(ax, "infeasible")[:, 0].tolist() == [3, 4]
    assert drawn(ax, "pending").tolist() == [[5, 4]] and "3 of 6 results keep it" in heading(ax)
    assert "25 in 5 trials" in heading(plots.progress(study.only("price"), ax=axes()))


def test_a_margin_keeps_its_limit_and_a_far_limit_flattens_nothing():
    study = told([])
    for margin in (-3, -2, 1):
        study.add({"x": 0.5}, 1, constraints=[margin])
    ax = plots.progress(study.only("0"), ax=axes())
    assert ax.get_ylabel() == "margin 0 (at most 0)" and drawn(ax, "infeasible").tolist() == [
        [2, 1]
    ]
    ax = plots.progress(told([1, 2], constraints=["0 < value < 1000"]), ax=axes())
    assert ax.get_ylabel() == "value (lower is better; 0 to 1000)" and ax.get_ylim()[1] < 3


def test_the_table_has_each_outcome_once_and_a_pending_trials_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(plots.canvas, "why_no_model", lambda *_: "None is needed.")
    limited().to_html(tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text("utf-8")
    headers = re.findall("<button>(.*?)</button>", page)
    assert headers == ["number", "state", "yield", "$i_^$", "price", "x", "note"]
    cells = re.findall("<td.*?>(.*?)</td>", page)[-len(headers) :]
    assert cells[:5] == ["5", "pending", "awaited", "4", "awaited"]
    assert "Limits: `$i_^$` &lt;= 2." in page and "Cost so far: price = 25." in page


@pytest.mark.slow
def test_a_limited_outcome_is_sliced_through_the_studys_best_trial():
    study = limited()
    page = plots.overview(study, figure=Figure())
    page.savefig(io.BytesIO())
    impurity, price = page.axes[5], page.axes[7]
    assert drawn(impurity, "limit")[0, 1] == 2 and price.get_ylabel() == "price"
    (star,) = (line for line in impurity.lines if line.get_marker() == "*")
    assert star.get_xydata().tolist() == [[0.4, 1.6]]
    assert pickle.loads(pickle.dumps(study.only("price"))).best.number == 0


def two_lines(x):
    slope = numpyro.sample("slope", dist.Normal(0, 10))
    numpyro.sample("gain", dist.Normal(slope * x[:, 0], 0.01))
    numpyro.sample("loss", dist.Normal(slope * x[:, 0], 1))


@pytest.mark.slow
def test_pictures_under_one_noisy_model_agree_with_the_study(tmp_path):
    objectives = {"gain": bo.Objective("maximize", threshold=1.5), "loss": "minimize"}
    study = bo.Study({"x": bo.Float(0, 1)}, objectives=objectives, model=two_lines, seed=0)
    for x, error in ((0.2, 1), (0.5, -1), (0.5, 0), (0.8, 1), (1.0, -1)):
        study.enqueue({"x": x})
        study.report(trial := study.ask(), 1, {"gain": 4 * x, "loss": 9})
        study.tell(trial, {"gain": 5 * x, "loss": 5 * x + error})
    x, mean = plots.slices(study.only("loss"), ax=axes())[0].lines[0].get_data()
    assert mean == pytest.approx(5 * x, abs=0.02)  # only the other outcome is so exact

    (ax,) = plots.front(study, ax=axes())
    first, *others = ([*trial.values.values()] for trial in study.pareto)
    assert drawn(ax, "front, beyond a threshold").tolist() == [first]
    assert drawn(ax, "front").tolist() == others and len(others) == 3
    assert plots.progress(study, ax=axes()).lines[0].get_ydata()[-1] == study.hypervolume()
    study.to_html(tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text("utf-8")
    assert page.count("worth finishing") == 2 and page.count("complete, beyond a threshold") == 1

    copy, before = study.only("loss"), study.predict([{"x": 1}], objective="loss")
    study.add({"x": 1}, {"gain": 6, "loss": 6})
    assert copy.predict([{"x": 1}]).equals(before)


def test_a_copy_for_another_outcome_does_not_take_the_site_objective():
    def model(x):
        two_lines(x)
        numpyro.deterministic("objective", x[:, 0])

    wanted = {"objectives": {"gain": "maximize"}, "constraints": ["loss <= 1"]}
    study = bo.Study({"x": bo.Float(0, 1)}, **wanted, model=model)
    copy = study.only("loss")
    copy.add({"x": 0.5}, {"loss": 0})
    assert study.only("gain").has_objective_site and not copy.has_objective_site


def test_embeddings_have_one_cdf_a_dimension(learned):
    *curves, _ = plots.embeddings(learned, ax=axes()).lines
    assert len(curves) == learned.embeddings.shape[1]
    assert curves[0].get_xdata()[1:-1] == pytest.approx(np.sort(learned.embeddings[:, 0]))
    with pytest.raises(TypeError, match=r"bo\.learn"):
        plots.embeddings(models.GP())


@pytest.mark.slow
def test_the_prediction_closes_in_on_a_new_task(learned):
    task = FAMILIES["forrester"].task(0)
    first, last = plots.adaptation(learned, task, counts=(0, 16), ax=axes())
    errors = [
        np.abs(ax.lines[0].get_ydata() - ax.lines[1].get_ydata()).mean() for ax in (first, last)
    ]
    assert errors[1] < errors[0] / 4
    assert (heading(last), len(last.lines[2].get_xdata())) == ("After 16 points", 16)


def test_a_learned_models_page_says_whether_the_history_helped(learned):
    task, study = FAMILIES["forrester"].task(0), bo.Study(learned.space, model=learned, seed=0)
    for x in np.linspace(0, 1, 8):
        study.add({"x0": x}, task({"x0": x}))
    text = heading(plots.overview(study, figure=Figure()).axes[3])
    assert text.startswith("Did the history help?")
    assert float(text.split("rank correlation ")[1]) > 0.5
