"""Every command, flag, JSON field and exit status that the released `bayeszoo` had."""

import io
import json
import re
import shlex
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from bayeszoo import bo, models
from bayeszoo.bo.cli import main

LAYOUT = "--column --ignore --label --sheet --decimal"
# Each command's flags, and the values that they offer.
HELP = {
    "init": f"""--direction minimize maximize --model AdditiveGP GP SaasGP BayesianNet --seed
        --candidates --acquisition log_ei confidence_bound thompson --scaling standard ranks raw
        --initial-trials --repeats {LAYOUT} --json""",
    "ask": "-n --count --csv -o --output --force --json",
    "tell": f"--noise --constraint --set --correct --objective {LAYOUT} --json",
    "add": f"--value --noise --constraint --again --objective {LAYOUT} --json",
    "drop": "--correct --json",
    "status": "--recommend --json",
    "export": "-o --output --pending --force --json",
    "plot": "-o --output --kind overview progress interactions slices leave-one-out history-help",
    "learn": f"""-o --output --space --direction --task --kind banner ablr --steps --seed
        --objective {LAYOUT} --force --json""",
    "demo": """--problem three_hartmann3 styblinski_tang transformed_styblinski_tang michalewicz
        --budget --seed -o --output""",
}
SPACE = """
temp = { type = "float", low = 20, high = 80 }
minutes = { type = "int", low = 5, high = 120, step = 5 }
solvent = { type = "choice", options = ["water", "DMSO"] }
salt = { type = "float", low = 0.001, high = 1, log = true, when = { solvent = ["water"] } }
"""
SPACE_AS_JSON = {
    "temp": {"type": "float", "low": 20, "high": 80, "log": False, "step": None},
    "minutes": {"type": "int", "low": 5, "high": 120, "log": False, "step": 5},
    "solvent": {"type": "choice", "options": ["water", "DMSO"]},
    "salt": {"type": "float", "low": 0.001, "high": 1, "log": True, "when": {"solvent": ["water"]}},
}
TABLE = "T;minutes;solvent;Lab;Yield\n30,5;10;dmso (4);A;1\n40,5;20;DMSO;A;trace\n"
READING = "--column T temp --label solvent 'dmso (4)' DMSO --decimal ,"
RESULTS = "--objective Yield --label Yield trace 0"
EMPTY = dict.fromkeys(["value", "noise", "constraints", "candidate", "note"])


