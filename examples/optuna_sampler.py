"""An ordinary Optuna script. The one changed line is the `sampler=`."""

import math

import optuna

from bayeszoo.bo.optuna import Sampler


def objective(trial: optuna.Trial) -> float:
    rate = trial.suggest_float("rate", 1e-5, 1.0, log=True)
    dropout = trial.suggest_float("dropout", 0.0, 0.8)
    return (math.log10(rate) + 3) ** 2 + 10 * (dropout - 0.25) ** 2  # stands in for a training run


study = optuna.create_study(sampler=Sampler(seed=0))
study.optimize(objective, n_trials=20)
print(f"Best value {study.best_value:.4f} at {study.best_params}")
