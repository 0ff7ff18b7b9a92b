"""Which parameters matter?"""

import numpy as np
from matplotlib.axes import Axes

from bayeszoo.bo.plots import canvas
from bayeszoo.bo.view import StudyView

_MOST_BARS = 30


def importance(study: StudyView, *, ax: Axes | None = None) -> Axes:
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
