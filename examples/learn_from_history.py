"""Tune a support vector machine on a new task, with and without past runs on other tasks.

Each task tells one handwritten digit from the other nine, in scikit-learn's digits data.
"""

from functools import partial

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from bayeszoo import bo

images, digits = load_digits(return_X_y=True)
space = {"C": bo.Float(1e-3, 1e4, log=True), "gamma": bo.Float(1e-8, 1.0, log=True)}


def loss(digit, params):
    """The log loss of the machine's margins on images that it was not fitted to."""
    machine = SVC(**params).fit(images[:300], digits[:300] == digit)
    margins = machine.decision_function(images[300:800])
    return log_loss(digits[300:800] == digit, 1 / (1 + np.exp(-np.clip(3 * margins, -30, 30))))


past = [
    bo.minimize(partial(loss, digit), space, budget=32, initial_trials=32, seed=digit)
    for digit in range(9)
]
model = bo.learn(bo.read_history(past))
print(model.report)

warm = bo.minimize(partial(loss, 9), space, budget=8, model=model)
cold = bo.minimize(partial(loss, 9), space, budget=8)
print("\nBest loss so far on the new task, after each evaluation:")
for name, study in {"with history": warm, "without": cold}.items():
    print(f"{name:13}", study.to_frame()["value"].cummin().round(3).tolist())
print(f"Trust in the history: {warm.trust():.0%}")
