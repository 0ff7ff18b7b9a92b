"""Which column holds each of the names that are wanted."""

import difflib
import re
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import chain
from typing import get_args

from bayeszoo.bo.messages import Message, argument
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.units import is_same_unit, label
from bayeszoo.bo.tables.headers.names import (
    WHY,
    Header,
    Role,
    is_explanation,
    name_key,
    predictions,
)
from bayeszoo.bo.tables.headers.query import Query
from bayeszoo.bo.tables.report import Report, listed
from bayeszoo.bo.tables.text import bare, is_blank
from bayeszoo.bo.trial import UNNAMED

_NUMBERINGS = ("number", "candidate")  # of the trials in our own tables and in Optuna's
_ALIKE = 0.85  # a mistyped header has this share of its letters right
_MEASURED: tuple[Role, ...] = ("parameter", "objective", "outcome")  # these may have a unit
_FAR = 100  # added to the distance of a header whose unit is not known to be its name's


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
        unused: The headers that serve no name, by position. A sheet's predictions are not among
            them, so that nothing takes them for results, or offers them as such.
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
        texts = [header.text for header in headers]
        is_ours = _is_ours(texts)
        exact |= predictions(texts)
        free = {
            position: header
            for position, header in enumerate(headers)
            if header.text and header.text not in exact and ignored.isdisjoint(header.keys())
        }
        found: dict[tuple[Role, str], int] = {}
        for role, name, matches in _matches(free, query, roles, is_ours):
            if (role, name) in found or not (matches := [p for p in matches if p in free]):
                continue
            if role in ("notes", "time", "curve", "state", "budget"):
                matches = matches[:1]
            elif len(matches) > 1 and name in query.units:
                # Someone may have added a column `yield`, and left `yield (%)` empty.
                empty = [p for p in matches if all(map(is_blank, column(p)))]
                matches = [p for p in matches if p not in empty] or matches
            first, *rivals = matches
            for rival in rivals:
                self._check_alike(first, rival, name)
            if role in _MEASURED:
                self._check_unit(headers[first], role, name)
            found[role, name] = first
            del free[first]
        for name in query.wanted["task"]:  # a parameter may also tell the tasks apart
            if ("parameter", name) in found:
                found.setdefault(("task", name), found["parameter", name])
        self.positions = {
            role: {name: found[role, name] for name in names if (role, name) in found}
            for role, names in query.wanted.items()
        }
        is_sheet = is_ours or "number" in map(name_key, texts)
        self.unused = {
            position: header.text
            for position, header in free.items()
            if bare(header.text) and not (is_sheet and is_explanation(header.text))
        }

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

    def _check_unit(self, header: Header, role: Role, name: str) -> None:
        """Raise if the header has another unit than its name. The first sets one that is open."""
        query, parts = self._query, header.split()
        is_whole = header.distance(query.meanings.get((role, name), name), role) is not None
        if parts is None or is_whole or name_key(header.text) in query.vouched:
            return
        if parts[0].distance(name, role) is not None:
            query.units.setdefault(name, parts[1])
        if name in query.units and not is_same_unit(parts[1], unit := query.units[name]):
            raise ValueError(
                f"{self.origin}: column {header.text!r} is in {parts[1]}, but {name!r} is in "
                f"{unit}. Nothing is converted, so write its numbers and its header in {unit}. If "
                "the numbers are in that unit already, pass "
                + argument("columns", {header.text: label(name, unit)})
                + "."
                + or_ignore(header.text)
            )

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


def _is_ours(headers: Sequence[str]) -> bool:
    """Whether they are those of a sheet or an export of ours, in which brackets hold a unit."""
    keys = {name_key(header).rstrip("*") for header in headers}
    return WHY in keys or {"number", "state"} <= keys or bool(predictions(headers))


def _matches(
    headers: Mapping[int, Header], query: Query, roles: Sequence[Role], is_ours: bool
) -> list[tuple[Role, str, list[int]]]:
    """Each name with columns that match it equally well: `columns=` first, then by distance."""
    by_key: dict[str, list[tuple[int, Header, str]]] = {}
    for position, whole in headers.items():
        parts = None if query.is_named(whole.text) else whole.split()
        for header, unit in filter(None, [(whole, ""), parts]):
            for key in set(header.keys()):
                by_key.setdefault(key, []).append((position, header, unit))
    groups: dict[tuple[int, int, Role, str], set[int]] = {}
    for role in roles:
        for name in query.wanted[role]:
            stand_in = query.stand_ins.get(name, name) if role == "objective" else name
            ranks = {stand_in: 2} | {name: 1} | dict.fromkeys(query.aliases.get(name, []), 0)
            for spelling, rank in ranks.items():
                for position, header, unit in by_key.get(name_key(spelling), []):
                    distance = header.distance(spelling, role)
                    may_have_unit = role in _MEASURED and (is_ours or name in query.units)
                    if distance is None or (unit and not may_have_unit):
                        continue
                    if unit and not is_same_unit(unit, query.units.get(name, "")):
                        distance += _FAR
                    groups.setdefault((rank, distance, role, name), set()).add(position)
    ranked = sorted(groups, key=lambda group: group[:2])
    return [(group[2], group[3], sorted(groups[group])) for group in ranked]
