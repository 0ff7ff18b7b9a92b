"""The priors of the zoo's models are for scaled data. A study scales them, and `fit` does not."""

import jax
import numpy as np
from jax import Array

from bayeszoo.inference.compiled.programs import rare_program
from bayeszoo.inference.target.data import Data
from bayeszoo.inference.target.frames import Layout
from bayeszoo.inference.target.target import Target
from bayeszoo.models.observing import UNIT_CUBE

# A column may lie this far outside [0, 1], as results from before a range was narrowed do.
_MARGIN = 0.5
# Results whose root mean square is above this lie far beyond what a prior of variance 1 allows.
_LARGEST_RESULTS = 10.0
# Numbers that vary by less than this look constant to priors that expect about 1.
_LEAST_RANGE = 0.05
# Fewer distinct numbers than this may lie that close together by chance.
_ENOUGH = 5

_OR_A_STUDY = "Or add the results to a `bo.Study`, which scales them, and use its `posterior()`."


def check_scaled(target: Target, data: Data, layout: Layout) -> None:
    """Raise if a model of the zoo gets data in other units, also from inside a user's model."""
    if not target.sites.unit_cube or not data.observed.any():
        return
    x, again = np.asarray(_inputs(target, data))[:, data.observed]
    if np.array_equal(x, again):  # else they are features that the user's model learns
        is_named = layout.names and np.array_equal(x, data.rows.x[data.observed])
        for name, column in zip(layout.names if is_named else range(x.shape[1]), x.T, strict=True):
            if column.min() < -_MARGIN or column.max() > 1 + _MARGIN or _is_narrow(column):
                raise ValueError(
                    f"The model's priors are for inputs that span [0, 1], but column {name!r} runs "
                    f"from {column.min():g} to {column.max():g}. Scale each number, here and in "
                    "`predict`, as `(x - low) / (high - low)`, and give each option of a choice a "
                    f"column of 0 and 1. {_OR_A_STUDY}"
                )
    y = data.rows.y[data.observed]
    if not target.sites.counts and (np.sqrt(np.mean(y**2)) > _LARGEST_RESULTS or _is_narrow(y)):
        raise ValueError(
            f"The model's priors are for standardised results, but y runs from {y.min():g} to "
            f"{y.max():g}. Pass `(y - y.mean()) / y.std()`. {_OR_A_STUDY}"
        )


def _is_narrow(numbers: np.ndarray) -> bool:
    return len(np.unique(numbers)) >= _ENOUGH and bool(np.ptp(numbers) < _LEAST_RANGE)


@rare_program
def _inputs(target: Target, data: Data) -> Array:
    """What the zoo's model gets as x, under two draws from the prior."""

    def under(key: Array) -> Array:
        inputs: Array = target.prior_trace(key, data.rows)[target.sites.y]["infer"][UNIT_CUBE]
        return inputs

    return jax.vmap(under)(jax.random.split(jax.random.key(0)))
