"""A fit's arrays under names and axes that ArviZ can hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.inference.diagnostics import arviz_calls
from bayeszoo.inference.target.frames import Layout

Groups = Mapping[str, Mapping[str, np.ndarray]]


class Labels(NamedTuple):
    """What the user has said about the axes."""

    columns: tuple[int, ...]
    coords: Mapping[str, Sequence[Any]]
    dims: Mapping[str, Sequence[str]]

    @classmethod
    def of(
        cls,
        layout: Layout,
        columns: Sequence[int] | None = None,
        coords: Mapping[str, Sequence[Any]] | None = None,
        dims: Mapping[str, Sequence[str]] | None = None,
    ) -> "Labels":
        """A DataFrame's names label the columns, and the parameters if they are the same."""
        axes = ("column", "parameter") if columns is None else ("column",)
        named = {axis: list(layout.names) for axis in axes} if layout.names else {}
        owners = tuple(range(layout.width) if columns is None else columns)
        return cls(owners, named | dict(coords or {}), dims or {})


def with_groups_counted(
    values: Mapping[str, np.ndarray], partitions: Iterable[str]
) -> dict[str, Any]:
    """Labels mean nothing, so add which pairs share a group, and how many groups there are."""
    found = dict(values)
    for name in partitions:
        labels = found[name]
        found[f"{name}_same_group"] = (labels[..., None] == labels[..., None, :]).astype(np.int8)
        found[f"{name}_num_groups"] = labels.max(axis=-1) + 1
    return found


def assemble(
    groups: Groups, dims: Mapping[str, Sequence[str]], coords: Mapping[str, Sequence[Any]]
) -> Any:
    """The ArviZ object. A "/" in a name becomes ".", and a site named like an axis gets a "_"."""
    dims = {name: [axis.replace("/", ".") for axis in axes] for name, axes in dims.items()}
    names = list(dict.fromkeys(name for group in groups.values() for name in group))
    reserved = {"chain", "draw", *(axis for axes in dims.values() for axis in axes)}
    safe: dict[str, str] = {}
    for name in names:
        new = name.replace("/", ".")
        while new in reserved or (new != name and new in (*names, *safe.values())):
            new += "_"
        safe[name] = new
    return arviz_calls.from_groups(
        {kind: {safe[n]: array for n, array in group.items()} for kind, group in groups.items()},
        {f"other_{axis}": labels for axis, labels in coords.items()} | dict(coords),
        {safe[name]: axes for name, axes in dims.items() if name in safe},
    )
