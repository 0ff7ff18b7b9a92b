"""A batch's round trip through a spreadsheet, and tables of earlier results."""

import csv
import io
import sys
from pathlib import Path

import openpyxl
import pytest

from bayeszoo import bo
from bayeszoo.bo.cli import main

HEADER = "number,temp,time,solvent,salt,value\n"


@pytest.fixture
def rows(shell, study):
    return list(csv.DictReader(io.StringIO(shell("ask s.db -n 8 --csv"))))


def save(rows, encoding="utf-8", delimiter=","):
    with Path("batch.csv").open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def trials(path="s.db"):
    return bo.Study.open(path).trials


def test_results_are_told_and_blanks_stay_pending(shell, rows):
    asked = [trial.params for trial in trials()]
    for row, value in zip(rows, ["71.5", "", "failed", "-3", "85%", "", "0", "12"], strict=True):
        row["value"] = value
    save(rows[::-1])
    told = shell.json("tell s.db batch.csv")
    assert (sorted(told["pending"]), len(told["told"]), told["edited"]) == ([1, 5], 6, {})
    assert [t.value for t in trials()] == [71.5, None, None, -3, 85, None, 0, 12]
    assert [t.state for t in trials()[:3]] == ["complete", "pending", "failed"]
    assert [trial.params for trial in trials()] == asked

    rows[1]["value"] = "2"  # the next day, in the same sheet
    save(rows)
    assert "Told 1, added 0, already known 6, still pending 1." in shell("tell s.db batch.csv")
    left = csv.DictReader(io.StringIO(shell("export s.db --pending")))
    assert list(left) == [rows[5]]


def test_edited_conditions_replace_the_suggested_ones(shell, rows):
    wet = next(row for row in rows[2:] if row["solvent"] == "water")
    rows[0] |= {"temp": "25", "value": "1"}
    rows[1] |= {"temp": "26"}
    wet |= {"solvent": "dmso", "value": "3"}
    save(rows)
    assert "Trial 0 now has temp = 25." in shell("tell s.db batch.csv")
    first, second, changed = (trials()[int(row["number"])] for row in (*rows[:2], wet))
    assert (first.params["temp"], first.value) == (25, 1)
    assert (second.params["temp"], second.state) == (26, "pending")
    assert changed.params["solvent"] == "DMSO" and "salt" not in changed.params


def test_a_sheet_saved_in_another_locale_has_no_edits(shell, rows):
    asked = [trial.params for trial in trials()]
    for row in rows:
        row["value"] = "1.5"
        for name in ("temp", "salt", "value"):  # a spreadsheet saves the digits that it shows
            row[name] = row[name] and f"{float(row[name]):.9g}".replace(".", ",")
    save(rows, "utf-16", ";")
    shell("tell s.db batch.csv")
    assert [(t.params, t.value) for t in trials()] == [(params, 1.5) for params in asked]


def test_a_workbook_with_a_title_and_its_own_header_for_the_result(shell, rows):
    book = openpyxl.Workbook()
    for cells in (["Tuesday's batch"], [], ["Number", "Yield"], [3, 40.5], [1, 7]):
        book.active.append(cells)
    book.save("batch.xlsx")
    assert "--objective" in shell.error("tell s.db batch.xlsx")
    shell("tell s.db batch.xlsx --objective yield")
    assert [t.value for t in trials()[:4]] == [None, 7, None, 40.5]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"value": "trace"}, "row 5, column 'value': 'trace' is not a number"),
        ({"solvent": "DMF"}, "--label 'solvent' 'DMF' VALUE"),
        ({"solvent": "water", "salt": ""}, "row 5: Parameter 'salt' is missing"),
        ({"number": "40"}, "row 5: There is no trial 40"),
        ({"number": "1.5"}, "whole number"),
        ({"number": "0"}, "also in batch.csv, row 2"),
    ],
)
def test_one_bad_row_records_nothing(shell, rows, edit, words):
    before = trials()
    saltless = next(row for row in rows[3:] if not row["salt"])
    rows = [row | {"value": "1"} for row in (*rows[:3], saltless)]
    save([*rows[:3], rows[3] | edit])
    assert words in shell.error("tell s.db batch.csv")
    assert trials() == before


def test_a_changed_result_needs_correct(shell, rows):
    save([rows[0] | {"value": "1"}])
    shell("tell s.db batch.csv")
    save([rows[0] | {"value": "2"}])
    assert "row 2: Trial 0 is already complete" in shell.error("tell s.db batch.csv")
    shell("tell s.db batch.csv --correct")
    assert trials()[0].value == 2


def test_a_row_without_a_number_is_an_extra_experiment(shell, rows):
    Path("batch.csv").write_text(HEADER + ",30,10,DMSO,,5\n,31,10,DMSO,,\n")
    told = shell.json("tell s.db batch.csv")
    assert told["added"] == [8]
    assert told["skipped"] == {"it has neither a number nor a result": ["batch.csv, row 3"]}
    assert shell.json("tell s.db batch.csv")["unchanged"] == [8]


def test_without_the_number_column_rows_go_by_their_conditions(shell, rows):
    del rows[6]["number"]
    save([rows[6] | {"value": "4"}])
    assert shell.json("tell s.db batch.csv")["told"] == [6]
    save([rows[6] | {"temp": "21", "value": "4"}])
    assert "bayeszoo add" in shell.error("tell s.db batch.csv")


