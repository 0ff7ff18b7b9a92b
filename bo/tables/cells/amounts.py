"""Cells that hold a number and its unit, in a column whose unit is declared."""

import re
from collections.abc import Sequence

from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.space.units import is_same_unit
from bayeszoo.bo.tables.text import NOTHING, PLAIN, Fault, bare, folded, readings

_AMOUNT = re.compile(
    r"(?P<before>[$€£¥]?)\s*"
    r"(?P<number>[-+\N{MINUS SIGN}]?[\d.,](?:[\d.,'\s]{0,40}\d)?(?:[eE][-+]?\d+)?)\s*"
    r"(?P<after>(?:[^\W\d]|[°℃%‰$€£¥/]).*)?"
)


def without_unit(cells: Sequence[object], unit: str) -> tuple[list[object], dict[int, Fault]]:
    """The cells with "60 °C" as "60", and by row the faults of those that have another unit."""
    plain, faults = list(cells), {}
    for index, cell in enumerate(cells):
        is_text = isinstance(cell, str) and not PLAIN.fullmatch(cell)
        found = _AMOUNT.fullmatch(bare(cell)) if is_text else None
        if not found or not (written := found["before"] + (found["after"] or "")):
            continue
        if _stands_for(written, unit):
            plain[index] = found["number"] if readings(found["number"]) else cell
        else:
            faults[index] = other_unit(cell, unit)
    return plain, faults


def names_other_unit(cell: object, unit: str) -> bool:
    """Whether a cell in a row of units, below the header, has another unit than that."""
    text = bare(cell)
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    elif len(text.split()) > 2 or text.startswith("#") or re.search(r"\s\d", text):
        return False  # a remark, such as "Plate 1"
    return folded(text) not in NOTHING and not readings(text) and not _stands_for(text, unit)


def other_unit(cell: object, unit: str) -> Fault:
    """The fault of a cell that is not in its column's unit."""
    return Fault(
        f"{shown(cell)} is not in {unit}, which is the declared unit",
        f"Nothing is converted, so write the number in {unit}.",
    )


def _stands_for(written: str, unit: str) -> bool:
    """In a cell, 5% is short for 5 mol%, or for 5% w/w."""
    return is_same_unit(written, unit) or (written == "%" and "%" in unit)
