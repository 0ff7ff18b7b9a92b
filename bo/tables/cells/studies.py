"""A study's trials as rows. They are typed, so only the names need matching."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.optuna.storages import PastStudy
from bayeszoo.bo.space import Choice
from bayeszoo.bo.space.units import is_same_unit
from bayeszoo.bo.tables.cells.choices import read_options
from bayeszoo.bo.tables.cells.curves import curve_for
from bayeszoo.bo.tables.cells.numbers import number_value
from bayeszoo.bo.tables.cells.points import RowReader, Unrelated
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.row import Row, state_of
from bayeszoo.bo.tables.files.sources import Source
from bayeszoo.bo.tables.headers.layout import Layout, or_ignore
from bayeszoo.bo.tables.headers.names import TIMES, Header
from bayeszoo.bo.tables.report import Report, counted
from bayeszoo.bo.tables.text import EMPTY, folded, readings
from bayeszoo.bo.trial import UNNAMED, State, Trial, is_finite, margin_names


class StudyReader(RowReader):
    """Reads one study, whose space and outcomes need not be those that are asked for."""

    how_to_pick = "Pass one study."

    def __init__(self, study: PastStudy, request: Request, report: Report) -> None:
        self._trials, self._is_ours = study.trials, study.is_ours
        self._names = list(dict.fromkeys(name for trial in study.trials for name in trial.params))
        headers = [Header(name, "parameter", name) for name in self._names]
        layout = Layout(study.origin, headers, self._values, request, roles=["parameter"])
        super().__init__(study.name, study.container, layout, request, report)
        if not layout.positions["parameter"]:
            report.notes.append(f"Skipped {study.origin}: it has none of the parameters.")
            raise Unrelated(layout.no_parameter())
        self.has_curves = any(trial.curve for trial in study.trials)
        asked = list(request.wanted["objective"])
        theirs = own_names(study, asked, partly=request.has_tasks)
        if len(study.objectives) == 1 and asked not in (theirs, [UNNAMED], []):
            report.notes.append(f"{study.origin}: a study brings its own results.")
        # By our name, the study's name for each objective, and for each other outcome that we take.
        self._objectives = dict(zip(request.objectives, theirs, strict=True))
        self._others = self._other_outcomes(study) if request.wanted["noise"] else {}
        self._check_units(study, dict(zip(asked, theirs, strict=True)) | self._others)
        # A plain curve is that of the study's only objective.
        self._has_our_curves = len(study.objectives) > 1 or theirs == list(study.objectives)

    def __len__(self) -> int:
        return len(self._trials)

    def where(self, index: int, position: int | None = None) -> str:
        place = f"{self.origin}, trial {self._trials[index].number}"
        return place if position is None else f"{place}, parameter {self._names[position]!r}"

    def check_columns(self, found_anywhere: Container[str]) -> None:
        """A past study may lack a parameter. But if it has one like it, that was likely renamed."""
        for name in self.request.space if self.request.has_tasks else ():
            near = name not in self.layout.positions["parameter"] and self.layout.lookalike(name)
            if near:
                problem = self.layout.no_column("the parameter", name)
                self.report.warnings.append(problem + or_ignore(near))
        super().check_columns(found_anywhere)

    def rows(self) -> Iterator[Row]:
        positions = self.layout.positions["parameter"]
        self._params = {name: self._in_space(name, positions[name]) for name in positions}
        for index, trial in enumerate(self._trials):
            row = self._row(trial, self.where(index))
            is_readable = row.curve and all(map(is_finite, row.curve.values()))
            if row.state == "dropped" or (row.state == "stopped" and not is_readable):
                cause = None if self._is_ours else trial.note  # why Optuna's cannot be read
                self.report.drop(cause or f"the trial is {trial.state}", row.where)
            elif reason := self.request.refusal(row.state):
                self.report.drop(reason, row.where)
            else:
                if row.state == "complete":
                    self._check_fidelity(index)
                yield row._replace(params=self._point(index))

    def _row(self, trial: Trial, where: str) -> Row:
        """All of the trial but its point, under our names."""
        names = self._objectives | self._others
        measured = {n: value for n, value in trial.outcomes.items() if n not in trial.margins}
        outcomes = {ours: measured[theirs] for ours, theirs in names.items() if theirs in measured}
        said: State = "pending" if trial.state == "queued" else trial.state
        state = said
        if said == "failed":
            outcomes |= dict.fromkeys(self._objectives, math.nan)
        elif said == "stopped":
            outcomes = {name: outcomes[name] for name in outcomes if name not in self._objectives}
        elif said in ("complete", "pending"):
            state = state_of(outcomes, self._objectives, said)
        margins = {name: trial.outcomes[name] for name in trial.margins}
        names |= {name: name for name in margins}
        return Row(
            where,
            {},
            state,
            outcomes,
            said=said,
            margins=margins,
            noises={ours: trial.noises[n] for ours, n in names.items() if n in trial.noises},
            info=trial.info,
            times={name: time for name in TIMES if (time := getattr(trial, name))},
            curve=curve_for(trial.curve, self._objectives) if self._has_our_curves else {},
        )

    def _other_outcomes(self, study: PastStudy) -> dict[str, str]:
        """They are matched as the columns of the study's own table would be."""
        trials, request = study.trials, self.request
        held = dict.fromkeys(
            n for trial in trials for n in trial.outcomes if n not in trial.margins
        )
        names = [name for name in held if name not in self._objectives.values()]
        for name in set(self._objectives.values()) & set(request.wanted["outcome"]):
            raise ValueError(
                f"{study.origin} has no outcome {next(iter(self._objectives))!r}, and its {name!r} "
                "is another outcome here."
            )
        # Optuna's user attributes, and objectives that are not ours, come only if they are wanted.
        kept = {*(held if study.is_ours else study.wanted.declared)} - study.objectives.keys()
        headers = [Header(f"outcome_{n}" if n in kept else n, "outcome", n) for n in names]
        headers += [Header.parse(f"constraint_{name}") for name in margin_names(trials)]
        names += margin_names(trials)

        def column(position: int) -> list[object]:
            return [trial.outcomes.get(names[position], EMPTY) for trial in trials]

        layout = Layout(study.origin, headers, column, request, roles=["outcome", "margin"])
        request.review(layout, self.report)
        layout.check_outcomes("outcome")
        positions = layout.positions["outcome"]
        return {request.meanings["outcome", name]: names[positions[name]] for name in positions}

    def _check_units(self, study: PastStudy, outcomes: Mapping[str, str]) -> None:
        """Raise if the study has another unit for a parameter, or for one of those outcomes."""
        own = {**(study.space or {}), **study.objectives}
        units = {**study.units, **{name: each.unit for name, each in own.items() if each.unit}}
        parameters = {n: self._names[p] for n, p in self.layout.positions["parameter"].items()}
        for ours, theirs in {**parameters, **outcomes}.items():
            unit, wanted = units.get(theirs), self.request.units.get(ours)
            if unit and wanted and not is_same_unit(unit, wanted):
                raise ValueError(
                    f"{study.origin} has {theirs!r} in {unit}, but here it is in {wanted}. Nothing "
                    "is converted, so export that study, and convert the column."
                )

    def _values(self, position: int) -> list[object]:
        return [trial.params.get(self._names[position], EMPTY) for trial in self._trials]

    def _in_space(self, name: str, position: int) -> list[object]:
        """The study's values as those of today's parameter, which may be of another kind."""
        parameter, values = self.request.space[name], self._values(position)
        if isinstance(parameter, Choice):
            return read_options(name, values, True, self.origin, self.request, self.report)
        values = self.request.labels[name].apply_all(values)
        return [number_value(value, readings(value).get("."), name, parameter) for value in values]


