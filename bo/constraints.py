"""Limits on outcomes, such as "230 <= viscosity <= 270". They are parsed, and never evaluated."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bayeszoo.bo.limits import MAX_CONSTRAINTS, MAX_RULE_LENGTH, check_limit
from bayeszoo.bo.space.labels import shown

_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-"})
_TOKEN = re.compile(r"(?P<sign>[<>]=?)|(?P<side>(?:`[^`]*`|[^<>`])+)")
_NUMBER = re.compile(r"[-+]?\s*(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*( [\w.]+)*")
_FORM = (
    "Write it like 'impurity <= 2' or '230 <= viscosity <= 270': one outcome and plain numbers. "
    "Put an odd name in backticks."
)


class Limit(NamedTuple):
    """The values that an outcome must keep to, with both ends allowed."""

    low: float = -math.inf
    high: float = math.inf

    def margin(self, value: float) -> float:
        """How far the value lies beyond the nearer end. It is at most 0 if the limit is kept."""
        if math.isinf(self.low):
            return value - self.high
        return (
            self.low - value if math.isinf(self.high) else max(self.low - value, value - self.high)
        )


MARGIN = Limit(high=0.0)  # that of an outcome which is told in `constraints=`


def parse_constraints(texts: Sequence[str]) -> dict[str, Limit]:
    """Each outcome's limit. Several texts on one outcome all count."""
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise TypeError(
            f"`constraints` must be a list such as ['impurity <= 2'], but it is {shown(texts)}."
        )
    check_limit(len(texts), MAX_CONSTRAINTS, "constraints")
    check_limit(max(map(len, texts), default=0), MAX_RULE_LENGTH, "characters in a constraint")
    found: dict[str, Limit] = {}
    for text in texts:
        for name, (low, high) in _comparisons(text):
            before = found.get(name, Limit())
            found[name] = limit = Limit(max(low, before.low), min(high, before.high))
            if not limit.low < limit.high:
                raise ValueError(
                    f"The constraints leave {name!r} no range: it must be at least "
                    f"{limit.low:.15g} and at most {limit.high:.15g}."
                )
    return found


def _comparisons(text: str) -> list[tuple[str, Limit]]:
    tokens = [token[0].strip() for token in _TOKEN.finditer(text.translate(_SIGNS))]
    sides, signs = tokens[::2], tokens[1::2]
    is_chain = len(tokens) in (3, 5) and all(sign in ("<", "<=", ">", ">=") for sign in signs)
    if "==" in text and not is_chain:
        raise ValueError(
            f"The constraint {shown(text)} asks for an exact value, which no measurement has. Give "
            "a range, such as '6.8 <= pH <= 7.2', or make it an objective with a target."
        )
    if not is_chain or len({sign[0] for sign in signs}) > 1 or text.count("`") % 2:
        raise ValueError(f"Cannot read the constraint {shown(text)}. {_FORM}")
    found = []
    for (left, right), sign in zip(pairwise(sides), signs, strict=True):
        is_turned = _number(left) is not None
        name, end = (_name(right), _number(left)) if is_turned else (_name(left), _number(right))
        if name is None or end is None or (len(sides) == 3 and name != _name(sides[1])):
            raise ValueError(f"Cannot read the constraint {shown(text)}. {_FORM}")
        is_upper = sign.startswith("<") != is_turned
        if not sign.endswith("="):
            end = math.nextafter(end, -math.inf if is_upper else math.inf)
        found.append((name, Limit(high=end) if is_upper else Limit(low=end)))
    return found


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(" ", "")) if _NUMBER.fullmatch(text) else math.nan
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _name(text: str) -> str | None:
    if quoted := re.fullmatch(r"`([^`]*[^`\s][^`]*)`", text):
        return quoted[1]
    return text if _PLAIN_NAME.fullmatch(text) else None
