"""The additive paper's two real objectives: matrix completion and cosmological constants."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import report
from benchmarks.loop import minimise
from benchmarks.methods.cold import COLD
from benchmarks.methods.peers import NEEDS, PEERS
from benchmarks.objectives.cosmology import STANDARD, Cosmology
from benchmarks.objectives.matrix_completion import MatrixCompletion
from benchmarks.runner import Options, Record, Selection, Suite, grid

BUDGET, QUICK_BUDGET = 60, 12
# Each problem's unit, and the scale of its plot.
_PROBLEMS = {
    "matrix_completion": ("RMSE in grey levels", "linear"),
    "cosmology": ("chi-square", "log"),
    "cosmology_unprofiled": ("chi-square", "log"),
}
_METHODS = COLD | {name: peer for name, peer in PEERS.items() if name != "botorch_saas"}


def _measure(name: str, method: str, seed: int, options: Options) -> Record:
    objective: Cosmology | MatrixCompletion
    if name.startswith("cosmology"):
        power, windows = (_read(f"sdss_lrg_dr4_{t}", options) for t in ("power", "windows"))
        objective = Cosmology(power, windows, profiled=name == "cosmology")
        checks = {"standard": objective(STANDARD)}
    else:
        objective, checks = MatrixCompletion(), {}
    optimiser = _METHODS[method](objective.space, seed)
    return minimise(optimiser, objective, QUICK_BUDGET if options.quick else BUDGET) | checks


def _read(name: str, options: Options) -> pd.DataFrame:
    return pd.read_csv(options.data_file(name))


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    for problem, runs in report.by("problem", records).items():
        (unit, scale), budget = _PROBLEMS[problem], len(runs[0]["values"])
        counts = (budget // 2, budget)
        yield report.table(
            f"{problem}: lowest {unit}, as median [quartiles] (seeds).",
            ["Method", *(f"After {n}" for n in counts), "Failed trials", "Ask, CPU s"],
            (
                [
                    method,
                    *(report.spread(report.after(n, rs, report.best_so_far), 4) for n in counts),
                    sum(r["values"].count(None) for r in rs),
                    report.ask_seconds(rs),
                ]
                for method, rs in report.by("method", runs).items()
            ),
        )
        if "standard" in runs[0]:
            yield f"A standard cosmology has chi-square {runs[0]['standard']:.1f}."
        yield report.plot(runs, report.best_so_far, unit, folder / f"{problem}.png", scale)


SUITE = Suite(
    methods=list(_METHODS),
    problems=list(_PROBLEMS),
    default=Selection(["default", "gp", "random", "optuna_tpe", "optuna_gp"], list(_PROBLEMS), 3),
    quick=Selection(["random", "optuna_tpe"], ["matrix_completion"], 2),
    plan=partial(grid, _measure),
    report=_report,
    needs=NEEDS | {"optuna_sampler": "optuna"},
)
