"""The rows of a table that are no trials: totals, units, remarks and repeated headers."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from bayeszoo.bo.tables.cells.columns import OPTIONAL
from bayeszoo.bo.tables.cells.outcomes import is_number
from bayeszoo.bo.tables.files.table import Table
from bayeszoo.bo.tables.headers.layout import Layout
from bayeszoo.bo.tables.headers.names import Role
from bayeszoo.bo.tables.text import EMPTY, Fault, bare, folded, is_blank, is_value

_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})


class Remarks:
    """Tells them from trials, by a table's cells as they were written and as they were read."""

    def __init__(
        self, table: Table, layout: Layout, columns: Mapping[Role, Mapping[str, Sequence[object]]]
    ) -> None:
        self._table, self._layout, self._params = table, layout, columns["parameter"]
        self._results = list(columns["objective"].values())
        self._others = [cells for role in OPTIONAL for cells in columns[role].values()]

    def ends_in_summary(self) -> bool:
        """Whether the last row starts with a word such as "Total", which no other row does."""
        positions = self._layout.positions["parameter"]
        firsts = (self._params[name] for name in positions if positions[name] == 0)
        if len(self._table.numbers) < 3 or any(is_value(cells[-1]) for cells in firsts):
            return False
        *others, last = self._table.cells(0)
        return folded(last).rstrip(":") in _SUMMARIES and bare(last) not in map(bare, others)

    def why_no_trial(self, index: int, may_be_empty: bool) -> str | None:
        """None if it is one. A row of empty parameters is a point only if it `may_be_empty`."""
        cells = [column[index] for column in self._params.values()]
        others = (column[index] for column in self._others)
        if any(map(is_value, cells)) or any(is_value(c) and not _is_nan(c) for c in others):
            return None
        row = {position: column[index] for position, column in self._as_written.items()}
        texts = {p: folded(row[p]) for p in self._layout.of("parameter", *OPTIONAL)}
        if all(text == folded(self._table.header[p]) for p, text in texts.items()):
            return "it repeats the header"
        results = [column[index] for column in self._results]
        faults = [cell for cell in (*cells, *results) if isinstance(cell, Fault)]
        if all(cell is EMPTY for cell in cells):
            is_trial = may_be_empty and not faults and any(map(is_value, results))
            return None if is_trial else "it sets no parameter"
        if any(map(is_number, results)):
            return None
        # What is left has no result, and nothing but text where the parameters should be.
        is_unreadable = any(fault.fatal for fault in faults)
        if index == 0 and (is_unreadable or all(text[:1] in "([" for text in texts.values())):
            return "it holds units, not numbers"
        is_alone = len(cells) > 1 and sum(not is_blank(cell) for cell in row.values()) == 1
        return "it is a remark" if is_alone or bare(row[0]).startswith("#") else None

    @cached_property
    def _as_written(self) -> dict[int, list[object]]:
        """The first column, and those of the parameters, the results and the optional numbers."""
        used = self._layout.of("parameter", "objective", *OPTIONAL)
        return {0: self._table.cells(0)} | {place: self._table.column(place) for place in used}


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and not is_number(cell)
