"""Priors over the ways to split parameters into groups.

A partition is one integer label for each parameter, numbered in order of first appearance:
`[0, 1, 0, 2]` puts the first and third parameters together.
"""

from functools import cache
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.scipy.special import gammaln
from jax.typing import ArrayLike
from numpy.typing import NDArray


def group_sizes(labels: Array) -> Array:
    """The size of group 0, 1, ..., padded with zeros to one entry a parameter.

    Args:
        labels: Partitions, `(..., d)`.
    """
    return (labels[..., None, :] == np.arange(labels.shape[-1])[:, None]).sum(axis=-1)


def canonical(labels: Array) -> Array:
    """The same partition, numbered in order of first appearance.

    Args:
        labels: Any numbers, `(d,)`. Equal ones make a group.
    """
    firsts = (labels[:, None] == labels).argmax(axis=1)  # methods keep NumPy labels out of JAX
    return ((firsts == np.arange(len(labels))).cumsum() - 1)[firsts]


class _Partitions(dist.constraints.Constraint):
    is_discrete = True
    event_dim = 1

    def __call__(self, labels: Array) -> Array:
        highest = lax.cummax(jnp.asarray(labels), axis=labels.ndim - 1)
        return jnp.all((labels >= 0) & (jnp.diff(highest, prepend=-1) <= 1), axis=-1)

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.zeros_like(prototype)

    def tree_flatten(self) -> tuple[tuple[()], tuple[tuple[()], dict[str, object]]]:
        return (), ((), {})


class PartitionPrior(dist.Distribution):
    """A prior over partitions of `size` parameters. A site with one gets partition moves.

    A subclass needs only `log_prob`, which need not be normalised. Add `sample` for prior
    predictive draws; without it, chains start from uniform partitions.

    Args:
        size: The number of parameters.
    """

    arg_constraints: ClassVar[dict[str, dist.constraints.Constraint]] = {}
    support = _Partitions()

    def __init__(self, size: int) -> None:
        if size < 1:
            raise ValueError(f"A partition needs at least one parameter, but got {size}.")
        super().__init__(event_shape=(size,))


