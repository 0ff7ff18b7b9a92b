"""The sheet for the bench: its predictions, reasons and notes, and its workbook."""

import math
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.study.bench import bench_sheet, is_good
from bayeszoo.bo.tables import write_table
from bayeszoo.bo.tables.pool import read_pool

SPACE = {"temp": bo.Float(20, 80, unit="°C")}
YIELD = {"yield": bo.Objective("maximize", unit="%")}
GOOD, INFORMATIVE = "expected to be good", "worth learning about"


def lab(space=SPACE, objectives=YIELD, **arguments):
    return bo.Study(space, objectives=objectives, seed=0, initial_trials=99, **arguments)


def suggested(study, monkeypatch, means=(90, 10, 90), chances=(0.9, 0.9, 0.2)):
    """Three trials, as if a model had suggested them with those predictions of each outcome."""
    trials = study.ask_batch(3)
    everything = [replace(trial, designed=False) for trial in study.trials]
    one = pd.DataFrame({"mean": means, "lower": np.add(means, -5.04), "upper": np.add(means, 5)})
    table = pd.concat(dict.fromkeys(study.outcomes, one), axis=1)
    table["chance_feasible", ""] = chances
    with monkeypatch.context() as patch:
        patch.setattr(bo.Study, "trials", everything)
        patch.setattr(study, "predict_outcomes", lambda rows: table)
        return bench_sheet(study, study.to_sheet(trials))


@pytest.fixture
def explained(monkeypatch):
    study = lab(constraints=["impurity <= 2"])
    study.add({"temp": 50}, {"yield": 60, "impurity": 1})
    return study, suggested(study, monkeypatch)


def test_a_sheet_says_what_is_expected_and_why(explained):
    _, sheet = explained
    assert list(sheet)[:5] == ["number", "temp (°C)", "yield (%)", "impurity", "notes"]
    assert sheet.iloc[1, 5:].to_dict() == {
        "expected yield (%)": 10,
        "95% interval of yield": "5 to 15",
        "expected impurity": 10,
        "95% interval of impurity": "5 to 15",
        "chance of meeting the limits (%)": 90,
        "why": INFORMATIVE,
    }
    assert list(sheet["why"]) == [GOOD, INFORMATIVE, INFORMATIVE]


@pytest.mark.parametrize(
    ("objective", "good", "poor"),
    [
        (bo.Objective("maximize"), 6.5, 5.5),
        (bo.Objective("minimize"), 2.5, 3.5),
        (bo.Objective(target=4.5), 3.5, 2.5),
        (bo.Objective("maximize", threshold=9), 9.5, 8.5),
    ],
)
def test_good_is_the_best_quarter(objective, good, poor):
    results = np.arange(1.0, 9)[:, None]
    assert is_good({"a": objective}, np.array([good]), results)
    assert not is_good({"a": objective}, np.array([poor]), results)
    assert not is_good({"a": objective}, np.array([math.nan]), results)


def test_with_several_objectives_good_is_the_front():
    objectives = {"a": bo.Objective("maximize"), "b": bo.Objective("minimize")}
    results = np.array([[1.0, 1], [5, 5], [0, 9], [0, 8]])
    assert is_good(objectives, np.array([3.0, 3]), results)
    assert not is_good(objectives, np.array([4.0, 6]), results)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_predictions_are_ignored_when_the_sheet_comes_back(explained, tmp_path, suffix):
    study, sheet = explained
    write_table(sheet, path := tmp_path / f"a{suffix}", study.space)
    assert study.tell_table(path).pending == [1, 2, 3]
    write_table(sheet.assign(**{"yield (%)": 71, "impurity": 1}), path, study.space)
    told = study.tell_table(path)
    assert (told.told, told.edited, told.report.notes) == ([1, 2, 3], {}, [])
    added = lab(constraints=["impurity <= 2"]).add_table(path)
    history = bo.read_history(path, SPACE, objective="yield", direction="maximize")
    assert list(history.to_frame()["value"]) == [71] * 3
    for report in (added, history.report, read_pool(path, study.space)[1]):
        assert report.kept == 3 and not report.warnings
        assert not any(word in str(report) for word in ("expected", "why", "hidden"))


