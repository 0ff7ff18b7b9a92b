"""The commands, flags and JSON fields that this release added to `bayeszoo`."""

import io
import re
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

from bayeszoo import bo, models
from tests.release.test_command_line import Shell

# Each command's new flags, and the new values that they offer.
HELP = {
    "init": "--objective --rule NearlyAdditiveGP RateGP CountGP RobustGP warped --encoding",
    "ask": "--fixed --shared",
    "enqueue": "--json",
    "tell": "--info --encoding",
    "report": "--json",
    "add": "--info --encoding",
    "status": "--fixed --importance --headroom --objective",
    "plot": "--objective front curves importance",
    "html": "-o --output --full-fit",
    "learn": "--encoding",
}
SPACE = """
rules = ["temp + 10 * hours <= 120"]

[objectives]
yield = { direction = "maximize", bounds = [0, 100], model = "GP" }
cost = { direction = "minimize", threshold = 5 }

[temp]
type = "float"
low = 20
high = 80
guess = 30

[hours]
type = "levels"
values = [1, 2, 6]

[ligand]
type = "choice"
options = ["PPh3", "XPhos"]
descriptors = "ligands.csv"
"""
CURVES = """
x = { type = "float", low = 0, high = 1 }
epochs = { type = "fidelity", low = 1, high = 50, incremental = true }
"""
LINE = 'x = { type = "float", low = 0, high = 1 }'
NOT_STATED = dict.fromkeys(["direction", "target", "threshold", "bounds"])
PROBLEM = {
    "direction": None,
    "space": {
        "temp": {"type": "float", "guess": 30},
        "hours": {"type": "levels", "values": [1, 2, 6], "log": False},
        "ligand": {"type": "choice", "descriptors": {"columns": ["cone"]}},
    },
    "rules": ["temp + 10 * hours <= 120", "temp >= 25"],
    "objectives": {
        "yield": NOT_STATED | {"direction": "maximize", "bounds": [0, 100]},
        "cost": NOT_STATED | {"direction": "minimize", "threshold": 5},
        "pH": NOT_STATED | {"target": 7},
    },
}


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """In a folder with `line.toml`, `space.toml`, and a new `study.db` of three objectives."""
    monkeypatch.chdir(tmp_path)
    Path("line.toml").write_text(LINE)
    Path("space.toml").write_text(SPACE)
    Path("ligands.csv").write_text("ligand,cone\nPPh3,145\nXPhos,210\n")
    run = Shell(capsys)
    options = "--objective pH=7 --rule 'temp >= 25' --seed 3 --initial-trials 50"
    run.json(f"init study.db space.toml {options}", PROBLEM)
    return run


def test_the_help_lists_every_flag(shell):
    assert set(shell("--help").split()) >= {*HELP, "--traceback"}
    for command, words in HELP.items():
        assert set(re.findall(r"[\w-]+", shell(f"{command} --help"))) >= set(words.split())


def test_the_models_of_init(shell):
    assert type(bo.Study.open("study.db").model["yield"]) is models.GP
    for name in ("NearlyAdditiveGP", "RateGP", "CountGP", "RobustGP"):
        shell(f"init {name}.db line.toml --model {name}")
        assert type(bo.Study.open(f"{name}.db").model) is getattr(models, name)


def test_trials_with_several_objectives(shell):
    empty = {"value": None, "values": {}, "info": {}, "curve": {}, "finished": None}
    shell.json("ask study.db", [empty | {"number": 0, "params": {"temp": 30}}])
    results = "yield=71.5 cost=2 pH=7.5 --noise yield=0.5 --constraint foam=-1"
    told = {
        "state": "complete",
        "value": None,
        "values": {"yield": 71.5, "cost": 2, "pH": 7.5},
        "noise": {"yield": 0.5},
        "constraints": {"foam": -1},
        "info": {"shown": 200, "line": "B", "wet": True},
    }
    info = "--info shown=200 --info line=B --info wet=true"
    trial = shell.json(f"tell study.db 0 {results} {info}", told)
    assert datetime.fromisoformat(trial["started"]) <= datetime.fromisoformat(trial["finished"])

    values = "--value yield=80 --value cost=3 --value pH=6 --constraint foam=0 --info lot=A"
    added = {"number": 1, "values": {"yield": 80, "cost": 3, "pH": 6}, "info": {"lot": "A"}}
    shell.json(f"add study.db temp=50 hours=2 ligand=XPhos {values}", added)
    found = shell.json("status study.db", PROBLEM | {"best": None})
    assert sorted(trial["number"] for trial in found["pareto"]) == [0, 1]
    assert found["hypervolume"] > 0
    shell.json("status study.db --objective cost", {"direction": "minimize", "best": {"number": 0}})
    shell.json("export study.db", [told, added])


