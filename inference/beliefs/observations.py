"""What a model is given: the meaning of its columns, and the results at them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np

Columns = Mapping[str, np.ndarray]  # one for each name


class Encoding(Protocol):
    """What a space tells a model of its columns.

    Attributes:
        owners: The model's argument `columns`.
        sources: The name of the parameter behind each of the model's inputs.
    """

    @property
    def owners(self) -> Sequence[int]: ...

    @property
    def sources(self) -> Sequence[Any]: ...

    def values(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The model's argument `params`, at those columns."""

    def scattered(self, count: int, *, rising: bool = False) -> np.ndarray:
        """Columns of random points, the same each time. They may rise, as times often must."""

    def centre(self) -> np.ndarray:
        """One row of columns, for the middle of the space."""


class Measured(NamedTuple):
    """Another outcome of the same model, at the same points."""

    y: np.ndarray  # NaN where it was not measured
    noise: Any = None


class Observations(NamedTuple):
    """What a model is conditioned on, in its own units."""

    x: np.ndarray
    y: np.ndarray
    noise: Any = None  # known standard deviations; NaN where not known
    info: Columns | None = None
    pending: np.ndarray | None = None  # points at which it is believed to give its own mean
    others: Mapping[str, Measured] = MappingProxyType({})

    def about(self, name: str, own: str) -> "Observations":
        """With that other outcome in the place of its `own`. It may never have been measured."""
        others = {**self.others, own: Measured(self.y, self.noise)}
        y, noise = others.pop(name, Measured(np.full(len(self.y), np.nan)))
        return self._replace(y=y, noise=noise, others=others)

    def made_up(self, x: np.ndarray) -> "Observations":
        """Others at `x`, with the same columns. Only their shapes and types matter."""
        ones = np.ones(len(x))
        info = {name: np.resize(column, len(x)) for name, column in (self.info or {}).items()}
        return Observations(x, ones, info=info, others=dict.fromkeys(self.others, Measured(ones)))