class _Seated(PartitionPrior):
    """A prior that assigns the parameters to groups in turn, like a Chinese restaurant."""

    def seat_log_weights(self, index: Array, members: Array, groups: Array) -> tuple[Array, Array]:
        """Log weights for a parameter to join each group so far, and to open a new one.

        Args:
            index: The parameter to seat.
            members: Whether each group holds each earlier parameter, `(d, d)`.
            groups: The number of groups so far.
        """
        raise NotImplementedError

    def seat_logits(self, index: Array, labels: Array) -> Array:
        """The log weight of each label for a parameter, given those of the earlier ones.

        Args:
            index: The parameter to seat.
            labels: A partition, `(d,)`, of which the entries before `index` count.
        """
        slots = jnp.arange(len(labels))
        members = (labels == slots[:, None]) & (slots < index)
        groups = jnp.sum(members.any(axis=1))
        join, new = self.seat_log_weights(index, members, groups)
        return jnp.where(slots < groups, join, jnp.where(slots == groups, new, -jnp.inf))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Draw partitions, with shape `(*sample_shape, d)`.

        Args:
            key: A JAX random key.
            sample_shape: The shape of the batch of draws.
        """

        def draw(gumbels: Array) -> Array:
            def seat(index: Array, labels: Array) -> Array:
                logits = self.seat_logits(index, labels)
                return labels.at[index].set(jnp.argmax(logits + gumbels[index]))

            return jnp.asarray(lax.fori_loop(0, len(gumbels), seat, jnp.zeros(len(gumbels), int)))

        gumbels = jax.random.gumbel(key, sample_shape + 2 * self.event_shape)
        return jnp.asarray(jnp.vectorize(draw, signature="(d,d)->(d)")(gumbels))


class UniformPartition(_Seated):
    """Every partition is equally likely: `p = 1 / Bell(size)`.

    Args:
        size: The number of parameters.
    """

    by_count: ClassVar[bool] = False

    def seat_log_weights(self, index: Array, members: Array, groups: Array) -> tuple[Array, Array]:
        (size,) = self.event_shape
        completions = jnp.asarray(_log_completions(size, self.by_count))[size - 1 - index]
        return completions[groups], completions[groups + 1]

    def log_prob(self, value: Array) -> Array:
        table = _log_completions(self.event_shape[0], self.by_count)
        return jnp.asarray(table[0] - table[-1, 0])[jnp.max(value, axis=-1) + 1]


class BalancedPartition(UniformPartition):
    """Every number of groups is equally likely, and so is every partition with that number.

        p(a partition with k groups) = 1 / (size * Stirling2(size, k))

    Of ten parameters' 115,975 partitions, one says "all apart" and one "all together". Those
    two are common in practice, and here each gets a tenth of the prior.

    Args:
        size: The number of parameters.
    """

    by_count = True


class ChineseRestaurant(_Seated):
    """A parameter joins a group in proportion to its size, or a new one to `concentration`.

        p = Gamma(alpha) / Gamma(alpha + size) * product over groups g of alpha * Gamma(|g|)

    Args:
        size: The number of parameters.
        concentration: alpha; larger means more groups.
    """

    pytree_data_fields = ("concentration",)

    def __init__(self, size: int, concentration: ArrayLike = 1.0) -> None:
        if isinstance(concentration, int | float) and not concentration > 0:
            raise ValueError(f"The concentration must be positive, but it is {concentration}.")
        self.concentration = jnp.asarray(concentration, float)
        super().__init__(size)

    def seat_log_weights(self, index: Array, members: Array, groups: Array) -> tuple[Array, Array]:
        return jnp.log(jnp.sum(members, axis=1)), jnp.log(self.concentration)

    def log_prob(self, value: Array) -> Array:
        sizes, alpha = group_sizes(jnp.asarray(value)), self.concentration
        terms = jnp.where(sizes > 0, jnp.log(alpha) + gammaln(jnp.maximum(sizes, 1)), 0)
        return jnp.sum(terms, axis=-1) + gammaln(alpha) - gammaln(alpha + self.event_shape[0])


class AffinityPartition(_Seated):
    """Each parameter in turn joins an earlier group, or opens a new one with weight 1.

        weight of i joining g = exp(mean of affinity[i, j] over the members j of g)

    Args:
        affinity: Log odds that two parameters share a group, `(d, d)`.
    """

    pytree_data_fields = ("affinity",)

    def __init__(self, affinity: Array | np.ndarray) -> None:
        self.affinity = jnp.asarray(affinity, float)
        super().__init__(len(affinity))

    def seat_log_weights(self, index: Array, members: Array, groups: Array) -> tuple[Array, Array]:
        return members @ self.affinity[index] / jnp.maximum(members.sum(axis=1), 1), jnp.zeros(())

    def log_prob(self, value: Array) -> Array:
        def one(labels: Array) -> Array:
            order = jnp.arange(len(labels))
            logits = jax.vmap(self.seat_logits, (0, None))(order, labels)
            return jnp.sum(jax.nn.log_softmax(logits)[order, labels])

        return jnp.asarray(jnp.vectorize(one, signature="(d)->()")(value))


@cache
def _log_completions(size: int, by_count: bool) -> NDArray[np.float64]:
    """`[r, k]` sums the weights of the ways to seat r more parameters beside k groups."""
    log_groups = np.append(-np.inf, np.log(np.arange(1, size + 1)))
    table = np.zeros((size + 1, size + 2))
    if by_count:  # k groups weigh one over Stirling's number of the partitions that have k
        stirling = np.append(0.0, np.full(size, -np.inf))
        for _ in range(size):
            stirling = np.logaddexp(log_groups + stirling, np.append(-np.inf, stirling[:-1]))
        table[0, 1:-1] = -stirling[1:]
    for left in range(1, size + 1):
        table[left, :-1] = np.logaddexp(log_groups + table[left - 1, :-1], table[left - 1, 1:])
    return table
