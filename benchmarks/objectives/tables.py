"""The real tuning tables, and the seeded folds, histories and pools that are cut from them."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.problems import FAMILIES
from bayeszoo.bo.space import Parameter
from benchmarks.loop import Parameters
from benchmarks.objectives.emulators import SOURCES

NUM_FOLDS, MAX_TASKS_FOR_ALL_FOLDS = 3, 40
HISTORY_ROWS, POOL_ROWS = 128, 512

# The objective's column, its sign as a loss, and the numbers' ranges. Other columns are choices.
CLASSIC: dict[str, tuple[str, int, dict[str, Parameter]]] = {
    "glmnet": ("auc", -1, {"alpha": bo.Float(0, 1), "lambda": bo.Float(2**-10, 2**10, log=True)}),
    "ranger": (
        "auc",
        -1,
        {
            "num_trees": bo.Int(1, 2000),
            "sample_fraction": bo.Float(0.1, 1),
            "mtry_fraction": bo.Float(0, 1),
            "min_node_size_power": bo.Float(0, 1),
        },
    ),
    "openml_random_forest": (
        "accuracy",
        -1,
        {
            "max_features": bo.Float(0.1, 0.9),
            "min_samples_leaf": bo.Int(1, 20),
            "min_samples_split": bo.Int(2, 20),
        },
    ),
    "deepar": (
        "crps",
        1,
        {
            "num_layers": bo.Int(2, 4),
            "num_cells": bo.Int(30, 120, log=True),
            "dropout_rate": bo.Float(0.01, 0.502, log=True),  # a few rows lie just above 0.5
            "learning_rate": bo.Float(1e-4, 0.1, log=True),
            "num_batches_per_epoch": bo.Int(10, 10_000, log=True),
            "context_length_ratio": bo.Float(0.05, 4, log=True),
        },
    ),
    "buchwald_hartwig": ("yield", -1, {}),
}
LARGE = ("hpo_lcbench", "hpo_taskset", "yahpo_rbv2_glmnet", "yahpo_rbv2_ranger")  # of `SOURCES`
TABLES = (*CLASSIC, *LARGE)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of `task`, the parameters and a `value` for which lower is better."""

    frame: pd.DataFrame
    space: Parameters

    @classmethod
    def read(cls, name: str, path: Path) -> "Table":
        frame = pd.read_csv(path, dtype={"task": str})
        if name in SOURCES:
            source = SOURCES[name]
            space, value = source.space(frame), source.sign * frame[source.objective]
            worst = value.groupby(frame["task"]).transform("max")  # stands for a diverged run
            return cls(frame[["task", *space]].assign(value=value.fillna(worst)), space)
        objective, sign, numbers = CLASSIC[name]
        value = sign * frame.pop(objective)
        space = {
            column: numbers.get(column) or bo.Choice(sorted(frame[column].unique()))
            for column in frame.columns.drop("task")
        }
        return cls(frame.assign(value=value), space)

    @classmethod
    def synthetic(cls) -> "Table":
        """A small stand-in that needs no data folder."""
        frame = FAMILIES["forrester"].history(tasks=12)
        return cls(frame.astype({"task": str}), FAMILIES["forrester"].space)

    @property
    def tasks(self) -> list[str]:
        return sorted(self.frame["task"].unique())

    def folds(self) -> list[list[str]]:
        """The test tasks of each fold."""
        tasks = self.tasks
        used = 1 if len(tasks) > MAX_TASKS_FOR_ALL_FOLDS else NUM_FOLDS
        return [tasks[k::NUM_FOLDS] for k in range(used)]

    def history(
        self, held_out: tuple[str, ...], seed: int, rows: int, tasks: int | None = None
    ) -> pd.DataFrame:
        """Random rows of all the tasks that are not held out, or of a random few of them."""
        past = [task for task in self.tasks if task not in held_out]
        chosen = np.random.default_rng([seed, _hash(held_out[0])]).permutation(past)[:tasks]
        return pd.concat(
            [self._sample(task, rows, seed, "history") for task in sorted(chosen)],
            ignore_index=True,
        )

    def pool(self, task: str, seed: int) -> pd.DataFrame:
        return self._sample(task, POOL_ROWS, seed, "pool")

    def _sample(self, task: str, count: int, seed: int, purpose: str) -> pd.DataFrame:
        rows = self.frame[self.frame["task"] == task]
        order = np.random.default_rng([seed, _hash(task), _hash(purpose)]).permutation(len(rows))
        return rows.iloc[order[:count]].reset_index(drop=True)


def _hash(name: str) -> int:
    return zlib.crc32(name.encode())
