"""Set the zoo's four cold models against each other on a study's own results."""

import numpy as np

from bayeszoo import bo, models

zoo = {
    "additive": models.AdditiveGP(),
    "gp": models.GP(),
    "saas": models.SaasGP(),
    "net": models.BayesianNet(),
}


def objective(params):
    return sum(np.sin(7 * value) for value in params.values())


space = {name: bo.Float(0, 1) for name in "abc"}
study = bo.minimize(objective, space, budget=30, initial_trials=30)  # a Sobol design only
table = study.compare(zoo, num_chains=2, num_warmup=100, num_samples=100, max_tree_depth=6)
print(table.round(1))
