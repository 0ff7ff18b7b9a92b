"""The report on the real tables. Methods are compared only on the pools that both have seen."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import report
from benchmarks.methods.baselines import BASELINES
from benchmarks.objectives.tables import LARGE
from benchmarks.runner import Record

NO_HISTORY = ("gp", "default", "random")
MEAN_RATIO_BAR, WORST_RATIO_BAR = 0.8, 1.2


def _scores(runs: Sequence[Record], field: str = "rank_regret") -> pd.Series:
    """Each run's regret, averaged over its picks, by seed and task."""
    return pd.Series({(run["seed"], run["task"]): np.mean(run[field]) for run in runs})


def _mean(field: str, runs: list[Record]) -> str:
    by_task = _scores(runs, field).groupby(level=1).mean()
    error = f" ± {by_task.sem():.2g}" if len(by_task) > 1 else ""
    return f"{by_task.mean():.3g}{error} ({len(by_task)} x {len(report.by('seed', runs))})"


def _ratio(runs: Sequence[Record], rivals: Sequence[Sequence[Record]]) -> float:
    """Mean rank regret over that of the best rival; NaN if they have no pool in common."""
    if not (runs and all(rivals)):
        return np.nan
    means = pd.concat(map(_scores, [runs, *rivals]), axis=1, join="inner").mean().to_numpy()
    return float(means[0] / means[1:].min()) if means[1:].min() > 0 else np.nan


def _select(records: Sequence[Record], problem: str, method: str) -> list[Record]:
    return [r for r in records if (r["problem"], r["method"]) == (problem, method)]


def _ratio_table(title: str, problems: Sequence[str], ratios: dict[str, list[float]]) -> str:
    rows = [
        [name, *("-" if np.isnan(r) else f"{r:.2f}" for r in [*row, gmean(row, nan_policy="omit")])]
        for name, row in ratios.items()
        if not np.isnan(row).all()
    ]
    return report.table(title, ["Method", *problems, "Geometric mean"], rows)


def _folds(records: list[Record], folder: Path) -> Iterator[str]:
    for field in ("rank_regret", "normalised_regret"):
        label = field.replace("_", " ")
        title = f"Mean {label} over the picks ± its standard error over tasks (tasks x seeds)."
        yield report.pivot(title, records, partial(_mean, field))
        yield report.plot(
            records, lambda r, f=field: np.array(r[f]), label, folder / f"{field}.png", "linear"
        )
    problems = list(report.by("problem", records))
    ratios = {
        method: [
            _ratio(_select(records, p, method), [_select(records, p, b) for b in BASELINES])
            for p in problems
        ]
        for method in report.by("method", records)
    }
    yield _ratio_table("Rank regret over that of the better cheap baseline.", problems, ratios)
    ours = pd.Series(ratios.get("banner", np.nan), problems, float).dropna()
    if len(ours):
        rows = [
            (f"geometric mean of {', '.join(part.index)}", gmean(part), MEAN_RATIO_BAR)
            for _, part in ours.groupby(ours.index.isin(LARGE))
        ]
        rows.append(("worst table", ours.max(), WORST_RATIO_BAR))
        yield report.bars("That ratio for banner, against its targets.", rows)
    yield report.pivot(
        "CPU seconds to learn: median [quartiles] (models).",
        [record for record in records if "learn_cpu" in record],
        lambda runs: report.spread(list({run["learn_cpu"] for run in runs})),
    )


def _lab(lab: list[Record], plain: list[Record]) -> Iterator[str]:
    title = "A lab-sized history: mean rank regret ± its standard error (tasks x seeds)."
    yield report.pivot(title, lab, partial(_mean, "rank_regret"))
    problems = list(report.by("problem", lab))
    ratios = {
        f"{method} / {cold}": [
            _ratio(_select(lab, p, method), [_select(plain, p.removesuffix(".lab"), cold)])
            for p in problems
        ]
        for method in report.by("method", lab)
        for cold in NO_HISTORY
    }
    yield _ratio_table("Rank regret with that history over that with none.", problems, ratios)


def _paper(records: list[Record]) -> Iterator[str]:
    for problem, runs in report.by("problem", records).items():
        yield report.pivot(
            f"{problem}: rank regret on each test data set, as median [quartiles] (seeds).",
            [run | {"problem": run["task"]} for run in runs],
            lambda rs: report.spread(_scores(rs).to_numpy()),
        )


def report_tables(records: list[Record], folder: Path) -> Iterator[str]:
    plain, lab, paper = (
        [record for record in records if record["problem"].partition(".")[2] == variant]
        for variant in ("", "lab", "paper")
    )
    yield from _folds(plain, folder)
    yield from _lab(lab, plain)
    yield from _paper(paper)
