"""A study's arguments in its file. Code is never stored: a function leaves only its name."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bayeszoo.bo.objective import Objective, Objectives
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space, labels
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.trial import UNNAMED, Trial, parse_direction

_PLAIN = ("seed", "scaling", "num_draws", "initial_trials", "repeats")


@dataclass(frozen=True)
class MissingFunction:
    """Stands in for a function of the user's, which a file cannot hold. Calling it is an error."""

    argument: str
    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise ValueError(
            f"This study uses your own function {self.name}, and code is never stored. Pass it "
            f"again: Study.open(path, {self.argument}=...)."
            + " Or remove it, with feasible=True."
            * (self.argument == "feasible")
        )


@dataclass(frozen=True)
class BuiltInRecord:
    """A model of the zoo, by its class's name and its arguments."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LearnedRecord:
    """A learned model, as the bytes of its own file."""

    name: str
    content: bytes


ModelRecord = BuiltInRecord | LearnedRecord | Callable[..., Any]


class StoredStudy(NamedTuple):
    """What another reader needs of a study's file."""

    space: Space
    objectives: Objectives
    trials: list[Trial]


def read_study(path: PathLike) -> StoredStudy:
    """The study in that file, which is not changed."""
    ledger = SqliteLedger(path, create=False)
    if not (stored := read(ledger)):
        raise ValueError(f"{path} holds no study yet.")
    return StoredStudy(stored["space"], stored["objectives"], ledger.trials())


def read(ledger: Ledger) -> dict[str, Any]:
    """The stored arguments of `Settings`, and "models"; empty for a new study."""
    # Trials first: a file that another process is creating gets its settings before any trial.
    trials, text = ledger.trials(), ledger.attachment("settings")
    if text is None:
        if trials:
            raise ValueError(f"The settings of {ledger} are missing, so the file is damaged.")
        return {}
    try:
        stored, pool = _parsed(text), json.loads(ledger.attachment("pool") or b"null")
        found = {name: stored[name] for name in _PLAIN}
        found["objectives"], found["models"] = {}, {}
        for name, entry in (entries := stored["objectives"]).items():
            model, attachment = entry.pop("model", stored["model"]), _attachment_of(name, entries)
            found["models"][name] = _from_json("model", model, ledger, attachment)
            found["objectives"][name] = Objective(**entry)
        if any(t.values and t.values.keys() != entries.keys() for t in trials):
            raise ValueError("its trials have other objectives")
        found["space"] = Space.from_json(stored["space"])
        found["rule_texts"] = stored["rules"]
        found["pool"] = pool and [{k: labels.from_json(v) for k, v in r.items()} for r in pool]
        for name in ("acquisition", "feasible"):
            found[name] = _from_json(name, stored[name], ledger)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"The settings of {ledger} are damaged: {error!r}.") from error
    return found


def _parsed(text: bytes) -> dict[str, Any]:
    """The stored settings, with the keys that an older file may lack."""
    stored = json.loads(text)
    sole = vars(Objective(parse_direction(stored["direction"]))) | {"model": stored["model"]}
    return {"rules": [], "objectives": {UNNAMED: sole}, **stored}


def holds(ledger: Ledger, wanted: Mapping[str, bytes]) -> bool:
    """Whether those `attachments` say nothing new, so that an older file can be left as it is."""

    def meaning(name: str, content: bytes | None) -> object:
        if name != "settings" or content is None:
            return content
        # As text, since 1 is not True, and the order of the parameters counts.
        return {key: json.dumps(value) for key, value in _parsed(content).items()}

    return all(meaning(n, ledger.attachment(n)) == meaning(n, new) for n, new in wanted.items())


def attachments(settings: Settings, models: Mapping[str, ModelRecord]) -> dict[str, bytes]:
    """What `read` reads."""
    first = next(iter(settings.objectives))
    stored: dict[str, Any] = {"direction": settings.objectives[first].sense}
    stored |= {name: getattr(settings, name) for name in _PLAIN} | {
        "space": settings.space.to_json(),
        "model": _to_json(models[first]),
        "acquisition": _to_json(settings.acquisition),
        "feasible": _to_json(settings.feasible),
        "rules": list(settings.rule_texts),
        "objectives": {
            name: vars(objective) | {"model": _to_json(models[name])}
            for name, objective in settings.objectives.items()
        },
    }
    pool = settings.pool and [{k: labels.to_json(v) for k, v in r.items()} for r in settings.pool]
    found = {"settings": json.dumps(stored).encode(), "pool": json.dumps(pool).encode()}
    learned = {n: model.content for n, model in models.items() if isinstance(model, LearnedRecord)}
    return found | {_attachment_of(name, models): content for name, content in learned.items()}


def _attachment_of(objective: str, objectives: Mapping[str, object]) -> str:
    return "model" if len(objectives) == 1 else f"model:{objective}"


def name_of(thing: ModelRecord) -> str:
    """The name under which a model or a function is stored and shown."""
    if isinstance(thing, BuiltInRecord | LearnedRecord | MissingFunction):
        return thing.name
    return str(getattr(thing, "__name__", type(thing).__name__))


def _to_json(thing: ModelRecord | str | None) -> Any:
    if thing is None or isinstance(thing, str):
        return thing
    if isinstance(thing, BuiltInRecord):
        return {"kind": "built-in", "name": thing.name, "settings": thing.settings}
    kind = "learned" if isinstance(thing, LearnedRecord) else "function"
    return {"kind": kind, "name": name_of(thing)}


def _from_json(
    argument: str, entry: Any, ledger: Ledger, attachment: str = ""
) -> ModelRecord | str | None:
    if entry is None or isinstance(entry, str):
        return entry
    if entry["kind"] == "function":
        return MissingFunction(argument, entry["name"])
    if entry["kind"] == "learned":
        return LearnedRecord(entry["name"], ledger.attachment(attachment) or b"")
    return BuiltInRecord(entry["name"], entry.get("settings", {}))
