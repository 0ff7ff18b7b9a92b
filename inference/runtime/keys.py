"""Random keys whose draws compile quickly: SplitMix64 (Steele, Lea and Flood, 2014).

JAX's generators run many rounds, which are compiled again at each use. With them, half the time
to compile NUTS for a small model goes on its random numbers.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def _mixed(words: Array) -> Array:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> shift)) * np.uint64(factor)
    return words ^ (words >> 31)


def _state(key: Array) -> Array:
    return jax.lax.bitcast_convert_type(key, jnp.uint64)


def _key(state: Array) -> Array:
    return jax.lax.bitcast_convert_type(state.astype(jnp.uint64), jnp.uint32)


def _stream(key: Array, shape: tuple[int, ...]) -> Array:
    steps = jnp.arange(1, math.prod(shape) + 1, dtype=jnp.uint64).reshape(shape)
    return _mixed(_state(key) + steps * _STRIDE)


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return _key(_stream(key, shape))


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    return _stream(key, shape).astype(f"uint{width}")


def _fold_in(key: Array, data: int) -> Array:
    return _key(_mixed(_state(key) ^ _mixed(jnp.uint64(data) + _STRIDE)))


# With no lambda, since the cache could not store a program that takes such a key.
_SPLIT_MIX = define_prng_impl(
    key_shape=(2,),
    seed=_key,
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="splitmix64",
    tag="mix",
)


def as_key(seed: Array) -> Array:
    """A key from two random 32-bit words. It needs `numerics`, and cannot draw from a Poisson."""
    return jax.random.wrap_key_data(seed, impl=_SPLIT_MIX)
