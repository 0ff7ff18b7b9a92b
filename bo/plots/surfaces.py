"""The predicted outcome over a plane: two parameters, or three shares of a mixture."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from bayeszoo.bo.plots import canvas, cuts, sections
from bayeszoo.bo.space import Choice, Floats, Number, Parameter, Params
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.space.logic import Mask
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import StudyView, region_of

_PAIRS_HEADING = "What do two parameters do together?"
_BLEND_HEADING = "What does the blend do?"
_MOST_PAIRS = 4
# Interactions are looked for among so many of the parameters that matter most,
_MOST_PAIRED = 6
# each at so many values.
_COARSE_STEPS = 6
# A pair interacts if adding its two effects misses this share of the predictions' variance.
_LEAST_SHARE = 0.02
# A number is drawn at so many values.
_STEPS = 31
# With no more values than this, a parameter has a cell for each. A choice keeps so many options.
_MOST_CELLS = 12
# The values are written in the cells if there are no more than this.
_MOST_WRITTEN = 48
# The light part of a scale of blues, on which black and red can be read.
_COLOURS = ListedColormap(colormaps["Blues"](np.linspace(0.05, 0.7, 256)))
_CORNERS = np.array([[0.5, 0.75**0.5], [0, 0], [1, 0]])


class _Surface(NamedTuple):
    """For each point of a cut; NaN where it is not allowed."""

    means: Floats
    chances: Floats  # of keeping every limit


def contours(
    study: StudyView,
    pairs: Sequence[tuple[str, str]] | None = None,
    *,
    through: Trial | None = None,
    ax: canvas.ManyAxes = None,
) -> np.ndarray:
    """The predicted objective over two parameters, with the others held at the best trial.

    For a choice, or a number with few values, it is a heat map. What is not allowed is hatched, and
    what is likely to break a limit is dotted in red. Returns an array of axes.

    Args:
        study: The study to show.
        pairs: By default up to four that interact, or else the two parameters that matter most.
        through: The trial whose values the other parameters keep.
        ax: One axes for each pair, or a single one to divide.
    """
    for pair in pairs or ():
        if isinstance(pair, str) or len(pair) != 2 or len(set(_varied(study, pair))) != 2:
            raise ValueError(f"`pairs` must look like [('a', 'b')], but it holds {pair!r}.")
    reason = canvas.why_no_model(study, 0 if canvas.has_history(study) else 2)
    if reason or not (pairs := pairs or chosen_pairs(study, through)[0]):
        reason = reason or "No pair to show. For a mixture, see the triangle."
        return np.array([canvas.say(canvas.many_axes(ax, 1)[0], _PAIRS_HEADING, reason)])
    if ax is None:
        rows, columns = canvas.grid_shape(len(pairs))
        ax = canvas.one_axes(None, 5.2 * columns, 4.2 * rows)
    axes, centre = canvas.many_axes(ax, len(pairs)), sections.centre(study, through)
    for pair, panel in zip(pairs, axes, strict=True):
        _draw_pair(panel, study, centre, pair)
    return np.array(axes)


def chosen_pairs(study: StudyView, through: Trial | None) -> tuple[list[tuple[str, str]], bool]:
    """The pairs to show, and whether they interact. A blend of three is left to the triangle.

    A pair is judged by the predictions over its own plane, so its picture shows what is claimed.
    """
    totals, centre = study.importance()["total"], sections.centre(study, through)
    names = [name for name in sections.varying(study.space) if name in totals.index]
    names = list(totals[names].nlargest(_MOST_PAIRED).index)
    sums = [own for own in cuts.tied(region_of(study).rules) if len(own) <= 3]
    pairs = [p for p in combinations(names, 2) if not any({*p} <= {*own} for own in sums)]
    if not pairs:
        return [], False
    codes = {name: _codes(study, centre, name, _COARSE_STEPS) for name in names}
    planes = [_plane(study, centre, {name: codes[name] for name in pair}) for pair in pairs]
    grids = {}
    for pair, table in zip(pairs, sections.predicted(study, planes), strict=True):
        grid = table["mean"].to_numpy().reshape(len(codes[pair[1]]), -1)
        if _has_area(np.isfinite(grid), [study.space[name] for name in pair]):
            grids[pair] = grid
    if not grids:
        return [], False
    least = _LEAST_SHARE * np.nanvar(np.concatenate([*grids.values()], axis=None))
    misses = {pair: _beyond_adding(grid) for pair, grid in grids.items()}
    found = sorted((pair for pair in grids if misses[pair] > least), key=lambda p: -misses[p])
    return found[:_MOST_PAIRS] or list(grids)[:1], bool(found)


def _has_cells(parameter: Parameter) -> bool:
    return isinstance(parameter, Choice) or parameter.count <= _MOST_CELLS


def _has_area(is_allowed: Mask, pair: Sequence[Parameter]) -> bool:
    """Whether a map would show more than lines. A rule such as `nonzero` may leave only those."""
    if any(map(_has_cells, pair)):
        return bool(is_allowed.sum() > 1)
    in_rows = is_allowed[1:] & is_allowed[:-1]
    return bool(np.any(in_rows[:, 1:] & in_rows[:, :-1]))


def _beyond_adding(grid: Floats) -> float:
    """The variance that an effect for each row and each column leaves. NaN is not counted."""
    rows, columns = np.nonzero(np.isfinite(grid))
    terms = np.hstack([np.eye(len(grid))[rows], np.eye(grid.shape[1])[columns]])
    values = grid[rows, columns]
    return float(np.var(values - terms @ np.linalg.lstsq(terms, values, rcond=None)[0]))


def triangle(
    study: StudyView,
    shares: Sequence[str] | None = None,
    *,
    through: Trial | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The predicted objective over three shares of a mixture, marked as in `contours`.

    The other shares are held at the best trial. In each corner, one of the three has all that the
    lower bounds of the other two leave.

    Args:
        study: A study with a rule such as "a + b + c == 100".
        shares: Three or more of one mixture; by default all of the first. Of more than three, it
            shows those that matter most, among those that the best trial uses.
        through: The trial whose values the other parameters keep.
        ax: The axes to draw on.
    """
    region, wanted = region_of(study), [] if shares is None else _varied(study, shares)
    if not (mixtures := cuts.mixtures(region.rules)):
        raise ValueError("A triangle needs a mixture: a rule such as 'a + b + c == 100'.")
    mixture = next((names for names in mixtures if set(wanted) <= set(names)), None)
    if mixture is None or len(wanted := list(dict.fromkeys(wanted or mixture))) < 3:
        raise ValueError(f"`shares` needs three of {mixture or mixtures[0]}, but is {shares!r}.")
    ax = canvas.one_axes(ax, 6, 4.8)
    if reason := canvas.why_no_model(study, 0 if canvas.has_history(study) else 2):
        return canvas.say(ax, _BLEND_HEADING, reason)
    centre = sections.centre(study, through)
    numbers = {n: p for n in mixture if isinstance(p := study.space[n], Number)}
    start = centre.params if mixture[0] in centre.params else _blend(study, centre, mixture)
    spare = {name: max(start[name] - p.low, 0) for name, p in numbers.items()}
    if len(wanted) > 3:
        totals = study.importance()["total"]
        leading = sorted(wanted, key=lambda name: (spare[name] == 0, -totals[name]))[:3]
        wanted = [name for name in wanted if name in leading]
    if not (room := sum(spare[name] for name in wanted)):
        return canvas.say(ax, _BLEND_HEADING, "The other shares leave these no room.")

    lows = np.array([numbers[name].low for name in wanted])
    fractions = _lattice(numbers[wanted[0]], numbers[wanted[1]], room)
    moved = dict(zip(wanted[:2], (lows + room * fractions).T, strict=False))
    surface = _predicted(study, cuts.cut(region, start, moved, fillers=wanted[2:]))
    ax.fill(*_CORNERS.T, **canvas.FORBIDDEN)
    colours = _fill(ax, Triangulation(*(fractions @ _CORNERS).T), surface)
    _draw_sides(ax, [canvas.label(study, name) for name in wanted], lows, room)
    if centre.name and start is centre.params:
        ax.plot(*np.array([spare[name] / room for name in wanted]) @ _CORNERS, **canvas.STAR)
    held = f"\nThe other shares are held, which leaves {number_format(digits=4)(room + lows.sum())}"
    canvas.title(ax, _BLEND_HEADING + (held if len(mixture) > 3 else ""))
    _add_key(ax, study, colours, surface)
    return ax