def known_part(found, expected):
    """`found` without the fields that later releases have added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: known_part(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(known_part, found, expected))
    return found


class Shell:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, line, status=0):
        """What the command prints. If it fails, that must be one line on standard error."""
        found = main(shlex.split(line))
        out, err = self.capsys.readouterr()
        assert found == status, err
        if status:
            assert (out, len(err.strip().splitlines())) == ("", 1)
        return out

    def json(self, line, at_least):
        found = json.loads(self(f"{line} --json"), parse_constant=pytest.fail)
        assert known_part(found, at_least) == at_least
        return found


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """In a folder with `space.toml`, a table `runs.csv`, and a new `study.db`."""
    monkeypatch.chdir(tmp_path)
    Path("space.toml").write_text(SPACE)
    Path("runs.csv").write_text(TABLE)
    run = Shell(capsys)
    run("init study.db space.toml --direction maximize --seed 3 --initial-trials 50")
    return run


@pytest.mark.parametrize("command", HELP)
def test_the_help_lists_every_flag(shell, command):
    assert command in shell("-h").split()
    assert set(re.findall(r"[\w-]+", shell(f"{command} --help"))) >= set(HELP[command].split())


def test_the_version(shell):
    assert version("bayeszoo") in shell("--version")


@pytest.mark.parametrize("model", ["AdditiveGP", "GP", "SaasGP", "BayesianNet"])
def test_init(shell, model):
    facts = {"direction": "minimize", "space": SPACE_AS_JSON}
    options = f"--model {model} --seed 7 --acquisition thompson --scaling ranks"
    shell.json(f"init new.db space.toml {options}", facts | {"path": "new.db", "seed": 7})
    counts = dict.fromkeys(["complete", "failed", "pending", "queued", "dropped"], 0)
    nothing_yet = {"model": model, "counts": counts, "best": None, "pending": []}
    shell.json("status new.db", facts | nothing_yet)
    assert type(bo.Study.open("new.db").model) is getattr(models, model)
    shell("init new.db space.toml", status=1)


def test_trials_one_by_one(shell):
    pending = [EMPTY | {"number": number, "state": "pending"} for number in range(4)]
    asked = shell.json("ask study.db", pending[:1]) + shell.json("ask study.db -n 3", pending[1:])
    assert [t["params"] for t in asked] == [t.params for t in bo.Study.open("study.db").trials]

    used = asked[0]["params"] | {"temp": 33}
    told = {"state": "complete", "value": -0.5, "noise": 0.1, "constraints": {"0": -1, "1": "-inf"}}
    flags = "--noise 0.1 --constraint -1 --constraint -inf --set temp=33"
    shell.json(f"tell study.db 0 -0.5 {flags}", pending[0] | told | {"params": used})
    shell.json("tell study.db 1 failed", pending[1] | {"state": "failed"})
    shell("tell study.db 0 71.5", status=1)
    assert "-0.5" in shell.json("tell study.db 0 71.5 --correct", {"value": 71.5})["note"]

    point = {"temp": 50, "minutes": 10, "solvent": "DMSO"}
    flags = "--value inf --noise 2 --constraint nan --constraint 0"
    added = {
        "number": 4,
        "params": point,
        "value": "inf",
        "noise": 2,
        "constraints": {"0": "nan", "1": 0},
    }
    shell.json(f"add study.db temp=50 minutes=10 solvent=DMSO {flags}", added)
    shell("drop study.db 2 4", status=1)
    shell.json("drop study.db 2 4 --correct", [{"number": n, "state": "dropped"} for n in (2, 4)])

    counts = {"complete": 1, "failed": 1, "pending": 1, "queued": 0, "dropped": 2}
    best = {"number": 0, "params": used, "value": 71.5}
    shell.json("status study.db", {"counts": counts, "best": best, "pending": [asked[3]]})
    assert "71.5" in shell("status study.db")
    states = ["complete", "failed", "dropped", "pending", "dropped"]
    shell.json("export study.db", [{"state": state} for state in states])
    shell.json("export study.db --pending", [asked[3]])
    table = pd.read_csv(io.StringIO(shell("export study.db")))
    assert set(table) >= {"number", *SPACE_AS_JSON, "value", "noise", "constraint_1", "note"}
    assert list(table["state"]) == states


def test_a_batch_through_a_sheet(shell):
    printed = pd.read_csv(io.StringIO(shell("ask study.db --csv")))
    assert set(printed) >= {"number", *SPACE_AS_JSON, "value"}
    shell("ask study.db --count 3 -o batch.csv")

    sheet = pd.read_csv("batch.csv").assign(value=["7.5", "failed", ""], noise=[0.5, None, None])
    sheet.loc[0, "temp"] = 44.0
    extra = pd.DataFrame([{"temp": 21, "minutes": 5, "solvent": "DMSO", "value": 1}])
    pd.concat([sheet, extra]).to_csv("batch.csv", index=False)
    summary = {"told": [1, 2], "added": [4], "unchanged": [], "pending": [3], "skipped": {}}
    found = shell.json("tell study.db batch.csv", summary | {"edited": {"1": {"temp": 44}}})
    assert isinstance(found["notes"], list)
    shell.json("tell study.db batch.csv", {"told": [], "added": [], "unchanged": [1, 2, 4]})
    shell.json("status study.db", {"best": {"number": 1, "value": 7.5, "noise": 0.5}})


def test_a_sheet_beyond_ascii_has_the_mark_that_excel_needs(shell):
    bo.Study({"°C": bo.Float(0, 1)}, seed=0, path="warm.db")
    shell("ask warm.db -o batch.csv")
    assert Path("batch.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize("command", ["ask study.db", "export study.db"])
def test_an_existing_output_needs_force_and_a_study_is_never_replaced(shell, command):
    shell(f"{command} --output runs.csv", status=1)
    assert Path("runs.csv").read_text() == TABLE
    shell(f"{command} -o runs.csv --force")
    assert "number" in pd.read_csv("runs.csv")
    shell(f"{command} -o study.db --force", status=1)


def test_adding_a_table(shell):
    line = f"add study.db runs.csv {READING} {RESULTS} --ignore Lab"
    found = shell.json(line, {"added": 2, "skipped": {}, "partial": {}})
    assert isinstance(found["notes"], list)
    first = {"params": {"temp": 30.5, "minutes": 10, "solvent": "DMSO"}, "value": 1}
    shell.json("export study.db", [first, {"value": 0}])
    shell(line, status=1)
    shell.json(f"{line} --again", {"added": 2})


def test_one_sheet_of_a_workbook(shell):
    with pd.ExcelWriter("runs.xlsx") as book:
        for value, month in enumerate(["February", "March"]):
            row = {"temp": 30, "minutes": 10, "solvent": "DMSO", "value": value}
            pd.DataFrame([row]).to_excel(book, sheet_name=month, index=False)
    shell("add study.db runs.xlsx --sheet March")
    shell.json("export study.db", [{"value": 1}])


@pytest.mark.parametrize(("repeats", "status"), [("", 3), ("--repeats", 0)])
def test_a_pool_runs_out_unless_it_may_repeat(shell, repeats, status):
    shell(f"init pool.db space.toml --candidates runs.csv {READING} {repeats}")
    for number in range(2):
        (trial,) = shell.json("ask pool.db", [{"number": number}])
        assert trial["params"]["temp"] == [30.5, 40.5][trial["candidate"]]
        shell(f"tell pool.db {number} 1")
    shell("ask pool.db", status=status)


def test_learning_a_model_and_starting_from_it(shell):
    Path("runs.csv").write_text(TABLE + "50,5;10;DMSO;B;3\n60,5;20;DMSO;B;4\n70,5;5;DMSO;B;\n")
    options = "--space space.toml --direction maximize --task Lab --kind ablr --steps 5 --seed 1"
    facts = {"path": "past.model", "tasks": ["A", "B"], "kept": 4}
    found = shell.json(f"learn runs.csv -o past.model {options} {READING} {RESULTS}", facts)
    assert [len(places) for places in found["dropped"].values()] == [1]
    assert found["report"] == str(bo.load_model("past.model").report)
    shell.json("init new.db --model past.model", {"direction": "maximize", "space": SPACE_AS_JSON})
    Path("past.model").unlink()
    assert isinstance(bo.Study.open("new.db").model, bo.LearnedModel)


@pytest.mark.slow
def test_looking_at_a_released_study_changes_no_byte(shell, copy_of):
    path = copy_of("everything.db")
    before = path.read_bytes()
    facts = {"direction": "maximize", "model": "AdditiveGP"}
    advice = shell.json("status everything.db --recommend", facts)["recommended"]
    trials = json.loads(shell("export everything.db --json"), parse_constant=pytest.fail)
    assert advice["params"] == trials[advice["number"]]["params"]
    assert advice["mean"] - 4 * advice["sd"] < advice["lower"] < advice["mean"] < advice["upper"]
    assert len(pd.read_csv(io.StringIO(shell("export everything.db")))) == len(trials)
    assert path.read_bytes() == before


def test_a_study_with_a_users_functions_can_be_told_but_not_asked(shell, copy_of):
    copy_of("own-functions.db")
    shell.json("tell own-functions.db 0 1 --correct", {"value": 1})
    shell.json("status own-functions.db", {"model": "quadratic", "best": {"number": 0}})
    shell("ask own-functions.db", status=1)


@pytest.mark.parametrize(
    ("flag", "name", "start"),
    [("", "gp.png", b"\x89PNG"), ("-o a.pdf", "a.pdf", b"%PDF"), ("-o a.svg", "a.svg", b"<?xml")],
)
def test_a_plot_replaces_an_earlier_picture(shell, copy_of, flag, name, start):
    copy_of("gp.db")
    Path(name).write_text("earlier")
    shell(f"plot gp.db --kind progress {flag}")
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("status missing.db", 1),
        ("status runs.csv", 1),
        ("tell study.db 9 1.0", 1),
        ("add study.db temp=warm --value 1", 1),
        ("no-such-command", 2),
        ("ask", 2),
        ("ask study.db --no-such-flag", 2),
        ("ask study.db --csv --json", 2),
        ("tell study.db 0", 2),
    ],
)
def test_the_exit_status_of_a_mistake(shell, line, status):
    assert shell(line, status=status) == ""


def test_the_exit_status_of_an_interruption(shell, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(bo.Study, "ask", interrupt)
    monkeypatch.setattr(bo.Study, "ask_batch", interrupt)
    assert main(["ask", "study.db"]) == 130
