"""Families of related tasks: the BaNNER paper's five, and one whose tasks share only groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import qmc

from bayeszoo.bo.problems.functions import Problem, hartmann
from bayeszoo.bo.space import Float, Floats

Ranges = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Family:
    """Tasks `function(x, coefficients)`, with coefficients uniform within `ranges`.

    Attributes:
        function: Takes a point and a task's coefficients.
        bounds: Each input's least and greatest value.
        ranges: Each coefficient's.
        points_per_task: The default size of a past task in `history`.
        groups: The inputs that act together, where that is known.
    """

    function: Callable[[Floats, Floats], Floats]
    bounds: Ranges
    ranges: Ranges
    points_per_task: int
    groups: tuple[tuple[int, ...], ...] | None = None

    @property
    def space(self) -> dict[str, Float]:
        """The inputs, called `x0`, `x1` and so on."""
        return {f"x{i}": Float(low, high) for i, (low, high) in enumerate(self.bounds)}

    def task(self, seed: int) -> Problem:
        """A new task, whose minimum is found by multi-start. No history holds it."""
        coefficients = np.random.default_rng([1, seed]).uniform(*np.transpose(self.ranges))
        function = partial(_apply, self.function, coefficients)
        starts = self._sobol(4096)
        ends = (
            minimize(function, start, bounds=self.bounds, tol=1e-14)
            for start in starts[np.argsort(function(starts))[:16]]
        )
        return Problem(function, self.bounds, min(float(end.fun) for end in ends), self.groups)

    def history(self, tasks: int = 256, points: int | None = None, seed: int = 0) -> pd.DataFrame:
        """Past tasks as a table of `task`, the inputs and `value`, along one Sobol sequence."""
        points = points or self.points_per_task
        rng = np.random.default_rng([0, seed])
        x = self._sobol(tasks * points, seed).reshape(tasks, points, -1)
        values = [self.function(rows, rng.uniform(*np.transpose(self.ranges))) for rows in x]
        frame = pd.DataFrame(x.reshape(tasks * points, -1), columns=list(self.space))
        frame.insert(0, "task", np.repeat(np.arange(tasks), points))
        return frame.assign(value=np.concatenate(values))

    def _sobol(self, count: int, seed: int = 0) -> Floats:
        unit = qmc.Sobol(len(self.bounds), rng=seed).random_base2((count - 1).bit_length())
        return np.asarray(qmc.scale(unit[:count], *np.transpose(self.bounds)))


def _apply(function: Callable[[Floats, Floats], Floats], coefficients: Floats, x: Floats) -> Floats:
    return function(x, coefficients)


def _forrester(x: Floats, coefficients: Floats) -> Floats:
    (a, b, c), u = coefficients, x[..., 0]
    return np.asarray(a * (6 * u - 2) ** 2 * np.sin(12 * u - 4) + b * (u - 0.5) - c)


def _quadratic(x: Floats, coefficients: Floats) -> Floats:
    a, b, c = coefficients
    return np.asarray((a * (x[..., 0] - b)) ** 2 - c)


def _branin(x: Floats, coefficients: Floats) -> Floats:
    (a, b, c, r, s, t), u, v = coefficients, x[..., 0], x[..., 1]
    return np.asarray(a * (v - b * u**2 + c * u - r) ** 2 + s * (1 - t) * np.cos(u) + s)


def _hartmann(x: Floats, coefficients: Floats) -> Floats:
    return hartmann(x, tuple(coefficients))


_GROUPS = ((0, 5, 9), (1, 4, 11), (2, 7), (3, 10), (6, 8))


def _shared_groups(x: Floats, centre: Floats) -> Floats:
    """One Gaussian well for each group of inputs, at a place of the task's own."""
    squares = (x - centre) ** 2
    return -np.sum([np.exp(-8 * squares[..., list(g)].sum(axis=-1)) for g in _GROUPS], axis=0)


_UNIT = ((0.0, 1.0),)
_WEIGHTS = ((1.0, 1.02), (1.18, 1.2), (2.8, 3.0), (3.2, 3.4))
_BRANIN = ((0.5, 1.5), (0.1, 0.15), (1, 2), (5, 7), (8, 12), (0.03, 0.05))
FAMILIES = {
    "forrester": Family(_forrester, _UNIT, ((0.2, 3), (-5, 15), (-5, 5)), 32),
    "quadratic": Family(_quadratic, ((-1, 1),), ((0.5, 1.5), (-0.9, 0.9), (-1, 1)), 16),
    "branin": Family(_branin, ((-5, 10), (0, 15)), _BRANIN, 128),
    "hartmann3": Family(_hartmann, _UNIT * 3, _WEIGHTS, 1024),
    "hartmann6": Family(_hartmann, _UNIT * 6, _WEIGHTS, 1024),
    "shared_groups": Family(_shared_groups, _UNIT * 12, ((0.1, 0.9),) * 12, 128, _GROUPS),
}
