"""The space that studies record, under the names and labels that the caller gives them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Choice, Parameter, Space
from bayeszoo.bo.space.labels import distinct
from bayeszoo.bo.space.union import union, widest
from bayeszoo.bo.tables.headers.names import Header
from bayeszoo.bo.tables.options import Options
from bayeszoo.bo.tables.text import LabelMap


def recorded_space(spaces: Iterable[Space], options: Options) -> Space:
    """The union of the spaces. An old name or label is not in it, since no row would have it."""
    columns = options.columns or {}
    labels = {name: LabelMap(each) for name, each in (options.values or {}).items()}
    renamed = [found for space in spaces if (found := _renamed(space, columns, labels))]
    if not renamed:
        raise ValueError(
            argument("columns") + " ignores every parameter of the studies. Keep at least one."
        )
    return union(map(Space, renamed))


def _renamed(
    space: Space, columns: Mapping[str, str | None], labels: Mapping[str, LabelMap]
) -> dict[str, Parameter]:
    names = {old: new for old in space if (new := _new_name(old, columns)) is not None}

    def relabelled(old: str, options: Iterable[object]) -> list[object]:
        choice, label_map = space[old], labels.get(names[old])
        if label_map is None or not isinstance(choice, Choice):
            return list(options)
        if any(map(label_map.exactly, choice.options)):  # so "CO" is not taken for the label "Co"
            return distinct((label_map.exactly(option) or [option])[0] for option in options)
        return distinct(map(label_map.apply, options))

    found: dict[str, Parameter] = {}
    for old, new in names.items():
        parameter = space[old]
        if isinstance(parameter, Choice) and new in labels:
            guess = None if parameter.guess is None else relabelled(old, [parameter.guess])[0]
            parameter = replace(parameter, options=relabelled(old, parameter.options), guess=guess)
        if parameter.when:
            when = {names[p]: relabelled(p, v) for p, v in parameter.when.items() if p in names}
            parameter = replace(parameter, when=when or None)
        found[new] = widest(new, found[new], parameter) if new in found else parameter
    return found


def _new_name(name: str, columns: Mapping[str, str | None]) -> str | None:
    """By the entry that matches it most closely, as a table's header would be matched."""
    header = Header(name, "parameter", name)
    distances = {key: header.distance(str(key), "parameter") for key in columns}
    close = {key: distance for key, distance in distances.items() if distance is not None}
    return columns[min(close, key=close.__getitem__)] if close else name
