"""Tables of learning curves, and a table of materials that are simulated at two fidelities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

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
    """A point has the curve of the table's nearest configuration."""

    space: dict[str, bo.Float]
    pool: list[Params]
    epochs: list[int]
    curves: Floats  # (configurations, epochs); NaN once a run has diverged

    def __post_init__(self) -> None:
        self._encoding = Encoding(Space(self.space))
        self._x = self._encoding.columns(self._encoding.codes(self.pool))

    def run(self, params: Params) -> Iterator[tuple[int, float]]:
        x = self._encoding.columns(self._encoding.codes([params]))
        curve = self.curves[np.argmin(np.sum((self._x - x) ** 2, axis=1))]
        return zip(self.epochs, curve.tolist(), strict=True)

    def regret(self, best: float) -> float:
        """As a share of the median configuration's, and at most that."""
        least, typical = np.nanquantile(self.curves[:, -1], [0, 0.5])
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
