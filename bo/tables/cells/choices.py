"""Which option of a `Choice` a cell means."""

import difflib
import math
import re
from collections.abc import Iterable

from bayeszoo.bo.space import Choice
from bayeszoo.bo.space.frames import is_missing
from bayeszoo.bo.space.labels import distinct, listed, shown
from bayeszoo.bo.space.spelling import caseless, is_structure
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.text import (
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
_ALIKE = 0.82  # a mistyped option has this share of its letters right; SPhos has 0.8 of XPhos's


def read_options(
    name: str, cells: Iterable[object], typed: bool, origin: str, request: Request, report: Report
) -> list[object]:
    """Each cell's option, `EMPTY` or a `Fault`. The report names every inexact spelling."""
    choice = request.space[name]
    assert isinstance(choice, Choice)
    finder = OptionFinder(name, choice, request.labels[name], typed)
    found = finder.read(cells)
    if pairs := [f"{shown(text)} as {shown(option)}" for text, option in finder.spellings.items()]:
        report.notes.append(f"{origin}: for {name!r}, read {', '.join(pairs)}.")
    return found


class OptionFinder:
    """Looks labels up, from the most literal reading to the most forgiving one.

    A forgiving reading counts only if it leaves one option.

    Args:
        name: The parameter's name, for messages.
        choice: The parameter.
        labels: The user's own labels for its options.
        typed: Whether cells kept their Python types, so that the text "1" is no number.

    Attributes:
        spellings: The labels that took a forgiving reading, and the option of each.
    """

    def __init__(self, name: str, choice: Choice, labels: LabelMap, typed: bool) -> None:
        self._name, self._choice, self._labels, self._typed = name, choice, labels, typed
        self._unknown = 0
        self.spellings: dict[str, object] = {}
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
        if mapped := self._labels.exactly(cell):
            return mapped[0]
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
        if len(close := self._forgiving(cell)) == 1:
            self.spellings[text] = close[0]
            return close[0]
        return EMPTY if folded(cell) in NOTHING else self._fault(cell)

    def _forgiving(self, cell: object) -> list[object]:
        if mapped := self._labels.in_any_case(cell):
            return distinct(mapped)
        close = self._loose.get(_loose(cell)) or self._same_number(cell)
        if len(close) > 1:  # a spreadsheet saves True as TRUE, but leaves guarded text alone
            close = [option for option in close if not isinstance(option, str)]
        if len(close) != 1 and folded(cell) in self._synonyms:
            return [self._synonyms[folded(cell)]]
        return close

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
        hint = self._hint(caseless(bare(cell))) if self._unknown <= _HINTS else ""
        return Fault(
            f"{shown(cell)} is not an option of {self._name!r}",
            f"{hint} Map it with ".lstrip() + mapping_for(self._name, cell) + ".",
            fatal=False,
        )

    def _hint(self, label: str) -> str:
        """Offer an option only if the label is that one mistyped, or with a remark after it.

        Something put before a name makes another thing of it, as in t-BuXPhos and methanol.
        """
        scores = {}
        for option in () if is_structure(label) else self._choice.options:
            text = caseless(str(option))
            if label.startswith((f"{text} (", f"{text}(", f"{text} [")):
                scores[shown(option)] = 1.0
            elif text == label or not (label.endswith(text) or text.endswith(label)):
                scores[shown(option)] = difflib.SequenceMatcher(None, label[:200], text).ratio()
        if scores and scores[best := max(scores, key=scores.__getitem__)] >= _ALIKE:
            return f"Did you mean {best}?"
        return f"Its options are {listed(self._choice.options)}."


def _is_huge(option: object) -> bool:
    return isinstance(option, int) and abs(option) > 2**53


def _loose(label: object) -> str:
    """Equal for `(32, 32)` and `[32,32]`, and for one function printed by two processes."""
    text = re.sub(r" at 0x[0-9a-f]+", "", caseless(bare(label))).translate(_BRACKETS)
    return re.sub(r" ?([\[\],:]) ?", r"\1", text).replace(",]", "]")
