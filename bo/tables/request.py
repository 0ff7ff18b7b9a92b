"""What the caller asked to read, checked once for all the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayeszoo.bo.space import Space
from bayeszoo.bo.space.labels import did_you_mean

STATE_NAMES = ("state", "status", "trial_status")
BUDGET_NAMES = ("n_resources", "training_iteration")


@dataclass(frozen=True)
class Request:
    """The arguments of a reader.

    Attributes:
        aliases: For each of our names, the headers that `columns=` gives it.
        ignored: The headers that `columns=` maps to None.
    """

    space: Space
    objective: str
    task: tuple[str, ...]
    extra: tuple[str, ...]
    aliases: dict[str, list[str]]
    ignored: list[str]
    values: dict[str, dict[Any, Any]]
    decimal: str | None


def make_request(
    space: Space,
    objective: str | None,
    *,
    task: str | Sequence[str] | None = None,
    extra: Sequence[str] = (),
    columns: Mapping[str, str | None] | None,
    values: Mapping[str, Mapping[Any, Any]] | None,
    decimal: str | None,
) -> Request:
    if objective is not None and not isinstance(objective, str):
        raise ValueError(f"objective= must name one column, but it is {objective!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal= must be '.' or ',', but it is {decimal!r}.")
    objective = objective or "value"
    tasks = (task,) if isinstance(task, str) else tuple(map(str, task or ()))
    names = [*space, objective, *tasks, *extra, *STATE_NAMES, *BUDGET_NAMES]
    aliases, ignored = _aliases(columns or {}, names)
    labels = _labels(values or {}, space, objective)
    return Request(space, objective, tasks, tuple(extra), aliases, ignored, labels, decimal)


def _aliases(
    columns: Mapping[str, str | None], names: list[str]
) -> tuple[dict[str, list[str]], list[str]]:
    if not isinstance(columns, Mapping):
        raise ValueError(f"columns= must look like {{'Temp (C)': 'temp'}}, but it is {columns!r}.")
    aliases: dict[str, list[str]] = {}
    ignored = []
    for header, name in columns.items():
        if name is None:
            ignored.append(str(header))
        elif name in names:
            aliases.setdefault(name, []).append(str(header))
        elif header in names:  # written the other way round
            aliases.setdefault(header, []).append(str(name))
        else:
            raise ValueError(
                f"columns= maps {header!r} to {name!r}, which is no parameter, nor the objective "
                f"or task.{did_you_mean(name, names)}"
            )
    return aliases, ignored


def _labels(
    values: Mapping[str, Mapping[Any, Any]], space: Space, objective: str
) -> dict[str, dict[Any, Any]]:
    if not isinstance(values, Mapping) or not all(isinstance(v, Mapping) for v in values.values()):
        raise ValueError(
            f"values= must look like {{'solvent': {{'DMSO (4)': 'DMSO'}}}}, but it is {values!r}."
        )
    labels = {}
    for name, mapped in values.items():
        if name in space:
            try:
                labels[name] = {
                    label: space[name].clean(value, f"In values=, {label!r} of {name!r}")
                    for label, value in mapped.items()
                }
            except TypeError as error:
                raise ValueError(str(error)) from None
        elif name == objective:
            labels[name] = dict(mapped)
        else:
            raise ValueError(
                f"values= names {name!r}, which is no parameter."
                + did_you_mean(name, [*space, objective])
            )
    return labels
