"""A trial as the JSON text that a file holds."""

import json
from typing import Any, get_args

from bayeszoo.bo.space import labels
from bayeszoo.bo.trial import State, Trial


def dump(trial: Trial) -> str:
    """Every field but the number, which is the row's key."""
    record = {name: value for name, value in vars(trial).items() if name != "number"}
    record["params"] = {name: labels.to_json(value) for name, value in trial.params.items()}
    if info := record.pop("info"):
        record["info"] = {name: labels.to_json(value) for name, value in info.items()}
    return json.dumps(record)


def load(number: int, text: str) -> Trial:
    """The inverse of `dump`."""
    record: dict[str, Any] = json.loads(text)
    record["params"] = {name: labels.from_json(value) for name, value in record["params"].items()}
    record["info"] = {
        name: labels.from_json(value) for name, value in record.get("info", {}).items()
    }
    if record["constraints"] is not None:
        record["constraints"] = tuple(record["constraints"])
    trial = Trial(number, **record)
    if trial.state not in get_args(State):
        raise ValueError(f"its state is {trial.state!r}")
    if trial.state == "complete" and type(trial.value) not in (int, float):
        raise ValueError(f"its value is {trial.value!r}")
    return trial
