"""NUTS and plain HMC, in NumPy around a compiled gradient.

Asks use this one, since NumPyro's compiles its tree together with the model, again for every size.
It is the multinomial sampler of Betancourt (2017). Momenta and forces are in the metric's units, in
which the posterior should be nearly N(0, I).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]  # the log density, and its gradient

_DIVERGENCE = 1000.0  # an energy error beyond this


class Metric(NamedTuple):
    """A step size, and a root of the inverse mass matrix: `dense`, then the diagonal `scales`."""

    step_size: float
    dense: np.ndarray
    scales: np.ndarray

    def shift(self, move: np.ndarray) -> np.ndarray:
        """The change of position that a move in its units makes."""
        count = len(self.dense)
        return np.concatenate([self.dense @ move[:count], self.scales * move[count:]])

    def force(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient in its units."""
        count = len(self.dense)
        return np.concatenate([gradient[:count] @ self.dense, self.scales * gradient[count:]])


class Point(NamedTuple):
    position: np.ndarray
    momentum: np.ndarray
    lp: float
    force: np.ndarray
    energy: float


class _Tree(NamedTuple):
    """A stretch of the trajectory, in the order in which it was built."""

    first: Point
    last: Point
    chosen: Point
    log_weight: float
    momentum_sum: np.ndarray


class Trajectory:
    """One transition from `position`: call `nuts` or `hmc` once, and then read the attributes.

    Attributes:
        secants: For each leapfrog step, its move, and how much the force fell.
        acceptance: The mean chance of accepting a step.
        has_diverged: Whether its energy ran away.
        is_cut_off: Whether NUTS reached its greatest depth, and had not turned back.
    """

    def __init__(
        self, density: Gradient, position: np.ndarray, metric: Metric, rng: np.random.Generator
    ) -> None:
        self.density, self.metric, self.rng = density, metric, rng
        lp, gradient = density(position)
        momentum = rng.standard_normal(len(position))
        self.start = _point(position, momentum, lp, metric.force(gradient))
        self.secants: list[tuple[np.ndarray, np.ndarray]] = []
        self.acceptance, self.has_diverged, self.is_cut_off = 0.0, False, False

    def nuts(self, max_depth: int) -> Point:
        """Double the trajectory, in a random direction each time, until it turns back."""
        tree = _Tree(self.start, self.start, self.start, 0.0, self.start.momentum)
        direction = 1.0
        for depth in range(max_depth):
            if self.rng.random() < 0.5:
                tree, direction = tree._replace(first=tree.last, last=tree.first), -direction
            new = self._grow(tree.last, direction, depth)
            if new is None:
                return tree.chosen
            # Favouring the new half moves further, and is just as exact.
            tree, turned = self._join(tree, new, new.log_weight - tree.log_weight)
            if turned:
                return tree.chosen
        self.is_cut_off = True
        return tree.chosen

    def hmc(self, num_leapfrog: int) -> Point:
        end = self.start
        while len(self.secants) < num_leapfrog and not self.has_diverged:
            end = self._leapfrog(end, 1.0)
        self.acceptance = math.exp(min(self.start.energy - end.energy, 0.0))
        return end if self.rng.random() < self.acceptance else self.start

    def _grow(self, edge: Point, direction: float, depth: int) -> _Tree | None:
        """The next 2^depth points beyond `edge`; None if they diverge or turn back."""
        if depth == 0:
            point = self._leapfrog(edge, direction)
            leaf = _Tree(point, point, point, self.start.energy - point.energy, point.momentum)
            return None if self.has_diverged else leaf
        near = self._grow(edge, direction, depth - 1)
        far = near and self._grow(near.last, direction, depth - 1)
        if near is None or far is None:
            return None
        tree, turned = self._join(near, far, far.log_weight - _log_total(near, far))
        return None if turned else tree

    def _join(self, near: _Tree, far: _Tree, log_chance: float) -> tuple[_Tree, bool]:
        chosen = far.chosen if self.rng.random() < math.exp(min(log_chance, 0.0)) else near.chosen
        total = near.momentum_sum + far.momentum_sum
        heading = total - (near.first.momentum + far.last.momentum) / 2
        turned = heading @ near.first.momentum <= 0 or heading @ far.last.momentum <= 0
        return _Tree(near.first, far.last, chosen, _log_total(near, far), total), bool(turned)

    def _leapfrog(self, old: Point, direction: float) -> Point:
        step = direction * self.metric.step_size
        momentum = old.momentum + step / 2 * old.force
        position = old.position + self.metric.shift(move := step * momentum)
        lp, gradient = self.density(position)
        force = self.metric.force(gradient)
        new = _point(position, momentum + step / 2 * force, lp, force)
        error = new.energy - self.start.energy
        self.secants.append((move, old.force - force))
        self.has_diverged = not error < _DIVERGENCE
        chance = 0.0 if self.has_diverged else math.exp(-max(error, 0.0))
        self.acceptance += (chance - self.acceptance) / len(self.secants)
        return new


def _point(position: Any, momentum: Any, lp: float, force: Any) -> Point:
    energy = float(momentum @ momentum) / 2 - lp
    return Point(position, momentum, lp, force, math.inf if math.isnan(energy) else energy)


def _log_total(a: _Tree, b: _Tree) -> float:
    return float(np.logaddexp(a.log_weight, b.log_weight))
