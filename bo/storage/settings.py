"""A study's arguments in its file. Code is never stored: a function leaves only its name."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bayeszoo.bo.constraints import parse_constraints
from bayeszoo.bo.objective import Objective, Objectives
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Space, labels
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.trial import UNNAMED, Trial, Wanted, parse_direction

_PLAIN = ("seed", "scaling", "num_draws", "initial_trials", "repeats", "constraints")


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
    wanted: Wanted
    trials: list[Trial]
    units: Mapping[str, str]


def read_study(path: PathLike) -> StoredStudy:
    """The study in that file, which is not changed."""
    ledger = SqliteLedger(path, create=False)
    if not (stored := read(ledger)):
        raise ValueError(f"{path} holds no study yet.")
    wanted = _wanted(stored)
    return StoredStudy(
        stored["space"], stored["objectives"], wanted, ledger.trials(), stored["outcome_units"]
    )


def read(ledger: Ledger) -> dict[str, Any]:
    """As `arguments`. The ledger's trials then know what is wanted of them."""
    if found := arguments(ledger):
        ledger.want(_wanted(found))
        results = (trial for trial in ledger.trials() if trial.state == "complete")
        if any(len(trial.values) < len(found["objectives"]) for trial in results):
            raise ValueError(
                f"The settings of {ledger} are damaged: its trials have other objectives."
            )
    return found


def arguments(ledger: Ledger) -> dict[str, Any]:
    """The stored arguments of `Settings`, "models" and "from_file"; empty for a new study."""
    if (text := ledger.attachment("settings")) is None:
        # A file that another process is creating gets its settings before any trial.
        if ledger.trials() and ledger.attachment("settings") is None:
            raise ValueError(f"The settings of {ledger} are missing, so the file is damaged.")
        return {}
    try:
        stored, pool = _parsed(text), json.loads(ledger.attachment("pool") or b"null")
        found = {name: stored[name] for name in _PLAIN}
        objectives, models = stored["objectives"], {}
        for name, entry in objectives.items():
            models[name] = entry.pop("model")
        found["objectives"] = {name: Objective(**entry) for name, entry in objectives.items()}
        found["models"] = {
            name: _from_json("model", entry, ledger, _attachment_of(name, objectives))
            for name, entry in (models | stored["models"]).items()
        }
        found["space"] = Space.from_json(stored["space"])
        found["rule_texts"], found["from_file"] = stored["rules"], list(stored["from_file"])
        found["outcome_units"] = {n: u.strip() for n, u in stored["units"].items()}
        found["pool"] = pool and [{k: labels.from_json(v) for k, v in r.items()} for r in pool]
        for name in ("acquisition", "feasible", "cost"):
            found[name] = _from_json(name, stored[name], ledger)
        _wanted(found)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"The settings of {ledger} are damaged: {error!r}.") from error
    return found


def _parsed(text: bytes) -> dict[str, Any]:
    """The stored settings, with the keys that an older file may lack."""
    stored = json.loads(text)
    sole = vars(Objective(parse_direction(stored["direction"]))) | {"model": stored["model"]}
    stored = {"rules": [], "objectives": {UNNAMED: sole}, **stored}
    for name, entry in stored["objectives"].items():
        stored["objectives"][name] = vars(Objective()) | {"model": stored["model"]} | entry
    return {"constraints": [], "cost": None, "models": {}, "units": {}, "from_file": [], **stored}


def _wanted(stored: Mapping[str, Any]) -> Wanted:
    cost = stored["cost"] if isinstance(stored["cost"], str) else None
    return Wanted(tuple(stored["objectives"]), parse_constraints(stored["constraints"]), cost)


def holds(ledger: Ledger, wanted: Mapping[str, bytes]) -> bool:
    """Whether those `attachments` say nothing new, so that an older file can be left as it is."""

    def meaning(name: str, content: bytes | None) -> object:
        if name != "settings" or content is None:
            return content
        # As text, since 1 is not True, and the order of the parameters counts.
        return {key: json.dumps(value) for key, value in _parsed(content).items()}

    return all(meaning(n, ledger.attachment(n)) == meaning(n, new) for n, new in wanted.items())


def attachments(
    settings: Settings, models: Mapping[str, ModelRecord], from_file: Sequence[str]
) -> dict[str, bytes]:
    """What `read` reads. `from_file` names the settings that a TOML file has stated."""
    first = next(iter(settings.objectives))
    stored: dict[str, Any] = {"direction": settings.objectives[first].sense}
    stored |= {name: getattr(settings, name) for name in _PLAIN} | {
        "space": settings.space.to_json(),
        "model": _to_json(models[first]),
        "acquisition": _to_json(settings.acquisition),
        "feasible": _to_json(settings.feasible),
        "cost": _to_json(settings.cost),
        "models": {
            n: _to_json(model) for n, model in models.items() if n not in settings.objectives
        },
        "rules": list(settings.rule_texts),
        "units": dict(settings.outcome_units),
        "from_file": list(from_file),
        "objectives": {
            name: vars(objective) | {"model": _to_json(models[name])}
            for name, objective in settings.objectives.items()
        },
    }
    pool = settings.pool and [{k: labels.to_json(v) for k, v in r.items()} for r in settings.pool]
    found = {"settings": json.dumps(stored).encode(), "pool": json.dumps(pool).encode()}
    learned = {n: model.content for n, model in models.items() if isinstance(model, LearnedRecord)}
    return found | {_attachment_of(n, settings.objectives): each for n, each in learned.items()}


def _attachment_of(name: str, objectives: Mapping[str, object]) -> str:
    return "model" if [*objectives] == [name] else f"model:{name}"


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
