"""Sobol indices of functions drawn from the posterior, in the user's units.

With A and B two samples of the space, and A_i the first with parameter i from the second:

    total_i = E[(f(A) - f(A_i))^2] / (2 Var f)          (Jansen 1999)
    main_i = E[f(B) (f(A_i) - f(A))] / Var f            (Saltelli et al. 2010)

The samples come from what the study may suggest. A parameter is redrawn as far as the rules and
`feasible` allow, and under an equality others make up for it. Where the others limit it so, its
main index is the share that a polynomial in it explains.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from bayeszoo.bo.driver.beliefs import OutcomeBelief
from bayeszoo.bo.search.population import Population
from bayeszoo.bo.space import Choice, Floats, Parameter
from bayeszoo.bo.thinning import thin
from bayeszoo.inference.beliefs.belief import DOMAIN_POINTS
from bayeszoo.inference.runtime.numerics import numerics

# So many functions are drawn under each of so many draws of the chain.
_PATHS = 8
_DRAWS = 16
# A draw gets so many predictions, and at least `_LEAST_POINTS` for each parameter.
_POINTS = 5120
_LEAST_POINTS = 64
_AT_ONCE = 128  # points in each prediction
_DEGREE = 5  # of the polynomial


@numerics()
def importance_table(
    population: Population, belief: OutcomeBelief | None, seed: int
) -> pd.DataFrame:
    """Posterior medians and 95% intervals, at the top fidelity; zeros without a belief."""
    region = population.region
    rng, found = np.random.default_rng([seed, 5]), np.zeros((2, 1, len(region.space)))
    if belief is not None and not population.is_empty:
        draws = thin(np.arange(len(belief.predictive.draws.position)), _DRAWS)
        each = [sobol_indices(population, partial(_paths, belief, k, rng)) for k in draws]
        found = np.concatenate(each, axis=1)
    lower, total, upper = np.quantile(found[1], [0.025, 0.5, 0.975], axis=0).clip(0, 1)
    main = np.median(found[0], axis=0).clip(0, total)
    columns = {"main": main, "total": total, "lower": lower, "upper": upper}
    table = pd.DataFrame(columns, pd.Index(list(region.space), name="parameter"))
    return table.drop(index=list(region.level))


def sobol_indices(population: Population, functions: Callable[[Floats], Floats]) -> Floats:
    """Main and total indices `(2, many, parameters)` of functions from codes to `(many, rows)`."""
    region = population.region
    varies = [p.count > 1 for p in region.space.values()] & np.isnan(region.held)
    places = np.flatnonzero(varies).tolist()
    count = max(_POINTS // (len(places) + 2), _LEAST_POINTS)
    first, second = population.pair(2 ** int(np.log2(count)))
    changes = [population.changed(first, place, second) for place in places]
    mixed = [unit for unit, _ in changes]
    values = functions(region.encoding.from_unit(np.vstack([first, second, *mixed])))
    values = values / (np.ptp(values) or 1.0)
    values = values - values.mean(axis=1, keepdims=True)
    at_first, at_second, *at_mixed = np.split(values, len(places) + 2, axis=1)
    found = np.zeros((2, len(values), len(region.space)))
    for place, moved, (_, is_free) in zip(places, at_mixed, changes, strict=True):
        found[1, :, place] = np.mean((moved - at_first) ** 2, axis=1) / 2
        found[0, :, place] = np.mean(at_second * (moved - at_first), axis=1)
        if not is_free:
            basis = _basis(list(region.space.values())[place], first[:, place])
            found[0, :, place] = np.var(basis @ np.linalg.lstsq(basis, at_first.T)[0], axis=0)
    variance = np.var(np.hstack([at_first, at_second]), axis=1)
    return np.asarray(found / np.maximum(variance, 1e-300)[:, None])


def _basis(parameter: Parameter, unit: Floats) -> Floats:
    """Functions of one parameter: a polynomial's terms, or one for each option."""
    if isinstance(parameter, Choice):
        codes = parameter.from_unit(unit)
        return np.asarray(np.equal.outer(codes, np.unique(codes)), float)
    return np.vander((unit - unit.mean()) / (np.ptp(unit) or 1.0), _DEGREE + 1)


def _paths(belief: OutcomeBelief, draw: int, rng: np.random.Generator, codes: Floats) -> Floats:
    """Functions under one draw, at those points. The first points anchor them."""
    outcome, surrogate = belief.outcome, belief.outcome.surrogate
    x = surrogate.encoding.columns(codes)
    anchors = belief.model.rows(x[:DOMAIN_POINTS])
    paths = belief.predictive.paths(anchors, rng, draw, _PATHS, _AT_ONCE)
    scores = outcome.orientation * paths(belief.model.rows(x))
    return np.asarray(np.clip(outcome.linear_beyond.inverse(scores), *outcome.goal.bounds))
