"""The one path that creates or opens a study: its arguments, against its file and its model."""

import secrets
import warnings
from collections.abc import Mapping, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayeszoo.bo import stored_model
from bayeszoo.bo.limits import MAX_POOL_ROWS, check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.model_outcomes import learned_for
from bayeszoo.bo.objective import Objective, directed
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings, parse_units
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.storage import settings as stored_settings
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.settings import BuiltInRecord, MissingFunction, ModelRecord
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.study import continuing, goals
from bayeszoo.bo.trial import UNNAMED
from bayeszoo.bo.view import Opened

_NOT_SETTINGS = ("direction", "objectives", "model", "models", "units", "earlier", "from_file")


class StoredRegion:
    """Notices when the file's space, rules, constraints or pool differ from an open study's."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._seen = self._attachments()

    def check(self) -> None:
        """Raise if they have changed, since a suggestion might then break them."""
        now = self._attachments()
        if now[0] is None or now == self._seen:
            return
        stored, ours = stored_settings.arguments(self._ledger), self._settings
        changes = {
            "space has": stored["space"] != ours.space,
            "rules have": list(stored.get("rule_texts") or ()) != list(ours.rule_texts),
            "constraints have": list(stored["constraints"]) != list(ours.constraints),
            "pool has": stored.get("pool") != ours.pool,
        }
        if what := next(filter(changes.get, changes), None):
            raise ValueError(
                f"The {what} changed in {self._ledger} since this study was opened. It can still "
                "be told. To ask, open it again with Study.open."
            )
        self._seen = now

    def _attachments(self) -> list[bytes | None]:
        return [self._ledger.attachment(name) for name in ("settings", "pool")]


def open_study(
    path: PathLike | None, given: Mapping[str, Any], *, strict: bool = True, dry_run: bool = False
) -> Opened:
    """An argument that is None keeps its stored value. Nothing is written until all is checked.

    If `strict`, a missing function is an error at once. A `dry_run` changes only a copy in memory.
    """
    given = {name: value for name, value in given.items() if value is not None}
    exists = path is not None and Path(path).expanduser().exists()
    if path == ":memory:" and "space" in given and not exists:  # as SQLite means it
        path = None
    ledger = Ledger()
    if path is not None and (exists or "space" not in given):
        ledger = SqliteLedger(path, create="space" in given)
    stored = stored_settings.read(ledger)
    if "space" not in given and not stored:
        raise ValueError(f"{path} holds no study yet. Create it with Study(space, path=...).")

    given = continuing.without_deleted(stored, given)
    objectives, models = goals.resolve(given, stored)
    chosen: dict[str, Any] = {"seed": secrets.randbits(32), **stored, **given}
    chosen = {name: value for name, value in chosen.items() if name not in _NOT_SETTINGS}
    if chosen.get("feasible") is True:
        del chosen["feasible"]
    if chosen.get("cost") is False:
        del chosen["cost"]
    if "space" in given and given["space"] != stored.get("space"):
        given["space"].check_resolution()
        if stored.get("pool") and "candidates" not in given:
            _check_stored_pool(given["space"], stored["pool"])
    missing = [f for f in (*models.values(), *chosen.values()) if isinstance(f, MissingFunction)]
    if strict and missing:
        missing[0]()
    settings = _settings(chosen | {"objectives": objectives})
    if "units" in given:
        settings = replace(settings, outcome_units=parse_units(given["units"], settings))
    if clashes := [name for name in objectives if name != UNNAMED and name in settings.space]:
        raise ValueError(f"{clashes[0]!r} is both a parameter and an objective. Rename one.")
    continuing.check_margins(settings.wanted, ledger.trials())
    if stored and given:
        continuing.check_units(stored, settings, ledger.trials())
    earlier = continuing.checked_earlier(settings.space, given.get("earlier", {}), ledger.trials())
    if "space" in given and settings.rules:
        Region(settings).check_rules()
    for name, model in models.items():
        # One of ours with no arguments suits any space, so JAX can stay unloaded.
        is_plain = isinstance(model, BuiltInRecord) and not model.settings
        if given and not is_plain and not isinstance(model, MissingFunction):
            fitted = _fit_to_model(settings, name, model, stored)
            objectives |= {name: fitted} if name in objectives else {}
    settings = replace(
        settings, objectives={n: directed(o, "minimize") for n, o in objectives.items()}
    )

    if path is not None and given:
        records = {name: stored_model.as_record(model) for name, model in models.items()}
        from_file = given.get("from_file", stored.get("from_file", ()))
        attachments = stored_settings.attachments(settings, records, from_file)
        if dry_run:
            ledger = _copy(ledger)
        elif not exists:
            ledger = SqliteLedger(path, create=True)
        if not _store(ledger, attachments, settings, earlier, is_new=not stored):
            return open_study(path, given, strict=strict)
    if isinstance(settings.feasible, MissingFunction):  # in memory only: the file keeps its name
        settings = replace(settings, feasible=None)
    ledger.want(settings.wanted)
    return Opened(ledger, settings, models, missing)


def _settings(arguments: dict[str, Any]) -> Settings:
    candidates = arguments.pop("candidates", None)
    if callable(function := arguments.get("acquisition")):
        from bayeszoo.bo.acquisition.functions import BUILT_IN

        names = (name for name, ours in BUILT_IN.items() if ours is function)
        arguments["acquisition"] = next(names, function)
    if candidates is False:
        arguments["pool"] = None
    elif candidates is not None:
        arguments["pool"] = _pool(arguments["space"], candidates)
    return Settings(**arguments)


def _fit_to_model(
    settings: Settings, name: str, record: ModelRecord, stored: Mapping[str, Any]
) -> Objective:
    """Check the outcome's model, and take its direction and bounds if none are stated."""
    from bayeszoo.bo.driver.learned_space import check_tells_apart
    from bayeszoo.bo.driver.surrogate import Surrogate

    names = list(dict.fromkeys([name, *settings.wanted.declared]))
    model = stored_model.load(record)
    surrogate = Surrogate.of(model, settings.space, settings.scaling, outcomes=names)
    if settings.space != stored.get("space"):  # a stored study must open, to be read and told
        check_tells_apart(surrogate.facts, settings.space)
    objective = settings.objectives.get(name, Objective())
    if objective.direction:
        source = "the stored study" if stored else "the argument"
        source = source if name == UNNAMED else f"the objective {name!r}"
        surrogate.facts.check_direction(objective.sense, source)
    if surrogate.encoding.modelled:
        surrogate.checked.check()
    if name == UNNAMED or learned_for(model) in (name, UNNAMED, None):  # another's would not hold
        objective = replace(objective, bounds=objective.bounds or surrogate.facts.bounds)
    return directed(objective, surrogate.facts.direction)


