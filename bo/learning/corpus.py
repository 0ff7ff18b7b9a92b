"""A history as arrays: tasks in the unit cube, under each scaling, with some held out."""

from functools import cache
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.driver import scaling
from bayeszoo.bo.driver.sentinels import find_sentinels
from bayeszoo.bo.learning.scaling import TAIL, LearnedScaling
from bayeszoo.bo.learning.training import Task
from bayeszoo.bo.learning.validation import MAX_ROWS, HeldOut
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.tables import History
from bayeszoo.bo.trial import sign

_MOST_HELD_OUT = 24


class Scaled(NamedTuple):
    """The corpus under one scaling."""

    scaling: LearnedScaling
    everything: list[Task]
    training: list[Task]  # with the held-out tasks left empty
    held: HeldOut | None


class Corpus:
    """Rows are shuffled, failures count as the worst result, and flat tasks are left out."""

    def __init__(self, history: History, rng: np.random.Generator) -> None:
        encoding = Encoding(history.space)
        self.columns, self.x, self.losses, flat = encoding.owners, [], [], []
        if not self.columns:
            raise ValueError("Every parameter is a constant, so there is nothing to learn.")
        for name, task in history.tasks.items():
            order = rng.permutation(len(task.values))
            losses = sign(history.direction) * np.asarray(task.values, float)[order]
            ordinary = losses[~find_sentinels(losses)]
            if len(np.unique(ordinary)) < 2:
                flat.append(name)
                continue
            self.x.append(encoding.columns(encoding.codes(task.params))[order])
            self.losses.append(np.clip(losses, ordinary.min(), ordinary.max()))
        if not self.x:
            raise ValueError(
                "No past task has two different results, so there is nothing to learn."
            )
        self.notes = [f"Left out {len(flat)} with no two different results: {flat[:5]}."] * bool(
            flat
        )

        large = [index for index in rng.permutation(len(self.x)) if len(self.losses[index]) >= 6]
        wanted = min(max(len(self.x) // 4, 1), _MOST_HELD_OUT) if len(self.x) > 2 else 0
        self.held_out = large[:wanted]
        self.scaled = cache(self._scaled)

    def _scaled(self, kind: str) -> Scaled:
        learned = LearnedScaling(kind, self._pooled(kind), self._typical_spread())
        tasks = [(x, learned(v).forward(v)) for x, v in zip(self.x, self.losses, strict=True)]
        held = [(tasks[i][0][:MAX_ROWS], tasks[i][1][:MAX_ROWS]) for i in self.held_out]
        training = [
            (x[:0], y[:0]) if i in self.held_out else (x, y) for i, (x, y) in enumerate(tasks)
        ]
        return Scaled(learned, tasks, training, HeldOut.of(held) if held else None)

    def unexplained(
        self, scaled: Scaled, predictions: Floats, *, any_level: bool = False, fair: bool = False
    ) -> float:
        """The share of variance left on hidden rows.

        Ranks are measured as ranks, so that no outlier decides; unless `fair` asks for the one
        unit in which all scalings compare.
        """
        assert scaled.held is not None
        errors = []
        for index, guesses, hidden in zip(
            self.held_out, predictions, scaled.held.hidden, strict=True
        ):
            losses = self.losses[index]
            common, own = scaling.standard(losses, TAIL).forward, scaled.scaling(losses)
            if scaled.scaling.kind == "ranks" and not fair:
                common = own.forward
            error = common(own.inverse(guesses[hidden])) - common(losses[np.flatnonzero(hidden)])
            errors.append(min(np.var(error) if any_level else np.mean(error**2), 4.0))
        # Among many tasks, the odd one whose vector was not found must not decide either.
        kept = np.sort(np.nan_to_num(errors, nan=4.0))[: len(errors) - len(errors) // 12]
        return float(np.mean(kept))

    def first_pick(self, predictions: Floats) -> float:
        """The share of a held-out task's rows that beat the one predicted to be best."""
        rows = [self.losses[index][:MAX_ROWS] for index in self.held_out]
        picks = [v[np.argmin(p[: len(v)])] for v, p in zip(rows, predictions, strict=True)]
        return float(np.mean([np.mean(v < pick) for v, pick in zip(rows, picks, strict=True)]))

    def _pooled(self, kind: str) -> scaling.Scaling:
        losses = np.concatenate(self.losses)
        if len(losses) > 256:  # quantiles stand for the rest, in an order that favours none
            losses = np.quantile(losses, np.linspace(0, 1, 257), method="nearest")
        losses = losses[np.argsort(np.arange(len(losses)) * 0.618034 % 1)]
        # A bend would hide how simply the tasks differ, so only wild results are drawn in.
        return (
            scaling.standard(losses, TAIL._replace(ordinary=30))
            if kind == "shared"
            else scaling.ranks(losses)
        )

    def _typical_spread(self) -> float:
        return float(np.median([np.std(losses) for losses in self.losses]))
