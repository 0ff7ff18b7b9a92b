"""What the reader gives: one evaluation, in a trial's terms."""

import math
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from bayeszoo.bo.space import Params
from bayeszoo.bo.trial import State


class Row(NamedTuple):
    """A table's row, or a study's trial. What it lacks is absent, and NaN could not be measured.

    Attributes:
        where: The file and the row, for messages.
        params: Plain values.
        state: "complete" with any objective, "stopped" on its curve, "failed", or else "pending".
        outcomes: By name, in the user's units.
        task: Its labels in the columns that tell tasks apart.
        said: The state that its source gives it, such as "dropped"; or "".
        number: That of its trial, in a sheet.
        margins: By name. Each is at most 0 if its constraint is met.
        noises: The known standard deviations, by outcome.
        info: As a trial's.
        notes: What someone has written beside it.
        times: When it "started" and "finished"; None if that is unreadable.
        curve: As a trial's.
    """

    where: str
    params: Params
    state: State
    outcomes: Mapping[str, float]
    task: tuple[str, ...] = ()
    said: str = ""
    number: float | None = None
    margins: Mapping[str, float] = {}
    noises: Mapping[str, float] = {}
    info: Mapping[str, object] = {}
    notes: str = ""
    times: Mapping[str, datetime | None] = {}
    curve: Mapping[float, Any] = {}

    @property
    def overrules_state(self) -> bool:
        """Whether someone has written its result beside a state that has none."""
        return self.state == "complete" and self.said not in ("", "pending", "complete")


def state_of(outcomes: Mapping[str, float], objectives: Collection[str], said: str) -> State:
    """By its objectives. One that failed fails the row, unless another is there or is awaited."""
    told = [outcomes[name] for name in objectives if name in outcomes]
    if not all(map(math.isnan, told)):
        return "complete"
    is_awaited = said == "pending" and len(told) < len(objectives)
    return "failed" if told and not is_awaited else "pending"
