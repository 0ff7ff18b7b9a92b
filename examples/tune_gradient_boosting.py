"""Tune scikit-learn's boosting from a pretrained model, and see what was learned.

Usage: python examples/tune_gradient_boosting.py [BUDGET]
"""

import sys
from itertools import combinations
from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

from bayeszoo import bo

x, y = load_breast_cancer(return_X_y=True)
space = {
    "learning_rate": bo.Float(0.01, 1.0, log=True),
    "max_iter": bo.Int(10, 150, log=True),
    "max_leaf_nodes": bo.Int(2, 32, log=True),
    "max_depth": bo.Choice([2, 4, None]),
    "min_samples_leaf": bo.Int(2, 100, log=True),
    "l2_regularization": bo.Float(1e-4, 10, log=True),
    "max_features": bo.Float(0.1, 1.0),
    "max_bins": bo.Int(16, 255, log=True),  # which the pretrained model has not seen
}


def error(params):
    """The log loss, cross-validated."""
    model = HistGradientBoostingClassifier(random_state=0, **params)
    return -cross_val_score(model, x, y, cv=3, scoring="neg_log_loss").mean()


budget = int(sys.argv[1]) if len(sys.argv) > 1 else 20
print(f"Tuning {len(space)} hyperparameters in {budget} evaluations.")
# This model has learned on other data sets how to tune histogram boosting.
study = bo.minimize(error, space, budget=budget, model=bo.pretrained("hist_gradient_boosting"))

print(f"\nBest log loss: {study.best.value:.4f} (with scikit-learn's defaults: {error({}):.4f})")
for name, value in study.best.params.items():
    print(f"  {name:21}{value:.4g}" if isinstance(value, float) else f"  {name:21}{value}")

# A full fit: four chains, started apart. ArviZ's functions take it as it is.
fit = study.posterior()
chance = fit.posterior["partition_same_group"].mean(("chain", "draw")).to_pandas()
pairs = [" and ".join(pair) for pair in combinations(space, 2) if chance.loc[pair] > 0.5]
print("\nPairs that probably act together:", "; ".join(pairs) or "none, on so few results")
print(f"\nChains: {fit.posterior.attrs['health']}")

target = Path("output/gradient_boosting.png")
target.parent.mkdir(exist_ok=True)
bo.plots.overview(study, posterior=fit).savefig(target)
print(f"Saved {target}.")
