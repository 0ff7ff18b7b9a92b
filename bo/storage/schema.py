"""The tables of a study's file, their checksums, and the step to today's format."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from bayeszoo.bo.storage.files import APPLICATION_ID

FORMAT_VERSION = 3
_FORMAT_1 = (
    "CREATE TABLE trials (number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, record TEXT)",
    "CREATE INDEX trials_by_revision ON trials (revision)",
    "CREATE TABLE attachments (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)


class Row(NamedTuple):
    """A trial in the file."""

    revision: int
    record: str


class Mismatch(ValueError):
    """A record is not what was written."""

    def __init__(self, key: int | str) -> None:
        self.is_trial = isinstance(key, int)
        super().__init__(f"at trial {key}" if self.is_trial else key)


def create(db: sqlite3.Connection) -> None:
    for statement in _FORMAT_1:
        db.execute(statement)
    migrate(db)


def migrate(db: sqlite3.Connection) -> None:
    """Raise an older file to today's format, inside the transaction that first writes to it.

    Its records stay as they are, since `records.load` reads those of every format.
    """
    if db.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    if _has_checksums(db):
        return
    rows = dict(read_rows(db))
    attachments = dict(db.execute("SELECT name, CAST(content AS BLOB) FROM attachments"))
    for table in ("trials", "attachments"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
    write(db, rows, attachments)


def write(db: sqlite3.Connection, rows: Mapping[int, Row], files: Mapping[str, bytes]) -> None:
    """Replace or add those trials and attachments."""
    trials = [
        (n, *row, _checksum([n, row.revision], row.record.encode())) for n, row in rows.items()
    ]
    db.executemany("REPLACE INTO trials VALUES (?, ?, ?, ?)", trials)
    attachments = [(name, content, _checksum([name], content)) for name, content in files.items()]
    db.executemany("REPLACE INTO attachments VALUES (?, ?, ?)", attachments)


def read_rows(db: sqlite3.Connection) -> Iterator[tuple[int, Row]]:
    """Every trial, in order of number."""
    for number, revision, record, *stored in db.execute("SELECT * FROM trials ORDER BY number"):
        if stored and stored != [_checksum([number, revision], str(record).encode())]:
            raise Mismatch(number)
        yield number, Row(revision, record)


def read_attachment(db: sqlite3.Connection, name: str) -> bytes | None:
    query = "SELECT CAST(content AS BLOB), * FROM attachments WHERE name = ?"
    if (row := db.execute(query, [name]).fetchone()) is None:
        return None
    content, _, _, *stored = row
    if stored and stored != [_checksum([name], content)]:
        if name == "chains":  # only a cache
            return None
        raise Mismatch(name)
    return bytes(content)


def _has_checksums(db: sqlite3.Connection) -> bool:
    return any(column[1] == "checksum" for column in db.execute("PRAGMA table_info(trials)"))


def _checksum(keys: Iterable[object], content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32("".join(f"{key} " for key in keys).encode()))
