"""Learn from the studies in an Optuna database, so that a new study starts where they ended."""

import math
import tempfile
from functools import partial

import optuna

from bayeszoo import bo, inference
from bayeszoo.bo.optuna import Sampler

optuna.logging.set_verbosity(optuna.logging.WARNING)


def objective(trial: optuna.Trial, shift: float) -> float:
    """Related tasks: each has its best rate in a slightly different place."""
    rate = trial.suggest_float("rate", 1e-5, 1.0, log=True)
    dropout = trial.suggest_float("dropout", 0.0, 0.8)
    return (math.log10(rate) + 4 + shift) ** 2 + 20 * (dropout - 0.2) ** 2


with tempfile.TemporaryDirectory() as folder:
    storage = f"sqlite:///{folder}/optuna.db"  # stands in for the database that you already have
    for task, shift in enumerate([-0.3, -0.1, 0.1, 0.3]):
        past = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(task))
        past.optimize(partial(objective, shift=shift), n_trials=25)
    history = bo.read_history(storage)  # one task a study, with their space and direction

model = bo.learn(history, seed=0, settings=inference.TrainingSettings(steps=400))  # a short lesson

study = optuna.create_study(sampler=Sampler(model, seed=0))
study.optimize(partial(objective, shift=0.0), n_trials=5)
print(f"First trial {study.trials[0].value:.3f}, best of five {study.best_value:.3f}")
