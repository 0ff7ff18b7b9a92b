"""The Optuna studies in a file, at a URL or in an object. Reading never changes them.

Optuna is imported only once there is a study of its own to read.
"""

import re
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bayeszoo.bo import limits
from bayeszoo.bo.extras import require
from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Space
from bayeszoo.bo.storage.files import sqlite_uri
from bayeszoo.bo.trial import Trial, Wanted

if TYPE_CHECKING:
    from optuna import Study as OptunaStudy
    from optuna.storages import BaseStorage
    from sqlalchemy import URL

_URL = re.compile(r"[a-zA-Z][\w+]+://")
_JOURNAL_START = b'{"op_code":'
_OPTUNA_TABLES = {"studies", "trials", "version_info", "alembic_version"}


class PastStudy(NamedTuple):
    """A study to read from: one of ours, or Optuna's as if it were.

    Attributes:
        origin: What a message calls it.
        name: Its own.
        space: None if it has no trial with parameters.
        objectives: By name.
        wanted: What its sampler, or the study that it is a copy of, wants of the outcomes.
        trials: They may have more outcomes than are wanted. One that cannot be read is dropped,
            and its note says why.
        units: Those that it states for its outcomes, beside its objectives' own.
        container: The origin of its storage, if it was found in one.
        is_ours: Then even the outcomes that it does not want were told as such.
    """

    origin: str
    name: str
    space: Space | None
    objectives: Objectives
    wanted: Wanted
    trials: list[Trial]
    units: Mapping[str, str] = {}
    container: str = ""
    is_ours: bool = False


def is_optuna(source: object) -> bool:
    """Whether it is an Optuna study or storage."""
    optuna = sys.modules.get("optuna")  # whoever holds one of its objects has imported it
    return optuna is not None and isinstance(source, optuna.Study | optuna.storages.BaseStorage)


def is_url(source: object) -> bool:
    return isinstance(source, str) and _URL.match(source) is not None


def is_journal(path: Path) -> bool:
    """Whether a file, which is no database, is the log of Optuna's `JournalStorage`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_JOURNAL_START)) == _JOURNAL_START


def sqlite_path(url: str) -> Path | None:
    """The file that a URL names, if it is one of SQLite."""
    address = _address(url)
    if address.get_backend_name() != "sqlite":
        return None
    if not (path := Path((address.database or "").removeprefix("file:"))).is_file():
        raise FileNotFoundError(f"There is no database at {path}.")
    return path


def read_object(source: Any) -> list[PastStudy]:
    """One study, or all those of a storage."""
    if isinstance(source, require("optuna", "optuna", "Reading an Optuna study").Study):
        return [_read_study(source)]
    return _read_storage(source, "The storage")


def read_database(path: Path) -> list[PastStudy]:
    """The studies in an SQLite file. Optuna gets a copy, since it may write when it opens one."""
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy.db"
        try:
            _copy_database(path, copy)
        except sqlite3.Error as error:
            raise ValueError(f"{path} is damaged, or cannot be read: {error}.") from error
        return _read_tables(f"sqlite:///{copy}", str(path))


def read_journal(path: Path) -> list[PastStudy]:
    """The studies in a file that `is_journal`."""
    optuna = require("optuna", "optuna", f"Reading {path}")
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, Path(folder, "copy.log"))
        try:
            storage = optuna.storages.JournalStorage(
                optuna.storages.journal.JournalFileBackend(str(copy))
            )
        except Exception as error:  # it replays the log, and passes on whatever that raises
            raise ValueError(f"{path} is a damaged Optuna journal: {error!r}.") from error
        return _read_storage(storage, str(path))


def read_url(url: str) -> list[PastStudy]:
    """The studies at a storage URL that has no `sqlite_path`."""
    address = _address(url)
    import sqlalchemy

    origin = address.set(query={}).render_as_string(hide_password=True)
    try:
        # Optuna sets up any database that it opens, so look before handing it over.
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.pool.NullPool)
        if not set(sqlalchemy.inspect(engine).get_table_names()) >= _OPTUNA_TABLES:
            raise ValueError(f"{origin} is not an Optuna database.")
        return _read_tables(url, origin)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise OSError(f"Cannot read {origin}: {error}") from error


def _address(url: str) -> "URL":
    scheme = url.partition("://")[0]
    if scheme.lower() in ("http", "https", "ftp", "s3", "gs", "file"):
        raise ValueError(f"Cannot read from a {scheme}:// address. Pass the path of a local file.")
    require("optuna", "optuna", "Reading an Optuna storage")
    import sqlalchemy  # Optuna depends on it

    try:
        return sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ValueError(f"The {scheme}:// address is not a valid storage URL.") from None


def _copy_database(path: Path, copy: Path, mode: str = "ro") -> None:
    try:
        with closing(sqlite3.connect(sqlite_uri(path, f"mode={mode}"), uri=True)) as db:
            db.execute("BEGIN")  # or `backup` may wait for a writer, with no end and no Ctrl-C
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if not tables >= _OPTUNA_TABLES:
                raise ValueError(
                    f"{path} is neither a bayeszoo study nor an Optuna database. "
                    "Export a table with one row for each trial."
                )
            with closing(sqlite3.connect(copy)) as target:
                db.backup(target)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK or mode != "ro":
            raise
        # Its writer was killed, so nobody holds a lock. The unfinished change is undone in a copy.
        crashed = copy.with_name("crashed.db")
        for suffix in ("-journal", ""):
            shutil.copyfile(f"{path.resolve()}{suffix}", f"{crashed}{suffix}")
        _copy_database(crashed, copy, "rw")


def _read_tables(url: str, origin: str) -> list[PastStudy]:
    optuna = require("optuna", "optuna", f"Reading {origin}")
    try:
        storage = optuna.storages.RDBStorage(url, skip_table_creation=True)
        try:
            return _read_storage(storage, origin)
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (RuntimeError, optuna.exceptions.OptunaError) as error:  # such as an older schema
        raise ValueError(f"Cannot read {origin}: {error}") from error


def _read_storage(storage: "BaseStorage", origin: str) -> list[PastStudy]:
    import optuna

    if not (names := optuna.get_all_study_names(storage)):
        raise ValueError(f"{origin} holds no Optuna study.")
    return [_read_study(optuna.load_study(study_name=n, storage=storage), origin) for n in names]


def _read_study(study: "OptunaStudy", container: str = "") -> PastStudy:
    from bayeszoo.bo.optuna.trials import contents

    origin = f"{container}{', ' if container else ''}Optuna study {study.study_name!r}"
    return PastStudy(origin, study.study_name, *contents(study), container=container)
