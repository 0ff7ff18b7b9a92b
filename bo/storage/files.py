"""Every read and write of a file that a user names.

Only SQLite may open a database file. On POSIX, closing any descriptor of a file drops all of the
process's locks on it, so a look at its first bytes would let another process write in the middle
of one of our transactions ("How To Corrupt An SQLite Database File", section 2.2).
"""

import io
import os
import secrets
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from bayeszoo.bo.limits import MAX_FILE_BYTES, check_limit

PathLike = str | os.PathLike[str]

APPLICATION_ID = 0x425A4F4F  # "BZOO", in the header of a study's file


def sqlite_uri(path: Path, options: str) -> str:
    """The URI under which SQLite opens `path`, with `options` such as "mode=ro"."""
    name = quote(os.fsencode(path.absolute().as_posix()).removeprefix(b"/"))
    return f"file:///{name}?{options}"


def is_database(path: Path) -> bool:
    """Whether `path` is an SQLite file, whole or damaged."""
    return _application_id(path) is not None


def is_study_file(path: Path) -> bool:
    """Whether the file's header marks it as one of our studies."""
    return _application_id(path) == APPLICATION_ID


def read_file(path: PathLike) -> bytes:
    """The content of a file that is no database, and is within the limit of size."""
    file = Path(path).expanduser()
    if is_database(file):
        what = "a study" if is_study_file(file) else "a database"
        raise ValueError(f"{file} is {what}, and another kind of file is needed here.")
    check_limit(file.stat().st_size, MAX_FILE_BYTES, f"bytes in {file}")
    content = io.BytesIO()
    with file.open("rb") as stream:
        while content.write(stream.read(2**20)):  # in blocks, as a pipe does not tell its size
            check_limit(content.tell(), MAX_FILE_BYTES, f"bytes or more in {file}")
    return content.getvalue()


def write_atomically(path: PathLike, content: bytes) -> None:
    """Write a file so that it is either whole or as it was. A study is never replaced."""
    target = Path(path).expanduser().resolve()  # through a link, to the file that it names
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist.")
    refuse_study(target)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():  # first, so that a private file's content is never open to others
                draft.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            _sync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # Windows cannot open a folder, and some file systems cannot sync one
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            _sync(folder)  # or a power cut could undo the renaming
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, that stops at the drive's cache
        import fcntl

        with suppress(OSError):  # a network drive refuses
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def refuse_study(path: Path) -> None:
    """Raise if writing to `path` would replace a study."""
    if is_study_file(path):
        raise FileExistsError(f"{path} is a study, and is never replaced. Choose another name.")


def _application_id(path: Path) -> int | None:
    """The number that says which program a database belongs to; None for any other file."""
    # SQLite would use up a pipe, and takes a file of one byte or none for an empty database.
    if not path.is_file() or path.stat().st_size < 2:
        return None
    try:
        # "immutable" takes no lock, so this never waits for a writer.
        with closing(sqlite3.connect(sqlite_uri(path, "immutable=1"), uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # read the header of a cut file too
            return int(db.execute("PRAGMA application_id").fetchone()[0])
    except sqlite3.DatabaseError as error:
        foreign = error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
        return None if foreign else 0
