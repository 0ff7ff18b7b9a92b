"""Our methods that use no history. JAX loads only when one is built."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayeszoo import bo
from benchmarks.loop import Optimiser, Parameters
from benchmarks.methods.ablations import ABLATIONS
from benchmarks.methods.peers import OptunaStudy


def default(space: Parameters, seed: int, **options: Any) -> Optimiser:
    return bo.Study(space, seed=seed, **options)


def gp(space: Parameters, seed: int, **options: Any) -> Optimiser:
    from bayeszoo import models

    return bo.Study(space, model=models.GP(), seed=seed, **options)


def additive(space: Parameters, seed: int, **options: Any) -> Optimiser:
    return bo.Study(space, model="AdditiveGP", seed=seed, **options)


def saas(space: Parameters, seed: int, **options: Any) -> Optimiser:
    from bayeszoo import models

    return bo.Study(space, model=models.SaasGP(), seed=seed, **options)


def fifty_draws(space: Parameters, seed: int) -> Optimiser:
    """The additive paper's number of sampled models."""
    return bo.Study(space, seed=seed, num_draws=50)


def through_optuna(space: Parameters, seed: int) -> Optimiser:
    from bayeszoo.bo.optuna import Sampler

    return OptunaStudy(space, Sampler(seed=seed))


def fixed_partition(space: Parameters, seed: int, labels: Sequence[int]) -> Optimiser:
    """An additive GP in which parameters with equal labels form a group."""
    from bayeszoo import models

    return bo.Study(space, model=models.AdditiveGP(partition=tuple(labels)), seed=seed)


def one_group(space: Parameters, seed: int) -> Optimiser:
    return fixed_partition(space, seed, [0] * len(space))


def random_partition(space: Parameters, seed: int) -> Optimiser:
    """A partition that is drawn uniformly, blind to the results, and kept for the whole run."""
    return fixed_partition(space, seed, uniform_partition(len(space), np.random.default_rng(seed)))


def uniform_partition(size: int, rng: np.random.Generator) -> list[int]:
    """Stam's method: draw k with weight k^size / k!, and throw the inputs into k urns."""
    urns = np.arange(1, 4 * size + 20)
    log_weights = size * np.log(urns) - np.cumsum(np.log(urns))
    count = urns[np.argmax(log_weights + rng.gumbel(size=len(urns)))]
    return [int(label) for label in rng.integers(count, size=size)]


COLD = {
    "default": default,
    "additive": additive,
    "gp": gp,
    "saas": saas,
    "draws_50": fifty_draws,
    "one_group": one_group,
    "random_partition": random_partition,
    "optuna_sampler": through_optuna,
    **ABLATIONS,
}