def test_given_conditions(shell):
    queued = {"number": 0, "state": "queued", "params": {"temp": 44}}
    shell.json("enqueue study.db temp=44", queued)
    shell.json("ask study.db", [queued | {"state": "pending"}])
    shell.json("ask study.db --fixed hours=6", [{"params": {"hours": 6}}])
    batch = shell.json("ask study.db -n 3 --shared temp", [{}] * 3)
    assert len({trial["params"]["temp"] for trial in batch}) == 1


def test_a_sheet_in_a_workbook(shell):
    shell("ask study.db -n 2 -o batch.xlsx")
    sheet = pd.read_excel("batch.xlsx", engine="openpyxl")
    assert set(sheet) >= {"number", *PROBLEM["space"], *PROBLEM["objectives"]}
    filled = {"yield": [70, None], "cost": [2, None], "pH": [7, None], "noise_cost": [0.5, None]}
    filled |= {"constraint_foam": [-1, None], "info_lot": ["A17", None]}
    filled |= {"finished": ["2024-03-15 17:30", None]}
    sheet.assign(**filled).to_excel("batch.xlsx", index=False)
    shell.json("tell study.db batch.xlsx", {"told": [0], "pending": [1]})
    told = {"noise": {"cost": 0.5}, "constraints": {"foam": -1}, "info": {"lot": "A17"}}
    shell.json("export study.db", [told | {"finished": "2024-03-15T17:30:00+00:00"}, {}])
    shell("export study.db -o all.tsv")
    assert pd.read_csv("all.tsv", sep="\t")["yield"][0] == 70


def test_a_stated_encoding(shell):
    shell("init line.db line.toml")
    Path("runs.csv").write_text("x,value,info_lab\n0.5,1,Łódź\n", encoding="cp1250")
    shell("add line.db runs.csv --encoding cp1250")
    shell.json("export line.db", [{"info": {"lab": "Łódź"}}])


def test_a_learning_curve(shell):
    Path("curves.toml").write_text(CURVES)
    fidelity = {"type": "fidelity", "low": 1, "high": 50, "log": False, "incremental": True}
    shell.json("init curves.db curves.toml", {"space": {"epochs": fidelity}})
    shell.json("ask curves.db", [{"params": {"epochs": 50}}])
    assert shell("report curves.db 0 1 0.9").strip() == "continue"
    shell.json("report curves.db 0 2 -0.7", {"continue": True, "state": "pending"})
    assert shell("report curves.db 0 3 nan").strip() == "stop"
    shell.json("export curves.db", [{"state": "failed", "curve": {"1": 0.9, "2": -0.7}}])


def test_what_the_model_says_of_a_released_study(shell, copy_of):
    path = copy_of("learned.db")
    before = path.read_bytes()
    line = "status learned.db --fixed heat=80 --importance --headroom"
    found = shell.json(line, {"recommended": {"params": {"heat": 80}}})
    assert set(found["recommended"]) >= {"number", "mean", "sd", "lower", "upper"}
    assert set(found["importance"]) == {"heat", "rate", "ligand"}
    assert set(found["importance"]["heat"]) >= {"main", "total", "lower", "upper"}
    assert set(found["headroom"]) >= {"mean", "upper", "doubt"}
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["everything", "listed", "several", "curves"])
def test_looking_at_a_released_study(shell, copy_of, name):
    trials = bo.Study.open(copy_of(f"{name}.db"), strict=False).trials
    states = [trial.state for trial in trials]
    shell.json(f"export {name}.db", [{"state": state} for state in states])
    shell.json(f"status {name}.db", {"counts": {state: states.count(state) for state in states}})
    assert list(pd.read_csv(io.StringIO(shell(f"export {name}.db")))["state"]) == states


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("several", "--kind front"),
        ("several", "--kind progress --objective cost"),
        ("curves", "--kind curves"),
    ],
)
@pytest.mark.slow
def test_the_new_plots(shell, copy_of, name, options):
    copy_of(f"{name}.db")
    shell(f"plot {name}.db {options} -o picture.svg")
    assert Path("picture.svg").read_bytes().startswith(b"<?xml")


def test_a_page_replaces_an_earlier_one(shell):
    Path("study.html").write_text("earlier")
    shell("html study.db")
    assert "<html" in Path("study.html").read_text(encoding="utf-8")
