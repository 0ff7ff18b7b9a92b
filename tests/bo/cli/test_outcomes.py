"""Limits, a cost, weights and results in parts, from the shell."""

import subprocess
import sys
from pathlib import Path

import pytest

from bayeszoo import bo

X = '[x]\ntype = "float"\nlow = 0\nhigh = 1\n'
TOP = 'constraints = ["impurity <= 2", "230 <= viscosity <= 270"]\ncost = "price"\n'
OBJECTIVES = """
[objectives]
yield = "maximize"
hours = { direction = "minimize", weight = 0.5, threshold = 10 }
"""
WITHIN = "impurity=1 viscosity=250 price=10"


@pytest.fixture
def lab(shell):
    Path("lab.toml").write_text(TOP + OBJECTIVES + X)
    shell("init s.db lab.toml --seed 0 --initial-trials 1000")
    shell("ask s.db -n 4")


def test_the_file_and_the_options_state_the_same(shell, lab):
    study = bo.Study.open("s.db")
    assert study.outcomes == ["yield", "hours", "impurity", "viscosity", "price"]
    assert (study.cost, study.objectives["hours"].weight) == ("price", 0.5)
    Path("few.toml").write_text(OBJECTIVES + X)
    limits = [word for text in study.constraints for word in ("--constraint", text)]
    created, status = (
        shell.json("init t.db few.toml --cost price", *limits),
        shell.json("status s.db"),
    )
    for key in ("constraints", "cost", "objectives"):
        assert created[key] == status[key]
    assert "one place" in shell.error("init u.db lab.toml --cost duration")


def test_parameters_may_be_called_cost_and_constraints(shell):
    Path("odd.toml").write_text(X.replace("x", "cost") + X.replace("x", "constraints"))
    created = shell.json("init s.db odd.toml --cost duration --constraint heat<=2")
    assert list(bo.Study.open("s.db").space) == ["cost", "constraints"]
    assert (created["cost"], created["constraints"]) == ("duration", ["heat<=2"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (X + TOP, "Move `constraints` to the top"),
        (X + 'cost = "price"', "Move `cost` to the top"),
        (X + OBJECTIVES + 'cost = "price"', "Move `cost` to the top"),
        (X + OBJECTIVES + 'constraints = ["a <= 2"]', "Move `constraints` to the top"),
        (X + "[constraints]\nimpurity = { high = 2 }", 'constraints = ["impurity <= 2"] above'),
        (X + "[cost]\nlow = 0\nhigh = 1", "give it a `type`"),
        (TOP + X.replace("x", "cost"), "pass --cost"),
        ('cost = "minimize"\n' + X, "under [objectives]"),
        ("cost = 5\n" + X, "must name an outcome"),
        ('cost = ""\n' + X, "must name an outcome"),
        ('constraint = ["a <= 2"]\n' + X, "Did you mean 'constraints'"),
        ("constraints = [2]\n" + X, "must be a list such as"),
        ('constraints = ["x <= 0.5"]\n' + X, "'x' is a parameter"),
        ('rules = ["impurity <= 2"]\n' + TOP + X, "names the outcome 'impurity'"),
        (X + OBJECTIVES.replace("0.5", "0"), "'hours': The weight must be"),
        (X + OBJECTIVES.replace("weight = 0.5", 'model = "no.zip"'), "'no.zip' is no file"),
    ],
)
def test_a_fault_in_the_file_is_named(shell, text, words):
    Path("space.toml").write_text(text)
    message = shell.error("init s.db space.toml")
    assert "space.toml" in message and words in message


def test_a_result_in_parts(shell, lab):
    said = shell("tell s.db 0 yield=71 --value price=12 --noise yield=2")
    assert said == "Trial 0: yield = 71, price = 12. It waits for hours, impurity, viscosity.\n"
    status = shell.json("status s.db")
    assert status["pending"][0]["awaited"] == ["hours", "impurity", "viscosity"]
    assert (status["spent"], status["pareto"]) == (12, [])
    assert "waits for hours, impurity, viscosity" in shell("status s.db")
    assert "--correct" in shell.error("tell s.db 0 yield=72")
    assert "Did you mean 'impurity'" in shell.error("tell s.db 0 impurty=1")
    assert "NAME=VALUE" in shell.error("tell s.db 0 3")
    assert "on the front" in shell("tell s.db 0 hours=3 impurity=1.3 viscosity=250")
    trial = shell.json("export s.db")[0]
    assert (trial["state"], trial["noises"], trial["awaited"]) == ("complete", {"yield": 2}, [])
    assert list(trial["outcomes"].values()) == [71, 3, 1.3, 250, 12]


