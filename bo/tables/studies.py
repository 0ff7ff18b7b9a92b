"""Studies, ours or Optuna's. Their trials are typed, so only the names need matching."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Choice, Space
from bayeszoo.bo.tables.cells import EMPTY, folded, number_value, readings
from bayeszoo.bo.tables.header import TIMES, Header, Layout, Request, noise_headers
from bayeszoo.bo.tables.points import Row, RowReader, Status, Unrelated
from bayeszoo.bo.tables.report import Report, counted
from bayeszoo.bo.trial import UNNAMED, Trial, Wanted

# By a trial's state. A dropped trial is left out.
_STATUS: dict[str, Status] = {
    "complete": "complete",
    "stopped": "stopped",
    "failed": "failed",
    "pending": "blank",
    "queued": "blank",
}


class PastStudy(NamedTuple):
    """A study of either kind. `origin`, `name` and `container` are as in `RowReader`."""

    origin: str
    name: str
    space: Space | None  # an Optuna study without trials has none
    objectives: Objectives
    wanted: Wanted
    trials: list[Trial]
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
        self._trials, self._objectives = study.trials, study.objectives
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
        extras = [_extra(trial, self._objectives) for trial in self._trials]
        told = dict.fromkeys(name for extra in extras for name in extra)
        extra_names = list(told) if self.request.extra else []
        for index, trial in enumerate(self._trials):
            status = _STATUS.get(trial.state)
            values = [trial.values.get(name, math.nan) for name in self._results]
            if status == "complete" and all(map(math.isnan, values)):
                status = "failed"
            curve = trial.curve if len(values) == 1 else {}
            is_readable = curve and all(map(math.isfinite, curve.values()))
            if status is None or (status == "stopped" and not is_readable):
                self.report.drop(trial.note or f"the trial is {trial.state}", self.where(index))
            elif self._keeps(index, status):
                if status == "complete":
                    self._check_fidelity(index)
                extra = {name: extras[index].get(name) for name in extra_names}
                cells = [None] * len(values) if status in ("blank", "stopped") else values
                point, where = self._point(index), self.where(index)
                times = {name: time for name in TIMES if (time := getattr(trial, name))}
                records = trial.info, times, curve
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


def _extra(trial: Trial, objectives: Objectives) -> Mapping[str, float | None]:
    """Its noise and its constraints, by column name."""
    noise = {h: trial.noises.get(each) for h, each in noise_headers(objectives).items()}
    return noise | {f"constraint_{n}": margin for n, margin in (trial.constraints or {}).items()}
