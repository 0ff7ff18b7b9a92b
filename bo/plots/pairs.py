"""Which parameters act together?"""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from bayeszoo.bo.plots import canvas
from bayeszoo.bo.study.study import Study

if TYPE_CHECKING:
    from bayeszoo.bo.study.insight import Insight

_HEADING = "Which parameters act together?"
_MOST = 40  # names that stay legible
_PAIR_POINTS = 16_384  # predictions to spend on all the pairs


def interactions(source: Study | Any, *, ax: Axes | None = None) -> Axes:
    """A matrix of the chance that two parameters share a group.

    `source` is a study, or the result of `study.posterior()`, whose longer chains are surer. If a
    study's model has no partition, the matrix holds the share of the predicted variance that
    comes from each pair's interaction.
    """
    meaning, top = "chance of sharing a group", 1.0
    if not isinstance(source, Study):
        table = same_group(source)
    elif reason := canvas.why_no_model(source, 0 if canvas.has_history(source) else 2):
        return canvas.say(canvas.one_axes(ax), _HEADING, reason)
    elif (table := source._insight().together()) is None:
        table, meaning = _strengths(source._insight()), "share of the predicted variance"
        top = max(0.1, table.to_numpy().max())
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
    among = f"\nThe {len(kept)} that interact most, of {len(table)}" * (len(kept) < len(table))
    canvas.title(ax, _HEADING + among + _caution(source, len(table)))
    return ax


def _caution(source: Study | Any, parameters: int) -> str:
    if isinstance(source, Study):
        results = sum(trial.state == "complete" for trial in source.trials)
    else:
        results = source.observed_data["y"].size
    return "\nFew results, so this is largely the prior" * (results < 2 * parameters)


def same_group(fit: Any) -> pd.DataFrame:
    """From an ArviZ object, the chance that two parameters share a group."""
    if not hasattr(fit, "posterior"):
        raise TypeError(f"Expected a study or the result of study.posterior(), but got {fit!r}.")
    names = [name for name in fit.posterior.data_vars if name.endswith("_same_group")]
    if not names:
        raise ValueError("This posterior has no partition. Pass the study itself.")
    return fit.posterior[names[0]].mean(("chain", "draw")).to_pandas()


def _strengths(insight: "Insight") -> pd.DataFrame:
    """Total interaction indices (Liu and Owen 2006) of the predicted mean, on the model's scale.

    Redraw one parameter, the other, and both: the double difference is 0 if they only add up.
    """
    encoding, rng = insight.view.encoding, np.random.default_rng(0)
    names = encoding.modelled
    pairs = list(combinations(range(len(names)), 2))
    count = int(np.clip(_PAIR_POINTS // max(len(pairs), 1), 8, 256))
    start, other = rng.random((2, count, len(encoding.space)))

    def redrawn(*which: int) -> np.ndarray:
        moved = np.isin(range(start.shape[1]), [encoding.position[names[i]] for i in which])
        return np.asarray(np.where(moved, other, start))

    def predicted(groups: list[np.ndarray]) -> np.ndarray:
        x = encoding.columns(encoding.from_unit(np.concatenate(groups)))
        parts = np.array_split(x, 1 + len(x) // _PAIR_POINTS)
        means = [insight.quick.predict(part).mean.mean(axis=0) for part in parts]
        return np.concatenate(means).reshape(len(groups), count)

    singles = [redrawn(i) for i in range(len(names))]
    found = predicted([start, *singles, *(redrawn(*pair) for pair in pairs)])
    base, single, double = np.split(found, [1, 1 + len(names)])
    matrix = np.zeros((len(names), len(names)))
    for (i, j), both in zip(pairs, double, strict=True):
        matrix[i, j] = matrix[j, i] = np.mean((both - single[i] - single[j] + base) ** 2) / 4
    return pd.DataFrame(np.minimum(matrix / (found.var() or 1.0), 1), names, names)
