"""Continuous tuning problems, with a few past runs of an optimiser on other tasks as the history.

The problems are the tuning tasks of `cold`. A past task is never one of that part's own.
"""

import warnings
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayeszoo import bo
from benchmarks import report
from benchmarks.loop import Parameters, minimise
from benchmarks.methods.learned import cached
from benchmarks.methods.peers import PEERS
from benchmarks.objectives.emulators import SOURCES, Emulator
from benchmarks.runner import Options, Record, Selection, Suite, grid
from benchmarks.suites import cold
from benchmarks.suites.cold_report import cell, ratio

BUDGET, CHECKED, PAST_TASKS = 50, (10, 20, 50), 8
# In a `narrow` history, each run has this share of each range, and lacks so many parameters.
NARROW_SHARE, LACKING = 0.6, 2
METHODS = ["default", "learned", "narrow", "misleading"]


def _narrowed(space: Parameters, rng: np.random.Generator) -> tuple[Parameters, dict[str, float]]:
    """Ranges at random places, and random values for what the run did not vary."""
    names = rng.permutation(list(space))[: min(LACKING, len(space) - 2)]
    held = {name: space[name].value(space[name].from_unit(rng.random(1))[0]) for name in names}
    found = {}
    for name, p in space.items():
        ends = p.from_unit(rng.uniform(0, 1 - NARROW_SHARE) + np.array([0, NARROW_SHARE]))
        if name not in held:
            found[name] = replace(p, low=p.value(ends[0]), high=p.value(ends[1]))
    return found, held


@cache
def _past_objective(source: str, task: str, options: Options) -> Emulator:
    return Emulator(SOURCES[source], cold.table(options.data_file(source.split(".")[0])), task)


def _past_run(objective: Emulator, method: str, rng: np.random.Generator) -> pd.DataFrame:
    """One run of TPE. A `misleading` one has searched for the worst result."""
    space, held = _narrowed(objective.space, rng) if method == "narrow" else (objective.space, {})
    rows = []

    def evaluate(params: dict[str, float]) -> float:
        value = objective(params | held) * (-1 if method == "misleading" else 1)
        rows.append(params | {"value": value})
        return value

    minimise(PEERS["optuna_tpe"](space, int(rng.integers(2**31))), evaluate, BUDGET)
    return pd.DataFrame(rows)


def _learn(part: str, source: str, method: str, seed: int, options: Options) -> bo.LearnedModel:
    tasks = cold.table(options.data_file(source.split(".")[0]))["task"].astype(str).unique()
    others = [task for task in tasks if f"{part}.tuning.{source}.{task}" not in _TUNING]
    rng = np.random.default_rng([29, seed, zlib.crc32(f"{part}.{source}".encode())])
    past = [_past_objective(source, task, options) for task in rng.permutation(others)[:PAST_TASKS]]
    runs = [_past_run(objective, method, rng) for objective in past]
    return bo.learn(bo.read_history(runs, past[0].space, direction="minimize"), seed=seed)


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    objective, model, cost = cold.objective_of(problem, options), None, {}
    with warnings.catch_warnings(action="ignore"):
        if method != "default":
            part, _, source = problem.rpartition(".")[0].split(".", 2)
            learn = partial(_learn, part, source, method, seed, options)
            model, cost = cached(
                options.results / "models", f"{part}.{source}.{method}{seed}", learn
            )
        study = bo.Study(objective.space, model=model, seed=seed)
        found = minimise(study, objective, cold.QUICK_BUDGET if options.quick else BUDGET)
    return found | cost | {"minimum": objective.minimum, "floor": cold.floor_of(objective)}


def _ratios(records: list[Record]) -> Iterator[list[object]]:
    runs = pd.DataFrame(records)
    for method in METHODS[1:]:
        row: list[object] = [method]
        for count in CHECKED:
            runs["log"] = [np.log(max(report.regret(r)[:count][-1], r["floor"])) for r in records]
            row.append(cell(ratio(runs, method, ["default"])))
        each = (ratio(own, method, ["default"]) for _, own in runs.groupby("problem"))
        yield [*row, cell(max(filter(None, each), default=None))]


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    yield report.table(
        "Regret over the cold default's: geometric mean over tasks [95% interval over seeds].",
        ["History", *(f"After {count}" for count in CHECKED), "The worst task"],
        _ratios(records),
    )


_GROUPS = {part: cold.SUITE.groups[f"{part}.tuning"] for part in ("develop", "held_out")}
_TUNING = [name for names in _GROUPS.values() for name in names]
SUITE = Suite(
    methods=METHODS,
    problems=[*_TUNING, "develop.bbob.1"],
    groups=_GROUPS,
    default=Selection(METHODS, _GROUPS["develop"], 3),
    quick=Selection(["default"], ["develop.bbob.1"], 1),
    plan=partial(grid, _measure),
    report=_report,
)
