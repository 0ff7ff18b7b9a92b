"""The demo and the examples, from end to end on small budgets."""

import runpy
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

from bayeszoo import bo
from bayeszoo.bo.learning.model import to_bytes
from bayeszoo.bo.problems import PROBLEMS, Problem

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
def test_a_network_is_tuned_epoch_by_epoch(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "8"])
    runpy.run_path(str(EXAMPLES / "tune_network.py"), run_name="__main__")
    text = capsys.readouterr().out
    assert float(text.split("Best log loss: ")[1].split(",")[0]) < 0.3
    assert int(text.split("The runs took ")[1].split()[0]) < 8 * 30
    assert "worth finishing" in (tmp_path / "output" / "network.html").read_text("utf-8")


@pytest.mark.slow
def test_a_pretrained_model_is_named_and_its_copy_is_kept(shell):
    text = '[eta]\ntype = "float"\nlow = 0.01\nhigh = 0.3\n'
    Path("plain.toml").write_text(text)
    Path("auc.toml").write_text(
        text + '[objectives]\nauc = { direction = "maximize", model = "xgboost" }'
    )
    assert "to maximize" in shell("init a.db plain.toml --model XGBoost --direction maximize")
    assert "Carried over from the history: eta (as learning_rate)" in shell("init b.db auc.toml")
    assert bo.Study.open("b.db").direction == "maximize"
    for path in ("a.db", "b.db"):
        assert to_bytes(bo.Study.open(path).model) == to_bytes(bo.pretrained("xgboost"))
