"""Columns of numbers as people write them, and cells of no known kind."""

import math
import re
from collections.abc import Collection, Iterable
from decimal import Decimal
from itertools import filterfalse

from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Float, Int, Number
from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.literals import container
from bayeszoo.bo.tables.text import (
    EMPTY,
    GUARD,
    NOTHING,
    PLAIN,
    Fault,
    bare,
    folded,
    is_blank,
    is_unmeasured,
    is_word,
    mapping_for,
    readings,
    typed_number,
)

Numeral = float | Fault | None  # a cell's number; a Fault if it is ambiguous; None if it has none


class NumberColumn:
    """A column of numbers, whose decimal mark may be known only from the rest of the table.

    Attributes:
        marks: The decimal marks that its cells prove. "0,5" proves the comma, and "1,234" nothing.
        note: After `read`, what a percentage was taken to mean, if there was one.
    """

    def __init__(self, cells: list[object], parameter: Number | None) -> None:
        self.cells, self._parameter, self.note = cells, parameter, ""
        texts = [cell for cell in cells if isinstance(cell, str)]
        # Plain numbers, which are nearly all, need no more than `float`.
        self._unusual = {text: readings(text) for text in set(filterfalse(PLAIN.fullmatch, texts))}
        self.marks = {next(iter(found)) for found in self._unusual.values() if len(found) == 1}
        self.has_points = any("." in text and found for text, found in self._unusual.items())
        if any("." in text and text not in self._unusual for text in texts):
            self.marks.add(".")
            self.has_points = True

    def read(self, decimal: str | None, table_marks: Collection[str]) -> list[Numeral]:
        """Each cell's number, given the user's `decimal=` and the marks of all the columns."""
        mark = decimal or self._likely_mark(table_marks)
        known = {text: _under_mark(text, found, mark) for text, found in self._unusual.items()}
        numbers = [
            (known[c] if c in known else float(c)) if isinstance(c, str) else typed_number(c)
            for c in self.cells
        ]
        if texts := {text for text, n in known.items() if n is not None and "%" in text}:
            self._scale_percentages(
                numbers, [isinstance(c, str) and c in texts for c in self.cells]
            )
        return numbers

    def _likely_mark(self, table_marks: Collection[str]) -> str | None:
        if self.marks:
            return next(iter(self.marks)) if len(self.marks) == 1 else None
        if self.has_points and "," not in table_marks:
            return "."
        # Among decimal commas, 1.234 in a column of its own may as well be pasted from elsewhere.
        if len(table_marks) == 1 and (isinstance(self._parameter, Int) or not self.has_points):
            return next(iter(table_marks))
        return None

    def _scale_percentages(self, numbers: list[Numeral], is_percentage: list[bool]) -> None:
        """85% stays 85, unless the parameter's bounds say that it is 0.85."""
        found = {i: number for i, number in enumerate(numbers) if isinstance(number, float)}
        # Divide in decimal, so that 5.6% is exactly what 0.056 is.
        fractions = {i: float(Decimal(repr(n)) / 100) for i, n in found.items() if is_percentage[i]}
        others = [abs(number) for i, number in found.items() if not is_percentage[i]]
        self.note = "a percentage such as 85% is read as 85"
        if (parameter := self._parameter) is not None:
            inside = sum(parameter.contains(found[i]) for i in fractions)
            if parameter.high < 10 and sum(map(parameter.contains, fractions.values())) > inside:
                self.note = "a percentage such as 85% is read as 0.85"
                numbers[:] = [fractions.get(i, number) for i, number in enumerate(numbers)]
        elif any(0 < number < 1 for number in others) and max(others) <= 1:
            self.note = ""
            for i, fraction in fractions.items():
                numbers[i] = Fault(
                    f"{shown(self.cells[i])} stands among fractions, so it may mean {found[i]:g} "
                    f"or {fraction:g}",
                    "Write the whole column in one way.",
                )


def number_value(cell: object, number: Numeral, name: str, parameter: Number | None) -> object:
    """The cell's number as a value of the parameter, if there is one; or `EMPTY`, or a `Fault`."""
    if number is None:
        if is_blank(cell) or folded(cell) in NOTHING:
            return EMPTY
        way_out = "Correct it, or map it with " + mapping_for(name, cell) + "."
        return Fault(f"{shown(cell)} is not a number", way_out if parameter else "")
    if parameter is None or isinstance(number, Fault):
        return number
    if math.isinf(number):
        return Fault(f"{name!r} is infinite", fatal=False)
    if parameter.log and number <= 0:
        return Fault(f"{name!r} has a log scale, but is not above zero", fatal=False)
    if not isinstance(parameter, Int):
        is_plain = type(parameter) is Float and parameter.low <= number <= parameter.high
        return number if is_plain else parameter.clean(_exactly(cell, number), name)
    if abs(number - round(number)) > 1e-9:
        return Fault(f"{shown(cell)} is not a whole number", f"{name!r} is an Int.")
    return round(_exactly(cell, number))


def _exactly(cell: object, number: float) -> float:
    """With every digit of a whole number that is too long for a float."""
    if abs(number) < 2**53:
        return number
    digits = re.sub(r"[.,]0{1,2}$|\D", "", bare(cell)).lstrip("0")
    is_spelled_out = float(digits or 0) == abs(number)
    return int(digits) * (1 if number > 0 else -1) if is_spelled_out else number


def are_labels(cells: Iterable[object]) -> bool:
    """Whether a column is one of text, so that 1E5 and 1.10 in it are names, as A17 and 007 are."""
    for text in {cell.strip() for cell in cells if isinstance(cell, str)}:
        is_special = folded(text) in ("none", "null", "true", "false") or is_unmeasured(text)
        is_name = is_word(text) and not is_special and not text.startswith((GUARD, *"[({"))
        if is_name or re.fullmatch(r"0\d+", text):
            return True
    return False


def plain_value(cell: object, number: Numeral, keeps_text: bool) -> object:
    """A cell of no known kind as the value that it spells; or `EMPTY`, or a `Fault`.

    Text stays text if it `keeps_text`, as in a DataFrame, or has our guard before it. Digits stay
    text if they come with no `number`.
    """
    if isinstance(cell, str) and cell.startswith(GUARD) and not keeps_text:
        return cell[1:]
    if type(cell) is int or (isinstance(cell, str) and cell and keeps_text):
        return cell
    if number and isinstance(cell, str) and re.fullmatch(r"-?[1-9][0-9]{15,99}", cell):
        return int(cell)  # it is beyond a float
    if number is not None:
        is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
        return int(number) if is_whole else number  # type: ignore[arg-type]
    if not isinstance(cell, str) or is_blank(cell):
        return EMPTY if is_blank(cell) and cell is not None else cell
    words = {"true": True, "false": False} | ({"none": None} if cell == "None" else {})
    return words[folded(cell)] if folded(cell) in words else container(bare(cell))


def _under_mark(text: str, found: dict[str, float], mark: str | None) -> Numeral:
    if len(set(found.values())) <= 1:
        return next(iter(found.values()), None)
    if mark is not None:
        return found[mark]
    marks = argument("decimal", ".") + " or " + argument("decimal", ",")
    low, high = sorted(found.values(), key=abs)
    return Fault(
        f"{shown(text)} may mean {low:g} or {high:g}",
        "Pass " + marks + ", or save the numbers without grouped thousands.",
    )
