"""Tuning the metric from the curvature that the trajectories meet.

Under a Gaussian of precision H, a move s lowers the gradient by y = H s. So with S and Y the sums
of s s' and y y', the matrix C for which C Y C = S is the covariance, however little the chain has
moved. This is the estimate of nutpie (Seyboldt, Carlson and Carpenter), from every leapfrog step in
place of every draw. The metric so far enters as one more term of both sums.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.hamiltonian import Metric, Trajectory
from bayeszoo.inference.samplers.starts import fixed_size
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target.data import take
from bayeszoo.inference.target.target import Draw

_OPTIMISER_STEPS = 25
# With more coordinates than this, the metric is diagonal. So it is for those of a latent GP.
_MOST_DENSE = 128
# A trajectory tells of a few directions, so a dense metric learns no faster than one of this size.
_FASTEST_DENSE = 50
# A leapfrog step of length e bears a curvature of 4 / e^2. Far beyond that it has hit a wall.
_STEEPEST = 25
# Above this acceptance rate the step size is far too small, and rises quickly.
_ALL_ACCEPTED = 0.99


class Rates(NamedTuple):
    """How much one transition changes the metric."""

    step_size: float  # the change of its logarithm, per unit of error in the acceptance rate
    mass: float  # the transition's weight in each direction, against all the earlier ones


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """Robbins-Monro on the log step size, and the secants above for the mass matrix."""

    target_accept_prob: float = 0.85
    step_size: float = 0.1  # at the start

    def init(self, density: Density, variance: np.ndarray) -> Metric:
        """For a posterior of about that variance."""
        count, scales = fixed_size(density.target), np.sqrt(variance)
        count *= count <= _MOST_DENSE
        return Metric(self.step_size, np.diag(scales[:count]), scales[count:])

    @np.errstate(all="ignore")
    def update(self, metric: Metric, trajectory: Trajectory | None, rates: Rates) -> Metric:
        """The metric after one more transition."""
        if trajectory is None:
            return metric
        error = trajectory.acceptance - self.target_accept_prob
        error += trajectory.acceptance > max(_ALL_ACCEPTED, (1 + self.target_accept_prob) / 2)
        step_size = float(np.clip(metric.step_size * math.exp(rates.step_size * error), 1e-17, 2))
        moves, falls = _balanced(trajectory)
        if not (rates.mass and len(moves)):
            return metric._replace(step_size=step_size)
        count, weight = len(metric.dense), rates.mass * moves.shape[1] / len(moves)
        spread, steepness = (1 + weight * np.sum(a[:, count:] ** 2, 0) for a in (moves, falls))
        root = math.sqrt(weight * min(_FASTEST_DENSE / max(count, 1), 1))
        dense = _refined(metric.dense, root * moves[:, :count], root * falls[:, :count])
        return Metric(step_size, dense, metric.scales * (spread / steepness) ** 0.25)


def _balanced(trajectory: Trajectory) -> tuple[np.ndarray, np.ndarray]:
    """Its finite secants, scaled so that |s| |y| = 1. No one of them then outweighs the others."""
    secants = np.swapaxes(trajectory.secants, 0, 1)
    lengths = np.linalg.norm(secants, axis=2, keepdims=True)
    is_finite = np.all(np.isfinite(lengths) & (lengths > 0), axis=(0, 2))
    (moves, falls), (length, fall) = (secants / lengths)[:, is_finite], lengths[:, is_finite]
    most = min(_STEEPEST / min(trajectory.metric.step_size, 1) ** 2, 1e8)
    root = np.sqrt(np.clip(fall / length, 1 / _STEEPEST, most))
    return moves / root, falls * root


def _refined(root: np.ndarray, moves: np.ndarray, falls: np.ndarray) -> np.ndarray:
    """`root` times the root of C, where C (I + y'y) C = I + s's. It changes only in their span."""
    if not len(root):
        return root
    basis = np.linalg.qr(np.vstack([moves, falls]).T)[0]
    moves, falls, identity = moves @ basis, falls @ basis, np.eye(basis.shape[1])
    lower = np.linalg.cholesky(identity + falls.T @ falls)
    values, vectors = np.linalg.eigh(lower.T @ (identity + moves.T @ moves) @ lower)
    axes, sizes, _ = np.linalg.svd(np.linalg.solve(lower.T, vectors * np.abs(values) ** 0.25))
    return np.asarray(root + (root @ basis @ axes * (sizes - 1)) @ (basis @ axes).T)


def warm_up(
    density: Density,
    sweep: Sweep,
    adaptation: Adaptation,
    rng: np.random.Generator,
    count: int,
    starts: Draw | None = None,
) -> Iterator[tuple[Draw, Metric]]:
    """A new chain: yields its start, and its state after each of `count` sweeps.

    The first third tempers the likelihood, as if the results arrived a few at a time, which lets a
    chain leave a poor start. The rates then decay. Given `starts`, which are near the posterior
    already, it takes the best and does not temper.
    """
    draw, variance = sweep.init(density, rng)
    tempered = count // 3
    if starts is not None:
        members = (take(starts, index) for index in range(len(starts.position)))
        draw, tempered = max([draw, *members], key=lambda start: density.value(start, 1.0)), 0
    metric = adaptation.init(density, variance)
    yield from _tuned(density, sweep, adaptation, rng, draw, metric, count, tempered)


def grow(
    density: Density,
    sweep: Sweep,
    adaptation: Adaptation,
    rng: np.random.Generator,
    count: int,
    draw: Draw,
    metric: Metric,
) -> Iterator[tuple[Draw, Metric]]:
    """As `warm_up`, from the state of a chain that has seen only some of the results.

    The posterior has moved by many of its own widths. An optimiser covers that in fewer gradients.
    """

    def moved(move: np.ndarray) -> Draw:
        return draw._replace(position=draw.position + metric.shift(move))

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        lp, slopes = density.with_gradient(moved(move), 1.0)
        is_finite = np.isfinite(np.append(slopes, lp)).all()
        return (-lp, -metric.force(slopes)) if is_finite else (1e300, move)

    options = {"maxfun": _OPTIMISER_STEPS, "maxls": 5}
    found = minimize(loss, 0 * draw.position, jac=True, method="L-BFGS-B", options=options)
    shorter = metric._replace(step_size=metric.step_size / 2)
    yield from _tuned(density, sweep, adaptation, rng, moved(found.x), shorter, count, 0)


def _tuned(
    density: Density,
    sweep: Sweep,
    adaptation: Adaptation,
    rng: np.random.Generator,
    draw: Draw,
    metric: Metric,
    count: int,
    tempered: int,
) -> Iterator[tuple[Draw, Metric]]:
    weakest = 1 / max(int(np.sum(density.data.real)), 1)
    yield draw, metric
    for index in range(count):
        inverse_temperature = weakest ** max(1 - index / tempered, 0.0) if tempered else 1.0
        age = max(index - tempered, 0)
        rates = Rates(2 / math.sqrt(4 + age), 1 / (8 + age / 2))
        transition = sweep.step(density, draw, metric, rng, inverse_temperature)
        draw, metric = transition.draw, adaptation.update(metric, transition.trajectory, rates)
        yield draw, metric
