"""What people and programs write for a result, a constraint, or a trial's state."""

import math
import re

import numpy as np

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.cells import (
    EMPTY,
    FAILED,
    MARKS,
    NOTHING,
    Fault,
    Numeral,
    folded,
    is_blank,
    is_unmeasured,
    mapping_for,
)
from bayeszoo.bo.tables.header import Request
from bayeszoo.bo.tables.table import Table

_SPLIT = re.compile(r"-?\d+,\d+")
# "Not detected" and "no reaction" are results near 0. "Not determined" and "not run" are none.
_NOT_DETECTED = re.compile(r"n[./]? ?[dr]\.?|not detected|no reaction")
_NOT_TOLD = "not told"  # in the sheets of version 0.1, a constraint's empty cell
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


def read_constraint(cell: object, number: Numeral, name: str) -> object:
    """The margin; `EMPTY` if it was not measured, and NaN if its measurement failed."""
    if number is not None:
        return number
    if is_blank(cell) or folded(cell) in (*NOTHING, _NOT_TOLD):
        return EMPTY
    if is_unmeasured(cell):
        return math.nan
    return _no_number(
        cell,
        "A constraint is a plain number that is at most 0 if it is met, or is empty if it was not "
        f"measured. Write that, or map it with {mapping_for(name, cell)}.",
    )


def _no_number(cell: object, way_out: str) -> Fault:
    if _NOT_DETECTED.fullmatch(folded(cell)):
        return Fault(f"{shown(cell)} may mean that nothing was detected, or not measured", way_out)
    return Fault(f"{shown(cell)} is not a number", way_out)


def split_numbers(table: Table, position: int, is_optional: bool) -> list[tuple[int, str]]:
    """The rows in which a decimal comma may have carried a result's digits into the next cell.

    That leaves no cell too many if rows stop short, or end in empty cells.

    Args:
        table: One whose cells commas separate.
        position: The results' column.
        is_optional: Whether the next column is known to be one that may stay empty.
    """
    lengths, width = table.lengths, len(table.header) - len(table.added)
    if position + 1 >= width or set(lengths) <= {width}:
        return []
    wholes, decimals, lasts = map(table.cells, (position, position + 1, width - 1))
    texts = (f"{whole},{rest}" for whole, rest in zip(wholes, decimals, strict=True))
    found = [(index, text) for index, text in enumerate(texts) if _SPLIT.fullmatch(text)]
    if position + 2 < width and any(not is_blank(lasts[index]) for index, _ in found):
        return []  # one of them fills the last column, so its cells are in their places
    if any(n == position + 1 and not is_blank(c) for n, c in zip(lengths, wholes, strict=True)):
        return found
    return [(index, text) for index, text in found if is_optional and lengths[index] != width]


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
    return _no_number(cell, way_out)


def read_state(cell: str) -> str:
    word = re.sub(r"[ -]", "_", folded(cell).rpartition(".")[2])  # as in TrialState.PRUNED
    return word if word in FAILED or word in PENDING or word in UNFINISHED else ""
