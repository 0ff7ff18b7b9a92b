"""A search space in TOML: one table for each parameter."""

import io
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from bayeszoo.bo.space import Choice, Float, Int, Parameter, Space, labels
from bayeszoo.bo.storage.files import read_file

_KINDS: dict[str, type[Parameter]] = {"float": Float, "int": Int, "choice": Choice}
_EXAMPLE = '[temp] with type = "float", low = 20 and high = 80'
# For each key: the types that it may have, and those in words. True is no number here.
_Rule = tuple[tuple[type, ...], str]
_NUMBER = ((int, float), "a number without quotes")
_WHEN = {"when": ((dict,), 'a table such as { kernel = ["poly"] }')}
_RANGE = {"low": _NUMBER, "high": _NUMBER, "step": _NUMBER, "log": ((bool,), "true or false")}
_OPTIONS = {"options": ((list,), 'a list such as ["a", "b"]')}


def read_space(path: Path) -> Space:
    """The space in the file at `path`. An error names the parameter and the key at fault."""
    try:
        text = io.TextIOWrapper(io.BytesIO(read_file(path)), "utf-8-sig").read()
        tables = tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}{_culprit(text, error)}") from None
    except RecursionError:
        raise ValueError(f"{path} nests its lists or tables too deeply.") from None
    if not tables:
        raise ValueError(f"{path} holds no parameter. Write a table for each: {_EXAMPLE}.")
    parameters = {}
    for name, table in tables.items():
        try:
            parameters[name] = _parameter(name, table)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}, parameter {name!r}: {error}") from None
    try:
        return Space(parameters)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def _culprit(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line, quoted so that a no-break space shows."""
    found = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n")
    return f": {lines[int(found[1]) - 1][:80]!r}." if found else "."


def _parameter(name: str, table: object) -> Parameter:
    if not isinstance(table, dict):
        if name in ("direction", "seed", "model"):
            raise ValueError(f"The file holds only parameters. Pass --{name} instead.")
        raise ValueError(f"It must be a table, such as {_EXAMPLE}.")
    if table and "when" not in table and all(isinstance(item, dict) for item in table.values()):
        raise ValueError(
            f"It holds other tables. Write [{next(iter(table))}] at the top level, or put a name "
            f'with a dot in quotes: ["{name}.{next(iter(table))}"].'
        )
    fields = dict(table)
    _check_keys(fields, ["type", *_RANGE, *_OPTIONS, *_WHEN], "parameter")
    kind = str(fields.pop("type", "")).strip().lower()
    if kind not in _KINDS:
        found = f"is {table['type']!r}" if "type" in table else "is missing"
        hint = (
            " Did you mean 'choice'?" if "options" in table else labels.did_you_mean(kind, _KINDS)
        )
        raise ValueError(f'`type` must be "float", "int" or "choice", but it {found}.{hint}')

    keys: dict[str, _Rule] = {**(_OPTIONS if kind == "choice" else _RANGE), **_WHEN}
    _check_keys(fields, list(keys), kind)
    for key in ("options",) if kind == "choice" else ("low", "high"):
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
    when = {k: v if isinstance(v, list) else [v] for k, v in fields.pop("when", {}).items()}
    return _KINDS[kind](**fields, when=when or None)


def _check_keys(fields: Iterable[str], known: list[str], kind: str) -> None:
    for key in fields:
        if key not in known:
            meant = {"min": "low", "max": "high", "values": "options"}.get(key.lower(), key)
            raise ValueError(
                f"A {kind} has no key {key!r}; it takes {', '.join(known)}."
                + labels.did_you_mean(meant, known)
            )
