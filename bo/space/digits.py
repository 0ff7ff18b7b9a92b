"""Numbers as text for people: short, but with the digits that tell them apart."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable

from bayeszoo.bo.space.parameters import Number

# A number that is exact in this many digits was typed, or is a step or a level. It is shown whole.
_TYPED = 12
# Further digits of a float are rounding errors.
_MOST = 15
# A workbook shows a suggestion to this share of its range, which is well within a rule's leeway.
_BENCH_SHARE = 1e-3
# A spreadsheet shows no more decimals than this.
_MOST_DECIMALS = 30


def number_format(among: Iterable[float] = (), digits: int = 6) -> Callable[[float], str]:
    """A function that writes a number, so that 1549.9951 is not 1550 between 1549.99 and 1550.01.

    Args:
        among: The numbers that a reader will compare it with: a parameter's bounds, the other
            results, or the ends of an interval.
        digits: The fewest significant digits. The spread of `among` gets one fewer, and the gap
            to the nearest of them gets two.
    """
    others = sorted({float(other) for other in among if math.isfinite(other)})

    def write(value: float) -> str:
        if not math.isfinite(value) or float(f"{value:.{_TYPED}g}") == value:
            return f"{value:.{_TYPED}g}"
        place = bisect_left(others, value)
        gaps = [(abs(value - other), 2) for other in others[max(place - 1, 0) : place + 2]]
        if others:
            gaps.append((others[-1] - others[0], digits - 1))
        needed = [digits]
        for gap, wanted in gaps:
            if 0 < gap < math.inf:
                needed.append(_exponent(value) - _exponent(gap) + wanted)
        if _exponent(value) < _TYPED:
            needed.append(_exponent(value) + 1)  # all that stand before the point
        return f"{value:.{min(max(needed), _MOST)}g}"

    return write


def bench_decimals(parameter: Number, value: float) -> int | None:
    """How many decimals a workbook shows. None for all, as of a step, a level or a typed value."""
    if parameter.count < math.inf or float(f"{value:.6g}") == value or not math.isfinite(value):
        return None
    width = parameter.high - parameter.low
    if parameter.log:
        width = abs(value) * (math.log(parameter.high) - math.log(parameter.low))
    decimals = max(math.ceil(-math.log10(width) - math.log10(_BENCH_SHARE) - 1e-9), 0)
    return decimals if decimals <= _MOST_DECIMALS and abs(value) < 10**_MOST else None


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number)))
