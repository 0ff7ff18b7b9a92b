"""The empty cells that a rule shows to be 0, as those of the ingredients that a blend lacks."""

from collections.abc import Mapping

import numpy as np

from bayeszoo.bo.space import Floats, Number, logic
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.tables.text import EMPTY, is_value


def forced_zeros(rules: Rules, cells: Mapping[str, object]) -> set[str]:
    """The parameters without a cell, for which the row's other numbers leave no room.

    Under `a + b + c == 100`, the cells 60 and 40 leave none for `c`. The cells 60 and 30 show
    nothing: `c` may have been 10, or one of them may be mistyped.
    """
    codes, is_empty, is_amount = [], [], []
    for name, parameter in rules.space.items():
        cell = cells.get(name, EMPTY)
        is_empty.append(not is_value(cell))
        codes.append(0.0 if is_empty[-1] else parameter.code(cell))
        may_be_zero = isinstance(parameter, Number) and parameter.low >= 0 and not parameter.log
        is_amount.append(cell is EMPTY and may_be_zero)
    point = np.array([codes], dtype=float)
    broken = rules.owners[rules.rows.breaches(point, rules.plain, told=True)[0]]
    slack = rules.rows.slack(point, rules.plain)
    is_full = rules.is_equality | (point @ rules.matrix.T >= rules.bounds - slack)[0]
    # Each of a rule's empty cells must be able only to add to it. Else two of them might cancel.
    unknown = (rules.matrix != 0) & is_empty
    only_add = (unknown == ((rules.matrix > 0) & is_amount)).all(axis=1)
    is_zero = unknown[is_full & only_add & ~np.isin(rules.owners, broken)].any(axis=0)
    for place in np.flatnonzero(is_amount & ~is_zero).tolist():
        is_zero[place] = _is_shut_out(rules, np.where(is_empty, np.nan, point), place)
    return {name for name, zero in zip(rules.space, is_zero, strict=True) if zero}


def _is_shut_out(rules: Rules, point: Floats, place: int) -> bool:
    """Whether the logic allows none of that amount, as `nonzero` does once enough are used."""
    trees = [clause.tree for clause in rules.clauses if place in clause.places]
    if not trees:
        return False
    rows = rules.rows
    may_hold = ~rows.breaches(point, slice(None), told=True)
    forbids = rows.is_lone & (rows.matrix[:, place] > 0) & (rows.bounds <= 0)

    def holds(tree: logic.Node, kept: logic.Mask) -> bool:
        return bool(logic.holds(tree, point, lambda leaf: kept[:, rules.row_of[leaf]])[0])

    return any(holds(tree, may_hold) and not holds(tree, may_hold & ~forbids) for tree in trees)
