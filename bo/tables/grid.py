"""Cells in rows: the one form to which every source is brought before it is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.space import Space
from bayeszoo.bo.trial import Direction

MAX_TABLE_ROWS = 2_000_000
EMPTY = pd.NA  # not None, which can be an option, nor NaN, which is a failed result


@dataclass
class Grid:
    """One table.

    Attributes:
        origin: What messages call it.
        name: What its task is called.
        header: The names of the columns.
        rows: The cells; every row is as long as the header.
        numbers: What messages call each row.
        typed: Whether cells kept their Python types, so that the text "1" is no number.
        delimiter: What separated the cells of a text file.
        container: The workbook or database in which it is one table of several.
        optional: Whether it came along unasked, as a sheet of notes does, and may be skipped.
        is_study: Whether it is one run, with a result column of its own called "value".
        space: The space that a study records.
        direction: The direction that a study records.
    """

    origin: str
    name: str
    header: list[str]
    rows: Sequence[Sequence[Any]]
    numbers: Sequence[Any]
    typed: bool = False
    delimiter: str | None = None
    container: str = ""
    optional: bool = False
    is_study: bool = False
    space: Space | None = None
    direction: Direction | None = None

    def column(self, position: int) -> list[Any]:
        return [row[position] for row in self.rows]

    def where(self, row: int, column: int | None = None) -> str:
        place = f"{self.origin}, {'trial' if self.is_study else 'row'} {self.numbers[row]}"
        return place if column is None else f"{place}, column {self.header[column]!r}"


def from_frame(frame: pd.DataFrame, origin: str, name: str) -> Grid:
    """A DataFrame's cells. Rows go by their index labels, and a named index counts as columns."""
    check_limit(len(frame), MAX_TABLE_ROWS, f"rows in {origin}")
    header = [
        "_".join(str(part) for part in label if part != "") if type(label) is tuple else str(label)
        for label in frame.columns
    ]
    columns = [frame.iloc[:, position].tolist() for position in range(len(header))]
    for level, label in enumerate(frame.index.names):
        if label is not None and str(label) not in header:
            header.append(str(label))
            columns.append(frame.index.get_level_values(level).tolist())
    numbers = frame.index.tolist() if frame.index.is_unique else range(len(frame))
    return Grid(origin, name, header, list(zip(*columns, strict=True)), numbers, typed=True)


def from_records(
    records: Iterable[Mapping[Any, Any]], numbers: Sequence[int], origin: str, name: str
) -> Grid:
    """One row for each dictionary. A nested key becomes a column such as `config.rate`."""
    flat = [_flattened(record) for record in records]
    header = list(dict.fromkeys(key for record in flat for key in record))
    check_limit(len(flat) * len(header), 50 * MAX_TABLE_ROWS, f"cells in {origin}")
    rows = [[record.get(key, EMPTY) for key in header] for record in flat]
    return Grid(origin, name, header, rows, numbers, typed=True)


def _flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, cell in record.items():
        flat[f"{prefix}{key}"] = cell  # a dictionary may also be an option, whole
        if isinstance(cell, dict):
            flat |= _flattened(cell, f"{prefix}{key}.")
    return flat
