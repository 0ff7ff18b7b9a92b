"""Tune a scikit-learn network epoch by epoch, and stop the runs that are not worth finishing.

tune_network.py [TRIALS]    It writes the page output/network.html.
"""

import sys
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from bayeszoo import bo

images, digits = load_digits(return_X_y=True)
train, test, train_digits, test_digits = train_test_split(images / 16, digits, random_state=0)
space = {
    "rate": bo.Float(1e-5, 1, log=True),
    "decay": bo.Float(1e-6, 1, log=True),
    "width": bo.Int(8, 128, log=True),
    "activation": bo.Choice(["relu", "tanh", "logistic"]),
    "epochs": bo.Fidelity(1, 30, incremental=True),
}


def validation_loss(params, report):
    network = MLPClassifier(
        [params["width"]],
        activation=params["activation"],
        alpha=params["decay"],
        learning_rate_init=params["rate"],
        random_state=0,
    )
    for epoch in range(1, params["epochs"] + 1):
        network.partial_fit(train, train_digits, classes=range(10))
        loss = log_loss(test_digits, network.predict_proba(test))
        if not report(epoch, loss):
            break
    return loss


study = bo.minimize(validation_loss, space, budget=int(sys.argv[1]) if sys.argv[1:] else 40)
spent, whole = sum(len(trial.curve) for trial in study.trials), 30 * len(study.trials)
print(f"Best log loss: {study.best.value:.3f}, with {study.best.params}")
print(f"The runs took {spent} epochs, where whole ones would have taken {whole}.")
print(study.importance().round(2), study.headroom(), sep="\n")
Path("output").mkdir(exist_ok=True)
study.to_html("output/network.html")
