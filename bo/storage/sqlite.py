"""The trials of a study, in an SQLite file that several processes may share.

`docs/formats.md` describes the file. A connection lasts for one read or one transaction, so
a ledger is safe to use from threads and after a fork.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from bayeszoo.bo.space import labels
from bayeszoo.bo.storage.files import APPLICATION_ID
from bayeszoo.bo.storage.ledger import Change, Ledger
from bayeszoo.bo.trial import State, Trial

FORMAT_VERSION = 1
_WAIT_SECONDS = 120
_SCHEMA = (
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, record TEXT)",
    "CREATE INDEX trials_by_revision ON trials (revision)",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class SqliteLedger(Ledger):
    """A ledger that reads other processes' changes, and commits its own before it returns."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        super().__init__()
        self.path = Path(path).expanduser().absolute()
        self._revision = 0
        if not create and not self.path.is_file():
            raise FileNotFoundError(f"There is no study at {self.path}.")
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The folder {self.path.parent} does not exist.")
        with self._connect(create) as db:
            db.execute("BEGIN IMMEDIATE" if create else "BEGIN")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                if self.path.stat().st_size == 1:  # SQLite takes any single byte for an empty file
                    raise ValueError(f"{self.path} is not a bayeszoo study.")
                if not create:
                    raise ValueError(f"{self.path} is empty: it holds no study yet.")
                for statement in _SCHEMA:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise ValueError(f"{self.path} is not a bayeszoo study.")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path} has the newer format version {version}, and this bayeszoo "
                    f"reads up to {FORMAT_VERSION}. Upgrade bayeszoo."
                )
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise ValueError(f"{self.path} is damaged: {' '.join(verdict.split())}.")
            db.execute("COMMIT")

    def trials(self) -> list[Trial]:
        with self._connect() as db:
            return self._refresh(db)

    def attachment(self, name: str) -> bytes | None:
        query = "SELECT CAST(content AS BLOB) FROM attachments WHERE name = ?"
        with self._connect() as db:
            row = db.execute(query, [name]).fetchone()
        return bytes(row[0]) if row else None

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE")
            change = Change(self._refresh(db))
            yield change
            rows = [(t.number, self._revision + 1, _dump(t)) for t in change.written]
            db.executemany("REPLACE INTO trials VALUES (?, ?, ?)", rows)
            db.executemany("REPLACE INTO attachments VALUES (?, ?)", change.attachments.items())
            db.execute("COMMIT")

    def _refresh(self, db: sqlite3.Connection) -> list[Trial]:
        query = "SELECT number, revision, record FROM trials WHERE revision > ? ORDER BY number"
        change, latest = Change(list(self._trials)), self._revision
        for number, revision, record in db.execute(query, [self._revision]).fetchall():
            try:
                if number > len(change.trials):
                    raise ValueError("an earlier trial is missing")
                change.put(_load(number, record))
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise ValueError(f"{self.path} is damaged at trial {number}: {error}.") from error
            latest = max(latest, revision)
        self._trials, self._revision = change.trials, latest
        return list(self._trials)

    @contextmanager
    def _connect(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Closing the connection rolls back whatever was not committed."""
        name = quote(os.fsencode(self.path.as_posix()).removeprefix(b"/"))
        uri = f"file:///{name}?mode={'rwc' if create else 'rw'}"
        try:
            with (
                self._lock,
                closing(sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)) as db,
            ):
                db.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut too
                yield db
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            # A missing table or bad text is "operational" too, but is no fault of the disk's.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
                raise OSError(f"Cannot use {self.path}: {error}. Nothing was changed.") from error
            raise ValueError(f"{self.path} is damaged, or is not a study: {error}.") from error


def _dump(trial: Trial) -> str:
    record = {name: value for name, value in vars(trial).items() if name != "number"}
    record["params"] = {name: labels.to_json(value) for name, value in trial.params.items()}
    return json.dumps(record)


def _load(number: int, text: str) -> Trial:
    record: dict[str, Any] = json.loads(text)
    record["params"] = {name: labels.from_json(value) for name, value in record["params"].items()}
    if record["constraints"] is not None:
        record["constraints"] = tuple(record["constraints"])
    trial = Trial(number, **record)
    if trial.state not in get_args(State):
        raise ValueError(f"its state is {trial.state!r}")
    if trial.state == "complete" and type(trial.value) not in (int, float):
        raise ValueError(f"its value is {trial.value!r}")
    return trial
