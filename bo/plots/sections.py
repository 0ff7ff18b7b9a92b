"""What does each parameter do? Predictions along one parameter, with the others held."""

from collections.abc import Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator, NullFormatter

from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.driver.beliefs import log_chance_feasible
from bayeszoo.bo.plots import canvas, cuts
from bayeszoo.bo.search.population import Population
from bayeszoo.bo.space import Choice, Floats, Int, Number, Parameter, Params, Space
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.logic import Mask
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import StudyView, analysis_of, origin_of, region_of, wanted_of

HEADING = "What does each parameter do?"
MOST_PANELS = 30
_MOST_OPTIONS = 12
_STEPS = 64
_GUESSES = 256  # random points, to stand in for a best trial


class Centre(NamedTuple):
    """The point that pictures pass through. If it is a trial, it has a value and a name."""

    params: Params
    value: float = np.nan
    name: str | None = None


def slices(
    study: StudyView,
    parameters: Sequence[str] | None = None,
    *,
    through: Trial | None = None,
    ax: canvas.ManyAxes = None,
) -> np.ndarray:
    """The predicted objective along each parameter through the best trial, with a 95% interval.

    A parameter that the best trial lacks is shown with its condition switched on. Under an
    equality, as in a mixture, the others make up for the one that changes. What is not allowed is
    hatched, and has no prediction. Returns an array of axes. An outcome that is only limited or
    paid goes through the whole study's best trial.

    Args:
        study: The study to show.
        parameters: By default every one, or the 30 with the largest effect.
        through: The trial whose values the other parameters keep.
        ax: One axes for each, or a single one to divide.
    """
    names = varying(study.space) if parameters is None else chosen(study.space, parameters)
    if reason := canvas.why_no_model(study, 0 if canvas.has_history(study) else 2):
        return np.array([canvas.say(canvas.many_axes(ax, 1)[0], HEADING, reason)])
    middle, loss, region = centre(study, through), canvas.objective_of(study).loss, region_of(study)
    lines = {
        name: cuts.cut(region, middle.params, {name: cuts.along(study.space[name], _STEPS)})
        for name in names
    }
    tables = dict(zip(lines, predicted(study, list(lines.values())), strict=True))
    if parameters is None:
        effects = pd.Series({n: t["mean"].max() - t["mean"].min() for n, t in tables.items()})
        names = [name for name in names if name in effects.fillna(0).nlargest(MOST_PANELS)]

    axes = canvas.many_axes(ax, len(names))
    limits = _limits(study, pd.concat([tables[name] for name in names]), middle)
    tried = [trial.params for trial in canvas.measured(study)]
    tied = {name for names in cuts.tied(region.rules) for name in names}
    for name, panel in zip(names, axes, strict=True):
        parameter, points, table = study.space[name], lines[name].points, tables[name]
        notes = ["the others make up for it"] if name in tied else []
        if isinstance(parameter, Choice) and parameter.count > _MOST_OPTIONS:
            rows = np.sort(np.argsort(loss(table["mean"].to_numpy()))[:_MOST_OPTIONS])
            points, table = [points[row] for row in rows], table.iloc[rows]
            notes.append(f"best {_MOST_OPTIONS} of {parameter.count}")
            parameter = Choice([point[name] for point in points])
        draw_line(panel, name, parameter, points, table)
        if not isinstance(parameter, Choice):
            rug = positions(parameter, name, tried)
            where = panel.get_xaxis_transform()
            panel.plot(rug, np.full(len(rug), 0.025), "|", color=canvas.RESULT, transform=where)
        places, is_forbidden = positions(parameter, name, points), table["mean"].isna().to_numpy()
        _cover(panel, parameter, places, is_forbidden, canvas.FORBIDDEN)
        _cover(panel, parameter, places, table["chance"].to_numpy() < 0.5, canvas.MISSES)
        notes += ["hatched: not allowed"] if is_forbidden.any() else []
        if middle.name and (x := positions(parameter, name, [middle.params])).size:
            panel.plot(x, [middle.value], **canvas.STAR)
        condition = "" if name in middle.params else _condition(study.space, name, points[0])
        panel.set_xlabel(canvas.label(study, name) + condition, parse_math=False)
        canvas.title(panel, "\n".join(notes))
        panel.set_ylim(limits)
        canvas.draw_limit(panel, canvas.limit_of(study))
    label_left_edge(axes, canvas.caption(study))
    return np.array(axes)


