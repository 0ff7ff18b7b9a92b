"""The trials that no other beats, and the volume that they dominate."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo import pareto
from bayeszoo.bo.objective import Objective, Objectives, pick
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.space import Floats, as_number
from bayeszoo.bo.trial import Trial


class Front:
    """Of eligible trials. One with a result that is NaN or infinite takes no part.

    Args:
        objectives: The study's.
        eligible: The trials.
        values: In the place of theirs, `(trials, objectives)`.
        members: Which of them are on the front, if a model has said so.

    Attributes:
        trials: Those that take part.
        losses: Theirs, `(trials, objectives)`.
        is_expected: Whether a model has chosen the members.
    """

    def __init__(
        self,
        objectives: Objectives,
        eligible: Sequence[Trial],
        values: Floats | None = None,
        members: NDArray[np.bool_] | None = None,
    ) -> None:
        if values is None:
            told = [[trial.outcomes[name] for name in objectives] for trial in eligible]
            values = np.array(told, float).reshape(-1, len(objectives))
        losses = np.column_stack([*map(Objective.loss, objectives.values(), values.T)])
        is_finite = np.isfinite(losses).all(axis=1)
        self.objectives, self.losses = objectives, losses[is_finite]
        self.trials = list(compress(eligible, is_finite))
        self._members = None if members is None else members[is_finite]
        self.is_expected = members is not None

    @property
    def members(self) -> list[Trial]:
        """In order of number."""
        members = pareto.non_dominated(self.losses) if self._members is None else self._members
        return list(compress(self.trials, members))

    @property
    def counted(self) -> Floats:
        """The losses that count for a volume. One that a model has left out is infinite."""
        if self._members is None:
            return self.losses
        return np.where(self._members[:, None], self.losses, np.inf)

    def reference(self, given: Mapping[str, float] | None = None) -> Floats:
        """As losses: what is given, or else the threshold, or else beyond the worst result."""
        if given is not None and not isinstance(given, Mapping):
            raise TypeError(f"`reference` must be a dictionary by objective, but is {given!r}.")
        stated = {name: objective.threshold for name, objective in self.objectives.items()}
        for name, value in (given or {}).items():
            stated[pick(self.objectives, name)] = as_number(value, f"The reference of {name!r}")
        found = []
        for (name, worst), losses in zip(stated.items(), self.losses.T, strict=True):
            if worst is None:
                ordinary = losses[~find_sentinels(losses)]
                found.append(pareto.beyond_worst(ordinary) if len(ordinary) else np.zeros(()))
            elif np.isfinite(worst):
                found.append(self.objectives[name].loss(worst))
            else:
                raise ValueError(f"The reference of {name!r} must be finite, but it is {worst}.")
        return np.array(found)

    def is_estimated(self, reference: Floats) -> bool:
        """Whether the front is too large for an exact volume."""
        return pareto.is_too_large(pareto.front_below(self.losses, reference))

    def volume(self, reference: Floats) -> float:
        """What the trials dominate. A warning says so if it is an estimate."""
        found = pareto.volume(self.counted, reference)
        if found.is_estimate:
            warnings.warn(
                "This hypervolume is an estimate, which may be off by a few percent: with "
                f"{len(reference)} objectives, the front is too large for an exact one.",
                stacklevel=3,
            )
        return found.value
