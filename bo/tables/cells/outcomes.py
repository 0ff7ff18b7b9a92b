"""What people and programs write for an outcome, a margin, or a trial's state."""

import math
import re

import numpy as np

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.cells.numbers import Numeral
from bayeszoo.bo.tables.files.table import Table
from bayeszoo.bo.tables.text import (
    EMPTY,
    FAILED,
    MARKS,
    NOTHING,
    Fault,
    folded,
    is_blank,
    is_unmeasured,
    mapping_for,
)

# The NaN of a cell that says "failed". Any other may be how a program writes an empty cell.
FAILURE = float("nan")
STOPPED = frozenset({"pruned", "stopped", "early_stopped"})
UNFINISHED = (
    STOPPED
    | {"running", "waiting", "scheduled", "paused", "staged", "candidate", "stale", "killed"}
    | {"preempted", "cancelled", "canceled", "aborted", "abandoned", "dropped"}
)
_PENDING = ("pending", "queued")  # a sheet keeps these while someone fills in results
_STATES = {word: word for word in (*UNFINISHED, "complete")}
_STATES |= dict.fromkeys(FAILED, "failed") | dict.fromkeys(_PENDING, "pending")
_SPLIT = re.compile(r"-?\d+,\d+")
# "Not detected" and "no reaction" are results near 0. "Not determined" and "not run" are none.
_NOT_DETECTED = re.compile(r"n[./]? ?[dr]\.?|not detected|no reaction")
_NOT_TOLD = "not told"  # in the sheets of version 0.1, a constraint's empty cell


def read_outcome(cell: object, number: Numeral, name: str) -> object:
    """The number; NaN for a failure, `EMPTY` for no result yet, or a `Fault`."""
    if number is not None:
        return number
    if isinstance(cell, float) or cell is np.ma.masked:
        return math.nan
    if is_blank(cell) or folded(cell) in ("none", "null", *_PENDING):
        return EMPTY
    way_out = "Write a number or 'failed', or map it with " + mapping_for(name, cell) + "."
    if folded(cell) in MARKS:  # a failure would rule out its region
        cause = f"{shown(cell)} may mean that the trial failed, or that it has no result yet"
        return Fault(cause, "Leave it empty for the second. " + way_out)
    if is_unmeasured(cell):
        return FAILURE if folded(cell) in FAILED else math.nan
    return _no_number(cell, way_out)


def read_margin(cell: object, number: Numeral, name: str) -> object:
    """The number; `EMPTY` if it was not measured, NaN if its measurement failed, or a `Fault`."""
    if number is not None:
        return number
    if is_blank(cell) or folded(cell) in (*NOTHING, _NOT_TOLD):
        return EMPTY
    if is_unmeasured(cell):
        return math.nan
    return _no_number(
        cell,
        "A constraint is a plain number that is at most 0 if it is met, or is empty if it was not "
        "measured. Write that, or map it with " + mapping_for(name, cell) + ".",
    )


def read_state(cell: str) -> str:
    """One of `UNFINISHED`, "complete", "failed" or "pending"; and "" for any other word."""
    word = re.sub(r"[ -]", "_", folded(cell).rpartition(".")[2])  # as in TrialState.PRUNED
    return _STATES.get(word, "")


def is_number(cell: object) -> bool:
    """Whether an outcome's cell, once read, is a measurement."""
    return isinstance(cell, float) and not math.isnan(cell)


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
