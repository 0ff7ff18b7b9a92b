"""What all cells share: the guard apostrophe, the spellings of nothing, and faults."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from bayeszoo.bo.space.frames import is_missing

GUARD = "'"
NOTHING = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "\\n"}
    | {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null"}
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


@dataclass(frozen=True)
class Fault:
    """Stands in for a cell that cannot be used. It matters only if the row needs that cell.

    Attributes:
        cause: What is wrong, as the end of a sentence.
        way_out: What the user can do.
        fatal: Whether the cell is unreadable. If not, it is merely foreign to today's space.
    """

    cause: str
    way_out: str = ""
    fatal: bool = True


def bare(cell: Any) -> str:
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


def folded(cell: Any) -> str:
    """The cell as text in which letter case and the kind of space make no difference."""
    return " ".join(unicodedata.normalize("NFKC", bare(cell)).casefold().split())


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is None or is_missing(cell)


def shown(cell: Any) -> str:
    """The cell as a message quotes it."""
    text = repr(cell)
    return text if len(text) <= 80 else f"{text[:77]}..."
