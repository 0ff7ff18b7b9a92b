"""Tables of learning curves, and a table of materials that are simulated at two fidelities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from benchmarks.loop import Params

Read = Callable[[str], pd.DataFrame]
CHEAP = 0.065  # the cost of the quick simulation, where the thorough one costs 1
_LCBENCH = "batch_size learning_rate max_units momentum weight_decay num_layers max_dropout"


@dataclass(eq=False)
class CurveTable:
    """The curves of some configurations, and from those a curve for any point."""

    space: dict[str, bo.Float]
    pool: list[Params]
    epochs: list[int]
    curves: Floats  # (configurations, epochs); NaN once a run has diverged

    def __post_init__(self) -> None:
        self._encoding = Encoding(Space(self.space))
        self._x = self._encoding.columns(self._encoding.codes(self.pool))

    def runs(self, form: str) -> Callable[[Params], Iterator[tuple[int, float]]]:
        """From a point to its epochs and values, for one optimisation.

        The curve is `emulated`, or that of the `nearest` configuration, or in a `pool` that of the
        nearest which has not been run.
        """
        spent = np.zeros(len(self.pool))

        def run(params: Params) -> Iterator[tuple[int, float]]:
            x = self._encoding.columns(self._encoding.codes([params]))
            row = np.argmin(np.sum((self._x - x) ** 2, axis=1) + spent)
            spent[row] = np.inf if form == "pool" else 0
            curve = self._emulated(x)[0] if form == "emulated" else self.curves[row]
            return zip(self.epochs, curve.tolist(), strict=True)

        return run

    def _emulated(self, x: Floats, epochs: slice = slice(None)) -> Floats:
        """Each epoch's median over the trees, which no diverged neighbour can drag up."""
        rows = [[leaves[leaf] for leaf in tree.apply(x)] for tree, leaves in self._trees]
        curves = np.median(np.nan_to_num(self.curves[:, epochs][rows], nan=np.inf), axis=0)
        return np.where(np.isinf(curves), np.nan, curves)

    @cached_property
    def _trees(self) -> list[tuple[Any, dict[int, int]]]:
        """Extra trees that split by the final value, each with a configuration for every leaf."""
        from sklearn.ensemble import ExtraTreesRegressor

        ranks = pd.Series(self.curves[:, -1]).rank(na_option="bottom")
        trees = ExtraTreesRegressor(32, random_state=0).fit(self._x, ranks).estimators_
        return [(t, {leaf: row for row, leaf in enumerate(t.apply(self._x))}) for t in trees]

    def regret(self, best: float, form: str) -> float:
        """As a share of the median configuration's, and at most that.

        An emulator is judged by its own ends, at random points, since it smooths the best row away.
        """
        ends = self.curves[:, -1]
        if form == "emulated":
            points = np.random.default_rng(0).random((20_000, self._x.shape[1]))
            ends = self._emulated(points, slice(-1, None))
        least, typical = np.nanquantile(ends, [0, 0.5])
        return float(np.fmin((best - least) / (typical - least), 1))


def curve_table(read: Read, name: str) -> CurveTable:
    """`blood`, or `taskset.K` for the K-th task."""
    if name == "blood":
        rows, result, names = read("mf_lcbench_blood"), "val_cross_entropy", _LCBENCH.split()
        logs = names[:3]
    else:
        rows, result = read("mf_taskset"), "val_loss"
        rows = rows[rows["task"] == sorted(set(rows["task"]))[int(name.split(".")[1])]]
        names = logs = list(rows.columns.drop(["task", "config", "epoch", result]))
    points = rows.groupby("config")[names].first()
    curves = rows.pivot(index="config", columns="epoch", values=result)
    space = {n: bo.Float(column.min(), column.max(), log=n in logs) for n, column in points.items()}
    return CurveTable(space, points.to_dict("records"), curves.columns.tolist(), curves.to_numpy())


def materials(read: Read, kind: str, seed: int) -> tuple[dict[str, bo.Float], pd.DataFrame]:
    """`mf_cofs`, with its cheap values as they are, `shuffled`, or `negated`."""
    table = read("mf_cofs").copy()
    if kind == "shuffled":
        table["low"] = np.random.default_rng([15, seed]).permutation(table["low"])
    elif kind == "negated":
        table["low"] = table["low"].max() - table["low"]
    features = table.drop(columns=["low", "high"])
    return {name: bo.Float(column.min(), column.max()) for name, column in features.items()}, table
