"""Outcomes beside the objective: a cost to pay, and a limit that shares the objective's model."""

import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_root
from scipy.stats import gmean, norm

from bayeszoo import bo
from bayeszoo.bo.driver.costs import log_measured
from benchmarks import report
from benchmarks.objectives import reactor
from benchmarks.objectives.emulators import SOURCES, Emulator, Source
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid
from benchmarks.suites.cold import LEAST_SHARE, PROBLEMS_WITH_TIMES
from benchmarks.suites.cold_report import cell, ratio

RUNS, MOST_TRIALS = 20, 100  # the budget is the mean cost of so many random points
LEAST_TIME = 0.02  # as a share of the mean; the tables have times of 0
SHARES = (0.25, 0.5, 1.0)  # of the budget, after which the regret is taken
REACTOR_TRIALS, WITHIN = 40, 0.01
METHODS = {"cost": ("default", "blind", "gittins"), "reactor": ("shared", "separate")}


@cache
def _emulators(name: str, options: Options) -> tuple[Emulator, Emulator]:
    """Of the loss, and of the training time."""
    table, task = name.split(".")
    frame, source = pd.read_csv(options.data_file(table)), SOURCES[table]
    least = LEAST_TIME * frame.groupby("task")["timetrain"].transform("mean")
    frame["timetrain"] = frame["timetrain"].clip(lower=least)
    others = (source.objective, *(other for other in source.others if other != "timetrain"))
    times = Source("timetrain", 1, source.logs, others, decades=True)
    return Emulator(source, frame, task), Emulator(times, frame, task)


def _gittins(price: float) -> Any:
    """The value g at which the improvement on g is just worth the cost (Xie et al. 2024).

    Args:
        price: Of one unit of cost, in deviations of the results.
    """

    def acquisition(belief: Any, x: np.ndarray) -> np.ndarray:
        mean, variance = belief.moments(x)
        sd = np.sqrt(variance.mean(axis=0) + mean.var(axis=0) + 1e-12)
        time = belief["time"]
        log_cost = log_measured(time, time.outcome.surrogate.encoding.decode(x))
        wanted = np.clip(price * np.exp(log_cost) / sd, 1e-12, 1e6)

        def excess(z: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            return np.log(norm.pdf(z) + z * norm.cdf(z)) - np.log(wanted)

        z = find_root(excess, (-8.0, 2e6), args=(wanted,)).x
        return log_cost - (mean.mean(axis=0) + sd * z)  # the study takes the cost off again

    return acquisition


def _cost(name: str, method: str, seed: int, options: Options) -> Record:
    """Only a trial that ends within the budget counts."""
    loss, time = _emulators(name.split(".", 1)[1], options)
    scattered = np.random.default_rng(0).random((4096, len(time.space)))
    budget = RUNS * float(time.losses(time.encoding.from_unit(scattered)).mean())
    arguments: dict[str, Any] = {} if method == "blind" else {"cost": "time"}
    if method == "gittins":
        arguments["acquisition"] = _gittins(0.1 / budget)
    study, costs, losses = bo.Study(loss.space, seed=seed, **arguments), [], []
    while sum(costs) < budget and len(costs) < (8 if options.quick else MOST_TRIALS):
        trial = study.ask()
        costs.append(time(trial.params))
        losses.append(loss(trial.params))
        study.tell(trial, {"value": losses[-1]} | ({"time": costs[-1]} if arguments else {}))
    regrets = (np.array(losses) - loss.minimum) / (loss.typical - loss.minimum)
    paid = [regrets[np.cumsum(costs) <= share * budget] for share in SHARES]
    found = [max(float(each.min(initial=1)), LEAST_SHARE) for each in paid]
    return {"score": found[-1], "regrets": found, "trials": len(costs)}


def _reactor(name: str, method: str, seed: int, options: Options) -> Record:
    """The trials until one truly keeps the limit, and is within 1% of the best that does."""
    plant, rng = reactor.Reactor.draw(seed), np.random.default_rng([27, seed])
    model = reactor.kinetics if method == "shared" else None
    study = bo.Study(reactor.SPACE, **reactor.WANTED, model=model, seed=seed)
    goal, count = (1 - WITHIN) * plant.best, 6 if options.quick else REACTOR_TRIALS
    for _ in range(count):
        trial = study.ask()
        true = plant(trial.params)
        if true["yield"] >= goal and true["impurity"] <= reactor.LIMIT:
            return {"score": trial.number + 1, "trials": trial.number + 1}
        study.tell(trial, {n: rng.normal(value, reactor.NOISE[n]) for n, value in true.items()})
    return {"score": count, "trials": count}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    kind, _, name = problem.partition(".")
    with warnings.catch_warnings(action="ignore"):
        return (_cost if kind == "cost" else _reactor)(name, method, seed, options)


def _plan(options: Options) -> Iterator[Run]:
    return (r for r in grid(_measure, options) if r.method in METHODS[r.problem.split(".")[0]])


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    def table(title: str, runs: list[Record], field: str) -> str:
        return report.pivot(
            f"{title}: geometric mean over seeds (seeds).",
            runs,
            lambda rs: f"{gmean([run[field] for run in rs]):.3g} ({len(rs)})",
        )

    if runs := [run for run in records if run["problem"].startswith("cost")]:
        yield table("Regret at equal cost", runs, "score")
        yield table("Trials", runs, "trials")
        frame, rows = pd.DataFrame(runs), []
        for method in sorted(set(frame["method"]) - {"blind"}):
            logs = (np.log([run["regrets"][k] for run in runs]) for k in range(len(SHARES)))
            rows.append(
                [method, *(cell(ratio(frame.assign(log=g), method, ["blind"])) for g in logs)]
            )
        header = ["Method", *(f"After {share:.0%}" for share in SHARES)]
        yield report.table("Regret over that of a study blind to the cost.", header, rows)
    if runs := [run for run in records if run["problem"] == "reactor"]:
        yield table(f"Trials to come within {WITHIN:.0%}, at most {REACTOR_TRIALS}", runs, "score")


GROUPS = {
    part: [f"cost.{part}.{name}" for name in names] for part, names in PROBLEMS_WITH_TIMES.items()
}
_ALL = [*(name for names in GROUPS.values() for name in names), "reactor"]
_METHODS = [method for methods in METHODS.values() for method in methods]
SUITE = Suite(
    methods=_METHODS,
    problems=_ALL,
    groups=GROUPS,
    default=Selection(_METHODS, [*GROUPS["held_out"], "reactor"], 5),
    quick=Selection(["shared"], ["reactor"], 1),
    plan=_plan,
    report=_report,
)
