"""A study as an Optuna study, which Optuna's plots and its dashboard can show."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.space import Choice, Fidelity, Int, Parameter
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


def optuna_study(region: Region, trials: Sequence[Trial], storage: Any, name: str | None) -> Any:
    """Trials keep their numbers. An objective with a target becomes the distance from it."""
    optuna, objectives = require("optuna", "optuna", "to_optuna"), region.settings.objectives
    distributions = {
        key: _distribution(optuna, parameter, [t.params[key] for t in trials if key in t.params])
        for key, parameter in region.space.items()
    }
    seen = {step for trial in trials for step in trial.curve}
    seen |= {
        t.params[str(region.space.fidelity)] for t in trials if not region.space.is_top(t.params)
    }
    is_whole = all(step % 1 == 0 for step in seen)  # Optuna's steps must be, or else are counted
    steps = {step: int(step) if is_whole else rank for rank, step in enumerate(sorted(seen))}
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        frozen = [_frozen(optuna, region, trial, distributions, steps) for trial in trials]
        directions = [objective.sense for objective in objectives.values()]
        study = optuna.create_study(storage=storage, study_name=name, directions=directions)
        if list(objectives) != [UNNAMED]:
            study.set_metric_names(list(objectives))
        study.add_trials(frozen)
    return study


def _frozen(
    optuna: Any,
    region: Region,
    trial: Trial,
    distributions: dict[str, Any],
    steps: dict[float, int],
) -> Any:
    """A result below the top fidelity is pruned, and one outside the region is infeasible."""
    space, state, curve, values = region.space, _STATES[trial.state], dict(trial.curve), None
    told = (trial.constraints or {}) | dict.fromkeys(trial.unmeasured, math.nan)
    constraints = {n: math.inf if math.isnan(c) else c for n, c in told.items()}
    if state == "COMPLETE":
        values = [
            trial.values[name] if each.target is None else float(each.loss(trial.values[name]))
            for name, each in region.settings.objectives.items()
        ]
        if any(map(math.isnan, values)):
            state, values = "FAIL", None
        elif not space.is_top(trial.params):
            state, curve = "PRUNED", curve or {trial.params[str(space.fidelity)]: values[0]}
        elif trial.feasible and not region.admits(trial):
            constraints["outside the space"] = 1.0
    params = {
        name: _plain(value) if isinstance(space[name], Choice) else value
        for name, value in trial.params.items()
        if name in space
        and (isinstance(space[name], Choice) or math.isfinite(space[name].code(value)))
    }
    is_waiting = state == "WAITING"
    frozen = optuna.trial.create_trial(
        state=optuna.trial.TrialState[state],
        values=values,
        params={} if is_waiting else params,
        distributions={} if is_waiting else {name: distributions[name] for name in params},
        intermediate_values={steps[step]: value for step, value in curve.items()},
        user_attrs=trial.info | ({"note": trial.note} if trial.note else {}),
        system_attrs={"fixed_params": params} if is_waiting else {},
        constraints=constraints or None,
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
    step = parameter.step if all(parameter.value(x) == x for x in numbers) else None
    if step:
        high = parameter.value(high)
    is_whole = isinstance(parameter, Int) or (
        isinstance(parameter, Fidelity) and parameter.is_whole
    )
    if is_whole and all(x.is_integer() for x in numbers):
        return kinds.IntDistribution(int(low), int(high), parameter.log and low > 0, step or 1)
    return kinds.FloatDistribution(low, high, parameter.log and low > 0, step)


def _plain(option: Any) -> Any:
    """Optuna stores only these kinds of option."""
    return option if isinstance(option, str | int | float | None) else str(option)
