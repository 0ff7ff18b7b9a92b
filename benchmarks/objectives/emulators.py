"""Real experiments and tuning runs, emulated by extra trees so that any point can be evaluated."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from benchmarks.loop import Params

_TREES, _LEAF_ROWS, _FEW = 100, 2, 16


class Source(NamedTuple):
    """How to read a table. Its inputs are the columns that are no result."""

    objective: str
    sign: int = 1  # the objective times this is a loss
    logs: tuple[str, ...] = ()  # the inputs on a log scale
    others: tuple[str, ...] = ()  # results that are not used
    shares: bool = False  # whether the inputs are the parts of a mixture
    decades: bool = False  # whether the trees should average the objective's logarithm

    def space(self, frame: pd.DataFrame) -> dict[str, Any]:
        """The observed ranges. Wide integers are floats: on them Optuna is ten times slower."""
        unused = ["task", "config", self.objective, *self.others]
        return {
            name: (bo.Int if column.dtype.kind == "i" and np.ptp(column) < _FEW else bo.Float)(
                column.min(), column.max(), log=name in self.logs
            )
            for name, column in frame.drop(columns=unused, errors="ignore").items()
        }


_ADAM = ("learning_rate", "one_minus_beta1", "one_minus_beta2", "epsilon", "l1", "l2")
_NETWORK = ("batch_size", "learning_rate", "max_units")
_UNUSED = ("val_balanced_accuracy", "model_parameters")
SOURCES = {
    "so_agnp": Source("loss"),
    "so_crossed_barrel": Source("toughness", -1),
    "so_hplc": Source("peak_area", -1),
    "so_fullerenes": Source("product", -1),
    "so_benzylation": Source("impurity"),
    "so_snar": Source("e_factor"),
    "so_colors_n9": Source("difference_to_green"),
    "so_p3ht": Source("conductivity", -1, shares=True),
    "so_photo_pce10": Source("degradation", shares=True),
    "so_oer_3496": Source("overpotential", shares=True),
    "hpo_lcbench": Source("val_accuracy", -1, _NETWORK, ("val_cross_entropy", *_UNUSED)),
    "hpo_lcbench.loss": Source("val_cross_entropy", 1, _NETWORK, ("val_accuracy", *_UNUSED)),
    "hpo_taskset": Source(
        "val_loss", logs=(*_ADAM, "linear_decay", "exponential_decay"), decades=True
    ),
    "yahpo_rbv2_glmnet": Source("mmce", 1, ("s",), ("timetrain", "auc")),
    "yahpo_rbv2_ranger": Source("acc", -1, (), ("timetrain", "auc")),
}


class Emulator:
    """A loss at any point of one table's space; NaN where most runs nearby diverged.

    A mixture's inputs are amounts, which are divided by their sum.

    Args:
        source: How to read the table.
        frame: All of it, which gives the ranges.
        task: Whose rows to emulate, if it has tasks.
    """

    def __init__(self, source: Source, frame: pd.DataFrame, task: str | None = None) -> None:
        self.source, self.space = source, source.space(frame)
        self.encoding = Encoding(Space(self.space))
        rows = frame if task is None else frame[frame["task"].astype(str) == task]
        rows = rows.groupby(list(self.space), as_index=False)[source.objective].mean()
        self.known, values = rows[list(self.space)].to_numpy(float), rows[source.objective]
        x, diverged = self._inputs(self.known), values.isna().to_numpy()
        self.trees = forest(x[~diverged], (np.log(values) if source.decades else values).dropna())
        self.divergence = forest(x, diverged) if diverged.any() else []

    def __call__(self, params: Params) -> float:
        return float(self.losses(self.encoding.codes([params]))[0])

    def losses(self, codes: Floats) -> Floats:
        x = self._inputs(codes)
        values = average(self.trees, x)
        values = self.source.sign * (np.exp(values) if self.source.decades else values)
        return np.where(average(self.divergence, x) > 0.5, math.nan, values)

    @cached_property
    def typical(self) -> float:
        """The median loss of random points."""
        unit = np.random.default_rng(0).random((4096, len(self.space)))
        return float(np.nanmedian(self.losses(self.encoding.from_unit(unit))))

    @cached_property
    def minimum(self) -> float:
        """By an evolution strategy, from the table's own rows and from random points."""
        rng, encoding = np.random.default_rng(0), self.encoding
        unit = np.vstack([encoding.to_unit(self.known), rng.random((8192, len(self.space)))])
        for reach in np.geomspace(0.3, 0.003, 24):
            losses = self.losses(encoding.from_unit(unit))
            parents = unit[np.argsort(losses)[:32]]
            children = np.repeat(parents, 64, axis=0)
            moves = reach * rng.standard_normal(children.shape) * (rng.random(children.shape) < 0.5)
            unit = np.vstack([parents, np.clip(children + moves, 0, 1)])
        return float(np.nanmin(self.losses(encoding.from_unit(unit))))

    def _inputs(self, codes: Floats) -> np.ndarray:
        if self.source.shares:
            amounts = codes + 1e-9
            return (amounts / amounts.sum(axis=1, keepdims=True)).astype(np.float32)
        return self.encoding.to_unit(codes).astype(np.float32)


def forest(x: np.ndarray, y: Any) -> list[Any]:
    from sklearn.ensemble import ExtraTreesRegressor

    fitted = ExtraTreesRegressor(_TREES, min_samples_leaf=_LEAF_ROWS, random_state=0).fit(x, y)
    return [estimator.tree_ for estimator in fitted]


def average(trees: list[Any], x: np.ndarray) -> Floats:
    """The forest's own `predict` spends milliseconds on checks."""
    return np.asarray(sum(tree.predict(x)[:, 0] for tree in trees) / max(len(trees), 1))
