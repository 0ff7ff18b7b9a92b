"""What must be given up for what? The front of several objectives, and how it has grown."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayeszoo.bo import pareto
from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.wording import beyond_threshold
from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.objective import pick
from bayeszoo.bo.plots import canvas
from bayeszoo.bo.space import Floats
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import StudyView, front_of

_HEADING = "What must be given up for what?"
# The trials of a front are numbered if there are no more than this.
_MOST_NUMBERED = 15
# The hypervolume is drawn after so many trials at most,
_MOST_VOLUMES = 100
# or after so many with over three objectives, where each volume is dear.
_FEW_VOLUMES = 20


def front(
    study: StudyView, objectives: Sequence[str] | None = None, *, ax: canvas.ManyAxes = None
) -> np.ndarray:
    """The results, with those on the front marked, in one panel for each two objectives.

    The front is `study.pareto`, and a member that is beyond a threshold is hollow. A cross gives
    the model's 95% intervals for the noise-free objectives at a trial of the front.
    Returns an array of axes.

    Args:
        study: A study of several objectives.
        objectives: Those to show; by default all.
        ax: One axes for each pair, or a single one to divide.
    """
    names = [pick(study.objectives, name) for name in objectives or study.objectives]
    if not (pairs := list(combinations(names, 2))):
        raise ValueError("A front needs two objectives. For one, see `plots.progress`.")
    if ax is None:
        rows, columns = canvas.grid_shape(len(pairs))
        ax = canvas.one_axes(None, 1 + 4.5 * columns, 4.3 * rows)
    found = front_of(study)
    members, results = found.members, [t for t in study.trials if t.state == "complete"]
    if not results:
        return np.array([canvas.say(canvas.many_axes(ax, 1)[0], _HEADING, "No results yet.")])
    views = {name: study.only(name) for name in names}
    expected = {name: canvas.expected(view, members) for name, view in views.items()}
    axes = canvas.many_axes(ax, len(pairs))
    for pair, panel in zip(pairs, axes, strict=True):
        _draw(
            panel,
            study,
            {name: views[name] for name in pair},
            members,
            [expected[name] for name in pair],
        )
    by = ", as the models expect" if found.is_expected else ""
    lines = [_HEADING, f"{len(members)} of {len(results)} results are on the front{by}"]
    if hidden := len(results) - len(_drawable(study, names)):
        lines.append(f"{hidden} not shown, for a lower fidelity or a lacking value")
    canvas.title(axes[0], "\n".join(lines))
    axes[0].legend(fontsize="small", loc="best")
    return np.array(axes)


def growth(study: StudyView, ax: Axes) -> Axes:
    """The hypervolume after each trial, under the one reference that the last gives.

    Under noise, only the trials count that the models now put on the front.
    """
    found, heading = front_of(study), "Is the front still growing?"
    if not found.trials:
        return canvas.say(ax, heading, "No usable results yet.")
    reference, losses = found.reference(), found.counted
    steps = _MOST_VOLUMES if len(reference) <= 3 else _FEW_VOLUMES
    counts = np.unique(np.linspace(1, len(found.trials), steps).round().astype(int))
    numbers = [found.trials[count - 1].number for count in counts]
    volumes, estimated = zip(*(pareto.volume(losses[:n], reference) for n in counts), strict=True)
    ax.plot(numbers, volumes, ".-", drawstyle="steps-post", color=canvas.BEST, lw=2)
    name = "estimated hypervolume" if any(estimated) else "hypervolume"
    ax.set(xlabel="trial", ylabel=f"{name} (higher is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    latest = last_gain(found, reference)
    when = (
        "No result reaches the thresholds" if latest is None else f"It last grew by trial {latest}"
    )
    canvas.title(ax, f"{heading}\n{when}")
    return ax


def last_gain(found: Front, reference: Floats) -> int | None:
    """The latest trial that added to the volume is on the front, and repeats no earlier one."""
    firsts = np.unique(found.counted, axis=0, return_index=True)[1]
    losses = found.counted[firsts]
    adds = pareto.non_dominated(losses) & np.all(losses < reference, axis=1)
    return found.trials[firsts[adds].max()].number if adds.any() else None


def _drawable(study: StudyView, names: Iterable[str]) -> list[Trial]:
    """The complete trials at the top fidelity that have a value of each of those outcomes."""
    trials = [t for t in study.trials if t.state == "complete" and study.space.is_top(t.params)]
    return [t for t in trials if not any(np.isnan(t.outcomes.get(n, np.nan)) for n in names)]


def _draw(
    ax: Axes,
    study: StudyView,
    pair: Mapping[str, StudyView],
    members: Sequence[Trial],
    expected: Sequence[pd.DataFrame | None],
) -> None:
    def places(trials: Sequence[Trial]) -> np.ndarray:
        return np.reshape([[t.values[name] for name in pair] for t in trials], (-1, 2)).T

    eligible = {trial.number for trial in study.eligible}
    complete = _drawable(study, pair)
    for is_eligible, label, face in ((True, "result", canvas.RESULT), (False, "infeasible", "w")):
        if trials := [t for t in complete if (t.number in eligible) == is_eligible]:
            ax.plot(*places(trials), "o", ms=3, mec=canvas.RESULT, mfc=face, alpha=0.6, label=label)
    canvas.draw_expected(ax, *expected)
    best = places(members)
    is_beyond = np.array([beyond_threshold(study.objectives, t) is not None for t in members], bool)
    kinds = {"front": (~is_beyond, canvas.BEST), "front, beyond a threshold": (is_beyond, "w")}
    for label, (rows, face) in kinds.items():
        if rows.any():
            ax.plot(*best[:, rows], "o", ms=6, mec=canvas.BEST, mfc=face, mew=1.5, label=label)
    for trial, place in zip(members, best.T, strict=True) if len(members) <= _MOST_NUMBERED else ():
        ax.annotate(str(trial.number), place, (4, 4), textcoords="offset points", fontsize=7)

    sides: Any = (
        (ax.set_xlabel, ax.set_xlim, ax.axvline),
        (ax.set_ylabel, ax.set_ylim, ax.axhline),
    )
    label = "threshold"
    for name, values, (set_label, set_limits, draw_line) in zip(pair, best, sides, strict=True):
        objective = study.objectives[name]
        set_label(canvas.axis_label(pair[name]), parse_math=False)
        if objective.threshold is not None:
            draw_line(objective.threshold, color=canvas.BAD, lw=0.8, ls="--", label=label)
            label = "_"
        marks = [mark for mark in (objective.threshold, objective.target) if mark is not None]
        set_limits(canvas.padded([*values, *marks, *(canvas.ordinary_range(pair[name]) or [0])]))
    across_limit, up_limit = map(canvas.limit_of, pair.values())
    canvas.draw_limit(ax, across_limit, on_x=True)
    canvas.draw_limit(ax, up_limit, label="limit" if across_limit == Limit() else "_")
    canvas.mark_beyond_edges(ax, places(complete).T)
