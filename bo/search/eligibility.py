"""What can keep a result from being the best. Each function gives a clause, or None."""

import math

from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Choice, Params, Space
from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.trial import Trial


def outside_space(space: Space, params: Params, partial: bool) -> str | None:
    """What keeps a point that was told out of the space. A `partial` one may lack a parameter."""
    params = space.top | params
    for name in params if partial else space.active(params):
        if name not in params:
            return f"it has no value of {name!r}"
        if not (parameter := space[name]).admits(params[name]):
            if isinstance(parameter, Choice):
                return f"{name!r} is {shown(params[name])}, which is not among its options"
            return f"{name!r} lies outside the bounds, {parameter.low!r} to {parameter.high!r}"
    return None


def unmet_constraint(trial: Trial) -> str | None:
    """The first constraint that the trial breaks, or that was not measured."""
    for name, margin in (trial.constraints or {}).items():
        if margin > 0 and name in trial.wanted.stated:
            low, high = trial.wanted.stated[name]
            side, end = ("below", low) if trial.outcomes[name] < low else ("above", high)
            end = round(end, 300) + 0.0  # a strict limit of 0 lies one float beside it
            return f"{name!r} is {side} its limit of {end:.15g}"
        if margin > 0:
            return f"it breaks the constraint {name!r}"
        if math.isnan(margin):
            return f"the constraint {name!r} was not measured"
    return f"the constraint {trial.unmeasured[0]!r} was not measured" if trial.unmeasured else None


def impossible_result(trial: Trial, objectives: Objectives) -> str | None:
    """The first result that lies beyond its objective's bounds, by more than float32's rounding."""
    for name, objective in objectives.items():
        if objective.bounds is not None:
            (low, high), value = objective.limits, trial.values.get(name, math.nan)
            slack = 1e-6 * (high - low) if math.isfinite(high - low) else 0
            if value < low - slack or value > high + slack:
                return f"the result {name!r} lies outside its bounds, {low:.15g} to {high:.15g}"
    return None
