"""A study as an Optuna study, which Optuna's plots and its dashboard can show."""

import math
import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from bayeszoo.bo.objective import Objective
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Choice, Fidelity, Int, Parameter
from bayeszoo.bo.tables import copies
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.trial import UNNAMED, Trial

_STATES = {
    "queued": "WAITING",
    "pending": "RUNNING",
    "complete": "COMPLETE",
    "stopped": "PRUNED",
    "failed": "FAIL",
    "dropped": "FAIL",
}
_STEP_SLACK = 1e-8  # Optuna refuses a value that is further than this share of a step from one


def optuna_study(region: Region, trials: Sequence[Trial], storage: Any, name: str | None) -> Any:
    """Trials keep their numbers. What Optuna has no way to say is kept as `copies` describes."""
    optuna, objectives = require("optuna", "optuna", "to_optuna"), region.settings.objectives
    distributions = {
        key: _distribution(optuna, parameter, [t.params[key] for t in trials if key in t.params])
        for key, parameter in region.space.items()
    }
    curves = [_curve(region, trial) for trial in trials]
    seen = {step for curve in curves for step in curve}
    is_whole = all(step % 1 == 0 for step in seen)  # Optuna's steps must be, or else are counted
    steps = {step: int(step) if is_whole else rank for rank, step in enumerate(sorted(seen))}
    curves = [{steps[step]: value for step, value in curve.items()} for curve in curves]
    metrics = [_metric_name(key, objective) for key, objective in objectives.items()]
    record = copies.study_record(region.space, objectives)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        frozen = [
            _frozen(optuna, region, trial, distributions, curve, constraints)
            for trial, curve, constraints in zip(
                trials, curves, _constraints(region, trials), strict=True
            )
        ]
        directions = [objective.sense for objective in objectives.values()]
        study = optuna.create_study(storage=storage, study_name=name, directions=directions)
        study.set_user_attr(copies.STUDY_KEY, record)
        if metrics != [UNNAMED]:
            study.set_metric_names(metrics)
        study.add_trials(frozen)
    return study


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
    """Optuna takes a missing constraint for met, and refuses NaN. So both become infinity."""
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
        told = (trial.constraints or {}) | dict.fromkeys(trial.unmeasured, math.nan)
        if outside and trial.state == "complete":
            told[copies.OUTSIDE] = float(trial.number in outside)
        found.append({n: math.inf if math.isnan(c) else c for n, c in told.items()})
    return found


def _frozen(
    optuna: Any,
    region: Region,
    trial: Trial,
    distributions: dict[str, Any],
    curve: dict[float, float],
    constraints: dict[str, float],
) -> Any:
    """A result below the top fidelity is pruned, so that it is not Optuna's best."""
    space, objectives = region.space, region.settings.objectives
    state, values, shown = _STATES[trial.state], None, _plain_keys(trial.info)
    if state == "COMPLETE":
        values = [copies.copied_value(o, trial.values[name]) for name, o in objectives.items()]
        shown |= {
            name: trial.values[name] for name, o in objectives.items() if o.target is not None
        }
        if any(map(math.isnan, values)):
            state, values = "FAIL", None
        elif not space.is_top(trial.params):
            state = "PRUNED"
    params = {
        name: _plain(value) if isinstance(space[name], Choice) else value
        for name, value in trial.params.items()
        if name in space
        and (isinstance(space[name], Choice) or math.isfinite(space[name].code(value)))
    }
    hidden: dict[str, Any] = {}
    if state == "WAITING":
        hidden["fixed_params"], params = params, {}
    elif state != "RUNNING":  # Optuna may yet finish that, and the record would be out of date
        hidden[copies.TRIAL_KEY] = copies.trial_record(trial)
    frozen = optuna.trial.create_trial(
        state=optuna.trial.TrialState[state],
        values=values,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values=curve,
        user_attrs=shown | ({"note": trial.note} if trial.note else {}),
        system_attrs=hidden,
        constraints=constraints,
    )
    if trial.finished and frozen.datetime_complete:  # Optuna's times are local, with no zone
        frozen.datetime_start, frozen.datetime_complete = (
            time.astimezone().replace(tzinfo=None)
            for time in (trial.started or trial.finished, trial.finished)
        )
    return frozen


def _distribution(optuna: Any, parameter: Parameter, used: list[Any]) -> Any:
    """Wide enough, and fine enough, for every value that a trial has."""
    kinds = optuna.distributions
    if isinstance(parameter, Choice):
        options = map(_plain, [*parameter.options, *used])
        return kinds.CategoricalDistribution(list({repr(o): o for o in options}.values()))
    numbers = [code for code in map(parameter.code, used) if math.isfinite(code)]
    low, high = min([parameter.low, *numbers]), max([parameter.high, *numbers])
    step = None
    if parameter.step and all(parameter.value(x) == x for x in numbers):
        last = parameter.value(parameter.low + (parameter.count - 1) * parameter.step)
        if _suits_optuna(parameter.step, low, last, numbers):
            step, high = parameter.step, last
    is_whole = isinstance(parameter, Int) or (
        isinstance(parameter, Fidelity) and parameter.is_whole
    )
    if is_whole and all(x.is_integer() for x in numbers):
        return kinds.IntDistribution(int(low), int(high), parameter.log and low > 0, step or 1)
    return kinds.FloatDistribution(low, high, parameter.log and low > 0, step)


def _suits_optuna(step: float, low: float, high: float, numbers: list[float]) -> bool:
    """Optuna counts steps in decimals, in which 11 steps of 1/11 pass 1, and cuts the range."""
    divides = (Fraction(str(high)) - Fraction(str(low))) % Fraction(str(step)) == 0
    return divides and all(abs(math.remainder((x - low) / step, 1)) < _STEP_SLACK for x in numbers)


def _plain(option: Any) -> Any:
    """Optuna stores only these kinds of option, and of key."""
    return option if isinstance(option, str | int | float | None) else str(option)


def _plain_keys(value: Any) -> Any:
    """Optuna stores attributes as JSON, in which a tuple is no key."""
    if isinstance(value, dict):
        return {_plain(key): _plain_keys(item) for key, item in value.items()}
    return type(value)(map(_plain_keys, value)) if isinstance(value, list | tuple) else value
