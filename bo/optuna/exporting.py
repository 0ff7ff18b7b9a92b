"""A study as an Optuna study, which Optuna's plots and its dashboard can show."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.objective import Objective
from bayeszoo.bo.optuna import copies
from bayeszoo.bo.optuna.distributions import distribution_from_parameter, plain
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Choice
from bayeszoo.bo.trial import UNNAMED, Trial


def optuna_study(
    region: Region, trials: Sequence[Trial], storage: Any, name: str | None
) -> optuna.Study:
    """Trials keep their numbers. What Optuna has no way to say is kept as `copies` describes."""
    objectives = region.settings.objectives
    distributions = {
        key: distribution_from_parameter(each, [t.params[key] for t in trials if key in t.params])
        for key, each in region.space.items()
    }
    curves = [_curve(region, trial) for trial in trials]
    seen = {step for curve in curves for step in curve}
    is_whole = all(step % 1 == 0 for step in seen)  # Optuna's steps must be, or else are counted
    steps = {step: int(step) if is_whole else rank for rank, step in enumerate(sorted(seen))}
    reports = [{steps[step]: value for step, value in curve.items()} for curve in curves]
    metrics = [_metric_name(key, objective) for key, objective in objectives.items()]
    record = copies.study_record(region.settings)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        frozen = [
            _frozen(region, trial, distributions, curve, constraints)
            for trial, curve, constraints in zip(
                trials, reports, _constraints(region, trials), strict=True
            )
        ]
        directions = [objective.sense for objective in objectives.values()]
        study = optuna.create_study(storage=storage, study_name=name, directions=directions)
        study.set_user_attr(copies.STUDY_KEY, record)
        if metrics != [UNNAMED]:
            study.set_metric_names(metrics)
        study.add_trials(frozen)
    return study


def shown_margins(trial: Trial) -> dict[str, float]:
    """Optuna takes a missing constraint for met, and refuses NaN. So both become infinity."""
    told = (trial.constraints or {}) | dict.fromkeys(trial.unmeasured, math.nan)
    return {name: math.inf if math.isnan(margin) else margin for name, margin in told.items()}


def _metric_name(name: str, objective: Objective) -> str:
    """A distance must not pass for the result, on a plot or in a table."""
    return name if objective.target is None else f"distance of {name} from {objective.target:g}"


def _curve(region: Region, trial: Trial) -> dict[float, float]:
    """A result below the top fidelity is a curve of one point. Several objectives have none."""
    (name, objective), *others = region.settings.objectives.items()
    curve = {} if others else trial.curve
    if not (others or curve or region.space.is_top(trial.params)) and trial.state == "complete":
        curve = {trial.params[str(region.space.fidelity)]: trial.values[name]}
    return {step: copies.copied_value(objective, value) for step, value in curve.items()}


def _constraints(region: Region, trials: Sequence[Trial]) -> list[dict[str, float]]:
    """Each trial's margins. A result that cannot be the best for another reason breaks one too."""
    outside = {
        t.number
        for t in trials
        if t.state == "complete"
        and t.feasible
        and region.space.is_top(t.params)
        and not region.admits(t)
    }
    found = []
    for trial in trials:
        margins = shown_margins(trial)
        if trial.state == "pending":  # the others are for whoever finishes it to set
            margins = {name: margins[name] for name in trial.margins}
        if outside and trial.state == "complete":
            margins[copies.OUTSIDE] = float(trial.number in outside)
        found.append(margins)
    return found


def _frozen(
    region: Region,
    trial: Trial,
    distributions: dict[str, BaseDistribution],
    curve: dict[int, float],
    constraints: dict[str, float],
) -> FrozenTrial:
    """A result below the top fidelity is pruned, so that it is not Optuna's best."""
    space, objectives = region.space, region.settings.objectives
    state, values = copies.STATES[trial.state], None
    shown = {name: value for name, value in trial.outcomes.items() if name not in trial.margins}
    if state == "COMPLETE":
        values = [copies.copied_value(o, trial.values[name]) for name, o in objectives.items()]
        as_values = {name for name, objective in objectives.items() if objective.target is None}
        shown = {name: value for name, value in shown.items() if name not in as_values}
        if any(map(math.isnan, values)):
            state, values = "FAIL", None
        elif not space.is_top(trial.params):
            state = "PRUNED"
    params = {
        name: plain(value) if isinstance(space[name], Choice) else value
        for name, value in trial.params.items()
        if name in space
        and (isinstance(space[name], Choice) or math.isfinite(space[name].code(value)))
    }
    hidden: dict[str, Any] = {copies.TRIAL_KEY: copies.trial_record(trial)}
    if state == "WAITING":
        hidden["fixed_params"], params = params, {}
    frozen = optuna.trial.create_trial(
        state=TrialState[state],
        values=values,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values=curve,
        user_attrs=_plain_keys(trial.info) | shown | ({"note": trial.note} if trial.note else {}),
        system_attrs=hidden,
        constraints=constraints,
    )
    if trial.finished and frozen.datetime_complete:  # Optuna's times are local, with no zone
        frozen.datetime_start, frozen.datetime_complete = (
            time.astimezone().replace(tzinfo=None)
            for time in (trial.started or trial.finished, trial.finished)
        )
    return frozen


def _plain_keys(value: Any) -> Any:
    """Optuna stores attributes as JSON, in which a tuple is no key."""
    if isinstance(value, dict):
        return {plain(key): _plain_keys(item) for key, item in value.items()}
    return type(value)(map(_plain_keys, value)) if isinstance(value, list | tuple) else value
