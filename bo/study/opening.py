"""The one path that creates or opens a study: its arguments, against its file and its model."""

import secrets
import warnings
from collections.abc import Mapping, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.limits import MAX_POOL_ROWS, check_limit
from bayeszoo.bo.settings import DEFAULT_MODEL, MODELS, Settings
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.storage import settings as stored_settings
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.settings import BuiltInRecord, MissingFunction, ModelRecord
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.study import stored_model
from bayeszoo.bo.trial import parse_direction


class Opened(NamedTuple):
    """The parts of a study."""

    ledger: Ledger
    settings: Settings
    model: ModelRecord
    missing: list[MissingFunction]  # the user's functions that were not passed again


def open_study(path: PathLike | None, given: Mapping[str, Any], *, strict: bool = True) -> Opened:
    """An argument that is None keeps its stored value. Nothing is written until all is checked.

    If `strict`, a missing function is an error at once.
    """
    given = {name: value for name, value in given.items() if value is not None}
    exists = path is not None and Path(path).expanduser().exists()
    ledger = Ledger()
    if path is not None and (exists or "space" not in given):
        ledger = SqliteLedger(path, create="space" in given)
    stored = stored_settings.read(ledger)
    if "space" not in given and not stored:
        raise ValueError(f"{path} holds no study yet. Create it with Study(space, path=...).")

    chosen: dict[str, Any] = {"seed": secrets.randbits(32), "model": DEFAULT_MODEL}
    chosen |= stored | dict(given)
    missing = [value for value in chosen.values() if isinstance(value, MissingFunction)]
    if strict and missing:
        missing[0]()
    settings, model = _resolve(chosen, stored.get("direction"))
    if "space" in given and settings.rules:
        _check_rules(settings)
    # One of ours with no arguments suits any space, so JAX can stay unloaded.
    is_plain = isinstance(model, BuiltInRecord) and not model.settings
    if given and not is_plain and not isinstance(model, MissingFunction):
        has_direction = "direction" in chosen
        settings = _fit_to_model(settings, model, has_direction, bool(stored))

    if path is not None and given:
        attachments = stored_settings.attachments(settings, stored_model.as_record(model))
        if not exists:
            ledger = SqliteLedger(path, create=True)
        if not _store(ledger, attachments, is_new=not stored):
            return open_study(path, given, strict=strict)
    if isinstance(settings.feasible, MissingFunction):  # in memory only: the file keeps its name
        settings = replace(settings, feasible=None)
    return Opened(ledger, settings, model, missing)


def _resolve(
    chosen: Mapping[str, Any], stored_direction: str | None
) -> tuple[Settings, ModelRecord]:
    arguments = dict(chosen)
    model, candidates = arguments.pop("model"), arguments.pop("candidates", None)
    if isinstance(model, str):
        if model not in MODELS:
            raise TypeError(
                f"A model is a function `model(x, y=None)`, or one of {list(MODELS)}, but got "
                f"{model!r}.{did_you_mean(model, MODELS)}"
            )
        model = BuiltInRecord(model)
    direction = arguments["direction"] = parse_direction(arguments.get("direction", "minimize"))
    if stored_direction not in (None, direction):
        raise ValueError(
            f"The directions conflict: the argument says {direction}, but the stored study says "
            f"{stored_direction}."
        )
    if callable(function := arguments.get("acquisition")):
        from bayeszoo.bo.acquisition import BUILT_IN

        names = (name for name, ours in BUILT_IN.items() if ours is function)
        arguments["acquisition"] = next(names, function)
    if candidates is not None:
        arguments["pool"] = _pool(arguments["space"], candidates)
    return Settings(**arguments), model


def _check_rules(settings: Settings) -> None:
    region = Region(settings)
    if settings.pool is None:
        region.check_rules()
    elif all(map(region.broken_rules, settings.pool)):
        broken = region.broken_rules(settings.pool[0])
        raise ValueError(f"No row of the pool keeps the rules. The first breaks {broken}.")


def _fit_to_model(
    settings: Settings, record: ModelRecord, has_direction: bool, is_stored: bool
) -> Settings:
    """Check the model, and take its direction if none was stated."""
    from bayeszoo.bo.driver.surrogate import Surrogate

    surrogate = Surrogate.of(stored_model.load(record), settings.space, settings.scaling)
    if has_direction:
        source = "the stored study" if is_stored else "the argument"
        surrogate.facts.check_direction(settings.direction, source)
    elif surrogate.facts.direction:
        settings = replace(settings, direction=surrogate.facts.direction)
    if surrogate.encoding.modelled:
        surrogate.check()
    return settings


def _store(ledger: Ledger, attachments: dict[str, bytes], *, is_new: bool) -> bool:
    """False if another process has created the study meanwhile; its seed must then be ours."""
    with ledger.change() as change:
        if is_new and ledger.attachment("settings") is not None:
            return False
        if any(ledger.attachment(name) != content for name, content in attachments.items()):
            change.attachments |= attachments | {"chains": b""}
    return True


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
