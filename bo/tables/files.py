"""From a file's bytes to grids: delimited text and JSON Lines, plain or gzipped, and workbooks."""

import codecs
import csv
import gzip
import io
import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from bayeszoo.bo import limits
from bayeszoo.bo.tables import workbook
from bayeszoo.bo.tables.cells import is_blank
from bayeszoo.bo.tables.grid import MAX_TABLE_ROWS, Grid, from_records
from bayeszoo.bo.tables.header import HEADER_SEARCH_ROWS

Scorer = Callable[[Sequence[Any]], int]
_DELIMITERS = ",;\t|"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # first, since it begins with the mark of UTF-16
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_EXPORT = "Export a table with one row for each trial, as CSV, TSV, JSON Lines or xlsx."


def read_file(path: Path, score: Scorer, sheet: str | int | None) -> list[Grid]:
    """The tables in a file. Its content decides the format, since names mislead."""
    content = _content(path)
    plain = Path(path.name.removesuffix(".gz"))
    if content.startswith(b"PK\x03\x04"):
        sheets = workbook.read_sheets(content, path, sheet)
        grids = []
        for title, rows in sheets.items():
            name = plain.stem if len(sheets) == 1 else title
            grids.append(_below_header(rows, score, f"{path}, sheet {title!r}", name, None))
            if len(sheets) > 1:
                grids[-1].container, grids[-1].optional = str(path), True
        return grids
    text = _text(content, path)
    limits.check_limit(max(text.count("\n"), text.count("\r")), MAX_TABLE_ROWS, f"lines in {path}")
    if not text.strip():
        raise ValueError(f"{path} is empty.")
    start = "".join(text[:1000].split())
    if start.startswith(('{"', "[{", "[[", "{}")) or plain.suffix.lower() in (".json", ".jsonl"):
        return [_json(text, path, plain)]
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(text[:1_000_000], delimiter, score))
    return [_below_header(_split(text, delimiter, path), score, str(path), plain.stem, delimiter)]


def _content(path: Path) -> bytes:
    limit = limits.MAX_FILE_BYTES
    limits.check_limit(path.stat().st_size, limit, f"bytes in {path}")
    with path.open("rb") as file:
        content = file.read(limit + 1)  # a pipe has no size
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from error
    if len(content) > limit:
        raise ValueError(f"{path} expands to more than the limit of {limit:,} bytes.")
    return content


def _text(content: bytes, path: Path) -> str:
    marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)]
    for encoding in marked[:1] or ["utf-8", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text.partition("\n")[0]:  # later ones may be an export's padding
            return text.removesuffix("\x1a")  # the end-of-file mark of old Windows tools
    raise ValueError(
        f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. {_EXPORT}"
    )


def _json(text: str, path: Path, plain: Path) -> Grid:
    snapshot = ValueError(f"{path} is a JSON snapshot, not a table. {_EXPORT}")
    by_lines = plain.suffix.lower() in (".jsonl", ".ndjson")
    decoder, records, numbers = json.JSONDecoder(), [], []
    position, line = 0, 1
    try:
        while True:
            start = position
            while start < len(text) and text[start].isspace():
                start += 1
            if start == len(text):
                break
            line += text.count("\n", position, start)
            record, position = decoder.raw_decode(text, start)
            records.append(record)
            numbers.append(line)
            line += text.count("\n", start, position)
        if len(records) == 1 and isinstance(records[0], list):
            records, numbers = records[0], list(range(1, len(records[0]) + 1))
        elif len(records) == 1 and not by_lines:
            raise snapshot
        for number, record in zip(numbers, records, strict=True):
            if not isinstance(record, dict):
                raise ValueError(f"{path}, row {number} is not a JSON object. {_EXPORT}")
        return from_records(records, numbers, str(path), plain.stem)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{path}, line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}."
        ) from None
    except RecursionError:
        raise snapshot from None


def _reader(text: str, delimiter: str, *, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str, score: Scorer) -> tuple[int, int]:
    """How well a delimiter does: by the names that it uncovers, then by the cells."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # `_split` reports it, if this delimiter wins
        rows.extend(islice(_reader(text, delimiter), HEADER_SEARCH_ROWS))
    return max(((score(row), len(row)) for row in rows), default=(0, 0))


def _split(text: str, delimiter: str, path: Path) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_reader(text, delimiter, strict=True))
        return rows
    except csv.Error as error:
        problem = f"{path}, row {len(rows) + 1}: {error}. Look for a quotation mark left open."
    # A space after a closing quote is harmless, but an open quote would swallow the next rows.
    try:
        reader = _reader(text + "\n\n", delimiter)
        rows = list(reader)
    except csv.Error:
        raise ValueError(problem) from None
    if reader.line_num != len(rows):
        raise ValueError(problem)
    return rows


def _below_header(
    rows: list[list[Any]], score: Scorer, origin: str, name: str, delimiter: str | None
) -> Grid:
    """The table under the row that looks most like its header. Titles above it are ignored."""

    def merit(index: int) -> tuple[int, int]:
        return score(rows[index]), sum(isinstance(c, str) and bool(c) for c in rows[index])

    if not rows:
        return Grid(origin, name, [], [], [])
    top = max(range(min(len(rows), HEADER_SEARCH_ROWS)), key=merit)
    header = [str(cell) for cell in rows[top]]
    width, body, numbers = len(header), [], []
    for number, row in enumerate(rows[top + 1 :], start=top + 2):
        if all(map(is_blank, row)):
            continue
        if len(row) > width and delimiter and score(header) and any(map(str.strip, row[width:])):
            if row[0].startswith("#"):
                continue
            raise ValueError(
                f"{origin}, row {number} has {len(row)} cells, but the header has {width}. "
                f"Put quotation marks around any cell that contains {delimiter!r}."
            )
        body.append(row if len(row) == width else row[:width] + [""] * (width - len(row)))
        numbers.append(number)
    return Grid(origin, name, header, body, numbers, delimiter=delimiter)
