"""A trial as the JSON text that a file holds."""

import json
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import Any, get_args

from bayeszoo.bo.limits import MAX_POOL_ROWS
from bayeszoo.bo.space import labels
from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.trial import UNNAMED, State, Trial, Wanted, by_position

_TIMES = ("started", "finished")
_LABELLED = ("params", "info", "planned")
_UNSTORED = ("number", "wanted")
_OPTIONAL = ("noises", "margins", "fixed", "designed", "enqueued")


def dump(trial: Trial) -> str:
    """The number is left out, as it is the row's key, and so are the optional keys if empty."""
    record = {name: value for name, value in vars(trial).items() if name not in _UNSTORED}
    record = {name: value for name, value in record.items() if value or name not in _OPTIONAL}
    for field in _LABELLED:
        if record[field] or field == "params":
            record[field] = {name: labels.to_json(value) for name, value in record[field].items()}
        else:
            del record[field]
    for name in _TIMES:
        if time := record.pop(name):
            record[name] = time.isoformat()
    if curve := record.pop("curve"):  # last, so that `extended` can add to it
        record["curve"] = list(curve.items())
    return json.dumps(record)


def extended(text: str, before: Trial, trial: Trial) -> str | None:
    """The trial's record from its earlier one, if only its curve has grown; or else None.

    To write and read a long curve whole at each report would take quadratic time.
    """
    count = len(trial.curve) - len(before.curve)
    if count <= 0 or not before.curve or vars(before) != vars(trial) | {"curve": before.curve}:
        return None
    rest = trial.curve.copy()
    points = [rest.popitem() for _ in range(count)][::-1]
    ending = json.dumps(next(reversed(before.curve.items()))) + "]}"
    if rest != before.curve or not text.endswith(ending):
        return None
    return f"{text[:-2]}, {json.dumps(points)[1:]}}}"


def load(number: int, text: str) -> Trial:
    """The inverse of `dump`. The trial does not know yet what is wanted of it."""
    record: dict[str, Any] = json.loads(text)
    for field in record.keys() & _LABELLED:
        record[field] = {name: labels.from_json(value) for name, value in record[field].items()}
    record |= {name: datetime.fromisoformat(record[name]) for name in _TIMES if name in record}
    if "outcomes" not in record:
        _migrate(record)
    record |= {name: tuple(record.get(name, ())) for name in ("fixed", "margins")}
    record["curve"] = dict(record.get("curve", ()))
    trial = Trial(number, **record)
    if trial.state not in get_args(State):
        raise ValueError(f"its state is {shown(trial.state)}")
    _check_types(trial)
    return trial


def _migrate(record: dict[str, Any]) -> None:
    """Formats 1 and 2 kept the objectives and the constraints apart, so they could share a name."""
    value, noise, margins = record.pop("value"), record.pop("noise"), record.pop("constraints")
    values = record.pop("values", {} if value is None else {UNNAMED: value})
    if not isinstance(noise, dict):
        noise = {} if noise is None else {next(iter(values), UNNAMED): noise}
    margins = by_position(margins) if isinstance(margins, list) else margins or {}
    margins = Wanted(tuple(values)).renamed(margins)
    record |= {"outcomes": values | margins, "noises": noise, "margins": list(margins)}


def had_margin(text: str, name: str) -> bool:
    """Whether a record of format 1 or 2 has a constraint of that name."""
    margins = json.loads(text).get("constraints")
    return isinstance(margins, dict) and name in margins


def _check_types(trial: Trial) -> None:
    """A file of format 1 has no checksums, and any file may have been written by other code."""
    if not set(trial.margins) <= trial.outcomes.keys():
        raise ValueError(f"its margins are {shown(trial.margins)}")
    reported = (told.values() if type(told) is dict else [told] for told in trial.curve.values())
    numbers: dict[str, Iterable[Any]] = {
        "constraint": [trial.outcomes[name] for name in trial.margins],
        "value": trial.outcomes.values(),
        "noise": trial.noises.values(),
        "curve": chain(trial.curve, *reported),
    }
    for what, values in numbers.items():
        for value in values:
            if type(value) not in (int, float) or (type(value) is int and abs(value) > 1e308):
                raise ValueError(f"its {what} is {shown(value)}")
    if trial.state == "complete" and trial.outcomes.keys() <= set(trial.margins):
        raise ValueError("its value is None")
    if not (trial.candidate is None or trial.candidate in range(MAX_POOL_ROWS)):
        raise ValueError(f"its candidate is {shown(trial.candidate)}")
