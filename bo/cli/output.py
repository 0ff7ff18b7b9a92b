"""What the commands print: tables for people, strict JSON for programs, and one-line complaints."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from bayeszoo.bo.analysis.wording import Digits
from bayeszoo.bo.space import Params
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial

if TYPE_CHECKING:
    from bayeszoo.bo.tables import Report

# A trial in JSON has its fields less these, and then these properties.
_UNSHOWN = ("noises", "margins", "wanted")
_VIEWS = ("values", "constraints", "unmeasured", "value", "noise", "feasible")
_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# The library's messages name keyword arguments as the way out. Here those are options.
_AS_OPTIONS = {
    rf"columns=\{{{_QUOTED}: None\}}": r"--ignore \1",
    rf"columns=\{{{_QUOTED}: {_QUOTED}\}}": r"--column \1 \2",
    rf"values=\{{{_QUOTED}: \{{(.*?): \.\.\.\}}\}}": r"--label \1 \2 VALUE",
    r"\bcolumns=": "--column",
    r"\bvalues=": "--label",
    r"\b(correct|again)=True": r"--\1",
    rf"info=\{{{_QUOTED}: \.\.\.\}}": r"--info \1=VALUE",
    r"\bwith params=": "with --set",
    r"`add`": "'bayeszoo add'",
    r"\buse add_table\b": "use 'bayeszoo add'",
    r"\b(objective|sheet|task|decimal|encoding|direction)=(?=['\"])": r"--\1 ",
    r"\b(objective|sheet|task|decimal|encoding|direction)=(?=[\s.]|$)": r"--\1",
    r"[Pp]ass `study.only\(name\)`": "pass --objective",
    r"(see `pareto`, or|use) `only\(name\)`": "pass --objective",
    r"\bwith objectives=": "with --objective",
    r"Pass the space:": "Pass --space:",
}


def complain(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(in_shell_terms(str(message)).splitlines())}", err=True)


def in_shell_terms(text: str) -> str:
    for pattern, option in _AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
    return text


def report_lines(report: "Report") -> list[str]:
    """Its totals and then its remarks, without the warnings, which are on standard error."""
    return in_shell_terms(str(replace(report, warnings=[]))).splitlines()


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


def problem(study: Study) -> dict[str, Any]:
    """The space, the rules and the objectives, as JSON values."""
    objectives = {
        name: {key: value for key, value in vars(objective).items() if key != "model"}
        for name, objective in study.objectives.items()
    }
    return {"space": study.space.to_json(), "rules": study.rules, "objectives": objectives}


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    cells = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def print_point(digits: Digits, params: Params) -> None:
    print_table([[name, digits.parameter(name, value)] for name, value in params.items()], "  ")


def print_trials(study: Study, trials: Sequence[Trial], *, results: bool = False) -> None:
    digits, faults = Digits(study.space, study.trials), study.ineligible if results else {}
    rows = [["number", *study.space, *(study.objectives if results else []), ""]]
    for trial in trials:
        row = [str(trial.number)]
        row += [digits.parameter(name, trial.params.get(name, "")) for name in study.space]
        if results:
            told = {name: digits.result(name, value) for name, value in trial.values.items()}
            row += [told.get(name, trial.state) for name in study.objectives]
            row[-1] += _remark(trial)
        row.append(f"cannot be best: {faults[trial.number]}" if trial.number in faults else "")
        rows.append(row)
    print_table(rows)


def result(digits: Digits, trial: Trial) -> str:
    if trial.state != "complete":
        return trial.state
    told = {name: digits.result(name, value) for name, value in trial.values.items()}
    texts = [f"{name} = {text}" for name, text in told.items()] if len(told) > 1 else told.values()
    return ", ".join(texts) + _remark(trial)


def _remark(trial: Trial) -> str:
    return "" if trial.feasible or trial.state != "complete" else " (infeasible)"


def print_best(study: Study) -> None:
    """The best trial, or the front."""
    if len(study.objectives) > 1:
        name, front = next(iter(study.objectives)), study.pareto
        click.echo("The front, which no other trial beats:" if front else "The front: none yet.")
        if front:
            print_trials(study, sorted(front, key=lambda trial: trial.values[name]), results=True)
    elif best := study.best:
        digits = Digits(study.space, study.trials)
        click.echo(f"Best: {result(digits, best)}, in trial {best.number}")
        print_point(digits, best.params)
    else:
        click.echo("Best: none yet.")
