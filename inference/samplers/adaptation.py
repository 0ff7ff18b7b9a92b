"""Tuning the step size and the mass matrix from the transitions so far."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.sweep import Metric, Sweep, Transition
from bayeszoo.inference.target.data import take
from bayeszoo.inference.target.target import Draw

_OPTIMISER_STEPS = 25


class Estimates(NamedTuple):
    """The running estimates behind a metric."""

    log_step_size: float
    means: np.ndarray  # (2, size): of the position, and of the gradient
    variances: np.ndarray

    @property
    def metric(self) -> Metric:
        """The inverse mass is sqrt(var(position) / var(gradient)).

        That is exact for a Gaussian from any few draws, however little the chain has moved
        (Seyboldt, Carlson and Carpenter's diagonal estimate).
        """
        return Metric(math.exp(self.log_step_size), np.sqrt(self.variances[0] / self.variances[1]))

    def first(self, size: int) -> "Estimates":
        """For the first so many coordinates."""
        return self._replace(means=self.means[:, :size], variances=self.variances[:, :size])


class Rates(NamedTuple):
    """How much one transition changes the estimates."""

    step_size: float  # the change of its logarithm, per unit of error in the acceptance rate
    mass: float  # the draw's weight in the exponential moving averages


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """Robbins-Monro on the log step size, and moving averages for the mass matrix."""

    target_accept_prob: float = 0.85
    step_size: float = 0.1  # at the start

    def init(self, draw: Draw, variance: np.ndarray) -> Estimates:
        """Estimates for a posterior of about that variance."""
        means = np.stack([draw.position, np.zeros_like(variance)])
        return Estimates(np.log(self.step_size), means, np.stack([variance, 1 / variance]))

    @np.errstate(all="ignore")
    def update(self, estimates: Estimates, transition: Transition, rates: Rates) -> Estimates:
        """The estimates after one more transition."""
        if transition.gradient is None:
            return estimates
        log_step_size, means, variances = estimates
        if rates.mass and np.all(np.abs(transition.gradient) < 1e100):
            offsets = np.stack([transition.draw.position, transition.gradient]) - means
            means = means + rates.mass * offsets
            variances = np.maximum((1 - rates.mass) * (variances + rates.mass * offsets**2), 1e-200)
        error = transition.stats["acceptance_rate"] - self.target_accept_prob
        return Estimates(np.clip(log_step_size + rates.step_size * error, -40, 2), means, variances)


def warm_up(
    density: Density,
    sweep: Sweep,
    adaptation: Adaptation,
    rng: np.random.Generator,
    count: int,
    starts: Draw | None = None,
) -> Iterator[tuple[Draw, Estimates]]:
    """A new chain: yields its start, and its state after each of `count` sweeps.

    The first third tempers the likelihood, as if the results arrived a few at a time, which lets a
    chain leave a poor start. The rates then decay, and the last tenth tunes the step size alone.
    Given `starts`, which are near the posterior already, it takes the best and does not temper.
    """
    draw, variance = sweep.init(density, rng)
    tempered = count // 3
    if starts is not None:
        members = (take(starts, index) for index in range(len(starts.position)))
        draw, tempered = max([draw, *members], key=lambda start: density.value(start, 1.0)), 0
    estimates = adaptation.init(draw, variance)
    yield from _tuned(density, sweep, adaptation, rng, draw, estimates, count, tempered)


def grow(
    density: Density,
    sweep: Sweep,
    adaptation: Adaptation,
    rng: np.random.Generator,
    count: int,
    draw: Draw,
    estimates: Estimates,
) -> Iterator[tuple[Draw, Estimates]]:
    """As `warm_up`, from the state of a chain that has seen only some of the results.

    The posterior has moved by many of its own widths. An optimiser covers that in fewer gradients.
    """
    scale = np.sqrt(estimates.metric.inverse_mass)

    def loss(moved: np.ndarray) -> tuple[float, np.ndarray]:
        lp, slopes = density.with_gradient(
            draw._replace(position=draw.position + scale * moved), 1.0
        )
        return (
            (-lp, -slopes * scale) if np.isfinite(np.append(slopes, lp)).all() else (1e300, moved)
        )

    options = {"maxfun": _OPTIMISER_STEPS, "maxls": 5}
    found = minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B", options=options)
    draw = draw._replace(position=draw.position + scale * found.x)
    means = np.stack([draw.position, np.zeros(len(scale))])
    estimates = Estimates(estimates.log_step_size - math.log(2), means, estimates.variances)
    yield from _tuned(density, sweep, adaptation, rng, draw, estimates, count, 0)


def _tuned(
    density: Density,
    sweep: Sweep,
    adaptation: Adaptation,
    rng: np.random.Generator,
    draw: Draw,
    estimates: Estimates,
    count: int,
    tempered: int,
) -> Iterator[tuple[Draw, Estimates]]:
    weakest = 1 / max(int(np.sum(density.data.real)), 1)
    yield draw, estimates
    for index in range(count):
        inverse_temperature = weakest ** max(1 - index / tempered, 0.0) if tempered else 1.0
        age = max(index - tempered, 0)
        rates = Rates(2 / math.sqrt(4 + age), 1 / (8 + age / 3) if index < 0.9 * count else 0.0)
        transition = sweep.step(density, draw, estimates.metric, rng, inverse_temperature)
        draw, estimates = transition.draw, adaptation.update(estimates, transition, rates)
        yield draw, estimates
