"""The shell takes what was typed or refuses it, and prints what the study holds."""

import errno
import re
import signal
from html import unescape
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo import cli
from bayeszoo.bo.analysis.wording import expectation
from bayeszoo.bo.cli import output
from bayeszoo.bo.messages import argument, call
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.tables import writer
from bayeszoo.bo.trial import Recommendation

POINT = "temp=30 time=10 solvent=DMSO"


def page_of(shell):
    """With one result or none, it needs no model."""
    shell("html s.db")
    return unescape(Path("s.html").read_text("utf-8"))


@pytest.mark.parametrize(
    "line",
    [
        f"add s.db {POINT} --value 3 --value 4",
        f"add s.db {POINT} --value value=3 --value value=4",
        "tell s.db 0 1 --noise 1 --noise 2",
        "tell s.db 0 1 --info lot=1 --info lot=2",
        "tell s.db 0 1 --constraint a=1 --constraint a=-1",
        "tell s.db 0 1 --set temp=30 --set temp=40",
        "add s.db old.csv --objective value --objective other",
        "add s.db old.csv --column other value --column other temp",
        "add s.db old.csv --column other value --ignore other",
        "add s.db old.csv --label value low 0 --label value low 1",
        "ask s.db -n 2 --count 3",
        "export s.db -o a.csv -o b.csv",
        "init t.db space.toml --direction minimize --direction maximize",
    ],
)
def test_nothing_is_given_twice(shell, study, line):
    shell("ask s.db")
    Path("old.csv").write_text("temp,time,solvent,value,other\n30,10,DMSO,1,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = shell.run(line)
    assert outcome.status and re.search("once|twice|of its own", outcome.err)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_flag_does_not_replace_the_files_objective(shell):
    with Path("space.toml").open("a") as file:
        file.write('[objectives]\nyield = { direction = "maximize", bounds = [0, 100] }')
    assert "differ on 'yield'" in shell.error("init s.db space.toml --objective yield=minimize")
    created = shell.json("init s.db space.toml --objective yield=maximize")
    assert created["objectives"]["yield"]["bounds"] == [0, 100]


def test_info_keeps_its_spelling(shell, study):
    words = "--info a=007 --info b=1E5 --info c=1.10 --info d=2.5 --info e=200 --info f=TRUE"
    found = shell.json(f"add s.db {POINT} --value 1 {words}")["info"]
    assert found == {"a": "007", "b": "1E5", "c": "1.10", "d": 2.5, "e": 200, "f": True}
    found = shell.json(f"add s.db {POINT} --value 1 --info c=1.20 --info d=2.50")["info"]
    assert found == {"c": "1.20", "d": 2.5}


def test_info_that_the_model_needs_is_a_number_however_it_is_spelled(shell):
    shell("init s.db space.toml --model RateGP --direction maximize")
    found = shell.json(f"add s.db {POINT} --value 37 --info shown=2e3 --info lot=2e3")["info"]
    assert found == {"shown": 2000, "lot": "2e3"}


def test_numbers_and_text_in_one_info_column_come_back(shell, study):
    for lot in ("12", "A17"):
        shell(f"add s.db {POINT} --value 1 --info lot={lot}")
    shell("export s.db -o all.csv")
    shell("init t.db space.toml")
    shell("add t.db all.csv")
    assert [trial["info"]["lot"] for trial in shell.json("export t.db")] == [12, "A17"]


def test_an_option_that_is_spelled_otherwise_is_named(shell):
    bo.Study({"c": bo.Choice(["C1CCCCC1", "CO", 1.1, "1.10"])}, path="s.db")
    assert "must be one of" in shell.error("add s.db c=c1ccccc1 --value 1")
    assert "'Co' is read as its option 'CO'" in shell.run("add s.db c=Co --value 1").err
    assert shell.json("add s.db c=1.10 --value 1")["params"] == {"c": "1.10"}


@pytest.mark.parametrize(("low", "high"), [(1e7, 1e7 + 40), (1549.99, 1550.01), (1e12, 1e12 + 99)])
def test_a_narrow_range_gets_enough_digits(shell, low, high):
    bo.Study({"x": bo.Float(low, high)}, path="s.db", seed=0)
    asked = shell("ask s.db -o batch.xlsx").splitlines()[1].split()[1]
    exact = bo.Study.open("s.db").trials[0].params["x"]
    assert abs(float(asked) - exact) < 1e-3 * (high - low)
    shell("tell s.db 0 1549.9951")
    for text in (shell("status s.db"), page_of(shell)):
        assert text.count(asked) >= 2 and text.count("1549.9951") >= 2
    cell = openpyxl.load_workbook("batch.xlsx").active["B2"]
    shown = cell.number_format != "General" or len(asked) <= 11
    assert shown and cell.value == exact


def test_results_and_intervals_that_differ_late_are_told_apart():
    results = [-76.4 - 1e-7 / 3, -76.4 - 2e-7 / 3, 1e9 / 7]
    assert len(set(map(number_format(results), results))) == 3
    assert number_format([20, 80])(100 / 3) == "33.3333" and number_format()(0.1 + 0.2) == "0.3"
    mean, lower, upper = (1e6 + k / 300 for k in (2, 1, 4))
    text = expectation(Recommendation(0, {}, mean, 1, lower, upper))
    assert text.startswith("1000000.006") and "1000000.003" in text and "1000000.013" in text


def test_what_cannot_be_best_is_marked_everywhere(shell):
    shell("init s.db space.toml --objective impurity=minimize --rule temp+time<=100")
    shell(f"add s.db {POINT} --value 1 --constraint impurity=-1")
    assert "'impurty'" in shell.error(f"add s.db {POINT} --value 1 --constraint impurty=-1")
    causes = {"1": "the constraint 'impurity_margin' was not measured"}
    assert shell.run(f"add s.db {POINT} --value 1").err.count(causes["1"]) == 1
    Path("old.csv").write_text("temp,time,solvent,impurity,constraint_impurity\n80,50,DMSO,1,-1\n")
    causes["2"] = "it breaks the rule 'temp+time<=100'"
    assert causes["2"] in shell("add s.db old.csv")
    assert shell.json("status s.db")["ineligible"] == causes
    shell("drop s.db 0 --correct")
    page, status = page_of(shell), shell("status s.db")
    for text in (page, status):
        assert "2 complete, 1 dropped" in text
        for number, cause in causes.items():
            assert f"1 result cannot be the best: {cause} (trial {number})." in text
            assert text.count(cause) == 2  # and in the trial's row
    headers = re.findall("<th><button>(.*?)<", page)
    assert "constraint_impurity_margin" in headers and len(set(headers)) == len(headers)


def test_the_status_of_many_objectives_says_that_its_volume_is_an_estimate(shell):
    objectives = {f"o{k}": "minimize" for k in range(12)}
    study = bo.Study({"x": bo.Float(0, 1)}, objectives=objectives, path="s.db")
    study.add_table(
        pd.DataFrame(np.random.default_rng(0).random((60, 13)), columns=["x", *objectives])
    )
    status = shell.json("status s.db")
    assert status["hypervolume"] > 0 and status["hypervolume_is_estimate"]


def test_a_first_constraint_says_which_trials_it_rules_out(shell, study):
    shell(f"add s.db {POINT} --value 1")
    said = shell.run(f"add s.db {POINT} --value 2 --constraint cost=-1").err
    assert "'cost' was not measured (trial 0)" in said


def test_a_warning_is_printed_once(shell):
    shell("init s.db space.toml --objective a=minimize --objective b=minimize")
    shell("ask s.db")
    Path("half.csv").write_text("number,a,b\n0,1,\n")
    Path("old.csv").write_text("temp,time,solvent,a,b,finished\n30,10,DMSO,1,2,soon\n")
    Path("rest.csv").write_text("number,a,b,finished\n0,1,2,later\n")
    said = {"tell s.db half.csv": "stays pending", "add s.db old.csv": "'soon'"}
    for line, words in (said | {"tell s.db rest.csv": "'later'"}).items():
        outcome = shell.run(line)
        assert (outcome.out + outcome.err).count(words) == 1
    Path("past.csv").write_text("temp,time,solvent,value\n30,10,DMSO,1\n40,10,THF,2\n")
    outcome = shell.run("learn past.csv --space space.toml --direction minimize -o past.model")
    assert outcome.out.startswith("Tasks: 1.")
    assert (outcome.out + outcome.err).count("Such rows are used without it") == 1


@pytest.mark.slow
def test_learn_warns_once_of_a_new_option_and_offers_no_other_for_it(shell):
    Path("space.toml").write_text('ligand = { type = "choice", options = ["t-BuXPhos", "BINAP"] }')
    rows = "A,XPhos,1\nA,BINAP,2\nA,t-BuXPhos,3\nB,BINAP,1\nB,t-BuXPhos,5\n"
    Path("runs.csv").write_text("task,ligand,value\n" + rows)
    options = "--space space.toml --direction maximize --kind ablr --steps 5"
    status, out, err = shell.run(f"learn runs.csv -o past.model {options}")
    assert (status, (out + err).count("Map it with")) == (0, 1) and "Did you mean" not in out + err


@pytest.fixture
def interruptible():
    """A process that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def fill_the_disk(*_):
    raise OSError(errno.ENOSPC, "No space left")


@pytest.mark.parametrize("cause", ["disk", signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("interruptible")
def test_trials_are_taken_back_if_their_sheet_is_not_written(shell, study, monkeypatch, cause):
    shell(f"enqueue s.db {POINT}")
    if cause == "disk":
        monkeypatch.setattr(writer, "write_atomically", fill_the_disk)
    else:
        monkeypatch.setattr(bo.Study, "to_sheet", lambda *_: signal.raise_signal(cause))
    assert shell.run("ask s.db -n 3 -o batch.csv").status == (1 if cause == "disk" else 130)
    counts = shell.json("status s.db")["counts"]
    assert (counts["pending"], counts["queued"]) == (0, 1) and not Path("batch.csv").exists()


def test_trials_that_cannot_be_taken_back_are_named(shell, study, monkeypatch):
    monkeypatch.setattr(writer, "write_atomically", fill_the_disk)
    monkeypatch.setattr(bo.Study, "withdraw", fill_the_disk)
    said = shell.run("ask s.db -n 3 -o batch.csv").err
    assert "3 new trials are pending" in said and "Cannot write batch.csv" in said


@pytest.mark.parametrize(
    ("part", "typed"),
    [
        (argument("correct", True), "--correct"),
        (argument("params"), "--set"),
        (argument("decimal", ","), "--decimal ','"),
        (argument("columns", {"T (C)": "temp"}), "--column 'T (C)' 'temp'"),
        (argument("columns", {"T (C)": None}), "--ignore 'T (C)'"),
        (argument("values", {"value": {"n.d.": ...}}), "--label 'value' 'n.d.' VALUE"),
        (argument("info", {"shown": ...}), "--info 'shown'=VALUE"),
        (argument("feasible", True), "feasible=True"),
        (call("add_table"), "'bayeszoo add'"),
    ],
)
def test_an_argument_is_written_as_its_option(part, typed):
    assert output.written(ValueError("Use " + part + ".")) == f"Use {typed}."


def test_each_option_that_a_message_may_offer_exists():
    known = {name for command in cli._COMMANDS for each in command.params for name in each.opts}
    assert set(output._OPTIONS.values()) <= known


@pytest.mark.parametrize("text", ["correct=True", "columns={'a': None}", "`add`", "sheet='x'"])
def test_a_users_own_text_is_never_taken_for_an_argument(shell, study, text):
    said = shell.error("add s.db temp=30 time=10 --value 1", f"solvent={text}")
    assert repr(text) in said
    row = {"temp": 30, "time": 10, "solvent": "DMSO", "value": 1}
    pd.DataFrame([row | {text: 0, "finished": text}]).to_csv("old.csv", index=False)
    outcome = shell.run("add s.db old.csv")
    assert repr(text) in outcome.out and repr(text) in outcome.err  # a remark, and a warning
    pd.DataFrame([row | {"value": text}]).to_csv("bad.csv", index=False)
    assert f"--label 'value' {text!r} VALUE" in shell.error("add s.db bad.csv")
