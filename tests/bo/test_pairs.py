"""Every pair of features, on a bowl whose answer is known by brute force."""

from functools import cache
from itertools import combinations

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.inference import TrainingSettings

pytestmark = pytest.mark.slow

FEATURES = [
    *("objectives", "target", "limits", "cost", "fidelity", "curves", "rules", "pool", "fixed"),
    *("batches", "noise", "learned", "own model", "shared model"),
]
# An outcome has one model, and a shared one is the user's own already.
PAIRS = [
    p for p in combinations(FEATURES, 2) if p[0] not in FEATURES[-3:] or "shared model" not in p
]
SQUARE = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}
TARGET, HEAT, GIVEN, NOISE, LAST = 0.1, 1.1, 0.375, 0.002, 8
GRID = pd.DataFrame(np.mgrid[0:1:201j, 0:1:201j].reshape(2, -1).T, columns=["a", "b"])
POOL = pd.DataFrame(np.mgrid[0:1:41j, 0:1:9j].reshape(2, -1).T, columns=["a", "b"])
TRIALS, TOLERANCE = 24, 0.004


def truth(p):
    return {
        "loss": (p["a"] - 0.72) ** 2 + (p["b"] - 0.61) ** 2,
        "waste": (p["a"] - 0.3) ** 2 + (p["b"] - 0.61) ** 2,
        "heat": p["a"] + p["b"],
        "price": 1 + 4 * p["a"],
    }


def surface(name, x):
    features = jnp.hstack([jnp.ones((len(x), 1)), 2 * x - 1, 1.5 * (2 * x - 1) ** 2 - 0.5])
    weights = numpyro.sample(f"{name} weights", dist.Normal(0, 2).expand([features.shape[1]]))
    return features @ weights


def quadratic(x, y=None):
    noise = 0.02 + numpyro.sample("noise", dist.HalfNormal(0.2))
    numpyro.sample("y", dist.Normal(surface("y", x), noise), obs=y)


def bowls(x, *, params):
    """Two bowls with one centre in b. Any other outcome gets the default model."""
    first, second, b = numpyro.sample("centres", dist.Uniform(0, 1).expand([3]))
    bias = numpyro.sample("bias", dist.Normal(0, 0.1)) * (params.get("mesh", LAST) < LAST)
    noise = 0.005 + numpyro.sample("noise", dist.HalfNormal(0.05))
    for name, a in {"loss": first, "waste": second}.items():
        mean = (params["a"] - a) ** 2 + (params["b"] - b) ** 2 + bias
        numpyro.sample(name, dist.Normal(mean, noise))


@cache
def learned():
    rng, tasks = np.random.default_rng(0), []
    for task in range(16):
        points = pd.DataFrame(rng.random((24, 2)), columns=["a", "b"])
        tasks.append(points.assign(task=task, loss=truth(points + rng.normal(0, 0.1, 2))["loss"]))
    history = bo.read_history(
        pd.concat(tasks), SQUARE, objective="loss", direction="minimize", task="task"
    )
    return bo.learn(history, settings=TrainingSettings(steps=1000))


@cache
def on_top_of_history():
    past = learned()

    def model(x, y=None, *, columns=None):
        f = past.process(x, columns) + 0.1 * surface("y", x)
        numpyro.sample("y", f.noisy(numpyro.sample("noise", dist.LogNormal(-4, 1))), obs=y)

    return model


def new_study(on, **more):
    objectives = {"loss": bo.Objective(target=TARGET) if "target" in on else "minimize"}
    arguments = {
        "objectives": {"objectives": objectives | {"waste": "minimize"}},
        "limits": {"constraints": [f"heat <= {HEAT}"]},
        "cost": {"cost": "price"},
        "rules": {"rules": ["a + 0.5 * b <= 0.85"]},
        "pool": {"candidates": POOL},
        "own model": {"model": quadratic},
        "shared model": {"model": bowls},
    }
    chosen = {key: value for name in on for key, value in arguments.get(name, {}).items()}
    if "learned" in on:
        chosen["model"] = {"loss": on_top_of_history() if "own model" in on else learned()}
    mesh = {"mesh": bo.Fidelity(2, LAST, levels=[2, LAST])} if "fidelity" in on else {}
    return bo.Study(SQUARE | mesh, **{"objectives": objectives, "seed": 0, **chosen, **more})


def evaluate(study, trial, on, rng):
    last, noise = trial.params.get("mesh", LAST), NOISE * ("noise" in on)
    told = {name: rng.normal(truth(trial.params)[name], noise) for name in study.outcomes}
    told |= {name: told[name] + 0.05 * (last < LAST) for name in study.objectives}
    for step in range(1, last + 1) if "curves" in on else ():
        so_far = {name: told[name] + 0.3 * (1 / step - 1 / last) for name in study.objectives}
        if not study.report(trial, step, so_far):
            told |= so_far
            break
    study.tell(trial, told, noise=dict.fromkeys(told, noise) if noise else None)


def is_allowed(p, on):
    keeps_rule = p["a"] + 0.5 * p["b"] <= 0.85 + 1e-9
    return (keeps_rule | ("rules" not in on)) & (np.isclose(p["b"], GIVEN) | ("fixed" not in on))


def regret(on, **more):
    """By how much some allowed point beats the recommendation in every objective."""
    study, rng = new_study(on, **more), np.random.default_rng(0)
    fixed, size = {"b": GIVEN} if "fixed" in on else None, 4 if "batches" in on else 1
    for _ in range(TRIALS // size):
        for trial in study.ask_batch(size, fixed=fixed):
            assert is_allowed(trial.params, on) and trial.note is None
            assert (trial.candidate is not None) == ("pool" in on)
            evaluate(study, trial, on, rng)
    advice, points = study.recommend(fixed=fixed), POOL if "pool" in on else GRID
    assert advice.params.get("mesh", LAST) == LAST
    assert "limits" not in on or truth(advice.params)["heat"] <= HEAT + 2 * NOISE
    points = points[
        is_allowed(points, on) & ((truth(points)["heat"] <= HEAT) | ("limits" not in on))
    ]
    found, rivals = truth(advice.params), truth(points)
    gaps = [o.loss(found[name]) - o.loss(rivals[name]) for name, o in study.objectives.items()]
    return np.min(gaps, axis=0).max()


def in_sample(pair):
    """In this third of the pairs, each feature meets every third one of the others."""
    return sum(map(FEATURES.index, pair)) % 3 == 0


@pytest.mark.parametrize(
    "on",
    [pytest.param(p, marks=[] if in_sample(p) else pytest.mark.exhaustive) for p in PAIRS],
    ids=" and ".join,
)
def test_a_pair_of_features_finds_the_answer(on):
    assert regret(on) < TOLERANCE


@pytest.mark.parametrize("on", [("limits", "cost"), ("rules", "batches"), ("curves", "noise")])
def test_the_design_alone_does_not(on):
    assert regret(on, initial_trials=TRIALS) > TOLERANCE
