"""Our own studies and Optuna's. Their trials are typed, so only the names need matching."""

import math
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bayeszoo.bo import limits
from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Choice, Parameter, Params, Space
from bayeszoo.bo.storage.files import is_study_file, sqlite_uri
from bayeszoo.bo.storage.settings import read_study
from bayeszoo.bo.tables.cells import EMPTY, folded, number_value, readings
from bayeszoo.bo.tables.copies import read_original
from bayeszoo.bo.tables.distributions import infer_space, parameter_from_distribution
from bayeszoo.bo.tables.extras import require
from bayeszoo.bo.tables.header import TIMES, Header, Layout, Request, noise_headers
from bayeszoo.bo.tables.optuna_trials import (
    optuna_constraints,
    optuna_curve,
    optuna_objectives,
    reports_instances,
)
from bayeszoo.bo.tables.points import Row, RowReader, Status, Unrelated
from bayeszoo.bo.tables.report import Report, counted
from bayeszoo.bo.tables.union import widest
from bayeszoo.bo.trial import UNNAMED, Trial

if TYPE_CHECKING:
    from optuna import Study as OptunaStudy
    from optuna.storages import BaseStorage
    from optuna.trial import FrozenTrial

_JOURNAL_START = b'{"op_code":'
_OPTUNA_TABLES = {"studies", "trials", "version_info", "alembic_version"}
# By a trial's state, ours or Optuna's. A trial in any other state is left out.
_STATUS: dict[str, Status] = {
    "complete": "complete",
    "stopped": "stopped",
    "pruned": "stopped",
    "failed": "failed",
    "fail": "failed",
    "pending": "blank",
    "queued": "blank",
}


class PastTrial(NamedTuple):
    """A trial of either kind of study. `extra` holds its noise and constraints, by column name."""

    number: int
    params: Params
    state: str
    values: Mapping[str, float]
    extra: dict[str, float | None]
    info: Mapping[str, object] | None
    times: Mapping[str, datetime]
    curve: Mapping[float, float]
    fault: str = ""  # why it must be left out, whatever its state


class PastStudy(NamedTuple):
    """A study of either kind. `origin`, `name` and `container` are as in `RowReader`."""

    origin: str
    name: str
    space: Space | None  # an Optuna study without trials has none
    objectives: Objectives
    trials: list[PastTrial]
    container: str = ""

    def own_names(self, wanted: Sequence[str]) -> list[str]:
        """Its objectives that those names stand for. One alone serves under any name."""
        names = list(self.objectives)
        if len(names) == len(wanted) == 1:
            return names
        if len(wanted) > 1 and names == [f"values_{index}" for index in range(len(wanted))]:
            return list(wanted) if set(wanted) == set(names) else names  # Optuna's go by position
        spellings = {
            folded(spelling): name
            for index, name in enumerate(names)
            for spelling in (index, f"values_{index}", f"values_{name}", name)
        }
        if all(folded(name) in spellings for name in wanted):
            return [spellings[folded(name)] for name in wanted]
        advice = (
            f"Pass one of {names} as objective=."
            if len(wanted) == 1
            else f"It lacks some of {list(wanted)}."
        )
        raise ValueError(f"{self.origin} has {counted(len(names), 'objective')}. {advice}")


