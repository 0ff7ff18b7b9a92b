"""Our own studies and Optuna's, as grids that know their space and direction."""

import json
import sqlite3
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bayeszoo.bo import limits
from bayeszoo.bo.space import Space
from bayeszoo.bo.storage.files import is_study_file
from bayeszoo.bo.storage.sqlite import SqliteLedger
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.tables.grid import EMPTY, Grid, from_records
from bayeszoo.bo.tables.optuna_space import infer_space
from bayeszoo.bo.trial import Trial, parse_direction

_OPTUNA_TABLES = {"studies", "trials", "version_info", "alembic_version"}


def from_trials(
    trials: Iterable[Trial], space: Space, direction: str, origin: str, name: str
) -> Grid:
    """One of our studies."""
    records = [
        _record(t.number, t.params, t.state, t.value, t.constraints or ()) | {"noise": t.noise}
        for t in trials
    ]
    return _study_grid(records, space, direction, origin, name)


def from_database(path: Path, objective: str | None) -> list[Grid]:
    """An SQLite file, ours or Optuna's."""
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
    if not is_study_file(path):
        return _from_optuna_file(path, objective)
    ledger = SqliteLedger(path, create=False)
    stored = ledger.attachment("settings")
    try:
        settings = json.loads(stored or b"")
        space, direction = Space.from_json(settings["space"]), settings["direction"]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: its settings cannot be read ({error}).") from error
    return [from_trials(ledger.trials(), space, direction, str(path), path.stem)]


def from_optuna_study(study: Any, objective: str | None, container: str = "") -> Grid:
    """One Optuna study. Among several objectives, `objective` picks one."""
    origin = f"{container}{', ' if container else ''}Optuna study {study.study_name!r}"
    index = _objective_index(study, objective, origin)
    trials = study.get_trials(deepcopy=False)
    records = [
        _record(
            trial.number,
            trial.params,
            trial.state.name,
            trial.values[index] if trial.values else None,
            list(trial.constraints.values()),
        )
        for trial in trials
    ]
    space = infer_space(trials) if any(trial.distributions for trial in trials) else None
    direction = study.directions[index].name.lower()
    grid = _study_grid(records, space, direction, origin, study.study_name)
    grid.container = container
    return grid


def from_optuna_storage(storage: Any, objective: str | None, origin: str) -> list[Grid]:
    """Every study in an Optuna storage."""
    optuna = require("optuna", "optuna", f"Reading {origin}")
    names = optuna.get_all_study_names(storage)
    if not names:
        raise ValueError(f"{origin} holds no Optuna study.")
    studies = (optuna.load_study(study_name=name, storage=storage) for name in names)
    return [from_optuna_study(study, objective, origin) for study in studies]


def from_url(url: str, objective: str | None) -> list[Grid]:
    """An Optuna storage URL."""
    scheme = url.partition("://")[0]
    if scheme.lower() in ("http", "https", "ftp", "s3", "gs", "file"):
        raise ValueError(f"Cannot read from a {scheme}:// address. Pass the path of a local file.")
    optuna = require("optuna", "optuna", "Reading an Optuna storage")
    sqlalchemy = require("sqlalchemy", "optuna", "Reading an Optuna storage")
    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ValueError(f"The {scheme}:// address is not a valid storage URL.") from None
    if address.get_backend_name() == "sqlite":
        path = Path((address.database or "").removeprefix("file:"))
        if not path.is_file():
            raise FileNotFoundError(f"There is no database at {path}.")
        return from_database(path, objective)
    origin = address.set(query={}).render_as_string(hide_password=True)
    try:
        # Optuna sets up any database that it opens, so look before handing it over.
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.pool.NullPool)
        if not set(sqlalchemy.inspect(engine).get_table_names()) >= _OPTUNA_TABLES:
            raise ValueError(f"{origin} is not an Optuna database.")
        return _from_optuna_database(optuna, url, objective, origin)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise OSError(f"Cannot read {origin}: {error}") from error


def _from_optuna_file(path: Path, objective: str | None) -> list[Grid]:
    # Optuna gets a copy, so that nothing it does on opening can touch the user's file.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy.db"
        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
                tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
                if not tables >= _OPTUNA_TABLES:
                    raise ValueError(
                        f"{path} is neither a bayeszoo study nor an Optuna database. "
                        "Export a table with one row for each trial."
                    )
                with closing(sqlite3.connect(copy)) as target:
                    db.backup(target)
        except sqlite3.Error as error:
            raise ValueError(f"{path} is damaged, or cannot be read: {error}.") from error
        optuna = require("optuna", "optuna", f"Reading {path}")
        return _from_optuna_database(optuna, f"sqlite:///{copy}", objective, str(path))


def _from_optuna_database(optuna: Any, url: str, objective: str | None, origin: str) -> list[Grid]:
    try:
        storage = optuna.storages.RDBStorage(url, skip_table_creation=True)
        try:
            return from_optuna_storage(storage, objective, origin)
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (RuntimeError, optuna.exceptions.OptunaError) as error:  # such as an older schema
        raise ValueError(f"Cannot read {origin}: {error}") from error


def _objective_index(study: Any, objective: str | None, origin: str) -> int:
    count = len(study.directions)
    if count == 1:
        return 0
    for index, label in enumerate(study.metric_names or range(count)):
        if objective in (str(label), f"values_{label}", f"values_{index}"):
            return index
    names = study.metric_names or [f"values_{index}" for index in range(count)]
    raise ValueError(f"{origin} has {count} objectives. Pass one of {names} as objective=.")


def _record(
    number: int,
    params: Mapping[str, Any],
    state: str,
    value: float | None,
    constraints: Sequence[float],
) -> dict[str, Any]:
    return (
        {"trial": number, "state": state, "value": EMPTY if value is None else value}
        | {f"params_{name}": cell for name, cell in params.items()}
        | {f"constraint_{index}": cell for index, cell in enumerate(constraints)}
    )


def _study_grid(
    records: list[dict[str, Any]], space: Space | None, direction: str, origin: str, name: str
) -> Grid:
    grid = from_records(records, [record["trial"] for record in records], origin, name)
    grid.is_study, grid.space, grid.direction = True, space, parse_direction(direction)
    return grid
