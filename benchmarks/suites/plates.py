"""Batches: plates of five on tables of reactions, and batches of eight against single asks.

A problem's name is `plates.TABLE`, as for `designs.described`, or that of a problem of `cold`.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bayeszoo import bo
from benchmarks import report
from benchmarks.objectives import designs
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid
from benchmarks.suites import cold
from benchmarks.suites.cold_report import cell, ratio

PLATE, CHECKED = 5, (10, 20, 30)
# The mean best yield of EDBO's 50 runs on the arylation table, after so many experiments.
EDBO = (74.1, 91.6, 97.5)
BATCH, SINGLE_BUDGET, BATCH_BUDGET, QUICK_BUDGET = 8, 32, 48, 5


def _in_batches(study: bo.Study, objective: Callable[..., Any], size: int, budget: int) -> Record:
    for _ in range(0, budget, size):
        for trial in study.ask_batch(size):
            study.tell(trial, objective(trial.params))
    return {"values": [trial.value for trial in study.trials]}


@cache
def _reactions(name: str, with_descriptors: bool, options: Options) -> designs.Table:
    def read(table: str) -> pd.DataFrame:
        return pd.read_csv(options.data_file(table), keep_default_na=False, na_values=[""])

    with warnings.catch_warnings(action="ignore"):
        return designs.described(read, name, with_descriptors)


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    if problem.startswith("plates."):
        table = _reactions(problem.removeprefix("plates."), method == "default", options)
        study = bo.Study(table.space, objectives=table.objectives, candidates=table.pool, seed=seed)
        return _in_batches(study, table, PLATE, CHECKED[-1]) | {"most": -table.losses.min()}
    objective = cold.objective_of(problem, options)
    size, budget = (1, SINGLE_BUDGET) if method == "single" else (BATCH, BATCH_BUDGET)
    study = bo.Study(objective.space, seed=seed)
    found = _in_batches(study, objective, size, QUICK_BUDGET if options.quick else budget)
    return found | {"minimum": objective.minimum, "floor": cold.floor_of(objective)}


def _plan(options: Options) -> Iterator[Run]:
    for run in grid(_measure, options):
        if run.method != ("single" if run.problem.startswith("plates.") else "one_hot"):
            yield run


def _yields(records: list[Record]) -> Iterator[list[object]]:
    for problem, runs in report.by("problem", records).items():
        for method, own in report.by("method", runs).items():
            best = np.array([[max(run["values"][:count]) for count in CHECKED] for run in own])
            gaps, rng = own[0]["most"] - best, np.random.default_rng(0)
            row = [problem, method, len(own), *best.mean(axis=0).round(1), "-"]
            if problem == "plates.arylation":
                resampled = gaps[rng.integers(len(gaps), size=(1000, len(gaps)))].mean(axis=1)
                means = np.vstack([gaps.mean(axis=0), resampled])
                logs = np.log(gmean(means / (100 - np.array(EDBO)), axis=1))
                row[-1] = cell((logs[0], logs[1:].std()))
            yield row


def _against_single(records: list[Record]) -> Iterator[list[object]]:
    runs = pd.DataFrame(records)
    for count in range(SINGLE_BUDGET, BATCH_BUDGET + 1, BATCH):
        runs["log"] = [np.log(max(report.regret(r)[:count][-1], r["floor"])) for r in records]
        yield [count, cell(ratio(runs, "default", ["single"]))]


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    if plates := [run for run in records if "most" in run]:
        yield report.table(
            f"Mean best yield, in plates of {PLATE}.",
            ["Table", "Method", "Seeds", *map(str, CHECKED), "Gap to 100, over EDBO's"],
            _yields(plates),
        )
    if others := [run for run in records if "most" not in run]:
        yield report.table(
            f"Regret in batches of {BATCH}, over that of {SINGLE_BUDGET} single asks.",
            ["Evaluations", "Ratio"],
            _against_single(others),
        )


_GROUPS = {**cold.SUITE.groups, "buchwald": [f"plates.buchwald.{k}" for k in range(15)]}
_METHODS = ["default", "one_hot", "single"]
SUITE = Suite(
    methods=_METHODS,
    problems=["plates.arylation", *_GROUPS["buchwald"], *cold.SUITE.problems],
    groups=_GROUPS,
    default=Selection(["default", "single"], ["plates.arylation", *_GROUPS["dozen"]], 5),
    quick=Selection(["single"], ["develop.bbob.1"], 1),
    plan=_plan,
    report=_report,
)