class StudyReader(RowReader):
    """Reads one study, whose space need not be the one that is asked for."""

    how_to_pick = "Pass one study."

    def __init__(self, study: PastStudy, request: Request, report: Report) -> None:
        self._trials = study.trials
        self._names = list(dict.fromkeys(name for trial in study.trials for name in trial.params))
        headers = [Header(name, "parameter", name) for name in self._names]
        layout = Layout(study.origin, headers, self._values, request, roles=["parameter"])
        super().__init__(study.origin, study.name, study.container, layout, request, report)
        if not layout.positions["parameter"]:
            report.notes.append(f"Skipped {study.origin}: it has none of the parameters.")
            raise Unrelated(layout.no_parameter(request.space))
        self._results = study.own_names(request.results)
        if len(study.objectives) == 1 and request.results not in (self._results, [UNNAMED]):
            report.notes.append(f"{study.origin}: a study brings its own results.")

    def __len__(self) -> int:
        return len(self._trials)

    def where(self, index: int, position: int | None = None) -> str:
        place = f"{self.origin}, trial {self._trials[index].number}"
        return place if position is None else f"{place}, parameter {self._names[position]!r}"

    def rows(self) -> Iterator[Row]:
        positions = self.layout.positions["parameter"]
        self._params = {
            name: self._in_space(name, position) for name, position in positions.items()
        }
        told = dict.fromkeys(name for trial in self._trials for name in trial.extra)
        extra_names = list(told) if self.request.extra else []
        for index, trial in enumerate(self._trials):
            status = _STATUS.get(trial.state)
            values = [trial.values.get(name, math.nan) for name in self._results]
            if status == "complete" and all(map(math.isnan, values)):
                status = "failed"
            curve = trial.curve if len(values) == 1 else {}
            is_readable = curve and all(map(math.isfinite, curve.values()))
            if trial.fault or status is None or (status == "stopped" and not is_readable):
                self.report.drop(trial.fault or f"the trial is {trial.state}", self.where(index))
            elif self._keeps(index, status):
                if status == "complete":
                    self._check_fidelity(index)
                extra = {name: trial.extra.get(name) for name in extra_names}
                cells = [None] * len(values) if status in ("blank", "stopped") else values
                point, where = self._point(index), self.where(index)
                records = trial.info, trial.times, curve
                yield Row(point, cells, status, extra, where, (), *records)

    def _values(self, position: int) -> list[object]:
        return [trial.params.get(self._names[position], EMPTY) for trial in self._trials]

    def _in_space(self, name: str, position: int) -> list[object]:
        """The study's values as those of today's parameter, which may be of another kind."""
        parameter, labels = self.request.space[name], self.request.labels[name]
        if isinstance(parameter, Choice):
            return self._options(name, parameter, self._values(position), typed=True)
        values = labels.apply_all(self._values(position))
        return [number_value(value, readings(value).get("."), name, parameter) for value in values]


def from_trials(
    space: Space, objectives: Objectives, trials: Iterable[Trial], origin: str, name: str
) -> PastStudy:
    """One of our studies."""
    return PastStudy(origin, name, space, objectives, [_past(t, objectives) for t in trials])


def _past(trial: Trial, objectives: Objectives) -> PastTrial:
    noise = {h: trial.noises.get(each) for h, each in noise_headers(objectives).items()}
    extra = noise | _named(trial.constraints or {})
    times = {name: time for name in TIMES if (time := getattr(trial, name))}
    records = extra, trial.info, times, trial.curve
    return PastTrial(trial.number, trial.params, trial.state, trial.values, *records)


def from_database(path: Path) -> list[PastStudy]:
    """The studies in an SQLite file, ours or Optuna's."""
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
    if is_study_file(path):
        stored = read_study(path)
        return [from_trials(stored.space, stored.objectives, stored.trials, str(path), path.stem)]
    # Optuna gets a copy, so that nothing it does on opening can touch the user's file.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy.db"
        try:
            _copy_optuna_database(path, copy)
        except sqlite3.Error as error:
            raise ValueError(f"{path} is damaged, or cannot be read: {error}.") from error
        return _from_optuna_database(f"sqlite:///{copy}", str(path))


def _copy_optuna_database(path: Path, copy: Path, mode: str = "ro") -> None:
    try:
        with closing(sqlite3.connect(sqlite_uri(path, f"mode={mode}"), uri=True)) as db:
            db.execute("BEGIN")  # or `backup` may wait for a writer, with no end and no Ctrl-C
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if not tables >= _OPTUNA_TABLES:
                raise ValueError(
                    f"{path} is neither a bayeszoo study nor an Optuna database. "
                    "Export a table with one row for each trial."
                )
            with closing(sqlite3.connect(copy)) as target:
                db.backup(target)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK or mode != "ro":
            raise
        # Its writer was killed, so nobody holds a lock. The unfinished change is undone in a copy.
        crashed = copy.with_name("crashed.db")
        for suffix in ("-journal", ""):
            shutil.copyfile(f"{path.resolve()}{suffix}", f"{crashed}{suffix}")
        _copy_optuna_database(crashed, copy, "rw")


