"""Numbers as people write them: decimal commas, grouped thousands and percent signs."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.tables.cells import Fault, folded, shown

_SPELLINGS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_INFINITY = re.compile(r"([+-]?)(inf|infinity|\N{INFINITY})")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = re.compile(r"-?(?:\d+|0\.\d+|\d+\.(?:\d{1,2}|\d{4,}))")  # most cells; never ambiguous


def readings(cell: Any) -> dict[str, float]:
    """The number that the cell is under each decimal mark. Empty if it is no number."""
    if not isinstance(cell, str):
        if isinstance(cell, bool) or not isinstance(cell, Real | Decimal) or is_missing(cell):
            return {}
        try:
            return dict.fromkeys(_PATTERNS, float(cell))
        except OverflowError:
            return {}
    if _PLAIN.fullmatch(cell):
        return dict.fromkeys("." if "." in cell else _PATTERNS, float(cell))
    text = folded(cell).translate(_SPELLINGS).removesuffix("%").rstrip()
    if infinite := _INFINITY.fullmatch(text):
        return dict.fromkeys(_PATTERNS, float(f"{infinite[1]}inf"))
    return {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def is_percentage(cell: Any) -> bool:
    return isinstance(cell, str) and cell.rstrip().endswith("%")


def hundredth(number: float) -> float:
    """In decimal, so that 5.6% is exactly what 0.056 is."""
    return float(Decimal(repr(number)) / 100)


class Numerals:
    """A column of numbers, whose decimal mark may be known only from the rest of the table."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells
        self._texts = {text: readings(text) for text in {c for c in cells if isinstance(c, str)}}
        # "0,5" can be read with one mark only, and so tells how to read "1,234".
        self.marks = {next(iter(found)) for found in self._texts.values() if len(found) == 1}
        self.has_percentages = any(is_percentage(t) and found for t, found in self._texts.items())

    def read(
        self, decimal: str | None, table_marks: Iterable[str], *, whole: bool = False
    ) -> list[float | Fault | None]:
        """Each cell's number, a `Fault` if it is ambiguous, or None if it is no number."""
        mark = decimal or self._likely_mark(set(table_marks), whole)
        texts = {text: _settled(text, found, mark) for text, found in self._texts.items()}
        numbers: list[float | Fault | None] = []
        for cell in self.cells:
            if type(cell) is float:
                numbers.append(cell if cell == cell else None)
            elif type(cell) is int and abs(cell) < 1e300:
                numbers.append(float(cell))
            else:
                numbers.append(texts[cell] if isinstance(cell, str) else readings(cell).get("."))
        return numbers

    def _likely_mark(self, table_marks: set[str], whole: bool) -> str | None:
        if self.marks:
            return next(iter(self.marks)) if len(self.marks) == 1 else None
        has_points = any("." in text and found for text, found in self._texts.items())
        if has_points and "," not in table_marks:
            return "."
        # Among decimal commas, 1.234 in a column of its own may as well be pasted from elsewhere.
        if len(table_marks) == 1 and (whole or not has_points):
            return next(iter(table_marks))
        return None


def _settled(text: str, found: dict[str, float], mark: str | None) -> float | Fault | None:
    if len(set(found.values())) <= 1:
        return next(iter(found.values()), None)
    if mark is not None:
        return found[mark]
    low, high = sorted(found.values(), key=abs)
    return Fault(
        f"{shown(text)} may mean {low:g} or {high:g}",
        "Pass decimal='.' or decimal=',', or save the numbers without grouped thousands.",
    )
