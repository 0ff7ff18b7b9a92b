"""Objectives, rules, levels, descriptors and given conditions, from the shell."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo

PROBLEM = """
rules = ["a + b == 1"]

[objectives]
yield = "Maximize"
cost = { direction = "minimize", threshold = 5, bounds = [0, 9] }

[a]
type = "float"
low = 0
high = 1
guess = 0.25

[b]
type = "float"
low = 0
high = 1

[heat]
type = "levels"
values = [60, 80, 150]

[ligand]
type = "choice"
options = ["PPh3", "XPhos", "dppf"]
descriptors = "ligands.csv"
"""
LIGANDS = "name,angle,smiles,charge\nPPh3,145,CP,0.25\nXPhos,210,CCP,\ndppf,99.5,FeP,1.5\n"


@pytest.fixture
def problem(shell):
    Path("problem.toml").write_text(PROBLEM)
    Path("ligands.csv").write_text(LIGANDS)
    shell("init p.db problem.toml --seed 0 --initial-trials 1000")
    return bo.Study.open("p.db")


def test_the_file_states_the_whole_problem(problem):
    assert problem.rules == ["a + b == 1"]
    assert problem.objectives["cost"] == bo.Objective("minimize", threshold=5, bounds=(0, 9))
    assert problem.space["heat"] == bo.Levels([60, 80, 150])
    table = pd.read_csv("ligands.csv", index_col=0)
    assert problem.space["ligand"] == bo.Choice(list(table.index), descriptors=table)


@pytest.mark.parametrize(
    "text",
    [
        "May\n\nangle;charge;Name\n99,5;1,5;DPPF\n\n210;n/a;xphos\n145;0,25;PPh3\n7;7;x\n",
        ",angle,charge\nPPh3,145,0.25\nXPhos,210,\ndppf,99.5,1.5\n",
    ],
)
def test_descriptors_as_people_save_them(text, problem, shell):
    Path("ligands.csv").write_text(text)
    shell("init q.db problem.toml")
    assert bo.Study.open("q.db").space == problem.space


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("ligands.csv", "210", "wide", "row 3, column 'angle': 'wide' is not a number"),
        ("problem.toml", "a + b", "a * b", "'a * b == 1' is not linear"),
        ("problem.toml", "== 1", "== 3", "No point keeps the rule 'a + b == 3'"),
        ("problem.toml", "guess = 0.25", "rules = []", "top of the file"),
        ("problem.toml", "threshold", "treshold", "Did you mean 'threshold'"),
        ("problem.toml", "values =", "options =", "Did you mean 'values'"),
    ],
)
def test_a_fault_is_named(file, old, new, cause, problem, shell):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert cause in shell.error("init q.db problem.toml")
    assert not Path("q.db").exists()


def test_parameters_may_still_be_called_rules_and_objectives(shell):
    tables = (f'[{name}]\ntype = "int"\nlow = 1\nhigh = 5\n' for name in ("rules", "objectives"))
    Path("odd.toml").write_text("".join(tables))
    shell("init odd.db odd.toml --objective pH=7 --rule rules<=objectives")
    study = bo.Study.open("odd.db")
    assert (list(study.space), study.rules) == (["rules", "objectives"], ["rules<=objectives"])
    assert study.objectives == {"pH": bo.Objective(target=7)}


@pytest.mark.slow
def test_a_model_learned_for_several_objectives_keeps_rules_and_descriptors(problem, shell):
    rng = np.random.default_rng(0)
    past = pd.DataFrame({"a": rng.random(96), "heat": rng.choice([60, 80, 150], 96)})
    past["b"], past["ligand"] = 1 - past["a"], rng.choice(["PPh3", "XPhos", "dppf"], 96)
    past["Yield"] = 90 - 99 * (past["a"] - 0.7) ** 2 - 40 * (past["ligand"] != "dppf")
    past["Cost"], past["run"] = past["heat"] / 30, np.arange(96) % 4
    past.to_csv("past.csv", index=False)
    shell("learn past.csv --space problem.toml --task run --steps 300 -o past.model")
    Path("problem.toml").write_text(PROBLEM.replace("guess = 0.25", ""))
    shell("init new.db problem.toml --model past.model --seed 0")
    first, *_ = batch = [trial["params"] for trial in shell.json("ask new.db -n 3")]
    assert [point["a"] + point["b"] for point in batch] == pytest.approx([1] * 3)
    assert (first["ligand"], first["heat"]) == ("dppf", 60) and abs(first["a"] - 0.7) < 0.2


@pytest.mark.slow
def test_a_campaign(problem, shell):
    batch = shell.json("ask p.db -n 3 --shared heat --fixed ligand=xphos")
    assert len({(trial["params"]["heat"], trial["params"]["ligand"]) for trial in batch}) == 1
    assert "on the front" in shell("tell p.db 0 yield=60 cost=2 --constraint memory=-1")
    shell("tell p.db 1 cost=4 yield=80 --noise cost=0.1 --constraint memory=-2")
    shell("tell p.db 2 yield=99 cost=failed --constraint memory=-2")
    added = shell.run("add p.db a=1 b=1 heat=60 ligand=dppf --value yield=99 --value cost=1")
    assert "breaks the rule 'a + b == 1'" in added.err
    status = shell.json("status p.db")
    assert [trial["values"]["yield"] for trial in status["pareto"]] == [60, 80]
    assert status["pareto"][0]["constraints"] == {"memory": -1}
    assert "The front" in shell("status p.db")
    assert "Best: 2, in trial 0" in shell("status p.db --objective cost")
    assert "--objective" in shell.error("status p.db --headroom")
    assert set(shell.json("status p.db --recommend")["recommended"]["mean"]) == {"yield", "cost"}
    assert "expected to give yield" in shell("status p.db --recommend")
    shell("enqueue p.db a=0.5")
    assert shell.json("ask p.db")[0]["params"]["b"] == pytest.approx(0.5)
    assert "It waits for cost." in shell("tell p.db 4 yield=1")


@pytest.mark.slow
def test_curves_importance_and_a_page(shell):
    fidelity = '[epochs]\ntype = "fidelity"\nlow = 1\nhigh = 4\nincremental = true\n'
    Path("f.toml").write_text('[x]\ntype = "float"\nlow = 0\nhigh = 1\n' + fidelity)
    shell("init f.db f.toml --seed 0 --initial-trials 99 --model GP")
    assert [trial["params"]["epochs"] for trial in shell.json("ask f.db -n 4")] == [4] * 4
    for number, level in enumerate([0, -0.1]):
        for step in (1, 2, 4):
            assert shell(f"report f.db {number} {step} {level - step / 10}") == "continue\n"
        shell(f"tell f.db {number} {level - 0.4}")
    assert shell("report f.db 2 1 50") == "stop\n" and "stopped" in shell("tell f.db 2 50")
    assert shell.json("report f.db 3 1 nan") == {"continue": False, "state": "failed"}
    text = shell("status f.db --importance --headroom")
    assert "1 stopped" in text and "100%" in text and "too early to know" in text
    assert shell.json("status f.db --headroom")["headroom"]["upper"] == "inf"
    assert "f.html" in shell("html f.db") and "<svg" in Path("f.html").read_text("utf-8")
    assert shell("report f.db 2 4 -7") == "stop\n" and "in trial 2" in shell("tell f.db 2 -7")
