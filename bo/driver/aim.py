"""What an ask tries to improve: one objective's best, or the front of several."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from bayeszoo.bo import pareto
from bayeszoo.bo.acquisition import Acquisition, confidence_bound, log_ei, thompson
from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.belief import ObjectiveBelief, moved_inside
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.improvement import Improvement
from bayeszoo.bo.driver.outcomes import Forecast
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.space import Floats

_IN_SCORES = (confidence_bound, thompson)  # their worth is no logarithm, so it has units


class Aim(NamedTuple):
    """What the search needs to know of the objectives."""

    worth: Callable[[Floats], Floats]  # of rows of codes
    incumbents: Floats  # the codes of the most promising results, best first
    groups: list[list[int]]  # parameters that may act together
    has_best: bool  # whether any result is eligible


def aim_of(
    acquire: Acquisition,
    forecasts: Sequence[Forecast],
    evidence: Evidence,
    region: Region,
    seed: int,
) -> Aim:
    """The acquisition on the objectives' forecasts, one for each column of the evidence."""
    eligible = np.array([region.admits(trial) for trial in evidence.results], bool)
    beliefs = [ObjectiveBelief(each, seed + index, region) for index, each in enumerate(forecasts)]
    varies = [parameter.count > 1 for parameter in region.space.values()]
    found = {tuple(place for place in g if varies[place]) for b in beliefs for g in b.groups()}
    groups = [list(group) for group in sorted(found) if group]
    first, aim = beliefs[0], partial(Aim, groups=groups, has_best=bool(eligible.any()))
    if len(beliefs) == 1 and first.forecast.outcome.target is None:
        unit = first.unit if getattr(acquire, "func", acquire) in _IN_SCORES else 1.0
        return aim(lambda codes: acquire(first, first.columns(codes)) / unit, first.incumbents)

    rng = np.random.default_rng([seed, 1])
    counted = eligible & evidence.is_whole
    results = evidence.codes[counted]
    if not counted.any() and evidence.is_whole.any():
        results = moved_inside(evidence.codes[evidence.is_whole], region)
    anchors = region.under_fixed(results, evidence.pending)
    losses = _expected_losses(beliefs, anchors)
    on_front = pareto.non_dominated(losses)
    reference = _reference(beliefs, losses, on_front, region, rng)
    if len(beliefs) == 1:  # a target has one best point
        order = np.argsort(losses[:, 0])
    else:  # those of a front are as good as each other
        is_beyond = np.any(losses >= reference, axis=1)
        order = np.lexsort([rng.random(len(losses)), ~on_front, is_beyond])
    incumbents = anchors[order[: policy.INCUMBENTS]]
    if acquire is log_ei:
        return aim(Improvement(beliefs, losses[on_front], reference, rng), incumbents)
    joined = Scalarised(beliefs, anchors, reference, rng)
    return aim(lambda codes: acquire(joined, codes), incumbents)


def _expected_losses(beliefs: Sequence[ObjectiveBelief], codes: Floats) -> Floats:
    """Each objective's loss at its posterior mean, so that noise does not make the front."""
    columns = []
    for belief in beliefs if len(codes) else ():
        outcome = belief.forecast.outcome
        mean = outcome.scaling.inverse(belief.moments(belief.columns(codes))[0].mean(axis=0))
        columns.append(outcome.objective.loss(outcome.sign * np.clip(mean, *outcome.bounds)))
    if not np.all(np.isfinite(columns)):
        raise FloatingPointError("The model's predictions are not finite.")
    return np.reshape(columns, (len(beliefs), len(codes))).T


def _reference(
    beliefs: Sequence[ObjectiveBelief],
    losses: Floats,
    on_front: np.ndarray,
    region: Region,
    rng: np.random.Generator,
) -> Floats:
    """An objective's threshold, or else a loss beyond the front and the ordinary results."""
    if len(losses) < policy.REFERENCE_RESULTS:  # the model's own idea of them has to serve
        scattered = region.spread(rng.random((policy.REFERENCE_POINTS, len(region.space))), rng)
        losses = np.vstack([losses, _expected_losses(beliefs, region.project(scattered))])
        on_front = pareto.non_dominated(losses)
    ordinary = np.quantile(losses, policy.REFERENCE_QUANTILE, axis=0)
    reference = pareto.beyond_worst(np.vstack([losses[on_front], ordinary]))
    for index, belief in enumerate(beliefs):
        objective = belief.forecast.outcome.objective
        if objective.threshold is not None:
            reference[index] = objective.loss(objective.threshold)
    return reference


class Scalarised:
    """Several objectives as one `Belief`, for any acquisition but log-EI. Its `x` are codes.

    It is a smooth maximum of the objectives' scores with random weights (Lin et al. 2024), whose
    variance is taken to first order. An objective's score is 0 at its best, and 1 at the reference.
    """

    def __init__(
        self,
        beliefs: Sequence[ObjectiveBelief],
        anchors: Floats,
        reference: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._beliefs, self.exploration = beliefs, min(b.exploration for b in beliefs)
        worst = np.array([b.score_of(loss) for b, loss in zip(beliefs, reference, strict=True)])
        known = self._each(anchors)[0] if len(anchors) else np.full((len(beliefs), 1), np.inf)
        self._ideal = np.minimum(known.min(axis=1), worst - policy.LEAST_SPAN)[:, None]
        self._weights = rng.dirichlet(np.ones(len(beliefs)))[:, None] / (
            worst[:, None] - self._ideal
        )
        self.best = self._joined(np.minimum(known, worst[:, None]))[None].min(axis=1, keepdims=True)

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        means, variances = self._each(x)
        shares = softmax(policy.SHARPNESS * self._weights * (means - self._ideal), axis=0)
        return self._joined(means)[None], np.sum((shares * self._weights) ** 2 * variances, 0)[None]

    def path(self, x: Floats) -> Floats:
        return self._joined(np.array([b.folded(b.path(b.columns(x))) for b in self._beliefs]))

    def _joined(self, scores: Floats) -> Floats:
        scaled = policy.SHARPNESS * self._weights * (scores - self._ideal)
        return np.asarray(logsumexp(scaled, axis=0) / policy.SHARPNESS)

    def _each(self, codes: Floats) -> Floats:
        """The mean and the variance of each objective's score, over all of its draws."""
        found = []
        for belief in self._beliefs:
            mean, variance = belief.moments(belief.columns(codes))
            found.append(
                [belief.folded(mean.mean(axis=0)), variance.mean(axis=0) + mean.var(axis=0)]
            )
        return np.transpose(found, (1, 0, 2))
