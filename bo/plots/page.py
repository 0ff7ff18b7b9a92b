"""All the pictures of a study on one page."""

import math
from typing import Any

from matplotlib.figure import Figure

from bayeszoo.bo.plots import canvas, fronts, sections
from bayeszoo.bo.plots.pairs import interactions
from bayeszoo.bo.plots.predictions import history_help, leave_one_out
from bayeszoo.bo.plots.timeline import progress
from bayeszoo.bo.view import StudyView


def overview(study: StudyView, *, posterior: Any = None, figure: Figure | None = None) -> Figure:
    """Progress, interactions, leave-one-out, slices and, for a learned model, the history's help.

    For several objectives: the front, its growth, and each objective's leave-one-out and slices.

    Args:
        study: The study to show.
        posterior: The result of `study.posterior()`, to take the interactions from.
        figure: An empty figure to draw on. It is resized to fit.
    """
    if len(study.objectives) > 1:
        return _of_several(study, canvas.new_figure(1, 1) if figure is None else figure)
    learned, count = canvas.has_history(study), len(sections.varying(study.space))
    rows, _ = canvas.grid_shape(min(count, sections.MOST_PANELS))
    if canvas.why_no_model(study, 0 if learned else 2):
        rows = 1
    heights = [4.2 if count <= 15 else 5.2, canvas.PANEL_HEIGHT * rows + 0.6]
    if figure is None:
        figure = canvas.new_figure(1, 1)
    figure.set_size_inches(17 if learned else 13.5, sum(heights))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])

    axes = top.subplots(1, 4 if learned else 3)
    progress(study, ax=axes[0])
    interactions(study if posterior is None else posterior, ax=axes[1])
    leave_one_out(study, ax=axes[2])
    if learned:
        history_help(study, ax=axes[3])
    panels = sections.slices(study, ax=bottom.add_subplot())
    if panels[0].lines:
        through = "best trial (★)" if study.best else "best prediction"
        if study.best and study.has_objective_site:
            through = "recommended trial (★)"
        which = f"; the {len(panels)} with the largest effect" if len(panels) < count else ""
        bottom.suptitle(
            f"{sections.HEADING} Predictions through the {through}, with 95% intervals{which}",
            fontsize="medium",
        )
    return figure


def _of_several(study: StudyView, figure: Figure) -> Figure:
    names, count = list(study.objectives), len(sections.varying(study.space))
    rows, _ = canvas.grid_shape(min(count, sections.MOST_PANELS))
    front_rows, _ = canvas.grid_shape(math.comb(len(names), 2))
    heights = [4.2 * front_rows, *[max(canvas.PANEL_HEIGHT * rows + 0.6, 3.2)] * len(names)]
    figure.set_size_inches(17, sum(heights))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights, width_ratios=[1, 3.2])
    progress(study, ax=figure.add_subfigure(grid[0, 0]).add_subplot())
    fronts.front(study, ax=figure.add_subfigure(grid[0, 1]).add_subplot())
    for row, name in enumerate(names, start=1):
        view, panels = study.only(name), figure.add_subfigure(grid[row, 1])
        leave_one_out(view, ax=figure.add_subfigure(grid[row, 0]).add_subplot())
        sections.slices(view, ax=panels.add_subplot())
        heading = (
            f"{canvas.short(name, 40)}: predictions through its best trial (★), with 95% intervals"
        )
        panels.suptitle(heading, fontsize="medium", parse_math=False)
    return figure
