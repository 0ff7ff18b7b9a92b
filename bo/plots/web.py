"""A study as one HTML page, with its pictures inline as SVG. All of the user's text is escaped."""

import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from html import escape
from importlib.resources import files
from itertools import combinations
from string import Template
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from bayeszoo.bo.objective import aims
from bayeszoo.bo.plots import canvas, fronts, pairs, predictions, runs, sections, shares, timeline
from bayeszoo.bo.storage.files import PathLike, write_atomically
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial, constraint_names

_MOST_SLICES = 12


def write_page(study: Study, path: PathLike, health: Callable[[str], str]) -> None:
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


def _summary(study: Study) -> str:
    counts = Counter(trial.state for trial in study.trials)
    tally = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
    lines = [_paragraph(f"Trials: {tally or 'none yet'}. Model: {study.model_name}.")]
    if study.rules:
        lines.append(_paragraph(f"Rules: {'; '.join(study.rules)}."))
    if len(study.objectives) > 1:
        front = study.pareto
        lines.append(_paragraph(f"The front has {len(front)} trials, which no other beats."))
        return _section("The best trade-offs", *lines, _table(study, front) if front else "")
    advice = study.recommend() if _has_model(study) else None
    if advice and study.has_objective_site:
        text = f"Trial {advice.number} is expected to be best, at {_interval(advice)}, with:"
        lines += [_paragraph(text), _settings(advice.params)]
    elif best := study.best:
        text = f"The best result is {_shown(best.value)}, in trial {best.number}, with:"
        lines += [_paragraph(text), _settings(best.params)]
        if advice and advice.number != best.number:
            text = f"The model expects trial {advice.number} to do best: {_interval(advice)}."
            lines.append(_paragraph(text))
    else:
        lines.append(_paragraph("No trial has an eligible result yet."))
    if advice:
        lines.append(_paragraph(str(study.headroom())))
    return _section("The best setting", *lines)


def _progress(study: Study) -> Iterator[str]:
    yield _picture(lambda ax: timeline.progress(study, ax=ax))
    names = list(study.objectives)
    for pair in combinations(names, 2):
        yield _picture(lambda ax, pair=pair: fronts.front(study, pair, ax=ax))
    if len(names) == 1 and any(trial.curve for trial in study.trials):
        yield _picture(lambda ax: runs.curves(study, ax=ax))


def _of_the_model(study: Study, suffix: str, health: Callable[[str], str]) -> list[str]:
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
    legend = "Predictions through the best trial (★), with 95% intervals. The others are held."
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


def _has_model(study: Study) -> bool:
    return study.model is not None and canvas.why_no_model(study) is None


def _picture(draw: Callable[..., Any], width: float = 5.2, height: float = 4) -> str:
    """Text stays text in the SVG, so the browser's fonts draw any script."""
    figure, content = Figure(figsize=(width, height), layout="constrained"), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw(figure.add_subplot())
        figure.savefig(content, format="svg")
    svg = re.sub(r"<metadata>.*?</metadata>", "", content.getvalue(), flags=re.DOTALL)
    size, body = re.split(r'<svg [^>]*(viewBox="[^"]*")[^>]*>', svg, maxsplit=1)[1:]
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # every picture would repeat them
    return f"<figure><svg {size}>{body}</figure>"


def _table(study: Study, trials: Iterable[Trial] | None = None) -> str:
    trials = study.trials if trials is None else list(trials)
    limits = constraint_names(trials)
    info = dict.fromkeys(name for trial in trials for name in trial.info)
    header = ["trial", "state", *study.objectives, *study.space, *limits, *info, "note"]
    head, rows = "".join(f"<th><button>{escape(name)}</button></th>" for name in header), []
    for trial in trials:
        state = f"stopped at {max(trial.curve)}" if trial.state == "stopped" else trial.state
        cells = [trial.number, state + ("" if trial.feasible else ", infeasible")]
        cells += [trial.values.get(name, "") for name in study.objectives]
        cells += [trial.params.get(name, "") for name in study.space]
        cells += [(trial.constraints or {}).get(name, "") for name in limits]
        cells += [trial.info.get(name, "") for name in info]
        rows.append(f"<tr>{''.join(map(_cell, [*cells, trial.note or '']))}</tr>")
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<div class="scroll">{table}</div>'


def _cell(value: Any) -> str:
    """A number is sorted by all of its digits."""
    if type(value) in (int, float) and not math.isnan(value):
        key = str(value).replace("inf", "Infinity")
        return f'<td data-number="{key}">{_shown(value)}</td>'
    return f"<td>{escape(_shown(value))}</td>"


def _settings(params: Mapping[str, Any]) -> str:
    items = (f"<dt>{escape(n)}</dt><dd>{escape(_shown(value))}</dd>" for n, value in params.items())
    return f"<dl>{''.join(items)}</dl>"


def _interval(advice: Any) -> str:
    return f"{advice.mean:.4g} (95%: {advice.lower:.4g} to {advice.upper:.4g})"


def _shown(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _grid(figures: Iterable[str], kind: str = "large") -> str:
    return f'<div class="grid {kind}">{"".join(figures)}</div>'


def _section(heading: str, *parts: str) -> str:
    return f"<section><h2>{escape(heading)}</h2>{''.join(parts)}</section>"
