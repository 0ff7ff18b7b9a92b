"""`ask` and `enqueue`: the next trials, as a table, as JSON or as a sheet to fill in."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

import click

from bayeszoo.bo.cli import files, options, output
from bayeszoo.bo.storage.interrupts import uninterrupted
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import label_of
from bayeszoo.inference.runtime import background


@options.command(short_help="Suggest the next trials.")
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

    Beside each trial stand what the models expect of it, and why it was suggested.

    If it is interrupted, or cannot write the sheet, it takes them back. The exit status is 3
    if no untried point is left.
    """
    if as_csv and as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    if target:
        files.check_table(target, force=force)
    study = files.open_study(path)
    held = options.settings(study.space, fixed)
    with _termination_as_interrupt(), _taking_back(study) as undelivered:
        undelivered += (trials := study.ask_batch(count, fixed=held, shared=shared))
        background.call_off()  # this process will make no other ask
        if target or not as_json:
            from bayeszoo.bo.study.bench import bench_sheet

            sheet = bench_sheet(study, study.to_sheet(trials))
        if target or as_csv:
            from bayeszoo.bo.tables import write_table

            with uninterrupted():  # once the sheet exists, its trials stay
                write_table(sheet, target or sys.stdout, study.space)
                sys.stdout.flush()
                undelivered.clear()
        if as_json:
            output.print_json(trials)
    if len(trials) < count:
        output.complain("Warning", f"Of the {count} points asked for, {len(trials)} were left.")
    for trial in trials:
        if trial.note:
            output.complain("Warning", f"Trial {trial.number}: {trial.note}")
    if not as_json and (target or not as_csv):
        from bayeszoo.bo.tables.headers.names import explanations

        output.print_trials(study, trials, more=output.explained(sheet[explanations(list(sheet))]))
        if target:
            names = [repr(label_of(study, name)) for name in trials[0].awaited]
            columns = f"column{'s' * (len(names) > 1)} {', '.join(names)}"
            click.echo(f"Fill in the {columns} of {target}, then tell that file.")


@contextmanager
def _taking_back(study: Study) -> Iterator[list[Trial]]:
    """After an error or an interruption, the trials in the list are withdrawn."""
    undelivered: list[Trial] = []
    first = len(study.trials)
    try:
        yield undelivered
    except BaseException:
        with suppress(OSError):  # the full disk may be the study's too
            study.withdraw(undelivered)
        if left := sum(trial.state == "pending" for trial in study.trials[first:]):
            advice = "'bayeszoo export --pending' gives their sheet."
            output.complain("Warning", f"{left} new trials are pending. {advice}")
        raise


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """`kill` and `timeout` act as Ctrl-C does, and do not end the process at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)  # it waits for the end of a transaction
        (handler if callable(handler) else signal.default_int_handler)(number, frame)

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@options.command(short_help="Have a coming ask return a point of yours.")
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
