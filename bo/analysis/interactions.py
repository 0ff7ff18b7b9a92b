"""How much each two parameters interact, in any function of points."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bayeszoo.bo.search.population import Population
from bayeszoo.bo.space import Floats

_POINTS = 16_384  # predictions to spend on all the pairs


def interaction_shares(
    population: Population, names: list[str], function: Callable[[Floats], Floats]
) -> Floats:
    """Total interaction indices (Liu and Owen 2006), as shares of the function's variance.

    Redraw parameter i, parameter j, and both. The double difference is 0 if they only add up:

        E[(f_ij - f_i - f_j + f)^2] / 4
    """
    encoding = population.region.encoding
    pairs = list(combinations(range(len(names)), 2))
    if population.is_empty:
        return np.zeros((len(names), len(names)))
    count = 2 ** int(np.log2(np.clip(_POINTS // max(len(pairs), 1), 8, 256)))
    start, other = population.pair(count)

    def redrawn(*which: int) -> Floats:
        moved = np.isin(range(start.shape[1]), [encoding.position[names[i]] for i in which])
        return np.asarray(np.where(moved, other, start))

    units = [start, *map(redrawn, range(len(names))), *(redrawn(*pair) for pair in pairs)]
    codes = encoding.from_unit(np.concatenate(units))
    parts = [function(part) for part in np.array_split(codes, 1 + len(codes) // _POINTS)]
    found = np.concatenate(parts).reshape(len(units), count)
    base, single, double = np.split(found, [1, 1 + len(names)])
    matrix = np.zeros((len(names), len(names)))
    for (i, j), both in zip(pairs, double, strict=True):
        matrix[i, j] = matrix[j, i] = np.mean((both - single[i] - single[j] + base) ** 2) / 4
    return np.asarray(np.minimum(matrix / (found.var() or 1.0), 1))
