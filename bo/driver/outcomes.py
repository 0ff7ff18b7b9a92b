"""What the trials say, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.driver.scaling import Scaling
from bayeszoo.bo.driver.sentinels import find_sentinels
from bayeszoo.bo.settings import Setup, View
from bayeszoo.bo.space import Floats
from bayeszoo.bo.trial import Trial, sign

# A GP's cost is cubic in its rows. Beyond this many, it sees the best half and an even sample.
MAX_ROWS = 512


class Evidence(NamedTuple):
    """One row for each result that a model can use, and apart from them the other points."""

    numbers: NDArray[np.int_]
    codes: Floats
    losses: Floats
    noise: Floats  # NaN where not known
    constraints: Floats  # (rows, constraints); NaN where not told
    eligible: NDArray[np.bool_]  # feasible, and inside today's space
    failed: Floats  # codes
    pending: Floats  # codes
    setbacks: int  # how many of the last four finished trials are among the failures

    def scaled(self, view: View) -> tuple[Floats, Floats, Floats, Scaling]:
        """The model's `x`, `y` and known noise, and the scaling that gave them."""
        scaling = view.scaler(self.losses)
        above, below = (scaling.forward(self.losses + side * self.noise) for side in (1, -1))
        y = view.orientation * scaling.forward(self.losses)
        return view.encoding.columns(self.codes), y, (above - below) / 2, scaling


def gather(setup: Setup, trials: Sequence[Trial]) -> Evidence:
    complete = [trial for trial in trials if trial.state == "complete"]
    losses = sign(setup.direction) * np.array([trial.value for trial in complete], dtype=float)
    unusable = find_sentinels(losses)
    if not unusable.all():  # an absurdly good result is no reason to stay away
        wonderful = unusable & (losses < losses[~unusable].min())
        losses, unusable = np.maximum(losses, losses[~unusable].min()), unusable & ~wonderful
    failed = [trial for trial in trials if trial.state == "failed"]
    failed += [trial for trial, bad in zip(complete, unusable, strict=True) if bad]

    rows = np.flatnonzero(~unusable)
    if len(rows) > MAX_ROWS:
        infeasible = [not complete[row].feasible for row in rows]
        best, rest = np.split(rows[np.lexsort([losses[rows], infeasible])], [MAX_ROWS // 2])
        rows = np.union1d(best, thin(np.sort(rest), MAX_ROWS // 2))
    used = [complete[row] for row in rows]
    width = max((len(trial.constraints or ()) for trial in used), default=0)
    constraints = np.full((len(used), width), np.nan)
    for row, trial in zip(constraints, used, strict=True):
        told = np.array(trial.constraints or (), dtype=float)
        row[: len(told)] = np.where(np.isnan(told), np.inf, told)  # unmeasurable is not met

    pending = [trial for trial in trials if trial.state in ("pending", "queued")]
    lost = {trial.number for trial in failed}
    latest = [trial for trial in trials if trial.state in ("complete", "failed")][-4:]
    encode = setup.encoding.codes
    return Evidence(
        numbers=np.array([trial.number for trial in used], dtype=int),
        codes=encode([trial.params for trial in used]),
        losses=losses[rows],
        noise=np.array([trial.noise for trial in used], dtype=float),
        constraints=constraints,
        eligible=np.array([setup.admits(trial) for trial in used], bool),
        failed=encode([trial.params for trial in failed]),
        pending=encode([trial.params for trial in pending[-MAX_ROWS // 2 :]]),
        setbacks=sum(trial.number in lost for trial in latest),
    )


def thin(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows, evenly spaced."""
    places = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
    return np.asarray(rows[places])
