"""Numbers that describe the options of a `Choice`, and the columns that a model sees of them.

A learned model's columns depend on all that is computed here, so it is part of its file's format.
"""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.limits import MAX_DESCRIPTOR_CELLS, MAX_DESCRIPTORS, check_limit
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.space.spelling import caseless, first_amount

# Up to so many descriptors are each an input of their own, if there are more options than that.
_FEW_DESCRIPTORS = 8
# Of any other table, a model sees at most so many principal components.
_COMPONENTS = 16
# In those, a new option's descriptor counts as at most so many ranges beyond the table's own. Among
# many descriptors some hardly vary by chance, and one of them would else decide where it lies.
_REACH = 1

Cells = tuple[float | None, ...]


@dataclass(frozen=True, repr=False)
class Descriptors:
    """A table in the user's units.

    Attributes:
        columns: The descriptors' names.
        rows: Each described option's `identity`, and its cells. A missing cell is None.
        chosen: The only ones that a model sees, if it was learned on those.
    """

    columns: tuple[str, ...]
    rows: tuple[tuple[str, Cells], ...]
    chosen: tuple[str, ...] | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<{len(self.columns)} descriptors of {len(self.rows)} options>"

    @classmethod
    def of(cls, table: Any, options: Sequence[Any]) -> "Descriptors":
        """Those options' rows of a DataFrame, matched by label, or of other descriptors."""
        if isinstance(table, Descriptors):
            wanted = set(map(identity, options))
            return replace(table, rows=tuple(row for row in table.rows if row[0] in wanted))
        if not hasattr(table, "index") or not hasattr(table, "columns"):
            raise TypeError(
                "`descriptors` must be a DataFrame with one row for each option, but it is a "
                f"{type(table).__name__}."
            )
        check_limit(len(table.columns), MAX_DESCRIPTORS, "descriptors")
        places = _places(list(table.index), options)
        check_limit(len(places) * len(table.columns), MAX_DESCRIPTOR_CELLS, "cells of descriptors")
        table = table.iloc[list(places.values())]
        numbers = {str(name): _numbers(name, cells.tolist()) for name, cells in table.items()}
        if len(numbers) < len(table.columns):
            raise ValueError("Two columns of `descriptors` have the same name.")
        columns = {name: cells for name, cells in numbers.items() if cells is not None}
        if not columns:
            raise ValueError("`descriptors` has no column of numbers.")
        rows = zip(places, zip(*columns.values(), strict=True), strict=True)
        return cls(tuple(columns), tuple(rows))

    def __or__(self, other: "Descriptors") -> "Descriptors":
        """The rows and columns of both. Where both have a cell, it is the other's."""
        cells: dict[str, dict[str, float]] = {}
        for table in (self, other):
            for label, row in table.rows:
                pairs = zip(table.columns, row, strict=True)
                cells.setdefault(label, {}).update({n: c for n, c in pairs if c is not None})
        columns = tuple(dict.fromkeys(self.columns + other.columns))
        return Descriptors(
            columns, tuple((k, tuple(map(c.get, columns))) for k, c in cells.items())
        )

    @cached_property
    def varying(self) -> list[str]:
        """The descriptors that tell some options apart."""
        table = self.cells(list(dict(self.rows)), self.columns).T
        pairs = zip(self.columns, table, strict=True)
        return [name for name, column in pairs if len(set(column[~np.isnan(column)])) > 1]

    @property
    def inputs(self) -> dict[str, list[str]]:
        """What a model takes as parameters, each with the names of its columns.

        The results can show which of a few descriptors matter, but not which of many. So those are
        one input, in which options are as far apart as in the whole standardised table.
        """
        if self._axes is None:
            return {name: [name] for name in self._used}
        return {"descriptors": [f"component {k + 1}" for k in range(self._axes.shape[1])]}

    def features(self, options: Sequence[Any], more: "Descriptors | None") -> NDArray[np.float64]:
        """The columns of `inputs` for each option. This table's own lie between 0 and 1.

        Args:
            options: Any options. A cell that neither table has is the column's mean.
            more: Another table, for the options that this one lacks.
        """
        both = self if more is None or more == self else more | self
        found = _to_unit(both.cells(list(map(identity, options)), self._used), self._own)
        if self._axes is None:
            return found
        own = _to_unit(self._own, self._own) @ self._axes
        middle, widest = (own.min(axis=0) + own.max(axis=0)) / 2, np.ptp(own, axis=0).max()
        found = found.clip(-_REACH, 1 + _REACH) @ self._axes
        return np.asarray(np.round(0.5 + (found - middle) / widest, 12))

    @property
    def _used(self) -> Sequence[str]:
        if self.chosen is None:
            return self.varying
        return [name for name in self.chosen if name in self.varying]  # rows may have gone

    @cached_property
    def _own(self) -> NDArray[np.float64]:
        return self.cells(list(dict(self.rows)), self._used)

    @cached_property
    def _axes(self) -> NDArray[np.float64] | None:
        """From descriptors between 0 and 1 to principal components; None if they are few."""
        is_few = len(self._used) <= min(_FEW_DESCRIPTORS, len(self.rows) - 1)
        if is_few or self.chosen is not None:
            return None
        unit = _to_unit(self._own, self._own)
        spread = unit.std(axis=0)
        _, sizes, axes = np.linalg.svd((unit - unit.mean(axis=0)) / spread, full_matrices=False)
        axes = axes[sizes > 1e-6 * sizes[0]][:_COMPONENTS]
        signs = np.sign(axes @ np.sqrt(np.arange(2, len(spread) + 2)))  # alike on every machine
        return np.asarray((axes / spread).T * np.where(signs, signs, 1))

    def to_json(self) -> dict[str, Any]:
        found = {"columns": list(self.columns), "rows": {k: list(cells) for k, cells in self.rows}}
        return found if self.chosen is None else found | {"chosen": list(self.chosen)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Descriptors":
        rows = tuple((label, tuple(cells)) for label, cells in stored["rows"].items())
        chosen = tuple(stored["chosen"]) if "chosen" in stored else None
        return cls(tuple(stored["columns"]), rows, chosen)

    def cells(self, labels: Sequence[str], columns: Sequence[str]) -> NDArray[np.float64]:
        """Those rows and columns, with NaN where there is no cell."""
        rows, empty = dict(self.rows), (None,) * len(self.columns)
        table = np.array([rows.get(label, empty) for label in labels], dtype=float)
        places = {name: place for place, name in enumerate(self.columns)}
        return table.reshape(len(labels), len(empty))[:, [places[name] for name in columns]]


def _to_unit(table: NDArray[np.float64], known: NDArray[np.float64]) -> NDArray[np.float64]:
    low, high = np.nanmin(known, axis=0), np.nanmax(known, axis=0)
    filled = np.where(np.isnan(table), np.nanmean(known, axis=0), table)
    return np.asarray((filled - low) / (high - low))


def _places(labels: Sequence[Any], options: Sequence[Any]) -> dict[str, int]:
    """Each option's row: the one with its label, or else with the same text in any case.

    The row of one option never stands for another.
    """
    rows: dict[tuple[str, str], list[int]] = {}
    known = set(map(identity, options))
    for row, label in enumerate(labels):
        is_option = identity(label) in known
        key = ("exact", identity(label)) if is_option else ("text", caseless(str(label)))
        rows.setdefault(key, []).append(row)
    places: dict[str, int] = {}
    for option in options:
        text = caseless(str(option))
        found = rows.get(("exact", identity(option))) or rows.get(("text", text), [])
        if len(found) > 1:
            raise ValueError(f"`descriptors` has {len(found)} rows for the option {option!r}.")
        places |= {identity(option): row for row in found}
    if not places:
        raise ValueError(
            f"`descriptors` must be indexed by option, but its labels are {labels[:3]} and so on. "
            "Use `table.set_index(...)` on the column that names the options."
        )
    warn_of_spellings((labels[places[identity(o)]], o) for o in options if identity(o) in places)
    if missing := [option for option in options if identity(option) not in places]:
        message = f"These options have no row of descriptors, and count as typical: {missing[:5]}."
        warnings.warn(message, stacklevel=5)
    return places


def warn_of_spellings(rows: Iterable[tuple[object, object]]) -> None:
    """Name the rows, each a label and its option, whose label is spelled in another way."""
    if pairs := [f"{label!r} as {o!r}" for label, o in rows if _differ(label, o)]:
        warnings.warn(f"Among the descriptors, read {', '.join(pairs)}.", stacklevel=6)


def _differ(label: object, option: object) -> bool:
    return isinstance(label, str) and isinstance(option, str) and label.strip() != option


def _numbers(name: Any, cells: Sequence[Any]) -> list[float | None] | None:
    """A column's numbers; None if it is all text, as a column of formulas is."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    numbers = [
        float(c) if isinstance(c, Real | Decimal) and math.isfinite(c) else None for c in cells
    ]
    if not texts:
        return numbers
    has_numbers = any(number is not None for number in numbers) or any(map(_reads_as_number, texts))
    if (amount := first_amount(texts)) or has_numbers:
        others = (text for text in texts if not _reads_as_number(text))
        culprit = next(others, texts[0]) if has_numbers else amount
        raise ValueError(
            f"The descriptor {name!r} holds the text {culprit!r}. Make the column numbers, with "
            "no unit, and NaN where one is missing, or drop it."
        )
    return None


def _reads_as_number(text: str) -> bool:
    try:
        return math.isfinite(float(text.replace(",", ".")))
    except ValueError:
        return False
