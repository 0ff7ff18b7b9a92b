"""`tell`, `add` and `drop`: the commands that record what happened."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bayeszoo.bo.cli import files, options, output
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.study.recording import is_ended_by_report
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial


# Unknown options are let through so that -0.5 is a value; the command refuses the others itself.
@click.command(short_help="Record results.", context_settings={"ignore_unknown_options": True})
@options.study_file
@click.argument("words", metavar="NUMBER VALUE... | FILE", nargs=-1, required=True)
@options.measurements
@click.option("--set", "used", multiple=True, metavar="NAME=VALUE", help="A condition as used.")
@click.option("--correct", is_flag=True, help="Replace an earlier result on purpose.")
@options.table
@options.as_json
def tell(
    path: Path,
    words: tuple[str, ...],
    noise: tuple[str, ...],
    constraints: tuple[str, ...],
    info: tuple[str, ...],
    used: tuple[str, ...],
    correct: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Record the result of trial NUMBER, or those in a sheet from 'bayeszoo ask'.

    VALUE is a number, or "failed"; for several objectives, write NAME=VALUE for each.

    A FILE is recorded whole or not at all: a blank result stays pending, edited conditions replace
    the suggested ones, and rows told before are passed over.
    """
    known = [name for option in tell.params for name in option.opts]
    for word in words:
        if word.startswith("--"):
            near = difflib.get_close_matches(word, known, n=1)
            raise click.NoSuchOption(word, possibilities=near, ctx=click.get_current_context())
    is_number = re.fullmatch(r"-?\d+", words[0]) is not None
    is_named = len(words) > 1 and all("=" in word for word in words[1:])
    if len(words) != (2 if is_number else 1) and not (is_number and is_named):
        raise click.UsageError("Expected a trial's number and its value, or one file.")
    if not is_number and (noise or constraints or info or used):
        raise click.UsageError(
            "In a file, give noise, constraints, info and conditions as columns."
        )
    study = files.open_study(path)
    if is_number:
        trial = study.tell(
            int(words[0]),
            _results(words[1:]),
            **options.measured(noise, constraints, info),
            params=options.settings(study.space, used) or None,
            correct=correct,
        )
        _acknowledge(study, trial, as_json)
    else:
        _tell_sheet(study, Path(words[0]), reading, correct, as_json)


def _tell_sheet(
    study: Study, sheet: Path, reading: dict[str, Any], correct: bool, as_json: bool
) -> None:
    summary = study.tell_table(
        sheet, correct=correct, **options.reader_options(study.space, reading)
    )
    _warn_if_outside(study, [*summary.edited, *summary.added])
    report = replace(summary.report, partial={}, warnings=[])  # an empty condition is as suggested
    if as_json:
        done = {name: value for name, value in vars(summary).items() if name != "report"}
        output.print_json(done | {"skipped": report.dropped, "notes": report.notes})
        return
    click.echo(
        f"Told {len(summary.told)}, added {len(summary.added)}, already known "
        f"{len(summary.unchanged)}, still pending {len(summary.pending)}."
    )
    for number, edits in summary.edited.items():
        changes = ", ".join(f"{name} = {output.shown(value)}" for name, value in edits.items())
        click.echo(f"  Trial {number} now has {changes}.")
    for remark in str(report).splitlines()[1:]:
        click.echo(output.in_shell_terms(remark))
    if not study.has_objective_site:
        output.print_best(study)


@click.command(
    short_help="Record a point of a learning curve, and say whether to go on.",
    context_settings={"ignore_unknown_options": True},
)
@options.study_file
@click.argument("number", type=int)
@click.argument("step")
@click.argument("value")
@options.as_json
def report(path: Path, number: int, step: str, value: str, as_json: bool) -> None:
    """Record that trial NUMBER stands at VALUE after STEP steps. It prints "continue" or "stop".

    A trial that is told to stop needs no 'tell'.
    """
    study = files.open_study(path)
    goes_on = study.report(number, options.number(step, "The step"), _value(value, "The value"))
    if as_json:
        output.print_json({"continue": goes_on, "state": study.trials[number].state})
    else:
        click.echo("continue" if goes_on else "stop")


