"""All that a trial records goes into files, frames and sheets, and comes back."""

import math
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.tables import write_csv

LINE = {"x": bo.Float(0, 1)}
TRADE = {"yield": "maximize", "cost": "minimize"}
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "release" / "gp.db"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def facts(study):
    return repr(
        [
            (t.params, t.state, t.values, t.noise, t.constraints, t.info, t.started, t.finished)
            for t in study.trials
        ]
    )


@pytest.mark.parametrize("route", ["frame", "csv", "xlsx", "study", "file"])
def test_every_field_comes_back(route, tmp_path):
    study = bo.Study(LINE, objectives=TRADE, path=tmp_path / "study.db")
    margins = {"memory": -1.5, "Heat": 0.0}
    study.add({"x": 0.25}, {"yield": 71, "cost": 3.5}, constraints=margins, info={"by": "A"})
    study.add(
        {"x": 0.5},
        {"yield": 9, "cost": math.nan},
        noise={"yield": 2},
        constraints={"Heat": math.nan},
    )
    study.tell(study.ask(fixed={"x": 0.75}), math.nan, info={"by": "=1+1", "runs": 3})
    assert study.trials[0].constraints == margins
    assert study.trials[2].started <= study.trials[2].finished <= datetime.now(UTC)
    source = {"frame": study.to_frame(), "study": study, "file": tmp_path / "study.db"}.get(route)
    if route == "csv":
        write_csv(study.to_frame(), source := tmp_path / "all.csv")
    elif route == "xlsx":
        study.to_frame().replace("=1+1", "B").to_excel(source := tmp_path / "all.xlsx", index=False)
    copy = bo.Study(LINE, objectives=TRADE)
    copy.add_table(source)
    assert [trial.feasible for trial in copy.trials] == [True, False, True]
    if route == "xlsx":  # which holds times to a millisecond
        assert abs(copy.trials[2].started - study.trials[2].started).total_seconds() < 1e-3
    else:
        assert facts(copy) == facts(study)


def test_a_header_is_mapped_to_a_constraint_that_no_trial_has_yet():
    study = bo.Study(LINE)
    table = pd.DataFrame({"x": [0.5], "value": [1.0], "Heat": [2.0], "Who": ["A"]})
    study.add_table(table, columns={"Heat": "constraint_0", "Who": "info_by"})
    assert (study.trials[0].constraints, study.trials[0].info) == ({"0": 2.0}, {"by": "A"})


def test_a_column_that_may_be_a_constraint_is_never_taken_in_silence():
    table = pd.DataFrame({"x": [0.5], "value": [1.0], "Constraint violation": [2.0]})
    with pytest.raises(ValueError, match="'Constraint violation' may be a constraint"):
        (study := bo.Study(LINE)).add_table(table)
    study.add_table(table, columns={"Constraint violation": None})
    assert study.best.value == 1
    report = study.add_table(table.rename(columns={"Constraint violation": "constraint_heat"}))
    assert "is read as a constraint" in str(report) and not study.trials[0].feasible


def test_a_blank_in_a_sheet_says_nothing():
    study = bo.Study(LINE, objectives=TRADE, initial_trials=9)
    sheet = study.to_sheet(study.ask_batch(2))
    sheet.loc[0, list(TRADE)], sheet.loc[2] = [50, 2], [math.nan, 0.5, 60, math.nan]
    told = study.tell_table(sheet)
    assert (told.pending, told.added, told.parts) == ([1, 2], [2], [2])
    sheet.loc[0, "cost"], sheet.loc[2, "cost"] = math.nan, 3
    told = study.tell_table(sheet, correct=True)
    assert (told.unchanged, told.told) == ([0], [2])
    assert study.trials[0].values == {"yield": 50, "cost": 2}


def test_a_constraint_that_is_left_out_is_not_forgotten():
    study = bo.Study(LINE)
    study.add({"x": 0.5}, 1, constraints={"a": -1, "b": 1})
    assert study.tell(0, 1, constraints={"a": -2}, correct=True).constraints == {"a": -2, "b": 1}
    sheet = study.to_sheet([study.ask()]).assign(value=2, constraint_a=-1)
    with pytest.warns(UserWarning, match="'constraint_b' is empty. It was not measured"):
        study.tell_table(sheet)


def test_info_keeps_its_type(tmp_path):
    info = {"a": "007", "b": "1e5", "c": "1,5", "d": 12345678901234567, "e": "true", "f": "'x"}
    (study := bo.Study(LINE)).add({"x": 0.5}, 1, info=info)
    write_csv(study.to_frame(), tmp_path / "all.csv")
    for source in (study.to_frame(), tmp_path / "all.csv"):
        (copy := bo.Study(LINE)).add_table(source)
        assert copy.trials[0].info == info and study.tell_table(source).unchanged == [0]


def test_a_row_with_half_of_its_results_stays_pending():
    study = bo.Study(LINE, objectives=TRADE, seed=0)
    sheet = study.to_sheet(study.ask_batch(3))
    assert list(sheet) == ["number", "x", "yield", "cost"]
    sheet = sheet.assign(**{"yield": [60, 70, 80], "cost": [1, None, "failed"]})
    told = study.tell_table(sheet)
    assert told.pending == told.parts == [1] and "trial 1 stays pending" in str(told.report)
    assert study.tell_table(sheet.assign(cost=[1, 2, "failed"])).unchanged == [0, 2]
    assert [trial.number for trial in study.pareto] == [0, 1]


