"""Points as arrays, in three forms.

*Codes* hold one number a parameter: its value, or an option's position, or NaN if inactive.
*Unit* positions spread the codes over [0, 1]; the search moves those.
*Columns* are what a model sees.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeszoo.bo.space.parameters import Choice, Floats, Int
from bayeszoo.bo.space.space import Params, Space


class Encoding:
    """Converts the points of `space`.

    Args:
        space: The space that is searched.
        model_space: The space whose bounds, options and order define the columns, if it is another.
        raw: Whether numbers keep their own units, instead of being mapped to [0, 1].
    """

    def __init__(self, space: Space, model_space: Space | None = None, raw: bool = False) -> None:
        self.space, self.model_space, self.raw = space, model_space or space, raw
        self.position = {name: index for index, name in enumerate(space)}
        self.modelled = [name for name, p in self.model_space.items() if p.count > 1]
        widths = [
            len(p.options) if isinstance(p := self.model_space[name], Choice) else 1
            for name in self.modelled
        ]
        # For each column, its parameter's place in `modelled`.
        self.owners = tuple(np.repeat(np.arange(len(widths)), widths).tolist())

    @property
    def column_names(self) -> list[str]:
        """A number's name, and `name=option` for each option of a choice."""
        names = []
        for name in self.modelled:
            p = self.model_space[name]
            names += [f"{name}={o!r}" for o in p.options] if isinstance(p, Choice) else [name]
        return names

    def codes(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        """One row for each point."""
        items = list(self.space.items())
        rows = [[p.code(at[name]) if name in at else np.nan for name, p in items] for at in points]
        return np.array(rows, dtype=float).reshape(len(points), len(items))

    def params(self, codes: Floats) -> Params:
        """The point that one row of codes stands for."""
        pairs = zip(self.space.items(), codes.tolist(), strict=True)
        return {name: p.value(code) for (name, p), code in pairs if not np.isnan(code)}

    def from_unit(self, unit: Floats, *, rounded: bool = True) -> Floats:
        """Codes on the grid of steps, with inactive parameters switched off."""
        codes = np.empty_like(unit)
        for name in self.space.parents_first:
            index = self.position[name]
            codes[:, index] = self.space[name].from_unit(unit[:, index], rounded=rounded)
            for parent, allowed in self.space.conditions[name].items():
                column = self.position[parent]
                value = self.space[parent].from_unit(unit[:, column])
                active = np.isin(value, list(allowed)) & ~np.isnan(codes[:, column])
                codes[~active, index] = np.nan
        return codes

    def to_unit(self, codes: Floats) -> Floats:
        """Unclipped positions, NaN where inactive."""
        return np.stack(
            [p.to_unit(c) for p, c in zip(self.space.values(), codes.T, strict=True)], 1
        )

    def columns(self, codes: Floats) -> Floats:
        """A choice is one-hot. An inactive choice is all zeros, and an inactive number halfway."""
        columns: list[Any] = []
        for name in self.modelled:
            parameter, code = self.model_space[name], codes[:, self.position[name]]
            if isinstance(parameter, Choice):
                here = (self.space[name].code(option) for option in parameter.options)
                columns += [(code == option) & (option >= 0) for option in here]
            elif self.raw:
                columns.append(np.where(np.isnan(code), parameter.from_unit(np.array(0.5)), code))
            else:
                unit = parameter.to_unit(code)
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
            block = x[:, np.equal(self.owners, self.modelled.index(name))]
            if isinstance(p, Choice):
                found[name] = np.where(block.any(axis=1), block.argmax(axis=1), -1)
            else:
                values = block[:, 0] if self.raw else p.at(block[:, 0])
                found[name] = values.round().astype(int) if isinstance(p, Int) else values
        return found

    def centre(self) -> Floats:
        """One row of columns, for the middle of the space."""
        return self.columns(self.from_unit(np.full((1, len(self.space)), 0.5)))

    def keys(self, codes: Floats) -> list[bytes]:
        """Equal for points that are the same for every practical purpose."""
        unit = np.nan_to_num(np.round(self.to_unit(codes), 7), nan=np.inf) + 0.0  # no -0.0
        return [row.tobytes() for row in unit]