def legend(study: StudyView) -> str:
    """What the marks on a surface mean."""
    return "Darker is higher. What is not allowed is hatched in grey." + sections.on_misses(study)


def _varied(study: StudyView, names: Sequence[str]) -> list[str]:
    names = sections.chosen(study.space, names)
    if constant := [name for name in names if study.space[name].count == 1]:
        raise ValueError(f"Parameter {constant[0]!r} is a constant, so it has no axis.")
    return names


def _blend(study: StudyView, centre: sections.Centre, mixture: Sequence[str]) -> Params:
    """A setting that has the shares, for a centre that does not meet their condition."""
    lowest = {mixture[0]: cuts.along(study.space[mixture[0]], _STEPS)[:1]}
    return cuts.cut(region_of(study), centre.params, lowest).points[0]


def _lattice(first: Number, second: Number, room: float) -> Floats:
    """The corners of a triangle, and points over it at values that two of its shares can have.

    Each row has the three shares' fractions of the `room` above their lower bounds.
    """

    def snapped(share: Number, fractions: Floats) -> Floats:
        values = share.from_unit(share.to_unit(share.low + room * fractions.clip(min=0)))
        return (values - share.low) / room

    tops, sums = np.array(np.triu_indices(_STEPS)) / (_STEPS - 1)
    tops = snapped(first, tops)
    lefts = snapped(second, sums - tops)
    found = np.vstack([np.eye(3), np.transpose([tops, lefts, 1 - tops - lefts])])
    found = found[np.unique(found.round(9), axis=0, return_index=True)[1]]
    return np.asarray(found[found[:, 2] > -1e-9])


