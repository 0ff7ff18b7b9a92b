"""Markdown tables and plots of finished runs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayeszoo.bo.space import Floats
from benchmarks.runner import Record

Trace = Callable[[Record], Floats]

_FLOOR = 1e-9  # regret below this is the known minimum's rounding, and a log axis needs a floor


def best_so_far(record: Record) -> Floats:
    """The lowest value after each evaluation; infinite until one succeeds."""
    return np.minimum.accumulate([math.inf if v is None else v for v in record["values"]])


def regret(record: Record) -> Floats:
    return np.maximum(best_so_far(record) - record["minimum"], 0.0)


def by(key: str, records: Iterable[Record]) -> dict[Any, list[Record]]:
    """Records grouped by one field, in order of first appearance."""
    groups = defaultdict(list)
    for record in records:
        groups[record[key]].append(record)
    return dict(groups)


def spread(values: Sequence[float], digits: int = 3) -> str:
    """The median, the quartiles and the number of values."""
    if len(values) == 0:
        return "-"
    low, median, high = (f"{q:.{digits}g}" for q in np.quantile(values, [0.25, 0.5, 0.75]))
    return f"{median} (1)" if len(values) == 1 else f"{median} [{low}, {high}] ({len(values)})"


def after(count: int, records: Iterable[Record], trace: Trace = regret) -> list[float]:
    """Each run's score after `count` evaluations, for the runs that are that long."""
    return [float(trace(r)[count - 1]) for r in records if len(r.get("values", ())) >= count]


def ask_seconds(records: Iterable[Record]) -> str:
    """The median CPU seconds of an ask, over the second half of each run."""
    laps = [lap for r in records for lap in r["ask_cpu"][len(r["ask_cpu"]) // 2 :]]
    return f"{np.median(laps):.2g}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A titled Markdown table, or nothing if it has no rows."""
    body = list(rows)
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header)]]
    lines += ["| " + " | ".join(map(str, row)) + " |" for row in body]
    return "\n".join([title, "", *lines]) if body else ""


def pivot(title: str, records: Sequence[Record], cell: Callable[[list[Record]], str]) -> str:
    """A table with a row for each method and a column for each problem."""
    problems = list(by("problem", records))
    rows = []
    for method, runs in by("method", records).items():
        found = by("problem", runs)
        rows.append([method, *(cell(found[p]) if p in found else "-" for p in problems)])
    return table(title, ["Method", *problems], rows)


def bars(title: str, rows: Iterable[tuple[str, float, float]]) -> str:
    """A table of (what, measured, the most allowed), with the verdicts."""
    lines = [
        [what, f"{value:.3g}", f"{bar:.3g}", "met" if value <= bar else "**missed**"]
        for what, value, bar in rows
    ]
    return table(title, ["Measure", "Measured", "At most", "Verdict"], lines)


def plot(
    records: Sequence[Record], trace: Trace, label: str, path: Path, scale: str = "log"
) -> str:
    """For each problem, the mean with its 95% band above the median with its quartiles."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    if not records:
        return ""
    problems, methods = by("problem", records), list(by("method", records))
    colours = [*colormaps["tab10"].colors, *colormaps["tab20b"].colors[::4]]
    figure = Figure(figsize=(max(3.6 * len(problems), 7), 6.8), layout="constrained")
    panels = figure.subplots(2, len(problems), squeeze=False, sharex="col")
    lines = {}
    for column, (problem, runs) in zip(panels.T, problems.items(), strict=True):
        traces = {m: _stack([trace(r) for r in rs]) for m, rs in by("method", runs).items()}
        for axes, summarise in zip(column, (_mean_band, _median_band), strict=True):
            axes.set_yscale(scale)
            bands = {m: np.maximum(summarise(rows), _FLOOR) for m, rows in traces.items()}
            for method, (_, centre, _) in bands.items():
                colour = colours[methods.index(method) % len(colours)]
                (lines[method],) = axes.plot(np.arange(len(centre)) + 1, centre, color=colour)
            axes.set_ylim(axes.get_ylim())  # a band that reaches zero must not set the scale
            for method, (low, _, high) in bands.items():
                steps, colour = np.arange(len(low)) + 1, lines[method].get_color()
                axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.xaxis.get_major_locator().set_params(integer=True, nbins=5)
        column[0].set_title(problem)
        column[1].set_xlabel("evaluations")
    panels[0, 0].set_ylabel(f"{label}: mean, 95% band")
    panels[1, 0].set_ylabel(f"{label}: median, quartiles")
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
    return f"![{label}]({path})"


def _stack(traces: Sequence[Floats]) -> Floats:
    length = min(map(len, traces))
    rows = np.array([trace[:length] for trace in traces])
    return np.where(np.isfinite(rows), rows, np.nan)


def _mean_band(rows: Floats) -> Floats:
    error = rows.std(axis=0) / math.sqrt(max(len(rows) - 1, 1))
    return np.asarray(rows.mean(axis=0) + np.outer([-1.96, 0.0, 1.96], error))


def _median_band(rows: Floats) -> Floats:
    return np.asarray(np.quantile(rows, [0.25, 0.5, 0.75], axis=0))
