"""What an Optuna study's directions, constraints and reports mean to us."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bayeszoo.bo.objective import Objective
from bayeszoo.bo.tables.copies import OUTSIDE
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.trial import UNNAMED

if TYPE_CHECKING:
    from optuna import Study as OptunaStudy
    from optuna.trial import FrozenTrial

_FLOAT32 = 1e-6  # a mean that was taken in single precision is right to this share


def optuna_objectives(study: "OptunaStudy") -> dict[str, Objective]:
    """Several go by their metric names, or else by the headers that Optuna exports them under."""
    count, names = len(study.directions), [UNNAMED]
    if count > 1:
        names = study.metric_names or [f"values_{index}" for index in range(count)]
    pairs = zip(names, study.directions, strict=True)
    return {name: Objective(direction.name.lower()) for name, direction in pairs}


def optuna_constraints(trial: "FrozenTrial") -> dict[str, float]:
    return {name: margin for name, margin in trial.constraints.items() if name != OUTSIDE}


def optuna_curve(trial: "FrozenTrial") -> dict[float, float]:
    return dict(sorted(trial.intermediate_values.items()))


def reports_instances(study: "OptunaStudy", trials: Sequence["FrozenTrial"]) -> bool:
    """Whether its steps are separate test problems or folds, and so make no learning curve.

    `WilcoxonPruner` takes them so. A storage does not record the pruner, but then the results
    show it: each is the mean of what its trial reported.
    """
    pruners = require("optuna", "optuna", "Reading an Optuna study").pruners
    if isinstance(study.pruner, pruners.WilcoxonPruner):
        return True
    is_mean = []
    for trial in trials:
        scores = list(trial.intermediate_values.values())
        is_telling = len(set(scores)) > 1 and all(map(math.isfinite, scores))
        if trial.state.name == "COMPLETE" and is_telling:
            mean = sum(scores) / len(scores)
            is_mean.append(math.isclose(trial.values[0], mean, rel_tol=_FLOAT32))
    return bool(is_mean) and all(is_mean)
