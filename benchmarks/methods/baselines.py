"""Cheap ways to pick from a pool. None looks at the new task's results."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from bayeszoo import bo
from bayeszoo.bo.space import Floats
from benchmarks.loop import Parameters, Params


class FixedOrder:
    """Hands out a pool's rows in a given order."""

    def __init__(self, order: Iterable[int]) -> None:
        self.rows = enumerate(order)

    def ask(self) -> bo.Trial:
        number, row = next(self.rows)
        return bo.Trial(number, {}, candidate=int(row))

    def tell(self, trial: bo.Trial, value: float) -> None:
        pass

    def add(self, params: Params, value: float) -> None:
        pass


class PastScores:
    """An extra-trees model of each past task's normal scores."""

    def __init__(self, history: pd.DataFrame, space: Parameters, seed: int) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        self.space = space
        self.forests = [
            ExtraTreesRegressor(random_state=seed).fit(
                self._encode(rows), norm.ppf((rankdata(rows["value"]) - 0.5) / len(rows))
            )
            for _, rows in history.groupby("task")
        ]

    def __call__(self, pool: pd.DataFrame) -> Floats:
        """Predicted scores, (past tasks, rows); lower is better."""
        x = self._encode(pool)
        return np.array([forest.predict(x) for forest in self.forests])

    def _encode(self, rows: pd.DataFrame) -> Floats:
        columns = []
        for name, parameter in self.space.items():
            if isinstance(parameter, bo.Choice):
                columns += [(rows[name] == option).to_numpy(float) for option in parameter.options]
            else:
                columns.append(parameter.to_unit(rows[name].to_numpy(float)))
        return np.column_stack(columns)


def mean_rank(scores: Floats) -> Iterator[int]:
    """Rows by their average score over the past tasks."""
    yield from np.argsort(scores.mean(axis=0), kind="stable")


def portfolio(scores: Floats) -> Iterator[int]:
    """Each row most lowers the past tasks' average best score so far. Mean rank breaks ties."""
    left, best = list(mean_rank(scores)), np.full(len(scores), np.inf)
    while left:
        row = left.pop(int(np.argmin(np.minimum(best[:, None], scores[:, left]).mean(axis=0))))
        best = np.minimum(best, scores[:, row])
        yield row


BASELINES = {"mean_rank": mean_rank, "portfolio": portfolio}
