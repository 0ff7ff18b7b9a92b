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

from bayeszoo.bo.storage import records, schema, transactions
from bayeszoo.bo.storage.files import APPLICATION_ID, PathLike, sqlite_uri
from bayeszoo.bo.storage.interrupts import uninterrupted
from bayeszoo.bo.storage.ledger import Change, Ledger
from bayeszoo.bo.storage.schema import FORMAT_VERSION, Row, read_attachment
from bayeszoo.bo.trial import Trial, Wanted

_STAMPS = 64  # how many of the last writes a file remembers


class FileReplaced(OSError):
    """The file at a study's path no longer holds all that the study has seen in it."""


class _Version(NamedTuple):
    """Which state of which study a file holds."""

    identity: bytes | None = None  # of the study; None until it has settings
    revision: int = 0  # the highest of any trial
    stamps: tuple[bytes, ...] = ()  # of the last writes, each "count:random"

    @property
    def writes(self) -> int:
        count = self.stamps[-1].partition(b":")[0] if self.stamps else b""
        return int(count) if count.isdigit() else 0

    def after(self, identity: bytes, has_rows: bool) -> "_Version":
        """The version that the next write makes."""
        stamps = (*self.stamps, b"%d:%s" % (self.writes + 1, _token()))[-_STAMPS:]
        return _Version(identity, self.revision + has_rows, stamps)

    def follows(self, other: "_Version") -> bool:
        """Whether the other's last write is in this one's past, or too long ago to tell."""
        forgotten = self.writes - other.writes >= _STAMPS
        return not other.stamps or other.stamps[-1] in self.stamps or forgotten


