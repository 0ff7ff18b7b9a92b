"""The demo and the examples, from end to end on small budgets."""

import os
import runpy
import shlex
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from bayeszoo import bo
from bayeszoo.bo.problems import PROBLEMS, Problem
from bayeszoo.bo.space_file import read_problem

EXAMPLES = Path(__file__).parents[3] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore:The chains disagree")


@pytest.fixture
def short_chains(monkeypatch):
    full = bo.Study.posterior

    def short(study, **_):
        return full(study, num_chains=2, num_warmup=20, num_samples=10)

    monkeypatch.setattr(bo.Study, "posterior", short)


def test_demo(shell, monkeypatch):
    # Three inputs, as in the tests of the plots, so that they share compiled code.
    bowl = Problem(lambda x: (x[0] - x[1]) ** 2 + x[2], ((0, 1),) * 3, 0.0, ((0, 1), (2,)))
    monkeypatch.setitem(PROBLEMS, "three_hartmann3", bowl)
    text = shell("demo --budget 12 -o pictures")
    assert float(text.split("Best: ")[1].split(",")[0]) < 0.2
    assert "Likely to act together: " in text and "The true groups: x0 x1\n" in text
    assert Path("pictures/three_hartmann3.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_tune_gradient_boosting(tmp_path, short_chains, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "6"])
    pyplot.switch_backend("agg")
    found = runpy.run_path(str(EXAMPLES / "tune_gradient_boosting.py"))
    pyplot.close("all")
    assert len(found["space"]) >= 8 and len(found["study"].trials) == 6
    assert found["study"].best.value < 0.3  # always guessing the base rate gives 0.66
    text = capsys.readouterr().out
    assert all(words in text for words in ("Best log loss", "act together", "R-hat"))
    assert (tmp_path / "output" / "gradient_boosting.png").stat().st_size > 0


@pytest.mark.slow
def test_a_network_is_tuned_epoch_by_epoch(script, tmp_path):
    text = script("tune_network.py", "8")
    assert float(text.split("Best log loss: ")[1].split(",")[0]) < 0.3
    assert int(text.split("The runs took ")[1].split()[0]) < 8 * 30
    assert "worth finishing" in (tmp_path / "output" / "network.html").read_text("utf-8")


@pytest.fixture
def script(tmp_path):
    """Runs one of the examples in a process of its own, and returns what it prints."""
    if sys.platform == "win32":
        pytest.skip("It needs sh.")
    for name, module in {"bayeszoo": "-m bayeszoo.bo.cli", "python3": ""}.items():
        launcher = tmp_path / name
        launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {module} "$@"\n')
        launcher.chmod(0o755)
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    env |= {"PATH": f"{tmp_path}:{env['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(name, *words):
        command = ["sh" if name.endswith(".sh") else sys.executable, EXAMPLES / name, *words]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.mark.slow
def test_yield_against_cost_through_a_spreadsheet(script, tmp_path):
    space = read_problem(EXAMPLES / "tables" / "reaction.toml").space
    values = (p.options if isinstance(p, bo.Choice) else p.values for p in space.values())
    table = pd.DataFrame(product(*values), columns=list(space))
    table["yield"] = table["ligand"].str.len() * table["temperature"] / 20
    table["cost"] = table["ligand"].str.len() * table["concentration"]
    table.to_csv(tmp_path / "table.csv", index=False)
    assert "The front" in script("tables/reaction.sh", "table.csv", "2")
    trials = bo.Study.open(tmp_path / "output" / "reaction.db").to_frame()
    assert len(trials.merge(table, on=[*space, "yield"])) == 12
    assert trials.groupby(trials["number"] // 6)["temperature"].nunique().tolist() == [1, 1]
    assert "ligand" in script("tables/reaction.py", "table.csv", "1")


@pytest.mark.slow
def test_a_formulation_sums_to_one(script, tmp_path):
    shares = [f"mat_{k}" for k in (1, 2, 3, 4)]
    table = pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 4, 200), columns=shares)
    table.assign(degradation=1 - table["mat_2"]).to_csv(tmp_path / "table.csv", index=False)
    assert "Best: " in script("tables/formulation.sh", "table.csv", "1")
    trials = bo.Study.open(tmp_path / "output" / "formulation.db").to_frame()
    np.testing.assert_allclose(trials[shares].sum(axis=1), [1] * 4)
    text = script("tables/formulation.py", "table.csv", "11")
    assert int(text.split("200 blends, ")[1].split()[0]) < 5  # 11 random ones leave about 16


@pytest.mark.slow
def test_a_lab_campaign_from_the_shell_stops_and_goes_on(script, tmp_path):
    def one_batch():
        return script("lab/run.sh", "lab", "1", "400")

    assert "Learned from 12 past tasks" in one_batch()
    assert any((tmp_path / "cache" / "bayeszoo" / "programs").iterdir())
    (tmp_path / "lab" / "coupling.model").unlink()  # the study has its own copy
    assert "8 complete" in one_batch()
    trials = bo.Study.open(tmp_path / "lab" / "study.db").trials
    assert len({str(trial.params) for trial in trials}) == 8
    assert max(trial.value for trial in trials[:4]) > 60  # the past rows average about 20
