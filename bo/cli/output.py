"""What the commands print: tables for people, strict JSON for programs, and one-line complaints."""

import json
import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial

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
    r"\buse add_table\b": "use 'bayeszoo add'",
    r"\b(objective|sheet|task|decimal|encoding|direction)=(?=['\"])": r"--\1 ",
    r"\b(objective|sheet|task|decimal|encoding|direction)=(?=[\s.]|$)": r"--\1",
    r"[Pp]ass `study.only\(name\)`": "pass --objective",
    r"see `pareto`, or `only\(name\)`": "pass --objective",
    r"\bwith objectives=": "with --objective",
    r"Pass the space:": "Pass --space:",
}


def complain(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(in_shell_terms(str(message)).splitlines())}", err=True)


def in_shell_terms(text: str) -> str:
    for pattern, option in _AS_OPTIONS.items():
        text = re.sub(pattern, option, text)
    return text


def print_json(content: Any) -> None:
    click.echo(as_json(content))


def as_json(content: Any) -> str:
    return json.dumps(_strict(content), allow_nan=False)


def _strict(content: Any) -> Any:
    """JSON has no infinity or NaN, so they become the text "inf", "-inf" and "nan"."""
    if isinstance(content, Trial):
        content = vars(content)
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


def shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).splitlines())


def print_table(rows: Sequence[Sequence[Any]], indent: str = "") -> None:
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def print_trials(study: Study, trials: Sequence[Trial], *, results: bool = False) -> None:
    rows: list[list[Any]] = [["number", *study.space, *(study.objectives if results else [])]]
    for trial in trials:
        params = [trial.params.get(name, "") for name in study.space]
        told = [shown(trial.values.get(name, trial.state)) for name in study.objectives]
        told[-1] += _remark(trial)
        rows.append([str(trial.number), *params, *(told if results else [])])
    print_table(rows)


def result(trial: Trial) -> str:
    if trial.state != "complete":
        return trial.state
    named = ", ".join(f"{name} = {shown(value)}" for name, value in trial.values.items())
    return (named if trial.value is None else shown(trial.value)) + _remark(trial)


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
        click.echo(f"Best: {result(best)}, in trial {best.number}")
        print_table(list(best.params.items()), indent="  ")
    else:
        click.echo("Best: none yet.")
