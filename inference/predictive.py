"""The posterior predictive that a set of draws gives."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayeszoo.inference.data import Data, chunks
from bayeszoo.inference.observed import Factor, Prediction
from bayeszoo.inference.target import Draw, Target, take

POINTS_AT_ONCE = 32  # every prediction has this shape, so that it is compiled once


class Predictive(NamedTuple):
    """Draws, each conditioned on the data. It takes and gives NumPy; use it inside `numerics`."""

    target: Target
    data: Data
    draws: Draw
    factors: Factor
    fitted: Array  # (draws, rows): the function's mean at the data's own rows

    def moments(self, x: np.ndarray) -> Prediction:
        """The predictive at the rows of `x`, under each draw."""
        parts = [np.asarray(_moments(self, part)) for part in chunks(x, POINTS_AT_ONCE)]
        return Prediction(*np.concatenate(parts, axis=-1)[..., : len(x)])

    def joint(self, x: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The function's mean and covariance matrix at `x`, under one draw."""
        mean, covariance = _joint(self, x, index)
        return np.asarray(mean), np.asarray(covariance)

    def against(self, x: np.ndarray, anchors: np.ndarray, index: int) -> tuple[np.ndarray, ...]:
        """Under one draw, the mean at `x`, and the covariances `(anchors, x)`."""
        count = len(anchors)
        parts = [self.joint(np.vstack([anchors, p]), index) for p in chunks(x, POINTS_AT_ONCE)]
        mean = np.concatenate([mean[count:] for mean, _ in parts])
        cross = np.hstack([covariance[:count, count:] for _, covariance in parts])
        return mean[: len(x)], cross[:, : len(x)]

    def partitions(self, size: int) -> np.ndarray | None:
        """The draws of the model's partition of `size` parameters, if it samples one."""
        sampled = (np.asarray(self.draws.discrete[name]) for name in self.target.sites.partitions)
        return next((labels for labels in sampled if labels.shape[1:] == (size,)), None)


@jax.jit
def condition(target: Target, data: Data, draws: Draw) -> Predictive:
    """Factorise once for each draw."""
    factors, fitted = lax.map(lambda draw: target.observed(draw, data.x).condition(data), draws)
    return Predictive(target, data, draws, factors, fitted)


def _predict(of: Predictive, one: tuple[Draw, Factor], x: Array, joint: bool) -> Prediction:
    (draw, factor), kind = one, of.target.sites.observed
    return kind.predict(lambda at: of.target.observed(draw, at).fn, of.data, factor, x, joint)


@jax.jit
def _moments(of: Predictive, x: Array) -> Array:
    return jnp.stack(lax.map(lambda one: _predict(of, one, x, False), (of.draws, of.factors)))


@jax.jit
def _joint(of: Predictive, x: Array, index: Array) -> tuple[Array, Array]:
    return _predict(of, take((of.draws, of.factors), index), x, True)[:2]
