"""The zoo's latent GPs in a study, and what a study tells a model beside the results."""

import json

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bayeszoo import bo, models
from bayeszoo.bo.cli import main
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.inference.checks import checks
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows

pytestmark = pytest.mark.usefixtures("unoptimised")

LINE = {"x": bo.Float(0, 1)}
GRID = pd.DataFrame({"x": np.linspace(0, 1, 21)})


def rates(*rows, **options):
    study = bo.Study(LINE, model="RateGP", direction="maximize", seed=0, **options)
    for x, won, shown in rows:
        study.add({"x": x}, won, info={"shown": shown})
    return study


@pytest.mark.parametrize("model", [models.RateGP(), models.CountGP(), models.RobustGP()])
@pytest.mark.slow
def test_they_are_padded(model):
    rows = Rows(GRID.to_numpy(), None, {}, {"shown": np.arange(21) + 5})
    with numerics():
        target = checks.prepare(model, rows, (0,))
        assert checks.may_pad(target, rows, 32)


@pytest.mark.slow
def test_rates_of_none_and_of_all_and_a_point_told_twice():
    study = rates((0.1, 0, 5000), (0.9, 5000, 5000), (0.5, 40, 100), (0.5, 55, 100), (0.3, 3, 90))
    table = study.predict(GRID)
    assert ((table >= 0) & (table <= 1)).all(axis=None)
    assert table["mean"][[2, 10, 18]].tolist() == pytest.approx([0, 0.475, 1], abs=0.02)
    assert study.ask().note is None


@pytest.mark.slow
def test_all_zeros():
    table = rates(*((x, 0, 200) for x in np.linspace(0, 1, 6))).predict(GRID)
    assert table["lower"].min() >= 0 and table["upper"].max() < 0.02


def test_one_of_one_says_far_less_than_80_of_200():
    study = rates((0.0, 1, 1), (1.0, 80, 200))
    width = study.predict(GRID).eval("upper - lower")
    assert width[0] > 4 * width[20]
    assert width[20] == pytest.approx(3.92 * (0.4 * 0.6 / 200) ** 0.5, rel=0.2)


@pytest.mark.parametrize(
    ("value", "told", "message"),
    [
        (7, {"info": {"shown": 5}}, "cannot give the result 7 with shown = 5"),
        (0.4, {"info": {"shown": 5}}, "whole number"),
        (-1, {"info": {"shown": 5}}, "cannot give"),
        (3, {}, "needs a number 'shown'.*missing"),
        (3, {"info": {"shown": "many"}}, "it is 'many'"),
        (3, {"info": {"shown": 5, "who": object()}}, "'who'"),
        (3, {"info": {"shown": 5}, "noise": 1}, "Gaussian"),
    ],
)
def test_what_cannot_be_is_refused_when_told(value, told, message):
    study = rates()
    trial = study.ask()
    with pytest.raises((TypeError, ValueError), match=message):
        study.tell(trial, value, **told)
    assert study.tell(trial, float("nan")).state == "failed"


def test_a_table_is_checked_against_the_model_too():
    study, table = rates(), pd.DataFrame({"x": [0.1, 0.2], "value": [1, 7], "Shown": [5, 5]})
    with pytest.raises(ValueError, match=r"row 1.*7 with shown = 5"):
        study.add_table(table)
    with pytest.raises(ValueError, match="Gaussian"):
        study.add_table(table[:1].assign(noise=1))
    study.add_table(table[:1])
    assert [trial.info for trial in study.trials] == [{"shown": 5}]


