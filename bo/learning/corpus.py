"""A history as arrays: tasks in the unit cube, under each scaling, with some held out."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.learning.history import History
from bayeszoo.bo.learning.history.tasks import find_duplicates
from bayeszoo.bo.learning.scaling import TAIL, LearnedScaling
from bayeszoo.bo.learning.splits import MOST_HELD_OUT_ROWS, split_tasks
from bayeszoo.bo.objective import sole
from bayeszoo.bo.scaling import maps as scaling
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.space import Choice, Floats, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.logic import Mask
from bayeszoo.bo.trial import sign
from bayeszoo.inference.meta.pooling import Kernel, fit_kernel, infer_unrecorded
from bayeszoo.inference.meta.tasks import ScaledTask

POOLED_KNOTS = 257  # the history's pooled scaling is fitted to at most this many quantiles
POOLED_ORDINARY = 30  # a shared scaling is linear up to this many typical heights above the best
ALIKE_TASKS = 12  # it takes this many tasks to show that they share their units
ALIKE = 0.35  # their level and their log spread must vary by less than this

_GOLDEN_RATIO = 0.618034  # its multiples, modulo 1, fill the unit interval evenly from the start


class ScaledCorpus(NamedTuple):
    """The corpus under one scaling.

    Args:
        scaling: That scaling.
        tasks: Every task.
        training: The same, with the held-out tasks and their copies left empty.
        held_out: The held-out tasks, each cut to `MOST_HELD_OUT_ROWS` rows.
    """

    scaling: LearnedScaling
    tasks: list[ScaledTask]
    training: list[ScaledTask]
    held_out: list[ScaledTask]


class Corpus:
    """The tasks to learn from.

    Rows are shuffled, flat tasks are left out, and a sentinel counts as its task's worst result,
    or as its best if it lies in the good direction. What a task did not record is inferred.

    Args:
        history: The past tasks.
        rng: Shuffles the rows, and picks the tasks to hold out.

    Attributes:
        space: The history's, which defines the columns.
        columns: The parameter of each column.
        x: Each task's points in the unit cube.
        losses: Each task's results, with lower better.
        ranked: The tasks in normal scores, with the mean for any value that is not recorded.
        held_out: The positions of the held-out tasks.
        hidden: Which rows of each of those are hidden.
        withheld: The positions of the held-out tasks and of their copies.
        copies: The positions of the tasks that repeat an earlier one.
        unseen: For a choice, the positions of the options that none of the tasks has tried.
        notes: What was left out or not recorded, for the report.
        scaled: Gives the `ScaledCorpus` for "shared", "ranks" or "standard".
    """

    def __init__(self, history: History, rng: np.random.Generator) -> None:
        if not isinstance(history, History):
            raise TypeError(f"learn takes what read_history returns, not {type(history).__name__}.")
        sole(history.objectives, "Pass `history.only(name)`.")
        self.space = history.space
        points = (point for task in history.tasks.values() for point in task.params)
        if self.space.fidelity and all(map(self.space.is_top, points)):  # nothing shows its effect
            self.space = self.space.without_fidelity()
        encoding = Encoding(self.space)
        self.columns = encoding.owners
        if not self.columns:
            raise ValueError("Every parameter is a constant, so there is nothing to learn.")
        self.x: list[Floats] = []
        self.losses: list[Floats] = []
        flat, kept, gaps, present = [], {}, [], []
        for name, task in history.tasks.items():
            order = rng.permutation(len(task.values))
            losses = sign(history.direction) * np.asarray(task.values, float)[order]
            ordinary = losses[~find_sentinels(losses)]
            if len(np.unique(ordinary)) < 2:
                flat.append(name)
                continue
            kept[name] = task
            codes = encoding.codes(task.params)[order]
            is_active = np.transpose([encoding.is_active(each, codes) for each in self.space])
            present.append(~np.isnan(codes))
            gaps.append(is_active & np.isnan(codes))
            self.x.append(encoding.columns(codes))
            self.losses.append(np.clip(losses, ordinary.min(), ordinary.max()))
        if not self.x:
            raise ValueError(
                "No past task has two different results, so there is nothing to learn."
            )
        self.notes: list[str] = []
        if flat:
            self.notes.append(f"Left out {len(flat)} with no two different results: {flat[:5]}.")
        places = {name: place for place, name in enumerate(kept)}
        originals = {places[b]: places[a] for a, b in find_duplicates(history.space, kept)}
        self.copies = set(originals)
        is_setting = [encoding.sources[owner] != self.space.fidelity for owner in self.columns]
        settings = [x * is_setting for x in self.x]
        self.held_out, self.hidden, self.withheld = split_tasks(
            settings, self.losses, originals, rng
        )
        self.unseen = _unseen(self.space, [p for task in kept.values() for p in task.params])
        self.notes += _recorded(encoding, present, gaps)
        self._fill(encoding, present, gaps)
        self.scaled = cache(self._scaled)

    @cached_property
    def kernel(self) -> Kernel:
        """That of the `ranked` tasks."""
        return fit_kernel(self.ranked, self.columns)

    @property
    def num_tasks(self) -> int:
        """The number of tasks, with the held-out ones."""
        return len(self.x)

    @property
    def num_parameters(self) -> int:
        """The number of parameters that vary."""
        return max(self.columns) + 1

    @property
    def median_rows(self) -> float:
        """The median number of rows in a task."""
        return float(np.median([len(losses) for losses in self.losses]))

    @property
    def shares_units(self) -> bool:
        """Whether the tasks are many, and all of about one level and one spread."""
        levels, spreads = np.transpose([(np.mean(each), np.std(each)) for each in self.losses])
        unlike = max(np.std(levels) / np.median(spreads), np.std(np.log(spreads)))
        return self.num_tasks >= ALIKE_TASKS and bool(unlike < ALIKE)

    def _fill(self, encoding: Encoding, present: list[Mask], gaps: list[Mask]) -> None:
        """Give each task one value for each parameter that is active, but that it did not record.

        No training task learns it from a held-out one, and no task from its own hidden rows. A
        parameter that none recorded keeps one value in all, so that it has no effect.
        """
        unknown = []
        for name in encoding.modelled:
            k = encoding.position[name]
            places = encoding.places(name).tolist()
            has, lacks = [mask[:, k] for mask in present], [mask[:, k] for mask in gaps]
            if any(map(np.any, has)) and any(map(np.any, lacks)):
                unknown.append((places, has, lacks))
                values = np.vstack([x[np.ix_(r, places)] for x, r in zip(self.x, has, strict=True)])
                mean = np.clip(values.mean(axis=0), values.min(axis=0), values.max(axis=0))
                for x, rows in zip(self.x, lacks, strict=True):
                    x[np.ix_(rows, places)] = mean
        scores = [scaling.ranks(losses).forward(losses) for losses in self.losses]
        self.ranked = [ScaledTask(x.copy(), y) for x, y in zip(self.x, scores, strict=True)]
        usable = [np.ones(len(y), bool) for y in scores]
        for task, hidden in zip(self.held_out, self.hidden, strict=True):
            usable[task][: len(hidden)] = ~hidden

        def part(task: int, rows: Mask) -> ScaledTask:
            return ScaledTask(self.x[task][rows], scores[task][rows])

        for places, has, lacks in unknown:
            known = [part(t, r) for t, r in enumerate(has) if r.any() and t not in self.withheld]
            tasks = [t for t, rows in enumerate(lacks) if known and rows.any()]
            lacking = [part(t, lacks[t] & usable[t]) for t in tasks]
            found = infer_unrecorded(lacking, known, places, self.kernel) if known else []
            for task, value in zip(tasks, found, strict=True):
                self.x[task][np.ix_(lacks[task], places)] = value

    def _scaled(self, kind: str) -> ScaledCorpus:
        spread = float(np.median([np.std(losses) for losses in self.losses]))
        learned = LearnedScaling(kind, self._pooled(kind), spread)
        tasks = [
            ScaledTask(x, learned(losses).forward(losses))
            for x, losses in zip(self.x, self.losses, strict=True)
        ]
        training = [task.first(0) if i in self.withheld else task for i, task in enumerate(tasks)]
        held_out = [tasks[i].first(MOST_HELD_OUT_ROWS) for i in self.held_out]
        return ScaledCorpus(learned, tasks, training, held_out)

    def _pooled(self, kind: str) -> scaling.Scaling:
        """One scaling for the losses of all tasks together."""
        losses = np.concatenate(self.losses)
        if len(losses) >= POOLED_KNOTS:
            losses = np.quantile(losses, np.linspace(0, 1, POOLED_KNOTS), method="nearest")
        if kind != "shared":
            return scaling.ranks(losses)
        # The standard scaling takes its first losses as typical, so spread those over the whole.
        losses = losses[np.argsort(np.arange(len(losses)) * _GOLDEN_RATIO % 1)]
        # Keep the map linear for all but outliers: tasks that differ linearly then still do.
        return scaling.standard(losses, TAIL._replace(ordinary=POOLED_ORDINARY))


def _recorded(encoding: Encoding, present: list[Mask], gaps: list[Mask]) -> list[str]:
    """Sentences that say how many tasks recorded each parameter."""
    has, lacks = (np.array([mask.any(axis=0) for mask in each]) for each in (present, gaps))
    some, none = [], []
    for name in encoding.modelled:
        k = encoding.position[name]
        if not has[:, k].any():
            none.append(repr(name))
        elif lacks[:, k].any():
            count = np.sum(has[:, k] & ~lacks[:, k])
            some.append(f"{name!r} by {count} of {np.sum(has[:, k] | lacks[:, k])}")
    notes = []
    if some:
        notes.append(f"Recorded by some tasks, and inferred for the others: {', '.join(some)}.")
    if none:
        notes.append(f"Recorded by no task, so left to a new study's results: {', '.join(none)}.")
    return notes or ["Every task recorded every parameter."]


def _unseen(space: Space, points: list[Params]) -> dict[str, list[int]]:
    found = {}
    for name, choice in space.items():
        if isinstance(choice, Choice):
            tried = {choice.code(point[name]) for point in points if name in point}
            found[name] = sorted(set(range(len(choice.options))) - tried)
    return {name: places for name, places in found.items() if places}
