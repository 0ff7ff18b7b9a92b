"""Whether any point keeps some rules, by a mixed-integer program, and which rules are at fault."""

import math
import time
from collections.abc import Collection, Mapping

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, milp

from bayeszoo.bo.space import Choice, Floats, Levels, Parameter
from bayeszoo.bo.space.logic import Among, AtLeast, Comparison, Node
from bayeszoo.bo.space.rules import Rules

# Rules are accepted if it takes longer than this to prove them impossible.
# Those at fault are narrowed down for as long again.
_PROOF_SECONDS = 5
# HiGHS tells numbers apart to about this share of the largest in a row.
_RESOLUTION = 1e-6
_INFEASIBLE = 2  # the solver's status; only a proof refuses


class Program:
    """A code is its `low` plus weighted unknowns, and each node of logic has a truth of 0 or 1.

    Where the solver would lose digits the program is loosened, so a refusal is never wrong.

    Args:
        rules: At least one.
        low: The least code of each parameter.
        high: The greatest, which is either `low` or the parameter's own.
    """

    def __init__(self, rules: Rules, low: Floats, high: Floats) -> None:
        self.rules, self.low = rules, low
        is_named = rules.rows.matrix.any(axis=0) | rules.in_logic
        each = map(_unknowns, rules.space.values(), (high - low) * is_named)
        weights, tops, are_whole = zip(*each, strict=True)
        counts = [len(own) for own in weights]
        self._weights, self._starts = block_diag(*weights), np.cumsum([0, *counts])
        self._most, self._is_whole = list(np.repeat(tops, counts)), np.repeat(are_whole, counts)
        self._matrix, self._room = self._scaled_rows()
        # Each constraint has its terms, the most that they may sum to, and its rule, if any.
        self._constraints: list[tuple[Mapping[int, float], float, int | None]] = []
        for start, count, top in zip(self._starts, counts, tops, strict=False):
            self._constraints.append((dict.fromkeys(range(start, start + count), 1), top, None))
        for row, owner in enumerate(rules.owners.tolist()):
            self._constraints.append((self._terms(row), self._room[row], owner))
        self._truths: dict[tuple[bytes, bool], int] = {}
        for tree, owner, _, _ in rules.clauses:
            self._constraints.append(({self._truth(tree): -1}, -1, owner))
        self._sides = sparse.dok_array((len(self._constraints), len(self._most)))
        for row, (terms, _, _) in enumerate(self._constraints):
            for column, weight in terms.items():
                self._sides[row, column] = weight
        self._sides = self._sides.tocsr()
        self._solved = self._solve(range(len(rules.texts)), _PROOF_SECONDS)

    def point(self) -> Floats | None:
        """The codes of a point that keeps every rule, to the solver's digits, if it found one."""
        if self._solved.x is None:
            return None
        return np.asarray(self.low + self._weights @ self._solved.x[: self._starts[-1]])

    def conflict(self) -> list[str]:
        """Rules that no point keeps together, none of them needlessly named; or an empty list."""
        if self._solved.status != _INFEASIBLE:
            return []
        culprits, end = list(range(len(self.rules.texts))), time.monotonic() + _PROOF_SECONDS
        size = len(culprits)
        while size > 1:  # clear them by halves, then by quarters, and at last one by one
            size, suspects = math.ceil(size / 2), culprits
            for start in range(0, len(suspects), size):
                others = {*culprits} - {*suspects[start : start + size]}
                seconds = end - time.monotonic()
                if seconds > 0 and self._solve(others, seconds).status == _INFEASIBLE:
                    culprits = sorted(others)
        return [self.rules.texts[rule] for rule in culprits]

    def _solve(self, rules: Collection[int], seconds: float) -> OptimizeResult:
        rows = [
            k for k, (_, _, rule) in enumerate(self._constraints) if rule is None or rule in rules
        ]
        is_whole = np.ones(len(self._most), bool)
        is_whole[: len(self._is_whole)] = self._is_whole
        return milp(
            np.zeros(len(self._most)),
            integrality=is_whole,
            bounds=Bounds(0, self._most),
            constraints=LinearConstraint(
                self._sides[rows], ub=[self._constraints[row][1] for row in rows]
            ),
            # The presolve calls some equalities on steps impossible that are not.
            options={"time_limit": seconds, "presolve": False},
        )

    def _scaled_rows(self) -> tuple[Floats, Floats]:
        """Every comparison, as `matrix @ unknowns <= room`."""
        rows = self.rules.rows
        matrix = rows.matrix @ self._weights
        room = rows.bounds - rows.matrix @ self.low + rows.slack(self.low[None])[0]
        sizes = np.abs(matrix).max(axis=1, initial=0) + np.abs(room) * ~matrix.any(axis=1) + 1e-300
        matrix, room = matrix / sizes[:, None], room / sizes
        # HiGHS would drop a tiny term. It goes to the other side, at its most helpful value.
        tiny = np.where(np.abs(matrix) < _RESOLUTION, matrix, 0)
        return matrix - tiny, room - tiny.clip(max=0) @ self._most + _RESOLUTION

    def _terms(self, row: int) -> dict[int, float]:
        return {int(k): self._matrix[row, k] for k in np.flatnonzero(self._matrix[row])}

    def _truth(self, node: Node) -> int:
        """An unknown that can be 1 only where the node holds."""
        if isinstance(node, Comparison):
            return self._truth_of_comparison(node)
        truth = len(self._most)
        self._most.append(1)
        if isinstance(node, AtLeast):
            parts = [self._truth(part) for part in node.parts]
            # A constraint for each part of an `and` gives the solver tighter bounds than their sum.
            for needed in [[p] for p in parts] if node.count == len(parts) else [parts]:
                terms = {truth: min(node.count, len(needed) or 1)}
                for part in needed:
                    terms[part] = terms.get(part, 0) - 1
                self._constraints.append((terms, 0, None))
        else:
            self._constraints.append((self._options(node) | {truth: 1}, self._first(node), None))
        return truth

    def _first(self, leaf: Among) -> int:
        """Whether the lowest option is allowed. It is the one with all its unknowns at 0."""
        return int(leaf.allowed[int(self.low[leaf.place])])

    def _options(self, leaf: Among) -> dict[int, float]:
        """What each other option takes away from that."""
        unknowns = range(*self._starts[leaf.place : leaf.place + 2])
        codes = self.low[leaf.place] + self._weights[leaf.place, unknowns]
        losses = self._first(leaf) - leaf.allowed[codes.astype(int)].astype(int)
        return {unknown: loss for unknown, loss in zip(unknowns, losses, strict=True) if loss}

    def _truth_of_comparison(self, leaf: Comparison) -> int:
        """Equal comparisons share one, and opposites exclude each other, which shortens proofs."""
        key = (leaf.form + 0.0).tobytes(), bool(leaf.sliver)
        if key not in self._truths:
            row, truth = self.rules.row_of[leaf], len(self._most)
            ends, room = self._matrix[row] * self._most[: self._starts[-1]], self._room[row]
            self._truths[key] = truth
            self._most.append(int(ends.clip(max=0).sum() <= room))
            if (most_excess := ends.clip(min=0).sum() - room) > 0:
                most_excess += _RESOLUTION
                terms = self._terms(row) | {truth: most_excess}
                self._constraints.append((terms, room + most_excess, None))
            if opposite := self._truths.get(((0.0 - leaf.form).tobytes(), not leaf.sliver)):
                self._constraints.append(({truth: 1, opposite: 1}, 1, None))
        return self._truths[key]


def _unknowns(parameter: Parameter, span: float) -> tuple[list[float], float, bool]:
    """The weights of a parameter's unknowns, their greatest sum, and whether they are whole."""
    if not span or parameter.count > 1 / _RESOLUTION:
        return [span], 1, False
    if isinstance(parameter, Levels | Choice):
        codes = parameter.every_code()
        return list(codes - codes[0]), 1, True
    return [parameter.step or 0], parameter.count - 1, True
