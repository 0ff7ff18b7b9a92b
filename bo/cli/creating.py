"""`init` and `learn`: the commands that make a study and a model."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from bayeszoo import bo
from bayeszoo.bo import stored_model
from bayeszoo.bo.cli import files, options, output, stating
from bayeszoo.bo.objective import Objective, in_words
from bayeszoo.bo.settings import ACQUISITIONS, DEFAULT_MODEL, SCALINGS
from bayeszoo.bo.space_file import read_problem
from bayeszoo.bo.study.opening import open_study
from bayeszoo.bo.study.stating import joined
from bayeszoo.bo.view import StudyView


@options.command(short_help="Create a study from a space in TOML.")
@options.study_file
@click.argument("space_path", metavar="[SPACE]", type=options.FILE, required=False)
@click.option(
    "--direction", type=options.DIRECTION, metavar="minimize|maximize", help="[default: minimize]"
)
@stating.problem
@click.option(
    "--model",
    default=DEFAULT_MODEL,
    show_default=True,
    metavar="NAME|FILE",
    help="A model of the gallery, such as AdditiveGP, GP, SaasGP, BayesianNet, RobustGP, RateGP or "
    "CountGP; a pretrained one, such as xgboost; or a file from 'bayeszoo learn'.",
)
@click.option("--seed", type=click.IntRange(0), help="Makes the suggestions repeatable.")
@click.option("--acquisition", type=click.Choice(ACQUISITIONS), help="[default: log_ei]")
@click.option("--scaling", type=click.Choice(SCALINGS), help="[default: the model's]")
@click.option("--initial-trials", type=click.IntRange(0), help="Results before the model starts.")
@click.option("--repeats", is_flag=True, help="Let a point be suggested again.")
@options.table_layout
@options.as_json
def init(path: Path, space_path: Path | None, model: str, as_json: bool, **given: Any) -> None:
    """Create the file STUDY, with the parameters in the TOML file SPACE.

    A learned model brings its own space and direction. Otherwise SPACE has one table for each
    parameter, and may have rules, constraints, a cost and objectives:

    \b
      rules = ["temp + 5 * hours <= 100"]
      constraints = ["impurity <= 2"]
      cost = "price"        # or "duration"
      units = { impurity = "%" }
      [objectives]
      yield = "maximize"
      waste = { direction = "minimize", threshold = 5, weight = 0.5 }
      [temp]
      type = "float"        # or "int"; also log = true, or step = 5
      low = 20
      high = 80
      unit = "°C"
      [hours]
      type = "levels"
      values = [1, 2, 6]
      [solvent]
      type = "choice"
      options = ["water", "DMSO"]
      descriptors = "solvents.csv"   # optional: numbers that describe each option
    """
    if path.suffix.lower() == ".toml":
        raise click.UsageError("The study's file comes first: init study.db space.toml.")
    if path.expanduser().exists():
        raise FileExistsError(f"{path} exists, and init never replaces a file.")
    files.prepare_jax()
    chosen = stored_model.named(model, Path())
    if not space_path and isinstance(chosen, str):
        raise click.UsageError("Missing argument 'SPACE'.")
    arguments = stating.arguments(space_path or chosen.space, given)
    if not arguments["objectives"] and (name := getattr(chosen, "objective", None)):
        arguments["objectives"] = {name: Objective()}
    names = ("direction", "seed", "acquisition", "scaling", "initial_trials", "repeats")
    arguments |= {key: given[key] for key in names} | {"model": chosen}
    study, pool = _create(path.expanduser(), arguments), arguments["candidates"]
    if as_json:
        facts = {
            "direction": study.direction if len(study.objectives) == 1 else None,
            "seed": study.seed,
        }
        output.print_json({"path": str(path), **facts, **output.problem(study)})
    else:
        among = f", among {len(pool):,} candidates" if pool else ""
        click.echo(
            f"Created {path}, to {in_words(study.objectives)} over {', '.join(study.space)}{among}."
        )
        output.print_limits(study)
        stating.print_carried(study)


def _create(path: Path, arguments: Mapping[str, Any]) -> StudyView:
    files.check_output(path, force=False)
    path.touch(exist_ok=False)  # of two inits at once, one fails here
    try:
        return StudyView(open_study(path, arguments))
    except BaseException:
        path.unlink()
        raise


@options.command(short_help="Learn a model from past runs.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("-o", "--output", "target", type=options.FILE, required=True, help="The model file.")
@click.option("--space", "space_path", type=options.FILE, help="The parameters, in TOML.")
@click.option("--direction", type=options.DIRECTION, metavar="minimize|maximize")
@click.option("--task", multiple=True, metavar="HEADER", help="A column that tells tasks apart.")
@click.option(
    "--held",
    nargs=2,
    multiple=True,
    metavar="TASK NAME=VALUE",
    help="The value of a parameter that a task did not record. [default: inferred]",
)
@click.option("--kind", type=click.Choice(["banner", "ablr"]), default="banner", show_default=True)
@click.option("--steps", type=click.IntRange(1), help="The most training steps to take.")
@click.option("--seed", type=click.IntRange(0), default=0, help="[default: 0]")
@click.option(
    "--objective",
    "named",
    multiple=True,
    metavar="HEADER[=DIRECTION]",
    help="The column of results. For several, repeat it with directions. [default: value]",
)
@options.table_layout
@options.force
@options.as_json
def learn(
    sources: tuple[str, ...],
    target: Path,
    space_path: Path | None,
    named: tuple[str, ...],
    steps: int | None,
    force: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn from past runs, for 'bayeszoo init --model'.

    A SOURCE is a table, a study, an Optuna database or a folder of those. Tables need --space and
    --direction. Without --task, each file or sheet is one task.
    """
    from bayeszoo import inference

    files.check_output(target, force=force)
    if target.exists() and any(Path(s).exists() and target.samefile(s) for s in sources):
        raise FileExistsError(f"{target} is one of the sources. Choose another name.")
    files.prepare_jax()
    problem = read_problem(space_path) if space_path else None
    space, wanted = (problem.space, problem.objectives) if problem else (None, {})
    reading = options.reader_options(space or {}, given)
    reading["rules"] = (problem and problem.rules) or ()
    if any(
        word.rpartition("=")[2].lower() in options.DIRECTION.choices and "=" in word
        for word in named
    ):
        flags = options.objectives(named)
        reading["objectives"] = joined({n: wanted[n] for n in flags if n in wanted}, flags)
    elif len(named) > 1:
        raise click.UsageError("Give several objectives their directions: --objective a=maximize.")
    elif named and named[0] in wanted:
        reading["objectives"] = {named[0]: wanted[named[0]]}
    else:
        reading |= {"objective": named[0]} if named else {"objectives": wanted or None}
    reading |= {"direction": given["direction"], "task": given["task"] or None}
    if given["held"]:
        with warnings.catch_warnings(action="ignore"):  # without a space, the studies record it
            known = space or bo.read_history(list(sources), **reading).space
        reading["held"] = {
            task: options.settings(known, [pair for each, pair in given["held"] if each == task])
            for task, _ in given["held"]
        }
    history = bo.read_history(list(sources), space, **reading)
    if not as_json:
        click.echo(
            f"Tasks: {len(history.tasks):,}. " + "\n".join(output.report_lines(history.report))
        )
    training = None if steps is None else inference.TrainingSettings(steps=steps)
    model = bo.learn(history, kind=given["kind"], seed=given["seed"], settings=training)
    model.save(target)
    if as_json:
        rows = {"kept": history.report.kept, "dropped": history.report.dropped}
        facts = {"path": str(target), "tasks": list(history.tasks), "report": str(model.report)}
        output.print_json(facts | rows)
    else:
        click.echo(f"{model.report}\nSaved {target}.")
