"""What the sampler makes of a study's trials: whole points, and results that it can go by."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.driver.evidence import final_values
from bayeszoo.bo.optuna.claims import claimed, settled
from bayeszoo.bo.optuna.copies import Original, copied_value, read_original
from bayeszoo.bo.optuna.trials import has_finite_curve, reports_instances, translate
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Parameter, Params, Space
from bayeszoo.bo.trial import Trial, all_marked

_Curve = dict[float, float]


def sampler_trials(
    study: optuna.Study, trials: Sequence[FrozenTrial], settings: Settings
) -> list[Trial]:
    """The trials that have a point, under their own numbers, with the outcomes that are wanted."""
    original = read_original(study, trials)
    copied = original.trials if original else {}
    curves = _other_curves(study, [trial for trial in trials if trial.number not in copied])
    found = []
    for frozen in trials:
        if not (params := _point(frozen, settings.space)):
            continue
        if not original or frozen.number not in copied:
            trial = translate(frozen, settings.wanted)
            trial = replace(trial, curve=curves.get(trial.number, trial.curve))
            if trial.state == "stopped" and not has_finite_curve(trial):
                trial = replace(trial, state="failed")  # to ignore it would be to go there again
        elif original.space.fidelity in params or original.space.is_top(frozen.params):
            trial = _in_optuna_terms(original, frozen.number, settings)
        else:
            continue  # without its fidelity, a cheap result would pass for a full one
        names = (*settings.wanted.declared, *trial.margins)
        outcomes = {name: trial.outcomes[name] for name in names if name in trial.outcomes}
        noises = {name: sd for name, sd in trial.noises.items() if name in outcomes}
        found.append(replace(trial, params=params, outcomes=outcomes, noises=noises))
    found = all_marked(found, settings.wanted)
    promising = _promising_stops(found, settings) - copied.keys()
    return [replace(t, state="failed") if t.number in promising else t for t in found]


def _in_optuna_terms(original: Original, number: int, settings: Settings) -> Trial:
    """A trial that `to_optuna` copied, with its objectives as Optuna's later trials have them."""
    trial, objectives = original.trials[number], original.objectives
    names = dict(zip(objectives, settings.objectives, strict=True))

    def copied(values: dict[str, float]) -> dict[str, float]:
        return {names[n]: copied_value(objectives[n], value) for n, value in values.items()}

    first = next(iter(objectives.values()))
    return replace(
        trial,
        outcomes=trial.outcomes | copied(trial.values),
        noises=trial.noises | {names[n]: sd for n, sd in trial.noises.items() if n in names},
        curve={
            step: copied(told) if isinstance(told, dict) else copied_value(first, told)
            for step, told in trial.curve.items()
        },
        planned=None,
    )


def _other_curves(study: optuna.Study, trials: Sequence[FrozenTrial]) -> dict[int, _Curve]:
    """By number, if the reports are no learning curves. For separate problems, only the result."""
    if len(study.directions) > 1:
        return {trial.number: {} for trial in trials}
    if not reports_instances(study, trials):
        return {}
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
    if len({run.state for run in runs}) < 2 or len(settings.objectives) > 1:
        return set()
    ((name, objective),) = settings.objectives.items()
    losses = objective.loss(final_values(settings.space, name, objective, runs))
    least = losses[[run.state == "complete" for run in runs]].min()
    return {run.number for run in compress(runs, losses <= least) if run.state == "stopped"}


def _point(trial: FrozenTrial, space: Space) -> Params:
    claim = claimed(trial, space)
    if trial.state == TrialState.COMPLETE:
        point = dict(trial.params)
    else:
        point = claim | settled(trial)
        point = {name: point[name] for name in space.active(point) if name in point} | trial.params
    # Optuna stores the options True, 1 and 1.0 as the same. The claim knows which one was tried.
    return {
        name: claim[name] if name in claim and claim[name] == value else value
        for name, value in point.items()
        if name in space and _has_a_code(space[name], value)
    }


def _has_a_code(parameter: Parameter, value: Any) -> bool:
    """Optuna enqueues anything. The trial that it fails must not fail all the later ones too."""
    try:
        return math.isfinite(parameter.code(value))
    except (TypeError, ValueError):
        return False
