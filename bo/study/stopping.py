"""Which runs a run is judged by, and what a value means that is told after it was stopped."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.curves.model import Curves
from bayeszoo.bo.pareto import non_dominated
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.study.results import checked_outcomes
from bayeszoo.bo.thinning import thin
from bayeszoo.bo.trial import Trial

# The note is the stored record that a run did not obey, so these words must not change.
WENT_ON = "It went on after it was told to stop."
# A run is compared with at most so many points of a front.
_MOST_RIVALS = 8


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


@dataclass(frozen=True)
class Rivals:
    """The runs to beat: the best one, or with several objectives some along the front.

    Attributes:
        each: For each of them and each objective, the model of the curves that has it for the best.
    """

    each: list[dict[str, Curves]]

    @classmethod
    def among(cls, region: Region, runs: Sequence[Trial]) -> "Rivals":
        objectives = region.settings.objectives
        front = Front(objectives, list(filter(region.admits, runs)))
        _, rows = np.unique(front.losses, axis=0, return_index=True)
        rows = rows[non_dominated(front.losses[rows])]
        bests = [front.trials[row].values for row in thin(rows, _MOST_RIVALS)] or [{}]
        return cls(
            [
                {n: Curves(runs, region.space, n, o, best.get(n)) for n, o in objectives.items()}
                for best in bests
            ]
        )

    def goes_on(self, curve: dict[float, Any], trial: Trial) -> bool:
        """A run stops once some rival is out of its reach in every objective."""
        run = replace(trial, curve=curve)
        curves = {name: run.curve_of(name) for name in run.wanted.objectives}
        return not all(curves.values()) or all(
            any(model.goes_on(curves[name], run.params) for name, model in rival.items())
            for rival in self.each
        )


def is_result(region: Region, trials: Sequence[Trial], trial: Trial, told: Any) -> bool:
    """Whether a run that a report ended has gone on to its end, so that `told` is its result."""
    objectives, went_on = trial.wanted.objectives, WENT_ON in (trial.note or "")
    try:
        outcomes = checked_outcomes(trial.wanted, told)
        values = np.array([outcomes[name] for name in objectives], float)
    except (KeyError, TypeError, ValueError):  # a run that obeys may return anything
        return False
    curves = {name: trial.curve_of(name) for name in objectives}
    news = {
        name: value
        for name, value in zip(objectives, values.tolist(), strict=True)
        if curves[name] and (went_on or _may_be_new(value, curves[name]))
    }
    if not news or not np.isfinite(values).all():
        return False
    rivals = Rivals.among(region, peers(region, trials, trial)).each
    return all(
        any(
            rival[n].is_result(curves[n], trial.params, v, went_on=went_on) for n, v in news.items()
        )
        for rival in rivals
    )


def _may_be_new(value: float, curve: dict[float, float]) -> bool:
    """It is neither one that was reported, nor a placeholder, as in `return 0`."""
    is_round = value.is_integer() and not all(float(v).is_integer() for v in curve.values())
    return value not in curve.values() and not is_round


def unused(trial: Trial, told: Any) -> str:
    """A sentence that keeps a value which is no result, unless it would add nothing."""
    first, *others = trial.wanted.objectives
    value = told.get(first, told) if isinstance(told, Mapping) and not others else told
    is_number = isinstance(value, int | float)
    if value is None or (is_number and math.isnan(value)):
        return ""
    if isinstance(value, int | float | dict) and value in list(trial.curve.values()):
        return ""
    return f"It returned {told!r}, which was not taken for the result of a whole run."
