"""Optuna's trials as ours, and the claims by which workers keep out of each other's way.

A running trial's parameters appear one by one, as its objective suggests them. So the whole
point is written beside the trial as soon as it is chosen: that is its *claim*. Samplers have no
public way to write to the storage; this module uses the one that Optuna's own samplers use.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from functools import partial
from itertools import compress
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.driver.evidence import final_values
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Parameter, Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.tables.copies import Original, copied_value, read_original
from bayeszoo.bo.tables.optuna_trials import optuna_constraints, optuna_curve, reports_instances
from bayeszoo.bo.trial import State, Trial, all_marked

_Curve = dict[float, float]
_CLAIM, _NOTE = "bayeszoo:point", "bayeszoo:note"

_STATES: dict[TrialState, State] = {
    TrialState.WAITING: "queued",
    TrialState.RUNNING: "pending",
    TrialState.COMPLETE: "complete",
    TrialState.FAIL: "failed",
    TrialState.PRUNED: "failed",  # unless it has a curve. To ignore it would be to go there again
}


def whole(study: optuna.Study) -> optuna.Study:
    """Under Hyperband a sampler is handed one bracket, which hides most of the study."""
    return getattr(study, "_study", study)


def snapshot(study: optuna.Study) -> list[FrozenTrial]:
    """Every trial as it stands. `study.trials` would copy them all."""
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


def translate(
    study: optuna.Study, trials: Sequence[FrozenTrial], settings: Settings
) -> list[Trial]:
    """The trials that have a point, under their own numbers."""
    original = read_original(study, trials)
    copied = original.trials if original else {}
    curves = _curves(study, [trial for trial in trials if trial.number not in copied])
    found = []
    for trial in trials:
        if not (params := _point(trial, settings.space)):
            continue
        if not original or trial.number not in copied:
            found.append(_as_ours(trial, params, curves[trial.number], settings))
        # Without its fidelity, a cheap result would pass for a full one.
        elif original.space.fidelity in params or original.space.is_top(trial.params):
            found.append(_as_it_was(original, trial.number, params, settings))
    found = all_marked(found, settings.wanted)
    promising = _promising_stops(found, settings) - copied.keys()
    return [replace(t, state="failed") if t.number in promising else t for t in found]


def _as_ours(trial: FrozenTrial, params: Params, curve: _Curve, settings: Settings) -> Trial:
    state, values = _STATES[trial.state], {}
    if trial.state == TrialState.COMPLETE:
        values = dict(zip(settings.objectives, trial.values, strict=True))
    elif trial.state == TrialState.PRUNED and _is_finite(curve):
        state = "stopped"
    margins = settings.wanted.renamed(optuna_constraints(trial))
    started = trial.datetime_start and trial.datetime_start.astimezone(UTC)
    return Trial(
        trial.number,
        params,
        state,
        values | margins,
        margins=tuple(margins),
        curve=curve,
        started=started,
    )


def _as_it_was(original: Original, number: int, params: Params, settings: Settings) -> Trial:
    """A trial that `to_optuna` copied, with its results in the terms of Optuna's later ones."""
    trial, objectives = original.trials[number], original.objectives
    names = dict(zip(objectives, settings.objectives, strict=True))
    first = next(iter(objectives.values()))
    return replace(
        trial,
        params=params,
        outcomes={names[n]: copied_value(objectives[n], v) for n, v in trial.values.items()}
        | {name: trial.outcomes[name] for name in trial.margins},
        noises={names[n]: sd for n, sd in trial.noises.items() if n in trial.values},
        curve={step: copied_value(first, value) for step, value in trial.curve.items()},
        planned=None,
    )


def _curves(study: optuna.Study, trials: Sequence[FrozenTrial]) -> dict[int, _Curve]:
    """By number. Where the steps are separate test problems, a curve is one point: its result."""
    if len(study.directions) > 1:
        return {trial.number: {} for trial in trials}
    if not reports_instances(study, trials):
        return {trial.number: optuna_curve(trial) for trial in trials}
    complete = [t for t in trials if t.state == TrialState.COMPLETE and t.intermediate_values]
    choose = min if study.direction == optuna.study.StudyDirection.MINIMIZE else max
    best = choose(complete, key=lambda trial: trial.values[0], default=None)
    results = {trial.number: _paired_result(trial, best) for trial in trials}
    return {number: {} if value is None else {1: value} for number, value in results.items()}


def _paired_result(trial: FrozenTrial, best: FrozenTrial | None) -> float | None:
    """A pruned trial's is the best one's, plus their mean difference where both were tested."""
    if trial.state == TrialState.COMPLETE:
        return trial.value
    if best is None or trial.state != TrialState.PRUNED:
        return None
    ours, theirs = trial.intermediate_values, best.intermediate_values
    gaps = [ours[step] - theirs[step] for step in ours if step in theirs]
    return best.values[0] + sum(gaps) / len(gaps) if gaps else None


def _promising_stops(trials: list[Trial], settings: Settings) -> set[int]:
    """A run that is pruned though it leads, as by a time limit, would draw the search back."""
    runs = [trial for trial in trials if trial.state in ("complete", "stopped")]
    if len({run.state for run in runs}) < 2:
        return set()
    ((name, objective),) = settings.objectives.items()
    losses = objective.loss(final_values(settings.space, name, objective, runs))
    least = losses[[run.state == "complete" for run in runs]].min()
    return {run.number for run in compress(runs, losses <= least) if run.state == "stopped"}


def _is_finite(curve: _Curve) -> bool:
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
