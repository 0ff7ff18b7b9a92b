"""A trial as the JSON text that a file holds."""

import json
from datetime import datetime
from typing import Any, get_args

from bayeszoo.bo.limits import MAX_POOL_ROWS
from bayeszoo.bo.space import labels
from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.trial import UNNAMED, State, Trial, by_position

_TIMES = ("started", "finished")
_LABELLED = ("params", "info", "planned")
_UNSTORED = ("number", "noises", "unmeasured")


def dump(trial: Trial) -> str:
    """The number is left out, as it is the row's key, and so are the optional keys if empty."""
    record = {name: value for name, value in vars(trial).items() if name not in _UNSTORED}
    record |= {"value": trial.value, "noise": trial.noise}
    for field in _LABELLED:
        if record[field] or field == "params":
            record[field] = {name: labels.to_json(value) for name, value in record[field].items()}
        else:
            del record[field]
    if not trial.fixed:
        del record["fixed"]
    if trial.values.keys() <= {UNNAMED}:
        del record["values"]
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
    """The inverse of `dump`."""
    record: dict[str, Any] = json.loads(text)
    for field in record.keys() & _LABELLED:
        record[field] = {name: labels.from_json(value) for name, value in record[field].items()}
    record |= {name: datetime.fromisoformat(record[name]) for name in _TIMES if name in record}
    record |= {"curve": dict(record.get("curve", ())), "fixed": tuple(record.get("fixed", ()))}
    if isinstance(record["constraints"], list):
        record["constraints"] = by_position(record["constraints"]) or None
    value, noise = record.pop("value"), record.pop("noise")
    values = record.setdefault("values", {} if value is None else {UNNAMED: value})
    if not isinstance(noise, dict):
        noise = {} if noise is None else {next(iter(values), UNNAMED): noise}
    trial = Trial(number, noises=noise, **record)
    if trial.state not in get_args(State):
        raise ValueError(f"its state is {shown(trial.state)}")
    _check_types(trial)
    return trial


def _check_types(trial: Trial) -> None:
    """A file of format 1 has no checksums, and any file may have been written by other code."""
    numbers = {
        "value": trial.values.values(),
        "noise": trial.noises.values(),
        "constraint": (trial.constraints or {}).values(),
        "curve": [*trial.curve, *trial.curve.values()],
    }
    for what, values in numbers.items():
        for value in values:
            if type(value) not in (int, float) or (type(value) is int and abs(value) > 1e308):
                raise ValueError(f"its {what} is {shown(value)}")
    if trial.state == "complete" and not trial.values:
        raise ValueError("its value is None")
    if not (trial.candidate is None or trial.candidate in range(MAX_POOL_ROWS)):
        raise ValueError(f"its candidate is {shown(trial.candidate)}")
