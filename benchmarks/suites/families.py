"""Synthetic families: learn from 256 past tasks, then optimise new ones, one for each seed.

`NAME.mirrored` turns each new task about the box's centre, so that the history misleads.
`wells` is set against an `oracle` that knows its formula.
`NAME.coverage` optimises nothing, and checks the intervals of `study.predict`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from bayeszoo import bo
from bayeszoo.bo.problems import Problem
from benchmarks import report
from benchmarks.loop import minimise
from benchmarks.methods import learned
from benchmarks.methods.cold import COLD
from benchmarks.methods.peers import NEEDS, PEERS, random_params
from benchmarks.objectives.wells import WELLS, Oracle
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid

BUDGET, MIRRORED_BUDGET, GROUPS_BUDGET, QUICK_BUDGET = 20, 30, 50, 5
EARLY = 5  # the evaluations after which `BARS` apply
BARS = {"forrester": 2e-4, "quadratic": 1e-4, "branin": 0.02, "hartmann3": 2e-4, "hartmann6": 0.01}
SEEN, NUM_PROBES, MIN_COVERAGE = (0, 2, 8), 200, 0.88
SOLVED = 1e-3  # a mirrored task with less regret counts as recovered
GROUPS = "shared_groups"
WELLS_AFTER, WELLS_BAR = 10, 6  # the mean regret after so many evaluations, over the oracle's
FAMILIES = bo.problems.FAMILIES | {"wells": WELLS}


@cache
def _task(family: str, variant: str, seed: int) -> Problem:
    task = FAMILIES[family].task(seed)
    if variant != "mirrored":
        return task
    return replace(task, function=lambda x: task.function(np.sum(task.bounds, axis=1) - x))


def _budget(family: str, variant: str, method: str) -> int:
    if family == GROUPS:
        return GROUPS_BUDGET
    return MIRRORED_BUDGET if variant == "mirrored" and method in learned.LEARNED else BUDGET


def _intervals(study: "bo.Study", task: Problem, seed: int) -> Record:
    """The share of random points inside the 95% interval, and its mean width, as points arrive."""
    rng = np.random.default_rng([2, seed])
    probes = [random_params(task.space, rng) for _ in range(NUM_PROBES)]
    truth, coverage, width = np.array([task(params) for params in probes]), [], []
    for count in SEEN:
        while len(study.trials) < count:
            params = random_params(task.space, rng)
            study.add(params, task(params))
        lower, upper = study.predict(probes)[["lower", "upper"]].to_numpy().T
        coverage.append(float(np.mean((lower <= truth) & (truth <= upper))))
        width.append(float(np.mean(upper - lower)))
    return {"coverage": coverage, "width": width}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    name, _, variant = problem.partition(".")
    family, task, cost = FAMILIES[name], _task(name, variant, seed), {}
    if method in learned.LEARNED:
        sizes = {"tasks": 16, "points": 16} if options.quick else {}
        model, cost = learned.cached(
            options.results / name / learned.trained_as(method),
            "model",
            lambda: learned.learn(method, name, family.history(**sizes), family.space, seed=0),
        )
        optimiser = learned.study(method, task.space, model=model, seed=seed)
    else:
        optimiser = (PEERS | COLD | {"oracle": Oracle})[method](task.space, seed)
    if variant == "coverage":
        return _intervals(optimiser, task, seed)
    budget = QUICK_BUDGET if options.quick else _budget(name, variant, method)
    return minimise(optimiser, task, budget) | {"minimum": task.minimum} | cost


def _plan(options: Options) -> Iterator[Run]:
    for run in grid(_measure, options):
        name, _, variant = run.problem.partition(".")
        possible = variant != "coverage" or run.method in learned.LEARNED
        possible &= run.method != "oracle" or run.problem == "wells"
        if possible and learned.applies(run.method, name):
            yield run


def _bars(records: list[Record]) -> Iterator[tuple[str, float, float]]:
    for problem, runs in report.by("problem", records).items():
        methods = report.by("method", runs)
        if not (ours := methods.get("banner")):
            continue
        if problem.endswith(".coverage"):
            missed = 1 - np.mean([run["coverage"] for run in ours], axis=0)
            yield f"{problem}: largest share outside the interval", missed.max(), 1 - MIN_COVERAGE
            widths = np.mean([run["width"] for run in ours], axis=0)
            yield (
                f"{problem}: width at {SEEN[-1]} points over that at 0",
                widths[-1] / widths[0],
                0.5,
            )
            continue
        last = {m: np.median([report.regret(r)[-1] for r in rs]) for m, rs in methods.items()}
        if problem in BARS:
            yield f"{problem}: after {EARLY}", np.median(report.after(EARLY, ours)), BARS[problem]
        elif problem == "wells" and "oracle" in methods:
            mean, best = (
                np.mean(report.after(WELLS_AFTER, methods[m])) for m in ("banner", "oracle")
            )
            yield f"{problem}: mean after {WELLS_AFTER}, over the oracle's", mean / best, WELLS_BAR
        elif problem == GROUPS:
            for rival in sorted({"banner_not_additive", "default"} & set(last)):
                yield f"{problem}: against half of {rival}", last["banner"], last[rival] / 2
        elif "gp" in last:
            yield f"{problem}: against the cold gp", last["banner"], max(last["gp"], SOLVED)


def _regrets(runs: list[Record], counts: tuple[int, ...], path: Path) -> Iterator[str]:
    for count in counts:
        yield report.pivot(
            f"Regret after {count} evaluations: median [quartiles] (new tasks).",
            [run for run in runs if len(run["values"]) >= count],
            lambda rs, count=count: report.spread(report.after(count, rs)),
        )
    yield report.plot(runs, report.regret, "regret", path)


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    plain = [r for r in records if r["problem"] in BARS]
    groups = [r for r in records if r["problem"] == GROUPS]
    mirrored, coverage = (
        [r for r in records if r["problem"].endswith(end)] for end in (".mirrored", ".coverage")
    )
    yield from _regrets(plain, (1, EARLY, BUDGET), folder / "regret.png")
    yield from _regrets(mirrored, (BUDGET, MIRRORED_BUDGET), folder / "mirrored.png")
    wells = [r for r in records if r["problem"] == "wells"]
    yield from _regrets(wells, (EARLY, WELLS_AFTER, BUDGET), folder / "wells.png")
    yield from _regrets(groups, (GROUPS_BUDGET,), folder / "shared_groups.png")
    for field in ("coverage", "width"):
        yield report.pivot(
            f"Mean {field} of the 95% interval, with {' / '.join(map(str, SEEN))} points seen.",
            coverage,
            lambda runs, field=field: " / ".join(
                f"{value:.3g}" for value in np.mean([run[field] for run in runs], axis=0)
            ),
        )
    yield report.pivot(
        "CPU seconds to learn.",
        [run for run in plain + groups if "learn_cpu" in run],
        lambda runs: f"{runs[0]['learn_cpu']:.3g}",
    )
    yield report.pivot("CPU seconds of an ask in a run's second half.", plain, report.ask_seconds)
    yield report.bars("Median regret and intervals of banner, against its targets.", _bars(records))


SUITE = Suite(
    methods=[
        *learned.LEARNED,
        "oracle",
        "gp",
        "default",
        "optuna_gp",
        "optuna_tpe",
        "botorch_gp",
        "random",
    ],
    problems=[*FAMILIES, *(f"{n}.{v}" for v in ("mirrored", "coverage") for n in BARS)],
    default=Selection(["banner", "banner_published", "ablr", "gp", "optuna_gp"], list(BARS), 12),
    quick=Selection(["banner", "random"], ["forrester"], 2),
    plan=_plan,
    report=_report,
    needs=NEEDS,
)
