"""The kinds of parameter, and how each is spread over the unit interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice, pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.limits import MAX_COLUMNS
from bayeszoo.bo.space.descriptors import Descriptors
from bayeszoo.bo.space.labels import did_you_mean, identity, listed, shown
from bayeszoo.bo.space.units import checked_unit

Floats = NDArray[np.float64]
Conditions = Mapping[str, Sequence[Any]]

_FLOAT32, _FLOAT64 = 2**-22, 2**-48  # the relative error of a few steps of arithmetic in each

# A value that was weighed or rounded may be off by this share of its parameter's range.
_WEIGHED = 0.0025
# However wide the range, a limit other than 0 is never passed by more than this share of itself.
MOST_OVERSHOOT = 0.05


def as_number(value: Any, what: str) -> float:
    """`value` as a Python float, if it is one Python, NumPy or JAX number. Masked is NaN."""
    if isinstance(value, Real | Decimal):
        try:
            return float(value)
        except OverflowError:
            raise ValueError(f"{what} is beyond the largest float, 1.8e308.") from None
    if getattr(value, "shape", None) == () and not isinstance(value, str | bytes):
        return math.nan if np.ma.is_masked(value) else as_number(value.item(), what)
    raise TypeError(f"{what} must be one number, but it is {shown(value)}.")


@dataclass(frozen=True)
class Number:
    """What `Float`, `Int` and `Levels` share. A number's code is its own value."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    when: Conditions | None = None
    guess: float | None = None
    unit: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", checked_unit(self.unit))
        kind = type(self).__name__
        for name in ("low", "high", "step", "guess"):
            if (value := getattr(self, name)) is not None or name in ("low", "high"):
                object.__setattr__(self, name, self._plain(value, f"{kind}'s {name}"))
        if self.low > self.high:
            raise ValueError(f"{kind}'s bounds are reversed: low {self.low} > high {self.high}.")
        if not math.isfinite(self.high - self.low):
            raise ValueError(f"{kind}'s range from {self.low} to {self.high} is too wide.")
        if self.log and self.low <= 0:
            raise ValueError(f"A log range must be above zero, but low is {self.low}.")
        if self.step is not None and self.step <= 0:
            raise ValueError(f"{kind}'s step must be positive, but it is {self.step}.")
        if self.guess is not None and not self.contains(self.guess):
            raise ValueError(f"The guess {self.guess} lies outside {self.low} to {self.high}.")

    def clean(self, value: Any, what: str) -> float:
        """`value` as a plain Python number. It may lie outside, but not by a rounding error."""
        number = self._plain(value, what)
        return min(max(number, self.low), self.high) if self.contains(number) else number

    def _plain(self, value: Any, what: str) -> float:
        number = as_number(value, what)
        if not math.isfinite(number):
            raise ValueError(f"{what} must be finite, but it is {number}.")
        return number

    @cached_property
    def count(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        slack = min(2 * sum(self._slack) / self.step, 0.01)
        return math.floor((self.high - self.low) / self.step + slack + 1e-9) + 1

    def contains(self, value: Any) -> bool:
        """A rounding error past a bound is on it."""
        if type(value) is float and self.low <= value <= self.high:  # nearly always, and quick
            return True
        below, above = self._slack
        return isinstance(value, Real) and self.low - below <= self.code(value) <= self.high + above

    def admits(self, value: Any) -> bool:
        """Whether a value that was told lies within the bounds, or past one only by rounding."""
        if self.contains(value):
            return True
        code = self.code(value)
        bound = self.low if code < self.low else self.high
        most = MOST_OVERSHOOT * abs(bound) or math.inf
        return bool(0 < abs(code - bound) <= min(float(self.leeway(np.array(code))), most))

    def leeway(self, codes: Floats) -> Floats:
        """How far each value that was told may lie from the one that was meant."""
        if self.log:
            return _WEIGHED * (math.log(self.high) - math.log(self.low)) * np.abs(codes)
        return np.full_like(codes, _WEIGHED * (self.high - self.low))

    @cached_property
    def _slack(self) -> list[float]:
        """At each bound. It is never a part of the range that could matter."""
        width = self.high - self.low
        most = 1e-4 * width or math.inf
        return [
            min(_FLOAT32 * abs(end), most) + _FLOAT64 * max(abs(end), 0 if self.log else width)
            for end in (self.low, self.high)
        ]

    def code(self, value: Any) -> float:
        """NaN for an earlier result from when the parameter was a `Choice`."""
        try:
            return float(value) if isinstance(value, (float, Real)) else math.nan
        except OverflowError:
            return math.nan

    def value(self, code: float) -> Any:
        if self.step is not None:  # in decimal, so that three steps of 0.1 are 0.3
            steps = round((code - self.low) / self.step)
            code = float(Decimal(str(self.low)) + steps * Decimal(str(self.step)))
        return min(max(float(code), self.low), self.high)

    def every_code(self) -> Floats:
        """Of a parameter with finitely many values."""
        return self._at_steps(np.arange(self.count, dtype=float))

    def _at_steps(self, steps: Floats) -> Floats:
        return np.asarray(np.minimum(self.low + steps * (self.step or 0), float(self.high)))

    def shifted(self, codes: Floats, by: int) -> Floats:
        """The values so many steps on, or the last that there is."""
        step = self.step or 0
        return np.clip(codes + by * step, self.low, self._at_steps(np.array(self.count - 1.0)))

    def from_unit(self, unit: Floats, *, rounded: bool = True) -> Floats:
        """Codes for positions in [0, 1]."""
        low, high = self.span
        codes = low + unit * (high - low)
        codes = np.exp(codes) if self.log else codes
        if self.step is None:  # the logarithm must not cost an edge its last digit
            codes = np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, codes))
        elif rounded:
            steps = np.clip(np.round((codes - self.low) / self.step), 0, self.count - 1)
            codes = self._at_steps(steps)
        return codes

    def to_unit(self, codes: Floats) -> Floats:
        """Positions for codes; outside [0, 1] for a value outside the bounds."""
        return self.column(codes)

    def column(self, codes: Floats) -> Floats:
        """What a model sees of codes: 0 to 1 within the bounds, in proportion to the value."""
        low, high = self.span
        if self.log:
            codes = np.log(np.where(codes > 0, codes, np.nan))
        return (codes - low) / (high - low or 1.0)

    def at(self, unit: Floats) -> Floats:
        """The inverse of `column`, to 13 digits, so that a value comes back as it was told."""
        low, high = self.span
        values = low + unit * (high - low)
        values = np.exp(values) if self.log else values
        scale = 10 ** (12 - np.floor(np.log10(values if self.log else high - low)))
        return np.asarray(np.round(values * scale) / scale)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The values, or their logarithms, at which its column is 0 and 1."""
        low, high = self.low, self.high
        if self.step is not None:  # half a step more at each end gives the ends their fair share
            low, high = low - self.step / 2, low + (self.count - 0.5) * self.step
        return (math.log(low), math.log(high)) if self.log else (low, high)


@dataclass(frozen=True)
class Float(Number):
    """A real number from `low` to `high`, both included.

    Args:
        low: The least value.
        high: The greatest.
        log: Whether to search evenly in the logarithm.
        step: Keep to `low + k * step`.
        when: As in `{"kernel": ["poly"]}`: the parameter exists only for those values of another.
        guess: A value that you expect to be good. The first trials stay near it.
        unit: Such as "°C". It labels sheets and plots, and a sheet in another unit is refused.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step is not None and not math.isfinite((self.high - self.low) / self.step):
            raise ValueError(f"A step of {self.step} is too fine for that range. Leave it out.")
        if self.log and self.step is not None:
            raise ValueError("A Float takes log=True or a step, not both.")


