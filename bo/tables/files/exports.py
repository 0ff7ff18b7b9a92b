"""What is peculiar to other tools' exports, brought to one column for each name."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from bayeszoo.bo.limits import check_limit
from bayeszoo.bo.tables.files.table import MAX_TEXT_CELLS, Record, Table, flattened
from bayeszoo.bo.tables.headers.query import DICTIONARIES, Query
from bayeszoo.bo.tables.literals import container
from bayeszoo.bo.tables.text import EMPTY, is_blank, readings

# Optuna's columns: one for each named constraint, or one that lists them all.
_NAMED_CONSTRAINT = re.compile(r"system_attrs_constraints:(.+)", re.DOTALL)
_ALL_CONSTRAINTS = ("system_attrs_constraints", "constraints")


def adapted(table: Table, query: Query) -> Table:
    """The table, with its repeated headers told apart and its nested cells spread out."""
    header, added = list(_told_apart(table.header, query)), {}
    taken = set(header)
    for position, text in enumerate(table.header):
        if found := _NAMED_CONSTRAINT.fullmatch(text):
            header[position] = f"constraint_{found[1]}"
        elif text in (*DICTIONARIES, *_ALL_CONSTRAINTS) and not query.is_named(text):
            cells = list(map(container, table.column(position)))
            records = [_entries(text, cell) for cell in cells]
            names = dict.fromkeys(n for record in records for n in record)
            names = {n: None for n in names if taken.isdisjoint([n, n.removeprefix(f"{text}.")])}
            check_limit(len(names) * len(cells), MAX_TEXT_CELLS, f"cells in {table.origin}")
            for name in names:
                added[len(header)] = [record.get(name, EMPTY) for record in records]
                header.append(name)
            is_spread = all(r or is_blank(c) for r, c in zip(records, cells, strict=True))
            if text in _ALL_CONSTRAINTS and is_spread:
                header[position] = ""
    return replace(table, header=header, added=added)


def are_relative(table: Table, position: int) -> bool:
    """Whether results are changes from a baseline, as Ax gives them once it has one."""
    cells = table.column(position) if "arm_name" in table.header else ()
    return any(isinstance(cell, str) and "%" in cell and readings(cell) for cell in cells)


def _told_apart(header: list[str], query: Query) -> Iterator[str]:
    """MLflow lists parameters and then metrics. And `columns=` may call a second `lr` `lr.1`."""
    counts, seen = Counter(header), Counter[str]()
    is_mlflow = {"Run ID", "Start Time"} <= counts.keys()  # its charts have another order
    named = {alias for aliases in query.aliases.values() for alias in aliases}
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
    if column in _ALL_CONSTRAINTS and isinstance(cell, list | tuple):
        return {f"constraint_{index}": value for index, value in enumerate(cell)}
    return flattened(cell, f"{column}.") if isinstance(cell, dict) else {}
