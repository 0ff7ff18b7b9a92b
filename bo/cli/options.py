"""The arguments that several commands share, and the user's text as values."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from bayeszoo.bo.cli.output import complain
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.space import Choice, Parameter, Params
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.spelling import caseless
from bayeszoo.bo.study.study import Study
from bayeszoo.bo.trial import DIRECTIONS, is_numeric

Command = Callable[..., None]
FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
DIRECTION = click.Choice(DIRECTIONS, case_sensitive=False)

study_file = click.argument("path", metavar="STUDY", type=FILE)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
force = click.option("--force", is_flag=True, help="Replace the output file, unless it is a study.")


class _StrictCommand(click.Command):
    """It refuses a second value for an option that takes one. Click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if count > 1 and takes_one:
                raise click.UsageError(f"Give {option.opts[-1]} only once.", ctx)
        return super().parse_args(ctx, args)


command = partial(click.command, cls=_StrictCommand)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


measurements = together(
    click.option(
        "--value",
        multiple=True,
        metavar="[NAME=]VALUE",
        help='A number, or "failed". Repeat for several outcomes.',
    ),
    click.option(
        "--noise",
        multiple=True,
        metavar="[NAME=]SD",
        help="An outcome's standard deviation, if known.",
    ),
    click.option(
        "--constraint",
        "constraints",
        metavar="[NAME=]VALUE",
        multiple=True,
        help="A margin, at most 0 if it is met, for a limit that the study does not state.",
    ),
    click.option(
        "--info",
        multiple=True,
        metavar="NAME=VALUE",
        help="Anything else to keep with the result, such as shown=200. Repeat for several.",
    ),
)
table_layout = together(
    click.option("--column", nargs=2, multiple=True, metavar="HEADER NAME", help="Map a header."),
    click.option("--ignore", multiple=True, metavar="HEADER", help="Ignore a column."),
    click.option(
        "--label",
        nargs=3,
        multiple=True,
        metavar="NAME TEXT VALUE",
        help="Read TEXT in the column NAME as VALUE.",
    ),
    click.option("--sheet", metavar="NAME", help="The one sheet to read from a workbook."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The mark in 1,234."),
    click.option("--encoding", metavar="NAME", help="Of text files. [default: detected]"),
)
fixed = click.option(
    "--fixed", multiple=True, metavar="NAME=VALUE", help="A value that is given, and not chosen."
)
table = together(
    click.option("--objective", metavar="HEADER", help="The column of results. [default: value]"),
    table_layout,
)


def reader_options(space: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `table`, as the reader's keyword arguments."""
    _check_once([header for header, _ in given["column"]] + [*given["ignore"]], "The header")
    _check_once([(name, text) for name, text, _ in given["label"]], "The label")
    values: dict[str, dict[str, Any]] = {}
    for name, text, value in given["label"]:
        if name in space:
            value = setting(space[name], name, value)
        else:  # the objective, or a parameter that only the files know
            with suppress(ValueError):
                value = float(value)
        values.setdefault(name, {})[text] = value
    columns = dict(given["column"]) | dict.fromkeys(given["ignore"])
    plain = {n: given[n] for n in ("objective", "sheet", "decimal", "encoding") if n in given}
    return plain | {"columns": columns, "values": values}


def _check_once(names: Sequence[object], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{what} {name!r} is given twice.")


def number(text: str, what: str) -> float:
    try:
        return float(text)
    except ValueError:
        hint = " Write decimals with a point." if "," in text else ""
        raise ValueError(f"{what} must be a number, but it is {text!r}.{hint}") from None


def result(text: str, what: str) -> float:
    if text.strip().lower() in ("failed", "fail"):
        return math.nan
    return number(text, f'{what}, unless it is "failed",')


def numbers(words: Sequence[str], what: str, read: Callable[[str, str], float] = number) -> Any:
    """`NAME=NUMBER` words as a dictionary, and plain numbers as a list; None if there is none."""
    pairs = [word.rpartition("=") for word in words]
    if not any(equals for _, equals, _ in pairs):
        return [read(word, what) for word in words] or None
    found = {name: read(text, f"{what} {name!r}") for name, _, text in pairs if name}
    if len(found) < len(words):
        raise ValueError(f"Give each of {list(words)} a name of its own, as NAME=VALUE.")
    return found


def by_outcome(
    words: Sequence[str], study: Study, what: str, read: Callable[[str, str], float] = number
) -> Any:
    """One plain number, or else a dictionary, in which a plain one is the objective's; or None."""
    plain, names = [word for word in words if "=" not in word], list(study.objectives)
    found = numbers([word for word in words if "=" in word], what, read)
    if not plain:
        return found
    value, unnamed = read(plain[0], what), [name for name in names if name not in (found or ())]
    if len(plain) > 1 or not unnamed or (len(names) > 1 and not math.isnan(value)):
        advice = f"as NAME=VALUE, for any of {', '.join(study.outcomes)}"
        raise ValueError(f"{what} is given as {' and '.join(words)}. Give each once, {advice}.")
    return dict.fromkeys(unnamed, value) | found if found else value


def measured(
    noise: Sequence[str], constraints: Sequence[str], words: Sequence[str], study: Study
) -> dict[str, Any]:
    """The options of `measurements`, as the keyword arguments of `tell`."""
    try:
        sds, limits = by_outcome(noise, study, "The noise"), numbers(constraints, "The constraint")
    except ValueError as error:
        raise click.UsageError(str(error), click.get_current_context()) from None
    return {"noise": sds, "constraints": limits, "info": info(words, study)}


def objectives(words: Sequence[str]) -> dict[str, Objective]:
    """`NAME=DIRECTION` or `NAME=TARGET` words."""
    found = {}
    for name, _, goal in (word.rpartition("=") for word in words):
        if not name or name in found:
            raise ValueError(f"Give each objective once, as in yield=maximize, not {list(words)}.")
        if goal.lower() in DIRECTIONS:
            found[name] = Objective(goal.lower())
        else:
            found[name] = Objective(
                target=number(goal, f"Unless it is a direction, the target of {name!r}")
            )
    return found


def setting(parameter: Parameter, name: str, text: str) -> object:
    """An option is written as in JSON or as it is printed, so `1` and `"1"` stay apart."""
    what = f"Parameter {name!r}"
    if not isinstance(parameter, Choice):
        is_long = re.fullmatch(r"\s*[+-]?\d{16,300}\s*", text)  # too long for a float
        return parameter.clean(int(text) if is_long else number(text, what), what)
    printed = [option for option in parameter.options if str(option) == text]
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if json.dumps(value) == text or not printed:  # the label "1.10" is not the option 1.1
            return parameter.clean(value, what)
    if len(printed) == 1:
        return printed[0]
    alike = [option for option in parameter.options if caseless(str(option)) == caseless(text)]
    if len(alike) == 1:  # but letter case may matter, as in Co and CO
        complain("Warning", f"{what}: {text!r} is read as its option {alike[0]!r}.")
        return alike[0]
    return parameter.clean(text, what)


def info(pairs: Sequence[str], study: Study) -> dict[str, Any] | None:
    """`NAME=VALUE` words, in the light of what the study holds or needs under those names."""
    _check_once([pair.partition("=")[0] for pair in pairs], "--info")
    found: dict[str, Any] = {}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not equals:
            raise ValueError(f"Expected NAME=VALUE, but got {name!r}.")
        kinds = {is_numeric(trial.info[name]) for trial in study.trials if name in trial.info}
        found[name] = _info_value(text, kinds == {True} or name in study.needed_info)
    return found or None


def _info_value(text: str, is_among_numbers: bool) -> object:
    """The lot 1.10 is not 1.1. Such a spelling is a number only among numbers."""
    try:
        value = json.loads(text.lower())
    except (ValueError, RecursionError):
        return text
    if not isinstance(value, int | float) or (isinstance(value, float) and math.isinf(value)):
        return text
    return value if json.dumps(value) == text.lower() or is_among_numbers else text


def settings(space: Mapping[str, Parameter], pairs: Sequence[str]) -> Params:
    """`NAME=VALUE` words as parameters. A name or an option may itself hold `=`."""
    point: Params = {}
    for pair in pairs:
        name = max((name for name in space if pair.startswith(f"{name}=")), key=len, default=None)
        if name is None:
            if "=" not in pair:
                raise ValueError(f"Expected NAME=VALUE, but got {pair!r}.")
            name = pair.partition("=")[0]
            raise ValueError(f"Unknown parameter {name!r}.{did_you_mean(name, space)}")
        if name in point:
            raise ValueError(f"Parameter {name!r} is given twice.")
        point[name] = setting(space[name], name, pair[len(name) + 1 :])
    return point
