"""A study's beliefs: one for each outcome, and the one that an acquisition is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.bo.acquisition import log_chance
from bayeszoo.bo.acquisition.tradeoff import Tradeoff
from bayeszoo.bo.driver.evidence import Evidence, is_cut_short
from bayeszoo.bo.driver.facts import HEAD_START
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.search.population import Population
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.inference.beliefs.belief import DOMAIN_POINTS, Belief
from bayeszoo.inference.beliefs.checked import Chain
from bayeszoo.inference.beliefs.conditioning import believe
from bayeszoo.inference.runtime.numerics import numerics

Chains = Mapping[str, Chain]  # by the outcome's name

# A history is to give one good result soon. So a learned model starts with this share of its
# spread, and has all of it once its head start is over. A front needs all of it at once.
_LEARNED_EXPLORATION = 0.4


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeBelief(Belief):
    """The belief of one outcome of a study: in scores, and at the top fidelity.

    Attributes:
        outcome: Its results and its scaling.
        source: The encoding of the `x` that it is given, if that is not its own.
        region: Where the next point may lie, during an ask.
        level: A cheaper fidelity. The variance is then only what a result there would remove.
        others: The beliefs of the study's outcomes, by name.
    """

    outcome: Outcome
    source: Encoding | None = None
    region: Region | None = None
    level: float | None = None
    others: Mapping[str, "OutcomeBelief"] = field(default_factory=dict)

    @classmethod
    @numerics()
    def of(
        cls, outcome: Outcome, chains: Chains, rng: np.random.Generator, **effort: Any
    ) -> "OutcomeBelief":
        """Advance the outcome's chain on its results. `effort` is as for `CheckedModel.sample`."""
        outcome = outcome.as_in(chain := chains.get(outcome.name, {}))
        found = believe(outcome.surrogate.checked, outcome.observations(), chain, rng, **effort)
        found = replace(found, state=outcome.next_state(found), sign=outcome.orientation)
        return cls(
            **{each.name: getattr(found, each.name) for each in fields(found)}, outcome=outcome
        )

    def beside(self, outcome: Outcome) -> "OutcomeBelief | None":
        """That of an outcome under the same draws; None if it has another model."""
        if outcome.name == self.outcome.name:
            return self
        if not self.model.shares_draws(outcome.surrogate.checked):
            return None
        return replace(self.about(outcome.name), outcome=outcome, sign=outcome.orientation)

    @numerics()
    def median(self, codes: Floats) -> Floats:
        """The outcome in the user's units, at the points' own fidelities."""
        rows = self.model.rows(self.outcome.surrogate.encoding.columns(codes))
        scores = self.sign * self.predictive.moments(rows, by_slopes=True).mean.mean(axis=0)
        return np.asarray(self.outcome.sign * self.outcome.scaling.inverse(scores))

    def __getitem__(self, name: str) -> "OutcomeBelief":
        if name != self.outcome.name and name not in self.others:
            raise KeyError(f"There is no outcome {name!r}, only {list(self.others)}.")
        if name == self.outcome.name:
            return self
        other = self.others[name]
        is_abreast = other.seen.x is self.seen.x  # it is not after `given`
        return other if is_abreast else self.beside(other.outcome) or other

    def columns(self, codes: Floats) -> Floats:
        """The `x` of those points."""
        return (self.source or self.outcome.surrogate.encoding).columns(codes)

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """A cheap result y moves the mean of f by a normal of variance Cov(f, y)^2 / Var(y).

        The expected improvement with that variance is the knowledge gradient at the point itself.
        """
        if self.level is None:
            return super().moments(x)
        top = self._rows(x)
        cheap = self.model.rows(self.outcome.surrogate.encoding.at_fidelity(top.x, self.level))
        with numerics():
            mean, cheap_mean, shared, variance = self.predictive.pairs(top, cheap)
        offsets, cheap_offsets = mean - mean.mean(axis=0), cheap_mean - cheap_mean.mean(axis=0)
        shared = np.mean(shared + offsets * cheap_offsets, axis=0, keepdims=True)
        variance = np.mean(variance + cheap_offsets**2, axis=0, keepdims=True)
        return self.sign * mean.mean(axis=0, keepdims=True), shared**2 / np.maximum(
            variance, 1e-300
        )

    @cached_property
    def fantasized(self) -> "OutcomeBelief":
        return super().fantasized if self.level is None else self

    @cached_property
    def best(self) -> Floats:
        best = super().best
        return best if self.level is None else best.mean(axis=0, keepdims=True)

    @cached_property
    def domain(self) -> Floats:
        assert self.region is not None
        population = Population(self.region, np.random.default_rng(self.seed), DOMAIN_POINTS)
        if population.is_empty:
            return self.columns(self.region.sample(DOMAIN_POINTS))
        unit = np.vstack(population.pair(2 ** int(np.log2(DOMAIN_POINTS))))[:DOMAIN_POINTS]
        return self.columns(self.region.encoding.from_unit(unit))

    @property
    def _is_raw(self) -> bool:
        return self.outcome.surrogate.units.keeps_sign

    def _own(self, x: Floats) -> Floats:
        surrogate = self.outcome.surrogate
        if self.source is not None:
            x = surrogate.encoding.columns(self.source.decode(x))
        return surrogate.encoding.at_fidelity(x) if surrogate.sees_fidelity else x


