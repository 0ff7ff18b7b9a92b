"""A search space in TOML: one table for each parameter, and what is wanted of the outcomes."""

import io
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Parameter, Space, labels
from bayeszoo.bo.space.space import KINDS
from bayeszoo.bo.space.units import checked_unit
from bayeszoo.bo.storage.files import PathLike, read_file
from bayeszoo.bo.trial import DIRECTIONS, UNNAMED

SpaceLike = Mapping[str, Parameter] | PathLike  # the parameters by name, or a TOML file

_EXAMPLE = '[temp] with type = "float", low = 20 and high = 80'
# For each key: the types that it may have, and those in words. True is no number here.
_Rule = tuple[tuple[type, ...], str]
_NUMBER = ((int, float), "a number without quotes")
_FLAG = ((bool,), "true or false")
_WHEN = {"when": ((dict,), 'a table such as { kernel = ["poly"] }')}
_UNIT = {"unit": ((str,), 'text in quotes, such as "°C"')}
_RANGE = {"low": _NUMBER, "high": _NUMBER, "step": _NUMBER, "log": _FLAG, "guess": _NUMBER}
_LEVELS = {"values": ((list,), "a list such as [60, 80, 100]"), "log": _FLAG, "guess": _NUMBER}
_CHOICE = {
    "options": ((list,), 'a list such as ["a", "b"]'),
    "guess": ((str, int, float, bool, list, dict), "one of the options"),
    "descriptors": ((str,), 'a file such as "ligands.csv"'),
}
_FIDELITY = {
    **{key: _RANGE[key] for key in ("low", "high", "log")},
    "levels": _LEVELS["values"],
    "incremental": _FLAG,
}
_KEYS: dict[str, Mapping[str, _Rule]] = {
    "levels": _LEVELS | _WHEN,
    "choice": _CHOICE | _WHEN,
    "fidelity": _FIDELITY,
}
_NEEDED = {"levels": ("values",), "choice": ("options",)}
_CALLED = {"int": "An int", "levels": "A list of levels", "objective": "An objective"}
_OBJECTIVE = ["direction", "target", "threshold", "bounds", "weight", "model", "unit"]
_TABLES = ("objectives", "units")  # Every other table is a parameter.
# The keys that stand above the first table, each with an example.
_TOP = {
    "rules": 'rules = ["a + b <= 1"]',
    "constraints": 'constraints = ["impurity <= 2"]',
    "cost": 'cost = "price"',
}


class Problem(NamedTuple):
    """What the file states; None for a key that it leaves out.

    An objective's model is as it was written: a name, or a file's.
    """

    space: Space
    objectives: dict[str, Objective]
    rules: Sequence[str] | None
    constraints: Sequence[str] | None
    cost: str | Literal[False] | None
    units: dict[str, str] | None


def read_problem(path: PathLike) -> Problem:
    """The file at `path`. An error names the parameter and the key at fault."""
    path = Path(path)
    content = io.BytesIO(read_file(path))
    try:
        text = io.TextIOWrapper(content, "utf-8-sig").read()
        tables = tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}" + _culprit(text, error)) from None
    except RecursionError:
        raise ValueError(f"{path} nests its lists or tables too deeply.") from None
    own = [name for name in tables if not _is_parameter(name, tables[name])]
    stated = {name: tables.pop(name) for name in own}
    if not tables:
        raise ValueError(f"{path} holds no parameter. Write a table for each: {_EXAMPLE}.")
    parameters = {}
    for name, table in tables.items():
        with labels.blaming(f"{path}, parameter {name!r}"):
            parameters[name] = _parameter(name, table, path.expanduser().parent)
    with labels.blaming(path):
        space, objectives = Space(parameters), _objectives(stated.pop("objectives", {}))
        units = stated.pop("units", None)
        for key, value in stated.items():
            _check_top(key, value)
        checked = Settings(
            space=space,
            objectives=objectives or {UNNAMED: Objective()},
            rule_texts=stated.get("rules", ()),
            constraints=stated.get("constraints", ()),
            cost=stated.get("cost") or None,
        )
        if units is not None:
            _check_units(units)
    rules = checked.rule_texts if "rules" in stated else None
    constraints = checked.constraints if "constraints" in stated else None
    return Problem(space, objectives, rules, constraints, stated.get("cost"), units)


def _is_parameter(name: str, entry: object) -> bool:
    """One may have the name of a key of ours, such as `cost`. It is then a table with a type."""
    if name in _TABLES:  # among which one may be called "type"
        return isinstance(entry, dict) and str(entry.get("type")).strip().lower() in KINDS
    return name not in _TOP or (isinstance(entry, dict) and "type" in entry)


def _check_units(table: object) -> None:
    """Their names are checked with the study's outcomes, of which the file may state only some."""
    if not isinstance(table, dict):
        raise ValueError('Write [units], and under it a line for each outcome: impurity = "%".')
    for name, unit in table.items():
        if name in _TOP and not isinstance(unit, str):
            raise ValueError(_misplaced(name))
        with labels.blaming(f"The unit of {name!r}"):
            checked_unit(unit)


