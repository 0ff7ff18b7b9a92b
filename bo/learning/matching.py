"""Match a new space to the one that a model learned on, by the names of their parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.bo.space import Choice, Floats, Number, Parameter, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import did_you_mean, identity, shown
from bayeszoo.bo.space.units import is_same_unit
from bayeszoo.models.matching import Axes, Lookup, Matching

# The history counts as covering this much more of each column than its rows span.
_MARGIN = 0.05
# A range with at most so many values may hold a synonym, as `Int(-1, 50)` does for a depth.
_MOST_LISTED = 1024
# Only a name that is so like a learned one is taken for a slip, since a library has many alike.
_MISSPELT = 0.85


@dataclass(frozen=True, eq=False)
class Match:
    """What two spaces have in common.

    Attributes:
        learned: The space that the model learned on.
        space: The new one.
        held: Values for the learned parameters that the new space lacks.
        aliases: Other names for the learned parameters.
        covered: The least and the greatest of each learned column in the history.
        synonyms: For a learned parameter, values that stand for others, as None for a great depth.
        saturating: The learned numbers whose effect levels off beyond their ranges.
    """

    learned: Space
    space: Space
    held: Params
    aliases: Mapping[str, str]
    covered: Floats
    synonyms: Mapping[str, Mapping[Any, Any]]
    saturating: Sequence[str]

    @cached_property
    def pairs(self) -> dict[str, str]:
        """The learned name of each of the new space's parameters that has one."""
        found: dict[str, str] = {}
        names = {name: learned_name(name, self.learned, self.aliases) for name in self.space}
        # In a pipeline, a step that bears the estimator's name has the first claim.
        sure = [n for n in names if n.replace("__", "_") in (*self.learned, *self.aliases)]
        for name, p in self.space.items():
            theirs = names[name]
            if theirs is None or (name not in sure and theirs in map(names.get, sure)):
                continue
            if twins := [other for other in found if found[other] == theirs]:
                raise ValueError(
                    f"{twins[0]!r} and {name!r} both stand for {theirs!r}. Rename the one that is "
                    "not the estimator's."
                )
            unit = self.learned[theirs].unit
            if unit and p.unit and not is_same_unit(unit, p.unit):
                raise ValueError(
                    f"The model learned {theirs!r} in {unit}, but the space has it in {p.unit}. "
                    "Convert it, or give it another name to have it learned anew."
                )
            found[name] = theirs
        if not found:
            raise ValueError(
                f"The space has {list(self.space)}, and none of the parameters that the model "
                f"learned on: {list(self.learned)}. They are matched by name."
            )
        return found

    @cached_property
    def carried(self) -> dict[str, str]:
        """Those of the `pairs` whose values the history tells apart."""
        return {a: b for a, b in self._varying.items() if a not in self._foreign}

    @cached_property
    def unseen(self) -> list[str]:
        """The other parameters that vary in the new space."""
        return [name for name in self._ours.modelled if name not in self.carried]

    @cached_property
    def values(self) -> Params:
        """By learned name, all that is known to have one value."""
        fixed = {self.pairs[n]: v for n, v in self.space.constants.items() if n in self.pairs}
        beyond = {
            theirs: p.low
            for name, theirs in self._foreign.items()
            if isinstance(p := self.space[name], Number)
            and isinstance(self.learned[theirs], Number)
        }
        return self.learned.top | self.held | fixed | beyond

    @cached_property
    def unknown(self) -> list[str]:
        """The learned parameters whose value the results must show."""
        known = {*self.values, *self.carried.values()}
        return [name for name in self._varied if name not in known]

    def describe(self) -> str:
        """What is carried over, in plain words."""
        absent = [name for name in self._varied if name not in self._varying.values()]
        parts = {
            "Carried over from the history": [
                ours if ours == theirs else f"{ours} (as {theirs})"
                for ours, theirs in self.carried.items()
            ],
            "New, and so learned from this study's results": [
                name for name in self.unseen if name not in self._foreign
            ],
            "With only values that the history has not tried, and so learned anew": self._foreign,
            "Taken to be held": [
                f"{n} = {shown(self.values[n])}" for n in absent if n in self.values
            ],
            "Not in the space, and so inferred unless `held` gives them": [
                name for name in absent if name in self.unknown
            ],
        }
        lines = [f"{what}: {', '.join(names)}." for what, names in parts.items() if names]
        return "\n".join(lines + self.doubts())

    def doubts(self) -> list[str]:
        """For each new name that looks like a learned one which the space lacks."""
        spare = [name for name in self._varied if name not in self.pairs.values()]
        hints = {n: did_you_mean(n, spare, _MISSPELT) for n in self.unseen if n not in self.pairs}
        return [f"The model has not learned on {n!r}.{hint}" for n, hint in hints.items() if hint]

    def matching(self) -> Matching:
        """The same, as arrays for the model."""
        theirs, held = self._theirs, self._theirs.centre()[0]
        for name in self._varied:
            if name in self.values:
                given = self._columns(name, self.values[name])
                held = np.where(np.isnan(given), held, given)
            elif name in self.unknown:
                held[theirs.places(name)] = 0.0
        numbers = {a: b for a, b in self.carried.items() if self._are_numbers(a, b)}
        tabled = [name for name in self.carried if name not in numbers]
        parents = dict.fromkeys(p for name in numbers for p in self.space.conditions[name])
        switches = [self._switch(name, numbers) for name in parents if name in self._ours.modelled]
        covered = np.clip(self.covered + _MARGIN * np.array([[-1], [1]]), 0, 1)
        unseen = [place for name in self.unseen for place in self._ours.places(name)]
        level = [place for name in self.saturating for place in theirs.places(name)]
        return Matching(
            held=np.where(np.ptp(self.covered, axis=0) > 0, held, self.covered[0]),
            unknown={name: self._corners(name) for name in self.unknown},
            ours=self._axes(self._ours, list(numbers)),
            theirs=self._axes(theirs, list(numbers.values())),
            lookups=(*map(self._lookup, tabled), *switches),
            covered=np.where(np.ptp(self.covered, axis=0) > 0, covered, self.covered),
            saturates=np.isin(range(len(held)), level),
            unseen=np.array(unseen, int),
        )

    @cached_property
    def _ours(self) -> Encoding:
        return Encoding(self.space)

    @cached_property
    def _theirs(self) -> Encoding:
        return Encoding(self.learned)

    @cached_property
    def _varied(self) -> list[str]:
        spans = np.ptp(self.covered, axis=0)
        return [n for n in self._theirs.modelled if spans[self._theirs.places(n)].any()]

    @cached_property
    def _varying(self) -> dict[str, str]:
        """Those of the `pairs` that vary in the new space, and did in the history."""
        pairs = self.pairs.items()
        return {a: b for a, b in pairs if self.space[a].count > 1 and b in self._varied}

    @cached_property
    def _foreign(self) -> dict[str, str]:
        """Those of them whose values are all one to the history, as beyond its range they are."""
        found = {}
        for ours, theirs in self._varying.items():
            p, learned = self.space[ours], self.learned[theirs]
            named = [*self.synonyms.get(theirs, ()), *getattr(learned, "options", ())]
            values = p.options if isinstance(p, Choice) else [p.low, p.high]
            values = [*values, *filter(p.contains, named)]
            rows = np.clip([self._columns(theirs, value, p) for value in values], *self.covered)
            if not np.ptp(np.nan_to_num(rows, nan=-1), axis=0).any():
                found[ours] = theirs
        return found

    def _are_numbers(self, ours: str, theirs: str) -> bool:
        p = self.space[ours]
        if p.count <= _MOST_LISTED and any(map(p.contains, self.synonyms.get(theirs, ()))):
            return False
        return isinstance(p, Number) and isinstance(self.learned[theirs], Number)

    def _axes(self, encoding: Encoding, names: list[str]) -> Axes:
        numbers = [p for name in names if isinstance(p := encoding.space[name], Number)]
        low, high = np.reshape([p.span for p in numbers], (-1, 2)).T
        places = np.array([encoding.places(name)[0] for name in names], int)
        return Axes(places, low, high - low, np.array([p.log for p in numbers], bool))

    def _columns(self, name: str, value: Any, described: Parameter | None = None) -> Floats:
        """The learned columns at one value: NaN in others, and in all for a word as a number.

        Args:
            name: A learned parameter.
            value: One that it may never have had.
            described: The new space's parameter, which may have descriptors for that value.
        """
        p, found = self.learned[name], np.full(len(self._theirs.owners), np.nan)
        value = meaning(value, p, self.synonyms.get(name, {}))
        places, theirs = self._theirs.places(name), self._theirs
        if isinstance(p, Choice) and p.contains(value):
            columns = theirs.columns(theirs.codes([{name: value}]))[0, places]
        elif isinstance(p, Choice):
            table = described.descriptors if isinstance(described, Choice) else None
            own = Space({name: Choice(p.options, descriptors=p.descriptors)})
            encoding = Encoding({name: Choice([value], descriptors=table)}, own)
            columns = encoding.columns(np.zeros((1, 1)))[0]
        else:
            assert isinstance(p, Number)
            code = np.array([p.code(value)])
            columns = p.column(np.where(p.log & (code <= 0), p.low, code))
        found[places] = columns
        return found

    def _corners(self, name: str) -> Floats:
        """The ends of what the history covers of a number, or the options that it tried."""
        p, places = self.learned[name], self._theirs.places(name)
        if not isinstance(p, Choice):
            return np.asarray(self.covered * np.isin(range(self.covered.shape[1]), places))
        rows = np.nan_to_num([self._columns(name, option) for option in p.options])
        return np.asarray(rows[np.all(rows[:, places] <= self.covered[1, places], axis=1)])

    def _rows(self, name: str, codes: Floats) -> tuple[np.ndarray, Floats]:
        """One of the new space's parameters: its columns' places, and them at those codes."""
        points = np.full((len(codes), len(self.space)), np.nan)
        places = self._ours.places(name)
        points[:, self._ours.position[name]] = codes
        return places, self._ours.columns(points)[:, places]

    def _lookup(self, name: str) -> Lookup:
        """For a parameter with few values in either space. A choice's last row is for none."""
        ours, theirs = self.space[name], self.learned[self.carried[name]]
        listed = theirs if isinstance(ours, Number) and isinstance(theirs, Choice) else ours
        values = [listed.value(code) for code in listed.every_code()]
        values = [value for value in values if not math.isnan(ours.code(value))]
        gives = [self._columns(self.carried[name], value, ours) for value in values]
        synonyms = self.synonyms.get(self.carried[name], {})
        meant = (meaning(value, theirs, synonyms) for value in values)
        is_new = [isinstance(theirs, Choice) and not theirs.contains(value) for value in meant]
        codes = [ours.code(value) for value in values]
        if isinstance(ours, Choice) or not values:
            gives, is_new = [*gives, self._absent(self.carried[name])], [*is_new, not values]
            codes.append(math.nan)
        return Lookup(*self._rows(name, np.array(codes)), np.array(gives), np.array(is_new, float))

    def _switch(self, parent: str, numbers: Mapping[str, str]) -> Lookup:
        """For a parameter on which some of those numbers are conditional."""
        p = self.space[parent]
        codes = np.append(p.every_code(), [np.nan] if isinstance(p, Choice) else [])
        gives = np.full((len(codes), len(self._theirs.owners)), np.nan)
        for name, theirs in numbers.items():
            if allowed := self.space.conditions[name].get(parent):
                is_off = ~np.isin(codes, list(allowed))
                gives[is_off] = np.fmin(gives[is_off], self._absent(theirs))
        return Lookup(*self._rows(parent, codes), gives, np.zeros(len(codes)))

    def _absent(self, name: str) -> Floats:
        """The learned columns for a point that lacks that parameter."""
        if name in self.values and not self.learned.conditions[name]:
            return self._columns(name, self.values[name])
        found = self._theirs.columns(np.full((1, len(self.learned)), np.nan))[0]
        return np.where(np.isin(range(len(found)), self._theirs.places(name)), found, np.nan)


def learned_name(name: str, learned: Space, aliases: Mapping[str, str]) -> str | None:
    """The name itself, or what it stands for. A scikit-learn pipeline writes `step__name`."""
    for each in (name, name.rpartition("__")[2]) if aliases else (name,):
        if (found := each if each in learned else aliases.get(each)) is not None:
            return found
    return None


def meaning(value: Any, learned: Parameter, synonyms: Mapping[Any, Any]) -> Any:
    """What the value stands for. Where a number was learned, several count as their sum."""
    if isinstance(learned, Number) and isinstance(value, tuple | list):
        return sum(map(learned.code, value))
    return next((b for a, b in synonyms.items() if identity(a) == identity(value)), value)
