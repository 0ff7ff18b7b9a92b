"""Sobol indices of functions drawn from the posterior, in the user's units.

With A and B two samples of the space, and A_i the first with parameter i from the second:

    total_i = E[(f(A) - f(A_i))^2] / (2 Var f)          (Jansen 1999)
    main_i = E[f(B) (f(A_i) - f(A))] / Var f            (Saltelli et al. 2010)

A parameter that a rule names is redrawn as far as the rules allow, and under an equality others
make up for it. Its main index is the share that a polynomial in it explains.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import qmc

from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.evidence import thin
from bayeszoo.bo.driver.outcomes import Forecast
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.driver.surrogate import numerics
from bayeszoo.bo.space import Floats

_AT_ONCE = 128  # points in each prediction
_DEGREE = 5  # of the polynomial


@numerics()
def importance_table(region: Region, forecast: Forecast | None, seed: int) -> pd.DataFrame:
    """Posterior medians and 95% intervals, at the top fidelity; zeros without a forecast."""
    rng, found = np.random.default_rng([seed, 5]), np.zeros((2, 1, len(region.space)))
    if forecast is not None:
        draws = thin(np.arange(len(forecast.predictive.draws.position)), policy.IMPORTANCE_DRAWS)
        each = [sobol_indices(region, partial(_paths, forecast, k, rng), rng) for k in draws]
        found = np.concatenate(each, axis=1)
    lower, total, upper = np.quantile(found[1], [0.025, 0.5, 0.975], axis=0).clip(0, 1)
    main = np.median(found[0], axis=0).clip(0, total)
    columns = {"main": main, "total": total, "lower": lower, "upper": upper}
    table = pd.DataFrame(columns, pd.Index(list(region.space), name="parameter"))
    return table.drop(index=list(region.level))


def sobol_indices(
    region: Region, functions: Callable[[Floats], Floats], rng: np.random.Generator
) -> Floats:
    """Main and total indices `(2, many, parameters)` of functions from codes to `(many, rows)`."""
    width = len(region.space)
    varies = [p.count > 1 for p in region.space.values()] & np.isnan(region.held)
    places = np.flatnonzero(varies).tolist()
    count = max(policy.IMPORTANCE_POINTS // (len(places) + 2), policy.LEAST_BASE_POINTS)
    uniform = qmc.Sobol(2 * width, rng=rng).random_base2(int(np.log2(count)))
    first, second = (
        np.where(np.isnan(region.held), region.spread(half, rng, faces=False), region.held)
        for half in np.hsplit(uniform, 2)
    )
    ruled = {i: moved for i in places if (moved := region.redrawn(first, i, rng)) is not None}
    mixed = [ruled.get(i, np.where(np.arange(width) == i, second, first)) for i in places]
    values = functions(region.encoding.from_unit(np.vstack([first, second, *mixed])))
    values = values / (np.ptp(values) or 1.0)
    values = values - values.mean(axis=1, keepdims=True)
    at_first, at_second, *at_mixed = np.split(values, len(places) + 2, axis=1)
    found = np.zeros((2, len(values), width))
    for place, moved in zip(places, at_mixed, strict=True):
        found[1, :, place] = np.mean((moved - at_first) ** 2, axis=1) / 2
        found[0, :, place] = np.mean(at_second * (moved - at_first), axis=1)
        if place in ruled:
            basis = np.vander(first[:, place] - 0.5, _DEGREE + 1)
            found[0, :, place] = np.var(basis @ np.linalg.lstsq(basis, at_first.T)[0], axis=0)
    variance = np.var(np.hstack([at_first, at_second]), axis=1)
    return np.asarray(found / np.maximum(variance, 1e-300)[:, None])


def _paths(forecast: Forecast, draw: int, rng: np.random.Generator, codes: Floats) -> Floats:
    """Functions under one draw, at those points. The first points anchor them."""
    outcome, surrogate = forecast.outcome, forecast.outcome.surrogate
    x = surrogate.encoding.columns(codes)
    anchors = surrogate.rows(x[: policy.PATH_ANCHORS])
    paths = forecast.predictive.paths(anchors, rng, draw, policy.IMPORTANCE_PATHS, _AT_ONCE)
    scores = outcome.orientation * paths(surrogate.rows(x))
    return np.asarray(np.clip(outcome.scaling.inverse(scores), *outcome.bounds))
