"""Every call to ArviZ, whose 0.x (Python 3.11) and 1.x differ. It is slow to import, so each
function imports it when needed."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def from_groups(
    groups: Mapping[str, Mapping[str, np.ndarray]],
    coords: Mapping[str, Sequence[Any]],
    dims: Mapping[str, Sequence[str]],
) -> Any:
    """A DataTree, or an InferenceData: whichever the installed ArviZ's functions take."""
    import arviz

    filled = {name: dict(group) for name, group in groups.items() if group}
    labels = {"coords": dict(coords), "dims": {name: list(axes) for name, axes in dims.items()}}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(More chains|Found chain dimension)")
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**filled, **labels)
        return arviz.from_dict(filled, **labels)


def worst_rhat(draws: np.ndarray) -> float:
    """The largest R-hat among the elements of `(chains, draws, ...)`; NaN if none moves."""
    import arviz

    elements = np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0).astype(float)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        values = [float(arviz.rhat(element)) for element in elements if np.ptp(element) > 0]
        return float(np.nanmax([np.nan, *values]))


def loo(data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each point's leave-one-out log density by Pareto-smoothed importance sampling, and its k."""
    import arviz

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the caller reports k itself
        result = arviz.loo(data, pointwise=True)
    pointwise = result.loo_i if arviz.__version__.startswith("0.") else result.elpd_i
    return np.asarray(pointwise), np.asarray(result.pareto_k)
