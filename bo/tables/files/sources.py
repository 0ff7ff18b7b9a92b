"""From whatever the caller passed to a flat list of tables, files and studies."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bayeszoo.bo import limits
from bayeszoo.bo.optuna import storages
from bayeszoo.bo.optuna.storages import PastStudy
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.storage.files import is_database, is_study_file
from bayeszoo.bo.storage.settings import read_study
from bayeszoo.bo.tables.files.formats import TableFile
from bayeszoo.bo.tables.files.table import Table, from_frame, from_records
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.trial import Wanted

_TABLES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
_PERHAPS_TABLES = (".txt", ".json")

Source = Table | TableFile | PastStudy


def find_sources(source: object, report: Report, number: int = 1) -> list[Source]:
    """The tables, files and studies in a reader's `source`.

    Args:
        source: As in `read_history`.
        report: Receives a note on each file in a folder that is skipped.
        number: The source's place in a list, by which one without a name is called.
    """
    suffix = f" {number}" if number > 1 else ""
    if isinstance(source, pd.DataFrame | Mapping):  # scikit-learn's cv_results_ is a dictionary
        return [from_frame(pd.DataFrame(source), f"DataFrame{suffix}", f"table{suffix}")]
    if isinstance(source, str) and storages.is_url(source):
        if path := storages.sqlite_path(source):
            return [*_in_database(path)]
        return [*storages.read_url(source)]
    if isinstance(source, str | os.PathLike):
        return _at_path(Path(source).expanduser(), report)
    if storages.is_optuna(source):
        return [*storages.read_object(source)]
    if hasattr(source, "space") and hasattr(source, "objectives") and hasattr(source, "trials"):
        trials = source.trials
        wanted = trials[0].wanted if trials else Wanted(tuple(source.objectives))
        names = f"Study{suffix}", f"study{suffix}"
        study = PastStudy(*names, source.space, source.objectives, wanted, trials, is_ours=True)
        return [study._replace(units=getattr(source, "units", {}))]
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "read"):
        raise ValueError(
            "The source must be a DataFrame, a path, a study, an Optuna storage URL or a list "
            f"of those, but it is a {type(source).__name__}."
        )
    if not (items := list(source)):
        raise ValueError("The list of sources is empty.")
    if all(map(_is_record, items)):
        return [from_records(list(enumerate(items)), f"List{suffix}", f"table{suffix}")]
    found: list[Source] = []
    for item in items:
        found += find_sources(item, report, number + len(found))
    return found


def _at_path(path: Path, report: Report) -> list[Source]:
    if not path.exists():
        beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        raise FileNotFoundError(f"There is no file {path}.{did_you_mean(path.name, beside)}")
    if not path.is_dir():
        return [*_studies_in(path)] or [TableFile(path)]
    found: list[Source] = []
    for file in sorted(path.iterdir()):
        suffix = Path(file.name.lower().removesuffix(".gz")).suffix
        if file.name.startswith((".", "~$")):  # hidden files, and a spreadsheet's locks
            continue
        if stored := _studies_in(file):
            found += stored
        elif file.is_file() and suffix in _TABLES + _PERHAPS_TABLES:
            found.append(TableFile(file, optional=suffix in _PERHAPS_TABLES))
        else:
            report.notes.append(f"Skipped {file}: it is no table or study.")
    if not found:
        raise ValueError(f"The folder {path} holds no CSV, TSV, JSON Lines, xlsx or study.")
    return found


def _studies_in(path: Path) -> list[PastStudy]:
    if is_database(path):
        return _in_database(path)
    return storages.read_journal(path) if storages.is_journal(path) else []


def _in_database(path: Path) -> list[PastStudy]:
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
    if is_study_file(path):
        return [PastStudy(str(path), path.stem, *read_study(path), is_ours=True)]
    return storages.read_database(path)


def _is_record(item: object) -> bool:
    """Whether the item is one row, and no dictionary of whole columns."""
    return isinstance(item, Mapping) and not any(
        isinstance(cell, np.ndarray) and cell.ndim == 1 for cell in item.values()
    )
