"""What more trials could gain: posterior draws of f(recommended trial) - min f (Wilson 2024).

The minimum is taken over the points where f could most plausibly be low, which are drawn jointly.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from bayeszoo.bo.acquisition.belief import pooled_moments
from bayeszoo.bo.driver.beliefs import Chains, OutcomeBelief
from bayeszoo.bo.driver.failures import BARRIER
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.search.optimiser import PERTURBATION_LOG10, STARTS, Search
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Floats
from bayeszoo.bo.trial import Headroom
from bayeszoo.inference.runtime.numerics import numerics

# A GP's chain keeps so many draws, and the optimum is sampled so many times in all.
_DRAWS = 12
_SAMPLES = 768
# Of so many scattered points and some others, the `_POINTS` most hopeful are drawn jointly. They
# are those with the best bound at so many deviations.
_SCATTERED = 1024
_POINTS = 256
_DEVIATIONS = 3
# The headroom is not known with fewer results than this, or than so many for each parameter.
_LEAST_RESULTS = 10
_RESULTS_PER_PARAMETER = 4
# Nor is it with fewer that are feasible and at the top fidelity.
_LEAST_ELIGIBLE = 5
# Nor is it if a smaller share of the results lie in their leave-one-out 95% intervals.
_LEAST_COVERAGE = 0.75

Chance = Callable[[Floats], Floats]  # the log chance that points, as codes, are of any use


@numerics()
def headroom(
    outcome: Outcome, chance: Chance, region: Region, chains: Chains, rng: np.random.Generator
) -> Headroom:
    """The chain is a copy of the last ask's, run on a while."""
    is_eligible = np.array([region.admits(trial) for trial in outcome.trials], bool)
    tried = outcome.codes[is_eligible]
    if doubt := _too_little(outcome, tried, region):
        return Headroom(math.inf, math.inf, doubt)
    effort = {"num_draws": _DRAWS if outcome.surrogate.is_joint else None, "thorough": True}
    belief = OutcomeBelief.of(replace(outcome, pending=None), chains, rng, **effort)
    leaders = tried[np.argsort(_bound(belief, tried, 0))[:STARTS]]
    codes = np.vstack([leaders[:1], _hopeful(belief, chance, leaders, region, rng)])
    losses = belief.outcome.goal.loss(belief.sample(belief.columns(codes), _SAMPLES, rng))
    is_open = rng.random(losses.shape) < np.exp(chance(codes))
    gains = losses[:, 0] - np.where(is_open, losses, losses[:, :1]).min(axis=1)
    doubt = _too_poor(belief, is_eligible)
    upper = math.inf if doubt else max(np.quantile(gains, 0.95), gains.mean())
    return Headroom(float(gains.mean()), float(upper), doubt)


def results_needed(parameters: int) -> int:
    """Before anything is said of what more trials could gain."""
    return max(_LEAST_RESULTS, _RESULTS_PER_PARAMETER * parameters)


def _too_little(outcome: Outcome, tried: Floats, region: Region) -> str | None:
    needed = results_needed(len(outcome.surrogate.own_encoding.modelled))
    needed = min(needed, len(region.listing.keys)) if region.listing else needed
    if len(tried) < min(_LEAST_ELIGIBLE, needed):
        return f"fewer than {_LEAST_ELIGIBLE} trials have an eligible result"
    if len(outcome.losses) < needed:
        return f"there are {len(outcome.losses)} results, and it takes {needed}"
    return None if np.ptp(outcome.losses) else "all the results are equal"


def _too_poor(belief: OutcomeBelief, is_eligible: np.ndarray) -> str | None:
    """Judged by each result's prediction from all the others."""
    fit = belief.as_fit()
    mean, sd = fit.leave_one_out()
    is_covered = np.abs(fit.y - mean) <= 1.96 * sd
    covered = min(is_covered.mean(), is_covered[is_eligible].mean())
    if covered < _LEAST_COVERAGE:
        return f"only {covered:.0%} of the results lie within the model's 95% intervals"
    if not np.mean((fit.y - mean) ** 2) < np.var(fit.y):
        return "the model predicts a result no better than their mean does"
    return None if belief.predictive.has_converged else "the model's chain has not converged"


def _hopeful(
    belief: OutcomeBelief,
    chance: Chance,
    leaders: Floats,
    region: Region,
    rng: np.random.Generator,
) -> Floats:
    """Always as many: scattered points, some near the leaders, and the best of two searches."""

    def hope(codes: Floats, deviations: float = _DEVIATIONS) -> Floats:
        is_closed = chance(codes) < np.log(0.05)
        return np.asarray(-_bound(belief, codes, deviations) - BARRIER * is_closed)

    def leading(codes: Floats, count: int) -> Floats:
        ranked = (row for row in codes[np.argsort(-hope(codes))] if region.allows(row))
        return np.reshape(list(islice(ranked, count)), (-1, width))

    count, width = _POINTS - 1, len(region.space)
    if region.listing is not None:
        is_open = [region.is_candidate(row) for row in range(len(region.listing.codes))]
        codes = region.listing.codes[is_open]
        found = [codes[np.argsort(-hope(codes))[:count]]]
    else:
        scattered = region.spread(rng.random((_SCATTERED, width)), rng)
        centres = np.nan_to_num(region.encoding.to_unit(leaders), nan=0.5)
        reach = 10 ** rng.uniform(*PERTURBATION_LOG10, (count, 1))
        near = rng.choice(centres, count) + reach * rng.standard_normal((count, width))
        peaks = (
            Search(region, score, rng).run(leaders, []) for score in (hope, lambda c: hope(c, 0))
        )
        found = [peak[None] for peak in peaks if peak is not None]
        found.append(leading(region.project(near.clip(0, 1)), count // 4))
        found.append(leading(region.project(scattered), count))
    return np.resize(np.vstack([*found, leaders]), (count, width))


def _bound(belief: OutcomeBelief, codes: Floats, deviations: float) -> Floats:
    """The score at so many deviations on the good side of the mean."""
    mean, variance = pooled_moments(belief, belief.columns(codes))
    return np.asarray(belief.outcome.goal.folded(mean) - deviations * np.sqrt(variance))
