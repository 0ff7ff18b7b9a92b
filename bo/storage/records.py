"""A trial as the JSON text that a file holds."""

import json
from datetime import datetime
from typing import Any, get_args

from bayeszoo.bo.space import labels
from bayeszoo.bo.trial import UNNAMED, State, Trial

_TIMES = ("started", "finished")


def dump(trial: Trial) -> str:
    """Every field but the number, which is the row's key. Those of format 2 may be left out."""
    record = {name: value for name, value in vars(trial).items() if name != "number"}
    record["params"] = {name: labels.to_json(value) for name, value in trial.params.items()}
    if info := record.pop("info"):
        record["info"] = {name: labels.to_json(value) for name, value in info.items()}
    if curve := record.pop("curve"):
        record["curve"] = list(curve.items())
    if not trial.fixed:
        del record["fixed"]
    if trial.values.keys() <= {UNNAMED}:
        del record["values"]
    for name in _TIMES:
        if time := record.pop(name):
            record[name] = time.isoformat()
    return json.dumps(record)


def load(number: int, text: str) -> Trial:
    """The inverse of `dump`."""
    record: dict[str, Any] = json.loads(text)
    record["params"] = {name: labels.from_json(value) for name, value in record["params"].items()}
    record["info"] = {
        name: labels.from_json(value) for name, value in record.get("info", {}).items()
    }
    record |= {name: datetime.fromisoformat(record[name]) for name in _TIMES if name in record}
    record |= {"curve": dict(record.get("curve", ())), "fixed": tuple(record.get("fixed", ()))}
    if isinstance(record["constraints"], list):
        record["constraints"] = tuple(record["constraints"])
    trial = Trial(number, **record)
    if trial.state not in get_args(State):
        raise ValueError(f"its state is {trial.state!r}")
    told: list[float | None] = [*trial.values.values()] or [None]
    if trial.state == "complete" and any(type(value) not in (int, float) for value in told):
        raise ValueError(f"its value is {', '.join(map(repr, told))}")
    return trial
