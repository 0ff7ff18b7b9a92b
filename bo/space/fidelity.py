"""The parameter that says how thorough an evaluation is, and so what it costs."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from bayeszoo.bo.space.parameters import Levels, Number

_RUNG_RATIO, _MOST_RUNGS = 4, 4  # of the values that an ask picks from, if none are listed


@dataclass(frozen=True)
class Fidelity(Number):
    """A setting such as epochs or a mesh's size, whose cost is in proportion to its value.

    Only a result at `high` can be the best. Cheaper ones tell the model where to look.

    Args:
        low: The least value, above 0. If both bounds are integers, so is every value.
        high: The greatest, at which results count.
        log: Whether a model sees the logarithm.
        levels: The only values to suggest.
        incremental: Whether a run passes through the lower values on its way. An ask then gives
            `high`, and `Study.report` stops the runs that are not worth finishing.
        unit: As for `Float`.
    """

    _: KW_ONLY
    levels: Sequence[float] | None = None
    incremental: bool = False
    step: None = field(default=None, init=False, repr=False)
    when: None = field(default=None, init=False, repr=False)
    guess: None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.low < self.high:
            raise ValueError(
                "A Fidelity's cost is in proportion to its value, so it needs 0 < low < high, but "
                f"it has {self.low} and {self.high}."
            )
        if self.levels is not None:
            levels = Levels(self.levels).values
            if levels[0] < self.low or levels[-1] != self.high:
                raise ValueError(
                    f"A Fidelity's levels must lie from {self.low} to {self.high} and include the "
                    f"top, but they are {list(levels)}."
                )
            object.__setattr__(self, "levels", levels)

    @property
    def is_whole(self) -> bool:
        return type(self.low) is type(self.high) is int

    @property
    def rungs(self) -> list[float]:
        """The values among which an ask chooses, from the lowest up."""
        if self.levels:
            return list(self.levels)
        count = min(1 + math.ceil(math.log(self.high / self.low, _RUNG_RATIO)), _MOST_RUNGS)
        inner = (float(f"{code:.2g}") for code in np.geomspace(self.low, self.high, count)[1:-1])
        return sorted({self.low, *map(self.value, inner), self.high})

    def clean(self, value: Any, what: str) -> float:
        number = super().clean(value, what)
        return self.high if 0 < self.high - number <= self._slack[1] else number

    def admits(self, value: Any) -> bool:
        """A fidelity is set and never weighed, so this is `contains`."""
        return self.contains(value)

    def _plain(self, value: Any, what: str) -> float:
        number = super()._plain(value, what)
        is_bound = what in ("Fidelity's low", "Fidelity's high")
        is_whole = isinstance(value, Integral) if is_bound else self.is_whole
        return int(number) if is_whole and number.is_integer() else number

    def value(self, code: float) -> Any:
        if self.levels:
            return min(self.levels, key=lambda level: abs(level - code))
        return round(super().value(code)) if self.is_whole else super().value(code)
