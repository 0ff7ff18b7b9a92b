"""Units are labels for people. No number is converted, and no model sees them."""

import re
import unicodedata

from bayeszoo.bo.space.labels import shown

_LONGEST = 30
# A name and its unit, as in "rate (g/(L h))", "rate [g/h]" or "time / min".
_LABEL = re.compile(
    r"(?s)(.*\S)\s*(?:\(((?:[^()]|\([^()]*\))+)\)|\[((?:[^\[\]]|\[[^\[\]]*\])+)\])|(.+?) /(.+)"
)
_LONGEST_LABEL = 300
_WIDE = {0xFF08: "(", 0xFF09: ")", 0xFF3B: "[", 0xFF3D: "]"}  # from Chinese and Japanese keyboards
# Other spellings of one unit, in small letters.
_SPELLINGS = {
    "c": r"celsius",
    "s": r"secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"hrs?|hours?",
    "eq": r"equivs?|equivalents?",
    "mol": r"mol",
    "%": r"percent",
}


def checked_unit(unit: object) -> str | None:
    """The argument `unit` without spaces around it. Empty text is no unit."""
    if unit is None:
        return None
    if not isinstance(unit, str):
        raise TypeError(f"A unit must be text, such as '°C', but it is {shown(unit)}.")
    if not (unit := " ".join(unit.split())):
        return None
    if len(unit) > _LONGEST or not unit.isprintable():
        raise ValueError(f"A unit is at most {_LONGEST} printable characters: {shown(unit)}.")
    if split_label(label("name", unit)) != ("name", unit.translate(_WIDE)):
        raise ValueError(f"The unit {unit!r} has brackets that do not pair up, or too many.")
    return unit


def label(name: str, unit: str | None) -> str:
    """A name as it heads a column or an axis, such as "temperature (°C)"."""
    if not unit or name.endswith((f"({unit})", f"[{unit}]")):
        return name
    return f"{name} ({unit})"


def split_label(text: str) -> tuple[str, str] | None:
    """The name and the unit, if the text may be a label."""
    found = _LABEL.fullmatch(text.translate(_WIDE).strip()) if len(text) <= _LONGEST_LABEL else None
    parts = [part.strip() for part in found.groups() if part] if found else []
    return (parts[0], parts[1]) if parts and all(parts) else None


def is_same_unit(one: str, other: str) -> bool:
    """Whether two texts spell one unit, as "µl" and "uL" do. "mM" and "mm" do not."""
    return _key(one) == _key(other)


def _key(unit: str) -> str:
    def usual(found: re.Match[str]) -> str:
        for spelling, others in _SPELLINGS.items():
            if re.fullmatch(others, found[0], re.IGNORECASE):
                return spelling
        # Only the letter M means something else as a capital: molar or mega.
        return "".join(letter if letter == "M" else letter.lower() for letter in found[0])

    text = unicodedata.normalize("NFKC", unit).replace("\N{GREEK SMALL LETTER MU}", "u")
    text = re.sub(r"[^\W\d_]+", usual, re.sub(r"(?i)^(°|o|deg\.?)\s*(?=[cf]\b)|\.$", "", text))
    return "".join(text.split())
