"""Linear rules among numbers, such as "a + b <= 1". They are parsed, and never evaluated."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.limits import MAX_RULE_LENGTH, MAX_RULES, check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.space.labels import did_you_mean, shown
from bayeszoo.bo.space.parameters import MOST_OVERSHOOT, Choice, Float, Floats, Int, Number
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
# A pool is checked against so many rows at once, and a point that breaks one goes no further.
_ROWS_AT_ONCE = 64
# It is checked so many points at a time, which bounds the memory.
_POINTS_AT_ONCE = 2048
_WORD = re.compile(r"`(?P<quoted>[^`]+)`|[\d.]+(?:[eE][-+]?\d+)?|(?P<name>[^\W\d][\w.]*)")
_SIGNS = str.maketrans(
    {"≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*"}
)
_SIDES = {ast.LtE: [1], ast.Lt: [1], ast.GtE: [-1], ast.Gt: [-1], ast.Eq: [1, -1]}
_FORM = "Write it like 'a + 2 * b <= 1', and put an odd name in backticks."

Rows = slice | NDArray[np.intp]


class Rules:
    """The rules of a study, as `matrix @ codes <= bounds`. An equality is two rows.

    A rule on conditional parameters holds wherever they exist.

    Attributes:
        texts: The rules as they were written.
        owners: For each row, its rule's place in `texts`.
        is_equality: For each row.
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
        parsed = [list(_Parser(space, text, outcomes).rows()) for text in texts]
        rows = [row for own in parsed for row in own]
        self.owners = np.repeat(np.arange(len(texts)), np.array([*map(len, parsed)], int))
        self.is_equality = np.array([row.is_equality for row in rows], dtype=bool)
        forms = np.array([row.form for row in rows]).reshape(len(rows), len(space) + 1)
        self.matrix, self.bounds = forms[:, :-1], -forms[:, -1] - [row.sliver for row in rows]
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
        self._most_rounding = _ROUNDED_TOTAL * limits

    def __bool__(self) -> bool:
        return bool(self.texts)

    def slack(self, codes: Floats, rows: Rows = slice(None)) -> Floats:
        """How far arithmetic may take each point past each of those rows, `(points, rows)`."""
        errors = self._fixed_error + self._relative_error * np.fmax(np.abs(codes), 0)
        slack = errors @ self._weights[rows].T + _LAST_DIGITS * np.abs(self.bounds[rows])
        return np.asarray(np.minimum(slack, self._most_slack[rows]))

    def keeps(self, codes: Floats, *, told: bool = False) -> NDArray[np.bool_]:
        """Which points keep every rule. A point that is `told` may be rounded, as 0.333 is."""
        found = np.ones(len(codes), bool)
        for start in range(0, len(self.bounds), _ROWS_AT_ONCE):
            rows, left = slice(start, start + _ROWS_AT_ONCE), np.flatnonzero(found)
            for part in np.array_split(left, 1 + len(left) // _POINTS_AT_ONCE):
                found[part] = ~self.breaches(codes[part], rows, told=told).any(axis=1)
        return found

    def broken_by(self, codes: Floats) -> list[str]:
        """The rules that one told point breaks."""
        owners = self.owners[self.breaches(codes[None], told=True)[0]]
        return [self.texts[owner] for owner in dict.fromkeys(owners.tolist())]

    def breaches(
        self, codes: Floats, rows: slice = slice(None), *, told: bool
    ) -> NDArray[np.bool_]:
        """Which points break which of those rows."""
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


class _Row(NamedTuple):
    form: Floats  # must be at most 0
    is_equality: bool
    sliver: float  # and so much less, if the inequality is strict


class _Parser:
    """A *form* holds a coefficient for each parameter, and then a constant."""

    def __init__(self, space: Space, text: str, outcomes: Sequence[str]) -> None:
        self.space, self.text, self.names, self.outcomes = space, text, list(space), outcomes

    def rows(self) -> Iterator[_Row]:
        source = _WORD.sub(self._placeholder, self.text).translate(_SIGNS)
        source = re.sub(r"(?<![<>=!])=(?![<>=])", "==", " ".join(source.split()))
        try:
            tree = ast.parse(source, mode="eval").body
            if not isinstance(tree, ast.Compare) or any(type(o) not in _SIDES for o in tree.ops):
                raise self._error(f"needs <=, >= or == between its sides. {_FORM}")
            with np.errstate(all="ignore"):
                sides = [self._form(side) for side in (tree.left, *tree.comparators)]
        except (SyntaxError, RecursionError, MemoryError, OverflowError):
            raise self._error(f"cannot be read. {_FORM}") from None
        for sign, (left, right) in zip(tree.ops, pairwise(sides), strict=True):
            terms = self._terms(left - right)
            sliver = 0.0
            if isinstance(sign, ast.Lt | ast.Gt):
                sliver = min(abs(weight) * _sliver(p) for weight, p in terms)
            for side in _SIDES[type(sign)]:
                yield _Row(side * (left - right), isinstance(sign, ast.Eq), sliver)

    def _placeholder(self, word: re.Match[str]) -> str:
        """Python's parser then meets no name of the user's, so `lambda` can be one."""
        if (name := word["quoted"] or word["name"]) is None:
            return word[0]
        if name not in self.space and name in self.outcomes:
            raise self._error(
                f"names the outcome {name!r}, and a rule is on parameters. Limit an outcome in "
                + argument("constraints")
                + "."
            )
        choices = ((n, p) for n, p in self.space.items() if isinstance(p, Choice))
        if name not in self.space and (owners := [n for n, p in choices if p.contains(name)]):
            raise self._error(f"names {name!r}, an option of {owners[0]!r}, and not a number.")
        if name not in self.space:
            hint = did_you_mean(name, self.names) or f" {_FORM}"
            raise self._error(f"names {shown(name)}, which is no parameter.{hint}")
        if isinstance(self.space[name], Choice):
            raise self._error(f"names the Choice {name!r}. For a list of numbers, use Levels.")
        if name == self.space.fidelity:
            raise self._error(f"names the Fidelity {name!r}, which an ask chooses by its cost.")
        return f" _{self.names.index(name)} "

    def _form(self, node: ast.expr) -> Floats:
        form = np.zeros(len(self.names) + 1)
        match node:
            case ast.Constant(int() | float() as number):
                form[-1] = number
            case ast.Name(placeholder):
                form[int(placeholder[1:])] = 1
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, inner):
                form = self._form(inner) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                form = self._form(left) + self._form(right) * (-1 if type(sign) is ast.Sub else 1)
            case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
                first, second = self._form(left), self._form(right)
                if isinstance(sign, ast.Mult) and second[:-1].any():
                    first, second = second, first
                if second[:-1].any():
                    raise self._error(
                        "is not linear. For such a condition, pass `feasible=` in Python."
                    )
                form = first * second[-1] if isinstance(sign, ast.Mult) else first / second[-1]
            case _:
                raise self._error(f"is not linear: it may only add, and scale by numbers. {_FORM}")
        return form

    def _terms(self, form: Floats) -> list[tuple[float, Number]]:
        if not np.isfinite(form).all():
            raise self._error("has a number that is not finite.")
        weights = {name: w for name, w in zip(self.names, form[:-1], strict=True) if w}
        if not weights:
            raise self._error("depends on no parameter.")
        first, *others = weights
        for other in others:
            if self.space.conditions[other] != self.space.conditions[first]:
                raise self._error(
                    f"joins {first!r} and {other!r}, of which one may exist without the other. "
                    "Give them the same `when`, or pass `feasible=` in Python."
                )
        return [(w, p) for n, w in weights.items() if isinstance(p := self.space[n], Number)]

    def _error(self, fault: str) -> ValueError:
        return ValueError(f"The rule {shown(self.text)} " + fault)


def _sliver(parameter: Number) -> float:
    """What keeps a value off the edge of a strict inequality, and excludes no other step."""
    if 1 < parameter.count < math.inf:
        second = parameter.shifted(np.array(float(parameter.low)), 1)
        return 1e-3 * float(second - parameter.low)
    return 1e-5 * (parameter.low if parameter.log else parameter.high - parameter.low or 1.0)
