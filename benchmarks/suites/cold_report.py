"""The report on the real problems. Methods are compared only on the seeds that both have run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import report
from benchmarks.runner import Record

RIVALS = ["optuna_gp", "optuna_tpe"]
BARS = {"tuning": 0.6, "experiments": 0.7, "bbob": 0.55}
LEAST_COVERAGE, LEAST_WORST_COVERAGE, MOST_COVERAGE = 0.93, 0.75, 0.99
_RESAMPLES = 1000


def _runs(records: list[Record]) -> pd.DataFrame:
    """One row a run."""
    runs = pd.DataFrame(records).reindex(
        columns=["problem", "method", "seed", "coverage_random", "coverage_near"]
    )
    runs["set"] = [".".join(name.split(".")[:2]) for name in runs["problem"]]
    logs = [np.log(np.maximum(report.regret(record), record["floor"])) for record in records]
    later = [each[len(each) // 5 - 1 :] for each in logs]
    runs["log"] = [each[-1] for each in logs]
    runs["early"] = [each[0] for each in later]
    runs["whole"] = [each.mean() for each in later]
    return runs


def ratio(runs: pd.DataFrame, method: str, rivals: list[str]) -> tuple[float, float] | None:
    """The log of a method's regret over each problem's better rival, and its standard error.

    A regret is a geometric mean over seeds, and the error comes from resampling those.
    """
    logs = runs.pivot(index=["problem", "seed"], columns="method", values="log")
    logs = logs.reindex(columns=[method, *rivals]).dropna()
    if logs.empty:
        return None
    rng, gaps = np.random.default_rng(0), []
    for _, seeds in logs.groupby("problem"):
        picks = rng.integers(len(seeds), size=(_RESAMPLES, len(seeds)))
        means = seeds.to_numpy()[np.vstack([np.arange(len(seeds)), picks])].mean(axis=1)
        gaps.append(means[:, 0] - means[:, 1:].min(axis=1))
    found, *resampled = np.mean(gaps, axis=0)
    return float(found), float(np.std(resampled))


def cell(found: tuple[float, float] | None) -> str:
    """What `ratio` gives, with its 95% interval."""
    if found is None:
        return "-"
    centre, low, high = np.exp(found[0] + found[1] * np.array([0, -1.96, 1.96]))
    return f"{centre:.2f} [{low:.2f}, {high:.2f}]"


def _ratios(title: str, runs: pd.DataFrame, rivals: list[str]) -> str:
    sets = dict(list(runs.groupby("set", sort=False)))
    rows = [
        [method, *(cell(ratio(part, method, rivals)) for part in sets.values())]
        for method in runs["method"].unique()
        if [method] != rivals
    ]
    title += ": geometric mean over problems [95% interval over seeds]."
    return report.table(title, ["Method", *sets], [row for row in rows if set(row[1:]) != {"-"}])


def _coverage(runs: pd.DataFrame) -> pd.DataFrame:
    """By method, set and problem."""
    columns = ["coverage_random", "coverage_near"]
    return runs.groupby(["method", "set", "problem"], sort=False)[columns].mean().dropna()


def _bars(runs: pd.DataFrame) -> Iterator[tuple[str, float, float]]:
    held = runs[runs["set"].str.startswith("held_out")]
    for kind, bar in BARS.items():
        if found := ratio(held[held["set"] == f"held_out.{kind}"], "default", RIVALS):
            yield f"{kind}: regret over the better rival's", np.exp(found[0]), bar
    real = held[(held["method"] == "default") & (held["set"] != "held_out.bbob")]
    for where, shares in _coverage(real).items() if len(real) else ():
        yield f"{where}: mean share outside", 1 - shares.mean(), 1 - LEAST_COVERAGE
        yield f"{where}: largest share outside", 1 - shares.min(), 1 - LEAST_WORST_COVERAGE
        yield f"{where}: mean share inside", shares.mean(), MOST_COVERAGE


def report_cold(records: list[Record], folder: Path) -> Iterator[str]:
    runs = _runs(records)
    regrets = np.exp(runs.pivot_table("log", "problem", "method", sort=False))
    yield report.table(
        "Final regret: geometric mean over seeds.",
        ["Problem", *regrets],
        ([name, *(f"{value:.3g}" for value in row)] for name, row in regrets.iterrows()),
    )
    yield _ratios("Regret over that of the better of Optuna's GP and TPE", runs, RIVALS)
    for column, when in {"early": "after a fifth of the budget", "whole": "from then on"}.items():
        yield _ratios(f"The same, {when}", runs.assign(log=runs[column]), RIVALS)
    for rival in ("optuna_gp", "default"):
        yield _ratios(f"Regret over that of {rival}", runs, [rival])
    yield report.table(
        "Share of true values inside the 95% interval: mean (worst problem).",
        ["Method", "Problems", "At random points", "Beside the best"],
        (
            [*names, *(f"{shares[c].mean():.3f} ({shares[c].min():.2f})" for c in shares)]
            for names, shares in _coverage(runs).groupby(["method", "set"], sort=False)
        ),
    )
    yield report.bars("The default on the held-out part, against its targets.", _bars(runs))