def own_names(study: PastStudy, wanted: Sequence[str], *, partly: bool = False) -> list[str]:
    """The study's outcomes that those names stand for. An only objective serves under any other.

    If it may have them `partly`, a name that it lacks stands for itself.
    """
    names = list(study.objectives)
    if len(wanted) > 1 and names == [f"values_{index}" for index in range(len(wanted))]:
        return list(wanted) if set(wanted) == set(names) else names  # Optuna's go by position
    held = {name for trial in study.trials for name in trial.outcomes if name not in trial.margins}
    spellings = {folded(n): n for n in (held if study.is_ours else study.wanted.declared)} | {
        folded(spelling): name
        for index, name in enumerate(names)
        for spelling in (index, f"values_{index}", f"values_{name}", name)
    }
    if (any if partly else all)(folded(name) in spellings for name in wanted):
        return [spellings.get(folded(name), name) for name in wanted]
    if len(names) == len(wanted) == 1:
        return names
    problem = f"{study.origin} has {counted(len(names), 'objective')}. "
    if len(wanted) > 1:
        raise ValueError(f"{problem}It lacks some of {list(wanted)}.")
    raise ValueError(f"{problem}Pass one of {names} as " + argument("objective") + ".")


def agreed_objectives(
    wanted: Mapping[str, Objective], sources: Iterable[Source], owner: str, *, partly: bool = False
) -> list[Objective]:
    """Those objectives, with the directions on which their `owner` and all the studies agree."""
    agreed = [(objective, owner) for objective in wanted.values()]
    for study in (source for source in sources if isinstance(source, PastStudy)):
        for index, name in enumerate(own_names(study, list(wanted), partly=partly)):
            (ours, owner), theirs = agreed[index], study.objectives.get(name, Objective())
            if ours.direction is None and ours.target is None:
                agreed[index] = theirs, study.origin
            elif ours.direction and theirs.direction and ours.direction != theirs.direction:
                raise ValueError(
                    "The directions conflict: "
                    + owner
                    + f" says {ours.direction}, but {study.origin} says {theirs.direction}."
                )
    return [objective for objective, _ in agreed]
