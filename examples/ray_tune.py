"""The sampler inside Ray Tune's `OptunaSearch`, with a checkpoint midway. Needs `ray[tune]`.

On a cluster, pass the searcher as `tune.TuneConfig(search_alg=searcher)`. This script makes the
calls that Tune would make, so it starts no cluster.
"""

import tempfile

from ray import tune
from ray.tune.search.optuna import OptunaSearch

from bayeszoo.bo.optuna import Sampler

space = {"x": tune.uniform(-1, 1), "y": tune.uniform(-1, 1)}
losses = []


def run(searcher: OptunaSearch, trial_ids: range) -> None:
    for trial_id in map(str, trial_ids):
        config = searcher.suggest(trial_id)
        losses.append((config["x"] - 0.3) ** 2 + (config["y"] + 0.5) ** 2)
        searcher.on_trial_complete(trial_id, {"loss": losses[-1]})


searcher = OptunaSearch(metric="loss", mode="min", sampler=Sampler(seed=0))
searcher.set_search_properties("loss", "min", space)
run(searcher, range(10))

with tempfile.TemporaryDirectory() as folder:
    searcher.save(f"{folder}/searcher.pkl")
    restored = OptunaSearch()
    restored.restore(f"{folder}/searcher.pkl")

run(restored, range(10, 20))
print(f"Best value {min(losses):.4f} after {len(losses)} trials")
