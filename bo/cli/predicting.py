"""`predict`: what the models expect at any points."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayeszoo.bo.analysis.wording import Digits
from bayeszoo.bo.cli import files, options, output, stating
from bayeszoo.bo.space import Params
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.view import label_of, point_faults

if TYPE_CHECKING:
    import pandas as pd


@options.command(short_help="Say what to expect at any points.")
@options.study_file
@click.argument("words", metavar="FILE | NAME=VALUE...", nargs=-1, required=True)
@click.option("-o", "--output", "target", type=options.FILE, help="Write a new CSV or xlsx file.")
@options.force
@options.table_layout
@options.as_json
def predict(
    path: Path,
    words: tuple[str, ...],
    target: Path | None,
    force: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Predict every outcome at one point, or at each row of the table FILE. No trial is started.

    An interval holds 95% of the results that would be measured. The chance is that the point
    meets every limit, noise aside. A point may lie outside the pool, the bounds or the rules.
    """
    import pandas as pd

    from bayeszoo.bo.study.bench import prediction_columns

    if target:
        files.check_table(target, force=force)
    study = files.open_study(path)
    points = _points(study, words, given)
    table, faults = study.predict_outcomes(points), point_faults(study, points)
    unknown = [name for name in study.outcomes if table[name]["mean"].isna().all()]
    if unknown == study.outcomes:
        raise ValueError(f"{path} has no result yet, so there is nothing to predict from.")
    for name in unknown:
        output.complain("Warning", f"{name!r} has no result yet, so it cannot be predicted.")
    expected = pd.DataFrame(prediction_columns(study, table))
    if target:
        _write(study, points, expected, faults, target)
    if as_json:
        output.print_json(
            [
                {"params": point, "chance_feasible": table["chance_feasible"][row]}
                | {"excluded": faults[row]}
                | {name: table[name].loc[row].to_dict() for name in study.outcomes}
                for row, point in enumerate(points)
            ]
        )
    elif target:
        click.echo(f"Saved {target}.")
    else:
        _print(study, points, expected, faults)


def _points(study: Study, words: Sequence[str], given: dict[str, Any]) -> list[Params]:
    file = Path(words[0]).expanduser()
    if "=" in words[0] and not file.is_file():
        return [study.space.clean(options.settings(study.space, words))]
    if len(words) > 1:
        raise click.UsageError("Expected one file, or NAME=VALUE for each parameter.")
    if not (points := stating.points(file, study.space, study.rules, given, names_unused=False)):
        raise ValueError(f"{file} has no row to predict.")
    return points


def _write(
    study: Study,
    points: Sequence[Params],
    expected: "pd.DataFrame",
    faults: Sequence[str | None],
    target: Path,
) -> None:
    from bayeszoo.bo.space.frames import params_frame
    from bayeszoo.bo.study.frame import with_units
    from bayeszoo.bo.tables import write_table
    from bayeszoo.bo.tables.headers.names import own_header

    sheet = with_units(params_frame(study.space, points), study.space, study.units).join(expected)
    if any(faults):
        sheet[own_header("not allowed", study.space)] = [fault or math.nan for fault in faults]
    write_table(sheet, target, study.space)


def _print(
    study: Study, points: Sequence[Params], expected: "pd.DataFrame", faults: Sequence[str | None]
) -> None:
    digits, columns = Digits(study.space, ()), output.explained(expected)
    rows = [[*(label_of(study, name) for name in study.space), *columns, ""]]
    for point, fault, *cells in zip(points, faults, *columns.values(), strict=True):
        values = [digits.parameter(name, point.get(name, "")) for name in study.space]
        rows.append([*values, *cells, f"not allowed: {fault}" if fault else ""])
    output.print_table(rows)
