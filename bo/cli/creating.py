"""`init` and `learn`: the commands that make a study and a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bayeszoo import bo
from bayeszoo.bo.cli import files, options, output
from bayeszoo.bo.cli.space_file import Problem, read_problem
from bayeszoo.bo.objective import Objective, Objectives, in_words, pick
from bayeszoo.bo.settings import ACQUISITIONS, DEFAULT_MODEL, SCALINGS
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import blaming, did_you_mean
from bayeszoo.bo.stored_model import built_in


@options.command(short_help="Create a study from a space in TOML.")
@options.study_file
@click.argument("space_path", metavar="[SPACE]", type=options.FILE, required=False)
@click.option(
    "--direction", type=options.DIRECTION, metavar="minimize|maximize", help="[default: minimize]"
)
@click.option(
    "--objective",
    "objectives",
    multiple=True,
    metavar="NAME=GOAL",
    help="A result, with its direction or its target. Repeat for several.",
)
@click.option("--rule", "rules", multiple=True, metavar="TEXT", help="Such as 'a + b <= 1'.")
@click.option(
    "--constraint",
    "constraints",
    multiple=True,
    metavar="TEXT",
    help="A limit on an outcome, such as 'impurity <= 2'.",
)
@click.option("--cost", metavar="NAME", help='The outcome to spend little of, or "duration".')
@click.option(
    "--model",
    default=DEFAULT_MODEL,
    show_default=True,
    metavar="NAME|FILE",
    help="A model of the gallery, such as AdditiveGP, GP, SaasGP, BayesianNet, RobustGP, RateGP or "
    "CountGP; or a file from 'bayeszoo learn'.",
)
@click.option("--seed", type=click.IntRange(0), help="Makes the suggestions repeatable.")
@click.option("--candidates", type=options.FILE, help="A table; only its rows are suggested.")
@click.option("--acquisition", type=click.Choice(ACQUISITIONS), help="[default: log_ei]")
@click.option("--scaling", type=click.Choice(SCALINGS), help="[default: the model's]")
@click.option("--initial-trials", type=click.IntRange(0), help="Results before the model starts.")
@click.option("--repeats", is_flag=True, help="Let a point be suggested again.")
@options.table_layout
@options.as_json
def init(
    path: Path,
    space_path: Path | None,
    model: str,
    objectives: tuple[str, ...],
    rules: tuple[str, ...],
    constraints: tuple[str, ...],
    cost: str | None,
    candidates: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Create the file STUDY, with the parameters in the TOML file SPACE.

    A learned model brings its own space and direction. Otherwise SPACE has one table for each
    parameter, and may have rules, constraints, a cost and objectives:

    \b
      rules = ["temp + 5 * hours <= 100"]
      constraints = ["impurity <= 2"]
      cost = "price"        # or "duration"
      [objectives]
      yield = "maximize"
      waste = { direction = "minimize", threshold = 5, weight = 0.5 }
      [temp]
      type = "float"        # or "int"; also log = true, or step = 5
      low = 20
      high = 80
      [hours]
      type = "levels"
      values = [1, 2, 6]
      [solvent]
      type = "choice"
      options = ["water", "DMSO"]
    """
    if path.suffix.lower() == ".toml":
        raise click.UsageError("The study's file comes first: init study.db space.toml.")
    if path.expanduser().exists():
        raise FileExistsError(f"{path} exists, and init never replaces a file.")
    chosen = _model(model, Path())
    if space_path:
        problem = read_problem(space_path)
    elif not isinstance(chosen, str):
        problem = Problem(chosen.space, {})
    else:
        raise click.UsageError("Missing argument 'SPACE'.")
    if cost and problem.cost not in (None, cost):
        raise ValueError("The file and --cost differ. State the cost in one place.")
    space, wanted = problem.space, _joined(problem.objectives, options.objectives(objectives))
    if space_path:
        wanted = {name: _with_model(name, each, space_path) for name, each in wanted.items()}
    if not wanted and (name := getattr(chosen, "objective", None)):
        wanted = {name: Objective()}
    rules = (*problem.rules, *rules)
    pool = _pool(candidates, space, rules, given) if candidates else None
    names = ("direction", "seed", "acquisition", "scaling", "initial_trials", "repeats")
    arguments = {key: given[key] for key in names} | {"model": chosen, "cost": cost or problem.cost}
    arguments |= {"objectives": wanted or None, "rules": list(rules)}
    arguments["constraints"] = [*problem.constraints, *constraints]
    study = _create(path.expanduser(), space, candidates=pool, **arguments)
    if as_json:
        facts = {
            "direction": study.direction if len(study.objectives) == 1 else None,
            "seed": study.seed,
        }
        output.print_json({"path": str(path), **facts, **output.problem(study)})
    else:
        among = f", among {len(pool):,} candidates" if pool else ""
        click.echo(
            f"Created {path}, to {in_words(study.objectives)} over {', '.join(space)}{among}."
        )
        output.print_limits(study)


