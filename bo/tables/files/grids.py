"""From a file's rows to a table: its header is found, and the columns that matter are held."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.tables.files.table import MAX_HELD_CELLS, MAX_TABLE_COLUMNS, MAX_TABLE_ROWS, Table
from bayeszoo.bo.tables.headers.query import Query
from bayeszoo.bo.tables.text import UNSAVED, is_blank, is_word

# The header is looked for in so many of the first rows, and no further than so many cells.
HEADER_ROWS = 100
_HEADER_CELLS = 200_000
# Rows are packed into an array so many at a time. There a short text takes 16 bytes, and not 60.
_PACKED_ROWS = 500

Cells = Sequence[object]


def first_rows(rows: Iterator[Cells]) -> list[Cells]:
    """Take those among which the header may be."""
    found, count = [], 0
    for row in islice(rows, HEADER_ROWS):
        found.append(row)
        if (count := count + len(row)) > _HEADER_CELLS:
            break
    return found


def header_merit(row: Cells, query: Query) -> tuple[int, int]:
    """How much a row looks like the header: by the wanted names in it, and then by its words."""
    return query.count_names(row), sum(map(is_word, row))


def below_header(
    rows: Iterable[Cells], query: Query, origin: str, name: str, delimiter: str | None = None
) -> Table:
    """The table under the row that looks most like its header. Titles above it are ignored."""
    rows = iter(rows)
    first = first_rows(rows) or [[]]
    check_limit(max(map(len, first)), MAX_TABLE_COLUMNS, f"columns in {origin}")
    merits = [header_merit(row, query) for row in first]
    top = merits.index(max(merits))
    header = ["" if cell is UNSAVED else str(cell) for cell in first[top]]
    width, has_names = len(header), merits[top][0] > 0
    used = [position for position, text in enumerate(header) if query.may_use(text)]
    # Other cells show whether a row is a total, and whether a decimal comma has split a result.
    beside_results = (p + 1 for p in used if query.may_be_result(header[p]))
    held = sorted({0, *used, *(p for p in (*beside_results, width - 1) if 0 <= p < width)})
    pick = itemgetter(*held) if len(held) > 1 else itemgetter(slice(1))
    numbers, lengths = array("i"), array("i")

    def held_cells() -> Iterator[Cells]:
        for number, row in enumerate(chain(first[top + 1 :], rows), start=top + 2):
            length = len(row)
            if not length or (is_blank(row[0]) and all(map(is_blank, row))):
                continue
            if length > width and delimiter and has_names and not all(map(is_blank, row[width:])):
                if str(row[0]).startswith("#"):
                    continue
                raise ValueError(
                    f"{origin}, row {number} has {length} cells, but the header has {width}. "
                    f"Put quotation marks around any cell that contains {delimiter!r}."
                )
            numbers.append(number)
            lengths.append(length)
            yield pick(row) if length > held[-1] else [row[p] if p < length else "" for p in held]

    body, blocks = held_cells(), []
    while block := list(islice(body, _PACKED_ROWS)):
        blocks.append(np.array(block, dtype=np.dtypes.StringDType() if delimiter else object))
        check_limit(len(numbers), MAX_TABLE_ROWS, f"or more rows in {origin}")
        check_limit(len(numbers) * len(used), MAX_HELD_CELLS, f"or more cells to use in {origin}")
    places = {position: place for place, position in enumerate(held)}

    def cells(position: int) -> list[object]:
        return list(chain.from_iterable(block[:, places[position]].tolist() for block in blocks))

    return Table(origin, name, header, cells, numbers, False, delimiter, lengths, first[top + 1 :])
