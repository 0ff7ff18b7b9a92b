"""Several objectives, or one with a target, as one belief."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bayeszoo.bo import pareto
from bayeszoo.bo.acquisition.belief import Belief, pooled_covariance, pooled_moments
from bayeszoo.bo.acquisition.hypervolume import Goal, Improvement
from bayeszoo.bo.objective import Objective, with_thresholds
from bayeszoo.bo.scaling.maps import raw
from bayeszoo.bo.space import Floats

# With fewer results than this, so many predictions help to set the reference.
_REFERENCE_RESULTS = 4
_REFERENCE_POINTS = 32
# With nothing to improve on, it lies so many ranges further out, so that feasibility comes first.
_DISTANT = 20
# The sharpness of the smooth maximum.
_SHARPNESS = 10
# There, an objective's best lies at least this many of its belief's units below the reference.
_LEAST_SPAN = 0.5


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """It knows the front, and so the expected improvement of its hypervolume.

    As a `Belief` it is a smooth maximum of the objectives with random weights (Lin et al. 2024), in
    one draw whose variance is taken to first order. Each is 0 at its best and 1 at the reference.

    Attributes:
        outcomes: The beliefs, by name. They take the same columns.
        goals: For those of them that are objectives.
        anchors: The points whose posterior means make the front, so that noise does not.
        seed: Draws the weights.
    """

    outcomes: Mapping[str, Belief]
    goals: Mapping[str, Goal]
    anchors: Floats
    seed: int = 0

    @classmethod
    def of(cls, beliefs: Mapping[str, Any]) -> "Tradeoff":
        """Beliefs from `inference.condition`, each of which is to be low."""
        plain = Goal(Objective("minimize"), 1.0, raw(np.zeros(0)))
        return cls(beliefs, dict.fromkeys(beliefs, plain), next(iter(beliefs.values())).anchors)

    def __getitem__(self, name: str) -> Belief:
        if name not in self.outcomes:
            raise KeyError(f"There is no outcome {name!r}, only {list(self.outcomes)}.")
        return self.outcomes[name]

    @property
    def objectives(self) -> dict[str, Belief]:
        """Their beliefs, by name."""
        return {name: self.outcomes[name] for name in self.goals}

    @property
    def exploration(self) -> float:
        return min(belief.exploration for belief in self.objectives.values())

    @property
    def domain(self) -> Floats:
        return next(iter(self.objectives.values())).domain

    @cached_property
    def improvement(self) -> Callable[[Floats], Floats]:
        """The log expected hypervolume improvement, as a function of `x`."""
        front, rng = self._losses[pareto.non_dominated(self._losses)], self._rng(0)
        beliefs, goals = [*self.objectives.values()], [*self.goals.values()]
        return Improvement(beliefs, goals, front, self._reference, rng)

    @property
    def ranking(self) -> np.ndarray:
        """The anchors' positions, best first. Those on a front are as good as each other."""
        losses = self._losses
        if len(self.goals) == 1:
            return np.argsort(losses[:, 0])
        is_beyond = np.any(losses >= self._reference, axis=1)
        ties = self._rng(1).random(len(losses))
        return np.lexsort([ties, ~pareto.non_dominated(losses), is_beyond])

    @cached_property
    def best(self) -> Floats:
        known = np.minimum(self._known, self._worst)
        return np.asarray(self._joined(known)[None].min(axis=1, keepdims=True))

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        means, variances = self._pooled(x)
        variance = np.sum(self._slopes(means) ** 2 * variances, axis=0)
        return self._joined(self._folded(means))[None], variance[None]

    def noise(self, x: Floats) -> Floats:
        each = [belief.noise(x).mean(axis=0) for belief in self.objectives.values()]
        return np.asarray(np.sum(self._slopes(self._pooled(x)[0]) ** 2 * each, axis=0)[None])

    def covariance(self, x: Floats) -> Floats:
        each = [pooled_covariance(belief, x) for belief in self.objectives.values()]
        slopes = self._slopes(self._pooled(x)[0])
        return np.asarray(np.einsum("ki,kij,kj->ij", slopes, np.array(each), slopes)[None])

    def sample(self, x: Floats, count: int, seed: Any = 0) -> Floats:
        rng, beliefs = np.random.default_rng(seed), list(self.objectives.values())
        chains = [id(getattr(belief, "state", belief)) for belief in beliefs]
        seeds = {chain: rng.integers(2**32) for chain in chains}  # one chain gives the same draws
        each = np.array(
            [b.sample(x, count, seeds[c]) for b, c in zip(beliefs, chains, strict=True)]
        )
        return self._joined(self._folded(each.reshape(len(each), -1))).reshape(count, -1)

    def path(self, x: Floats) -> Floats:
        return self._joined(self._folded(np.array([b.path(x) for b in self.objectives.values()])))

    def given(self, x: Floats, y: Any) -> "Tradeoff":
        if not isinstance(y, Mapping):
            raise TypeError(
                f"Give `y` by name, for any of {list(self.outcomes)}, each in the units of "
                "`belief[name]`."
            )
        outcomes = {**self.outcomes, **{name: self[name].given(x, y[name]) for name in y}}
        return replace(self, outcomes=outcomes, anchors=np.vstack([self.anchors, x]))

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def _with_goals(self, rows: Floats) -> Iterator[tuple[Goal, Floats]]:
        return zip(self.goals.values(), rows, strict=True)

    def _pooled(self, x: Floats) -> Floats:
        """The means and the variances, each `(objectives, points)`."""
        return np.swapaxes([pooled_moments(belief, x) for belief in self.objectives.values()], 0, 1)

    def _folded(self, scores: Floats) -> Floats:
        return np.array([goal.folded(row) for goal, row in self._with_goals(scores)])

    def _losses_of(self, means: Floats) -> Floats:
        """`(points, objectives)`, in the user's units."""
        if not np.all(np.isfinite(means)):
            raise FloatingPointError("The model's predictions are not finite.")
        return np.transpose([goal.loss(row) for goal, row in self._with_goals(means)])

    @cached_property
    def _means(self) -> Floats:
        if not len(self.anchors):
            return np.zeros((len(self.goals), 0))
        return np.asarray(self._pooled(self.anchors)[0])

    @cached_property
    def _losses(self) -> Floats:
        return self._losses_of(self._means)

    @cached_property
    def _reference(self) -> Floats:
        """An objective's threshold, or else a loss beyond the front and the ordinary results."""
        losses = self._losses
        if len(losses) < _REFERENCE_RESULTS:
            scattered = self._pooled(self.domain[:_REFERENCE_POINTS])[0]
            losses = np.vstack([losses, self._losses_of(scattered)])
        objectives = (goal.objective for goal in self.goals.values())
        reference = with_thresholds(objectives, pareto.beyond_ordinary(losses))
        if not len(self.anchors):
            ranges = np.ptp(losses, axis=0)
            reference = np.maximum(reference, losses.max(axis=0)) + _DISTANT * ranges
        return reference

    @cached_property
    def _known(self) -> Floats:
        return self._folded(self._means) if len(self.anchors) else self._worst

    @cached_property
    def _worst(self) -> Floats:
        """The reference in the beliefs' units, `(objectives, 1)`."""
        pairs = self._with_goals(self._reference[:, None])
        return self._folded(np.array([g.scaling.forward(r + (g.target or 0)) for g, r in pairs]))

    @cached_property
    def _ideal(self) -> Floats:
        return np.asarray(np.minimum(self._known.min(1, keepdims=True), self._worst - _LEAST_SPAN))

    @cached_property
    def _weights(self) -> Floats:
        shares = self._rng(2).dirichlet(np.ones(len(self.goals)))
        return np.asarray(shares[:, None] / (self._worst - self._ideal))

    def _joined(self, folded: Floats) -> Floats:
        scaled = _SHARPNESS * self._weights * (folded - self._ideal)
        return np.asarray(logsumexp(scaled, axis=0) / _SHARPNESS)

    def _slopes(self, means: Floats) -> Floats:
        """Of the smooth maximum in each objective's belief, `(objectives, points)`."""
        folded = self._folded(means)
        offsets = np.array([goal.offsets(row) for goal, row in self._with_goals(means)])
        shares = softmax(_SHARPNESS * self._weights * (folded - self._ideal), axis=0)
        return np.asarray(np.where(offsets == folded, 1, -1) * shares * self._weights)