@click.command(short_help="Add results that were not asked for.")
@options.study_file
@click.argument("words", metavar="FILE... | NAME=VALUE...", nargs=-1, required=True)
@click.option(
    "--value",
    multiple=True,
    metavar="[NAME=]VALUE",
    help='The result at NAME=VALUE..., or "failed".',
)
@options.measurements
@click.option("--again", is_flag=True, help="Add a table whose results are in the study already.")
@options.table
@options.as_json
def add(
    path: Path,
    words: tuple[str, ...],
    value: tuple[str, ...],
    noise: tuple[str, ...],
    constraints: tuple[str, ...],
    info: tuple[str, ...],
    again: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Add this task's earlier results: from tables, all or none, or one with --value."""
    study = files.open_study(path)
    if value:
        point = options.settings(study.space, words)
        trial = study.add(
            point,
            _results(value),
            **options.measured(noise, constraints, info),
        )
        _acknowledge(study, trial, as_json)
    elif noise or constraints or info or ("=" in words[0] and not Path(words[0]).exists()):
        raise click.UsageError("Give the result with --value.")
    else:
        _add_tables(study, list(words), reading, again, as_json)


def _add_tables(
    study: Study, sources: list[str], reading: dict[str, Any], again: bool, as_json: bool
) -> None:
    first = len(study.trials)
    report = study.add_table(sources, again=again, **options.reader_options(study.space, reading))
    if not report.kept:
        raise ValueError(f"No row of {', '.join(sources)} has a result.")
    _warn_if_outside(study, range(first, first + report.kept))
    if as_json:
        facts = {"added": report.kept, "skipped": report.dropped, "partial": report.partial}
        output.print_json(facts | {"notes": report.notes})
    else:
        click.echo(output.in_shell_terms(str(report)))


@click.command(short_help="Forget trials without blaming their region.")
@options.study_file
@click.argument("numbers", metavar="NUMBER...", type=int, nargs=-1, required=True)
@click.option("--correct", is_flag=True, help="Drop a trial that has a result, on purpose.")
@options.as_json
def drop(path: Path, numbers: tuple[int, ...], correct: bool, as_json: bool) -> None:
    """Forget trials that will not be run, or that went wrong for reasons of their own."""
    dropped = files.open_study(path).drop_batch(numbers, correct=correct)
    if as_json:
        output.print_json(dropped)
    else:
        click.echo(f"Dropped {', '.join(str(trial.number) for trial in dropped)}.")


def _results(words: Sequence[str]) -> Any:
    found = options.numbers(words, "The result", _value)
    return found[-1] if isinstance(found, list) else found


def _value(text: str, what: str) -> float:
    if text.strip().lower() in ("failed", "fail"):
        return math.nan
    return options.number(text, f'{what}, unless it is "failed",')


def _warn_if_outside(study: Study, numbers: Iterable[int]) -> None:
    """It is allowed, but it may be 800 typed for 80."""
    trials, space, outside = study.trials, study.space, {}
    rules, encoding = Rules(space, study.rules), Encoding(space)
    for number in numbers:
        for rule in rules.broken_by(encoding.codes([trials[number].params])[0]) if rules else ():
            outside[number] = f"breaks the rule {rule!r}"
        for name, value in trials[number].params.items():
            if name in space and not space[name].contains(value):
                outside[number] = f"({name} = {output.shown(value)}) lies outside the bounds"
    if outside:
        first = min(outside)
        others = f", as do {len(outside) - 1} more" if len(outside) > 1 else ""
        output.complain(
            "Warning",
            f"Trial {first} {outside[first]}{others}. Such a trial "
            "informs the model, but never counts as the best.",
        )


def _acknowledge(study: Study, trial: Trial, as_json: bool) -> None:
    _warn_if_outside(study, [trial.number])
    if as_json:
        output.print_json(trial)
        return
    standing = ""
    if is_ended_by_report(trial):
        advice = "It takes a result only with --correct."
        click.echo(f"Trial {trial.number} has {trial.state} on a report. {advice}")
        return
    if len(study.objectives) > 1:
        standing = " It is on the front." if trial in study.pareto else ""
    elif not study.has_objective_site and (best := study.best):  # the most successes mean little
        standing = f" The best is {output.result(best)}, in trial {best.number}."
    click.echo(f"Trial {trial.number}: {output.result(trial)}.{standing}")
