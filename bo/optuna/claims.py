"""What the sampler reads from Optuna's storage, and writes to it.

A running trial's parameters appear one by one, as its objective suggests them. So the whole
point is written beside the trial as soon as it is chosen: that is its *claim*. Samplers have no
public way to write to the storage; this module uses the one that Optuna's own samplers use.
"""

import copy
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from bayeszoo.bo.space import Choice, Params, Space
from bayeszoo.bo.space.labels import identity

# The system attributes that the sampler gives a trial.
_CLAIM = "bayeszoo:point"
_NOTE = "bayeszoo:note"
STATED_KEY = "bayeszoo:stated"  # the sampler's constraints and cost, when the trial ended
CHOOSING_KEY = "bayeszoo:choosing"  # the seconds of its duration that went on choosing its point


def whole(study: optuna.Study) -> optuna.Study:
    """Under Hyperband a sampler is handed one bracket, which hides most of the study."""
    return getattr(study, "_study", study)


def snapshot(study: optuna.Study) -> list[FrozenTrial]:
    """Every trial as it stands. `study.trials` would copy them all."""
    trials = study._storage.get_all_trials(study._study_id, deepcopy=False)  # noqa: SLF001
    return [trial if trial.state.is_finished() else _detached(trial) for trial in trials]


def write(study: optuna.Study, trial: FrozenTrial, key: str, value: Any) -> None:
    """Set a system attribute of a trial that is not finished."""
    study._storage.set_trial_system_attr(trial._trial_id, key, value)  # noqa: SLF001


def claim(
    study: optuna.Study, trial: FrozenTrial, space: Space, params: Params, note: str | None
) -> None:
    """An option may be any object, so it is written as text."""
    point = {
        n: identity(v, exact=True) if isinstance(space[n], Choice) else v for n, v in params.items()
    }
    write(study, trial, _CLAIM, point)
    if note:
        write(study, trial, _NOTE, note)


def count_choosing(study: optuna.Study, trial: FrozenTrial, seconds: float) -> None:
    """Optuna's clock runs while the sampler chooses, which is no part of what a point costs."""
    stored = study._storage.get_trial_system_attrs(trial._trial_id)  # noqa: SLF001
    write(study, trial, CHOOSING_KEY, stored.get(CHOOSING_KEY, 0) + seconds)


def set_constraints(study: optuna.Study, trial: FrozenTrial, margins: Mapping[str, float]) -> None:
    """Give a running trial those constraints, in place of any that have their names."""
    holder = optuna.trial.create_trial(value=0, constraints=dict(margins))  # Optuna picks the keys
    for key, margin in holder.system_attrs.items():
        write(study, trial, key, margin)


def settled(trial: FrozenTrial) -> Params:
    """The values that no sampler can change: those enqueued, and those suggested so far."""
    return {**trial.system_attrs.get("fixed_params", {}), **trial.params}


def claimed(trial: FrozenTrial, space: Space) -> Params:
    """The point of its claim, less the options that the space has lost."""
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
