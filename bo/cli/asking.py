"""`ask` and `enqueue`: the next trials, as a table, as JSON or as a sheet to fill in."""

import sys
from pathlib import Path

import click

from bayeszoo.bo.cli import files, options, output


@click.command(short_help="Suggest the next trials.")
@options.study_file
@click.option("-n", "--count", type=click.IntRange(1), default=1, help="How many. [default: 1]")
@click.option("--csv", "as_csv", is_flag=True, help="Print a sheet to fill in and tell.")
@click.option(
    "-o", "--output", "target", type=options.FILE, help="Write it to a new CSV or xlsx file."
)
@options.fixed
@click.option("--shared", multiple=True, metavar="NAME", help="Chosen once for the whole batch.")
@options.force
@options.as_json
def ask(
    path: Path,
    count: int,
    as_csv: bool,
    target: Path | None,
    fixed: tuple[str, ...],
    shared: tuple[str, ...],
    force: bool,
    as_json: bool,
) -> None:
    """Suggest trials. They stay pending until they are told or dropped.

    The exit status is 3 if no untried point is left.
    """
    if as_csv and as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    if target:
        files.check_table(target, force=force)
    study = files.open_study(path)
    trials = study.ask_batch(count, fixed=options.settings(study.space, fixed), shared=shared)
    if len(trials) < count:
        output.complain("Warning", f"Of the {count} points asked for, {len(trials)} were left.")
    for trial in trials:
        if trial.note:
            output.complain("Warning", f"Trial {trial.number}: {trial.note}")

    if target or as_csv:
        from bayeszoo.bo.tables import write_table

        write_table(study.to_sheet(trials), target or sys.stdout)
    if as_json:
        output.print_json(trials)
    elif target or not as_csv:
        output.print_trials(study, trials)
        if target:
            names = list(map(repr, study.objectives))
            columns = f"column{'s' * (len(names) > 1)} {' and '.join(names)}"
            click.echo(f"Fill in the {columns} of {target}, then tell that file.")


@click.command(short_help="Have a coming ask return a point of yours.")
@options.study_file
@click.argument("words", metavar="NAME=VALUE...", nargs=-1, required=True)
@options.as_json
def enqueue(path: Path, words: tuple[str, ...], as_json: bool) -> None:
    """Queue a point. The model chooses the parameters that it leaves out."""
    study = files.open_study(path)
    trial = study.enqueue(options.settings(study.space, words))
    if as_json:
        output.print_json(trial)
    else:
        click.echo(f"Queued trial {trial.number}.")
