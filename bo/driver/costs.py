"""What an evaluation is expected to cost. A score counts as a logarithm, so that is subtracted."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr

from bayeszoo.bo.driver.beliefs import OutcomeBelief
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Floats

# A run is expected to finish if it ends within so many deviations of the results from the best.
_FINISHES_WITHIN = 0.3
# Any other is stopped early, and costs this share of a whole run.
_STOPPED_SHARE = 0.05


def log_cost(region: Region, beliefs: Mapping[str, OutcomeBelief], codes: Floats) -> Floats:
    """From the outcome's model, or the user's function. Without either, it is the fidelity.

    What was measured already shows that poor runs are stopped. The others are told so.
    """
    cost = region.settings.cost
    if isinstance(cost, str) and cost in beliefs and np.any(beliefs[cost].outcome.losses):
        return log_measured(beliefs[cost], codes)
    if callable(cost):
        stated = [region.settings.stated_cost(region.point(row).params) for row in codes]
        found = np.log(np.maximum(stated, 1e-300))
    else:
        found = np.full(len(codes), sum(map(math.log, region.level.values())))
    first, *others = (beliefs[name] for name in region.settings.objectives)
    is_plain = not others and first.outcome.objective.target is None
    return found + _log_share_run(first, codes) if is_plain and has_stops(first) else found


def has_stops(belief: OutcomeBelief) -> bool:
    """Whether runs are being stopped early, which makes poor points cheap."""
    return any(trial.state == "stopped" for trial in belief.outcome.trials)


def log_measured(belief: OutcomeBelief, codes: Floats) -> Floats:
    """The logarithm of a cost's posterior median, which is never less than the least so far."""
    paid = np.abs(belief.outcome.losses)
    return np.asarray(np.log(np.maximum(belief.median(codes), paid[paid > 0].min())))


def _log_share_run(belief: OutcomeBelief, codes: Floats) -> Floats:
    mean, variance = belief.moments(belief.columns(codes))
    good = belief.best.mean() + _FINISHES_WITHIN * belief.unit
    finishes = ndtr((good - mean) / np.sqrt(variance + (belief.unit / 100) ** 2)).mean(axis=0)
    return np.asarray(np.log(_STOPPED_SHARE + finishes))
