"""From the columns of a new space to those that a model learned on."""

from typing import NamedTuple

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models.network import AnyArray

# So far beyond what the history covers, in its columns, the novelty has nearly reached 1.
_NOVEL_FROM = 0.5


class Axes(NamedTuple):
    """Some columns of numbers. A column is `(value - start) / width`, or that of the logarithm."""

    places: AnyArray
    start: AnyArray
    width: AnyArray
    log: AnyArray


class Lookup(NamedTuple):
    """What each value of a parameter with few values means for the learned columns.

    Attributes:
        places: The parameter's columns.
        rows: Those columns at each value.
        gives: For each value, the learned columns; NaN in those that it says nothing of.
        is_new: For each value, whether the history knows nothing of it.
    """

    places: AnyArray
    rows: AnyArray
    gives: AnyArray
    is_new: AnyArray


class Matching(NamedTuple):
    """A map between two encodings. `LearnedModel.for_space` makes one, by the parameters' names.

    Attributes:
        held: The learned columns, where nothing below says more.
        unknown: For each learned parameter that is neither searched nor held, what its ends or its
            options add to those columns. The site `unknown_NAME` mixes them.
        ours: The new space's columns of the numbers that both spaces have.
        theirs: The learned columns of those.
        lookups: For the other parameters that both have, and for those that switch numbers off.
        covered: The least and the greatest of each learned column in the history.
        saturates: Whether each learned column's effect levels off beyond that, so nothing is new.
        unseen: The new space's columns of the parameters that the history did not vary.
    """

    held: AnyArray
    unknown: dict[str, AnyArray]
    ours: Axes
    theirs: Axes
    lookups: tuple[Lookup, ...]
    covered: AnyArray
    saturates: AnyArray
    unseen: AnyArray

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """The learned columns, within what the history covers, and each point's novelty.

        Args:
            x: The points, `(n, columns)`.
        """
        x, held = jnp.asarray(x), jnp.asarray(self.held)
        for name, corners in self.unknown.items():
            shares = numpyro.sample(f"unknown_{name}", dist.Dirichlet(jnp.ones(len(corners))))
            held = held + shares @ corners
        u = jnp.tile(held, (len(x), 1)).at[:, self.theirs.places].set(self._numbers(x))
        is_new = jnp.zeros(len(x))
        for places, rows, gives, new in self.lookups:
            row = jnp.argmin(jnp.sum(rows**2, axis=1) - 2 * x[:, places] @ rows.T, axis=1)
            given = jnp.asarray(gives)[row]
            u, is_new = jnp.where(jnp.isnan(given), u, given), is_new + jnp.asarray(new)[row]
        inside = jnp.clip(u, *self.covered)
        beyond = jnp.sum(jnp.where(self.saturates, 0, jnp.abs(u - inside)), axis=1)
        return inside, jnp.tanh(2 * (beyond / _NOVEL_FROM + is_new))

    def _numbers(self, x: Array) -> Array:
        """A logarithmic scale has no place for 0, which counts as its lower end."""
        ours, theirs = self.ours, self.theirs
        values = ours.start + ours.width * x[:, ours.places]
        values = jnp.where(ours.log, jnp.exp(jnp.where(ours.log, values, 0)), values)
        logs = jnp.where(values > 0, jnp.log(jnp.where(values > 0, values, 1)), theirs.start)
        return (jnp.where(theirs.log, logs, values) - theirs.start) / theirs.width