def _check_top(key: str, value: object) -> None:
    if isinstance(value, dict):
        raise ValueError(
            f"In the place of the table [{key}], write a line such as {_TOP[key]} above the first "
            "table. If it is a parameter, give it a `type`."
        )
    if key == "cost" and _is_direction(value):
        raise ValueError(f'Write cost = "{value}" under [objectives], if it is an objective.')
    if key == "cost" and value is not False and not (isinstance(value, str) and value):
        raise ValueError(
            f'`cost` must name an outcome, such as "price", or be "duration", but it is {value!r}.'
        )


def _is_direction(value: object) -> bool:
    return str(value).strip().lower() in DIRECTIONS


def _objectives(table: object) -> dict[str, Objective]:
    if not isinstance(table, dict):
        raise ValueError('Write [objectives], and under it a line for each: yield = "maximize".')
    found = {}
    for name, entry in table.items():
        if name in _TOP and not isinstance(entry, dict) and not _is_direction(entry):
            raise ValueError(f"{_misplaced(name)} As an objective, it takes minimize or maximize.")
        with labels.blaming(f"Objective {name!r}"):
            fields = dict(entry) if isinstance(entry, dict) else {"direction": entry}
            _check_keys(fields, _OBJECTIVE, "objective")
            if "direction" in fields:
                fields["direction"] = str(fields["direction"]).strip().lower()
            if not isinstance(fields.get("model", ""), str):
                raise ValueError("`model` must be a model's name or a file's, in quotes.")
            found[name] = Objective(**fields)
    return found


def _misplaced(key: str) -> str:
    """TOML puts a line into the table above it, whatever blank lines lie between."""
    return f"Move `{key}` to the top of the file, above the first [table]."


def _culprit(text: str, error: ValueError) -> str:
    """The line, quoted so that a no-break space shows."""
    found = re.search(r"at line (\d+)", str(error))
    if not found:
        return "."
    line = text.split("\n")[int(found[1]) - 1]
    if (name := line.strip("[] \t")) in _TOP and "overwrite" in str(error):
        advice = "Beside a parameter of that name, pass " + argument(name) + " instead of the key."
        return f": {line!r}. " + advice
    return f": {line[:80]!r}."


def _parameter(name: str, table: object, folder: Path) -> Parameter:
    if not isinstance(table, dict):
        if name in ("direction", "seed", "model"):
            raise ValueError("The file takes no such setting. Pass " + argument(name) + " instead.")
        hint = labels.did_you_mean(name, _TOP) if isinstance(table, str | list) else ""
        raise ValueError(f"It must be a table, such as {_EXAMPLE}.{hint}")
    if table and "when" not in table and all(isinstance(item, dict) for item in table.values()):
        raise ValueError(
            f"It holds other tables. Write [{next(iter(table))}] at the top level, or put a name "
            f'with a dot in quotes: ["{name}.{next(iter(table))}"].'
        )
    fields = dict(table)
    if "type" not in fields and (plural := name.lower().rstrip("s") + "s") in _TABLES:
        raise ValueError(f"Did you mean [{plural}]? If it is a parameter, give it a `type`.")
    if "type" not in fields:  # it may be misspelt
        _check_keys(
            fields, ["type", *(_RANGE | _LEVELS | _CHOICE | _FIDELITY | _WHEN), *_UNIT], "parameter"
        )
    kind = str(fields.pop("type", "")).strip().lower()
    if kind not in KINDS:
        found = f"is {table['type']!r}" if "type" in table else "is missing"
        hint = " Did you mean 'choice'?" if "options" in table else labels.did_you_mean(kind, KINDS)
        raise ValueError(f"`type` must be one of {', '.join(KINDS)}, but it {found}.{hint}")

    keys: dict[str, _Rule] = {**_KEYS.get(kind, {**_RANGE, **_WHEN}), **_UNIT}
    _check_keys(fields, list(keys), kind)
    for key in _NEEDED.get(kind, ("low", "high")):
        if key not in fields:
            raise ValueError(f"`{key}` is missing.")
    for key, value in fields.items():
        if type(value) not in keys[key][0]:
            raise ValueError(f"`{key}` must be {keys[key][1]}, but it is {value!r}.")
    for option in fields.get("options", ()):
        try:
            labels.to_json(option)
        except TypeError:  # TOML has dates and times
            raise ValueError(f"Put the option {option} in quotes.") from None
    if when := fields.pop("when", None):
        fields["when"] = {k: v if isinstance(v, list) else [v] for k, v in when.items()}
    described = fields.pop("descriptors", None)
    parameter = KINDS[kind](**fields)
    if described is None or not isinstance(parameter, Choice):
        return parameter
    from bayeszoo.bo.tables.pool import read_descriptors  # it loads pandas

    file = folder / Path(described).expanduser()
    return replace(parameter, descriptors=read_descriptors(file, name, parameter))


def _check_keys(fields: Mapping[str, object], known: list[str], kind: str) -> None:
    for key in fields:
        if key in _TOP:
            raise ValueError(_misplaced(key))
        if key not in known:
            others = {"min": "low", "max": "high", "values": "options"}
            meant = (others | dict.fromkeys(["options", "levels"], "values")).get(key.lower(), key)
            raise ValueError(
                f"{_CALLED.get(kind, f'A {kind}')} has no key {key!r}; it takes {', '.join(known)}."
                + labels.did_you_mean(meant, known)
            )
