"""What tables and studies share: their cells become points of the space."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Params
from bayeszoo.bo.tables.cells.blends import forced_zeros
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.row import Row
from bayeszoo.bo.tables.headers.layout import Layout
from bayeszoo.bo.tables.report import Report, listed
from bayeszoo.bo.tables.text import EMPTY, Fault, is_value, readings

Columns = Mapping[str, Sequence[object]]  # by name; each cell is a value, `EMPTY` or a `Fault`


class Unrelated(ValueError):
    """A sheet, file or study holds something else, and is skipped if there is another to read."""


class RowReader(ABC):
    """Reads one table or study.

    Args:
        name: What its task is called.
        container: The workbook or database in which it is one of several, or "".
        layout: Which of its columns hold what.
        request: What the caller asked for.
        report: Receives the rows that are left out or used in part.
    """

    how_to_pick: str  # how a user takes one out of the container
    has_curves: bool  # whether any of its rows may have one

    def __init__(
        self, name: str, container: str, layout: Layout, request: Request, report: Report
    ) -> None:
        self.origin, self.name, self.container = layout.origin, name, container
        self.layout, self.request, self.report = layout, request, report
        self._params: Columns = {}  # `rows` fills it
        # Whether every parameter has a column, and none has a condition.
        has_all = len(layout.positions["parameter"]) == len(request.space)
        self._is_flat = has_all and not any(request.space.conditions.values())
        self._foreign: set[str] = set()  # the parameters that have had their warning

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows, before any is left out."""

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """The rows to keep. The report says why each of the others is left out."""

    @abstractmethod
    def where(self, index: int, position: int | None = None) -> str:
        """What messages call a row, or its cell in the column at `position`."""

    def check_columns(self, found_anywhere: Container[str]) -> None:
        """Report on the columns, given the parameters that any of the sources has."""
        unused = listed(self.layout.unused.values(), empty="")
        if unused and self.request.names_unused:
            self.report.notes.append(f"{self.origin}: ignored, as not in the space: {unused}.")

    def _sample(self, position: int) -> list[object]:
        """At least the first cells of any column."""
        return self.layout.column(position)

    @cached_property
    def _has_fidelities(self) -> bool:
        return any(map(is_value, self._params.get(self.request.space.fidelity or "", ())))

    @cached_property
    def _fidelity_lookalikes(self) -> list[str]:
        """The headers of the ignored columns whose numbers could be those of the fidelity."""
        fidelity, found = self.request.space.fidelity_parameter, []
        for position, header in self.layout.spare.items() if fidelity else ():
            numbers = [n for cell in self._sample(position)[:100] for n in readings(cell).values()]
            is_near = fidelity and any(fidelity.low <= n <= fidelity.high for n in numbers)
            if is_near and min(numbers) > 0:  # a column that counts rows from 0 is something else
                found.append(header)
        return found

    def _check_fidelity(self, index: int) -> None:
        """A result that names no fidelity has the top one, unless the source suggests otherwise."""
        name = self.request.space.fidelity
        if name and not self._has_fidelities and self._fidelity_lookalikes:
            first, *others = self._fidelity_lookalikes
            raise ValueError(
                f"{self.where(index)} names no fidelity {name!r}, but the column {first!r} may "
                f"hold it{f', or one of {listed(others)}' if others else ''}. If so, pass "
                + argument("columns", {first: name})
                + ". If every row was run at the top, pass "
                + argument("columns", {first: None})
                + (", and the same for the others." if others else ".")
            )

    @cached_property
    def _gaps(self) -> set[int]:
        """The rows in which a parameter's cell is empty or faulty. The others are quick to read."""
        cells = chain.from_iterable(map(enumerate, self._params.values()))
        return {index for index, cell in cells if cell is EMPTY or type(cell) is Fault}

    def _point(self, index: int, may_be_none: Container[str] = ()) -> Params:
        """The row's active parameters. For those in `may_be_none`, an empty cell is an option."""
        if self._is_flat and index not in self._gaps:
            return {name: cells[index] for name, cells in self._params.items()}
        space, columns = self.request.space, self._params
        point: Params = {}
        inactive: set[str] = set()
        zeros: set[str] = set()
        if rules := self.request.rules:
            zeros = forced_zeros(rules, {name: cells[index] for name, cells in columns.items()})
        for name in space.parents_first:
            conditions = space.conditions[name]
            if conditions and any(
                parent in inactive
                or (parent in point and space[parent].code(point[parent]) not in codes)
                for parent, codes in conditions.items()
            ):
                inactive.add(name)
                continue
            cell = columns[name][index] if name in columns else EMPTY
            if cell is EMPTY or isinstance(cell, Fault):
                if any(parent not in point for parent in conditions):
                    continue  # it may well be inactive
                cell = self._substitute(index, name, cell, name in may_be_none, name in zeros)
            if cell is not EMPTY:
                point[name] = cell
        return {name: point[name] for name in space if name in point}

    def _substitute(
        self, index: int, name: str, cell: object, may_be_none: bool, is_zero: bool
    ) -> object:
        """What stands in for an active parameter's empty or faulty cell."""
        space = self.request.space
        parameter, position = space[name], self.layout.positions["parameter"].get(name)
        value = EMPTY
        if isinstance(cell, Fault):
            problem = cell.at(self.where(index, position))
            if cell.fatal or name in space.top:
                raise ValueError(problem)
            if name not in self._foreign:
                self._foreign.add(name)
                self.request.doubt(problem, self.report, " Such rows are used without it.")
            how = f"{cell.cause}, so the row is used without it"
        elif may_be_none:
            value = parameter.clean(math.nan, name) if parameter.contains(math.nan) else None
            how = f"{name!r} is empty, which is read as its option {value}"
        elif parameter.count == 1:
            return space.constants[name]
        elif name in space.top:
            return space.top[name] if self.request.fills_fidelity else EMPTY
        elif is_zero:
            value = parameter.clean(0, name)
            how = f"{name!r} is empty, which a rule shows to be 0"
        elif name in self.request.supplied:
            return EMPTY
        elif position is None:
            how = f"there is no column for {name!r}, so the row is used without it"
        else:
            how = f"{name!r} is empty, so the row is used without it"
        self.report.partial.setdefault(how, []).append(self.where(index))
        return value