def is_journal(path: Path) -> bool:
    """Whether a file, which is no database, is the log of Optuna's `JournalStorage`."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_JOURNAL_START)) == _JOURNAL_START


def from_journal(path: Path) -> list[PastStudy]:
    """The studies in such a log."""
    optuna = require("optuna", "optuna", f"Reading {path}")
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, f"bytes in {path}")
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, Path(folder, "copy.log"))
        try:
            storage = optuna.storages.JournalStorage(
                optuna.storages.journal.JournalFileBackend(str(copy))
            )
        except Exception as error:  # it replays the log, and passes on whatever that raises
            raise ValueError(f"{path} is a damaged Optuna journal: {error!r}.") from error
        return from_optuna_storage(storage, str(path))


def from_optuna_study(study: "OptunaStudy", container: str = "") -> PastStudy:
    """One Optuna study. A copy of one of ours is that study, and what Optuna has run since."""
    origin = f"{container}{', ' if container else ''}Optuna study {study.study_name!r}"
    require("optuna", "optuna", f"Reading {origin}")
    trials = study.get_trials(deepcopy=False)
    space, objectives, ours = read_original(study, trials) or (None, optuna_objectives(study), {})
    theirs = [trial for trial in trials if trial.number not in ours]
    has_curves = not reports_instances(study, theirs)
    past = [
        _past(ours[trial.number], objectives)
        if trial.number in ours
        else _past_of_optuna(trial, objectives, has_curves)
        for trial in trials
    ]
    if space is not None:
        space = _widened(space, [trial for trial in theirs if trial.state.is_finished()])
    elif any(trial.distributions for trial in trials):
        space = infer_space(trials)
    return PastStudy(origin, study.study_name, space, objectives, past, container)


def _past_of_optuna(trial: "FrozenTrial", objectives: Objectives, has_curves: bool) -> PastTrial:
    values = dict(zip(objectives, trial.values or (), strict=False))
    pairs = zip(TIMES, (trial.datetime_start, trial.datetime_complete), strict=True)
    times = {name: time.astimezone(UTC) for name, time in pairs if time}
    state, fault = trial.state.name.lower(), ""
    if state == "pruned" and not has_curves:
        fault = "the trial is pruned, and its steps are no learning curve"
    elif values and any(objective.target is not None for objective in objectives.values()):
        fault = "Optuna ran it, and has only its distance from the target"
    curve = optuna_curve(trial) if has_curves else {}
    extra = _named(optuna_constraints(trial))
    return PastTrial(trial.number, trial.params, state, values, extra, None, times, curve, fault)


def _widened(space: Space, trials: Sequence["FrozenTrial"]) -> Space:
    """With the parameters and the values that those trials have, and it lacks."""
    parameters = dict(space)
    for trial in trials:
        for name, value in trial.params.items():
            known = parameters.get(name)
            if known is None or not (known.contains(value) or _is_text_of(value, known)):
                asked = parameter_from_distribution(trial.distributions[name])
                parameters[name] = widest(name, known or asked, asked)
    return Space(parameters)


def _is_text_of(value: object, parameter: Parameter) -> bool:
    """Optuna has an option such as a tuple as text."""
    return isinstance(parameter, Choice) and any(value == str(o) for o in parameter.options)


def from_optuna_storage(storage: "BaseStorage", origin: str) -> list[PastStudy]:
    """Every study in an Optuna storage."""
    optuna = require("optuna", "optuna", f"Reading {origin}")
    if not (names := optuna.get_all_study_names(storage)):
        raise ValueError(f"{origin} holds no Optuna study.")
    studies = (optuna.load_study(study_name=name, storage=storage) for name in names)
    return [from_optuna_study(study, origin) for study in studies]


def from_url(url: str) -> list[PastStudy]:
    """Every study at an Optuna storage URL."""
    scheme = url.partition("://")[0]
    if scheme.lower() in ("http", "https", "ftp", "s3", "gs", "file"):
        raise ValueError(f"Cannot read from a {scheme}:// address. Pass the path of a local file.")
    require("optuna", "optuna", "Reading an Optuna storage")
    import sqlalchemy  # Optuna depends on it

    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise ValueError(f"The {scheme}:// address is not a valid storage URL.") from None
    if address.get_backend_name() == "sqlite":
        path = Path((address.database or "").removeprefix("file:"))
        if not path.is_file():
            raise FileNotFoundError(f"There is no database at {path}.")
        return from_database(path)
    origin = address.set(query={}).render_as_string(hide_password=True)
    try:
        # Optuna sets up any database that it opens, so look before handing it over.
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.pool.NullPool)
        if not set(sqlalchemy.inspect(engine).get_table_names()) >= _OPTUNA_TABLES:
            raise ValueError(f"{origin} is not an Optuna database.")
        return _from_optuna_database(url, origin)
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise OSError(f"Cannot read {origin}: {error}") from error


def _from_optuna_database(url: str, origin: str) -> list[PastStudy]:
    optuna = require("optuna", "optuna", f"Reading {origin}")
    try:
        storage = optuna.storages.RDBStorage(url, skip_table_creation=True)
        try:
            return from_optuna_storage(storage, origin)
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (RuntimeError, optuna.exceptions.OptunaError) as error:  # such as an older schema
        raise ValueError(f"Cannot read {origin}: {error}") from error


def _named(constraints: Mapping[str, float]) -> dict[str, float | None]:
    return {f"constraint_{name}": value for name, value in constraints.items()}
