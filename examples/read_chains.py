"""Fit a study's model in full, and read the chains with ArviZ."""

from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

from bayeszoo import bo, models

rng = np.random.default_rng(0)


def objective(params):
    return np.sin(6 * params["fast"]) + params["slow"] + 0.1 * rng.standard_normal()


space = {"fast": bo.Float(0, 1), "slow": bo.Float(0, 1)}
study = bo.minimize(objective, space, budget=25, model=models.GP(), initial_trials=20)

data = study.posterior()  # warns if the chains disagree, diverge or never move
print(data.posterior.attrs["health"])
print(az.summary(data))
print(az.loo(data))

Path("output").mkdir(exist_ok=True)
az.plot_trace(data, var_names=["lengthscale", "noise"])
plt.savefig("output/trace.png")
data.to_netcdf("output/posterior.nc")
