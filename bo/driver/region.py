"""Suggestions that need no model: a Sobol sequence, and which points may be suggested at all."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import qmc

from bayeszoo.bo.settings import Setup
from bayeszoo.bo.space import Floats, Params, SpaceExhausted
from bayeszoo.bo.trial import Trial

_PATIENCE = 2**16  # design points to try before giving up on a feasibility function
_APART = 0.02  # in the unit cube


def is_apart(setup: Setup, params: Params, others: Sequence[Trial]) -> bool:
    """Workers that ask at the same moment see the same results, and so nearly the same point."""
    x = setup.encoding.columns(setup.encoding.codes([params, *(t.params for t in others)]))
    return bool(np.all(np.linalg.norm(x[1:] - x[0], axis=1) > _APART))


class Openings:
    """The points that are feasible, and new unless repeats are asked for."""

    def __init__(self, setup: Setup, trials: Sequence[Trial]) -> None:
        self.setup, self.encoding = setup, setup.encoding
        tried = self.encoding.codes([t.params for t in trials if t.state != "dropped"])
        self._tried = set(self.encoding.keys(tried))

    def __call__(self, codes: Floats) -> bool:
        return (self.setup.repeats or self._is_new(codes)) and self._is_feasible(codes)

    def has(self, params: Params) -> bool:
        return self(self.encoding.codes([params])[0])

    def rows(self) -> np.ndarray:
        """The places in `setup.listed` that are not used up; feasibility is not looked at."""
        assert self.setup.listed is not None
        keys = self.setup.listed_keys
        return np.flatnonzero([self.setup.repeats or key not in self._tried for key in keys])

    def first(self, rows: np.ndarray) -> int:
        """The first of those places that is allowed."""
        assert self.setup.listed is not None
        for row in rows:
            if self.setup.pool is not None and not self.setup.space.contains(self.setup.pool[row]):
                continue
            if self._is_feasible(self.setup.listed[row]):
                return int(row)
        what = "point of the space" if self.setup.pool is None else "row of the pool"
        raise SpaceExhausted(
            f"Every feasible {what} has been suggested. Pass repeats=True to allow repeats."
        )

    def design_row(self, number: int) -> int:
        """The open place in `setup.listed` nearest to the design's point for that trial."""
        assert self.setup.listed is not None
        rows = self.rows()
        wanted = self.encoding.columns(next(self._sequence(number))[None])
        distances = np.sum((self.encoding.columns(self.setup.listed[rows]) - wanted) ** 2, axis=1)
        return self.first(rows[np.argsort(distances, kind="stable")])

    def design_point(self, number: int) -> Floats:
        """The design's point for that trial, or the next one that is allowed."""
        for codes in self._sequence(number):
            if self(codes):
                return codes
        raise SpaceExhausted(
            f"None of {_PATIENCE:,} points was both new and feasible. Check the `feasible` "
            "function, or narrow the space to where it holds."
        )

    def _sequence(self, number: int) -> Iterator[Floats]:
        sobol = qmc.Sobol(len(self.setup.space), rng=self.setup.seed)
        block = sobol.random_base2(number.bit_length())
        yield from self.encoding.from_unit(block[number:])
        while sobol.num_generated < _PATIENCE:
            yield from self.encoding.from_unit(sobol.random(sobol.num_generated))

    def _is_new(self, codes: Floats) -> bool:
        return self.encoding.keys(codes[None])[0] not in self._tried

    def _is_feasible(self, codes: Floats) -> bool:
        feasible = self.setup.feasible
        return feasible is None or bool(feasible(self.encoding.params(codes)))
