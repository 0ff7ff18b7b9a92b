"""Past tasks as arrays, which is all that meta-training knows of a history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Partition = NDArray[np.int_]  # one group label for each parameter

_ROW_MULTIPLE = 32  # tasks are padded to a multiple of this, so that few shapes are compiled


class ScaledTask(NamedTuple):
    """A past task as a model sees it.

    Args:
        x: Its points in the unit cube, `(rows, columns)`.
        y: Their scaled losses, `(rows,)`.
    """

    x: Floats
    y: Floats

    def first(self, rows: int) -> "ScaledTask":
        """The task with its first rows alone.

        Args:
            rows: The most rows to keep; 0 gives an empty task.
        """
        return ScaledTask(self.x[:rows], self.y[:rows])


class HeldOut(NamedTuple):
    """The held-out tasks, padded to one length. A row is shown, or hidden, or else padding.

    Args:
        x: The points, `(tasks, rows, columns)`.
        y: Their scaled losses, `(tasks, rows)`.
        shown: The rows from which a task is inferred, `(tasks, rows)`.
        hidden: The rows on which that is judged, `(tasks, rows)`.
    """

    x: Floats
    y: Floats
    shown: NDArray[np.bool_]
    hidden: NDArray[np.bool_]

    @classmethod
    def of(cls, tasks: Sequence[ScaledTask], masks: Sequence[NDArray[np.bool_]] = ()) -> "HeldOut":
        """Pad each task with copies of its first row.

        Args:
            tasks: At least one, none of them empty.
            masks: The hidden rows of each; by default all rows are shown.
        """
        sizes = np.array([len(task.y) for task in tasks])
        index = np.arange(_ROW_MULTIPLE * -(-sizes.max() // _ROW_MULTIPLE))
        real = index < sizes[:, None]
        rows = np.where(real, index, 0)
        x = np.stack([task.x[own] for task, own in zip(tasks, rows, strict=True)])
        y = np.stack([task.y[own] for task, own in zip(tasks, rows, strict=True)])
        hidden = np.zeros_like(real)
        for row, mask in zip(hidden, masks, strict=False):
            row[: len(mask)] = mask
        return cls(x, y, real & ~hidden, hidden)

    def without_hidden(self) -> "HeldOut":
        """The same tasks, with their hidden rows turned into padding."""
        return self._replace(hidden=np.zeros_like(self.hidden))
