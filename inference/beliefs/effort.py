"""How much sampling a short chain does. A sweep is the discrete moves and one NUTS transition."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from bayeszoo.inference.fits.warm_start import Effort, Subset
from bayeszoo.inference.samplers.adaptation import Adaptation, Rates
from bayeszoo.inference.samplers.population import Population
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target.sites import Sites


class _Budget(NamedTuple):
    """The work for up to `rows` rows, padding included. It shrinks as a density gets dearer."""

    rows: float
    draws: int
    tree_depth: int
    moves: int = 0  # proposals for each partition, in a sweep


_WITH_PARTITION = (_Budget(math.inf, 2, 3, moves=16),)
_PLAIN = (_Budget(32, 16, 4), _Budget(112, 8, 4), _Budget(math.inf, 4, 4))

# With fewer results than this, a model with modes or with no partition gets deeper trees.
_DEEPER_BELOW = 16
# With one or two results the posterior is wide, and fewer draws than this would mislead.
_WIDE_DRAWS = 96
# With a latent GP each draw is one whole function, so there are at least this many.
_LATENT_DRAWS = 16
# With no GP at all, the draws alone hold the doubt, and a search would chase the luckiest of a few.
_POINTWISE_MORE = 4

_WARM_UP_SWEEPS = 60
_WARM_UP_SUBSET = Subset(beyond=168, rows=112, sweeps=6)
# Between calls, the step size and the mass matrix follow the posterior at these rates.
_RATES = Rates(0.4, 0.03)
# A chain discards a sweep for each new result, up to this many.
_MOST_BURN_IN = 12
# It discards so many more if its latents hold the function, which every result then moves.
_EXTRA_BURN_IN = 4

# An answer for a user rests on more draws than a decision does: so many, or with no result ten
# times as many.
THOROUGH_DRAWS = 48
# Its partitions make so many moves, or they could miss a narrow mode.
_THOROUGH_MOVES = 20
# Its trees are deep enough to turn back, unless the chain is slow.
_THOROUGH_DEPTH = 5
# If it has not converged, it is run so many times as long, or with steps so many times as short;
# but a GP's only on so many rows.
_LONGER, _SHORTER, _LONGER_UP_TO = 4, 8, 160
# If its posterior has many modes, a tempered population draws it while the results are few.
_POPULATION = Population(384, 30, 16)
# Under a pointwise likelihood all of the doubt lies in the draws, so its chain is longer still.
# With a latent GP, that is affordable only up to so many rows.
POINTWISE = _Budget(rows=112, draws=400, tree_depth=7)
_POINTWISE_WARM_UP = 150


def effort_for(
    sites: Sites,
    sampler: Mapping[str, Any],
    results: int,
    rows: int,
    *,
    has_modes: bool,
    num_draws: int | None,
    thorough: bool,
) -> Effort:
    """The effort for a model with those sites.

    Args:
        sites: The model's.
        sampler: Its own `num_leapfrog`, `step_size` and `target_accept_prob`.
        results: How many there are.
        rows: The size of the data, with pending rows and padding.
        has_modes: Whether its posterior has many modes.
        num_draws: In place of the default.
        thorough: Whether the draws are for a user to read, and not for one decision.
    """
    budgets, tuning = _WITH_PARTITION if sites.partitions else _PLAIN, dict(sampler)
    _, draws, depth, moves = next(budget for budget in budgets if rows <= budget.rows)
    warmup, population, num_leapfrog = _WARM_UP_SWEEPS, None, tuning.pop("num_leapfrog", None)
    if results < _DEEPER_BELOW and (has_modes or not sites.partitions):
        plain = next(budget for budget in _PLAIN if rows <= budget.rows)
        draws, depth = plain.draws, plain.tree_depth + 1
    if not (sites.observed.joint or sites.processes):
        draws *= _POINTWISE_MORE
    if results < 3:
        draws = _WIDE_DRAWS
    if sites.processes:
        draws = max(draws, _LATENT_DRAWS)
    if thorough:
        draws = THOROUGH_DRAWS if results else 10 * THOROUGH_DRAWS
        moves, depth = _THOROUGH_MOVES if moves else 0, _THOROUGH_DEPTH
        has_switches = len(sites.discrete) > len(sites.partitions)
        if has_modes and not (has_switches or sites.processes or num_leapfrog):
            population = _POPULATION._replace(size=max(_POPULATION.size, num_draws or 0))
        if not sites.observed.joint and (not sites.processes or rows <= POINTWISE.rows):
            draws, depth = max(draws, POINTWISE.draws), POINTWISE.tree_depth
            warmup = _POINTWISE_WARM_UP
    extra = _EXTRA_BURN_IN if sites.processes or not sites.observed.joint else 0
    return Effort(
        sweep=Sweep(num_moves=moves, max_tree_depth=depth, num_leapfrog=num_leapfrog),
        adaptation=Adaptation(**tuning),
        rates=_RATES,
        num_draws=num_draws or draws,
        num_warmup=warmup,
        subset=_WARM_UP_SUBSET,
        burn_in=lambda seen: max(min(abs(results - seen), _MOST_BURN_IN) - 1 + extra, 0),
        is_stale=lambda seen: is_stale(seen, results),
        population=population,
    )


def harder(effort: Effort, sites: Sites, rows: int, *, has_diverged: bool) -> Effort | None:
    """For a second try at an answer for a user; None if that would take too long."""
    if (sites.observed.joint or sites.processes) and rows > _LONGER_UP_TO:
        return None
    if not has_diverged:
        return replace(effort, thinning=_LONGER)
    sweep = replace(effort.sweep, shortening=_SHORTER)
    return replace(effort, sweep=sweep, rates=effort.rates._replace(step_size=0.0))


def is_stale(seen: int, results: int) -> bool:
    """Whether the results have more than doubled since a chain saw them, so that it starts anew."""
    return results > 2 * seen + 8
