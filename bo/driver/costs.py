"""What an evaluation is expected to cost. A score counts as a logarithm, so that is subtracted."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from bayeszoo.bo.driver.beliefs import OutcomeBelief
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats
from bayeszoo.bo.trial import Trial

# A run is expected to finish if it ends within so many deviations of the results from the best.
_FINISHES_WITHIN = 0.3
# Any other is stopped early, and costs this share of a whole run.
_STOPPED_SHARE = 0.05
# A stated cost counts for at least this share of the dearest so far, or the search would never
# leave a point that is free.
_LEAST_SHARE = 1e-3


def log_cost(
    region: Region, beliefs: Mapping[str, OutcomeBelief], codes: Floats, least: float
) -> Floats:
    """From the outcome's model, or the user's function. Without either, it is the fidelity.

    What was measured already shows that poor runs are stopped. The others are told so.

    Args:
        region: Where the points lie.
        beliefs: Of all the outcomes.
        codes: The points.
        least: What `least_stated` gives.
    """
    cost = region.settings.cost
    if isinstance(cost, str) and cost in beliefs and np.any(beliefs[cost].outcome.losses):
        return log_measured(beliefs[cost], codes)
    if callable(cost):
        stated = [region.settings.stated_cost(region.point(row).params) for row in codes]
        found = np.log(np.maximum(stated, least))
    else:
        found = np.full(len(codes), sum(map(math.log, region.level.values())))
    first, *others = (beliefs[name] for name in region.settings.objectives)
    is_plain = not others and first.outcome.objective.target is None
    return found + _log_share_run(first, codes) if is_plain and has_stops(first) else found


def least_stated(settings: Settings, results: Sequence[Trial]) -> float:
    """The least that a point counts for, if the study's cost is a function."""
    known = (t.params for t in results if callable(settings.cost))
    costs = [settings.stated_cost(params) for params in known if settings.space.contains(params)]
    return max(_LEAST_SHARE * max(costs, default=0.0), 1e-300)


def has_stops(belief: OutcomeBelief) -> bool:
    """Whether runs are being stopped early, which makes poor points cheap."""
    return any(trial.state == "stopped" for trial in belief.outcome.trials)


def log_measured(belief: OutcomeBelief, codes: Floats) -> Floats:
    """The logarithm of a cost's posterior median, which is never less than the least so far.

    A point that was free counts for half of the cheapest other one.
    """
    paid = np.abs(belief.outcome.losses)
    least = paid.min() or paid[paid > 0].min() / 2
    return np.asarray(np.log(np.maximum(belief.median(codes), least)))


def _log_share_run(belief: OutcomeBelief, codes: Floats) -> Floats:
    mean, variance = belief.moments(belief.columns(codes))
    good = belief.best.mean() + _FINISHES_WITHIN * belief.unit
    finishes = ndtr((good - mean) / np.sqrt(variance + (belief.unit / 100) ** 2)).mean(axis=0)
    return np.asarray(np.log(_STOPPED_SHARE + finishes))
