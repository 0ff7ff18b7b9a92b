"""A finite region, point by point."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.limits import MAX_TRIALS
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding

if TYPE_CHECKING:
    from bayeszoo.bo.search.polytope import Polytope

_PRUNED_FROM = 20  # rules may cut a list to size that is up to this many times too long


class Listing(NamedTuple):
    """Every point of a finite region, taken or not."""

    codes: Floats
    keys: list[bytes]
    is_kept: NDArray[np.bool_]  # a pool may have rows that break a rule


def list_points(encoding: Encoding, held: Floats, rules: "Polytope | None") -> Listing | None:
    """Every point with the held unit positions that keeps the rules; None if there are too many."""
    space, decided = encoding.space, []
    codes = np.full((1, len(space)), np.nan)
    for name in space.parents_first:
        parameter, place = space[name], encoding.position[name]
        decided.append(place)
        is_active, is_held = encoding.is_active(name, codes), not np.isnan(held[place])
        if not is_active.any():
            continue
        count = 1 if is_held else parameter.count
        if count * is_active.sum() > MAX_TRIALS * (_PRUNED_FROM if rules else 1):
            return None
        values = parameter.from_unit(held[[place]]) if is_held else parameter.every_code()
        copies = np.where(is_active, len(values), 1)
        codes = codes.repeat(copies, axis=0)
        codes[is_active.repeat(copies), place] = np.tile(values, is_active.sum())
        codes = codes[rules.may_hold(codes, decided)] if rules else codes
        if len(codes) > MAX_TRIALS:
            return None
    return Listing(codes, encoding.keys(codes), np.ones(len(codes), bool))


def best_shared(shared: Floats, scores: Floats, count: int) -> NDArray[np.bool_]:
    """The rows with the values that suit a batch best: enough rows, and then the best scores.

    Args:
        shared: Each row's codes of the parameters that the batch shares.
        scores: Each row's own score, which is a logarithm.
        count: The size of the batch.
    """
    groups = np.unique(np.nan_to_num(shared, nan=np.inf), axis=0, return_inverse=True)[1].ravel()
    order, sizes = np.lexsort([-scores, groups]), np.bincount(groups)
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[groups[order]]
    leading, totals = order[ranks < count], np.full(len(sizes), -np.inf)
    np.logaddexp.at(totals, groups[leading], scores[leading])
    return np.asarray(groups == np.lexsort([totals, np.minimum(sizes, count)])[-1])
