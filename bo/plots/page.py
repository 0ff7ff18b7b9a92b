"""All the pictures of a study on one page."""

import math
from typing import Any

from matplotlib.figure import Figure, SubFigure

from bayeszoo.bo.plots import canvas, fronts, sections
from bayeszoo.bo.plots.pairs import interactions
from bayeszoo.bo.plots.predictions import history_help, leave_one_out
from bayeszoo.bo.plots.timeline import progress
from bayeszoo.bo.view import StudyView


def overview(study: StudyView, *, posterior: Any = None, figure: Figure | None = None) -> Figure:
    """Progress, interactions, leave-one-out, slices and, for a learned model, the history's help.

    For several objectives, the top has the front and its growth. Each of them, each limited outcome
    and the cost get a row of leave-one-out and slices.

    Args:
        study: The study to show.
        posterior: The result of `study.posterior()`, to take the interactions from.
        figure: An empty figure to draw on. It is resized to fit.
    """
    names, count = canvas.shown_outcomes(study), len(sections.varying(study.space))
    rows, _ = canvas.grid_shape(min(count, sections.MOST_PANELS))
    height = canvas.PANEL_HEIGHT * rows + 0.6
    if is_single := len(study.objectives) == 1:
        learned, names = canvas.has_history(study), names[1:]
        is_empty = canvas.why_no_model(study, 0 if learned else 2)
        heights = [4.2 if count <= 15 else 5.2, canvas.PANEL_HEIGHT + 0.6 if is_empty else height]
        width = 17 if learned or names else 13.5
    else:
        front_rows, _ = canvas.grid_shape(math.comb(len(study.objectives), 2))
        width, heights = 17, [4.2 * front_rows]
    first, heights = len(heights), heights + [max(height, 3.2)] * len(names)
    figure = canvas.new_figure(1, 1) if figure is None else figure
    figure.set_size_inches(width, sum(heights))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights, width_ratios=[1, 3.2])

    if is_single:
        axes = figure.add_subfigure(grid[0, :]).subplots(1, 4 if learned else 3)
        progress(study, ax=axes[0])
        interactions(study if posterior is None else posterior, ax=axes[1])
        leave_one_out(study, ax=axes[2])
        if learned:
            history_help(study, ax=axes[3])
        _slices(study, figure.add_subfigure(grid[1, :]), sections.HEADING)
    else:
        progress(study, ax=figure.add_subfigure(grid[0, 0]).add_subplot())
        fronts.front(study, ax=figure.add_subfigure(grid[0, 1]).add_subplot())
    for row, name in enumerate(names, start=first):
        view = study.only(name)
        leave_one_out(view, ax=figure.add_subfigure(grid[row, 0]).add_subplot())
        _slices(view, figure.add_subfigure(grid[row, 1]), f"{canvas.caption(view)}:")
    return figure


def _slices(study: StudyView, place: SubFigure, heading: str) -> None:
    panels = sections.slices(study, ax=place.add_subplot())
    if panels[0].lines:
        heading += f" {sections.legend(study)}"
        if len(panels) < len(sections.varying(study.space)):
            heading += f" These are the {len(panels)} with the largest effect."
    elif heading == sections.HEADING:  # the one panel has that title, over the reason
        return
    place.suptitle(heading, fontsize="medium", parse_math=False)
