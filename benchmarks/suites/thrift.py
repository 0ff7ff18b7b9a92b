"""Spending less: learning curves, a cheap fidelity, importance, and knowing when to stop."""

import math
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bayeszoo import bo
from bayeszoo.bo.problems import FAMILIES
from benchmarks import report
from benchmarks.loop import Params, Stopwatch
from benchmarks.methods.peers import NEEDS, OptunaStudy, random_params
from benchmarks.objectives.curves import CHEAP, CurveTable, curve_table, materials
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid
from benchmarks.suites.cold import objective_of
from benchmarks.suites.cold_report import cell, ratio

FULL_RUNS, FLOOR = 15, 0.01  # the budget of epochs; of a regret, as a share of the median's
MOST_COST, STOPPING_BUDGET = 80, 80
TOLERANCE, NOISE = 0.1, 0.05  # in standard deviations of the objective over its space
ISHIGAMI_TOTALS = (0.5576, 0.4424, 0.2437, 0.0)
METHODS = {
    "curves": ("default", "full_runs", "optuna_gp", "hyperband"),
    "fidelity": ("default", "top_only"),
    "importance": ("default",),
    "tolerance": ("default",),
}
_STOPPED = [
    "forrester",
    "branin",
    "hartmann3",
    "hartmann6",
    "experiments.so_colors_n9",
    "tuning.yahpo_rbv2_ranger.50",
]
FORMS = ("pool", "emulated", "nearest")
_HELD_OUT = [*(f"taskset.{k}" for k in range(1, 12, 2)), "blood"]
GROUPS = {
    **{form: [f"curves.{form}.{name}" for name in _HELD_OUT] for form in FORMS},
    "develop": [f"curves.{form}.taskset.{k}" for form in FORMS for k in range(0, 12, 2)],
    "fidelity": [f"fidelity.{kind}" for kind in ("cofs", "shuffled", "negated")],
    "importance": ["importance.ishigami"],
    "tolerance": [f"tolerance.{name}{kind}" for name in _STOPPED for kind in ("", ".noisy")],
}
COMPARISONS = (
    *((f"curves.{form}", "default", ["optuna_gp", "hyperband"], 0.5) for form in FORMS),
    *((f"curves.{form}", "default", ["full_runs"], 0.7) for form in FORMS),
    ("fidelity.cofs", "default", ["top_only"], 0.7),
    ("fidelity.shuffled", "default", ["top_only"], 1.3),
    ("fidelity.negated", "default", ["top_only"], 1.3),
)


@cache
def _read(options: Options, name: str) -> pd.DataFrame:
    return pd.read_csv(options.data_file(name))


@cache
def _table(options: Options, name: str) -> CurveTable:
    return curve_table(partial(_read, options), name)


class _Pruned(OptunaStudy):
    """TPE with Hyperband, behind the `report` of a study."""

    def __init__(self, table: CurveTable, seed: int) -> None:
        import optuna

        super().__init__(table.space, optuna.samplers.TPESampler(seed=seed))
        self.study = optuna.create_study(
            study_name=f"seed {seed}",  # the name deals the trials into brackets
            sampler=self.study.sampler,
            pruner=optuna.pruners.HyperbandPruner(1, table.epochs[-1]),
        )

    def report(self, trial: Any, step: int, value: float) -> bool:
        import optuna

        trial.report(value, step)
        if stops := math.isnan(value) or trial.should_prune():
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        return not stops


def _tuner(table: CurveTable, form: str, method: str, seed: int) -> Any:
    if method == "hyperband":
        return _Pruned(table, seed)
    if method == "optuna_gp":
        import optuna

        return OptunaStudy(table.space, optuna.samplers.GPSampler(seed=seed))
    epochs = {"epochs": bo.Fidelity(1, table.epochs[-1], incremental=True)}
    space = table.space | (epochs if method == "default" else {})
    return bo.Study(space, seed=seed, candidates=table.pool if form == "pool" else None)


def _curves(name: str, method: str, seed: int, options: Options) -> Record:
    """A run that diverges ends there, under every method. One that the budget cuts off is lost."""
    form, name = name.split(".", 1)
    table, asks, reports, finals = _table(options, name), Stopwatch(), Stopwatch(), []
    tuner, run = _tuner(table, form, method, seed), table.runs(form)
    left = FULL_RUNS * table.epochs[-1]
    while left > 0:
        with asks.lap():
            trial = tuner.ask()
        for epoch, value in run(trial.params):
            if epoch > left:
                break
            if method in ("default", "hyperband") and epoch < table.epochs[-1]:
                with reports.lap():
                    if not tuner.report(trial, epoch, value):
                        break
            elif epoch == table.epochs[-1] or math.isnan(value):
                finals.append(value)
                if method == "optuna_gp" and math.isnan(value):  # or it would keep going back
                    value = np.nanmax([*finals, np.nanmedian(table.curves[:, -1])])
                tuner.tell(trial, value)
                break
        left -= epoch
    return {
        "score": max(table.regret(np.nanmin([*finals, math.inf]), form), FLOOR),
        "trials": len(asks.wall),
        "optimiser_seconds": sum(asks.cpu) + sum(reports.cpu),
        "report_seconds": float(np.median(reports.cpu or [0])),
    }


