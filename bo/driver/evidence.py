"""The trials, sorted into results that a model can use, failures and pending points."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.curves.model import Curves, curve_of
from bayeszoo.bo.objective import Objective, Objectives, to_keep
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import Trial, margin_names

# A model is conditioned on so many of the latest pending trials.
_MOST_PENDING = 256
# So many of the last finished trials count as recent.
_RECENT_TRIALS = 4


class Evidence(NamedTuple):
    """What the trials say. Points are rows of codes."""

    searched: Space
    space: Space  # that of the codes, which covers all the results
    objectives: Objectives
    limits: dict[str, Limit]  # by outcome
    cost: str | None  # the outcome that is paid, unless it is an objective
    preferences: Objectives  # for every outcome, which of its values are better
    results: list[Trial]  # stopped runs too, and pending ones of which a part is told
    codes: Floats  # of the results
    values: dict[str, Floats]  # by outcome, as told or extrapolated; NaN where one is of no use
    succeeded: Floats
    failed: Floats  # failed trials, and those with a sentinel or NaN among their outcomes
    pending: Floats
    recent_failures: int
    left_out: int = 0  # results at points that the model cannot be told of

    @property
    def losses(self) -> Floats:
        """Of the objectives, `(results, objectives)`."""
        return np.column_stack([each.loss(self.values[n]) for n, each in self.objectives.items()])

    @property
    def is_whole(self) -> NDArray[np.bool_]:
        """Which results have every objective."""
        return np.asarray(~np.isnan(self.losses).any(axis=1))

    def about(self, name: str) -> "Evidence":
        """The results that have that outcome, as if it were the one objective."""
        found = self._replace(objectives={name: self.preferences[name]})
        return found.only(np.flatnonzero(found.is_whole))

    def only(self, rows: NDArray[np.intp]) -> "Evidence":
        """With those results alone."""
        results = [self.results[row] for row in rows]
        values = {name: column[rows] for name, column in self.values.items()}
        return self._replace(results=results, codes=self.codes[rows], values=values)


def gather(settings: Settings, trials: Sequence[Trial], space: Space | None = None) -> Evidence:
    """Sort the trials. `space` covers their points, and is by default the study's own."""
    ended = [trial for trial in trials if trial.has_result]
    objectives, searched = settings.objectives, settings.space
    wanted = replace(settings.wanted, margins=margin_names(ended))
    is_over = np.array([trial.state != "pending" for trial in ended], bool)
    values = {n: _usable(o, final_values(searched, n, o, ended)) for n, o in objectives.items()}
    is_failed = np.any(np.isnan([*values.values()]), axis=0)
    for name, objective in objectives.items():
        values[name][_is_mistaken(objective, values[name])] = np.nan
    has_succeeded = is_over & ~np.any(np.isnan([*values.values()]), axis=0)
    for name in wanted.names[len(objectives) :]:
        values[name] = np.array([trial.outcomes.get(name, np.nan) for trial in ended], float)
        if name in wanted.limits:
            values[name], has_failed = _limited(name, wanted.limits[name], values[name], ended)
            is_failed |= has_failed
    is_failed &= is_over
    rows = np.flatnonzero(~np.all(np.isnan([*values.values()]), axis=0))

    failed = [*(trial for trial in trials if trial.state == "failed"), *compress(ended, is_failed)]
    pending = [
        trial
        for trial in trials
        if trial.state == "pending" or (trial.state == "queued" and searched.contains(trial.params))
    ]
    finished = [t.number for t in trials if t.state in ("complete", "stopped", "failed")]
    recent = set(finished[-_RECENT_TRIALS:])
    encode = Encoding(space or searched).codes
    codes = encode([searched.top | trial.params for trial in ended])
    return Evidence(
        searched=searched,
        space=space or searched,
        objectives=objectives,
        limits=wanted.limits,
        cost=None if wanted.cost in objectives else wanted.cost,
        preferences={name: settings.preference(name, wanted) for name in wanted.names},
        results=ended,
        codes=codes,
        values=values,
        succeeded=codes[has_succeeded & ~is_failed],
        failed=encode([trial.params for trial in failed]),
        pending=encode([trial.params for trial in pending[-_MOST_PENDING:]]),
        recent_failures=sum(trial.number in recent for trial in failed),
    ).only(rows)


def is_cut_short(trial: Trial, space: Space) -> bool:
    """Whether it is a run that ended on its way to the top fidelity."""
    is_incremental = space.fidelity_parameter is not None and space.fidelity_parameter.incremental
    is_low = is_incremental and trial.state == "complete" and not space.is_top(trial.params)
    return trial.state == "stopped" or is_low


def final_values(space: Space, name: str, objective: Objective, runs: Sequence[Trial]) -> Floats:
    """Each run's result; for one that was cut short, the result that its curve points to."""
    values = np.array([run.outcomes.get(name, np.nan) for run in runs], dtype=float)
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


def _limited(
    name: str, limit: Limit, told: Floats, trials: Sequence[Trial]
) -> tuple[Floats, NDArray[np.bool_]]:
    """Its values, and which trials count as failures: they lack it, or a sentinel breaks it.

    Trials from before it was first told say nothing of where it cannot be measured.
    """
    is_measured, values = ~np.isnan(told), told.copy()
    values[is_measured] = _usable(to_keep(limit), told[is_measured])
    is_known = np.cumsum([name in trial.outcomes for trial in trials]) > 0
    is_due = is_measured | np.array([trial.state == "complete" for trial in trials], bool)
    is_kept = (limit.low <= told) & (told <= limit.high)
    return values, is_known & is_due & np.isnan(values) & ~is_kept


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