@pytest.mark.parametrize(
    "others", [[], ["95% interval of yield", "95% interval of impurity", "why"]]
)
def test_a_prediction_never_stands_for_a_deleted_result(explained, others):
    study, sheet = explained
    with pytest.raises(ValueError, match="no column for the objective") as caught:
        study.tell_table(sheet.drop(columns=["yield (%)", "impurity", *others]))
    assert "Did you mean" not in str(caught.value)
    assert study.tell_table(sheet.drop(columns=["yield (%)", *others]).assign(impurity=1)).parts
    assert [trial.outcomes for trial in study.trials[1:]] == [{"impurity": 1}] * 3


def test_a_prediction_cannot_even_be_mapped_to_a_result(explained):
    study, sheet = explained
    assert not study.tell_table(sheet, columns={"expected yield (%)": "yield"}).told


@pytest.mark.slow
def test_the_users_own_names_come_first(monkeypatch):
    space = {"why": bo.Choice(["a", "b"]), "notes": bo.Int(0, 9), "number": bo.Int(0, 9, unit="g")}
    study = lab(space, YIELD | {"Expected yield": bo.Objective("maximize", unit="%")})
    sheet = suggested(study, monkeypatch)
    assert {"why*", "notes*", "params_number (g)", "expected yield* (%)"} < set(sheet)
    assert not study.tell_table(sheet.drop(columns="Expected yield (%)")).parts
    told = study.tell_table(
        sheet.assign(**{"yield (%)": 1, "Expected yield (%)": 2, "notes*": "ok"})
    )
    assert (told.edited, told.report.notes) == ({}, [])
    assert (study.trials[0].values, study.trials[0].info) == (
        {"yield": 1, "Expected yield": 2},
        {"notes": "ok"},
    )


def test_the_design_and_the_queue_need_no_prediction(tmp_path, monkeypatch):
    monkeypatch.setattr(bo.Study, "predict_outcomes", lambda *_: pytest.fail("It predicted."))
    (study := lab(path=tmp_path / "s.db")).enqueue({"temp": 30})
    trials = study.ask_batch(2)
    sheet = bo.Study.open(tmp_path / "s.db").write_sheet(trials, tmp_path / "a.csv")
    assert list(sheet) == ["number", "temp (°C)", "yield (%)", "notes", "why"]
    assert list(sheet["why"]) == ["queued", "design"]


def test_a_sheet_is_written_though_predicting_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(bo.Study, "predict_outcomes", lambda *_: 1 / 0)
    trial = replace((study := lab()).ask(), designed=False)
    monkeypatch.setattr(bo.Study, "trials", [trial])
    with pytest.warns(UserWarning, match="no predictions. division by zero"):
        study.write_sheet([trial], tmp_path / "a.csv")
    assert study.tell_table(tmp_path / "a.csv").pending == [0]


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_the_models_own_numbers_are_on_the_sheet(quadratic, tmp_path, sign):
    direction = "maximize" if sign > 0 else "minimize"
    study = bo.Study(SPACE, direction=direction, model=quadratic, seed=0)
    for temp in range(20, 81, 8):
        study.add({"temp": temp}, -sign * (temp - 48) ** 2 / 10)
    sheet = study.write_sheet([study.ask(), study.ask(fixed={"temp": 78})], tmp_path / "a.xlsx")
    predicted = study.predict(sheet)
    assert list(sheet["expected value"]) == pytest.approx(list(predicted["mean"]), abs=0.5)
    ends = [float(end) for end in sheet["95% interval of value"].iloc[0].split(" to ")]
    assert ends == pytest.approx(list(predicted.iloc[0][["lower", "upper"]]), abs=0.5)
    assert list(sheet["why"]) == [GOOD, INFORMATIVE]


