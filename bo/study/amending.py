"""A trial with more told of it. Nothing here writes, or decides which state a trial has."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from bayeszoo.bo.limits import MAX_CURVE_POINTS, check_limit
from bayeszoo.bo.messages import argument
from bayeszoo.bo.study.results import Result, checked_info, checked_noise, checked_outcomes
from bayeszoo.bo.trial import NOTES, Trial

TO_REPLACE = "To replace that, tell with " + argument("correct", True) + "."
_BETWEEN_NOTES = " | "


def is_amendment(trial: Trial, result: Result, is_moved: bool, correct: bool) -> bool:
    """Whether a trial that has ended keeps its state, since its objectives stay as they are.

    Without `correct`, a complete one can also be told an objective that could not be measured.
    """
    is_named = hasattr(result.value, "keys") and not result.is_stopped
    if trial.state == "dropped" or not is_named or (is_moved and not correct):
        return False
    told, objectives = checked_outcomes(trial.wanted, result.value), trial.wanted.objectives
    if told.keys().isdisjoint(objectives):
        return True
    news = [name for name, value in told.items() if value != trial.outcomes.get(name)]
    if is_moved or not news:
        return False
    changed = [name for name in news if name in objectives]
    if correct or trial.state != "complete":
        return not changed
    return not any(_replaces(trial.outcomes.get(name), told[name]) for name in changed)


def with_outcomes(trial: Trial, told: Mapping[str, float | None], correct: bool) -> Trial:
    """Only a correction replaces a number, or by None removes one."""
    outcomes, noises, wanted = dict(trial.outcomes), dict(trial.noises), trial.wanted
    for name, value in told.items():
        if value is None and not correct:
            continue
        if _replaces(old := outcomes.get(name), value):
            if not correct:
                raise ValueError(
                    f"Trial {trial.number} already has {name} = {old!r}. " + TO_REPLACE
                )
            if name not in wanted.objectives or trial.state == "pending":  # or else it is noted
                trial = noted(trial, f"Corrected; {name} was {old!r}.")
        if value is None:
            outcomes.pop(name, None)
            noises.pop(name, None)
        else:
            outcomes[name] = value
    outcomes = {name: outcomes[name] for name in (*wanted.declared, *outcomes) if name in outcomes}
    held = {*trial.margins, *(name for name in wanted.margins if told.get(name) is not None)}
    margins = tuple(name for name in outcomes if name in held)
    return replace(trial, outcomes=outcomes, noises=noises, margins=margins)


def without(trial: Trial, names: Sequence[str]) -> Trial:
    """With none of those outcomes."""
    outcomes = {name: value for name, value in trial.outcomes.items() if name not in names}
    noises = {name: sd for name, sd in trial.noises.items() if name in outcomes}
    return replace(trial, outcomes=outcomes, noises=noises)


def with_noise(trial: Trial, noise: Any) -> Trial:
    """None leaves it as it is."""
    if noise is None:
        return trial
    return replace(trial, noises=trial.noises | checked_noise(trial.wanted, noise))


def with_records(trial: Trial, result: Result) -> Trial:
    """Info, a curve and times. What a correction leaves out stays as it was."""
    if result.info is not None:
        trial = replace(trial, info=checked_info(result.info, trial.info))
    if result.curve:
        trial = with_points(trial, result.curve)
    now = None if result.is_past else datetime.now(UTC)
    finished = result.finished or trial.finished or now
    return replace(trial, started=result.started or trial.started, finished=finished)


def with_notes(trial: Trial, notes: str, correct: bool) -> Trial:
    """Notes from several copies of a sheet are all kept. Only a correction replaces them."""
    held = str(trial.info.get(NOTES, ""))
    parts = held.split(_BETWEEN_NOTES)
    for new in notes.split(_BETWEEN_NOTES):
        if not any(_goes_on_from(part, new) for part in parts):
            parts = [*(part for part in parts if not _goes_on_from(new, part)), new]
    text = notes if correct or not held else _BETWEEN_NOTES.join(parts)
    if not notes or text == held:
        return trial
    return replace(trial, info=checked_info({NOTES: text}, trial.info))


def _goes_on_from(note: str, start: str) -> bool:
    """As "hazy, filtered" does from "hazy"; but not "note" from "no", nor "1.5" from "1"."""
    return bool(re.match(re.escape(start) + r"(?![.,]?\w)", note))


def with_points(trial: Trial, points: Mapping[float, Any]) -> Trial:
    """Its curve stays in order of step."""
    curve = trial.curve | dict(sorted(points.items()))
    if min(points, default=math.inf) < next(reversed(trial.curve), 0):  # steps nearly always rise
        curve = {step: curve[step] for step in sorted(curve)}
    check_limit(len(curve), MAX_CURVE_POINTS, "points on the curve")
    return replace(trial, curve=curve)


def noted(trial: Trial, sentence: str) -> Trial:
    """Its note has that sentence, once."""
    note = trial.note or ""
    return trial if sentence in note else replace(trial, note=f"{note} {sentence}".strip())


def _replaces(old: float | None, new: float | None) -> bool:
    return old is not None and not math.isnan(old) and old != new
