"""Optuna's trials as ours, and the claims by which workers keep out of each other's way.

A running trial's parameters appear one by one, as its objective suggests them. So the whole
point is written beside the trial as soon as it is chosen: that is its *claim*. Samplers have no
public way to write to the storage; this module uses the one that Optuna's own samplers use.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.driver.evidence import final_values
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Parameter, Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.tables.studies import optuna_curve
from bayeszoo.bo.trial import State, Trial, all_marked

_CLAIM, _NOTE = "bayeszoo:point", "bayeszoo:note"

_STATES: dict[TrialState, State] = {
    TrialState.WAITING: "queued",
    TrialState.RUNNING: "pending",
    TrialState.COMPLETE: "complete",
    TrialState.FAIL: "failed",
    TrialState.PRUNED: "failed",  # unless it has a curve. To ignore it would be to go there again
}


def snapshot(study: optuna.Study) -> list[FrozenTrial]:
    """Every trial as it stands. `study.trials` would show only one bracket under Hyperband."""
    trials = _storage(study).get_all_trials(study._study_id, deepcopy=False)  # noqa: SLF001
    return [trial if trial.state.is_finished() else _detached(trial) for trial in trials]


def claim(
    study: optuna.Study, trial: FrozenTrial, space: Space, params: Params, note: str | None
) -> None:
    """An option may be any object, so it is written as text."""
    point = {
        n: identity(v, exact=True) if isinstance(space[n], Choice) else v for n, v in params.items()
    }
    write = partial(_storage(study).set_trial_system_attr, trial._trial_id)  # noqa: SLF001
    write(_CLAIM, point)
    if note:
        write(_NOTE, note)


def settled(trial: FrozenTrial) -> Params:
    """The values that no sampler can change: those enqueued, and those suggested so far."""
    return {**trial.system_attrs.get("fixed_params", {}), **trial.params}


def translate(trials: Sequence[FrozenTrial], settings: Settings) -> list[Trial]:
    """The trials that have a point, under their own numbers."""
    found = []
    for trial in trials:
        if params := _point(trial, settings.space):
            ours = Trial(trial.number, params, _STATES[trial.state], curve=optuna_curve(trial))
            if trial.state == TrialState.PRUNED and _is_finite(ours.curve):
                ours = replace(ours, state="stopped")
            if trial.state == TrialState.COMPLETE:
                values = dict(zip(settings.objectives, trial.values, strict=True))
                ours = replace(ours, values=values, constraints=dict(trial.constraints) or None)
            found.append(ours)
    return _without_promising_stops(all_marked(found), settings)


def _without_promising_stops(trials: list[Trial], settings: Settings) -> list[Trial]:
    """A run that is pruned though it leads, as by a time limit, would draw the search back."""
    runs = [trial for trial in trials if trial.state in ("complete", "stopped")]
    if len({run.state for run in runs}) < 2:
        return trials
    ((name, objective),) = settings.objectives.items()
    losses = objective.loss(final_values(settings.space, name, objective, runs))
    least = losses[[run.state == "complete" for run in runs]].min()
    leads = {r.number for r in compress(runs, losses <= least) if r.state == "stopped"}
    return [replace(trial, state="failed") if trial.number in leads else trial for trial in trials]


def _is_finite(curve: dict[float, float]) -> bool:
    return bool(curve) and all(map(math.isfinite, curve.values()))


def _storage(study: optuna.Study) -> optuna.storages.BaseStorage:
    return study._storage  # noqa: SLF001


def _point(trial: FrozenTrial, space: Space) -> Params:
    claimed = _claimed(trial, space)
    if trial.state == TrialState.COMPLETE:
        point = dict(trial.params)
    else:
        point = claimed | settled(trial)
        point = {name: point[name] for name in space.active(point) if name in point} | trial.params
    # Optuna stores the options True, 1 and 1.0 as the same. The claim knows which one was tried.
    return {
        name: claimed[name] if name in claimed and claimed[name] == value else value
        for name, value in point.items()
        if name in space and _has_a_code(space[name], value)
    }


def _has_a_code(parameter: Parameter, value: Any) -> bool:
    """Optuna enqueues anything. The trial that it fails must not fail all the later ones too."""
    try:
        return math.isfinite(parameter.code(value))
    except (TypeError, ValueError):
        return False


def _claimed(trial: FrozenTrial, space: Space) -> Params:
    point: Params = {}
    for name, written in trial.system_attrs.get(_CLAIM, {}).items():
        if isinstance(parameter := space.get(name), Choice):
            options = {identity(option, exact=True): option for option in parameter.options}
            point |= {name: options[written]} if written in options else {}
        else:
            point[name] = written
    return point


def _detached(trial: FrozenTrial) -> FrozenTrial:
    """In memory, another thread may be adding to these very dictionaries."""
    trial = copy.copy(trial)
    trial.params, trial.distributions = dict(trial.params), dict(trial.distributions)
    return trial