def _plane(study: StudyView, centre: sections.Centre, codes: Mapping[str, Floats]) -> cuts.Cut:
    """Every combination of two parameters' codes, with the first changing fastest."""
    grids = (grid.ravel() for grid in np.meshgrid(*codes.values()))
    return cuts.cut(region_of(study), centre.params, dict(zip(codes, grids, strict=True)))


def _predicted(study: StudyView, found: cuts.Cut) -> _Surface:
    (table,) = sections.predicted(study, [found])
    return _Surface(table["mean"].to_numpy(), table["chance"].to_numpy())


def _draw_pair(ax: Axes, study: StudyView, centre: sections.Centre, pair: Sequence[str]) -> None:
    """A choice goes up the side, where its labels have room."""
    pair = sorted(pair, key=lambda name: isinstance(study.space[name], Choice))
    kinds = [study.space[name] for name in pair]
    codes = [_codes(study, centre, name, _STEPS) for name in pair]
    found = _plane(study, centre, dict(zip(pair, codes, strict=True)))
    surface = _predicted(study, found)
    has_cells = list(map(_has_cells, kinds))
    places = [
        np.arange(float(len(c))) if own else c for c, own in zip(codes, has_cells, strict=True)
    ]
    ax.patch.set(**canvas.FORBIDDEN)
    if any(has_cells):
        colours = _tile(ax, places, surface)
    else:
        x, y = map(np.ravel, np.meshgrid(*codes))
        even = Triangulation(*map(np.ravel, np.meshgrid(*map(np.argsort, codes))))
        mesh = Triangulation(x, y, even.triangles)
        colours = _fill(ax, mesh, surface)

    star: list[float] = []
    for side, name, kind, own, is_cells in zip("xy", pair, kinds, codes, has_cells, strict=True):
        axis, label = getattr(ax, f"{side}axis"), canvas.label(study, name)
        code = kind.code(centre.params[name]) if name in centre.params else np.nan
        if is_cells:
            _label_cells(axis, kind, own)
            star.append(int(np.argmin(np.abs(own - code))) if np.isfinite(code) else np.nan)
            label += f", best {len(own)} of {kind.count}" * (len(own) < kind.count)
        elif isinstance(kind, Number):
            sections.scale(ax, side, kind)
            ax.set(**{f"{side}lim": (own[0], own[-1])})
            star.append(code)
        axis.set_label_text(label, parse_math=False)
    if centre.name:
        is_written = any(has_cells) and len(found.points) <= _MOST_WRITTEN
        ax.plot(*np.add(star, 0.3 * is_written * np.array(has_cells)), **canvas.STAR, clip_on=False)
    canvas.title(ax, " and ".join(map(canvas.short, pair)))
    _add_key(ax, study, colours, surface)


def _codes(study: StudyView, centre: sections.Centre, name: str, steps: int) -> Floats:
    """Of many options, the centre's and those that do best in its place."""
    parameter = study.space[name]
    codes = cuts.along(parameter, steps)
    if not isinstance(parameter, Choice) or len(codes) <= _MOST_CELLS:
        return codes
    (table,) = sections.predicted(study, [cuts.cut(region_of(study), centre.params, {name: codes})])
    losses = canvas.objective_of(study).loss(table["mean"].to_numpy())
    is_other = codes != (parameter.code(centre.params[name]) if name in centre.params else -1)
    return np.sort(codes[np.lexsort([losses, is_other])[:_MOST_CELLS]])


