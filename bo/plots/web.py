"""A study as one HTML page, with its pictures inline as SVG. All of the user's text is escaped."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from bayeszoo.bo.analysis import wording
from bayeszoo.bo.analysis.wording import Digits, beyond_threshold
from bayeszoo.bo.objective import in_words
from bayeszoo.bo.plots import (
    canvas,
    cuts,
    fronts,
    pairs,
    predictions,
    runs,
    sections,
    shares,
    spec,
    surfaces,
    timeline,
)
from bayeszoo.bo.plots.opening import Opening
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.space.units import label
from bayeszoo.bo.storage.files import PathLike, write_atomically
from bayeszoo.bo.tables import parameter_header
from bayeszoo.bo.trial import NOTES, Trial
from bayeszoo.bo.view import StudyView, analysis_of, front_of, region_of, wanted_of

_MOST_SLICES = 12
_MOST_TRIANGLES = 3

Views = Mapping[str, StudyView]  # by outcome


def write_page(study: StudyView, path: PathLike, title: str | None, full_fit: bool) -> None:
    """As `Study.to_html`."""
    if not isinstance(title, str | None):
        raise TypeError(f"`title` must be text, but it is {title!r}.")
    names = canvas.shown_outcomes(study)
    views = {name: study.only(name) if len(names) > 1 else study for name in names}
    modelled = {name: view for name, view in views.items() if canvas.has_models(view)}
    health = {name: analysis_of(study, name).health(full_fit) for name in modelled}
    opening = Opening(study, views, all(has_converged for has_converged, _ in health.values()))
    parts = [_answers(study, opening), _so_far(study, views, opening.trial)]
    for name, view in modelled.items():
        parts.append(_effects(view, name in study.objectives, opening.trial))
    parts.append(_section("All trials", _table(study)) if study.trials else "")
    parts.append(_method(study, views, {name: text for name, (_, text) in health.items()}, opening))
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    if not title or title.isspace():
        title = f"A study to {in_words(study.objectives)}"
        title += " a result" if title.endswith("imize") else ""
    text = page.substitute(title=escape(title), body="\n".join(parts))
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def _answers(study: StudyView, opening: Opening) -> str:
    parts = [f'<p class="lead">{escape(opening.recommendation())}</p>']
    if opening.trial:
        parts.append(_settings(study, opening.trial))
    for question, sentences in (
        ("What can we expect?", opening.expectation()),
        ("Does it meet the spec?", opening.spec()),
        ("Should we go on?", opening.outlook()),
    ):
        if answer := " ".join(sentences):
            parts.append(f"<p><strong>{question}</strong> {escape(answer)}</p>")
    return f'<section class="answers">{"".join(parts)}</section>'


def _so_far(study: StudyView, views: Views, marked: Trial | None) -> str:
    """The counts, in the words of `bayeszoo status`, and pictures of the results."""
    trials, cost = study.trials, wanted_of(study).cost
    sentences = [f"Trials: {wording.tally(trials) or 'none yet'}."]
    sentences += wording.spending(trials, cost, study.units) if cost else []
    parts = [*map(_paragraph, [" ".join(sentences), *wording.trial_faults(study.ineligible)])]
    found = front_of(study)
    if len(study.objectives) > 1 and (front := found.members):
        why = "no other is expected to beat" if found.is_expected else "no other beats"
        count = "1 trial" if len(front) == 1 else f"{len(front)} trials"
        text = f"The best trade-offs are called the front. The front has {count}, which {why}:"
        parts += [_paragraph(text), _table(study, front)]
    if any(trial.outcomes or trial.curve for trial in trials):
        parts.append(_grid(_results(study, views, marked)))
    return _section("The results so far", *parts)


def _results(study: StudyView, views: Views, marked: Trial | None) -> Iterator[str]:
    if count := math.comb(len(study.objectives), 2):  # in one call, which finds the front once
        has_results = any(trial.state == "complete" for trial in study.trials)
        yield from _pictures(lambda axes: fronts.front(study, ax=axes), count if has_results else 1)
    if count := len(spec.limited(study)):
        yield from _pictures(lambda axes: spec.limits(study, through=marked, ax=axes), count)
    yield _picture(timeline.progress, study)
    for name, view in views.items():
        if name not in study.objectives and name not in wanted_of(study).limits:
            yield _picture(timeline.progress, view)
        elif name in study.objectives and any(trial.curve for trial in view.trials):
            yield _picture(runs.curves, view)


def _effects(study: StudyView, is_objective: bool, through: Trial | None) -> str:
    """What the parameters do to one outcome: alone, and for an objective, together."""
    names = study.importance()["total"].sort_values(ascending=False, kind="stable").index
    names = [name for name in names if study.space[name].count > 1][:_MOST_SLICES]
    slices = _pictures(
        lambda axes: sections.slices(study, names, through=through, ax=axes), len(names), 3.3, 2.6
    )
    figures, text = _together(study, through) if is_objective else ([], "")
    held = "The other parameters are held"
    held += ", unless they must keep a sum." if cuts.tied(region_of(study).rules) else "."
    return _section(
        f"What moves {canvas.caption(study)}",
        _paragraph(text) if figures else "",
        _grid(
            [_picture(shares.importance, study, _height(study, 4 if figures else 2.8)), *figures]
        ),
        _paragraph(f"One parameter at a time. {sections.legend(study, through)} {held}"),
        _grid(slices, "small"),
    )


def _together(study: StudyView, through: Trial | None) -> tuple[list[str], str]:
    """Triangles and contours, and how to read them."""
    figures, text = [], f"The maps show what is expected. {surfaces.legend(study)}"
    for mixture in cuts.mixtures(region_of(study).rules)[:_MOST_TRIANGLES]:
        figures.append(_picture(partial(surfaces.triangle, shares=mixture, through=through), study))
    chosen, do_interact = surfaces.chosen_pairs(study, through)
    if chosen:
        draw = partial(surfaces.contours, study, chosen, through=through)
        figures += _pictures(lambda axes: draw(ax=axes), len(chosen))
        if do_interact:
            text += " In each pair, what one parameter does seems to depend on the other."
        else:
            text += " No pair clearly acts together, so the pair shown is one that matters most."
    return figures, text


def _method(study: StudyView, views: Views, health: Mapping[str, str], opening: Opening) -> str:
    """For a specialist: the conditions, the model and its chains."""
    parts, figures = [*map(_paragraph, _conditions(study))], []
    if opening.trial and health:
        parts.append(_paragraph('"Very likely" means with a chance of 95%, by the model.'))
    if opening.headroom and opening.headroom.doubt:
        parts.append(_paragraph(str(opening.headroom)))
    parts.append(_paragraph(f"Model: {study.model_name}."))
    for name, view in views.items():
        reason = canvas.why_no_model(view) or "The model is a function that was not passed again."
        prefix = f"{canvas.caption(view)}: " if len(views) > 1 else ""
        parts.append(_paragraph(prefix + health.get(name, reason)))
        if name in health:
            figures.append(_picture(predictions.leave_one_out, view))
        if name in health and name in study.objectives:
            figures.append(_picture(pairs.interactions, view, height=_height(study)))
    return _section("How this was worked out", *parts, _grid(figures))


def _conditions(study: StudyView) -> Iterator[str]:
    """A sentence each on the rules and the limits, if there are any."""
    wanted = wanted_of(study)
    if study.rules:
        yield f"Rules: {'; '.join(study.rules)}."
    if study.constraints:
        yield f"Limits: {'; '.join(study.constraints)}."
    if margins := [name for name in wanted.margins if name not in wanted.stated]:
        yield f"The margins {', '.join(map(repr, margins))} must be at most 0."
    if rest := study.outcomes[len(canvas.shown_outcomes(study)) :]:
        yield f"These outcomes are in the table, and have no pictures: {'; '.join(rest)}."


def _height(study: StudyView, least: float = 4) -> float:
    """In inches, of a picture that has a row for each parameter."""
    return max(least, 1.4 + 0.28 * min(len(study.space), 30))


def _picture(draw: Callable[..., Any], study: StudyView, height: float = 4) -> str:
    return _pictures(lambda axes: draw(study, ax=axes[0]), 1, height=height)[0]


def _pictures(
    draw: Callable[..., Any], count: int, width: float = 5.2, height: float = 4
) -> list[str]:
    """Each axes that `draw` gets is a picture. Text stays text, for the browser's fonts to draw."""
    figures = [Figure(figsize=(width, height), layout="constrained") for _ in range(count)]
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw([figure.add_subplot() for figure in figures])
        return list(map(_inline, figures))


