"""Discover which of a function's parameters act together."""

from pathlib import Path

import numpy as np

from bayeszoo import bo


def objective(p):
    return np.sin(5 * p["a"] * p["b"]) + 4 * (p["c"] - p["d"]) ** 2 + np.cos(6 * p["e"])


space = {name: bo.Float(0, 1) for name in "abcde"}
study = bo.minimize(objective, space, budget=60, initial_trials=60)  # a Sobol design only

data = study.posterior(num_warmup=150, num_samples=100)
together = data.posterior["partition_same_group"].mean(("chain", "draw")).to_pandas()
print("The chance that two parameters share a group:", together.round(2), sep="\n")

Path("output").mkdir(exist_ok=True)
bo.plots.interactions(data).figure.savefig("output/interactions.png")
