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
from typing import Any

from bayeszoo.bo import labels
from bayeszoo.bo.storage.ledger import Change, Ledger
from bayeszoo.bo.trial import Trial

FORMAT_VERSION = 1
_APPLICATION_ID = 0x425A4F4F  # "BZOO"
_WAIT_SECONDS = 120
_SCHEMA = (
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, record TEXT)",
    "CREATE INDEX trials_by_revision ON trials (revision)",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def is_study_file(path: Path) -> bool:
    """Whether the file's header marks it as one of our studies."""
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3") and header[68:] == _APPLICATION_ID.to_bytes(4)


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
        with self._connect() as db:
            db.execute("BEGIN IMMEDIATE" if create else "BEGIN")
            if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise ValueError(f"{self.path} is not a bayeszoo study.")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path} has the newer format version {version}, and this bayeszoo "
                    f"reads up to {FORMAT_VERSION}. Upgrade bayeszoo."
                )
            db.execute("COMMIT")

    def trials(self) -> list[Trial]:
        with self._connect() as db:
            return self._refresh(db)

    def attachment(self, name: str) -> bytes | None:
        with self._connect() as db:
            row = db.execute("SELECT content FROM attachments WHERE name = ?", [name]).fetchone()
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
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Closing the connection rolls back whatever was not committed."""
        try:
            with (
                self._lock,
                closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)) as db,
            ):
                yield db
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use {self.path}: {error}. Nothing was changed.") from error
        except sqlite3.DatabaseError as error:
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
    return Trial(number, **record)
