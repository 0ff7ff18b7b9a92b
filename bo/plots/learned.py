"""Pictures of a learned model: Figures 5 and 6 of the BaNNER paper."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr

from bayeszoo.bo.analysis.analysis import Analysis
from bayeszoo.bo.learning.model import LearnedModel
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.plots import canvas, sections
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Params, Space
from bayeszoo.bo.trial import UNNAMED, Trial

_GOLDEN = (5**0.5 - 1) / 2  # its multiples stay evenly spread, however many are taken


def embeddings(model: LearnedModel, *, ax: Axes | None = None) -> Axes:
    """The empirical CDF of the past tasks' vectors, one line a dimension, against their prior.

    A new task's vector is inferred under that prior, so the lines should lie close to it.

    Args:
        model: From `bo.learn`.
        ax: The axes to draw on.
    """
    _check_learned(model)
    ax, heading = canvas.one_axes(ax), "Do the past tasks follow the prior?"
    vectors = np.asarray(model.embeddings)
    if vectors.size == 0:
        return canvas.say(ax, heading, "This model has no task vectors.")
    reach = max(3.0, 1.05 * np.abs(vectors).max())
    levels = np.append(np.linspace(0, 1, len(vectors) + 1), 1)
    for index, column in enumerate(vectors.T):
        label = "_" if index else "each dimension"
        steps = [-reach, *np.sort(column), reach]
        ax.step(steps, levels, where="post", color=canvas.MODEL, alpha=0.5, lw=1, label=label)
    grid = np.linspace(-reach, reach, 200)
    ax.plot(grid, ndtr(grid), "k--", label="prior")
    ax.set(xlabel="task vector", ylabel="share of past tasks below")
    ax.legend(fontsize="small", loc="lower right")
    canvas.title(ax, heading)
    return ax


def adaptation(
    model: LearnedModel,
    objective: Callable[[Params], float],
    parameter: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    counts: Sequence[int] = (0, 1, 2, 4, 8, 16),
    truth: bool = True,
    seed: int = 0,
    ax: canvas.ManyAxes = None,
) -> np.ndarray:
    """The prediction of a new task along one parameter, after each count of points on that line.

    Args:
        model: From `bo.learn`.
        objective: The new task.
        parameter: By default the first that varies.
        at: Values for the other parameters; by default the middle of their ranges.
        counts: How many points each panel has seen.
        truth: Whether to draw `objective` itself, which costs 64 more evaluations.
        seed: Seeds the points and the chain.
        ax: One axes for each count, or a single one to divide.
    """
    _check_learned(model)
    facts, space = model.declared_facts(), Space(model.space)
    goal = Objective(facts.direction or "minimize", bounds=facts.bounds)
    settings = Settings(space=space, objectives={UNNAMED: goal}, seed=seed)
    name = sections.chosen(space, parameter or sections.varying(space)[:1])[0]
    at, kind = dict(at or {}), space[name]
    for other, value in at.items():
        sections.chosen(space, other)
        space[other].clean(value, f"Parameter {other!r}")
    steps = (np.random.default_rng(seed).random() + _GOLDEN * np.arange(max(*counts, 1))) % 1
    grid, seen = sections.line(space, at, name), sections.line(space, at, name, steps)
    curve = [float(objective(dict(point))) for point in grid] if truth else []

    axes, extent = canvas.many_axes(ax, len(counts)), list(curve)
    values: list[float] = []
    for count, panel in zip(sorted(counts), axes, strict=True):
        values += [float(objective(dict(point))) for point in seen[len(values) : count]]
        trials = [
            Trial(number, seen[number], "complete", {UNNAMED: value})
            for number, value in enumerate(values)
            if not np.isnan(value)
        ]
        table = Analysis(settings, UNNAMED, {UNNAMED: model}, trials, {}).predict(grid, noisy=True)
        sections.draw_line(panel, name, kind, grid, table)
        panel.set_xlabel(canvas.short(name, 28), parse_math=False)
        if truth:
            style = "k_" if isinstance(kind, Choice) else "k--"
            panel.plot(sections.positions(kind, name, grid), curve, style, lw=1, label="objective")
        x = sections.positions(kind, name, seen[:count])
        panel.plot(x, values, "o", ms=4, color=canvas.BAD, label="seen")
        canvas.title(panel, f"After {count} point{'s' * (count != 1)}")
        extent += [table["lower"].quantile(0.1), table["upper"].quantile(0.9), *table["mean"]]
    for panel in axes:
        panel.set_ylim(canvas.padded(v for v in extent + values if abs(v) < 1e30))
    sections.label_left_edge(axes)
    axes[-1].legend(fontsize="small", loc="best")
    return np.array(axes)


def _check_learned(model: object) -> None:
    if not isinstance(model, LearnedModel):
        raise TypeError(f"Expected a model from bo.learn, but got {model!r}.")
