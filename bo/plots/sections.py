"""What does each parameter do? Predictions along one parameter, with the others held."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator, NullFormatter

from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.plots import canvas
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Floats, Int, Parameter, Params, Space
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.view import StudyView, origin_of

HEADING = "What does each parameter do?"
MOST_PANELS = 30
_MOST_OPTIONS = 12
_STEPS = 64


class Star(NamedTuple):
    """The point that the slices pass through, with its value and what to call it."""

    params: Params
    value: float
    name: str


def slices(
    study: StudyView, parameters: Sequence[str] | None = None, *, ax: canvas.ManyAxes = None
) -> np.ndarray:
    """The predicted objective along each parameter through the best trial, with a 95% interval.

    A parameter that the best trial lacks is shown with its condition switched on. Under an
    equality, as in a mixture, the others make up for the one that changes. Returns an array of
    axes. An outcome that is only limited or paid goes through the whole study's best trial.

    Args:
        study: The study to show.
        parameters: By default every one, or the 30 with the largest effect.
        ax: One axes for each, or a single one to divide.
    """
    names = varying(study.space) if parameters is None else chosen(study.space, parameters)
    if reason := canvas.why_no_model(study, 0 if canvas.has_history(study) else 2):
        return np.array([canvas.say(canvas.many_axes(ax, 1)[0], HEADING, reason)])
    best, loss = star(study), canvas.objective_of(study).loss
    through = best.params if best else _best_guess(study)
    rules = Rules(study.space, study.rules)
    lines = {name: _balanced(rules, name, line(study.space, through, name)) for name in names}
    tables = {name: study.predict(lines[name], noisy=False) for name in names}
    if parameters is None:
        largest = sorted(names, key=lambda name: -np.ptp(tables[name]["mean"]))[:MOST_PANELS]
        names = [name for name in names if name in largest]

    axes = canvas.many_axes(ax, len(names))
    limits = _limits(study, pd.concat([tables[name] for name in names]), best)
    tried = [trial.params for trial in canvas.measured(study)]
    for name, panel in zip(names, axes, strict=True):
        parameter, points, table = study.space[name], lines[name], tables[name]
        if isinstance(parameter, Choice) and parameter.count > _MOST_OPTIONS:
            rows = np.sort(np.argsort(loss(table["mean"].to_numpy()))[:_MOST_OPTIONS])
            points, table = [points[row] for row in rows], table.iloc[rows]
            canvas.title(panel, f"best {_MOST_OPTIONS} of {parameter.count}")
            parameter = Choice([point[name] for point in points])
        draw_line(panel, name, parameter, points, table)
        if not isinstance(parameter, Choice):
            rug = positions(parameter, name, tried)
            where = panel.get_xaxis_transform()
            panel.plot(rug, np.full(len(rug), 0.025), "|", color=canvas.RESULT, transform=where)
        if best and (x := positions(parameter, name, [best.params])).size:
            panel.plot(x, [best.value], "*", ms=11, color=canvas.BEST)
        if study.rules and not isinstance(parameter, Choice):
            _show_rules(panel, rules, name, points)
        if name not in through:
            panel.set_xlabel(f"{panel.get_xlabel()}\n{_condition(study.space, name, points[0])}")
        panel.set_ylim(limits)
        canvas.draw_limit(panel, canvas.limit_of(study))
    label_left_edge(axes, canvas.caption(study))
    return np.array(axes)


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
    encoding, parameter = Encoding(space), space[name]
    codes = encoding.codes([through])[0]
    waiting = [name]
    while waiting:  # meet its conditions, and those of its parents
        for parent, allowed in space.conditions[waiting.pop()].items():
            if codes[encoding.position[parent]] not in allowed:
                inside = (c for c in allowed if 0 <= space[parent].to_unit(np.array(c)) <= 1)
                codes[encoding.position[parent]] = min(inside)
            waiting.append(parent)
    if steps is None:
        steps = np.linspace(0, 1, _STEPS)
        if isinstance(parameter, Choice) or parameter.count <= _STEPS:
            steps = np.linspace(0, 1, 8 * max(int(parameter.count), _STEPS))
        steps = steps[np.unique(parameter.from_unit(steps), return_index=True)[1]]
    unit = np.repeat(np.nan_to_num(encoding.to_unit(codes[None]), nan=0.5), len(steps), axis=0)
    unit[:, encoding.position[name]] = steps
    return [encoding.params(row) for row in encoding.from_unit(unit)]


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
        slant: dict[str, Any] = {}
        if len(labels) * max(map(len, labels)) > 26:
            slant = {
                "rotation": 30 if len(labels) <= 6 else 60,
                "ha": "right",
                "rotation_mode": "anchor",
            }
        ax.set_xticks(range(len(labels)), labels, parse_math=False, **slant)
        ax.set_xlim(-0.6, len(labels) - 0.4)
    else:
        ax.fill_between(x, table["lower"], table["upper"], color=canvas.MODEL, alpha=0.2, lw=0)
        ax.plot(x, table["mean"], ".-" if parameter.count <= 20 else "-", color=canvas.MODEL)
        if parameter.log:
            ax.set_xscale("log")
            # Within two decades, the powers of ten alone may leave an axis without numbers.
            narrow = parameter.high < 100 * parameter.low
            ax.xaxis.set_minor_formatter(_OneTwoFive() if narrow else NullFormatter())
            if narrow:
                ax.xaxis.set_major_formatter(_OneTwoFive())
        else:
            whole = isinstance(parameter, Int)
            ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    ax.set_xlabel(canvas.short(name, 28), parse_math=False)
    ax.tick_params(which="both", labelsize="small")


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


def _is_in_equality(rules: Rules, name: str) -> bool:
    return bool(rules.matrix[rules.is_equality, list(rules.space).index(name)].any())


def _balanced(rules: Rules, name: str, points: list[Params]) -> list[Params]:
    """If the parameter is in an equality, move the others as little as keeps the rules."""
    if not _is_in_equality(rules, name):
        return points
    settings, found = Settings(space=rules.space, rule_texts=rules.texts), []
    for point in points:
        region = Region(settings, {name: point[name]})
        unit = np.nan_to_num(region.encoding.to_unit(region.encoding.codes([point])), nan=0.5)
        found.append(region.encoding.params(region.project(unit)[0]))
    return found


def _show_rules(ax: Axes, rules: Rules, name: str, points: Sequence[Params]) -> None:
    """Grey where a rule is broken, and a word if the other parameters have moved."""
    codes, notes = Encoding(rules.space).codes(points), []
    if _is_in_equality(rules, name):
        notes.append("the others make up for it")
    if (is_broken := ~rules.keeps(codes, told=True)).any():
        x, where = codes[:, list(rules.space).index(name)], ax.get_xaxis_transform()
        ax.fill_between(x, 0, 1, is_broken.tolist(), color="0.93", lw=0, transform=where, zorder=0)
        notes.append("grey breaks a rule")
    canvas.title(ax, "\n".join(notes))


def star(study: StudyView) -> Star | None:
    """The best trial; or where results alone cannot say which that is, the recommended one."""
    whole = origin_of(study)
    needs_models = whole.has_objective_site or len(whole.objectives) > 1
    is_own = canvas.is_objective(study) or (needs_models and not canvas.has_models(whole))
    judge = study if is_own else whole
    if judge.has_objective_site or len(judge.objectives) > 1:
        if (advice := judge.recommend()) is None or advice.number is None:
            return None
        trial, name = judge.trials[advice.number], "the recommended trial"
        if study.has_objective_site and is_own:
            return Star(advice.params, advice.mean, name)
    elif best := judge.best:
        trial, name = (
            best,
            "the best trial" if judge.objectives == whole.objectives else "its best trial",
        )
    else:
        return None
    return Star(trial.params, trial.outcomes.get(canvas.name_of(study), np.nan), name)


def legend(study: StudyView) -> str:
    """What the slices show."""
    through = f"{found.name} (★)" if (found := star(study)) else "the best prediction"
    text = f"Predictions through {through}, with 95% intervals."
    if (limit := canvas.limit_of(study)) != Limit():
        text += f" Red breaks the limit: {canvas.within(limit)}."
    return text


def _best_guess(study: StudyView) -> Params:
    """The best prediction among random points."""
    region = Region(Settings(space=study.space, rule_texts=study.rules))
    points = [region.point(codes).params for codes in region.sample(256)]
    means = study.predict(points)["mean"].to_numpy()
    return points[int(np.argmin(canvas.objective_of(study).loss(means)))]


def _condition(space: Space, name: str, point: Params) -> str:
    parts = [f"{parent} = {point[parent]}" for parent in space.conditions[name] if parent in point]
    return f"(if {canvas.short(', '.join(parts), 28)})"


def _limits(study: StudyView, table: pd.DataFrame, best: Star | None) -> tuple[float, float]:
    """The intervals, unless a heavy tail takes them far beyond every mean and ordinary result."""
    ordinary = None if study.has_objective_site else canvas.ordinary_range(study)
    low, high = table["lower"].min(), table["upper"].max()
    if ordinary and ordinary[0] < ordinary[1]:
        floor, ceiling = canvas.padded(ordinary, share=0.5)
        low, high = np.clip([low, high], floor, ceiling)
    middle = table["mean"].quantile([0.05, 0.95])
    marks = [*canvas.limit_of(study), *([best.value] if best else [])]
    marks = [mark for mark in marks if ordinary and ordinary[0] <= mark <= ordinary[1]]
    return canvas.padded([low, high, *middle, *marks])