@pytest.mark.parametrize(
    "cells",
    [
        ["2031-02-03 14:30", "2031-02-20 09:00"],
        ["2031-02-03T15:30+01:00", "2031-02-20T09:00Z"],
        ["03.02.2031 14:30", "20.02.2031 09:00"],
        ["2/3/2031 2:30 PM", "2/20/2031 9:00 AM"],
        ["03/02/2031 14:30", "20/02/2031 09:00"],
        ["3 Feb 2031 14:30", "20 Feb 2031 09:00"],
    ],
)
def test_a_date_is_read_however_it_is_spelled(cells):
    study = bo.Study(LINE)
    study.add_table(pd.DataFrame({"x": [0, 1], "value": [1, 2], "Finished": cells}))
    assert study.trials[0].finished == datetime(2031, 2, 3, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(("cell", "cause"), [("2/3/2031", "may come first"), ("yes", "no date")])
def test_a_date_in_doubt_costs_no_result(cell, cause):
    study = bo.Study(LINE)
    with pytest.warns(UserWarning, match=cause):
        study.add_table(pd.DataFrame({"x": [0], "value": [1], "started": [cell]}))
    assert (study.best.value, study.best.started) == (1, None)


def test_format_1_migrates_at_the_first_write_and_wholly_or_not_at_all(tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    study = bo.Study.open(path)
    before, point = study.trials, study.best.params
    bo.Study(study.space, path=path)
    with pytest.raises(ValueError, match="noise"):
        study.add(point, 1.0, noise=-1)
    assert path.read_bytes() == FORMAT_1.read_bytes()

    refusal = f"WHEN NEW.number = {len(before)} BEGIN SELECT RAISE(ABORT, 'full'); END"
    sql(path, f"CREATE TRIGGER refusal BEFORE INSERT ON trials {refusal}")
    with pytest.raises(OSError, match="full"):
        study.add(point, 1.0)
    assert sql(path, "PRAGMA user_version") == [(1,)]
    assert len(sql(path, "PRAGMA table_info(trials)")) == 3
    sql(path, "DROP TRIGGER refusal")

    added = study.add(point, 1.0)
    assert sql(path, "PRAGMA user_version") == [(3,)]
    assert bo.Study.open(path).trials == [*before, added]


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [(b"71.5", b"77.5", "damaged at trial 1"), (b"4242", b"4243", "settings.*damaged")],
)
def test_one_changed_digit_is_noticed(old, new, where, tmp_path):
    study = bo.Study(LINE, path=(path := tmp_path / "study.db"), seed=4242)
    study.add({"x": 0}, 3.0)
    study.add({"x": 1}, 71.5)
    path.write_bytes(path.read_bytes().replace(b" " + old, b" " + new))
    with pytest.raises(ValueError, match=where):
        bo.Study.open(path)


def test_the_files_of_format_2_open_whole():
    fixtures = FORMAT_1.parents[1]
    front = bo.Study.open(fixtures / "study-v2.db")
    assert front.rules == ["a + b == 1"] and front.objectives["cost"].threshold == 5
    assert front.space["heat"] == bo.Levels([60, 80], guess=80)
    assert front.space["ligand"].descriptors.varying == ["angle"]
    (trial,) = front.pareto
    assert (trial.values, trial.noise) == ({"yield": 71, "cost": 3.5}, {"cost": 0.1})
    assert (trial.constraints, trial.info) == ({"memory": -1.5}, {"by": "A"})
    curves = bo.Study.open(fixtures / "study-v2-curves.db")
    assert curves.space["epochs"] == bo.Fidelity(1, 4, levels=[1, 2, 4], incremental=True)
    assert [(t.state, t.curve) for t in curves.trials] == [
        ("complete", {1: 3, 2: 2, 4: 1}),
        ("stopped", {1: 50}),
    ]
    (moved,) = bo.Study.open(fixtures / "study-v2-moved.db").trials
    assert (moved.params, moved.fixed) == ({"heat": 40, "lot": "b"}, ("lot",))
    assert moved.planned == {"heat": 40.994958858937025, "lot": "b"}
    assert bo.load_model(fixtures / "model-v2-unseen.zip").unseen == {"kind": [1]}
    models = bo.load_model(fixtures / "model-v2-several.zip")
    assert {name: model.direction for name, model in models.items()} == TRADE


@pytest.mark.slow
def test_a_chain_of_an_earlier_default_model_is_replaced(tmp_path):
    """Its state has places for sites that the default has since lost."""
    path = shutil.copy(FORMAT_1.parents[1] / "study-v2-chain.db", tmp_path)
    study = bo.Study.open(path)  # of (x - 0.3)^2 + (y - 0.7)^2
    assert study.predict([{"x": 0.5, "y": 0.5}])["mean"][0] == pytest.approx(0.08, abs=0.03)
    trial = study.ask()
    assert (trial.number, trial.note) == (14, None)
    study.tell(trial, (trial.params["x"] - 0.3) ** 2 + (trial.params["y"] - 0.7) ** 2)
    assert bo.Study.open(path).ask().note is None
