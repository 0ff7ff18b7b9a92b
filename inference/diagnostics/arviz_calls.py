"""Every call to ArviZ, whose 0.x (Python 3.11) and 1.x differ. It is slow to import, so each
function imports it when needed."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp


def from_groups(
    groups: Mapping[str, Mapping[str, np.ndarray]],
    coords: Mapping[str, Sequence[Any]],
    dims: Mapping[str, Sequence[str]],
) -> Any:
    """A DataTree, or an InferenceData: whichever the installed ArviZ's functions take."""
    import arviz

    filled = {name: dict(group) for name, group in groups.items() if group}
    log_prior = filled.pop("log_prior", None)  # its variables lack the axes of their namesakes
    labels = {"coords": dict(coords), "dims": {name: list(axes) for name, axes in dims.items()}}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(More chains|Found chain dimension)")
        if arviz.__version__.startswith("0."):
            data = arviz.from_dict(**filled, **labels)
            if log_prior:
                data.add_groups(log_prior=arviz.dict_to_dataset(log_prior))
        else:
            data = arviz.from_dict(filled, **labels)
            if log_prior:
                data["log_prior"] = arviz.dict_to_dataset(log_prior)
    return data


def rhat_and_ess(draws: np.ndarray) -> tuple[float, float]:
    """The largest R-hat and least effective sample size in draws `(chains, draws, ...)`.

    Both are NaN if none moves. The halves of a lone chain count as two.
    """
    import arviz
    import xarray

    if len(draws) == 1:
        draws = draws[0, draws.shape[1] % 2 :].reshape(2, -1, *draws.shape[2:])
    flat = draws.reshape(*draws.shape[:2], -1).astype(float)
    moving = flat[..., np.ptp(flat, axis=(0, 1)) > 0]
    if not moving.size:
        return np.nan, np.nan
    data = xarray.Dataset({"value": (("chain", "draw", "element"), moving)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rhat, ess = (check(data)["value"].to_numpy() for check in (arviz.rhat, arviz.ess))
    return float(np.fmax.reduce(rhat)), float(np.fmin.reduce(ess))


def loo(density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's leave-one-out log density, and whether its Pareto k is within ArviZ's limit.

    `density` is `(chains, draws, points)`. Its own autocorrelation sets the length of the tail.
    Where no tail can be fitted, the weights are left unsmoothed and the point is not trusted.
    """
    import arviz

    data = from_groups({"posterior": {"y": density}, "log_likelihood": {"y": density}}, {}, {})
    try:
        with warnings.catch_warnings(action="ignore"):  # the caller reports k itself
            if arviz.__version__.startswith("0."):
                result = arviz.loo(data, pointwise=True, scale="log")
                pointwise = result.loo_i
            else:
                result = arviz.loo(data, pointwise=True)
                pointwise = result.elpd_i
    except ValueError:  # too few draws, or some point's largest weights are all equal
        if density.shape[-1] == 1:
            return -logsumexp(-density, axis=(0, 1), b=1 / density.size), np.array([False])
        points, trusted = zip(*map(loo, np.split(density, density.shape[-1], -1)), strict=True)
        return np.concatenate(points), np.concatenate(trusted)
    return np.asarray(pointwise), np.asarray(result.pareto_k <= result.good_k)  # NaN is not
