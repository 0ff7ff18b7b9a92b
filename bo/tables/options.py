"""Which option of a `Choice` a cell names."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from bayeszoo.bo.space import Choice
from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.cells import GUARD, NOTHING, Fault, bare, folded, shown
from bayeszoo.bo.tables.grid import EMPTY
from bayeszoo.bo.tables.numerals import readings

_OTHER_SPELLINGS = {
    True: ("true", "t", "yes", "y", "on", "1", "1.0", "wahr", "vrai", "verdadero"),
    False: ("false", "f", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso"),
    None: ("none", "null"),
}
_BRACKETS = str.maketrans('()"', "[]'")
_HINTS = 20  # a search for the nearest option is slow, and a wrong column has many labels


class Options:
    """Looks labels up, from the most literal reading to the most forgiving one.

    A forgiving reading counts only if it leaves one option.
    """

    def __init__(self, name: str, choice: Choice, mapped: Mapping[Any, Any], typed: bool) -> None:
        self._name, self._choice, self._typed = name, choice, typed
        self._mapped = Renamed(mapped)
        self._unknown = 0
        self._strings = {o: o for o in choice.options if isinstance(o, str)}
        self._others = {str(o): o for o in choice.options if not isinstance(o, str)}
        self._loose: dict[str, list[Any]] = {}
        self._synonyms: dict[str, Any] = {}
        self._numbers: list[tuple[float, Any]] = []
        for option in choice.options:
            for text in {_loose(option), _loose(getattr(option, "__name__", option))}:
                self._loose.setdefault(text, []).append(option)
            if option is None or isinstance(option, bool):
                self._synonyms |= dict.fromkeys(_OTHER_SPELLINGS[option], option)
            elif "." in (found := readings(option)):
                self._numbers.append((found["."], option))

    def read(self, cells: Iterable[Any]) -> list[Any]:
        """For each cell its option, `EMPTY` or a `Fault`."""
        known: dict[tuple[type, Any], Any] = {}
        found = []
        for cell in cells:
            if is_missing(cell):
                found.append(EMPTY)
                continue
            key = (type(cell), cell if isinstance(cell, str | int | float) else repr(cell))
            if key not in known:
                known[key] = self._option(cell)
            found.append(known[key])
        return found

    def _option(self, cell: Any) -> Any:
        if cell in self._mapped:
            return self._mapped.apply(cell)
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

    def _same_number(self, cell: Any) -> list[Any]:
        numbers = readings(cell).values()
        for tolerance in (0.0, 1e-7):  # the second forgives a trip through float32
            if close := [
                option
                for number, option in self._numbers
                if any(math.isclose(number, other, rel_tol=tolerance) for other in numbers)
            ]:
                return close
        return []

    def _fault(self, cell: Any) -> Fault:
        self._unknown += 1
        hint = did_you_mean(bare(cell), self._choice.options) if self._unknown <= _HINTS else ""
        return Fault(
            f"{shown(cell)} is not an option of {self._name!r}",
            f"{hint} Map it with values={{{self._name!r}: {{{shown(cell)}: ...}}}}.".lstrip(),
            fatal=False,
        )


class Renamed:
    """The user's map from a file's labels to values, matched as text."""

    def __init__(self, mapped: Mapping[Any, Any]) -> None:
        self._exact = {bare(label): value for label, value in mapped.items()}
        self._folded = {folded(label): value for label, value in mapped.items()}

    def __contains__(self, cell: Any) -> bool:
        return bool(self._folded) and folded(cell) in self._folded

    def apply(self, cell: Any) -> Any:
        return self._exact.get(bare(cell), self._folded.get(folded(cell), cell))


def _loose(label: Any) -> str:
    """Equal for `(32, 32)` and `[32,32]`, and for one function printed by two processes."""
    text = re.sub(r" at 0x[0-9a-f]+", "", folded(label)).translate(_BRACKETS)
    return re.sub(r" ?([\[\],:]) ?", r"\1", text).replace(",]", "]")
