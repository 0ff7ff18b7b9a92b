"""A family of two narrow wells that move independently, and an optimiser that knows its formula."""

from types import SimpleNamespace

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from bayeszoo.bo.problems import Family
from bayeszoo.bo.space import Floats
from benchmarks.loop import Parameters, Params

WIDTH = 0.12  # a well's standard deviation
_PLACE, _DEPTH = (0.1, 0.9), (0.5, 1.5)
_PARTICLES, _DRAWS, _CANDIDATES = 2**20, 256, 4096
_NOISE = 0.01  # what the oracle assumes: with none, a well's far tail would give away its place


def _wells(x: Floats, coefficients: Floats) -> Floats:
    """Each well has three coefficients: its two coordinates and its depth."""
    wells = coefficients.reshape(2, 3, *coefficients.shape[1:])
    return -sum(
        depth * np.exp(-((x[..., 0] - u) ** 2 + (x[..., 1] - v) ** 2) / (2 * WIDTH**2))
        for u, v, depth in wells
    )


WELLS = Family(_wells, ((0.0, 1.0),) * 2, (_PLACE, _PLACE, _DEPTH) * 2, 128)


class Oracle:
    """Expected improvement under the family's own formula, by importance sampling of its prior."""

    def __init__(self, space: Parameters, seed: int) -> None:
        self.names, self.rng = list(space), np.random.default_rng(seed)
        unit = qmc.Sobol(len(WELLS.ranges), rng=seed).random(_PARTICLES)
        self.particles = qmc.scale(unit, *np.transpose(WELLS.ranges)).T
        self.log_weights, self.best = np.zeros(_PARTICLES), 0.0

    def ask(self) -> SimpleNamespace:
        draws = self.particles[:, self.rng.choice(_PARTICLES, _DRAWS, p=softmax(self.log_weights))]
        x = np.vstack([self.rng.random((_CANDIDATES, 2)), draws[:2].T, draws[3:5].T])
        gains = np.maximum(self.best - _wells(x[:, None], draws), 0).mean(axis=1)
        return SimpleNamespace(params=dict(zip(self.names, x[gains.argmax()], strict=True)))

    def tell(self, trial: SimpleNamespace, value: float) -> None:
        self.add(trial.params, value)

    def add(self, params: Params, value: float) -> None:
        x = np.array([params[name] for name in self.names])
        self.log_weights -= ((value - _wells(x, self.particles)) / _NOISE) ** 2 / 2
        self.best = min(self.best, value)