@pytest.mark.slow
def test_the_shell_and_the_plots_lead_with_the_recommendation(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rates((0.1, 37, 200), (0.9, 40, 900), path="study.db")
    assert main(["ask", "study.db", "-o", "batch.csv"]) == 0
    sheet = pd.read_csv("batch.csv")
    sheet.assign(value=1, info_shown=50).to_csv("batch.csv", index=False)
    assert main(["tell", "study.db", "batch.csv"]) == 0
    assert (
        main(["add", "study.db", "x=1", "--value", "2", "--info", "shown=80", "--info", "by=A"])
        == 0
    )
    assert main(["status", "study.db"]) == 0
    printed = capsys.readouterr().out
    assert "Recommended: trial 0" in printed and "est is" not in printed and "Best" not in printed
    main(["export", "study.db", "--json"])
    told = [trial["info"] for trial in json.loads(capsys.readouterr().out)]
    assert told[2:] == [{"shown": 50}, {"shown": 80, "by": "A"}]

    study = bo.Study.open("study.db")
    assert study.best.number == 1
    assert "Trial 0 is recommended" in bo.plots.progress(
        study, ax=Figure().add_subplot()
    ).get_title("left")
    (panel,) = bo.plots.slices(study, ax=Figure().add_subplot())
    assert panel.lines[-1].get_xydata()[0] == pytest.approx([0.1, study.recommend().mean])
    assert study.recommend().mean == pytest.approx(37 / 200, abs=0.027)  # its standard error


@pytest.mark.slow
def test_a_rate_is_optimised_whatever_the_number_of_attempts():
    rng = np.random.default_rng(0)

    def campaign(params):
        shown = int(900 - 800 * params["x"])  # so the most successes lie at the wrong end
        rate = 0.1 + 0.2 * np.exp(-(((params["x"] - 0.8) / 0.15) ** 2))
        return {"value": rng.binomial(shown, rate), "info": {"shown": shown}}

    trials = rates().optimize(campaign, 16).trials
    assert np.median([abs(trial.params["x"] - 0.8) for trial in trials[-8:]]) < 0.08


@pytest.mark.slow
def test_counts_get_intervals_of_whole_numbers_from_zero():
    study = bo.Study(LINE, model="CountGP", seed=0)
    for x in GRID["x"]:
        study.add({"x": x}, round(0.3 + 12 * x**2))
    table = study.predict(GRID.iloc[[0, 20]])
    assert table["mean"].tolist() == pytest.approx([0.3, 12.3], rel=0.3, abs=0.4)
    assert table["lower"].iloc[0] == 0 and table["upper"].iloc[1] in range(16, 30)
    left_out = study.leave_one_out()
    assert left_out["lower"].min() == 0
    assert left_out.eval("lower <= value <= upper").all()


@pytest.mark.slow
def test_an_outlier_does_not_bend_the_robust_model():
    study = bo.Study(LINE, model="RobustGP", seed=0)
    for row, x in enumerate(GRID["x"]):
        study.add({"x": x}, np.sin(5 * x) - 4 * (row == 6))
    assert study.predict(GRID)["mean"][6] == pytest.approx(np.sin(1.5), abs=0.1)
    assert study.recommend().params["x"] == pytest.approx(0.95, abs=0.06)


def test_a_model_that_fails_warns_once_with_the_cause():
    def positive(x, y=None):  # a latent moves its support, so no result is refused when told
        numpyro.sample("y", dist.Pareto(numpyro.sample("least", dist.Uniform(0, 0.1)), 3), obs=y)

    with pytest.warns(UserWarning, match="model failed.*cannot take the value -2 of row") as caught:
        study = bo.minimize(lambda p: 1 if p["x"] < 0.5 else -2, LINE, 8, model=positive)
    assert len(caught) == 1
    assert study.trials[-1].note.startswith("Fallback")


@pytest.mark.parametrize("raw", [False, True])
def test_params_are_what_the_user_told(raw):
    space = {
        "kind": bo.Choice(["a", "b"]),
        "rate": bo.Float(1e-9, 10, log=True),
        "depth": bo.Int(1, 1000, when={"kind": ["b"]}),
        "heat": bo.Float(273.15, 400, step=0.1),
        "fixed": bo.Float(7, 7),
    }
    points = [
        {"kind": "b", "rate": 3e-7, "depth": 333, "heat": 300.25, "fixed": 7},
        {"kind": "a", "rate": 50.0, "heat": 1.5, "fixed": 7},
    ]
    encoding = Encoding(Space(space), raw=raw)
    found = encoding.values(encoding.columns(encoding.codes(points)))
    assert found.pop("depth")[0] == 333
    assert {name: column.tolist() for name, column in found.items()} == {
        "kind": [1, 0],
        "rate": [3e-7, 50],
        "heat": [300.25, 1.5],
        "fixed": [7, 7],
    }
