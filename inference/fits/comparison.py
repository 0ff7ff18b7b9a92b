"""Rank fits by how well each predicts the points that it is not shown."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeszoo.inference.diagnostics import arviz_calls
from bayeszoo.inference.fits.posterior import Fit

# A model that passes through every result has about 0.5 effective latents for each. With more than
# this many, it may have memorised them.
_MEMORISED = 0.4


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Leave-one-out cross-validation by ArviZ, one row a fit, best first.

    `elpd` is the summed log density of the left-out points, and `se` its standard error.
    `elpd_diff` is the distance to the best, and `dse` that distance's standard error: a gap
    under about twice `dse` decides nothing. `reliable` is False, and a warning says so, where
    some point's Pareto k is unknown or above ArviZ's limit (0.7, and less with few draws); or
    where `p_loo`, the effective number of latents, shows that a model has memorised the results.
    A row that any of the models masks is scored for none.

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
    for fit in fits.values():
        fit.leave_one_out()  # it raises if a result cannot be left out
    data = {name: fit.to_arviz() for name, fit in fits.items()}
    densities = {name: _sole(each.log_likelihood) for name, each in data.items()}
    unmasked = np.array([np.any(each != 0, axis=(0, 1)) for each in densities.values()])
    shared = unmasked.all(axis=0)
    if shared.sum() < 2:
        raise ValueError("Comparing models needs at least two results that none of them masks.")
    if np.any(unmasked != shared):
        warnings.warn(
            f"The models mask different rows, so all are scored on the {shared.sum()} in common.",
            stacklevel=3,
        )
    scored = {
        name: _loo((each + log_slopes.get(name, 0.0))[..., shared], "log_prior" in data[name])
        for name, each in densities.items()
    }
    best = max((points for points, *_ in scored.values()), key=np.sum)
    table = pd.DataFrame(
        [
            {
                "elpd": points.sum(),
                "se": np.sqrt(len(points) * points.var()),
                "elpd_diff": np.sum(points - best),
                "dse": np.sqrt(len(points) * np.var(points - best)),
                "p_loo": absorbed,
                "high_pareto_k": int(np.sum(~trusted)),
                "reliable": trusted.all() and not _has_memorised(absorbed, len(points)),
            }
            for points, trusted, absorbed in scored.values()
        ],
        index=pd.Index(list(scored), name="model"),
    ).sort_values("elpd", ascending=False)
    if not table.reliable.all():
        warnings.warn(_warning(table, len(best)), stacklevel=3)
    return table


def _sole(group: Any) -> np.ndarray:
    """The one variable of an ArviZ group."""
    return np.asarray(group[next(iter(group.data_vars))])


def _has_memorised(p_loo: float, results: int) -> bool:
    return p_loo > _MEMORISED * results


def _warning(table: pd.DataFrame, results: int) -> str:
    counts = ", ".join(f"{n} of {name!r}" for name, n in table.high_pareto_k.items() if n)
    sentences = []
    if counts:
        sentences.append(
            "LOO is unreliable at points whose Pareto k is unknown, or too high for this number "
            f"of draws ({counts}), and tends to flatter those models. More draws may help."
        )
    sentences += [
        f"{name!r} fits about {absorbed:.0f} latents to {results} results, so it may have "
        "memorised them: disregard its rank, and test it on results that it has not seen."
        for name, absorbed in table.p_loo.items()
        if _has_memorised(absorbed, results)
    ]
    return " ".join(sentences)


def _loo(density: np.ndarray, has_latents: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """Each point's log density, whether to trust that, and the effective number of latents."""
    points = density[0, 0].copy()
    varies = np.any(density != points, axis=(0, 1))  # elsewhere there is nothing to reweight
    # Draws that are all the same cannot show what leaving a point out would change.
    trusted = np.full(len(points), varies.any() or not has_latents)
    if varies.any():
        points[varies], trusted[varies] = arviz_calls.loo(density[..., varies])
    within = logsumexp(density, axis=(0, 1), b=1 / density[..., 0].size)
    return points, trusted, float(np.sum(within - points))