def _copy(ledger: Ledger) -> Ledger:
    """One in memory, with its trials."""
    found = Ledger()
    with found.change() as change:
        change.trials = ledger.trials()
    return found


def _store(
    ledger: Ledger, attachments: dict[str, bytes], settings: Settings, earlier: Params, is_new: bool
) -> bool:
    """False if another process has created the study meanwhile; its seed must then be ours."""
    awaited = set(settings.wanted.awaited)
    with ledger.change() as change:
        if is_new and ledger.attachment("settings") is not None:
            return False
        if not stored_settings.holds(ledger, attachments):
            change.attachments |= attachments | {"chains": b""}
            for trial in change.trials:  # a limit or the cost that it waited for may have gone
                if trial.state == "pending" and trial.outcomes.keys() >= awaited:
                    change.put(replace(trial, state="complete"))
        for trial in change.trials if earlier else ():
            if (filled := continuing.carried_over(trial, settings.space, earlier)) != trial:
                change.put(filled)
    return True


def _check_stored_pool(space: Space, pool: list[Params]) -> None:
    lacking = [[n for n in space.active(row) if n not in space.top | row] for row in pool]
    if names := next(filter(None, lacking), None):
        advice = "Pass " + argument("candidates") + " anew."
        message = f"The stored pool of candidates has no values for {names}. " + advice
        if all(lacking):
            raise ValueError(message)
        warnings.warn(message + " Until then, rows that need them are left out.", stacklevel=4)


def _pool(space: Space, candidates: object) -> list[Params]:
    from bayeszoo.bo.space.frames import as_points

    if isinstance(candidates, str | Mapping) or not isinstance(candidates, Sized):
        raise TypeError(
            "`candidates` must be a DataFrame or a list of dictionaries, but it is a "
            f"{type(candidates).__name__}."
        )
    check_limit(len(candidates), MAX_POOL_ROWS, "rows in the pool")
    pool = as_points(space, candidates, "of the pool")
    outside = [row for row, point in enumerate(pool) if not space.contains(point)]
    if len(outside) == len(pool):
        raise ValueError("The pool has no row inside the space.")
    if outside:
        warnings.warn(
            f"{len(outside)} rows of the pool, first row {outside[0]}, lie outside the space and "
            "will not be suggested.",
            stacklevel=5,
        )
    return pool
