"""`status`, `export` and `plot`: the commands that only look."""

import sys
from collections import Counter
from pathlib import Path

import click

from bayeszoo.bo.cli import files, options, output

_LATEST = 10
_PICTURES = ("overview", "progress", "interactions", "slices", "leave-one-out", "history-help")


@click.command(short_help="Show the best, the latest and the pending trials.")
@options.study_file
@click.option("--recommend", is_flag=True, help="Also ask the model which trial is really best.")
@options.as_json
def status(path: Path, recommend: bool, as_json: bool) -> None:
    """Show the best result, the latest ones, and the trials that are still pending."""
    study = files.open_study(path)
    model, trials, advice = study.model_name, study.trials, None
    counts = Counter(trial.state for trial in trials)
    pending = [trial for trial in trials if trial.state == "pending"]
    recommend = recommend or study.has_objective_site
    if recommend:
        advice = study.recommend()
    if as_json:
        states = ("complete", "failed", "pending", "queued", "dropped")
        output.print_json(
            {"direction": study.direction, "model": model, "space": study.space.to_json()}
            | {"counts": dict.fromkeys(states, 0) | counts, "best": study.best, "pending": pending}
            | ({"recommended": advice and vars(advice)} if recommend else {})
        )
        return
    tally = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
    click.echo(f"{path}: {study.direction} with {model}; {tally or 'no trials yet'}.")
    if not (advice and study.has_objective_site):
        output.print_best(study.best)
    if advice:
        interval = f"{output.shown(advice.lower)} to {output.shown(advice.upper)}"
        expected = f"expected to give {output.shown(advice.mean)} (95%: {interval})"
        click.echo(f"Recommended: trial {advice.number}, {expected}")
        output.print_table(list(advice.params.items()), indent="  ")
    if finished := [trial for trial in trials if trial.state in ("complete", "failed")]:
        click.echo("\nLatest results:")
        output.print_trials(study.space, finished[-_LATEST:], results=True)
    if pending:
        click.echo("\nPending:")
        output.print_trials(study.space, pending)


@click.command(short_help="Write the trials as CSV or JSON.")
@options.study_file
@click.option("-o", "--output", "target", type=options.FILE, help="Write CSV to a new file.")
@click.option("--pending", is_flag=True, help="Only the pending trials, as a sheet to fill in.")
@options.force
@options.as_json
def export(path: Path, target: Path | None, pending: bool, force: bool, as_json: bool) -> None:
    """Print every trial as CSV, which 'add', 'tell' and 'learn' read back."""
    if target and as_json:
        raise click.UsageError("--json prints to standard output, so leave --output out.")
    study = files.open_study(path)
    trials = [trial for trial in study.trials if trial.state == "pending" or not pending]
    if as_json:
        output.print_json(trials)
        return

    from bayeszoo.bo.tables import write_csv

    if target:
        files.check_output(target, force=force)
    write_csv(study.to_sheet(trials) if pending else study.to_frame(), target or sys.stdout)
    if target:
        click.echo(f"Saved {target}.")


@click.command(short_help="Draw what the study has found.")
@options.study_file
@click.option(
    "-o",
    "--output",
    "target",
    type=options.FILE,
    help="A .png, .pdf or .svg file. [default: STUDY's name, with .png]",
)
@click.option("--kind", type=click.Choice(_PICTURES), default="overview", show_default=True)
def plot(path: Path, target: Path | None, kind: str) -> None:
    """Save a picture of the study, in the place of any earlier one of that name."""
    study, target = files.open_study(path), (target or path.with_suffix(".png")).expanduser()
    if target.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"The picture's name must end in .png, .pdf or .svg, but it is {target}.")
    files.check_output(target, force=True)
    if kind == "overview" and study.model is None:
        output.complain("Warning", "The model is a function of yours, so only progress is drawn.")
        kind = "progress"

    from matplotlib.figure import Figure

    from bayeszoo.bo import plots
    from bayeszoo.bo.plots import canvas

    figure = Figure(figsize=(7, 5.5), layout="constrained")
    if kind == "overview":
        plots.overview(study, figure=figure)
    else:
        drawn = getattr(plots, kind.replace("-", "_"))(study, ax=figure.add_subplot())
        if kind == "slices":
            figure.set_size_inches(canvas.grid_size(len(drawn)))
    files.save_picture(figure, target)
    click.echo(f"Saved {target}.")