class SqliteLedger(Ledger):
    """A ledger that reads other processes' changes, and commits its own before it returns."""

    def __init__(self, path: PathLike, *, create: bool) -> None:
        super().__init__()
        self.path = Path(path).expanduser().absolute()
        self._version, self._rows = _Version(), list[Row]()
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
                schema.create(db)
            if _pragma(db, "application_id") != APPLICATION_ID:
                raise ValueError(f"{self.path} is not a bayeszoo study.")
            if (version := int(_pragma(db, "user_version"))) > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path} has the newer format version {version}, and this bayeszoo "
                    f"reads up to {FORMAT_VERSION}. Upgrade bayeszoo."
                )
            self._is_migrated = version == FORMAT_VERSION
            if (verdict := str(_pragma(db, "quick_check(1)"))) != "ok":
                raise ValueError(f"{self.path} is damaged: {' '.join(verdict.split())}.")
            transactions.commit(db)

    def __str__(self) -> str:
        return str(self.path)

    def want(self, wanted: Wanted) -> None:
        """It says which constraints of an older file are renamed."""
        super().want(wanted)
        for name in () if self._is_migrated else wanted.objectives:
            new = wanted.margin_name(name)
            rows = (self._rows[trial.number] for trial in self._trials if new in trial.margins)
            if any(records.had_margin(row.record, name) for row in rows):
                warnings.warn(
                    f"In {self.path}, the constraint {name!r} has the name of an objective, so it "
                    f"is now called {new!r}. It can be told under either name.",
                    stacklevel=2,
                )
        self._is_migrated = True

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
                return read_attachment(db, name)
        except FileReplaced:
            return None

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self._current(write=True) as db:
            change = Change(list(self._trials))
            yield change
            if not change.written and not change.attachments:
                return
            identity = self._version.identity or _token()
            version = self._version.after(identity, bool(change.written))
            marks = {"identity": identity, "stamps": b" ".join(version.stamps)}
            rows, grown = {}, {}
            for number, trial in {trial.number: trial for trial in change.written}.items():
                if text := self._extended(trial):
                    grown[number] = trial
                rows[number] = Row(version.revision, text or records.dump(trial))
            schema.migrate(db)
            schema.write(db, rows, change.attachments | marks)
            transactions.commit(db)
            # At once, so that a backup from just before this write is noticed too.
            self._accept(version, rows, grown)

    def _extended(self, trial: Trial) -> str | None:
        if trial.number >= len(self._rows):
            return None
        return records.extended(self._rows[trial.number].record, self._trials[trial.number], trial)

    @contextmanager
    def _current(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction on the file, in which our copy of the trials is up to date."""
        if not self.path.exists():
            raise self._replaced("has been removed")
        with self._connect(write=write) as db:
            if _pragma(db, "application_id") != APPLICATION_ID:
                raise self._replaced("has been emptied, or replaced by another file")
            version = _read_version(db)
            # With no stamp the identity is the settings' hash, and a trial is the better witness.
            has_identity = version.stamps or not self._rows
            if has_identity and self._version.identity not in (None, version.identity):
                raise self._replaced("has been replaced by another study")
            if not version.follows(self._version):
                raise self._replaced("has been replaced by an older copy")
            if version != self._version:
                self._accept(version, self._news(db), {})
            yield db

    def _news(self, db: sqlite3.Connection) -> dict[int, Row]:
        """The rows that others have written. Every row that we know must be there, or be newer."""
        rows, known = dict(schema.read_rows(db)), dict(enumerate(self._rows))
        if missing := set(range(len(rows))) - rows.keys():
            where = f"{self.path} is damaged at trial {min(missing) + 1}"
            raise ValueError(f"{where}: an earlier trial is missing.")
        news = {number: row for number, row in rows.items() if row != known.get(number)}
        older = any(news[n].revision <= self._version.revision for n in news.keys() & known.keys())
        if older or len(rows) < len(known):
            raise self._replaced("has been replaced by an older copy")
        return news

    def _replaced(self, what: str) -> FileReplaced:
        return FileReplaced(
            f"Cannot use {self.path}: it {what} since this study was opened, so the study will not "
            "write to it. `to_frame()` still gives the trials that it knows."
        )

    def _accept(self, version: _Version, news: dict[int, Row], known: dict[int, Trial]) -> None:
        """Take in those rows. The `known` ones need not be read."""
        trials, rows = list(self._trials), list(self._rows)
        for number, row in sorted(news.items()):
            try:
                trials[number : number + 1] = [
                    known.get(number) or records.load(number, row.record)
                ]
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise ValueError(f"{self.path} is damaged at trial {number}: {error}.") from error
            rows[number : number + 1] = [row]
        self._trials, self._rows, self._version = self._marked(trials), rows, version

    @contextmanager
    def _connect(self, *, write: bool, create: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Closing the connection rolls back whatever was not committed."""
        uri = sqlite_uri(self.path, "mode=rwc" if create else "mode=rw")
        try:
            with (
                self._lock,  # first, since the thread that holds it may be waiting for the file
                uninterrupted(),
                closing(sqlite3.connect(uri, timeout=0, isolation_level=None, uri=True)) as db,
            ):
                transactions.begin(db, write=write)
                yield db
        except schema.Mismatch as error:
            if not error.is_trial:
                raise ValueError(
                    f"The {error} record of {self.path} is damaged: its checksum differs."
                ) from None
            if self._rows:  # what this process knows can still be read
                raise self._replaced(f"has been damaged {error}") from None
            raise ValueError(f"{self.path} is damaged {error}: the checksum differs.") from None
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            # A missing table or bad text is "operational" too, but is no fault of the disk's.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
                outcome = " Nothing was changed by this write." if write else ""
                raise OSError(f"Cannot use {self.path}: {error}.{outcome}") from error
            if self._version.identity:
                raise self._replaced(f"has been damaged or replaced ({error})") from error
            raise ValueError(f"{self.path} is damaged, or is not a study: {error}.") from error


def _read_version(db: sqlite3.Connection) -> _Version:
    identity = read_attachment(db, "identity")
    if identity is None and (settings := read_attachment(db, "settings")):
        identity = hashlib.sha256(settings).hexdigest().encode()  # until the first write keeps it
    (revision,) = db.execute("SELECT MAX(revision) FROM trials").fetchone()
    return _Version(identity, revision or 0, tuple((read_attachment(db, "stamps") or b"").split()))


def _pragma(db: sqlite3.Connection, name: str) -> int | str:
    value: int | str = db.execute(f"PRAGMA {name}").fetchone()[0]
    return value


def _token() -> bytes:
    return secrets.token_hex(8).encode()
