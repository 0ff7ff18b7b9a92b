"""What the pictures share: colours, axes, the user's text, and a scale safe from outliers."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.bo.messages import call
from bayeszoo.bo.objective import Objective, sole
from bayeszoo.bo.scaling.maps import TAIL, typical_loss
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.space.units import label as with_unit
from bayeszoo.bo.trial import Trial, sign
from bayeszoo.bo.view import StudyView, wanted_of

# Okabe and Ito's colours, which stay apart for colour-blind readers.
MODEL, BEST, BAD, RESULT = "#0072B2", "#E69F00", "#D55E00", "#555555"
PENDING = "#F0E442"
STAR: dict[str, Any] = {"marker": "*", "ms": 13, "mfc": BEST, "mec": "k", "mew": 0.5, "ls": ""}
STAR |= {"zorder": 5}
# What no trial may have, and what is likely to break a limit.
FORBIDDEN: dict[str, Any] = {"hatch": "///", "facecolor": "w", "edgecolor": "0.75", "linewidth": 0}
MISSES: dict[str, Any] = {"hatch": "..", "facecolor": "none", "edgecolor": BAD, "linewidth": 0}
PANEL_WIDTH, PANEL_HEIGHT = 2.4, 2.0  # inches
_MOST_OTHERS = 8  # outcomes that are no objective, on a page. Each takes a model's fit.
ManyAxes = Axes | Sequence[Axes] | np.ndarray | None


def new_figure(width: float, height: float) -> Figure:
    from matplotlib import pyplot  # only now, so that a caller with a figure needs no backend

    return pyplot.figure(figsize=(width, height), layout="constrained")


def one_axes(ax: Axes | None, width: float = 6.0, height: float = 4.2) -> Axes:
    return new_figure(width, height).add_subplot() if ax is None else ax


def grid_shape(count: int, widest: int = 6) -> tuple[int, int]:
    rows = max(1, math.ceil(count / widest))
    return rows, max(1, math.ceil(count / rows))


def grid_size(count: int) -> tuple[float, float]:
    rows, columns = grid_shape(count)
    return max(PANEL_WIDTH * columns, 4.5), max(PANEL_HEIGHT * rows + 0.4, 3)


def many_axes(ax: ManyAxes, count: int) -> list[Axes]:
    """The caller's own axes, or a grid in the place of a single one."""
    if ax is None or isinstance(ax, Axes):
        ax = one_axes(ax, *grid_size(count))
        place, figure = ax.get_subplotspec(), ax.figure
        if count > 1 and place is not None:
            ax.remove()
            grid = place.subgridspec(*grid_shape(count))
            return [figure.add_subplot(grid[index]) for index in range(count)]
    given = list(np.ravel(np.array(ax, dtype=object)))
    if len(given) < count:
        raise ValueError(f"This picture has {count} panels, but `ax` holds {len(given)}.")
    return given[:count]


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize="medium", parse_math=False)


