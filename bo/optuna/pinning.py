"""The driver's setup for a trial of which some parameters are already settled.

They stay in the space and only the search is held still, so the model keeps its columns, its
compiled code and its chain.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayeszoo.bo.limits import MAX_TRIALS
from bayeszoo.bo.settings import Setup
from bayeszoo.bo.space import Choice, Floats, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import Trial


class _PinnedEncoding(Encoding):
    def __init__(self, space: Space, pins: Params) -> None:
        super().__init__(space)
        codes = self.codes([pins])
        unknown = [isinstance(p, Choice) for p in space.values()] & (codes < 0)
        self.held = np.clip(self.to_unit(np.where(unknown, np.nan, codes))[0], 0, 1)  # NaN if free

    def from_unit(self, unit: Floats, *, rounded: bool = True) -> Floats:
        return super().from_unit(np.where(np.isnan(self.held), unit, self.held), rounded=rounded)


@dataclass(frozen=True, kw_only=True, eq=False)
class PinnedSetup(Setup):
    """Every suggestion has the values in `pins`, or the nearest that the space allows."""

    pins: Params = field(default_factory=dict)

    @cached_property
    def encoding(self) -> _PinnedEncoding:
        return _PinnedEncoding(self.space, self.pins)

    @cached_property
    def listed(self) -> Floats | None:
        """What is left to choose may be finite, even where the whole space is not."""
        parameters, held = dict(self.space), {}
        parents = {parent for conditions in self.space.conditions.values() for parent in conditions}
        for (name, p), unit in zip(self.space.items(), self.encoding.held, strict=True):
            if math.isnan(unit):
                continue
            held[name] = value = p.value(float(p.from_unit(unit)))
            if name not in parents:  # a parent must keep the values that conditions name
                parameters[name] = Choice([value], when=p.when)
        points = Space(parameters).grid(MAX_TRIALS)
        if points is None:
            return None
        codes, wanted = self.encoding.codes(points), self.encoding.codes([held])
        return codes[np.all((codes == wanted) | np.isnan(codes + wanted), axis=1)]

    def admits(self, trial: Trial) -> bool:
        """As in Optuna, a trial may be the best though it lacks a parameter or a constraint."""
        inside = all(self.space[name].contains(value) for name, value in trial.params.items())
        broken = any(value > 0 for value in trial.constraints or ())
        return trial.state == "complete" and inside and not broken
