"""`demo`: the whole job on a built-in test function."""

from itertools import combinations
from pathlib import Path

import click

from bayeszoo import bo
from bayeszoo.bo.cli import files, options, output

_PROBLEMS = ("three_hartmann3", "styblinski_tang", "transformed_styblinski_tang", "michalewicz")


@options.command(short_help="Optimise a built-in test function.")
@click.option(
    "--problem", type=click.Choice(_PROBLEMS), default="three_hartmann3", show_default=True
)
@click.option("--budget", type=click.IntRange(2), default=64, help="Evaluations. [default: 64]")
@click.option("--seed", type=click.IntRange(0), default=0, help="[default: 0]")
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="output",
    show_default=True,
    help="The folder for the plots.",
)
def demo(problem: str, budget: int, seed: int, folder: Path) -> None:
    """Minimise a test function of ten inputs, and discover which of them act together."""
    files.prepare_jax()
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{problem}.png"
    files.check_output(target, force=True)
    click.echo(f"Minimising {problem} in {budget} evaluations. Compiling takes the first seconds.")

    from matplotlib.figure import Figure

    from bayeszoo.bo import plots
    from bayeszoo.bo.problems import PROBLEMS

    function = PROBLEMS[problem]
    names = list(function.space)
    study = bo.minimize(function, function.space, budget=budget, seed=seed)
    output.print_best(study)
    click.echo(f"The true minimum is {function.minimum:.6g}.")

    chance = study.interactions()
    pairs = sorted(combinations(names, 2), key=lambda pair: -chance.loc[pair])
    likely = [f"{a} and {b} ({chance.loc[a, b]:.0%})" for a, b in pairs if chance.loc[a, b] > 0.5]
    possible = [f"{a} and {b}" for a, b in pairs[len(likely) :][:3] if chance.loc[a, b] > 0.3]
    truth = [" ".join(names[i] for i in group) for group in function.groups or () if len(group) > 1]
    click.echo(f"Likely to act together: {', '.join(likely) or 'none'}")
    click.echo(f"Perhaps also: {', '.join(possible) or 'none'}")
    click.echo(f"The true groups: {'; '.join(truth) or 'each input acts alone'}")
    click.echo("A run keeps near its best point, so it may find the minimum before the groups.")
    files.save_picture(plots.overview(study, figure=Figure()), target)
    click.echo(f"Saved {target}.")
