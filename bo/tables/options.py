"""Which option of a `Choice` a cell means."""

import math
import re
from collections.abc import Iterable

from bayeszoo.bo.space import Choice
from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.space.labels import did_you_mean, shown
from bayeszoo.bo.tables.cells import (
    EMPTY,
    GUARD,
    NOTHING,
    Fault,
    LabelMap,
    bare,
    folded,
    mapping_for,
    readings,
)

_OTHER_SPELLINGS = {
    True: ("true", "t", "yes", "y", "on", "1", "1.0", "wahr", "vrai", "verdadero"),
    False: ("false", "f", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso"),
    None: ("none", "null"),
}
_BRACKETS = str.maketrans('()"', "[]'")
_HINTS = 20  # a search for the nearest option is slow, and a wrong column has many labels


class OptionFinder:
    """Looks labels up, from the most literal reading to the most forgiving one.

    A forgiving reading counts only if it leaves one option.

    Args:
        name: The parameter's name, for messages.
        choice: The parameter.
        labels: The user's own labels for its options.
        typed: Whether cells kept their Python types, so that the text "1" is no number.
    """

    def __init__(self, name: str, choice: Choice, labels: LabelMap, typed: bool) -> None:
        self._name, self._choice, self._labels, self._typed = name, choice, labels, typed
        self._unknown = 0
        self._strings = {o: o for o in choice.options if isinstance(o, str)}
        self._others = {str(o): o for o in choice.options if not isinstance(o, str)}
        self._loose: dict[str, list[object]] = {}
        self._synonyms: dict[str, object] = {}
        self._numbers: list[tuple[float, object]] = []
        for option in choice.options:
            own = getattr(option, "__name__", None)  # of a class or a function
            names = (own, f"{getattr(option, '__module__', '')}.{own}") if own else ()
            for text in set(map(_loose, (option, *names))):
                self._loose.setdefault(text, []).append(option)
            if option is None or isinstance(option, bool):
                self._synonyms |= dict.fromkeys(_OTHER_SPELLINGS[option], option)
            elif "." in (found := readings(option)) and not _is_huge(option):
                self._numbers.append((found["."], option))

    def read(self, cells: Iterable[object]) -> list[object]:
        """For each cell its option, `EMPTY` or a `Fault`."""
        known: dict[object, object] = {}
        found = []
        for cell in cells:
            # With its type, so that True is not 1; and as text if it may be unhashable.
            key = type(cell), cell if isinstance(cell, (str, int)) else repr(cell)
            if key not in known:
                known[key] = self._option(cell)
            found.append(known[key])
        return found

    def _option(self, cell: object) -> object:
        if is_missing(cell):
            is_option = self._choice.contains(cell)  # NaN
            return self._choice.clean(cell, self._name) if is_option else EMPTY
        if cell in self._labels:
            return self._labels.apply(cell)
        if (self._typed or not isinstance(cell, str)) and self._choice.contains(cell):
            return self._choice.value(self._choice.code(cell))
        if cell is None:
            return self._strings.get("None", EMPTY)
        if isinstance(cell, str) and not cell.strip():
            return EMPTY
        raw, text = str(cell), bare(cell)
        # The guard is what tells the text "1" from the number 1, and "" from an empty cell.
        if raw.lstrip().startswith(GUARD):
            literal = [(self._strings, raw.lstrip()[1:]), (self._strings, text)]
        else:
            literal = [(self._others, raw), (self._strings, raw)]
        literal += [(self._others, text), (self._strings, raw.strip()), (self._strings, text)]
        for options, label in literal:
            if label in options:
                return options[label]
        close = self._loose.get(_loose(cell)) or self._same_number(cell)
        if len(close) > 1:  # a spreadsheet saves True as TRUE, but leaves guarded text alone
            close = [option for option in close if not isinstance(option, str)]
        if len(close) == 1:
            return close[0]
        if folded(cell) in self._synonyms:
            return self._synonyms[folded(cell)]
        return EMPTY if folded(cell) in NOTHING else self._fault(cell)

    def _same_number(self, cell: object) -> list[object]:
        numbers = readings(cell).values()
        for tolerance in (0.0, 1e-7):  # the second forgives a trip through float32
            if close := [
                option
                for number, option in self._numbers
                if any(math.isclose(number, other, rel_tol=tolerance) for other in numbers)
                and not (tolerance and isinstance(option, int) and abs(option) > 1e6)
            ]:
                return close
        return []

    def _fault(self, cell: object) -> Fault:
        self._unknown += 1
        hint = did_you_mean(bare(cell), self._choice.options) if self._unknown <= _HINTS else ""
        return Fault(
            f"{shown(cell)} is not an option of {self._name!r}",
            f"{hint} Map it with {mapping_for(self._name, cell)}.".lstrip(),
            fatal=False,
        )


def _is_huge(option: object) -> bool:
    return isinstance(option, int) and abs(option) > 2**53


def _loose(label: object) -> str:
    """Equal for `(32, 32)` and `[32,32]`, and for one function printed by two processes."""
    text = re.sub(r" at 0x[0-9a-f]+", "", folded(label)).translate(_BRACKETS)
    return re.sub(r" ?([\[\],:]) ?", r"\1", text).replace(",]", "]")