def test_noise_and_constraints_are_columns(shell, rows):
    save([rows[0] | {"value": "1", "noise": "0.1", "constraint_0": "-2"}])
    shell("tell s.db batch.csv")
    assert (trials()[0].noise, trials()[0].constraints) == (0.1, {"0": -2})
    assert shell("ask s.db --csv").splitlines()[0].endswith("value,constraint_0,noise,notes,why")


def test_text_stays_text_and_comes_back_unchanged(shell):
    options = ["=1+1", "-x", "1-2", "007", 7, "TRUE", True, None, "None", "a;b", "é", ""]
    bo.Study({"value": bo.Choice(options)}, path="s.db", seed=0, initial_trials=99)
    shell(f"ask s.db -n {len(options)} -o batch.csv")
    asked = repr([trial.params for trial in trials()])
    rows = list(csv.DictReader(Path("batch.csv").read_text("utf-8-sig").splitlines()))
    assert {"'=1+1", "'-x", "'1-2", "'007", "'TRUE"} < {row["params_value"] for row in rows}
    save([row | {"value": "1"} for row in rows])
    assert shell.json("tell s.db batch.csv")["edited"] == {}
    assert repr([trial.params for trial in trials() if trial.value == 1]) == asked


def test_an_export_is_added_to_another_study_as_it_was(shell, rows):
    for line in ("0 1.25 --noise 0.5", "1 failed", "2 inf", "3 0.30000000000000004"):
        shell(f"tell s.db {line}")
    shell("drop s.db 4")
    shell("export s.db -o all.csv")
    shell("init t.db space.toml")
    report = shell.json("add t.db all.csv")
    assert report["added"] == 4 and sum(map(len, report["skipped"].values())) == 4
    assert trials("t.db") == trials()[:4]
    assert shell.json("tell s.db all.csv")["told"] == []


def test_add_maps_headers_and_labels_and_notices_a_second_time(shell, study):
    table = "Temp /°C;Time;Solvent;Yield\n30,5;10;DMSO (4);trace\n40;20;DMSO;85%\n"
    Path("old.csv").write_text(table, encoding="cp1252")
    line = "add s.db old.csv --objective yield --label yield trace 0"
    assert "--column 'Temp /°C' 'temp'" in shell.error(line)
    mapped = ["--column", "Temp /°C", "temp", "--label", "solvent", "DMSO (4)", "DMSO"]
    assert "Kept 2 rows" in shell(line, *mapped)
    assert [(t.params["temp"], t.value) for t in trials()] == [(30.5, 0), (40, 85)]
    assert "--again" in shell.error(line, *mapped)
    shell(line, *mapped, "--again")
    assert len(trials()) == 4


def test_add_says_which_rows_lack_a_parameter(shell, study):
    Path("old.csv").write_text("temp,time,solvent,value\nn/a,10,DMSO,1\n40,20,DMSO,0\n")
    assert list(shell.json("add s.db old.csv")["partial"].values()) == [["old.csv, row 2"]]
    assert shell.json("status s.db")["best"]["number"] == 1


def test_the_name_of_the_output_decides_its_format(shell, study):
    shell("ask s.db -n 2 -o batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    book.active.cell(2, [cell.value for cell in book.active[1]].index("value") + 1, 71.5)
    book.save("batch.xlsx")
    assert shell.json("tell s.db batch.xlsx")["told"] == [0]
    shell("export s.db -o all.tsv")
    assert Path("all.tsv").read_text().startswith("number\tstate\t")
    assert "End the name in" in shell.error("ask s.db -o batch.ods")
    assert len(bo.Study.open(study).trials) == 2


def test_an_export_to_a_pipe_that_cannot_hold_its_text(shell, monkeypatch):
    bo.Study({"溶媒": bo.Choice(["水"])}, path="s.db").add({"溶媒": "水"}, 1)
    for command, expected in (("export", "水".encode()), ("status", rb"\u6c34")):
        monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        assert main([command, "s.db"]) == 0
        pipe.flush()
        assert expected in pipe.buffer.getvalue()


def test_a_long_integer_keeps_its_digits(shell):
    bo.Study({"seed": bo.Int(0, 2**63)}, path="s.db")
    assert shell.json(f"add s.db seed={2**60 + 1} --value 1")["params"] == {"seed": 2**60 + 1}


def test_a_traceback_is_shown_on_request(shell):
    assert "Traceback" not in shell.error("status missing.db")
    assert "Traceback" in shell.run("--traceback status missing.db").err


def test_units_and_notes_are_shown_again(shell):
    bo.Study({"temp": bo.Float(20, 80, unit="°C")}, units={"value": "%"}, path="s.db")
    said = shell("ask s.db -n 2 -o batch.csv")
    assert said.split()[:4] == ["number", "temp", "(°C)", "why"] and "'value (%)' of" in said
    rows = list(csv.DictReader(Path("batch.csv").read_text("utf-8-sig").splitlines()))
    save([rows[0] | {"value (%)": "71 %", "notes": "hazy"}, rows[1] | {"notes": "spilt"}])
    assert "Kept the notes on trials 0, 1." in shell("tell s.db batch.csv")
    for text in (shell("status s.db"), shell("export s.db")):
        assert all(word in text for word in ("value (%)", "71", "hazy", "spilt"))
