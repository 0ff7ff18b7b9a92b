"""`update`: a running study takes a changed TOML file."""

from pathlib import Path
from typing import Any

import click

from bayeszoo.bo.analysis.wording import tally
from bayeszoo.bo.cli import files, options, output, stating
from bayeszoo.bo.study import changes
from bayeszoo.bo.study.opening import open_study
from bayeszoo.bo.view import StudyView


@options.command(short_help="Change a running study to what its TOML file now says.")
@options.study_file
@click.argument("space_path", metavar="SPACE", type=options.FILE)
@click.option(
    "--earlier",
    multiple=True,
    metavar="NAME=VALUE",
    help="The value that a new parameter had in the trials so far, pending ones too.",
)
@stating.problem
@click.option("--no-candidates", is_flag=True, help="Drop the pool, and search the whole space.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@options.table_layout
@options.as_json
def update(
    path: Path,
    space_path: Path,
    earlier: tuple[str, ...],
    no_candidates: bool,
    dry_run: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Give STUDY the parameters, rules and limits of the TOML file SPACE, and say what changes.

    Every trial is kept, and a sheet that is in the lab can still be told. Rules, constraints or
    a cost that you delete from the file are removed; if the file never had that key, they stay.
    An objective's name or direction cannot change, and nor can a unit.
    """
    if path.suffix.lower() == ".toml":
        raise click.UsageError("The study's file comes first: update study.db space.toml.")
    if no_candidates and given["candidates"]:
        raise click.UsageError("Choose one of --candidates and --no-candidates.")
    files.check_study(path)
    before = open_study(path, {}, strict=False)
    arguments = stating.arguments(space_path, given, before.settings.rule_texts)
    arguments["earlier"] = options.settings(arguments["space"], earlier) or None
    if no_candidates:
        arguments["candidates"] = False
    after = open_study(path, arguments, strict=False, dry_run=True)
    changes.check_no_renaming(before, after)
    changed = changes.changes(before, after)
    study = StudyView(after)
    remarks = list(map(output.written, changes.consequences(before, after)))
    remarks += _kept(study, arguments)
    if changed and not dry_run:  # only now, since `before` follows the file
        open_study(path, arguments, strict=False)

    if as_json:
        output.print_json(
            {"changes": changed, "notes": remarks, "saved": bool(changed) and not dry_run}
            | {"ineligible": study.ineligible, "excluded": changes.strays(after)}
            | output.problem(study)
        )
        return
    if not changed:
        click.echo(f"Nothing changes in {path}.")
    else:
        click.echo(f"This would change in {path}:" if dry_run else f"Updated {path}:")
    for sentence in changed:
        click.echo(f"  {sentence}")
    if changed and study.trials:
        click.echo(f"Every trial is kept: {tally(study.trials)}.")
    for sentence in remarks:
        click.echo(sentence)
    if before.settings.space != study.space:
        stating.print_carried(study)


def _kept(study: StudyView, arguments: dict[str, Any]) -> list[str]:
    """What stays although the file does not state it, as it came from an option or Python."""
    cost = [study.cost] if isinstance(study.cost, str) else []
    held = {
        "rule_texts": (study.rules, "rules = []"),
        "constraints": (study.constraints, "constraints = []"),
        "cost": (cost, "cost = false"),
    }
    return [
        f"The study keeps {', '.join(map(repr, texts))}, which the file does not state. To remove "
        f"that, write {line} at the top of the file."
        for key, (texts, line) in held.items()
        if texts and arguments[key] is None
    ]
