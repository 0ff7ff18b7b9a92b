"""The trials, sorted into results that a model can use, failures and pending points."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.curves import Curves, curve_of
from bayeszoo.bo.driver.sentinels import find_sentinels
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import Trial


class Evidence(NamedTuple):
    """What the trials say. Points are rows of codes."""

    space: Space  # that of the codes, which covers all the results
    results: list[Trial]  # stopped runs too
    codes: Floats  # of the results
    values: Floats  # (results, objectives), as told or extrapolated; NaN where one is of no use
    failed: Floats  # failed trials, and those with a sentinel or NaN among their results
    pending: Floats
    recent_failures: int
    left_out: int = 0  # results at points that the model cannot be told of

    @property
    def is_whole(self) -> NDArray[np.bool_]:
        """Which results have every objective."""
        return np.asarray(~np.isnan(self.values).any(axis=1))

    def only(self, rows: NDArray[np.intp]) -> "Evidence":
        """With those results alone."""
        results = [self.results[row] for row in rows]
        return self._replace(results=results, codes=self.codes[rows], values=self.values[rows])


def gather(settings: Settings, trials: Sequence[Trial], space: Space | None = None) -> Evidence:
    """Sort the trials. `space` covers their points, and is by default the study's own."""
    complete = [trial for trial in trials if trial.state in ("complete", "stopped")]
    objectives, space = settings.objectives, space or settings.space
    values = np.column_stack(
        [_usable(o, final_values(settings.space, n, o, complete)) for n, o in objectives.items()]
    )
    failed = [trial for trial in trials if trial.state == "failed"]
    failed += compress(complete, np.isnan(values).any(axis=1))
    for objective, told in zip(objectives.values(), values.T, strict=True):
        told[_is_mistaken(objective, told)] = np.nan
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    results = [complete[row] for row in rows]

    pending = [
        trial
        for trial in trials
        if trial.state == "pending"
        or (trial.state == "queued" and settings.space.contains(trial.params))
    ]
    finished = [
        trial.number for trial in trials if trial.state in ("complete", "stopped", "failed")
    ]
    recent = set(finished[-policy.RECENT_TRIALS :])
    encode = Encoding(space).codes
    return Evidence(
        space=space,
        results=results,
        codes=encode([settings.space.top | trial.params for trial in results]),
        values=values[rows],
        failed=encode([trial.params for trial in failed]),
        pending=encode([trial.params for trial in pending[-policy.MOST_PENDING :]]),
        recent_failures=sum(trial.number in recent for trial in failed),
    )


def is_cut_short(trial: Trial, space: Space) -> bool:
    """Whether it is a run that ended on its way to the top fidelity."""
    is_incremental = space.fidelity_parameter is not None and space.fidelity_parameter.incremental
    return trial.state == "stopped" or (is_incremental and not space.is_top(trial.params))


def final_values(space: Space, name: str, objective: Objective, runs: Sequence[Trial]) -> Floats:
    """Each run's result; for one that was cut short, the result that its curve points to."""
    values = np.array([run.values.get(name, np.nan) for run in runs], dtype=float)
    is_short = np.array([is_cut_short(run, space) for run in runs], bool)
    if is_short.any():
        whole = values[~is_short & np.isfinite(values)]
        best = whole[np.argmin(objective.loss(whole))] if len(whole) else None
        curves = [curve_of(run, space, name) for run in compress(runs, is_short)]
        points = [run.params for run in compress(runs, is_short)]
        values[is_short] = Curves(runs, space, name, objective, best).expected(curves, points)
    return values


def _usable(objective: Objective, told: Floats) -> Floats:
    """NaN for a sentinel. One in the good direction is no reason to stay away: it is the best."""
    values = np.array(told, dtype=float)
    losses = objective.loss(values)
    unusable = find_sentinels(losses)
    if not unusable.all():
        best = np.flatnonzero(~unusable)[np.argmin(losses[~unusable])]
        is_better = losses < losses[best]
        values[is_better], unusable = values[best], unusable & ~is_better
    return np.where(unusable, np.nan, values)


def _is_mistaken(objective: Objective, told: Floats) -> NDArray[np.bool_]:
    """Which results pass a stated bound, and stand apart by more than the others vary.

    Noise that passes a bound leaves no such gap. To cut it off would bias the model.
    """
    low, high = objective.limits
    inside = told[(low <= told) & (told <= high)]
    leeway = np.std(inside) if objective.bounds and len(inside) else 0.0
    excess = np.maximum(low - told, told - high)
    steps = np.sort(excess[excess > 0])
    return np.asarray(excess >= steps[np.diff(steps, prepend=0) > leeway].min(initial=np.inf))


def thin(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows, evenly spaced."""
    places = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
    return np.asarray(rows[places])
