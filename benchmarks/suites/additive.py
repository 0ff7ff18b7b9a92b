"""Test functions with and without additive structure, from a cold start."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bayeszoo.bo.problems import PROBLEMS, Problem
from bayeszoo.bo.problems.functions import HIDDEN_INPUTS
from benchmarks import report
from benchmarks.loop import Optimiser, minimise
from benchmarks.methods import cold
from benchmarks.methods.peers import NEEDS, PEERS
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid

BUDGET, QUICK_BUDGET = 100, 16
NUM_PENDING, PENDING_BUDGET = 8, 150
BARS = {
    "styblinski_tang": 0.3,
    "michalewicz": 0.8,
    "transformed_styblinski_tang": 45.0,
    "three_hartmann3": 0.002,
    "hartmann6": 0.001,
}
TWO_BASINS = "hartmann6"  # any method ends in the second basin at times, so the best third counts
_PEERS = [peer for peer in PEERS if peer != "botorch_saas"]


def _optimiser(method: str, problem: Problem, seed: int) -> Optimiser:
    if method == "true_partition":
        label = {i: number for number, group in enumerate(problem.groups or ()) for i in group}
        return cold.fixed_partition(problem.space, seed, [label[i] for i in sorted(label)])
    return (PEERS | cold.COLD | {"pending_8": cold.default})[method](problem.space, seed)


def _measure(name: str, method: str, seed: int, options: Options) -> Record:
    problem = PROBLEMS[name]
    budget, pending = (PENDING_BUDGET, NUM_PENDING) if method == "pending_8" else (BUDGET, 1)
    optimiser = _optimiser(method, problem, seed)
    trace = minimise(optimiser, problem, QUICK_BUDGET if options.quick else budget, pending)
    if (name, method) == ("hidden_hartmann6", "saas"):
        trace["found"] = _active_on_top(optimiser)
    return trace | {"minimum": problem.minimum}


def _active_on_top(study: Any) -> int:
    """How many of the six most relevant inputs are really active."""
    posterior = study.posterior(num_warmup=100, num_samples=100).posterior
    top = np.argsort(-posterior["relevance"].median(("chain", "draw")).to_numpy())[:6]
    return len(set(top) & set(HIDDEN_INPUTS))


def _plan(options: Options) -> Iterator[Run]:
    for run in grid(_measure, options):
        if run.method != "true_partition" or PROBLEMS[run.problem].groups:
            yield run


def _final(runs: list[Record]) -> list[float]:
    return [float(report.regret(run)[-1]) for run in runs]


def _bars(records: list[Record]) -> Iterator[tuple[str, float, float]]:
    for problem, runs in report.by("problem", records).items():
        finals = {method: sorted(_final(rs)) for method, rs in report.by("method", runs).items()}
        median = {method: float(np.median(values)) for method, values in finals.items()}
        for method in ("default", "optuna_sampler"):
            if method not in finals or problem not in BARS:
                continue
            values = finals[method]
            if problem == TWO_BASINS:
                what, score = "worst of the best third", values[math.ceil(len(values) / 3) - 1]
            else:
                what, score = "median", median[method]
            yield f"{problem}, {method}: {what} of {len(values)} seeds", score, BARS[problem]
        if "default" not in median or problem == TWO_BASINS:
            continue
        if peers := [peer for peer in _PEERS if peer in median]:
            peer = min(peers, key=median.__getitem__)
            yield (
                f"{problem}: default against the best peer, {peer}",
                median["default"],
                median[peer],
            )
        if "pending_8" in median:
            yield f"{problem}: pending_8 against default", median["pending_8"], median["default"]


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    yield report.pivot(
        f"Regret after {min(len(r['values']) for r in records)} evaluations "
        f"({PENDING_BUDGET} for pending_8): median [quartiles] (seeds).",
        records,
        lambda runs: report.spread(_final(runs)),
    )
    yield report.pivot("CPU seconds of an ask in a run's second half.", records, report.ask_seconds)
    if found := [run["found"] for run in records if "found" in run]:
        yield f"Active inputs among the six that saas ranks highest, by seed: {found}."
    yield report.bars("Regret against its targets.", _bars(records))
    yield report.plot(records, report.regret, "regret", folder / "regret.png")


SUITE = Suite(
    methods=[*cold.COLD, "true_partition", "pending_8", *_PEERS],
    problems=list(PROBLEMS),
    default=Selection(["default", "gp", "random", "optuna_tpe", "optuna_gp"], list(BARS), 7),
    quick=Selection(["default", "random", "optuna_tpe"], ["styblinski_tang"], 2),
    plan=_plan,
    report=_report,
    needs=NEEDS | {"optuna_sampler": "optuna"},
)
