"""The first plate covers the options evenly, and a later one is worth most as a whole."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo, inference, models
from bayeszoo.inference.beliefs import belief as beliefs

CHOICES = {"ligand": range(12), "base": list("abcd"), "solvent": list("wxyz")}


def first_plate(count, seed, more=(), **arguments):
    space = {name: bo.Choice(options) for name, options in CHOICES.items()} | dict(more)
    return [trial.params for trial in bo.Study(space, seed=seed, **arguments).ask_batch(count)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["listed", "pool", "continuous"])
@pytest.mark.slow
def test_a_design_uses_options_equally_often_and_seldom_repeats_a_pair(kind, seed):
    rows = [dict(zip(CHOICES, row, strict=True)) for row in product(*CHOICES.values())]
    more = {"heat": bo.Float(0, 1)} if kind == "continuous" else {}
    plate = first_plate(12, seed, more, candidates=rows if kind == "pool" else None)
    for name, options in CHOICES.items():
        assert Counter(point[name] for point in plate) == dict.fromkeys(options, 12 // len(options))
    for first, second in combinations(CHOICES, 2):
        assert len({(point[first], point[second]) for point in plate}) >= 11
    if more:
        assert sorted(int(8 * point["heat"]) for point in plate[:8]) == list(range(8))


@pytest.mark.parametrize("more", [{}, {"heat": bo.Float(0, 1)}])
def test_a_design_is_even_over_the_options_that_the_rules_leave(more):
    plate = first_plate(12, 0, more, rules=["base != 'a'"])
    assert Counter(point["base"] for point in plate) == dict.fromkeys("bcd", 4)
    assert len({point["ligand"] for point in plate}) == 12


def test_a_design_starts_with_the_options_that_earlier_results_lack():
    study = bo.Study({"base": bo.Choice(list("abcd")), "heat": bo.Float(0, 1)}, seed=0)
    study.add({"base": "a", "heat": 0.1}, 1.0)
    study.add({"base": "c", "heat": 0.2}, 2.0)
    assert {trial.params["base"] for trial in study.ask_batch(2)} == {"b", "d"}


@pytest.mark.parametrize("seed", range(3))
def test_a_design_visits_each_family_of_described_options(seed):
    rng, families = np.random.default_rng(0), np.repeat(range(5), [40, 10, 4, 4, 2])
    table = pd.DataFrame(rng.normal(size=(5, 30))[families] + rng.normal(0, 0.1, (60, 30)))
    study = bo.Study({"c": bo.Choice(range(60), descriptors=table)}, seed=seed)
    assert {families[trial.params["c"]] for trial in study.ask_batch(5)} == set(range(5))


@pytest.mark.parametrize("seed", range(3))
def test_a_design_tries_most_pairs_of_ingredients_together(seed):
    space = dict.fromkeys("abcdefgh", bo.Float(0, 1))
    rules = [" + ".join(space) + " == 1", f"nonzero({', '.join(space)}) <= 3"]
    plate = bo.Study(space, rules=rules, seed=seed).ask_batch(8)
    blends = [[name for name, share in trial.params.items() if share] for trial in plate]
    assert Counter(name for blend in blends for name in blend) == dict.fromkeys(space, 3)
    assert len({pair for blend in blends for pair in combinations(blend, 2)}) >= 22  # of 24 at most


def known_gp(x, y=None):
    level = numpyro.sample("level", dist.Normal(0, 1e-9))
    numpyro.sample("y", models.Process(models.RBF(0.2, 1.0), x, level).noisy(1e-3), obs=y)


def test_the_scores_of_a_batch_add_up_to_its_expected_improvement(monkeypatch):
    monkeypatch.setattr(beliefs, "_FANTASIES", 4000)
    x, y, batch = np.array([[0.0], [0.5], [1.0]]), np.array([0.5, -0.3, 0.2]), [0.3, 0.38, 0.7]
    batch = np.array(batch)[:, None]
    plain, _ = inference.condition(known_gp, x, y, num_draws=2)
    total = 0.0
    for count in range(len(batch)):
        under = plain.model.under(plain.predictive, plain.seen._replace(pending=batch[:count]))
        waiting = replace(plain, predictive=under, anchors=np.vstack([x, batch[:count]]))
        total += np.exp(bo.acquisition.log_ei(waiting, batch[[count]]))[0]

    def kernel(a, b):
        return np.exp(-0.5 * ((a - b.T) / 0.2) ** 2)

    weights = np.linalg.solve(kernel(x, x), kernel(x, batch))
    covariance = kernel(batch, batch) - kernel(batch, x) @ weights
    draws = np.random.default_rng(0).multivariate_normal(y @ weights, covariance, 400_000)
    assert total == pytest.approx(np.maximum(y.min() - draws.min(axis=1), 0).mean(), rel=0.02)
