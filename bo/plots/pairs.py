"""Which parameters act together?"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from bayeszoo.bo.plots import canvas
from bayeszoo.bo.view import StudyView

_HEADING = "Which parameters act together?"
_MOST = 40  # names that stay legible


def interactions(source: StudyView | Any, *, ax: Axes | None = None) -> Axes:
    """A matrix of the chance that two parameters share a group.

    If a study's model has no partition, the matrix holds the share of the predicted variance that
    comes from each pair's interaction.

    Args:
        source: A study, or the result of `study.posterior()`, whose longer chains are surer.
        ax: The axes to draw on.
    """
    meaning, top = "chance of sharing a group", 1.0
    if not isinstance(source, StudyView):
        table = same_group(source)
    elif reason := canvas.why_no_model(source, 0 if canvas.has_history(source) else 2):
        return canvas.say(canvas.one_axes(ax), _HEADING, reason)
    else:
        table = source.interactions()
        if table.attrs["meaning"] != meaning:
            meaning, top = table.attrs["meaning"], max(0.1, table.to_numpy().max())
    if len(table) < 2:
        return canvas.say(canvas.one_axes(ax), _HEADING, "There is only one parameter.")

    matrix = table.to_numpy() * (1 - np.eye(len(table)))
    kept = np.sort(np.argsort(-matrix.max(axis=0), kind="stable")[:_MOST])
    names = [canvas.short(name) for name in table.index[kept]]
    matrix = np.where(np.eye(len(kept)), np.nan, matrix[np.ix_(kept, kept)])
    ax = canvas.one_axes(ax, max(5.5, 0.2 * len(names) + 2), max(4.5, 0.2 * len(names) + 1))
    colours = colormaps["Blues"].with_extremes(bad="0.85")
    image = ax.imshow(matrix, cmap=colours, vmin=0, vmax=top)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=meaning)
    text: dict[str, Any] = {"fontsize": 9 if len(names) <= 15 else 6, "parse_math": False}
    slant = text.copy()
    slant.update(rotation=45 if len(names) <= 15 else 90, ha="right", va="center")
    ax.set_xticks(range(len(names)), names, rotation_mode="anchor", **slant)
    ax.set_yticks(range(len(names)), names, **text)
    for row, column in np.argwhere(np.isfinite(matrix)) if len(names) <= 10 else ():
        colour = "w" if matrix[row, column] > 0.55 * top else "k"
        label = f"{matrix[row, column]:.2f}".removeprefix("0").replace("1.00", "1")
        ax.text(column, row, label, ha="center", va="center", color=colour, fontsize=7)
    lines = [_HEADING]
    if len(kept) < len(table):
        lines.append(f"The {len(kept)} that interact most, of {len(table)}")
    if _count_results(source) < 2 * len(table):
        lines.append("Few results, so this is largely the prior")
    canvas.title(ax, "\n".join(lines))
    return ax


def _count_results(source: StudyView | Any) -> int:
    if isinstance(source, StudyView):
        return sum(t.value is not None or t.state == "stopped" for t in source.trials)
    return max(int(site.size) for site in source.observed_data.data_vars.values())


def same_group(fit: Any) -> pd.DataFrame:
    """From an ArviZ object, the chance that two parameters share a group."""
    if not hasattr(fit, "posterior"):
        raise TypeError(f"Expected a study or the result of study.posterior(), but got {fit!r}.")
    names = [name for name in fit.posterior.data_vars if name.endswith("_same_group")]
    if not names:
        raise ValueError("This posterior has no partition. Pass the study itself.")
    return fit.posterior[names[0]].mean(("chain", "draw")).to_pandas()
