"""The trials of a study, in an SQLite file that several processes may share.

`docs/formats.md` describes the file. A connection lasts for one read or one transaction, so
a ledger is safe to use from threads and after a fork.
"""

import hashlib
import secrets
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from bayeszoo.bo.storage import records
from bayeszoo.bo.storage.files import APPLICATION_ID, PathLike, sqlite_uri
from bayeszoo.bo.storage.ledger import Change, Ledger
from bayeszoo.bo.trial import Trial

FORMAT_VERSION = 1
_WAIT_SECONDS = 120
_SCHEMA = (
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, record TEXT)",
    "CREATE INDEX trials_by_revision ON trials (revision)",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class FileReplaced(OSError):
    """The file at a study's path no longer holds all that the study has seen in it."""

    def __init__(self, path: Path, what: str) -> None:
        super().__init__(
            f"Cannot use {path}: it {what} since this study was opened, so the study will not "
            "write to it. `to_frame()` still gives the trials that it knows."
        )

    def __reduce__(self) -> tuple[type[OSError], tuple[str]]:
        return OSError, (str(self),)


class _Version(NamedTuple):
    """Which state of which study a file holds."""

    identity: bytes | None = None  # of the study; None until it has settings
    revision: int = 0  # the highest of any trial
    stamp: bytes | None = None  # random, from the last write; it tells two copies' futures apart


class _Row(NamedTuple):
    revision: int
    record: str


class SqliteLedger(Ledger):
    """A ledger that reads other processes' changes, and commits its own before it returns."""

    def __init__(self, path: PathLike, *, create: bool) -> None:
        super().__init__()
        self.path = Path(path).expanduser().absolute()
        self._version, self._rows = _Version(), list[_Row]()
        if not create and not self.path.is_file():
            raise FileNotFoundError(f"There is no study at {self.path}.")
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The folder {self.path.parent} does not exist.")
        with self._connect(write=create, create=create) as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                if self.path.stat().st_size == 1:  # SQLite takes any single byte for an empty file
                    raise ValueError(f"{self.path} is not a bayeszoo study.")
                if not create:
                    raise ValueError(f"{self.path} is empty: it holds no study yet.")
                for statement in _SCHEMA:
                    db.execute(statement)
            if _pragma(db, "application_id") != APPLICATION_ID:
                raise ValueError(f"{self.path} is not a bayeszoo study.")
            if (version := int(_pragma(db, "user_version"))) > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path} has the newer format version {version}, and this bayeszoo "
                    f"reads up to {FORMAT_VERSION}. Upgrade bayeszoo."
                )
            if (verdict := str(_pragma(db, "quick_check(1)"))) != "ok":
                raise ValueError(f"{self.path} is damaged: {' '.join(verdict.split())}.")
            db.execute("COMMIT")

    def __str__(self) -> str:
        return str(self.path)

    def trials(self) -> list[Trial]:
        """As the file has them; or, with a warning, as last seen if it has been replaced."""
        try:
            with self._current():
                pass
        except FileReplaced as error:
            warnings.warn(str(error), stacklevel=2)
        return super().trials()

    def attachment(self, name: str) -> bytes | None:
        try:
            with self._current() as db:
                return _attachment(db, name)
        except FileReplaced:
            return None

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self._current(write=True) as db:
            change = Change(list(self._trials))
            yield change
            if not change.written and not change.attachments:
                return
            identity, revision, _ = self._version
            marks = {"identity": identity or _token(), "stamp": _token()}
            rows = {t.number: _Row(revision + 1, records.dump(t)) for t in change.written}
            stored = [(number, *row) for number, row in rows.items()]
            db.executemany("REPLACE INTO trials VALUES (?, ?, ?)", stored)
            attachments = (change.attachments | marks).items()
            db.executemany("REPLACE INTO attachments VALUES (?, ?)", attachments)
            db.execute("COMMIT")
            # At once, so that a backup from just before this write is noticed too.
            self._accept(_Version(marks["identity"], revision + bool(rows), marks["stamp"]), rows)

    @contextmanager
    def _current(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction on the file, in which our copy of the trials is up to date."""
        if not self.path.exists():
            raise FileReplaced(self.path, "has been removed")
        with self._connect(write=write) as db:
            if _pragma(db, "application_id") != APPLICATION_ID:
                raise FileReplaced(self.path, "has been emptied, or replaced by another file")
            version = _read_version(db)
            if self._version.identity not in (None, version.identity):
                raise FileReplaced(self.path, "has been replaced by another study")
            if version != self._version:
                self._accept(version, self._news(db))
            yield db

    def _news(self, db: sqlite3.Connection) -> dict[int, _Row]:
        """The rows that others have written. Every row that we know must be there, or be newer."""
        query = "SELECT number, revision, record FROM trials ORDER BY number"
        rows, known = {n: _Row(*row) for n, *row in db.execute(query)}, dict(enumerate(self._rows))
        if missing := set(range(len(rows))) - rows.keys():
            where = f"{self.path} is damaged at trial {min(missing) + 1}"
            raise ValueError(f"{where}: an earlier trial is missing.")
        news = {number: row for number, row in rows.items() if row != known.get(number)}
        older = any(news[n].revision <= self._version.revision for n in news.keys() & known.keys())
        if older or len(rows) < len(known):
            raise FileReplaced(self.path, "has been replaced by an older copy")
        return news

    def _accept(self, version: _Version, news: dict[int, _Row]) -> None:
        trials, rows = list(self._trials), list(self._rows)
        for number, row in sorted(news.items()):
            try:
                trials[number : number + 1] = [records.load(number, row.record)]
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise ValueError(f"{self.path} is damaged at trial {number}: {error}.") from error
            rows[number : number + 1] = [row]
        self._trials, self._rows, self._version = trials, rows, version

    @contextmanager
    def _connect(self, *, write: bool, create: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Closing the connection rolls back whatever was not committed."""
        uri = sqlite_uri(self.path, "mode=rwc" if create else "mode=rw")
        try:
            with (
                self._lock,
                closing(
                    sqlite3.connect(uri, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
                ) as db,
            ):
                db.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut too
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            # A missing table or bad text is "operational" too, but is no fault of the disk's.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
                raise OSError(f"Cannot use {self.path}: {error}. Nothing was changed.") from error
            if self._version.identity:
                raise FileReplaced(self.path, f"has been damaged or replaced ({error})") from error
            raise ValueError(f"{self.path} is damaged, or is not a study: {error}.") from error


def _read_version(db: sqlite3.Connection) -> _Version:
    identity = _attachment(db, "identity")
    if identity is None and (settings := _attachment(db, "settings")):
        identity = hashlib.sha256(settings).hexdigest().encode()  # until the first write keeps it
    (revision,) = db.execute("SELECT MAX(revision) FROM trials").fetchone()
    return _Version(identity, revision or 0, _attachment(db, "stamp"))


def _attachment(db: sqlite3.Connection, name: str) -> bytes | None:
    query = "SELECT CAST(content AS BLOB) FROM attachments WHERE name = ?"
    row = db.execute(query, [name]).fetchone()
    return bytes(row[0]) if row else None


def _pragma(db: sqlite3.Connection, name: str) -> int | str:
    value: int | str = db.execute(f"PRAGMA {name}").fetchone()[0]
    return value


def _token() -> bytes:
    return secrets.token_hex(16).encode()
