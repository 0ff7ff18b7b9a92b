"""Suggestions that need no model: a scrambled Sobol sequence, kept inside the region."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.region import Point, Region
from bayeszoo.bo.space import Floats, SpaceExhausted


def design_point(region: Region, seed: int, number: int) -> Point:
    """The sequence's point for trial `number`, or the next that is allowed.

    In a region that is listed, it is the nearest point of the list.
    """
    sequence, columns = _sequence(region, seed, number), region.encoding.columns
    if region.listing is not None:
        wanted = columns(next(sequence)[None])
        return region.best_listed(lambda codes: -np.sum((columns(codes) - wanted) ** 2, axis=1))
    for codes in sequence:
        if region.allows(codes):
            return region.point(codes)
    raise SpaceExhausted(
        f"None of {policy.DESIGN_PATIENCE:,} points was both new and feasible. Check the "
        "`feasible` function, or narrow the space to where it holds."
    )


def _sequence(region: Region, seed: int, start: int) -> Iterator[Floats]:
    sobol = qmc.Sobol(len(region.space), rng=seed)
    yield from region.project(sobol.random_base2(start.bit_length())[start:])
    while sobol.num_generated < policy.DESIGN_PATIENCE:
        yield from region.project(sobol.random(sobol.num_generated))
