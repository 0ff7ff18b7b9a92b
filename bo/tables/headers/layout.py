"""Which column holds each of the names that are wanted."""

import difflib
import re
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import chain
from typing import get_args

from bayeszoo.bo.messages import Message, argument
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.headers.names import Header, Role, name_key
from bayeszoo.bo.tables.headers.query import Query
from bayeszoo.bo.tables.report import Report, listed
from bayeszoo.bo.tables.text import bare
from bayeszoo.bo.trial import UNNAMED

_NUMBERINGS = ("number", "candidate")  # of the trials in our own tables and in Optuna's
_ALIKE = 0.85  # a mistyped header has this share of its letters right


class Layout:
    """Names matched to columns. The surest matches go first, and a column serves one name.

    Args:
        origin: What messages call the table or study.
        headers: The names of its columns.
        column: The cells at a position, to see whether two columns of one name differ.
        query: The names to look for.
        roles: Which of those names.

    Attributes:
        positions: By role, the column of each name. A name that has none is absent.
        unused: The headers that serve no name, by position.
    """

    def __init__(
        self,
        origin: str,
        headers: Sequence[Header],
        column: Callable[[int], list[object]],
        query: Query,
        roles: Sequence[Role] = get_args(Role),
    ) -> None:
        self.origin, self.headers, self.column, self._query = origin, headers, column, query
        # A header that is spelled exactly is the only one meant, so `X` can be ignored beside `x`.
        exact = {header.text for header in headers}.intersection(query.aliases.get(None, []))
        ignored = {name_key(text) for text in query.aliases.get(None, []) if text not in exact}
        free = {
            position: header
            for position, header in enumerate(headers)
            if header.text and header.text not in exact and ignored.isdisjoint(header.keys())
        }
        found: dict[tuple[Role, str], int] = {}
        for role, name, matches in _matches(free, query, roles):
            if (role, name) in found or not (matches := [p for p in matches if p in free]):
                continue
            first, *rivals = matches
            for rival in [] if role in ("time", "curve", "state", "budget") else rivals:
                self._check_alike(first, rival, name)
            found[role, name] = first
            del free[first]
        for name in query.wanted["task"]:  # a parameter may also tell the tasks apart
            if ("parameter", name) in found:
                found.setdefault(("task", name), found["parameter", name])
        self.positions = {
            role: {name: found[role, name] for name in names if (role, name) in found}
            for role, names in query.wanted.items()
        }
        self.unused = {p: header.text for p, header in free.items() if bare(header.text)}

    def take(self, role: Role, name: str, position: int) -> None:
        """Give an unused column to a name that has none."""
        if self.positions[role].setdefault(name, position) == position:
            del self.unused[position]

    def of(self, *roles: Role) -> list[int]:
        """The positions of all the columns that have those roles."""
        return [position for role in roles for position in self.positions[role].values()]

    @property
    def spare(self) -> dict[int, str]:
        """The headers that may be a parameter's under another name, by position."""
        others = {p: text for p, text in self.unused.items() if text not in _NUMBERINGS}
        return {position: self.headers[position].text for position in self.of("budget")} | others

    @property
    def has_records(self) -> bool:
        """Whether it has a column that only a study's tables have. Those may lack parameters."""
        return bool(self.of("number", "noise", "margin", "info"))

    def lookalike(self, name: str) -> str | None:
        """An unused header that may be `name`: nested, with a unit, cut short or mistyped."""
        wanted, scores = name_key(name), {}
        for position, text in self.unused.items():
            if name_key(re.split(r"[./]", text)[-1]) == wanted:  # as W&B flattens a nested config
                return text
            key = re.split(r"_?[(\[/,%]", name_key(self.headers[position].stem))[0]
            if re.findall(r"\d+", key) != re.findall(r"\d+", wanted):
                continue  # width_2 is no misspelling of width_3
            short, long = sorted((key, wanted), key=len)
            score = difflib.SequenceMatcher(None, key, wanted).ratio()
            if score >= _ALIKE or (len(short) >= 3 and long.startswith(short)):
                scores[text] = score
        return max(scores, key=scores.__getitem__, default=None)

    def no_column(self, what: str, name: str, near: str | None = None) -> Message:
        """The message for a name that matches no column. `what` says its role in words."""
        near = near or self.lookalike(name)
        hint = f" Did you mean {near!r}?" if near else did_you_mean(name, self.unused.values())
        return (
            f"{self.origin} has no column for {what} {name!r}.{hint} Its columns are "
            f"{listed(header.text for header in self.headers)}. Map one with "
            + argument("columns", {near or "its header": name})
            + "."
        )

    def no_parameter(self) -> Message:
        """The message for a source that has none of the parameters."""
        names = self._query.wanted["parameter"]
        first = next(chain(filter(self.lookalike, names), names))
        return self.no_column("any parameter, such as", first)

    def missing_column(self, needs_every_objective: bool) -> str | None:
        """Why the table cannot be read at all, if it lacks a column that is needed."""
        query, positions = self._query, self.positions
        if not any(bare(header.text) for header in self.headers):
            return f"{self.origin} is empty."
        if not positions["parameter"] and not self.has_records:
            return self.no_parameter()
        needs_all = needs_every_objective or not self.of("objective", "outcome", "margin")
        for name in query.wanted["objective"]:
            if name in positions["objective"] or not needs_all:
                continue
            if name in positions["parameter"] and name != UNNAMED:
                return f"{name!r} is both a parameter and the objective. Rename one."
            other_way = " Or name one with " + argument("objective") + "."
            is_sole = len(query.objectives) == 1
            return self.no_column("the objective", name) + (other_way if is_sole else "")
        for name in query.wanted["task"]:
            if name not in positions["task"]:
                return self.no_column("the task", name)
        return None

    def check_parameters(self, found_anywhere: Container[str], report: Report) -> None:
        """A run may lack a parameter. But if a column looks like it, the name is likely wrong."""
        space = self._query.space
        for name, parameter in space.items():
            if name in self.positions["parameter"] or parameter.count == 1:
                continue
            message = self.no_column("the parameter", name)
            if near := self.lookalike(name):
                raise ValueError(message + or_ignore(near))
            if name in found_anywhere or name == space.fidelity:
                continue
            if name in self._query.aliases:
                raise ValueError(message)
            if not parameter.when and not self.has_records:
                report.warnings.append(message)

    def check_outcomes(self, *roles: Role) -> None:
        """An outcome may be unmeasured. But no column that may hold it is ignored."""
        for role in roles:
            for name in self._query.wanted[role]:
                if name in self.positions[role]:
                    continue
                word = re.compile(rf"(?<![^\W_]){re.escape(name_key(name))}(?![^\W_])")
                among_words = (text for text in self.unused.values() if word.search(name_key(text)))
                if near := self.lookalike(name) or next(among_words, None):
                    raise ValueError(self.no_column(f"the {role}", name, near) + or_ignore(near))

    def _check_alike(self, first: int, rival: int, name: str) -> None:
        if list(map(bare, self.column(first))) != list(map(bare, self.column(rival))):
            one, other = self.headers[first].text, self.headers[rival].text
            raise ValueError(
                f"{self.origin}: columns {first + 1} ({one!r}) and {rival + 1} ({other!r}) could "
                f"both be {name!r}, and they differ. Rename one, or ignore it with "
                + argument("columns", {f"{other}.1" if one == other else other: None})
                + "."
            )


def or_ignore(header: str) -> Message:
    """The sentence that ends a message about a column which may have been mistaken."""
    return " If it is something else, pass " + argument("columns", {header: None}) + "."


def _matches(
    headers: Mapping[int, Header], query: Query, roles: Sequence[Role]
) -> list[tuple[Role, str, list[int]]]:
    """Each name with columns that match it equally well: `columns=` first, then by distance."""
    by_key: dict[str, list[int]] = {}
    for position, header in headers.items():
        for key in set(header.keys()):
            by_key.setdefault(key, []).append(position)
    groups: dict[tuple[int, int, Role, str], set[int]] = {}
    for role in roles:
        for name in query.wanted[role]:
            stand_in = query.stand_ins.get(name, name) if role == "objective" else name
            ranks = {stand_in: 2} | {name: 1} | dict.fromkeys(query.aliases.get(name, []), 0)
            for spelling, rank in ranks.items():
                for position in by_key.get(name_key(spelling), []):
                    if (distance := headers[position].distance(spelling, role)) is not None:
                        groups.setdefault((rank, distance, role, name), set()).add(position)
    ranked = sorted(groups, key=lambda group: group[:2])
    return [(group[2], group[3], sorted(groups[group])) for group in ranked]
