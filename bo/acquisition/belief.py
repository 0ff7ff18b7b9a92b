"""What an acquisition is given."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from bayeszoo.bo.space import Floats


class Belief(Protocol):
    """The posterior of the noise-free objective, in the model's units, with lower better.

    `inference.condition` makes one. In a study, `belief[name]` is that of any one outcome.
    """

    @property
    def best(self) -> Floats:
        """`(draws, 1)`: the lowest mean at a feasible result or a pending point."""

    @property
    def exploration(self) -> float:
        """The share of the posterior's spread that is worth exploring, up to 1."""

    @property
    def domain(self) -> Floats:
        """Points, as rows of `x`, that stand for all that could be tried."""

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance at the rows of `x`, each `(draws, points)`."""

    def noise(self, x: Floats) -> Floats:
        """The variance that noise adds to a result at the rows of `x`, `(draws, points)`."""

    def covariance(self, x: Floats) -> Floats:
        """Between the rows of `x` under each draw, `(draws, points, points)`."""

    def sample(self, x: Floats, count: int, seed: Any = 0) -> Floats:
        """`count` joint draws at the rows of `x`, `(count, points)`; the same for one `seed`."""

    def path(self, x: Floats) -> Floats:
        """One smooth function drawn from the posterior, the same throughout an ask."""

    def given(self, x: Floats, y: Any) -> "Belief":
        """A belief that has also seen the values `y` at the rows of `x`."""


Acquisition = Callable[[Belief, Floats], Floats]


def pooled_moments(belief: Belief, x: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance over all the draws, each `(points,)`."""
    mean, variance = belief.moments(x)
    return mean.mean(axis=0), variance.mean(axis=0) + mean.var(axis=0)


def pooled_covariance(belief: Belief, x: Floats) -> Floats:
    """Over all the draws, `(points, points)`."""
    mean = belief.moments(x)[0]
    offsets = mean - mean.mean(axis=0)
    return np.asarray(belief.covariance(x).mean(axis=0) + offsets.T @ offsets / len(mean))


def smoothed_moments(belief: Belief, x: Floats) -> tuple[Floats, Floats]:
    """Each draw's mean and standard deviation, of which none is 0.

    A pointwise model's draws have no variance. A sliver of their spread keeps a score smooth.
    """
    mean, variance = belief.moments(x)
    return mean, np.sqrt(variance + 1e-3 * np.var(mean, axis=0) + 1e-16 * belief.best**2 + 1e-60)


def narrowed(belief: Belief, x: Floats) -> tuple[Floats, Floats]:
    """The same, with `belief.exploration` of their spread."""
    mean, sd = smoothed_moments(belief, x)
    return mean + (1 - belief.exploration) * (mean.mean(axis=0) - mean), belief.exploration * sd
