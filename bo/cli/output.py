"""What the commands print: tables for people, strict JSON for programs, and one-line complaints."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.replicates import Replicates
from bayeszoo.bo.analysis.wording import Digits, beyond_threshold
from bayeszoo.bo.messages import Argument, Call, message_of
from bayeszoo.bo.space import Params
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import NOTES, Trial
from bayeszoo.bo.view import StudyView, label_of

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.bo.tables import Report

_LONGEST_NOTES = 60  # characters, in a table
# A trial in JSON has its fields less these, and then these properties.
_UNSHOWN = ("margins", "wanted")
_VIEWS = ("values", "constraints", "unmeasured", "value", "noise", "feasible", "awaited")
# The library's messages offer its arguments and methods as the way out. Here they are these.
_SAME = """again candidates correct cost decimal direction earlier encoding held info model
    objective repeats seed sheet space"""
_OPTIONS = {name: f"--{name}" for name in _SAME.split()} | {
    "columns": "--column",
    "constraints": "--constraint",
    "objectives": "--objective",
    "params": "--set",
    "rules": "--rule",
    "values": "--label",
}
_COMMANDS = {
    "add": "'bayeszoo add'",
    "add_table": "'bayeszoo add'",
    "only": "--objective",
    "pareto": "'bayeszoo status'",
}


def complain(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(written(message).splitlines())}", err=True)


def written(message: object) -> str:
    """That of an error or a warning, or any text, with options in the place of its arguments."""
    return message_of(message).written(_option)


def _option(part: Argument | Call) -> str:
    """What the shell has no word for stays in Python's terms."""
    if isinstance(part, Call) or part.name not in _OPTIONS:
        return _COMMANDS.get(part.name, str(part))
    option, value = _OPTIONS[part.name], part.value
    if value is ... or value is True:
        return option
    words = _words(value)
    if part.name == "columns" and words[-1] is None:
        return f"--ignore {words[0]!r}"
    typed = ["VALUE" if word is ... else repr(word) for word in words]
    is_pair = part.name in ("earlier", "info", "objectives")
    return f"{option} " + ("=" if is_pair else " ").join(typed)


def _words(value: Any) -> list[Any]:
    """A dictionary's keys and values in turn, as an option takes them."""
    if not isinstance(value, dict):
        return [value]
    return [word for key, item in value.items() for word in (key, *_words(item))]


def report_lines(report: "Report") -> list[str]:
    """Its totals and then its remarks, without the warnings, which are on standard error."""
    totals, *remarks = map(written, replace(report, warnings=[]).lines())
    return [totals, *(f"  {remark}" for remark in remarks)]


def print_json(content: Any) -> None:
    click.echo(as_json(content))


def as_json(content: Any) -> str:
    return json.dumps(_strict(content), allow_nan=False)


def _strict(content: Any) -> Any:
    """JSON has no infinity or NaN, so they become the text "inf", "-inf" and "nan"."""
    if isinstance(content, Trial):
        fields = {name: field for name, field in vars(content).items() if name not in _UNSHOWN}
        content = fields | {name: getattr(content, name) for name in _VIEWS}
    if isinstance(content, datetime):
        return content.isoformat()
    if isinstance(content, dict):
        return {str(key): _strict(item) for key, item in content.items()}
    if isinstance(content, list | tuple):
        return [_strict(item) for item in content]
    return str(content) if isinstance(content, float) and not math.isfinite(content) else content


def problem(study: StudyView) -> dict[str, Any]:
    """The space, the rules and what is wanted of the outcomes, as JSON values."""
    objectives = {
        name: {key: value for key, value in vars(objective).items() if key != "model"}
        for name, objective in study.objectives.items()
    }
    return {
        "space": study.space.to_json(),
        "rules": study.rules,
        "objectives": objectives,
        "constraints": study.constraints,
        "cost": study.cost if isinstance(study.cost, str) else None,
    }


def print_limits(study: StudyView) -> None:
    if study.constraints:
        click.echo(f"Constraints: {'; '.join(study.constraints)}.")


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    cells = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def print_point(digits: Digits, params: Params) -> None:
    print_table([[name, digits.parameter(name, value)] for name, value in params.items()], "  ")


