"""How much each two parameters interact, in any function of the model's columns."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding

_POINTS = 16_384  # predictions to spend on all the pairs


def interaction_shares(
    encoding: Encoding, names: list[str], function: Callable[[Floats], Floats]
) -> Floats:
    """Total interaction indices (Liu and Owen 2006), as shares of the function's variance.

    Redraw parameter i, parameter j, and both. The double difference is 0 if they only add up:

        E[(f_ij - f_i - f_j + f)^2] / 4
    """
    rng = np.random.default_rng(0)
    pairs = list(combinations(range(len(names)), 2))
    count = int(np.clip(_POINTS // max(len(pairs), 1), 8, 256))
    start, other = rng.random((2, count, len(encoding.space)))
    start[:, [name == encoding.space.fidelity for name in encoding.space]] = 1

    def redrawn(*which: int) -> Floats:
        moved = np.isin(range(start.shape[1]), [encoding.position[names[i]] for i in which])
        return np.asarray(np.where(moved, other, start))

    units = [start, *map(redrawn, range(len(names))), *(redrawn(*pair) for pair in pairs)]
    x = encoding.columns(encoding.from_unit(np.concatenate(units)))
    parts = [function(part) for part in np.array_split(x, 1 + len(x) // _POINTS)]
    found = np.concatenate(parts).reshape(len(units), count)
    base, single, double = np.split(found, [1, 1 + len(names)])
    matrix = np.zeros((len(names), len(names)))
    for (i, j), both in zip(pairs, double, strict=True):
        matrix[i, j] = matrix[j, i] = np.mean((both - single[i] - single[j] + base) ** 2) / 4
    return np.asarray(np.minimum(matrix / (found.var() or 1.0), 1))
