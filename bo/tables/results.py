"""What people and programs write for a result, a constraint, or a trial's state."""

import math
import re

import numpy as np

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.cells import (
    EMPTY,
    FAILED,
    MARKS,
    UNTOLD,
    Fault,
    Numeral,
    folded,
    is_blank,
    is_unmeasured,
    mapping_for,
    number_value,
)
from bayeszoo.bo.tables.header import Request
from bayeszoo.bo.tables.table import Table

_SPLIT = re.compile(r"-?\d+,\d+")
UNFINISHED = frozenset(
    {"pruned", "running", "waiting", "scheduled", "paused", "staged", "candidate", "stale"}
    | {"stopped", "early_stopped", "killed", "preempted", "cancelled", "canceled", "aborted"}
    | {"abandoned", "dropped"}
)
STOPPED = frozenset({"pruned", "stopped", "early_stopped"})
PENDING = frozenset({"pending", "queued"})  # a sheet keeps these while someone fills in results


def precedence(result: Numeral) -> int:
    """Of a row's several results, the first of these decides: a fault, a number, a failure."""
    if isinstance(result, float):
        return 2 if math.isnan(result) else 1
    return 3 if result is None else 0


def read_constraint(cell: object, number: Numeral, name: str, nan_is_gap: bool) -> object:
    """A constraint that could not be measured is not met, so it differs from an empty cell."""
    if isinstance(cell, str) and folded(cell) == UNTOLD:
        return EMPTY
    if isinstance(cell, str) and is_unmeasured(cell):
        return math.nan
    if isinstance(cell, float) and math.isnan(cell) and not nan_is_gap:
        return math.nan
    return number_value(cell, number, name, None)


def split_numbers(table: Table, position: int, is_optional: bool) -> list[tuple[int, str]]:
    """The rows in which a decimal comma may have carried a result's digits into the next cell.

    That leaves no cell too many if rows stop short, or end in empty cells.

    Args:
        table: One whose cells commas separate.
        position: The results' column.
        is_optional: Whether the next column is known to be one that may stay empty.
    """
    rows, width = table.rows, len(table.header) - len(table.added)
    pairs = ((k, ",".join(map(str, row[position : position + 2]))) for k, row in enumerate(rows))
    found = [
        (index, text)
        for index, text in pairs
        if _SPLIT.fullmatch(text) and text != rows[index][position]
    ]
    if position + 2 < width and any(not all(map(is_blank, rows[k][width - 1 :])) for k, _ in found):
        return []  # one of them fills the last column, so its cells are in their places
    if any(len(row) == position + 1 and not is_blank(row[-1]) for row in rows):
        return found
    return [(index, text) for index, text in found if is_optional and len(rows[index]) != width]


def read_result(cell: object, number: Numeral, objective: str, request: Request) -> Numeral:
    """The number; or NaN for a failure, and None for no result yet."""
    if isinstance(cell, float) and math.isnan(cell):
        return None if request.is_sheet else math.nan
    if number is not None or cell is np.ma.masked:
        return math.nan if number is None else number
    if is_blank(cell) or folded(cell) in ("none", "null", *PENDING):
        return None
    way_out = f"Write a number or 'failed', or map it with {mapping_for(objective, cell)}."
    if folded(cell) in MARKS and not request.for_history:  # a failure would rule out its region
        cause = f"{shown(cell)} may mean that the trial failed, or that it has no result yet"
        return Fault(cause, f"Leave it empty for the second. {way_out}")
    if is_unmeasured(cell):
        return math.nan
    return Fault(f"{shown(cell)} is not a number", way_out)


def read_state(cell: str) -> str:
    word = re.sub(r"[ -]", "_", folded(cell).rpartition(".")[2])  # as in TrialState.PRUNED
    return word if word in FAILED or word in PENDING or word in UNFINISHED else ""
