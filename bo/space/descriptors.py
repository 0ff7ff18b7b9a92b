"""Numbers that describe the options of a `Choice`, and the few of them that a model sees.

A learned model's columns depend on all that is computed here, so it is part of model format 2.
"""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.limits import MAX_DESCRIPTOR_CELLS, MAX_DESCRIPTORS, check_limit
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.space.spelling import caseless, first_amount

_FEW_COLUMNS = 8  # of a wider table, a model sees one column for each doubling of the options
_REDUNDANT = 0.1  # a column adds nothing if the chosen ones leave this share of its variance

Cells = tuple[float | None, ...]


@dataclass(frozen=True, repr=False)
class Descriptors:
    """A table in the user's units.

    Attributes:
        columns: The descriptors' names.
        rows: Each described option's `identity`, and its cells. A missing cell is None.
    """

    columns: tuple[str, ...]
    rows: tuple[tuple[str, Cells], ...]

    def __repr__(self) -> str:
        return f"<{len(self.columns)} descriptors of {len(self.rows)} options>"

    @classmethod
    def of(cls, table: Any, options: Sequence[Any]) -> "Descriptors":
        """Those options' rows of a DataFrame, matched by label, or of other descriptors."""
        if isinstance(table, Descriptors):
            wanted = set(map(identity, options))
            return cls(table.columns, tuple(row for row in table.rows if row[0] in wanted))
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
    def chosen(self) -> list[str]:
        """A few columns that explain the others, by greedy least squares.

        Unlike principal components, they keep their names, and a descriptor that matters is not
        mixed with those that do not.
        """
        table = self.cells([label for label, _ in self.rows], self.columns)
        varying = [j for j, column in enumerate(table.T) if len(set(column[~np.isnan(column)])) > 1]
        if not varying:
            return []
        left = _to_unit(table[:, varying], table[:, varying])
        left = (left - left.mean(axis=0)) / (left.std(axis=0) * len(left) ** 0.5)
        most = len(varying) if len(varying) <= _FEW_COLUMNS else math.ceil(math.log2(len(left)))
        chosen: list[str] = []
        while len(chosen) < most and (shares := np.sum(left**2, axis=0)).max() > _REDUNDANT:
            explained = np.sum(left * (left @ left.T @ left), axis=0) / shares.clip(_REDUNDANT)
            best = int(np.argmax(np.round(explained, 6) * (shares > _REDUNDANT)))
            left = left - np.outer(left[:, best], left[:, best] @ left) / shares[best]
            chosen.append(self.columns[varying[best]])
        return chosen

    def features(self, options: Sequence[Any], more: "Descriptors | None") -> NDArray[np.float64]:
        """The chosen columns for each option, with this table's range as 0 to 1.

        Args:
            options: Any options. A cell that neither table has is the column's mean.
            more: Another table, for the options that this one lacks.
        """
        own = self.cells([label for label, _ in self.rows], self.chosen)
        both = self if more is None or more == self else more | self
        return _to_unit(both.cells(list(map(identity, options)), self.chosen), own)

    def to_json(self) -> dict[str, Any]:
        return {"columns": list(self.columns), "rows": {k: list(cells) for k, cells in self.rows}}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Descriptors":
        rows = tuple((label, tuple(cells)) for label, cells in stored["rows"].items())
        return cls(tuple(stored["columns"]), rows)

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
