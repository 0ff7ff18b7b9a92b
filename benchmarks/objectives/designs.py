"""Problems with several objectives, with shares that sum to one, and with described options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from benchmarks.loop import Params
from benchmarks.objectives.emulators import average, forest

Read = Callable[[str], pd.DataFrame]
_SAMPLE = 2**15  # random points of an emulator, among which its front is looked for

# For each table: its objectives, the inputs on a log scale, and the columns that are not used.
TRADES: dict[str, tuple[dict[str, str], tuple[str, ...], tuple[str, ...]]] = {
    "mo_arylation": ({"yield": "maximize", "cost": "minimize"}, (), ()),
    "mo_reizman": ({"yield": "maximize", "ton": "maximize"}, (), ()),
    "mo_nmt": (
        {"bleu": "maximize", "decode_time": "minimize"},
        (),
        ("perplexity", "num_updates", "gpu_memory", "num_parameters"),
    ),
    "mo_lnp3": (
        {
            "drug_loading": "maximize",
            "encap_efficiency": "maximize",
            "particle_diameter": "minimize",
        },
        (),
        (),
    ),
    "yahpo_rbv2_glmnet": ({"mmce": "minimize", "timetrain": "minimize"}, ("s",), ("auc",)),
    "yahpo_rbv2_ranger": ({"acc": "maximize", "timetrain": "minimize"}, (), ("auc",)),
}
_MEASURED = ("mo_arylation", "mo_nmt", "mo_lnp3")  # grids, whose own rows are the candidates


@dataclass(eq=False)
class Table:
    """Results at any point of a space: a table's own if it has `pool`, and else an emulator's."""

    space: dict[str, Any]
    objectives: Mapping[str, str]
    rows: pd.DataFrame
    is_pool: bool
    others: pd.DataFrame = field(default_factory=pd.DataFrame)  # the other tasks' rows

    def __post_init__(self) -> None:
        self.rows = self.rows.groupby(list(self.space), as_index=False)[
            list(self.objectives)
        ].mean()
        self.points = self.rows[list(self.space)].to_dict("records")
        self.encoding = Encoding(Space(self.space))
        self.signs = np.array([1 if d == "minimize" else -1 for d in self.objectives.values()])

    @property
    def pool(self) -> list[Params] | None:
        return self.points if self.is_pool else None

    def __call__(self, params: Params) -> dict[str, float]:
        values = self.values(self.encoding.codes([params]))[0]
        return dict(zip(self.objectives, values.tolist(), strict=True))

    def values(self, codes: Floats) -> Floats:
        """For a pool, those of the nearest row."""
        x = self.encoding.columns(codes).astype(np.float32, order="C")
        if self.is_pool:
            nearest = np.argmin(np.sum(self._x**2, axis=1) - 2 * x @ self._x.T, axis=1)
            return self.rows[list(self.objectives)].to_numpy(float)[nearest]
        return np.column_stack([average(trees, x) for trees in self._trees])

    @cached_property
    def losses(self) -> Floats:
        """Of every row of a pool, or of an emulator's rows and many random points."""
        codes = self.encoding.codes(self.points)
        if not self.is_pool:
            unit = np.random.default_rng(0).uniform(-0.02, 1.02, (_SAMPLE, len(self.space)))
            codes = np.vstack([codes, self.encoding.from_unit(unit.clip(0, 1))])
        return self.signs * self.values(codes)

    @cached_property
    def _x(self) -> np.ndarray:
        return self.encoding.columns(self.encoding.codes(self.points))

    @cached_property
    def _trees(self) -> list[Any]:
        return [forest(self._x, self.rows[name]) for name in self.objectives]


def trade(read: Read, name: str) -> Table:
    """`TABLE` or `TABLE.TASK`. After `rows_`, a table is not emulated, and its rows are a pool."""
    table, _, task = name.removeprefix("rows_").partition(".")
    is_pool = table in _MEASURED or name.startswith("rows_")
    (objectives, logs, unused), frame = TRADES[table], read(table)
    inputs = frame.drop(columns=["task", "config", *objectives, *unused], errors="ignore")
    space = {n: parameter(column, table in _MEASURED, n in logs) for n, column in inputs.items()}
    is_ours = frame["task"].astype(str) == task if task else np.ones(len(frame), bool)
    return Table(space, objectives, frame[is_ours], is_pool, frame[~is_ours])


def parameter(column: pd.Series, is_grid: bool, log: bool = False) -> Any:
    if column.dtype.kind not in "if":
        return bo.Choice(sorted(set(column)))
    return bo.Levels(set(column)) if is_grid else bo.Float(column.min(), column.max(), log=log)


def described(read: Read, name: str, with_descriptors: bool) -> Table:
    """The yields of `arylation`, or of the `buchwald.K`-th aryl halide."""
    table, _, task = name.partition(".")
    frame = read("buchwald_hartwig") if task else read("mo_arylation").drop(columns="cost")
    space = {n: parameter(c, True) for n, c in frame.items() if n not in ("task", "yield")}
    for key, each in space.items():
        if with_descriptors and isinstance(each, bo.Choice):
            descriptors = read(f"desc_{table}_{key}").set_index("name")
            space[key] = bo.Choice(each.options, descriptors=descriptors)
    rows = frame[frame["task"] == sorted(set(frame["task"]))[int(task)]] if task else frame
    return Table(space, {"yield": "maximize"}, rows, is_pool=True)


def catalogue(kind: str, seed: int, with_descriptors: bool) -> Table:
    """150 options, whose result depends on two descriptors.

    They are `alone`, among six that are `unrelated`, or among 200 noisy `mixtures` of the two.
    """
    rng = np.random.default_rng([13, seed])
    hidden, peak = rng.random((150, 2)), rng.uniform(0.15, 0.85, 2)
    extra = {
        "alone": np.empty((150, 0)),
        "unrelated": rng.random((150, 6)),
        "mixtures": hidden @ rng.normal(size=(2, 200)) + rng.normal(0, 0.03, (150, 200)),
    }[kind]
    columns = rng.permutation(np.hstack([hidden, extra]), axis=1)
    table = pd.DataFrame(columns * 10 ** rng.uniform(-3, 3, columns.shape[1]))
    space = {"option": bo.Choice(range(150), descriptors=table if with_descriptors else None)}
    rows = pd.DataFrame({"option": range(150), "loss": np.sum((hidden - peak) ** 2, axis=1)})
    return Table(space, {"loss": "minimize"}, rows, is_pool=True)
