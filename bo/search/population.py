"""Points that stand for all that a study may suggest, for questions about the whole region."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Floats

_MOST_TRIES = 32  # So many times as many random points are tried on a `feasible` function.
_DONORS = 4  # So many values are tried, to change one parameter and stay feasible.


class Population:
    """Draws unit positions evenly from a region. A pool counts each of its rows once.

    Args:
        region: Where they lie.
        rng: The source of all random numbers.
        size: So many of a pool's rows, or of the feasible points, stand for all.

    Attributes:
        is_empty: Whether no feasible point was found.
    """

    def __init__(self, region: Region, rng: np.random.Generator, size: int = 2048) -> None:
        self.region, self._rng, self._size = region, rng, size
        self._members: Floats | None = None  # None if the rules alone limit the space
        if region.pool is not None:
            self._members = self._of_pool()
        elif region.feasible is not None:
            self._members = self._of_feasible()
        self.is_empty = self._members is not None and not len(self._members)

    def pair(self, count: int) -> tuple[Floats, Floats]:
        """Two independent samples of `count` points, which is a power of two."""
        if self._members is not None:
            first, second = self._rng.choice(self._members, (2, count))
            return first, second
        sobol = qmc.Sobol(2 * len(self.region.space), rng=self._rng)
        first, second = map(self._spread, np.hsplit(sobol.random(count), 2))
        return first, second

    def changed(self, unit: Floats, place: int, donors: Floats) -> tuple[Floats, bool]:
        """With one parameter drawn anew, and whether it simply has the donors' values.

        It does not where the other parameters limit it.
        """
        is_place = np.arange(unit.shape[1]) == place
        swapped = np.where(is_place, donors, unit)
        if self._members is None:
            walked = self.region.redrawn(unit, place, self._rng)
            return (swapped, True) if walked is None else (walked, False)
        found, left = unit.copy(), np.arange(len(unit))
        for shift in range(_DONORS):
            proposed = np.where(is_place, np.roll(donors, shift, axis=0), unit)[left]
            proposed = self.region.settle(proposed, np.ones(len(is_place), bool))
            is_feasible = self._is_feasible(proposed)
            found[left[is_feasible]], left = proposed[is_feasible], left[~is_feasible]
            if not len(left):
                break
        return found, np.allclose(found, swapped)

    def _spread(self, uniform: Floats) -> Floats:
        held = self.region.held
        return np.where(np.isnan(held), self.region.spread(uniform, self._rng, faces=False), held)

    def _of_pool(self) -> Floats:
        region = self.region
        assert region.listing is not None
        shuffled = self._rng.permutation(len(region.listing.codes)).tolist()
        rows = list(islice(filter(region.is_candidate, shuffled), self._size))
        unit = region.encoding.to_unit(region.listing.codes[rows])
        return np.where(np.isnan(unit), self._rng.random(unit.shape), unit)

    def _of_feasible(self) -> Floats:
        found = np.empty((0, len(self.region.space)))
        for _ in range(_MOST_TRIES):
            unit = self._spread(self._rng.random((self._size, len(self.region.space))))
            found = np.vstack([found, unit[self._is_feasible(unit)]])
            if len(found) >= self._size:
                break
        return found

    def _is_feasible(self, unit: Floats) -> NDArray[np.bool_]:
        region = self.region
        if region.feasible is None:
            return np.ones(len(unit), bool)
        points = (region.point(codes).params for codes in region.encoding.from_unit(unit))
        return np.array([bool(region.feasible(point)) for point in points], bool)
