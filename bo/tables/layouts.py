"""What is peculiar to other tools' exports, brought to one column for each name."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.tables.cells import EMPTY, UNTOLD, readings
from bayeszoo.bo.tables.header import Request
from bayeszoo.bo.tables.literals import container
from bayeszoo.bo.tables.table import MAX_TABLE_CELLS, Record, Table, flattened

_DICTIONARIES = ("config", "summary")  # of W&B
_CONSTRAINTS = re.compile(r"system_attrs_constraints(?::(.+))?", re.DOTALL)  # of Optuna


def adapted(table: Table, request: Request) -> Table:
    """The table, with its repeated headers told apart and its nested cells spread out."""
    header, added = list(_told_apart(table.header, request)), {}
    taken, by_name = set(header), False
    for position, text in enumerate(table.header):
        if (found := _CONSTRAINTS.fullmatch(text)) and found[1]:
            header[position], by_name = f"constraint_{found[1]}", True
        elif text.startswith("constraint_") and text[11:].isdecimal():
            by_name = by_name or UNTOLD in map(str, table.column(position))
        elif found or (text in _DICTIONARIES and text not in request.space):
            cells = map(container, table.column(position))
            records = [_constraints(c) if found else _entries(text, c) for c in cells]
            names = dict.fromkeys(n for record in records for n in record)
            names = {n: None for n in names if taken.isdisjoint([n, n.removeprefix(f"{text}.")])}
            check_limit(len(names) * len(records), MAX_TABLE_CELLS, f"cells in {table.origin}")
            for name in names:
                added[len(header)] = [record.get(name, EMPTY) for record in records]
                header.append(name)
            by_name = by_name or bool(found)
    return replace(table, header=header, added=added, omits_constraints=by_name)


def may_be_relative(table: Table, position: int) -> bool:
    """Whether results look like changes from a baseline, as Ax gives them once it has one."""
    cells = [cell for cell in table.column(position) if isinstance(cell, str) and "%" in cell]
    shares = [number for cell in cells for number in readings(cell).values()]
    return bool(shares) and ("arm_name" in table.header or (0 in shares and min(shares) < 0))


def _told_apart(header: list[str], request: Request) -> Iterator[str]:
    """MLflow lists parameters and then metrics. And `columns=` may call a second `lr` `lr.1`."""
    counts, seen = Counter(header), Counter[str]()
    is_mlflow = {"Run ID", "Start Time"} <= counts.keys()  # its charts have another order
    named = {alias for aliases in request.aliases.values() for alias in aliases}
    for text in header:
        earlier = seen[text]
        seen[text] += 1
        if earlier and f"{text}.1" in named:
            yield f"{text}.{earlier}"
        elif is_mlflow and text and counts[text] == 2:
            yield f"metrics.{text}" if earlier else f"params.{text}"
        else:
            yield text


def _entries(column: str, cell: object) -> Record:
    return flattened(cell, f"{column}.") if isinstance(cell, dict) else {}


def _constraints(cell: object) -> Record:
    values = cell if isinstance(cell, list | tuple) else ()
    return {
        f"constraint_{index}": "failed" if isinstance(value, float) and math.isnan(value) else value
        for index, value in enumerate(values)
    }
