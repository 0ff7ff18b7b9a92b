"""Points as arrays, in three forms.

*Codes* hold one number a parameter: its value, or an option's position, or NaN if inactive.
*Unit* positions spread the codes over [0, 1]; the search moves those.
*Columns* are what a model sees.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.space.parameters import Choice, Float, Floats, Int, Parameter
from bayeszoo.bo.space.space import Params, Space

_FEW_OPTIONS = 32  # these are one-hot beside their descriptors. It is part of model format 2


class Encoding:
    """How the points of a space become a model's columns. `inference.condition` takes one.

    Args:
        space: The space that is searched.
        model_space: The space whose bounds, options and order define the columns, if it is another.
        raw: Whether numbers keep their own units, instead of being mapped to [0, 1].

    Attributes:
        modelled: The parameters that vary.
        inputs: What a model takes for its parameters: those, and their descriptors.
        sources: For each input, the parameter that it comes from.
        owners: For each column, its input's place.
        column_names: A number's or a descriptor's name, and `name=option` for an option.
    """

    def __init__(
        self, space: Mapping[str, Parameter], model_space: Space | None = None, raw: bool = False
    ) -> None:
        space = space if isinstance(space, Space) else Space(space)
        self.space, self.model_space, self.raw = space, model_space or space, raw
        self.position = {name: index for index, name in enumerate(space)}
        self.modelled = [name for name, p in self.model_space.items() if p.count > 1]
        self._options = {
            name: _OptionColumns(name, p, space[name])
            for name in self.modelled
            if isinstance(p := self.model_space[name], Choice)
        }
        inputs = [
            (name, *each)
            for name in self.modelled
            for each in (self._options[name].inputs if name in self._options else [(name, [name])])
        ]
        self._searched, self._seen = (
            _Ranges(space, list(space)),
            _Ranges(self.model_space, self.modelled),
        )
        self.sources = [source for source, _, _ in inputs]
        self.inputs = [name for _, name, _ in inputs]
        self.column_names = [column for _, _, columns in inputs for column in columns]
        self.owners = tuple(k for k, (_, _, columns) in enumerate(inputs) for _ in columns)

    def codes(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        """One row for each point."""
        items = list(self.space.items())
        rows = [[p.code(at[name]) if name in at else np.nan for name, p in items] for at in points]
        return np.array(rows, dtype=float).reshape(len(points), len(items))

    def params(self, codes: Floats) -> Params:
        """The point that one row of codes stands for."""
        pairs = zip(self.space.items(), codes.tolist(), strict=True)
        return {name: p.value(code) for (name, p), code in pairs if not np.isnan(code)}

    def from_unit(
        self, unit: Floats, relaxed: NDArray[np.bool_] | None = None, *, switch_off: bool = True
    ) -> Floats:
        """Codes on the steps, except for the `relaxed` parameters. Inactive ones are NaN."""
        codes, plain = self._searched.from_unit(unit), self._searched.is_plain
        for name in self.space.parents_first:
            if not plain[index := self.position[name]]:
                codes[:, index] = self.space[name].from_unit(unit[:, index])
            if switch_off and self.space.conditions[name]:
                codes[~self.is_active(name, codes), index] = np.nan
        for index, parameter in enumerate(self.space.values()):
            if relaxed is not None and relaxed[index] and not plain[index]:
                between = parameter.from_unit(unit[:, index], rounded=False)
                codes[:, index] = np.where(np.isnan(codes[:, index]), np.nan, between)
        return codes

    def is_active(self, name: str, codes: Floats) -> NDArray[np.bool_]:
        """Which points meet the parameter's conditions."""
        found = np.ones(len(codes), bool)
        for parent, allowed in self.space.conditions[name].items():
            found &= np.isin(codes[:, self.position[parent]], list(allowed))
        return found

    def to_unit(self, codes: Floats) -> Floats:
        """Unclipped positions, NaN where inactive."""
        unit = self._searched.to_unit(codes)
        for index, parameter in enumerate(self.space.values()):
            if not self._searched.is_plain[index]:
                unit[:, index] = parameter.to_unit(codes[:, index])
        return unit

    def columns(self, codes: Floats) -> Floats:
        """A choice is one-hot. An inactive choice is all zeros, and an inactive number halfway."""
        columns: list[Any] = []
        own = codes[:, [self.position[name] for name in self.modelled]]
        units = self._seen.to_unit(own)
        units[np.isnan(units)] = 0.5
        for name, code, unit, is_plain in zip(
            self.modelled, own.T, units.T, self._seen.is_plain, strict=True
        ):
            parameter = self.model_space[name]
            if is_plain and not self.raw:
                columns.append(unit)
            elif isinstance(parameter, Choice):
                columns += list(
                    self._options[name].searched[np.nan_to_num(code, nan=-1).astype(int)].T
                )
            elif self.raw:
                columns.append(np.where(np.isnan(code), parameter.from_unit(np.array(0.5)), code))
            else:
                unit = parameter.column(code)
                columns.append(np.where(np.isnan(unit), 0.5, unit))
        return np.array(columns, dtype=float).reshape(len(columns), len(codes)).T

    def values(self, x: Floats) -> dict[str, np.ndarray]:
        """From columns back to each parameter: a number's value, or an option's index.

        An inactive number is halfway, and an inactive choice is -1.
        """
        found: dict[str, np.ndarray] = {}
        for name, p in self.model_space.items():
            if name not in self.modelled:
                found[name] = np.full(len(x), 0 if isinstance(p, Choice) else p.low)
                continue
            block = x[:, self.places(name)]
            if isinstance(p, Choice):
                found[name] = self._options[name].index_of(block)
            else:
                values = block[:, 0] if self.raw else p.at(block[:, 0])
                is_whole = isinstance(p, Int) or getattr(p, "is_whole", False)
                found[name] = values.round().astype(int) if is_whole else values
        return found

    def decode(self, x: Floats) -> Floats:
        """From columns back to codes. A fidelity that has no column is at its top."""
        codes = self.codes([self.space.top]).repeat(len(x), axis=0)
        for name, column in self.values(x).items():
            if name in self._options:
                column = self._options[name].code_of(x[:, self.places(name)])
            elif isinstance(only := self.model_space[name], Choice):
                column = np.full(len(x), self.space[name].code(only.options[0]))
            codes[:, self.position[name]] = column
        for name in self.space.parents_first:
            codes[~self.is_active(name, codes), self.position[name]] = np.nan
        return codes

    def is_like(self, other: "Encoding") -> bool:
        """Whether the two give the same columns."""
        has_same_names = self.column_names == other.column_names
        return has_same_names and (self.raw, self.model_space) == (other.raw, other.model_space)

    def places(self, name: str) -> NDArray[np.intp]:
        """Those of the columns that come from that parameter."""
        return np.flatnonzero([self.sources[owner] == name for owner in self.owners])

    def scattered(self, count: int, *, rising: bool = False) -> Floats:
        """Columns of random points, the same each time. They may rise, as times often must."""
        unit = np.random.default_rng(0).random((count, len(self.space)))
        return self.columns(self.from_unit(np.sort(unit, axis=0) if rising else unit))

    def at_fidelity(self, x: Floats, level: float | None = None) -> Floats:
        """Those columns with another fidelity; by default the top one."""
        name, moved = str(self.space.fidelity), x.copy()
        point = self.space.top if level is None else {name: level}
        place = self.places(name)
        moved[:, place] = self.columns(self.codes([point]))[:, place]
        return moved

    def centre(self) -> Floats:
        """One row of columns, for the middle of the space."""
        return self.columns(self.from_unit(np.full((1, len(self.space)), 0.5)))

    def keys(self, codes: Floats) -> list[bytes]:
        """Equal for points that are the same for every practical purpose."""
        unit = np.nan_to_num(np.round(self.to_unit(codes), 7), nan=np.inf) + 0.0  # no -0.0
        return [row.tobytes() for row in unit]


