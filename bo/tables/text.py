"""What the text of one cell says, which all three stages and the writer ask."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real

import pandas as pd

from bayeszoo.bo.messages import Message, argument
from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.space.spelling import caseless

EMPTY: object = pd.NA  # not None, which can be an option, nor NaN, which is a failed result
GUARD = "'"  # before a cell, it tells a spreadsheet to keep the text as text
# A spreadsheet that expects another separator starts a cell there, so a formula needs a guard too.
BREAK, FORMULA = r"(?<=[;|\t\r\n])", r"""(?=[ "']*[=+\-@])"""
UNSAVED = object()  # a workbook's formula that has no value
MARKS = frozenset({"-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"})  # failed, or not known yet?
NOTHING = MARKS | {"", "\\n", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null"}
FAILED = frozenset({"fail", "failed", "failure", "error", "errored", "crash", "crashed"})
_NO_RESULT = FAILED | NOTHING | {"-nan", "timeout"}
_SPREADSHEET_ERROR = re.compile(r"#[\w/]+[!?]|err:\d+")
_LONGEST_LABEL = 200  # characters, in a message
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_SPELLINGS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)
_INFINITY = re.compile(r"([+-]?)(inf|infinity|\N{INFINITY})")
# Most cells are like this, and never ambiguous, as 1.234 is.
PLAIN = re.compile(r"-?+(?![1-9]\d?\d?\.\d\d\d(?!\d))[0-9]++(?:\.[0-9]++)?+(?:[eE][+-]?\d+)?+")
_DIGITS = re.compile(r"-?\d+(?:[.,]\d+)?")
# For each decimal mark: digits, perhaps grouped by the other mark, a space or an apostrophe.
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


@dataclass(frozen=True)
class Fault:
    """Stands in for a cell that cannot be used. It is reported only if the row needs that cell."""

    cause: str
    way_out: str = ""
    fatal: bool = True  # False if the cell is readable, and merely foreign to today's space

    def at(self, place: str) -> Message:
        """As the message of an error."""
        return Message(f"{place}: {self.cause}.", " " if self.way_out else "", self.way_out)


class LabelMap:
    """One entry of `values=`: the user's map from a table's labels to values, matched as text."""

    def __init__(self, values: Mapping[object, object]) -> None:
        self._exact = {bare(label): value for label, value in values.items()}
        self._loose: dict[str, list[object]] = {}
        for label, value in self._exact.items():
            self._loose.setdefault(caseless(label), []).append(value)

    def exactly(self, cell: object) -> list[object]:
        """The value of the label that the cell spells, if there is one."""
        return [self._exact[bare(cell)]] if self._exact and bare(cell) in self._exact else []

    def in_any_case(self, cell: object) -> list[object]:
        """The values of the labels that differ from the cell in no more than letter case."""
        return self._loose.get(caseless(bare(cell)), []) if self._loose else []

    def apply(self, cell: object) -> object:
        """The cell's value if it is one of the labels, and otherwise the cell."""
        found = self.exactly(cell) or self.in_any_case(cell)
        return found[0] if len(set(map(repr, found))) == 1 else cell

    def apply_all(self, cells: list[object]) -> list[object]:
        return list(map(self.apply, cells)) if self._exact else cells


def bare(cell: object) -> str:
    """The cell as text, without stray spaces or a spreadsheet's guard."""
    if is_missing(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = str(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    text = text.rstrip("\0").strip()
    if text.startswith('="') and text.endswith('"'):  # the other way to keep text as text
        return text[2:-1]
    return text.removeprefix(GUARD).strip()


def folded(cell: object) -> str:
    """The cell as text in which letter case and the kind of space make no difference."""
    return " ".join(unicodedata.normalize("NFKC", bare(cell)).casefold().split())


def is_blank(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is None or is_missing(cell)


def is_value(cell: object) -> bool:
    """Whether a cell that has been read gave a value."""
    return cell is not EMPTY and not isinstance(cell, Fault)


def is_word(cell: object) -> bool:
    """Whether it is text that is no number."""
    return isinstance(cell, str) and cell != "" and not is_digits(cell) and not readings(cell)


def is_digits(text: str) -> bool:
    """A quick test that most numbers pass, and nothing else."""
    return bool(_DIGITS.fullmatch(text) or PLAIN.fullmatch(text))


def is_unmeasured(cell: object) -> bool:
    """Whether it says that there is no number, as against saying nothing."""
    word = folded(cell)
    is_said = word in _NO_RESULT or bool(_SPREADSHEET_ERROR.fullmatch(word))
    return is_said and word not in ("", "none", "null")


def mapping_for(name: str, cell: object) -> Message:
    """The argument that would give the cell a meaning, for a message."""
    return argument("values", {name: {bare(cell)[:_LONGEST_LABEL]: ...}})


def readings(cell: object) -> dict[str, float]:
    """The number that the cell is under each decimal mark. Empty if it is no number."""
    if not isinstance(cell, str):
        number = typed_number(cell)
        return {} if number is None else dict.fromkeys(_PATTERNS, number)
    text = folded(cell).translate(_SPELLINGS).removesuffix("%").rstrip()
    if infinite := _INFINITY.fullmatch(text):
        return dict.fromkeys(_PATTERNS, float(f"{infinite[1]}inf"))
    return {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def typed_number(cell: object) -> float | None:
    """The cell as a float, if its type is a number's. True and NaN are no numbers."""
    if type(cell) is float:
        return None if math.isnan(cell) else cell
    if isinstance(cell, bool) or not isinstance(cell, (int, Real, Decimal)):
        return None
    try:
        number = float(cell)
    except OverflowError:
        return None
    return None if math.isnan(number) else number
