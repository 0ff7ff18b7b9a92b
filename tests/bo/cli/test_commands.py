"""Each command, one trial at a time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bayeszoo import bo

POINT = "temp=30 time=10 solvent=DMSO"


def test_ask_tell_and_status(shell, study):
    assert "no trials yet" in shell("status s.db")
    first, second, third = shell.json("ask s.db -n 3")
    assert shell("tell s.db 0 -3.5") == "Trial 0: -3.5. The best is -3.5, in trial 0.\n"
    failed = shell.json("tell s.db 1 failed")
    assert failed == second | {"state": "failed", "awaited": [], "finished": failed["finished"]}
    assert failed["finished"] > failed["started"]
    status = shell.json("status s.db")
    assert status["counts"] == {"complete": 1, "failed": 1, "pending": 1, "queued": 0, "dropped": 0}
    told = {"value": -3.5, "values": {"value": -3.5}, "finished": status["best"]["finished"]}
    told |= {"outcomes": {"value": -3.5}, "awaited": []}
    assert status["best"] == first | {"state": "complete", **told}
    assert status["pending"] == [third]
    text = shell("status s.db")
    assert "1 complete, 1 failed, 1 pending" in text and "Best: -3.5, in trial 0" in text


def test_the_shell_and_python_suggest_the_same_points(shell, study):
    twin = bo.Study(bo.Study.open(study).space, direction="maximize", seed=1, initial_trials=1000)
    assert [t["params"] for t in shell.json("ask s.db -n 4")] == [
        t.params for t in twin.ask_batch(4)
    ]


def test_noise_constraints_and_conditions_as_used(shell, study):
    shell("ask s.db")
    told = shell.json("tell s.db 0 7 --noise 0.5 --constraint -1 --constraint 2 --set temp=33")
    assert (told["noise"], told["params"]["temp"]) == (0.5, 33)
    assert told["constraints"] == {"0": -1, "1": 2}
    assert "7 (infeasible)" in shell("status s.db")


def test_json_stays_strict_for_an_infinite_result(shell, study):
    shell("ask s.db")
    assert shell.json("tell s.db 0 -inf")["value"] == "-inf"
    assert bo.Study.open(study).trials[0].value == -float("inf")


def test_a_result_changes_only_on_purpose(shell, study):
    shell("ask s.db -n 2")
    shell("tell s.db 0 1")
    assert "--correct" in shell.error("tell s.db 0 2")
    assert "--correct" in shell.error("drop s.db 1 0")
    assert [t.state for t in bo.Study.open(study).trials] == ["complete", "pending"]
    assert shell.json("tell s.db 0 2 --correct")["value"] == 2
    assert shell("drop s.db 1 0 --correct") == "Dropped 1, 0.\n"
    assert bo.Study.open(study).best is None


def test_add_one_result(shell, study):
    added = shell.json("add s.db temp=30 time=10 solvent=dmso --value -2")
    assert (added["params"], added["value"]) == ({"temp": 30, "time": 10, "solvent": "DMSO"}, -2)
    outcome = shell.run("add s.db temp=800 time=10 solvent==1+1 --value 5")
    assert outcome.status == 0 and "best, because 'temp' lies outside the bounds" in outcome.err
    assert bo.Study.open(study).best.number == 0


def test_options_that_look_alike_stay_apart(shell):
    bo.Study({"c": bo.Choice([1, "1", True, None, "None"])}, path="s.db")
    words = ["1", '"1"', "true", "null", '"None"']
    added = [shell.json("add s.db --value 0", f"c={word}")["params"]["c"] for word in words]
    assert repr(added) == "[1, '1', True, None, 'None']"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("status nothing.db", 1, "There is no study at nothing.db"),
        ("status space.toml", 1, "not a study"),
        ("init s.db space.toml", 1, "never replaces"),
        ("init space.toml t.db", 2, "comes first"),
        ("init t.db", 2, "SPACE"),
        ("init t.db missing.toml", 1, "missing.toml: No such file"),
        ("init no/t.db space.toml", 1, "folder no does not exist"),
        ("init t.db space.toml --model Sas", 1, "Did you mean 'SaasGP'"),
        ("init t.db --model space.toml", 1, "space.toml"),
        ("ask s.db -n 0", 2, "--count"),
        ("ask s.db --csv --json", 2, "Choose one"),
        ("ask s.db -o space.toml", 1, "--force"),
        ("ask s.db -o s.db --force", 1, "is a study"),
        ("tell s.db 5 1", 1, "no trial 5"),
        ("tell s.db 0", 2, "number and its value"),
        ("tell s.db 0 1,5", 1, "decimals with a point"),
        ("tell s.db 0 1 --nosie 2", 2, "--noise"),
        ("tell s.db 0 1 --noise -1", 1, "standard deviation"),
        ("tell s.db 0 1 --set tmp=3", 1, "Did you mean 'temp'"),
        ("tell s.db missing.csv", 1, "no file missing.csv"),
        ("drop s.db 0 9", 1, "no trial 9"),
        (f"add s.db {POINT}", 2, "--value"),
        ("add s.db temp=30 --value 1", 1, "is missing"),
        (f"add s.db {POINT} temp=31 --value 1", 1, "given twice"),
        ("add s.db temp=30 time=7.5 solvent=DMSO --value 1", 1, "whole number"),
        ("export s.db -o s.db --force", 1, "is a study"),
        ("plot s.db -o s.txt", 1, ".png, .pdf or .svg"),
        ("learn space.toml -o space.toml --force", 1, "one of the sources"),
        ("learn space.toml -o m", 1, "--space"),
        ("aks s.db", 2, "No such command"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(shell, study, line, status, words):
    shell("ask s.db")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in shell.error(line, status=status)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_pool_runs_out_with_a_status_of_its_own(shell):
    Path("pool.csv").write_text("temp;time;solvent\n30,5;10;DMSO\n40;20;DMSO\n")
    shell("init s.db space.toml --candidates pool.csv --initial-trials 9")
    outcome = shell.run("ask s.db -n 3 --json")
    assert sorted(trial["params"]["temp"] for trial in json.loads(outcome.out)) == [30.5, 40]
    assert outcome.err == "Warning: Of the 3 points asked for, 2 were left.\n"
    shell.error("ask s.db", status=3)


@pytest.mark.parametrize("name", ["GP", "AdditiveGP", "saas-gp", "bayesian_net"])
@pytest.mark.slow
def test_a_built_in_model_goes_by_name(shell, name):
    shell(f"init s.db space.toml --model {name}")
    kind = type(bo.Study.open("s.db").model).__name__
    assert kind.lower() == "".join(filter(str.isalpha, name.lower()))
    assert shell.json("status s.db")["model"] == kind


def test_a_study_with_a_function_of_the_users_can_be_told_but_not_asked(shell):
    bo.Study({"x": bo.Float(0, 1)}, path="s.db", feasible=lambda params: True).ask()
    assert "The best is 2" in shell("tell s.db 0 2")
    assert "your own function" in shell.error("ask s.db")


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_plot_saves_the_format_that_is_named(shell, study, suffix):
    shell(f"add s.db {POINT} --value 1")
    shell(f"plot s.db --kind progress -o p.{suffix}")
    assert suffix.encode() in Path(f"p.{suffix}").read_bytes()[:300].lower()


@pytest.mark.parametrize("kind", ["overview", "interactions", "slices", "history-help"])
def test_plot_works_before_any_result(shell, study, kind):
    assert shell(f"plot s.db --kind {kind}") == "Saved s.png.\n"
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_status_recommends_a_trial_with_an_interval(shell):
    study = bo.Study({name: bo.Float(0, 1) for name in "abc"}, path="s.db", seed=0)
    for trial in study.ask_batch(8):
        study.tell(trial, 100 + 10 * trial.params["a"])
    advice = shell.json("status s.db --recommend")["recommended"]
    assert advice["lower"] < study.trials[advice["number"]].value < advice["upper"] < 105
    assert f"Recommended: trial {advice['number']}" in shell("status s.db --recommend")


def test_only_the_commands_that_run_a_model_import_jax(shell, study):
    shell("ask s.db -n 3 -o batch.csv")
    lines = ["--help", "ask --help", "init t.db space.toml", "tell s.db 0 1", "tell s.db batch.csv"]
    lines += ["drop s.db 1", f"add s.db {POINT} --value 1", "status s.db", "export s.db"]
    script = (
        "import sys; from bayeszoo.bo.cli import main\n"
        "for line in sys.argv[1:]:\n"
        "    assert main(line.split()) == 0 and 'jax' not in sys.modules, line"
    )
    done = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
