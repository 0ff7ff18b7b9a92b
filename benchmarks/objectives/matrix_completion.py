"""Validation error of a biased matrix factorisation, trained by full-batch gradient steps."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayeszoo import bo
from benchmarks.loop import Params

Singles = NDArray[np.float32]

NUM_USERS = 1000  # a third of the users keeps an evaluation cheap


class MatrixCompletion:
    """rating = mean + user bias + item bias + user factors . item factors. Deterministic."""

    def __init__(self, ratings: pd.DataFrame) -> None:
        frame = ratings.sort_values(["user", "item"])
        users = np.random.default_rng(0).permutation(frame["user"].unique())[:NUM_USERS]
        frame = frame[frame["user"].isin(users)]
        frame = frame.assign(user=pd.factorize(frame["user"])[0])
        self.shape = (frame["user"].max() + 1, frame["item"].max() + 1)
        self.train, self.validation = (
            (rows["user"].to_numpy(), rows["item"].to_numpy(), rows["rating"].to_numpy(np.float32))
            for rows in (frame[frame["split"] == "train"], frame[frame["split"] != "train"])
        )
        self.mean = self.train[2].mean()
        self.space = {
            "rank": bo.Int(1, 16, log=True),
            "steps": bo.Int(5, 50, log=True),
            "factor_rate": bo.Float(1e-3, 1.0, log=True),
            "bias_rate": bo.Float(1e-3, 1.0, log=True),
            "momentum": bo.Float(0.0, 0.95),
            "user_penalty": bo.Float(0.1, 100.0, log=True),
            "item_penalty": bo.Float(0.1, 100.0, log=True),
            "bias_penalty": bo.Float(0.1, 100.0, log=True),
            "initial_scale": bo.Float(1e-3, 0.5, log=True),
            "update": bo.Choice(["adagrad", "rmsprop", "sign"]),
        }

    def __call__(self, params: Params) -> float:
        users, items, ratings = self.validation
        predicted = np.clip(self._predict(self._train(params), users, items), 1, 5)
        return float(np.sqrt(np.mean((predicted - ratings) ** 2, dtype=float)))

    def _predict(self, weights: list[Singles], users: NDArray, items: NDArray) -> Singles:
        user_factors, item_factors, user_bias, item_bias = weights
        products = np.einsum("ij,ij->i", user_factors.take(users, 0), item_factors.take(items, 0))
        return self.mean + user_bias[users] + item_bias[items] + products

    def _train(self, params: Params) -> list[Singles]:
        rng, (users, items, ratings) = np.random.default_rng(0), self.train
        weights = [
            params["initial_scale"] * rng.standard_normal((size, params["rank"]), np.float32)
            for size in self.shape
        ] + [np.zeros(size, np.float32) for size in self.shape]
        rates = [params[f"{kind}_rate"] for kind in ("factor", "factor", "bias", "bias")]
        penalties = [params[f"{kind}_penalty"] for kind in ("user", "item", "bias", "bias")]
        velocities, squares = ([np.zeros_like(w) for w in weights] for _ in range(2))
        errors = sparse.csr_array((ratings, (users, items)), shape=self.shape)  # in rows' order
        for _ in range(params["steps"]):
            errors.data = self._predict(weights, users, items) - ratings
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


def synthetic_ratings(size: int = 60) -> pd.DataFrame:
    """Ratings of rank two, as a stand-in that needs no data folder."""
    rng = np.random.default_rng(0)
    ratings = np.clip(np.round(3 + rng.normal(size=(size, 2)) @ rng.normal(size=(2, size))), 1, 5)
    users, items = np.nonzero(rng.random(ratings.shape) < 0.5)
    split = rng.choice(["train", "test"], len(users), p=[0.9, 0.1])
    return pd.DataFrame(
        {"user": users, "item": items, "rating": ratings[users, items], "split": split}
    )
