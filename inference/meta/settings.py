"""Everything that can be chosen about meta-training."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.models.network import ACTIVATIONS


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """The options of `bo.learn`. None leaves the choice to the history.

    Args:
        steps: Optimiser steps; by default as many as still help on held-out tasks.
        batch_size: Rows in a step.
        schedule: How the learning rate falls: "polynomial" or "exponential".
        exponent: The polynomial schedule's power; None is 1. The exponential schedule has none.
        learning_rate: At the start.
        final_ratio: The last learning rate over the first.
        latent_dim: The length of a task vector; by default from the history's size.
        embedding_init: Task vectors start at "zeros", or from the "prior".
        embedding_noise: The scale of the noise added to them in the forward pass.
        focus: Trains more often on a task's good rows: the row at the quantile `u^(1 + focus)`
            is drawn, for a uniform u. So 0 treats all rows alike.
        blur: How much of a task's vector is left to the head, which integrates it out exactly.
            More makes sampling easier, and less follows very curved families more closely.
        regulariser: The weight of the terms that make the task vectors look like draws from the
            prior.
        depth: Hidden layers before the features.
        width: Units in each of those.
        num_features: Features, on which the mean and the head are linear.
        activation: "silu", "relu", "tanh", "sigmoid" or "rbf".
        head: Whether a new task gets a Bayesian linear head.
        residual: Whether it gets a residual GP.
        additive: Whether that GP is additive, with groups learned from the past tasks.
        scaling: "shared" by all tasks, or each task's own "ranks" or "standard" scores.
        num_leapfrog: Infer a new task by plain HMC with this many steps, in place of NUTS.
        step_size: Where the step size of NUTS or HMC starts.
        target_accept_prob: What it is tuned towards.
    """

    steps: int | None = None
    batch_size: int = 128
    schedule: str = "polynomial"
    exponent: float | None = 2.0
    learning_rate: float = 8e-3
    final_ratio: float = 1e-3
    latent_dim: int | None = None
    embedding_init: str = "zeros"
    embedding_noise: float | None = None
    focus: float | None = None
    blur: float | None = None
    regulariser: float | None = None
    depth: int = 2
    width: int = 64
    num_features: int = 32
    activation: str = "silu"
    head: bool = True
    residual: bool = True
    additive: bool | None = None
    scaling: str | None = None
    num_leapfrog: int | None = None
    step_size: float = 0.1
    target_accept_prob: float = 0.8

    def __post_init__(self) -> None:
        _check_option("schedule", self.schedule, ("polynomial", "exponential"))
        _check_option("embedding_init", self.embedding_init, ("zeros", "prior"))
        _check_option("activation", self.activation, tuple(ACTIVATIONS))
        if self.scaling is not None:
            _check_option("scaling", self.scaling, ("shared", "ranks", "standard"))
        for name, value in vars(self).items():
            may_be_zero = name in ("regulariser", "embedding_noise", "blur", "focus", "latent_dim")
            if type(value) in (int, float) and not (value > 0 or (value == 0 and may_be_zero)):
                raise ValueError(f"`{name}` must be positive, but it is {value}.")
        if self.target_accept_prob >= 1:
            raise ValueError("`target_accept_prob` must be below 1.")
        if self.additive and not self.residual:
            raise ValueError("It is the residual that is additive, so additive=True needs it.")

    def rate(self, progress: np.ndarray) -> np.ndarray:
        """The learning rate at the progress t.

            polynomial:   learning_rate * (final_ratio + (1 - final_ratio) * (1 - t)^exponent)
            exponential:  learning_rate * final_ratio^t

        Args:
            progress: The share of the steps that is done, from 0 to 1.
        """
        import optax  # only training needs it, and it is slow to import

        first, ratio = self.learning_rate, self.final_ratio
        if self.schedule == "polynomial":
            schedule = optax.polynomial_schedule(first, first * ratio, self.exponent or 1.0, 1)
        elif self.exponent in (None, TrainingSettings.exponent):
            schedule = optax.exponential_decay(first, 1, ratio)
        else:  # refused here and not when made, since a saved model's settings may hold both
            raise ValueError(
                f"The exponential schedule has no `exponent`, but it is {self.exponent}. Leave it "
                'out, or use schedule="polynomial".'
            )
        return np.asarray(schedule(progress))

    @property
    def sampler_options(self) -> dict[str, Any]:
        """The settings that concern the sampler of a new task, by name."""
        names = ("num_leapfrog", "step_size", "target_accept_prob")
        return {name: getattr(self, name) for name in names}


def _check_option(what: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise ValueError(f"The {what} must be one of {list(known)}, but it is {value!r}.")