def _fidelity(name: str, method: str, seed: int, options: Options) -> Record:
    """The cost until one of the best 1% has been simulated thoroughly."""
    space, table = materials(partial(_read, options), name, seed)
    depth = {"depth": bo.Fidelity(CHEAP, 1, levels=[CHEAP, 1])} if method == "default" else {}
    study = bo.Study(space | depth, direction="maximize", candidates=table, seed=seed)
    cost, goal = 0.0, table["high"].nlargest(len(table) // 100).min()
    while cost < MOST_COST and not (study.best and study.best.value >= goal):
        trial = study.ask()
        cost += (level := trial.params.get("depth", 1))
        study.tell(trial, table["high" if level == 1 else "low"][trial.candidate])
    return {"score": cost, "trials": len(study.trials)}


def _importance(name: str, method: str, seed: int, options: Options) -> Record:
    space, rng = dict.fromkeys("abcd", bo.Float(-math.pi, math.pi)), np.random.default_rng(seed)
    study, watch = bo.Study(space, seed=seed), Stopwatch()
    for _ in range(20 if options.quick else 200):
        a, b, c, _ = (point := random_params(space, rng)).values()
        study.add(point, math.sin(a) * (1 + 0.1 * c**4) + 7 * math.sin(b) ** 2)
    with watch.lap():
        table = study.importance()
    errors = np.abs(table["total"] - ISHIGAMI_TOTALS)
    return {"score": errors.max(), "seconds": watch.wall[0], **table.to_dict("list")}


def _tolerance(name: str, method: str, seed: int, options: Options) -> Record:
    name, noisy, _ = name.partition(".noisy")
    is_real = name not in FAMILIES
    problem = objective_of(f"held_out.{name}", options) if is_real else FAMILIES[name].task(seed)
    rng = np.random.default_rng([16, seed])
    sd = float(np.std([problem(random_params(problem.space, rng)) for _ in range(1000)]))

    def objective(params: Params) -> float:
        return problem(params) + bool(noisy) * rng.normal(0, NOISE * sd)

    study = bo.minimize(
        objective, problem.space, STOPPING_BUDGET, tolerance=TOLERANCE * sd, seed=seed
    )
    regret = problem(study.recommend().params) - problem.minimum
    return {"score": regret / (TOLERANCE * sd), "trials": len(study.trials)}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    kind, name = problem.split(".", 1)
    kinds = dict(zip(METHODS, (_curves, _fidelity, _importance, _tolerance), strict=True))
    with warnings.catch_warnings(action="ignore"):
        return kinds[kind](name, method, seed, options)


def _plan(options: Options) -> Iterator[Run]:
    return (r for r in grid(_measure, options) if r.method in METHODS[r.problem.split(".")[0]])


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    def table(title: str, kind: str, field: str = "score") -> str:
        runs = [run for run in records if run["problem"].startswith(kind)]
        return report.pivot(
            f"{title}: geometric mean over seeds (seeds).",
            runs,
            lambda rs: f"{gmean([run[field] for run in rs]):.3g} ({len(rs)})",
        )

    yield table("Regret", "curves")
    yield table("Runs started", "curves", "trials")
    yield table("The optimiser's CPU seconds in all", "curves", "optimiser_seconds")
    yield table("A report's seconds", "curves", "report_seconds")
    yield table("Cost to reach the best 1%", "fidelity")
    yield table("Trials", "fidelity", "trials")
    yield table("The largest error of a total index", "importance")
    runs = pd.DataFrame(records).reindex(columns=["problem", "method", "seed", "score", "trials"])
    runs["log"] = np.log(runs["score"].clip(1e-12))
    rows = []
    for prefix, method, rivals, bar in COMPARISONS:
        if len(part := runs[runs["problem"].str.startswith(prefix)]):
            rows.append([prefix, " or ".join(rivals), cell(ratio(part, method, rivals)), bar])
    yield report.table("The default over:", ["Problems", "Method", "Ratio", "At most"], rows)
    if len(runs := runs[runs["problem"].str.startswith("tolerance")]):
        runs["ended"] = runs["trials"] < STOPPING_BUDGET
        runs["within"] = runs["ended"] & (runs["score"] <= 1)
        yield report.table(
            "Runs under `tolerance=`.",
            ["Problem", "Runs", "Ended by it", "Of those, within it", "Budget saved"],
            (
                [name, len(r), r["ended"].sum(), r["within"].sum(), f"{_saved(r):.0%}"]
                for name, r in [*runs.groupby("problem"), ("all", runs)]
            ),
        )


def _saved(runs: pd.DataFrame) -> float:
    return float(1 - runs["trials"].mean() / STOPPING_BUDGET)


_ALL = [name for names in GROUPS.values() for name in names]
_METHODS = list(dict.fromkeys(method for methods in METHODS.values() for method in methods))
SUITE = Suite(
    methods=_METHODS,
    problems=_ALL,
    groups=GROUPS,
    default=Selection(_METHODS, [name for name in _ALL if name not in GROUPS["develop"]], 5),
    quick=Selection(["default"], GROUPS["importance"], 1),
    plan=_plan,
    report=_report,
    needs=NEEDS | {"hyperband": "optuna"},
)