def say(ax: Axes, heading: str, text: str) -> Axes:
    """Words in the place of a picture that has nothing to show."""
    title(ax, heading)
    ax.text(0.5, 0.5, text, ha="center", va="center", color=RESULT, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax


def short(label: Any, width: int = 22) -> str:
    """Cut in the middle, since long names tend to differ at one end."""
    text = " ".join(str(label).split())
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def objective_of(study: StudyView) -> Objective:
    """For a picture of one outcome."""
    return sole(study.objectives, "This picture shows one. Choose it with " + call("only") + ".")


def name_of(study: StudyView) -> str:
    objective_of(study)
    return next(iter(study.objectives))


def label(study: StudyView, name: str) -> str:
    """A parameter or an outcome with its unit, for an axis."""
    return with_unit(short(name, 28), study.units.get(name))


def caption(study: StudyView) -> str:
    """The outcome's name and unit, for a reader. That of a margin may be no more than a number."""
    name = name_of(study)
    return label(study, name) if name in wanted_of(study).declared else f"margin {short(name, 21)}"


def model_of(study: StudyView) -> Any:
    """That outcome's; None for a function that was not passed again."""
    return study.model[name_of(study)] if isinstance(study.model, dict) else study.model


def has_models(study: StudyView) -> bool:
    """Whether every objective has a model that can be asked."""
    views = map(study.only, study.objectives)
    return all(model_of(view) is not None and not why_no_model(view) for view in views)


def limit_of(study: StudyView) -> Limit:
    return wanted_of(study).limits.get(name_of(study), Limit())


def is_objective(study: StudyView) -> bool:
    """False for the copy that shows an outcome which is only limited or paid."""
    return name_of(study) in wanted_of(study).objectives


def shown_outcomes(study: StudyView) -> list[str]:
    """For a page: the objectives, and the first of the other outcomes."""
    return study.outcomes[: len(study.objectives) + _MOST_OTHERS]


def axis_label(study: StudyView) -> str:
    """The outcome's name, and what is wanted of it."""
    wishes = [better(objective_of(study))] if is_objective(study) else []
    if limit_of(study) != Limit():
        wishes.append(within(limit_of(study)))
    wish = "; ".join(wishes) or "the cost"
    has_unit = name_of(study) in study.units
    return f"{caption(study)}, {wish}" if has_unit else f"{caption(study)} ({wish})"


def better(objective: Objective) -> str:
    if objective.target is not None:
        return f"nearer {number_format()(objective.target)} is better"
    return f"{'lower' if objective.sense == 'minimize' else 'higher'} is better"


def within(limit: Limit) -> str:
    """In words. The end of a strict limit, which is one float inside, is written as it was."""
    low, high = (number_format(limit)(0.0 if abs(end) < 1e-320 else end) for end in limit)
    if math.isinf(limit.low):
        return f"at most {high}"
    return f"at least {low}" if math.isinf(limit.high) else f"{low} to {high}"


def draw_limit(ax: Axes, limit: Limit, *, on_x: bool = False, label: str = "limit") -> None:
    """A line at each end, and a tint beyond it. Call it once the axis has its range."""
    line, band = (ax.axvline, ax.axvspan) if on_x else (ax.axhline, ax.axhspan)
    span = ax.get_xlim() if on_x else ax.get_ylim()
    for end, edge in zip(limit, span, strict=True):
        if (start := float(np.clip(end, *span))) != edge:
            band(start, edge, color=BAD, alpha=0.07, lw=0, zorder=0)
        if start == end:
            line(end, color=BAD, lw=1, label=label)
            label = "_"


def measured(study: StudyView) -> list[Trial]:
    """The complete trials, and the pending ones that have been told this outcome."""
    return [t for t in study.trials if t.state in ("complete", "pending") and t.value is not None]


def why_no_model(study: StudyView, needed: int = 2) -> str | None:
    """Why the model has nothing to say, if so. Until two results differ, it has no units."""
    name = name_of(study)
    if all(parameter.count == 1 for parameter in study.space.values()):
        return "Every parameter is a constant."
    values = {trial.outcomes[name] for trial in measured(study)}
    if sum(map(math.isfinite, values)) < needed:
        return "No results yet." if not values else "Too few different results so far."
    return None


def expected(study: StudyView, trials: Sequence[Trial]) -> pd.DataFrame | None:
    """The noise-free predictions at those trials; None if there is no model to ask."""
    if not trials or why_no_model(study) or model_of(study) is None:
        return None
    points = [{name: t.params[name] for name in study.space.active(t.params)} for t in trials]
    return study.predict(points, noisy=False)


def draw_expected(ax: Axes, across: pd.DataFrame | None, up: pd.DataFrame | None) -> None:
    """A cross of two outcomes' intervals for each row, if both are known."""
    if across is not None and up is not None:
        style: dict[str, Any] = {"color": MODEL, "alpha": 0.45}
        ax.hlines(up["mean"], across["lower"], across["upper"], label="expected, 95%", **style)
        ax.vlines(across["mean"], up["lower"], up["upper"], **style)


def has_history(study: StudyView) -> bool:
    """Whether the outcome's model knew the space before any result."""
    return facts_of(model_of(study)).informed


def ordinary_range(study: StudyView) -> tuple[float, float] | None:
    """The span of the results, without those so bad that they would flatten the rest.

    It takes in a limit that lies no further from them than they are apart.
    """
    factor = sign(study.direction)
    losses = factor * np.array([trial.value for trial in measured(study)], float)
    losses = losses[~find_sentinels(losses)]
    if len(losses) == 0:
        return None
    level = typical_loss(losses, TAIL)
    if level > losses.min() and objective_of(study).target is None:
        losses = losses[losses <= level + TAIL.ordinary * (level - losses.min())]
    ends = [float(np.min(factor * losses)), float(np.max(factor * losses))]
    low, high = padded(ends, share=1)
    ends += [end for end in limit_of(study) if low <= end <= high]
    return min(ends), max(ends)


def padded(values: Iterable[float], share: float = 0.08) -> tuple[float, float]:
    """Axis limits around some numbers, which may all be equal."""
    low, *_, high = sorted([*values] * 2)
    margin = max(share * (high - low), 1e-12 * abs(low)) if high > low else abs(low) / 10 or 1.0
    return low - margin, high + margin


def edges(places: Floats) -> Floats:
    """Of a cell around each of some rising places. One alone gets a width of 1."""
    if len(places) == 1:
        return np.array([places[0] - 0.5, places[0] + 0.5])
    middles = (places[1:] + places[:-1]) / 2
    return np.array([2 * places[0] - middles[0], *middles, 2 * places[-1] - middles[-1]])


def mark_beyond_edges(ax: Axes, points: Floats) -> None:
    """A triangle on the edge for each point beyond it."""
    inside = np.clip(points, *np.transpose([ax.get_xlim(), ax.get_ylim()]))
    is_beyond = np.any(inside != points, axis=1) & ~np.isnan(points).any(axis=1)
    if is_beyond.any():
        x, y = inside[is_beyond].T
        ax.plot(x, y, "^", ms=4, color=RESULT, clip_on=False, label="off the scale")


def mark_off_scale(ax: Axes, x: Floats, y: Floats, limits: tuple[float, float]) -> None:
    """Triangles on the upper and lower edges, for the values beyond them."""
    label = "off the scale"
    for beyond, edge, marker in ((y > limits[1], 1, "^"), (y < limits[0], 0, "v")):
        if beyond.any():
            y_edge = np.full(beyond.sum(), limits[edge])
            ax.plot(x[beyond], y_edge, marker, color=RESULT, clip_on=False, label=label)
            label = "_"