def _inline(figure: Figure) -> str:
    writer: Any = FigureCanvasSVG(figure)
    writer.print_svg(content := io.StringIO())  # `savefig` would draw it twice
    svg = re.sub(r"<metadata>.*?</metadata>", "", content.getvalue(), flags=re.DOTALL)
    size, body = re.split(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', svg, maxsplit=1)[1:]
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # every picture would repeat them
    return f"<figure><svg {size}>{body}</figure>"


def _table(study: StudyView, trials: Sequence[Trial] | None = None) -> str:
    """Its headers are those of a sheet. The trials of a front say if they miss a threshold."""
    everything, is_front = study.trials, trials is not None
    trials = everything if trials is None else trials
    digits, faults = Digits(study.space, everything), study.ineligible
    outcomes = dict.fromkeys([*study.outcomes, *(name for t in trials for name in t.outcomes)])
    margins = {name for t in everything for name in t.margins} - set(wanted_of(study).declared)
    info = dict.fromkeys(name for trial in trials for name in trial.info)
    before = ["number", "state", *(f"constraint_{n}" if n in margins else n for n in outcomes)]
    after = [*(name if name == NOTES else f"info_{name}" for name in info), "note"]
    parameters = [parameter_header(name, {*before, *after}, study.space) for name in study.space]
    units = [None, None, *map(study.units.get, [*outcomes, *study.space])]
    headers = [*map(label, [*before, *parameters], units), *after]
    head = "".join(f"<th><button>{escape(header)}</button></th>" for header in headers)
    rows = []
    for trial in trials:
        state = f"stopped at {max(trial.curve)}" if trial.state == "stopped" else trial.state
        notes = [trial.note or ""]
        if trial.number in faults:
            state += ", cannot be best" if trial.feasible else ", infeasible"
            notes.append(f"It cannot be the best, because {faults[trial.number]}.")
        if is_front and (cause := beyond_threshold(study.objectives, trial)):
            state += ", beyond a threshold"
            notes.append(f"It is of no interest, because {cause}.")
        cells = [_cell(trial.number), _cell(state)]
        cells += [_cell(_outcome(trial, name), partial(digits.result, name)) for name in outcomes]
        cells += [_cell(trial.params.get(n, ""), partial(digits.parameter, n)) for n in study.space]
        cells += [_cell(trial.info.get(name, ""), number_format()) for name in info]
        rows.append(f"<tr>{''.join(cells)}{_cell(' '.join(notes).strip())}</tr>")
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<div class="scroll">{table}</div>'


def _outcome(trial: Trial, name: str) -> float | str:
    """Its value, or a word if one is lacking."""
    if name in trial.outcomes:
        return "not measured" if math.isnan(value := trial.outcomes[name]) else value
    if trial.state == "pending":
        return "awaited" if trial.has_result and name in trial.wanted.awaited else ""
    return "not measured" if name in trial.unmeasured else ""


def _cell(value: Any, write: Callable[[float], str] = str) -> str:
    """A float is shown by `write`, and sorted by all of its digits."""
    text = escape(write(value) if isinstance(value, float) else str(value))
    if type(value) in (int, float) and not math.isnan(value):
        return f'<td data-number="{str(value).replace("inf", "Infinity")}">{text}</td>'
    return f"<td>{text}</td>"


def _settings(study: StudyView, trial: Trial) -> str:
    digits, names = Digits(study.space, ()), study.space.active(trial.params)
    texts = {
        name: digits.parameter(name, trial.params[name]) + wording.unit_of(study.units, name)
        for name in names
        if name in trial.params
    }
    items = (f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in texts.items())
    return f"<dl>{''.join(items)}</dl>"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _grid(figures: Iterable[str], kind: str = "large") -> str:
    return f'<div class="grid {kind}">{"".join(figures)}</div>'


def _section(heading: str, *parts: str) -> str:
    return f"<section><h2>{escape(heading)}</h2>{''.join(parts)}</section>"
