"""The examples and the manual's Python blocks run, and say what they claim to."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pytest
from numpyro import handlers

from bayeszoo.bo.optuna import Sampler

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def page(name):
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", (ROOT / name).read_text(), re.M | re.S):
        exec(compile(block, name, "exec"), names)
    return names


def test_own_model():
    assert example("own_model")["study"].best.value < -0.6  # the minimum is near -0.76


@pytest.mark.slow
def test_read_chains():
    lengthscale = example("read_chains")["data"].posterior["lengthscale"].median(("chain", "draw"))
    assert lengthscale.sel(parameter="fast") < lengthscale.sel(parameter="slow")
    assert Path("output/trace.png").exists()


@pytest.mark.slow
def test_additive_structure():
    together = example("additive_structure")["together"]
    pairs = {a + b for a in "abcde" for b in "abcde" if a < b and together.loc[a, b] > 0.5}
    assert pairs == {"ab", "cd"}


@pytest.mark.slow
def test_compare_models():
    assert example("compare_models")["table"].index[0] == "additive"


@pytest.mark.slow
def test_learn_from_history():
    names = example("learn_from_history")
    assert names["warm"].best.value < names["cold"].best.value


@pytest.mark.slow
def test_the_page_on_pretrained_models():
    names = page("docs/pretrained.md")
    assert names["study"].trials[0].value > 0.9  # large leaves give 0.4
    assert names["bo"].plots.history_help(names["study"]).get_xlabel() == "rank of the result"
    assert "n_estimators = 1000" in str(names["model"].report)

    def objective(trial):  # the same space, so that nothing is compiled again
        ranges = names["space"].items()
        return names["accuracy"](
            {n: trial.suggest_int(n, p.low, p.high, log=True) for n, p in ranges}
        )

    study = optuna.create_study(direction="maximize", sampler=Sampler("random_forest", seed=0))
    study.optimize(objective, n_trials=3)
    assert np.median([trial.value for trial in study.trials[1:]]) > 0.9


def test_the_readme():
    assert page("README.md")["study"].best.value < 0.05


@pytest.mark.slow
def test_the_tutorial():
    names = page("docs/tutorial.md")
    assert names["first"].best.value < 1.2  # the minimum is 1
    assert [trial.state for trial in names["study"].trials] == ["complete"] * 30
    importance = names["importance"]
    assert importance["total"].idxmin() == "fan"
    assert (importance["total"] - importance["main"])[["heat", "minutes"]].min() > 0.15
    assert names["together"].loc["heat", "minutes"] > 0.5
    assert names["prediction"]["mean"][0] == pytest.approx(names["haze"](names["quick"]), abs=0.4)
    assert Path("varnish.png").exists()
    assert names["own"].best.value < 1.3
    assert not any(trial.note for trial in names["own"].trials)  # no ask fell back to the design


@pytest.mark.slow
def test_writing_a_model():
    names = page("docs/writing-a-model.md")
    assert names["table"].index[0] == "kinetics"
    assert names["study"].best.value > 0.97 * max(
        names["run_reactor"]({"kelvin": kelvin, "minutes": minutes})
        for kelvin in range(300, 401, 2)
        for minutes in range(1, 61)
    )


@pytest.mark.slow
def test_reading_chains():
    assert page("docs/chains.md")["prediction"].mean.shape == (500, 2)


@pytest.mark.slow
def test_learning_from_history():
    assert page("docs/history.md")["study"].trust() > 0.5


def test_stating_a_problem():
    names = page("docs/problems.md")
    assert names["reaction"].trials[0].params["loading"] == pytest.approx(1)
    assert names["reaction"].hypervolume({"yield": 0}) > 700
    assert names["trial"].params["filler"] + names["trial"].params["solvent"] == pytest.approx(0.3)
    assert len({trial.params["heat"] for trial in names["plate"]}) == 1


@pytest.mark.slow
def test_spending_less():
    names = page("docs/spending-less.md")
    assert "stopped" in {trial.state for trial in names["tuning"].trials}
    assert names["flow"].best.params["mesh"] == 20 and len(names["study"].trials) < 30
    assert names["tuning"].importance()["total"].idxmax() == "rate"


def test_changing_a_model():
    names = page("docs/parts.md")
    trace = handlers.trace(handlers.seed(names["seasonal"], 0)).get_trace(np.eye(2))
    assert {"partition", "joint", "period", "noise", "y"} <= trace.keys()


def test_a_loop_of_ones_own():
    names = page("docs/own-loop.md")
    results = [names["impurity"](point) for point in names["points"]]
    assert min(results[5:]) < min(results[:5]) and names["trial"].note is None


def test_campaigns():
    trials = page("docs/campaigns.md")["study"].trials
    assert [t.state for t in trials] == ["complete", "failed", "dropped", *["complete"] * 8]
    assert trials[6].noise == 0.05
    assert trials[7].params == {"heat": 70, "hours": 4}
    assert (trials[10].params["heat"], trials[10].value) == (65, 0.4)


def test_storage():
    names = page("docs/storage.md")
    trials = names["wider"].trials  # as the file holds them
    assert [t.state for t in trials] == ["complete", "complete", "dropped"]
    assert trials[0].value == 1.9
    assert repr(names["impurity"](trials[0].params)) in trials[0].note
    assert names["wider"].space["heat"].high == 150


def test_constraints():
    names = page("docs/constraints.md")
    assert names["study"].best.constraints == pytest.approx({"impurity": -0.7, "viscosity": -20})
    hours = [trial.params["hours"] for trial in names["cheap"].trials]
    assert sum(hours[:-1]) < 20 <= sum(hours)


def test_the_reference_has_exactly_the_public_names():
    text = "".join(path.read_text() for path in ROOT.glob("docs/reference/*.md"))
    shown = set(re.findall(r"^::: (\S+)", text, re.M))
    modules = ["bo", "bo.acquisition", "bo.optuna", "bo.plots", "bo.problems"]
    modules = [import_module(f"bayeszoo.{name}") for name in [*modules, "inference", "models"]]
    assert shown == {f"{module.__name__}.{name}" for module in modules for name in module.__all__}

    members = set(re.findall(r"\w+", " ".join(re.findall(r"members: \[(.*)\]", text))))
    study = {name for name in dir(modules[0].Study) if not name.startswith("_")}
    assert study <= members and "inherited_members: true" in text
    listed = set(re.findall(r"\w+", (ROOT / "docs/interface.md").read_text()))
    assert study | {name.rpartition(".")[2] for name in shown} <= listed


@pytest.mark.parametrize("path", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))])
def test_links_lead_somewhere(path):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []
