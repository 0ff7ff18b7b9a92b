"""A study's arguments in its file. Code is never stored: a function leaves only its name."""

import dataclasses
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from bayeszoo.bo.settings import Setup
from bayeszoo.bo.space import Space, labels
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.trial import Direction, Trial, parse_direction

_PLAIN = ("direction", "seed", "scaling", "num_draws", "initial_trials", "repeats")
_BUILT_IN = ("GP", "AdditiveGP", "SaasGP", "BayesianNet")


class MissingFunction(ValueError):
    """The study used a function of the user's, which its file cannot hold."""


@dataclasses.dataclass(frozen=True)
class Absent:
    """Stands in for such a function. Only using it is an error, so results can still be told."""

    argument: str
    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise MissingFunction(
            f"This study uses your own function {self.name}, and code is never stored. Pass it "
            f"again: Study.open(path, {self.argument}=...)."
        )


@dataclasses.dataclass(frozen=True)
class StoredModel:
    """A model that has not been loaded yet, because that would import JAX."""

    description: dict[str, Any]
    ledger: Ledger | None = None

    def load(self) -> Any:
        from bayeszoo import models

        name, settings = self.description["name"], self.description.get("settings", {})
        if self.description["kind"] == "learned" and self.ledger:
            from bayeszoo.bo.learning.files import from_bytes

            return from_bytes(self.ledger.attachment("model") or b"", "The study's model")
        if name not in _BUILT_IN:
            raise ValueError(f"The study names an unknown model, {name!r}.")
        return getattr(models, name)(**settings)


DEFAULT_MODEL = StoredModel({"kind": "built-in", "name": "AdditiveGP", "settings": {}})


def read(ledger: Ledger) -> dict[str, Any]:
    """The stored arguments of `Setup`, and "model"; empty for a new study."""
    # Trials first: a file that another process is creating gets its settings before any trial.
    has_trials, text = bool(ledger.trials()), ledger.attachment("settings")
    where = getattr(ledger, "path", "the study")
    if text is None:
        if has_trials:
            raise ValueError(f"The settings of {where} are missing, so the file is damaged.")
        return {}
    try:
        stored, pool = json.loads(text), json.loads(ledger.attachment("pool") or b"null")
        found = {name: stored[name] for name in _PLAIN}
        found["direction"] = parse_direction(stored["direction"])
        found["space"] = Space.from_json(stored["space"])
        found["pool"] = pool and [{k: labels.from_json(v) for k, v in r.items()} for r in pool]
        for name in ("model", "acquisition", "feasible"):
            entry = found[name] = stored[name]
            if isinstance(entry, dict):
                own = entry["kind"] == "function"
                found[name] = Absent(name, entry["name"]) if own else StoredModel(entry, ledger)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"The settings of {where} are damaged: {error!r}.") from error
    return found


class StoredStudy(NamedTuple):
    """What another reader needs of a study's file."""

    space: Space
    direction: Direction
    trials: list[Trial]


def read_study(path: PathLike) -> StoredStudy:
    """The study in that file, which is not changed."""
    ledger = SqliteLedger(path, create=False)
    if not (stored := read(ledger)):
        raise ValueError(f"{path} holds no study yet.")
    return StoredStudy(stored["space"], stored["direction"], ledger.trials())


def attachments(setup: Setup, model: Any) -> dict[str, bytes]:
    """What `read` reads."""
    description, blob = _describe(model)
    stored = {name: getattr(setup, name) for name in _PLAIN} | {
        "space": setup.space.to_json(),
        "model": description,
        "acquisition": _named(setup.acquisition),
        "feasible": _named(setup.feasible),
    }
    pool = setup.pool and [{k: labels.to_json(v) for k, v in row.items()} for row in setup.pool]
    found = {"settings": json.dumps(stored).encode(), "pool": json.dumps(pool).encode()}
    return found if blob is None else found | {"model": blob}


def _named(function: str | Callable[..., Any] | None) -> Any:
    if function is None or isinstance(function, str):
        return function
    if isinstance(function, Absent):
        return {"kind": "function", "name": function.name}
    name = getattr(function, "__name__", type(function).__name__)
    if getattr(function, "__module__", None) == "bayeszoo.bo.acquisition":
        return name
    return {"kind": "function", "name": name}


def _describe(model: Any) -> tuple[Any, bytes | None]:
    if isinstance(model, StoredModel):
        return model.description, None
    kind = type(model)
    if kind.__module__.startswith("bayeszoo.models.") and kind.__name__ in _BUILT_IN:
        settings = dataclasses.asdict(model)
        return {"kind": "built-in", "name": kind.__name__, "settings": settings}, None
    if kind.__module__.startswith("bayeszoo.bo.learning."):
        from bayeszoo.bo.learning.files import to_bytes

        return {"kind": "learned", "name": kind.__name__}, to_bytes(model)
    return _named(model), None
