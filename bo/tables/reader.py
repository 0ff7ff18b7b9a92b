"""The three stages in a row: from a reader's `source` to what gives its rows."""

import warnings
from collections.abc import Iterable, Sequence

from bayeszoo.bo import limits
from bayeszoo.bo.messages import Message
from bayeszoo.bo.optuna.storages import PastStudy
from bayeszoo.bo.tables.cells.points import RowReader, Unrelated
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.row import Row
from bayeszoo.bo.tables.cells.rows import TableReader
from bayeszoo.bo.tables.cells.studies import StudyReader
from bayeszoo.bo.tables.files.formats import TableFile, read_tables
from bayeszoo.bo.tables.files.sources import Source
from bayeszoo.bo.tables.report import Report, first_few


def open_readers(sources: Iterable[Source], request: Request, report: Report) -> list[RowReader]:
    """A reader for each table and study that has the columns it needs."""
    readers: list[RowReader] = []
    skipped = []
    for source in sources:
        parts = read_tables(source, request, report) if isinstance(source, TableFile) else [source]
        for part in parts:
            try:
                if isinstance(part, PastStudy):
                    readers.append(StudyReader(part, request, report))
                else:
                    readers.append(TableReader(part, request, report))
            except Unrelated as problem:
                skipped.append(problem.args[0])
    if not readers:
        raise ValueError(
            Message(" ").join(skipped[:3]) or "There is no table to read. " + repr(report)
        )
    found = {name for reader in readers for name in reader.layout.positions["parameter"]}
    for reader in readers:
        reader.check_columns(found | request.supplied)
    return readers


def rows_of_one_task(readers: Sequence[RowReader], report: Report) -> list[Row]:
    """All their rows. The sheets of a workbook and the studies of a database are several tasks."""
    firsts: dict[str, RowReader] = {}
    for reader in readers:
        if reader.container and (first := firsts.setdefault(reader.container, reader)) != reader:
            raise ValueError(
                f"{reader.container} holds several tasks, such as {first.name!r} and "
                f"{reader.name!r}. " + reader.how_to_pick
            )
    origins = ", ".join(reader.origin for reader in readers)
    limits.check_limit(sum(map(len, readers)), limits.MAX_POOL_ROWS, f"rows in {origins}")
    rows = [row for reader in readers for row in reader.rows()]
    report.kept = len(rows)
    raise_warnings(report, stacklevel=4)
    return rows


def raise_warnings(report: Report, stacklevel: int) -> None:
    """Those that the report holds, as Python's warnings."""
    for message in first_few(report.warnings):
        warnings.warn(message, stacklevel=stacklevel)