def test_notes_are_kept_as_text_whatever_the_state(tmp_path):
    study = lab()
    sheet = study.write_sheet(study.ask_batch(3), path := tmp_path / "a.csv")
    sheet = sheet.assign(**{"yield (%)": [71, None, "failed"], "notes": [3, "=1; -2\nhazy", None]})
    assert study.tell_table(sheet).noted == [0, 1]
    expected = [{"notes": "3"}, {"notes": "=1; -2\nhazy"}, {}]
    assert [trial.info for trial in study.trials] == expected
    for name in ("a.csv", "a.xlsx"):
        write_table(study.to_frame(), path := tmp_path / name)
        assert not study.tell_table(path).noted
        (copy := lab()).add_table(path)
        assert [trial.info for trial in copy.trials] == expected[::2]
    assert study.write_sheet(study.trials[1:2], path)["notes"].item() == "=1; -2\nhazy"


def test_notes_from_several_copies_add_up():
    (study := lab()).tell(study.ask(), 71)

    def after(notes, correct=False):
        study.tell_table([{"number": 0, "yield": 71, "Notes": notes}], correct=correct)
        return study.trials[0].info["notes"]

    assert [after("hazy"), after("hazy, filtered"), after("hazy")][1:] == ["hazy, filtered"] * 2
    assert {after(text) for text in ("rerun", "rerun", "")} == {"hazy, filtered | rerun"}
    assert after("ok", correct=True) == "ok"
    for text in ("broken vial", "not ok", "no", "1.5", "1", "ok | broken vial"):
        after(text)
    assert after("") == "ok | broken vial | not ok | no | 1.5 | 1"


def test_a_workbook_offers_every_option_as_text(tmp_path):
    options = ["=1+1", '2,6-"lutidine"', "1-2", *(f"ligand {k} " + "x" * 20 for k in range(20))]
    space = SPACE | {"ligand": bo.Choice(options), "conc": bo.Levels([0.057, 0.1], unit="M")}
    (study := lab(space)).write_sheet(study.ask_batch(2), path := tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(path)
    page, lists = book.worksheets
    offered = {
        str(rule.sqref): [cell for (cell,) in lists[rule.formula1.split("!")[1]]]
        for rule in page.data_validations.dataValidation
    }
    assert [(cell.value, cell.data_type) for cell in offered["C2:C3"]] == [
        (o, "s") for o in options
    ]
    assert [cell.value for cell in offered["D2:D3"]] == [0.057, 0.1]
    assert [cell.fill.fill_type is not None for cell in page[2]] == [
        *[False] * 4,
        True,
        True,
        False,
    ]
    assert (page.freeze_panes, lists.sheet_state, page["C2"].number_format) == ("B2", "hidden", "@")
    assert page.column_dimensions["C"].width > len(options[-1])
    lists.sheet_state = "visible"
    book.save(path)
    assert study.tell_table(path).report.notes == []


@pytest.mark.slow
def test_the_digits_that_a_workbook_shows_are_the_same_trials(tmp_path):
    space = dict.fromkeys("abc", bo.Float(0, 100)) | SPACE | {"salt": bo.Float(1e-4, 1, log=True)}
    study = lab(space, rules=["a + b + c == 100"])
    sheet = study.write_sheet(study.ask_batch(4), path := tmp_path / "a.xlsx")
    rows = list(openpyxl.load_workbook(path).active.iter_rows(min_row=2, min_col=2, max_col=6))
    assert [cell.number_format for cell in rows[0][:4]] == ["0.0", "0.0", "0.0", "0.00"]
    assert study.tell_table(sheet[:2].assign(**{"yield (%)": 1})).told == [0, 1]
    sheet.iloc[:, 1:6] = [[round(c.value, len(c.number_format) - 2) for c in row] for row in rows]
    told = study.tell_table(sheet.assign(**{"yield (%)": 1}))
    assert (told.unchanged, told.told, told.ineligible) == ([0, 1], [2, 3], {})