def predicted(study: StudyView, each: Sequence[cuts.Cut]) -> list[pd.DataFrame]:
    """A table for each cut, all from one prediction. A point that is not allowed has NaN.

    For an objective, `chance` is that of keeping the limits, and for another outcome it is 1.
    """
    points = [point for cut in each for point in compress(*cut)]
    rows = np.flatnonzero(np.concatenate([cut.is_allowed for cut in each]))
    table = study.predict(points, noisy=False).set_axis(rows).assign(chance=1.0)
    if on_misses(study):
        analysis = analysis_of(study, canvas.name_of(study))
        codes = analysis.encoding.codes(points)
        table["chance"] = np.exp(log_chance_feasible(analysis.limits, codes))
    ends = np.cumsum([0, *(len(cut.points) for cut in each)])
    return [table.reindex(range(start, end)) for start, end in pairwise(ends)]


def varying(space: Space) -> list[str]:
    return [
        name
        for name, parameter in space.items()
        if parameter.count > 1 and not getattr(parameter, "incremental", False)
    ]


def chosen(space: Space, names: Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(names)
    if not names:
        raise ValueError("The list of parameters to show is empty.")
    for name in names:
        if name not in space:
            raise ValueError(f"Unknown parameter {name!r}.{did_you_mean(name, space)}")
    return names


def line(
    space: Space, through: Mapping[str, Any], name: str, steps: Floats | None = None
) -> list[Params]:
    """Points at those unit positions of `name`. A parameter that `through` lacks is halfway."""
    column = cuts.along(space[name], _STEPS) if steps is None else space[name].from_unit(steps)
    codes = np.tile(cuts.origin(space, through, [name]), (len(column), 1))
    codes[:, Encoding(space).position[name]] = column
    return cuts.points_of(space, codes)


def positions(parameter: Parameter, name: str, points: Sequence[Params]) -> Floats:
    """Where points lie along a panel; those that are not on it are left out."""
    values = [point[name] for point in points if name in point]
    return np.array([parameter.code(value) for value in values if parameter.admits(value)], float)


def draw_line(
    ax: Axes, name: str, parameter: Parameter, points: Sequence[Params], table: pd.DataFrame
) -> None:
    """Predictions at `points`, as a band or, for a choice, as bars."""
    x = positions(parameter, name, points)
    if isinstance(parameter, Choice):
        ax.vlines(x, table["lower"], table["upper"], color=canvas.MODEL, alpha=0.25, lw=7)
        ax.plot(x, table["mean"], "o", ms=5, color=canvas.MODEL)
        labels = [canvas.short(option, 16) for option in parameter.options]
        ax.set_xticks(range(len(labels)), labels, parse_math=False, **slant(labels))
        ax.set_xlim(-0.6, len(labels) - 0.4)
    else:
        ax.fill_between(x, table["lower"], table["upper"], color=canvas.MODEL, alpha=0.2, lw=0)
        ax.plot(x, table["mean"], ".-" if parameter.count <= 20 else "-", color=canvas.MODEL)
        scale(ax, "x", parameter)
    ax.tick_params(which="both", labelsize="small")


def slant(labels: Sequence[str]) -> dict[str, Any]:
    """How to write them under an axis, so that they do not collide."""
    if len(labels) * max(map(len, labels)) <= 26:
        return {}
    return {"rotation": 30 if len(labels) <= 6 else 60, "ha": "right", "rotation_mode": "anchor"}


def scale(ax: Axes, side: str, parameter: Number) -> None:
    """Give the axis "x" or "y" a number's scale and ticks."""
    axis = ax.xaxis if side == "x" else ax.yaxis
    if parameter.log:
        ax.set(**{f"{side}scale": "log"})
        # Within two decades, the powers of ten alone may leave an axis without numbers.
        narrow = parameter.high < 100 * parameter.low
        axis.set_minor_formatter(_OneTwoFive() if narrow else NullFormatter())
        if narrow:
            axis.set_major_formatter(_OneTwoFive())
    else:
        whole = isinstance(parameter, Int)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))


def label_left_edge(axes: Sequence[Axes], label: str = "value") -> None:
    """The panels have one scale, so only the first of each row needs its numbers."""
    for ax in axes:
        place = ax.get_subplotspec()
        if ax is axes[0] or place is None or place.is_first_col():
            ax.set_ylabel(label, parse_math=False)
        else:
            ax.tick_params(labelleft=False)


