"""The results at each point together, and the noise that they show without a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.trial import Trial


class Replicates(NamedTuple):
    """One row for each point, and one column for each objective.

    Attributes:
        trials: For each point, the one whose results lie nearest to their means.
        means: Of its results.
        errors: Of those means. An objective's are 0 unless a noise was told, or replicates differ.
    """

    trials: list[Trial]
    means: Floats
    errors: Floats

    @classmethod
    def of(cls, trials: Sequence[Trial], objectives: Sequence[str]) -> "Replicates":
        """Of at least one trial. All have finite results."""
        keys = [identity(sorted(trial.params.items()), exact=True) for trial in trials]
        _, points, counts = np.unique(keys, return_inverse=True, return_counts=True)
        told = np.array([[trial.outcomes[name] for name in objectives] for trial in trials], float)
        first = told[np.unique(points, return_index=True)[1]]
        means = first + np.transpose(
            [np.bincount(points, c) / counts for c in (told - first[points]).T]
        )
        squares = (told - means[points]) ** 2
        pooled = squares.sum(axis=0) / max(len(trials) - len(counts), 1)
        known = [[t.noises[name] ** 2 for t in trials if name in t.noises] for name in objectives]
        variances = np.maximum(pooled, [np.mean(each or 0.0) for each in known])
        misses = np.sum(squares / np.maximum(variances, 1e-300), axis=1)
        nearest = {points[row]: trials[row] for row in np.argsort(-misses, kind="stable")}
        chosen = [nearest[point] for point in range(len(counts))]
        order = np.argsort([trial.number for trial in chosen])
        errors = np.sqrt(variances / counts[:, None])
        return cls([chosen[point] for point in order], means[order], errors[order])
