"""The generator behind prior draws and full fits."""

import jax
import numpy as np
from scipy import stats

from bayeszoo.inference.runtime.keys import as_key


def test_the_bits_are_those_of_the_reference_generator(float64):
    key = as_key(np.array([1234567, 0], np.uint32))
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert jax.random.bits(key, (3,), "uint64").tolist() == expected


def test_draws_from_split_and_folded_keys_are_independent_normals(float64):
    def step(key, number):
        key, other = jax.random.split(key)
        keys = [other, jax.random.fold_in(key, 0), jax.random.fold_in(other, number)]
        return key, [jax.random.normal(each, (2,)) for each in keys]

    _, draws = jax.lax.scan(step, as_key(np.zeros(2, np.uint32)), np.arange(20_000))
    draws = np.hstack(draws)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    correlations = np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T)
    assert np.abs(correlations - np.eye(12)).max() < 0.03
