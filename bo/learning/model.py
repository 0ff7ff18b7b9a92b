"""A model learned from a history, with all that a study needs to use it."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeszoo.bo.learning.scaling import LearnedScaling
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import Direction
from bayeszoo.inference.training_settings import TrainingSettings
from bayeszoo.models import Banner


@dataclass(frozen=True)
class LearningReport:
    """How much the history helps, measured on tasks that were held out of training.

    Attributes:
        tasks: How many past tasks were used.
        held_out: How many of them gave the figures; with 0, the figures are None.
        first_pick: The share of a held-out task's rows that beat the row which the model
            would try first. A random pick has about 0.5.
        explained_before: The share of a held-out task's variance that the model explains
            before any of its results, given its level.
        explained_after: The same for a third of its rows, after seeing the others.
        notes: What was chosen, and what was left out.
    """

    tasks: int
    held_out: int
    first_pick: float | None
    explained_before: float | None
    explained_after: float | None
    notes: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"Learned from {self.tasks} past task{'s' * (self.tasks != 1)}."]
        if self.first_pick is None:
            lines.append("That is too little to measure the help, so the model stays cautious.")
        else:
            lines.append(
                f"On {self.held_out} held out, its first pick is beaten by {self.first_pick:.0%} "
                f"of a task's rows (a random one by about 50%). It explains "
                f"{self.explained_before:.0%} of a task's variance before any result, and "
                f"{self.explained_after:.0%} after seeing some."
            )
        return "\n".join([*lines, *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class LearnedModel:
    """What `learn` returns: a NumPyro model like any other, for `Study(space, model=...)`.

    Attributes:
        surrogate: The `models.Banner` that it calls.
        space: The space that it learned on, which defines its columns.
        direction: Which way results get better.
        scaling: How results reach it.
        settings: The settings that were used, with every open choice filled in.
        embeddings: The past tasks' vectors, `(tasks, latent_dim)`.
        report: How much the history helps; print it.
    """

    surrogate: Banner
    space: Space
    direction: Direction
    scaling: LearnedScaling
    settings: TrainingSettings
    embeddings: np.ndarray
    report: LearningReport

    def __call__(self, x: Any, y: Any = None) -> None:
        self.surrogate(x, y, columns=Encoding(self.space).owners)

    def __repr__(self) -> str:
        return f"LearnedModel({self.report.tasks} tasks, {self.direction} over {list(self.space)})"

    @property
    def sampler_options(self) -> dict[str, Any]:
        return self.settings.sampler_options

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically, for `load_model`."""
        from bayeszoo.bo.learning.files import save_model

        save_model(self, path)
