"""NUTS and plain HMC, in NumPy around a compiled gradient.

Asks use this one, since NumPyro's compiles its tree together with the model, again for every size.
It is the multinomial sampler of Betancourt (2017), with a diagonal mass matrix.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]  # the log density, and its gradient

_DIVERGENCE = 1000.0  # an energy error beyond this


class Point(NamedTuple):
    position: np.ndarray
    momentum: np.ndarray
    lp: float
    gradient: np.ndarray
    energy: float


class _Tree(NamedTuple):
    """A stretch of the trajectory, in the order in which it was built."""

    first: Point
    last: Point
    chosen: Point
    log_weight: float
    momentum_sum: np.ndarray


class Trajectory:
    """One transition from `position`: call `nuts` or `hmc` once, and then read `stats`."""

    def __init__(
        self,
        density: Gradient,
        position: np.ndarray,
        step_size: float,
        inverse_mass: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.density, self.rng = density, rng
        self.step_size, self.inverse_mass = step_size, inverse_mass
        momentum = rng.standard_normal(len(position)) / np.sqrt(inverse_mass)
        self.start = self._point(position, momentum, *density(position))
        self._steps, self._accepted, self._diverging = 0, 0.0, False

    def nuts(self, max_depth: int) -> Point:
        """Double the trajectory, in a random direction each time, until it turns back."""
        tree = _Tree(self.start, self.start, self.start, 0.0, self.start.momentum)
        direction = 1.0
        for depth in range(max_depth):
            if self.rng.random() < 0.5:
                tree, direction = tree._replace(first=tree.last, last=tree.first), -direction
            new = self._grow(tree.last, direction, depth)
            if new is None:
                break
            # Favouring the new half moves further, and is just as exact.
            tree, turned = self._join(tree, new, new.log_weight - tree.log_weight)
            if turned:
                break
        return tree.chosen

    def hmc(self, num_leapfrog: int) -> Point:
        end = self.start
        while self._steps < num_leapfrog and not self._diverging:
            end = self._leapfrog(end, 1.0)
        chance = math.exp(min(self.start.energy - end.energy, 0.0))
        self._accepted = chance * self._steps
        return end if self.rng.random() < chance else self.start

    def stats(self, end: Point) -> dict[str, Any]:
        """What happened, under ArviZ's names."""
        return {
            "lp": end.lp,
            "energy": end.energy,
            "acceptance_rate": self._accepted / max(self._steps, 1),
            "diverging": self._diverging,
            "n_steps": self._steps,
            "step_size": self.step_size,
        }

    def _grow(self, edge: Point, direction: float, depth: int) -> _Tree | None:
        """The next 2^depth points beyond `edge`; None if they diverge or turn back."""
        if depth == 0:
            point = self._leapfrog(edge, direction)
            leaf = _Tree(point, point, point, self.start.energy - point.energy, point.momentum)
            return None if self._diverging else leaf
        near = self._grow(edge, direction, depth - 1)
        far = near and self._grow(near.last, direction, depth - 1)
        if near is None or far is None:
            return None
        tree, turned = self._join(near, far, far.log_weight - _log_total(near, far))
        return None if turned else tree

    def _join(self, near: _Tree, far: _Tree, log_chance: float) -> tuple[_Tree, bool]:
        chosen = far.chosen if self.rng.random() < math.exp(min(log_chance, 0.0)) else near.chosen
        total = near.momentum_sum + far.momentum_sum
        heading = self.inverse_mass * (total - (near.first.momentum + far.last.momentum) / 2)
        turned = heading @ near.first.momentum <= 0 or heading @ far.last.momentum <= 0
        return _Tree(near.first, far.last, chosen, _log_total(near, far), total), bool(turned)

    def _leapfrog(self, old: Point, direction: float) -> Point:
        step = direction * self.step_size
        momentum = old.momentum + step / 2 * old.gradient
        position = old.position + step * self.inverse_mass * momentum
        lp, gradient = self.density(position)
        new = self._point(position, momentum + step / 2 * gradient, lp, gradient)
        error = new.energy - self.start.energy
        self._steps += 1
        self._diverging = not error < _DIVERGENCE
        self._accepted += 0.0 if self._diverging else math.exp(-max(error, 0.0))
        return new

    def _point(self, position: Any, momentum: Any, lp: float, gradient: Any) -> Point:
        energy = float(momentum @ (self.inverse_mass * momentum)) / 2 - lp
        return Point(position, momentum, lp, gradient, math.inf if math.isnan(energy) else energy)


def _log_total(a: _Tree, b: _Tree) -> float:
    return float(np.logaddexp(a.log_weight, b.log_weight))
