"""A study's own results: a table of earlier ones, or a sheet that someone is filling in."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.space import Space
from bayeszoo.bo.tables.cells.request import Request
from bayeszoo.bo.tables.cells.row import Row
from bayeszoo.bo.tables.cells.studies import agreed_objectives
from bayeszoo.bo.tables.files.sources import find_sources
from bayeszoo.bo.tables.headers.layout import Layout, or_ignore
from bayeszoo.bo.tables.headers.names import TIMES, Role, name_key, noise_header, own_header
from bayeszoo.bo.tables.options import Options
from bayeszoo.bo.tables.reader import open_readers, rows_of_one_task
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.text import EMPTY, is_blank, is_unmeasured, is_word
from bayeszoo.bo.trial import NOTES, UNNAMED, Wanted

# The headers that bring a name of their own. "Constraint violation" is too loose to be one.
_NEWCOMERS: dict[Role, tuple[str, re.Pattern[str]]] = {
    "margin": ("constraint_", re.compile(r"(?is)constraints?(?:[_.:/-]+ *| (?=\d+$))(.+)")),
    "info": ("info_", re.compile(r"(?is)info[_ ](.+)")),
    "outcome": ("outcome_", re.compile(r"(?is)outcome_(.+)")),
}
_CONSTRAINT = re.compile(r"constraints?", re.IGNORECASE)


class Earlier(Request):
    """Results with all that a trial holds beside them. Failed and blank rows are kept.

    Args:
        space, options, rules: As for any request.
        wanted: The study's outcomes.
        info: For the header of each entry of `info` that the study knows, that entry's name.
        objective: The only objective's header, if the user has named one.
        units: Those of the outcomes.
    """

    numbering: Sequence[str] = ()

    def __init__(
        self,
        space: Space,
        options: Options,
        rules: Sequence[str],
        wanted: Wanted,
        info: Mapping[str, str],
        objective: str | None = None,
        units: Mapping[str, str] = {},
    ) -> None:
        first, *others = objectives = wanted.objectives
        names: dict[Role, dict[str, str]] = {
            "objective": {objective: first} if objective else {name: name for name in objectives},
            "outcome": {name: name for name in wanted.declared if name not in objectives},
            "noise": {f"noise_{name}": name for name in wanted.names}
            | {noise_header(first, objectives): first},
            "margin": {f"constraint_{n}": n for n in wanted.margins if n not in wanted.declared},
            "info": dict(info),
            "notes": {own_header(NOTES, [*space, *wanted.names]): NOTES},
            "number": {name: name for name in self.numbering},
            "time": {name: name for name in TIMES},
            "curve": {"curve": "curve"},
        }
        known = {*space, *(name for own in names.values() for name in own)}
        for name in (name for name in (options.columns or {}).values() if name not in known):
            for role, (prefix, _) in _NEWCOMERS.items():
                if str(name).startswith(prefix):
                    names[role][str(name)] = str(name).removeprefix(prefix)
        super().__init__(space, options, rules, names, units)
        self.stand_ins = {} if objective or others else {first: UNNAMED}
        self._outcomes = set(map(name_key, wanted.names))

    def review(self, layout: Layout, report: Report) -> None:
        """Take the constraints, info and outcomes that only their headers name."""
        for position, text in list(layout.unused.items()):
            for role, (prefix, pattern) in _NEWCOMERS.items():
                if own := pattern.fullmatch(text.strip()):
                    self._take(layout, role, prefix, own[1], position, report)
        noises = {name_key(text): position for position, text in layout.unused.items()}
        for (role, header), name in list(self.meanings.items()):
            is_read = role in ("outcome", "margin") and header in layout.positions[role]
            if is_read and (key := name_key(f"noise_{name}")) in noises:
                self.meanings["noise", key] = name
                layout.take("noise", key, noises.pop(key))
        self._check_no_constraint_is_left(layout)

    def _take(
        self, layout: Layout, role: Role, prefix: str, name: str, position: int, report: Report
    ) -> None:
        text = layout.unused[position]
        if role == "margin":
            for other, place in layout.positions[role].items():
                if name_key(other) == name_key(prefix + name):
                    raise ValueError(
                        f"{layout.origin}: columns {place + 1} ({layout.headers[place].text!r}) "
                        f"and {position + 1} ({text!r}) could be one constraint. Rename or remove "
                        "one."
                    )
            report.notes.append(
                f"{layout.origin}: column {text!r} is read as a constraint, so a row above 0 is "
                "infeasible."
            )
        if role == "outcome":
            is_text = any(is_word(c) and not is_unmeasured(c) for c in layout.column(position))
            if is_text or name_key(name) in self._outcomes:
                return
            report.notes.append(
                f"{layout.origin}: {name!r} is kept as an outcome, which this study neither "
                "optimises nor limits."
            )
        self.meanings[role, prefix + name] = name
        layout.take(role, prefix + name, position)

    def _check_no_constraint_is_left(self, layout: Layout) -> None:
        """Raise for a column that may be a constraint: to ignore it could make a bad row best."""
        doubtful = {
            text: "constraint_" + (name_key(_CONSTRAINT.sub("", text)).strip("_()[]:") or "0")
            for position, text in layout.unused.items()
            if _CONSTRAINT.search(text)
            and not layout.headers[position].kind  # another tool's parameter or attribute
            and not all(map(is_blank, layout.column(position)))
        }
        for name in self.wanted["margin"]:
            is_absent = name not in layout.positions["margin"]
            if is_absent and (near := layout.lookalike(self.meanings["margin", name])):
                doubtful[near] = name
        for text, name in doubtful.items():
            raise ValueError(
                f"{layout.origin}: column {text!r} may be a constraint. If it holds numbers that "
                "are at most 0 where that is met, pass "
                + argument("columns", {text: name})
                + "."
                + or_ignore(text)
            )


class Sheet(Earlier):
    """Trials by number, whose results are being filled in, perhaps by several people."""

    numbering = ("number",)
    needs_every_objective = False
    results_overrule_states = True
    fills_fidelity = False  # a trial keeps the one that it was asked at

    def result_cell(self, cell: object) -> object:
        """A DataFrame's NaN has not been filled in yet."""
        return EMPTY if isinstance(cell, float) and math.isnan(cell) else cell


class Results(NamedTuple):
    """What was read.

    Attributes:
        rows: The rows kept, in order.
        report: The rows kept and dropped, with reasons.
        layouts: The columns of each table.
        margins: The names of those that have a column, filled or not.
    """

    rows: list[Row]
    report: Report
    layouts: list[Layout]
    margins: list[str]


def read_results(source: object, request: Earlier, objectives: Iterable[Objective]) -> Results:
    """Read a `source` as for `read_history`. A study in it must agree with those `objectives`."""
    report = Report()
    sources = find_sources(source, report)
    readers = open_readers(sources, request, report)
    rows, layouts = rows_of_one_task(readers, report), [reader.layout for reader in readers]
    ours = dict(zip(request.wanted["objective"], objectives, strict=True))
    agreed_objectives(ours, sources, "this study")
    headers = dict.fromkeys(name for layout in layouts for name in layout.positions["margin"])
    return Results(rows, report, layouts, [request.meanings["margin", name] for name in headers])