class _OneTwoFive(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = self.axis.get_view_interval() if self.axis else (1, 10)
        is_labelled = high < 5 * low or f"{x:e}"[:3] in ("1.0", "2.0", "5.0")
        return number_format((low, high))(x) if is_labelled else ""


def _cover(ax: Axes, parameter: Parameter, x: Floats, where: Mask, look: Mapping[str, Any]) -> None:
    """One band over each run of those places."""
    edges = canvas.edges(x) if isinstance(parameter, Choice) else canvas.edges(x).clip(*x[[0, -1]])
    changes = np.flatnonzero(np.diff(where, prepend=False, append=False))
    for start, end in edges[changes].reshape(-1, 2):
        ax.axvspan(start, end, **look, zorder=0)


def leading_trial(study: StudyView) -> Trial | None:
    """The best trial; or where results alone cannot say which that is, the recommended one."""
    if not (study.has_objective_site or len(study.objectives) > 1):
        return study.best
    advice = study.recommend() if canvas.has_models(study) else None
    return None if advice is None or advice.number is None else study.trials[advice.number]


def centre(study: StudyView, through: Trial | None = None) -> Centre:
    """That trial, or else the leading one, or else the best prediction."""
    if not isinstance(through, Trial | None):
        raise TypeError(f"`through` must be a trial, such as study.trials[3], but is {through!r}.")
    trial, name = through, f"trial {through.number}" if through else None
    if trial is None:
        whole = origin_of(study)
        needs_models = whole.has_objective_site or len(whole.objectives) > 1
        is_own = canvas.is_objective(study) or (needs_models and not canvas.has_models(whole))
        judge = study if is_own else whole
        if (trial := leading_trial(judge)) is None:
            return Centre(_best_guess(study))
        name = "the best trial" if judge.objectives == whole.objectives else "its best trial"
        if judge.has_objective_site or len(judge.objectives) > 1:
            name = "the recommended trial"
    value = trial.outcomes.get(canvas.name_of(study), np.nan)
    if study.has_objective_site and (table := canvas.expected(study, [trial])) is not None:
        value = table["mean"].iloc[0]
    return Centre(trial.params, value, name)


def legend(study: StudyView, through: Trial | None = None) -> str:
    """What the slices show."""
    name = centre(study, through).name
    text = f"Predictions through {f'{name} (★)' if name else 'the best prediction'}"
    text += ", with 95% intervals."
    if (limit := canvas.limit_of(study)) != Limit():
        text += f" Red breaks the limit: {canvas.within(limit)}."
    return text + on_misses(study)


def on_misses(study: StudyView) -> str:
    """A sentence to add, if the outcome's pictures mark where a limit is likely to be broken."""
    are_marked = canvas.is_objective(study) and wanted_of(study).limits
    return " Red dots cover what is likely to miss the spec." if are_marked else ""


def _best_guess(study: StudyView) -> Params:
    """The best prediction among random points that are allowed."""
    region = region_of(study)
    population = Population(region, np.random.default_rng(0), size=_GUESSES)
    is_empty = population.is_empty
    codes = region.sample(1) if is_empty else region.project(population.pair(_GUESSES)[0])
    points = [region.point(row).params for row in codes]
    means = study.predict(points)["mean"].to_numpy()
    return points[int(np.argmin(canvas.objective_of(study).loss(means)))]


def _condition(space: Space, name: str, point: Params) -> str:
    parts = [f"{parent} = {point[parent]}" for parent in space.conditions[name] if parent in point]
    return f"\n(if {canvas.short(', '.join(parts), 28)})" if parts else ""


def _limits(study: StudyView, table: pd.DataFrame, middle: Centre) -> tuple[float, float]:
    """The intervals, unless a heavy tail takes them far beyond every mean and ordinary result."""
    ordinary = None if study.has_objective_site else canvas.ordinary_range(study)
    if (table := table.dropna(subset="mean")).empty:
        return canvas.padded(ordinary or [0.0])
    low, high = table["lower"].min(), table["upper"].max()
    if ordinary and ordinary[0] < ordinary[1]:
        floor, ceiling = canvas.padded(ordinary, share=0.5)
        low, high = np.clip([low, high], floor, ceiling)
    marks = [*canvas.limit_of(study), middle.value]
    marks = [mark for mark in marks if ordinary and ordinary[0] <= mark <= ordinary[1]]
    return canvas.padded([low, high, *table["mean"].quantile([0.05, 0.95]), *marks])
