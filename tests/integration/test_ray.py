"""The sampler inside Ray Tune's searcher, driven by the calls that Tune makes.

No cluster is started. Ray's head node asks the clouds' metadata addresses where it is running, even
with the dashboard and usage reporting switched off, so it cannot be kept to loopback.
"""

import math
import runpy
from pathlib import Path

import pytest
import ray
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from bayeszoo.bo.optuna import Sampler

pytestmark = pytest.mark.integration

SPACE = {"optimizer": {"rate": tune.loguniform(1e-5, 1.0)}, "dropout": tune.uniform(0, 0.8)}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    """Many of Ray's functions start a cluster unasked."""
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray tried to start a cluster."))


def score(config):
    return (
        -((math.log10(config["optimizer"]["rate"]) + 3) ** 2) - 10 * (config["dropout"] - 0.25) ** 2
    )


def new_searcher(seed):
    searcher = OptunaSearch(sampler=Sampler(seed=seed))
    assert searcher.set_search_properties("score", "max", SPACE)
    return searcher


def run(searcher, running, numbers):
    """Keeps three trials running, and returns the configurations that were suggested."""
    suggested = []
    for trial_id in map(str, numbers):
        if len(running) == 3:
            oldest = next(iter(running))
            result = {"score": score(running.pop(oldest)), "training_iteration": 1}
            searcher.on_trial_result(oldest, result)
            searcher.on_trial_complete(oldest, result)
        running[trial_id] = searcher.suggest(trial_id)
        suggested.append(running[trial_id])
    return suggested


def test_a_restored_searcher_goes_on_exactly_as_the_original(tmp_path):
    original, running = new_searcher(seed=0), {}
    before = run(original, running, range(13))
    original.save_to_dir(tmp_path)  # with three trials still running

    restored = new_searcher(seed=1)
    restored.restore_from_dir(tmp_path)
    after = run(restored, dict(running), range(13, 26))

    assert after == run(original, running, range(13, 26))
    assert len({repr(config) for config in before + after}) == 26
    assert max(map(score, after)) > -0.01


def test_the_example_runs():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ray_tune.py"))
    assert len(example["losses"]) == 20
    assert min(example["losses"]) < 5e-3
