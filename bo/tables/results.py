"""What people and programs write for a result, a constraint, or a trial's state."""

import math
import re

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.cells import (
    FAILED,
    MARKS,
    NOTHING,
    UNMEASURED,
    Fault,
    Numeral,
    folded,
    is_blank,
    mapping_for,
    number_value,
)
from bayeszoo.bo.tables.header import Request

_NO_RESULT = FAILED | NOTHING | {"-nan", "nd", "n.d.", "n/d", "nr", "n.r.", "timeout"}
_SPREADSHEET_ERROR = re.compile(r"#[\w/]+[!?]|err:\d+")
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
    """A constraint that could not be measured is not met, so it differs from an empty cell."""
    if isinstance(cell, str) and folded(cell) in UNMEASURED:
        return math.nan
    return number_value(cell, number, name, None)


def read_result(cell: object, number: Numeral, objective: str, request: Request) -> Numeral:
    """The number; or NaN for a failure, and None for no result yet."""
    if isinstance(cell, float) and math.isnan(cell):
        return None if request.is_sheet else math.nan
    if number is not None:
        return number
    if is_blank(cell) or folded(cell) in ("none", "null", *PENDING):
        return None
    way_out = f"Write a number or 'failed', or map it with {mapping_for(objective, cell)}."
    if folded(cell) in MARKS and not request.for_history:  # a failure would rule out its region
        cause = f"{shown(cell)} may mean that the trial failed, or that it has no result yet"
        return Fault(cause, f"Leave it empty for the second. {way_out}")
    if folded(cell) in _NO_RESULT or _SPREADSHEET_ERROR.fullmatch(folded(cell)):
        return math.nan
    return Fault(f"{shown(cell)} is not a number", way_out)


def read_state(cell: str) -> str:
    word = re.sub(r"[ -]", "_", folded(cell).rpartition(".")[2])  # as in TrialState.PRUNED
    return word if word in FAILED or word in PENDING or word in UNFINISHED else ""
