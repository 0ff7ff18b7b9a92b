"""`docs/lab.md`, run from its own text. A comment above a block says what the reader does there."""

import math
import re
import shlex
from pathlib import Path

import openpyxl
import pytest

from bayeszoo import bo

PAGE = Path(__file__).parents[3] / "docs" / "lab.md"
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)^```", re.M | re.S)
LIGANDS = {"PPh3": 0.35, "PCy3": 0.6, "XPhos": 0.85, "SPhos": 0.95}


def measure(well):
    heat = math.exp(-(((well["temperature"] - 100) / 45) ** 2))
    solvent = 0.8 if well["solvent"] == "DMAc" else 1
    impurity = math.exp((well["temperature"] - 80) / 22) + (well["base"] == "KOtBu")
    made = 100 * LIGANDS[well["ligand"]] * heat * solvent
    return {"yield": round(made, 1), "impurity": round(impurity, 2)}


def fill(path, *columns):
    book = openpyxl.load_workbook(path)
    header, *rows = book.worksheets[0].iter_rows()
    names = [re.sub(r" \(.*\)$", "", cell.value) for cell in header]
    for row in rows:
        cells = dict(zip(names, row, strict=True))
        results = measure({name: cell.value for name, cell in cells.items()})
        if "mistyped" in columns and cells["number"].value == 3:
            results["yield"] /= 10
        for name in results.keys() & columns:
            cells[name].value = results[name]
    book.save(path)


def edit(path, diff):
    old, new = ("".join(x[1:] for x in diff.splitlines(True) if x[0] != sign) for sign in "+-")
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.mark.slow
def test_a_campaign_in_the_lab(shell):
    printed = ""
    for comment, language, text in BLOCK.findall(PAGE.read_text("utf-8")):
        action, *words = comment.split() or [None]
        if action == "save":
            Path(words[0]).write_text(text, "utf-8")
        elif action == "edit":
            edit(Path(words[0]), text)
        elif action == "prints":
            assert printed.startswith(text)
        else:
            assert language == "sh"
            if action == "fill":
                fill(*words)
            for program, *arguments in map(shlex.split, text.splitlines()):
                status, printed, complaints = shell.run("", *arguments)
                assert (program, status, complaints) == ("bayeszoo", 0, "")

    assert [path.name for path in Path().glob("*.db")] == ["study.db"]
    study = bo.Study.open("study.db")
    trials = study.trials
    assert [trial.state for trial in trials] == ["complete"] * 20
    assert all(trial.outcomes == measure(trial.params) for trial in trials)
    assert [trial.number for trial in trials if "Corrected" in (trial.note or "")] == [3]
    assert ("DMAc", "KOtBu") not in {(t.params["solvent"], t.params["base"]) for t in trials}
    assert study.best.params["ligand"] == "SPhos" and study.best.outcomes["impurity"] <= 2
    means = [sum(trial.value for trial in plate) / 8 for plate in (trials[:8], trials[8:16])]
    assert means[1] > means[0]
    assert "SPhos" in Path("report.html").read_text("utf-8")
