"""Rank fits by how well each predicts the points that it is not shown."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeszoo.inference.diagnostics import arviz_calls
from bayeszoo.inference.posterior import Fit

_PARETO_K = 0.7
_MEMORISED = 0.4  # effective latents for each result; passing through every one gives about 0.5


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Leave-one-out cross-validation by ArviZ, one row a fit, best first.

    `elpd` is the summed log density of the left-out points, and `se` its standard error.
    `elpd_diff` is the distance to the best, and `dse` that distance's standard error: a gap
    under about twice `dse` decides nothing. `reliable` is False, and a warning says so, where
    some point's Pareto k exceeds 0.7, because leaving that point out changes the fit too much;
    or where `p_loo`, the effective number of latents, shows that a model has memorised the results.

    Args:
        fits: Fits to the same results, by name.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ValueError("compare takes a dictionary of fits, such as {'gp': a, 'additive': b}.")
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise TypeError(f"{name!r} must come from inference.fit, but it is {fit!r}.")
        first = next(iter(fits))
        if not np.array_equal(fit.y, fits[first].y):
            raise ValueError(f"{name!r} and {first!r} were fitted to different values of y.")
    return rank(fits, {})


def rank(fits: Mapping[str, Fit], log_slopes: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The table of `compare`. A fit to rescaled results has that map's log slope at each."""
    if any(len(fit.y) < 2 for fit in fits.values()):
        raise ValueError("Comparing models needs at least two results.")
    densities = {name: np.asarray(fit.to_arviz().log_likelihood["y"]) for name, fit in fits.items()}
    if len({np.all(each == 0, axis=(0, 1)).tobytes() for each in densities.values()}) > 1:
        warnings.warn(
            "The models mask different rows, so their scores do not compare.", stacklevel=3
        )
    scored = {name: _loo(each + log_slopes.get(name, 0.0)) for name, each in densities.items()}
    best = max((points for points, *_ in scored.values()), key=np.sum)
    table = pd.DataFrame(
        [
            {
                "elpd": points.sum(),
                "se": np.sqrt(len(points) * points.var()),
                "elpd_diff": np.sum(points - best),
                "dse": np.sqrt(len(points) * np.var(points - best)),
                "p_loo": absorbed,
                "high_pareto_k": int(np.sum(k > _PARETO_K)),
                "reliable": not np.any(k > _PARETO_K) and not _has_memorised(absorbed, len(points)),
            }
            for points, k, absorbed in scored.values()
        ],
        index=pd.Index(list(scored), name="model"),
    ).sort_values("elpd", ascending=False)
    if not table.reliable.all():
        warnings.warn(_warning(table, len(best)), stacklevel=3)
    return table


def _has_memorised(p_loo: float, results: int) -> bool:
    return p_loo > _MEMORISED * results


def _warning(table: pd.DataFrame, results: int) -> str:
    counts = ", ".join(f"{n} of {name!r}" for name, n in table.high_pareto_k.items() if n)
    sentences = []
    if counts:
        sentences.append(
            f"LOO is unreliable at points whose Pareto k is above {_PARETO_K} ({counts}), and "
            "tends to flatter those models."
        )
    sentences += [
        f"{name!r} fits about {absorbed:.0f} latents to {results} results, so it may have "
        "memorised them: disregard its rank, and test it on results that it has not seen."
        for name, absorbed in table.p_loo.items()
        if _has_memorised(absorbed, results)
    ]
    return " ".join(sentences)


def _loo(density: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each point's log density and Pareto k, and the effective number of latents."""
    points, k = density[0, 0].copy(), np.zeros(density.shape[-1])
    varies = np.any(density != points, axis=(0, 1))  # elsewhere there is nothing to reweight
    if varies.any():
        points[varies], k[varies] = arviz_calls.loo(density[..., varies])
    within = logsumexp(density, axis=(0, 1), b=1 / density[..., 0].size)
    return points, k, float(np.sum(within - points))
