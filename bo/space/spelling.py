"""When two texts are one label, and when a text is a number with a unit."""

import re
import unicodedata
from collections.abc import Iterable

# In SMILES a small letter is an atom of an aromatic ring, and a digit that recurs closes a ring.
_SMILES = re.compile(r"(?:\[[^\[\]]+\]|Cl|Br|[BCNOPSFIbcnops\d=#()/\\@+\-.%*:]){5,500}")
_RING = re.compile(r"(\d)(?:[^A-Za-z]*[A-Za-z]){2}.*\1")
# "100 °C", "5g", "$3" and "<0.1" are amounts. "2-propanol" and "64-17-5" are not.
_AMOUNT = re.compile(r"([^\w\s]?)\s*[+-]?\d+(?:[.,]\d+)*(\s*[^\d.,\-].*)?")


def is_structure(text: str) -> bool:
    """Whether the text is the SMILES of a molecule that has a ring."""
    return bool(_SMILES.fullmatch(text) and _RING.search(text))


def caseless(text: str) -> str:
    """Equal for labels that differ only in letter case, or in the kind of space.

    A structure keeps its case, since `c1ccccc1` is benzene and `C1CCCCC1` is cyclohexane.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return text if is_structure(text) else text.casefold()


def first_amount(texts: Iterable[str]) -> str | None:
    """One of a column's texts, if most of them are numbers with a unit or a sign; else None."""
    texts = [text.strip() for text in texts]
    amounts = [found for found in map(_AMOUNT.fullmatch, texts) if found]
    # Letters that touch the number and change from row to row name compounds, as in 1a and 1b.
    endings = [found[2] or "" for found in amounts]
    are_names = all(map(str.isalpha, endings)) and len(set(endings)) > 1
    return amounts[0].string if 2 * len(amounts) > len(texts) and not are_names else None
