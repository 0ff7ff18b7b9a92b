"""Tune scikit-learn's gradient boosting on the diabetes data, and see what the model learned.

Usage: python examples/tune_gradient_boosting.py [BUDGET]
"""

import sys
from itertools import combinations
from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_score

from bayeszoo import bo

x, y = load_diabetes(return_X_y=True)
space = {
    "learning_rate": bo.Float(0.005, 0.5, log=True),
    "n_estimators": bo.Int(10, 150, log=True),
    "max_depth": bo.Int(1, 6),
    "min_samples_leaf": bo.Int(1, 60, log=True),
    "subsample": bo.Float(0.3, 1.0),
    "max_features": bo.Float(0.1, 1.0),
    "ccp_alpha": bo.Float(0.01, 100.0, log=True),
    "loss": bo.Choice(["squared_error", "huber"]),
    "alpha": bo.Float(0.5, 0.99, when={"loss": ["huber"]}),
}


def error(params):
    """The root mean squared error, cross-validated."""
    model = GradientBoostingRegressor(random_state=0, **params)
    folds = KFold(3, shuffle=True, random_state=0)
    return -cross_val_score(model, x, y, cv=folds, scoring="neg_root_mean_squared_error").mean()


budget = int(sys.argv[1]) if len(sys.argv) > 1 else 50
print(f"Tuning {len(space)} hyperparameters in {budget} evaluations.")
study = bo.minimize(error, space, budget=budget)

print(f"\nBest error: {study.best.value:.2f} (with scikit-learn's defaults: {error({}):.2f})")
for name, value in study.best.params.items():
    print(f"  {name:18}{value:.4g}" if isinstance(value, float) else f"  {name:18}{value}")

# A full fit: four chains, started apart. ArviZ's functions take it as it is.
fit = study.posterior()
chance = fit.posterior["partition_same_group"].mean(("chain", "draw")).to_pandas()
pairs = sorted(combinations(space, 2), key=lambda pair: -chance.loc[pair])
print("\nMost likely to act together:")
for first, second in pairs[:4]:
    print(f"  {chance.loc[first, second]:4.0%}  {first} and {second}")
print(f"\nChains: {fit.posterior.attrs['health']}")

target = Path("output/gradient_boosting.png")
target.parent.mkdir(exist_ok=True)
bo.plots.overview(study, posterior=fit).savefig(target)
print(f"Saved {target}.")