def _joined(stated: Objectives, given: Objectives) -> dict[str, Objective]:
    """The file's objectives and the flags'. A flag adds a goal, and never replaces one."""
    found = dict(stated)
    for name, flag in given.items():
        own = found.get(name, flag)
        if (own.direction, own.target) not in ((None, None), (flag.direction, flag.target)):
            raise ValueError(f"The file and --objective differ on {name!r}. State it in one place.")
        found[name] = replace(own, direction=flag.direction, target=flag.target)
    return found


def _with_model(name: str, objective: Objective, space_path: Path) -> Objective:
    """A model's file lies beside the TOML file, and may hold the models of several objectives."""
    if not isinstance(objective.model, str):
        return objective
    with blaming(f"{space_path}, objective {name!r}"):
        model = _model(objective.model, space_path.expanduser().parent)
        return replace(
            objective, model=model[pick(model, name)] if isinstance(model, Mapping) else model
        )


def _model(name: str, folder: Path) -> Any:
    """The name of a built-in model, however it is spelled; or else the model in that file."""
    if name == DEFAULT_MODEL:  # which needs no JAX
        return name
    files.prepare_jax()
    known, plain = list(built_in()), re.sub("[-_]", "", name).lower()
    if found := next((each for each in known if each.lower() == plain), None):
        return found
    if not (file := folder / Path(name).expanduser()).is_file():
        raise ValueError(
            f"The model {name!r} is no file, and none of {', '.join(known)}."
            + did_you_mean(name, known)
        )
    return bo.load_model(file)


def _pool(path: Path, space: Space, rules: Sequence[str], given: dict[str, Any]) -> list[Params]:
    from bayeszoo.bo.tables.pool import read_pool

    rows, report = read_pool(path, space, rules, **options.reader_options(space, given))
    for remark in output.report_lines(report)[1:]:
        output.complain("Warning", remark.strip())
    points = []
    for row in rows:
        with blaming(row.where):
            points.append(space.clean(row.params))
    return points


def _create(path: Path, space: Space, **arguments: Any) -> bo.Study:
    files.check_output(path, force=False)
    path.touch(exist_ok=False)  # of two inits at once, one fails here
    try:
        return bo.Study(space, path=path, **arguments)
    except BaseException:
        path.unlink()
        raise


@options.command(short_help="Learn a model from past runs.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("-o", "--output", "target", type=options.FILE, required=True, help="The model file.")
@click.option("--space", "space_path", type=options.FILE, help="The parameters, in TOML.")
@click.option("--direction", type=options.DIRECTION, metavar="minimize|maximize")
@click.option("--task", multiple=True, metavar="HEADER", help="A column that tells tasks apart.")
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
    reading["rules"] = problem.rules if problem else ()
    if any(
        word.rpartition("=")[2].lower() in options.DIRECTION.choices and "=" in word
        for word in named
    ):
        flags = options.objectives(named)
        reading["objectives"] = _joined({n: wanted[n] for n in flags if n in wanted}, flags)
    elif len(named) > 1:
        raise click.UsageError("Give several objectives their directions: --objective a=maximize.")
    elif named and named[0] in wanted:
        reading["objectives"] = {named[0]: wanted[named[0]]}
    else:
        reading |= {"objective": named[0]} if named else {"objectives": wanted or None}
    history = bo.read_history(
        list(sources), space, direction=given["direction"], task=given["task"] or None, **reading
    )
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
