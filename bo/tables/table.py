"""A table: the one form to which files, DataFrames and lists of dictionaries are brought."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.tables.cells import EMPTY, UNSAVED

MAX_TABLE_ROWS, MAX_TABLE_CELLS = 2_000_000, 100_000_000

Record = Mapping[str, object]


@dataclass
class Table:
    """A header, and the rows of cells under it.

    Attributes:
        origin: What messages call it.
        name: What its task is called.
        header: The names of the columns.
        rows: The cells. A short row is not padded, so that empty columns take no memory.
        numbers: What messages call each row.
        typed: Whether cells kept their Python types, so that the text "1" is no number.
        delimiter: What separated the cells of a text file.
        container: The workbook in which it is one sheet of several.
        optional: Whether it came along unasked, as a sheet of notes does, and may be skipped.
        has_gaps: Whether NaN may stand for an empty cell, as in a DataFrame.
        added: The cells of the columns that were spread out from others, by position.
        omits_constraints: Whether a constraint's empty cell is sure to mean that it was not told.
    """

    origin: str
    name: str
    header: list[str]
    rows: Sequence[Sequence[object]]
    numbers: Sequence[object]
    typed: bool = False
    delimiter: str | None = None
    container: str = ""
    optional: bool = False
    has_gaps: bool = False
    added: Mapping[int, list[object]] = field(default_factory=dict)
    omits_constraints: bool = False

    def column(self, position: int) -> list[object]:
        if position in self.added:
            return self.added[position]
        cells = [row[position] if position < len(row) else "" for row in self.rows]
        for number, cell in zip(self.numbers, cells, strict=False):
            if cell is UNSAVED:
                raise ValueError(
                    f"{self.origin}, row {number}, column {self.header[position]!r}: the formula "
                    "has no saved value. Open the workbook in a spreadsheet program, and save it."
                )
        return cells


def from_frame(frame: pd.DataFrame, origin: str, name: str) -> Table:
    """A DataFrame's cells. Rows go by their index labels, and a named index counts as columns."""
    check_limit(len(frame), MAX_TABLE_ROWS, f"rows in {origin}")
    header = [
        "_".join(str(part) for part in label if part != "") if type(label) is tuple else str(label)
        for label in frame.columns
    ]
    columns = [column.tolist() for _, column in frame.items()]
    for level, label in enumerate(frame.index.names):
        if label is not None and str(label) not in header:
            header.append(str(label))
            columns.append(frame.index.get_level_values(level).tolist())
    numbers = frame.index.tolist() if frame.index.is_unique else range(len(frame))
    rows = list(zip(*columns, strict=True))
    return Table(origin, name, header, rows, numbers, typed=True, has_gaps=True)


def from_records(records: Sequence[tuple[int, Record]], origin: str, name: str) -> Table:
    """One row for each numbered dictionary. A nested key becomes a column such as `config.rate`."""
    flat = [flattened(record) for _, record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    check_limit(len(flat) * len(keys), MAX_TABLE_CELLS, f"cells in {origin}")
    rows = [[record.get(key, EMPTY) for key in keys] for record in flat]
    numbers = [number for number, _ in records]
    return Table(origin, name, list(map(str, keys)), rows, numbers, typed=True)


def flattened(record: Record, prefix: str = "") -> Record:
    nested = {key: cell for key, cell in record.items() if isinstance(cell, dict)}
    if not prefix and not nested:
        return record
    # `pandas.json_normalize` would drop the dictionary itself, which may be an option.
    flat = {f"{prefix}{key}": cell for key, cell in record.items()}
    for key, cell in nested.items():
        flat |= flattened(cell, f"{prefix}{key}.")
    return flat
