"""The posterior predictive that a set of draws gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.target import conditional
from bayeszoo.inference.target.conditional import Conditioned, DrawPredictive
from bayeszoo.inference.target.coupling import DEPENDS_ON_OTHER_ROWS, SOLVER_ERROR, are_same
from bayeszoo.inference.target.data import Data, Rows, chunks, join, take
from bayeszoo.inference.target.joint import Process
from bayeszoo.inference.target.observed import Prediction
from bayeszoo.inference.target.sites import Coupling
from bayeszoo.inference.target.target import Draw, Target

POINTS_AT_ONCE = 32  # A prediction has this shape, so that it is compiled once,
_BULK, _BULK_FROM = 256, 8192  # or the first of these, if there are as many points as the second.
_MANY_PROBES, _CENTRES, _HAIR = 64, 2, 1e-4  # beyond so many, around so many, at most so far
_SLOPE_ERROR = 0.01  # a slope may differ from a central difference by this share


@dataclass(frozen=True, eq=False)
class Predictive:
    """Draws, each conditioned on the data. It takes and gives NumPy; use it inside `numerics`."""

    target: Target
    data: Data
    draws: Draw
    states: Conditioned
    has_converged: bool = True  # False if the draws are of a short chain that has not
    _bound: dict[Program[Any], Callable[..., Any]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, target: Target, data: Data, draws: Draw) -> "Predictive":
        """Factorise once for each draw."""
        found = cls(target, data, draws, _condition(target, data, draws))
        found._check_together(data.rows)  # else a row alone is not what the model was fitted to
        return found

    @property
    def is_gaussian(self) -> bool:
        """Whether each draw's predictive is a normal distribution, which its moments describe."""
        return self.target.sites.observed.gaussian and not self.target.sites.processes

    @property
    def is_joint(self) -> bool:
        """Whether each draw gives the results one normal distribution together."""
        return self.target.sites.observed.joint and self.target.sites.observed.gaussian

    @property
    def is_ordered(self) -> bool:
        """Whether the model depends on the order of its rows. Then it is run on each alone."""
        return self.target.sites.coupling is Coupling.ORDER

    def moments(self, points: Rows, *, by_slopes: bool = False) -> Prediction:
        """The predictive at the points, under each draw.

        With `by_slopes`, a search's finite differences may be answered from a gradient.
        """
        if by_slopes and (found := self._to_first_order(points)):
            return found
        return _as_prediction(self._by_parts(_moments, points))

    def fantasized(self, count: int, rng: np.random.Generator) -> "Predictive":
        """One whose `moments` have so many rows a draw, each with other results where pending.

        A pending row comes after the real ones, so its whitened residual is a standard normal.
        They are drawn in opposite pairs. Only a joint normal has such rows.
        """
        if not (self.is_joint and self.data.pending.any()):
            return self
        white = np.asarray(self.states.factor.white)
        half = rng.standard_normal((len(white), count // 2, self.data.size)) * self.data.pending
        factor = self.states.factor._replace(white=white[:, None] + np.hstack([half, -half]))
        return replace(self, states=self.states._replace(factor=factor))

    def simulate(self, points: Rows, seed: int) -> np.ndarray:
        """Many draws of the function and of a result at each point: `(2, draws, many, points)`."""
        return self._by_parts(_simulate, points, np.uint32(seed))

    def misfit(self, others: np.ndarray) -> np.ndarray:
        """For each row of other results, `(y - m)' C^-1 (y - m)` under a joint site N(m, C).

        It is the geometric mean over the draws.
        """
        count, factor = others.shape[1], self.states.factor
        whitener = np.asarray(factor.whitener)[:, :count, :count]
        changes = whitener @ (others - self.data.rows.y[:count]).T
        squares = np.sum((np.asarray(factor.white)[:, :count, None] + changes) ** 2, axis=1)
        return np.asarray(np.exp(np.mean(np.log(squares), axis=0)))

    def joint(self, points: Rows, index: int, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function's mean and covariance matrix at the points, under one draw.

        `normals`, `(hidden, points)`, are N(0, 1) numbers that draw `Sites.hidden` there.
        """
        mean, covariance = self._run(_joint, points, index, normals)
        return np.asarray(mean), np.asarray(covariance)

    def covariance(self, points: Rows) -> np.ndarray:
        """The function's, under each draw: `(draws, points, points)`."""
        self._check_together(points)
        count = len(points.x)
        (part,) = chunks(count, max(1 << (count - 1).bit_length(), POINTS_AT_ONCE))
        found = np.asarray(self._run(_covariance, take(points, part)))[:, :count, :count]
        if not self.target.sites.hidden:
            return found
        linear = np.maximum(np.diagonal(found, axis1=1, axis2=2), 1e-300)
        scales = np.sqrt(self.moments(points).variance) / np.sqrt(linear)
        return np.asarray(found * scales[:, :, None] * scales[:, None])

    def sample(self, points: Rows, least: int, rng: np.random.Generator) -> np.ndarray:
        """Joint draws of the function at the points: equally many a draw, and `least` in all.

        Under like random numbers, several outcomes share their latent GPs, and nothing more.
        """
        self._check_together(points)
        draws, found, focus = len(self.draws.position), [], self.target.focus
        outcomes, place = len(focus.names) if focus else 1, self.target.place
        for index in range(draws):
            normals = rng.standard_normal((self.target.sites.hidden, len(points.x)))
            mean, covariance = self.joint(points, index, normals)
            white = rng.standard_normal((outcomes, -(-least // draws), len(mean)))[place]
            if covariance.any():
                values, vectors = np.linalg.eigh(covariance)  # it is often singular
                found.append(mean + (white * np.sqrt(np.maximum(values, 0))) @ vectors.T)
            else:
                found.append(mean + 0 * white)
        return np.vstack(found)

    def pairs(self, first: Rows, second: Rows) -> np.ndarray:
        """For pairs of points, under each draw: `(4, draws, pairs)`.

        They are the function's mean at the first and at the second, its covariance between the two,
        and the variance of a result at the second.
        """
        count = len(first.x)
        parts = (take((first, second), part) for part in chunks(count, POINTS_AT_ONCE))
        found = [np.asarray(self._run(_pairs, *part)) for part in parts]
        return np.concatenate(found, axis=-1)[..., :count]

    def paths(
        self, anchors: Rows, rng: np.random.Generator, index: int, many: int, at_once: int
    ) -> Callable[[Rows], np.ndarray]:
        """Functions under one draw, `(many, points)`: exact at the anchors, and smooth between.

        Args:
            anchors: Where they are drawn. Elsewhere they are the conditional mean, given those.
            rng: Draws the functions.
            index: The draw.
            many: How many functions.
            at_once: The points in each call of the compiled code.
        """
        count, hidden = len(anchors.x), self.target.sites.hidden
        normals = np.zeros((hidden, count + at_once))
        normals[:, :count] = rng.standard_normal((hidden, count))

        def beside(points: Rows, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.joint(join([anchors, take(points, part)], np), index, normals)

        among = beside(anchors, np.arange(at_once) % count)[1][:count, :count]
        values, vectors = np.linalg.eigh(among)
        kept = values > max(1e-8 * values[-1], 0)
        own = rng.spawn(self.target.place)[-1] if self.target.place else rng
        weights = own.normal(0, values[kept] ** -0.5, (many, kept.sum())) @ vectors[:, kept].T

        def functions(points: Rows) -> np.ndarray:
            parts = (beside(points, part) for part in chunks(len(points.x), at_once))
            found = [mean[count:] + weights @ both[:count, count:] for mean, both in parts]
            return np.hstack(found)[:, : len(points.x)]

        return functions

    def path(self, anchors: Rows, rng: np.random.Generator) -> Callable[[Rows], np.ndarray]:
        """One of the last draw's `paths`."""
        functions = self.paths(anchors, rng, -1, 1, POINTS_AT_ONCE)
        return lambda points: functions(points)[0]

    @property
    def trust(self) -> float | None:
        """The mean of the model's site "trust", if it has one."""
        return None if self.states.trust is None else float(np.mean(np.asarray(self.states.trust)))

    def rehearse(self, points: Rows) -> None:
        """Compile what a search around those points would call."""
        self.moments(points)
        if _CENTRES * (points.x.shape[1] + 1) > _MANY_PROBES and not points.params:
            _ = self._has_slopes

    def partitions(self, size: int) -> np.ndarray | None:
        """The draws of the model's partition of `size` parameters, if it samples one."""
        sampled = (np.asarray(self.draws.discrete[name]) for name in self.target.sites.partitions)
        return next((labels for labels in sampled if labels.shape[1:] == (size,)), None)

    @cached_property
    def _has_slopes(self) -> bool:
        """Whether JAX can differentiate the predictions in x, and differences bear its slopes out.

        They are compared away from the results and the bounds, where a model may have kinks.
        """
        x, rng = self.data.rows.x, np.random.default_rng(0)
        if self.target.sites.coupling is not Coupling.NONE:
            return False
        centres = rng.dirichlet(np.ones(len(x)), _CENTRES) @ x
        step = _HAIR / 10 * rng.uniform(-1, 1, centres.shape)
        try:
            slopes = np.asarray(self._run(_slopes, Rows(centres, None, {}, {}))[1])
        except (NotImplementedError, TypeError, ValueError):  # as of a callback or a `while_loop`
            return False
        around = np.vstack([centres + step, centres - step])
        ends = self._by_parts(_moments, Rows(around, None, {}, {}))
        changes = (ends[..., :_CENTRES] - ends[..., _CENTRES:]) / 2
        errors = np.abs(np.sum(slopes * step, axis=-1) - changes).sum(axis=(1, 2))
        return bool(np.all(errors <= _SLOPE_ERROR * np.abs(changes).sum(axis=(1, 2))))

    def _to_first_order(self, points: Rows) -> Prediction | None:
        """From slopes, if many points lie a hair from the first few, as a search's probes do.

        None if they do not.
        """
        if len(points.x) <= _MANY_PROBES or points.params:
            return None
        gaps = points.x - points.x[:_CENTRES, None]
        distances = np.abs(gaps).max(axis=2)
        if distances.min(axis=0).max() > _HAIR or not self._has_slopes:
            return None
        values, slopes = map(np.asarray, self._run(_slopes, take(points, slice(_CENTRES))))
        found = values[..., None] + np.einsum("...cj,cpj->...cp", slopes, gaps)
        found = found[:, :, distances.argmin(axis=0), np.arange(len(points.x))]
        mean, *variances = _as_prediction(found)
        return Prediction(mean, *np.maximum(variances, 0)) if np.isfinite(found).all() else None

    def _run(self, program: Program[Any], *arguments: object) -> Any:
        if program not in self._bound:
            self._bound[program] = program.bound(self.target, self.data, self.states)
        return self._bound[program](*arguments)

    def _check_together(self, rows: Rows) -> None:
        """Raise unless the rows give together what each gives alone, as sorted times may."""
        if not self.is_ordered:
            return
        kind = self.target.sites.observed
        if kind.joint and kind is not Process:  # it may be run on old and new rows together
            raise ValueError(DEPENDS_ON_OTHER_ROWS)
        together, alone = np.asarray(self._run(_both, rows)), self._by_parts(_both, rows)
        if not all(map(partial(are_same, tolerance=SOLVER_ERROR), together, alone)):
            raise ValueError(DEPENDS_ON_OTHER_ROWS)

    def _by_parts(self, program: Program[Array], points: Rows, *more: object) -> np.ndarray:
        count = len(points.x)
        at_once = _BULK if count >= _BULK_FROM else POINTS_AT_ONCE
        parts = chunks(count, 1 if self.is_ordered else at_once)
        found = [self._run(program, take(points, part), *more) for part in parts]
        return np.concatenate([np.asarray(part) for part in found], axis=-1)[..., :count]


@Program
def _condition(target: Target, data: Data, draws: Draw) -> Conditioned:
    found: Conditioned = lax.map(lambda draw: conditional.condition(target, data, draw), draws)
    return found


def _stacked_moments(target: Target, data: Data, state: Conditioned, at: Rows) -> Array:
    """One draw's mean, or one for each fantasy, and then its two variances."""

    def given(white: Array) -> Prediction:
        own = state._replace(factor=state.factor._replace(white=white))
        return DrawPredictive(target, data, own).moments(at)

    if np.ndim(white := state.factor.white) < 2:
        return jnp.stack(given(white))
    means, variances, noises = jax.vmap(given)(white)
    return jnp.vstack([means, variances[0], noises[0]])


def _as_prediction(stacked: np.ndarray) -> Prediction:
    """From those of all draws, with a row for each pair of a fantasy and a draw."""
    means = stacked[:-2]
    return Prediction(np.concatenate(means), *np.tile(stacked[-2:], (1, len(means), 1)))


@Program
def _moments(target: Target, data: Data, states: Conditioned, points: Rows) -> Array:
    at = data.complete(points)
    found = lax.map(lambda state: _stacked_moments(target, data, state, at), states)
    return jnp.swapaxes(found, 0, 1)


@Program
def _slopes(target: Target, data: Data, states: Conditioned, points: Rows) -> tuple[Array, Array]:
    """What `_moments` gives, and its gradients along one more axis."""

    def under(state: Conditioned) -> tuple[Array, Array]:
        def totals(x: Array) -> tuple[Array, Array]:  # each point's moments depend on it alone
            found = _stacked_moments(target, data, state, data.complete(points._replace(x=x)))
            return found.sum(axis=1), found

        slopes, found = jax.jacrev(totals, has_aux=True)(points.x)
        return found, slopes

    found, slopes = lax.map(under, states)
    return jnp.swapaxes(found, 0, 1), jnp.swapaxes(slopes, 0, 1)


@Program
def _both(target: Target, data: Data, states: Conditioned, points: Rows) -> Array:
    """`DrawPredictive.both_moments` under each draw, one after another: `(2 draws, 2, points)`."""
    at = data.complete(points)
    found = lax.map(lambda state: DrawPredictive(target, data, state).both_moments(at), states)
    return jnp.concatenate(found)


@Program
def _simulate(target: Target, data: Data, states: Conditioned, points: Rows, seed: Array) -> Array:
    def one(pair: tuple[Conditioned, Array]) -> Array:
        return DrawPredictive(target, data, pair[0]).simulate(data.complete(points), pair[1])

    keys = jax.random.split(jax.random.key(seed), len(states.draw.position))
    return jnp.swapaxes(lax.map(one, (states, keys)), 0, 1)


@Program
def _pairs(target: Target, data: Data, states: Conditioned, first: Rows, second: Rows) -> Array:
    shape = (len(states.draw.position), target.sites.hidden, 2)
    both = jax.tree.map(lambda *leaves: jnp.stack(leaves, 1), *map(data.complete, (first, second)))

    def under(draw: tuple[Conditioned, Array]) -> Array:
        def of(model: Target, pair: Rows) -> Array:
            mean, covariance, noise = DrawPredictive(model, data, draw[0]).joint(pair, draw[1])
            return jnp.stack([*mean, covariance[0, 1], covariance[1, 1] + noise[1]])

        def at(pair: Rows) -> Array:
            found = of(target, pair)
            if not target.sites.objective or target.sites.processes:
                return found
            # The draw fixes the site "objective", but the result is still one of "y".
            of_y = of(replace(target, sites=target.sites._replace(objective=None)), pair)[1::2]
            return jnp.where(jnp.isfinite(of_y).all(), found.at[1::2].set(of_y), found)

        return jnp.asarray(jax.vmap(at, out_axes=1)(both))

    normals = np.random.default_rng(0).standard_normal(shape)
    return jnp.swapaxes(lax.map(under, (states, normals)), 0, 1)


@Program
def _joint(
    target: Target, data: Data, states: Conditioned, points: Rows, index: Array, normals: Array
) -> tuple[Array, Array]:
    predictive = DrawPredictive(target, data, take(states, index))
    return predictive.joint(data.complete(points), normals)[:2]


@Program
def _covariance(target: Target, data: Data, states: Conditioned, points: Rows) -> Array:
    """What `Sites.hidden` adds is taken to first order."""
    at, zeros = data.complete(points), jnp.zeros((target.sites.hidden, len(points.x)))

    def under(state: Conditioned) -> Array:
        def joint(normals: Array) -> tuple[Array, Array]:
            return DrawPredictive(target, data, state).joint(at, normals)[:2]

        if not target.sites.hidden:
            return joint(zeros)[1]
        slopes, covariance = jax.jacfwd(joint, has_aux=True)(zeros)
        return jnp.asarray(covariance + jnp.einsum("ihk,jhk->ij", slopes, slopes))

    return jnp.asarray(lax.map(under, states))
