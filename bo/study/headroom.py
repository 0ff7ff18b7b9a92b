"""What more trials could gain: posterior draws of f(recommended trial) - min f (Wilson 2024).

The minimum is taken over the points where f could most plausibly be low, which are drawn jointly.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.outcomes import Forecast, Outcome, limits_of
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.driver.search import Search
from bayeszoo.bo.driver.surrogate import Chain, numerics, quick_fit
from bayeszoo.bo.space import Floats
from bayeszoo.bo.trial import Headroom


@numerics()
def headroom(
    outcome: Outcome,
    evidence: Evidence,
    region: Region,
    chains: Mapping[str, Chain],
    rng: np.random.Generator,
) -> Headroom:
    """The chains are copies of the last ask's, run on a while."""
    is_eligible = np.array([region.admits(trial) for trial in outcome.trials], bool)
    tried = outcome.codes[is_eligible]
    if doubt := _too_little(outcome, tried, region):
        return Headroom(math.inf, math.inf, doubt)
    is_joint = outcome.surrogate.is_joint
    outcome = replace(outcome, pending=None, num_draws=policy.HEADROOM_DRAWS if is_joint else None)
    forecast = outcome.condition(chains.get(outcome.name, {}), rng, thorough=not is_joint)
    limits = limits_of(evidence)
    chances = [limit.condition(chains.get(limit.name, {}), rng) for limit in limits]
    leaders = tried[np.argsort(_bound(forecast, tried, 0))[: policy.INCUMBENTS]]
    codes = np.vstack([leaders[:1], _hopeful(forecast, chances, leaders, region, rng)])
    losses = _draws(forecast, codes, rng)
    is_open = rng.random(losses.shape) < _chance(chances, codes)
    gains = losses[:, 0] - np.where(is_open, losses, losses[:, :1]).min(axis=1)
    doubt = _too_poor(forecast, is_eligible)
    upper = math.inf if doubt else max(np.quantile(gains, 0.95), gains.mean())
    return Headroom(float(gains.mean()), float(upper), doubt)


def _too_little(outcome: Outcome, tried: Floats, region: Region) -> str | None:
    parameters = len(outcome.surrogate.own_encoding.modelled)
    needed = max(policy.LEAST_RESULTS, policy.RESULTS_PER_PARAMETER * parameters)
    needed = min(needed, len(region.listing.keys)) if region.listing else needed
    if len(tried) < min(policy.LEAST_ELIGIBLE, needed):
        return f"fewer than {policy.LEAST_ELIGIBLE} trials have an eligible result"
    if len(outcome.losses) < needed:
        return f"there are {len(outcome.losses)} results, and it takes {needed}"
    return None if np.ptp(outcome.losses) else "all the results are equal"


def _too_poor(forecast: Forecast, is_eligible: np.ndarray) -> str | None:
    """Judged by each result's prediction from all the others."""
    fit = quick_fit(forecast.predictive)
    mean, sd = fit.leave_one_out()
    is_covered = np.abs(fit.y - mean) <= 1.96 * sd
    covered = min(is_covered.mean(), is_covered[is_eligible].mean())
    if covered < policy.LEAST_COVERAGE:
        return f"only {covered:.0%} of the results lie within the model's 95% intervals"
    if not np.mean((fit.y - mean) ** 2) < np.var(fit.y):
        return "the model predicts a result no better than their mean does"
    return "the model's chain has not settled" if forecast.predictive.is_adrift() else None


def _hopeful(
    forecast: Forecast,
    chances: Sequence[Forecast],
    leaders: Floats,
    region: Region,
    rng: np.random.Generator,
) -> Floats:
    """Always as many: scattered points, some near the leaders, and the best of two searches."""

    def hope(codes: Floats, deviations: float = policy.HOPEFUL_DEVIATIONS) -> Floats:
        is_closed = _chance(chances, codes) < 0.05
        return np.asarray(-_bound(forecast, codes, deviations) - policy.BARRIER * is_closed)

    def leading(codes: Floats, count: int) -> Floats:
        ranked = (row for row in codes[np.argsort(-hope(codes))] if region.allows(row))
        return np.reshape(list(islice(ranked, count)), (-1, width))

    count, width = policy.HEADROOM_POINTS - 1, len(region.space)
    if region.listing is not None:
        is_open = [region.is_offered(row) for row in range(len(region.listing.codes))]
        codes = region.listing.codes[is_open]
        found = [codes[np.argsort(-hope(codes))[:count]]]
    else:
        scattered = region.spread(rng.random((policy.HEADROOM_SCATTER, width)), rng)
        centres = np.nan_to_num(region.encoding.to_unit(leaders), nan=0.5)
        reach = 10 ** rng.uniform(*policy.PERTURBATION_LOG10, (count, 1))
        near = rng.choice(centres, count) + reach * rng.standard_normal((count, width))
        peaks = (
            Search(region, score, rng).run(leaders, []) for score in (hope, lambda c: hope(c, 0))
        )
        found = [peak[None] for peak in peaks if peak is not None]
        found.append(leading(region.project(near.clip(0, 1)), count // 4))
        found.append(leading(region.project(scattered), count))
    return np.resize(np.vstack([*found, leaders]), (count, width))


def _bound(forecast: Forecast, codes: Floats, deviations: float) -> Floats:
    """The score at so many deviations on the good side of the mean."""
    outcome = forecast.outcome
    mean, variance = forecast.moments(outcome.surrogate.encoding.columns(codes))
    sd, mean = np.sqrt(variance.mean(axis=0) + mean.var(axis=0)), mean.mean(axis=0)
    if outcome.target is not None:
        mean = np.abs(mean - outcome.scaling.forward(np.array(outcome.target)))
    return np.asarray(mean - deviations * sd)


def _chance(limits: Sequence[Forecast], codes: Floats) -> Floats:
    return np.asarray(np.exp(sum((limit.log_chance(codes) for limit in limits), np.zeros(1))))


def _draws(forecast: Forecast, codes: Floats, rng: np.random.Generator) -> Floats:
    """Joint draws of the objective's loss at the points, `(draws, points)`."""
    outcome, predictive = forecast.outcome, forecast.predictive
    rows = outcome.surrogate.rows(outcome.surrogate.encoding.columns(codes))
    scores = outcome.orientation * predictive.sample(rows, policy.HEADROOM_SAMPLES, rng)
    values = outcome.sign * np.clip(outcome.scaling.inverse(scores), *outcome.bounds)
    return outcome.objective.loss(values)
