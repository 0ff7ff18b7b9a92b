"""Which runs were worth finishing?"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayeszoo.bo.plots import canvas
from bayeszoo.bo.view import StudyView

_MOST_CURVES = 300


def curves(study: StudyView, *, ax: Axes | None = None) -> Axes:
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
    canvas.draw_limit(ax, canvas.limit_of(study))
    ax.set_xlabel(canvas.short(study.space.fidelity or "step"), parse_math=False)
    ax.set_ylabel(canvas.axis_label(study), parse_math=False)
    ax.legend(fontsize="small", loc="best")
    stopped = sum(run.state == "stopped" for run in runs)
    canvas.title(ax, f"{heading}\n{stopped} of {len(runs)} were stopped early")
    return ax


def _ends(values: list[float]) -> list[float]:
    """The first, the last, the least and the greatest of the finite ones."""
    finite = [value for value in values if np.isfinite(value)]
    return [finite[0], finite[-1], min(finite), max(finite)]
