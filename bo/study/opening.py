"""Settle a study's arguments against those in its file and those of its model."""

import os
import secrets
import warnings
from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from bayeszoo.bo.limits import MAX_POOL_ROWS, check_limit
from bayeszoo.bo.settings import Setup
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.storage import settings
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.trial import parse_direction
from bayeszoo.inference import forking  # noqa: F401  (watches from before JAX is started)

PathLike = str | os.PathLike[str]


def settle(
    path: PathLike | None, given: Mapping[str, Any], *, need_functions: bool = True
) -> tuple[Ledger, Setup, Any]:
    """An argument that is None keeps its stored value. Nothing is written until all is checked."""
    given = {name: value for name, value in given.items() if value is not None}
    exists = path is not None and os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111
    ledger = Ledger()
    if path is not None and (exists or "space" not in given):
        ledger = SqliteLedger(path, create="space" in given)
    stored = settings.read(ledger)
    if "space" not in given and not stored:
        raise ValueError(f"{path} holds no study yet. Create it with Study(space, path=...).")

    defaults: dict[str, Any] = {"seed": secrets.randbits(32), "model": settings.DEFAULT_MODEL}
    chosen = defaults | stored | dict(given)
    for value in chosen.values() if need_functions else ():
        if isinstance(value, settings.Absent):
            value()
    model, candidates = chosen.pop("model"), chosen.pop("candidates", None)
    chosen["space"] = Space(chosen["space"])
    chosen["direction"] = _direction(given, stored, model)
    setup = Setup(**chosen)
    if candidates is not None:
        setup = replace(setup, pool=_pool(setup.space, candidates))
    is_stored = isinstance(model, settings.StoredModel)
    if given and not (is_stored and model.description == settings.DEFAULT_MODEL.description):
        check_model(setup, model.load() if is_stored else model)

    if path is not None and given:
        attachments = settings.attachments(setup, model)
        if not exists:
            ledger = SqliteLedger(path, create=True)
        if not _store(ledger, attachments, is_new=not stored):
            return settle(path, given, need_functions=need_functions)
    return ledger, setup, model


def _store(ledger: Ledger, attachments: dict[str, bytes], *, is_new: bool) -> bool:
    """False if another process has created the study meanwhile; its seed must then be ours."""
    with ledger.change() as change:
        if is_new and ledger.attachment("settings") is not None:
            return False
        if any(ledger.attachment(name) != content for name, content in attachments.items()):
            change.attachments |= attachments | {"chains": b""}
    return True


def _direction(given: Mapping[str, Any], stored: Mapping[str, Any], model: Any) -> str:
    claims = {
        "the argument says": given.get("direction"),
        "the stored study says": stored.get("direction"),
        "the model learned to": getattr(model, "direction", None),
    }
    found = {who: parse_direction(claim) for who, claim in claims.items() if claim is not None}
    if len(set(found.values())) > 1:
        said = ", but ".join(f"{who} {direction}" for who, direction in found.items())
        raise ValueError(f"The directions conflict: {said}.")
    return next(iter(found.values()), "minimize")


def _pool(space: Space, candidates: Any) -> list[Params]:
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
            stacklevel=4,
        )
    return pool


def check_model(setup: Setup, model: Any, *, known_noise: bool = False) -> None:
    """Now, before the first evaluations are spent."""
    from bayeszoo.inference.checks import prepare
    from bayeszoo.inference.data import pad
    from bayeszoo.inference.runtime import numerics

    view = setup.view(model)
    if view.encoding.modelled:
        unit = np.random.default_rng(0).random((8, len(setup.space)))
        x = view.encoding.columns(view.encoding.from_unit(unit))
        data = pad(x, np.zeros(len(x)), 1.0 if known_noise else None)
        with numerics():
            prepare(view.model, data, view.encoding.owners)
