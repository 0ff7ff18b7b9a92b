"""The report on the real tables. Methods are compared only on the pools that both have seen."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bayeszoo.bo.space import Floats
from benchmarks import report
from benchmarks.methods.baselines import BASELINES
from benchmarks.objectives.tables import LARGE
from benchmarks.runner import Record

NO_HISTORY = ("gp", "default", "random")
MEAN_RATIO_BAR, WORST_RATIO_BAR = 0.8, 1.2
_RESAMPLES = 1000


def _scores(runs: Sequence[Record], field: str = "rank_regret") -> pd.Series:
    """Each run's regret, averaged over its picks, by seed and task."""
    return pd.Series({(run["seed"], run["task"]): np.mean(run[field]) for run in runs})


def _mean(field: str, runs: list[Record]) -> str:
    by_task = _scores(runs, field).groupby(level=1).mean()
    error = f" ± {by_task.sem():.2g}" if len(by_task) > 1 else ""
    return f"{by_task.mean():.3g}{error} ({len(by_task)} x {len(report.by('seed', runs))})"


def _ratio(runs: Sequence[Record], rivals: Sequence[Sequence[Record]]) -> Floats | None:
    """Mean rank regret over that of the best rival, and then the same for resampled pools."""
    if not (runs and all(rivals)):
        return None
    pools = pd.concat(map(_scores, [runs, *rivals]), axis=1, join="inner").to_numpy()
    if not len(pools) or not pools.any(axis=0).all():
        return None
    rng = np.random.default_rng(zlib.crc32(runs[0]["problem"].encode()))
    picks = rng.integers(len(pools), size=(_RESAMPLES, len(pools)))
    means = np.maximum(pools[np.vstack([np.arange(len(pools)), picks])].mean(axis=1), 1e-9)
    return np.asarray(means[:, 0] / means[:, 1:].min(axis=1))


def _select(records: Sequence[Record], problem: str, method: str) -> list[Record]:
    return [r for r in records if (r["problem"], r["method"]) == (problem, method)]


def _ratio_table(title: str, ratios: dict[str, dict[str, Floats | None]]) -> str:
    def cell(*found: Floats | None) -> str:
        if not (known := [each for each in found if each is not None]):
            return "-"
        centre, *resampled = gmean(known)
        return "{:.2f} [{:.2f}, {:.2f}]".format(centre, *np.quantile(resampled, [0.025, 0.975]))

    rows = [[name, *map(cell, row.values()), cell(*row.values())] for name, row in ratios.items()]
    return report.table(
        f"{title} [95% interval over pools].",
        ["Method", *next(iter(ratios.values()), ()), "Geometric mean"],
        [row for row in rows if row[-1] != "-"],
    )


def _over(records: list[Record], rivals: Sequence[str]) -> dict[str, dict[str, Floats | None]]:
    """By method and problem."""
    return {
        method: {
            p: _ratio(_select(records, p, method), [_select(records, p, r) for r in rivals])
            for p in report.by("problem", records)
        }
        for method in report.by("method", records)
        if method not in rivals
    }


def _folds(records: list[Record], folder: Path) -> Iterator[str]:
    for field in ("rank_regret", "normalised_regret"):
        label = field.replace("_", " ")
        title = f"Mean {label} over the picks ± its standard error over tasks (tasks x seeds)."
        yield report.pivot(title, records, partial(_mean, field))
        yield report.plot(
            records, lambda r, f=field: np.array(r[f]), label, folder / f"{field}.png", "linear"
        )
    ratios = _over(records, list(BASELINES))
    yield _ratio_table("Rank regret over that of the better cheap baseline", ratios)
    yield _ratio_table("Rank regret over that of banner", _over(records, ["banner"]))
    ours = pd.Series({p: r[0] for p, r in ratios.get("banner", {}).items() if r is not None})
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
    ratios = {
        f"{method} / {cold}": {
            p: _ratio(_select(lab, p, method), [_select(plain, p.removesuffix(".lab"), cold)])
            for p in report.by("problem", lab)
        }
        for method in report.by("method", lab)
        for cold in NO_HISTORY
    }
    yield _ratio_table("Rank regret with that history over that with none", ratios)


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
