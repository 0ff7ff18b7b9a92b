"""A study with more results than a Gaussian process can afford."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.driver import subsets
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space
from bayeszoo.inference.predict.predictive import Predictive

LINE = {"x": bo.Float(0, 1)}
X = np.random.default_rng(0).random(2000)
POINTS = [{"x": x} for x in X]
NOISY = 1 + X / 2 + np.random.default_rng(1).standard_normal(2000)


def seen(choose, space, points, values):
    settings = Settings(space=Space(space))
    rows = enumerate(zip(points, values, strict=True))
    trials = [bo.Trial(k, point, "complete", {"value": value}) for k, (point, value) in rows]
    return {t.number for t in choose(gather(settings, trials), Region(settings)).results}


def filled(x, values, **options):
    study = bo.Study(LINE, seed=0, **options)
    study.add_table(pd.DataFrame({"x": x, "value": values}))
    return study


def test_the_rows_behind_an_answer_do_not_depend_on_the_results():
    points = [{"x": x} for x in X]
    rows = seen(subsets.for_answers, LINE, points, NOISY)
    assert len(rows) == 512 and rows == seen(subsets.for_answers, LINE, points, -NOISY)
    assert np.bincount([row % 4 for row in rows]).min() > 100  # as a table in blocks has them
    assert X[list(rows)].mean() == pytest.approx(0.5, abs=0.03)
    assert np.bincount([row // 500 for row in rows]).min() > 100  # as a sorted one has


def test_nor_do_they_depend_on_a_constraint_that_goes_with_the_results():
    settings = Settings(space=Space(LINE))
    trials = [
        bo.Trial(k, POINTS[k], "complete", {"value": y, "cost": y - 0.5}, margins=("cost",))
        for k, y in enumerate(NOISY)
    ]
    sample = subsets.for_answers(gather(settings, trials), Region(settings))
    assert sample.losses.mean() == pytest.approx(1.25, abs=0.15)


def test_noise_that_passes_a_bound_is_seen_and_a_slip_is_not():
    objectives = {"value": bo.Objective("minimize", bounds=(0, None))}
    values = [*(NOISY - 1), -50]
    trials = [bo.Trial(k, {"x": 0.5}, "complete", {"value": y}) for k, y in enumerate(values)]
    evidence = gather(Settings(space=Space(LINE), objectives=objectives), trials)
    assert evidence.losses.mean() == pytest.approx(0.25, abs=0.05) and evidence.losses.min() > -50


def test_an_ask_sees_the_best_and_the_latest():
    rows = seen(subsets.for_asks, LINE, [{"x": x} for x in X], NOISY)
    assert len(rows) == 512 and {*np.argsort(NOISY)[:64], *range(1936, 2000)} <= rows


@pytest.mark.parametrize("choose", [subsets.for_answers, subsets.for_asks])
def test_every_result_that_could_be_best_is_seen(choose):
    points = [{"x": x, "mesh": 10 if k % 100 == 0 else 1} for k, x in enumerate(X)]
    rows = seen(choose, LINE | {"mesh": bo.Fidelity(1, 10)}, points, NOISY)
    assert len(rows) == 512 and set(range(0, 2000, 100)) <= rows
    rows = seen(choose, {"x": bo.Float(0.9, 1)}, [{"x": x} for x in X], X)
    assert set(np.flatnonzero(X >= 0.9)) <= rows


@pytest.mark.slow
def test_a_gp_predicts_the_mean_of_noisy_results():
    study = filled(X, NOISY, model="GP")
    assert study.predict([{"x": 0.5}], noisy=False)["mean"][0] == pytest.approx(1.25, abs=0.12)
    table = study.leave_one_out()
    assert table.index.tolist() == list(range(2000))
    assert table["value"].between(table["lower"], table["upper"]).mean() == pytest.approx(
        0.95, abs=0.02
    )
    assert study.recommend().params["x"] < 0.3  # and not the luckiest result


@pytest.mark.slow
def test_a_prediction_uses_the_results_outside_the_sample():
    is_sampled = np.isin(range(2000), list(seen(subsets.for_answers, LINE, POINTS, X)))
    study = filled(X, NOISY + np.where(is_sampled, 0.6, -0.2), model="GP")  # an unlucky sample
    assert study.predict([{"x": 0.5}], noisy=False)["mean"][0] == pytest.approx(1.25, abs=0.12)


@pytest.mark.slow
def test_a_recommendation_simulates_results_at_one_point_only(monkeypatch):
    def line(x, y=None):
        slope = numpyro.sample("slope", dist.Normal(0, 3))
        numpyro.sample("y", dist.StudentT(4, slope * x[:, 0], 1.0), obs=y)

    sizes, simulate = [], Predictive.simulate

    def counted(self, points, seed):
        sizes.append(len(points.x))
        return simulate(self, points, seed)

    monkeypatch.setattr(Predictive, "simulate", counted)
    found = filled(X[:300], 5 * X[:300], model=line, scaling="raw").recommend()
    assert found.number == np.argmin(X[:300]) and sizes == [1]


@pytest.mark.slow
def test_a_result_outside_the_sample_can_be_recommended():
    sample = list(seen(subsets.for_answers, LINE, [{"x": x} for x in X], X))
    loneliest = np.argmax(np.abs(X[:, None] - X[sample]).min(axis=1) * (np.abs(X - 0.5) < 0.4))
    found = filled(X, -np.cos(8 * (X - X[loneliest])) + np.abs(X - X[loneliest]), model="GP")
    assert found.recommend().number not in sample
    assert found.recommend().params["x"] == pytest.approx(X[loneliest], abs=0.002)


def test_a_model_with_no_cubic_cost_sees_every_row():
    def line(x, y=None):
        weights = numpyro.sample("weights", dist.Normal(0, 100).expand([2]).to_event(1))
        numpyro.sample("y", dist.Normal(weights[0] + weights[1] * x[:, 0], 1.0), obs=y)

    found = filled(X, NOISY, model=line, scaling="raw").predict([{"x": 0.5}], noisy=False)
    assert found["mean"][0] == pytest.approx(np.polyval(np.polyfit(X, NOISY, 1), 0.5), abs=0.01)
    assert found["sd"][0] == pytest.approx(2000**-0.5, rel=0.2)
