"""A search space: named parameters, and the conditions under which each exists."""

import graphlib
import math
from collections.abc import Container, ItemsView, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from bayeszoo.bo.limits import MAX_COLUMNS, MAX_PARAMETERS, check_limit
from bayeszoo.bo.space import labels
from bayeszoo.bo.space.descriptors import Descriptors
from bayeszoo.bo.space.fidelity import Fidelity
from bayeszoo.bo.space.parameters import Choice, Float, Int, Levels, Number, Parameter

Params = dict[str, Any]
KINDS: dict[str, type[Parameter]] = {
    kind.__name__.lower(): kind for kind in (Float, Int, Levels, Choice, Fidelity)
}
_LEAST_VALUES = 2**20  # a range of huge integers must keep so many as floats


class SpaceExhausted(RuntimeError):
    """Every point of the space, or every row of the pool, has been suggested."""


class Space(Mapping[str, Parameter]):
    """A checked, read-only copy of the user's dictionary of parameters.

    Attributes:
        fidelity: The name of its `Fidelity`, if it has one; `fidelity_parameter` is that itself.
    """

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
            if not isinstance(parameter, Parameter):
                raise TypeError(
                    f"Parameter {name!r} must be a Float, Int, Levels, Choice or Fidelity, but it "
                    f"is {parameter!r}."
                )
        columns = sum(len(p.options) if isinstance(p, Choice) else 1 for p in parameters.values())
        check_limit(columns, MAX_COLUMNS, "numbers and options in the space")
        self._parameters = dict(parameters)
        fidelities = {name: p for name, p in parameters.items() if isinstance(p, Fidelity)}
        if len(fidelities) > 1 or len(fidelities) == len(parameters):
            raise ValueError(
                f"A space takes one Fidelity beside other parameters, but has {list(fidelities)}."
            )
        self.fidelity = next(iter(fidelities), None)
        self.fidelity_parameter = next(iter(fidelities.values()), None)
        # For each parameter, the codes that each of its parents must have.
        self.conditions = {name: self._parent_codes(name) for name in parameters}
        try:
            self.parents_first = tuple(graphlib.TopologicalSorter(self.conditions).static_order())
        except graphlib.CycleError as error:
            raise ValueError(f"The `when` conditions form a circle: {error.args[1]}.") from None

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[name]

    def items(self) -> ItemsView[str, Parameter]:
        return self._parameters.items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __or__(self, other: Mapping[str, Parameter]) -> dict[str, Parameter]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Parameter]) -> dict[str, Parameter]:
        return {**other, **self}

    def __repr__(self) -> str:
        return repr(self._parameters)

    @property
    def top(self) -> Params:
        """The fidelity's name and its highest value, or nothing."""
        return {str(self.fidelity): self.fidelity_parameter.high} if self.fidelity_parameter else {}

    @cached_property
    def constants(self) -> Params:
        """The parameters that have one value, and that value."""
        return {name: p.value(*p.every_code()) for name, p in self.items() if p.count == 1}

    def is_top(self, params: Mapping[str, Any]) -> bool:
        """Whether a point has the highest fidelity, as one that names none does."""
        return self.reaches(params, self.top)

    def reaches(self, params: Mapping[str, Any], level: Params) -> bool:
        """Whether a point has that fidelity or a higher one."""
        return all(n not in params or self[n].code(params[n]) >= low for n, low in level.items())

    def without_fidelity(self) -> "Space":
        return Space({name: p for name, p in self.items() if name != self.fidelity})

    def active(self, params: Mapping[str, Any]) -> list[str]:
        """The names whose conditions hold in `params`, in the space's order."""
        if not any(self.conditions.values()):
            return list(self)
        found: set[str] = set()
        for name in self.parents_first:
            if all(
                parent in found and parent in params and self[parent].code(params[parent]) in codes
                for parent, codes in self.conditions[name].items()
            ):
                found.add(name)
        return [name for name in self if name in found]

    def clean(self, params: Mapping[str, Any], *, partial: bool = False) -> Params:
        """A point with plain values and no inactive parameter. Numbers may be out of bounds.

        A missing fidelity is the top one. A `partial` point may lack any parameter, and keeps those
        whose condition is still open.
        """
        if not isinstance(params, Mapping):
            raise TypeError(f"A point must be a dictionary of parameters, but it is {params!r}.")
        self.known(params)
        params = params if partial else self.top | dict(params)
        cleaned: Params = {}
        inactive: set[str] = set()
        for name in self.parents_first:
            parameter, parents = self[name], self.conditions[name]
            if any(
                parent in inactive
                or (parent in cleaned and self[parent].code(cleaned[parent]) not in codes)
                for parent, codes in parents.items()
            ):
                inactive.add(name)
                continue
            if name not in params and (parameter.count > 1 or parents.keys() - cleaned.keys()):
                if partial:
                    continue
                raise ValueError(f"Parameter {name!r} is missing.")
            value = params[name] if name in params else self.constants[name]
            cleaned[name] = parameter.clean(value, f"Parameter {name!r}")
            if not isinstance(parameter, Choice) and parameter.log and cleaned[name] <= 0:
                raise ValueError(f"Parameter {name!r} has a log scale, so it cannot be {value}.")
        return {name: cleaned[name] for name in self if name in cleaned}

    def contains(self, params: Mapping[str, Any]) -> bool:
        """Whether every active parameter is there, and within its bounds or options."""
        return all(
            name in params and self[name].contains(params[name]) for name in self.active(params)
        )

    def known(self, names: Iterable[str]) -> list[str]:
        """Those names, if each is a parameter's."""
        names = list(names)
        for name in names:
            if name not in self:
                raise ValueError(f"Unknown parameter {name!r}.{labels.did_you_mean(name, self)}")
        return names

    def required_by(self, values: Mapping[str, Any]) -> Params:
        """Some values that a point must have, with any that their conditions force on others."""
        point = self.clean(values, partial=True)
        if inactive := [name for name in values if name not in point]:
            raise ValueError(f"Parameter {inactive[0]!r} does not exist where {point}.")
        for name in reversed(self.parents_first):
            if name in point and not self[name].contains(point[name]):
                raise ValueError(f"{name} = {point[name]!r} lies outside the space.")
            for parent, codes in self.conditions[name].items() if name in point else ():
                if len(codes) == 1:
                    point.setdefault(parent, self[parent].value(*codes))
        return point

    def check_on_steps(self, values: Params) -> None:
        """Raise for a value between its parameter's steps or levels."""
        for name, value in values.items():
            if isinstance(parameter := self[name], Number):
                nearest = parameter.value(value)
                if abs(nearest - value) > 1e-6 * (parameter.high - parameter.low):
                    raise ValueError(f"{name!r} is never {value!r}. The nearest is {nearest!r}.")

    def check_resolution(self) -> None:
        """Raise for whole numbers that the floats of a search could not tell apart."""
        for name, p in self.items():
            if isinstance(p, Int | Levels) and p.count > 1:
                grain = math.ulp(max(abs(p.low), abs(p.high)))
                if isinstance(p, Levels):
                    is_blurred = len(set(p.every_code().tolist())) < p.count
                else:
                    is_blurred = grain > p.step and p.high - p.low < _LEAST_VALUES * grain
                if is_blurred:
                    raise ValueError(
                        f"The values of {name!r} are beyond 2**53, and too close together to tell "
                        "apart. Search an offset instead, or list them in a Choice."
                    )

    def check_shares_parents(self, names: Iterable[str], shared: Container[str]) -> None:
        """Raise if points could not share those parameters, because some might lack them."""
        for name in names:
            if parents := [parent for parent in self.conditions[name] if parent not in shared]:
                raise ValueError(f"{name!r} depends on {parents}, so share or fix those too.")

    def to_json(self) -> dict[str, Any]:
        """The space as JSON values, with the keys that a space has in TOML."""
        stored: dict[str, Any] = {}
        for name, p in self.items():
            entry: dict[str, Any] = {"type": type(p).__name__.lower()}
            if isinstance(p, Choice):
                entry["options"] = labels.to_json(list(p.options))
                if p.descriptors is not None:
                    entry["descriptors"] = p.descriptors.to_json()
            elif isinstance(p, Levels):
                entry |= {"values": list(p.values), "log": bool(p.log)}
            elif isinstance(p, Fidelity):
                entry |= {"low": p.low, "high": p.high, "log": bool(p.log)}
                entry |= {"levels": p.levels and list(p.levels), "incremental": bool(p.incremental)}
            else:
                entry |= {"low": p.low, "high": p.high, "log": bool(p.log), "step": p.step}
            if p.guess is not None:
                entry["guess"] = labels.to_json(p.guess)
            if p.unit:
                entry["unit"] = p.unit
            if p.when:
                entry["when"] = {key: labels.to_json(list(v)) for key, v in p.when.items()}
            stored[name] = entry
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Space":
        """The inverse of `to_json`."""
        parameters = {}
        for name, entry in stored.items():
            fields: dict[str, Any] = {
                key: Descriptors.from_json(value)
                if key == "descriptors"
                else labels.from_json(value)
                for key, value in entry.items()
                if key not in ("type", "when")
            }
            if "when" in entry:
                fields["when"] = {k: labels.from_json(v) for k, v in entry["when"].items()}
            parameters[name] = KINDS[entry["type"]](**fields)
        return cls(parameters)

    def _parent_codes(self, name: str) -> dict[str, frozenset[float]]:
        when = self[name].when or {}
        if not isinstance(when, Mapping):
            raise TypeError(f"`when` of {name!r} must look like {{'kernel': ['poly']}}.")
        codes = {}
        for parent, values in when.items():
            where = f"{parent!r} in `when` of {name!r}"
            if parent not in self:
                raise ValueError(f"Unknown parameter {where}.{labels.did_you_mean(parent, self)}")
            if isinstance(self[parent], Float | Fidelity):
                kind = type(self[parent]).__name__
                raise ValueError(
                    f"{where} is a {kind}; a condition needs a Choice, Levels or an Int."
                )
            if not isinstance(values, list | tuple | range) or not values:
                raise TypeError(f"{where} needs a list of values, but has {values!r}.")
            cleaned = [self[parent].clean(value, where) for value in values]
            if not any(self[parent].contains(value) for value in cleaned):
                raise ValueError(f"{where} never takes any of the values {cleaned}.")
            codes[parent] = frozenset(self[parent].code(value) for value in cleaned)
        return codes
