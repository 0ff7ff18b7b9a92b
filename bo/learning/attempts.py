"""Try one choice of settings: train a network with them, and measure it on the held-out tasks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.validation import unexplained_share
from bayeszoo.bo.space import Floats
from bayeszoo.inference import TrainingSettings
from bayeszoo.inference.meta.calibration import Calibrated, calibrate, cautious_model
from bayeszoo.inference.meta.new_tasks import adapt
from bayeszoo.inference.meta.tasks import HeldOut, Partition
from bayeszoo.inference.meta.training import Weights, train
from bayeszoo.models.past_tasks import PastTasks

FAILED_ROW_ERROR = 1.0  # a hidden row whose prediction is NaN counts as this far off


class Attempt(NamedTuple):
    """One trained network, and how it does on the held-out tasks.

    Args:
        settings: What it was trained with.
        weights: The network, and the training tasks' vectors.
        held: The held-out tasks, under its scaling.
        z: Their vectors, `(tasks, latent_dim)`.
        before: Its predictions for them before any result, `(tasks, rows)`.
        error: The root mean square error on their hidden rows, in scaled units.
        unexplained: The `unexplained_share` on those rows.
        comparable: The same in standard scores, to compare with another scaling.
    """

    settings: TrainingSettings
    weights: Weights
    held: HeldOut
    z: Floats
    before: Floats
    error: float
    unexplained: float
    comparable: float

    @property
    def scaling(self) -> str:
        """The kind of scaling that it was trained under."""
        return str(self.settings.scaling)


@dataclass(frozen=True)
class Trainer:
    """Makes attempts on one corpus, which must have held-out tasks.

    Args:
        corpus: The tasks.
        rng: Drives every training run, in turn.
    """

    corpus: Corpus
    rng: np.random.Generator

    def attempt(self, settings: TrainingSettings, share: float = 1.0) -> Attempt:
        """Train without the held-out tasks, and predict those.

        Args:
            settings: With no choice left open.
            share: The share of the other tasks to train on; at least two are used.
        """
        corpus, kind = self.corpus, str(settings.scaling)
        scaled = corpus.scaled(kind)
        tasks, held = list(scaled.training), HeldOut.of(scaled.held_out, corpus.hidden)
        # Fixed seeds give every attempt the same tasks and noise, so only the settings differ.
        used = np.flatnonzero([len(task.y) for task in tasks])
        for index in np.random.default_rng(0).permutation(used)[max(int(share * len(used)), 2) :]:
            tasks[index] = tasks[index].first(0)
        noise = np.random.default_rng(0).standard_normal((len(held.y), settings.latent_dim or 0))

        weights = train(tasks, settings, self.rng)
        z, before, after = jax.device_get(adapt(weights.network, held, noise))
        errors = np.nan_to_num(after - held.y, nan=FAILED_ROW_ERROR)[held.hidden]
        unexplained = comparable = unexplained_share(corpus, kind, after)
        if kind == "ranks":
            comparable = unexplained_share(corpus, kind, after, comparable=True)
        error = float(np.sqrt(np.mean(errors**2)))
        return Attempt(settings, weights, held, z, before, error, unexplained, comparable)

    def calibrated(
        self,
        attempt: Attempt,
        partition: Partition | None = None,
        past: PastTasks | None = None,
        *,
        shown_only: bool = False,
    ) -> Calibrated:
        """The attempt's model, with its scales fitted to the held-out tasks.

        Args:
            attempt: Gives the network and the tasks' vectors.
            partition: The residual's groups, if it is additive.
            past: The surfaces of the tasks that it was trained on, if they are to join it.
            shown_only: Whether to keep the hidden rows out of the fit.
        """
        corpus = self.corpus
        model = cautious_model(attempt.weights.network, attempt.settings, corpus.num_parameters)
        held = attempt.held.without_hidden() if shown_only else attempt.held
        model = replace(model, past=past)
        return calibrate(model, held, attempt.z, attempt.error, corpus.columns, partition)
