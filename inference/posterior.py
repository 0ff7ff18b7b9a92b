"""The result of a fit: draws, their predictions, and their way into ArviZ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike
from scipy.special import softmax

from bayeszoo.inference.data import Data, as_inputs, chunks
from bayeszoo.inference.diagnostics import arviz_calls
from bayeszoo.inference.diagnostics.axes import name_axes
from bayeszoo.inference.diagnostics.health import Health, diagnose
from bayeszoo.inference.observed import Prediction
from bayeszoo.inference.predictive import Predictive, condition
from bayeszoo.inference.runtime import numerics
from bayeszoo.inference.target import Draw, Target, take

_DRAWS_AT_ONCE = 16


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """What `inference.fit` returns. Predictions have one row a draw, chain after chain."""

    _target: Target
    _data: Data
    _draws: Draw
    _chains: int = 1
    _stats: Mapping[str, np.ndarray] = field(default_factory=dict)
    _columns: tuple[int, ...] | None = None
    _coords: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    _dims: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Fit({len(self._draws.position)} draws of {list(self.samples)})"

    @property
    def y(self) -> np.ndarray:
        """The results that were fitted."""
        return np.array(self._data.y[self._data.observed])

    @cached_property
    def samples(self) -> dict[str, np.ndarray]:
        """Each latent and deterministic site, as `(draws, ...)`."""
        with numerics():
            values = jax.device_get(_values(self._target, self._data.x, self._draws))
            short = jax.eval_shape(_values, self._target, self._data.x[:1], self._draws)
        for name, value in values.items():  # a site with one entry a row loses its padding
            for axis, size in enumerate(short[name].shape):
                if size != value.shape[axis]:
                    value = values[name] = np.compress(self._data.observed, value, axis)
        return dict(values)

    @numerics()
    def predict(self, x: ArrayLike) -> Prediction:
        """`mean` and `variance` of the noise-free function, and `noise_variance`: `(draws, m)`.

        A MultivariateNormal cannot be split, so all of its spread is in `variance`.

        Args:
            x: The points, `(m, d)`.
        """
        x = as_inputs(x, self._data.x.shape[1])
        found = np.empty((3, len(self._draws.position), len(x)))
        for rows, conditioned in self._conditioned() if len(x) else ():
            found[:, rows] = conditioned.moments(x)
        return Prediction(*found)

    @numerics()
    def sample(self, x: ArrayLike, seed: int = 0) -> np.ndarray:
        """One joint draw of the noise-free function at `x` for each draw: `(draws, m)`.

        Args:
            x: The points, `(m, d)`.
            seed: Of the random numbers.
        """
        x, rng = as_inputs(x, self._data.x.shape[1]), np.random.default_rng(seed)
        found = np.empty((len(self._draws.position), len(x)))
        for rows, conditioned in self._conditioned() if len(x) else ():
            for index, row in enumerate(rows):
                mean, covariance = conditioned.joint(x, index)
                values, vectors = np.linalg.eigh(covariance)  # it is often singular
                found[row] = mean + vectors @ rng.normal(scale=np.sqrt(np.maximum(values, 0)))
        return found

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each result's predictive mean and standard deviation, had it been left out."""
        mean, variance, density, _ = self._pointwise
        weights = softmax(-density, axis=0)
        weights = np.minimum(weights, len(weights) ** -0.5)  # truncated importance sampling
        centre = np.average(mean, 0, weights)
        return centre, np.sqrt(np.average(variance + (mean - centre) ** 2, 0, weights))

    @cached_property
    def health(self) -> Health:
        """R-hat, divergences and any problems; print it."""
        sites, posterior = self._target.sites, self._posterior()
        counts = [f"{name}_num_groups" for name in sites.partitions]
        others = {name: posterior[name] for name in (*counts, *dict(sites.enumerable))}
        return diagnose(
            {name: posterior[name] for name, _ in sites.continuous},
            {name: posterior[f"{name}_same_group"] for name in sites.partitions},
            {"the log density": self._by_chain(self._stats["lp"])} | others,
            self._by_chain(self._stats["diverging"]),
        )

    def to_arviz(self) -> Any:
        """The standard groups, as the installed ArviZ's own functions take them."""
        width = self._data.x.shape[1]
        columns = self._columns or tuple(range(width))
        with numerics():
            dims: dict[str, Sequence[str]] = dict(name_axes(self._target, columns))
        for name in self._target.sites.partitions:
            axis = self._dims.get(name, dims[name])[0]
            dims[f"{name}_same_group"] = [axis, f"other_{axis}"]
        dims |= {"y": ["point"], "x": ["point", "column"], **self._dims}
        coords = {f"other_{axis}": names for axis, names in self._coords.items()}
        _, _, density, replicated = self._pointwise
        groups = {
            "posterior": self._posterior(),
            "sample_stats": {name: self._by_chain(value) for name, value in self._stats.items()},
            "log_likelihood": {"y": self._by_chain(density)},
            "posterior_predictive": {"y": self._by_chain(replicated)},
            "observed_data": {"y": self.y},
            "constant_data": {"x": self._data.x[self._data.observed]},
        }
        data = arviz_calls.from_groups(groups, coords | dict(self._coords), dims)
        if self.samples:
            data.posterior.attrs["health"] = str(self.health)
        return data

    def _posterior(self) -> dict[str, np.ndarray]:
        values = dict(self.samples)
        for name in self._target.sites.partitions:
            labels = values[name]
            values[f"{name}_same_group"] = (labels[:, :, None] == labels[:, None]).astype(np.int8)
            values[f"{name}_num_groups"] = labels.max(axis=1) + 1
        return {name: self._by_chain(value) for name, value in values.items()}

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._chains, len(values) // self._chains, *values.shape[1:])

    @cached_property
    def _pointwise(self) -> np.ndarray:
        """Leave-one-out mean, variance and log density, and a replicate: `(4, draws, rows)`."""
        with numerics():
            found = np.array(_pointwise(self._target, self._data, self._draws))
        return found[..., self._data.observed]

    def _conditioned(self) -> Iterator[tuple[np.ndarray, Predictive]]:
        """A few draws at a time, since each holds a matrix of rows by rows."""
        for rows in chunks(np.arange(len(self._draws.position)), _DRAWS_AT_ONCE):
            yield rows, condition(self._target, self._data, take(self._draws, rows))


@jax.jit
def _values(target: Target, x: Array, draws: Draw) -> Any:
    return jax.vmap(target.values, (0, None))(draws, x)


@jax.jit
def _pointwise(target: Target, data: Data, draws: Draw) -> Any:
    def one(state: tuple[Draw, Array]) -> tuple[Array, ...]:
        site = target.observed(state[0], data.x)
        fn, replicated = site.leave_one_out(data), site.replicate(data, state[1])
        return tuple(jnp.broadcast_arrays(fn.mean, fn.variance, fn.log_prob(data.y), replicated))

    return lax.map(one, (draws, jax.random.split(jax.random.key(0), len(draws.position))))
