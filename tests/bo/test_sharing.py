"""A study as a page, and as an Optuna study."""

import json
import math
import os
import re
import shutil
import subprocess
from html import unescape

import optuna
import pytest
from optuna.visualization import matplotlib as optuna_plots

from bayeszoo import bo

ODD = ["<none>", "</script><img src=x>", "$a$ & 中"]
SPACE = {
    "<b>rate": bo.Float(0.01, 1, log=True),
    "kind": bo.Choice(ODD),
    "epochs": bo.Fidelity(1, 4, incremental=True),
}
# Runs in the page: it sorts by the result twice, and notes what a reader would see.
PROBE = """<script>
const column = () => [...document.querySelectorAll("tbody tr")].map(r => r.cells[2].textContent);
const sorted = () => (document.querySelectorAll("th button")[2].click(), column());
const [page, pictures] = [document.documentElement, [...document.querySelectorAll("figure svg")]];
document.title = JSON.stringify({
  up: sorted(), down: sorted(), overflow: page.scrollWidth - page.clientWidth,
  narrowest: Math.min(...pictures.map(svg => svg.getBoundingClientRect().width)),
  injected: document.querySelectorAll("img, b").length, text: document.body.innerText,
});
</script>"""


@pytest.fixture(scope="module")
def study():
    study = bo.Study(SPACE, seed=0, initial_trials=99)
    for number, value in enumerate([9, 10, 0.5, math.inf, 20, 30, math.nan]):
        trial = study.ask(fixed={"kind": ODD[number % 3]})
        curve = {step: value + 1 / step if number != 3 else 0 for step in (1, 2, 4)}
        has_finished = all(study.report(trial, *point) for point in curve.items())
        study.tell(trial, value if has_finished else None, info={"by": "<i>A"})
    study.drop(study.ask())
    study.ask(), study.enqueue({"kind": ODD[0]})
    return study


@pytest.fixture(scope="module")
def page(study, tmp_path_factory):
    study.to_html(path := tmp_path_factory.mktemp("page") / "study.html")
    return path


@pytest.mark.slow
def test_the_page_is_whole_and_needs_no_network(page):
    text = page.read_text("utf-8")
    assert "://" not in text and "<img" not in text and "<b>" not in text
    assert all(label in unescape(text) for label in [*ODD, "<b>rate", "<i>A", "stopped at"])
    headings = ("We recommend", "parameters matter", "act together", "worth finishing", "chain")
    assert all(heading in text for heading in headings)


@pytest.mark.slow
def test_a_page_of_nothing_and_one_of_a_front(tmp_path, quadratic):
    objectives = {"a": "minimize", "b": "maximize"}
    study = bo.Study({"x": bo.Float(0, 1)}, objectives=objectives, model=quadratic, seed=0)
    study.to_html(tmp_path / "p.html")
    assert "none yet" in (tmp_path / "p.html").read_text("utf-8")
    study.optimize(lambda p: dict.fromkeys("ab", p["x"]), 4).to_html(tmp_path / "p.html")
    assert "The front has 4 trials" in (tmp_path / "p.html").read_text("utf-8")


@pytest.mark.integration
@pytest.mark.parametrize("width", [500, 1400])
def test_the_page_in_a_browser(page, width, tmp_path):
    (tmp_path / "probed.html").write_text(page.read_text("utf-8") + PROBE, "utf-8")
    quiet = "gpu quic background-networking component-update sync"
    command = [shutil.which("chromium") or "chromium", "--headless", "--no-first-run", "--dump-dom"]
    command += [f"--disable-{name}" for name in quiet.split()]
    command += [f"--user-data-dir={tmp_path / 'profile'}", f"--window-size={width},900"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # it will not start as root otherwise
        command.append("--no-sandbox")
    command.append((tmp_path / "probed.html").as_uri())
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", dom.stdout, re.DOTALL)[1]))
    assert seen["up"][:2] == ["0.5", "9"] and seen["down"][0] == "inf" and not seen["down"][-1]
    assert (seen["overflow"], seen["injected"]) == (0, 0) and seen["narrowest"] > 200
    assert all(label in seen["text"] for label in ODD)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_optuna_gets_every_trial(study, tmp_path):
    study.to_optuna(url := f"sqlite:///{tmp_path / 'optuna.db'}", name="copy")
    copy = optuna.load_study(study_name="copy", storage=url)
    names = {"stopped": "PRUNED", "failed": "FAIL", "dropped": "FAIL", "pending": "RUNNING"}
    for ours, theirs in zip(study.trials[:-1], copy.trials, strict=False):
        assert theirs.state.name == names.get(ours.state, "COMPLETE")
        assert (theirs.params, repr(theirs.intermediate_values.keys())) == (
            ours.params,
            repr(ours.curve.keys()),
        )
    assert copy.best_value == 0.5 and copy.trials[-1].state.name == "WAITING"
    assert optuna_plots.plot_intermediate_values(copy).lines
    optuna_plots._matplotlib_imports.plt.close("all")


def test_optuna_agrees_on_the_best():
    space = {"n": bo.Int(0, 9, step=3), "o": bo.Choice([(1, 2), None]), "f": bo.Fidelity(1, 9)}
    study = bo.Study(space, objectives={"pH": bo.Objective(target=7)})
    study.add({"n": 4, "o": (1, 2)}, 5.0, constraints={"heat": -1})
    study.add({"n": 3, "o": None, "f": 1}, 7.0, constraints={"heat": -1})
    study.add({"n": 12, "o": None}, 7.0, constraints={"heat": -1})
    study.add({"n": 6, "o": None}, 7.0, constraints={"heat": math.nan})
    best = study.to_optuna().best_trial
    assert (best.number, best.value) == (study.best.number, 2)
