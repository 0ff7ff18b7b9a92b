"""The start and the end of an SQLite transaction, which are where it waits for other processes.

SQLite's own waiting cannot be interrupted, so connections have no timeout and we wait in Python.
"""

import sqlite3
import sys
import time

from bayeszoo.bo.storage.interrupts import allow_interrupt

# A statement is tried this often, for this long.
_PAUSE_SECONDS = 0.01
_WAIT_SECONDS = 120
# Whatever tidies up after Ctrl-C waits only this long, since the user has asked to stop.
_WAIT_AFTER_INTERRUPT_SECONDS = 1
# A transaction is committed once its journal is deleted. SQLite then syncs the folder, which some
# file systems cannot do, and gives up its locks. These errors come from those last two steps.
_AFTER_COMMIT = (
    sqlite3.SQLITE_IOERR_DIR_FSYNC,
    sqlite3.SQLITE_IOERR_RDLOCK,
    sqlite3.SQLITE_IOERR_UNLOCK,
)


def begin(db: sqlite3.Connection, *, write: bool) -> None:
    """Take the lock, so that no statement before `commit` has to wait."""
    for pragma in ("synchronous = EXTRA", "fullfsync = ON"):  # the second is for macOS
        _when_unlocked(db, f"PRAGMA {pragma}")  # so that a commit outlasts a power cut too
    _when_unlocked(db, "BEGIN IMMEDIATE" if write else "BEGIN")
    _when_unlocked(db, "SELECT COUNT(*) FROM sqlite_master")  # a reader locks at its first read


def commit(db: sqlite3.Connection) -> None:
    """Wait for the readers, and commit. It raises only if nothing was changed."""
    try:
        _when_unlocked(db, "COMMIT")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _AFTER_COMMIT:
            raise


def _when_unlocked(db: sqlite3.Connection, statement: str) -> None:
    start, handled = time.monotonic(), sys.exception()
    while True:
        try:
            db.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - start
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or waited > _WAIT_SECONDS:
                raise
        if isinstance(handled, KeyboardInterrupt) and waited > _WAIT_AFTER_INTERRUPT_SECONDS:
            raise handled
        time.sleep(_PAUSE_SECONDS)
        allow_interrupt()
