"""The error of a photograph that a biased matrix factorisation completes from a quarter of it."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayeszoo import bo
from benchmarks.loop import Params

Singles = NDArray[np.float32]

SHOWN = 0.25  # the share of the pixels that training sees
GREY_UNIT = 50  # grey levels, so that the entries have a spread near one


class MatrixCompletion:
    """pixel = mean + row bias + column bias + row factors . column factors. Deterministic."""

    def __init__(self) -> None:
        from sklearn.datasets import load_sample_image

        grey = load_sample_image("china.jpg")[::2, ::2].mean(axis=2, dtype=np.float32) / GREY_UNIT
        shown = np.random.default_rng(0).random(grey.shape) < SHOWN
        self.train, self.validation = ((*np.nonzero(part), grey[part]) for part in (shown, ~shown))
        self.shape, self.mean = grey.shape, grey[shown].mean()
        self.space = {
            "rank": bo.Int(1, 16, log=True),
            "steps": bo.Int(5, 50, log=True),
            "factor_rate": bo.Float(1e-3, 1.0, log=True),
            "bias_rate": bo.Float(1e-3, 1.0, log=True),
            "momentum": bo.Float(0.0, 0.95),
            "row_penalty": bo.Float(0.1, 100.0, log=True),
            "column_penalty": bo.Float(0.1, 100.0, log=True),
            "bias_penalty": bo.Float(0.1, 100.0, log=True),
            "initial_scale": bo.Float(1e-3, 0.5, log=True),
            "update": bo.Choice(["adagrad", "rmsprop", "sign"]),
        }

    def __call__(self, params: Params) -> float:
        """The RMSE of the hidden pixels, in grey levels from 0 to 255."""
        rows, columns, pixels = self.validation
        predicted = np.clip(self._predict(self._train(params), rows, columns), 0, 255 / GREY_UNIT)
        return GREY_UNIT * float(np.sqrt(np.mean((predicted - pixels) ** 2, dtype=float)))

    def _predict(self, weights: list[Singles], rows: NDArray, columns: NDArray) -> Singles:
        left, right, row_bias, column_bias = weights
        products = np.einsum("ij,ij->i", left.take(rows, 0), right.take(columns, 0))
        return self.mean + row_bias[rows] + column_bias[columns] + products

    def _train(self, params: Params) -> list[Singles]:
        rng, (rows, columns, pixels) = np.random.default_rng(0), self.train
        weights = [
            params["initial_scale"] * rng.standard_normal((size, params["rank"]), np.float32)
            for size in self.shape
        ] + [np.zeros(size, np.float32) for size in self.shape]
        rates = [params[f"{kind}_rate"] for kind in ("factor", "factor", "bias", "bias")]
        penalties = [params[f"{kind}_penalty"] for kind in ("row", "column", "bias", "bias")]
        velocities, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
        errors = sparse.csr_array((pixels, (rows, columns)), shape=self.shape)  # in the same order
        for _ in range(params["steps"]):
            errors.data = self._predict(weights, rows, columns) - pixels
            slopes = [errors @ weights[1], errors.T @ weights[0], errors.sum(1), errors.sum(0)]
            for i, slope in enumerate(slopes):
                gradient = slope + penalties[i] * weights[i]
                squares[i] = _next_square(params["update"], squares[i], gradient)
                step = gradient / (np.sqrt(squares[i]) + 1e-8)
                velocities[i] += (1 - params["momentum"]) * (step - velocities[i])
                weights[i] -= rates[i] * velocities[i]
        return weights


def _next_square(update: str, square: Singles, gradient: Singles) -> Singles:
    """The running square by whose root a gradient is divided."""
    kept, added = {"adagrad": (1.0, 1.0), "rmsprop": (0.9, 0.1), "sign": (0.0, 1.0)}[update]
    return kept * square + added * gradient**2
