"""Which parameters matter, and which runs were worth finishing?"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayeszoo.bo.plots import canvas
from bayeszoo.bo.study.study import Study

_MOST_BARS, _MOST_CURVES = 30, 300


def importance(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each parameter's share of the objective's variance, with a 95% interval for the total.

    Args:
        study: The study to show.
        ax: The axes to draw on.
    """
    heading, rows = "Which parameters matter?", min(len(study.space), _MOST_BARS)
    ax = canvas.one_axes(ax, 6, max(3.2, 1.4 + 0.28 * rows))
    if reason := canvas.why_no_model(study, 0 if canvas.has_history(study) else 2):
        return canvas.say(ax, heading, reason)
    table = study.importance()
    shown = table.sort_values("total", ascending=False, kind="stable").iloc[:_MOST_BARS]
    places = np.arange(len(shown))
    ax.barh(places, shown["total"], color=canvas.MODEL, alpha=0.3, label="with its interactions")
    ax.barh(places, shown["main"], color=canvas.MODEL, label="alone")
    ax.hlines(places, shown["lower"], shown["upper"], color="k", lw=1, label="95% interval")
    ax.set_yticks(places, list(map(canvas.short, shown.index)), parse_math=False)
    ax.set(xlabel="share of the variance over the space", ylim=(len(shown) - 0.4, -0.6))
    ax.set_xlim(0, max(shown["upper"].max() * 1.05, 0.1))
    ax.legend(fontsize="small", loc="lower right")
    which = f"\nThe first {len(shown)} of {len(table)}" if len(shown) < len(table) else ""
    canvas.title(ax, heading + which)
    return ax


def curves(study: Study, *, ax: Axes | None = None) -> Axes:
    """The reported learning curves. A dot marks where a run was stopped.

    Args:
        study: The study to show.
        ax: The axes to draw on.
    """
    ax, heading = canvas.one_axes(ax), "Which runs were worth finishing?"
    objective, best = canvas.objective_of(study), study.best
    runs = [trial for trial in study.trials if np.isfinite([*trial.curve.values()]).any()]
    if not runs:
        return canvas.say(ax, heading, "No curve has been reported.")
    looks: dict[str, dict[str, Any]] = {
        "stopped": {"color": canvas.RESULT, "lw": 0.6, "marker": "o", "ms": 3, "markevery": [-1]},
        "failed": {"color": canvas.BAD, "lw": 0.6},
        "pending": {"color": canvas.MODEL, "lw": 1, "ls": ":"},
        "complete": {"color": canvas.MODEL, "lw": 1, "alpha": 0.6},
    }
    for state, look in looks.items():
        for index, run in enumerate([run for run in runs if run.state == state][-_MOST_CURVES:]):
            ax.plot(*zip(*run.curve.items(), strict=True), label="_" if index else state, **look)
    if best and best.curve:
        label = f"best, trial {best.number}"
        ax.plot(*zip(*best.curve.items(), strict=True), color=canvas.BEST, lw=2.2, label=label)
    ends = np.array([value for run in runs for value in _ends([*run.curve.values()])])
    losses = objective.loss(ends)
    reach = np.quantile(losses, 0.75) + (np.quantile(losses, 0.75) - losses.min())
    ax.set_ylim(canvas.padded(ends[losses <= reach]))
    ax.set_xlabel(canvas.short(study.space.fidelity or "step"), parse_math=False)
    ax.set_ylabel(f"{canvas.result_name(study)} ({canvas.better(objective)})", parse_math=False)
    ax.legend(fontsize="small", loc="best")
    stopped = sum(run.state == "stopped" for run in runs)
    canvas.title(ax, f"{heading}\n{stopped} of {len(runs)} were stopped early")
    return ax


def _ends(values: list[float]) -> list[float]:
    """The first, the last, the least and the greatest of the finite ones."""
    finite = [value for value in values if np.isfinite(value)]
    return [finite[0], finite[-1], min(finite), max(finite)]
