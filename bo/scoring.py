"""What a point is worth: the acquisition, less what failures, constraints and pending trials cost."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import log_ndtr

from bayeszoo.bo import acquisition, scaling
from bayeszoo.bo.evidence import MAX_ROWS, Evidence, thin
from bayeszoo.bo.parameters import Floats
from bayeszoo.bo.setup import Setup, View
from bayeszoo.inference.chain import Sweep
from bayeszoo.inference.data import chunks, pad
from bayeszoo.inference.predictive import Predictive
from bayeszoo.inference.tracking import follow
from bayeszoo.models import GP

Chains = dict[str, bytes]

_BATCH = 64
_ANCHORS = 192
_PENDING_RADIUS = 0.05  # in the unit cube


class _Limit(NamedTuple):
    """A function that should stay below `threshold`."""

    predictive: Predictive
    threshold: Any
    doubt: Any  # the share of the predictive's spread that counts


class _Goal(NamedTuple):
    belief: acquisition.Belief
    weight: Any  # of the acquisition: zero until some result is feasible
    limits: tuple[_Limit, ...]
    pending: Any  # unit columns; far away for the rows that are not pending


@partial(jax.jit, static_argnums=0)
def _score(acquire: Callable[..., Array], goal: _Goal, x: Array, unit_x: Array) -> Array:
    score = acquire(goal.belief, x)
    if jnp.shape(score) != x.shape[:1]:
        raise ValueError(f"An acquisition must give one score a point, not {jnp.shape(score)}.")
    score = goal.weight * score
    for predictive, threshold, doubt in goal.limits:
        mean, variance, _ = predictive.moments(unit_x)
        z = (threshold - mean) / (doubt * jnp.sqrt(variance + 1e-10))
        score += acquisition.log_mean_exp(log_ndtr(z))
    squares = jnp.sum((unit_x[:, None] - goal.pending) ** 2, axis=-1) / _PENDING_RADIUS**2
    return score + jnp.sum(jnp.log((squares + 1e-12) / (1 + squares)), axis=1)


@partial(jax.jit, static_argnums=0)
def _score_and_slopes(acquire: Callable[..., Array], goal: _Goal, x: Array, unit_x: Array) -> Any:
    score, pull_back = jax.vjp(partial(_score, acquire, goal), x, unit_x)
    return score, pull_back(jnp.ones_like(score))


class Scorer:
    """Conditions the models on the evidence, and then scores codes. Use it inside `numerics`.

    Attributes:
        chains: The chains' states, advanced.
        groups: Sets of parameters that the model believes to act together, if it says.
        leaders: The codes of the most promising results, best first.
    """

    def __init__(
        self, setup: Setup, view: View, evidence: Evidence, chains: Chains, rng: np.random.Generator
    ) -> None:
        self._unit, self._view, self._rng, self.chains = setup.encoding, view, rng, dict(chains)
        chosen = setup.acquisition
        self._acquire = chosen if callable(chosen) else getattr(acquisition, chosen)

        x, y, noise, _ = evidence.scaled(view)
        data = pad(
            x, y, noise, view.encoding.columns(evidence.pending), fill=view.encoding.centre()
        )
        predictive, self.chains["objective"] = follow(
            view.model,
            data,
            view.encoding.owners,
            Sweep(**view.sampler),
            chains.get("objective", b""),
            setup.num_draws,
            rng,
        )
        fitted = view.orientation * np.asarray(predictive.fitted)
        if not np.all(np.isfinite(fitted)):
            raise FloatingPointError("The model's covariance could not be factorised.")
        order = np.lexsort([fitted[:, : len(y)].mean(axis=0), ~evidence.eligible])
        self.leaders = evidence.codes[order[:5]]
        self.groups = _groups(predictive, view)

        counted = data.pending.copy()
        counted[: len(y)] = evidence.eligible if evidence.eligible.any() else True
        # With nothing to improve on, a distant `best` makes the lowest mean the best point.
        best = fitted[:, counted].min(axis=1) if counted.any() else fitted.max(axis=1) + 20
        belief = acquisition.Belief(
            best[:, None],
            predictive,
            np.array(view.orientation),
            *self._anchors(),  # type: ignore[arg-type]
        )
        pending = np.full((len(data.y), len(self._unit.owners)), 1e9)
        pending[: len(evidence.pending)] = self._unit.columns(evidence.pending)
        none_feasible = len(y) and np.all(np.any(evidence.constraints > 0, axis=1))
        limits = self._failure_limits(evidence) + self._constraint_limits(evidence)
        self._goal = jax.device_put(_Goal(belief, np.array(1.0 - none_feasible), limits, pending))

    def __call__(self, codes: Floats) -> Floats:
        batches = zip(*(chunks(columns, _BATCH) for columns in self._columns(codes)), strict=True)
        scores = [_score(self._acquire, self._goal, *batch) for batch in batches]
        return np.nan_to_num(np.concatenate(scores)[: len(codes)], nan=-1e300, neginf=-1e300)

    def with_slopes(self, codes: Floats, nudged: Floats) -> tuple[Floats, Floats]:
        """Scores, and what each would gain if one parameter alone moved to its nudged code."""
        here = self._columns(codes)
        scores, slopes = jax.device_get(_score_and_slopes(self._acquire, self._goal, *here))
        gains = np.zeros_like(codes)
        encodings = (self._view.encoding, self._unit)
        for encoding, old, new, slope in zip(
            encodings, here, self._columns(nudged), slopes, strict=True
        ):
            owners = np.array([encoding.position[name] for name in encoding.modelled])
            np.add.at(gains.T, owners[list(encoding.owners)], (slope * (new - old)).T)
        return np.nan_to_num(scores, nan=-1e300, neginf=-1e300), np.nan_to_num(gains)

    def _columns(self, codes: Floats) -> tuple[Floats, Floats]:
        unit = self._unit.columns(codes)
        same = self._view.encoding.frame is self._unit.frame and not self._view.encoding.raw
        return unit if same else self._view.encoding.columns(codes), unit

    def _anchors(self) -> tuple[Floats, Floats]:
        """Points at every distance from the best, and a standard normal number for each."""
        unit = self._rng.random((_ANCHORS, len(self._unit.space)))
        if len(self.leaders):
            centre = np.clip(np.nan_to_num(self._unit.to_unit(self.leaders[:1]), nan=0.5), 0, 1)
            reach = np.minimum(np.geomspace(0.01, 30, _ANCHORS), 1)[:, None]
            unit = centre + reach * (unit - centre)
        anchors = self._view.encoding.columns(self._unit.from_unit(unit))
        return anchors, self._rng.standard_normal(_ANCHORS)

    def _failure_limits(self, evidence: Evidence) -> tuple[_Limit, ...]:
        if len(evidence.failed) == 0:
            return ()
        worked, failed = (thin(rows, MAX_ROWS // 2) for rows in (evidence.codes, evidence.failed))
        labels = np.repeat([-1.0, 1.0], [len(worked), len(failed)])
        # The objective's model learns nothing where trials fail, so it stays keen on going
        # there. The limit must be a wall, a little on the safe side, and not a mild discount.
        threshold = max(-0.25, labels.mean() + 0.2)
        return (self._limit("failure", np.vstack([worked, failed]), labels, threshold, 0.1),)

    def _constraint_limits(self, evidence: Evidence) -> tuple[_Limit, ...]:
        limits = []
        for index, values in enumerate(evidence.constraints.T):
            told = ~np.isnan(values)
            largest = 2 * np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
            values = np.clip(values[told], -largest, largest)
            scale = scaling.standard(values).forward
            threshold, codes = float(scale(np.array(0.0))), evidence.codes[told]
            limits.append(self._limit(f"constraint {index}", codes, scale(values), threshold, 1.0))
        return tuple(limits)

    def _limit(self, name: str, codes: Floats, y: Floats, threshold: float, doubt: float) -> _Limit:
        data, saved = pad(self._unit.columns(codes), y), self.chains.get(name, b"")
        predictive, self.chains[name] = follow(
            GP(), data, self._unit.owners, Sweep(), saved, 4, self._rng
        )
        return _Limit(predictive, np.array(threshold), np.array(doubt))


def _groups(predictive: Predictive, view: View) -> list[list[int]]:
    places = np.array([view.encoding.position[name] for name in view.encoding.modelled])
    draws = predictive.target.partitions(predictive.draws, len(places))
    found = {
        tuple(places[labels == label].tolist())
        for labels in (() if draws is None else draws)
        for label in np.unique(labels)
    }
    return [list(group) for group in sorted(found)]
