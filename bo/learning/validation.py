"""Score a model by its predictions of the held-out tasks' hidden rows."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from scipy.stats import norm

from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.scaling import TAIL
from bayeszoo.bo.learning.splits import MOST_HELD_OUT_ROWS
from bayeszoo.bo.scaling.maps import standard
from bayeszoo.bo.space import Floats
from bayeszoo.inference.beliefs.observations import Observations
from bayeszoo.inference.meta.pooling import predict_alone
from bayeszoo.inference.meta.tasks import HeldOut, ScaledTask

MOST_UNEXPLAINED = 4.0  # one task's unexplained share counts as at most this
DROP_WORST_ONE_IN = 12  # the worst one in so many tasks is left out of that share
SHOWN_ROWS = (1, 2, 4, 8, 16, 1, 2, 4, 8, 16)  # rows shown of each task whose likelihood is scored
SCORING_DRAWS = 16  # posterior draws on each


def unexplained_share(
    corpus: Corpus, kind: str, predictions: Floats, *, comparable: bool = False
) -> float:
    """The share of a held-out task's variance that is left on its hidden rows.

        u = mean over tasks of min(mean of (s(prediction) - s(loss))^2 over hidden rows, 4)

    Here s gives a task's standard scores, or its normal scores under ranks, so that no outlier
    decides. The worst twelfth of the tasks is left out, as the search for a vector can fail.

    Args:
        corpus: Holds the tasks.
        kind: The scaling that the predictions were made under.
        predictions: One row a held-out task, as in `HeldOut`.
        comparable: Whether to use standard scores under ranks too, to compare with other scalings.
    """
    tasks = _scores(corpus, kind, predictions, comparable)
    shares = [np.mean((found - true)[hidden] ** 2) for found, true, hidden in tasks]
    ordered = np.sort(np.fmin(shares, MOST_UNEXPLAINED))  # NaN counts as the cap
    return float(np.mean(ordered[: len(shares) - len(shares) // DROP_WORST_ONE_IN]))


def explained_shares(
    corpus: Corpus, kind: str, before: Floats, after: Floats
) -> tuple[float, float]:
    """The shares of the median task's variance that are explained, before and after its results.

    Each is one minus the squared error over that of guessing the task's mean, on the same rows.

    Args:
        corpus: Holds the tasks.
        kind: The scaling that the predictions were made under.
        before: Those made before any result. All rows judge them, and the level is given.
        after: Those made from the shown rows. The hidden rows judge them.
    """

    def share(errors_and_baselines: Sequence[tuple[float, float]]) -> float:
        errors, baselines = np.transpose(errors_and_baselines)
        with np.errstate(divide="ignore", invalid="ignore"):
            left = np.fmin(errors / baselines, MOST_UNEXPLAINED)  # NaN counts as the cap
        return max(1 - float(np.median(left)), 0.0)

    first = [
        (np.var(found - true), np.var(true)) for found, true, _ in _scores(corpus, kind, before)
    ]
    later = [
        (np.mean((found - true)[hidden] ** 2), np.mean((true.mean() - true)[hidden] ** 2))
        for found, true, hidden in _scores(corpus, kind, after)
    ]
    return share(first), share(later)


def error_ratios(corpus: Corpus, kind: str, predictions: Floats) -> Floats:
    """For each held-out task, the squared error on its hidden rows over that of a GP of its own.

    Args:
        corpus: Holds the tasks.
        kind: The scaling that the predictions were made under.
        predictions: Those made from the shown rows, one row a held-out task.
    """
    ratios, tasks = [], _scores(corpus, kind, predictions)
    for index, (found, true, hidden) in zip(corpus.held_out, tasks, strict=True):
        x = corpus.x[index][: len(hidden)]
        alone = predict_alone(ScaledTask(x[~hidden], true[~hidden]), x, corpus.kernel)
        ours, theirs = (np.mean((each - true)[hidden] ** 2) + 1e-12 for each in (found, alone))
        ratios.append(np.fmin(ours / theirs, MOST_UNEXPLAINED))  # NaN counts as the cap
    return np.array(ratios)


def _scores(
    corpus: Corpus, kind: str, predictions: Floats, comparable: bool = False
) -> Iterator[tuple[Floats, Floats, NDArray[np.bool_]]]:
    """For each held-out task: its rows' predicted and true scores, and which are hidden."""
    for index, predicted, hidden in zip(corpus.held_out, predictions, corpus.hidden, strict=True):
        losses, rows = corpus.losses[index], len(hidden)
        own = corpus.scaled(kind).scaling(losses)
        score = (own if kind == "ranks" and not comparable else standard(losses, TAIL)).forward
        yield score(own.inverse(predicted[:rows])), score(losses[:rows]), hidden


def first_pick(corpus: Corpus, predictions: Floats) -> float:
    """The mean share of a held-out task's rows that beat the one predicted to be best.

    Args:
        corpus: Holds the tasks.
        predictions: One row a held-out task, as in `HeldOut`.
    """
    shares = []
    for index, predicted in zip(corpus.held_out, predictions, strict=True):
        losses = corpus.losses[index][:MOST_HELD_OUT_ROWS]
        shares.append(np.mean(losses < losses[np.argmin(predicted[: len(losses)])]))
    return float(np.mean(shares))


def hidden_log_likelihood(
    surrogate: Surrogate, held: HeldOut, rng: np.random.Generator
) -> tuple[float, float]:
    """How likely the hidden rows are, after sampling on a few shown ones as an ask would.

        mean over tasks and hidden rows of log(mean over draws of N(y; mean, variance))

    Args:
        surrogate: A calibrated model, with its sampler's options.
        held: The tasks. `SHOWN_ROWS` says how many are used, and how much of each.
        rng: Drives the sampler.

    Returns:
        That figure, and the median seconds of sampling one task.
    """
    scores, times, draws = [], [], SCORING_DRAWS
    for index, count in enumerate(SHOWN_ROWS[: len(held.y)]):
        x, y, hidden = held.x[index], held.y[index], held.hidden[index]
        rows = np.flatnonzero(held.shown[index])[:count]
        seen = Observations(x[rows], y[rows])
        sample = partial(surrogate.checked.sample, seen, {}, rng, num_draws=draws)
        if index == 0:  # compile first, so that only sampling is timed
            sample()
        start = time.perf_counter()
        predictive, _ = sample()
        times.append(time.perf_counter() - start)
        mean, variance, noise = predictive.moments(surrogate.checked.rows(x[hidden]))
        densities = norm.logpdf(y[hidden], mean, np.sqrt(variance + noise))
        scores.append(np.mean(logsumexp(densities, axis=0, b=1 / len(mean))))
    return float(np.mean(scores)), float(np.median(times))