def print_trials(
    study: Study,
    trials: Sequence[Trial],
    *,
    results: bool = False,
    more: Mapping[str, Sequence[str]] = {},
) -> None:
    """With `results`, a column for each outcome, and why a trial falls short. Then `more`."""
    digits, faults = Digits(study.space, study.trials), study.ineligible if results else {}
    outcomes = trials[0].wanted.declared if results else []
    notes = list(map(_notes, trials))
    more = {**more, NOTES: notes} if any(notes) else more
    rows = [["number", *(label_of(study, name) for name in (*study.space, *outcomes)), *more, ""]]
    for index, trial in enumerate(trials):
        row = [str(trial.number)]
        row += [digits.parameter(name, trial.params.get(name, "")) for name in study.space]
        told = {name: digits.result(name, value) for name, value in trial.outcomes.items()}
        if trial.state != "pending":
            told = dict.fromkeys(study.objectives, trial.state) | told
            told[[*study.objectives][-1]] += _remark(trial)
        row += [told.get(name, "") for name in outcomes]
        row += [cells[index] for cells in more.values()]
        if trial.number in faults:
            row.append(f"cannot be best: {faults[trial.number]}")
        elif trial.state == "pending" and trial.outcomes:
            row.append(f"waits for {', '.join(trial.awaited)}")
        elif trial.state in ("failed", "stopped") and trial.values:  # no cell shows its state
            row.append(trial.state)
        else:
            cause = beyond_threshold(study.objectives, trial)
            row.append(f"of no interest: {cause}" if cause else "")
        rows.append(row)
    print_table(rows)


def _notes(trial: Trial) -> str:
    """Their start, on one line, and with nothing that a terminal would obey."""
    text = "".join(c if c.isprintable() else " " for c in str(trial.info.get(NOTES, "")))
    return text if len(text) <= _LONGEST_NOTES else text[: _LONGEST_NOTES - 3] + "..."


def explained(sheet: "pd.DataFrame") -> dict[str, list[str]]:
    """A sheet's predictions and reasons, with each interval beside its expected value."""
    from bayeszoo.bo.tables.headers.names import CHANCE, INTERVAL

    found: dict[str, list[str]] = {}
    for header in sheet:
        cells = sheet[header].astype(object).where(sheet[header].notna(), "")
        texts = [f"{cell:.12g}" if isinstance(cell, float) else str(cell) for cell in cells]
        if header.startswith(INTERVAL.format("")):
            last, means = found.popitem()
            found[last] = [
                text and f"{mean} ({text})" for mean, text in zip(means, texts, strict=True)
            ]
        else:
            found[header.replace(CHANCE, "within limits")] = texts
    return found


def result(digits: Digits, trial: Trial) -> str:
    """What was told, by name unless the study has only one outcome; or else the trial's state."""
    names = [name for name in trial.wanted.declared if name in trial.outcomes]
    if trial.state not in ("complete", "pending") or not names:
        return trial.state
    told = {name: digits.result(name, trial.outcomes[name]) for name in names}
    is_named = len(trial.wanted.declared) > 1
    texts = [f"{name} = {text}" for name, text in told.items()] if is_named else told.values()
    return ", ".join(texts) + _remark(trial)


def _remark(trial: Trial) -> str:
    return "" if trial.feasible or trial.state != "complete" else " (infeasible)"


def told_front(study: Study) -> list[Trial]:
    """The front by the results as told, and by the means of replicates. It needs no model."""
    front = Front(study.objectives, study.eligible)
    if front.trials and len(study.objectives) > 1:
        points = Replicates.of(front.trials, list(study.objectives))
        front = Front(study.objectives, points.trials, points.means)
    return front.members


def print_best(study: Study, front: Sequence[Trial] | None = None) -> None:
    """The best trial, or with several objectives the front, which by default is as told."""
    if len(study.objectives) > 1:
        name, front = next(iter(study.objectives)), told_front(study) if front is None else front
        click.echo("The front, which no other trial beats:" if front else "The front: none yet.")
        if front:
            print_trials(study, sorted(front, key=lambda trial: trial.values[name]), results=True)
    elif best := study.best:
        digits = Digits(study.space, study.trials)
        click.echo(f"Best: {result(digits, best)}, in trial {best.number}")
        print_point(digits, best.params)
    else:
        click.echo("Best: none yet.")
