"""From a file's bytes to tables: delimited text and JSON, plain or gzipped, and workbooks."""

import codecs
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bayeszoo.bo import limits
from bayeszoo.bo.space import Choice
from bayeszoo.bo.storage.files import read_file
from bayeszoo.bo.tables.cells import BREAK, FORMULA, GUARD, UNSAVED, is_blank, readings
from bayeszoo.bo.tables.header import Request
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.table import MAX_TABLE_ROWS, Table, from_records
from bayeszoo.bo.tables.workbook import read_sheets

# Among all the encodings that it knows, chardet misreads short tables. Even among these it may
# take a few Western accents for one of the last three, so messages say when it chose one.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_DOUBTFUL = ("cp1251", "gb18030", "cp932")
_DELIMITERS = ",;\t|"
_HEADER_SEARCH_ROWS, _MOST_WORDS = 100, 50
_VISIBLE = re.compile(r"\S")
_INNER_GUARD = re.compile(BREAK + GUARD + FORMULA)
_EXPORT = "Export a table with one row for each trial, as CSV, TSV, JSON Lines or xlsx."


class TableFile(NamedTuple):
    """A file that waits unread: its header is found by the space, which a later study may bring."""

    path: Path
    optional: bool = False  # it lay in a folder, and may be no table at all


def read_tables(file: TableFile, request: Request, report: Report) -> list[Table]:
    """The tables in a file. If an optional file cannot be read, the report gets a note."""
    if not file.optional:
        return _tables(file.path, request)
    try:
        return [replace(table, optional=True) for table in _tables(file.path, request)]
    except ValueError as error:
        report.notes.append(f"Skipped: {error}")
        return []


def _tables(path: Path, request: Request) -> list[Table]:
    """The content decides the format, since names mislead."""
    content, plain = _unzipped(path), Path(path.name.removesuffix(".gz"))
    if content.startswith(b"PK\x03\x04"):
        sheets = read_sheets(content, path, request.sheet)
        tables = [
            _below_header(rows, request, f"{path}, sheet {title!r}", title)
            for title, rows in sheets.items()
        ]
        if len(tables) == 1:
            return [replace(tables[0], name=plain.stem)]
        return [replace(table, container=str(path), optional=True) for table in tables]
    text, origin = _decoded(content, path, request)
    del content  # a large file need not be held twice
    limits.check_limit(max(text.count("\n"), text.count("\r")), MAX_TABLE_ROWS, f"lines in {path}")
    if not _VISIBLE.search(text):
        raise ValueError(f"{path} is empty.")
    start = "".join(text[:1000].split())
    if start.startswith(('{"', "[{", "[[", "{}")) or plain.suffix.lower() in (".json", ".jsonl"):
        return [_from_json(text, origin, plain)]
    # The csv module has one limit on a cell's size for the whole process. We only ever raise it.
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    delimiter = max(_DELIMITERS, key=lambda mark: _fit(text[:1_000_000], mark, request))
    return [_below_header(_split(text, delimiter, path), request, origin, plain.stem, delimiter)]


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


def _decoded(content: bytes, path: Path, request: Request) -> tuple[str, str]:
    """The text, and what messages call the file."""
    import chardet  # slow to import, and only text files need it

    origin, encoding = str(path), request.encoding
    if encoding is None:
        size = len(content) + 1  # all of it: the only accent may be in the last row
        pages = _code_pages(content, request)
        encoding = chardet.detect(
            content,
            include_encodings=[*_UNICODE, *pages],
            no_match_encoding=pages[0],
            max_bytes=size,
        )["encoding"]
        if encoding and codecs.lookup(encoding).name in _DOUBTFUL:
            origin += f" (encoding guessed as {encoding})"
    if encoding is None:
        raise ValueError(f"{path} is not text. {_EXPORT} If it is text, pass encoding='utf-8'.")
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not text in {encoding}: {error}. Name the right one with encoding=."
        ) from None
    # The byte-order mark, and the end-of-file mark of old Windows tools.
    return text.removeprefix("\ufeff").removesuffix("\x1a"), origin


def _code_pages(content: bytes, request: Request) -> list[str]:
    """Those in which the file has the most of the space's own names and options."""
    options = (o for p in request.space.values() if isinstance(p, Choice) for o in p.options)
    words = [w for w in map(str, (*request.space, *request.results, *options)) if not w.isascii()]
    counts = {
        page: sum(word.encode(page, "xmlcharrefreplace") in content for word in words[:_MOST_WORDS])
        for page in ("cp1252", *_DOUBTFUL)
    }
    return [page for page, count in counts.items() if count == max(counts.values())]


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


def _rows(text: str, delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str, request: Request) -> tuple[int, int, int]:
    """How well a delimiter does: by the names that it uncovers in one row, then words, then cells.

    `csv.Sniffer` knows no names, so titles and decimal commas mislead it.
    """
    rows = islice(_rows(text, delimiter), _HEADER_SEARCH_ROWS)
    return max((request.count_names(row), sum(map(_is_word, row)), len(row)) for row in rows)


def _split(text: str, delimiter: str, path: Path) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_rows(text, delimiter, strict=True))
    except csv.Error as error:
        problem = f"{path}, row {len(rows) + 1}: {error}. Look for a quotation mark left open."
        # A space after a closing quote is harmless, but an open quote swallows the next lines.
        rows = list(_rows(text + "\n", delimiter))
        if any("\n" in cell or "\r" in cell for row in rows for cell in row):
            raise ValueError(problem) from None
    if _INNER_GUARD.search(text):
        rows = [[_INNER_GUARD.sub("", cell) for cell in row] for row in rows]
    return rows


def _below_header(
    rows: Sequence[Sequence[object]],
    request: Request,
    origin: str,
    name: str,
    delimiter: str | None = None,
) -> Table:
    """The table under the row that looks most like its header. Titles above it are ignored."""
    merits = [
        (request.count_names(row), sum(map(_is_word, row))) for row in rows[:_HEADER_SEARCH_ROWS]
    ]
    if not merits:
        return Table(origin, name, [], [], [])
    top = merits.index(max(merits))
    header = ["" if cell is UNSAVED else str(cell) for cell in rows[top]]
    has_names = merits[top][0] > 0
    width, body, numbers = len(header), [], []
    for number, row in enumerate(rows[top + 1 :], start=top + 2):
        if all(map(is_blank, row)):
            continue
        if len(row) > width and delimiter and has_names and not all(map(is_blank, row[width:])):
            if str(row[0]).startswith("#"):
                continue
            raise ValueError(
                f"{origin}, row {number} has {len(row)} cells, but the header has {width}. "
                f"Put quotation marks around any cell that contains {delimiter!r}."
            )
        body.append(row if len(row) <= width else row[: width + 1])  # it shows as too long
        numbers.append(number)
    return Table(origin, name, header, body, numbers, delimiter=delimiter)


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and cell != "" and not readings(cell)
