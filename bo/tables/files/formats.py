"""From a file's bytes to tables: delimited text and JSON, plain or gzipped, and workbooks."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bayeszoo.bo import limits
from bayeszoo.bo.messages import argument, message_of
from bayeszoo.bo.storage.files import read_file
from bayeszoo.bo.tables.files.decoding import as_utf8
from bayeszoo.bo.tables.files.grids import HEADER_ROWS, below_header, first_rows, header_merit
from bayeszoo.bo.tables.files.table import MAX_TABLE_ROWS, MAX_TEXT_CELLS, Table, from_records
from bayeszoo.bo.tables.files.workbook import read_sheets
from bayeszoo.bo.tables.headers.query import Query
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.text import BREAK, FORMULA, GUARD

_DELIMITERS = ",;\t|"
_START = 1_000_000  # so many bytes show a file's delimiter
_VISIBLE = re.compile(r"\S")
_INNER_GUARD = re.compile(BREAK + GUARD + FORMULA)
_EXPORT = "Export a table with one row for each trial, as CSV, TSV, JSON Lines or xlsx."


class TableFile(NamedTuple):
    """A file that waits unread: its header is found by the space, which a later study may bring."""

    path: Path
    optional: bool = False  # it lay in a folder, and may be no table at all


def read_tables(file: TableFile, query: Query, report: Report) -> list[Table]:
    """The tables in a file. If an optional file cannot be read, the report gets a note."""
    if not file.optional:
        return _tables(file.path, query, report)
    try:
        return [replace(table, optional=True) for table in _tables(file.path, query, report)]
    except ValueError as error:
        report.notes.append("Skipped: " + message_of(error))
        return []


def _tables(path: Path, query: Query, report: Report) -> list[Table]:
    """The content decides the format, since names mislead."""
    content, plain = _unzipped(path), Path(path.name.removesuffix(".gz"))
    if content.startswith(b"PK\x03\x04"):
        sheets = read_sheets(content, path, query.options.sheet, report)
        tables = [
            below_header(rows, query, f"{path}, sheet {title!r}", title)
            for title, rows in sheets.items()
        ]
        if len(tables) == 1:
            return [replace(tables[0], name=plain.stem)]
        return [replace(table, container=str(path), optional=True) for table in tables]
    content, origin = _decoded(content, path, query, report)
    lines = content.count(b"\n") or content.count(b"\r")
    if lines > MAX_TABLE_ROWS + HEADER_ROWS:
        limits.check_limit(lines, MAX_TABLE_ROWS, f"lines in {path}")
    start = content[:_START].decode("utf-8-sig", "ignore")
    if len(content) <= _START and not _VISIBLE.search(start):
        raise ValueError(f"{path} is empty.")
    is_json = "".join(start[:1000].split()).startswith(('{"', "[{", "[[", "{}"))
    if is_json or plain.suffix.lower() in (".json", ".jsonl"):
        return [_from_json(content.decode("utf-8-sig"), origin, plain)]
    # The csv module has one limit on a cell's size for the whole process. We only ever raise it.
    csv.field_size_limit(max(csv.field_size_limit(), len(content) + 2))
    delimiter = max(_DELIMITERS, key=lambda mark: _fit(start, mark, query))
    count = content.count(delimiter.encode()) + lines
    limits.check_limit(count, MAX_TEXT_CELLS, f"cells in {path}")
    return [below_header(_rows(content, delimiter, path), query, origin, plain.stem, delimiter)]


def _unzipped(path: Path) -> bytes:
    content, limit = read_file(path), limits.MAX_FILE_BYTES
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from error
    if len(content) > limit:
        raise ValueError(f"{path} expands to more than the limit of {limit:,} bytes.")
    return content


def _decoded(content: bytes, path: Path, query: Query, report: Report) -> tuple[bytes, str]:
    """The text in UTF-8, and what messages call the file."""
    try:
        content, guess = as_utf8(content, query.options.encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not text in {getattr(error, 'encoding', 'any usual encoding')}. {_EXPORT} "
            "If it is text, name the right encoding with " + argument("encoding") + "."
        ) from None
    if guess:
        report.notes.append(
            f"{path}: its encoding is guessed as {guess}. If any text is garbled, name the right "
            "one with " + argument("encoding") + "."
        )
    origin = f"{path} (encoding guessed as {guess})" if guess else str(path)
    return content.removesuffix(b"\x1a"), origin  # the end-of-file mark of old Windows tools


def _from_json(text: str, origin: str, plain: Path) -> Table:
    snapshot = f"{origin} is a JSON snapshot, not a table. {_EXPORT}"
    try:
        values = list(_json_values(text))
        if len(values) == 1 and isinstance(array := values[0][1], list):
            values = list(enumerate(array, start=1))
        elif len(values) == 1 and plain.suffix.lower() not in (".jsonl", ".ndjson"):
            raise ValueError(snapshot)
        records = [(number, value) for number, value in values if isinstance(value, dict)]
        if others := [number for number, value in values if not isinstance(value, dict)]:
            raise ValueError(f"{origin}, row {others[0]} is not a JSON object. {_EXPORT}")
        return from_records(records, origin, plain.stem)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{origin}, line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}."
        ) from None
    except RecursionError:
        raise ValueError(snapshot) from None


def _json_values(text: str) -> Iterator[tuple[int, object]]:
    """Each JSON value with the line on which it starts. It may span several, as jq prints it."""
    decoder, line, start, end = json.JSONDecoder(parse_int=_integer), 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        value, end = decoder.raw_decode(text, start)
        yield line, value


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < 400 else float(digits)  # Python refuses a very long one


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str, query: Query) -> tuple[int, int, int]:
    """How well a delimiter does: by the names that it uncovers in one row, then words, then cells.

    `csv.Sniffer` knows no names, so titles and decimal commas mislead it.
    """
    rows = first_rows(_split(io.StringIO(text, newline=""), delimiter))
    return max((*header_merit(row, query), len(row)) for row in rows)


def _rows(content: bytes, delimiter: str, path: Path) -> Iterator[list[str]]:
    """The rows, one at a time.

    A space after a closing quote is harmless, but an open quote swallows the next lines. So only
    a row that spans several lines is held to the strict rules.
    """
    spanned: list[str] = []

    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
        for line in chain(text, ["\n"]):  # a quote that is open in the last line swallows this one
            spanned.append(line)
            yield line

    has_guards = GUARD.encode() in content
    for number, row in enumerate(_split(lines(), delimiter), start=1):
        if len(spanned) > 1:
            try:
                next(_split(spanned, delimiter, strict=True))
            except csv.Error as error:
                raise ValueError(
                    f"{path}, row {number}: {error}. Look for a quotation mark left open."
                ) from None
        is_guarded = has_guards and any(GUARD in line for line in spanned)
        spanned.clear()
        yield [_INNER_GUARD.sub("", cell) for cell in row] if is_guarded else row
