"""`tell`, `add` and `drop`: the commands that record what happened."""

import difflib
import re
import warnings
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bayeszoo.bo.analysis.wording import Digits, beyond_threshold, trial_faults
from bayeszoo.bo.cli import files, options, output
from bayeszoo.bo.search.eligibility import unmet_constraint
from bayeszoo.bo.study.recording import is_ended_by_report
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial


# Unknown options are let through so that -0.5 is a value; the command refuses the others itself.
@options.command(short_help="Record results.", context_settings={"ignore_unknown_options": True})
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
    value: tuple[str, ...],
    noise: tuple[str, ...],
    constraints: tuple[str, ...],
    info: tuple[str, ...],
    used: tuple[str, ...],
    correct: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Record the result of trial NUMBER, or those in a sheet from 'bayeszoo ask'.

    VALUE is a number, or "failed"; for several outcomes, write NAME=VALUE for each. They may come
    in parts: the trial stays pending until it has them all.

    A FILE is recorded whole or not at all: a blank result stays pending, edited conditions replace
    the suggested ones, and rows told before are passed over, but for cells that were empty then.
    """
    known = [name for option in tell.params for name in option.opts]
    for word in words:
        if word.startswith("--"):
            near = difflib.get_close_matches(word, known, n=1)
            raise click.NoSuchOption(word, possibilities=near, ctx=click.get_current_context())
    is_number = re.fullmatch(r"-?\d+", words[0]) is not None
    results = (*words[1:], *value)
    if is_number != bool(results) or sum("=" not in word for word in results) > 1:
        raise click.UsageError("Expected a trial's number and its value, or one file.")
    if not is_number and (noise or constraints or info or used):
        raise click.UsageError(
            "In a file, give noise, constraints, info and conditions as columns."
        )
    study = files.open_study(path)
    if is_number:
        before = study.ineligible
        trial = study.tell(
            int(words[0]),
            options.by_outcome(results, study, "The result", options.result),
            **options.measured(noise, constraints, info, study),
            params=options.settings(study.space, used) or None,
            correct=correct,
        )
        _warn_if_ineligible(study, trial, before)
        _acknowledge(study, trial, as_json)
    else:
        _tell_sheet(study, Path(words[0]), reading, correct, as_json)


def _tell_sheet(
    study: Study, sheet: Path, reading: dict[str, Any], correct: bool, as_json: bool
) -> None:
    summary = study.tell_table(
        sheet, correct=correct, **options.reader_options(study.space, reading)
    )
    report = replace(summary.report, partial={})  # an empty condition is as suggested
    if as_json:
        done = {name: value for name, value in vars(summary).items() if name != "report"}
        output.print_json(
            done | {"skipped": report.dropped, "notes": report.notes + report.warnings}
        )
        return
    click.echo(
        f"Told {len(summary.told)}, added {len(summary.added)}, already known "
        f"{len(summary.unchanged)}, still pending {len(summary.pending)}."
    )
    digits = Digits(study.space, ())
    for number, edits in summary.edited.items():
        changes = ", ".join(f"{n} = {digits.parameter(n, value)}" for n, value in edits.items())
        click.echo(f"  Trial {number} now has {changes}.")
    if noted := ", ".join(map(str, summary.noted)):
        click.echo(f"  Kept the notes on trial{'s' * (len(summary.noted) > 1)} {noted}.")
    for remark in output.report_lines(report)[1:]:
        click.echo(remark)
    if not study.has_objective_site:
        output.print_best(study)


@options.command(
    short_help="Record a point of a learning curve, and say whether to go on.",
    context_settings={"ignore_unknown_options": True},
)
@options.study_file
@click.argument("number", type=int)
@click.argument("step")
@click.argument("values", metavar="VALUE...", nargs=-1, required=True)
@options.as_json
def report(path: Path, number: int, step: str, values: tuple[str, ...], as_json: bool) -> None:
    """Record that trial NUMBER stands at VALUE after STEP steps. It prints "continue" or "stop".

    For several objectives, write NAME=VALUE for each. A trial that is told to stop needs no 'tell'.
    """
    study = files.open_study(path)
    reported = options.by_outcome(values, study, "The value", options.result)
    goes_on = study.report(number, options.number(step, "The step"), reported)
    if as_json:
        output.print_json({"continue": goes_on, "state": study.trials[number].state})
    else:
        click.echo("continue" if goes_on else "stop")


@options.command(short_help="Add results that were not asked for.")
@options.study_file
@click.argument("words", metavar="FILE... | NAME=VALUE...", nargs=-1, required=True)
@options.measurements
@click.option("--again", is_flag=True, help="Also add the rows that the study holds already.")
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
        point, before = options.settings(study.space, words), study.ineligible
        trial = study.add(
            point,
            options.by_outcome(value, study, "The result", options.result),
            **options.measured(noise, constraints, info, study),
        )
        _warn_if_ineligible(study, trial, before)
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
    if as_json:
        faults = {number: fault for number, fault in study.ineligible.items() if number >= first}
        facts = {"added": len(study.trials) - first, "skipped": report.dropped}
        output.print_json(
            facts | {"partial": report.partial, "notes": report.notes, "ineligible": faults}
        )
    else:
        click.echo("\n".join(output.report_lines(report)))


@options.command(short_help="Forget trials without blaming their region.")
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


def _is_broken(trial: Trial) -> bool:
    return any(margin > 0 for margin in (trial.constraints or {}).values())


def _warn_if_ineligible(study: Study, trial: Trial, before: Container[int]) -> None:
    """It is allowed, but it may be 800 typed for 80. A new constraint rules out other trials."""
    faults = study.ineligible
    fault = faults.pop(trial.number, None)
    # A cheap run and a broken constraint are a part of the search, and no surprise.
    if fault and study.space.is_top(trial.params) and not _is_broken(trial):
        remark = f"Trial {trial.number} is kept, but cannot be the best, because {fault}."
        warnings.warn(remark, stacklevel=1)  # if the study has said so too, it is shown once
    for sentence in trial_faults({k: cause for k, cause in faults.items() if k not in before}):
        output.complain("Warning", sentence)


def _acknowledge(study: Study, trial: Trial, as_json: bool) -> None:
    if as_json:
        output.print_json(trial)
        return
    if is_ended_by_report(trial):
        advice = "It takes a result only with --correct."
        click.echo(f"Trial {trial.number} has {trial.state} on a report. {advice}")
        return
    standing, digits = "", Digits(study.space, study.trials)
    if trial.state == "pending":
        standing = f" It waits for {', '.join(trial.awaited)}."
    elif _is_broken(trial):
        standing = f" It cannot be the best: {unmet_constraint(trial)}."
    elif cause := beyond_threshold(study.objectives, trial):
        standing = f" It is of no interest: {cause}."
    elif len(study.objectives) > 1 and trial.state == "complete":
        is_on = any(trial.params == member.params for member in output.told_front(study))
        standing = " It is on the front." if is_on else ""
    if len(study.objectives) == 1 and not study.has_objective_site and (best := study.best):
        # With a site "objective", such as a rate, the most successes mean little.
        standing += f" The best is {output.result(digits, best)}, in trial {best.number}."
    click.echo(f"Trial {trial.number}: {output.result(digits, trial)}.{standing}")
