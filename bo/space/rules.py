"""A study's rules, such as "a + b <= 1" and "kind != 'hot' or a <= 0.5", and who keeps them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.limits import MAX_COMPARISONS, MAX_RULE_LENGTH, MAX_RULES, check_limit
from bayeszoo.bo.space import logic
from bayeszoo.bo.space.inequalities import Inequalities
from bayeszoo.bo.space.logic import Comparison, Mask, Node
from bayeszoo.bo.space.parameters import Floats
from bayeszoo.bo.space.rule_parser import RuleParser
from bayeszoo.bo.space.space import Space

# A pool is checked against so many plain rows at once, and a point that breaks one goes no further.
_ROWS_AT_ONCE = 64
# It is checked in parts of about so many numbers, which bounds the memory.
_CELLS_AT_ONCE = 2**17


class Clause(NamedTuple):
    """A part of a rule that is more than a linear inequality."""

    tree: Node
    owner: int  # its rule's place among the texts
    rows: slice  # those of its comparisons
    places: list[int]  # those of the parameters that it names


class Rules:
    """The rules of a study: plain linear ones, which always hold, and clauses of logic.

    A comparison of a parameter that does not exist at a point breaks no rule there.

    Attributes:
        texts: The rules as they were written.
        clauses: The logic. `in_logic` says which parameters it names.
        rows: Every comparison of numbers. `row_of` gives each one's place.
        plain: The rows that always hold. `matrix`, `bounds`, `is_equality` and `owners` are theirs.
    """

    def __init__(
        self, space: Space, texts: Sequence[str] = (), outcomes: Sequence[str] = ()
    ) -> None:
        texts = [texts] if isinstance(texts, str) else texts
        if not isinstance(texts, list | tuple) or not all(isinstance(t, str) for t in texts):
            raise TypeError(f"`rules` must be a list such as ['a + b <= 1'], but it is {texts!r}.")
        check_limit(len(texts), MAX_RULES, "rules")
        check_limit(max(map(len, texts), default=0), MAX_RULE_LENGTH, "characters in a rule")
        self.space, self.texts = space, tuple(texts)
        plain, trees = _parsed(space, texts, outcomes)
        rows = [row for _, row in plain]
        self.clauses: list[Clause] = []
        for owner, tree in trees:
            start = len(rows)
            rows += [leaf for leaf in logic.leaves(tree) if isinstance(leaf, Comparison)]
            self.clauses.append(Clause(tree, owner, slice(start, len(rows)), logic.places(tree)))
        self.in_logic = np.isin(range(len(space)), [k for c in self.clauses for k in c.places])
        self.rows, self.plain = Inequalities(space, rows, len(plain)), slice(0, len(plain))
        self.row_of = {comparison: row for row, comparison in enumerate(rows)}
        self.matrix, self.bounds = self.rows.matrix[self.plain], self.rows.bounds[self.plain]
        self.is_equality = self.rows.is_equality[self.plain]
        self.owners: NDArray[np.intp] = np.array([owner for owner, _ in plain], int)

    def __bool__(self) -> bool:
        return bool(self.texts)

    def keeps(self, codes: Floats, *, told: bool = False) -> Mask:
        """Which points keep every rule. A point that is `told` may be rounded, as 0.333 is."""
        found = np.ones(len(codes), bool)
        for start in range(0, len(self.bounds), _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, len(self.bounds)))
            for part in _in_parts(np.flatnonzero(found), _ROWS_AT_ONCE):
                found[part] = ~self.rows.breaches(codes[part], rows, told=told).any(axis=1)
        if self.clauses:
            found[found] = self.keeps_clauses(codes[found], self.clauses, told=told)
        return found

    def keeps_clauses(
        self, codes: Floats, clauses: Iterable[Clause], *, told: bool = False
    ) -> Mask:
        """Which points keep those. Only a point that breaks one outright gets a closer look."""
        found, left = np.ones(len(codes), bool), np.arange(len(codes))
        codes = np.asfortranarray(codes)
        known = np.nan_to_num(codes)
        for clause in clauses:
            doubted = np.flatnonzero(found[left] & ~self._holds_outright(clause, codes, known))
            for part in _in_parts(doubted, clause.rows.stop - clause.rows.start + codes.shape[1]):
                found[left[part]] = self._holds_nearly(clause, codes[part], told)
            if 2 * np.count_nonzero(is_left := found[left]) < len(left):
                left, codes, known = left[is_left], codes[is_left], known[is_left]
        return found

    def broken_by(self, codes: Floats) -> list[str]:
        """The rules that one told point breaks."""
        point = codes[None]
        is_broken = self.rows.breaches(point, slice(None), told=True)
        owners = set(self.owners[is_broken[0, self.plain]].tolist())
        for tree, owner, _, _ in self.clauses:
            if not logic.holds(tree, point, lambda leaf: ~is_broken[:, self.row_of[leaf]])[0]:
                owners.add(owner)
        return [self.texts[owner] for owner in sorted(owners)]

    def _holds_outright(self, clause: Clause, codes: Floats, known: Floats) -> Mask:
        def compare(leaf: Comparison) -> Mask:
            total = sum(leaf.form[place] * known[:, place] for place in leaf.form[:-1].nonzero()[0])
            return np.asarray(total <= self.rows.bounds[self.row_of[leaf]])

        return logic.holds(clause.tree, codes, compare)

    def _holds_nearly(self, clause: Clause, codes: Floats, told: bool) -> Mask:
        is_kept, first = ~self.rows.breaches(codes, clause.rows, told=told), clause.rows.start
        return logic.holds(clause.tree, codes, lambda leaf: is_kept[:, self.row_of[leaf] - first])


def _parsed(
    space: Space, texts: Sequence[str], outcomes: Sequence[str]
) -> tuple[list[tuple[int, Comparison]], list[tuple[int, Node]]]:
    """The plain comparisons and the trees of logic, each with its rule's place."""
    plain, trees, size = [], [], 0
    for owner, text in enumerate(texts):
        parser = RuleParser(space, text, outcomes)
        for part in logic.conjuncts(parser.tree()):
            if isinstance(part, Comparison):
                plain.append((owner, part))
                continue
            trees.append((owner, tree := parser.where_it_applies(part)))
            size += sum(1 for _ in logic.leaves(tree))
            check_limit(size, MAX_COMPARISONS, "comparisons or more in the rules' logic")
    return plain, trees


def _in_parts(points: NDArray[np.intp], cells: int) -> list[NDArray[np.intp]]:
    """Those points, each of which takes so many numbers."""
    size = max(_CELLS_AT_ONCE // cells, 1)
    return [points[start : start + size] for start in range(0, len(points), size)]
