"""Tables that could be misread in silence, and workbooks that we write."""

import csv
import io
import math
import os
import shutil
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing

import openpyxl
import optuna
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.extras import require
from bayeszoo.bo.tables import write_csv, write_table

LINE = {"x": bo.Float(0, 1)}


def added(source, space=LINE, **options):
    (study := bo.Study(space)).add_table(source, **options)
    return study.trials


def workbook(path, rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def edited(path, **changes):
    """With those bytes replaced in each part of the workbook."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            for before, after in changes.values():
                content = content.replace(before, after)
            new.writestr(name, content)
    return path


def test_a_formula_needs_its_saved_value(tmp_path):
    rows = [["x", "value", "remark"], [0.5, "=A2*2", "=A2"]]
    path = workbook(tmp_path / "a.xlsx", rows)
    for _ in ("as openpyxl writes it", "with the zeros of XlsxWriter"):
        with pytest.raises(ValueError, match=r"row 2, column 'value'.* Open the workbook"):
            added(path)
        edited(path, zero=(b"<v />", b"<v>0</v>"))
    assert added(edited(path, saved=(b'fullCalcOnLoad="1"', b"")))[0].value == 0
    assert added(workbook(path, rows, B2=7))[0].value == 7  # one in an ignored column is harmless


def test_a_stray_cell_far_to_the_right_takes_no_memory(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["x", "value"], *[[0.5, 1]] * 2000], XFD1="stray")
    added(workbook(tmp_path / "b.xlsx", [["x", "value"]]))  # the imports
    tracemalloc.start()
    assert len(added(path)) == 2000
    assert tracemalloc.get_traced_memory()[1] < 30e6
    tracemalloc.stop()


@pytest.mark.parametrize("mark", ["?", "-", "\N{EN DASH}"])
def test_a_mark_is_neither_a_failure_nor_a_blank(mark):
    study = bo.Study(LINE)
    sheet = study.to_sheet([study.ask()]).assign(value=mark)
    with pytest.raises(ValueError, match=r"row 0, column 'value'.* failed, or .* no result yet"):
        study.tell_table(sheet)
    study.tell_table(sheet, values={"value": {mark: "failed"}})
    assert study.trials[0].state == "failed"


@pytest.mark.parametrize(
    "text",
    [
        "x,value,noise,remark\n0.5,71,5\n",
        "x,value,noise\n0.5,71,5\n0.6,70\n",
        "x,value,noise\n0.5,71,5,\n0.6,,\n",
        "x,value,remark\n0.5,71,5\n0.6,70\n",
    ],
)
def test_a_decimal_comma_in_a_short_row(text, tmp_path):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=r"row 2, column 'value': '71,5' may be one number"):
        added(path)
    assert added(path, decimal=".")[0].value == 71


@pytest.mark.parametrize("label", ["a;=1+1;b", "a\t@x", "a|'-1", 'a;"+1', "a\n=1"])
def test_no_separator_uncovers_a_formula(label, tmp_path):
    path = tmp_path / "a.csv"
    write_csv(pd.DataFrame({"value": [1], "kind": [label]}), path)
    for separator in ",;\t|":
        lines = path.read_text().splitlines()
        cells = [c for row in csv.reader(lines, delimiter=separator) for c in row]
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)
    assert added(path, {"kind": bo.Choice([label, "b"])})[0].params == {"kind": label}


def test_text_stays_text_in_a_workbook(tmp_path):
    labels = ["=1+1", "007", "TRUE", "#N/A", "plain"]
    write_table(pd.DataFrame({"kind": labels, "value": 0.1 + 0.2}), tmp_path / "a.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows(min_row=2))
    assert [(text.value, text.data_type) for text, _ in rows] == [(t, "s") for t in labels]
    assert {number.value for _, number in rows} == {0.1 + 0.2}
    with pytest.raises(ValueError, match="Row 2 of 'note' has 40,000 characters"):
        write_table(pd.DataFrame({"note": ["a" * 40_000]}), tmp_path / "a.xlsx")


def test_a_constraint_that_could_not_be_measured_is_not_met():
    cells = [math.nan, "NaN", "?", "#N/A", None, "", -1]
    trials = added([{"x": 0.5, "value": 0, "constraint_c": cell} for cell in cells])
    assert [trial.feasible for trial in trials] == [False] * 6 + [True]


@pytest.mark.parametrize("cell", ["?", "#N/A", "#DIV/0!", "timeout", "failed"])
def test_a_constraint_that_was_never_measured_still_counts(cell):
    assert not added([{"x": 0.5, "value": 0, "constraint_c": cell}])[0].feasible


def test_a_row_of_units_may_have_marks(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,value,constraint_c\nmm,-,-\n0.5,1,-1\n")
    assert [trial.value for trial in added(path)] == [1]


def test_of_two_columns_with_one_header_either_can_be_chosen(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,x,value\n0.1,0.2,1\n")
    with pytest.raises(ValueError, match=r"columns=\{'x.1': None\}"):
        added(path)
    assert added(path, columns={"x.1": None})[0].params == {"x": 0.1}
    assert added(path, columns={"x.1": "x"})[0].params == {"x": 0.2}


def test_a_name_that_is_both_a_parameter_and_the_objective():
    with pytest.raises(ValueError, match="'yield' is both a parameter and the objective"):
        added([{"x": 0.5, "yield": 3}], LINE | {"yield": bo.Float(0, 9)}, objective="yield")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("names", ["ab", "01", None])
def test_an_optuna_trial_is_feasible_only_with_every_constraint(names, tmp_path):
    told = [(-1, -2), (3, -1), (-1, None), (None, 2), (None, None)][: 5 if names else 2]

    def objective(trial):
        pairs = list(zip(names or (), told[trial.number], strict=False))
        for name, value in pairs[:: (-1) ** trial.number]:
            if value is not None:
                trial.set_constraint(name, value)
        return trial.suggest_float("x", 0, 1)

    limits = None if names else lambda trial: told[trial.number]
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(constraints_func=limits))
    study.optimize(objective, len(told))
    study.trials_dataframe().to_csv(tmp_path / "a.csv")
    (ours := bo.Study(LINE)).add_table(study)
    for source in (study, study.trials_dataframe(), tmp_path / "a.csv", ours.to_frame()):
        trials = added(source)
        assert [t.feasible for t in trials] == [True, False, False, False, False][: len(told)]
        assert trials[1].constraints == dict(zip(names or "01", (3, -1), strict=True))


def searched(storage):
    study = optuna.create_study(storage=storage, study_name="a")
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), 3)
    return [trial.value for trial in study.trials]


def test_an_optuna_journal(tmp_path):
    path, backends = tmp_path / "journal.log", optuna.storages.journal
    values = searched(optuna.storages.JournalStorage(backends.JournalFileBackend(str(path))))
    with path.open("a") as file:
        file.write('{"op_code":4,"wor')  # its writer was killed
    for source in (path, tmp_path):
        assert bo.read_history(source).tasks["a"].values.tolist() == values
    assert list(tmp_path.iterdir()) == [path]


def test_an_optuna_database_whose_writer_was_killed(tmp_path):
    path, crashed = tmp_path / "live.db", tmp_path / "crashed.db"
    values = searched(f"sqlite:///{path}")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE trial_values SET value = 9")
        db.execute("CREATE TABLE filler AS SELECT zeroblob(1000000)")
        for suffix in ("", "-journal"):
            shutil.copy(f"{path}{suffix}", f"{crashed}{suffix}")
    before = crashed.read_bytes()
    assert [trial.value for trial in added(crashed)] == values
    assert crashed.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="needs a share")
def test_a_path_that_starts_like_a_network_share(tmp_path):
    values = searched(f"sqlite:///{tmp_path}/a.db")
    assert [trial.value for trial in added(f"/{tmp_path}/a.db")] == values


def test_an_old_optuna_is_named(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "4.6.0")
    with pytest.raises(ImportError, match=r"needs optuna 5\.1 or later"):
        require("optuna", "optuna", "This")
