"""What a model believes of one outcome, in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.inference.beliefs.checked import CheckedModel
from bayeszoo.inference.beliefs.observations import Measured, Observations
from bayeszoo.inference.fits.posterior import Fit
from bayeszoo.inference.fits.warm_start import Chain
from bayeszoo.inference.predict.predictive import Predictive
from bayeszoo.inference.predict.sparse import informed_by
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows, take
from bayeszoo.inference.target.frames import Info, Layout

# So many points stand for the whole domain.
DOMAIN_POINTS = 192
# To draw a function, they are moved towards the best result until these shares of their distance
# are left, or all of it. It is then exact at every scale.
_PATH_REACH = (0.01, 30.0)
# With nothing to improve on, the best lies so many deviations above the means. Expected improvement
# then follows the mean, and so weakly that any other term of a score comes first.
_DISTANT = 20
# Under each draw, the results of the pending points are drawn so many times.
_FANTASIES = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Belief:
    """The posterior of the noise-free outcome, in the model's units. `condition` makes one.

    Acquisitions take lower for better. To maximise, give them `-belief`.

    Attributes:
        exploration: The share of the posterior's spread that is worth exploring, up to 1.
    """

    model: CheckedModel
    seen: Observations
    predictive: Predictive
    state: Chain
    anchors: np.ndarray  # the points to improve on
    seed: int = 0
    sign: float = 1.0  # from the model's `y` to the belief's values
    exploration: float = 1.0

    def __neg__(self) -> Self:
        return replace(self, sign=-self.sign)

    def __getitem__(self, name: str) -> Self:
        """That of one outcome of a model with several, under the same draws."""
        if name not in self.model.outcomes:
            raise KeyError(f"There is no outcome {name!r}, only {list(self.model.outcomes)}.")
        if name not in self._views:
            self._views[name] = replace(self.about(name), sign=1.0)
        return self._views[name]

    def about(self, name: str) -> Self:
        """The same, with this belief's sign."""
        if name == self.model.outcome:
            return self
        model, seen = self.model.about(name), self.seen.about(name, self.model.outcome)
        return replace(self, model=model, seen=seen, predictive=model.under(self.predictive, seen))

    @cached_property
    def _views(self) -> dict[str, Self]:
        return {}

    @numerics()
    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance at the rows of `x`, each `(draws, points)`."""
        mean, variance, _ = self.predictive.moments(self._rows(x), by_slopes=True)
        return self.sign * mean, variance

    @numerics()
    def noise(self, x: np.ndarray) -> np.ndarray:
        """The variance that noise adds to a result at the rows of `x`, `(draws, points)`."""
        return np.asarray(self.predictive.moments(self._rows(x))[2])

    @numerics()
    def covariance(self, x: np.ndarray) -> np.ndarray:
        """Between the rows of `x` under each draw, `(draws, points, points)`.

        Through a latent GP, the variances are exact, and the correlations are to first order.
        """
        return self.predictive.covariance(self._rows(x))

    @numerics()
    def sample(self, x: np.ndarray, count: int, seed: Any = 0) -> np.ndarray:
        """`count` joint draws of the function at the rows of `x`, `(count, points)`.

        The same `seed` gives the same draws.
        """
        rng = np.random.default_rng(seed)
        found = self.predictive.sample(self._rows(x), count, rng)
        return np.asarray(self.sign * found[rng.permutation(len(found))[:count]])

    @numerics()
    def path(self, x: np.ndarray) -> np.ndarray:
        """One smooth function drawn from the posterior, at the rows of `x`. It never changes."""
        return np.asarray(self.sign * self._path(self._rows(x)))

    @numerics()
    def given(self, x: np.ndarray, y: ArrayLike, *, info: Info | None = None) -> Self:
        """A belief that has also seen the values `y` at the rows of `x`, with `info` if need be.

        A GP keeps its draws, and is conditioned exactly. In any other model the draws hold the
        function itself, so its chain takes a few more steps, to as many new draws.
        """
        old, x = self.seen, np.asarray(x, float)
        new = Layout.of(old.x).rows(self._own(x), y, info)
        usual = {n: np.repeat(c, len(x)) for n, c in self.predictive.data.typical.info.items()}
        noise = np.broadcast_to(np.array(old.noise, float), old.y.shape)
        earlier = {name: column[:0] for name, column in usual.items()} | dict(old.info or {})
        seen = old._replace(
            x=np.vstack([old.x, new.x]),
            y=np.append(old.y, self.sign * new.y),
            noise=np.append(noise, np.full(len(x), np.nan)),
            info={n: np.append(earlier[n], new.info.get(n, column)) for n, column in usual.items()},
            others={name: _lengthened(each, len(x)) for name, each in old.others.items()},
        )
        draws, state = self.predictive.draws, self.state
        if self.predictive.is_joint and self.predictive.is_gaussian:
            predictive = Predictive.of(*self.model.prepared(seen), draws)
        else:
            rng = np.random.default_rng(self.seed)
            predictive, state = self.model.sample(seen, state, rng, num_draws=len(draws.position))
        anchors = np.vstack([self.anchors, x])
        return replace(self, seen=seen, predictive=predictive, state=state, anchors=anchors)

    @cached_property
    def fantasized(self) -> Self:
        """One whose `moments` and `best` have a row for each of some ways the pending may end.

        A GP otherwise believes that a pending point will return its mean. An improvement that is
        averaged over these rows is what a point adds to the improvement of the whole batch.
        """
        found = self.predictive.fantasized(_FANTASIES, np.random.default_rng(self.seed))
        return self if found is self.predictive else replace(self, predictive=found)

    @cached_property
    def best(self) -> np.ndarray:
        """`(draws, 1)`: each draw's lowest mean at a result, or at a point that is pending."""
        if len(self.anchors):
            return np.asarray(self._at_anchors.min(axis=1, keepdims=True))
        scattered = self.model.rows(self.model.encoding.scattered(32))
        with numerics():
            mean, variance, _ = self.predictive.moments(scattered)
        spread = np.sqrt(mean.var() + variance.mean()) or 1.0
        return np.asarray(np.max(self.sign * mean, axis=1, keepdims=True) + _DISTANT * spread)

    @property
    def ranking(self) -> np.ndarray:
        """The positions of the results, from the lowest posterior mean to the highest."""
        if not len(self.anchors):
            return np.zeros(0, int)
        return np.argsort(self._at_anchors.mean(axis=0), kind="stable")

    @property
    def groups(self) -> list[list[Any]]:
        """Sets of parameters that act together in some draw of the model's partition.

        They hold names if `condition` was given an encoding, and else positions.
        """
        names = list(self.model.encoding.sources)[: -1 if self.model.sites.fidelity_last else None]
        draws = self.predictive.partitions(len(names))
        found = {
            tuple(np.flatnonzero(labels == label).tolist())
            for labels in (() if draws is None else draws)
            for label in np.unique(labels)
        }
        named = (tuple(dict.fromkeys(names[place] for place in group)) for group in sorted(found))
        return [list(group) for group in dict.fromkeys(named)]

    @cached_property
    def domain(self) -> np.ndarray:
        """Points, as rows of `x`, that stand for all that could be tried."""
        return self.model.encoding.scattered(DOMAIN_POINTS)

    @property
    def unit(self) -> float:
        """The spread of the results, if the model takes them in the user's units; else 1."""
        y = self.seen.y[~np.isnan(self.seen.y)]
        return float(np.std(y) or 1.0) if len(y) and self._is_raw else 1.0

    def as_fit(self) -> Fit:
        """The short chain's draws, with the methods of a fit."""
        found = self.predictive
        return Fit(found.target, found.data, found.draws, Layout.of(found.data.rows))

    @numerics()
    def informed_by(self, seen: Observations, draws: np.ndarray) -> Self:
        """Those of a GP's draws, conditioned on far more results than they were fitted to."""
        own, rows = self.predictive, self.model.rows(seen.x, seen.y, seen.info)
        few = replace(own, draws=take(own.draws, draws), states=take(own.states, draws))
        noise = np.broadcast_to(np.array(seen.noise, float), seen.y.shape)
        return replace(self, predictive=informed_by(few, rows, noise))

    @property
    def _is_raw(self) -> bool:
        return self.model.sites.wants_raw

    def _own(self, x: np.ndarray) -> np.ndarray:
        """From the caller's columns to the model's."""
        return x

    def _rows(self, x: np.ndarray) -> Rows:
        x = np.asarray(x, float)
        if x.ndim != 2 or x.shape[1] != self.anchors.shape[1] or not len(x):
            raise ValueError(
                f"Expected x of shape (points, {self.anchors.shape[1]}), with at least one point, "
                f"but got {x.shape}."
            )
        return self.model.rows(self._own(x))

    @cached_property
    def _at_anchors(self) -> np.ndarray:
        if not np.all(np.isfinite(means := self.moments(self.anchors)[0])):
            raise FloatingPointError("The model's predictions at its results are not finite.")
        return means

    @cached_property
    def _path(self) -> Callable[[Rows], np.ndarray]:
        x = self.domain
        if len(self.anchors):
            centre = self.anchors[self.ranking[0]]
            x = centre + np.minimum(np.geomspace(*_PATH_REACH, len(x)), 1)[:, None] * (x - centre)
        return self.predictive.path(self._rows(x), np.random.default_rng(self.seed))


def _lengthened(measured: Measured, count: int) -> Measured:
    """With so many more rows, at which it was not measured."""
    noise = np.broadcast_to(np.array(measured.noise, float), measured.y.shape)
    return Measured(*(np.append(each, np.full(count, np.nan)) for each in (measured.y, noise)))
