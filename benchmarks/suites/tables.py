"""Real tuning tables: learn from some tasks, then pick rows from the pool of another.

A table's name alone is the three-fold test. `NAME.lab` learns from a lab-sized history, and
`NAME.paper` tests on the BaNNER paper's five data sets, learning from the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from benchmarks.loop import Optimiser, optimise
from benchmarks.methods import learned
from benchmarks.methods.baselines import BASELINES, FixedOrder, PastScores
from benchmarks.methods.cold import COLD
from benchmarks.objectives.tables import HISTORY_ROWS, TABLES, Table
from benchmarks.runner import Options, Record, Run, Selection, Suite
from benchmarks.suites.tables_report import NO_HISTORY, report_tables

PICKS, QUICK_PICKS = 25, 4
LAB_TASKS, LAB_ROWS = 5, 10
PAPER_TASKS = ("monks-problems-3", "eeg-eye-state", "madelon", "phoneme", "steel-plates-fault")


@dataclass
class Fold:
    """The history that the test tasks `held_out` share at one seed."""

    problem: str
    table: Table
    held_out: tuple[str, ...]
    number: int
    seed: int

    @cached_property
    def history(self) -> pd.DataFrame:
        if self.problem.endswith(".lab"):
            return self.table.history(self.held_out, self.seed, LAB_ROWS, LAB_TASKS)
        return self.table.history(self.held_out, self.seed, HISTORY_ROWS)

    @cached_property
    def past_scores(self) -> PastScores:
        return PastScores(self.history, self.table.space, self.seed)

    def optimiser(
        self, method: str, pool: pd.DataFrame, options: Options
    ) -> tuple[Optimiser, Record]:
        """A method on one pool of candidates, and what its learning cost."""
        space, seed = self.table.space, self.seed
        if method == "random":
            return FixedOrder(np.random.default_rng(seed).permutation(len(pool))), {}
        if method in BASELINES:
            return FixedOrder(BASELINES[method](self.past_scores(pool))), {}
        if method in COLD:
            return COLD[method](space, seed, candidates=pool), {}
        model, cost = learned.cached(
            options.results / self.problem / learned.trained_as(method),
            f"model-seed{seed}-fold{self.number}",
            lambda: learned.learn(method, self.problem.split(".")[0], self.history, space, seed),
        )
        return learned.study(method, space, model=model, candidates=pool, seed=seed), cost


def _measure(fold: Fold, pool: pd.DataFrame, method: str, options: Options) -> Record:
    values = pool["value"].to_numpy()
    optimiser, cost = fold.optimiser(method, pool[list(fold.table.space)], options)
    picks = QUICK_PICKS if options.quick else PICKS
    record: Record = {"values": [], "ask_cpu": [], "ask_wall": []}
    while len(record["values"]) < picks and values.min() not in record["values"]:
        more = optimise(optimiser, lambda trial: values[trial.candidate], 1)
        record = {name: record[name] + more[name] for name in record}
    best = np.minimum.accumulate(record["values"])
    best = np.pad(
        best, (0, picks - len(best)), "edge"
    )  # once the best row is found, nothing changes
    regrets = {
        "rank_regret": np.mean(values < best[:, None], axis=1).tolist(),
        "normalised_regret": ((best - values.min()) / np.ptp(values)).tolist(),
    }
    return record | regrets | cost


def _tests(problem: str, table: Table, seed: int) -> Iterator[tuple[Fold, str, pd.DataFrame]]:
    """Each test task that is not flat, with its fold and its pool."""
    for number, tasks in enumerate([PAPER_TASKS] if problem.endswith(".paper") else table.folds()):
        fold = Fold(problem, table, tuple(tasks), number, seed)
        for task in tasks:
            pool = table.pool(task, seed)
            if pool["value"].nunique() > 1:
                yield fold, task, pool


def _plan(options: Options) -> Iterator[Run]:
    @cache
    def read(name: str) -> Table:
        return Table.read(name, options.data_file(name)) if name in TABLES else Table.synthetic()

    limit = options.tasks or (2 if options.quick else None)
    for seed in range(options.seeds):
        for problem in options.problems:
            name, _, variant = problem.partition(".")
            for fold, task, pool in list(_tests(problem, read(name), seed))[:limit]:
                for method in options.methods:
                    # Without a history, the lab-sized test is the plain one: share its runs.
                    stored = name if variant == "lab" and method in NO_HISTORY else problem
                    if learned.applies(method, name):
                        measure = partial(_measure, fold, pool, method, options)
                        yield Run(stored, method, seed, measure, task)


SUITE = Suite(
    methods=[*learned.LEARNED, *BASELINES, *NO_HISTORY],
    problems=[*TABLES, *(f"{t}.lab" for t in TABLES), "glmnet.paper", "ranger.paper", "synthetic"],
    default=Selection(["banner", *BASELINES, "gp", "random"], list(TABLES), 3),
    quick=Selection([*BASELINES, "random"], ["synthetic"], 1),
    plan=_plan,
    report=report_tables,
    needs=dict.fromkeys(BASELINES, "sklearn"),
)
