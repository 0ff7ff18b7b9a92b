"""Refusals beyond the stated limits, and what keeps a long study affordable."""

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo import limits
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space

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


def test_the_model_sees_the_best_of_2000_results_and_a_sample_of_the_rest():
    values = np.random.default_rng(0).random(2000).tolist()
    trials = [bo.Trial(k, {"x": value}, "complete", value) for k, value in enumerate(values)]
    seen = gather(Settings(space=Space(LINE)), trials)
    assert len(seen.results) == 512
    assert set(np.argsort(values)[:256]) <= {trial.number for trial in seen.results}
    assert seen.values.max() > 0.95
