"""Parameters and their columns. A number has one column, and a choice has one for each option."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpyro.primitives import Messenger

Columns = tuple[int, ...] | None
"""The parameter of each column, such as `(0, 1, 1, 2)`; None if each has one."""

# A choice's lengthscale over a number's. Part of model format 1: a saved `Banner` depends on it.
CHOICE_STRETCH = 3.5


def count_parameters(x: Array, columns: Columns) -> int:
    """The number of parameters, d. A choice is one parameter with a column for each option.

    Args:
        x: The points, `(n, columns)`.
        columns: The parameter of each column; None if each has one.
    """
    return x.shape[1] if columns is None else max(columns) + 1


def by_column(lengthscale: ArrayLike, columns: Columns) -> Array:
    """Spread one lengthscale a parameter over its columns.

    Two options of a choice are sqrt(2) apart, and two random numbers 0.4, so a choice's
    lengthscale is multiplied by 3.5 to let one prior suit both.

    Args:
        lengthscale: One a parameter.
        columns: The parameter of each column; None if each has one.
    """
    each = jnp.asarray(lengthscale)
    if columns is not None and each.shape != (max(columns) + 1,):  # JAX would clamp the index
        raise ValueError(
            f"Expected one lengthscale for each of {max(columns) + 1} parameters, but got shape "
            f"{each.shape}."
        )
    if isinstance(owner := owners(columns), slice):
        return each
    return each[owner] * np.where(np.bincount(owner)[owner] > 1, CHOICE_STRETCH, 1.0)


def owners(columns: Columns) -> np.ndarray | slice:
    """The index that takes one number a parameter to one a column. A slice compiles to nothing.

    Args:
        columns: The parameter of each column; None if each has one.
    """
    is_plain = columns is None or tuple(columns) == tuple(range(len(columns)))
    return slice(None) if is_plain else np.array(columns)


class ByParameter(Messenger):
    """Inside `with ByParameter():`, ArviZ labels every vector site with the parameters' names.

    Only a model for a fixed number of parameters needs it. In any other, such axes are found.
    """

    def process_message(self, msg: dict[str, Any]) -> None:
        msg["infer"] = {"event_dims": ["parameter"], **(msg.get("infer") or {})}
