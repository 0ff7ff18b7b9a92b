"""The comparisons of a study's rules as a matrix, and how far a point may pass each."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.space.logic import Comparison, Mask
from bayeszoo.bo.space.parameters import MOST_OVERSHOOT, Float, Floats, Int, Number
from bayeszoo.bo.space.space import Space

# Arithmetic may leave a suggestion past a rule by this share of a parameter's range, unless it is
# a whole number,
_PROJECTED = 1e-11
# and by this share of the size of the rule's terms, which is a few of a float's last digits.
_LAST_DIGITS = 2**-47
# Values may be rounded to the coarsest decimal place that is at most this share of their range,
_COARSEST_PLACE = 0.02
# if that takes them past a rule by no more than this share of its constant.
_ROUNDED_TOTAL = 0.002

Rows = slice | NDArray[np.intp]


class Inequalities:
    """The rows of `matrix @ codes <= bounds`. A point that lacks a row's parameters keeps it.

    Args:
        space: It gives the columns.
        rows: An equality is two of them, side by side.
        plain: So many rows, the first, must always hold. Logic chooses among the others.

    Attributes:
        is_lone: Which rows name one parameter, and so are only bounds.
    """

    def __init__(self, space: Space, rows: Sequence[Comparison], plain: int) -> None:
        self.space = space
        self.is_equality = np.array([row.is_equality for row in rows], dtype=bool)
        forms = np.array([row.form for row in rows]).reshape(len(rows), len(space) + 1)
        self.matrix, self.bounds = forms[:, :-1], -forms[:, -1] - [row.sliver for row in rows]
        self.is_lone = np.count_nonzero(self.matrix, axis=1) == 1
        self._most_slack = np.array([row.sliver / 2 or math.inf for row in rows])
        self._weights, self._squares = np.abs(self.matrix), self.matrix**2
        self._named = {
            place: p
            for place, p in enumerate(space.values())
            if isinstance(p, Number) and self._weights[:, place].any()
        }
        # The error of arithmetic in each value has a fixed part, and one that grows with the value.
        self._fixed_error, self._relative_error = np.zeros((2, len(space)))
        for place, p in self._named.items():
            share = _LAST_DIGITS if isinstance(p, Int) else _PROJECTED
            self._fixed_error[place] = 0 if p.log else share * (p.high - p.low)
            self._relative_error[place] = share if p.log else _LAST_DIGITS
        limits = np.abs(forms[:, -1])
        is_zero = limits <= self._weights @ self._fixed_error  # as 0.1 + 0.2 - 0.3 is
        self._most_leeway = np.where(is_zero, np.inf, MOST_OVERSHOOT * limits)
        # Logic asks whether an ingredient is there at all, and none of it is not weighed.
        self._most_leeway[is_zero & self.is_lone & (np.arange(len(rows)) >= plain)] = 0
        self._most_rounding = _ROUNDED_TOTAL * limits

    def slack(self, codes: Floats, rows: Rows = slice(None)) -> Floats:
        """How far arithmetic may take each point past each of those rows, `(points, rows)`."""
        errors = self._fixed_error + self._relative_error * np.fmax(np.abs(codes), 0)
        slack = errors @ self._weights[rows].T + _LAST_DIGITS * np.abs(self.bounds[rows])
        return np.asarray(np.minimum(slack, self._most_slack[rows]))

    def snapped(self, codes: Floats) -> Floats:
        """One point, with each value that arithmetic left beside a limit of its own put on it."""
        lone = np.flatnonzero(self.is_lone)
        known = np.nan_to_num(codes)[None]
        is_on = np.abs(known @ self.matrix[lone].T - self.bounds[lone]) <= self.slack(known, lone)
        rows, codes = lone[is_on[0]], codes.copy()
        named = self._weights[rows].argmax(axis=1)
        ends = self.bounds[rows] / self.matrix[rows, named] + 0.0  # no -0.0
        codes[named] = np.where(np.isnan(codes[named]), np.nan, ends)
        return codes

    def breaches(self, codes: Floats, rows: Rows, *, told: bool) -> Mask:
        """Which points break which of those rows. A point that is `told` may be rounded."""
        is_absent = np.isnan(codes)
        known = np.where(is_absent, 0.0, codes)
        excess = known @ self.matrix[rows].T - self.bounds[rows]
        found = excess > 0
        if len(past := np.flatnonzero(found.any(axis=1))):  # only these need a closer look
            known = known[past]
            allowed = self.slack(known, rows) + (self._leeway(known, rows) if told else 0)
            applies = is_absent[past].astype(float) @ self._weights[rows].T == 0
            found[past] = applies & (excess[past] > np.minimum(allowed, self._most_slack[rows]))
        return np.asarray(found)

    def _leeway(self, codes: Floats, rows: Rows) -> Floats:
        """How far weighing may take each point past each of those rows.

        The values' errors are independent, so they add as squares.
        """
        each = np.zeros_like(codes)
        for place, parameter in self._named.items():
            each[:, place] = parameter.leeway(codes[:, place])
        leeway = np.sqrt(each**2 @ self._squares[rows].T)
        leeway = np.minimum(leeway, self._most_leeway[rows])
        return np.asarray(np.maximum(leeway, self._rounding(codes, rows)))

    def _rounding(self, codes: Floats, rows: Rows) -> Floats:
        """How far the last digits may take each point, if all of a row's values look rounded.

        Equal shares such as 33.3 are all rounded the same way, so these errors add up in full.
        """
        units, is_finer = np.zeros(len(self.space)), np.zeros_like(codes)
        for place, p in self._named.items():
            if isinstance(p, Float) and p.high > p.low:
                units[place] = 10.0 ** math.floor(math.log10(_COARSEST_PLACE * (p.high - p.low)))
                counts = codes[:, place] / units[place]
                is_finer[:, place] = np.abs(counts - counts.round()) > 1e-3
        weights = self._weights[rows].T
        # Just under a half each, so that two values are never a whole unit off.
        most = np.minimum(0.49 * units @ weights, self._most_rounding[rows])
        return np.where(is_finer @ weights == 0, most, 0)
