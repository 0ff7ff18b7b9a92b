"""Which results a Gaussian process sees when there are too many for its cubic cost.

Rows that are picked by their results bias all that a model says. So an answer for a user rests on
a model that is fitted to a random sample, and then conditioned on the rest. Only an ask adds the
best results and the latest to its sample, since it must go on from them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.pareto import non_dominated
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.trial import Trial

MOST_RESULTS = 512  # A Gaussian process sees at most so many results.
_OTHERS = 128  # So many places are kept for results that cannot be best, such as cheap ones.
_BEST = 64  # An ask is sure to see so many of the best results,
_LATEST = 64  # and so many of the latest.
_SEED = 0x425A4F4F  # With a common seed, the order could be that of a user's own random points.


def for_answers(evidence: Evidence, region: Region) -> Evidence:
    """A random sample, in which the results at points that could be best come first.

    Only the points count. Whether a run was stopped, or broke a constraint, is part of its result.
    """
    if len(evidence.results) <= MOST_RESULTS:
        return evidence
    points = [Trial(trial.number, trial.params, "complete") for trial in evidence.results]
    return evidence.only(_sample(_shuffled(points), _eligible(points, region)))


def for_asks(evidence: Evidence, region: Region) -> Evidence:
    """That sample, with the best and the latest in the place of some others."""
    if len(evidence.results) <= MOST_RESULTS:
        return evidence
    is_eligible = _eligible(evidence.results, region)
    losses = evidence.losses
    losses[np.isnan(losses) | ~is_eligible[:, None]] = np.inf
    ranks = losses.argsort(axis=0, kind="stable").argsort(axis=0).sum(axis=1)
    best = np.lexsort([ranks, ~non_dominated(losses)])[:_BEST]
    order = _shuffled(evidence.results, best[is_eligible[best]], latest=_LATEST)
    return evidence.only(_sample(order, is_eligible))


def _eligible(trials: Sequence[Trial], region: Region) -> NDArray[np.bool_]:
    return np.array([region.admits(trial) for trial in trials], bool)


def _shuffled(
    trials: Sequence[Trial], first: NDArray[np.intp] | None = None, latest: int = 0
) -> NDArray[np.intp]:
    """Their places, in a random order that goes by their numbers, and so lasts from ask to ask."""
    numbers = np.array([trial.number for trial in trials], int)
    keys = np.random.default_rng(_SEED).random(numbers.max(initial=0) + 1)[numbers]
    keys[max(len(keys) - latest, 0) :] = -1
    if first is not None:
        keys[first] = -1
    return np.argsort(keys, kind="stable")


def _sample(order: NDArray[np.intp], is_eligible: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The first results of either kind, and so all of a scarce kind."""
    eligible, others = order[is_eligible[order]], order[~is_eligible[order]]
    share = min(len(eligible), MOST_RESULTS - min(len(others), _OTHERS))
    return np.sort(np.append(eligible[:share], others[: MOST_RESULTS - share]))
