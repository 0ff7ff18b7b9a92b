"""Do the results meet the spec? Each limited outcome against its limit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayeszoo.bo.plots import canvas, sections
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import StudyView, origin_of, wanted_of


def limits(
    study: StudyView, *, through: Trial | None = None, ax: canvas.ManyAxes = None
) -> np.ndarray:
    """The results against their limits, in one panel for each limited outcome.

    The objective runs up the side, so a panel shows what the limit costs. A star marks the best
    trial, and a cross the model's 95% intervals there. Returns an array of axes.

    Args:
        study: A study with `constraints`.
        through: The trial to mark, in the place of the best.
        ax: One axes for each limited outcome, or a single one to divide.
    """
    if not (names := limited(study)):
        raise ValueError("This study has no constraints, so there is no limit to show.")
    if ax is None:
        rows, columns = canvas.grid_shape(len(names))
        ax = canvas.one_axes(None, 5 * columns, 4.2 * rows)
    whole, axes = origin_of(study), canvas.many_axes(ax, len(names))
    marked = through or sections.leading_trial(whole)
    for name, panel in zip(names, axes, strict=True):
        other = next(
            (each for each in (*study.objectives, *whole.objectives) if each != name), None
        )
        _draw(panel, whole, whole.only(name), whole.only(other) if other else None, marked)
    return np.array(axes)


def limited(study: StudyView) -> list[str]:
    """The outcomes to show."""
    return [n for n in canvas.shown_outcomes(origin_of(study)) if n in wanted_of(study).limits]


def _draw(
    ax: Axes, study: StudyView, across: StudyView, up: StudyView | None, marked: Trial | None
) -> None:
    """Without an objective to go `up`, the trials' numbers do."""

    def places(trials: list[Trial]) -> np.ndarray:
        x = [trial.outcomes[canvas.name_of(across)] for trial in trials]
        y = [t.outcomes.get(canvas.name_of(up), np.nan) if up else t.number for t in trials]
        return np.array([x, y], float)

    heading, limit = f"Is {canvas.caption(across)} within its limit?", canvas.limit_of(across)
    everything = study.trials
    trials = [everything[t.number] for t in canvas.measured(across) if not np.isnan(t.value or 0)]
    if not trials:
        canvas.say(ax, heading, "No results yet.")
        return
    eligible = {trial.number for trial in study.eligible}
    kinds: dict[str, list[Trial]] = {"meets the spec": [], "ruled out": [], "pending": []}
    for trial in trials:
        kind = "meets the spec" if trial.number in eligible else "ruled out"
        kinds["pending" if trial.state == "pending" else kind].append(trial)
    for (label, own), face in zip(kinds.items(), (canvas.RESULT, "w", canvas.PENDING), strict=True):
        if own:
            ax.plot(*places(own), "o", ms=4, mec=canvas.RESULT, mfc=face, label=label)
    if marked is not None and canvas.name_of(across) in marked.outcomes:
        ax.plot(*places([marked]), **canvas.STAR, label=f"trial {marked.number}")
        if up and not study.has_objective_site:
            canvas.draw_expected(ax, *(canvas.expected(view, [marked]) for view in (across, up)))

    x, y = places(trials)
    kept = sum(limit.margin(value) <= 0 for value in x)
    span = canvas.ordinary_range(across) or (0.0,)
    ax.set_xlim(canvas.padded([*span, *([] if kept else np.clip(span, *limit))]))
    ax.set_ylim(canvas.padded((canvas.ordinary_range(up) or [0.0]) if up else y, share=0.12))
    canvas.draw_limit(ax, limit, on_x=True)
    canvas.mark_beyond_edges(ax, np.transpose([x, y]))
    ax.set_xlabel(canvas.axis_label(across), parse_math=False)
    ax.set_ylabel(canvas.axis_label(up) if up else "trial", parse_math=False)
    if up is None:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(fontsize="small", loc="best")
    count = f"{kept} of {len(x)} results keep it"
    lacking = f"; {np.isnan(y).sum()} cannot be drawn" if np.isnan(y).any() else ""
    canvas.title(ax, f"{heading}\n{count}{lacking}")