def test_status_shows_limits_cost_and_what_falls_short(shell, lab):
    shell(f"tell s.db 0 yield=60 hours=3 {WITHIN}")
    assert "of no interest" in shell(f"tell s.db 1 yield=90 hours=11 {WITHIN}")
    broken = "'viscosity' is above its limit of 270"
    assert broken in shell("tell s.db 2 yield=99 hours=1 impurity=0.5 viscosity=300 price=0.5")
    assert shell.json("tell s.db 3 failed price=4")["state"] == "failed"
    text, status = shell("status s.db"), shell.json("status s.db")
    assert "impurity <= 2; 230 <= viscosity <= 270" in text and "so far: price = 24.5." in text
    beyond = "'hours' is beyond its threshold of 10"
    assert beyond in text.partition("Latest")[0]
    assert (status["ineligible"], status["of_no_interest"]) == ({"2": broken}, {"1": beyond})
    by_price = shell.json("status s.db --objective price")
    assert (by_price["best"]["value"], by_price["spent"]) == (10, 24.5)


def test_a_plain_number_is_the_one_objective_and_a_limited_outcome_may_come_late(shell):
    Path("space.toml").write_text('constraints = ["impurity <= 2"]\n' + X)
    shell("init s.db space.toml")
    trial = shell.json("add s.db x=0 --value 3 --value impurity=1.3 --noise 1 --noise impurity=2")
    assert trial["outcomes"] == {"value": 3, "impurity": 1.3}
    assert trial["noises"] == {"value": 1, "impurity": 2}
    assert "'impurity' was not measured" in shell.run("add s.db x=1 --value 2").err
    assert shell("tell s.db 1 impurity=0.5").endswith("in trial 1.\n")
    assert "once" in shell.error("add s.db x=0 --value 3 --value value=4")


def test_a_report_of_several_objectives(shell, lab):
    assert shell("report s.db 0 1 yield=5 hours=-1") == "continue\n"
    assert shell.json("export s.db")[0]["curve"] == {"1": {"yield": 5, "hours": -1}}


def test_telling_noisy_objectives_loads_no_model(shell, lab):
    shell(f"tell s.db 0 yield=60 hours=3 {WITHIN} --noise yield=2")
    Path("sheet.csv").write_text("number,yield,hours\n2,1,1\n")
    program = f"""
import sys
from bayeszoo.bo.cli import main
assert main("tell s.db 1 yield=70 hours=4 {WITHIN}".split()) == 0
assert main("tell s.db sheet.csv".split()) == 0
assert "jax" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "It is on the front" in done.stdout, done.stderr


@pytest.mark.slow
def test_the_recommendation_follows_the_weights_and_gives_its_chance(shell):
    found = {}
    for weight in (0.1, 10):
        wanted = (
            f'[objectives]\na = "maximize"\nb = {{direction = "minimize", weight = {weight}}}\n'
        )
        Path("w.toml").write_text('constraints = ["c <= 0.8"]\n' + wanted + X)
        shell(f"init {weight}.db w.toml --seed 0 --model GP")
        for x in (0, 0.15, 0.3, 0.45, 0.6, 1):
            shell(f"add {weight}.db x={x} --value a={x} --value b={x} --value c={x}")
        found[weight] = shell.json(f"status {weight}.db --recommend")["recommended"]
    assert [each["params"]["x"] for each in found.values()] == [0.6, 0]
    said = shell("status 10.db --recommend")
    assert "best compromise" in said and "chance of meeting the constraints" in said


def test_a_failed_trial_is_marked_beside_its_cost(shell):
    study = bo.Study({"x": bo.Float(0, 1)}, cost="price", path="s.db")
    study.add({"x": 0.5}, {"value": float("nan"), "price": 2})
    assert shell.run("status s.db --objective price").out.split()[-2:] == ["2", "failed"]