@dataclass(frozen=True)
class Int(Number):
    """A whole number from `low` to `high`, both included.

    Args:
        low: The least value.
        high: The greatest.
        log: Whether to search evenly in the logarithm.
        step: Keep to `low + k * step`.
        when: As for `Float`.
        guess: As for `Float`.
        unit: As for `Float`.
    """

    _: KW_ONLY
    step: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "step", 1 if self.step is None else self.step)
        super().__post_init__()
        if self.log and self.step != 1:
            raise ValueError("An Int takes log=True or a step, not both.")

    def _plain(self, value: Any, what: str) -> int:
        number = super()._plain(value, what)
        if not number.is_integer():
            raise ValueError(f"{what} must be a whole number, but it is {number}.")
        return int(value if isinstance(value, Integral | Decimal) else number)

    @cached_property
    def count(self) -> float:
        return (self.high - self.low) // self.step + 1

    def contains(self, value: Any) -> bool:
        return isinstance(value, Real) and self.low <= value <= self.high  # type: ignore[operator]

    def leeway(self, codes: Floats) -> Floats:
        """A count is exact."""
        return np.zeros_like(codes)

    def value(self, code: float) -> Any:
        steps = round((code - self.low) / self.step)
        return self.low + min(max(steps, 0), self.count - 1) * self.step


