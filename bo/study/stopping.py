"""Which runs a run is judged by, and what a value means that is told after it was stopped."""

import math
from collections.abc import Sequence
from typing import Any

from bayeszoo.bo.curves.model import Curves
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.study.results import checked_values
from bayeszoo.bo.trial import Trial

# The note is the stored record that a run did not obey, so these words must not change.
WENT_ON = "It went on after it was told to stop."


def peers(region: Region, trials: Sequence[Trial], trial: Trial) -> list[Trial]:
    """The other runs that have ended, and that had the values which this one's ask was given."""
    given = [name for name in trial.fixed if name != region.space.fidelity]
    return [
        each
        for each in trials
        if each.state in ("complete", "stopped")
        and each.number != trial.number
        and all(each.params.get(name) == trial.params.get(name) for name in given)
    ]


def fit(region: Region, runs: Sequence[Trial]) -> Curves:
    """The model of those runs' curves, in a study with one objective."""
    ((name, objective),) = region.settings.objectives.items()
    results = (each.values[name] for each in filter(region.admits, runs))
    best = min(filter(math.isfinite, results), key=objective.loss, default=None)
    return Curves(runs, region.space, name, objective, best)


def is_result(region: Region, trials: Sequence[Trial], trial: Trial, told: Any) -> bool:
    """Whether a run that a report ended has gone on to its end, so that `told` is its result."""
    went_on = WENT_ON in (trial.note or "")
    try:
        (value,) = checked_values(region.settings.objectives, told).values()
    except (TypeError, ValueError):  # a run that obeys may return anything
        return False
    if not math.isfinite(value) or (value in trial.curve.values() and not went_on):
        return False
    is_round = value.is_integer() and not all(float(v).is_integer() for v in trial.curve.values())
    if is_round and not went_on:  # a placeholder, as in `return 0`
        return False
    curves = fit(region, peers(region, trials, trial))
    return curves.is_result(trial.curve, trial.params, value, went_on=went_on)


def unused(trial: Trial, told: Any) -> str:
    """A sentence that keeps a value which is no result, unless it would add nothing."""
    is_number = isinstance(told, int | float)
    if told is None or (is_number and (math.isnan(told) or told in trial.curve.values())):
        return ""
    return f"It returned {told!r}, which was not taken for the result of a whole run."
