"""The options with which `init` and `update` add to what a TOML file states."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from bayeszoo.bo.cli import options, output
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import blaming
from bayeszoo.bo.space_file import SpaceLike
from bayeszoo.bo.study.stating import with_space
from bayeszoo.bo.view import StudyView

problem = options.together(
    click.option(
        "--objective",
        "objectives",
        multiple=True,
        metavar="NAME=GOAL",
        help="A result, with its direction or its target. Repeat for several.",
    ),
    click.option("--rule", "rules", multiple=True, metavar="TEXT", help="Such as 'a + b <= 1'."),
    click.option(
        "--constraint",
        "constraints",
        multiple=True,
        metavar="TEXT",
        help="A limit on an outcome, such as 'impurity <= 2'.",
    ),
    click.option("--cost", metavar="NAME", help='The outcome to spend little of, or "duration".'),
    click.option("--candidates", type=options.FILE, help="A table; only its rows are suggested."),
)


def arguments(
    space: SpaceLike, given: Mapping[str, Any], stored_rules: Sequence[str] = ()
) -> dict[str, Any]:
    """Those of `open_study`, from a space and the options of `problem` and `table_layout`."""
    flags = {
        "objectives": options.objectives(given["objectives"]) or None,
        "rule_texts": list(given["rules"]) or None,
        "constraints": list(given["constraints"]) or None,
        "cost": given["cost"],
    }
    found = with_space(space, flags)
    rules = stored_rules if found["rule_texts"] is None else found["rule_texts"]
    path = given["candidates"]
    return found | {"candidates": path and points(path, found["space"], rules, given)}


def points(
    path: Path,
    space: Space,
    rules: Sequence[str],
    given: Mapping[str, Any],
    names_unused: bool = True,
) -> list[Params]:
    """A table's rows. What the reader has to remark goes to standard error."""
    from bayeszoo.bo.tables.pool import read_pool

    reading = options.reader_options(space, given)
    rows, report = read_pool(path, space, rules, names_unused, **reading)
    for remark in output.report_lines(report)[1:]:
        output.complain("Warning", remark.strip())
    found = []
    for row in rows:
        with blaming(row.where):
            found.append(space.clean(row.params))
    return found


def print_carried(study: StudyView) -> None:
    """What each learned model carries over to the study's space, if that is not its own."""
    if "LearnedModel" not in study.model_name:  # to load any other would only cost time
        return
    models = study.model
    for model in models.values() if isinstance(models, Mapping) else [models]:
        if hasattr(model, "for_space") and (model.origin or model.space) != study.space:
            click.echo(model.for_space(study.space).report.carried)
