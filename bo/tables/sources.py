"""From whatever the caller passed to a list of grids."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.storage.files import is_database
from bayeszoo.bo.tables import studies
from bayeszoo.bo.tables.files import Scorer, read_file
from bayeszoo.bo.tables.grid import Grid, from_frame, from_records
from bayeszoo.bo.tables.report import Report

_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
_PERHAPS_TABLES = (".txt", ".json")
_URL = re.compile(r"[a-zA-Z][\w+]+://")


@dataclass
class Sources:
    """The tables found so far. A file waits unread, since its header is found by the space,
    which may come from a study later in the list.
    """

    objective: str | None
    sheet: str | int | None
    report: Report
    _found: list[Grid | Callable[[Scorer], list[Grid]]] = field(default_factory=list)

    def add(self, source: Any) -> None:
        optuna = sys.modules.get("optuna")  # whoever holds one of its objects has imported it
        number = len(self._found) + 1
        suffix = f" {number}" if number > 1 else ""
        if isinstance(source, pd.DataFrame):
            self._found.append(from_frame(source, f"DataFrame{suffix}", f"table{suffix}"))
        elif isinstance(source, str) and _URL.match(source):
            self._found += studies.from_url(source, self.objective)
        elif isinstance(source, str | os.PathLike):
            self._add_path(Path(source).expanduser())
        elif optuna and isinstance(source, optuna.Study):
            self._found.append(studies.from_optuna_study(source, self.objective))
        elif optuna and isinstance(source, optuna.storages.BaseStorage):
            self._found += studies.from_optuna_storage(source, self.objective, "The storage")
        elif all(hasattr(source, name) for name in ("space", "direction", "trials")):
            facts = source.trials, source.space, source.direction
            self._found.append(studies.from_trials(*facts, f"Study{suffix}", f"study{suffix}"))
        elif isinstance(source, Mapping):  # columns by name, as in scikit-learn's cv_results_
            self.add(pd.DataFrame(source))
        elif (
            isinstance(source, Iterable) and not isinstance(source, bytes) and not _is_open(source)
        ):
            self._add_list(list(source), suffix)
        else:
            raise ValueError(
                "The source must be a DataFrame, a path, a study, an Optuna storage URL or a list "
                f"of those, but it is a {type(source).__name__}."
            )

    def studies(self) -> list[Grid]:
        return [grid for grid in self._found if isinstance(grid, Grid) and grid.is_study]

    def grids(self, score: Scorer) -> Iterator[Grid]:
        for found in self._found:
            yield from [found] if isinstance(found, Grid) else found(score)

    def _add_list(self, items: list[Any], suffix: str) -> None:
        if not items:
            raise ValueError("The list of sources is empty.")
        if all(isinstance(item, Mapping) and not _holds_columns(item) for item in items):
            origin, name = f"List{suffix}", f"table{suffix}"
            self._found.append(from_records(items, range(len(items)), origin, name))
        else:
            for item in items:
                self.add(item)

    def _add_path(self, path: Path) -> None:
        if not path.exists():
            beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
            raise FileNotFoundError(f"There is no file {path}.{did_you_mean(path.name, beside)}")
        if path.is_dir():
            self._add_folder(path)
        elif is_database(path):
            self._found += studies.from_database(path, self.objective)
        else:
            self._found.append(lambda score: read_file(path, score, self.sheet))

    def _add_folder(self, folder: Path) -> None:
        before = len(self._found)
        for path in sorted(folder.iterdir()):
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            if path.name.startswith((".", "~$")):  # hidden files, and a spreadsheet's locks
                continue
            if path.is_file() and (suffix in _TABLES or is_database(path)):
                self._add_path(path)
            elif path.is_file() and suffix in _PERHAPS_TABLES:
                self._found.append(partial(self._if_table, path))
            else:
                self.report.notes.append(f"Skipped {path}: it is no table or study.")
        if len(self._found) == before:
            raise ValueError(f"The folder {folder} holds no CSV, TSV, JSON Lines, xlsx or study.")

    def _if_table(self, path: Path, score: Scorer) -> list[Grid]:
        try:
            grids = read_file(path, score, self.sheet)
        except ValueError as error:
            self.report.notes.append(f"Skipped: {error}")
            return []
        for grid in grids:
            grid.optional = True
        return grids


def _holds_columns(item: Mapping[Any, Any]) -> bool:
    return any(np.ndim(cell) == 1 for cell in item.values() if isinstance(cell, np.ndarray))


def _is_open(source: Any) -> bool:
    return hasattr(source, "read")
