"""Do predictions match the results? Those from the other results, and those from history alone."""

from itertools import compress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayeszoo.bo.analysis.analysis import Analysis
from bayeszoo.bo.plots import canvas
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.trial import UNNAMED, Trial, sign
from bayeszoo.bo.view import StudyView


def leave_one_out(study: StudyView, *, ax: Axes | None = None) -> Axes:
    """Each result against its prediction from all the others, with a 95% interval.

    Args:
        study: The study to show.
        ax: The axes to draw on.
    """
    ax, heading = canvas.one_axes(ax, 5, 4.5), "Can the model predict a result?"
    if reason := canvas.why_no_model(study):
        return canvas.say(ax, heading, reason)
    table = study.leave_one_out()
    inside = _against(ax, study, table, "prediction from the other results")
    canvas.title(ax, f"{heading}\n{inside} of {len(table)} lie within their 95% interval")
    return ax


def history_help(study: StudyView, *, ax: Axes | None = None) -> Axes:
    """Each result against what a learned model predicted before it had seen any.

    Args:
        study: The study to show.
        ax: The axes to draw on.
    """
    ax, heading = canvas.one_axes(ax, 5, 4.5), "Did the history help?"
    if not canvas.has_history(study):
        return canvas.say(ax, heading, "This model has learned from no history.")
    if reason := canvas.why_no_model(study, 1):
        return canvas.say(ax, heading, reason)
    used = [trial for trial in _ordinary(study) if _is_whole(study, trial)]
    if not used:
        return canvas.say(ax, heading, "No result has all of today's parameters.")
    settings = Settings(space=study.space, objectives=study.objectives, seed=study.seed)
    name, model = canvas.name_of(study), canvas.model_of(study)
    points = [{n: t.params[n] for n in t.params if n in study.space} for t in used]
    before = Analysis(settings, name, {name: model}, [], {})
    table = before.predict(points, noisy=True)
    table["value"] = [trial.value for trial in used]
    facts = []
    if before.has_units:
        inside = _against(ax, study, table, "prediction from the history alone")
        facts.append(f"{inside} of {len(table)} as predicted")
    else:  # a model of any metric predicts only their order
        ax.plot(table["value"].rank(), table["mean"].rank(), "o", ms=4, color=canvas.MODEL)
        ax.set(xlabel="rank of the result", ylabel="rank from the history alone")
        ax.locator_params(integer=True, nbins=5)
    if min(table["mean"].nunique(), table["value"].nunique()) > 2:
        facts.append(f"rank correlation {table['mean'].rank().corr(table['value'].rank()):.2f}")
    if (trust := study.trust()) is not None:
        heading += f" Trust is now {trust:.0%}"
    canvas.title(ax, f"{heading}\n{'; '.join(facts)}")
    return ax


def _ordinary(study: StudyView) -> list[Trial]:
    """The results, without those whose result stands for infinity."""
    trials = canvas.measured(study)
    losses = sign(study.direction) * np.array([trial.value for trial in trials], float)
    return list(compress(trials, ~find_sentinels(losses)))


def _is_whole(study: StudyView, trial: Trial) -> bool:
    """Whether it is a point to predict at. One from before a change of space may not be."""
    try:
        study.space.clean({name: v for name, v in trial.params.items() if name in study.space})
    except (TypeError, ValueError):
        return False
    return True


def _against(ax: Axes, study: StudyView, table: pd.DataFrame, source: str) -> int:
    """Results along x, predictions along y. Returns how many intervals hold their result."""
    value, mean, lower, upper = table[["value", "mean", "lower", "upper"]].to_numpy(float).T
    inside = (lower <= value) & (value <= upper)
    across = canvas.padded(canvas.ordinary_range(study) or value)
    visible = (across[0] <= value) & (value <= across[1])
    limits = canvas.padded([*across, *np.quantile(mean[visible], [0.1, 0.9])], share=0.15)
    ax.plot(across, across, color=canvas.RESULT, lw=0.8, ls="--")
    for rows, colour, label in ((inside, canvas.MODEL, "within"), (~inside, canvas.BAD, "outside")):
        if (rows := rows & visible).any():
            ax.vlines(value[rows], lower[rows], upper[rows], color=colour, alpha=0.3)
            ax.plot(value[rows], mean[rows], "o", ms=4, color=colour, label=f"{label} the interval")
    canvas.mark_off_scale(ax, value[visible], mean[visible], limits)
    hidden = "" if visible.all() else f" ({np.sum(~visible)} off the scale)"
    name = "result" if canvas.name_of(study) == UNNAMED else canvas.caption(study)
    ax.set_xlabel(name + hidden, parse_math=False)
    ax.set(xlim=across, ylim=limits, ylabel=source)
    canvas.draw_limit(ax, canvas.limit_of(study), on_x=True)
    ax.locator_params(nbins=5)
    ax.legend(fontsize="small", loc="upper left")
    return int(inside.sum())