@dataclass(frozen=True)
class Levels(Number):
    """One of a few numbers, such as an oven's settings. A model sees them spaced by value.

    Args:
        values: The numbers that may be suggested. A result may lie between them.
        log: Whether a model sees their logarithms.
        when: As for `Float`.
        guess: As for `Float`.
        unit: As for `Float`.
    """

    values: Sequence[float]
    low: float = field(init=False, repr=False)
    high: float = field(init=False, repr=False)
    step: None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.values, str | Mapping) or not np.iterable(self.values):
            raise TypeError(f"Levels takes a list of numbers, but got {self.values!r}.")
        values = []
        for value in islice(self.values, MAX_COLUMNS + 1):
            number = super()._plain(value, "A level")
            values.append(int(value) if isinstance(value, Integral) else number)
        if not 0 < len(values) <= MAX_COLUMNS:
            raise ValueError(f"Levels takes from 1 to {MAX_COLUMNS:,} numbers.")
        if twice := [a for a, b in pairwise(sorted(values)) if a == b]:
            raise ValueError(f"Levels lists {twice[0]} twice.")
        object.__setattr__(self, "values", tuple(sorted(values)))
        object.__setattr__(self, "low", min(values))
        object.__setattr__(self, "high", max(values))
        super().__post_init__()

    def _plain(self, value: Any, what: str) -> float:
        """A level keeps its type, so that 80.0 is 80."""
        number = super()._plain(value, what)
        number = int(value) if isinstance(value, Integral) and value in self.values else number
        return self.values[self.values.index(number)] if number in self.values else number

    @cached_property
    def count(self) -> float:
        return len(self.values)

    def value(self, code: float) -> Any:
        return self.values[int(np.argmin(np.abs(self.every_code() - code)))]

    def every_code(self) -> Floats:
        return np.array(self.values, dtype=float)

    def leeway(self, codes: Floats) -> Floats:
        """A level was meant, so a value on one is exact."""
        nearest = self.from_unit(self.to_unit(codes))
        return np.asarray(np.minimum(super().leeway(codes), np.abs(codes - nearest)))

    def shifted(self, codes: Floats, by: int) -> Floats:
        return self.from_unit(self.to_unit(codes) + by / self.count)

    def from_unit(self, unit: Floats, *, rounded: bool = True) -> Floats:
        """Each level has an equal share of the unit interval, however they are spaced."""
        ranks = unit * self.count - 0.5
        return np.interp(ranks.round() if rounded else ranks, range(len(self.values)), self.values)

    def to_unit(self, codes: Floats) -> Floats:
        ranks, column = np.interp(codes, self.values, range(len(self.values))), self.column(codes)
        return np.asarray((ranks + 0.5) / self.count + column - np.clip(column, 0, 1))


@dataclass(frozen=True)
class Choice:
    """One of several unordered options. An option's code is its position.

    Args:
        options: Any objects. A stored study takes text, numbers, booleans, None and lists of them.
        when: As for `Float`.
        guess: As for `Float`. None is no guess, even if it is an option.
        descriptors: A DataFrame of numbers, indexed by option, in any units and of any width. An
            option that was never tried is then predicted from those like it.
        unit: As for `Float`, if the options are numbers.
    """

    options: Sequence[Any]
    _: KW_ONLY
    when: Conditions | None = None
    guess: Any = None
    descriptors: Any = None
    unit: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", checked_unit(self.unit))
        if isinstance(self.options, str | set | frozenset) or not np.iterable(self.options):
            raise TypeError(f"Choice takes a list of options, but got {self.options!r}.")
        plain = (o.item() if isinstance(o, np.generic) else o for o in self.options)
        object.__setattr__(self, "options", tuple(islice(plain, MAX_COLUMNS + 1)))
        if len(self.options) > MAX_COLUMNS:
            raise ValueError(f"The limit is {MAX_COLUMNS:,} options. For a count, use an Int.")
        if not self.options:
            raise ValueError("Choice needs at least one option.")
        for position, option in enumerate(self.options):
            if self.code(option) != position:
                raise ValueError(f"Choice lists the option {option!r} twice.")
        if self.guess is not None:
            object.__setattr__(self, "guess", self.clean(self.guess, "The guess"))
        if self.descriptors is not None:
            object.__setattr__(self, "descriptors", Descriptors.of(self.descriptors, self.options))

    def clean(self, value: Any, what: str) -> Any:
        """The option that equals `value`."""
        if not self.contains(value):
            raise ValueError(
                f"{what} must be one of {listed(self.options)}, but it is {shown(value)}."
                + did_you_mean(value, self.options)
            )
        return self.value(self.code(value))

    @property
    def count(self) -> float:
        return len(self.options)

    def contains(self, value: Any) -> bool:
        return self.code(value) >= 0

    def admits(self, value: Any) -> bool:
        """An option cannot be rounded, so this is `contains`."""
        return self.contains(value)

    def code(self, value: Any) -> float:
        """The option's position, or -1. 1.0 stands for the option 1, unless both are on offer."""
        exact, loose = self._positions
        found = exact.get(identity(value, exact=True))
        return loose.get(identity(value), -1) if found is None else found

    def value(self, code: float) -> Any:
        return self.options[int(code)]

    def every_code(self) -> Floats:
        return np.arange(self.count, dtype=float)

    def from_unit(self, unit: Floats, *, rounded: bool = True) -> Floats:
        return np.clip(np.floor(unit * self.count), 0.0, self.count - 1)

    def to_unit(self, codes: Floats) -> Floats:
        return (codes + 0.5) / self.count

    @cached_property
    def _positions(self) -> list[dict[str, int]]:
        pairs = list(enumerate(self.options))[::-1]
        return [{identity(o, exact=exact): place for place, o in pairs} for exact in (True, False)]


Parameter = Number | Choice
