"""Checking what a user tells a study, and writing it on a trial."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bayeszoo.bo.settings import Setup
from bayeszoo.bo.space import Space, as_number
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.trial import Trial


def find(trials: Sequence[Trial], trial: Trial | int) -> Trial:
    """The present state of a trial that is given by itself or by its number."""
    number = trial.number if isinstance(trial, Trial) else trial
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise TypeError(f"Expected a trial or its number, but got {trial!r}.")
    if not 0 <= number < len(trials):
        raise ValueError(f"There is no trial {number}; the study has {len(trials)}.")
    found = trials[int(number)]
    if isinstance(trial, Trial) and found.state == "pending" and not _overlaps(trial, found):
        raise ValueError(
            f"This is not the study's trial {number}: its parameters are others. If you changed "
            f"them on purpose, use tell({number}, value, params=...)."
        )
    return found


def _overlaps(given: Trial, stored: Trial) -> bool:
    """A user may have taken parameters out of their copy, or added some, but changed none."""
    shared = given.params.keys() & stored.params.keys()
    return all(identity(given.params[name]) == identity(stored.params[name]) for name in shared)


def next_queued(setup: Setup, trials: Sequence[Trial]) -> Trial | None:
    """The first queued trial, as pending; or as dropped, if the space has since shrunk past it."""
    queued = next((trial for trial in trials if trial.state == "queued"), None)
    if queued is None:
        return None
    if not setup.space.contains(queued.params):
        return replace(queued, state="dropped", note="Queued, but outside today's space.")
    rows = [] if setup.pool is None else setup.listed_keys
    key = setup.encoding.keys(setup.encoding.codes([queued.params]))[0]
    return replace(queued, state="pending", candidate=rows.index(key) if key in rows else None)


def told(
    space: Space,
    trials: Sequence[Trial],
    trial: Trial | int,
    value: Any,
    noise: Any,
    constraints: Any,
    params: Mapping[str, Any] | None,
    correct: bool,
) -> Trial:
    """The trial as `Study.tell` leaves it."""
    found = find(trials, trial)
    if found.state not in ("pending", "queued"):
        was = f"{found.state}" + ("" if found.value is None else f", with value {found.value!r}")
        if not correct:
            raise ValueError(
                f"Trial {found.number} is already {was}. To replace that, tell with correct=True."
            )
        found = replace(found, note=f"{found.note or ''} Corrected; it was {was}.".strip())
        noise = found.noise if noise is None else noise
        constraints = found.constraints if constraints is None else constraints
    if params is not None:
        kept = {name: old for name, old in found.params.items() if name in space}
        used = space.clean(kept | dict(params))
        found = replace(found, params=used, candidate=found.candidate if used == kept else None)
    return finished(trials, found, value, noise, constraints)


def finished(
    trials: Sequence[Trial], trial: Trial, value: Any, noise: Any = None, constraints: Any = None
) -> Trial:
    """`trial` with its result. NaN makes it a failure."""
    if value is None:
        raise TypeError("The result is None. Give a number, or NaN for a failed trial.")
    if isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", 0) > 0:
        raise TypeError(f"There is one objective, so a result is one number, but got {value!r}.")
    number = as_number(value, "The result")
    if noise is not None:
        noise = as_number(noise, "The noise")
        if not 0 <= noise < math.inf:
            raise ValueError(f"The noise is a standard deviation, so it cannot be {noise}.")
    if constraints is not None:
        constraints = _constraints(constraints, [t for t in trials if t.number != trial.number])
    if math.isnan(number):
        return replace(trial, state="failed", value=None, noise=None, constraints=constraints)
    return replace(trial, state="complete", value=number, noise=noise, constraints=constraints)


def _constraints(given: Any, others: Sequence[Trial]) -> tuple[float, ...]:
    if isinstance(given, Mapping | str):
        raise TypeError(f"The constraints must be a list of numbers, but they are {given!r}.")
    listed = list(given) if np.iterable(given) else [given]
    if any(isinstance(value, bool | np.bool_) for value in listed):
        raise TypeError("A constraint is a number that is at most 0 when met, not True or False.")
    values = tuple(as_number(value, "A constraint") for value in listed)
    earlier = next((t for t in others if t.constraints and t.state == "complete"), None)
    if earlier and len(earlier.constraints or ()) != len(values):
        raise ValueError(
            f"Got {len(values)} constraints, but trial {earlier.number} has "
            f"{len(earlier.constraints or ())}."
        )
    return values