def _label_cells(axis: Any, parameter: Parameter, codes: Floats) -> None:
    labels = [canvas.short(parameter.value(code), 16) for code in codes]
    slant = sections.slant(labels) if axis.axis_name == "x" else {}
    axis.set_ticks(range(len(codes)), labels, parse_math=False, **slant)


def _span(means: Floats) -> tuple[float, float]:
    return canvas.padded(means[np.isfinite(means)].tolist() or [0.0], share=0)


def _fill(ax: Axes, mesh: Triangulation, surface: _Surface) -> ScalarMappable:
    """Contours over the triangles whose corners are all allowed, and dots at the other points."""
    is_allowed = np.isfinite(surface.means)
    is_whole = is_allowed[mesh.triangles].all(axis=1)
    levels = MaxNLocator(9).tick_values(*_span(surface.means))
    look: dict[str, Any] = {"cmap": _COLOURS, "norm": Normalize(levels[0], levels[-1])}
    alone = np.setdiff1d(np.flatnonzero(is_allowed), mesh.triangles[is_whole])
    edges = np.where(surface.chances[alone] < 0.5, canvas.BAD, "none")
    dots = ax.scatter(mesh.x[alone], mesh.y[alone], 25, surface.means[alone], ec=edges, **look)
    if not is_whole.any():
        return dots
    mesh.set_mask(~is_whole)
    filled = ax.tricontourf(mesh, np.where(is_allowed, surface.means, levels[0]), levels, **look)
    if np.nanmin(surface.chances) < 0.5:
        chances = np.nan_to_num(surface.chances)
        ax.tricontourf(mesh, chances, [-1, 0.5], colors="none", hatches=[".."]).set(ec=canvas.BAD)
    return filled


def _tile(ax: Axes, places: Sequence[Floats], surface: _Surface) -> ScalarMappable:
    """A heat map."""
    means, chances = (np.reshape(each, (len(places[1]), -1)) for each in surface)
    edges = [canvas.edges(each) for each in places]
    norm = Normalize(*_span(means))
    tiles = ax.pcolor(*edges, means, cmap=_COLOURS, norm=norm, edgecolors="face", linewidths=0.3)
    misses = np.ma.masked_where(~(chances < 0.5), chances)
    ax.pcolor(*edges, misses, cmap=ListedColormap(["none"]), hatch="..").set(ec=canvas.BAD, lw=0)
    decimals = 1 - int(np.floor(np.log10(np.ptp(_span(means)))))  # two digits of the span
    for row, column in np.argwhere(np.isfinite(means)) if means.size <= _MOST_WRITTEN else ():
        place, text = (
            (places[0][column], places[1][row]),
            f"{round(means[row, column], decimals) + 0:.12g}",
        )
        back = {"fc": _COLOURS(norm(means[row, column])), "lw": 0, "pad": 1}
        ax.text(*place, text, ha="center", va="center", fontsize="small", bbox=back)
    return tiles


def _draw_sides(ax: Axes, labels: Sequence[str], lows: Floats, room: float) -> None:
    """Each share is read on the side that rises to its corner, along the lines that start there."""
    ax.fill(*_CORNERS.T, fc="none", ec=canvas.RESULT, lw=0.8)
    for share, (label, low) in enumerate(zip(labels, lows, strict=True)):
        corner, far, near = np.roll(_CORNERS, -share, axis=0)
        outward = corner + near - 2 * far
        outward /= np.linalg.norm(outward)
        for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, low + room):
            if 0.02 < (part := (tick - low) / room) < 0.98:
                start, end = part * corner + (1 - part) * np.array([near, far])
                ends = [start + 0.02 * (near - far), end]
                ax.plot(*np.transpose(ends), color=canvas.RESULT, lw=0.5, alpha=0.5)
                (x, y), text = start + 0.06 * (near - far), number_format(digits=4)(tick)
                ax.text(x, y, text, ha="center", va="center", fontsize="small")
        x, y = (corner + near) / 2 + 0.14 * outward
        angle, text = (-60, 60, 0)[share], f"← {label}" if share < 2 else f"{label} →"
        ax.text(x, y, text, ha="center", va="center", rotation=angle, parse_math=False)
    ax.set(xlim=(-0.08, 1.08), ylim=(-0.2, 0.9), aspect="equal")
    ax.set_axis_off()


def _add_key(ax: Axes, study: StudyView, colours: ScalarMappable, surface: _Surface) -> None:
    """The scale of the colours, or a word if nothing has one."""
    if np.isnan(surface.means).all():
        canvas.title(ax, f"{ax.get_title('left')}\nNone of this is allowed")
        return
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.set_label(f"expected {canvas.caption(study)}", parse_math=False)
