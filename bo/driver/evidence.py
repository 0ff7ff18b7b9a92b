"""The trials, sorted into results that a model can use, failures and pending points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.sentinels import find_sentinels
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import Trial, sign


class Evidence(NamedTuple):
    """What the trials say. Points are rows of codes."""

    results: list[Trial]
    codes: Floats  # of the results
    losses: Floats
    failed: Floats  # failed trials, and those whose result is a sentinel
    pending: Floats
    recent_failures: int


def gather(settings: Settings, trials: Sequence[Trial]) -> Evidence:
    """Sort the trials. Of too many results, the best half and an even sample are kept."""
    complete = [trial for trial in trials if trial.state == "complete"]
    losses = sign(settings.direction) * np.array([trial.value for trial in complete], dtype=float)
    unusable = find_sentinels(losses)
    if not unusable.all():  # a sentinel in the good direction is no reason to stay away
        lowest = losses[~unusable].min()
        losses, unusable = np.maximum(losses, lowest), unusable & (losses >= lowest)
    failed = [trial for trial in trials if trial.state == "failed"]
    failed += [trial for trial, bad in zip(complete, unusable, strict=True) if bad]

    rows, half = np.flatnonzero(~unusable), policy.MOST_RESULTS // 2
    if len(rows) > policy.MOST_RESULTS:
        infeasible = [not complete[row].feasible for row in rows]
        best, rest = np.split(rows[np.lexsort([losses[rows], infeasible])], [half])
        rows = np.union1d(best, thin(np.sort(rest), half))
    results = [complete[row] for row in rows]

    pending = [
        trial
        for trial in trials
        if trial.state == "pending"
        or (trial.state == "queued" and settings.space.contains(trial.params))
    ]
    finished = [trial.number for trial in trials if trial.state in ("complete", "failed")]
    recent = set(finished[-policy.RECENT_TRIALS :])
    encode = Encoding(settings.space).codes
    return Evidence(
        results=results,
        codes=encode([trial.params for trial in results]),
        losses=losses[rows],
        failed=encode([trial.params for trial in failed]),
        pending=encode([trial.params for trial in pending[-policy.MOST_PENDING :]]),
        recent_failures=sum(trial.number in recent for trial in failed),
    )


def thin(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows, evenly spaced."""
    places = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
    return np.asarray(rows[places])
