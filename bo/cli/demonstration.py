"""`demo`: the whole job on a built-in test function."""

from pathlib import Path
from typing import Any

import click

from bayeszoo import bo
from bayeszoo.bo.cli import files, output

_PROBLEMS = ("three_hartmann3", "styblinski_tang", "transformed_styblinski_tang", "michalewicz")


@click.command(short_help="Optimise a built-in test function.")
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
    files.cache_compilations()
    folder.mkdir(parents=True, exist_ok=True)

    from matplotlib.figure import Figure

    from bayeszoo.bo import plots
    from bayeszoo.bo.plots.pairs import same_group
    from bayeszoo.bo.problems import PROBLEMS

    function = PROBLEMS[problem]
    names = list(function.space)
    click.echo(f"Minimising {problem} in {budget} evaluations. Compiling takes the first seconds.")
    study = bo.minimize(function, function.space, budget=budget, seed=seed)
    output.print_best(study.best)
    click.echo(f"The true minimum is {function.minimum:.6g}.")

    fit = study.posterior(num_warmup=200, num_samples=200)
    click.echo(f"Found to act together: {_groups_text(_groups(same_group(fit)))}")
    truth = [[names[index] for index in group] for group in function.groups or ()]
    click.echo(f"Truly acting together: {_groups_text(truth)}")
    click.echo(f"Chains: {fit.posterior.attrs['health']}")
    target = folder / f"{problem}.png"
    plots.overview(study, posterior=fit, figure=Figure()).savefig(target)
    click.echo(f"Saved {target}.")


def _groups(chances: Any) -> list[list[str]]:
    """Parameters that are linked by chances above one half."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(chances.to_numpy() > 0.5)
    return [list(chances.index[labels == label]) for label in range(count)]


def _groups_text(groups: list[list[str]]) -> str:
    return ", ".join(f"({' '.join(group)})" for group in groups if len(group) > 1) or "none"
