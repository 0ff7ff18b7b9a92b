"""An Optuna study in our terms: its objectives, what is wanted of its outcomes, and its trials."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, timedelta
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.constraints import parse_constraints
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.optuna.claims import CHOOSING_KEY, STATED_KEY
from bayeszoo.bo.optuna.copies import OUTSIDE, STATES, read_original
from bayeszoo.bo.optuna.distributions import infer_space, widened
from bayeszoo.bo.space import Space, as_number
from bayeszoo.bo.trial import UNNAMED, State, Trial, Wanted, all_marked

_STATES: dict[str, State] = {theirs: ours for ours, theirs in STATES.items() if ours != "dropped"}
_FLOAT32 = 1e-6  # a mean that was taken in single precision is right to this share


class Stated(NamedTuple):
    """The `constraints` of a study, and its `cost` if that is an outcome."""

    constraints: Sequence[str] = ()
    cost: str | None = None

    def wanted(self, objectives: Mapping[str, Objective]) -> Wanted:
        return Wanted(tuple(objectives), parse_constraints(self.constraints), self.cost)


def objectives_of(study: optuna.Study) -> dict[str, Objective]:
    """By their metric names. Several without go by the headers that Optuna exports them under."""
    count = len(study.directions)
    names = study.metric_names or [f"values_{i}" if count > 1 else UNNAMED for i in range(count)]
    pairs = zip(names, study.directions, strict=True)
    return {name: Objective(direction.name.lower()) for name, direction in pairs}


def last_stated(study: optuna.Study, trials: Sequence[FrozenTrial]) -> Stated:
    """What the sampler last went by; or else what the study that was copied states."""
    for trial in reversed(trials):
        if STATED_KEY in trial.system_attrs:
            return Stated(**trial.system_attrs[STATED_KEY])
    original = read_original(study, [])
    return Stated(original.constraints, original.cost) if original else Stated()


def translate(trial: FrozenTrial, wanted: Wanted) -> Trial:
    """Its outcomes are its values, its constraints, and every user attribute that is a number."""
    outcomes = _numbers_in(trial.user_attrs, wanted)
    if trial.state == TrialState.COMPLETE:
        outcomes |= zip(wanted.objectives, trial.values, strict=True)
    # A constraint with a limited outcome's name only shows Optuna that outcome's margin.
    earlier = Stated(**trial.system_attrs.get(STATED_KEY, {})).constraints
    shown = {OUTSIDE, *wanted.stated, *parse_constraints(earlier)}
    margins = wanted.renamed({n: m for n, m in trial.constraints.items() if n not in shown})
    choosing = timedelta(seconds=trial.system_attrs.get(CHOOSING_KEY, 0))
    return Trial(
        trial.number,
        trial.params,
        _STATES[trial.state.name],
        outcomes | margins,
        margins=tuple(margins),
        curve=dict(sorted(trial.intermediate_values.items())),
        started=trial.datetime_start and trial.datetime_start.astimezone(UTC) + choosing,
        finished=trial.datetime_complete and trial.datetime_complete.astimezone(UTC),
    )


def _numbers_in(attributes: Mapping[str, Any], wanted: Wanted) -> dict[str, float]:
    """The user attributes that can be outcomes. Optuna stores anything, and that is no error."""
    found = {}
    for name, value in dict(attributes).items():  # a copy, as a thread may be adding to them
        if name not in wanted.objectives:
            with suppress(TypeError, ValueError):
                found[name] = as_number(value, name)
    return {n: value for n, value in found.items() if n != wanted.cost or 0 <= value < math.inf}


def reports_instances(study: optuna.Study, trials: Sequence[FrozenTrial]) -> bool:
    """Whether its steps are separate test problems or folds, and so make no learning curve.

    `WilcoxonPruner` takes them so. A storage does not record the pruner, but then the results
    show it: each is the mean of what its trial reported.
    """
    if isinstance(study.pruner, optuna.pruners.WilcoxonPruner):
        return True
    is_mean = []
    for trial in trials:
        scores = list(trial.intermediate_values.values())
        is_telling = len(set(scores)) > 1 and all(map(math.isfinite, scores))
        if trial.state == TrialState.COMPLETE and is_telling:
            mean = sum(scores) / len(scores)
            is_mean.append(math.isclose(trial.values[0], mean, rel_tol=_FLOAT32))
    return bool(is_mean) and all(is_mean)


def contents(
    study: optuna.Study,
) -> tuple[Space | None, Mapping[str, Objective], Wanted, list[Trial]]:
    """All that a reader needs. A copy of a study is that study, and what Optuna has run since."""
    frozen = study.get_trials(deepcopy=False)
    original = read_original(study, frozen)
    objectives = original.objectives if original else objectives_of(study)
    wanted = last_stated(study, frozen).wanted(objectives)
    trials = dict(original.trials) if original else {}
    theirs = [trial for trial in frozen if trial.number not in trials]
    has_curves = len(objectives) == 1 and not reports_instances(study, theirs)
    has_target = any(objective.target is not None for objective in objectives.values())
    for each in theirs:
        trial = translate(each, wanted)
        if fault := _fault(trial, has_curves, has_target):
            trial = Trial(trial.number, trial.params, "dropped", note=fault)
        trials[trial.number] = trial if has_curves else replace(trial, curve={})
    space = None
    if original:
        space = widened(original.space, [trial for trial in theirs if trial.state.is_finished()])
    elif any(trial.distributions for trial in frozen):
        space = infer_space(frozen)
    return space, objectives, wanted, all_marked([trials[n] for n in sorted(trials)], wanted)


def _fault(trial: Trial, has_curves: bool, has_target: bool) -> str | None:
    """Why a trial that Optuna ran is of no use to another study, if it is not."""
    if trial.state in ("queued", "pending"):  # it may not have asked for all its parameters yet
        return f"the trial is {STATES[trial.state].lower()}"
    if trial.state == "stopped" and not has_curves:
        return "the trial is pruned, and its steps are no learning curve"
    if trial.state == "stopped" and not has_finite_curve(trial):
        return "the trial is pruned"
    if trial.has_result and has_target:
        return "Optuna ran it, and has only its distance from the target"
    return None


def has_finite_curve(trial: Trial) -> bool:
    return bool(trial.curve) and all(map(math.isfinite, trial.curve.values()))
