"""The result of a fit: draws, their predictions, and their way into ArviZ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import jax
import numpy as np
from scipy.special import softmax

from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.diagnostics.axes import name_axes
from bayeszoo.inference.diagnostics.groups import Labels, assemble, with_groups_counted
from bayeszoo.inference.diagnostics.health import Health, diagnose
from bayeszoo.inference.predict import replays
from bayeszoo.inference.predict.leave_one_out import LeftOut, summed_terms
from bayeszoo.inference.predict.predictive import Predictive
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.samplers.starts import prior_draws
from bayeszoo.inference.target.data import Data, Rows, chunks, take
from bayeszoo.inference.target.frames import Info, Layout, Points
from bayeszoo.inference.target.observed import Prediction
from bayeszoo.inference.target.target import Draw, Target
from bayeszoo.models.latent import WHITE

T = TypeVar("T")

_DRAWS_AT_ONCE = 16


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """What `inference.fit` returns. Predictions have one row a draw, chain after chain."""

    _target: Target
    _data: Data
    _draws: Draw
    _layout: Layout
    _chains: int = 1
    _stats: Mapping[str, np.ndarray] | None = None  # None if sampled elsewhere
    _labels: Labels | None = None

    def __repr__(self) -> str:
        return f"Fit({len(self._draws.position)} draws of {list(self.samples)})"

    def __getitem__(self, outcome: str) -> "Fit":
        raise KeyError(f"The model was fitted to one column y, and has no outcome {outcome!r}.")

    @property
    def y(self) -> np.ndarray:
        """The results that were fitted."""
        return np.array(self._data.rows.y[self._data.observed])

    @cached_property
    def samples(self) -> dict[str, np.ndarray]:
        """Each latent and deterministic site, as `(draws, ...)`."""
        return dict(self._replay.values)

    @numerics()
    def predict(self, x: Points, *, info: Info | None = None) -> Prediction:
        """`mean` and `variance` of the noise-free function, and `noise_variance`: `(draws, m)`.

        That function is the site "objective" if the model has one, and else the mean of "y".
        A joint distribution with no `GaussianProcess` in it has all of its spread in `variance`.

        Args:
            x: The points, `(m, d)`, or a DataFrame with the fitted columns.
            info: Their columns of `info`; by default the data's medians.
        """
        points = self._points(x, info)
        found = np.empty((3, len(self._draws.position), len(points.x)))
        for rows, conditioned in self._conditioned() if len(points.x) else ():
            found[:, rows] = conditioned.moments(points)
        return Prediction(*found)

    @numerics()
    def sample(self, x: Points, seed: int = 0, *, info: Info | None = None) -> np.ndarray:
        """One joint draw of the noise-free function at `x` for each draw: `(draws, m)`.

        Args:
            x: As for `predict`.
            seed: Seeds the draws.
            info: As for `predict`.
        """
        points, rng = self._points(x, info), np.random.default_rng(seed)
        found = np.empty((len(self._draws.position), len(points.x)))
        for rows, conditioned in self._conditioned() if len(points.x) else ():
            found[rows] = conditioned.sample(points, 1, rng)
        return found

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each result's predictive mean and standard deviation, had it been left out."""
        (mean, variance, *_), weights = self._left_out, self._left_out_weights
        centre = np.average(mean, 0, weights)
        return centre, np.sqrt(np.average(variance + (mean - centre) ** 2, 0, weights))

    def leave_one_out_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each result's central 95% interval, had it been left out.

        They are quantiles of draws, so they lie within the support of "y", and follow its skew.
        """
        replicates = self._left_out.replicates
        weights = np.broadcast_to(self._left_out_weights[:, None], replicates.shape)
        pooled, weights = np.concatenate(replicates), np.concatenate(weights)
        ends = np.quantile(pooled, [0.025, 0.975], axis=0, weights=weights, method="inverted_cdf")
        return ends[0], ends[1]

    @cached_property
    def health(self) -> Health:
        """R-hat, effective sample size, divergences and any problems; print it."""
        sites, posterior = self._target.sites, self._posterior()
        if not sites.latent:  # nothing was sampled, so the answer is exact
            return Health(np.nan, np.nan, 0.0)
        counts = [f"{name}_num_groups" for name in sites.partitions]
        others = {name: posterior[name] for name in (*counts, *dict(sites.enumerable))}
        functions = [name.removesuffix(WHITE) for name in sites.processes]
        return diagnose(
            {name: posterior[name] for name in (*dict(sites.continuous), *functions)},
            {name: posterior[f"{name}_same_group"] for name in sites.partitions},
            {"the log density": self._sample_stats["lp"]} | others,
            None if self._stats is None else self._sample_stats,
        )

    @numerics()
    def to_arviz(self) -> Any:
        """The standard groups, as the installed ArviZ's own functions take them."""
        target, labels = self._target, self._labels or Labels.of(self._layout)
        rows = take(self._data.rows, self._data.real)
        given = {f"params.{name}": column for name, column in rows.params.items()}
        given |= {f"info.{name}": column for name, column in rows.info.items()}
        groups = {
            "posterior": self._posterior(),
            "sample_stats": self._sample_stats,
            "log_prior": self._by_chain(self._replay.log_prior),
            **self._result_groups(),
            "constant_data": {"x": rows.x, **given},
        }
        dims = {**name_axes(target, self._data.rows, labels.columns), **labels.dims}
        for name in target.sites.partitions:
            dims[f"{name}_same_group"] = [dims[name][0], f"other_{dims[name][0]}"]
        dims |= {name: ["point"] for name in given} | {"x": ["point", "column"]}
        axes, coords = self._result_axes(labels.coords)
        data = assemble(groups, {**dims, **axes, **labels.dims}, {**coords, **labels.coords})
        if self.samples:
            data.posterior.attrs["health"] = str(self.health)
        return data

    def _result_groups(self) -> dict[str, dict[str, Any]]:
        return {**self._left_out_groups(), **self._prior_groups(), "observed_data": {"y": self.y}}

    def _result_axes(self, coords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The axis of the results, and its labels if the user's do not serve."""
        return self._axis_of("y", coords)

    def _axis_of(
        self, name: str, coords: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """An outcome that some points lack has an axis of its own, of those that have it."""
        has_it = self._data.observed[self._data.real]
        if has_it.all():
            return {name: ["point"]}, {}
        axis, labels = f"{name}_point".replace("/", "."), coords.get("point", range(len(has_it)))
        return {name: [axis]}, {axis: list(compress(labels, has_it))}

    def _left_out_groups(self) -> dict[str, dict[str, Any]]:
        """Empty if a result cannot be left out, since ArviZ would then score the model wrongly."""
        if self._summed_terms:
            return {}
        return {
            "log_likelihood": {"y": self._by_chain(self._left_out.log_density)},
            "posterior_predictive": {"y": self._by_chain(self._left_out.replicates[:, 0])},
        }

    def _prior_groups(self) -> dict[str, dict[str, np.ndarray]]:
        """As many draws as the posterior has; none if some prior cannot be drawn from."""
        target, data = self._target, self._data
        if not target.sites.proper:
            return {}
        draws = prior_draws(target, data, len(self._draws.position), np.random.default_rng(0))
        values, results = jax.device_get(replays.simulate_prior(target, data, draws))
        prior = with_groups_counted(values, target.sites.partitions)
        groups = {"prior": prior, "prior_predictive": {"y": results[:, data.observed]}}
        return dict(jax.tree.map(lambda leaf: leaf[None], groups))

    def _points(self, x: Points, info: Info | None) -> Rows:
        points = self._layout.rows(x, None, info)
        if unknown := [name for name in points.info if name not in self._data.rows.info]:
            raise ValueError(f"The model was fitted with no {unknown} in `info`.")
        return self._target.needed(points)

    def _posterior(self) -> dict[str, np.ndarray]:
        return self._by_chain(with_groups_counted(self.samples, self._target.sites.partitions))

    def _by_chain(self, values: T) -> T:
        def split(leaf: np.ndarray) -> np.ndarray:
            return leaf.reshape(self._chains, len(leaf) // self._chains, *leaf.shape[1:])

        found: T = jax.tree.map(split, values)
        return found

    @cached_property
    def _sample_stats(self) -> dict[str, np.ndarray]:
        stats = {**(self._stats or {}), "joint_log_likelihood": self._replay.log_likelihood}
        if "lp" not in stats:
            stats["lp"] = np.asarray(self._run(replays.log_densities))
        if self._stats is not None and not self._target.sites.smooth:  # there is no trajectory
            stats |= {"energy": -stats["lp"], "diverging": np.zeros(len(stats["lp"]), bool)}
        return self._by_chain(stats)

    @cached_property
    def _replay(self) -> replays.Replay:
        return self._run(replays.replay)

    @cached_property
    @numerics()
    def _summed_terms(self) -> list[str]:
        return summed_terms(self._target, self._data, take(self._draws, 0))

    @cached_property
    def _left_out(self) -> LeftOut:
        if self._summed_terms:
            raise ValueError(
                f"Sites {self._summed_terms} read the results but do not have one term a row, so "
                "no result can be left out of them. Give `numpyro.factor` its terms unsummed."
            )
        return LeftOut(*(part[..., self._data.observed] for part in self._run(replays.left_out)))

    @property
    def _left_out_weights(self) -> np.ndarray:
        """Of each draw for each result, by truncated importance sampling (Ionides 2008)."""
        weights = softmax(-self._left_out.log_density, axis=0)
        return np.asarray(np.minimum(weights, len(weights) ** -0.5))

    @numerics()
    def _run(self, program: Program[T]) -> T:
        found: T = jax.tree.map(np.array, program(self._target, self._data, self._draws))
        return found

    def _conditioned(self) -> Iterator[tuple[np.ndarray, Predictive]]:
        """A few draws at a time, since each holds a matrix of rows by rows."""
        for rows in chunks(len(self._draws.position), _DRAWS_AT_ONCE):
            yield rows, Predictive.of(self._target, self._data, take(self._draws, rows))
