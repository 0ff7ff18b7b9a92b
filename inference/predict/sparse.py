"""Conditioning a Gaussian process on more results than its cubic cost allows.

The function's values at the rows that it was fitted to stand for all of it, and each result is
taken to be independent of the others given those (FITC: Snelson and Ghahramani 2006). The cost is
linear in the results, and the answer has the form of an exact one, so every prediction can use it.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import eigh

from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.predict.predictive import Predictive
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.inference.target.conditional import Conditioned, DrawPredictive
from bayeszoo.inference.target.data import Data, Rows, chunks, stack, take
from bayeszoo.inference.target.observed import Factor
from bayeszoo.inference.target.target import Target

_ROUNDING = 1e-10  # a direction with less than this share of the prior's variance is left out


def informed_by(predictive: Predictive, rows: Rows, noise: np.ndarray) -> Predictive:
    """The draws of a joint normal, conditioned on those results in place of its own.

    `noise` holds their known standard deviations, and NaN where the model decides.
    """
    target, data, states = predictive.target, predictive.data, jax.device_get(predictive.states)
    found, count = [], len(states.draw.position)
    with progress("Using every result", count, delay=1) as bar:
        for state in (take(states, index) for index in range(count)):
            found.append(state._replace(factor=_factor(target, data, state, rows, noise)))
            bar.update()
    return replace(predictive, states=stack(found))


def _factor(
    target: Target, data: Data, state: Conditioned, rows: Rows, noise: np.ndarray
) -> Factor:
    """With K = L L' at the data's rows, the function there is L v, and v has the prior N(0, I)."""
    parts, size = _parts.bound(target, data, state), data.size
    among = np.asarray(parts(data.rows)[3])
    values, vectors = eigh(among)
    least = max(_ROUNDING * np.mean(values), -10 * values[0])  # rounding may leave some below 0
    inverse = vectors * (values > least) / np.sqrt(np.maximum(values, least))  # of L'
    gain, pull = np.zeros((size, size)), np.zeros(size)  # what the results add to v's precision
    for number, part in enumerate(chunks(len(noise), size)):
        mean, prior, own_noise, cross = map(np.asarray, parts(take(rows, part)))
        loadings = cross @ inverse
        unexplained = np.maximum(prior - np.sum(loadings**2, axis=1), least)
        spread = np.sqrt(unexplained + np.where(np.isnan(noise[part]), own_noise, noise[part] ** 2))
        is_new = part == number * size + np.arange(size)  # the last part repeats a row
        loadings *= (is_new / spread)[:, None]
        gain += loadings.T @ loadings
        pull += ((rows.y[part] - mean) / spread) @ loadings
    values, vectors = eigh(gain)
    values = np.maximum(values, 1e-12)
    learned = np.sqrt(values / (1 + values))  # the root of the share of a variance that is gone
    white = pull @ vectors / (1 + values) / learned
    return Factor(state.factor.inputs, (inverse @ vectors * learned).T, white)


@Program
def _parts(target: Target, data: Data, state: Conditioned, rows: Rows) -> tuple[Array, ...]:
    """The prior's mean, variance and noise at the rows, and its covariances with the data's."""
    found = DrawPredictive(target, data, state).prior(data.complete(rows))
    return tuple(map(jnp.asarray, found))
