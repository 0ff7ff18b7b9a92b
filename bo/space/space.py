"""A search space: named parameters, and the conditions under which each exists."""

import graphlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from bayeszoo.bo.limits import MAX_COLUMNS, MAX_PARAMETERS, check_limit
from bayeszoo.bo.space import labels
from bayeszoo.bo.space.parameters import Choice, Float, Int, Parameter

Params = dict[str, Any]


class SpaceExhausted(RuntimeError):
    """Every point of the space, or every row of the pool, has been suggested."""


class Space(Mapping[str, Parameter]):
    """A checked, read-only copy of the user's dictionary of parameters."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise ValueError(
                "The space must be a dictionary with at least one parameter, such as "
                f"{{'rate': bo.Float(0, 1)}}, but it is {parameters!r}."
            )
        check_limit(len(parameters), MAX_PARAMETERS, "parameters")
        for name, parameter in parameters.items():
            if not isinstance(name, str) or not name:
                raise TypeError(f"A parameter's name must be text, but one is {name!r}.")
            if not isinstance(parameter, Float | Int | Choice):
                raise TypeError(
                    f"Parameter {name!r} must be a Float, Int or Choice, but it is {parameter!r}."
                )
        columns = sum(len(p.options) if isinstance(p, Choice) else 1 for p in parameters.values())
        check_limit(columns, MAX_COLUMNS, "numbers and options in the space")
        self._parameters = dict(parameters)
        # For each parameter, the codes that each of its parents must have.
        self.conditions = {name: self._parent_codes(name) for name in parameters}
        try:
            self.parents_first = tuple(graphlib.TopologicalSorter(self.conditions).static_order())
        except graphlib.CycleError as error:
            raise ValueError(f"The `when` conditions form a circle: {error.args[1]}.") from None

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return repr(self._parameters)

    def active(self, params: Mapping[str, Any]) -> list[str]:
        """The names whose conditions hold in `params`, in the space's order."""
        found: set[str] = set()
        for name in self.parents_first:
            if all(
                parent in found and parent in params and self[parent].code(params[parent]) in codes
                for parent, codes in self.conditions[name].items()
            ):
                found.add(name)
        return [name for name in self if name in found]

    def clean(self, params: Mapping[str, Any]) -> Params:
        """A point with plain values and no inactive parameter. Numbers may be out of bounds."""
        if not isinstance(params, Mapping):
            raise TypeError(f"A point must be a dictionary of parameters, but it is {params!r}.")
        for name in params:
            if name not in self:
                raise ValueError(f"Unknown parameter {name!r}.{labels.did_you_mean(name, self)}")
        cleaned: Params = {}
        for name in self.parents_first:
            if self.conditions[name] and name not in self.active(cleaned):
                continue
            if name not in params and self[name].count > 1:
                raise ValueError(f"Parameter {name!r} is missing.")
            parameter = self[name]
            value = params[name] if name in params else self._only_value(name)
            cleaned[name] = parameter.clean(value, f"Parameter {name!r}")
            if not isinstance(parameter, Choice) and parameter.log and cleaned[name] <= 0:
                raise ValueError(f"Parameter {name!r} has a log scale, so it cannot be {value}.")
        return {name: cleaned[name] for name in self if name in cleaned}

    def contains(self, params: Mapping[str, Any]) -> bool:
        """Whether every active parameter is there, and within its bounds or options."""
        return all(
            name in params and self[name].contains(params[name]) for name in self.active(params)
        )

    def grid(self, limit: int) -> list[Params] | None:
        """Every point of the space, or None if there are more than `limit`."""
        points: list[Params] = [{}]
        for name in self.parents_first:
            parameter, grown = self[name], []
            for point in points:
                if self.conditions[name] and name not in self.active(point):
                    grown.append(point)
                elif len(grown) + parameter.count > limit:
                    return None
                else:
                    grown += [point | {name: value} for value in _every_value(parameter)]
            points = grown
        return [{name: point[name] for name in self if name in point} for point in points]

    def to_json(self) -> dict[str, Any]:
        """The space as JSON values, with the keys that a space has in TOML."""
        stored: dict[str, Any] = {}
        for name, p in self.items():
            entry: dict[str, Any] = {"type": type(p).__name__.lower()}
            if isinstance(p, Choice):
                entry["options"] = labels.to_json(list(p.options))
            else:
                entry |= {"low": p.low, "high": p.high, "log": bool(p.log), "step": p.step}
            if p.when:
                entry["when"] = {key: labels.to_json(list(v)) for key, v in p.when.items()}
            stored[name] = entry
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Space":
        """The inverse of `to_json`."""
        kinds = {"float": Float, "int": Int, "choice": Choice}
        parameters = {}
        for name, entry in stored.items():
            fields = {k: labels.from_json(v) for k, v in entry.items() if k not in ("type", "when")}
            when = {k: labels.from_json(v) for k, v in entry.get("when", {}).items()}
            parameters[name] = kinds[entry["type"]](**fields, when=when or None)
        return cls(parameters)

    def _only_value(self, name: str) -> Any:
        return _every_value(self[name])[0]

    def _parent_codes(self, name: str) -> dict[str, frozenset[float]]:
        when = self[name].when or {}
        if not isinstance(when, Mapping):
            raise TypeError(f"`when` of {name!r} must look like {{'kernel': ['poly']}}.")
        codes = {}
        for parent, values in when.items():
            where = f"{parent!r} in `when` of {name!r}"
            if parent not in self:
                raise ValueError(f"Unknown parameter {where}.{labels.did_you_mean(parent, self)}")
            if isinstance(self[parent], Float):
                raise ValueError(f"{where} is a Float; a condition needs a Choice or an Int.")
            if not isinstance(values, list | tuple | range) or not values:
                raise TypeError(f"{where} needs a list of values, but has {values!r}.")
            cleaned = [self[parent].clean(value, where) for value in values]
            if not any(self[parent].contains(value) for value in cleaned):
                raise ValueError(f"{where} never takes any of the values {cleaned}.")
            codes[parent] = frozenset(self[parent].code(value) for value in cleaned)
        return codes


def _every_value(parameter: Parameter) -> list[Any]:
    if isinstance(parameter, Choice):
        return list(parameter.options)
    steps = range(math.floor(parameter.count))
    return [parameter.value(parameter.low + k * (parameter.step or 0)) for k in steps]
