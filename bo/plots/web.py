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
from matplotlib.figure import Figure

from bayeszoo.bo.analysis.wording import Digits, expectation, tally, trial_faults
from bayeszoo.bo.objective import aims
from bayeszoo.bo.plots import canvas, fronts, pairs, predictions, runs, sections, shares, timeline
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.storage.files import PathLike, write_atomically
from bayeszoo.bo.tables import parameter_header
from bayeszoo.bo.trial import Trial, margin_names
from bayeszoo.bo.view import StudyView

_MOST_SLICES = 12


def write_page(study: StudyView, path: PathLike, health: Callable[[str], str]) -> None:
    """As `Study.to_html`.

    Args:
        study: The study to show.
        path: The file to write.
        health: Gives a sentence on the chain of the objective with that name.
    """
    parts = [_summary(study), _section("Progress", _grid(_progress(study)))]
    for name in study.objectives:
        view = study.only(name) if len(study.objectives) > 1 else study
        parts += _of_the_model(view, f" for {name}" if view is not study else "", health)
    parts.append(_section("Trials", _table(study)))
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    title = f"A study to {aims(study.objectives)}"
    title += " a result" if title.endswith("imize") else ""
    text = page.substitute(title=escape(title), body="\n".join(parts))
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def _summary(study: StudyView) -> str:
    trials = study.trials
    digits = Digits(study.space, trials)
    lines = [_paragraph(f"Trials: {tally(trials) or 'none yet'}. Model: {study.model_name}.")]
    lines += map(_paragraph, trial_faults(study.ineligible))
    if study.rules:
        lines.append(_paragraph(f"Rules: {'; '.join(study.rules)}."))
    if len(study.objectives) > 1:
        front = study.pareto
        lines.append(_paragraph(f"The front has {len(front)} trials, which no other beats."))
        return _section("The best trade-offs", *lines, _table(study, front) if front else "")
    advice = study.recommend() if _has_model(study) else None
    if advice and study.has_objective_site:
        text = f"Trial {advice.number} is expected to be best, at {expectation(advice)}, with:"
        lines += [_paragraph(text), _settings(digits, advice.params)]
    elif best := study.best:
        ((name, value),) = best.values.items()
        text = f"The best result is {digits.result(name, value)}, in trial {best.number}, with:"
        lines += [_paragraph(text), _settings(digits, best.params)]
        if advice and advice.number != best.number:
            text = f"The model expects trial {advice.number} to do best: {expectation(advice)}."
            lines.append(_paragraph(text))
    else:
        lines.append(_paragraph("No trial has an eligible result yet."))
    if advice:
        lines.append(_paragraph(str(study.headroom())))
    return _section("The best setting", *lines)


def _progress(study: StudyView) -> Iterator[str]:
    yield _picture(lambda ax: timeline.progress(study, ax=ax))
    names = list(study.objectives)
    if count := math.comb(len(names), 2):  # in one call, which fits each model once
        yield from _pictures(
            lambda axes: fronts.front(study, ax=axes), count if study.pareto else 1
        )
    if len(names) == 1 and any(trial.curve for trial in study.trials):
        yield _picture(lambda ax: runs.curves(study, ax=ax))


def _of_the_model(study: StudyView, suffix: str, health: Callable[[str], str]) -> list[str]:
    if not _has_model(study):
        reason = canvas.why_no_model(study) or "The model is a function that was not passed again."
        return [_section(f"What the model makes of it{suffix}", _paragraph(reason))]
    names = study.importance()["total"].sort_values(ascending=False, kind="stable").index
    names = [name for name in names if study.space[name].count > 1][:_MOST_SLICES]
    height = max(4, 1.4 + 0.28 * min(len(study.space), 30))
    matters = [
        _picture(lambda ax: shares.importance(study, ax=ax), height=height),
        _picture(lambda ax: pairs.interactions(study, ax=ax), height=height),
    ]
    figure = Figure()
    limits = sections.slices(study, names, ax=figure.add_subplot())[0].get_ylim()
    slices = (
        _picture(
            lambda ax, n=name: sections.slices(study, [n], ax=ax)[0].set_ylim(limits), 3.3, 2.6
        )
        for name in names
    )
    legend = (
        "Predictions through the best trial (★), with 95% intervals. The other parameters are "
        "held, unless an equality ties them."
    )
    check = _picture(lambda ax: predictions.leave_one_out(study, ax=ax))
    return [
        _section(f"What matters{suffix}", _grid(matters)),
        _section(f"What each parameter does{suffix}", _paragraph(legend), _grid(slices, "small")),
        _section(
            f"The health of the model and its chains{suffix}",
            _paragraph(health(next(iter(study.objectives)))),
            _grid([check]),
        ),
    ]


def _has_model(study: StudyView) -> bool:
    return study.model is not None and canvas.why_no_model(study) is None


def _picture(draw: Callable[..., Any], width: float = 5.2, height: float = 4) -> str:
    return _pictures(lambda axes: draw(*axes), 1, width, height)[0]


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
    """Its headers are those of a sheet, where a constraint may have an objective's name."""
    everything = study.trials
    trials = everything if trials is None else trials
    digits, faults = Digits(study.space, everything), study.ineligible
    limits = margin_names(trials)
    info = dict.fromkeys(name for trial in trials for name in trial.info)
    before = ["number", "state", *study.objectives]
    after = [*(f"constraint_{name}" for name in limits), *(f"info_{name}" for name in info), "note"]
    parameters = [parameter_header(name, {*before, *after}, study.space) for name in study.space]
    head = "".join(f"<th><button>{escape(n)}</button></th>" for n in [*before, *parameters, *after])
    rows = []
    for trial in trials:
        state = f"stopped at {max(trial.curve)}" if trial.state == "stopped" else trial.state
        notes = [trial.note or ""]
        if trial.number in faults:
            state += ", cannot be best" if trial.feasible else ", infeasible"
            notes.append(f"It cannot be the best, because {faults[trial.number]}.")
        margins = dict.fromkeys(trial.unmeasured, "not measured") | (trial.constraints or {})
        cells = [_cell(trial.number), _cell(state)]
        cells += [
            _cell(trial.values.get(n, ""), partial(digits.result, n)) for n in study.objectives
        ]
        cells += [_cell(trial.params.get(n, ""), partial(digits.parameter, n)) for n in study.space]
        cells += [_cell(margins.get(name, ""), number_format()) for name in limits]
        cells += [_cell(trial.info.get(name, ""), number_format()) for name in info]
        rows.append(f"<tr>{''.join(cells)}{_cell(' '.join(notes).strip())}</tr>")
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<div class="scroll">{table}</div>'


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