def beliefs_of(
    outcomes: Iterable[Outcome], chains: Chains, rng: np.random.Generator, **effort: Any
) -> dict[str, OutcomeBelief]:
    """By name. The outcomes that one model serves get the same draws."""
    found: dict[str, OutcomeBelief] = {}
    for outcome in outcomes:
        known = next(filter(None, (each.beside(outcome) for each in found.values())), None)
        found[outcome.name] = known or OutcomeBelief.of(outcome, chains, rng, **effort)
    return found


def log_chance_feasible(beliefs: Iterable[OutcomeBelief], codes: Floats) -> Floats:
    """That the points keep the limits of all of those outcomes."""
    limited = (belief for belief in beliefs if belief.outcome.limit and len(codes))
    logs = (log_chance(each, each.columns(codes), *each.outcome.allowed) for each in limited)
    return np.asarray(sum(logs, np.zeros(len(codes))))


def to_improve_on(evidence: Evidence, region: Region, chance: Callable[[Floats], Floats]) -> Floats:
    """The codes of the region's feasible results, and of the pending points that may be.

    A result must be feasible by its reading, and more likely than not by the models, whose log
    `chance` is given. If none lies in the region, the region's nearest points stand in for them.
    """
    space, results = region.space, evidence.results
    is_paid_for = [space.reaches(t.params, region.level) or is_cut_short(t, space) for t in results]
    is_feasible = np.array([trial.feasible for trial in results], bool)
    counts = np.array(is_paid_for, bool) & is_feasible & evidence.is_whole
    counts[counts] = chance(evidence.codes[counts]) >= np.log(0.5)
    is_inside = counts & np.array([region.admits(trial) for trial in results], bool)
    codes = evidence.codes[is_inside]
    if counts.any() and not is_inside.any():
        codes = region.nearest(evidence.codes[counts])
    pending = evidence.pending[chance(evidence.pending) >= np.log(0.5)]
    return region.under_fixed(codes, pending)


def for_acquisition(
    beliefs: Mapping[str, OutcomeBelief], region: Region, anchors: Floats
) -> OutcomeBelief | Tradeoff:
    """What is believed of the objectives in that region. It takes the first one's columns.

    Args:
        beliefs: Of all the outcomes.
        region: Its fidelity is the level at which a result would be had.
        anchors: The codes of the points to improve on.
    """
    names = list(region.settings.objectives)
    common = beliefs[names[0]].outcome.surrogate.encoding
    level = None if region.space.is_top(region.level) else next(iter(region.level.values()))
    found: dict[str, OutcomeBelief] = {}
    for name, belief in beliefs.items():
        surrogate, exploration = belief.outcome.surrogate, 1.0
        if surrogate.facts.informed and len(names) == 1:
            pending = () if belief.seen.pending is None else belief.seen.pending
            trials = len(belief.seen.y) + len(pending)
            exploration = float(np.interp(trials, [0, HEAD_START], [_LEARNED_EXPLORATION, 1]))
        found[name] = replace(
            belief,
            source=None if common.is_like(surrogate.encoding) else common,
            region=region,
            level=level if surrogate.sees_fidelity and name in names else None,
            others=found,
            anchors=common.columns(anchors),
            exploration=exploration,
        )
    first = found[names[0]]
    if len(names) == 1 and first.outcome.objective.target is None:
        return first
    goals = {name: found[name].outcome.goal for name in names}
    return Tradeoff(found, goals, first.anchors, first.seed)
