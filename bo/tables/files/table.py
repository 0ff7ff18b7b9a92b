"""A table: the one form to which files, DataFrames and lists of dictionaries are brought."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.tables.text import EMPTY, UNSAVED

MAX_TABLE_ROWS = 2_000_000
MAX_TABLE_COLUMNS = 100_000
# A text file may hold this many cells, most of which are passed over.
MAX_TEXT_CELLS = 100_000_000
# So many cells are held in memory: all those of a workbook's sheet, or the used ones of any table.
MAX_HELD_CELLS = 20_000_000

Record = Mapping[str, object]


@dataclass
class Table:
    """A header, and the columns of cells under it.

    Attributes:
        origin: What messages call it.
        name: What its task is called.
        header: The names of the columns.
        cells: Gives the column at a position. A file holds only those that may be needed.
        numbers: What messages call each row.
        typed: Whether cells kept their Python types, so that the text "1" is no number.
        delimiter: What separated the cells of a text file.
        lengths: How many cells each row of a file has.
        first_rows: Those of a file, with all of their cells.
        container: The workbook in which it is one sheet of several.
        optional: Whether it came along unasked, as a sheet of notes does, and may be skipped.
        added: The cells of the columns that were spread out from others, by position.
    """

    origin: str
    name: str
    header: list[str]
    cells: Callable[[int], list[object]]
    numbers: Sequence[object]
    typed: bool = False
    delimiter: str | None = None
    lengths: Sequence[int] = ()
    first_rows: Sequence[Sequence[object]] | None = None
    container: str = ""
    optional: bool = False
    added: Mapping[int, list[object]] = field(default_factory=dict)

    def where(self, index: int, position: int | None = None) -> str:
        """What messages call a row, or its cell in the column at `position`."""
        place = f"{self.origin}, row {self.numbers[index]}"
        return place if position is None else f"{place}, column {self.header[position]!r}"

    def column(self, position: int) -> list[object]:
        if position in self.added:
            return self.added[position]
        cells = self.cells(position)
        for index, cell in enumerate(() if self.delimiter else cells):
            if cell is UNSAVED:
                raise ValueError(
                    f"{self.where(index, position)}: the formula has no saved value. Open the "
                    "workbook in a spreadsheet program, and save it."
                )
        return cells

    def sample(self, position: int) -> list[object]:
        """At least the first cells of a column, even of one that is not held."""
        if self.first_rows is None or position in self.added:
            return self.column(position)
        return [row[position] for row in self.first_rows if position < len(row)]


def from_frame(frame: pd.DataFrame, origin: str, name: str) -> Table:
    """A DataFrame's cells. Rows go by their index labels, and a named index counts as columns."""
    check_limit(len(frame), MAX_TABLE_ROWS, f"rows in {origin}")
    header = [
        "_".join(str(part) for part in label if part != "") if type(label) is tuple else str(label)
        for label in frame.columns
    ]
    columns = [column for _, column in frame.items()]
    for level, label in enumerate(frame.index.names):
        if label is not None and str(label) not in header:
            header.append(str(label))
            columns.append(frame.index.get_level_values(level))
    numbers = frame.index.tolist() if frame.index.is_unique else range(len(frame))
    return Table(origin, name, header, lambda place: columns[place].tolist(), numbers, typed=True)


def from_records(records: Sequence[tuple[int, Record]], origin: str, name: str) -> Table:
    """One row for each numbered dictionary. A nested key becomes a column such as `config.rate`."""
    flat = [flattened(record) for _, record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    check_limit(len(keys), MAX_TABLE_COLUMNS, f"columns in {origin}")

    def cells(position: int) -> list[object]:
        return [record.get(keys[position], EMPTY) for record in flat]

    numbers = [number for number, _ in records]
    return Table(origin, name, list(map(str, keys)), cells, numbers, typed=True)


def flattened(record: Record, prefix: str = "") -> Record:
    nested = {key: cell for key, cell in record.items() if isinstance(cell, dict)}
    if not prefix and not nested:
        return record
    # `pandas.json_normalize` would drop the dictionary itself, which may be an option.
    flat = {f"{prefix}{key}": cell for key, cell in record.items()}
    for key, cell in nested.items():
        flat |= flattened(cell, f"{prefix}{key}.")
    return flat