class _Ranges:
    """Converts all the plain `Float`s at once, just as each would. Other columns mean nothing."""

    def __init__(self, space: Space, names: Sequence[str]) -> None:
        each = [space[name] for name in names]
        ends = [(p.low, p.high) if _is_plain(p) else None for p in each]
        self.is_plain = [pair is not None for pair in ends]
        self._low, self._high = np.reshape([pair or (0.0, 1.0) for pair in ends], (-1, 2)).T

    def from_unit(self, unit: Floats) -> Floats:
        inner = self._low + unit * (self._high - self._low)
        return np.asarray(np.where(unit <= 0, self._low, np.where(unit >= 1, self._high, inner)))

    def to_unit(self, codes: Floats) -> Floats:
        return np.asarray((codes - self._low) / (self._high - self._low))


def _is_plain(parameter: Parameter) -> TypeGuard[Float]:
    return isinstance(parameter, Float) and not parameter.log and parameter.count == np.inf


class _OptionColumns:
    """The columns of a choice: the inputs of its descriptors, and a one-hot input.

    Among many described options, a one-hot column would mostly act as noise. So only those that
    the descriptors do not tell apart get one.

    Args:
        name: The parameter's name.
        choice: The model's own parameter.
        searched: That of the space, whose options may be others.

    Attributes:
        inputs: Each one's name, and the names of its columns.
    """

    def __init__(self, name: str, choice: Choice, searched: Parameter) -> None:
        assert isinstance(searched, Choice)
        self._choice, self._searched = choice, searched
        self._marked = np.arange(len(choice.options))
        described = choice.descriptors.inputs if choice.descriptors else {}
        if described and choice.count > _FEW_OPTIONS:
            features = choice.descriptors.features(choice.options, None)
            _, kinds, counts = np.unique(features, return_inverse=True, return_counts=True, axis=0)
            self._marked = self._marked[counts[kinds.ravel()] > 1]
        self.inputs = [
            (f"{name}: {each}", [f"{name}: {column}" for column in columns])
            for each, columns in described.items()
        ]
        if len(self._marked):
            marked = (choice.value(code) for code in self._marked.tolist())
            self.inputs.append((name, [f"{name}={option!r}" for option in marked]))

    @cached_property
    def searched(self) -> Floats:
        """A row for each option of the space, and then one for no option."""
        return self._table(self._searched)

    @cached_property
    def _own(self) -> Floats:
        return self.searched if self._searched is self._choice else self._table(self._choice)

    def index_of(self, columns: Floats) -> np.ndarray:
        """The position of each row's option among the model's own, or -1."""
        return _nearest_option(self._own, columns)

    def code_of(self, columns: Floats) -> np.ndarray:
        """The same among the options of the space."""
        return _nearest_option(self.searched, columns)

    def _table(self, among: Choice) -> Floats:
        own = self._choice
        table = np.equal.outer([*map(own.code, among.options), -1], self._marked).astype(float)
        if not own.descriptors:
            return table
        features = own.descriptors.features(among.options, among.descriptors)
        return np.hstack([np.vstack([features, np.full(features.shape[1], 0.5)]), table])


def _nearest_option(table: Floats, columns: Floats) -> np.ndarray:
    """Each one's row of the table, or -1 for its last, which stands for no option."""
    nearest = np.argmin(np.sum(table**2, axis=1) - 2 * columns @ table.T, axis=1)
    return np.where(nearest < len(table) - 1, nearest, -1)
