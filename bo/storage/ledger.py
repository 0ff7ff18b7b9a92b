"""The trials of a study, in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayeszoo.bo.storage.interrupts import uninterrupted
from bayeszoo.bo.trial import Trial, Wanted, all_marked


class Ledger:
    """Numbered trials, and named attachments such as the chain state."""

    def __init__(self) -> None:
        self._trials: list[Trial] = []
        self._attachments: dict[str, bytes] = {}
        self._lock = threading.RLock()
        self._wanted: Wanted | None = None

    def __str__(self) -> str:
        return "the study"

    def want(self, wanted: Wanted) -> None:
        """From now on, its trials know what is wanted of their outcomes."""
        with self._lock:
            self._wanted, self._trials = wanted, all_marked(self._trials, wanted)

    def trials(self) -> list[Trial]:
        """Every trial, by number."""
        with self._lock:
            return list(self._trials)

    def attachment(self, name: str) -> bytes | None:
        """The content stored under `name`, if any."""
        return self._attachments.get(name)

    @contextmanager
    def change(self) -> Iterator["Change"]:
        """Hold the lock while the caller reads and writes. All is kept, or none of it."""
        with uninterrupted(), self._lock:
            change = Change(self.trials())
            yield change
            self._attachments |= change.attachments
            self._trials = self._marked(change.trials)

    def _marked(self, trials: list[Trial]) -> list[Trial]:
        if self._wanted is None:
            return trials
        return all_marked(trials, self._trials[0].wanted if self._trials else self._wanted)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())


class Change:
    """One transaction: the trials as they stand, and what has been written so far."""

    def __init__(self, trials: list[Trial]) -> None:
        self.trials = trials
        self.written: list[Trial] = []
        self.attachments: dict[str, bytes] = {}

    def put(self, trial: Trial) -> None:
        """Replace the trial of that number, or append the next one."""
        self.trials[trial.number : trial.number + 1] = [trial]
        self.written.append(trial)
