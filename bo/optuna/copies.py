"""What a copy in Optuna keeps of one of our studies, so that it reads back as the same study.

Optuna has no way to say a target, a limit, a fidelity, a known noise or a dropped trial. So the
copy also carries the study's arguments and each trial, in the forms of `docs/formats.md`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial

from bayeszoo.bo.constraints import parse_constraints
from bayeszoo.bo.objective import Objective, Objectives
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Params, Space, labels
from bayeszoo.bo.storage import records
from bayeszoo.bo.storage.schema import FORMAT_VERSION
from bayeszoo.bo.trial import State, Trial, Wanted, all_marked

STUDY_KEY = "bayeszoo"  # among the study's user attributes
TRIAL_KEY = "bayeszoo:trial"  # among a trial's system attributes
OUTSIDE = "outside the space"  # a constraint that only the copy has, so that Optuna's best is ours

STATES: dict[State, str] = {
    "queued": "WAITING",
    "pending": "RUNNING",
    "complete": "COMPLETE",
    "stopped": "PRUNED",
    "failed": "FAIL",
    "dropped": "FAIL",
}


class Original(NamedTuple):
    """The study that was copied. `trials` has those that Optuna has not moved on, by number."""

    space: Space
    objectives: Objectives
    constraints: Sequence[str]
    cost: str | None
    trials: dict[int, Trial]


def copied_value(objective: Objective, value: float) -> float:
    """A result as Optuna gets it: with a target, its distance from that."""
    return value if objective.target is None else float(objective.loss(value))


def copied_objective(objective: Objective) -> Objective:
    """What is wanted of that `copied_value`."""
    if objective.target is None:
        return objective
    worst = None if objective.threshold is None else copied_value(objective, objective.threshold)
    return Objective("minimize", threshold=worst, weight=objective.weight)


def study_record(settings: Settings) -> dict[str, Any]:
    """The value under `STUDY_KEY`. It holds no code, and so no function for a cost."""
    parameters = {}
    for name, parameter in settings.space.items():
        if isinstance(parameter, Choice):
            options = labels.distinct(map(_storable, parameter.options))
            parameter = replace(parameter, options=options, guess=_storable(parameter.guess))
        if parameter.when:
            when = {parent: list(map(_storable, each)) for parent, each in parameter.when.items()}
            parameter = replace(parameter, when=when)
        parameters[name] = parameter
    return {
        "version": FORMAT_VERSION,
        "space": Space(parameters).to_json(),
        "objectives": {
            name: {key: value for key, value in vars(objective).items() if key != "model"}
            for name, objective in settings.objectives.items()
        },
        "constraints": list(settings.constraints),
        "cost": settings.wanted.cost,
    }


def trial_record(trial: Trial) -> str:
    """The value under `TRIAL_KEY`."""
    planned = trial.planned and _storable_point(trial.planned)
    return records.dump(replace(trial, params=_storable_point(trial.params), planned=planned))


def read_original(study: optuna.Study, trials: Sequence[FrozenTrial]) -> Original | None:
    """None for an Optuna study that is no copy of ours."""
    if (stored := study.user_attrs.get(STUDY_KEY)) is None:
        return None
    try:
        if stored["version"] > FORMAT_VERSION:
            raise ValueError("a newer bayeszoo wrote it, so upgrade")
        objectives = {name: Objective(**entry) for name, entry in stored["objectives"].items()}
        constraints, cost = stored.get("constraints", []), stored.get("cost")
        wanted = Wanted(tuple(objectives), parse_constraints(constraints), cost)
        loaded = {t.number: t for t in all_marked([*filter(None, map(_recorded, trials))], wanted)}
        return Original(Space.from_json(stored["space"]), objectives, constraints, cost, loaded)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"Cannot read what `to_optuna` stored in the Optuna study {study.study_name!r}, under "
            f"{STUDY_KEY!r}: {error!r}."
        ) from error


def _recorded(frozen: FrozenTrial) -> Trial | None:
    """The record of a trial that was not over is out of date once Optuna has moved it on."""
    if not (text := frozen.system_attrs.get(TRIAL_KEY)):
        return None
    trial = records.load(frozen.number, text)
    is_over = trial.state not in ("queued", "pending")
    return trial if is_over or STATES[trial.state] == frozen.state.name else None


def _storable_point(params: Params) -> Params:
    return {name: _storable(value) for name, value in params.items()}


def _storable(option: Any) -> Any:
    """A study in memory may have any object for an option. The reader finds it by its text."""
    try:
        labels.to_json(option)
    except TypeError:
        return str(option)
    return option
