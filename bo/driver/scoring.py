"""A point's score: the acquisition, plus the log chance of being of use, less the log cost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.spatial.distance import cdist

from bayeszoo.bo.acquisition import log_ei
from bayeszoo.bo.acquisition.belief import Acquisition
from bayeszoo.bo.acquisition.tradeoff import Tradeoff
from bayeszoo.bo.driver.beliefs import (
    OutcomeBelief,
    for_acquisition,
    log_chance_feasible,
    to_improve_on,
)
from bayeszoo.bo.driver.costs import has_stops, least_stated, log_cost
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.facts import HEAD_START
from bayeszoo.bo.driver.failures import Failures
from bayeszoo.bo.search.optimiser import checked_scores, highest, neighbourhood
from bayeszoo.bo.search.region import Point, Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats, SpaceExhausted
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.thinning import thin

# A point that is this near a pending trial, in the unit cube, loses half of its improvement.
_PENDING_RADIUS = 0.05
# Of a fidelity's levels, so many are weighed in an ask.
_MOST_LEVELS = 5


@dataclass(frozen=True, eq=False)
class Scorer:
    """Finds the best point of a region, for any acquisition. It samples nothing.

    Attributes:
        acquire: The acquisition.
        beliefs: Of all the outcomes.
        failures: What the failed trials say, if there are any.
        evidence: The trials so far.
        settings: The study's.
        rng: The source of all random numbers.
    """

    acquire: Acquisition
    beliefs: Mapping[str, OutcomeBelief]
    failures: Failures | None
    evidence: Evidence
    settings: Settings
    rng: np.random.Generator

    def best_point(self, region: Region, *, local: bool = False) -> Point | None:
        """With a fidelity to choose, the acquisition finds a point at each level.

        The one that promises the most improvement for its cost is taken.

        Args:
            region: Where the point may lie.
            local: Whether to look first near the best result, if the acquisition is after it.
        """
        fidelity = region.space.fidelity_parameter
        if fidelity is None or fidelity.incremental or region.space.fidelity in region.fixed:
            return self._search(region, local)[0]
        found = []
        for level in thin(np.array(fidelity.rungs, object), _MOST_LEVELS):
            try:
                point, belief = self._search(region.at(level), local)
            except SpaceExhausted:
                if level == fidelity.high:
                    raise
                continue
            if point is not None:
                codes = region.encoding.codes([point.params])
                found.append((self._score(log_ei, belief, region.at(level), codes)[0], point))
        return max(found, key=lambda pair: pair[0])[1] if found else None

    def _search(self, region: Region, local: bool) -> tuple[Point | None, OutcomeBelief | Tradeoff]:
        chance = partial(log_chance_feasible, self.beliefs.values())
        anchors = to_improve_on(self.evidence, region, chance)
        belief = for_acquisition(self.beliefs, region, anchors)
        starts = anchors[belief.ranking]
        near = neighbourhood(region, starts[0]) if local and len(starts) else None
        if near and not self._needs_local_search(belief, region):
            near = None
        if not len(starts):  # no result is feasible, so start from those that come nearest
            starts = self.evidence.codes[np.argsort(-chance(self.evidence.codes), kind="stable")]
        groups = [group for each in self.beliefs.values() for group in each.groups]
        score = partial(self._score, self.acquire, belief, region)
        for each in filter(None, [near, region]):
            if point := highest(score, each, self.rng, starts, groups):
                return point, belief
        return None, belief

    def _score(
        self, acquire: Acquisition, belief: OutcomeBelief | Tradeoff, region: Region, codes: Floats
    ) -> Floats:
        x = self.beliefs[next(iter(self.evidence.objectives))].columns(codes)
        score = checked_scores(acquire(belief, x), len(codes))
        score += log_chance_feasible(self.beliefs.values(), codes)
        score -= log_cost(region, self.beliefs, codes, self._least_cost)
        if self.failures:
            score += self.failures.log_chance(codes) + self.failures.barrier(codes)
        if len(self.evidence.pending):
            score += pending_penalty(self._encoding.columns(codes), self._pending)
        return score

    @cached_property
    def _least_cost(self) -> float:
        return least_stated(self.settings, self.evidence.results)

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding(self.evidence.space)

    @cached_property
    def _pending(self) -> Floats:
        return self._encoding.columns(self.evidence.pending)

    def _needs_local_search(self, belief: OutcomeBelief | Tradeoff, region: Region) -> bool:
        """A GP is unsure wherever it has no data, so a search for improvement seldom refines.

        An acquisition searches for improvement if it changes when there is nothing to improve on.
        Where points differ in cost, a box around the best would shut out the cheap ones.
        """
        objectives = [self.beliefs[name] for name in self.evidence.objectives]
        if not all(each.predictive.is_joint for each in objectives):
            return False
        if any(each.model.informed and len(each.seen.y) < HEAD_START for each in objectives):
            return False
        if region.settings.cost or has_stops(objectives[0]):
            return False
        x, without = belief.anchors[:1], replace(belief, anchors=belief.anchors[:0])
        return not np.array_equal(self.acquire(belief, x), self.acquire(without, x), equal_nan=True)


def pending_penalty(x: Floats, pending: Floats) -> Floats:
    """The sum over pending points of log(r^2 / (1 + r^2)), at r radii from each."""
    squares = cdist(x, pending, "sqeuclidean") / _PENDING_RADIUS**2
    return np.asarray(np.sum(np.log((squares + 1e-12) / (1 + squares)), axis=1))
