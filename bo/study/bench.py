"""The sheet for the bench: a batch with its units, what the models expect of it, and why."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.messages import message_of
from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.units import label
from bayeszoo.bo.study.frame import with_units
from bayeszoo.bo.tables.headers.names import CHANCE, EXPECTED, INTERVAL, WHY, own_header
from bayeszoo.bo.trial import NOTES, Trial
from bayeszoo.bo.view import StudyView, wanted_of

DESIGN, QUEUED = "design", "queued"
GOOD, INFORMATIVE = "expected to be good", "worth learning about"
# With one objective, a good result is beaten by at most this share of those so far.
_BEST_SHARE = 0.25


def bench_sheet(study: StudyView, blank: pd.DataFrame) -> pd.DataFrame:
    """A table from `to_sheet` with its units, and then the notes, predictions and reasons."""
    sheet, everything, names = blank.copy(), study.trials, [*study.space, *study.outcomes]
    trials, notes = [everything[number] for number in sheet["number"]], own_header(NOTES, names)
    sheet[notes] = sheet.pop(notes) if notes in sheet else pd.Series(dtype=object)
    columns: dict[str, Any] = {}
    reasons = [""] * len(trials)
    # The design and the queue need no model, and their sheet should not wait for one.
    if not all(trial.designed or trial.enqueued for trial in trials):
        try:
            table = study.predict_outcomes([trial.params for trial in trials])
            if columns := prediction_columns(study, table):
                reasons = _reasons(study, trials, table)
        except Exception as error:  # the user's own model may raise anything
            warnings.warn("The sheet has no predictions. " + message_of(error), stacklevel=3)
    columns[own_header(WHY, names)] = [
        QUEUED if trial.enqueued else DESIGN if trial.designed else reason
        for trial, reason in zip(trials, reasons, strict=True)
    ]
    labelled = with_units(sheet, study.space, study.units)
    return pd.concat([labelled, pd.DataFrame(columns, index=sheet.index)], axis=1)


def prediction_columns(study: StudyView, table: pd.DataFrame) -> dict[str, Any]:
    """A table from `predict_outcomes` as a sheet's columns, by header. The reader ignores them."""
    names, wanted = [*study.space, *study.outcomes], wanted_of(study)
    columns: dict[str, Any] = {}
    for name in study.outcomes:
        means, intervals = _as_shown(table[name])
        if any(intervals):
            called = _called(name if name in wanted.declared else f"constraint_{name}", names)
            columns[label(EXPECTED.format(called), study.units.get(name))] = means
            columns[INTERVAL.format(called)] = intervals
    if wanted.limits and not all(map(math.isnan, chances := _percent(table))):
        columns[label(own_header(CHANCE, names), "%")] = pd.array(chances, dtype="Int64")
    return columns


def is_good(objectives: Objectives, expected: Floats, results: Floats) -> bool:
    """Whether those values would be in the best quarter of the results; of several, on their front.

    Args:
        objectives: The study's. A value beyond its threshold is not good.
        expected: One for each objective.
        results: `(trials, objectives)`, of the trials that may be the best.
    """
    goals, table = list(objectives.values()), np.vstack([expected, results])
    losses = np.column_stack([goal.loss(table[:, k]) for k, goal in enumerate(goals)])
    own, others = losses[0], losses[1:]
    worst = [math.inf if goal.threshold is None else goal.loss(goal.threshold) for goal in goals]
    beaten_by = np.sum(np.all(others <= own, axis=1) & np.any(others < own, axis=1))
    allowed = _BEST_SHARE * len(others) if len(goals) == 1 else 0
    return bool(np.all(own <= worst) and beaten_by <= allowed)


def _reasons(study: StudyView, trials: Sequence[Trial], table: pd.DataFrame) -> list[str]:
    """For each trial that a model has suggested. They go by the numbers as they are shown."""
    expected = np.column_stack([_as_shown(table[name])[0] for name in study.objectives])
    results, reasons = _results(study), []
    for trial, values, chance in zip(trials, expected, _percent(table), strict=True):
        may_be_best = study.space.is_top(trial.params) and not chance < 50  # it may be unknown
        is_promising = may_be_best and is_good(study.objectives, values, results)
        reasons.append(GOOD if is_promising else INFORMATIVE)
    return reasons


def _percent(table: pd.DataFrame) -> list[float]:
    return list((100 * table["chance_feasible"]).round())


def _as_shown(predictions: pd.DataFrame) -> tuple[list[float], list[str]]:
    pairs = [_rounded(*row) for row in predictions[["mean", "lower", "upper"]].to_numpy().tolist()]
    return [mean for mean, _ in pairs], [interval for _, interval in pairs]


def _called(outcome: str, names: Sequence[str]) -> str:
    """With as many stars as keep both of its headers apart from the user's names."""
    headers = EXPECTED.format(outcome), INTERVAL.format(outcome)
    is_free = all(own_header(header, names) == header for header in headers)
    return outcome if is_free else _called(outcome + "*", names)


def _rounded(mean: float, lower: float, upper: float) -> tuple[float, str]:
    """The mean and the interval's text, to two digits of the interval's shorter side."""
    if math.isnan(mean):
        return mean, ""
    sides = [side for side in (mean - lower, upper - mean) if 0 < side < math.inf]
    decimals = 1 - math.floor(math.log10(min(sides, default=1.0)))
    mean, lower, upper = (round(number, decimals) + 0.0 for number in (mean, lower, upper))
    return mean, f"{lower:.12g} to {upper:.12g}"


def _results(study: StudyView) -> Floats:
    """`(trials, objectives)`. A model's site "objective", such as a rate, is not what was told."""
    eligible, names = study.eligible, list(study.objectives)
    if eligible and study.has_objective_site:
        table = study.predict_outcomes([trial.params for trial in eligible])
        return np.column_stack([table[name]["mean"] for name in names])
    told = [[trial.outcomes.get(name, math.nan) for name in names] for trial in eligible]
    return np.reshape(np.array(told, dtype=float), (-1, len(names)))
