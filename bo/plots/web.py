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
import numpy as np
from matplotlib.figure import Figure

from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.wording import Digits, beyond_threshold, expectation, tally, trial_faults
from bayeszoo.bo.objective import in_words
from bayeszoo.bo.plots import canvas, fronts, pairs, predictions, runs, sections, shares, timeline
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.storage.files import PathLike, write_atomically
from bayeszoo.bo.tables import parameter_header
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import StudyView, front_of, wanted_of

_MOST_SLICES = 12


def write_page(study: StudyView, path: PathLike, health: Callable[[str], str]) -> None:
    """As `Study.to_html`.

    Args:
        study: The study to show.
        path: The file to write.
        health: Gives a sentence on the chain of the outcome with that name.
    """
    names = canvas.shown_outcomes(study)
    views = {name: study.only(name) if len(names) > 1 else study for name in names}
    parts = [_summary(study), _section("Progress", _grid(_progress(study, views)))]
    for view in views.values():
        parts += _of_the_model(
            view, f" for {canvas.caption(view)}" if view is not study else "", health
        )
    parts.append(_section("Trials", _table(study)))
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    title = f"A study to {in_words(study.objectives)}"
    title += " a result" if title.endswith("imize") else ""
    text = page.substitute(title=escape(title), body="\n".join(parts))
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def _summary(study: StudyView) -> str:
    trials = study.trials
    digits = Digits(study.space, trials)
    lines = [_paragraph(f"Trials: {tally(trials) or 'none yet'}. Model: {study.model_name}.")]
    lines += map(_paragraph, trial_faults(study.ineligible))
    lines += map(_paragraph, _conditions(study))
    advice = study.recommend() if canvas.has_models(study) else None
    expected = advice and expectation(advice, is_limited=bool(wanted_of(study).limits))
    if len(study.objectives) > 1:
        found = front_of(study)
        front, why = found.members, "the models expect no other to beat"
        why = why if found.is_expected else "no other beats"
        lines.append(_paragraph(f"The front has {len(front)} trials, which {why}."))
        if advice:
            text = f"The best compromise is trial {advice.number}: {expected}."
            lines.append(_paragraph(text))
        return _section("The best trade-offs", *lines, _table(study, front) if front else "")
    if advice and study.has_objective_site:
        text = f"Trial {advice.number} is expected to be best, at {expected}, with:"
        lines += [_paragraph(text), _settings(digits, advice.params)]
    elif best := study.best:
        ((name, value),) = best.values.items()
        text = f"The best result is {digits.result(name, value)}, in trial {best.number}, with:"
        lines += [_paragraph(text), _settings(digits, best.params)]
        others = [n for n in wanted_of(study).declared if n != name and n in best.outcomes]
        if told := [f"{n} {digits.result(n, best.outcomes[n])}" for n in others]:
            lines.append(_paragraph(f"Its other outcomes: {'; '.join(told)}."))
        if advice and advice.number != best.number:
            text = f"The model expects trial {advice.number} to do best: {expected}."
            lines.append(_paragraph(text))
    else:
        lines.append(_paragraph("No trial has an eligible result yet."))
    if advice:
        lines.append(_paragraph(str(study.headroom())))
    return _section("The best setting", *lines)


def _conditions(study: StudyView) -> Iterator[str]:
    """A sentence each on the rules, the limits and the cost, if there are any."""
    wanted = wanted_of(study)
    if study.rules:
        yield f"Rules: {'; '.join(study.rules)}."
    if study.constraints:
        yield f"Limits: {'; '.join(study.constraints)}."
    if margins := [name for name in wanted.margins if name not in wanted.stated]:
        yield f"The margins {', '.join(map(repr, margins))} must be at most 0."
    if wanted.cost:
        spent = np.nansum([trial.outcomes.get(wanted.cost, 0) for trial in study.trials])
        yield f"The cost is {wanted.cost}, which comes to {number_format()(float(spent))} so far."
    if rest := study.outcomes[len(canvas.shown_outcomes(study)) :]:
        yield f"These outcomes are in the table, and have no pictures: {'; '.join(rest)}."


def _progress(study: StudyView, views: Mapping[str, StudyView]) -> Iterator[str]:
    yield _picture(timeline.progress, study)
    if count := math.comb(len(study.objectives), 2):  # in one call, which finds the front once
        has_front = bool(Front(study.objectives, study.eligible).trials)
        yield from _pictures(lambda axes: fronts.front(study, ax=axes), count if has_front else 1)
    for name, view in views.items():
        if name not in study.objectives:
            yield _picture(timeline.progress, view)
        elif any(trial.curve for trial in view.trials):
            yield _picture(runs.curves, view)


def _of_the_model(study: StudyView, suffix: str, health: Callable[[str], str]) -> list[str]:
    if not canvas.has_models(study):
        reason = canvas.why_no_model(study) or "The model is a function that was not passed again."
        return [_section(f"What the model makes of it{suffix}", _paragraph(reason))]
    names = study.importance()["total"].sort_values(ascending=False, kind="stable").index
    names = [name for name in names if study.space[name].count > 1][:_MOST_SLICES]
    height = max(4, 1.4 + 0.28 * min(len(study.space), 30))
    matters = [
        _picture(shares.importance, study, height=height),
        _picture(pairs.interactions, study, height=height),
    ]
    slices = _pictures(lambda axes: sections.slices(study, names, ax=axes), len(names), 3.3, 2.6)
    legend = (
        f"{sections.legend(study)} The other parameters are held, unless an equality ties them."
    )
    check = _picture(predictions.leave_one_out, study)
    return [
        _section(f"What matters{suffix}", _grid(matters)),
        _section(f"What each parameter does{suffix}", _paragraph(legend), _grid(slices, "small")),
        _section(
            f"The health of the model and its chains{suffix}",
            _paragraph(health(canvas.name_of(study))),
            _grid([check]),
        ),
    ]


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
    figure.savefig(content := io.StringIO(), format="svg")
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
    after = [*(f"info_{name}" for name in info), "note"]
    parameters = [parameter_header(name, {*before, *after}, study.space) for name in study.space]
    head = "".join(f"<th><button>{escape(n)}</button></th>" for n in [*before, *parameters, *after])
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


def _settings(digits: Digits, params: Mapping[str, Any]) -> str:
    texts = {name: digits.parameter(name, value) for name, value in params.items()}
    items = (f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in texts.items())
    return f"<dl>{''.join(items)}</dl>"


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _grid(figures: Iterable[str], kind: str = "large") -> str:
    return f'<div class="grid {kind}">{"".join(figures)}</div>'


def _section(heading: str, *parts: str) -> str:
    return f"<section><h2>{escape(heading)}</h2>{''.join(parts)}</section>"
