"""`status`, `export`, `plot` and `html`: the commands that only look."""

import sys
from collections import Counter
from pathlib import Path

import click
import numpy as np

from bayeszoo.bo.analysis import wording
from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.wording import Digits, beyond_threshold, expectation, tally, trial_faults
from bayeszoo.bo.cli import files, options, output
from bayeszoo.bo.objective import in_words

_LATEST = 10
_PICTURES = (
    "overview",
    "progress",
    "front",
    "curves",
    "importance",
    "interactions",
    "slices",
    "contours",
    "triangle",
    "limits",
    "leave-one-out",
    "history-help",
)
_objective = click.option("--objective", metavar="NAME", help="Look at this one outcome.")


@options.command(short_help="Show the best, the latest and the pending trials.")
@options.study_file
@click.option("--recommend", is_flag=True, help="Also ask the model which trial is really best.")
@click.option("--importance", is_flag=True, help="Also say which parameters matter.")
@click.option("--headroom", is_flag=True, help="Also say what more trials could still gain.")
@options.fixed
@_objective
@options.as_json
def status(
    path: Path,
    recommend: bool,
    importance: bool,
    headroom: bool,
    fixed: tuple[str, ...],
    objective: str | None,
    as_json: bool,
) -> None:
    """Show the best result or the front, the latest results, and the trials that are pending.

    With --fixed, the model recommends a point that has those values.
    """
    whole = files.open_study(path)
    study = whole if objective is None else whole.only(objective)
    model, trials, advice = study.model_name, study.trials, None
    counts, is_one = Counter(trial.state for trial in trials), len(study.objectives) == 1
    pending = [trial for trial in trials if trial.state == "pending"]
    if recommend := recommend or bool(fixed) or (is_one and study.has_objective_site):
        advice = study.recommend(fixed=options.settings(study.space, fixed))
    shares = study.importance().sort_values("total", ascending=False) if importance else None
    room = study.headroom() if headroom else None
    front, cost = study.pareto, study.cost if isinstance(study.cost, str) else None
    if as_json:
        states = ("complete", "failed", "pending", "queued", "dropped")
        standing = {"direction": study.direction, "best": study.best} if is_one else {}
        reference = Front(study.objectives, study.eligible).reference()
        causes = {
            trial.number: beyond_threshold(study.objectives, trial) for trial in study.eligible
        }
        output.print_json(
            {"direction": None, "best": None, **standing, **output.problem(study), "model": model}
            | {"counts": dict.fromkeys(states, 0) | counts, "pending": pending}
            | {"pareto": front, "hypervolume": study.hypervolume()}
            | {"hypervolume_is_estimate": Front(study.objectives, front).is_estimated(reference)}
            | {
                "ineligible": study.ineligible,
                "spent": float(np.nansum(wording.costs(whole.trials, cost))) if cost else None,
            }
            | {"of_no_interest": {number: cause for number, cause in causes.items() if cause}}
            | ({"recommended": advice and vars(advice)} if recommend else {})
            | ({} if shares is None else {"importance": shares.to_dict("index")})
            | ({"headroom": vars(room)} if room else {})
        )
        return
    click.echo(
        f"{path}: {in_words(study.objectives)} with {model}; {tally(trials) or 'no trials yet'}."
    )
    output.print_limits(study)
    for sentence in wording.spending(whole.trials, cost, whole.units) if cost else ():
        click.echo(sentence)
    if not (advice and study.has_objective_site):
        output.print_best(study, front)
    for sentence in trial_faults(study.ineligible):
        click.echo(sentence)
    if advice:
        which = "an untried point" if advice.number is None else f"trial {advice.number}"
        which += "" if is_one else ", the best compromise by weight"
        expected = expectation(advice, is_limited=bool(study.constraints))
        click.echo(f"Recommended: {which}, expected to give {expected}")
        output.print_point(Digits(study.space, ()), advice.params)
    if room:
        results = Front(study.objectives, study.eligible)
        click.echo(wording.whether_to_go_on(room, results, study.units))
    if shares is not None:
        click.echo("\nShares of the variance:")
        output.print_table(
            [["", "alone", "total", "95%"]]
            + [
                [name, f"{main:.0%}", f"{total:.0%}", f"{lower:.0%} to {upper:.0%}"]
                for name, main, total, lower, upper in shares.itertuples()
            ]
        )
    if finished := [trial for trial in trials if trial.state in ("complete", "stopped", "failed")]:
        click.echo("\nLatest results:")
        output.print_trials(study, finished[-_LATEST:], results=True)
    if pending:
        click.echo("\nPending:")
        output.print_trials(study, pending, results=any(trial.outcomes for trial in pending))


@options.command(short_help="Write the trials as CSV, xlsx or JSON.")
@options.study_file
@click.option("-o", "--output", "target", type=options.FILE, help="Write a new CSV or xlsx file.")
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

    from bayeszoo.bo.study.bench import bench_sheet
    from bayeszoo.bo.study.frame import with_units
    from bayeszoo.bo.tables import write_table

    if target:
        files.check_table(target, force=force)
    if pending:
        table = bench_sheet(study, study.to_sheet(trials))
    else:
        table = with_units(study.to_frame(), study.space, study.units)
    write_table(table, target or sys.stdout, study.space)
    if target:
        click.echo(f"Saved {target}.")


@options.command(short_help="Write one page to share.")
@options.study_file
@click.option(
    "-o", "--output", "target", type=options.FILE, help="[default: STUDY's name, with .html]"
)
@click.option("--title", help="The heading. [default: one that names the objectives]")
@click.option("--full-fit", is_flag=True, help="Check the chains' health by a full fit.")
def html(path: Path, target: Path | None, title: str | None, full_fit: bool) -> None:
    """Save a page that needs no network, in the place of any earlier one of that name."""
    study, target = files.open_study(path), (target or path.with_suffix(".html")).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The page's name must end in .html, but it is {target}.")
    files.check_output(target, force=True)
    study.to_html(target, title=title, full_fit=full_fit)
    click.echo(f"Saved {target}.")


@options.command(short_help="Draw what the study has found.")
@options.study_file
@click.option(
    "-o",
    "--output",
    "target",
    type=options.FILE,
    help="A .png, .pdf or .svg file. [default: STUDY's name, with .png]",
)
@click.option("--kind", type=click.Choice(_PICTURES), default="overview", show_default=True)
@_objective
def plot(path: Path, target: Path | None, kind: str, objective: str | None) -> None:
    """Save a picture of the study, in the place of any earlier one of that name."""
    study, target = files.open_study(path), (target or path.with_suffix(".png")).expanduser()
    study = study if objective is None else study.only(objective)
    if target.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"The picture's name must end in .png, .pdf or .svg, but it is {target}.")
    files.check_output(target, force=True)
    models = study.model if len(study.objectives) > 1 else {"": study.model}
    if kind == "overview" and any(model is None for model in models.values()):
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
        if kind in ("front", "contours", "limits") and len(drawn) > 1:
            rows, columns = canvas.grid_shape(len(drawn))
            figure.set_size_inches(5 * columns, 4 * rows)
        if kind == "slices":
            figure.set_size_inches(canvas.grid_size(len(drawn)))
    files.save_picture(figure, target)
    click.echo(f"Saved {target}.")
