"""Single test functions. Each takes an array whose last axis holds the inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.stats import ortho_group

from bayeszoo.bo.space import Float, Floats


@dataclass(frozen=True)
class Problem:
    """A function to minimise over a box, callable as an objective on `space`.

    Attributes:
        function: Of an array with one number for each input.
        bounds: Each input's least and greatest value.
        minimum: The function's least value in the box.
        groups: The inputs that act together, where that is known.
    """

    function: Callable[[Floats], Floats]
    bounds: tuple[tuple[float, float], ...]
    minimum: float
    groups: tuple[tuple[int, ...], ...] | None = None

    @property
    def space(self) -> dict[str, Float]:
        """The inputs, called `x0`, `x1` and so on."""
        return {f"x{i}": Float(low, high) for i, (low, high) in enumerate(self.bounds)}

    def __call__(self, params: Mapping[str, float]) -> float:
        return float(self.function(np.array([params[f"x{i}"] for i in range(len(self.bounds))])))


_TANG_MINIMISER, _TANG_MINIMUM = -2.903534027771178, -39.16616570377142
_TANG_BLOCKS = ((0, 4, 7), (1, 8), (2, 5), (3,), (6,), (9,))
HIDDEN_INPUTS = (3, 11, 19, 27, 35, 43)
_HARTMANN_WEIGHTS = (1.0, 1.2, 3.0, 3.2)
_HARTMANN_WIDTHS = {
    3: [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    6: [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
}
_HARTMANN_CENTRES = {
    3: [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    6: [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
}


def styblinski_tang(x: Floats) -> Floats:
    return np.asarray(np.sum(x**4 - 16 * x**2 + 5 * x, axis=-1) / 2)


@cache
def _tang_rotation() -> Floats:
    rotation = np.eye(10)
    for index, block in enumerate(_TANG_BLOCKS):
        if len(block) > 1:
            rotation[np.ix_(block, block)] = ortho_group.rvs(len(block), random_state=index)
    return rotation


def transformed_styblinski_tang(x: Floats) -> Floats:
    """Styblinski-Tang with three blocks of inputs turned about the minimiser."""
    return styblinski_tang((x - _TANG_MINIMISER) @ _tang_rotation() + _TANG_MINIMISER)


def michalewicz(x: Floats) -> Floats:
    index = np.arange(1, x.shape[-1] + 1)
    return np.asarray(-np.sum(np.sin(x) * np.sin(index * x**2 / np.pi) ** 20, axis=-1))


def hartmann(x: Floats, weights: tuple[float, ...] = _HARTMANN_WEIGHTS) -> Floats:
    """Four Gaussian wells in three or six inputs."""
    offsets = x[..., None, :] - 1e-4 * np.array(_HARTMANN_CENTRES[x.shape[-1]])
    wells = np.exp(-np.sum(np.array(_HARTMANN_WIDTHS[x.shape[-1]]) * offsets**2, axis=-1))
    return np.asarray(-wells @ np.array(weights))


def three_hartmann3(x: Floats) -> Floats:
    """Three copies of Hartmann3 side by side; the tenth input does nothing."""
    return hartmann(x[..., 0:3]) + hartmann(x[..., 3:6]) + hartmann(x[..., 6:9])


def hidden_hartmann6(x: Floats) -> Floats:
    """Hartmann6 on six inputs of 50."""
    return hartmann(x[..., HIDDEN_INPUTS])


_ALONE = tuple((i,) for i in range(10))
_UNIT = ((0.0, 1.0),)
PROBLEMS = {
    "styblinski_tang": Problem(styblinski_tang, ((-4, 4),) * 10, 10 * _TANG_MINIMUM, _ALONE),
    "transformed_styblinski_tang": Problem(
        transformed_styblinski_tang, ((-4, 4),) * 10, 10 * _TANG_MINIMUM, _TANG_BLOCKS
    ),
    "michalewicz": Problem(michalewicz, ((0, np.pi),) * 10, -9.660151716, _ALONE),
    "three_hartmann3": Problem(
        three_hartmann3, _UNIT * 10, 3 * -3.862779787, ((0, 1, 2), (3, 4, 5), (6, 7, 8), (9,))
    ),
    "hartmann6": Problem(hartmann, _UNIT * 6, -3.322368012, (tuple(range(6)),)),
    "hidden_hartmann6": Problem(hidden_hartmann6, _UNIT * 50, -3.322368012),
}
