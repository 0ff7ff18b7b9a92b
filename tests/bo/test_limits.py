"""Refusals beyond the stated limits, and what keeps a long study affordable."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo import limits
from bayeszoo.bo.study import matching

LINE = {"x": bo.Float(0, 1)}


def test_parameters():
    space = {f"x{index}": bo.Float(0, 1) for index in range(limits.MAX_PARAMETERS)}
    assert len(bo.Study(space).ask().params) == 200
    with pytest.raises(ValueError, match="201 parameters, and the limit is 200"):
        bo.Study(space | LINE)


def test_options():
    with pytest.raises(ValueError, match="limit is 2,000 options"):
        bo.Choice(range(10**12))
    with pytest.raises(ValueError, match="2,001 numbers and options"):
        bo.Study({"c": bo.Choice(range(2000)), **LINE})


def test_pool_rows():
    with pytest.raises(ValueError, match="200,001 rows in the pool, and the limit is 200,000"):
        bo.Study(LINE, candidates=pd.DataFrame({"x": np.zeros(limits.MAX_POOL_ROWS + 1)}))


def test_trials(monkeypatch):
    with pytest.raises(ValueError, match="limit is 20,000"):
        bo.Study(LINE).ask_batch(10**9)
    for module in ("asking", "recording"):
        monkeypatch.setattr(f"bayeszoo.bo.study.{module}.MAX_TRIALS", 3)
    study = bo.Study(LINE)
    study.ask_batch(2)
    with pytest.raises(ValueError, match="4 trials, and the limit is 3"):
        study.ask_batch(2)
    study.ask()
    for grow in (study.ask, lambda: study.add({"x": 0}, 1), lambda: study.enqueue({"x": 0})):
        with pytest.raises(ValueError, match="4 trials, and the limit is 3"):
            grow()
    assert study.tell(2, 1.0) == study.best


def test_a_huge_finite_space_is_never_listed():
    space = {"n": bo.Int(0, 10**15), **{f"c{index}": bo.Choice([0, 1]) for index in range(60)}}
    assert len(bo.Study(space).ask_batch(2)) == 2


@pytest.mark.parametrize("many", [range(100_000), dict.fromkeys(map(str, range(100_000)), 0)])
def test_constraints(many):
    study = bo.Study(LINE)
    with pytest.raises(ValueError, match="100,000 constraints, and the limit is 100"):
        study.add({"x": 0.5}, 1, constraints=many)
    with pytest.raises(ValueError, match="constraints, and the limit is 100"):
        study.add({"x": 0.5}, 1, constraints=itertools.repeat(0))
    assert len(study.add({"x": 0.5}, 1, constraints=[0] * 100).constraints) == 100
    assert len(study.trials) == 1


def test_rules():
    with pytest.raises(ValueError, match="1,001 rules, and the limit is 1,000"):
        bo.Study(LINE, rules=["x <= 1"] * 1001)
    with pytest.raises(ValueError, match="characters in a rule, and the limit is 20,000"):
        bo.Study(LINE, rules=["x + " * 10**6 + "x <= 1"])
    space = {f"share_{k}": bo.Float(0, 1) for k in range(limits.MAX_PARAMETERS)}
    assert bo.Study(space, rules=[" + ".join(f"0.5 * {name}" for name in space) + " <= 9"]).rules


@pytest.mark.parametrize(("shape", "what"), [((2, 20_001), "descriptors"), ((2000, 2501), "cells")])
def test_descriptors(shape, what):
    with pytest.raises(ValueError, match=f"{what}.*, and the limit is"):
        bo.Choice(range(shape[0]), descriptors=pd.DataFrame(np.zeros(shape)))


def test_objectives_and_curve_points():
    with pytest.raises(ValueError, match="13 objectives, and the limit is 12"):
        bo.Study(LINE, objectives={f"y{k}": "minimize" for k in range(13)})
    row = {"x": 0.5, "value": 1, "curve": json.dumps(dict.fromkeys(range(10_001), 1))}
    with pytest.raises(ValueError, match="10,001 points on the curve, and the limit is 10,000"):
        bo.Study(LINE).add_table([row])


def test_info():
    study, circle = bo.Study(LINE), []
    circle.append(circle)
    trial = study.ask()
    for info in (
        dict.fromkeys(map(str, range(1001))),
        {"weights": np.broadcast_to(0.0, (10**5, 10**5))},
        {"log": "x" * 600_000, "more": [["x" * 600_000]]},
        {"circle": circle},
    ):
        with pytest.raises(ValueError, match="the limit"):
            study.tell(trial, 1, info=info)
    assert len(study.tell(trial, 1, info={"losses": np.zeros(10**5)}).info["losses"]) == 10**5


def test_a_wrong_option_among_many_gets_a_short_message():
    with pytest.raises(ValueError, match=r"1,980 more.* Did you mean 'name 7'") as refusal:
        bo.Study({"c": bo.Choice([f"name {k}" for k in range(2000)])}).add({"c": "Name 7"}, 1)
    assert len(str(refusal.value)) < 400


def test_a_sheet_with_no_numbers_is_matched_in_linear_time(monkeypatch):
    table = pd.DataFrame(
        {"x": np.repeat(np.linspace(0, 1, 5), 200), "value": np.arange(1000) % 400}
    )
    study, compared, edits_of = bo.Study(LINE), [], matching.edits_of
    study.add_table(table.assign(constraint_a=-1))
    monkeypatch.setattr(matching, "edits_of", lambda *given: compared.append(1) or edits_of(*given))
    assert len(study.tell_table(table[::-1]).unchanged) == 1000
    assert len(compared) < 4000
