"""Picking rows from a table with no history: HPO-B, and tables of choices in batches.

A problem's name is `PART.KIND.TABLE`, and its parts are those of the suite `cold`.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.space import Floats
from benchmarks import report
from benchmarks.loop import Parameters
from benchmarks.methods.cold import COLD
from benchmarks.runner import Options, Record, Run, Selection, Suite

STARTS, PICKS, CHECKED = 5, 50, (10, 25, 50)  # HPO-B's protocol
BATCH, BATCHES = 5, 6
HPOB_BAR, CHOICES_BAR = 0.95, 1.0
PUBLISHED = ("Random", "GP", "DNGO", "BOHAMIANN", "DGP", "DRE-cold")  # those with no history
PUBLISHED_SEEDS = 5
_RESAMPLES = 1000

# The held-out spaces of HPO-B are those whose inputs are as the published methods saw them.
_SPACES = {"develop": (5891, 5970, 7607, 7609), "held_out": (5636, 5527, 5965)}
_TABLES = {"develop": ("buchwald_hartwig", "mo_lnp3"), "held_out": ("buchwald_hartwig", "mo_nmt")}


class Pool(NamedTuple):
    """Rows to pick from, and their regrets: 0 for the best row, and 1 for the worst."""

    rows: pd.DataFrame
    space: Parameters
    regrets: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, losses: pd.Series) -> "Pool":
        rows = rows.loc[:, rows.nunique() > 1].reset_index(drop=True)
        space = {
            name: bo.Float(column.min(), column.max())
            if column.dtype.kind in "if"
            else bo.Choice(sorted(column.unique()))
            for name, column in rows.items()
        }
        return cls(rows, space, ((losses - losses.min()) / np.ptp(losses)).to_numpy())


@cache
def pools_of(problem: str, options: Options) -> dict[str, Pool]:
    """The pool of each task."""
    if problem == "synthetic.choices.grid":
        rows = pd.DataFrame(product("abcd", repeat=3), columns=["x", "y", "z"])
        return {"all": Pool.of(rows, pd.Series(rows.index))}
    part, kind, name = problem.split(".")
    frame = pd.read_csv(options.data_file(f"hpob/space_{name}" if kind == "hpob" else name))
    if name == "mo_lnp3":
        signs = {"drug_loading": -1, "particle_diameter": 1}
        return {each: Pool.of(frame.iloc[:, :5], signs[each] * frame[each]) for each in signs}
    tasks = list(frame.groupby("task"))
    if kind == "hpob":
        result, inputs = "accuracy", frame.columns.drop(["task", "split", "accuracy"])
    elif name == "mo_nmt":
        result, inputs = "bleu", frame.columns[1:7]
    else:  # the parts take the aryl halides in turn
        result, inputs = "yield", ["base", "ligand", "additive"]
        tasks = tasks[list(_TABLES).index(part) :: 2]
    return {str(task): Pool.of(rows[inputs], -rows[result]) for task, rows in tasks}


@cache
def _published(options: Options) -> pd.DataFrame:
    """The regret of each published run, by its number of picks."""
    runs = pd.read_csv(options.data_file("hpob/published_runs"), dtype={"task": str})
    runs = runs[runs["method"].isin(PUBLISHED)]
    runs["seed"] = pd.factorize(runs["seed"], sort=True)[0]
    regrets = 1 - runs.set_index(["space", "task", "seed", "method"]).sort_index()
    return regrets.rename(columns=lambda name: int(name.removeprefix("t")))


def _hpob(problem: str, task: str, method: str, seed: int, options: Options) -> Record:
    """The true starts are unknown: one row is as good as their best, and four are no better."""
    pool, rng = pools_of(problem, options)[task], np.random.default_rng([seed, int(task)])
    published = _published(options).loc[int(problem.split(".")[2]), task, seed % PUBLISHED_SEEDS]
    gaps = np.abs(pool.regrets - published.loc["Random", 0])
    first = rng.choice(np.flatnonzero(gaps == gaps.min()))
    others = np.setdiff1d(np.flatnonzero(pool.regrets >= pool.regrets[first]), first)
    starts = [first, *rng.permutation(others)[: STARTS - 1]]

    study = COLD[method](pool.space, seed, candidates=pool.rows)
    for row in starts:
        study.add(pool.rows.iloc[row].to_dict(), pool.regrets[row])
    best = [pool.regrets[first]]
    while len(best) <= PICKS and best[-1] > 0:
        trial = study.ask()
        study.tell(trial, pool.regrets[trial.candidate])
        best.append(min(best[-1], pool.regrets[trial.candidate]))
    best += [0.0] * (PICKS + 1 - len(best))
    theirs = {name: row[list(CHECKED)].tolist() for name, row in published.iterrows()}
    return {"regret": [best[picks] for picks in CHECKED], "published": theirs}


def _choices(problem: str, task: str, method: str, seed: int, options: Options) -> Record:
    pool = pools_of(problem, options)[task]
    study, best = COLD[method](pool.space, seed, candidates=pool.rows), []
    for _ in range(1 if options.quick else BATCHES):
        for trial in study.ask_batch(BATCH):
            study.tell(trial, pool.regrets[trial.candidate])
        best.append(study.best.value)
    return {"regret": best}


def _plan(options: Options) -> Iterator[Run]:
    for seed in range(options.seeds):
        for problem in options.problems:
            measure = _hpob if ".hpob." in problem else _choices
            for task in list(pools_of(problem, options))[: options.tasks]:
                for method in options.methods:
                    run = partial(measure, problem, task, method, seed, options)
                    yield Run(problem, method, seed, run, task)


def _ratio(ours: Floats, rivals: Floats) -> tuple[float, str]:
    """Mean regret over the best rival's, and that with a 95% interval from resampling the runs.

    Args:
        ours: `(runs,)`.
        rivals: `(runs, rivals)`, from the same starts or seeds.
    """
    picks = np.random.default_rng(0).integers(len(ours), size=(_RESAMPLES, len(ours)))
    found = ours.mean() / rivals.mean(axis=0).min()
    resampled = ours[picks].mean(axis=1) / rivals[picks].mean(axis=1).min(axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return found, f"{ours.mean():.4f}: {found:.2f} [{low:.2f}, {high:.2f}]"


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    sets = [r | {"set": r["problem"].rpartition(".")[0]} for r in records]
    hpob, choices, bars = [], [], []
    for name, runs in (report.by("set", sets) | report.by("problem", records)).items():
        methods = report.by("method", runs)
        plain = {(r["problem"], r["task"], r["seed"]): r["regret"] for r in methods.get("gp", [])}
        for method, own in methods.items():
            if ".hpob" in name:
                ours = np.array([r["regret"] for r in own])
                theirs = np.array([list(r["published"].values()) for r in own])
                cells = {n: _ratio(ours[:, k], theirs[:, :, k]) for k, n in enumerate(CHECKED)}
                rows, bar = hpob, HPOB_BAR
            else:
                keyed = {(r["problem"], r["task"], r["seed"]): r["regret"] for r in own}
                if not (shared := [(keyed[key], plain[key]) for key in keyed if key in plain]):
                    continue
                ours, theirs = np.transpose(shared, (1, 0, 2))
                cells = {
                    "the whole run": _ratio(ours.mean(axis=1), theirs.mean(axis=1, keepdims=True)),
                    "the end": _ratio(ours[:, -1], theirs[:, -1:]),
                }
                rows, bar = choices, CHOICES_BAR
            rows.append([name, method, len(ours), *(text for _, text in cells.values())])
            if method == "default" and name in ("held_out.hpob", "held_out.choices"):
                bars += [(f"{name}, at {when}", cells[when][0], bar) for when in cells]
    header = ["Problems", "Method", "Runs"]
    title = "Mean regret: and over that of {} [95% interval over runs]."
    best = title.format("the best published method with no history")
    yield report.table(best, [*header, *(f"{picks} picks" for picks in CHECKED)], hpob)
    yield report.table(title.format("`gp`"), [*header, "The whole run", "The end"], choices)
    yield report.bars("The default on the held-out part, against its targets.", bars)


_GROUPS = {
    f"{part}.{kind}": [f"{part}.{kind}.{name}" for name in names[part]]
    for part in _SPACES
    for kind, names in {"hpob": _SPACES, "choices": _TABLES}.items()
}
_GROUPS |= {part: _GROUPS[f"{part}.hpob"] + _GROUPS[f"{part}.choices"] for part in _SPACES}
SUITE = Suite(
    methods=["default", "gp", "additive", "saas"],
    problems=[*_GROUPS["develop"], *_GROUPS["held_out"], "synthetic.choices.grid"],
    groups=_GROUPS,
    default=Selection(["default", "gp"], _GROUPS["develop"], 5),
    quick=Selection(["gp"], ["synthetic.choices.grid"], 1),
    plan=_plan,
    report=_report,
)
